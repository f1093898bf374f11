"""Naming the compartment in images that are at hand as arrays."""

from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_plast.arrays import Image, Labels, Matrix
from napari_plast.errors import PlastError
from napari_plast.io.images.planes import as_plane
from napari_plast.patterns.calling import Location, call_sample, tabulate_cells
from napari_plast.patterns.finding import Size, find_cells, find_size
from napari_plast.patterns.reading import WITHIN_CELL, cut_cells, read_patterns
from napari_plast.patterns.views import CROP

_LEAST_PEAK = 1.5
_LARGEST_CUT_OUT = 128
_DIAMETERS = (8, 400)


@dataclass(frozen=True, eq=False)
class FieldCells:
    """A field's cells, as in `Location.cells`, and whether it shows something other than yeast."""

    cells: pd.DataFrame
    foreign: bool


def locate(
    signal: ArrayLike,
    *,
    outlines: ArrayLike | None = None,
    nucleus: ArrayLike | None = None,
    diameter: float | None = None,
) -> Location:
    """Name the compartment of a fluorescent protein in one field of budding yeast.

    Parameters
    ----------
    signal
        The tagged protein, as one plane (y, x) in any units.
    outlines
        A label for each cell, or a binary mask of cells that do not touch. Without them, cells
        are found in the signal.
    nucleus
        A nuclear stain of the same field.
    diameter
        Of a typical mother cell, in pixels; found if it is not given. Give it for a bright nuclear
        protein in a few cells, where nothing else shows how large they are.

    Returns
    -------
    The likeliest ``compartment`` and its ``confidence``, the ``call`` or the ``reason`` for none,
    and tables of all ``compartments`` and ``cells``.

    Examples
    --------
    >>> from skimage.io import imread
    >>> locate(imread("untreated/images/SIM003_ver00-A-2000ms_GFP.png")).call
    'mitochondrion'
    """
    image = as_plane(signal, "signal")
    stain = None if nucleus is None else as_plane(nucleus, "nucleus image", image.shape)
    check_diameter(diameter)
    if outlines is None:
        field = read_only_field(image, find_size([image], diameter), stain, diameter)
    else:
        # A gap among labels is background, and must not be filled from its neighbours.
        drawn = np.nan_to_num(np.asarray(outlines), posinf=0, neginf=0)
        labels = as_plane(drawn, "outlines", image.shape).astype(np.int32)
        if len(np.unique(labels[labels > 0])) == 1:
            labels = cv2.connectedComponents((labels > 0).astype(np.uint8))[1].astype(np.int32)
        field = read_outlined(image, labels, stain, diameter)
    return call_sample(field.cells, foreign=field.foreign)


def check_diameter(diameter: float | None) -> None:
    """Refuse a diameter at which no pattern can be seen, or that is no yeast's."""
    if diameter is not None and not _DIAMETERS[0] <= diameter <= _DIAMETERS[1]:
        raise PlastError(
            f"A cell diameter of {diameter:g} is outside {_DIAMETERS[0]} to {_DIAMETERS[1]}; "
            "give it in pixels, or leave it out to have it found."
        )


def read_signal(signal: Image, size: Size, nucleus: Image | None = None) -> FieldCells:
    """Find and classify the cells of a field, by its signal alone."""
    centres, _ = find_cells(signal, size.diameter)
    cells = _describe_cells(signal, centres, size.diameter, None, nucleus)
    if size.fits:
        # In a long stretch of background, noise now and then looks like a faint cell.
        is_seen = cells["peak"] > _LEAST_PEAK * cells["noise"]
        return FieldCells(cells[is_seen].reset_index(drop=True), False)
    return FieldCells(cells, True) if _shows_something(signal) else FieldCells(cells[:0], False)


def read_only_field(
    signal: Image, size: Size, nucleus: Image | None, diameter: float | None
) -> FieldCells:
    """As `read_signal`, for a sample of one image, which may be a cell that was cut out.

    The finder has little to go by there. One cell gets a likeliest compartment, but never a call.
    """
    field = read_signal(signal, size, nucleus)
    is_lost = field.foreign or field.cells.empty
    if not (is_lost and max(signal.shape) <= _LARGEST_CUT_OUT and _shows_something(signal)):
        return field
    middle = (np.array([signal.shape[::-1]]) - 1) / 2
    diameter = diameter or max(min(signal.shape) / 2, _DIAMETERS[0])
    return FieldCells(_describe_cells(signal, middle, diameter, None, nucleus), False)


def read_outlined(
    signal: Image, labels: Labels, nucleus: Image | None = None, diameter: float | None = None
) -> FieldCells:
    """Classify the outlined cells of a field. Their labels become the column ``cell``."""
    y, x = np.nonzero(labels > 0)
    ids, owners, areas = np.unique(labels[y, x], return_inverse=True, return_counts=True)
    centres = np.column_stack([np.bincount(owners, x), np.bincount(owners, y)]) / areas[:, None]
    if diameter is None:
        # Weighing by area keeps small buds from setting the size.
        typical = np.median(areas[owners]) if len(ids) else CROP**2
        diameter = max(float(2 * np.sqrt(typical / np.pi)), _DIAMETERS[0])
    whole = areas > 0.25 * diameter**2
    cells = _describe_cells(signal, centres[whole], diameter, (labels, ids[whole]), nucleus)
    return FieldCells(cells, False)


def _describe_cells(
    signal: Image,
    centres: Matrix,
    diameter: float,
    outlines: tuple[Labels, Labels] | None,
    nucleus: Image | None,
) -> pd.DataFrame:
    smooth = cv2.GaussianBlur(signal, (0, 0), diameter / 30).astype(np.float32)
    crops = cut_cells(smooth, centres, diameter)
    blocks = crops.reshape(-1, 8, CROP // 8, 8, CROP // 8).mean((2, 4))
    floors = np.sort(blocks.reshape(-1, 64))[:, 6]
    inside = crops[:, WITHIN_CELL] - floors[:, None]
    about = {
        "cell": outlines[1] if outlines else np.arange(1, len(centres) + 1),
        "x": centres[:, 0],
        "y": centres[:, 1],
        "diameter": diameter,
        "brightness": inside.mean(1),
        "peak": inside.max(1),
        "noise": _find_noise(signal),
    }
    patterns = read_patterns(signal, centres, diameter, outlines, nucleus)
    return tabulate_cells(about, patterns.probabilities)


def _find_noise(signal: Image) -> float:
    """The standard deviation of the pixels in the darkest third of the image."""
    smooth = cv2.blur(signal, (9, 9))
    return float((signal - smooth)[smooth <= np.quantile(smooth[::3, ::3], 1 / 3)].std())


def _shows_something(signal: Image) -> bool:
    if min(signal.shape) < _DIAMETERS[0]:
        return False
    smooth = cv2.blur(signal, (5, 5))
    return bool(np.quantile(smooth - cv2.blur(smooth, (101, 101)), 0.99) > 2 * _find_noise(signal))
