"""How the protein and a marker lie on each other in one cell."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Mask, Matrix, Vector
from napari_plast.features.natural_set import remove_noise_floor

# A pattern is the detail between these two SDs, as shares of the cell's diameter. The first also
# forgives a marker that lies a little off.
_FINE = 0.05
_COARSE = 0.25
# Wider cells are binned down to about this many pixels, which loses none of that detail.
_DIAMETER = 30
# A pattern must vary by this share of the cell's brightness, which an even cell's does not, ...
_EVEN = 0.03
# ... and by this many times as much as its noise.
_CLEAR = 0.7
# A channel is dark where nothing in the cell reaches this many SDs of the background's noise.
_DARK = 1.5


class Overlap(NamedTuple):
    """One cell's measures, which the guide describes. NaN stands for what a cell does not show."""

    colocalization: float
    marker_enrichment: float
    marker_share: float
    marker_area: float
    spots_on_marker: float
    pearson: float
    manders_m1: float
    manders_m2: float
    manders_tm1: float
    manders_tm2: float
    signal_threshold: float
    marker_threshold: float
    marker_brightness: float
    marker_slope: float


def measure_pearson(signal: NDArray[Any], marker: NDArray[Any]) -> float:
    """Pearson's r of some pixels; NaN if either channel is flat."""
    one, other = (values - values.mean(dtype=np.float64) for values in (signal, marker))
    return _divide(one @ other, math.sqrt((one @ one) * (other @ other)))


def measure_manders(own: NDArray[Any], other: NDArray[Any], threshold: float = 0) -> float:
    """The share of one channel that lies where the other is above 0 and at its threshold or above.

    That is Coloc 2's tM1, and with no threshold its M1.
    """
    on_other = other >= threshold if threshold > 0 else other > 0
    return _divide(own[on_other].sum(dtype=np.float64), own.sum(dtype=np.float64))


