"""Putting saved edits into a field's outlines, and taking new edits out of them."""

from dataclasses import replace

import numpy as np

from napari_plast.arrays import Labels
from napari_plast.imaging.outlines import Outlines, Shifts, SpotEdit
from napari_plast.model import FieldImages, Role
from napari_plast.project.store.corrections import Correction, Edit, Part
from napari_plast.project.store.stamps import PixelKeys, digest_planes


def choose_guide(pixels: PixelKeys) -> Role:
    """Give the channel in whose coordinates a field's bodies are."""
    return next(role for role in (Role.CELL, Role.NUCLEUS, Role.SIGNAL) if role in pixels)


def apply_correction(
    automatic: Outlines, correction: Correction, pixels: PixelKeys, shifts: Shifts
) -> Outlines:
    """Put the corrected parts in the place of the automatic ones."""
    from napari_plast.imaging.buds import resolve_links
    from napari_plast.imaging.filters import move

    edits = {part: version.read() for part, version in correction.in_use.items()}
    onto_signal: dict[str, tuple[int, int]] = {
        Role.NUCLEUS: shifts.nucleus,
        choose_guide(pixels): shifts.cell,
    }

    def find_shift(edit: Edit, target: tuple[int, int]) -> tuple[int, int]:
        """An edit needs moving only if a channel has since been added, or changed its role."""
        moves = [
            onto_signal.get(name.partition(" ")[0], (0, 0))
            for name, key in pixels.items()
            if key == edit.pixels
        ]
        own = target if target in moves else moves[0]
        return own[0] - target[0], own[1] - target[1]

    outlines = automatic
    if (edit := edits.get(Part.BODIES)) and edit.outlines:
        bodies = move(edit.outlines.bodies, find_shift(edit, shifts.cell))
        outlines = replace(edit.outlines, bodies=bodies, nuclei=automatic.nuclei)
    if (edit := edits.get(Part.NUCLEI)) and edit.outlines and automatic.nuclei is not None:
        outlines = replace(
            outlines, nuclei=move(edit.outlines.bodies, find_shift(edit, shifts.nucleus))
        )
    if edit := edits.get(Part.VERDICTS):
        ids = np.unique(outlines.bodies[outlines.bodies > 0])
        cells = dict(zip(ids.tolist(), resolve_links(ids, outlines.links).tolist(), strict=True))
        shift, last = find_shift(edit, shifts.cell), np.subtract(outlines.bodies.shape, 1)
        verdicts: dict[int, bool] = {}
        for y, x, keep in edit.points:
            if cell := cells.get(outlines.bodies[tuple(np.clip(np.add((y, x), shift), 0, last))]):
                verdicts[cell] = keep and verdicts.get(cell, True)
        outlines = replace(outlines, verdicts=verdicts)
    if edit := edits.get(Part.SPOTS):
        outlines = replace(outlines, spots=tuple(SpotEdit(*point) for point in edit.points))
    return outlines


def follow_pixels(outlines: Outlines, images: FieldImages, shifts: Shifts) -> Outlines:
    """Give each edit of spots the channel, the plane and the place that its pixels have now.

    Those change when a marker is renamed or shifted, or a stack is saved without its first planes.
    """
    if not outlines.spots:
        return outlines
    keys = (Role.SIGNAL.value, *images.markers)
    planes = [(pixels, key, z) for key in keys for z, pixels in digest_planes(images, key).items()]

    def follow(edit: SpotEdit) -> SpotEdit:
        places = [(key, z) for pixels, key, z in planes if pixels == edit.pixels]
        if places and (edit.channel, edit.z) not in places:
            edit = edit._replace(channel=places[0][0], z=places[0][1] if edit.z >= 0 else edit.z)
        down, right = shifts.get(edit.channel)
        y, x = edit.y + down - edit.down, edit.x + right - edit.right
        return edit._replace(y=y, x=x, down=down, right=right)

    return replace(outlines, spots=tuple(map(follow, outlines.spots)))


def list_edits(
    outlines: Outlines, shown: Outlines, automatic: Outlines, pixels: PixelKeys, checked: bool
) -> dict[Part, Edit]:
    """Give the parts in which ``outlines`` differ from those that were ``shown``."""
    guide, edits = pixels[choose_guide(pixels)], {}
    if not _has_same_bodies(outlines, shown):
        changed = outlines.bodies != shown.bodies
        touched = np.union1d(outlines.bodies[changed], shown.bodies[changed])
        by_hand = np.intersect1d([*shown.by_hand, *touched[touched > 0]], outlines.bodies)
        marked = replace(outlines, by_hand=frozenset(map(int, by_hand)))
        edits[Part.BODIES] = describe_bodies(marked, automatic, pixels, checked)
    if shown.nuclei is not None and not _has_same_nuclei(outlines, shown):
        drawn = None if _has_same_nuclei(outlines, automatic) else outlines.nuclei
        edits[Part.NUCLEI] = Edit(pixels[Role.NUCLEUS], None if drawn is None else Outlines(drawn))
    if (points := pin_verdicts(outlines)) != pin_verdicts(shown):
        edits[Part.VERDICTS] = Edit(guide, points=points)
    if outlines.spots != shown.spots:
        edits[Part.SPOTS] = Edit(pixels[Role.SIGNAL], points=outlines.spots)
    return edits


def describe_bodies(
    outlines: Outlines, automatic: Outlines | None, pixels: PixelKeys, checked: bool
) -> Edit:
    """Give the edit that keeps these bodies, unless they are the unchecked ``automatic`` ones."""
    guide = pixels[choose_guide(pixels)]
    if automatic is not None and not checked and _has_same_bodies(outlines, automatic):
        return Edit(guide)
    return Edit(guide, replace(outlines, nuclei=None, verdicts={}), checked=checked)


def pin_verdicts(outlines: Outlines) -> tuple[tuple[int, int, bool], ...]:
    """Tie each verdict to a point in its cell, so that it holds when cells are numbered anew."""
    points = []
    for cell, keep in sorted(outlines.verdicts.items()):
        is_bud = cell in outlines.links and (outlines.bodies == outlines.links[cell]).any()
        if (outlines.bodies == cell).any() and not is_bud:
            points.append((*find_inner_point(outlines.bodies, cell), bool(keep)))
    return tuple(points)


def find_inner_point(labels: Labels, body: int) -> tuple[int, int]:
    """Give the pixel of a body that is nearest to its centre."""
    inside = np.argwhere(labels == body)
    y, x = inside[np.square(inside - inside.mean(axis=0)).sum(axis=1).argmin()].tolist()
    return y, x


def _has_same_bodies(first: Outlines, second: Outlines) -> bool:
    return dict(first.links) == dict(second.links) and np.array_equal(first.bodies, second.bodies)


def _has_same_nuclei(first: Outlines, second: Outlines) -> bool:
    return (
        first.nuclei is None or second.nuclei is None or np.array_equal(first.nuclei, second.nuclei)
    )
