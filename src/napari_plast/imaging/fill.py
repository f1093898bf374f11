"""Finding the fill that registration, rotation and stitching leave where nothing was recorded.

Fill has one value throughout, but so has a background that was masked or clipped at zero. That
follows the cells or the noise, while fill ends in long straight lines or one wide curve.
"""

from collections import Counter
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Mask
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import dilate
from napari_plast.quantiles import find_quantile

# Fill is sought where this many pixels in a line are equal, which noise never makes them.
_RUN = 17
_MOST_ENDS, _MOST_VALUES, _MOST_PATCHES = 2000, 3, 24
_SHORTEST_SIDE, _LONG_SIDE = 24, 96
_STRAIGHT_SHARE = 0.8
# `_has_others` ignores patches of fewer pixels than this, which may be clumps of dead pixels.
_SMALLEST_OTHER = 12
# Interpolation blends this many pixels of data with the fill.
_BLENDED = 2
_DEEPEST_RIM = 32


def find_fill(image: Image, is_fluorescent: bool) -> Mask | None:
    """Mark the fill and the pixels that are blended with it; None if there is none."""
    if min(image.shape) < 2 * _RUN:
        return None
    image = np.ascontiguousarray(image, np.float32)
    fill = _find_dark_rim(image) if is_fluorescent else None
    for value in _list_suspects(image):
        if (patches := _find_patches(image, value)).any():
            fill = patches if fill is None else fill | patches
    return None if fill is None else dilate(fill, _BLENDED)


def _list_suspects(image: Image) -> list[float]:
    """List the grey values that may be fill: those whose flat patches mostly end abruptly.

    A patch that was clipped at the camera's limit frays out at its edge instead.
    """
    at, ways = np.empty((2, _MOST_ENDS), np.intp)
    if not (count := _list_ends(image.ravel(), len(image), image.shape[1], at, ways)):
        return []
    # After an abrupt end comes noise or quite another level, not the next grey level of a slope.
    beyond = image.take(at[:count, None] + ways[:count, None] * np.arange(11))
    values = beyond[:, 0]
    again = np.count_nonzero(beyond[:, 3:] == values[:, None], axis=1)
    changes = np.count_nonzero(beyond[:, 3:] != beyond[:, 2:-1], axis=1)
    step, whole = np.abs(beyond[:, 3] - values), np.abs(beyond[:, 10] - values)
    is_abrupt = (again <= 2) & ((changes >= 6) | (step > np.maximum(4, whole / 2)))
    ends = Counter(values.tolist())
    abrupt = Counter(values[is_abrupt].tolist()).most_common(_MOST_VALUES)
    return [value for value, times in abrupt if times >= max(2, 0.6 * ends[value])]


