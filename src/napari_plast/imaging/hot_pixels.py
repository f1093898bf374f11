"""Mending pixels that the camera got wrong: hot ones, dead ones and cosmic rays.

Real light is blurred by the lens and spills into the next pixels, while a camera's fault does not.
On coarse pixels, as after binning, a protein's focus hardly spills either. Those are told apart by
where they lie: foci are in cells, and faults are anywhere.
"""

import math
from itertools import product

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Mask, Matrix, Vector
from napari_plast.compiled import kernel
from napari_plast.quantiles import find_quantile

# In SDs of the noise, how far a lone pixel, a lone focus and a clump of a few must stand out.
_LEAST_LONE, _LEAST_FOCUS, _LEAST_CLUMP = 5.5, 8.0, 25.0
# A lone pixel or a clump is still a fault if its neighbours rise by up to these shares of its
# height. A real focus on fine pixels raises them by a sixth.
_LONE_SPILL, _CLUMP_SPILL = 0.06, 0.01
# Even a focus half a pixel wide spills this share of its height into its four sides together.
_FOCUS_SPILL = 0.05
# If more than this share of the pixels look bad, they are single photons, and none is mended.
_MOST = 0.01
_SAMPLE = 2000
# Bright pixels in cells are foci if they are this many times as dense there as elsewhere, and if
# chance would make faults gather there less often than this.
_DENSER, _BY_CHANCE = 3, 0.02
# The 7 × 7 square around a pixel as steps (down, right), nearest first: 0 is the pixel, 1-4 its
# sides, 5-8 its corners, 9-24 the next ring and 25-48 the outer ring. `_AROUND` also lists the four
# sides of each pixel of the outer ring, from which the local noise is measured.
_SQUARE = np.array(sorted(product(range(-3, 4), repeat=2), key=lambda step: math.hypot(*step)))
_AROUND = np.vstack([_SQUARE[:25], *(_SQUARE[25:] + step for step in _SQUARE[:5])])
# A pixel's bend is four times its value less its four sides. With noise of SD 1, about 5 of the
# outer ring's 24 pixels bend by more than `_BEND_OF_NOISE`.
_NOISY, _BEND_OF_NOISE = 5, 1.15 * math.sqrt(20)


