"""The sentences on movies in a paper's Methods section."""

from collections.abc import Iterator, Sequence

from napari_plast.phrases import count
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.movies import group_movies
from napari_plast.project.store.store import Store


def describe_movies(store: Store, records: Sequence[FieldRecord]) -> Iterator[str]:
    """Say how those of some measured fields that are frames were followed, if any are."""
    if not (movies := group_movies(records)):
        return
    lengths = sorted({len(frames) for frames in movies.values()})
    frames = " to ".join(dict.fromkeys(f"{lengths[at]:,}" for at in (0, -1)))
    yield (
        f"The fields include {count(len(movies), 'movie')} of {frames} frames; the numbers of "
        "cells count every frame, while profiles and compartments rest on each movie's first."
    )
    if not store.require_recipe().has_cells:
        return
    from napari_plast.tracking.linking import LONGEST_GAP

    bodies = store.movies.read_bodies([record for own in movies.values() for record in own])
    yield (
        "Outlines were linked from frame to frame by linear assignment of their centres and sizes, "
        f"allowing for drift and for gaps of up to {LONGEST_GAP} frames; "
        f"{bodies['mended'].sum():,} of {len(bodies):,} were redrawn from the frames around."
    )
    outlined = store.read_outlined([record.id for record in records])
    edited = store.track_edits.assign({name: state.pixels for name, state in outlined.items()})
    if edits := sum(len(v.read().points) for one in edited.values() for v in one.in_use.values()):
        yield f"Tracks were corrected by hand in {count(edits, 'place')}."
