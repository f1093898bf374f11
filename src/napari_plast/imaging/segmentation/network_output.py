"""From the network's two maps to bodies, drawn at the resolution of the original image."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit, logit

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.filters import fill_holes
from napari_plast.imaging.segmentation.flooding import flood
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network_input import STRIDE
from napari_plast.settings.imaging import ORGANISMS

# Nuclei have no wall between them, and pressed rods little, so centrality dips less there.
_SEED_CENTRALITY = {"budding-yeast": 0.4, "fission-yeast": 0.55, "animal": 0.55}
# The network hedges on faint rims, so an outline is drawn a little below even odds.
_OUTLINE_LOGIT = -0.55
# The network hedges on smooth yeast, which could be a pillar, and has no such reason with a stained
# nucleus. A speck that lies alone is rarely a bud.
_LEAST_CONFIDENCE, _LEAST_FOR_A_NUCLEUS, _LEAST_FOR_A_SPECK = 0.55, 0.72, 0.85
# In working pixels.
_LEAST_AREA = 12
_SPECK_AREA = 160
_RIM = 2
# Logits are capped, so that an outline falls midway between two neighbours.
_CAP = 3.0


@dataclass(frozen=True, eq=False)
class FoundBody:
    """A body in working pixels: ``patch``, which begins at ``corner``, is positive in it.

    ``organisms`` holds the logit of each of `settings.imaging.ORGANISMS` at its centre.
    """

    corner: tuple[int, int]
    patch: Image
    centre: tuple[float, float]
    area: int
    confidence: float
    organisms: Image


def find_bodies(
    foreground: Image, centrality: Image, organisms: Image, corner: tuple[int, int]
) -> Iterator[FoundBody]:
    """Grow a body from each peak of centrality. All maps are logits, and begin at ``corner``."""
    foreground = foreground - _OUTLINE_LOGIT
    inside = foreground > 0
    votes = organisms[:, inside[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]].sum(axis=1)
    peaks = inside & (centrality > logit(_SEED_CENTRALITY[ORGANISMS[votes.argmax()]]))
    _, labels = cv2.connectedComponents(peaks.view(np.uint8), connectivity=4)
    labels[inside & ~peaks] = -1
    height = cv2.convertScaleAbs(np.minimum(centrality, 0), alpha=50)
    flood(np.asarray(height, np.uint8), np.asarray(labels, np.int32))
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        window = tuple(slice(max(side.start - _RIM, 0), side.stop + _RIM) for side in box)
        own = labels[window] == label
        rows, columns = np.nonzero(own)
        confidence = _rate_body(foreground[window][own], centrality[window][own])
        y, x = (
            side.start + int(at.sum()) / len(at)
            for side, at in zip(window, (rows, columns), strict=True)
        )
        organism = organisms[:, int(y) // STRIDE, int(x) // STRIDE]
        least = _LEAST_CONFIDENCE
        if ORGANISMS[organism.argmax()] == "animal":
            least = _LEAST_FOR_A_NUCLEUS
        elif len(rows) < _SPECK_AREA and np.count_nonzero(labels[window] > 0) == len(rows):
            least = _LEAST_FOR_A_SPECK
        if len(rows) >= _LEAST_AREA and confidence >= least:
            own = fill_holes(own)
            strength = np.minimum(np.abs(foreground[window]), _CAP)
            top, left = corner[0] + window[0].start, corner[1] + window[1].start
            patch = np.where(own, strength, -strength)
            centre = (corner[0] + y, corner[1] + x)
            yield FoundBody((top, left), patch, centre, len(rows), confidence, organism)


def paint_bodies(
    found: Iterable[FoundBody], working_shape: tuple[int, ...], shape: tuple[int, ...]
) -> Segmentation:
    """Draw the bodies with smooth outlines on an image of ``shape``, each only once."""
    bodies: Labels = np.zeros(shape, np.int32)
    confidence: dict[int, float] = {}
    zoom = (shape[0] / working_shape[0], shape[1] / working_shape[1])
    for body in found:
        window, patch = _enlarge_patch(body, zoom, shape)
        own = patch > 0
        free = own & (bodies[window] == 0)
        if 2 * np.count_nonzero(free) > np.count_nonzero(own):
            label = len(confidence) + 1
            bodies[window][free] = label
            confidence[label] = body.confidence
    return Segmentation(bodies, confidence)


def _rate_body(foreground: Image, centrality: Image) -> float:
    """High where the network is sure of the body's pixels and finds a clear middle in it."""
    sureness = 2 * float(expit(foreground).sum()) / len(foreground) - 1
    return min(math.sqrt(sureness * float(expit(centrality.max())) / 0.9), 1.0)


def _enlarge_patch(
    body: FoundBody, zoom: tuple[float, float], shape: tuple[int, ...]
) -> tuple[tuple[slice, slice], Image]:
    rows, columns = (
        slice(int(start * factor), min(math.ceil((start + length) * factor), side))
        for start, length, factor, side in zip(
            body.corner, body.patch.shape, zoom, shape, strict=True
        )
    )
    top, left = (
        (side.start + 0.5) / factor - 0.5 - start
        for side, factor, start in zip((rows, columns), zoom, body.corner, strict=True)
    )
    patch = cv2.warpAffine(
        cv2.GaussianBlur(body.patch, (3, 3), 0.7),
        np.array([[1 / zoom[1], 0, left], [0, 1 / zoom[0], top]]),
        (columns.stop - columns.start, rows.stop - rows.start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return (rows, columns), np.asarray(patch, np.float32)
