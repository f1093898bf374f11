"""Naming the compartment in images that are at hand as arrays."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import ArrayLike

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError
from napari_plast.imaging.cells import MOST_SATURATED, Reason
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.io.images.planes import as_plane
from napari_plast.model import FieldImages, Spacing
from napari_plast.patterns.calling import Location, call_sample, tabulate_cells
from napari_plast.patterns.views import DIAMETER
from napari_plast.settings import Settings

_DIAMETERS = (8, 400)
# Nuclei are not outlined here, so no cell can lack one. A blank field gets no call anyway.
_SETTINGS = Settings().with_changes(
    "quality", drop_without_nucleus=False, drop_dead=False, drop_blank=False
)


def locate(
    signal: ArrayLike,
    *,
    outlines: ArrayLike | None = None,
    nucleus: ArrayLike | None = None,
    diameter: float | None = None,
    pixel_size: float | None = None,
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
    pixel_size
        In µm. It serves the same end, since yeast are all about 5 µm across.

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
    # These are imported here because they load numba, which reading a project's stored calls
    # avoids.
    from napari_plast.imaging.defects import clean_plane
    from napari_plast.imaging.steps import find_cells, prepare_field, refine_field
    from napari_plast.patterns.outlining import outline_signal
    from napari_plast.patterns.reading import read_cells

    image = as_plane(signal, "signal")
    stain = None if nucleus is None else as_plane(nucleus, "nucleus image", image.shape)
    check_diameter(diameter)
    if pixel_size is not None and not 0 < pixel_size < np.inf:
        raise PlastError(
            f"A pixel cannot be {pixel_size:g} µm wide; give its size, or leave it out."
        )
    images = replace(FieldImages.of(image, nucleus=stain), spacing=Spacing(pixel_size, pixel_size))
    if outlines is None:
        found = outline_signal(clean_plane(image), diameter, pixel_size)
    else:
        # A gap among labels is background, and must not be filled from its neighbours.
        drawn = np.nan_to_num(np.asarray(outlines), posinf=0, neginf=0)
        found = _adopt_labels(as_plane(drawn, "outlines", image.shape).astype(np.int32), diameter)
        images = replace(images, mask=found.bodies)
    prepared = prepare_field(images, _SETTINGS, found.diameter or DIAMETER, Shifts())
    prepared = refine_field(prepared, found, _SETTINGS)
    cells = find_cells(prepared, found, _SETTINGS)
    lost = np.count_nonzero(cells.table.reason == Reason.SATURATED)
    saturated = bool(lost and lost >= MOST_SATURATED * (lost + len(cells.table.kept)))
    if lost and not len(cells.table.kept):
        cells = find_cells(prepared, found, keep_saturated(_SETTINGS))
    about = {name: values[cells.table.reason == ""] for name, values in vars(cells.table).items()}
    table = tabulate_cells(
        about | {"diameter": cells.diameter}, read_cells(prepared, cells).answers
    )
    return call_sample(table, foreign=found.is_foreign, saturated=saturated)


def keep_saturated(settings: Settings) -> Settings:
    """Give the settings for a sample whose every cell is saturated, as in a stretched picture.

    Such cells cannot be measured, but their pattern still allows a guess.
    """
    return settings.with_changes("quality", max_saturated=1)


def check_diameter(diameter: float | None) -> None:
    """Refuse a diameter at which no pattern can be seen, or that is no yeast's."""
    if diameter is not None and not _DIAMETERS[0] <= diameter <= _DIAMETERS[1]:
        raise PlastError(
            f"A cell diameter of {diameter:g} is outside {_DIAMETERS[0]} to {_DIAMETERS[1]}; "
            "give it in pixels, or leave it out to have it found."
        )


def _adopt_labels(labels: Labels, diameter: float | None) -> Outlines:
    """Keep the user's outlines whatever quality control says, except specks and small buds."""
    labels = np.maximum(labels, 0)
    if len(np.unique(labels[labels > 0])) == 1:
        labels = cv2.connectedComponents((labels > 0).astype(np.uint8))[1].astype(np.int32)
    ids, areas = np.unique(labels[labels > 0], return_counts=True)
    if diameter is None and len(ids):
        # Weighing by area keeps small buds from setting the size.
        typical = np.median(np.repeat(areas, areas))
        diameter = max(float(2 * np.sqrt(typical / np.pi)), _DIAMETERS[0])
    is_grown = areas > 0.25 * (diameter or 0) ** 2
    verdicts = dict(zip(ids.tolist(), is_grown.tolist(), strict=True))
    return Outlines(labels, verdicts=verdicts, diameter=diameter)
