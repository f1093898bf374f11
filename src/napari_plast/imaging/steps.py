"""The steps from a field's pixels to its cells, in the order in which a run takes them.

They take the organism from the settings, and budding yeast for ``auto``: see `recognition`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.alignment import (
    correlate_as_paper,
    mask_cells_as_paper,
    score_bodies,
    score_structures,
)
from napari_plast.imaging.background import (
    find_chinks,
    find_clear_ground,
    flatten_field,
    lower_to_chinks,
    lower_under_cells,
    roll_ball,
)
from napari_plast.imaging.buds import link_buds_by_dna, link_buds_by_size, resolve_links
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.defects import clean_field
from napari_plast.imaging.depth import map_focus, piece_together
from napari_plast.imaging.filters import move
from napari_plast.imaging.joining import join_cells
from napari_plast.imaging.nuclei import drop_false_nuclei, find_nuclei
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines, Shift, Shifts
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.quality import find_at_edge
from napari_plast.imaging.recognition import shows_stain
from napari_plast.imaging.scale import is_same_scale, measure_typical_width
from napari_plast.imaging.segmentation.animal import find_animal_nuclei
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network
from napari_plast.imaging.segmentation.registry import Registered, choose_segmenter
from napari_plast.imaging.segmentation.survey import find_other_diameter
from napari_plast.imaging.shift_evidence import AlignmentEvidence, Session
from napari_plast.imaging.shift_pooling import overrule_shifts, pool_shifts
from napari_plast.imaging.slips import suspect_slips
from napari_plast.model import FieldImages, Role
from napari_plast.settings import Settings

_NO_SHIFTS = Shifts()
# A field is checked for another magnification only if it has this many bodies, and is this many
# squared cell diameters in area.
_FEWEST_FOR_A_SCALE = 5
_SMALLEST_FIELD = 16


def measure_alignment(
    images: FieldImages, settings: Settings, diameter: float
) -> AlignmentEvidence:
    """Gather what one field says about the shifts of its cell and nucleus channels."""
    if settings.alignment.method != "pooled" or not _shows_cells(images):
        return AlignmentEvidence(diameter)
    field = _correct_field(images.with_planes(**dict.fromkeys(images.markers)), settings, diameter)
    if not (keys := _list_movable(field, settings)):
        return AlignmentEvidence(diameter)
    has_bodies = field.drawn_on in (Role.CELL, Role.MASK)
    bodies = _segment(field, settings).bodies if has_bodies else None
    return _score_shifts(field, bodies, keys, settings)


def measure_marker_alignment(
    images: FieldImages, settings: Settings, diameter: float
) -> AlignmentEvidence:
    """Gather what one field says about its markers' shifts. That needs no outlines."""
    keys = tuple(key for key in images.markers if key not in _get_given_shifts(images, settings))
    if settings.alignment.method != "pooled" or not keys:
        return AlignmentEvidence(diameter)
    field = _correct_field(images.with_planes(cell=None, nucleus=None), settings, diameter)
    return _score_shifts(field, None, keys, settings)


def pool_alignment(
    evidence: Sequence[AlignmentEvidence], settings: Settings, fallback: Shifts = _NO_SHIFTS
) -> tuple[Shifts, tuple[str, ...]]:
    """Give the shifts of one session's fields, and the channels that had to take ``fallback``."""
    shifts, unsure = pool_sessions({(): evidence}, settings, fallback)
    return shifts[()], unsure


def pool_sessions(
    evidence: Mapping[Session, Sequence[AlignmentEvidence]], settings: Settings, fallback: Shifts
) -> tuple[dict[Session, Shifts], tuple[str, ...]]:
    """As `pool_alignment`, for several sessions. They share their shifts unless they differ."""
    return pool_shifts(evidence, fallback if settings.alignment.method == "pooled" else _NO_SHIFTS)


def prepare_field(
    images: FieldImages, settings: Settings, diameter: float, shifts: Shifts
) -> PreparedField:
    """Clean a field as it was read, remove each channel's background, and settle its shifts."""
    field = _correct_field(images, settings, diameter)
    if settings.alignment.method == "none":
        shifts = _NO_SHIFTS
    elif settings.alignment.method == "paper" and _shows_cells(images):
        shifts = _align_as_paper(field, settings)
    # With no other channel that it could have been drawn on, a mask lies on the signal.
    if not _shows_cells(images):
        shifts = replace(shifts, cell=(0, 0))
    shifts = shifts.with_shifts(_get_given_shifts(images, settings))
    nucleus = (0, 0) if images.nucleus is None else shifts.nucleus
    cell = {Role.SIGNAL: (0, 0), Role.NUCLEUS: nucleus}.get(field.drawn_on, shifts.cell)
    markers = tuple(one for one in shifts.markers if one[0] in images.planes)
    return replace(field, shifts=Shifts(cell, nucleus, markers))


