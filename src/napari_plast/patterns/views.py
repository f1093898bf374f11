"""What the networks see. Training prepares its images with these same functions."""

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Matrix

DIAMETER = 25.0
"""Images are resampled so that a typical mother cell is this many pixels across."""

CROP = 48
STRIDE = 8
"""The finder answers once for each square of this many pixels."""

Crops = NDArray[np.float32]
"""(cell, row, column)."""


def resample(image: Image, zoom: float) -> Image:
    """Enlarge or shrink an image by exactly `zoom`, averaging away noise where it shrinks."""
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=method), np.float32)


def cut_crops(image: Image, centres: Matrix) -> Crops:
    """Cut a square around each (x, y), repeating the image's edge where it ends."""
    steps = np.arange(CROP) - CROP // 2
    x, y = np.ceil(centres).astype(int).T[..., None]
    rows, columns = (
        np.clip(y + steps, 0, image.shape[0] - 1),
        np.clip(x + steps, 0, image.shape[1] - 1),
    )
    return np.asarray(image[rows[:, :, None], columns[:, None, :]])


def level_contrast(image: Image) -> Image:
    """Scale each neighbourhood from its floor to its peak, so that faint cells show too."""
    height, width = image.shape
    coarse = cv2.resize(image, (-(-width // 4), -(-height // 4)), interpolation=cv2.INTER_AREA)
    floor = cv2.blur(cv2.erode(coarse, np.ones((13, 13), np.uint8)), (9, 9))
    peak = cv2.blur(cv2.dilate(coarse, np.ones((9, 9), np.uint8)), (7, 7))
    span = np.maximum(peak - floor, 0) + 0.005 * np.ptp(coarse) + np.finfo(np.float32).tiny
    levelled = (image - cv2.resize(floor, (width, height))) / cv2.resize(span, (width, height))
    return np.asarray(np.clip(levelled, -2, 6), np.float32)
