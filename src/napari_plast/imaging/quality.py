"""Deciding which cells are measured, and saying why the others are not.

Every test is a ratio, so none depends on the camera's gain. None drops a cell for where its
protein is, or for having little of it.
"""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image
from napari_plast.imaging.filters import blur, find_quantile, measure_gradient, move
from napari_plast.imaging.objects import Flags, Measures, Objects
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import disc_area, scale_length
from napari_plast.settings.imaging import QualitySettings

# Fewer cells than this do not show what is usual in their field.
_FEWEST_PEERS = 4
_FEWEST_LEVELS = 24
_DEAD_GLOW = 3.0
_LEAST_SHARPNESS = 0.5


class Reason(StrEnum):
    """Why a cell was dropped. Where several hold, the first of these is given."""

    USER = "excluded by the user"
    EDGE = "at the edge"
    PIECES = "in pieces"
    DEAD = "dead"
    SMALL = "too small"
    LARGE = "too large"
    IRREGULAR = "irregular shape"
    BLURRED = "out of focus"
    NO_NUCLEUS = "no nucleus"
    SATURATED = "saturated"


def judge_cells(
    field: PreparedField,
    cells: Objects,
    nuclear: Flags,
    in_pieces: Flags,
    settings: QualitySettings,
) -> NDArray[np.str_]:
    """Give each cell the reason to drop it, or an empty string.

    ``cells`` lie on the signal, and ``nuclear`` marks their nuclear pixels.
    """
    size = cells.area / disc_area(field.diameter)
    faults = {
        Reason.PIECES: in_pieces,
        Reason.SMALL: size < settings.min_area,
        Reason.LARGE: size > settings.max_area,
        Reason.IRREGULAR: cells.measure_solidity() < settings.min_solidity,
        Reason.SATURATED: _measure_saturation(field.raw.signal, cells) > settings.max_saturated,
    }
    if settings.drop_edge:
        faults[Reason.EDGE] = cells.touch_edge((field.shifts.cell, field.shifts.nucleus))
    if settings.drop_without_nucleus and field.raw.nucleus is not None:
        faults[Reason.NO_NUCLEUS] = cells.total(nuclear) == 0
    if settings.drop_dead and len(cells) >= _FEWEST_PEERS:
        faults[Reason.DEAD] = _find_dead(field, cells)
    if (
        settings.drop_out_of_focus
        and field.corrected.cell is not None
        and len(cells) >= _FEWEST_PEERS
    ):
        sharpness = _measure_sharpness(field, field.corrected.cell, cells)
        faults[Reason.BLURRED] = sharpness < _LEAST_SHARPNESS * np.median(sharpness)
    found = [reason for reason in Reason if reason in faults]
    return np.select([faults[reason] for reason in found], [str(reason) for reason in found], "")


def _find_dead(field: PreparedField, cells: Objects) -> Flags:
    """A dead cell glows throughout in every channel. The nucleus channel is the safer witness."""
    dna = field.corrected.nucleus
    light = field.corrected.signal if dna is None else move(dna, field.shifts.nucleus)
    values = cells.pick(light)
    floor = cells.find_quantile(values, 0.3)
    # The upper quartile, so that one part of a mixed population is not taken for dead.
    usual = find_quantile(floor, 0.75) + (field.noise if dna is None else 0)
    is_even = floor > cells.find_quantile(values, 0.9) / 2.5
    return np.asarray((floor > _DEAD_GLOW * usual) & is_even)


def _measure_sharpness(field: PreparedField, cell: Image, cells: Objects) -> Measures:
    """The steepness of each cell's strongest edges; for a stain, as a share of its brightness."""
    smooth = blur(move(cell, field.shifts.cell), scale_length(0.7, field.diameter))
    steepness = cells.find_quantile(cells.pick(measure_gradient(smooth)), 0.9)
    if field.cell_is_stain:
        return steepness / np.maximum(cells.mean(cells.pick(smooth)), np.finfo(np.float32).tiny)
    return steepness


def _measure_saturation(signal: Image, cells: Objects) -> Measures:
    """The share of each cell at the camera's limit, which shows as a pile-up at the maximum."""
    share = cells.mean(cells.pick(signal) == signal.max())
    # With only a few grey levels, as in a very dim image, pixels share the highest by chance.
    if (share * cells.area).max(initial=0) < 3 or np.unique(signal).size < _FEWEST_LEVELS:
        return np.zeros(len(cells))
    return share
