"""Segmenting one image, outside any project."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from napari_plast.arrays import Image, Labels
from napari_plast.errors import PlastError
from napari_plast.imaging.steps import find_diameter, segment_bodies
from napari_plast.io.images import planes
from napari_plast.model import FieldImages
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings


@dataclass(frozen=True, eq=False)
class Segmented:
    """Bodies with mother and bud apart, each one's confidence, and the diameter that was used."""

    bodies: Labels
    confidence: dict[int, float]
    diameter: float
    notes: tuple[str, ...]


def segment(
    image: ArrayLike,
    nucleus: ArrayLike | None = None,
    segmenter: str = "auto",
    diameter: float | None = None,
) -> Segmented:
    """Find the cells in one plane of DIC, brightfield, phase contrast or a whole-cell stain.

    With the segmenter ``nuclei`` and no ``nucleus``, the image itself is the nuclear stain.
    """
    choice = {"segmentation": {"segmenter": segmenter, "diameter": diameter}}
    settings = combine_settings(Settings(), choice)
    cell = as_plane(image, "image")
    dna = None if nucleus is None else as_plane(nucleus, "nucleus image")
    if dna is not None and dna.shape != cell.shape:
        dna = planes.undo_binning(dna, cell.shape[0], cell.shape[1], Path("The nucleus image"))
    dna = cell if dna is None and segmenter == "nuclei" else dna
    diameter, notes = find_diameter([FieldImages(cell, cell, dna)], settings)
    found = segment_bodies(cell, dna, settings, diameter)
    return Segmented(found.bodies, dict(found.confidence), diameter, notes)


def as_plane(pixels: ArrayLike, name: str) -> Image:
    """Give an array as one finite plane."""
    plane = np.squeeze(np.asarray(pixels))
    if plane.ndim != 2:
        raise PlastError(f"The {name} has the shape {plane.shape}; give one plane.")
    return planes.fill_gaps(np.ascontiguousarray(plane, np.float32), Path(f"The {name}"), [])
