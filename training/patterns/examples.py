"""Simulated cells for the classifier, with their right answers."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image, Matrix
from napari_plast.patterns.compartments import COMPARTMENTS, PRIOR
from napari_plast.patterns.views import CROP, DIAMETER, cut_crops
from training.organelles.camera import photograph
from training.organelles.cell import DIAMETER as MICROMETRES
from training.organelles.cultures import Culture, View
from training.organelles.scenes import Scene, compose_scene, draw_log_uniform, draw_protein
from training.patterns.foreign import draw_foreign, draw_transmitted

_SCENE = 112
_CROPS_PER_SCENE = 6
# The cortex is imaged for what lies there.
_AT_CORTEX = {"ER": 7, "cell periphery": 3, "actin": 1.5, "mitochondrion": 1, "Golgi": 1}
_CORTICAL = np.array([_AT_CORTEX.get(name, 0.1) for name in COMPARTMENTS])


def draw_scene(
    rng: Generator, culture: Culture, side: int, diameter: float
) -> tuple[Scene, Matrix]:
    """A field of some protein, and that protein's share in each compartment."""
    prior = _CORTICAL / _CORTICAL.sum() if culture.view is View.CORTEX else PRIOR
    protein = draw_protein(rng, COMPARTMENTS[rng.choice(len(prior), p=prior)])
    crowding = draw_log_uniform(rng, 0.04, 0.6) if rng.random() < 0.92 else 1.3
    cells = 1 + int(crowding * (side / diameter + 0.4) ** 2)
    return compose_scene(rng, culture, protein, side, diameter, cells), protein.shares


def generate_crops(rng: Generator, cultures: list[Culture]) -> Iterator[tuple[Matrix, Matrix]]:
    """Two photographs of one cell, (2, signal outline nucleus, row, column), and their answers.

    An answer is a share for each compartment, one for what is no yeast cell, and the logarithm
    of the blur, as a share of the diameter.
    """
    while True:
        diameter = DIAMETER * np.clip(rng.lognormal(0.01, 0.15), 0.68, 1.5)
        culture = cultures[rng.integers(len(cultures))]
        scene, shares = draw_scene(rng, culture, _SCENE, diameter)
        light, shares = scene.light, np.append(shares, 0)
        foreign = False
        if rng.random() < 0.12:
            foreign = rng.random() < 0.85
            light = draw_foreign(rng, _SCENE) if foreign else draw_transmitted(rng, scene)
            shares = np.eye(len(shares))[-1]
        cells = None if shares[-1] else scene.outlines > 0
        taken = [photograph(rng, light, diameter, cells) for _ in range(2)]
        blurs = [np.hypot(one.blur, culture.blur / MICROMETRES) for one in taken]
        answers = np.array([np.append(shares, np.log(blur)) for blur in blurs])
        within = np.abs(scene.bodies[:, 0, :2] - _SCENE / 2).max(1) < _SCENE / 2 - 0.4 * diameter
        for cell in np.flatnonzero(within & scene.expressing)[:_CROPS_PER_SCENE]:
            shift = _find_way_to_light(light, scene.bodies[cell, 0, :2]) if foreign else np.zeros(2)
            yield (
                np.stack([_cut_cell(rng, scene, one.image, cell, shift) for one in taken]),
                answers,
            )


def _find_way_to_light(light: Image, centre: Matrix) -> Matrix:
    """The way to the brightest patch nearby, which is what the finder would take for a cell."""
    around = cv2.blur(cut_crops(light, centre[None])[0], (15, 15), borderType=cv2.BORDER_CONSTANT)
    return np.subtract(cv2.minMaxLoc(around)[3], CROP / 2)


def _cut_cell(rng: Generator, scene: Scene, image: Image, cell: int, shift: Matrix) -> Matrix:
    """Cut a cell out as the finder or a segmenter would, with their errors."""
    mother, bud = scene.bodies[cell]
    outlined, parts, centre = rng.random() < 0.4, [2 * cell + 1], mother[:2]
    if rng.random() < 0.5:
        parts.append(2 * cell + 2)
        centre = np.average([mother[:2], bud[:2]], axis=0, weights=[mother[2] ** 2, bud[2] ** 2])
    elif bud[2] > 0.7 * mother[2] and rng.random() < 0.25:
        parts, centre = [2 * cell + 2], bud[:2]
    centres = centre[None] + rng.normal(0, 1.1 if outlined else 2.4, (1, 2))
    planes = np.zeros((3, CROP, CROP), np.float32)
    planes[0] = cut_crops(image, centres + shift)[0]
    if rng.random() < 0.08:  # The image ends just beyond the cell
        near = np.minimum(rng.uniform(0.8, 1.8, 4) * mother[2], CROP // 2).astype(int)
        rows, columns = (
            np.clip(np.arange(CROP), CROP // 2 - a, CROP // 2 + b) for a, b in near.reshape(2, 2)
        )
        planes[0] = planes[0][np.ix_(rows, columns)]
    if outlined:
        # Transmitted light may be shifted or far from focus, and must then not mislead.
        labels = cut_crops(
            scene.outlines, centres + rng.normal(0, 1 if rng.random() < 0.85 else 4, 2)
        )[0]
        planes[1] = _misdraw(rng, (labels == parts[0]) | (labels == parts[-1]), 2.0)
    if rng.random() < 0.2:
        planes[2] = _misdraw(rng, cut_crops(scene.nuclei, centres + rng.normal(0, 0.7, 2))[0], 1.5)
    planes[0] = (planes[0] - planes[0].min()) / (np.ptp(planes[0]) + 1e-9)
    if rng.random() < 0.12:  # A cell cut out for a figure, and stretched by itself
        planes[0] = np.minimum(
            planes[0] / (planes[0, 12:-12, 12:-12].max() + 1e-3) * rng.uniform(1, 1.8), 1
        )
    planes = planes[:, ::-1] if rng.random() < 0.5 else planes
    return planes.transpose(0, 2, 1) if rng.random() < 0.5 else planes


def _misdraw(rng: Generator, mask: Matrix, blur: float) -> Matrix:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), blur) > rng.uniform(0.15, 0.7)
