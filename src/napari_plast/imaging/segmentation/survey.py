"""A first look at a few images: how wide their bodies are, and of which organism.

The network sees bodies only near its own working size, so it is shown the images at several.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import cv2
import numpy as np

from napari_plast.arrays import Image, Matrix, Vector
from napari_plast.imaging.filters import measure_gradient, shrink
from napari_plast.imaging.scale import find_typical_width, is_same_scale, measure_typical_width
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network, detect_bodies
from napari_plast.imaging.segmentation.network_output import FoundBody
from napari_plast.settings.imaging import ORGANISMS, Organism

# Widest first, since a narrow guess enlarges the image and costs the most.
_GUESSES = (108.0, 72.0, 48.0, 32.0, 21.0, 14.0)
_CROP = 600
_PIXELS_FOR_GUESSING = 350_000
# Bodies are counted with a weight that rises from 0 at this confidence to 1 at a confidence of 1.
_SURE = 0.75
# The median confidence of bodies that are shown at the right size is at least this.
_USUAL_CONFIDENCE = 0.85
# A guess at the diameter is accepted once this many certain bodies are about that wide.
_CONVINCING = 2.0
_ENOUGH_BODIES = 300


@dataclass(frozen=True)
class Survey:
    """What the network made of some images.

    Attributes
    ----------
    diameter
        The width of a typical grown body, in pixels.
    count
        How many bodies it saw, each counted by how sure it was of it.
    is_clear
        Whether it was sure of most of them.
    votes
        Each organism's share of those bodies.
    """

    diameter: float
    count: float
    is_clear: bool
    votes: dict[Organism, float]


def survey_images(
    images: Sequence[Image], diameter: float | None = None, network: Network = Network.CELLS
) -> Survey | None:
    """Look at raw images, near ``diameter`` if it is known; None if they show no body."""
    if diameter is None:
        diameter = _guess_diameter(images, network)
    if diameter is None:
        return None
    survey = None
    for _ in range(3):
        sight = _look_at_one_scale(images, diameter, network)
        if not sight.widths.size:
            break
        shown, diameter = diameter, find_typical_width(sight.widths, sight.confidence)
        votes = np.average(sight.organisms, axis=0, weights=(sight.widths * sight.confidence) ** 2)
        count = float(sight.sureness.sum())
        is_clear = bool(np.median(sight.confidence) >= _USUAL_CONFIDENCE)
        survey = Survey(
            diameter, count, is_clear, dict(zip(ORGANISMS, votes.tolist(), strict=True))
        )
        if abs(math.log(diameter / shown)) < 0.1:
            break
    return survey


def find_other_diameter(
    image: Image, found: Segmentation, diameter: float, network: Network
) -> float | None:
    """The image's own diameter, if what was found at ``diameter`` shows that it has another."""
    width = measure_typical_width([found.bodies])
    is_sure = median(found.confidence.values() or [1]) >= _USUAL_CONFIDENCE
    if width is not None and is_same_scale(width, diameter) and is_sure:
        return None
    survey = survey_images([image], None, network)
    if survey is None or survey.count < _CONVINCING or is_same_scale(survey.diameter, diameter):
        return None
    return survey.diameter


@dataclass(frozen=True, eq=False)
class _Sight:
    """An entry for each body that was seen. Widths are in the images' own pixels."""

    widths: Vector
    confidence: Vector
    organisms: Matrix

    @property
    def sureness(self) -> Vector:
        return np.asarray((np.maximum(self.confidence - _SURE, 0) / (1 - _SURE)) ** 2)


def _guess_diameter(images: Sequence[Image], network: Network) -> float | None:
    """The guess at which the sure bodies of about that width cover the most.

    The busiest images are tried first, and the others only if those show nothing.
    """
    crops = sorted((_crop_busiest(image, _CROP) for image in images), key=_measure_busyness)[::-1]
    enough = 1 + int(np.searchsorted(np.cumsum([c.size for c in crops]), _PIXELS_FOR_GUESSING))
    for sample in (crops[:enough], crops[enough:]):
        best, most, is_convincing = None, 0.0, False
        # A body cannot be wider than the image that shows it.
        widest = max((min(crop.shape) for crop in sample), default=0)
        for guess in (guess for guess in _GUESSES if guess < widest):
            sight = _join([_look(crop, guess, network) for crop in sample])
            fit = sight.sureness * np.exp(-0.5 * (np.log(sight.widths / guess) / 0.35) ** 2)
            # A guess is normally rated by the area that its bodies cover. In a signal it is rated
            # by their number, since a hazy clump of cells can pass for one large cell.
            support = float(fit.sum() if network is Network.SIGNAL else fit @ sight.widths**2)
            if support > most:
                best, most, is_convincing = guess, support, fit.sum() >= _CONVINCING
            elif is_convincing:
                break
        if best is not None:
            return best
    return None


def _look_at_one_scale(images: Sequence[Image], diameter: float, network: Network) -> _Sight:
    """Pool the bodies of the images at the median scale, so as not to average magnifications."""
    sights: list[_Sight] = []
    for image in images:
        sights.append(_look(_crop_busiest(image, round(20 * diameter)), diameter, network))
        if sum(sight.widths.size for sight in sights) >= _ENOUGH_BODIES:
            break
    sights = [sight for sight in sights if sight.widths.size]
    if not sights:
        return _join([])
    widths = np.array([find_typical_width(sight.widths, sight.confidence) for sight in sights])
    weights = [sight.confidence.sum() for sight in sights]
    middle = np.quantile(widths, 0.5, weights=weights, method="inverted_cdf")
    is_alike = [is_same_scale(width, float(middle)) for width in widths]
    return _join([sight for sight, alike in zip(sights, is_alike, strict=True) if alike])


def _look(image: Image, diameter: float, network: Network) -> _Sight:
    working = network.prepare(image, diameter)
    bodies: list[FoundBody] = list(detect_bodies(working, network))
    areas = np.array([body.area for body in bodies]) * (image.size / working.size)
    odds = np.exp(np.reshape([body.organisms for body in bodies], (-1, len(ORGANISMS))))
    confidence = np.array([body.confidence for body in bodies])
    return _Sight(np.sqrt(4 / math.pi * areas), confidence, odds / odds.sum(axis=1, keepdims=True))


def _join(sights: Sequence[_Sight]) -> _Sight:
    return _Sight(
        np.concatenate([np.zeros(0), *(sight.widths for sight in sights)]),
        np.concatenate([np.zeros(0), *(sight.confidence for sight in sights)]),
        np.concatenate([np.zeros((0, len(ORGANISMS))), *(sight.organisms for sight in sights)]),
    )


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