def realign_frame(field: PreparedField, bodies: Labels, settings: Settings) -> PreparedField:
    """Give a frame of a movie shifts of its own, if a channel has slipped off its session's."""
    keys = _list_movable(field, settings) if settings.alignment.method == "pooled" else ()
    is_checked = keys and bodies.shape == field.raw.signal.shape
    if not is_checked or not (suspects := suspect_slips(field, bodies, keys)):
        return field
    # If the outlines lie off the signal, it may have slipped itself, and so against every channel.
    has_left = Role.CELL in suspects
    evidence = _score_shifts(
        field, bodies if has_left else None, keys if has_left else suspects, settings
    )
    shifts = overrule_shifts(evidence, field.shifts)
    cell = shifts.nucleus if field.drawn_on is Role.NUCLEUS else shifts.cell
    return replace(field, shifts=replace(shifts, cell=cell))


def outline_field(prepared: PreparedField, settings: Settings) -> Outlines:
    """Find a field's bodies (or take its mask) and nuclei, and link buds to their mothers."""
    found = _segment(prepared, settings)
    if (other := _find_other_diameter(prepared, found, settings)) is not None:
        again = _correct_field(prepared.recorded, settings, other, prepared.raw)
        prepared = replace(again, shifts=prepared.shifts)
        found = _segment(prepared, settings)
    if found.nuclei is None and prepared.raw.nucleus is not None:
        # Stored outlines must not depend on the quality settings, so edge cells are always skipped
        # here.
        prepared = _focus_on_cells(prepared, found.bodies, settings, skips_edge=True)
    diameter, dna = prepared.diameter, prepared.corrected.nucleus
    options, shift = settings.segmentation, _find_shift_onto_bodies(prepared.shifts)
    if found.nuclei is None:
        nuclei = outline_nuclei(prepared, settings)
    else:
        nuclei = move(found.nuclei, (-shift[0], -shift[1]))
    can_bud = prepared.organism == "budding-yeast" and prepared.drawn_on is not Role.NUCLEUS
    if options.bud_links == "none" or not can_bud:
        links = {}
    elif dna is None or nuclei is None or options.bud_links == "size":
        links = link_buds_by_size(found.bodies, diameter)
    else:
        links = link_buds_by_dna(found.bodies, move(nuclei, shift), move(dna, shift), diameter)
    nuclei = keep_true_nuclei(prepared, nuclei, found.bodies)
    return Outlines(found.bodies, nuclei, links, confidence=found.confidence)


def refine_field(
    prepared: PreparedField, outlines: Outlines, settings: Settings, corrected: Labels | None = None
) -> PreparedField:
    """Use the outlines: take each cell's plane in a stack, and the background from outside them.

    If the user has ``corrected`` the bodies, those decide the planes. The background still follows
    the automatic outlines, so that editing one cell does not move it under the others.
    """
    focused = outlines.bodies if corrected is None else corrected
    if not outlines.bodies.shape == focused.shape == prepared.raw.signal.shape:
        return prepared
    if focused.any():
        prepared = _focus_on_cells(prepared, focused, settings, settings.quality.drop_edge)
    if not outlines.bodies.any():
        return prepared
    bodies, raw = move(outlines.bodies, prepared.shifts.cell), prepared.raw
    gaps = raw.gaps.get(Role.SIGNAL)
    clear = find_clear_ground(bodies, gaps, prepared.diameter)
    radius = settings.background.ball_radius * prepared.diameter
    backgrounds = {
        key: lower_under_cells(raw.planes[key], ball, clear, radius)
        for key, ball in prepared.backgrounds.items()
    }
    if (chinks := find_chinks(bodies, gaps, prepared.diameter)) is not None:
        backgrounds = {
            key: lower_to_chinks(raw.planes[key], found, move(chinks, (-down, -right)), radius)
            for key, found in backgrounds.items()
            for down, right in [prepared.shifts.get(key)]
        }
    planes = {key: one.subtract_from(raw.planes[key]) for key, one in backgrounds.items()}
    lowered = prepared.corrected.with_planes(**planes)
    return replace(prepared, corrected=lowered, backgrounds=backgrounds)


def find_own_diameter(
    prepared: PreparedField, outlines: Outlines, is_open: bool = False
) -> float | None:
    """The width of a field's bodies, if it is too far from the screen's for one magnification.

    Outlines from the signal, or discs around yeast nuclei, do not show the cells' size and give
    None. ``is_open`` means that the screen's diameter is only a guess, so that one body is enough.
    """
    is_guessed = prepared.drawn_on is Role.NUCLEUS and prepared.organism != "animal"
    if is_guessed or prepared.drawn_on is Role.SIGNAL:
        return None
    width = measure_typical_width([outlines.bodies], 1 if is_open else _FEWEST_FOR_A_SCALE)
    return None if width is None or is_same_scale(width, prepared.diameter) else round(width, 1)


