"""Segmenting one image, outside any project."""

from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.recognition import recognise
from napari_plast.imaging.steps import segment_bodies
from napari_plast.io.images.planes import as_plane, undo_binning
from napari_plast.model import FieldImages
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings
from napari_plast.settings.imaging import Organism


@dataclass(frozen=True, eq=False)
class Segmented:
    """Bodies with mother and bud apart, each one's confidence, and what they were taken for."""

    bodies: Labels
    confidence: dict[int, float]
    diameter: float
    notes: tuple[str, ...]
    organism: Organism


def segment(
    image: ArrayLike,
    nucleus: ArrayLike | None = None,
    segmenter: str = "auto",
    diameter: float | None = None,
    organism: str = "auto",
) -> Segmented:
    """Find the cells in one plane of DIC, brightfield, phase contrast or a whole-cell stain.

    Parameters
    ----------
    image
        With the segmenter ``signal``, a tagged protein. With ``nuclei`` or ``animal`` and no
        ``nucleus``, the nuclear stain. Otherwise, stained nuclei are outlined as they are.
    nucleus
        The nuclear stain, from which animal cells are grown.
    diameter
        Of a typical cell, in pixels; found if None.
    organism
        ``budding-yeast``, ``fission-yeast`` or ``animal``; ``auto`` recognises it.

    Returns
    -------
    The label image ``bodies``, each body's ``confidence``, and the ``diameter`` and ``organism``
    that were used, with ``notes`` on them.

    Examples
    --------
    >>> from skimage.io import imread
    >>> from napari_plast import evaluate_masks
    >>> found = segment(imread("untreated/images/SIM001_ver00-A-2000ms_DIC.png"))
    >>> truth = imread("untreated/masks/SIM001_ver00-A-2000ms_mask.png")
    >>> found.organism, float(evaluate_masks([(found.bodies, truth)])["f1"][0]) > 0.9
    ('budding-yeast', True)
    """
    choice = {"segmentation": {"segmenter": segmenter, "diameter": diameter, "organism": organism}}
    settings = combine_settings(Settings(), choice)
    cell = as_plane(image, "image")
    dna = None if nucleus is None else as_plane(nucleus, "nucleus image")
    if dna is not None and dna.shape != cell.shape:
        dna = undo_binning(dna, cell.shape, Path("The nucleus image"))
    guide: Image | None = cell
    if dna is None and settings.segmentation.segmenter in ("nuclei", "animal"):
        guide, dna = None, cell
    specimen = recognise([FieldImages.of(cell, guide, dna)], settings)
    found = segment_bodies(guide, dna, settings.with_organism(specimen.organism), specimen.diameter)
    confidence = dict(found.confidence)
    return Segmented(found.bodies, confidence, specimen.diameter, specimen.notes, specimen.organism)
