"""What the networks see. Training prepares its images with these same functions."""

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Matrix, Pixel
from napari_plast.imaging.averaging import average_areas, average_windows

DIAMETER = 28.0
"""Images are resampled so that a typical mother cell is this many pixels across."""

CROP = 48
_STEPS = np.arange(CROP)[None]

SIZES = np.arange(-7, 8) / 4
"""The sizes that the finder tells apart, in doublings from the one at which it outlines cells.

The first stands for all that are smaller too, and the last for all that are larger.
"""

Crops = NDArray[np.float32]
"""(cell, row, column)."""


def resample(image: Image, zoom: float) -> Image:
    """Enlarge or shrink an image by exactly `zoom`, averaging away noise where it shrinks."""
    if zoom < 1:
        return average_areas(image, (zoom, zoom))
    enlarged = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return np.asarray(enlarged, np.float32)


def cut_crops(image: Image, centres: Matrix, zoom: float = 1) -> Crops:
    """Cut a square around each (x, y) of the resampled image, repeating its edge where it ends."""
    corners = np.ceil(centres).astype(np.intp) - CROP // 2
    if zoom < 1:
        return average_windows(image, (zoom, zoom), corners[:, ::-1], (CROP, CROP))
    image = image if zoom == 1 else resample(image, zoom)
    crops = np.empty((len(corners), CROP, CROP), image.dtype)
    for crop, (x, y) in zip(crops, corners.tolist(), strict=True):
        window = image[y : y + CROP, x : x + CROP]
        is_whole = min(x, y) >= 0 and window.shape == crop.shape
        crop[:] = window if is_whole else gather(image, y + _STEPS, x + _STEPS)[0]
    return crops


def gather(image: NDArray[Pixel], rows: Indices, columns: Indices) -> NDArray[Pixel]:
    """Give each crop's pixels at its own rows and columns, or at the edge where they are beyond."""
    height, width = image.shape
    rows = np.minimum(np.maximum(rows, 0), height - 1)
    columns = np.minimum(np.maximum(columns, 0), width - 1)
    return np.asarray(image.take(rows[:, :, None] * width + columns[:, None, :]))
