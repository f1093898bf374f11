"""A measure over time: for each sample, and summed up for each cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.comparison import Measure
from napari_plast.errors import PlastError

SAMPLE = ["protein", "condition"]
TRACK = ["position", "track"]
SUMMARIES = {
    "mean": "mean over time",
    "peak": "peak",
    "trough": "lowest",
    "time_to_peak": "time to the peak",
    "responds": "share of cells that respond",
}
"""What a trace can be summed up by, with the words for an axis."""

# A trace is summed up only if the cell was measured in this share of the frames.
_LEAST_SEEN = 0.7
# A cell responds if it changes by this many SDs of the noise. A measure that is an amount must also
# change by this factor.
_RESPONSE_SDS, _RESPONSE_FOLD = 4.0, 1.25
_SAME_INTERVAL = 1.1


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
    bleaching
        Those of the notes that say what was done about bleaching.
    """

    measure: Measure
    table: pd.DataFrame
    cells: pd.DataFrame
    bleaching: tuple[str, ...] = ()


def average_traces(cells: pd.DataFrame, frames: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """Give `Traces.table`. ``frames`` has the sample, ``position``, ``frame`` and ``time`` of each.

    The interval is over replicates, since the cells of one culture are not independent.
    """
    steps = pd.concat([_align_frames(own) for _, own in frames.groupby(SAMPLE)])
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

    Each cell is set against itself, so that cells which come or go do not count. ``exposure``
    counts the frames that were taken before.
    """
    lit = cells[cells["value"] > 0]
    own = lit.assign(light=np.log(lit["value"])).groupby(TRACK)[["light", "exposure"]]
    centred = own.obj[["light", "exposure"]] - own.transform("mean")
    spread = (centred["exposure"] ** 2).sum()
    slope = (centred["light"] * centred["exposure"]).sum() / spread if spread else 0
    return float(np.exp(min(slope, 0)))


def measure_light_left(cells: pd.DataFrame) -> pd.Series:
    """Give, by ``position`` and ``frame``, the cells' brightness as a share of its highest yet.

    Each frame is set against the one before by the cells that are in both.
    """
    cells = cells.sort_values("frame")
    cells = cells.assign(before=cells.groupby(TRACK)["value"].shift())
    both = cells[["value", "before"]].where(cells["value"] * cells["before"] > 0)
    sums = both.groupby([cells["position"], cells["frame"]]).sum()
    light = (sums["value"] / sums["before"]).fillna(1).groupby("position").cumprod()
    return light / light.groupby("position").cummax()


def summarise_traces(
    cells: pd.DataFrame, frames: pd.DataFrame, measure: Measure, summary: str, baseline: int = 1
) -> tuple[pd.DataFrame, Measure]:
    """Give one ``value`` for each cell that was followed through most of its movie, and its name.

    All movies are cut to the length of the shortest and thinned to the pace of the slowest, since
    a trace of more frames has a higher peak. A response is a change from the mean of the first
    ``baseline`` frames.
    """
    frames = _align_frames(frames).sort_values(["position", "frame"])
    # A movie begins and ends with its cells' values, which may end early where it has bleached.
    measured = cells.groupby("position")["frame"]
    first, last = (frames["position"].map(one) for one in (measured.min(), measured.max()))
    frames = frames[~((frames["frame"] < first) | (frames["frame"] > last))]
    clock = "time" if frames["time"].notna().all() else "frame"
    end = frames.groupby("position")[clock].max().min()
    step = frames.groupby("position")[clock].diff().min()
    frames = frames[frames[clock] <= end + np.nan_to_num(step) / 2]
    frames = frames.assign(order=frames.groupby("position").cumcount())
    length = frames.groupby("position").size()
    if not 1 <= baseline < length.min():
        raise PlastError(
            f"The baseline cannot be {baseline} frames, since the shortest movie has "
            f"{length.min()} with values; give from 1 to one fewer than that."
        )
    cells = cells.merge(frames[["position", "frame", "order"]]).sort_values([*TRACK, "frame"])
    seen = cells.groupby(TRACK)["value"].transform("size")
    needed = _LEAST_SEEN * cells["position"].map(length).astype(float)
    cells = cells[seen >= needed].reset_index(drop=True)
    track = cells.groupby(TRACK).ngroup()
    smooth = _smooth(cells["value"], track)
    label, kind = f"{measure.label}, {SUMMARIES[summary]}", measure.kind
    if summary == "mean":
        values = cells["value"].groupby(track).mean()
    elif summary in ("peak", "trough"):
        values = smooth.groupby(track).agg("max" if summary == "peak" else "min")
    else:
        change = _measure_change(cells, smooth, track, measure, baseline)
        if summary == "responds":
            values = change.abs().groupby(track).max().dropna().gt(1).astype(float)
            label, kind = f"{SUMMARIES[summary]} in {measure.label}", "share"
        else:
            # A running median is flat on top, and the highest value itself settles the tie.
            order = cells.assign(smooth=smooth).sort_values(["smooth", "value"], ascending=False)
            values = order[clock].groupby(track).first()[change.groupby(track).max() > 1]
            unit = "s" if clock == "time" else "frames"
            label, kind = f"{SUMMARIES[summary]} of {measure.label} ({unit})", "count"
    summed = (
        cells.groupby(track).first().loc[values.index].assign(value=values).reset_index(drop=True)
    )
    return summed, Measure(f"{measure.name}:{summary}", label, kind)


def _align_frames(frames: pd.DataFrame) -> pd.DataFrame:
    """Number the frames by a ``step`` that all movies share.

    If the movies differ in pace, the steps are the slowest one's, and each faster movie keeps only
    its nearest frame to each step.
    """
    steps = frames.groupby("position")[["time", "frame"]].diff()
    paces = (steps["time"] / steps["frame"]).groupby(frames["position"]).median()
    if paces.isna().any() or paces.max() <= _SAME_INTERVAL * paces.min():
        return frames.assign(step=frames["frame"])
    exact = frames["time"] / paces.max()
    frames = frames.assign(step=exact.round().astype(int), off=(exact - exact.round()).abs())
    return frames.sort_values("off", kind="stable").drop_duplicates(["position", "step"])


def _smooth(values: pd.Series, track: pd.Series) -> pd.Series:
    """Smooth each track by a median of three frames, which ignores one bad outline."""
    own = values.groupby(track)
    return pd.concat([own.shift(1), values, own.shift(-1)], axis=1).median(axis=1)


def _measure_change(
    cells: pd.DataFrame, smooth: pd.Series, track: pd.Series, measure: Measure, baseline: int
) -> pd.Series:
    """Give each value's change from its cell's baseline, scaled so that above 1 is a response.

    All samples get the noisiest one's threshold, or a dimmer one would seem to respond less.
    """
    is_fold = measure.kind == "amount" and bool((cells["value"] > 0).all())
    scale: Any = np.log if is_fold else np.positive
    values = scale(cells["value"].astype(float))
    start = values.where(cells["order"] < baseline).groupby(track).transform("mean")
    # A second difference has six times a value's variance, and hardly any of its trend.
    bends = values.groupby(track).diff().groupby(track).diff().abs() / 6**0.5
    # The factors turn the mean or the median of absolute values into an SD.
    by_sample = bends.groupby([cells[name] for name in SAMPLE])
    noise = (
        by_sample.mean() * 1.25 if measure.average == "mean" else by_sample.median() * 1.48
    ).max()
    least = np.nanmax([_RESPONSE_SDS * noise, np.log(_RESPONSE_FOLD) if is_fold else 1e-9])
    return ((scale(smooth) - start) / least).where(cells["order"] >= baseline)
