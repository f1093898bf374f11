"""Finding the pixels that reached the camera's limit, whatever was done to the image since."""

import cv2
import numpy as np

from napari_plast.arrays import Image, Indices, Mask
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import dilate
from napari_plast.imaging.objects import Objects
from napari_plast.quantiles import find_quantile

_FEWEST_LEVELS = 24
_FEWEST_AT_THE_LIMIT = 3
# Flat-fielding leaves the limit at different heights, down to this share of the greatest.
_LOWEST_LIMIT = 0.4
# A brighter patch is normally noisier. One with under this share of the usual roughness was
# clipped.
_SMOOTHEST = 0.2
_SAMPLE = 600


def find_saturated(signal: Image, cells: Objects) -> Mask:
    """Say which of the cells' pixels are saturated.

    In a raw image, saturated pixels all have the maximum value. After flat-fielding, interpolation
    or a burnt-in scale bar they do not, but they still form bright patches that have no noise.
    """
    signal = np.ascontiguousarray(signal, np.float32)
    values = cells.pick(signal)
    if not values.size:
        return np.zeros(0, np.bool_)
    saturated = np.asarray(values == signal.max())
    if saturated.any() and cells.total(saturated).max() < _FEWEST_AT_THE_LIMIT:
        saturated[:] = False
    sample = np.arange(0, signal.size, max(1, signal.size // _SAMPLE) | 1)
    floor = find_quantile(signal.take(sample), 0.1)
    bright = np.flatnonzero(values > floor + _LOWEST_LIMIT * (values.max() - floor))
    usual = find_quantile(_measure_roughness(signal, sample), 0.5)
    smooth = bright[_measure_roughness(signal, cells.pixels[bright]) < _SMOOTHEST * usual]
    if smooth.size >= 4 and (patches := _keep_patches(cells, smooth)).any():
        saturated |= patches
        # If most of the patches share one value, that is the limit, and it marks smaller patches
        # too.
        levels, counts = np.unique(values[patches], return_counts=True)
        if counts.max() > 0.5 * counts.sum():
            saturated |= values == levels[counts.argmax()]
    # With only a few grey levels, as in a very dim image, pixels are equal by chance.
    if saturated.any() and np.unique(signal).size < _FEWEST_LEVELS:
        saturated[:] = False
    return saturated


def _keep_patches(cells: Objects, smooth: Indices) -> Mask:
    """Keep squares of 2 x 2 smooth pixels and their neighbours. Lone ones arise by chance."""
    marks = np.zeros(cells.shape, np.uint8)
    marks.ravel()[cells.pixels[smooth]] = 1
    square = np.ones((2, 2), np.uint8)
    if not (cores := cv2.erode(marks, square)).any():
        return np.zeros(cells.pixels.size, np.bool_)
    patches = cv2.dilate(cores, square, anchor=(0, 0))
    return cells.pick(dilate(np.asarray(patches).view(np.bool_), 1))


@kernel
def _measure_roughness(image: Image, places: Indices) -> Image:
    """Give the largest second difference at each place; infinite in the first and last rows."""
    flat, columns = image.ravel(), image.shape[1]
    roughness = np.empty(len(places), np.float32)
    for i, at in enumerate(places):
        roughness[i] = np.inf
        if columns < at < len(flat) - columns - 1:
            bend = np.float32(0)
            for step in (1, columns - 1, columns, columns + 1):
                bend = max(bend, abs(flat[at - step] + flat[at + step] - 2 * flat[at]))
            roughness[i] = bend
    return roughness
