"""Images of each compartment in a few cells, from which any mixture can be made.

Light adds up, so a protein's image is a weighted sum of these layers.
"""

from dataclasses import dataclass
from enum import StrEnum, auto

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_plast.arrays import Matrix
from training.organelles.cell import Cell, draw_cell, draw_growth
from training.organelles.compartments import PAINTERS, Traits
from training.organelles.microscope import draw_microscope
from training.organelles.space import PIXEL, PLANE_STEP, PLANES, SIDE, Volume

LAYERS = (*PAINTERS, "nucleoplasm", "lumen", "mother outline", "bud outline", "nuclear outline")
"""Compartments peak at about 1. Nucleoplasm and lumen have the cytoplasm's concentration."""

_FROM_RIM = np.minimum(np.arange(SIDE), np.arange(SIDE)[::-1])
_FADE = np.sin(np.minimum(_FROM_RIM / 10, 1) * np.pi / 2) ** 2


class View(StrEnum):
    """What was taken of the cells' depth."""

    MIDDLE = auto()
    ABOVE_MIDDLE = auto()
    CORTEX = auto()
    MAXIMUM = auto()
    SUM = auto()
    OUT_OF_FOCUS = auto()


_VIEW_SHARES = (0.52, 0.08, 0.08, 0.26, 0.03, 0.03)
_BLUR_OUT_OF_FOCUS = 0.55


@dataclass(frozen=True)
class Culture:
    """Cells that share a microscope and, for each compartment, one protein's traits.

    Attributes
    ----------
    layers
        (cell, layer, row, column).
    bodies
        (cell, mother or bud, x y radius), in pixels from the middle. No bud has radius 0.
    blur
        How far the optics spread a point, in micrometres.
    """

    layers: NDArray[np.float16]
    bodies: Matrix
    view: View
    blur: float


def draw_culture(rng: Generator, cells: int) -> Culture:
    """Simulate cells under one microscope."""
    view = View(rng.choice(list(View), p=_VIEW_SHARES))
    widefield = {View.OUT_OF_FOCUS: 1, View.CORTEX: 0.15, View.MAXIMUM: 0.3}.get(view, 0.45)
    softest = {View.CORTEX: 0.4, View.MAXIMUM: 0.75}.get(view, 1)
    microscope = draw_microscope(rng, rng.random() < widefield, softest)
    traits = {name: Traits(*rng.random(5)) for name in PAINTERS}
    growth, habit = draw_growth(rng), rng.random()
    layers = np.zeros((cells, len(LAYERS), SIDE, SIDE), np.float32)
    bodies = np.zeros((cells, 2, 3))
    for images, places in zip(layers, bodies, strict=True):
        cell = draw_cell(rng, growth)
        foci = _choose_foci(rng, view, habit, cell)
        volumes = [paint(cell, traits[name], rng) for name, paint in PAINTERS.items()]
        for index, volume in enumerate([*volumes, cell.nucleoplasm, cell.lumen]):
            stack = microscope.image(
                _press(volume, foci[0]) if view is View.CORTEX else volume, foci
            )
            images[index] = (
                (stack.sum(0) if view is View.SUM else stack.max(0)) * _FADE * _FADE[:, None]
            )
        for index, body in enumerate(cell.bodies):
            images[index - 3] = body.fill().max(0) > 0
            places[index] = np.array([*body.centre[:2], body.radius]) / PIXEL
        images[-1] = cell.nucleoplasm.max(0) > 0
    typical, most = np.quantile(layers[:, : len(PAINTERS)].max(axis=(2, 3)), [0.5, 1], axis=0)
    # A bud's protein shows in few cells where few happen to have a bud.
    peaks = np.where(typical < most / 10, most, typical)
    layers[:, :-3] /= np.r_[peaks, peaks[0], peaks[0]][:, None, None] + 1e-9
    blur = _BLUR_OUT_OF_FOCUS if view is View.OUT_OF_FOCUS else microscope.blur
    return Culture(np.clip(layers, 0, 50).astype(np.float16), bodies, view, blur)


def _press(volume: Volume, focus: int) -> Volume:
    """Flatten a cell against a coverslip that lies at the focus."""
    at = min(PLANES // 2 + focus, PLANES - 1)
    pressed = volume.copy()
    pressed[at], pressed[at + 1 :] = volume[at:].sum(0), 0
    return pressed


def _choose_foci(rng: Generator, view: View, habit: float, cell: Cell) -> list[int]:
    """The planes that are taken. The `habit`, from 0 to 1, is the same for a whole culture."""
    if view in (View.MAXIMUM, View.SUM):
        return list(range(-5, 6, 1 + (habit > 0.7))) if habit > 0.25 else [-2, -1, 0, 1, 2]
    top = cell.mother.centre[2] + cell.mother.radius / cell.mother.aspect**0.5
    depth = {
        View.MIDDLE: rng.normal(0, 0.15 + 0.45 * habit),
        View.ABOVE_MIDDLE: rng.normal(0.7 + 0.6 * habit, 0.3),
        View.CORTEX: top - rng.normal(0.1 + 0.6 * habit, 0.15),
        View.OUT_OF_FOCUS: 2.6 + 1.2 * habit + rng.uniform(0, 0.5),
    }[view]
    return [round(depth / PLANE_STEP)]
