"""Measuring all the objects of a label image at once, whatever their ids."""

from functools import cached_property
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Indices, Labels
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import choose_label_type

Value = TypeVar("Value", bound=np.generic)
Measures = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Objects:
    """The pixels of a label image, listed by the object that owns them.

    Attributes
    ----------
    ids
        Rising. Every measure has one entry for each.
    pixels
        The flat index of each labelled pixel, in raster order.
    owner
        For each of those pixels, its object's position in ``ids``.
    """

    def __init__(self, labels: Labels) -> None:
        self.shape = labels.shape
        self.pixels = np.flatnonzero(labels > 0)
        values = labels.ravel()[self.pixels]
        # Looking up runs of equal values is much faster than looking up pixels.
        is_bound = np.ones(values.size + 1, np.bool_)
        is_bound[1:-1] = values[1:] != values[:-1]
        bounds = np.flatnonzero(is_bound)
        self._starts, lengths = bounds[:-1], bounds[1:] - bounds[:-1]
        self.ids = np.unique(firsts := values[self._starts])
        self._owners = self.ids.searchsorted(firsts)
        self.owner = self._owners.repeat(lengths)
        self.area = np.bincount(self._owners, lengths, len(self)).astype(np.intp)

    def __len__(self) -> int:
        return self.ids.size

    @cached_property
    def coordinates(self) -> tuple[Indices, Indices]:
        """The row and column of each labelled pixel."""
        y = self.pixels // self.shape[1]
        return y, self.pixels - y * self.shape[1]

    def pick(self, image: NDArray[Value]) -> NDArray[Value]:
        """The image's value at each labelled pixel."""
        return image.ravel()[self.pixels]

    def total(self, values: NDArray[Any]) -> Measures:
        """Sum one value per labelled pixel over each object."""
        sums = np.add.reduceat(values, self._starts, dtype=np.float64)
        return np.asarray(np.bincount(self._owners, sums, len(self)), np.float64)

    def mean(self, values: NDArray[Any]) -> Measures:
        return self.total(values) / self.area

    def find_quantile(self, values: NDArray[np.float32], share: float) -> Measures:
        """Each object's value at a rank, of one value per labelled pixel that is not negative."""
        # One sort orders them all: the bits of a positive float rise with its value.
        keys = np.sort(self.owner.astype(np.int64) << 32 | np.abs(values).view(np.int32))
        ranks = np.cumsum(self.area) - self.area + (share * (self.area - 1)).astype(np.intp)
        return np.asarray(keys[ranks].astype(np.int32).view(np.float32), np.float64)

    def paint(self, values: NDArray[Value]) -> NDArray[Value]:
        """Fill each object with its value, on a background of zeros."""
        image = np.zeros(self.shape, values.dtype)
        image.ravel()[self.pixels] = values[self.owner]
        return image

    def keep(self, chosen: Flags) -> Labels:
        """A label image of the chosen objects, numbered from 1."""
        return self.paint((np.cumsum(chosen) * chosen).astype(np.int32))

    def touch_edge(self, shifts: tuple[tuple[int, int], ...] = ()) -> Flags:
        """Which objects reach the image's edge, or that of a copy moved by one of the shifts."""
        owner, y, first, last = self.runs
        at_edge = np.zeros(owner.size, np.bool_)
        for axis, (low, high) in enumerate([(y, y), (first, last)]):
            steps = [0, *(shift[axis] for shift in shifts)]
            at_edge |= (low <= max(steps)) | (high >= self.shape[axis] - 1 + min(steps))
        return np.bincount(owner[at_edge], minlength=len(self)) > 0

    def count_pieces(self) -> Indices:
        """The number of 8-connected pieces of each object."""
        pieces: Indices = _count_pieces(*self.runs, len(self))
        return pieces

    def measure_solidity(self) -> Measures:
        """Each object's area as a share of the pixels in its convex hull."""
        owner, y, first, last = self.runs
        order = np.argsort(owner, kind="stable")
        bounds = np.searchsorted(owner[order], np.arange(len(self) + 1))
        width = _sum_hull_side(y[order], last[order], bounds)
        width += _sum_hull_side(y[order], -first[order], bounds)
        rows = y[order[bounds[1:] - 1]] - y[order[bounds[:-1]]] + 1
        return np.asarray(self.area / np.maximum(width + rows, self.area), np.float64)

    def find_contacts(self, gap: int) -> tuple[Indices, Indices, Measures]:
        """Pairs of objects (as positions, both ways round) at most about twice ``gap`` apart.

        The third array is the length of each contact in pixels.
        """
        index = self.paint(np.arange(1, len(self) + 1, dtype=choose_label_type(len(self))))
        grown = cv2.dilate(index, np.ones((2 * gap + 1,) * 2, np.uint8))
        grown.ravel()[self.pixels] = self.owner + 1
        codes = []
        for one, other in ((grown[1:], grown[:-1]), (grown[:, 1:], grown[:, :-1])):
            meet = np.divmod(np.flatnonzero((one != other) & (one > 0) & (other > 0)), one.shape[1])
            a, b = one[meet].astype(np.intp) - 1, other[meet].astype(np.intp) - 1
            codes.append(np.concatenate([a * len(self) + b, b * len(self) + a]))
        pairs, which = np.unique(np.concatenate(codes), return_inverse=True)
        across = np.bincount(which[: codes[0].size], minlength=pairs.size)
        down = np.bincount(which[codes[0].size :], minlength=pairs.size)
        return pairs // len(self), pairs % len(self), np.hypot(across, down)

    @cached_property
    def runs(self) -> tuple[Indices, Indices, Indices, Indices]:
        """The owner, row, first and last column of each stretch of one object along a row."""
        y, x = self.coordinates
        is_start = np.ones(y.size + 1, np.bool_)
        is_start[1:-1] = (self.pixels[1:] != self.pixels[:-1] + 1) | (x[1:] == 0)
        is_start[self._starts] = True
        bounds = np.flatnonzero(is_start)
        return self.owner[bounds[:-1]], y[bounds[:-1]], x[bounds[:-1]], x[bounds[1:] - 1]


