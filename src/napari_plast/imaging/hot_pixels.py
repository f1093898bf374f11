"""Mending pixels that the camera got wrong: hot ones, dead ones and cosmic rays.

Light that came through a lens spills into the next pixels, and these do not. Where pixels are
coarse, as after binning, a focus hardly does either; but foci lie in cells, and faults anywhere.
"""

import math

import numpy as np
import scipy

from napari_plast.arrays import Image, Indices, Mask
from napari_plast.compiled import inlined, kernel
from napari_plast.quantiles import find_quantile

# In SDs of the noise, how far a lone pixel and a clump of a few must stand out.
_LEAST_LONE, _LEAST_CLUMP = 5.5, 25.0
# The share of their height that they may seem to spill. Foci on fine pixels spill a sixth.
_LONE_SPILL, _CLUMP_SPILL = 0.06, 0.01
# No camera has so large a share of bad pixels. They are single photons.
_MOST = 0.01
_SAMPLE = 2000
# Bright pixels in cells are foci if they are this many times as dense there as elsewhere, and if
# chance would make faults gather there less often than this.
_DENSER, _BY_CHANCE = 3, 0.02


def mend_hot_pixels(image: Image) -> Image:
    """Give bad pixels the level of their neighbours. With none, the image is not copied."""
    if min(image.shape) < 8 or not (noise := _measure_noise(image)):
        return image
    image = np.ascontiguousarray(image, np.float32)
    most = max(int(_MOST * image.size), 4)
    places, levels = np.empty(most, np.intp), np.empty(most, np.float32)
    count = _find_bad_pixels(image, noise, places, levels)
    if not 0 < count < most:
        return image
    places, mended = places[:count], image.copy()
    mended.ravel()[places] = levels[:count]
    foci = _pick_foci(mended, places[image.take(places) > levels[:count]], noise)
    mended.ravel()[foci] = image.take(foci)
    return mended


