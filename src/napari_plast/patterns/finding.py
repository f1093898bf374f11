"""Finding yeast cells, and their size, in the signal alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial import KDTree

from napari_plast.arrays import Image, Matrix, Vector
from napari_plast.patterns.networks import run_finder
from napari_plast.patterns.views import DIAMETER, STRIDE, resample

SIZES = DIAMETER * 2 ** (np.arange(-1, 7) / 2)
"""The diameters that are tried. Each finds cells up to a third larger or smaller."""

# Cells of 20 to 70 px are the usual, which settles what the pixels leave open.
_PLAUSIBILITY = np.exp(-0.12 * np.log2(SIZES / 30) ** 2)
_SAME_OBJECTIVE = 1.45
_WINDOW = 320
_LEAST_PROBABILITY = 0.4
_CLOSEST = 0.6 * DIAMETER


@dataclass(frozen=True)
class Size:
    """The cells' diameter in pixels, and the share of the light that lies in cells of that size."""

    diameter: float
    explained: float

    @property
    def fits(self) -> bool:
        """Whether yeast of this size account for the image."""
        return self.explained >= 0.5


def find_size(
    images: Iterable[Image], diameter: float | None = None, usual: float | None = None
) -> Size:
    """Find the size at which yeast best explain the light in fields of one magnification.

    With a `diameter`, only that is tried. The `usual` one of other samples from the same camera is
    taken if theirs is near it, since some patterns hardly show how large the cells are.
    """
    sizes = SIZES if diameter is None else np.array([diameter])
    trials = np.array([[_try_size(image, size) for size in sizes] for image in images])
    evidence, corrections, explained = trials.mean(0).T
    if diameter is not None:
        return Size(diameter, float(explained[0]))
    best = int(np.argmax(evidence * _PLAUSIBILITY))
    near = slice(max(best - 1, 0), best + 2)
    votes = np.log(sizes) + corrections / (evidence + 1e-12)
    found = np.exp(np.average(votes[near], weights=evidence[near] ** 4 + 1e-30))
    if usual is not None and abs(np.log(found / usual)) < np.log(_SAME_OBJECTIVE):
        found = usual
    return Size(float(found), float(explained[best]))


def _try_size(image: Image, diameter: float) -> tuple[float, float, float]:
    """The evidence for cells of about this size, that times their log size, and their light."""
    zoom = DIAMETER / diameter
    if min(image.shape) * zoom < DIAMETER:
        return 0.0, 0.0, 0.0
    view = resample(_brightest_window(image, int(_WINDOW / zoom)), zoom)
    probability, _, _, size = run_finder(view)
    light = cv2.resize(view, probability.shape[::-1], interpolation=cv2.INTER_AREA)
    floor, typical = np.quantile(light, [0.1, 0.4])
    light = np.maximum(light - 2 * typical + floor, 0)
    light = np.minimum(light, np.quantile(light[light > 0], 0.95)) if light.any() else light
    covered = cv2.dilate(probability, np.ones((3, 3), np.uint8))
    explained = float((light * covered).sum() / (light.sum() + 1e-30))
    sure = probability**3
    evidence = float(sure.mean() / diameter**1.5) ** 0.5 * explained
    return evidence, evidence * float((sure * size).sum() / (sure.sum() + 1e-30)), explained


def _brightest_window(image: Image, side: int) -> Image:
    if max(image.shape) <= side:
        return image
    step = max(side // 16, 1)
    coarse = resample(image, 1 / step) if min(image.shape) >= step else image[::step, ::step]
    detail = np.abs(coarse - cv2.blur(coarse, (5, 5)))
    sums = cv2.blur(np.sqrt(detail), (14, 14), borderType=cv2.BORDER_CONSTANT)
    middle = np.array(np.unravel_index(sums.argmax(), sums.shape)) * step
    top, left = np.clip(middle - side // 2, 0, np.maximum(np.array(image.shape) - side, 0))
    return image[top : top + side, left : left + side]


def find_cells(image: Image, diameter: float) -> tuple[Matrix, Vector]:
    """Give the centres (x, y) of the cells that lie mostly in the image, and how sure each is."""
    zoom = DIAMETER / diameter
    if min(image.shape) * zoom < STRIDE:
        return np.zeros((0, 2)), np.zeros(0)
    view = resample(image, zoom)
    maps = run_finder(view).reshape(4, -1)
    likely = np.flatnonzero(maps[0] > _LEAST_PROBABILITY)
    likely = likely[np.argsort(-maps[0, likely], kind="stable")]
    weights, votes = maps[0, likely], maps[1:3, likely].T
    tree, taken, cells = KDTree(votes), np.zeros(len(votes), bool), []
    for index, vote in enumerate(votes):
        if not taken[index]:
            same = tree.query_ball_point(vote, _CLOSEST / 3)
            cells.append([*np.average(votes[same], axis=0, weights=weights[same]), weights[index]])
            taken[tree.query_ball_point(vote, _CLOSEST)] = True
    found = np.reshape(cells, (-1, 3))
    margin = np.minimum(found[:, :2], np.array(view.shape[::-1]) - 1 - found[:, :2]).min(1)
    found = found[margin > 0.4 * DIAMETER]
    return (found[:, :2] + 0.5) / zoom - 0.5, found[:, 2]
