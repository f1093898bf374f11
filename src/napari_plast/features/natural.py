"""What a biologist would measure by hand in each cell: ratios between its parts, and spots."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices
from napari_plast.features.natural_set import COLUMNS, remove_noise_floor
from napari_plast.imaging.cells import Cells, Region
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import (
    blur_exactly,
    dilate,
    find_blur_reach,
    find_cores,
    find_local_maximum,
)
from napari_plast.imaging.objects import Measures, Objects
from napari_plast.imaging.scale import scale_length, scale_steps

# Lengths are in pixels for cells 30 px across.
_NUCLEAR_MARGIN = 1
_PERIPHERY_WIDTH = 3
_SPOT_SIGMA = 1.2
_SPOT_RADIUS = 3
# A spot's lesser curvature, times sigma squared, exceeds these shares of its whole height (which
# mottled cytoplasm does not), of its height above its surroundings (a nucleus does not) and of its
# greater curvature (a tubule or membrane does not) ...
_SPOT_CONTRAST = 0.045
_SPOT_SHARPNESS = 0.18
_SPOT_ROUNDNESS = 0.4
# ... and this many SDs of the curvature that the cell's noise gives.
_SPOT_SIGNIFICANCE = 3.5
_NEIGHBOURS = np.arange(-1, 2)


def measure_natural(cells: Cells) -> NDArray[np.float32]:
    """Give a row for each id in ``cells.table.kept``, with the columns of `COLUMNS`.

    Returns
    -------
    ``nuclear_ratio``, ``periphery_ratio`` and ``bud_ratio``, which divide two mean signals and are
    NaN where the cell lacks either part; the number of ``spots``; and their ``spot_share`` of the
    cell's signal.
    """
    kept = cells.table.kept
    if not len(kept):
        return np.empty((0, len(COLUMNS)), np.float32)
    objects = cells.objects
    signal = objects.pick(cells.signal)
    noise = cells.table.noise[np.searchsorted(cells.table.cell, objects.ids)]

    width = scale_steps(_PERIPHERY_WIDTH, cells.diameter)
    around = Closeups(objects, width)
    bodies = around.cut(cells.bodies)
    interior = around.pick(find_cores(bodies, width))
    # The cytoplasm leaves out a margin into which the nucleus's light is blurred, and the
    # periphery, where a cell is thin and so dim.
    margin = scale_steps(_NUCLEAR_MARGIN, cells.diameter)
    nuclear = around.cut(cells.regions) == int(Region.NUCLEUS)
    cytoplasm = interior & ~around.pick(dilate(nuclear, margin))
    in_bud = around.pick(bodies) != objects.ids.repeat(objects.area)
    # Each ratio's numerator, and then its denominator.
    parts = np.array([around.pick(nuclear), cytoplasm, ~interior, interior, in_bud, ~in_bud])
    with np.errstate(divide="ignore", invalid="ignore"):
        means = remove_noise_floor(objects.total(signal * parts) / objects.total(parts), noise)
        spots = _measure_spots(cells, objects, signal, noise)
        values = np.array([*means[::2] / means[1::2], *spots]).T
    values[~np.isfinite(values)] = np.nan
    return values[np.searchsorted(objects.ids, kept)].astype(np.float32)


def _measure_spots(
    cells: Cells, objects: Objects, signal: Image, noise: Measures
) -> tuple[Measures, Measures]:
    """Each cell's number of spots, and the share of its signal that they add to the rest's mean."""
    spots = _find_spots(cells, objects, noise)
    count = np.bincount(objects.owner[spots], minlength=len(objects)).astype(np.float64)
    if not spots.size:
        return count, np.zeros(len(objects))
    centres = np.zeros(objects.shape, np.bool_)
    centres.ravel()[objects.pixels[spots]] = True
    covered = objects.pick(dilate(centres, scale_steps(_SPOT_RADIUS, cells.diameter)))
    diffuse = objects.total(signal * ~covered) / objects.total(~covered)
    excess = objects.total(signal * covered) - diffuse * objects.total(covered)
    whole = excess + remove_noise_floor(diffuse, noise) * objects.area
    return count, np.where(count > 0, np.clip(excess / whole, 0, 1), 0)


def _find_spots(cells: Cells, objects: Objects, noise: Measures) -> Indices:
    """Which of the cells' pixels are peaks that fall off steeply in every direction."""
    sigma = max(scale_length(_SPOT_SIGMA, cells.diameter), 0.8)
    radius = round(5 * sigma)
    around = Closeups(objects, find_blur_reach(sigma) + 2 * radius)
    signal = around.cut(cells.signal)
    smooth = blur_exactly(signal, sigma)
    bend = _measure_bend(smooth)
    is_peak = bend == find_local_maximum(bend, max(1, int(sigma)))
    peaks = around.pick(is_peak).nonzero()[0]
    (y, x), (rows, columns) = np.divmod(objects.pixels[peaks], objects.shape[1]), objects.shape
    peaks = peaks[(y > 0) & (y < rows - 1) & (x > 0) & (x < columns - 1)]
    square = (_NEIGHBOURS[:, None] * smooth.shape[1] + _NEIGHBOURS)[..., None]
    near = smooth.take(around.pixels[peaks] + square)
    (_, above, _), (left, height, right), (_, below, _) = near
    across, down = 2 * height - left - right, 2 * height - above - below
    twist = (near[2, 2] + near[0, 0] - near[2, 0] - near[0, 2]) / 4
    middle, gap = (across + down) / 2, np.hypot((across - down) / 2, twist)
    lesser, greater = (middle - gap) * sigma**2, (middle + gap) * sigma**2
    # The corner of a bright region curves like a spot, but lies on a slope.
    slope = sigma * np.hypot(right - left, below - above) / 2
    limit = np.maximum(np.maximum(_SPOT_CONTRAST * height, _SPOT_ROUNDNESS * greater), slope)

    # Shot noise makes a bright cell noisier than the background.
    grain = around.pick(_measure_bend(signal))
    noise = np.fmax(noise, objects.find_quantiles(grain, 0.5)[0] / (0.6745 * math.sqrt(20)))
    chance = noise[objects.owner[peaks]] * math.sqrt(3 / (16 * math.pi)) / sigma
    is_spot = lesser > np.maximum(limit, _SPOT_SIGNIFICANCE * chance)
    if is_spot.any():
        window = np.ones((2 * radius + 1,) * 2, np.uint8)
        surroundings = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, window).take(around.pixels[peaks])
        is_spot &= lesser > _SPOT_SHARPNESS * (height - surroundings)
    return np.asarray(peaks[is_spot])


def _measure_bend(image: Image) -> Image:
    bend = cv2.Laplacian(image, cv2.CV_32F, scale=-1, borderType=cv2.BORDER_REFLECT)
    return np.asarray(bend, np.float32)
