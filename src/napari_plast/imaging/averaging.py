"""Shrinking an image by any factor, with each new pixel the mean of the area that it covers.

This gives the same as OpenCV's ``INTER_AREA`` wherever both sides shrink. It is faster,
and can leave out the parts that nobody will look at.
"""

import math
from functools import lru_cache

import numpy as np

from napari_plast.arrays import Image, Indices
from napari_plast.compiled import kernel

Zoom = tuple[float, float]
"""Down, and across."""


def average_areas(image: Image, zoom: Zoom) -> Image:
    """Resize a whole image. The new sides are rounded to whole pixels."""
    height, width = map(_scale_side, image.shape, zoom)
    return np.asarray(average_windows(image, zoom, np.zeros((1, 2), np.intp), (height, width))[0])


def average_windows(image: Image, zoom: Zoom, corners: Indices, shape: tuple[int, int]) -> Image:
    """Give windows of the resized image, from their first (row, column).

    The image's edge is repeated where it ends.
    """
    windows = np.empty((len(corners), *shape), np.float32)
    down, across = map(_weigh_side, image.shape, zoom)
    rows, columns = (
        np.minimum(np.maximum(first[:, None] + np.arange(side), 0), len(starts) - 1)
        for first, side, (starts, _) in zip(corners.T, shape, (down, across), strict=True)
    )
    # A strided or read-only array would have the kernel compiled a second time.
    pixels = np.require(image, np.float32, ["C", "W"])
    _average(pixels, *down, *across, rows, columns, np.empty_like(pixels[0]), windows)
    return windows


def _scale_side(side: int, zoom: float) -> int:
    return max(round(side * zoom), 1)


@lru_cache(64)
def _weigh_side(side: int, zoom: float) -> tuple[Indices, Image]:
    """For each new pixel, give the first old one, and the weights of those from there on."""
    edges = np.arange(_scale_side(side, zoom) + 1) / zoom
    taps = min(math.ceil(1 / zoom) + 1, side)
    starts = np.minimum(edges[:-1].astype(np.intp), side - taps)
    old = starts[:, None] + np.arange(taps)
    overlap = np.clip(edges[1:, None] - old, 0, 1) - np.clip(edges[:-1, None] - old, 0, 1)
    return starts, (overlap / overlap.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _average(
    image: Image,
    tops: Indices,
    down: Image,
    lefts: Indices,
    across: Image,
    rows: Indices,
    columns: Indices,
    line: Image,
    windows: Image,
) -> None:
    for at in range(len(windows)):
        own = columns[at]
        left, right = lefts[own[0]], lefts[own[-1]] + across.shape[1]
        for y in range(rows.shape[1]):
            # The old rows are averaged into one line, and that is then averaged across.
            row, part, out = rows[at, y], line[left:right], windows[at, y]
            for x in range(len(part)):
                part[x] = 0
            for tap in range(down.shape[1]):
                source, weight = image[tops[row] + tap, left:right], down[row, tap]
                for x in range(len(part)):
                    part[x] += weight * source[x]
            for x in range(len(out)):
                column, total = np.uintp(own[x]), np.float32(0)
                for tap in range(across.shape[1]):
                    total += across[column, tap] * line[np.uintp(lefts[column] + tap)]
                out[x] = total