def mend_hot_pixels(image: Image) -> Image:
    """Give bad pixels the level of their neighbours. With none, the image is not copied."""
    if min(image.shape) < 8 or not (noise := _measure_noise(image)):
        return image
    image = np.ascontiguousarray(image, np.float32)
    places, eights = np.empty(image.size, np.intp), np.zeros(image.shape[1] // 8 + 1, np.uint64)
    if not (count := _list_sharp(image, np.float32(noise), places, eights.view(np.bool_), eights)):
        return image
    places = places[:count]
    levels = _judge_pixels(image, places, noise)
    is_bad = levels != image.take(places)
    if not 0 < np.count_nonzero(is_bad) < max(int(_MOST * image.size), 4):
        return image
    places, levels, mended = places[is_bad], levels[is_bad], image.copy()
    mended.ravel()[places] = levels
    foci = _pick_foci(image, mended, places[image.take(places) > levels], noise)
    mended.ravel()[foci] = image.take(foci)
    return mended


def _pick_foci(image: Image, mended: Image, bright: Indices, noise: float) -> Indices:
    """Give those of the suspect bright pixels that are real foci, and so must not be mended."""
    if not bright.size or not (is_lit := _find_lit(mended, bright, noise)).any():
        return bright[:0]
    # Only the first pixel of a clump is counted, since one fault made them all.
    is_first = ~np.isin(bright, np.add.outer(bright, [1, *(mended.shape[1] + np.arange(-1, 2))]))
    anywhere = np.random.default_rng(0).integers(mended.size, size=_SAMPLE // 4)
    share = max(float(_find_lit(mended, anywhere, noise).mean()), 0.02)
    inside, outside = (is_first & is_lit).sum(), (is_first & ~is_lit).sum()
    is_denser = inside * (1 - share) > _DENSER * outside * share
    if is_denser and scipy.special.bdtrc(inside - 1, inside + outside, share) < _BY_CHANCE:
        return bright.compress(is_lit)
    if outside:
        return bright[:0]
    # No suspect lies outside the cells, so the camera seems sound. The suspects are then foci,
    # except those that noise could explain and those that spill no light, like a cosmic ray.
    around = _read_around(mended, bright)
    height, own = image.take(bright) - around[0], _measure_own_noise(around, noise)
    spilt, error = around[1:5].sum(axis=0) - around[5:9].sum(axis=0), math.sqrt(8) * own
    return bright.compress(
        (height > _LEAST_FOCUS * own) & (spilt > _FOCUS_SPILL * height - 2 * error)
    )


def _find_lit(image: Image, places: Indices, noise: float) -> Mask:
    """Whether the pixels around each place are brighter than those a cell's width away."""

    def read_grid(step: int) -> Image:
        offsets = step * np.arange(-2, 3)
        y, x = (
            np.clip(np.add.outer(at, offsets), 0, length - 1)
            for at, length in zip(np.divmod(places, image.shape[1]), image.shape, strict=True)
        )
        return np.asarray(image[y[:, :, None], x[:, None, :]]).reshape(len(places), -1)

    # Most of the wide grid may fall on other cells, so the background is among its darkest.
    return np.asarray(read_grid(1).mean(axis=1) > np.sort(read_grid(11))[:, 6] + 1.5 * noise)


def _measure_noise(image: Image) -> float:
    """The noise's SD, from the larger steps between neighbours, so that sparse photons count."""
    rows = image[len(image) // 9 :: max(1, image.size // _SAMPLE // 4) | 1]
    steps = np.abs(rows[:, :-2:4] + rows[:, 2::4] - 2 * rows[:, 1:-1:4])
    steps = steps[steps > 0]
    if steps.size <= 20:
        return 0.0
    # A photon counter leaves many pixels at zero and its noise has a long tail, so a higher
    # quantile is taken there.
    sample = rows[:, ::4].ravel()
    is_sparse = np.count_nonzero(sample == sample[sample.argmin()]) > 0.02 * rows.size / 4
    share, sds = (0.99, 1.0) if is_sparse else (0.9, 1.645)
    return find_quantile(steps, share) / (sds * math.sqrt(6))


@kernel
def _list_sharp(
    image: Image, noise: np.float32, places: Indices, is_odd: Mask, eights: NDArray[np.uint64]
) -> int:
    """List and count the flat indices of pixels that are too sharp for noise or a smooth peak.

    A quick pass flags a row's pixels in ``is_odd``, which ``eights`` reads eight at a time.
    """
    bottom, end, inner, count = image.shape[0] - 1, image.shape[1] - 1, is_odd[1:], 0
    lone, clump = np.float32(1.7 * _LEAST_LONE * noise), np.float32(1.7 * _LEAST_CLUMP * noise)
    least = np.float32(4 * _LEAST_LONE * noise)
    # Given a plain 1 and 2, numba would compile `_measure_bend` once for each.
    one, two = np.intp(1), np.intp(2)
    # The quick pass cannot test the ends of a row.
    is_odd[0] = is_odd[end] = True
    for y in range(bottom + 1):
        above, below = image[abs(y - 1), 1:], image[bottom - abs(bottom - y - 1), 1:]
        left, row, right = image[y], image[y, 1:], image[y, 2:]
        for x in range(end - 1):
            twice = row[x] + row[x]
            across, down = abs(twice - left[x] - right[x]), abs(twice - above[x] - below[x])
            both = across + down
            inner[x] = (across > lone) & (down > lone) & (both > least) | (both > clump)
        for eight in range(len(eights)):
            if not eights[eight]:
                continue
            for x in range(8 * eight, 8 * eight + 8):
                if not is_odd[x]:
                    continue
                bend = _measure_bend(image, y, x, one)
                # A smooth peak bends a quarter as much over one pixel as over two; a clump half.
                if bend <= least or bend <= 0.42 * _measure_bend(image, y, x, two):
                    continue
                # It must stand out of the noise nearby too, which is greater in a bright cell.
                limit, noisy, at = bend / (4 * _LEAST_LONE) * _BEND_OF_NOISE, 0, 25
                while at < len(_SQUARE) and noisy <= _NOISY:
                    other = _measure_bend(image, y + _SQUARE[at, 0], x + _SQUARE[at, 1], one)
                    noisy, at = noisy + (other >= limit), at + 1
                places[count] = y * (end + 1) + x
                count += noisy <= _NOISY
    return count


@kernel
def _measure_bend(image: Image, y: int, x: int, reach: np.intp) -> float:
    """How far a pixel lies off those at this distance on its four sides, mirrored at the edges."""
    bottom, end = image.shape[0] - 1, image.shape[1] - 1
    y, x = bottom - abs(bottom - abs(y)), end - abs(end - abs(x))
    down = image[abs(y - reach), x] + image[bottom - abs(bottom - y - reach), x]
    across = image[y, abs(x - reach)] + image[y, end - abs(end - x - reach)]
    return float(abs(4 * image[y, x] - down - across))


def _judge_pixels(image: Image, places: Indices, noise: float) -> Image:
    """The level that each pixel should have, which is its own if nothing is wrong with it."""
    around = _read_around(image, places)
    # Dead pixels are turned upside down, and then judged as hot ones are.
    sign = np.where(4 * around[0] > around[1:5].sum(axis=0), 1, -1)
    around *= sign
    value, sides, corners = around[0], around[1:5].sum(axis=0) / 4, around[5:9].sum(axis=0) / 4
    near, far = np.sort(around[1:9], axis=0), np.sort(around[9:25], axis=0)
    own = _measure_own_noise(around, noise)

    height = value - sides
    is_lone = value - near[7] > 0.6 * height
    spills = sides - corners >= _LONE_SPILL * height + 0.7 * own
    as_lone = np.where(spills, value, sides)

    rise = value - np.maximum(near[3], far[8])
    is_clump = (height >= _LEAST_CLUMP * noise / 2) & (rise > _LEAST_CLUMP * own)
    is_clump &= near[4] - far[8] < _CLUMP_SPILL * rise + 2 * noise
    is_clump &= far[13] - far[8] < _CLUMP_SPILL * rise + 4 * noise
    levels = np.where(is_lone, as_lone, np.where(is_clump, near[3], value))
    return np.asarray(sign * levels, np.float32)


def _measure_own_noise(around: Matrix, noise: float) -> Vector:
    """The SD of the noise around each place, and at least the image's."""
    rim = around[25:].reshape(5, -1, around.shape[1])
    bends = np.sort(np.abs(4 * rim[0] - rim[1:].sum(axis=0)), axis=0)
    return np.asarray(np.maximum(bends[-1 - _NOISY] / _BEND_OF_NOISE, noise))


def _read_around(image: Image, places: Indices) -> Matrix:
    """Give a row for each of `_AROUND` and a column for each place, mirrored at the edges."""
    steps, (rows, columns) = np.arange(-4, 5)[:, None], image.shape
    y, x = (
        last - np.abs(last - np.abs(at + steps))
        for at, last in zip(np.divmod(places, columns), (rows - 1, columns - 1), strict=True)
    )
    around = image.take((y * columns)[_AROUND[:, 0] + 4] + x[_AROUND[:, 1] + 4])
    return np.asarray(around, np.float64)
