"""Simulated examples for each network, with their right answers."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image, Matrix
from napari_plast.patterns.compartments import COMPARTMENTS, PRIOR
from napari_plast.patterns.views import CROP, DIAMETER, STRIDE, cut_crops, level_contrast
from training.organelles.camera import photograph
from training.organelles.cultures import Culture
from training.organelles.scenes import (
    Scene,
    compose_scene,
    draw_log_uniform,
    draw_protein,
)
from training.patterns.foreign import draw_foreign, draw_transmitted

TILE = 128
_SCENE = 104
_CROPS_PER_SCENE = 5


def draw_scene(
    rng: Generator, cultures: list[Culture], side: int, diameter: float
) -> tuple[Scene, Matrix]:
    """A field of some protein, and that protein's share in each compartment."""
    protein = draw_protein(rng, COMPARTMENTS[rng.choice(len(PRIOR), p=PRIOR)])
    cells = 1 + int(draw_log_uniform(rng, 0.1, 0.55) * (side / diameter) ** 2)
    culture = cultures[rng.integers(len(cultures))]
    return compose_scene(rng, culture, protein, side, diameter, cells), protein.shares


def generate_crops(rng: Generator, cultures: list[Culture]) -> Iterator[tuple[Matrix, Matrix]]:
    """Two photographs of one cell, (2, signal outline nucleus, row, column), and its shares.

    The last share is for what is no yeast cell.
    """
    while True:
        diameter = DIAMETER * np.clip(rng.lognormal(0.03, 0.14), 0.72, 1.42)
        scene, shares = draw_scene(rng, cultures, _SCENE, diameter)
        light, shares = scene.light, np.append(shares, 0)
        foreign = False
        if rng.random() < 0.08:
            foreign = rng.random() < 0.85
            light = draw_foreign(rng, _SCENE) if foreign else draw_transmitted(rng, scene)
            shares = np.eye(len(shares))[-1]
        images = [photograph(rng, light, diameter) for _ in range(2)]
        within = np.abs(scene.bodies[:, 0, :2] - _SCENE / 2).max(1) < _SCENE / 2 - 0.55 * diameter
        for cell in np.flatnonzero(within & scene.expressing)[:_CROPS_PER_SCENE]:
            shift = _find_way_to_light(light, scene.bodies[cell, 0, :2]) if foreign else np.zeros(2)
            yield np.stack([_cut_cell(rng, scene, image, cell, shift) for image in images]), shares


def _find_way_to_light(light: Image, centre: Matrix) -> Matrix:
    """The way to the brightest patch nearby, which is what the finder would take for a cell."""
    around = cv2.blur(cut_crops(light, centre[None])[0], (15, 15), borderType=cv2.BORDER_CONSTANT)
    return np.subtract(cv2.minMaxLoc(around)[3], CROP / 2)


def _cut_cell(rng: Generator, scene: Scene, image: Image, cell: int, shift: Matrix) -> Matrix:
    """Cut a cell out as the finder or a segmenter would, with their errors."""
    mother, bud = scene.bodies[cell]
    outlined, parts, centre = rng.random() < 0.45, [2 * cell + 1], mother[:2]
    if outlined and rng.random() < 0.6:
        parts.append(2 * cell + 2)
        centre = np.average([mother[:2], bud[:2]], axis=0, weights=[mother[2] ** 2, bud[2] ** 2])
    elif bud[2] > 0.7 * mother[2] and rng.random() < 0.25:
        parts, centre = [2 * cell + 2], bud[:2]
    centres = centre[None] + rng.normal(0, 1 if outlined else 2.3, (1, 2))
    planes = np.zeros((3, CROP, CROP), np.float32)
    planes[0] = cut_crops(image, centres + shift)[0]
    if outlined:
        labels = cut_crops(scene.outlines, centres + rng.normal(0, 0.9, 2))[0]
        planes[1] = _misdraw(rng, (labels == parts[0]) | (labels == parts[-1]), 2.0)
    if rng.random() < 0.25:
        planes[2] = _misdraw(rng, cut_crops(scene.nuclei, centres + rng.normal(0, 0.7, 2))[0], 1.5)
    planes[0] = (planes[0] - planes[0].min()) / (np.ptp(planes[0]) + 1e-9)
    if rng.random() < 0.15:  # A cell cut out for a figure, and stretched by itself
        planes[0] = np.minimum(
            planes[0] / (planes[0, 12:-12, 12:-12].max() + 1e-3) * rng.uniform(1, 1.8), 1
        )
    planes = planes[:, :: rng.choice((-1, 1)), :: rng.choice((-1, 1))]
    return planes.transpose(0, 2, 1) if rng.random() < 0.5 else planes


def _misdraw(rng: Generator, mask: Matrix, blur: float) -> Matrix:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), blur) > rng.uniform(0.15, 0.7)


def generate_tiles(rng: Generator, cultures: list[Culture]) -> Iterator[tuple[Matrix, Matrix]]:
    """A tile, and for each square of it: is a cell there, the way to it (x, y), size, weight.

    Cells of the wrong size are no cells, so that the right magnification can be searched for.
    """
    while True:
        kind, answer = rng.random(), np.zeros((5, TILE // STRIDE, TILE // STRIDE), np.float32)
        answer[4] = 1
        diameter = DIAMETER * draw_log_uniform(rng, 0.77, 1.3)
        if kind < 0.2:
            light = draw_foreign(rng, TILE)
        elif kind < 0.34:
            diameter = DIAMETER * draw_log_uniform(rng, 1.65, 4)
            light = draw_scene(rng, cultures, TILE, diameter)[0].light
        else:
            scene, _ = draw_scene(rng, cultures, TILE, diameter)
            light = scene.light
            if kind < 0.38:
                light = draw_transmitted(rng, scene)
            elif kind >= 0.46:
                _mark_cells(answer, scene, diameter)
        image = photograph(rng, light, diameter)
        if 0.38 <= kind < 0.46:
            small = int(TILE * draw_log_uniform(rng, 0.3, 0.6) * DIAMETER / diameter)
            image = cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA)
            image = np.pad(image, (0, TILE - small), "symmetric")
        yield level_contrast(image)[None], answer


def _mark_cells(answer: Matrix, scene: Scene, diameter: float) -> None:
    bodies = scene.bodies[scene.bodies[..., 2] > 0.3 * diameter]
    grid = np.mgrid[:TILE:STRIDE, :TILE:STRIDE][::-1] + (STRIDE - 1) / 2
    ways = bodies[:, :2, None, None] - grid
    distances = np.hypot(ways[:, 0], ways[:, 1])
    nearest = distances.min(0) / diameter
    answer[0] = nearest < 0.33
    answer[1:3] = np.take_along_axis(ways, distances.argmin(0)[None, None], 0)[0] / STRIDE
    answer[3] = np.log(diameter / DIAMETER)
    answer[4] = (nearest < 0.33) | (nearest > 0.45)
