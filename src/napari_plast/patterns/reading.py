"""Reading the pattern of each cell of a field."""

from dataclasses import dataclass

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Matrix
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.prepared import PreparedField
from napari_plast.model import Role
from napari_plast.patterns.networks import run_classifier
from napari_plast.patterns.views import CROP, DIAMETER, Crops, cut_crops, gather
from napari_plast.quantiles import interpolate_quantile

_FROM_MIDDLE = np.hypot(*(np.indices((CROP, CROP)) - (CROP - 1) / 2))
WITHIN_CELL = _FROM_MIDDLE < DIAMETER / 2
# An image smaller than this many squared diameters holds few cells, so each is read in all 8 turns
# and mirror images, and the answers are averaged.
_SMALL_IMAGE, _TURNS = 16, 8


@dataclass(frozen=True, eq=False)
class Readings:
    """What the classifier saw, a row per cell.

    Attributes
    ----------
    answers
        A column for each of `compartments.ANSWERS`.
    embedding
        Unit vectors, near each other for like patterns whatever their brightness and noise.
    """

    answers: Matrix
    embedding: Matrix


def cut_cells(image: Image, centres: Matrix, diameter: float) -> Crops:
    """Cut out a square around each (x, y), with cells brought to the networks' size."""
    zoom = DIAMETER / diameter
    return cut_crops(image, (centres + 0.5) * zoom - 0.5, zoom)


def read_cells(field: PreparedField, cells: Cells) -> Readings:
    """Classify the cells of a field that quality control has kept."""
    centres = np.column_stack([cells.table.x, cells.table.y])[cells.table.reason == ""]
    # A disc around a nucleus, or a guess from the signal, tells the network nothing true.
    is_outlined = field.drawn_on is Role.CELL or field.raw.mask is not None
    outlines = (cells.labels, cells.table.kept) if is_outlined else None
    # The network gets the raw signal, since it finds the background itself and needs the noise
    # unclipped.
    return read_patterns(field.raw.signal, centres, cells.diameter, outlines, cells.dna)


def read_patterns(
    signal: Image,
    centres: Matrix,
    diameter: float,
    outlines: tuple[Labels, Labels] | None = None,
    nucleus: Image | None = None,
) -> Readings:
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
    turns = _TURNS if signal.size < _SMALL_IMAGE * diameter**2 else 1
    turned = np.concatenate([_turn(crops, turn) for turn in range(turns)]) if turns > 1 else crops
    probabilities, embedding, blur = (
        part.reshape(turns, len(crops), part.shape[1]).mean(0) for part in run_classifier(turned)
    )
    embedding /= np.linalg.norm(embedding, axis=1, keepdims=True)
    return Readings(np.hstack([probabilities, blur]), embedding)


def _turn(crops: Crops, turn: int) -> Crops:
    return np.rot90(crops if turn < 4 else crops[..., ::-1], turn, axes=(2, 3))


def _stretch(crops: Crops) -> Crops:
    above: Crops = crops - crops.min((1, 2), keepdims=True)
    above /= above.max((1, 2), keepdims=True) + np.finfo(np.float32).tiny
    return above


def _outline_nuclei(stain: Crops) -> Crops:
    """Mask each crop's nucleus at half its height. A stain that fills the cell gives no mask."""
    inside = stain.reshape(len(stain), CROP * CROP).compress(WITHIN_CELL.ravel(), axis=1)
    level = (interpolate_quantile(inside, 0.25) + inside.max(1)) / 2
    is_nucleus = (inside > level[:, None]).mean(1) < 0.4
    return np.asarray((stain > level[:, None, None]) & is_nucleus[:, None, None], np.float32)
