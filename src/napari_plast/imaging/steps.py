"""The steps from a field's pixels to its cells, in the order in which a run takes them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.alignment import (
    AlignmentEvidence,
    correlate_as_paper,
    mask_cells_as_paper,
    pool_shifts,
    score_bodies,
    score_nuclei,
)
from napari_plast.imaging.background import flatten_field, is_stain, roll_ball
from napari_plast.imaging.buds import link_buds_by_dna, link_buds_by_size
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.filters import move
from napari_plast.imaging.joining import join_cells
from napari_plast.imaging.nuclei import find_nuclei
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import PAPER_DIAMETER, disc_area
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.registry import Registered, choose_segmenter
from napari_plast.model import FieldImages
from napari_plast.settings import Settings

__all__ = [
    "AlignmentEvidence",
    "PreparedField",
    "find_cells",
    "find_diameter",
    "measure_alignment",
    "outline_field",
    "pool_alignment",
    "prepare_field",
    "segment_bodies",
]

_NO_SHIFTS = Shifts()


def find_diameter(
    samples: Sequence[FieldImages], settings: Settings
) -> tuple[float, tuple[str, ...]]:
    """The screen's cell diameter in pixels, and notes for the user.

    It is the setting if there is one; otherwise it comes from the masks, the cell channel or the
    nuclei of the samples, in that order. A segmenter that cannot run is refused here, once,
    and not in every field.
    """
    masks = [images.mask for images in samples if images.mask is not None]
    unmasked = [images for images in samples if images.mask is None and _shows_cells(images)]
    segmenters = [_choose_segmenter(images, settings) for images in unmasked]
    if settings.segmentation.diameter is not None:
        return settings.segmentation.diameter, ()
    if not masks and not unmasked:
        return PAPER_DIAMETER, ()

    diameter = _measure_masks(masks)
    if diameter is None and unmasked:
        diameter = _estimate_diameter(unmasked, segmenters[0])
    if diameter is None:
        return PAPER_DIAMETER, (
            f"No cells were seen in the fields sampled, so they are taken to be "
            f"{PAPER_DIAMETER:.0f} px across; set the cell diameter if that is wrong.",
        )
    return round(diameter, 1), ()


def measure_alignment(
    images: FieldImages, settings: Settings, diameter: float
) -> AlignmentEvidence:
    """Gather what one field says about the shifts between its channels."""
    if settings.alignment.method != "pooled" or not _shows_cells(images):
        return AlignmentEvidence(diameter)
    field = _correct_field(images, settings, diameter)
    signal, dna = field.corrected.signal, field.corrected.nucleus
    reach = _find_reach(settings, diameter)
    if dna is not None and _is_drawn_around_nuclei(images, settings):
        nuclei = find_nuclei(dna, diameter, settings.segmentation.nucleus_contrast)
        scores = score_nuclei(nuclei, signal, diameter, reach)
        return AlignmentEvidence(diameter, nucleus_on_signal=scores)
    bodies = _segment(field, settings).bodies
    return AlignmentEvidence(
        diameter,
        cell_on_signal=score_bodies(bodies, signal, diameter, reach),
        cell_on_nucleus=None if dna is None else score_bodies(bodies, dna, diameter, reach),
    )


def pool_alignment(
    evidence: Sequence[AlignmentEvidence], settings: Settings, fallback: Shifts = _NO_SHIFTS
) -> tuple[Shifts, tuple[str, ...]]:
    """The shifts of a plate or screen; ``fallback``, with a note, where the evidence is weak."""
    if settings.alignment.method != "pooled":
        return _NO_SHIFTS, ()
    return pool_shifts(evidence, fallback) if evidence else (fallback, ())


def prepare_field(
    images: FieldImages, settings: Settings, diameter: float, shifts: Shifts
) -> PreparedField:
    """Remove each channel's background and settle the field's shifts."""
    field = _correct_field(images, settings, diameter)
    if settings.alignment.method == "none" or not _shows_cells(images):
        return field
    if settings.alignment.method == "paper":
        shifts = _align_as_paper(field, settings)
    if images.nucleus is None:
        shifts = Shifts(cell=shifts.cell)
    elif _is_drawn_around_nuclei(images, settings):
        shifts = Shifts(shifts.nucleus, shifts.nucleus)
    return replace(field, shifts=shifts)


def outline_field(prepared: PreparedField, settings: Settings) -> Outlines:
    """Find a field's bodies (or take its mask) and nuclei, and link buds to their mothers."""
    found = _segment(prepared, settings)
    diameter, dna = prepared.diameter, prepared.corrected.nucleus
    options = settings.segmentation
    nuclei = None if dna is None else find_nuclei(dna, diameter, options.nucleus_contrast)
    if options.bud_links == "none" or _is_drawn_around_nuclei(prepared.raw, settings):
        links = {}
    elif dna is None or nuclei is None or options.bud_links == "size":
        links = link_buds_by_size(found.bodies, diameter)
    else:
        shift = _find_shift_onto_bodies(prepared.shifts)
        links = link_buds_by_dna(found.bodies, move(nuclei, shift), move(dna, shift), diameter)
    return Outlines(found.bodies, nuclei, links, confidence=found.confidence)


def find_cells(prepared: PreparedField, outlines: Outlines, settings: Settings) -> Cells:
    """Lay the outlines on the signal, join buds, draw the regions and judge each cell."""
    return join_cells(prepared, outlines, settings.quality)


