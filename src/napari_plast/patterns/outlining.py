"""Outlining yeast where there is only the tagged protein to go by."""

from dataclasses import replace
from functools import reduce
from statistics import median

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.buds import link_buds_by_size
from napari_plast.imaging.defects import clean_plane
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import disc_area
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import segment_with_signal
from napari_plast.model import Role
from napari_plast.patterns.finding import find_size
from napari_plast.patterns.views import resample

# There are three signs that a field is not yeast: the finder's probability of that exceeds the
# first number, it exceeds the second, and the outlines' confidence is under the third.
_DOUBTFUL, _VERY_DOUBTFUL, _CLEAR = 0.35, 0.85, 0.87
_SMALLEST_SIDE = 8
# A body above this share of a typical cell's area is a grown cell.
_GROWN = 0.4
# Light is judged in an image in which a cell is this many pixels across.
_COARSE = 8
# The confidence of a disc that stands for a cell.
_GUESSED = 0.5


def outline_signal(
    signal: Image, diameter: float | None = None, pixel_size: float | None = None
) -> Outlines:
    """Outline the yeast in one field, by that field alone.

    ``diameter`` is the user's, in pixels. ``pixel_size`` is the file's, in µm. With two signs that
    it is not yeast, a field is marked as foreign. With all three, it also gets no bodies.
    """
    nothing = Outlines(np.zeros(signal.shape, np.int32))
    if min(signal.shape) < _SMALLEST_SIDE:
        return nothing
    size = find_size(signal, diameter, pixel_size)
    if not size.shows:
        return nothing
    diameter = diameter or round(size.diameter, 1)
    found = segment_with_signal(signal, None, diameter)
    coarse = resample(signal, min(_COARSE / diameter, 1))
    is_unclear = _rate_outlines(found) < _CLEAR
    signs = (size.foreign > _DOUBTFUL) + (size.foreign > _VERY_DOUBTFUL) + is_unclear
    if signs == 3 or _casts_shadows(coarse, found.bodies):
        return replace(nothing, is_foreign=True)
    bodies = _follow_light(_find_light(coarse), found.bodies, diameter)
    bodies = _free_lone_cells(bodies, diameter)
    confidence = {id_: found.confidence.get(id_, _GUESSED) for id_ in Objects(bodies).ids.tolist()}
    return Outlines(
        bodies,
        links=link_buds_by_size(bodies, diameter),
        confidence=confidence,
        diameter=diameter,
        is_foreign=signs > 1,
    )


def see_through(field: PreparedField) -> Image:
    """Give a stack's maximum projection, in which a cell shows whole; else the one plane."""
    if Role.SIGNAL not in field.recorded.volumes:
        return field.raw.signal
    planes = (read() for read in field.recorded.volumes[Role.SIGNAL].values())
    return clean_plane(reduce(np.maximum, planes))


def _rate_outlines(found: Segmentation) -> float:
    """The usual confidence of the bodies. Those that the edge cuts count only if all are cut."""
    bodies = Objects(found.bodies)
    whole = bodies.ids[~bodies.touch_edge()].tolist() or bodies.ids.tolist()
    return median([found.confidence[body] for body in whole] or [0])


def _shrink(bodies: Labels, like: Image) -> Labels:
    small = cv2.resize(bodies, like.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.asarray(small, np.int32)


def _casts_shadows(coarse: Image, bodies: Labels) -> bool:
    """Whether the cells are darker than the ground around them, as only in transmitted light."""
    inside = _shrink(bodies, coarse) > 0
    away = cv2.distanceTransform((~inside).view(np.uint8), cv2.DIST_L2, 3)
    ground = coarse[(away > 2) & (away < _COARSE)]
    if not inside.any() or len(ground) < 0.2 * inside.sum():
        return False
    dim, bright = np.quantile(coarse[inside], [0.15, 0.98])
    low, level = np.quantile(ground, [0.05, 0.5])
    return bool(low - dim > 0.06 * (max(bright, level) - dim))


def _find_light(coarse: Image) -> Image:
    """Give what stands above its surroundings, and 0 where that is within the noise."""
    smooth = cv2.GaussianBlur(coarse, (0, 0), 0.8)
    ground = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((3 * _COARSE + 1,) * 2, np.uint8))
    light = smooth - ground
    is_dark = light <= np.quantile(light, 0.3)
    noise = 1.5 * np.median(np.abs(coarse - smooth)[is_dark])
    return np.asarray(np.where(light > 3 * noise, light, 0), np.float32)


def _follow_light(light: Image, bodies: Labels, diameter: float) -> Labels:
    """Take away the bodies in which nothing shows, and give discs to light that has no body.

    A protein may be so confined to its organelle that the network sees no cell around it. Discs are
    drawn only if most of the field's bright peaks have no body.
    """
    small, peaks = _shrink(bodies, light), np.zeros(bodies.max() + 1, np.float32)
    np.maximum.at(peaks, small, light)
    usual = np.quantile(peaks[1:], 0.75) if len(peaks) > 1 else 0
    bodies = np.where(peaks[bodies] > 0.03 * usual, bodies, 0)
    summits = cv2.dilate(light, np.ones((_COARSE + 1,) * 2, np.uint8))
    is_peak = (light == summits) & (light > 0.25 * light.max())
    is_bare = is_peak & (cv2.dilate((small > 0).view(np.uint8), np.ones((3, 3), np.uint8)) == 0)
    if light[is_bare].sum() <= 0.6 * light[is_peak].sum():
        return bodies
    elsewhere = np.ones(bodies.shape, np.uint8)
    places = (np.argwhere(is_bare) + 0.5) * np.divide(bodies.shape, light.shape)
    elsewhere[*places.astype(int).T] = 0
    distance, nearest = cv2.distanceTransformWithLabels(
        elsewhere, cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.where((bodies == 0) & (distance < diameter / 2), nearest + len(peaks), bodies)


def _free_lone_cells(bodies: Labels, diameter: float) -> Labels:
    """If every grown cell touches the edge, as in a tight crop, trim them so that they are kept."""
    objects = Objects(bodies)
    is_grown = objects.area > _GROWN * disc_area(diameter)
    if (is_grown & ~objects.touch_edge()).any():
        return bodies
    is_rim = np.pad(np.zeros(np.subtract(bodies.shape, 2), bool), 1, constant_values=True)
    return np.where(is_rim & np.isin(bodies, objects.ids[is_grown]), 0, bodies)
