"""Segmenting a fluorescent whole-cell stain by threshold and shape, for cells of any kind."""

import cv2
import numpy as np
import skimage

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.imaging.filters import (
    blur,
    fill_holes,
    find_local_maximum,
    label_components,
    make_disc,
    measure_depth,
)
from napari_plast.imaging.nuclei import find_typical_peak
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.scale import disc_area, scale_length, scale_steps
from napari_plast.imaging.segmentation.interface import Segmentation

# Shares of the nearest peak.
_OUTLINE_LEVEL = 0.5
_VACUOLE_LEVEL = 0.3
_DIMMEST_CELL = 0.35
_SMALLEST_BODY = 0.04


def segment_with_stain(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Outline each cell at half its own brightness, and part touching cells at their waist."""
    assert cell is not None
    smooth = blur(cell, scale_length(1, diameter))
    # Bright spots are levelled first, or a cell would be drawn at half of theirs.
    even = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, make_disc(scale_steps(4, diameter)))
    peak = find_local_maximum(np.asarray(even, np.float32), scale_steps(5, diameter))
    level = smooth / np.maximum(peak, _DIMMEST_CELL * find_typical_peak(smooth, diameter))
    inside = level > _OUTLINE_LEVEL
    # A vacuole is a dim hole; the gap in a ring of cells is a dark one.
    holes = Objects(label_components(fill_holes(inside) & ~inside, connectivity=4))
    inside |= holes.paint(holes.mean(holes.pick(level)) > _VACUOLE_LEVEL)
    bodies = Objects(split_at_waists(inside, scale_length(1, diameter)))
    return Segmentation(bodies.keep(bodies.area >= _SMALLEST_BODY * disc_area(diameter)))


def split_at_waists(mask: Mask, indent: float) -> Labels:
    """Part the mask wherever it narrows by more than ``indent`` pixels on each side."""
    depth = blur(measure_depth(mask), 0.7) * mask
    domes = skimage.morphology.reconstruction(depth - indent, depth)
    seeds = label_components(skimage.morphology.local_maxima(domes) & mask)
    return np.asarray(skimage.segmentation.watershed(-depth, seeds, mask=mask), np.int32)
