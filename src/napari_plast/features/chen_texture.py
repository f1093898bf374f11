"""Chen's features of grey values: Zernike, Haralick, wavelet and Gabor."""

import math
from functools import cache

import cv2
import numpy as np
import pywt
from numpy.typing import NDArray
from scipy import fft

from napari_plast.compiled import kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.haralick import describe_pairs

ZERNIKE_RADIUS = 15
GREY_LEVELS = 128
# The side of the square on which a cell is centred and turned; it holds a mother and her bud.
ALIGNED_SIDE = 64


def describe_zernike(image: Plane) -> Plane:
    """Give the magnitudes of `columns.ZERNIKE_ORDERS`, about the image's centre of light."""
    y, x = np.nonzero(image)
    weights = image[y, x]
    places = x + 1j * y
    places = (places - np.average(places, weights=weights)) / ZERNIKE_RADIUS
    inside = np.abs(places) <= 1
    places, weights = places[inside], weights[inside]
    powers = np.vander(np.abs(places), 13, increasing=True)
    turns = np.vander(np.exp(-1j * np.angle(places)), 13, increasing=True)
    sums = (powers * weights[:, None]).T @ turns / (weights.sum() or 1)
    repetitions = [m for _, m in columns.ZERNIKE_ORDERS]
    return np.asarray(np.abs((_list_radial_terms() * sums[:, repetitions].T).sum(axis=1)))


def describe_haralick(image: Plane, shrink: int = 1) -> Plane:
    """Give `columns.HARALICK` as the mean of four directions, leaving out zero pixels."""
    if shrink > 1:
        size = [max(round(side / shrink), 1) for side in image.shape[::-1]]
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.float64)
    return _average_directions(np.rint(image * ((GREY_LEVELS - 1) / image.max())).astype(np.int64))


def align(image: Plane) -> Plane:
    """Centre the light on a square, its long axis level and its longer tails right and down."""
    moments = cv2.moments(image)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    angle = math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"]) / 2
    turn = cv2.getRotationMatrix2D(centre.tolist(), math.degrees(angle), 1)
    turn[:, 2] += (ALIGNED_SIDE - 1) / 2 - centre
    aligned = np.asarray(cv2.warpAffine(image, turn, (ALIGNED_SIDE,) * 2), np.float64)
    skews = cv2.moments(aligned)
    return aligned[:: -1 if skews["mu03"] < 0 else 1, :: -1 if skews["mu30"] < 0 else 1]


def describe_wavelets(aligned: Plane) -> list[float]:
    """Give the norms of ten levels of horizontal, vertical and diagonal detail, coarsest first."""
    norms: list[float] = []
    for _ in range(columns.WAVELET_LEVELS):
        aligned, details = pywt.dwt2(aligned, "db4")
        norms[:0] = [float(np.linalg.norm(detail)) for detail in details]
    return norms


def describe_gabor(aligned: Plane) -> Plane:
    """Give the mean and SD of the response's magnitude for each wavelength and direction."""
    spectrum = fft.fft2((aligned / (aligned.max() or 1)).astype(np.float32))
    responses = np.abs(fft.ifft2(spectrum * _make_gabor_bank(), overwrite_x=True))
    return np.c_[responses.mean(axis=(1, 2)), responses.std(axis=(1, 2))].ravel().astype(float)  # type: ignore[no-any-return]


@cache
def _list_radial_terms() -> Plane:
    """For each order, the factor of each power of the radius, with the usual (n + 1) / pi."""
    terms = np.zeros((len(columns.ZERNIKE_ORDERS), 13))
    for row, (n, m) in enumerate(columns.ZERNIKE_ORDERS):
        for s in range((n - m) // 2 + 1):
            ways = math.comb(n - s, s) * math.comb(n - 2 * s, (n - m) // 2 - s)
            terms[row, n - 2 * s] = (-1) ** s * ways * (n + 1) / math.pi
    return terms


@cache
def _make_gabor_bank() -> NDArray[np.float32]:
    """Gaussians in the frequency plane, about an octave wide, that pass no constant."""
    down, across = np.meshgrid(*[fft.fftfreq(ALIGNED_SIDE)] * 2, indexing="ij")
    bank = []
    for wavelength in columns.GABOR_WAVELENGTHS:
        for angle in np.radians(columns.GABOR_ANGLES):
            along, aside = across * wavelength - np.cos(angle), down * wavelength - np.sin(angle)
            bank.append(np.exp(-(along**2 + aside**2) / (2 * 0.26**2)))
            bank[-1][0, 0] = 0
    return np.array(bank, np.float32)


@kernel
def _average_directions(grey: NDArray[np.int64]) -> Plane:
    height, width = grey.shape
    total, directions = np.zeros(13), 0
    slots = np.zeros((GREY_LEVELS, GREY_LEVELS), np.int64)
    first, second = np.zeros(grey.size, np.uint8), np.zeros(grey.size, np.uint8)
    statistics, spare = np.zeros(13), np.zeros(4 * GREY_LEVELS)
    for dy, dx in ((0, 1), (1, 1), (1, 0), (1, -1)):
        counts, found = np.zeros(grey.size), 0
        for y in range(height - dy):
            for x in range(max(-dx, 0), width - max(dx, 0)):
                a, b = min(grey[y, x], grey[y + dy, x + dx]), max(grey[y, x], grey[y + dy, x + dx])
                if a > 0:
                    if slots[a, b] == 0:
                        first[found], second[found] = a, b
                        found += 1
                        slots[a, b] = found
                    counts[slots[a, b] - 1] += 1
        for pair in range(found):
            slots[first[pair], second[pair]] = 0
        if found:
            describe_pairs(first, second, counts[:found], spare, statistics)
            directions += 1
            for k in range(13):
                total[k] += statistics[k]
    for k in range(13):
        total[k] /= directions
    return total
