"""Finding spots in a plane or a Z-stack: round peaks that stand out from their cell.

The filter is a Laplacian of Gaussian, at sizes that about double. Its response is called the bend:
half the height of a spot that has the filter's own size. Every limit is a multiple of something in
the same image, so the intensity scale changes nothing.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Labels, Mask, Matrix, Vector
from napari_plast.compiled import inlined, kernel
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import find_cores
from napari_plast.imaging.objects import Objects
from napari_plast.model import Spacing
from napari_plast.settings.features import SpotSettings

Stack = NDArray[np.float32]
"""Planes, rows and columns, less the background. A flat image is one plane."""

# The finest filter suits a point of light, and the coarsest is a share of the cell's diameter.
_FINEST_PIXELS = 1.3
_FINEST_UM = 0.115
_COARSEST = 0.06
# A microscope blurs about this much more in depth than across.
_ELONGATION = 2.5
_WIDTH_PER_SD = 2.355

# A spot's bend must exceed five limits. The first is the level that noise alone reaches in one of
# about this many cells.
_CELLS_PER_FALSE_SPOT = 100
# The second is this many SDs of the background's noise, which a dark cell's faint blotches miss.
_VISIBLE = 1.25
# The third is this share of the brightness around the spot.
_CONTRAST = 0.15
# The fourth is this many SDs of the cell's mottling, its unevenness beyond noise. It is waived for
# a bend above `_SURE_CONTRAST` of the brightness around.
_MOTTLINGS = 12
_SURE_CONTRAST = 0.8
# The fifth is this share of the cell's strongest spot, whose stray light breaks into faint peaks.
_OF_STRONGEST = 1 / 8
# An evenly filled cell is still domed, which seems to be mottling of this share of its brightness.
_EVEN = 0.02
# An even cell's edge bends by this share of its brightness, which is taken off peaks near it.
_EDGE = 0.06

# The corner of a bright region bends like a spot, but lies on a slope. A peak is dropped if its
# slope times the filter's SD exceeds this share of its bend.
_SLOPE = 0.5
# A spot's bend falls in every direction, while along a tubule or an edge it stays high. So on each
# path outwards through these circles (radii in filter SDs) it must lose the share `_FALL`, with an
# allowance of `_FALL_IN_NOISE` SDs of noise.
_CIRCLES = (1.5, 2, 2.5, 3, 4)
_FALL = 0.65
_FALL_AMONG_RIDGES = 0.9
_FALL_IN_NOISE = 0.3
_DIRECTIONS = 16
# A peak wider than this many times the filter is no spot, but something like a nucleus.
_WIDEST = 1.55
# A hot pixel's neighbours rise by less than this share of its height.
_NARROWEST = 0.08

_MIRROR = cv2.BORDER_REFLECT
_UNKNOWN = Spacing()
_DEFAULTS = SpotSettings()


class Spots(NamedTuple):
    """An entry for each spot.

    Attributes
    ----------
    z, y, x
        The plane, from 0, and the centre in pixels.
    size
        The width at half the height, in pixels.
    intensity
        The light that it adds to its surroundings, summed in its own plane.
    """

    cell: NDArray[np.int32]
    z: Indices
    y: Vector
    x: Vector
    size: Vector
    intensity: Vector

    def select(self, chosen: Mask | Indices) -> "Spots":
        """Give some of the spots."""
        return Spots._make(column[chosen] for column in self)

    @property
    def pixels(self) -> tuple[Indices, Indices]:
        """The row and column of each centre."""
        return np.rint(self.y).astype(np.intp), np.rint(self.x).astype(np.intp)

    def paint(self, shape: tuple[int, ...]) -> Mask:
        """Mark the centres in a plane."""
        centres = np.zeros(shape, np.bool_)
        centres[self.pixels] = True
        return centres


NO_SPOTS = Spots(np.empty(0, np.int32), np.empty(0, np.intp), *np.empty((4, 0)))


def join_spots(parts: Sequence[Spots]) -> Spots:
    return Spots._make(map(np.concatenate, zip(NO_SPOTS, *parts, strict=True)))


def choose_scales(diameter: float, spacing: Spacing, settings: SpotSettings) -> list[float]:
    """The SDs in pixels of the filters that are tried, the finest first."""
    if settings.size:
        return [max(settings.size / _WIDTH_PER_SD, 1)]
    coarsest = max(_COARSEST * diameter, 1)
    finest = min(max(_FINEST_PIXELS, _FINEST_UM / (spacing.x or math.inf)), coarsest)
    steps = int(math.log2(coarsest / finest) + 0.35)
    return [finest * (coarsest / finest) ** (step / max(steps, 1)) for step in range(steps + 1)]


def find_spots(
    stack: Stack,
    labels: Labels,
    diameter: float,
    noise: float = 0.0,
    spacing: Spacing = _UNKNOWN,
    settings: SpotSettings = _DEFAULTS,
    objects: Objects | None = None,
) -> Spots:
    """Find the spots of each labelled cell, in the order of the cells.

    Parameters
    ----------
    noise
        The SD of the background. A cell's own is used where that is greater.
    objects
        ``Objects(labels)``, if the caller has it already.
    """
    objects = objects or Objects(labels)
    scales = choose_scales(diameter, spacing, settings)
    if not len(objects):
        return NO_SPOTS
    if len(stack) == 1 and len(objects) > 1:
        return _search(stack, labels, objects, scales, noise, spacing, settings.threshold)
    # A stack is filtered cell by cell, so that no copy of the whole is made.
    found, margin = [], _find_margin(scales)
    for cell, top, left, bottom, right in zip(objects.ids, *objects.boxes, strict=True):
        top, left = max(top - margin, 0), max(left - margin, 0)
        box = np.s_[..., top : bottom + margin, left : right + margin]
        own = np.where(labels[box] == cell, cell, 0).astype(np.int32)
        spots = _search(stack[box], own, Objects(own), scales, noise, spacing, settings.threshold)
        found.append(spots._replace(y=spots.y + top, x=spots.x + left))
    return join_spots(found)


def measure_spots(stack: Stack, labels: Labels, places: Indices, sigma: float) -> Spots:
    """Fit a Gaussian of about this SD at each of ``places``, which are rows of (plane, y, x)."""
    return _fit(stack, labels, places, sigma)[0]


def _find_margin(scales: Sequence[float]) -> int:
    return math.ceil((3 + _CIRCLES[-1]) * scales[-1]) + 2


def _search(
    stack: Stack,
    labels: Labels,
    objects: Objects,
    scales: Sequence[float],
    noise: float,
    spacing: Spacing,
    threshold: float,
) -> Spots:
    around = Closeups(objects, _find_margin(scales))
    planes = np.array([around.cut(plane) for plane in stack], np.float32)
    pixels, bounds = around.pixels, np.append(0, objects.area.cumsum())
    brightest = int(planes.reshape(len(planes), -1).take(pixels[::3], axis=1).sum(axis=1).argmax())
    (level,) = objects.find_quantiles(around.pick(planes[brightest]), 0.5)
    # Shot noise makes a bright cell noisier than the background.
    grain = around.pick(np.asarray(cv2.Laplacian(planes[brightest], -1, borderType=_MIRROR)))
    cell_noise = np.fmax(noise, _measure_spread(grain, np.isfinite(grain), bounds) / math.sqrt(20))
    owners = around.cut(labels)
    inside = find_cores(owners, 1) & (owners > 0)
    depth = around.pick(cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3))

    planes, gain = _blur_in_depth(planes, scales[0], spacing)
    smooth, bend = np.empty((2, *planes.shape), np.float32)
    found, strengths = NO_SPOTS, np.empty(0)
    for sigma in scales:
        filters = _make_filters(sigma)
        for plane, blurred, bent in zip(planes, smooth, bend, strict=True):
            cv2.sepFilter2D(plane, -1, filters.row, filters.row, blurred, borderType=_MIRROR)
            cv2.Laplacian(blurred, -1, bent, scale=-(sigma**2), borderType=_MIRROR)
        chance = cell_noise * gain * filters.gain
        # The expected number of noise's peaks above u SDs is about 0.4 exp(-u²/2) for each σ².
        trials = 0.4 * _CELLS_PER_FALSE_SPOT * objects.area * len(planes) * (gain / sigma) ** 2
        spread = _measure_spread(around.pick(bend[brightest]), depth > 3 * sigma, bounds)
        mottling = np.sqrt(np.maximum(spread**2 - 2 * chance**2 - (_EVEN * level) ** 2, 0))
        least = np.maximum(chance * np.sqrt(2 * np.log(trials + 1)), _VISIBLE * gain * noise)
        least = threshold * np.maximum(least, _find_limit(mottling, level))
        peaks = _list_peaks(smooth, bend, pixels, bounds, least, chance, filters.circles)
        z, at = peaks[:, :2].T.astype(np.intp)
        if not at.size:
            continue
        strength, owner = bend.reshape(len(planes), -1)[z, pixels[at]], objects.owner[at]
        is_alone = _tell_from_ridges(peaks[:, 2], strength, owner)
        is_alone &= strength - _EDGE * level[owner] * (depth[at] < 3 * sigma) > least[owner]
        z, at, strength, owner = (values[is_alone] for values in (z, at, strength, owner))
        places = np.column_stack([z, *np.divmod(objects.pixels[at], objects.shape[1])])
        spots, surroundings, is_plausible = _fit(stack, labels, places, sigma)
        is_plausible &= strength > threshold * _find_limit(mottling[owner], surroundings)
        # A coarse filter sees the finer spots again, and a cluster of them as one.
        apart = np.hypot(spots.y[:, None] - found.y, spots.x[:, None] - found.x) > 2 * sigma
        is_plausible &= (apart | (abs(z[:, None] - found.z) > 2)).all(axis=1)
        found = join_spots([found, spots.select(is_plausible)])
        strengths = np.append(strengths, strength[is_plausible])
    owner, strongest = objects.ids.searchsorted(found.cell), np.zeros(len(objects))
    np.maximum.at(strongest, owner, strengths)
    kept = np.flatnonzero(strengths >= min(threshold * _OF_STRONGEST, 1) * strongest[owner])
    return found.select(kept[owner[kept].argsort(kind="stable")])


def _find_limit(mottling: Vector, brightness: Vector) -> Vector:
    least = np.maximum(_MOTTLINGS * mottling, _CONTRAST * brightness)
    return np.asarray(np.minimum(least, _SURE_CONTRAST * brightness))


def _tell_from_ridges(fall: Vector, strength: Vector, owner: Indices) -> Mask:
    """Mark the peaks that are spots. The test is stricter among tubules, whose knots look alike."""
    is_alone = fall > _FALL
    ridges, others = (np.bincount(owner, strength**2 * one) for one in (~is_alone, is_alone))
    return np.asarray(fall > np.where(ridges > others, _FALL_AMONG_RIDGES, _FALL)[owner])


class _Filters(NamedTuple):
    """What belongs to one size of filter.

    Attributes
    ----------
    row
        The Gaussian, in one dimension.
    gain
        The SD of the bend that white noise of SD 1 gives.
    circles
        For each of `_CIRCLES` and each direction, the steps down and right.
    window
        The steps down and right to a spot's pixels, and after those to its surroundings.
    weights
        Turn a spot's pixels into its smoothed height, its bend, its slopes down and right, its
        middle pixel and the mean of that pixel's neighbours.
    """

    row: Image
    gain: float
    circles: Indices
    window: Indices
    weights: Image


@lru_cache(32)
def _make_filters(sigma: float) -> _Filters:
    reach = math.ceil(3 * sigma)
    row = np.asarray(cv2.getGaussianKernel(2 * reach + 3, sigma), np.float32)
    # A step where the Gaussian is cut off would pass noise to the bend, so it ends at zero.
    row = row[1:-1] - row[0]
    row /= row.sum()
    bell = np.pad(row @ row.T, 1)
    bend = -(sigma**2) * cv2.Laplacian(bell, -1, borderType=cv2.BORDER_CONSTANT)
    down, right = np.mgrid[-reach - 1 : reach + 2, -reach - 1 : reach + 2]
    distance = np.hypot(down, right)
    slopes = bell * down / sigma**2, bell * right / sigma**2
    weights = np.array([bell, bend, *slopes, distance == 0, (distance == 1) / 4], np.float32)
    turns = np.exp(2j * np.pi * np.arange(_DIRECTIONS) / _DIRECTIONS)
    points = sigma * np.array([*_CIRCLES, 4.5])[:, None] * turns
    circles = np.rint(np.stack([points.imag, points.real], axis=-1)).astype(np.intp)
    window = np.vstack([np.column_stack([down.ravel(), right.ravel()]), *circles[-2:]])
    gain = float(np.linalg.norm(bend))
    return _Filters(row, gain, circles[:-1], window.T, weights.reshape(len(weights), -1))


def _blur_in_depth(planes: Stack, sigma: float, spacing: Spacing) -> tuple[Stack, float]:
    """Smooth as far as a point of light reaches. Also give the share of the noise that is left."""
    if len(planes) == 1:
        return planes, 1.0
    deep = _ELONGATION * sigma * spacing.x / spacing.z if spacing.x and spacing.z else 1
    steps = np.arange(len(planes))
    weights = np.exp(-0.5 * ((steps[:, None] - steps) / deep) ** 2).astype(np.float32)
    weights[weights < 0.01] = 0
    # The outer planes have fewer neighbours, and are scaled to have the same noise as the others.
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    gain = float(lengths.max() / weights.sum(axis=1).max())
    smooth = weights * (gain / lengths) @ planes.reshape(len(planes), -1)
    return smooth.reshape(planes.shape), gain


def _measure_spread(values: Image, wanted: Mask, bounds: Indices) -> Vector:
    """Each cell's robust SD of the wanted values, from their quartiles; 0 where there are few."""
    spread = np.zeros(len(bounds) - 1)
    for cell, (start, end) in enumerate(zip(bounds.tolist(), bounds[1:].tolist(), strict=False)):
        own = values[start:end][wanted[start:end]]
        if len(own) >= 40:
            own.sort()
            spread[cell] = (own[3 * len(own) // 4] - own[len(own) // 4]) / 1.349
    return spread


def _fit(stack: Stack, labels: Labels, places: Indices, sigma: float) -> tuple[Spots, Vector, Mask]:
    """Give the spots, the brightness around each, and whether its width is that of a spot."""
    filters, (z, y, x) = _make_filters(sigma), places.T
    rows = np.minimum(np.maximum(y[:, None] + filters.window[0], 0), stack.shape[1] - 1)
    columns = np.minimum(np.maximum(x[:, None] + filters.window[1], 0), stack.shape[2] - 1)
    own, ring = np.hsplit(stack[z[:, None], rows, columns], [filters.weights.shape[1]])
    surroundings = np.sort(ring, axis=1)[:, ring.shape[1] // 2]
    height, bend, down, right, middle, beside = filters.weights @ (own.T - surroundings)
    # Smoothed, a Gaussian of variance v has a bend of 2σ²/v times its height. On a grid of
    # pixels, v seems a quarter greater.
    bend = np.maximum(bend, np.finfo(np.float32).eps * abs(height) + 1e-30).astype(np.float64)
    variance = 2 * sigma**2 * height / bend - 0.25
    is_plausible = (variance < (1 + _WIDEST**2) * sigma**2) & (beside > _NARROWEST * middle)
    variance = np.minimum(np.maximum(variance, sigma**2 + 0.25), (1 + _WIDEST**2) * sigma**2)
    down, right = np.minimum(np.maximum(2 * sigma**2 * np.array([down, right]) / bend, -0.49), 0.49)
    size = _WIDTH_PER_SD * np.sqrt(variance - sigma**2)
    intensity = 2 * np.pi * variance * np.maximum(height, 0)
    return Spots(labels[y, x], z, y + down, x + right, size, intensity), surroundings, is_plausible


@kernel
def _list_peaks(
    smooth: Stack,
    bend: Stack,
    pixels: Indices,
    bounds: Indices,
    least: Vector,
    chance: Vector,
    circles: Indices,
) -> Matrix:
    """Give each high peak of the bend: its plane, its place in ``pixels``, and how far it falls.

    The fall is the least share of the peak that is lost in any direction; 0 for a peak on a slope.
    """
    planes, rows, columns = bend.shape
    peaks, count = np.empty((planes * len(pixels), 3)), 0
    paths = np.empty(circles.shape[:2])
    for z in range(planes):
        flat = bend[z].reshape(rows * columns)
        for cell in range(len(least)):
            limit = np.float32(least[cell])
            for at in range(bounds[cell], bounds[cell + 1]):
                peak = flat[np.uintp(pixels[np.uintp(at)])]
                if peak <= limit:
                    continue
                y, x = divmod(pixels[at], columns)
                if not (0 < y < rows - 1 and 0 < x < columns - 1 and _is_highest(bend, z, y, x)):
                    continue
                fall = 0.0
                if _is_level(smooth[z], y, x, peak):
                    ridge = _follow_ridge(bend[z], y, x, circles, paths)
                    fall = 1 - (ridge - _FALL_IN_NOISE * chance[cell]) / peak
                peaks[count, 0], peaks[count, 1], peaks[count, 2] = z, at, fall
                count += 1
    return peaks[:count]


@inlined
def _is_highest(bend: Stack, z: int, y: int, x: int) -> bool:
    """Whether no neighbour is higher. Of two that are equal, the first counts."""
    is_earlier = True
    for k in range(max(z - 1, 0), min(z + 2, len(bend))):
        for j in range(y - 1, y + 2):
            for i in range(x - 1, x + 2):
                is_earlier &= (k != z) | (j != y) | (i != x)
                if bend[k, j, i] > bend[z, y, x] or (is_earlier and bend[k, j, i] == bend[z, y, x]):
                    return False
    return True


@inlined
def _follow_ridge(bend: Image, y: int, x: int, circles: Indices, paths: Matrix) -> float:
    """The lowest bend on the highest path outwards, which may turn a little at each circle."""
    for k in range(len(circles)):
        for way in range(_DIRECTIONS):
            j = min(max(y + circles[k, way, 0], 0), bend.shape[0] - 1)
            i = min(max(x + circles[k, way, 1], 0), bend.shape[1] - 1)
            paths[k, way] = bend[j, i]
            if k:
                before = max(paths[k - 1, way - 1], paths[k - 1, (way + 1) % _DIRECTIONS])
                paths[k, way] = min(paths[k, way], max(before, paths[k - 1, way]))
    highest = paths[-1, 0]
    for way in range(_DIRECTIONS):
        highest = max(highest, paths[-1, way])
    return float(highest)


@inlined
def _is_level(plane: Image, y: int, x: int, peak: float) -> bool:
    left, right, above, below = plane[y, x - 1], plane[y, x + 1], plane[y - 1, x], plane[y + 1, x]
    slope = math.hypot(right - left, below - above) / 2
    # The peak is σ² times the curvature, so this compares σ times the slope with the peak.
    return bool(slope**2 <= _SLOPE**2 * peak * (4 * plane[y, x] - left - right - above - below))
