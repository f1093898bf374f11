"""A movie's tracks as they are reported: from its final bodies, with the user's edits."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from napari_plast.tracking.linking import are_steady, find_starts, link_bodies, number_tracks


class TrackEdit(NamedTuple):
    """The user's edit of the body in ``row``: it continues the body in ``other``, or is its bud.

    With an ``other`` of -1, it starts a new track, or has no mother.
    """

    kind: Literal["follows", "mother"]
    row: int
    other: int


def follow_bodies(
    bodies: pd.DataFrame, diameter: float, edits: Iterable[TrackEdit] = ()
) -> pd.DataFrame:
    """Add ``track``, and its ``mother`` or 0, to a movie's bodies. Later edits overrule earlier.

    ``bodies`` has ``frame``, ``body``, the ``cell`` that it is part of, ``y``, ``x`` and ``area``,
    in the order of the frames. An edit leaves the numbers of the other tracks as they are. If
    most bodies cannot be followed, the links are by chance, and only the user's are made.
    """
    edits, frames = list(edits), np.unique(bodies["frame"], return_inverse=True)[1]
    centres = bodies[["y", "x"]].to_numpy(float)
    found = link_bodies(frames, centres, bodies["area"].to_numpy(float), diameter).previous
    if not are_steady(frames, number_tracks(found), centres, diameter):
        found[:] = -1
    previous = found.copy()
    for _, row, other in (edit for edit in edits if edit.kind == "follows"):
        previous[previous == other] = -1
        previous[row] = other
    numbers = number_tracks(found)
    was_cut = (previous < 0) & (found >= 0)
    numbers[was_cut] = numbers.max(initial=0) + 1 + np.arange(was_cut.sum())
    tracks = numbers[find_starts(previous)]

    rows = pd.MultiIndex.from_frame(bodies[["frame", "body"]])
    cells = rows.get_indexer(pd.MultiIndex.from_frame(bodies[["frame", "cell"]]))
    is_bud = (tracks[cells] != tracks) & (cells >= 0)
    pairs = Counter(zip(tracks[is_bud].tolist(), tracks[cells[is_bud]].tolist(), strict=True))
    mothers = {bud: mother for (bud, mother), _ in reversed(pairs.most_common())}
    for _, row, other in (edit for edit in edits if edit.kind == "mother"):
        mothers[tracks[row]] = tracks[other] if other >= 0 and tracks[other] != tracks[row] else 0
    known = np.zeros(tracks.max(initial=0) + 1, np.intp)
    known[list(mothers)] = list(mothers.values())
    return bodies.assign(track=tracks, mother=known[tracks])