def find_cells(prepared: PreparedField, outlines: Outlines, settings: Settings) -> Cells:
    """Lay the outlines on the signal, join buds, draw the regions and judge each cell."""
    return join_cells(prepared, outlines, settings.quality)


def segment_bodies(
    cell: Image | None, nucleus: Image | None, settings: Settings, diameter: float
) -> Segmentation:
    """Find the bodies in raw channels that lie on each other, with mother and bud apart.

    For the segmenter ``signal``, ``cell`` is the signal.
    """
    segmenter = _choose_segmenter(cell, nucleus, settings)
    clean = clean_field(FieldImages({}).with_planes(cell=cell, nucleus=nucleus))
    cell, nucleus = clean.cell, clean.nucleus
    if segmenter.name == "animal" and not _can_grow_into(cell, settings, diameter):
        cell = None
    if segmenter.wants_corrected:
        cell = None if cell is None else _correct_cell(cell, settings, diameter)[0]
        nucleus = None if nucleus is None else _subtract_background(nucleus, settings, diameter)
    return segmenter.segment(cell, nucleus, diameter)


def _shows_cells(images: FieldImages) -> bool:
    return images.cell is not None or images.nucleus is not None


def _list_movable(field: PreparedField, settings: Settings) -> tuple[str, ...]:
    """The keys of the channels whose shifts are to be found."""
    images, given = field.raw, _get_given_shifts(field.raw, settings)
    has_bodies = field.drawn_on in (Role.CELL, Role.MASK) and _shows_cells(images)
    movable = {Role.CELL.value: has_bodies, Role.NUCLEUS.value: images.nucleus is not None}
    return tuple(
        key for key in (*filter(movable.get, movable), *images.markers) if key not in given
    )


def _score_shifts(
    field: PreparedField, bodies: Labels | None, keys: tuple[str, ...], settings: Settings
) -> AlignmentEvidence:
    planes, diameter = field.corrected.planes, field.diameter
    signal, reach = planes[Role.SIGNAL], _find_reach(settings, diameter)
    bodies_on = {
        key: score_bodies(bodies, planes[key], diameter, reach)
        for key in (Role.SIGNAL.value, Role.NUCLEUS.value)
        if bodies is not None and key in planes
    }
    on_signal = {
        k: score_structures(planes[k], signal, diameter, reach) for k in keys if k != Role.CELL
    }
    return AlignmentEvidence(diameter, keys, bodies_on, on_signal)


def _get_given_shifts(images: FieldImages, settings: Settings) -> dict[str, Shift]:
    """The shifts that the user set, by the keys of this field's channels."""
    keys = (Role.CELL.value, Role.NUCLEUS.value, *images.markers)
    return {key: shift for key in keys if (shift := settings.alignment.get_shift(key)) is not None}


def _choose_segmenter(cell: Image | None, nucleus: Image | None, settings: Settings) -> Registered:
    options = settings.segmentation
    return choose_segmenter(
        options.segmenter, cell is not None, nucleus is not None, options.organism
    )


def _can_grow_into(cell: Image | None, settings: Settings, diameter: float) -> bool:
    if cell is None or settings.segmentation.segmenter == "nuclei":
        return False
    return shows_stain(cell, settings, diameter)


def _find_drawn_on(images: FieldImages, settings: Settings, diameter: float) -> Role:
    if images.mask is not None:
        return Role.MASK
    if not _shows_cells(images):
        return Role.SIGNAL
    name = _choose_segmenter(images.cell, images.nucleus, settings).name
    if name == "signal":
        return Role.SIGNAL
    if name == "animal":
        return Role.CELL if _can_grow_into(images.cell, settings, diameter) else Role.NUCLEUS
    return Role.NUCLEUS if name == "nuclei" or images.cell is None else Role.CELL


def outline_nuclei(field: PreparedField, settings: Settings) -> Labels | None:
    """Find the nuclei, where there is a channel for them."""
    if field.raw.nucleus is None or field.corrected.nucleus is None:
        return None
    if field.organism == "animal":
        return find_animal_nuclei(field.raw.nucleus, field.diameter).bodies
    contrast = settings.segmentation.nucleus_contrast
    return find_nuclei(field.corrected.nucleus, field.diameter, contrast)


