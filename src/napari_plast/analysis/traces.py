"""A measure over time: for each sample, and summed up for each cell."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.comparison import Measure
from napari_plast.analysis.frames import LEAST_SEEN, SAMPLE, align_frames, choose_clock

TRACK = ["position", "track"]
SUMMARIES = {
    "mean": "mean over time",
    "peak": "peak",
    "trough": "lowest",
    "time_to_peak": "time to the peak",
    "responds": "share of cells that respond",
}
"""What a trace can be summed up by, with the words for an axis."""

# A cell responds if it changes by this many SDs of the noise. A measure that is an amount must also
# change by this factor.
_RESPONSE_SDS, _RESPONSE_FOLD = 4.0, 1.25
_MOST_AGREEMENT, _FEWEST_TO_AGREE = 0.7, 5


@dataclass(frozen=True, eq=False)
class Traces:
    """A measure over time. ``frame`` counts from 0, and ``time`` is in seconds where it is known.

    Attributes
    ----------
    table
        A row per sample and frame: ``protein``, ``condition``, ``frame``, ``time``, ``cells``,
        ``value`` (the median cell's; for a count or a share, the mean), the number of
        ``replicates``, their ``mean``, and its 95% interval from ``low`` to ``high``. Notes are in
        ``attrs["notes"]``.
    cells
        A row per kept cell and frame: ``protein``, ``condition``, ``replicate``, ``position``,
        ``track``, ``frame``, ``time``, ``field``, ``cell`` and ``value``.
    frames
        A row per frame of each movie, with the ``fault`` for which it has no value, if any.
    bleaching
        Those of the notes that say what was done about bleaching and saturation.
    """

    measure: Measure
    table: pd.DataFrame
    cells: pd.DataFrame
    frames: pd.DataFrame = field(default_factory=pd.DataFrame)
    bleaching: tuple[str, ...] = ()


def average_traces(cells: pd.DataFrame, frames: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Give `Traces.table`. ``frames`` has the sample, ``position``, ``frame`` and ``time`` of each.

    The interval is over replicates, since the cells of one culture are not independent.
    """
    steps = pd.concat([align_frames(own) for _, own in frames.groupby(SAMPLE)])
    cells = cells.merge(steps[["position", "frame", "step"]])
    keys = [*SAMPLE, "step"]
    table = steps.groupby(keys)[["time"]].median()
    table = table.join(cells.groupby(keys)["value"].agg(cells="size", value=measure.average))
    replicates = cells.groupby([*keys, "replicate"])["value"].agg(measure.average).groupby(keys)
    table = table.join(replicates.agg(replicates="size", mean="mean", error="sem"))
    reach = table.pop("error") * scipy.special.stdtrit(table["replicates"] - 1, 0.975)
    table = table.assign(low=table["mean"] - reach, high=table["mean"] + reach)
    counts = ["cells", "replicates"]
    table[counts] = table[counts].fillna(0).astype(int)
    return table.reset_index().rename(columns={"step": "frame"})


def measure_fading(cells: pd.DataFrame) -> float:
    """Give the factor by which the cells' brightness, ``value``, fades at each exposure.

    A movie's slope is the median of those between any two of its frames, which a few odd frames
    do not move. ``exposure`` counts the frames that were taken before.
    """
    slopes = []
    for _, own in measure_light(cells.assign(frame=cells["exposure"])).groupby("position"):
        light, exposure = np.log(own.to_numpy()), own.index.get_level_values("frame").to_numpy()
        early, late = np.triu_indices(len(own), 1)
        if len(own) > 1:
            slopes += [np.median((light[late] - light[early]) / (exposure[late] - exposure[early]))]
    return float(np.exp(min(np.median(slopes or [0]), 0)))


def measure_light(cells: pd.DataFrame) -> pd.Series:
    """Give, by ``position`` and ``frame``, the cells' brightness as a multiple of the first's.

    Each frame is set against the one before by the cells that are in both, so that cells which
    come or go do not count.
    """
    cells = cells.sort_values("frame")
    cells = cells.assign(before=cells.groupby(TRACK)["value"].shift())
    both = cells[["value", "before"]].where(cells["value"] * cells["before"] > 0)
    sums = both.groupby([cells["position"], cells["frame"]]).sum()
    return (sums["value"] / sums["before"]).fillna(1).groupby("position").cumprod()


def describe_summary(measure: Measure, summary: str, clock: str) -> Measure:
    """Give the measure that a summary of another's traces is."""
    label, kind = f"{measure.label}, {SUMMARIES[summary]}", measure.kind
    if summary == "responds":
        label, kind = f"{SUMMARIES[summary]} in {measure.label}", "share"
    elif summary == "time_to_peak":
        unit = "s" if clock == "time" else "frames"
        label, kind = f"{SUMMARIES[summary]} of {measure.label} ({unit})", "count"
    return Measure(f"{measure.name}:{summary}", label, kind)


def summarise_traces(
    cells: pd.DataFrame, frames: pd.DataFrame, measure: Measure, summary: str, baseline: int = 1
) -> pd.DataFrame:
    """Give one ``value`` for each cell that was followed through most of its movie.

    ``frames`` are those of `napari_plast.analysis.frames.choose_span`. A response is a change from
    the mean of the first ``baseline`` frames.
    """
    length = frames.groupby("position").size()
    cells = cells.merge(frames[["position", "frame", "order"]]).sort_values([*TRACK, "frame"])
    seen = cells.groupby(TRACK)["value"].transform("size")
    needed = LEAST_SEEN * cells["position"].map(length).astype(float)
    cells = cells[seen >= needed].reset_index(drop=True)
    track = cells.groupby(TRACK).ngroup()
    smooth = _smooth(cells["value"], track)
    if summary == "mean":
        values = cells["value"].groupby(track).mean()
    elif summary in ("peak", "trough"):
        values = smooth.groupby(track).agg("max" if summary == "peak" else "min")
    else:
        change = _measure_change(cells, smooth, track, measure, baseline)
        if summary == "responds":
            values = change.abs().groupby(track).max().dropna().gt(1).astype(float)
        else:
            # A running median is flat on top, and the highest value itself settles the tie.
            order = cells.assign(smooth=smooth).sort_values(["smooth", "value"], ascending=False)
            peaks = order[choose_clock(frames)].groupby(track).first()
            values = peaks[change.groupby(track).max() > 1]
    return cells.groupby(track).first().loc[values.index].assign(value=values)


def _smooth(values: pd.Series, track: pd.Series) -> pd.Series:
    """Smooth each track by a median of three frames, which ignores one bad outline."""
    own = values.groupby(track)
    return pd.concat([own.shift(1), values, own.shift(-1)], axis=1).median(axis=1)


def _measure_change(
    cells: pd.DataFrame, smooth: pd.Series, track: pd.Series, measure: Measure, baseline: int
) -> pd.Series:
    """Give each value's change from its cell's baseline, scaled so that above 1 is a response.

    Both samples get the noisier one's threshold, or the dimmer one would seem to respond less.
    """
    is_fold = measure.kind == "amount" and bool((cells["value"] > 0).all())
    scale: Any = np.log if is_fold else np.positive
    values = scale(cells["value"].astype(float))
    start = values.where(cells["order"] < baseline).groupby(track).transform("mean")
    # A second difference has six times a value's variance, and hardly any of its trend.
    bends = values.groupby(track).diff().groupby(track).diff() / 6**0.5
    samples = [cells[name] for name in SAMPLE]
    # Where nearly all cells bend the same way, what they share is the response. In a short movie
    # that would otherwise pass for noise.
    moments = [*samples, cells["order"]]
    net, whole = (one.groupby(moments).transform("sum") for one in (bends, bends.abs()))
    is_shared = (net.abs() > _MOST_AGREEMENT * whole) & (
        bends.groupby(moments).transform("count") >= _FEWEST_TO_AGREE
    )
    bends -= bends.groupby(moments).transform("mean").where(is_shared, 0)
    # The factors turn the mean or the median of absolute values into an SD.
    by_sample = bends.abs().groupby(samples)
    noise = (
        by_sample.mean() * 1.25 if measure.average == "mean" else by_sample.median() * 1.48
    ).max()
    least = np.nanmax([_RESPONSE_SDS * noise, np.log(_RESPONSE_FOLD) if is_fold else 1e-9])
    return ((scale(smooth) - start) / least).where(cells["order"] >= baseline)
