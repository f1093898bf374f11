"""How the protein and a marker lie on each other in each cell.

Two channels that both glow through a cell correlate for that reason alone, and noise makes a dim
cell correlate less. So ``colocalization`` is the correlation of the channels' patterns, which are
what is left when the glow is taken away, and its variances are net of the noise.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Labels, Mask, Matrix, Vector
from napari_plast.compiled import kernel
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.filters import dilate
from napari_plast.imaging.objects import Objects

# A pattern is the image blurred by `_FINE` less the image blurred by `_COARSE`, both SDs as shares
# of the cell diameter. The fine blur also tolerates a marker that is slightly misaligned.
_FINE = 0.05
_COARSE = 0.25
# Wider cells are subsampled to about this many pixels across, which loses nothing after the blur.
_DIAMETER = 30
# A cell has a pattern only if the pattern's SD exceeds this share of the cell's brightness ...
_EVEN = 0.03
# ... and this share of its noise's SD.
_CLEAR = 0.7
# A channel is dark where nothing in the cell reaches this many SDs of the background's noise.
_DARK = 1.5
# Spots that are this share of the diameter apart are one.
_SAME_SPOT = 0.07
# Six planes of a cell are blurred together: the two channels, the noise of each, and two shapes
# that an even glow can have.
_CHANNELS, _NOISES, _GLOWS = slice(0, 2), slice(2, 4), slice(4, 6)


class Overlaps(NamedTuple):
    """Each cell's measures, which the guide describes. NaN stands for what a cell does not show."""

    colocalization: Vector
    marker_enrichment: Vector
    marker_share: Vector
    marker_area: Vector
    spots_on_marker: Vector
    pearson: Vector
    manders_m1: Vector
    manders_m2: Vector
    manders_tm1: Vector
    manders_tm2: Vector
    signal_threshold: Vector
    marker_threshold: Vector
    marker_brightness: Vector
    marker_slope: Vector


