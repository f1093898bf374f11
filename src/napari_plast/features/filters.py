"""Smoothing and noise removal that see only the pixels inside a mask."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Mask
from napari_plast.compiled import kernel

Plane = NDArray[np.float64]

# Detail coarser than the first Gaussian is kept whole; detail finer than the last is dropped.
NOISE_SIGMAS = (3.0, 1.3, 0.6)
# Between them, detail counts only where it exceeds this many standard deviations of its noise.
NOISE_LIMIT = 1.25
# Gaussians are cut at this many SDs.
_CUT = 2.5
_MARGIN = int(_CUT * max(NOISE_SIGMAS) + 0.5)


def _describe_scale(sigma: float, coarser: float | None) -> tuple[float, float, float]:
    """Give the SD, white noise's variance in its detail, and the true height of its Gaussian."""
    reach = int(_CUT * sigma + 0.5)
    peak = sum(math.exp(-0.5 * (tap / sigma) ** 2) for tap in range(-reach, reach + 1)) ** -2
    if coarser is None:
        return sigma, 0.0, peak
    fine, coarse = sigma**2, coarser**2
    return sigma, (1 / fine + 1 / coarse - 4 / (fine + coarse)) / (4 * math.pi), peak


_SCALES = tuple(map(_describe_scale, NOISE_SIGMAS, (None, *NOISE_SIGMAS)))


@kernel
def _blur(padded: Image, stride: int, sigma: float) -> Image:
    """Convolve rows that lie end to end with a Gaussian, and give them without those around them.

    There are `_MARGIN` empty rows above and below, and as many empty pixels after each row, so that
    each tap of either pass is one long vectorised loop. The Gaussian's height is 1.
    """
    size = len(padded) - 2 * _MARGIN * stride
    down, across = np.zeros(size + 2 * _MARGIN, np.float32), np.zeros(size, np.float32)
    for source, target, step in ((padded, down[_MARGIN:], stride), (down, across, 1)):
        for tap in range(int(_CUT * sigma + 0.5) + 1):
            before, after = source[(_MARGIN - tap) * step :], source[(_MARGIN + tap) * step :]
            weight = np.float32(math.exp(-0.5 * (tap / sigma) ** 2) if tap else 0.5)
            for i in range(size):
                target[i] += weight * (before[i] + after[i])
    return across


@kernel
def estimate_noise(image: NDArray[np.floating], mask: Mask) -> float:
    """Give the standard deviation of white noise, by Immerkaer's second differences."""
    total, count = 0.0, 0
    for y in range(image.shape[0] - 2):
        # The second difference downwards, and whether it lies inside, in the last three columns.
        left, middle, run = 0.0, 0.0, 0
        for x in range(image.shape[1]):
            right = image[y, x] - 2.0 * image[y + 1, x] + image[y + 2, x]
            run = (run + 1) * (mask[y, x] & mask[y + 1, x] & mask[y + 2, x])
            total += abs(left - 2 * middle + right) * (run > 2)
            count += run > 2
            left, middle = middle, right
    return math.sqrt(math.pi / 2) * total / (6 * count) if count else 0.0


@kernel
def remove_noise(image: Plane, mask: Mask, noise: float) -> None:
    """Keep, at each scale, the detail that stands out from the noise.

    A faint spot stays sharp while a noisy, even cell becomes flat, which no single blur does.
    ``image`` is zero outside the mask. It is changed in place, and nothing is left below zero.
    """
    height, width = image.shape
    stride = width + _MARGIN
    size = (height + 2 * _MARGIN) * stride
    light, inside = np.zeros(size, np.float32), np.zeros(size, np.float32)
    for y in range(height):
        for x in range(width):
            at = np.uintp((y + _MARGIN) * stride + x)
            light[at], inside[at] = image[y, x], mask[y, x]
    kept, coarser = np.zeros(height * stride, np.float32), np.zeros(height * stride, np.float32)
    for level in range(len(_SCALES)):
        sigma, gain, peak = _SCALES[level]
        sums, weights = _blur(light, stride, sigma), _blur(inside, stride, sigma)
        limit = np.float32((NOISE_LIMIT * noise) ** 2 * gain / peak)
        for i in range(len(kept)):
            smooth = sums[i] / weights[i]
            detail, coarser[i] = smooth - coarser[i], smooth
            strength = weights[i] * detail
            kept[i] += detail - limit / strength if detail * strength > limit else np.float32(0)
    for y in range(height):
        for x in range(width):
            image[y, x] = max(kept[np.uintp(y * stride + x)], 0.0) if mask[y, x] else 0.0
