"""Each cell cut out, brought to a standard size, cleaned of noise and normalised.

All cell features are measured on these patches. That is what makes them independent of the
magnification, the brightness and the neighbouring cells.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Labels, Mask, Pixel
from napari_plast.compiled import inlined, kernel, summing
from napari_plast.features.filters import Plane, estimate_noise, remove_noise
from napari_plast.imaging.cells import Cells, Region

STANDARD_DIAMETER = 30.0
# Contrast is stretched no further than this share of the mean, so an even cell stays even.
LEAST_CONTRAST = 0.5
# Keeps a value that lies exactly on a threshold on one side of it, whatever the rounding.
TIE = 1e-5

NUCLEUS, BOUNDARY, INNER = int(Region.NUCLEUS), int(Region.BOUNDARY), int(Region.INNER)
_OUTSIDE_BIT, _NUCLEUS_BIT = np.int64(1 << Region.OUTSIDE), np.int64(1 << Region.NUCLEUS)
# Wider than any patch, and twice its square fits 32 bits.
_FAR = 30_000

Layout = NDArray[np.intp]


class Patches(NamedTuple):
    """Cells' patches, end to end in flat arrays. Each has an empty border of one pixel.

    Attributes
    ----------
    layout
        A row per cell: where its patch starts, its height and its width.
    mask, bud, regions
        The cell, its bud, and each pixel's `Region`.
    signal
        With a mean of one over the cell, and zero outside.
    level
        The signal from 0, at the cell's dim floor, to at most 1, at its brightest pixel.
    dna
        As the camera saw it; zero where there is no such channel.
    depth
        The distance to the nearest pixel outside the cell.
    from_nucleus
        The distance to the edge of the nucleus, negative within it; NaN with no nucleus.
    brightness
        Each cell's mean signal before it was normalised.
    """

    layout: Layout
    mask: Mask
    bud: Mask
    regions: NDArray[np.uint8]
    signal: Plane
    level: Plane
    dna: Plane
    depth: Plane
    from_nucleus: Plane
    brightness: NDArray[np.float64]

    def split(self, flat: NDArray[Any]) -> list[NDArray[Any]]:
        """Give each cell's part of one of the flat arrays, as an image that writes through."""
        return [flat[at : at + h * w].reshape(h, w) for at, h, w in self.layout.tolist()]


def cut_patches(fields: Sequence[Cells], denoise: bool) -> Patches:
    """Give a patch for each kept cell of some fields."""
    boxes = [_find_boxes(cells) for cells in fields]
    sides = [
        (own[:, 2:] - own[:, :2]) * (STANDARD_DIAMETER / cells.diameter)
        for cells, own in zip(fields, boxes, strict=True)
    ]
    patches = make_patches(np.maximum(np.rint(np.concatenate(sides)), 1).astype(np.intp) + 2)
    layout = patches.layout
    for cells, own in zip(fields, boxes, strict=True):
        _fill(cells, own, patches._replace(layout=layout[: len(own)]), denoise)
        layout = layout[len(own) :]
    _normalise(patches)
    _add_distances(patches)
    return patches


def _find_boxes(cells: Cells) -> Layout:
    objects = cells.objects
    return np.column_stack(objects.boxes)[objects.ids.searchsorted(cells.table.kept)]


def _fill(cells: Cells, boxes: Layout, patches: Patches, denoise: bool) -> None:
    ids = np.ascontiguousarray(cells.table.kept, np.int32)
    labels = _as_kernel_input(cells.labels, np.int32)
    signal = _as_kernel_input(cells.signal, np.float32)
    dna = np.zeros_like(signal) if cells.dna is None else _as_kernel_input(cells.dna, np.float32)
    bodies = _as_kernel_input(cells.bodies, np.int32)
    regions = _as_kernel_input(cells.regions, np.uint8)
    _resample(labels, bodies, regions, signal, dna, ids, boxes, patches)
    if denoise:
        _denoise(labels, signal, ids, boxes, STANDARD_DIAMETER / cells.diameter, patches)


