"""Chen's 245 features of a cell, and the 86 of a field that need no outlines."""

import cv2
import numpy as np

from napari_plast.arrays import Image, Matrix
from napari_plast.features import chen_objects, chen_texture, columns
from napari_plast.features.filters import Plane, estimate_noise, remove_noise
from napari_plast.features.patches import STANDARD_DIAMETER, Patches
from napari_plast.imaging.filters import blur, find_local_maximum, make_disc
from napari_plast.quantiles import find_quantile

_PATCH_RADIUS = 17
_MOST_PATCHES = 48
# Spots dimmer than this share of the bright ones are haze, or cells out of focus.
_DIMMEST_PATCH = 0.25


def measure_chen(patches: Patches) -> Plane:
    """Give the columns of `columns.CHEN`."""
    return np.array(
        [*map(describe_cell, patches.split(patches.signal), patches.split(patches.dna))]
    )


def describe_cell(signal: Plane, dna: Plane) -> Plane:
    """Describe one cell, whose images are zero outside it and along their border."""
    signal = signal / signal.sum()
    found = chen_objects.threshold(signal)
    aligned = chen_texture.align(signal)
    return np.concatenate(
        [
            chen_objects.describe_skeletons(signal, found),
            chen_objects.describe_objects(signal, found),
            chen_objects.describe_dna(signal, found, dna),
            chen_objects.describe_hull(found),
            chen_texture.describe_zernike(signal * found),
            chen_texture.describe_haralick(signal),
            chen_objects.describe_edges(signal, found),
            chen_texture.describe_wavelets(aligned),
            chen_texture.describe_gabor(aligned),
            *(chen_texture.describe_haralick(signal, shrink) for shrink in columns.SHRINKS),
        ]
    )


def measure_foreground(signal: Image, diameter: float, denoise: bool) -> Matrix:
    """Give `columns.FIELD` as one row, or no row if the field is blank.

    Each is the mean over discs of one cell's size on the foreground, so that neither the size of
    the image nor the number of cells counts.
    """
    zoom = STANDARD_DIAMETER / diameter
    size = [max(round(side * zoom), 1) for side in signal.shape[::-1]]
    signal = np.asarray(cv2.resize(signal, size, interpolation=cv2.INTER_AREA), np.float32)
    disc = np.pad(make_disc(_PATCH_RADIUS), 1).astype(bool)
    padded = np.pad(signal.astype(np.float64), _PATCH_RADIUS + 1)
    rows = []
    for y, x in _find_foreground(signal):
        patch = padded[y : y + len(disc), x : x + len(disc)] * disc
        if denoise:
            remove_noise(patch, disc, estimate_noise(patch, disc))
        if patch.any():
            rows.append(_describe_patch(patch))
    if not rows:
        return np.empty((0, len(columns.FIELD)), np.float32)
    return np.asarray(np.ma.masked_invalid(rows).mean(axis=0).filled(np.nan), np.float32)[None]


def _find_foreground(signal: Image) -> np.ndarray:
    """The centres of bright, cell-sized spots, spread evenly over their range of brightness."""
    smooth = blur(signal, STANDARD_DIAMETER / 6)
    is_peak = smooth == find_local_maximum(smooth, round(STANDARD_DIAMETER / 3))
    # Smoothed noise stays under twice its own tenth percentile, so higher peaks are cells.
    centres = np.argwhere(is_peak & (smooth > 2 * find_quantile(smooth, 0.1)))
    whole = (centres >= _PATCH_RADIUS) & (centres < np.subtract(signal.shape, _PATCH_RADIUS))
    centres = centres[whole.all(axis=1)] if whole.all(axis=1).any() else centres
    if not len(centres):
        return centres
    heights = smooth[tuple(centres.T)]
    bright = np.quantile(heights, 0.5, weights=heights, method="inverted_cdf")
    order = np.argsort(-heights, kind="stable")[: np.sum(heights >= _DIMMEST_PATCH * bright)]
    return centres[order[np.linspace(0, len(order) - 1, min(len(order), _MOST_PATCHES), dtype=int)]]


def _describe_patch(patch: Plane) -> Plane:
    found = chen_objects.threshold(patch)
    return np.concatenate(
        [
            chen_texture.describe_gabor(chen_texture.align(patch)),
            chen_texture.describe_haralick(patch),
            chen_objects.describe_objects(patch, found)[3:6],
            chen_objects.describe_edges(patch, found),
            chen_objects.describe_skeletons(patch, found),
        ]
    )
