"""Comparing samples by a summary of each cell's trace, such as ``nuclear_ratio:peak``."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Comparison, Match, Measure, compare_samples
from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.traces import SUMMARIES, TRACK, Traces, summarise_traces
from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.phrases import join_words
from napari_plast.project.conditions.comparing import choose_measure, compare_measure
from napari_plast.project.movies.following import open_movies
from napari_plast.project.movies.tracing import list_frames, trace_measure
from napari_plast.project.store.movies import FIRST_FRAMES
from napari_plast.project.view import ProjectView

# These summaries are not in their measure's units, so a doubt's shift does not apply to them.
_OF_OTHER_UNITS = ("time_to_peak", "responds")


def compare_summary(
    project: ProjectView,
    name: str,
    summary: str,
    reference: str | None,
    baseline: int,
    **options: Any,
) -> Comparison:
    """Compare samples by a summary of each cell's trace of the measure ``name``.

    `compare_measure` chooses the cells and matches the imaging, as for still images, in each
    movie's first frame. Before the test, each cell's value is replaced by the summary of its trace.
    """
    summary = summary.strip().casefold().replace(" ", "_").replace("-", "_")
    if summary not in SUMMARIES:
        raise PlastError(f"A trace has no summary {summary}; choose among {', '.join(SUMMARIES)}.")
    chosen = choose_measure(project, name)

    @cache
    def sum_up(*samples: Sample) -> tuple[Traces, pd.DataFrame, Measure]:
        traces = trace_measure(project, chosen, samples)
        movies = open_movies(project.store, samples)
        if not (movies := {name: movie for name, movie in movies.items() if movie.is_steady}):
            raise PlastError(
                "No cells can be followed in these movies, so their traces have no summary; if "
                "the time points show other cells, run each as a condition."
            )
        frames = list_frames(movies)
        summed, measure = summarise_traces(traces.cells, frames, chosen, summary, baseline)
        cells = traces.cells[[*TRACK, "field", "cell"]].merge(summed[[*TRACK, "value"]])
        return traces, cells, measure

    def test(
        cells: pd.DataFrame,
        _: Measure,
        samples: Sequence[Sample],
        reference: str | None,
        paired: bool | None,
        remarks: Mapping[Sample, str],
        blank: Collection[Sample],
        match: Callable[[Sample, Sample], Match] = lambda sample, reference: Match(),
    ) -> Comparison:
        traces, summed, measure = sum_up(*samples)
        followed = cells.drop(columns="value").merge(summed)

        def doubt(sample: Sample, other: Sample) -> Match:
            doubts = _doubt_imaging(match(sample, other), cells["value"], chosen)
            if summary in _OF_OTHER_UNITS:
                doubts = [replace(one, shift=0.0) for one in doubts]
            return Match(doubts=tuple(doubts))

        found = compare_samples(
            followed, measure, samples, reference, paired, remarks, blank, doubt
        )
        rise = ", and rise" if summary == "time_to_peak" else ""
        found.table.attrs["notes"] += (
            f"Each cell counts once: {len(followed):,} of the first frames' {len(cells):,} could "
            f"be followed through most of the movie{rise}.",
            *traces.table.attrs["notes"],
        )
        return replace(found, handling=replace(found.handling, bleaching=traces.bleaching))

    comparison = compare_measure(project, name, reference, test=test, **options)
    said = dict.fromkeys(comparison.table.attrs["notes"])
    comparison.table.attrs["notes"] = tuple(note for note in said if note != FIRST_FRAMES)
    return comparison


def _doubt_imaging(match: Match, values: pd.Series, measure: Measure) -> list[Doubt]:
    """Turn what matching changed in the first frames into a doubt, since no others are matched."""
    doubts = list(match.doubts)
    for matched in match.values.values():
        both = [own.agg(measure.average) for own in (matched, values[matched.index])]
        is_fold = measure.kind == "amount" and min(both) > 0
        shift = np.ptp(np.log(both) if is_fold else both)
        doubts.append(Doubt(f"the movies differ in {join_words(match.matched)}", float(shift)))
    return doubts
