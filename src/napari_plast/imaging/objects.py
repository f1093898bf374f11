"""Measuring all the objects of a label image at once, whatever their ids."""

from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Indices, Labels, Mask, Pixel
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import choose_label_type

Measures = NDArray[np.float64]


class Objects:
    """The pixels of a label image, listed by the object that owns them and then in raster order.

    Attributes
    ----------
    ids
        The objects' labels, in rising order. Every measure has one entry for each.
    """

    def __init__(self, labels: Labels) -> None:
        self.shape = labels.shape
        # Handling runs of equal values is much faster than handling pixels.
        flat = labels.ravel()
        bounds = _find_changes(flat, every=self.shape[1])
        values = flat[bounds[:-1]]
        runs = (values > 0).nonzero()[0]
        runs = runs[values[runs].argsort(kind="stable")]
        self._run_starts, values = bounds[runs], values[runs]
        self._lengths = bounds[runs + 1] - self._run_starts
        self._run_bounds = _find_changes(values, every=len(values))
        self.ids = values[self._run_bounds[:-1]]
        self.area = self._over_runs(np.add, self._lengths)

    def __len__(self) -> int:
        return self.ids.size

    @cached_property
    def pixels(self) -> Indices:
        """The flat index of each labelled pixel."""
        before = self._lengths.cumsum() - self._lengths
        pixels: Indices = (self._run_starts - before).repeat(self._lengths)
        pixels += np.arange(pixels.size)
        return pixels

    @cached_property
    def owner(self) -> Indices:
        """For each labelled pixel, its object's position in ``ids``."""
        return np.arange(len(self)).repeat(self.area)

    @cached_property
    def coordinates(self) -> tuple[Indices, Indices]:
        """The row and column of each labelled pixel."""
        y = self.pixels // self.shape[1]
        return y, self.pixels - y * self.shape[1]

    @cached_property
    def runs(self) -> tuple[Indices, Indices, Indices, Indices]:
        """The owner, row, first and last column of each stretch of one object along a row."""
        y, first = np.divmod(self._run_starts, self.shape[1])
        return np.arange(len(self)).repeat(self.count_runs()), y, first, first + self._lengths - 1

    @cached_property
    def boxes(self) -> tuple[Indices, Indices, Indices, Indices]:
        """Each object's first row and column, and the row and column after its last."""
        _, y, first, last = self.runs
        top, bottom = y[self._run_bounds[:-1]], y[self._run_bounds[1:] - 1] + 1
        left, right = self._over_runs(np.minimum, first), self._over_runs(np.maximum, last) + 1
        return top, left, bottom, right

    def count_runs(self) -> Indices:
        return self._run_bounds[1:] - self._run_bounds[:-1]

    def sum_coordinates(self) -> tuple[Measures, Measures]:
        """Each object's centre, down and across, times its area."""
        _, y, first, last = self.runs
        down, across = (self._over_runs(np.add, self._lengths * at) for at in (2 * y, first + last))
        return down / 2, across / 2

    def pick(self, image: NDArray[Pixel]) -> NDArray[Pixel]:
        """The image's value at each labelled pixel."""
        return image.ravel().take(self.pixels)

    def total(self, values: NDArray[Any]) -> Measures:
        """Sum one value per labelled pixel, or several rows of them, over each object."""
        return np.add.reduceat(values.astype(np.float64), self.starts, axis=-1)

    def mean(self, values: NDArray[Any]) -> Measures:
        return self.total(values) / self.area

    def find_maximum(self, values: NDArray[Pixel]) -> NDArray[Pixel]:
        return np.maximum.reduceat(values, self.starts)

    def find_quantiles(self, values: NDArray[np.float32], *shares: float) -> list[Measures]:
        """Give each object's quantiles of ``abs(values)``, which has one per labelled pixel."""
        # Each key is the owner followed by the value's bits, which rise with a positive float's
        # value. So one sort orders the values within every object.
        keys = self.owner.astype(np.int64, copy=False) << 32
        keys |= np.abs(values).view(np.int32)
        keys.sort()
        ranks = (self.starts + (share * (self.area - 1)).astype(np.intp) for share in shares)
        return [keys[rank].astype(np.int32).view(np.float32).astype(np.float64) for rank in ranks]

    def paint(self, values: NDArray[Pixel]) -> NDArray[Pixel]:
        """Fill each object with its value, on a background of zeros."""
        image = np.zeros(self.shape, values.dtype)
        image.ravel()[self.pixels] = values.repeat(self.area)
        return image

    def keep(self, chosen: Mask) -> Labels:
        """A label image of the chosen objects, numbered from 1."""
        return self.paint((np.cumsum(chosen) * chosen).astype(np.int32))

    def touch_edge(self, shifts: tuple[tuple[int, int], ...] = ()) -> Mask:
        """Which objects reach the image's edge, or that of a copy moved by one of the shifts."""
        top, left, bottom, right = self.boxes
        down, across = zip((0, 0), *shifts, strict=True)
        at_edge = (top <= max(down)) | (bottom >= self.shape[0] + min(down))
        return np.asarray(at_edge | (left <= max(across)) | (right >= self.shape[1] + min(across)))

    def count_pieces(self) -> Indices:
        """The number of 8-connected pieces of each object."""
        pieces: Indices = _count_pieces(*self.runs[1:], self._run_bounds)
        return pieces

    def measure_solidity(self) -> Measures:
        """Each object's area as a share of the pixels in its convex hull."""
        _, y, first, last = self.runs
        top, _, bottom, _ = self.boxes
        width = sum(_sum_hull_side(y, side, self._run_bounds) for side in (last, -first))
        return np.asarray(self.area / np.maximum(width + bottom - top, self.area), np.float64)

    def measure_spreads(self) -> tuple[Measures, Measures]:
        """The variance of each object's pixels across its long axis, and along it."""
        y, x = (place - self.mean(place)[self.owner] for place in self.coordinates)
        yy, xx, xy = self.mean(y * y), self.mean(x * x), self.mean(x * y)
        middle, half = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
        return middle - half, middle + half

    def find_contacts(self, gap: int) -> tuple[Indices, Indices, Measures]:
        """Pairs of objects (as positions, both ways round) at most about twice ``gap`` apart.

        The third array is the length of each contact in pixels.
        """
        index = self.paint(np.arange(1, len(self) + 1, dtype=choose_label_type(len(self))))
        grown = cv2.dilate(index, np.ones((2 * gap + 1,) * 2, np.uint8)).ravel()
        grown[self.pixels] = self.pick(index)
        width, codes = self.shape[1], []
        for step, columns in ((width, width), (1, width - 1)):
            one, other = grown[step:], grown[:-step]
            meet = ((one != other) & (one > 0) & (other > 0)).nonzero()[0]
            # The end of a row does not touch the start of the next.
            meet = meet[meet % width < columns]
            a, b = one[meet].astype(np.intp) - 1, other[meet].astype(np.intp) - 1
            codes.append(np.concatenate([a * len(self) + b, b * len(self) + a]))
        pairs, which = np.unique(np.concatenate(codes), return_inverse=True)
        across = np.bincount(which[: codes[0].size], minlength=pairs.size)
        down = np.bincount(which[codes[0].size :], minlength=pairs.size)
        return pairs // len(self), pairs % len(self), np.hypot(across, down)

    @cached_property
    def starts(self) -> Indices:
        """Where each object's pixels begin in `pixels`."""
        return np.asarray(self.area.cumsum() - self.area)

    def _over_runs(self, operation: np.ufunc, values: Indices) -> Indices:
        return np.asarray(operation.reduceat(values, self._run_bounds[:-1]))


