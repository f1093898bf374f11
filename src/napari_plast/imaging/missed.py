"""Counting what looks like a cell and has no outline, without asking the segmenter."""

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.imaging.filters import (
    blur,
    dilate,
    label_components,
    make_disc,
    measure_gradient,
    resize_labels,
    shrink,
)
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import disc_area
from napari_plast.model import Role
from napari_plast.quantiles import find_quantile

_BLOCKS_ACROSS_A_CELL = 10
# A patch must be this strong, as a share of the outlined cells, to count as a missed cell.
_LEAST_STRENGTH = 0.6
# With no outlined cell to compare with, it must be this many times as strong as the background.
_LEAST_OVER_CALM = 5.0
# Blurred edges cover this many times the area of their cell.
_SPREAD_OF_EDGES = 1.7


def count_missed(field: PreparedField, cells: Labels, nuclei: Labels | None) -> int:
    """About how many cells lie wholly in view with no outline. Both masks lie on the signal.

    With a nucleus channel they are the nuclei outside all cells, unless the foreground suggests
    more. A chip's pillars and large debris count as foreground too.
    """
    orphans = 0
    # In a field with no cell, the threshold for nuclei has only noise to go by.
    if nuclei is not None and cells.max(initial=0):
        objects = Objects(nuclei)
        is_orphan = objects.mean(objects.pick(cells) > 0) < 0.25
        orphans = int(np.sum(is_orphan & _is_inside(objects, field.diameter)))
    return max(orphans, _count_foreground(field, cells))


def _is_inside(objects: Objects, diameter: float) -> Mask:
    """Mark the objects away from the edge. A cell at the edge would be dropped even if found."""
    rim = round(diameter / 3)
    return ~objects.touch_edge(((rim, rim), (-rim, -rim)))


def _count_foreground(field: PreparedField, cells: Labels) -> int:
    factor = max(round(field.diameter / _BLOCKS_ACROSS_A_CELL), 1)
    diameter = field.diameter / factor
    strength = _measure_strength(field, factor, diameter)
    outlined = resize_labels(cells, strength.shape) > 0
    calm = find_quantile(strength, 0.1)
    if outlined.any():
        level = max(
            calm + _LEAST_STRENGTH * (find_quantile(strength[outlined], 0.5) - calm), 2 * calm
        )
    else:
        level = max(_LEAST_OVER_CALM * calm, 0.3 * find_quantile(strength, 0.999))
    left = (strength > level) & ~dilate(outlined, max(round(diameter / 5), 1))
    solid = cv2.morphologyEx(left.view(np.uint8), cv2.MORPH_OPEN, make_disc(round(diameter / 4)))
    rim = round(diameter / 3)
    if not (inner := solid[rim : -rim or None, rim : -rim or None] > 0).any():
        return 0
    patches = Objects(label_components(inner))
    sizes = patches.area / disc_area(diameter)
    if (
        field.drawn_on in (Role.CELL, Role.MASK)
        and field.raw.cell is not None
        and not field.cell_is_stain
    ):
        sizes /= _SPREAD_OF_EDGES
    return int(np.floor(sizes + 0.6).sum())


def _measure_strength(field: PreparedField, factor: int, diameter: float) -> Image:
    """Brightness in fluorescence, and the steepness of edges nearby in transmitted light."""
    cell, nucleus = field.aligned_cell, field.aligned_nucleus
    if field.drawn_on is Role.SIGNAL or (cell is None and nucleus is None):
        return blur(shrink(field.corrected.signal, factor), diameter / 10)
    if cell is None or field.drawn_on is Role.NUCLEUS:
        assert nucleus is not None
        return blur(shrink(nucleus, factor), diameter / 10)
    if field.cell_is_stain:
        return blur(shrink(cell, factor), diameter / 10)
    return blur(measure_gradient(shrink(cell, factor)), diameter / 5)
