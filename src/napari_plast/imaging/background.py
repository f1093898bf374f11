"""Removing uneven background: a rolling ball for fluorescence, flat-fielding for transmitted light.

Every level here is measured from the image, so a camera's gain and offset change nothing.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from napari_plast.arrays import Image, Indices, Labels, Mask, Matrix
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import (
    blur,
    dilate,
    erode,
    find_local_maximum,
    measure_gradient,
    resize,
    resize_labels,
    shrink,
)
from napari_plast.quantiles import find_quantile

_BLOCKS_PER_RADIUS = 6
_FEWEST_BLOCKS = 16
# The ball's height, in SDs of a block's noise. So flat a ball cannot rise into even a dim cell.
_BALL_HEIGHT = 10
_FIT_POINTS = 500
# In cell diameters, how far a cell's light is taken to reach beyond its outline.
_HALO = 0.5
_BLOCKS_ACROSS_A_CELL = 4
_LEAST_CLEAR_SHARE = 0.04
# Where outlines cover more of a field than this, the ball may rest on the cells.
_CROWDED = 0.45


@dataclass(frozen=True, eq=False)
class Background:
    """A fluorescence image's background, and the standard deviation of the noise around it.

    ``empty`` marks, on a coarser grid, the blocks in which the image shows only background.
    """

    level: Image
    noise: float
    empty: Mask

    def subtract_from(self, image: Image) -> Image:
        """The image above this background, never negative."""
        above = image - self.level
        cv2.threshold(above, 0, 0, cv2.THRESH_TOZERO, dst=above)
        return above


def roll_ball(image: Image, radius: float, gaps: Mask | None = None) -> Background:
    """Estimate the background by rolling a ball under the image.

    The ball rolls on block means, which is what makes it fast. It rests on the dips of the noise,
    which would leave a pedestal under every cell, so the surface that it traces is then lifted to
    the mean of the empty blocks nearby.
    """
    side = max(1, min(round(radius / _BLOCKS_PER_RADIUS), min(image.shape) // _FEWEST_BLOCKS))
    blocks = shrink(image, side)
    offset = blocks.min()
    step, fine, scatter = _find_calmest_blocks(image, side, blocks - offset, offset)
    blocks = fine if step == side else _keep_lowest(fine, blocks.shape)
    reach = radius / side
    ball, height = _shape_ball(reach, blocks.shape), _BALL_HEIGHT * scatter * step / side

    # The ball cannot follow shading that rises to the image's edge, so that is levelled first.
    shading = _fit_shading(_open(blocks, ball, height), np.arange(blocks.size))
    floor = resize(shading + blur(_open(blocks - shading, ball, height), reach / 4), fine.shape)
    lift, empty = _measure_lift(fine - floor, scatter, radius / step / 2)
    level = resize(floor + lift + offset, image.shape)

    stride = max(1, min(image.shape) // 100)
    residual = image[::stride, ::stride] - level[::stride, ::stride]
    if gaps is not None:
        empty = empty & ~dilate(resize_labels(gaps, empty.shape), 1)
    noise = residual[resize_labels(empty, residual.shape)]
    return Background(level, cv2.meanStdDev(noise)[1].item() if noise.size else 0.0, empty)


def find_clear_ground(bodies: Labels, gaps: Mask | None, diameter: float) -> Mask:
    """Mark, on a coarse grid, the ground that no cell's halo reaches.

    In a field with too little such ground, the places farthest from any cell are marked.
    """
    side = max(1, round(diameter / _BLOCKS_ACROSS_A_CELL))
    shape = tuple(max(length // side, 1) for length in bodies.shape)
    away = cv2.distanceTransform((resize_labels(bodies, shape) == 0).view(np.uint8), cv2.DIST_L2, 3)
    if gaps is not None:
        away[dilate(resize_labels(gaps, shape), 1)] = 0
    farthest = find_quantile(away, 1 - _LEAST_CLEAR_SHARE)
    return np.asarray(away >= min(max(farthest, 1.3), _HALO * diameter / side + 0.5))


def lower_under_cells(image: Image, ball: Background, clear: Mask, radius: float) -> Background:
    """Continue the background from the ``clear`` ground to under the cells.

    The rolling ball overestimates the background under a colony, since the colony's haze fills the
    spaces between its cells.
    """
    side = min(image.shape[0] // clear.shape[0], image.shape[1] // clear.shape[1])
    blocks, error = resize(shrink(image, side), clear.shape), np.float32(ball.noise / side)
    # In a dense field, what lies farthest from the outlines is often a cell that has none.
    highest = resize(ball.level, clear.shape)
    clear = clear & (blocks <= highest + 4 * error)
    known = clear & resize_labels(ball.empty, clear.shape)
    if np.count_nonzero(known) < _LEAST_CLEAR_SHARE / 4 * known.size:
        return ball
    level, scatter = extend_level(blocks, known, radius / side / 2), _measure_scatter(blocks)
    # A large colony can make the ball miss much of the empty ground, so that ground is added back.
    if np.count_nonzero(known) < 0.7 * np.count_nonzero(clear):
        known |= clear & erode(blocks < level + 3 * scatter, 1)
        level = extend_level(blocks, known, radius / side / 2)
    # The fit may overshoot, so it is capped at the image itself and at the ball's estimate.
    level = np.minimum(level, np.minimum(blocks + np.float32(4 * scatter), highest + error))
    return replace(ball, level=resize(level, image.shape))


def find_chinks(bodies: Labels, gaps: Mask | None, diameter: float) -> Mask | None:
    """Mark the middles of the spaces between crowded cells; None if there is room around them.

    A crop of a few cells also gets None, since it has too few such spaces to measure.
    """
    sample = bodies[::4, ::4]
    if np.count_nonzero(sample) < _CROWDED * sample.size or bodies.size < 16 * diameter**2:
        return None
    if not (is_free := bodies == 0 if gaps is None else (bodies == 0) & ~gaps).any():
        return None
    away = cv2.distanceTransform((bodies == 0).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(is_free & (away >= min(find_quantile(away[is_free], 0.7), diameter / 10)))


def lower_to_chinks(image: Image, found: Background, chinks: Mask, radius: float) -> Background:
    """Bring the background down to the light between crowded cells, if that is clearly darker.

    Dim cells hide such narrow spaces in the noise, so only the outlines can say where they are.
    """
    side, coarse = max(2, round(radius / 2)), shrink(found.level, 4)
    # Chinks have few pixels, so they are averaged in large blocks. Shading across a block would
    # bias its mean, and is taken out first.
    shading = resize(_fit_shading(coarse, np.arange(coarse.size)), image.shape)
    share = np.maximum(shrink(chinks.astype(np.float32), side), np.float32(1e-6))
    light = np.asarray(shrink((image - shading) * chinks, side) / share, np.float32)
    level = shrink((found.level - shading) * chinks, side) / share
    counts, known = share * side**2, share > 0.3 * share.mean()
    # A chink that is much brighter than the others is a cell that has no outline.
    known &= light <= find_quantile(light[known], 0.3) + 3 * found.noise / np.sqrt(counts)
    if ((level - light) * counts)[known].sum() <= 4 * found.noise * counts[known].sum() ** 0.5:
        return found
    lowered = shading + resize(extend_level(light, known, 1.5), image.shape)
    return replace(found, level=np.minimum(found.level, lowered))


def extend_level(blocks: Image, known: Mask, sigma: float) -> Image:
    """A smooth surface through the ``known`` blocks. Far from them, it follows their shading."""
    places = np.flatnonzero(known)
    values = blocks.take(places)
    least = np.float32(find_quantile(values, 0.01))
    blocks = blocks - least
    # A crop has too few blocks to fit a curved surface to, so there the fit is kept nearly flat.
    shading = _fit_shading(blocks, places, stiffness=3e-5 if min(blocks.shape) >= 12 else 1)
    # A fit to one corner of the image could plunge in the others.
    shading = np.maximum(shading, shading.take(places).min())
    weight = known.astype(np.float32)
    local = blur((blocks - shading) * weight, sigma) / (blur(weight, sigma) + np.float32(0.02))
    return np.asarray(least + shading + local, np.float32)


def flatten_field(image: Image, sigma: float) -> Image:
    """Divide transmitted light by a blurred copy of itself, so that the background is 1."""
    light = blur(image, sigma)
    if light.min() > 0:
        return image / light
    # Light is never negative: this image has had a level subtracted, which cannot be divided out.
    return (image - light) / np.float32(np.ptp(image) or 1) + np.float32(1)


def is_stain(cell: Image, diameter: float) -> bool:
    """Tell a stain, which only adds light, from transmitted light, which also takes it."""
    blocks = shrink(cell, max(1, round(diameter / 8)))
    blocks = blocks - blocks.min()
    activity = blur(measure_gradient(blocks), 1.5)
    calm = np.flatnonzero(activity <= find_quantile(activity, 0.25))
    # A crop gets a flat level: it has too few calm blocks for a fit, and hardly any shading.
    is_crop = min(cell.shape) < 5 * diameter
    level = find_quantile(blocks.take(calm), 0.5) if is_crop else _fit_shading(blocks, calm)
    relief = blocks - level
    margin = 3 * find_quantile(np.abs(relief.take(calm)), 0.68)
    darker, brighter = (np.maximum(sign * relief - margin, 0).sum() for sign in (-1, 1))
    return bool(darker < 0.05 * brighter)


def _find_calmest_blocks(
    image: Image, side: int, blocks: Image, offset: np.float32
) -> tuple[int, Image, float]:
    """Halve the blocks' side while that lowers their scatter. Give the side, means and scatter.

    In a crowded field only small blocks fit between the cells. Large ones would take the cells'
    light for background.
    """
    calmest = side, blocks, _measure_scatter(blocks)
    while (side := side // 2) > 1:
        blocks = shrink(image, side) - offset
        if (scatter := _measure_scatter(blocks)) < calmest[2]:
            calmest = side, blocks, scatter
        # Pure noise doubles the scatter at each halving, so a rise shows that smaller is no better.
        elif side <= 4 and scatter > 1.5 * calmest[2]:
            break
    return calmest


def _keep_lowest(blocks: Image, shape: tuple[int, ...]) -> Image:
    """Shrink to a coarser grid by minima, so that the ball rests on the gaps between cells."""
    return resize_labels(-find_local_maximum(-blocks, round(len(blocks) / shape[0]) // 2), shape)


def _measure_scatter(blocks: Image) -> float:
    """The noise of block means, from the calmest quarter of their second differences."""
    bend = np.abs(cv2.Laplacian(blocks, cv2.CV_32F))
    lower_quartile_of_unit_noise = 0.3186 * math.sqrt(20)
    least = 1e-6 * float(blocks.max())
    return max(find_quantile(bend, 0.25) / lower_quartile_of_unit_noise, least)


@lru_cache(16)
def _shape_ball(radius: float, shape: tuple[int, ...]) -> Image:
    """How far a ball's surface lies below its top, as a share of its height; infinite beyond it."""
    down, across = (min(int(radius), length - 1) for length in shape)
    y, x = np.ogrid[-down : down + 1, -across : across + 1]
    inside = 1 - (y * y + x * x) / radius**2
    return np.where(inside >= 0, 1 - np.sqrt(np.abs(inside)), np.inf).astype(np.float32)