@kernel
def _count_pieces(owner: Indices, y: Indices, first: Indices, last: Indices, count: int) -> Indices:
    """Union-find over runs in raster order: each run adds a piece, and each union removes one."""
    pieces = np.zeros(count, np.intp)
    parent = np.arange(owner.size)
    above = 0
    for run in range(owner.size):
        pieces[owner[run]] += 1
        while y[above] < y[run] - 1 or (y[above] < y[run] and last[above] < first[run] - 1):
            above += 1
        other = above
        while y[other] < y[run] and first[other] <= last[run] + 1:
            if owner[other] == owner[run]:
                root = other
                while parent[root] != root:
                    parent[root] = parent[parent[root]]
                    root = parent[root]
                if root != run:
                    parent[root] = run
                    pieces[owner[run]] -= 1
            other += 1
    return pieces


@kernel
def _sum_hull_side(y: Indices, x: Indices, bounds: Indices) -> Indices:
    """For each object's points, by rising row: the last column in their hull, summed over rows."""
    totals = np.zeros(bounds.size - 1, np.intp)
    corners = np.zeros(y.size, np.intp)
    for item in range(totals.size):
        size = 0
        for point in range(bounds[item], bounds[item + 1]):
            if size and y[corners[size - 1]] == y[point]:
                if x[corners[size - 1]] >= x[point]:
                    continue
                size -= 1
            while size > 1:
                a, b = corners[size - 2], corners[size - 1]
                if (x[b] - x[a]) * (y[point] - y[a]) > (x[point] - x[a]) * (y[b] - y[a]):
                    break
                size -= 1
            corners[size] = point
            size += 1
        totals[item] = x[corners[0]]
        for corner in range(1, size):
            a, b = corners[corner - 1], corners[corner]
            for step in range(1, y[b] - y[a] + 1):
                totals[item] += x[a] + (x[b] - x[a]) * step // (y[b] - y[a])
    return totals
