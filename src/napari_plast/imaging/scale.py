"""Lengths and areas that follow the cell diameter."""

import math
from collections.abc import Sequence

import numpy as np

from napari_plast.arrays import Labels, Vector
from napari_plast.imaging.objects import Objects

PAPER_DIAMETER = 30.0
"""The cell diameter, in pixels, that the papers' pixel values go with."""

_OTHER_SCALE = 1.33
"""Fields whose cells differ this much in width are taken to be at different magnifications."""


def scale_length(paper_pixels: float, diameter: float) -> float:
    """Convert one of the papers' lengths to cells of this diameter."""
    return paper_pixels * diameter / PAPER_DIAMETER


def scale_steps(paper_pixels: float, diameter: float) -> int:
    """Like `scale_length`, in whole pixels and at least one."""
    return max(1, round(scale_length(paper_pixels, diameter)))


def disc_area(diameter: float) -> float:
    return math.pi * diameter**2 / 4


def find_typical_width(widths: Vector, confidence: Vector | float = 1.0) -> float:
    """Give the median width, weighted by area so that buds and specks hardly count."""
    order = np.argsort(widths)
    covered = np.cumsum((widths * confidence)[order] ** 2)
    return float(widths[order[np.searchsorted(covered, covered[-1] / 2)]])


def measure_typical_width(masks: Sequence[Labels], fewest: int = 1) -> float | None:
    """Give the typical width of the bodies in masks; None if there are under ``fewest``.

    Bodies that the edge cuts are used only if there are no others.
    """
    whole, cut = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for objects in map(Objects, masks):
        at_edge = objects.touch_edge()
        whole.append(objects.area[~at_edge])
        cut.append(objects.area[at_edge])
    area = np.concatenate(whole if any(map(len, whole)) else cut)
    return find_typical_width(np.sqrt(area / disc_area(1))) if area.size >= fewest else None


def is_same_scale(one: float, other: float) -> bool:
    """Whether two cell diameters could come from one magnification."""
    return max(one, other) < _OTHER_SCALE * min(one, other)
