"""One simulated field of yeast: GFP, DIC and DAPI, with the true outlines."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image, Labels, Matrix
from napari_plast.errors import PlastError
from napari_plast.model import FieldImages, Role
from napari_plast.simulation.anatomy import Anatomy
from napari_plast.simulation.camera import FULL_WELL, displace, draw_shading, expose
from napari_plast.simulation.design import FieldDesign, Offsets
from napari_plast.simulation.geometry import Colony, Population, find_window, grow_colony
from napari_plast.simulation.optics import (
    make_smooth_noise,
    render_cell_channel,
    render_fluorescence,
    render_stack,
    smooth,
)
from napari_plast.simulation.patterns import COMPARTMENTS, Traits, paint_compartment, paint_pattern
from napari_plast.simulation.strains import Strain

__all__ = ["FieldDesign", "Offsets", "SimulatedField", "simulate_field", "simulate_strain"]

MARKER = "marker_mCherry"
"""The key of the second colour."""

CHANNEL_WORDS = {"signal": "GFP", "cell": "DIC", "nucleus": "DAPI", MARKER: "mCherry"}
"""What each channel is called in the names of files."""

State = Literal["healthy", "dead", "saturated", "blurred"]
_STATES: tuple[State, ...] = ("dead", "saturated", "blurred", "healthy")

# Photons per pixel.
LAMP = 6000.0
_DAPI = 1500.0
_MARKER = 1000.0
_DEAD_GLOW = 1500.0
# The blur of a cell that is out of focus, and of the others, as shares of the cell diameter.
_DEFOCUS = 0.12
_FOCUS_SPREAD = 0.012
# The share of the light that comes from outside the focal plane.
HAZE = 0.2
_PLAIN_FIELD = FieldDesign()


@dataclass(frozen=True)
class TrueCell:
    """The truth about a cell, which goes by its mother's id.

    ``bud`` is 0 where there is none, ``y`` and ``x`` are the mother's centre in the signal, and
    ``compartment`` joins those of a mixed pattern with " + ".
    """

    cell: int
    bud: int
    y: float
    x: float
    compartment: str
    expression: float
    state: State


@dataclass(frozen=True, eq=False)
class SimulatedField:
    """A field's images, in whole 16-bit counts, and what is really in them.

    Attributes
    ----------
    bodies
        Mothers and buds apart, where they lie in the cell channel.
    nuclei
        Each under its body's id, where they lie in the nucleus channel.
    links
        Each bud's mother.
    """

    images: FieldImages
    bodies: Labels
    nuclei: Labels
    links: Mapping[int, int]
    cells: tuple[TrueCell, ...]


def simulate_field(
    pattern: str | Mapping[str, float],
    seed: int,
    design: FieldDesign = _PLAIN_FIELD,
    expression: float = 1000.0,
) -> SimulatedField:
    """Image a typical protein of one compartment, or of a weighted blend of them.

    The seed and design alone decide the cells, and so the DIC and DAPI images. ``expression`` is
    in photons per pixel of the compartment. An empty blend is an untagged strain.
    """
    weights = {pattern: 1.0} if isinstance(pattern, str) else pattern
    for compartment, weight in weights.items():
        if compartment not in COMPARTMENTS or not weight > 0:
            raise PlastError(
                f"Cannot simulate {compartment!r} at a weight of {weight:g}; give a positive "
                f"weight to any of {', '.join(COMPARTMENTS)}."
            )
    for name, value in {"seed": seed, "expression": expression}.items():
        if not value >= 0:
            raise PlastError(f"Cannot simulate {name} = {value}; give 0 or more.")
    strain = Strain(weights, expression=expression)
    return simulate_strain(strain, np.random.default_rng(seed), design)


def simulate_strain(strain: Strain, rng: Generator, design: FieldDesign) -> SimulatedField:
    """Image one field of a strain, with its protein's own traits."""
    cell_rng, protein_rng, camera_rng, marker_rng = rng.spawn(4)
    offsets, diameter = design.offsets, design.diameter
    colony = grow_colony(
        design.shape, design.cells, Population(diameter=diameter), cell_rng, margin=0.6 * diameter
    )
    dic = render_cell_channel(colony, cell_rng)
    gfp, dapi, red = np.zeros((3, *dic.shape), np.float32)
    buds = {body.mother: body for body in colony.bodies if body.mother}
    faults = np.cumsum([design.dead, design.saturated, design.blurred])
    cells = []
    for mother in (body for body in colony.bodies if body.mother is None):
        bud = buds.get(mother.id)
        cell = Anatomy(colony, mother, bud, cell_rng)
        state = _STATES[np.searchsorted(faults, cell_rng.random(), side="right")]
        weights = _choose_pattern(strain, protein_rng)
        expression = strain.expression * protein_rng.lognormal(0, 0.3) if weights else 0.0
        marked = {
            compartment: paint_compartment(cell, compartment, Traits(), marker_rng)
            for compartment in filter(None, [design.marker])
        }
        tag = expression * paint_pattern(cell, weights, strain.traits, protein_rng, marked)
        green = _add_own_glow(cell, tag, state, design, protein_rng)
        focus = _DEFOCUS if state == "blurred" else _FOCUS_SPREAD * abs(cell_rng.normal())
        add_light(gfp, cell, green, focus * diameter)
        add_light(dapi, cell, stain_dna(cell, state, cell_rng), focus * diameter)
        if marked:
            marker = paint_pattern(cell, {design.marker: 1}, Traits(), marker_rng, marked)
            add_light(red, cell, _MARKER * marker_rng.lognormal(0, 0.3) * marker, focus * diameter)
        _spoil_dic(dic, cell, state, diameter, cell_rng)
        y, x = np.subtract(mother.centre, offsets.cell).tolist()
        compartment = " + ".join(weights)
        cells.append(
            TrueCell(mother.id, bud.id if bud else 0, y, x, compartment, expression, state)
        )

    # The colony was grown in the cell channel's coordinates.
    to_signal = (-offsets.cell[0], -offsets.cell[1])
    to_nucleus = (to_signal[0] + offsets.nucleus[0], to_signal[1] + offsets.nucleus[1])
    acquisition = design.acquisition
    shading = draw_shading(design.shape, acquisition.shading, camera_rng)
    blur = acquisition.blur * diameter / 30

    if design.planes > 1:
        # Organelles lie in the middle half of a stack.
        relief = np.tanh(make_smooth_noise(design.shape, 0.25 * diameter, marker_rng))
        depth = np.asarray((design.planes - 1) * (0.5 + 0.25 * relief), np.float32)

    def expose_fluorescence(light: Image) -> Image:
        if design.planes == 1:
            photons = render_fluorescence(light, blur, HAZE)[None]
        else:
            photons = render_stack(light, depth, design.planes, blur, HAZE)
        return expose((photons + acquisition.background) * shading, acquisition, camera_rng)

    stacks: dict[str, Image] = {
        Role.SIGNAL: expose_fluorescence(displace(gfp, to_signal)),
        Role.CELL: expose(LAMP * dic * shading, acquisition, camera_rng)[None],
        Role.NUCLEUS: expose_fluorescence(displace(dapi, to_nucleus)),
    }
    if design.marker:
        stacks[MARKER] = expose_fluorescence(displace(red + design.bleed_through * gfp, to_signal))
    images = FieldImages(
        {key: stack[len(stack) // 2] for key, stack in stacks.items()},
        volumes={
            key: {number: partial(np.copy, plane) for number, plane in enumerate(stack, 1)}
            for key, stack in stacks.items()
            if len(stack) > 1
        },
    )
    nuclei = displace(_label_nuclei(colony), to_nucleus)
    return SimulatedField(images, colony.labels, nuclei, colony.links, tuple(cells))


def _choose_pattern(strain: Strain, rng: Generator) -> Mapping[str, float]:
    if not strain.mixed_population:
        return strain.pattern
    chances = np.array(list(strain.pattern.values()))
    return {str(rng.choice(list(strain.pattern), p=chances / chances.sum())): 1.0}


def _add_own_glow(
    cell: Anatomy, tag: Matrix, state: State, design: FieldDesign, rng: Generator
) -> Matrix:
    """Give all the green light of a cell, of which the tag's may be the least."""
    if state == "dead":
        # The protein has leaked from its compartment, and the cell itself glows.
        glow = _DEAD_GLOW * rng.lognormal(0, 0.2) + 3 * float(tag.sum() / cell.inside.sum())
        return glow * cell.inside * cell.cytosol**0.5 * cell.mottle(rng, 0.1)
    glow = design.autofluorescence * rng.lognormal(0, 0.15)
    green = tag + glow * (cell.cytosol + 0.5 * cell.fill(cell.vacuoles)) * cell.mottle(rng, 0.1)
    if state == "saturated":
        lit = green + 0.1 * (float(green.max()) + 1) * cell.cytosol
        return lit * (8 * FULL_WELL / design.acquisition.gain / float(lit.max()))
    return green


def stain_dna(cell: Anatomy, state: State, rng: Generator) -> Matrix:
    uptake = _DAPI * rng.lognormal(0, 0.2)
    if state == "dead":
        return 1.5 * uptake * cell.inside * cell.cytosol**0.5
    chromatin = cell.fill(cell.nuclei) * (1 - 0.25 * cell.fill(cell.nucleoli))
    nucleoids = cell.spots(cell.scatter(rng.poisson(5), (0.5, 0.85), rng), 0.15, 0.05)
    return uptake * (chromatin * cell.mottle(rng, 0.08) + nucleoids + 0.05 * cell.cytosol)


def add_light(image: Image, cell: Anatomy, light: Matrix, blur: float) -> None:
    """Add a cell's light, blurred beyond its window, as far as the image goes."""
    margin = int(3 * blur) + 1
    padded = np.zeros([size + 2 * margin for size in light.shape], np.float32)
    padded[margin:-margin, margin:-margin] = light
    spread = smooth(padded, max(blur, 0.1))
    top, left = (side.start - margin for side in cell.window)
    spread = spread[max(-top, 0) :, max(-left, 0) :]
    target = image[max(top, 0) :, max(left, 0) :][: spread.shape[0], : spread.shape[1]]
    target += spread[: target.shape[0], : target.shape[1]]


def _spoil_dic(dic: Image, cell: Anatomy, state: State, diameter: float, rng: Generator) -> None:
    patch = dic[cell.window]
    if state == "dead":
        patch *= 1 + cell.inside * (0.92 * cell.mottle(rng, 0.12) - 1)
    elif state == "blurred":
        near = np.minimum(3 * smooth(cell.inside, 0.05 * diameter), 1)
        patch += near * (smooth(patch, 0.6 * _DEFOCUS * diameter) - patch)


def _label_nuclei(colony: Colony) -> Labels:
    nuclei = np.zeros_like(colony.labels)
    shape = (nuclei.shape[0], nuclei.shape[1])
    for body in colony.bodies:
        if nucleus := body.nucleus:
            window, down, right = find_window(shape, nucleus.centre, nucleus.radius)
            within = down**2 + right**2 < nucleus.radius**2
            nuclei[window][within & (colony.labels[window] == body.id)] = body.id
    return nuclei
