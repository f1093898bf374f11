"""Deciding which cells are measured, and saying why the others are not.

Every test is a ratio, so none depends on the camera's gain. None drops a cell for where its
protein is, or for having little of it; much of it drops a cell only where it saturates the camera.
"""

from statistics import median

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Mask
from napari_plast.imaging.cells import REASON_TYPE, Reason
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import (
    blur,
    blur_exactly,
    dilate,
    find_blur_reach,
    measure_gradient,
)
from napari_plast.imaging.objects import Measures, Objects
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.saturation import find_saturated
from napari_plast.imaging.scale import disc_area, scale_length
from napari_plast.model import Role
from napari_plast.quantiles import find_quantile
from napari_plast.settings.imaging import QualitySettings

# Fewer cells than this do not show what is usual in their field.
_FEWEST_PEERS = 4
_DEAD_GLOW = 3.0
# A cell is blurred below these shares of the field's median sharpness and median confidence.
_LEAST_SHARPNESS, _LEAST_CONFIDENCE = 0.5, 0.95
_WIDEST_ROD = 1.7
# A cell is evenly lit if its dim part is more than this share as bright as its bright part.
_EVEN = 0.4
# So few outlines are alone. A field is roomy from the first of these areas, in squared cell
# diameters, and one cell fills it below the second. Yeast is seldom wider than the last, in px.
_ALONE, _ROOMY, _FILLED, _WIDEST_CELL = 2, 12, 3, 80
# An outline is clear from this confidence, and up to that only a disc around a peak of light.
_CLEAR, _GUESSED = 0.87, 0.5
# In SDs of the background: how high noise peaks once it is smoothed, and uneven light.
_NOISE_PEAK, _LAMP_PEAK = 2.0, 5.0
# The default limits on size and shape suit budding yeast. Other organisms, and outlines that the
# user drew or supplied, get these looser ones.
_LENIENT = {"min_area": 0.04, "max_area": np.inf, "min_solidity": 0.0}
_DEFAULTS, _LAST_FIRST = QualitySettings(), tuple(reversed(Reason))


def judge_cells(
    field: PreparedField,
    cells: Objects,
    nuclear: Mask,
    in_pieces: Mask,
    solidity: Measures,
    confidence: Measures,
    by_hand: Mask,
    settings: QualitySettings,
) -> NDArray[np.str_]:
    """Give each cell the reason to drop it, or an empty string.

    ``cells`` lie on the signal, and ``nuclear`` marks their nuclear pixels. ``solidity`` is the
    mother's alone, since a bud may point any way. ``confidence`` is the segmenter's, or NaN.
    """
    is_users = by_hand | (field.raw.mask is not None)
    is_lenient = is_users | (field.organism != "budding-yeast")

    def find_limit(name: str) -> Measures:
        """Give each cell's limit. Only a default is loosened, never a value that the user set."""
        value = getattr(settings, name)
        is_default = value == getattr(_DEFAULTS, name)
        return np.where(is_lenient, _LENIENT[name] if is_default else value, value)

    size = cells.area / disc_area(field.diameter)
    faults = {
        Reason.PIECES: in_pieces,
        Reason.SMALL: size < find_limit("min_area"),
        Reason.LARGE: size > find_limit("max_area"),
        Reason.IRREGULAR: solidity < find_limit("min_solidity"),
        Reason.SATURATED: measure_saturation(field, cells) > settings.max_saturated,
    }
    if field.organism == "fission-yeast" and settings.min_solidity and len(cells) >= _FEWEST_PEERS:
        faults[Reason.IRREGULAR] |= _find_clumps(cells) & ~is_users
    if settings.drop_edge:
        faults[Reason.EDGE] = find_at_edge(field, cells)
    if settings.drop_without_nucleus and field.raw.nucleus is not None:
        faults[Reason.NO_NUCLEUS] = cells.total(nuclear) == 0
    # A dividing animal cell rounds up, glows and leaves the focus, and is very much alive.
    has_peers = len(cells) >= _FEWEST_PEERS and field.organism != "animal"
    if settings.drop_dead and has_peers:
        faults[Reason.DEAD] = _find_dead(field, cells)
    if settings.drop_out_of_focus and has_peers:
        if field.aligned_cell is not None:
            faults[Reason.BLURRED] = _is_dull(_measure_sharpness(field, field.aligned_cell, cells))
        elif field.drawn_on is Role.SIGNAL and field.raw.markers:
            faults[Reason.BLURRED] = _find_haze(field, cells, confidence) & ~by_hand
    if settings.drop_blank and field.drawn_on is Role.SIGNAL and len(cells) and not by_hand.any():
        faults[Reason.BLANK] = np.full(len(cells), _is_blank(field, cells, confidence))
    reasons = np.full(len(cells), "", REASON_TYPE)
    for reason in _LAST_FIRST:
        if reason in faults:
            reasons[faults[reason]] = reason
    return reasons


def measure_saturation(field: PreparedField, cells: Objects) -> Measures:
    """The share of each cell's signal that is at the camera's limit."""
    return cells.mean(find_saturated(field.brightest, cells))