def _pick_foci(mended: Image, bright: Indices, noise: float) -> Indices:
    """Those of the bright pixels that lie in cells, if more do than chance explains."""
    if len(bright) < 2 or (is_lit := _find_lit(mended, bright, noise)).sum() < 2:
        return bright[:0]
    # The pixels of one clump are one event.
    is_first = ~np.isin(bright, np.add.outer(bright, [1, *(mended.shape[1] + np.arange(-1, 2))]))
    anywhere = np.random.default_rng(0).integers(mended.size, size=_SAMPLE // 4)
    share = max(float(_find_lit(mended, anywhere, noise).mean()), 0.02)
    inside, outside = (is_first & is_lit).sum(), (is_first & ~is_lit).sum()
    is_denser = inside * (1 - share) > _DENSER * outside * share
    chance = scipy.special.bdtrc(inside - 1, inside + outside, share)
    return bright.compress(is_lit & is_denser & (chance < _BY_CHANCE))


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
    """From the larger steps between neighbours, so that sparse photons count as noise too."""
    rows = image[len(image) // 9 :: max(1, image.size // _SAMPLE // 4) | 1]
    steps = np.abs(rows[:, :-2:4] + rows[:, 2::4] - 2 * rows[:, 1:-1:4])
    steps = steps[steps > 0]
    if steps.size <= 20:
        return 0.0
    # A detector that counts photons leaves much of the image at zero, and its noise a long tail.
    is_sparse = np.count_nonzero(rows[:, ::4] == rows[:, ::4].min()) > 0.02 * rows.size / 4
    share, sds = (0.99, 1.0) if is_sparse else (0.9, 1.645)
    return find_quantile(steps, share) / (sds * math.sqrt(6))


@kernel
def _find_bad_pixels(image: Image, noise: float, places: Indices, levels: Image) -> int:
    """List flat indices and the levels that they should have, until there is no more room."""
    rows, columns = image.shape
    lone, clump, count = (
        np.float32(1.7 * _LEAST_LONE * noise),
        np.float32(1.7 * _LEAST_CLUMP * noise),
        0,
    )
    near, around = np.empty(8, np.float32), np.empty(16, np.float32)
    # A quick pass flags the pixels that bend sharply, and the flags are then read eight at a time.
    # It cannot test the first and last of a row, so those are always flagged.
    is_odd = np.zeros(columns + -columns % 8, np.uint8)
    is_odd[0] = is_odd[columns - 1] = 1
    eights, inner = is_odd.view(np.uint64), is_odd[1:]
    for y in range(rows):
        above, below = image[abs(y - 1), 1:], image[_mirror(y + 1, rows), 1:]
        left, row, right = image[y], image[y, 1:], image[y, 2:]
        for x in range(columns - 2):
            twice = row[x] + row[x]
            across, down = abs(twice - left[x] - right[x]), abs(twice - above[x] - below[x])
            inner[x] = (min(across, down) > lone) | (across + down > clump)
        for eight in range(len(eights)):
            for x in range(8 * eight, 8 * eight + 8 * (eights[eight] > 0)):
                if not is_odd[x]:
                    continue
                # A smooth peak bends a quarter as much over one pixel as over two; a clump half.
                bend = abs(_measure_bend(image, y, x, 1))
                if bend <= 2 * lone or bend <= 0.42 * abs(_measure_bend(image, y, x, 2)):
                    continue
                level = _judge_pixel(image, y, x, noise, near, around)
                if level != image[y, x]:
                    places[count], levels[count] = y * columns + x, level
                    count += 1
                    if count == len(places):
                        return count
    return count


@inlined
def _measure_bend(image: Image, y: int, x: int, reach: int) -> float:
    rows, columns = image.shape
    down = image[abs(y - reach), x] + image[_mirror(y + reach, rows), x]
    across = image[y, abs(x - reach)] + image[y, _mirror(x + reach, columns)]
    return float(4 * image[y, x] - down - across)


@kernel
def _measure_own_noise(image: Image, y: int, x: int) -> float:
    """The noise around a pixel, which is greater in a bright cell than in the image as a whole."""
    rows, columns = image.shape
    bends = np.empty(24, np.float32)
    for step in range(6):
        for side, (down, right) in enumerate(((-3, step - 3), (step - 3, 3))):
            for turn, sign in enumerate((-1, 1)):
                row, column = _mirror(y + sign * down, rows), _mirror(x + sign * right, columns)
                bends[4 * step + 2 * side + turn] = abs(_measure_bend(image, row, column, 1))
    return _find_rank(bends, 18, 1.0) / (1.15 * math.sqrt(20))


@kernel
def _judge_pixel(image: Image, y: int, x: int, noise: float, near: Image, around: Image) -> float:
    """The level that a pixel should have, which is its own if nothing is wrong with it."""
    rows, columns = image.shape
    value, sides, corners, inner, outer = float(image[y, x]), 0.0, 0.0, 0, 0
    for down in range(-2, 3):
        for right in range(-2, 3):
            other = image[_mirror(y + down, rows), _mirror(x + right, columns)]
            if max(abs(down), abs(right)) == 2:
                around[outer] = other
                outer += 1
            elif down or right:
                near[inner] = other
                inner += 1
                corners += other / 4 if down and right else 0.0
                sides += 0.0 if down and right else other / 4
    sign = 1.0 if value > sides else -1.0
    height, spill = sign * (value - sides), sign * (sides - corners)
    if height > _LEAST_LONE * noise and sign * (value - _find_rank(near, 7, sign)) > 0.6 * height:
        noise = max(noise, _measure_own_noise(image, y, x))
        is_bad = height > _LEAST_LONE * noise and spill < _LONE_SPILL * height + 0.7 * noise
        return sides if is_bad else value
    if height < _LEAST_CLUMP * noise / 2:
        return value
    level, beyond = _find_rank(near, 3, sign), _find_rank(around, 8, sign)
    height = min(sign * (value - level), sign * (value - beyond))
    is_bare = sign * (_find_rank(near, 4, sign) - beyond) < _CLUMP_SPILL * height + 2 * noise
    is_alone = sign * (_find_rank(around, 13, sign) - beyond) < _CLUMP_SPILL * height + 4 * noise
    if is_bare and is_alone and height > _LEAST_CLUMP * max(noise, _measure_own_noise(image, y, x)):
        return level
    return value


@kernel
def _mirror(place: int, length: int) -> int:
    return abs(place) if place < length else 2 * length - 2 - place


@kernel
def _find_rank(values: Image, rank: int, sign: float) -> float:
    """The value that has ``rank`` others below it or, with a negative sign, above it."""
    best = np.inf
    for value in values:
        reached = 0
        for other in values:
            reached += sign * other <= sign * value
        if reached > rank:
            best = min(best, sign * value)
    return sign * best