def measure_overlaps(
    signal: Image,
    marker: Image,
    labels: Labels,
    diameter: float,
    noise: tuple[float, float] = (0, 0),
    spots: Mask | None = None,
    objects: Objects | None = None,
    marker_spots: Mask | None = None,
) -> Overlaps:
    """Measure each labelled cell, by rising id, in two channels less their backgrounds.

    Parameters
    ----------
    noise
        The SD of each channel's background.
    spots, marker_spots
        The centres of the protein's spots, and of the marker's.
    objects
        ``Objects(labels)``, if the caller has it already.
    """
    objects = objects or Objects(labels)
    pixels = np.array([objects.pick(signal), objects.pick(marker)], np.float32)
    means = objects.mean(pixels)
    products, levels = np.zeros((len(objects), 6, 6)), np.zeros((2, 2, len(objects)))
    region = np.zeros(pixels.shape[1], np.bool_)
    for at, (top, left, bottom, right) in enumerate(np.column_stack(objects.boxes).tolist()):
        inside = labels[top:bottom, left:right] == objects.ids[at]
        own = slice(objects.starts[at], objects.starts[at] + objects.area[at])
        smooth = _find_patterns(pixels[:, own] - means[:, [at]], inside, diameter, products[at])
        ordered = np.sort(smooth)
        levels[..., at] = ordered[:, [ordered.shape[1] // 4, -1]]
        region[own] = smooth[1] > levels[1, :, at].sum() / 2
    # A threshold lies halfway from a cell's dim parts to its brightest.
    thresholds, peaks = means + levels.mean(axis=1), means + levels[:, 1]
    noises = np.array(noise)[:, None]
    is_lit, brightness = peaks > _DARK * noises, remove_noise_floor(means, noises)

    with np.errstate(divide="ignore", invalid="ignore"):
        variance, error, covariance = _remove_glow(products)
        least = np.maximum((_EVEN * brightness) ** 2, _CLEAR**2 * error)
        has_pattern = is_lit & (variance > least)
        # The variance has a floor, so that an even protein scores near 0 and not a random value.
        colocalization = covariance / np.sqrt(np.maximum(variance, least).prod(axis=0))
        area = objects.mean(region)
        on = objects.mean(pixels[0] * region) / area
        on, off = remove_noise_floor(np.array([on, (means[0] - on * area) / (1 - area)]), noises[0])
        centres = np.zeros_like(region) if spots is None else objects.pick(spots)
        if marker_spots is not None:
            # The marker's brightest spots set its threshold, so its fainter ones are added to its
            # region.
            region |= objects.pick(dilate(marker_spots, max(1, round(_SAME_SPOT * diameter))))
        hits, chance = (
            objects.total(centres & region) / objects.total(centres),
            objects.mean(region),
        )
        on_marker = np.array(
            [
                np.clip(colocalization, -1, 1),
                on / off,
                on * area / (on * area + off * (1 - area)),
                area,
                (hits - chance) / (1 - chance),
            ]
        )
        on_marker[:, ~(is_lit[0] & has_pattern[1])] = np.nan
        slope = np.where(has_pattern[0], covariance / variance[0], np.nan)
    classic = measure_classic(pixels, objects.area, thresholds)
    return Overlaps._make([*on_marker, *classic, *thresholds, brightness[1], slope])


def measure_classic(pixels: Image, counts: NDArray[np.intp], thresholds: Matrix) -> Matrix:
    """Give Pearson's r and Manders' M1, M2, tM1 and tM2 as Coloc 2 defines them, a row for each.

    ``pixels`` has a row for each of two channels, with the cells' pixels end to end.
    """
    found = np.empty((5, len(counts)))
    _sum_classic(pixels, counts, np.ascontiguousarray(thresholds, np.float64), found)
    return found


@kernel
def _sum_classic(pixels: Image, counts: NDArray[np.intp], limits: Matrix, found: Matrix) -> None:
    end = 0
    for cell, count in enumerate(counts):
        end += count
        sum_a = sum_b = aa = ab = bb = m1 = m2 = tm1 = tm2 = 0.0
        for at in range(end - count, end):
            a, b = np.float64(pixels[0, at]), np.float64(pixels[1, at])
            sum_a, sum_b, aa, ab, bb = sum_a + a, sum_b + b, aa + a * a, ab + a * b, bb + b * b
            m1 += a * (b > 0)
            m2 += b * (a > 0)
            tm1 += a * ((b > 0) & (b >= limits[1, cell]))
            tm2 += b * ((a > 0) & (a >= limits[0, cell]))
        spread = (count * aa - sum_a**2) * (count * bb - sum_b**2)
        found[0, cell] = (count * ab - sum_a * sum_b) / math.sqrt(spread) if spread > 0 else np.nan
        found[1, cell], found[2, cell] = m1 / sum_a, m2 / sum_b
        found[3, cell], found[4, cell] = tm1 / sum_a, tm2 / sum_b


def _find_patterns(pixels: Matrix, inside: Mask, diameter: float, products: Matrix) -> Image:
    """Fill in the covariances of one cell's planes' detail. Give its two channels smoothed.

    Each blur takes the cell's own pixels alone, so neighbours and background have no part in it.
    """
    step, (rows, columns) = max(1, int(diameter / _DIAMETER)), inside.shape
    framed = cv2.copyMakeBorder(inside.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    depth = np.asarray(cv2.distanceTransform(framed, cv2.DIST_L2, 3), np.float32)
    planes = np.zeros((rows, 7, columns), np.float32)
    _lay_out(np.ascontiguousarray(pixels), depth, _shape_glows(diameter), planes)
    fine = _blur(planes, _FINE * diameter, step)
    coarse = _blur(fine[::2, :, ::2], _COARSE * diameter / (2 * step), 1)
    smooth = np.empty(pixels.shape, np.float32)
    _sum_products(fine, coarse, inside, step, smooth, products)
    return smooth


@lru_cache(16)
def _shape_glows(diameter: float) -> Image:
    """Give two shapes of an even glow, by distance from the outline in quarter pixels.

    One dims as a ball gets thinner, and the other only at the cell's blurred edge.
    """
    depth = np.maximum(np.arange(int(2 * diameter) + 3) / 4 - 0.5, 0) / diameter
    ball = np.sqrt(1 - np.maximum(1 - 2 * depth, 0) ** 2)
    return np.array([ball, 1 - np.exp(-depth / _FINE)], np.float32)


@kernel
def _lay_out(pixels: Matrix, depth: Image, glows: Image, planes: Image) -> None:
    at = 0
    for y in range(planes.shape[0]):
        for x in range(planes.shape[2]):
            if depth[y + 1, x + 1] > 0:
                deep = min(int(4 * depth[y + 1, x + 1]), glows.shape[1] - 1)
                planes[y, 0, x] = 1
                for k in range(2):
                    planes[y, 1 + k, x] = pixels[k, at]
                    # Flipping the sign in a chequerboard leaves white noise as it was, while any
                    # real pattern then cancels out in the blur. So this plane measures the noise.
                    planes[y, 3 + k, x] = pixels[k, at] * (1 - 2 * ((x + y) & 1))
                    planes[y, 5 + k, x] = glows[k, deep]
                at += 1


def _blur(planes: Image, sigma: float, step: int) -> Image:
    """Blur rows × planes × columns, and keep one pixel in ``step`` each way."""
    rows, count, columns = planes.shape
    down, across = _make_blur(rows, sigma, step), _make_blur(columns, sigma, step)
    blurred = (down @ planes.reshape(rows, -1)).reshape(-1, columns) @ across.T
    return blurred.reshape(len(down), count, len(across))


@lru_cache(1024)
def _make_blur(length: int, sigma: float, step: int) -> Image:
    """The matrix that blurs a row. On a crop of one cell, that is faster than a filter."""
    apart = np.arange(0, length, step)[:, None] + (step - 1) / 2 - np.arange(length)
    return np.exp(-0.5 * np.minimum((apart / sigma) ** 2, 30)).astype(np.float32)


@kernel
def _sum_products(
    fine: Image, coarse: Image, inside: Mask, step: int, smooth: Image, products: Matrix
) -> None:
    at, count, detail, sums = 0, 0, np.zeros(6), np.zeros(6)
    for y in range(inside.shape[0]):
        row = y // step
        for x in range(inside.shape[1]):
            if not inside[y, x]:
                continue
            column = x // step if step > 1 else x
            share = 1 / fine[row, 0, column]
            smooth[0, at] = fine[row, 1, column] * share
            smooth[1, at] = fine[row, 2, column] * share
            at += 1
            # The detail is smooth, so summing every other pixel of it is enough.
            if (row | column) & 1 or y > row * step or x > column * step:
                continue
            around = coarse[row // 2, :, column // 2]
            count += 1
            for k in range(6):
                detail[k] = fine[row, k + 1, column] * share - around[k + 1] / around[0]
                sums[k] += detail[k]
                for j in range(k + 1):
                    products[k, j] += detail[k] * detail[j]
    for k in range(6):
        for j in range(k + 1):
            products[k, j] = products[j, k] = (products[k, j] - sums[k] * sums[j] / count) / count


def _remove_glow(products: Matrix) -> tuple[Matrix, Matrix, Vector]:
    """Give the patterns' variances net of noise, the noise's variances, and their covariance.

    The two shapes of glow are fitted by least squares and subtracted. Neither may get a negative
    weight, since their difference looks like a membrane and would remove a real pattern.
    """
    (one, both), (_, other) = products[:, _GLOWS, _GLOWS].T
    first, second = products[:, _CHANNELS, _GLOWS].T
    shares = np.array([first * other - second * both, second * one - first * both])
    shares /= one * other - both**2
    is_first = first / np.sqrt(one) > second / np.sqrt(other)
    alone = np.fmax([is_first * first / one, ~is_first * second / other], 0)
    taken = np.zeros((len(products), 2, 6))
    taken[..., _CHANNELS] = np.eye(2)
    taken[..., _GLOWS] = -np.where((shares >= 0).all(axis=0), shares, alone).T
    left = taken @ products @ taken.transpose(0, 2, 1)
    error = products.diagonal(axis1=1, axis2=2).T[_NOISES]
    return left.diagonal(axis1=1, axis2=2).T - error, error, left[:, 0, 1]