def find_at_edge(field: PreparedField, cells: Objects) -> Mask:
    """Mark the cells that touch the image's edge, or a gap in any channel but the markers."""
    at_edge = cells.touch_edge((field.shifts.cell, field.shifts.nucleus))
    if field.gaps is not None:
        at_edge |= cells.total(cells.pick(dilate(field.gaps, 1))) > 0
    return at_edge


def _is_blank(field: PreparedField, cells: Objects, confidence: Measures) -> bool:
    """Tell whether outlines from the signal hold only noise, a speck or the lamp's glow.

    Faint cells have clear outlines, and bright ones with unclear outlines are seldom alone.
    """
    usual, is_alone = median(np.nan_to_num(confidence, nan=1).tolist()), len(cells) <= _ALONE
    room = field.raw.signal.size / field.diameter**2
    if is_alone and room >= _ROOMY:
        return bool(usual < _CLEAR)
    is_lamp = is_alone and room < _FILLED and field.diameter > _WIDEST_CELL
    if not is_lamp and usual > _GUESSED:
        return False
    smooth = blur(field.corrected.signal, max(scale_length(1, field.diameter), 1))
    peak = median(cells.find_maximum(cells.pick(smooth)).tolist())
    return bool(peak < (_LAMP_PEAK if is_lamp else _NOISE_PEAK) * field.noise)


def _find_clumps(rods: Objects) -> Mask:
    """Mark the over-wide bodies, which are several rods taken for one."""
    across, _ = rods.measure_spreads()
    return np.asarray(across > _WIDEST_ROD**2 * np.median(across))


def _find_dead(field: PreparedField, cells: Objects) -> Mask:
    """A dead cell glows evenly in the nucleus channel, and loses its cell stain.

    A living cell may have a bright and even signal, so that counts only with one of those signs.
    """
    dead, suspect = np.zeros((2, len(cells)), np.bool_)
    if field.aligned_nucleus is not None:
        glow, evenness = _measure_glow(field.aligned_nucleus, cells)
        suspect |= evenness > max(_EVEN, 1.5 * median(evenness.tolist()))
        dead |= suspect & (glow > _DEAD_GLOW)
    if field.aligned_cell is not None and field.cell_is_stain:
        glow, _ = _measure_glow(field.aligned_cell, cells)
        suspect |= glow < 1 / _DEAD_GLOW
    if (suspect & ~dead).any():
        glow, evenness = _measure_glow(field.corrected.signal, cells, field.noise)
        dead |= suspect & (glow > _DEAD_GLOW) & (evenness > _EVEN)
    return dead


def _measure_glow(light: Image, cells: Objects, noise: float = 0) -> tuple[Measures, Measures]:
    """Give each cell's glow and evenness.

    Both are the brightness of its dim part: divided by that of the other cells, and by that of its
    own bright part.
    """
    values, tiny = cells.pick(light), float(np.finfo(np.float32).tiny)
    floor, top = cells.find_quantiles(values, 0.3, 0.9)
    # Cells are compared with the upper quartile, so that the brighter half of a mixed population is
    # not taken for dead.
    usual = find_quantile(floor, 0.75) + noise
    return floor / (usual + tiny), floor / (top + tiny)


def _is_dull(sharpness: Measures) -> Mask:
    return np.asarray(sharpness < _LEAST_SHARPNESS * median(sharpness.tolist()))


def _find_haze(field: PreparedField, cells: Objects, confidence: Measures) -> Mask:
    """Mark the outlines, drawn from the signal, that hold only the glow of a cell in another plane.

    That glow has no fine detail, but neither has a diffuse protein. So no marker may show any
    either, and the segmenter must have found the cell's edge less clear than the others'.
    """
    sigma = scale_length(1, field.diameter)
    around = Closeups(cells, find_blur_reach(sigma) + 1)

    def measure_detail(key: str) -> Measures:
        # Only peaks and ridges count, since the flank of a bright neighbour bends the other way.
        bend = cv2.Laplacian(blur_exactly(around.cut(field.align(key)), sigma), cv2.CV_32F)
        return cells.find_quantiles(np.minimum(around.pick(bend), 0, dtype=np.float32), 0.95)[0]

    light = cells.mean(cells.pick(field.corrected.signal)) + np.finfo(np.float32).tiny
    is_haze = confidence < _LEAST_CONFIDENCE * median(np.nan_to_num(confidence, nan=1).tolist())
    is_haze &= _is_dull(measure_detail(Role.SIGNAL) / light)
    for key in field.raw.markers:
        is_haze &= _is_dull(measure_detail(key))
    return np.asarray(is_haze)


def _measure_sharpness(field: PreparedField, cell: Image, cells: Objects) -> Measures:
    """The steepness of each cell's strongest edges; for a stain, as a share of its brightness."""
    sigma = scale_length(0.7, field.diameter)
    around = Closeups(cells, find_blur_reach(sigma) + 1)
    smooth = blur_exactly(around.cut(cell), sigma)
    (steepness,) = cells.find_quantiles(around.pick(measure_gradient(smooth)), 0.9)
    if field.cell_is_stain:
        return steepness / np.maximum(cells.mean(around.pick(smooth)), np.finfo(np.float32).tiny)
    return steepness
