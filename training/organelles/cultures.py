"""Images of each compartment in a few cells, from which any mixture can be made.

Light adds up, so a protein's image is a weighted sum of these layers.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_plast.arrays import Matrix
from training.organelles.cell import draw_cell
from training.organelles.compartments import PAINTERS, Traits
from training.organelles.microscope import draw_microscope
from training.organelles.space import PIXEL, SIDE

LAYERS = (*PAINTERS, "nucleoplasm", "lumen", "mother outline", "bud outline", "nuclear outline")
"""Compartments peak at about 1. Nucleoplasm and lumen have the cytoplasm's concentration."""

_FROM_RIM = np.minimum(np.arange(SIDE), np.arange(SIDE)[::-1])
_FADE = np.sin(np.minimum(_FROM_RIM / 8, 1) * np.pi / 2) ** 2


@dataclass(frozen=True)
class Culture:
    """Cells that share a microscope and, for each compartment, one protein's traits.

    Attributes
    ----------
    layers
        (cell, layer, row, column).
    bodies
        (cell, mother or bud, x y radius), in pixels from the middle. No bud has radius 0.
    """

    layers: NDArray[np.float16]
    bodies: Matrix


def draw_culture(rng: Generator, cells: int) -> Culture:
    """Simulate cells under one microscope."""
    microscope = draw_microscope(rng)
    traits = {name: Traits(*rng.random(5)) for name in PAINTERS}
    anatomy = rng.uniform(1.6, 6), rng.uniform(0.45, 0.7), rng.uniform(0.35, 0.5)
    focus, wobble = rng.normal(0, 0.6), rng.uniform(0.3, 1.3)
    layers = np.zeros((cells, len(LAYERS), SIDE, SIDE), np.float32)
    bodies = np.zeros((cells, 2, 3))
    for images, places in zip(layers, bodies, strict=True):
        cell = draw_cell(rng, *anatomy)
        plane = int(np.clip(round(rng.normal(focus, wobble)), -4, 4))
        volumes = [paint(cell, traits[name], rng) for name, paint in PAINTERS.items()]
        for index, volume in enumerate([*volumes, cell.nucleoplasm, cell.lumen]):
            images[index] = microscope.image(volume, plane) * _FADE * _FADE[:, None]
        for index, body in enumerate(cell.bodies):
            images[index - 3] = body.fill().max(0) > 0
            places[index] = np.array([*body.centre[:2], body.radius]) / PIXEL
        images[-1] = cell.nucleoplasm.max(0) > 0
    typical, most = np.quantile(layers[:, : len(PAINTERS)].max(axis=(2, 3)), [0.6, 1], axis=0)
    # A bud's protein shows in few cells where few happen to have a bud.
    peaks = np.where(typical < most / 100, most, typical)
    layers[:, :-3] /= np.r_[peaks, peaks[0], peaks[0]][:, None, None] + 1e-9
    return Culture(layers.astype(np.float16), bodies)
