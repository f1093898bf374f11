"""Carrying the user's correction of one frame over to another."""

from dataclasses import replace

import numpy as np
from skimage.segmentation import expand_labels

from napari_plast.arrays import Labels, Mask
from napari_plast.imaging.edits import find_free_id
from napari_plast.imaging.filters import move
from napari_plast.imaging.outlines import Outlines, Shift

# Two outlines that overlap by this share of their union are the same.
_ALIKE = 0.8
# How far a cell may have grown or moved beyond the outline that is carried, in cell diameters.
_SLACK = 0.15


def carry_correction(
    before: Outlines, after: Outlines, target: Outlines, shift: Shift, diameter: float
) -> Outlines:
    """Change ``target`` as ``before`` was changed into ``after``, at a place moved by ``shift``.

    A body that is right already stays as it is, and so does one that was drawn by hand.
    """
    old, new = move(before.bodies, shift), move(after.bodies, shift)
    changed, labels = old != new, target.bodies.copy()
    touched = np.setdiff1d([old[changed], new[changed]], [0])
    drawn = set(np.intersect1d(touched, new).tolist())
    there = {body: _find_alike(new == body, old == body, labels) for body in drawn}
    region = np.isin(old, touched) | np.isin(new, touched)
    sound = {*there.values(), *target.by_hand}
    wrong = [
        body
        for body in np.unique(labels[region & (labels > 0)]).tolist()
        if body not in sound and region[labels == body].mean() > 0.5
    ]
    freed = np.isin(labels, wrong)
    labels[freed] = 0
    painted, free_id = np.zeros_like(labels), find_free_id(target)
    for body in sorted(one for one in drawn if not there[one]):
        own = new == body
        if (labels[own] == 0).mean() > 0.5:
            painted[own & (labels == 0)], free_id = free_id, free_id + 1
    # The cell may have grown since the corrected frame, so the copy spreads into the pixels that
    # the wrong outlines here had.
    grown = expand_labels(painted, _SLACK * diameter)
    labels += np.where(freed & ~(region & (new == 0)), grown, painted).astype(labels.dtype)

    def find(body: int) -> int:
        return int(np.bincount(labels[new == body], minlength=1).argmax())

    ids = set(np.unique(labels).tolist()) - {0}
    links = dict(target.links)
    for bud in {*before.links, *after.links}:
        mother = after.links.get(bud, 0)
        if mother != before.links.get(bud, 0) or {bud, mother} & drawn:
            links[find(bud)] = mother and find(mother)
    links = {bud: mother for bud, mother in links.items() if bud != mother and {bud, mother} <= ids}
    verdicts = {find(cell): keep for cell, keep in after.verdicts.items() if find(cell)}
    return replace(target, bodies=labels, links=links, verdicts={**verdicts, **target.verdicts})


def _find_alike(right: Mask, wrong: Mask, labels: Labels) -> int:
    """Give the body that already matches ``right``, and better than it matches ``wrong``; or 0."""
    body = int(np.bincount(labels[right]).argmax())
    own = labels == body
    to_right, to_wrong = ((own & one).sum() / (own | one).sum() for one in (right, wrong))
    return body if to_right >= max(_ALIKE, to_wrong) else 0