def make_patches(shapes: Layout) -> Patches:
    """Give empty patches, one for each height and width."""
    sizes = shapes.prod(axis=1)
    size = sizes.sum()
    return Patches(
        layout=np.column_stack([sizes.cumsum() - sizes, shapes]),
        mask=np.zeros(size, bool),
        bud=np.zeros(size, bool),
        regions=np.zeros(size, np.uint8),
        signal=np.zeros(size),
        level=np.zeros(size),
        dna=np.zeros(size),
        depth=np.zeros(size),
        from_nucleus=np.zeros(size),
        brightness=np.zeros(len(shapes)),
    )


def _as_kernel_input(image: NDArray[np.generic], dtype: type[Pixel]) -> NDArray[Pixel]:
    # A strided or read-only array would have the kernels compiled a second time.
    return np.require(image, dtype, ["C", "W"])


@inlined
def is_in_region(pixel_region: int, region: int) -> bool:
    """Say whether a pixel's `Region` is part of the region at this place in `columns.REGIONS`."""
    if region == 0:
        return pixel_region > 0
    if region == 2:
        return pixel_region > NUCLEUS
    return pixel_region == (NUCLEUS if region == 1 else BOUNDARY if region == 3 else INNER)


@kernel
def _resample(
    labels: Labels,
    bodies: Labels,
    regions: NDArray[np.uint8],
    signal: Image,
    dna: Image,
    ids: NDArray[np.int32],
    boxes: Layout,
    patches: Patches,
) -> None:
    """Take masks from the nearest pixel, and intensities from the cell's pixels under a tent."""
    for cell in range(len(ids)):
        label = ids[cell]
        top, left, bottom, right = boxes[cell, 0], boxes[cell, 1], boxes[cell, 2], boxes[cell, 3]
        start, height, width = (
            patches.layout[cell, 0],
            patches.layout[cell, 1],
            patches.layout[cell, 2],
        )
        step_y, step_x = (bottom - top) / (height - 2), (right - left) / (width - 2)
        reach_y, reach_x = max(step_y, 1.0), max(step_x, 1.0)
        # The tent is summed down each column first, and then across.
        areas, light, stain = np.zeros(right - left), np.zeros(right - left), np.zeros(right - left)
        for row in range(1, height - 1):
            centre_y = (row - 0.5) * step_y
            nearest_y = np.uintp(top + int(centre_y))
            for x in range(right - left):
                areas[x], light[x], stain[x] = 0, 0, 0
            first_y = max(int(centre_y - reach_y + 0.5), 0)
            for y in range(first_y, min(math.ceil(centre_y + reach_y - 0.5), bottom - top)):
                weight_y, at = reach_y - abs(y + 0.5 - centre_y), np.uintp(top + y)
                for x in range(right - left):
                    source = np.uintp(left + x)
                    weight = weight_y * (labels[at, source] == label)
                    areas[x] += weight
                    light[x] += weight * signal[at, source]
                    stain[x] += weight * dna[at, source]
            for column in range(1, width - 1):
                centre_x = (column - 0.5) * step_x
                nearest_x = np.uintp(left + int(centre_x))
                if labels[nearest_y, nearest_x] != label:
                    continue
                first_x = max(int(centre_x - reach_x + 0.5), 0)
                total, signal_sum, dna_sum = 0.0, 0.0, 0.0
                for x in range(first_x, min(math.ceil(centre_x + reach_x - 0.5), right - left)):
                    weight, source = reach_x - abs(x + 0.5 - centre_x), np.uintp(x)
                    total += weight * areas[source]
                    signal_sum += weight * light[source]
                    dna_sum += weight * stain[source]
                pixel = np.uintp(start + row * width + column)
                region = regions[nearest_y, nearest_x]
                patches.mask[pixel] = True
                patches.bud[pixel] = bodies[nearest_y, nearest_x] != label
                patches.regions[pixel] = region if region else BOUNDARY
                patches.signal[pixel] = signal_sum / total
                patches.dna[pixel] = dna_sum / total