@kernel
def _list_ends(flat: Image, rows: int, columns: int, ends: Indices, ways: Indices) -> int:
    """Walk along some columns and rows, and count the places where a flat patch ends.

    Each place's flat index is written to ``ends``, and the step that leads out of the patch to
    ``ways``.
    """
    count = 0
    for step, length, aside, width in ((columns, rows, 1, columns), (1, columns, columns, rows)):
        for line in range(0, width - 1, max(_RUN, width // 24)):
            beside = aside if line + _RUN <= width else -aside
            for place in range(length):
                at = line * aside + place * step
                value = flat[at]
                if value != flat[at + aside] and value != flat[at - aside * (line > 0)]:
                    continue
                for way, ahead in ((step, length - 1 - place), (-step, place)):
                    if ahead < 10 or flat[at + way] == value or count == _MOST_ENDS:
                        continue
                    along = across = 1
                    while along < _RUN <= length - ahead and flat[at - along * way] == value:
                        along += 1
                    while across < _RUN and flat[at + across * beside] == value:
                        across += 1
                    ends[count], ways[count] = at, way
                    count += max(along, across) == _RUN
    return count


def _find_patches(image: Image, value: float) -> Mask:
    """The patches of this value that are fill."""
    equal = (image == value).view(np.uint8)
    solid = np.zeros_like(equal)
    for line in ((1, _RUN), (_RUN, 1)):
        solid |= cv2.morphologyEx(equal, cv2.MORPH_OPEN, np.ones(line, np.uint8), borderValue=(0,))
    loose = np.count_nonzero(equal > solid) / image.size
    _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    sides = np.zeros(len(stats))
    for label in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MOST_PATCHES]:
        left, top, width, height, _ = stats[label].tolist()
        window = np.s_[max(top - 8, 0) : top + height + 8, max(left - 8, 0) : left + width + 8]
        if max(width, height) >= _SHORTEST_SIDE:
            sides[label] = _measure_fill(image, window, labels[window] == label, value)
    if not sides.any():
        return np.zeros(image.shape, np.bool_)
    fill: Mask = sides[labels] > 0
    # A background that was clipped or masked has patches of every shape, and a few look like fill.
    if value == image.min() and (loose > 0.005 or _has_others(equal, fill)):
        fill = sides[labels] >= min(image.shape) / 2
    # Opening by a line cut off each patch's narrow corners, so those are put back.
    if loose < 0.002:
        fill |= equal.view(np.bool_) & dilate(fill, 8)
    # A rotated image's wedge of fill tapers into a sliver along the edge, so that whole edge is
    # marked.
    for edge in (fill[0], fill[-1], fill[:, 0], fill[:, -1]):
        edge |= edge[_RUN:-_RUN].sum() > _RUN
    return fill


def _has_others(equal: NDArray[np.uint8], fill: Mask) -> bool:
    """Whether the fill's value also makes patches elsewhere, such as the spaces between cells."""
    others = equal & ~dilate(fill, 8)
    areas = cv2.connectedComponentsWithStats(others)[2][1:, cv2.CC_STAT_AREA]
    return bool(np.count_nonzero(areas >= _SMALLEST_OTHER) >= 3)


def _measure_fill(image: Image, window: tuple[slice, slice], patch: Mask, value: float) -> float:
    """The length of the longest straight side of a patch that is fill; 0 for any other patch."""
    lengths, crosses = _measure_sides(patch, (window[0].start, window[1].start), image.shape)
    side = min(image.shape)
    is_long = crosses | (lengths >= np.clip(side / 8, _SHORTEST_SIDE, _LONG_SIDE))
    is_straight = lengths[is_long].sum() > _STRAIGHT_SHARE * lengths.sum()
    is_curve = lengths.sum() > side / 4 and lengths[lengths >= 14].sum() > 0.8 * lengths.sum()
    if not (is_straight or is_curve) or patch.sum() > 0.8 * image.size:
        return 0
    reach = cv2.distanceTransform((~patch).view(np.uint8), cv2.DIST_C, 3)
    near, far = (image[window][reach == distance] for distance in (_BLENDED + 1, 7))
    # A patch with no noise around it is part of a drawing, and not fill in a photograph.
    if not far.size or np.mean(near == find_quantile(near, 0.5)) > 0.75:
        return 0
    step, whole = (abs(find_quantile(ring, 0.5) - value) for ring in (near, far))
    low, middle, high = (find_quantile(near, share) for share in (0.05, 0.4, 0.95))
    levels = np.unique(near)
    # Fill ends in a sudden step, whereas light fades gradually into a saturated or clipped patch.
    # Fill with a value amid the noise, such as the image's median, has no step but is accepted too.
    is_cliff = step > 0.8 * whole and step > max(2 * (middle - low), 3 * np.diff(levels).min())
    is_cliff |= low < value < high and len(levels) >= 10
    if is_straight:
        return float(lengths.max()) if is_cliff or lengths.max() > 0.9 * side else 0
    # A curved patch is the dark surround of a round field of view only if background lies along it
    # and most of the image lies inside. That rules out the edge of one large cell that was cut out.
    data = image[::4, ::4][image[::4, ::4] != value]
    is_background = np.mean(data <= find_quantile(near, 0.5)) < 0.75
    is_field = side >= 200 and data.size > 0.6 * image[::4, ::4].size
    is_stop = is_cliff and is_background and is_field and patch[[0, -1]][:, [0, -1]].any()
    return float(lengths.max()) if is_stop else 0


def _measure_sides(
    patch: Mask, corner: tuple[int, int], shape: tuple[int, ...]
) -> tuple[Image, Mask]:
    """The straight sides with which a patch meets data, and whether each runs from edge to edge."""
    contours, _ = cv2.findContours(patch.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    polygons = [cv2.approxPolyDP(contour, 1.5, True)[:, 0, ::-1] + corner for contour in contours]
    starts = np.concatenate(polygons)
    ends = np.concatenate([np.roll(polygon, 1, axis=0) for polygon in polygons])
    at_start, at_end = (np.hstack([p == 0, p == np.subtract(shape, 1)]) for p in (starts, ends))
    lengths = np.hypot(*(ends - starts).T)
    # Sides along the image's edge do not count, unless the patch is only a thin border and so has
    # no others.
    is_inner = ~(at_start & at_end).any(axis=1) | (patch.sum() < 2 * lengths.sum())
    return lengths[is_inner], np.asarray(at_start.any(axis=1) & at_end.any(axis=1))[is_inner]


def _find_dark_rim(image: Image) -> Mask | None:
    """Mark edge lines that are darkened by fill, as a shift by a fraction of a pixel leaves them.

    The rim ends at the innermost line where three pixels in four are clearly darker than the next
    line in.
    """
    pixels, starts, needed = _plan_rim(image.shape)
    lines = image.take(pixels)
    first = lines[1:-2]
    ripple = np.abs(lines[2:-1] - first) + np.abs(lines[3:] - first)
    is_step = np.add.reduceat(first - lines[:-3] > 2 * ripple, starts, axis=1) >= needed
    if not is_step.any():
        return None
    top, bottom, left, right = (is_step.T * np.arange(1, len(is_step) + 1)).max(axis=1)
    rim = np.ones(image.shape, np.bool_)
    rim[top : len(image) - bottom, left : image.shape[1] - right] = False
    return rim


@lru_cache(4)
def _plan_rim(shape: tuple[int, ...]) -> tuple[Indices, Indices, Indices]:
    """Choose the pixels that `_find_dark_rim` reads in an image of this shape.

    Gives their flat indices, with a row for each distance from the edge and about 32 columns for
    each of the four sides; each side's first column; and how many pixels of each line must step up.
    """
    rows, columns = shape
    depth = np.arange(min(_DEEPEST_RIM, max(shape) // 16) + 3)[:, None]
    y, x = (np.arange(0, length, max(1, length // 32)) for length in shape)
    sides = [depth * columns + x, (rows - 1 - depth) * columns + x]
    sides += [y * columns + depth, y * columns + columns - 1 - depth]
    counts = np.array([side.shape[1] for side in sides])
    is_near_edge = depth[1:-2] <= np.repeat(shape, 2) // 16
    needed = np.where(is_near_edge, counts - counts // 4, counts + 1)
    return np.hstack(sides).clip(0, rows * columns - 1), counts.cumsum() - counts, needed
