"""Smoothing and noise removal that see only the pixels inside a mask."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Mask
from napari_plast.compiled import kernel

Plane = NDArray[np.float64]

# Detail finer than the first Gaussian is dropped; detail coarser than the last is kept whole.
NOISE_SIGMAS = (0.6, 1.3, 3.0)
# Between them, detail counts only where it exceeds this many standard deviations of its noise.
NOISE_LIMIT = 1.25


@kernel
def blur(image: Plane, sigma: float) -> Plane:
    """Convolve with a Gaussian cut at 2.5 sigma, taking zero beyond the image."""
    height, width = image.shape
    radius = int(2.5 * sigma + 0.5)
    taps = np.zeros(2 * radius + 1)
    total = 0.0
    for tap in range(len(taps)):
        taps[tap] = math.exp(-0.5 * ((tap - radius) / sigma) ** 2)
        total += taps[tap]
    # With a margin around the rows, each tap of either pass is one long vectorised loop.
    stride = width + radius
    size = height * stride
    padded = np.zeros(size + 2 * radius * stride)
    for y in range(height):
        row = padded[(y + radius) * stride :]
        for x in range(width):
            row[x] = image[y, x]
    down = np.zeros(size + 2 * radius)
    across = np.zeros(size)
    for source, target, step in ((padded, down[radius:], stride), (down, across, 1)):
        for tap in range(radius + 1):
            before, after = source[tap * step :], source[(2 * radius - tap) * step :]
            weight = taps[tap] / total / (2 if tap == radius else 1)
            for i in range(size):
                target[i] += weight * (before[i] + after[i])
    result = np.zeros((height, width))
    for y in range(height):
        row = across[y * stride :]
        for x in range(width):
            result[y, x] = row[x]
    return result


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
def remove_noise(image: Plane, mask: Mask, noise: float) -> Plane:
    """Keep, at each scale, the detail that stands out from the noise.

    A faint spot stays sharp while a noisy, even cell becomes flat, which no single blur does.
    ``image`` is zero outside the mask, and so is the result.
    """
    height, width = image.shape
    inside = np.zeros((height, width))
    for y in range(height):
        for x in range(width):
            inside[y, x] = mask[y, x]
    result = np.zeros((height, width))
    coarser = np.zeros((height, width))
    coarser_sigma = 0.0
    for level in range(len(NOISE_SIGMAS)):
        sigma = NOISE_SIGMAS[len(NOISE_SIGMAS) - 1 - level]
        sums, weights = blur(image, sigma), blur(inside, sigma)
        limit = 0.0
        if level > 0:
            # The variance of white noise after a difference of two Gaussians.
            fine, coarse = sigma * sigma, coarser_sigma * coarser_sigma
            gain = (1 / fine + 1 / coarse - 4 / (fine + coarse)) / (4 * math.pi)
            limit = (NOISE_LIMIT * noise) ** 2 * gain
        for y in range(height):
            for x in range(width):
                if mask[y, x]:
                    smooth = sums[y, x] / weights[y, x]
                    detail = smooth - coarser[y, x]
                    coarser[y, x] = smooth
                    if detail * detail * weights[y, x] > limit:
                        result[y, x] += detail - limit / (weights[y, x] * detail)
        coarser_sigma = sigma
    return result
