"""Finding the cell diameter: the network sees cells only near its own working size."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from napari_plast.arrays import Image, Vector
from napari_plast.imaging.filters import measure_gradient, shrink
from napari_plast.imaging.segmentation.network import detect_bodies
from napari_plast.imaging.segmentation.network_input import normalise_contrast, rescale_image

_GUESSES = (14.0, 21.0, 32.0, 48.0, 72.0, 108.0)
_CROP = 600
_PIXELS_FOR_GUESSING = 700_000
_SURE = 0.75


def estimate_diameter(images: Sequence[Image]) -> float | None:
    """Give the width of a typical grown cell in raw cell channels; None if they show no cell."""
    crops = sorted((_crop_busiest(image, _CROP) for image in images), key=_measure_busyness)[::-1]
    enough = 1 + int(np.searchsorted(np.cumsum([c.size for c in crops]), _PIXELS_FOR_GUESSING))
    for sample in (crops[:enough], crops[enough:]):
        support = [_measure_support(sample, guess) for guess in _GUESSES]
        if max(support) > 0:
            break
    else:
        return None
    diameter = _GUESSES[int(np.argmax(support))]
    for _ in range(2):
        crops = [_crop_busiest(image, round(20 * diameter)) for image in images]
        widths, confidence = _measure_bodies(crops, diameter)
        if not widths.size:
            break
        # Weighing by area lets the mothers decide, not the buds.
        weights = (widths * confidence) ** 2
        diameter = float(np.quantile(widths, 0.5, weights=weights, method="inverted_cdf"))
    return diameter


def _measure_support(images: Sequence[Image], guess: float) -> float:
    """The area of the sure bodies that are about as wide as the guess."""
    widths, confidence = _measure_bodies(images, guess)
    fit = np.exp(-0.5 * (np.log(widths / guess) / 0.35) ** 2)
    return float((widths**2 * fit * np.maximum(confidence - _SURE, 0) ** 2).sum())


def _measure_bodies(images: Sequence[Image], diameter: float) -> tuple[Vector, Vector]:
    widths, confidence = [], []
    for image in images:
        working = normalise_contrast(rescale_image(image, diameter))
        for body in detect_bodies(working):
            widths.append(math.sqrt(4 / math.pi * body.area * image.size / working.size))
            confidence.append(body.confidence)
    return np.array(widths), np.array(confidence)


def _measure_busyness(image: Image) -> float:
    """How far the strongest edges stand out from the noise."""
    edges = measure_gradient(shrink(image, 3))
    return float(np.quantile(edges, 0.99) / (np.median(edges) + 1e-12))


def _crop_busiest(image: Image, side: int) -> Image:
    if max(image.shape) <= side:
        return image
    block = 4
    edges = measure_gradient(shrink(image, block))
    edges = np.minimum(edges, np.quantile(edges, 0.99)).astype(np.float32) ** 2
    window = (side // block,) * 2
    busy = cv2.boxFilter(edges, -1, window, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    top, left = (
        max(min(int(start) * block, length - side), 0)
        for start, length in zip(
            np.unravel_index(busy.argmax(), busy.shape), image.shape, strict=True
        )
    )
    return np.ascontiguousarray(image[top : top + side, left : left + side])