def segment_bodies(
    cell: Image | None, nucleus: Image | None, settings: Settings, diameter: float
) -> Segmentation:
    """Find the bodies in raw channels that lie on each other, with mother and bud apart."""
    segmenter = choose_segmenter(
        settings.segmentation.segmenter, cell is not None, nucleus is not None
    )
    if segmenter.wants_corrected:
        cell = None if cell is None else _correct_cell(cell, settings, diameter)[0]
        nucleus = None if nucleus is None else _subtract_background(nucleus, settings, diameter)
    return segmenter.segment(cell, nucleus, diameter)


def _shows_cells(images: FieldImages) -> bool:
    return images.cell is not None or images.nucleus is not None


def _choose_segmenter(images: FieldImages, settings: Settings) -> Registered:
    name = settings.segmentation.segmenter
    return choose_segmenter(name, images.cell is not None, images.nucleus is not None)


def _is_drawn_around_nuclei(images: FieldImages, settings: Settings) -> bool:
    if images.mask is not None:
        return False
    return images.cell is None or settings.segmentation.segmenter.lower() == "nuclei"


def _measure_masks(masks: Sequence[Labels]) -> float | None:
    """The width of the body that holds the median pixel, which buds and specks hardly move."""
    whole, cut = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for objects in map(Objects, masks):
        at_edge = objects.touch_edge()
        whole.append(objects.area[~at_edge])
        cut.append(objects.area[at_edge])
    area = np.concatenate(whole if any(map(len, whole)) else cut)
    if not area.size:
        return None
    typical = np.quantile(area, 0.5, weights=area, method="inverted_cdf")
    return float(np.sqrt(typical / disc_area(1)))


def _estimate_diameter(samples: Sequence[FieldImages], segmenter: Registered) -> float | None:
    # Imported here, so that a run loads only the segmenter that it uses.
    cells = [images.cell for images in samples if images.cell is not None]
    if cells and segmenter.name != "nuclei":
        from napari_plast.imaging.segmentation.diameter import estimate_diameter

        return estimate_diameter(cells)
    from napari_plast.imaging.segmentation.nuclei import estimate_diameter_from_nuclei

    return estimate_diameter_from_nuclei([i.nucleus for i in samples if i.nucleus is not None])


def _subtract_background(image: Image, settings: Settings, diameter: float) -> Image:
    return roll_ball(image, settings.background.ball_radius * diameter).subtract_from(image)


def _correct_cell(cell: Image, settings: Settings, diameter: float) -> tuple[Image, bool]:
    """The corrected cell channel, and whether it is a stain."""
    kind = settings.background.cell_channel
    if kind == "auto" and settings.segmentation.segmenter.lower() == "stain":
        kind = "stain"
    if kind == "stain" or (kind == "auto" and is_stain(cell, diameter)):
        return _subtract_background(cell, settings, diameter), True
    return flatten_field(cell, settings.background.flat_field_sigma * diameter), False


def _correct_field(images: FieldImages, settings: Settings, diameter: float) -> PreparedField:
    background = roll_ball(images.signal, settings.background.ball_radius * diameter)
    cell, nucleus, cell_is_stain = images.cell, images.nucleus, False
    if cell is not None:
        cell, cell_is_stain = _correct_cell(cell, settings, diameter)
    if nucleus is not None:
        nucleus = _subtract_background(nucleus, settings, diameter)
    signal = background.subtract_from(images.signal)
    corrected = replace(images, signal=signal, cell=cell, nucleus=nucleus)
    organism = settings.segmentation.organism
    organism = "budding-yeast" if organism == "auto" else organism
    noise = background.noise
    return PreparedField(images, corrected, _NO_SHIFTS, diameter, noise, cell_is_stain, organism)


def _find_reach(settings: Settings, diameter: float) -> int:
    # Room beyond the largest shift shows that the score falls again there.
    return round(settings.alignment.max_shift * diameter) + 2


def _align_as_paper(field: PreparedField, settings: Settings) -> Shifts:
    signal, cell, dna = field.corrected.signal, field.corrected.cell, field.corrected.nucleus
    reach = _find_reach(settings, field.diameter)
    guide = dna if cell is None else cell
    assert guide is not None
    mask = mask_cells_as_paper(guide, field.diameter)
    on_signal = correlate_as_paper(mask, signal, reach)
    if cell is None or dna is None:
        return Shifts(on_signal, on_signal)
    on_dna = correlate_as_paper(mask, dna, reach)
    return Shifts(on_signal, (on_signal[0] - on_dna[0], on_signal[1] - on_dna[1]))


def _find_shift_onto_bodies(shifts: Shifts) -> tuple[int, int]:
    """The shift that lays the nucleus channel on the bodies."""
    return shifts.nucleus[0] - shifts.cell[0], shifts.nucleus[1] - shifts.cell[1]


def _segment(field: PreparedField, settings: Settings) -> Segmentation:
    if field.raw.mask is not None:
        return Segmentation(field.raw.mask)
    segmenter = _choose_segmenter(field.raw, settings)
    images = field.corrected if segmenter.wants_corrected else field.raw
    shift = _find_shift_onto_bodies(field.shifts)
    nucleus = None if images.nucleus is None else move(images.nucleus, shift)
    return segmenter.segment(images.cell, nucleus, field.diameter)
