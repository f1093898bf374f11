"""Small image operations that several steps share."""

import math
from functools import cache, lru_cache
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Labels, Mask, Pixel

_WIDEST_DIRECT_SIGMA = 6


def blur(image: Image, sigma: float) -> Image:
    """Smooth with a Gaussian; wide ones on a shrunken copy, so that the time does not grow."""
    if sigma > _WIDEST_DIRECT_SIGMA:
        factor = int(sigma / 3)
        return resize(blur(shrink(image, factor), sigma / factor), image.shape)
    return blur_exactly(image, sigma)


def blur_exactly(image: Image, sigma: float) -> Image:
    """Smooth with a Gaussian at full size, so that a close-up gives its whole image's values."""
    size = 2 * find_blur_reach(sigma) + 1
    return cast(Image, cv2.GaussianBlur(image, (size, size), sigma, borderType=cv2.BORDER_REFLECT))


def find_blur_reach(sigma: float) -> int:
    return math.ceil(2.5 * sigma)


def shrink(image: Image, factor: int) -> Image:
    """Average square blocks, leaving out the few pixels that fill no block."""
    height, width = image.shape
    down, across = min(factor, height), min(factor, width)
    rows, columns = height // down, width // across
    # OpenCV is several times faster on whole blocks; centring them halves the offset.
    top, left = height % down // 2, width % across // 2
    whole = image[top : top + rows * down, left : left + columns * across]
    if factor > 2:
        # OpenCV is fast only at halving, so for larger factors a matrix product first averages the
        # rows.
        whole = np.ones(down, np.float32) @ whole.reshape(rows, down, -1) / down
    return cast(Image, cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA))


def resize(image: Image, shape: tuple[int, ...]) -> Image:
    return cast(Image, cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR))


def resize_labels(labels: NDArray[Pixel], shape: tuple[int, ...]) -> NDArray[Pixel]:
    """Resize without mixing values. The same shape makes no copy."""
    if labels.shape == shape:
        return labels
    rows, columns = map(_find_nearest, labels.shape, shape)
    return labels.take(rows, axis=0).take(columns, axis=1)


@lru_cache(64)
def _find_nearest(old: int, new: int) -> Indices:
    return ((np.arange(new) + 0.5) * old / new).astype(np.intp)


def measure_gradient(image: Image) -> Image:
    """The gradient's length, in units per pixel."""
    across = cv2.Sobel(image, cv2.CV_32F, 1, 0, scale=1 / 8)
    down = cv2.Sobel(image, cv2.CV_32F, 0, 1, scale=1 / 8)
    return cast(Image, cv2.magnitude(across, down))


@cache
def make_disc(radius: int) -> NDArray[np.uint8]:
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disc = np.asarray(y * y + x * x <= radius * radius, dtype=np.uint8)
    disc.flags.writeable = False
    return disc


def find_local_maximum(image: Image, radius: int) -> Image:
    """The largest value in the square around each pixel."""
    return cast(Image, cv2.dilate(image, np.ones((2 * radius + 1,) * 2, np.uint8)))


def dilate(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), make_disc(radius))).view(np.bool_)


def erode(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.erode(mask.view(np.uint8), make_disc(radius))).view(np.bool_)


def choose_label_type(largest: int) -> type[np.generic]:
    """The narrowest type, and so the fastest, in which OpenCV can erode and dilate such labels."""
    return np.uint8 if largest < 2**8 else np.uint16 if largest < 2**16 else np.float32


def find_cores(labels: NDArray[Any], width: int) -> Mask:
    """The pixels with only their own label within ``width``, also where two objects touch."""
    ids, disc = labels.astype(choose_label_type(labels.max()), copy=False), make_disc(width)
    return np.asarray(cv2.erode(ids, disc) == cv2.dilate(ids, disc))


def measure_depth(mask: Mask) -> Image:
    """Each pixel's distance from the nearest one outside the mask."""
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # OpenCV's last digit depends on where the array lies in memory. A squared distance is a whole
    # number, so rounding it makes the result repeatable.
    return cast(Image, np.sqrt(np.rint(np.minimum(depth, max(mask.shape)) ** 2)))


def label_components(mask: Mask, connectivity: int = 8) -> Labels:
    return cast(Labels, cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1])


def label_filled(mask: Mask, least_area: float) -> Labels:
    """Number the 8-connected pieces, with their holes filled, that have at least so many pixels."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # Pick's theorem counts the pixels on and within a contour. OpenCV lists contours from the
    # bottom of the image, so they are reversed.
    large = [c for c in contours[::-1] if cv2.contourArea(c) + len(c) / 2 + 1 >= least_area]
    labels = np.zeros(mask.shape, np.int32)
    for label, contour in enumerate(large, 1):
        cv2.fillPoly(labels, [contour], (label,))
    return labels


def fill_holes(mask: Mask) -> Mask:
    padded = np.zeros((mask.shape[0] + 2, mask.shape[1] + 2), np.uint8)
    padded[1:-1, 1:-1] = mask
    outside = 2
    cv2.floodFill(padded, None, (0, 0), (outside,))
    return np.asarray(padded[1:-1, 1:-1] != outside)


def move(image: NDArray[Pixel], shift: tuple[int, int], fill: int = 0) -> NDArray[Pixel]:
    """Move by whole pixels (down, right), filling the margin. No shift makes no copy."""
    if not any(shift):
        return image
    (height, width), (down, right) = image.shape, shift
    top, bottom = min(max(down, 0), height), max(height + min(down, 0), 0)
    left, end = min(max(right, 0), width), max(width + min(right, 0), 0)
    moved = np.empty_like(image)
    moved[:top] = moved[bottom:] = moved[:, :left] = moved[:, end:] = fill
    moved[top:bottom, left:end] = image[top - down : bottom - down, left - right : end - right]
    return moved
