"""Comparing samples by a summary of each cell's trace, such as ``nuclear_ratio:peak``."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Comparison, Match, Measure, compare_samples
from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.frames import SAMPLE, choose_clock, choose_span
from napari_plast.analysis.references import choose_references
from napari_plast.analysis.traces import (
    SUMMARIES,
    TRACK,
    Traces,
    describe_summary,
    summarise_traces,
)
from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.phrases import join_words
from napari_plast.project.conditions.comparing import choose_measure, compare_measure
from napari_plast.project.movies.following import open_movies
from napari_plast.project.movies.tracing import trace_measure
from napari_plast.project.store.movies import FIRST_FRAMES
from napari_plast.project.view import ProjectView

# These summaries are not in their measure's units, so a doubt's shift does not apply to them.
_OF_OTHER_UNITS = ("time_to_peak", "responds")
# How much more of its cells one sample must lose along its movies than the other, for a doubt.
_UNEVEN_LOSS = 0.1


class _Summed(NamedTuple):
    """The summaries of a sample and its reference, over the frames that they share.

    Attributes
    ----------
    cells
        The ``value`` of each cell, under its ``field`` and ``cell`` in every frame.
    said, bar
        Clauses on what was left out, and the cause if nothing can be summed up.
    lost
        By how much the shares of their cells differ that they lose in their worst frames.
    """

    cells: pd.DataFrame
    said: Sequence[str] = ()
    bar: str = ""
    lost: float = 0.0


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
    def trace(*samples: Sample) -> Traces:
        traces = trace_measure(project, chosen, samples, with_dark=True)
        steady = [
            name for name, one in open_movies(project.store, samples).items() if one.is_steady
        ]
        if not steady:
            raise PlastError(
                "No cells can be followed in these movies, so their traces have no summary; if "
                "the time points show other cells, run each as a condition."
            )
        frames = traces.frames[traces.frames["position"].isin(steady)]
        if not 1 <= baseline < (longest := frames.groupby("position").size().max()):
            raise PlastError(
                f"The baseline cannot be {baseline} frames, since the longest movie has {longest}; "
                "give from 1 to one fewer than that."
            )
        # A movie ends early where it has bleached, but a frame with a fault is still part of it.
        places = [
            pd.MultiIndex.from_frame(one[["position", "frame"]]) for one in (frames, traces.cells)
        ]
        return replace(traces, frames=frames[places[0].isin(places[1]) | (frames["fault"] != "")])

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
        traces, references = trace(*samples), choose_references(samples, reference)[0]
        measure = describe_summary(chosen, summary, choose_clock(traces.frames))
        served = Counter(other for one, other in references.items() if one != other)
        # A reference that serves one sample is shown as it is in that pair, and else by itself.
        partners = references | {
            other: one for one, other in references.items() if one != other and served[other] == 1
        }
        pairs = {one: frozenset([one, partners.get(one, one)]) for one in samples}
        sum_up = cache(partial(_sum_up, traces, summary, baseline))
        pairs |= {one: frozenset([one]) for one in served if sum_up(pairs[one]).bar}
        summed = {one: sum_up(pair) for one, pair in pairs.items()}
        followed = cells.drop(columns="value").merge(
            pd.concat(_take(found.cells, [one]) for one, found in summed.items())
        )

        def match_pair(sample: Sample, other: Sample) -> Match:
            doubts = _doubt_imaging(match(sample, other), cells["value"], chosen)
            if summary in _OF_OTHER_UNITS:
                doubts = [replace(one, shift=0.0) for one in doubts]
            if (lost := summed[sample].lost) >= _UNEVEN_LOSS:
                doubt = Doubt.of_loss(f"one loses {lost:.0%} more of its cells on the way", lost)
                doubts.append(replace(doubt, shift=lost) if measure.kind == "share" else doubt)
            shown = _take(followed, [other])
            base = shown[["field", "cell"]].merge(summed[sample].cells, "left")["value"]
            base.index = shown.index
            return Match({} if base.equals(shown["value"]) else {other: base}, (), tuple(doubts))

        said = {
            one: "; ".join(filter(None, [remarks.get(one), *found.said]))
            for one, found in summed.items()
            if one in remarks or found.said
        }
        barred = {one: found.bar for one, found in summed.items() if found.bar}
        found = compare_samples(
            followed, measure, samples, reference, paired, said, blank, match_pair, barred
        )
        filmed = _take(
            cells, set(map(Sample, traces.frames["protein"], traces.frames["condition"]))
        )
        rise = ", and rise" if summary == "time_to_peak" else ""
        found.table.attrs["notes"] += (
            f"Each cell counts once: {len(followed):,} of the first frames' {len(filmed):,} could "
            f"be followed through most of the movie{rise}.",
            *traces.table.attrs["notes"],
        )
        return replace(found, handling=replace(found.handling, bleaching=traces.bleaching))

    comparison = compare_measure(project, name, reference, test=test, **options)
    said = dict.fromkeys(comparison.table.attrs["notes"])
    comparison.table.attrs["notes"] = tuple(note for note in said if note != FIRST_FRAMES)
    return comparison


def _take(table: pd.DataFrame, samples: Collection[Sample]) -> pd.DataFrame:
    return table[pd.MultiIndex.from_frame(table[SAMPLE]).isin(list(samples))]


def _sum_up(traces: Traces, summary: str, baseline: int, pair: Collection[Sample]) -> _Summed:
    """Sum up a pair by itself, so that no other sample's movies have a say in it."""
    cells, frames = _take(traces.cells, pair), _take(traces.frames, pair)
    columns = [*SAMPLE, "field", "cell", "value"]
    if frames.empty:
        return _Summed(cells[columns][:0])
    try:
        frames, said = choose_span(frames)
    except PlastError as error:
        return _Summed(cells[columns][:0], bar=str(error))
    if frames.empty or frames.groupby("position")["order"].max().min() < baseline:
        return _Summed(cells[columns][:0], bar="a movie has no values after its baseline")
    summed = summarise_traces(cells, frames, traces.measure, summary, baseline)
    cells = cells.drop(columns="value").merge(summed[[*TRACK, "value"]])
    lost = frames.groupby([*SAMPLE, "position"])["lost"].max().groupby(SAMPLE).mean()
    return _Summed(cells[columns], said, lost=lost.max() - lost.min())


def _doubt_imaging(match: Match, values: pd.Series, measure: Measure) -> list[Doubt]:
    """Turn what matching changed in the first frames into a doubt, since no others are matched."""
    doubts = list(match.doubts)
    for matched in match.values.values():
        both = [own.agg(measure.average) for own in (matched, values[matched.index])]
        is_fold = measure.kind == "amount" and min(both) > 0
        shift = np.ptp(np.log(both) if is_fold else both)
        doubts.append(Doubt(f"the movies differ in {join_words(match.matched)}", float(shift)))
    return doubts