def _find_changes(values: NDArray[Any], every: int) -> Indices:
    """Where each run of equal values starts, and the last ends. Runs are also cut at intervals."""
    is_bound = np.empty(values.size + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
    is_bound[:: every or 1] = True
    return is_bound.nonzero()[0]


@kernel
def _count_pieces(y: Indices, first: Indices, last: Indices, bounds: Indices) -> Indices:
    """Union-find over runs in raster order: each run adds a piece, and each union removes one."""
    pieces = np.zeros(bounds.size - 1, np.intp)
    parent = np.zeros(y.size, np.intp)
    for item in range(pieces.size):
        above = bounds[item]
        for run in range(bounds[item], bounds[item + 1]):
            pieces[item] += 1
            parent[run] = run
            while y[above] < y[run] - 1 or (y[above] < y[run] and last[above] < first[run] - 1):
                above += 1
            other = above
            while y[other] < y[run] and first[other] <= last[run] + 1:
                root = other
                while parent[root] != root:
                    parent[root] = parent[parent[root]]
                    root = parent[root]
                if root != run:
                    parent[root] = run
                    pieces[item] -= 1
                other += 1
    return pieces


@kernel
def _sum_hull_side(y: Indices, x: Indices, bounds: Indices) -> Indices:
    """For each object, sum over its rows the last column that lies within its convex hull.

    The points come by rising row. With ``x`` negated, this gives the hull's left side.
    """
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
