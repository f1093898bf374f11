"""How a protein in each compartment looks in the middle plane of a cell, before any blur.

Every pattern is about 1 where its compartment is bright. Lengths are in radii of the mother.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Matrix
from napari_plast.simulation.anatomy import Anatomy, Ball, Points, draw_directions


@dataclass(frozen=True)
class Traits:
    """What sets a protein apart from others in its compartment.

    Attributes
    ----------
    size
        Scales the width of its spots, tubules and membranes.
    number
        Scales how many spots or tubules a cell has.
    soluble
        Its brightness in the cytosol, relative to that in the compartment.
    patchiness
        How unevenly it fills the compartment.
    """

    size: float = 1.0
    number: float = 1.0
    soluble: float = 0.06
    patchiness: float = 1.0


def draw_traits(rng: Generator) -> Traits:
    """Draw the traits of one protein."""
    return Traits(
        size=rng.uniform(0.88, 1.12),
        number=rng.uniform(0.8, 1.2),
        soluble=rng.uniform(0.03, 0.1),
        patchiness=rng.uniform(0.6, 1.4),
    )


def paint_pattern(
    cell: Anatomy,
    weights: Mapping[str, float],
    traits: Traits,
    rng: Generator,
    marked: Mapping[str, Matrix] | None = None,
) -> Matrix:
    """Paint one cell with a weighted mean of compartments and the protein's soluble pool.

    ``marked`` has the compartments that are painted already, for a marker.
    """
    total = sum(weights.values())
    light = cell.cytosol * (traits.soluble * rng.lognormal(0, 0.2))
    for compartment, weight in weights.items():
        if marked and compartment in marked:
            light += marked[compartment] * (weight / total)
        else:
            light += paint_compartment(cell, compartment, traits, rng) * (weight / total)
    return light


def paint_compartment(cell: Anatomy, compartment: str, traits: Traits, rng: Generator) -> Matrix:
    """Paint one compartment alone."""
    return _PAINTERS[compartment](cell, traits, rng)


def _paint_cytoplasm(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    outside_nucleus = 1 - 0.3 * traits.patchiness * cell.fill(cell.nuclei)
    return cell.cytosol * outside_nucleus * cell.mottle(rng, 0.06 * traits.patchiness)


def _paint_nucleus(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    outside_nucleolus = 1 - 0.25 * traits.patchiness * cell.fill(cell.nucleoli)
    return cell.fill(cell.nuclei) * outside_nucleolus * cell.mottle(rng, 0.08 * traits.patchiness)


def _paint_nucleolus(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    nucleoplasm = cell.fill(cell.nuclei)
    crescent = cell.fill(cell.nucleoli) * nucleoplasm**0.5
    return 1.4 * crescent * cell.mottle(rng, 0.1 * traits.patchiness) + 0.08 * nucleoplasm


def _paint_nuclear_periphery(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    envelope = cell.shell(cell.nuclei, 0.05 * traits.size)
    return envelope * cell.mottle(rng, 0.3 * traits.patchiness)


def _paint_er(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    envelope = cell.shell(cell.nuclei, 0.05 * traits.size)
    cortex = cell.rim(0.12, 0.05 * traits.size) * cell.mottle(rng, 0.45 * traits.patchiness)
    nucleus = cell.nuclei[0]
    outward = draw_directions(rng, 2)
    starts = nucleus.centre + nucleus.radius * outward
    tubules = _trace_tubules(cell, starts, outward, 0.7, rng, bend=1.0)
    inner: Matrix = 0.3 * cell.lines(tubules, 0.045) + 0.1 * cell.cytosol
    return 0.85 * envelope + 0.6 * cortex + inner


def _paint_mitochondrion(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    starts = cell.scatter(3 + rng.poisson(1.5 * traits.number), (0.35, 0.8), rng)
    # They run under the cortex more often than across the cell.
    around = np.angle(starts - cell.mother.centre) + rng.choice([-2, 2], len(starts))
    tubules = _trace_tubules(cell, starts, np.exp(1j * around), 1.3, rng, bend=1.0)
    network = np.minimum(cell.lines(tubules, 0.05 * traits.size), 1.2)
    return 1.4 * network * cell.inside * cell.mottle(rng, 0.25 * traits.patchiness)


def _paint_vacuole(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    return cell.fill(cell.vacuoles) * cell.mottle(rng, 0.05 * traits.patchiness)


def _paint_vacuolar_membrane(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    membrane = cell.shell(cell.vacuoles, 0.05 * traits.size)
    return membrane * cell.mottle(rng, 0.12 * traits.patchiness)


def _paint_cell_periphery(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    membrane = cell.rim(0.05, 0.05 * traits.size) * cell.mottle(rng, 0.15 * traits.patchiness)
    return 1.2 * membrane + 0.1 * cell.inside


def _paint_bud_neck(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    # A ring seen from the side is a bar with bright ends. Before budding it marks the bud site.
    across = np.linspace(-1, 1, 7)
    bar = cell.neck + 1j * cell.axis * 0.22 * cell.mother.radius * across
    strength = (0.5 + 0.6 * across**2) * (1.0 if cell.bud else rng.uniform(0.3, 0.7))
    return cell.spots(bar, strength, 0.065 * traits.size)


def _paint_bud(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    if cell.bud is None:
        site = Ball(cell.neck, 0.45 * cell.mother.radius)
    else:
        site = Ball(cell.bud.centre + 0.2 * cell.bud.radius * cell.axis, 1.1 * cell.bud.radius)
    cortex = 0.55 * cell.inside + 0.7 * cell.rim(0.06, 0.07 * traits.size)
    return cell.fill((site,)) * cortex * cell.mottle(rng, 0.12 * traits.patchiness)


def _paint_spindle_pole(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    strength = 2.2 * rng.lognormal(0, 0.2 * traits.patchiness, len(cell.poles))
    return cell.spots(cell.poles, strength, 0.06 * traits.size)


def _paint_microtubule(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    first = cell.poles[0]
    last = cell.poles[1] if len(cell.poles) > 1 else cell.nuclei[0].centre
    steps = max(2, round(abs(last - first) / cell.step))
    spindle = cell.lines(np.linspace(first, last, steps), 0.045 * traits.size)
    starts = rng.choice(cell.poles, 1 + rng.poisson(traits.number))
    astral = _trace_tubules(cell, starts, draw_directions(rng, len(starts)), 0.9, rng, bend=0.3)
    return 1.6 * spindle + 0.6 * cell.lines(astral, 0.04 * traits.size)


def _paint_golgi(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    cisternae = cell.scatter(5 + rng.poisson(7 * traits.number), (0.2, 0.8), rng)
    ends = cisternae + 0.12 * cell.mother.radius * draw_directions(rng, len(cisternae))
    strength = np.tile(0.45 * rng.lognormal(0, 0.35 * traits.patchiness, len(cisternae)), 2)
    stacks = cell.spots(np.concatenate([cisternae, ends]), strength, 0.075 * traits.size)
    return stacks * (1 - cell.fill(cell.nuclei)) * cell.inside + 0.06 * cell.cytosol


def _paint_peroxisome(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    places = cell.scatter(3 + rng.poisson(2 * traits.number), (0.4, 0.8), rng)
    strength = 1.6 * rng.lognormal(0, 0.35 * traits.patchiness, len(places))
    return cell.spots(places, strength, 0.055 * traits.size)


def _paint_actin(cell: Anatomy, traits: Traits, rng: Generator) -> Matrix:
    # Patches lie on the cortex, and crowd where the cell grows.
    scattered = cell.scatter(4 + rng.poisson(4 * traits.number), (0.82, 0.92), rng)
    growing = cell.bud or Ball(cell.neck - 0.25 * cell.mother.radius * cell.axis, 4 * cell.step)
    count = 2 + rng.poisson((4 if cell.bud else 1) * traits.number)
    crowded = growing.centre + 0.7 * growing.radius * draw_directions(rng, count)
    places = np.concatenate([scattered, crowded])
    strength = rng.lognormal(0, 0.3 * traits.patchiness, len(places))
    return cell.spots(places, strength, 0.05 * traits.size) + 0.08 * cell.cytosol


def _trace_tubules(
    cell: Anatomy,
    starts: Points,
    headings: Points,
    length: float,
    rng: Generator,
    bend: float,
) -> Points:
    """Let curves wander from their starts, and slide along the wall where they meet it."""
    steps = max(2, round(length * cell.mother.radius / cell.step))
    shape = (len(starts), steps)
    turns = rng.normal(0, bend, (len(starts), 1)) / steps + rng.normal(0, bend / steps**0.5, shape)
    moves = cell.step * headings[:, None] * np.exp(1j * np.cumsum(turns, axis=1))
    return cell.confine((starts[:, None] + np.cumsum(moves, axis=1)).ravel())


_PAINTERS: Mapping[str, Callable[[Anatomy, Traits, Generator], Matrix]] = {
    "cytoplasm": _paint_cytoplasm,
    "nucleus": _paint_nucleus,
    "mitochondrion": _paint_mitochondrion,
    "cell periphery": _paint_cell_periphery,
    "ER": _paint_er,
    "vacuole": _paint_vacuole,
    "nucleolus": _paint_nucleolus,
    "bud neck": _paint_bud_neck,
    "nuclear periphery": _paint_nuclear_periphery,
    "Golgi": _paint_golgi,
    "vacuolar membrane": _paint_vacuolar_membrane,
    "spindle pole": _paint_spindle_pole,
    "peroxisome": _paint_peroxisome,
    "actin": _paint_actin,
    "microtubule": _paint_microtubule,
    "bud": _paint_bud,
}

COMPARTMENTS: tuple[str, ...] = tuple(_PAINTERS)
"""Named as in Huh et al. 2003, the most distinct first."""
