"""A seeded watershed, several times faster than scikit-image's."""

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Labels
from napari_plast.compiled import inlined, kernel

_LEVELS = 256


@kernel
def flood(height: NDArray[np.uint8], labels: Labels) -> None:
    """Grow the positive labels into the pixels that are -1, lowest first, in place."""
    rows, columns = labels.shape
    # A queue for each level, as linked lists through the pixels.
    first, last = np.full(_LEVELS, -1, np.int64), np.full(_LEVELS, -1, np.int64)
    following = np.empty(rows * columns, np.int64)
    for y in range(rows):
        for x in range(columns):
            if labels[y, x] <= 0:
                continue
            above, below = labels[max(y - 1, 0), x], labels[min(y + 1, rows - 1), x]
            if (above | below | labels[y, max(x - 1, 0)] | labels[y, min(x + 1, columns - 1)]) < 0:
                _enqueue(y * columns + x, 0, first, last, following)
    for level in range(_LEVELS):
        pixel = first[level]
        while pixel >= 0:
            y, x = pixel // columns, pixel % columns
            for v, u in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                if 0 <= v < rows and 0 <= u < columns and labels[v, u] < 0:
                    labels[v, u] = labels[y, x]
                    _enqueue(v * columns + u, max(level, height[v, u]), first, last, following)
            pixel = following[pixel]


@inlined
def _enqueue(
    pixel: int,
    level: int,
    first: NDArray[np.int64],
    last: NDArray[np.int64],
    following: NDArray[np.int64],
) -> None:
    following[pixel] = -1
    if first[level] < 0:
        first[level] = pixel
    else:
        following[last[level]] = pixel
    last[level] = pixel