def _open(image: Image, ball: Image, height: float) -> Image:
    """The surface that the ball's top sweeps out from below."""
    opened: Image = -_erode_by_ball(-_erode_by_ball(image, ball, height), ball, height)
    return opened


@kernel
def _erode_by_ball(image: Image, ball: Image, height: float) -> Image:
    rows, columns = image.shape
    down, across = ball.shape[0] // 2, ball.shape[1] // 2
    # With a margin between the rows, each point of the ball is one long vectorised loop.
    stride = columns + across
    padded = np.full(rows * stride + 2 * across, np.inf, np.float32)
    lowest = np.full(rows * stride, np.inf, np.float32)
    for y in range(rows):
        for x in range(columns):
            padded[y * stride + x + across] = image[y, x]
    for dy in range(-down, down + 1):
        target = lowest[max(-dy, 0) * stride : (rows - max(dy, 0)) * stride]
        middle = max(dy, 0) * stride + across
        for dx in range(across + 1):
            if ball[dy + down, across + dx] < np.inf:
                drop = np.float32(ball[dy + down, across + dx] * height)
                left, right = padded[middle - dx :], padded[middle + dx :]
                for i in range(len(target)):
                    target[i] = min(target[i], min(left[i], right[i]) + drop)
    eroded = np.empty((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            eroded[y, x] = lowest[y * stride + x]
    return eroded


def _fit_shading(image: Image, known: Indices, stiffness: float = 0) -> Image:
    """The quadratic surface nearest to the pixels with these flat indices."""
    down, across = _list_terms(image.shape)
    sample = known[:: 1 + known.size // _FIT_POINTS]
    y, x = np.divmod(sample, len(across))
    terms = down.take(y, axis=0) * across.take(x, axis=0)
    sums = terms.T @ image.take(sample)[:, None]
    products = terms.T @ terms
    if stiffness:
        # This draws every term but the constant towards 0.
        products.ravel()[7::7] += stiffness * len(sample)
    weights = cv2.solve(products, sums, flags=cv2.DECOMP_SVD)[1]
    return np.asarray(down @ (weights * across.T), np.float32)


@lru_cache(16)
def _list_terms(shape: tuple[int, ...]) -> tuple[Matrix, Matrix]:
    """Each of a quadratic's six terms is a power of the row times a power of the column."""
    y, x = (np.linspace(-1, 1, length)[:, None] for length in shape)
    return y ** [0, 1, 2, 0, 0, 1], x ** [0, 0, 0, 1, 2, 1]


def _measure_lift(above_floor: Image, scatter: float, sigma: float) -> tuple[Image, Mask]:
    """How far the empty blocks lie above the ball, spread smoothly, and which blocks they are."""
    low = above_floor <= find_quantile(above_floor, 0.02) + 4 * scatter
    empty = above_floor <= find_quantile(above_floor[low], 0.5) + 2.5 * scatter
    # Blocks beside a cell hold its halo.
    clear = erode(empty, 1)
    if np.count_nonzero(clear) > 0.05 * clear.size:
        empty = clear
    weight = empty.astype(np.float32)
    typical = np.float32(cv2.mean(above_floor, empty.view(np.uint8))[0])
    local = blur((above_floor - typical) * weight, sigma) / (blur(weight, sigma) + np.float32(0.05))
    return typical + local, empty