def keep_true_nuclei(field: PreparedField, nuclei: Labels | None, bodies: Labels) -> Labels | None:
    """Drop what the threshold took for a second nucleus in yeast. Animals' come from a network."""
    if nuclei is None or field.corrected.nucleus is None or field.organism == "animal":
        return nuclei
    down, right = _find_shift_onto_bodies(field.shifts)
    return drop_false_nuclei(nuclei, field.corrected.nucleus, move(bodies, (-down, -right)))


def _find_other_diameter(
    field: PreparedField, found: Segmentation, settings: Settings
) -> float | None:
    """The diameter at which to outline a field again, if its cells are not of the screen's size.

    Only the cell channel is surveyed: animal nuclei have been sought at their own size already,
    and a signal's organelles would pass for small cells.
    """
    cell = field.raw.cell
    if (
        settings.segmentation.diameter
        or field.drawn_on is not Role.CELL
        or found.nuclei is not None
    ):
        return None
    if cell is None or cell.size < _SMALLEST_FIELD * field.diameter**2:
        return None
    network = Network.RODS if field.organism == "fission-yeast" else Network.CELLS
    return find_other_diameter(cell, found, field.diameter, network)


def _subtract_background(image: Image, settings: Settings, diameter: float) -> Image:
    return roll_ball(image, settings.background.ball_radius * diameter).subtract_from(image)


def _correct_cell(cell: Image, settings: Settings, diameter: float) -> tuple[Image, bool]:
    """The corrected cell channel, and whether it is a stain."""
    if shows_stain(cell, settings, diameter):
        return _subtract_background(cell, settings, diameter), True
    return flatten_field(cell, settings.background.flat_field_sigma * diameter), False


def _focus_on_cells(
    field: PreparedField, bodies: Labels, settings: Settings, skips_edge: bool
) -> PreparedField:
    if settings.read.z != "focus" or Role.SIGNAL not in field.raw.volumes:
        return field
    cells = Objects(move(bodies, field.shifts.cell))
    # Buds are linked by size, since their DNA can be measured only once the planes are chosen.
    can_bud = field.organism == "budding-yeast"
    links = link_buds_by_size(cells.paint(cells.ids), field.diameter) if can_bud else {}
    labels = cells.paint(resolve_links(cells.ids, links).astype(np.int32))
    whole = Objects(labels)
    # The edge of the data looks sharp in every plane, so cells that touch it must not choose
    # planes.
    if skips_edge and not (at_edge := find_at_edge(field, whole)).all():
        labels = whole.keep(~at_edge)
    if (focus := map_focus(field.recorded, labels, field.shifts, field.diameter)) is None:
        return field
    if field.raw.depths.get(Role.SIGNAL) == (focus.min(),) == (focus.max(),):
        return field
    pieced = piece_together(field.recorded, field.raw, focus, field.shifts)
    again = _correct_field(field.recorded, settings, field.diameter, pieced)
    return replace(again, shifts=field.shifts, focus=focus)


def _correct_field(
    recorded: FieldImages, settings: Settings, diameter: float, clean: FieldImages | None = None
) -> PreparedField:
    images, radius = clean or clean_field(recorded), settings.background.ball_radius * diameter
    backgrounds = {
        key: roll_ball(images.planes[key], radius, images.gaps.get(key))
        for key in (Role.SIGNAL.value, *images.markers)
    }
    cell, nucleus, cell_is_stain = images.cell, images.nucleus, False
    if cell is not None:
        cell, cell_is_stain = _correct_cell(cell, settings, diameter)
    if nucleus is not None:
        nucleus = _subtract_background(nucleus, settings, diameter)
    measured = {key: one.subtract_from(images.planes[key]) for key, one in backgrounds.items()}
    corrected = images.with_planes(**measured, cell=cell, nucleus=nucleus)
    organism = settings.segmentation.organism
    return PreparedField(
        recorded,
        images,
        corrected,
        _NO_SHIFTS,
        diameter,
        backgrounds,
        cell_is_stain,
        "budding-yeast" if organism == "auto" else organism,
        _find_drawn_on(images, settings, diameter),
    )


def _find_reach(settings: Settings, diameter: float) -> int:
    # A peak counts only if the scores fall on all sides of it, so 2 px beyond the limit are scored
    # too.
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
    segmenter = _choose_segmenter(field.raw.cell, field.raw.nucleus, settings)
    images = field.corrected if segmenter.wants_corrected else field.raw
    nucleus = None
    if images.nucleus is not None and segmenter.uses_nucleus:
        nucleus = move(images.nucleus, _find_shift_onto_bodies(field.shifts))
    guide = {Role.CELL: images.cell, Role.SIGNAL: images.signal}.get(field.drawn_on)
    return segmenter.segment(guide, nucleus, field.diameter)
