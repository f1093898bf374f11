"""The sentences on movies in a paper's Methods section."""

from collections.abc import Iterator, Sequence

from napari_plast.analysis.comparison import Comparison
from napari_plast.phrases import count, word_range
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.movies import group_movies
from napari_plast.project.store.store import Store

_SUMMARIES = {
    "mean": "its mean over time",
    "peak": "its peak, after a running median of three frames",
    "trough": "its lowest value, after a running median of three frames",
    "time_to_peak": "the time of its peak, if it rose by a response",
    "responds": "whether it showed a response",
}


def define_summaries(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Say how the traces were summed up, for those comparisons that are of movies."""
    summed = {
        (summary, one.options.get("baseline", 1)): None
        for one in comparisons
        if (summary := one.measure.name.partition(":")[2]) in _SUMMARIES
    }
    if not summed:
        return
    yield from dict.fromkeys(said for one in comparisons for said in one.handling.bleaching)
    ways = dict.fromkeys(_SUMMARIES[summary] for summary, _ in summed)
    yield (
        "Frames with no light, another focus or far other saturation than their movie's first, or "
        "many lost cells were given no value. "
        "Each sample's movies and its reference's were cut to the same span and "
        "pace, leaving out any that had values in under 70% of it. The trace of "
        "each cell that was measured in at least 70% of the frames was summed up by "
        f"{', or by '.join(ways)}."
    )
    for baseline in sorted({n for summary, n in summed if summary in ("time_to_peak", "responds")}):
        start = "first frame" if baseline == 1 else f"mean of the first {baseline} frames"
        yield (
            f"A response was a change of the smoothed trace from the {start} by more than 4 "
            "standard deviations of the noise and, in a ratio or an amount, 1.25-fold."
        )


def describe_movies(store: Store, records: Sequence[FieldRecord]) -> Iterator[str]:
    """Say how the movies among some fields were followed; nothing if there are none."""
    if not (movies := group_movies(records)):
        return
    frames = word_range(map(len, movies.values()))
    yield (
        f"The fields include {count(len(movies), 'movie')} of {frames} frames; the numbers of "
        "cells count every frame, while all but traces rest on each movie's first."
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
