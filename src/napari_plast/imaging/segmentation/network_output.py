"""From the network's two maps to bodies, drawn at the resolution of the original image."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.imaging.filters import fill_holes, label_components
from napari_plast.imaging.objects import Measures, Objects
from napari_plast.imaging.segmentation.flooding import flood
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network_input import STRIDE
from napari_plast.settings.imaging import ORGANISMS

# Each patch above this centrality is the seed of a body. Centrality dips less between nuclei, which
# have no wall, and between pressed rods, so they need a higher level to come apart.
_SEED_CENTRALITY = {"budding-yeast": 0.4, "fission-yeast": 0.55, "animal": 0.55}
# The network hedges on faint rims, so an outline is drawn a little below even odds.
_OUTLINE_LOGIT = -0.55
# The least confidence at which a body is kept. It is low for yeast, since the network is unsure of
# any smooth cell that could be a trap's pillar. A speck is a small body that touches no other:
# unlike a bud, it is usually dirt.
_LEAST_CONFIDENCE, _LEAST_FOR_A_NUCLEUS, _LEAST_FOR_A_SPECK = 0.55, 0.72, 0.85
# In working pixels.
_LEAST_AREA = 12
_SPECK_AREA = 160
_RIM = 2
# Logits are capped, or enlarging a patch would shift the outline towards its less certain side.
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
    labels = _grow_from_peaks(foreground > 0, centrality, organisms)
    bodies = Objects(labels)
    confidence = _rate_bodies(bodies, foreground, centrality)
    y, x = (total / bodies.area for total in bodies.sum_coordinates())
    kinds = organisms[:, y.astype(np.intp) // STRIDE, x.astype(np.intp) // STRIDE].T
    is_nucleus = kinds.argmax(axis=1) == ORGANISMS.index("animal")
    least = np.where(is_nucleus, _LEAST_FOR_A_NUCLEUS, _LEAST_CONFIDENCE)
    must_touch = ~is_nucleus & (bodies.area < _SPECK_AREA) & (confidence < _LEAST_FOR_A_SPECK)
    # Only a body that crosses some row twice can have a hole.
    is_plain = bodies.count_runs() == bodies.boxes[2] - bodies.boxes[0]
    strength = np.minimum(np.abs(foreground, out=foreground), _CAP, out=foreground)
    boxes, areas = np.array(bodies.boxes).T.tolist(), bodies.area.tolist()
    for at in ((bodies.area >= _LEAST_AREA) & (confidence >= least)).nonzero()[0].tolist():
        top, left, bottom, right = boxes[at]
        top, left = max(top - _RIM, 0), max(left - _RIM, 0)
        window = np.s_[top : bottom + _RIM, left : right + _RIM]
        if must_touch[at] and np.count_nonzero(labels[window] > 0) == areas[at]:
            continue
        own = labels[window] == bodies.ids[at]
        patch = -strength[window]
        np.negative(patch, out=patch, where=own if is_plain[at] else fill_holes(own))
        start, centre = (corner[0] + top, corner[1] + left), (corner[0] + y[at], corner[1] + x[at])
        yield FoundBody(start, patch, centre, areas[at], float(confidence[at]), kinds[at])


def _grow_from_peaks(inside: Mask, centrality: Image, organisms: Image) -> Labels:
    votes = organisms[:, inside[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]].sum(axis=1)
    seed = _SEED_CENTRALITY[ORGANISMS[votes.argmax()]]
    peaks = inside & (centrality > math.log(seed / (1 - seed)))
    labels = label_components(peaks, connectivity=4)
    labels[inside ^ peaks] = -1
    height = cv2.convertScaleAbs(np.minimum(centrality, 0), alpha=50)
    flood(np.asarray(height, np.uint8), labels)
    return labels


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


def _rate_bodies(bodies: Objects, foreground: Image, centrality: Image) -> Measures:
    """High where the network is sure of a body's pixels and finds a clear middle in it."""
    # tanh(logit / 2) is 2p - 1, which is 0 at even odds and 1 at certainty.
    sureness = bodies.mean(np.tanh(bodies.pick(foreground) / 2))
    middle = (1 + np.tanh(bodies.find_maximum(bodies.pick(centrality)) / 2)) / 2
    return np.asarray(np.minimum(np.sqrt(sureness * middle / 0.9), 1), np.float64)


def _enlarge_patch(
    body: FoundBody, zoom: tuple[float, float], shape: tuple[int, ...]
) -> tuple[tuple[slice, slice], Image]:
    """Give the body's window in the original image, and its patch at that resolution."""
    (y, x), (height, width), (down, across) = body.corner, body.patch.shape, zoom
    top, bottom = int(y * down), min(math.ceil((y + height) * down), shape[0])
    left, right = int(x * across), min(math.ceil((x + width) * across), shape[1])
    origin_y, origin_x = (top + 0.5) / down - 0.5 - y, (left + 0.5) / across - 0.5 - x
    patch = cv2.warpAffine(
        cv2.GaussianBlur(body.patch, (3, 3), 0.7),
        np.array([[1 / across, 0, origin_x], [0, 1 / down, origin_y]]),
        (right - left, bottom - top),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.s_[top:bottom, left:right], np.asarray(patch, np.float32)