def measure_overlap(
    signal: Image,
    marker: Image,
    inside: Mask,
    diameter: float,
    noise: tuple[float, float] = (0, 0),
    spots: Mask | None = None,
) -> Overlap:
    """Measure one cell, in crops of its two channels less their backgrounds.

    Parameters
    ----------
    noise
        The SD of each channel's background.
    spots
        The centres of the protein's spots.
    """
    pixels = np.array([signal[inside], marker[inside]])
    smooth, variance, error, covariance = _find_patterns(signal, marker, inside, diameter)
    ordered = np.sort(smooth, axis=1)
    floor, top = ordered[:, ordered.shape[1] // 4], ordered[:, -1]
    thresholds = (floor + top) / 2
    mean = remove_noise_floor(pixels.mean(axis=1, dtype=np.float64), np.array(noise))
    is_lit = top > _DARK * np.array(noise)
    # Dividing by no less than this draws a cell with no pattern to 0, and not to anything at all.
    least = np.maximum((_EVEN * mean) ** 2, _CLEAR**2 * error)
    colocalization = enrichment = share = area = on_marker = math.nan
    if is_lit.all() and variance[1] > least[1]:
        colocalization = _divide(covariance, math.sqrt(np.maximum(variance, least).prod()))
        region = smooth[1] > thresholds[1]
        area = float(region.mean())
        means = np.array([pixels[0, part].mean() for part in (region, ~region)])
        on, off = remove_noise_floor(means, np.full(2, noise[0]))
        enrichment, share = _divide(on, off), _divide(on * area, on * area + off * (1 - area))
        if spots is not None and (hits := region[spots[inside]]).size:
            on_marker = (hits.mean() - area) / (1 - area)
    return Overlap(
        float(np.clip(colocalization, -1, 1)),
        enrichment,
        share,
        area,
        on_marker,
        measure_pearson(*pixels),
        measure_manders(pixels[0], pixels[1]),
        measure_manders(pixels[1], pixels[0]),
        measure_manders(pixels[0], pixels[1], thresholds[1]),
        measure_manders(pixels[1], pixels[0], thresholds[0]),
        thresholds[0],
        thresholds[1],
        mean[1],
        _divide(covariance, variance[0]) if is_lit[0] and variance[0] > least[0] else math.nan,
    )


def _find_patterns(
    signal: Image, marker: Image, inside: Mask, diameter: float
) -> tuple[Matrix, Vector, Vector, float]:
    """Give both channels smoothed, their patterns' variances and noise's, and their covariance.

    The variances are net of the noise, so a dim cell correlates as well as a bright one.
    """
    step = max(1, int(diameter / _DIAMETER))
    stack = np.array([inside, signal * inside, marker * inside], np.float32)
    rows, columns = (_bin(length, step) for length in inside.shape)
    stack = rows @ stack @ columns.T if step > 1 else stack
    within = stack[0] > 0
    weights = stack[0][within].astype(np.float64) / stack[0].sum()

    def blur(planes: Image, share: float) -> Matrix:
        """Blur with the cell's own pixels alone. The first plane says how many those are."""
        down, across = (_make_blur(length, share * diameter / step) for length in within.shape)
        blurred = (down @ planes @ across)[:, within]
        return np.asarray(blurred[1:] / blurred[0], np.float64)

    # Turning the sign of every other pixel leaves the noise as it was, and blurs all else away.
    smooth = blur(stack, _FINE)
    grain = np.zeros_like(stack)
    grain[0], grain[1:, within] = stack[0], stack[1:, within] - smooth * stack[0][within]
    grain[1:, ::2] *= -1
    grain[1:, :, ::2] *= -1
    depth = cv2.distanceTransform(np.pad(within, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    depth = np.maximum(depth - 0.5, 0)
    inward = 1 - np.minimum(depth / (0.5 * diameter / step), 1)
    glows = [np.sqrt(1 - inward**2), 1 - np.exp(-depth / (_FINE * diameter / step))]
    stack = np.concatenate([stack, grain[1:], np.array(glows) * stack[0]], dtype=np.float32)
    detail = blur(stack, _FINE) - blur(stack, _COARSE)
    detail -= (detail @ weights)[:, None]
    products = (detail * weights) @ detail.T
    # Whatever glows through a cell is dimmer where the cell is thin, and at its blurred edge.
    taken = np.zeros((2, len(detail)))
    taken[[0, 1], [0, 1]] = 1
    for channel in (0, 1):
        taken[channel, 4:] = -_fit_glow(products[4:, 4:], products[4:, channel])
    covariances, error = taken @ products @ taken.T, products.diagonal()[2:4]
    if step > 1:
        spread = np.zeros((2, *within.shape))
        spread[:, within] = smooth
        y, x = inside.nonzero()
        smooth = spread[:, y // step, x // step]
    return smooth, covariances.diagonal() - error, error, float(covariances[0, 1])


def _fit_glow(products: Matrix, targets: Vector) -> Vector:
    """Least squares for two shapes, neither taken negatively: that would fit a membrane."""
    (one, both), (_, other) = products.tolist()
    first, second = targets.tolist()
    if (determinant := one * other - both**2) <= 0:
        return np.zeros(2)
    shares = np.array([first * other - second * both, second * one - first * both]) / determinant
    if shares.min() >= 0:
        return shares
    if first / math.sqrt(one) > second / math.sqrt(other):
        return np.array([max(first / one, 0), 0])
    return np.array([0, max(second / other, 0)])


@lru_cache(512)
def _make_blur(length: int, sigma: float) -> Image:
    """The matrix that blurs a row. On a crop of one cell, that is faster than a filter."""
    steps = np.arange(length) / sigma
    weights = np.exp(-0.5 * (steps[:, None] - steps) ** 2)
    return np.where(weights > 1e-4, weights, 0).astype(np.float32)


def _bin(length: int, step: int) -> Image:
    """The matrix that sums a row in blocks."""
    return (np.arange(length) // step == np.arange(-(-length // step))[:, None]).astype(np.float32)


def _divide(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator > 0 else math.nan
