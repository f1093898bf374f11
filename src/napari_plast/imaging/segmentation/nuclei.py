"""Standing in for cells where only their nuclei are stained."""

from collections.abc import Sequence

import numpy as np
import skimage

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.background import roll_ball
from napari_plast.imaging.nuclei import find_nuclei
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.scale import disc_area, scale_length
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.stain import split_at_waists

# Between yeast (about 3) and cultured animal cells (about 2).
_CELL_WIDTH_IN_NUCLEI = 2.5


def segment_with_nuclei(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Take as a cell the area around each nucleus, up to halfway to the next."""
    assert nucleus is not None
    margin = diameter * (1 - 1 / _CELL_WIDTH_IN_NUCLEI) / 2
    return Segmentation(
        skimage.segmentation.expand_labels(_separate_nuclei(nucleus, diameter), margin)
    )


def estimate_diameter_from_nuclei(images: Sequence[Image]) -> float | None:
    """The cell diameter that goes with the nuclei in raw images; None if none are seen."""
    widths = [width for image in images if (width := _measure_width(image)) is not None]
    return _CELL_WIDTH_IN_NUCLEI * float(np.median(widths)) if widths else None


def _separate_nuclei(dna: Image, diameter: float) -> Labels:
    return split_at_waists(find_nuclei(dna, diameter) > 0, scale_length(0.5, diameter))


def _measure_width(image: Image) -> float | None:
    dna = roll_ball(image, min(image.shape) / 4).subtract_from(image)
    diameter = 60.0
    for _ in range(3):
        area = Objects(_separate_nuclei(dna, diameter)).area
        if not area.size:
            return None
        width = float(np.sqrt(np.median(area) / disc_area(1)))
        diameter = _CELL_WIDTH_IN_NUCLEI * width
    return width
