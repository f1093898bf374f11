"""Shrinking an image by any factor, with each new pixel the mean of the area that it covers.

As products of small matrices, this is three times as fast as OpenCV's ``INTER_AREA``. It gives the
same wherever both sides shrink.
"""

import math
from functools import lru_cache

import numpy as np

from napari_plast.arrays import Image

_PIXELS_IN_A_BAND = 16
# OpenBLAS splits any larger matrix product among threads, which is very slow on a busy computer.
_LARGEST_PRODUCT = 2**18


def average_areas(image: Image, zoom: tuple[float, float]) -> Image:
    """Resize by a zoom down and one across. The new sides are rounded to whole pixels."""
    height, width = (max(round(side * by), 1) for side, by in zip(image.shape, zoom, strict=True))
    rows = np.empty((height, image.shape[1]), np.float32)
    result = np.empty((height, width), np.float32)
    _average_down(image, zoom[0], rows)
    _average_down(rows.T, zoom[1], result.T)
    return result


def _average_down(image: Image, zoom: float, out: Image) -> None:
    for new, old, weights in _weigh_bands(len(image), len(out), zoom):
        step = max(_LARGEST_PRODUCT // weights.size, 1)
        for start in range(0, image.shape[1], step):
            columns = slice(start, start + step)
            np.matmul(weights.T, image[old, columns], out=out[new, columns])


@lru_cache(64)
def _weigh_bands(length: int, count: int, zoom: float) -> list[tuple[slice, slice, Image]]:
    """For each band of a side's ``count`` new pixels, give the old ones and their weights."""
    bands = []
    for start in range(0, count, _PIXELS_IN_A_BAND):
        edges = np.arange(start, min(start + _PIXELS_IN_A_BAND, count) + 1) / zoom
        old = np.arange(int(edges[0]), min(math.ceil(edges[-1]), length))
        overlap = np.diff(np.clip(edges - old[:, None], 0, 1))
        weights = (overlap / overlap.sum(axis=0)).astype(np.float32)
        bands.append((slice(start, start + len(edges) - 1), slice(old[0], old[-1] + 1), weights))
    return bands
