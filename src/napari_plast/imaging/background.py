"""Removing uneven background: a rolling ball for fluorescence, flat-fielding for transmitted light.

Every level here is measured from the image, so a camera's gain and offset change nothing.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_plast.arrays import Image, Mask
from napari_plast.compiled import kernel
from napari_plast.imaging.filters import (
    blur,
    erode,
    find_local_maximum,
    find_quantile,
    measure_gradient,
    resize,
    resize_labels,
    shrink,
)

_BLOCKS_PER_RADIUS = 6
_FEWEST_BLOCKS = 16
# In standard deviations of a block's noise. A ball this flat sinks into no cell, however dim.
_BALL_HEIGHT = 10
_FIT_POINTS = 500


@dataclass(frozen=True, eq=False)
class Background:
    """A fluorescence image's background, and the standard deviation of the noise around it."""

    level: Image
    noise: float

    def subtract_from(self, image: Image) -> Image:
        """The image above this background, never negative."""
        above = image - self.level
        cv2.threshold(above, 0, 0, cv2.THRESH_TOZERO, dst=above)
        return above


def roll_ball(image: Image, radius: float) -> Background:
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
    ball = _shape_ball(reach, _BALL_HEIGHT * scatter * step / side, blocks.shape)

    # The ball cannot follow shading that rises to the image's edge, so that is levelled first.
    shading = _fit_shading(_open(blocks, ball), np.ones(blocks.shape, np.bool_))
    floor = resize(shading + blur(_open(blocks - shading, ball), reach / 4), fine.shape)
    lift, empty = _measure_lift(fine - floor, scatter, radius / step / 2)
    level = resize(floor + lift + offset, image.shape)

    stride = max(1, min(image.shape) // 100)
    residual = image[::stride, ::stride] - level[::stride, ::stride]
    noise = residual[resize_labels(empty, residual.shape)]
    return Background(level, float(noise.std()) if noise.size else 0.0)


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
    calm = activity <= find_quantile(activity, 0.25)
    # The few calm blocks of a crop cannot carry a fit, and a crop is too small to be shaded.
    is_crop = min(cell.shape) < 5 * diameter
    relief = blocks - (find_quantile(blocks[calm], 0.5) if is_crop else _fit_shading(blocks, calm))
    margin = 3 * find_quantile(np.abs(relief[calm]), 0.68)
    darker, brighter = (np.maximum(sign * relief - margin, 0).sum() for sign in (-1, 1))
    return bool(darker < 0.05 * brighter)


def _find_calmest_blocks(
    image: Image, side: int, blocks: Image, offset: np.float32
) -> tuple[int, Image, float]:
    """The side, means and scatter of these blocks, or of smaller ones that scatter less.

    Those fit between crowded cells, whose light would otherwise be taken for background.
    """
    calmest = side, blocks, _measure_scatter(blocks)
    while (side := side // 2) > 1:
        blocks = shrink(image, side) - offset
        if (scatter := _measure_scatter(blocks)) < calmest[2]:
            calmest = side, blocks, scatter
        # Noise alone doubles at each halving.
        elif side <= 4 and scatter > 1.5 * calmest[2]:
            break
    return calmest


def _keep_lowest(blocks: Image, shape: tuple[int, ...]) -> Image:
    """Shrink to a coarser grid by minima, so that the ball rests on the gaps between cells."""
    return resize_labels(-find_local_maximum(-blocks, round(len(blocks) / shape[0]) // 2), shape)


def _measure_scatter(blocks: Image) -> float:
    """The noise of block means, from the calmest quarter of their second differences."""
    bend = np.abs(cv2.Laplacian(blocks, cv2.CV_32F))
    lower_quartile_of_unit_noise = 0.3186 * np.sqrt(20)
    least = 1e-6 * float(blocks.max())
    return max(find_quantile(bend, 0.25) / float(lower_quartile_of_unit_noise), least)


def _shape_ball(radius: float, height: float, shape: tuple[int, ...]) -> Image:
    """How far the ball's surface lies below its top; infinite beyond its rim."""
    down, across = (min(int(radius), length - 1) for length in shape)
    y, x = np.ogrid[-down : down + 1, -across : across + 1]
    inside = 1 - (y * y + x * x) / radius**2
    drop = np.where(inside >= 0, height * (1 - np.sqrt(np.abs(inside))), np.inf)
    return drop.astype(np.float32)


def _open(image: Image, ball: Image) -> Image:
    """The surface that the ball's top sweeps out from below."""
    opened: Image = -_erode_by_ball(-_erode_by_ball(image, ball), ball)
    return opened


@kernel
def _erode_by_ball(image: Image, ball: Image) -> Image:
    rows, columns = image.shape
    down, across = ball.shape[0] // 2, ball.shape[1] // 2
    eroded = image.copy()
    for y in range(rows):
        for dy in range(max(-down, -y), min(down, rows - 1 - y) + 1):
            for dx in range(-across, across + 1):
                drop = ball[dy + down, dx + across]
                if drop == np.inf:
                    continue
                start, stop = max(0, -dx), min(columns, columns - dx)
                target, source = eroded[y, start:stop], image[y + dy, start + dx : stop + dx]
                for x in range(stop - start):
                    target[x] = min(target[x], source[x] + drop)
    return eroded


def _fit_shading(image: Image, known: Mask) -> Image:
    """The quadratic surface nearest to the known pixels."""
    down, across = (np.linspace(-1, 1, length) for length in image.shape)
    sample = np.flatnonzero(known)
    sample = sample[:: 1 + sample.size // _FIT_POINTS]
    y, x = down[sample // across.size], across[sample % across.size]
    terms = np.stack([np.ones_like(y), y, y * y, x, x * x, x * y], axis=1)
    c = np.linalg.lstsq(terms, image.ravel()[sample])[0]
    y, x = down[:, None], across
    return np.asarray(c[0] + (c[1] + c[2] * y) * y + (c[3] + c[4] * x + c[5] * y) * x, np.float32)


def _measure_lift(above_floor: Image, scatter: float, sigma: float) -> tuple[Image, Mask]:
    """How far the empty blocks lie above the ball, spread smoothly, and which blocks they are."""
    low = above_floor <= find_quantile(above_floor, 0.02) + 4 * scatter
    empty = above_floor <= find_quantile(above_floor[low], 0.5) + 2.5 * scatter
    # Blocks beside a cell hold its halo.
    clear = erode(empty, 1)
    if clear.mean() > 0.05:
        empty = clear
    weight = empty.astype(np.float32)
    typical = above_floor[empty].mean()
    local = blur((above_floor - typical) * weight, sigma) / (blur(weight, sigma) + np.float32(0.05))
    return typical + local, empty