def _denoise(
    labels: Labels,
    signal: Image,
    ids: NDArray[np.int32],
    boxes: Layout,
    scale: float,
    patches: Patches,
) -> None:
    images = patches.split(patches.signal), patches.split(patches.mask)
    for id_, (top, left, bottom, right), image, mask in zip(
        ids, boxes.tolist(), *images, strict=True
    ):
        # Noise is white only on the camera's own pixels, so it is estimated there.
        box = np.s_[top:bottom, left:right]
        noise = estimate_noise(signal[box].astype(np.float64), labels[box] == id_) * scale
        remove_noise(image, mask, noise)


@summing
def _normalise(patches: Patches) -> None:
    layout = patches.layout
    for cell in range(len(layout)):
        start, size = layout[cell, 0], layout[cell, 1] * layout[cell, 2]
        mask, signal, level = patches.mask[start:], patches.signal[start:], patches.level[start:]
        total, area, peak = 0.0, 0, 0.0
        for i in range(size):
            total += signal[i]
            area += mask[i]
            peak = max(peak, signal[i])
        mean = patches.brightness[cell] = total / area
        for i in range(size):
            signal[i] = signal[i] / mean if mean > 0 else mask[i]
        # The mean of the dimmer half of the dimmer half: steadier than the minimum.
        floor = 1.0
        for _ in range(2):
            total, area = 0.0, 0
            for i in range(size):
                dim = mask[i] & (signal[i] < floor + TIE)
                total += dim * signal[i]
                area += dim
            floor = total / area
        span = max(peak / mean - floor if mean > 0 else 0.0, LEAST_CONTRAST)
        for i in range(size):
            level[i] = mask[i] * max(signal[i] - floor, 0.0) / span


@kernel
def _add_distances(patches: Patches) -> None:
    layout = patches.layout
    for cell in range(len(layout)):
        start, width = layout[cell, 0], layout[cell, 2]
        regions = patches.regions[start : start + layout[cell, 1] * width]
        inside = _square_distances(regions, width, _OUTSIDE_BIT)
        beyond = _square_distances(regions, width, _NUCLEUS_BIT)
        within = _square_distances(regions, width, ~_NUCLEUS_BIT)
        has_nucleus = beyond[0] < _FAR * _FAR
        depth, from_nucleus = patches.depth[start:], patches.from_nucleus[start:]
        for i in range(len(regions)):
            depth[i] = math.sqrt(inside[i])
            distance = math.sqrt(beyond[i] + within[i]) - 0.5 if has_nucleus else np.nan
            from_nucleus[i] = distance if beyond[i] else -distance


@kernel
def _square_distances(regions: NDArray[np.uint8], width: int, wanted: np.int64) -> Labels:
    """Give each pixel's squared distance to the nearest whose `Region` has its bit in ``wanted``.

    It is at least ``_FAR`` squared where there is none.
    """
    size, widest = len(regions), 0
    across, nearest = np.empty(size, np.int32), np.empty(size, np.int32)
    # First within each row: the gap to a wanted pixel on the left, and then on either side.
    for row in range(0, size, width):
        gap = _FAR
        for x in range(width):
            at = np.uintp(row + x)
            across[at] = gap = (gap + 1) & ((wanted >> regions[at] & 1) - 1)
        for x in range(width):
            at = np.uintp(row + width - 1 - x)
            across[at] = gap = min(gap + 1, across[at])
    for i in range(size):
        widest = max(widest, across[i])
        nearest[i] = across[i] = min(across[i], _FAR) * min(across[i], _FAR)
    # Then by way of the rows above and below, which cannot help beyond the widest gap.
    for rows in range(1, min(size // width, widest)):
        step, square = rows * width, np.int32(rows * rows)
        for to, source in ((0, step), (step, 0)):
            for i in range(size - step):
                at, other = np.uintp(to + i), np.uintp(source + i)
                nearest[at] = min(nearest[at], np.int32(across[other] + square))
    return nearest
