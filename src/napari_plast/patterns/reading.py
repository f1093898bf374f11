"""Reading the pattern of each cell of a field."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Matrix
from napari_plast.patterns.networks import run_classifier
from napari_plast.patterns.views import CROP, DIAMETER, Crops, cut_crops, gather, resample
from napari_plast.quantiles import interpolate_quantile

_FROM_MIDDLE = np.hypot(*(np.indices((CROP, CROP)) - (CROP - 1) / 2))
WITHIN_CELL = _FROM_MIDDLE < DIAMETER / 2


@dataclass(frozen=True, eq=False)
class Patterns:
    """What the classifier saw, a row per cell.

    Attributes
    ----------
    probabilities
        A column for each of `COMPARTMENTS`, and a last for `NOT_YEAST`.
    embedding
        Unit vectors, near each other for like patterns whatever their brightness and noise.
    """

    probabilities: Matrix
    embedding: Matrix


def cut_cells(image: Image, centres: Matrix, diameter: float) -> Crops:
    """Cut out a square around each (x, y), with cells brought to the networks' size."""
    zoom = DIAMETER / diameter
    return cut_crops(resample(image, zoom), (centres + 0.5) * zoom - 0.5)


def read_patterns(
    signal: Image,
    centres: Matrix,
    diameter: float,
    outlines: tuple[Labels, Labels] | None = None,
    nucleus: Image | None = None,
) -> Patterns:
    """Classify the cells at some centres (x, y).

    Parameters
    ----------
    diameter
        Of a typical mother cell, in pixels. It may be off by a quarter.
    outlines
        A label image, and each cell's label in it.
    nucleus
        A nuclear stain, aligned with the signal.
    """
    crops = np.zeros((len(centres), 3, CROP, CROP), np.float32)
    crops[:, 0] = _stretch(cut_cells(signal, centres, diameter))
    if outlines is not None:
        labels, own = outlines
        steps = (np.arange(CROP) - (CROP - 1) / 2) * diameter / DIAMETER
        x, y = np.rint(centres.T[..., None] + steps).astype(np.intp)
        crops[:, 1] = gather(labels, y, x) == own[:, None, None]
    if nucleus is not None:
        for crop, stain in zip(crops, cut_cells(nucleus, centres, diameter), strict=True):
            crop[2] = cv2.GaussianBlur(stain, (7, 7), DIAMETER / 20)
        crops[:, 2] = _outline_nuclei(_stretch(crops[:, 2]))
    return Patterns(*run_classifier(crops))


def _stretch(crops: Crops) -> Crops:
    above = crops - crops.min((1, 2), keepdims=True)
    return np.asarray(above / (above.max((1, 2), keepdims=True) + np.finfo(np.float32).tiny))


def _outline_nuclei(stain: Crops) -> Crops:
    """Keep what is over half as bright as a cell's nucleus; nothing, where that is no nucleus."""
    inside = stain.reshape(len(stain), CROP * CROP).compress(WITHIN_CELL.ravel(), axis=1)
    level = (interpolate_quantile(inside, 0.25) + inside.max(1)) / 2
    is_nucleus = (inside > level[:, None]).mean(1) < 0.4
    return np.asarray((stain > level[:, None, None]) & is_nucleus[:, None, None], np.float32)
