"""Fields of cells that all express one protein, before the camera."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image, Labels, Matrix, Vector
from training.organelles.cell import DIAMETER
from training.organelles.compartments import PAINTERS
from training.organelles.cultures import LAYERS, Culture
from training.organelles.space import PIXEL, SIDE

_AT = {name: index for index, name in enumerate(LAYERS)}
_EVEN = ("nucleus", "vacuole")
_CYCLING = ("Golgi", "endosome", "peroxisome", "actin", "bud neck", "bud")


def draw_log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose every doubling between two limits is as likely."""
    return float(low * (high / low) ** rng.random())


@dataclass(frozen=True)
class Protein:
    """A protein's weight in each layer, bound to compartments and free, and the right answer."""

    bound: Vector
    free: Vector
    shares: Vector


def draw_protein(rng: Generator, compartment: str, mixed: float = 0.12) -> Protein:
    """Draw a protein of a compartment which, with the chance `mixed`, is also in a second.

    Its free pool stands for autofluorescence as well.
    """
    bound, free = np.zeros((2, len(LAYERS)), np.float32)
    free[_AT["cytoplasm"]] = 1
    free[_AT["nucleoplasm"]] = rng.uniform(0.25, 1.25)
    free[_AT["lumen"]] = 0.9 * rng.random() ** 2.5
    free[_AT["mitochondrion"]] = 0.2 * rng.random() ** 4
    if compartment == "cytoplasm":
        # Often as faint as another protein's pool, or faintness would hint at a hidden pattern.
        level = min(draw_log_uniform(rng, 0.03, 4), 1)
        return Protein(bound, free * level / free.max(), np.eye(len(PAINTERS))[0])
    bound[_AT[compartment]] = 1
    if rng.random() < mixed:
        bound[rng.integers(1, len(PAINTERS))] += draw_log_uniform(rng, 0.15, 0.8)
    # Coats and adaptors cycle on and off their membranes; residents of an organelle do not.
    cycles = compartment in _CYCLING
    clean = rng.random() < (0.12 if cycles else 0.3)
    pool = draw_log_uniform(rng, *((0.003, 0.04) if clean else (0.04, 1.8 if cycles else 1.1)))
    if compartment in _EVEN:
        free[_AT["nucleoplasm" if compartment == "nucleus" else "lumen"]] = 1
    shares = bound[: len(PAINTERS)] ** 2
    shares[0] = (pool / (1.8 if compartment in _EVEN else 3)) ** 2
    return Protein(bound / (1 + 0.8 * pool), free * pool / (1 + 0.8 * pool), shares / shares.sum())


@dataclass(frozen=True)
class Scene:
    """A field's light, in which a typical cell peaks at about 1, and its truth.

    Attributes
    ----------
    outlines
        Cell n, counted from 0, has the labels 2n + 1 for its mother and 2n + 2 for its bud.
    nuclei
        1 inside nuclei.
    bodies
        (cell, mother or bud, x y radius).
    expressing
        For each cell, false if it is dead or has lost the protein.
    """

    light: Image
    outlines: Labels
    nuclei: Image
    bodies: Matrix
    expressing: list[bool]


def compose_scene(
    rng: Generator, culture: Culture, protein: Protein, side: int, diameter: float, cells: int
) -> Scene:
    """Lay up to `cells` cells of a typical `diameter`, singly and in clumps, on a square."""
    zoom = diameter * PIXEL / DIAMETER
    reach = int(SIDE * zoom / 2) + 1
    padded = side + 2 * reach
    light, nuclei = np.zeros((2, padded, padded), np.float32)
    outlines = np.zeros((padded, padded), np.int32)
    used = np.flatnonzero(protein.bound + protein.free)
    variation, clumping = rng.uniform(0.1, 0.55), rng.uniform(0.2, 1)
    bodies, expressing = np.zeros((0, 2, 3)), []
    for index in rng.permutation(max(cells, len(culture.layers)))[:cells] % len(culture.layers):
        angle = rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * (1, rng.choice((-1, 1))) * zoom
        own = np.column_stack([culture.bodies[index, :, :2] @ turn.T, culture.bodies[index, :, 2]])
        own[:, 2] *= zoom
        place = _find_room(rng, own, bodies, side, rng.random() < clumping)
        if place is None:
            continue
        fate = rng.random()
        weights = protein.bound * rng.lognormal(0, variation) * (fate > 0.05)
        weights = (weights + protein.free * rng.lognormal(0, 0.15)) * rng.lognormal(
            0, variation / 2
        )
        if fate < 0.015:  # Dead cells glow throughout
            weights = protein.free / protein.free.max() * rng.uniform(0.5, 3)
        layers = culture.layers[index]
        planes = np.empty((SIDE, SIDE, 4), np.float32)
        planes[..., 0] = np.einsum("l,lyx->yx", weights[used], layers[used].astype(np.float32))
        planes[..., 1:] = np.moveaxis(layers[-3:], 0, -1)
        shift = reach - turn.sum(1) * (SIDE - 1) / 2
        placed = cv2.warpAffine(planes, np.column_stack([turn, shift]), (2 * reach, 2 * reach))
        window = np.s_[place[1] : place[1] + 2 * reach, place[0] : place[0] + 2 * reach]
        light[window] += placed[..., 0]
        nuclei[window] += placed[..., 3]
        for part in (2, 1):
            outlines[window][placed[..., part] > 0.5] = 2 * len(bodies) + part
        own[:, :2] += place
        bodies = np.concatenate([bodies, own[None]])
        expressing.append(fate > 0.05)
    inner = np.s_[reach:-reach, reach:-reach]
    return Scene(light[inner], outlines[inner], nuclei[inner], bodies, expressing)


def _find_room(
    rng: Generator, own: Matrix, bodies: Matrix, side: int, clumped: bool
) -> Labels | None:
    """Find where a cell overlaps no other: anywhere, or as near to another as it can be."""
    if not len(bodies):
        return rng.integers(side // 3, 2 * side // 3, 2, dtype=np.int32)
    others, own = bodies[bodies[..., 2] > 0], own[own[:, 2] > 0]
    tries = rng.integers(0, side, (48, 2), dtype=np.int32)
    apart = tries[:, None, None] + own[:, None, :2] - others[:, :2]
    gaps = (np.hypot(apart[..., 0], apart[..., 1]) - own[:, None, 2] - others[:, 2]).min((1, 2))
    free = np.flatnonzero(gaps > -0.15 * own[0, 2])
    return np.asarray(tries[free[gaps[free].argmin() if clumped else 0]]) if len(free) else None
