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
    if compartment not in ("cytoplasm", "vacuolar membrane") and rng.random() < 0.12:
        # Red tags outlast their proteins in the vacuole, where pigments gather too.
        free[_AT["lumen"]] = rng.uniform(1, 2.5)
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
    clean = rng.random() < (0.2 if cycles else 0.33)
    pool = draw_log_uniform(rng, *((0.002, 0.04) if clean else (0.04, 1.3 if cycles else 0.85)))
    free[_AT["lumen"]] = min(free[_AT["lumen"]], max(0.3 / pool, 0.9))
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
    """Lay up to `cells` cells of a typical `diameter` on a square: singly, in clumps or packed."""
    zoom = diameter * PIXEL / DIAMETER
    light, nuclei = np.zeros((2, side, side), np.float32)
    outlines = np.zeros((side, side), np.int32)
    used = np.flatnonzero(protein.bound + protein.free)
    # From a plasmid, or with a dye, cells differ far more than from a tag in the genome.
    variation, lost = (rng.uniform(0.1, 0.5), 0.04) if rng.random() < 0.8 else (0.7, 0.15)
    clumping = max(rng.uniform(0.2, 1), 2 * cells * (diameter / side) ** 2 - 0.3)
    bodies, expressing = np.zeros((0, 2, 3)), []
    sources: dict[int, Image] = {}
    for index in rng.permutation(max(cells, len(culture.layers)))[:cells] % len(culture.layers):
        angle = rng.uniform(0, 2 * np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin], [sin, cos]]) * (1, 1 if rng.random() < 0.5 else -1) * zoom
        own = np.column_stack([culture.bodies[index, :, :2] @ turn.T, culture.bodies[index, :, 2]])
        own[:, 2] *= zoom
        place = _find_room(rng, own, bodies, side, rng.random() < clumping)
        if place is None:
            continue
        fate = rng.random() if len(bodies) else 1
        weights = protein.bound * rng.lognormal(0, 0.8 * variation) * (fate > lost)
        weights = (weights + protein.free * rng.lognormal(0, 0.15)) * rng.lognormal(
            0, 0.7 * variation
        )
        if fate < 0.015:  # Dead cells glow throughout
            weights = protein.free / protein.free.max() * rng.uniform(0.5, 3)
        if index not in sources:
            sources[index] = culture.layers[index, [*used, -3, -2, -1]].astype(np.float32)
        layers = sources[index]
        shining = np.tensordot(weights[used].astype(np.float32), layers[:-3], 1)
        left, top = np.maximum(place - SIDE * zoom / 2, 0).astype(int)
        right, bottom = np.minimum(place + SIDE * zoom / 2, side).astype(int)
        placed = cv2.warpAffine(
            cv2.merge([shining, *layers[-3:]]),
            np.column_stack([turn, place - (left, top) - turn.sum(1) * (SIDE - 1) / 2]),
            (right - left, bottom - top),
            flags=cv2.INTER_CUBIC if zoom > 1.3 else cv2.INTER_LINEAR,
        )
        window = np.s_[top:bottom, left:right]
        light[window] += placed[..., 0]
        nuclei[window] += placed[..., 3]
        for part in (2, 1):
            outlines[window][placed[..., part] > 0.5] = 2 * len(bodies) + part
        own[:, :2] += place
        bodies = np.concatenate([bodies, own[None]])
        expressing.append(fate > lost)
    return Scene(np.maximum(light, 0), outlines, nuclei, bodies, expressing)


def _find_room(
    rng: Generator, own: Matrix, bodies: Matrix, side: int, clumped: bool
) -> Matrix | None:
    """Find where a cell overlaps no other: anywhere, or in a nook between others."""
    if not len(bodies):
        return np.asarray(rng.uniform(0.38 * side, 0.62 * side, 2))
    others, own = bodies[bodies[..., 2] > 0], own[own[:, 2] > 0]
    tries = rng.uniform(0, side, (64, 2))
    if clumped:
        beside, angles = others[rng.integers(len(others), size=64)], rng.uniform(0, 7, 64)
        ways = np.column_stack([np.cos(angles), np.sin(angles)])
        tries = beside[:, :2] + ways * (beside[:, 2:] + own[0, 2]) - own[0, :2]
    apart = tries[:, None, None] + own[:, None, :2] - others[:, :2]
    gaps = (np.hypot(apart[..., 0], apart[..., 1]) - own[:, None, 2] - others[:, 2]).min(1)
    is_in = np.abs(tries - side / 2).max(1) < side / 2 + 0.6 * own[0, 2]
    free = np.flatnonzero(is_in & (gaps.min(1) > -0.13 * own[0, 2]))
    if not len(free):
        return None
    return np.asarray(tries[free[np.sort(gaps[free])[:, :3].sum(1).argmin() if clumped else 0]])
