"""What the networks see. Training prepares its images with these same functions."""

from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Matrix
from napari_plast.imaging.averaging import average_areas

Pixel = TypeVar("Pixel", bound=np.generic)

DIAMETER = 25.0
"""Images are resampled so that a typical mother cell is this many pixels across."""

CROP = 48
STRIDE = 8
"""The finder answers once for each square of this many pixels."""

Crops = NDArray[np.float32]
"""(cell, row, column)."""


def resample(image: Image, zoom: float) -> Image:
    """Enlarge or shrink an image by exactly `zoom`, averaging away noise where it shrinks."""
    if zoom < 1:
        return average_areas(image, (zoom, zoom))
    enlarged = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    return np.asarray(enlarged, np.float32)


def cut_crops(image: Image, centres: Matrix) -> Crops:
    """Cut a square around each (x, y), repeating the image's edge where it ends."""
    steps = np.arange(CROP) - CROP // 2
    x, y = np.ceil(centres).astype(int).T[..., None]
    return gather(image, y + steps, x + steps)


def gather(image: NDArray[Pixel], rows: Indices, columns: Indices) -> NDArray[Pixel]:
    """Give each crop's pixels at its own rows and columns, or at the edge where they are beyond."""
    height, width = image.shape
    rows = np.minimum(np.maximum(rows, 0), height - 1)
    columns = np.minimum(np.maximum(columns, 0), width - 1)
    return np.asarray(image.take(rows[:, :, None] * width + columns[:, None, :]))


def level_contrast(image: Image) -> Image:
    """Scale each neighbourhood from its floor to its peak, so that faint cells show too."""
    height, width = image.shape
    coarse = cv2.resize(image, (-(-width // 4), -(-height // 4)), interpolation=cv2.INTER_AREA)
    floor = cv2.blur(cv2.erode(coarse, np.ones((13, 13), np.uint8)), (9, 9))
    peak = cv2.blur(cv2.dilate(coarse, np.ones((9, 9), np.uint8)), (7, 7))
    span = np.maximum(peak - floor, 0) + 0.005 * np.ptp(coarse) + np.finfo(np.float32).tiny
    levelled = (image - cv2.resize(floor, (width, height))) / cv2.resize(span, (width, height))
    return np.asarray(np.clip(levelled, -2, 6), np.float32)
