"""Chen's features of the thresholded objects in an image: skeleton, object, DNA, hull and edge."""

import math

import cv2
import numpy as np
from skimage.filters import threshold_isodata
from skimage.morphology import skeletonize

from napari_plast.arrays import Mask
from napari_plast.features import objects
from napari_plast.features.filters import Plane
from napari_plast.imaging.filters import label_components

_WEIGHTED_CENTRE = [objects.WEIGHTED_Y, objects.WEIGHTED_X]
_PREWITT = np.array([[-1.0, 0, 1]] * 3)


def scale_to_bytes(image: Plane) -> np.ndarray:
    """Stretch from zero to the brightest pixel over 8 bits."""
    return np.rint(image * (255 / (image.max() or 1))).astype(np.uint8)


def threshold(image: Plane) -> Mask:
    """Ridler and Calvard's threshold, then a majority filter. The image's border is empty."""
    levels = scale_to_bytes(image)
    above = levels > threshold_isodata(levels)
    majority = cv2.medianBlur(above.view(np.uint8), 3).view(np.bool_) & (levels > 0)
    # The filter would erase a protein that is only in specks.
    return np.asarray(majority if majority.any() else above)


def describe_skeletons(image: Plane, found: Mask) -> list[float]:
    """Give the five skeleton features, each averaged over the objects."""
    labels = label_components(found)
    count = int(labels.max())
    skeleton = np.ascontiguousarray(skeletonize(found))
    neighbours = cv2.boxFilter(skeleton.view(np.uint8), -1, (3, 3), normalize=False) - 1

    def total(values: np.ndarray) -> Plane:
        return np.bincount(labels.ravel(), values.ravel(), count + 1)[1:].astype(float)

    length = np.maximum(total(skeleton), 1)
    branches = [objects.find_runs(skeleton & (labels == label + 1)) for label in range(count)]
    each = [
        length,
        length / np.maximum([*map(objects.measure_hull_area, branches)], 1),
        length / total(found),
        total(image * skeleton) / total(image),
        total(skeleton & (neighbours > 2)) / length,
    ]
    return list(np.mean(each, axis=1))


def describe_objects(image: Plane, found: Mask) -> list[float]:
    """Give the share of light outside the objects, then the eight object features."""
    table = objects.measure_objects(objects.find_runs(found), image)
    distances = np.hypot(*(table[1:, _WEIGHTED_CENTRE] - table[0, _WEIGHTED_CENTRE]).T)
    return [
        1 - table[0, objects.WEIGHT] / image.sum(),
        len(table) - 1,
        objects.trace_outline(found)[1],
        *_summarise(table[1:, objects.AREA]),
        *_summarise(distances),
    ]


def describe_dna(image: Plane, found: Mask, dna: Plane) -> list[float]:
    """Give the six features that relate the objects to the DNA; NaN if there is none."""
    if not dna.any():
        return [math.nan] * 6
    on_dna = threshold(dna)
    centre = objects.measure_objects(objects.find_runs(on_dna), dna)[0, _WEIGHTED_CENTRE]
    table = objects.measure_objects(objects.find_runs(found), image)
    distances = np.hypot(*(table[:, _WEIGHTED_CENTRE] - centre).T)
    shares = [on_dna.sum() / found.sum(), (found & on_dna).sum() / found.sum()]
    return [*_summarise(distances[1:]), distances[0], *shares]


def describe_hull(found: Mask) -> list[float]:
    """Give the share of the objects' convex hull that they fill, its shape and its eccentricity."""
    y, x = np.nonzero(found)
    corners = np.concatenate([np.c_[x + dx, y + dy] for dx in (0, 1) for dy in (0, 1)])
    hull = cv2.convexHull(corners.astype(np.int32))
    moments = cv2.moments(hull)
    area = moments["m00"]
    spread = (moments[name] / area for name in ("mu02", "mu20", "mu11"))
    shape = cv2.arcLength(hull, True) ** 2 / (4 * math.pi * area)
    return [len(y) / area, shape, objects.fit_ellipse(*spread)[2]]


def describe_edges(image: Plane, found: Mask) -> list[float]:
    """Give the five edge features."""
    levels = scale_to_bytes(image * found)
    canny = cv2.Canny(cv2.GaussianBlur(levels, (0, 0), 1), 60, 150, L2gradient=True)
    across, down = (cv2.filter2D(levels, cv2.CV_64F, taps) for taps in (_PREWITT, _PREWITT.T))
    sloping = (across != 0) | (down != 0)
    steepness = np.hypot(across, down)[sloping]
    # Bins are centred on the axes, so that rounding cannot move a level edge between two.
    turns = np.rint(np.arctan2(down, across)[sloping] / (math.pi / 4)).astype(int) % 8
    directions = np.bincount(turns, minlength=8)
    least, *_, second, most = np.sort(directions)
    forth, back = directions.reshape(2, 4)
    return [
        np.count_nonzero(canny) / found.sum(),
        np.histogram(steepness, 4)[0][0] / max(len(steepness), 1),
        most / least if least else 0,
        most / max(second, 1),
        (np.abs(forth - back) / np.maximum(forth + back, 1)).sum(),
    ]


def _summarise(values: Plane) -> list[float]:
    """Mean, variance, and largest over smallest; that is 0 if the smallest is."""
    ratio = values.max() / values.min() if values.min() > 1e-9 else 0
    return [values.mean(), values.var(), ratio]
