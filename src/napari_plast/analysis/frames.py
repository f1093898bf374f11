"""Which frames of a movie can be trusted, and which of them a comparison rests on."""

from enum import StrEnum

import numpy as np
import pandas as pd

from napari_plast.analysis.differences import compare_media
from napari_plast.errors import PlastError
from napari_plast.phrases import count, join_words, list_some

SAMPLE = ["protein", "condition"]
LEAST_SEEN = 0.7
"""A movie or a cell is summed up only if it has a value in this share of the frames."""

MEDIUM = ["medium_level", "medium_noise", "smoothing", "level"]
"""The parts of a footing that tell whether the medium glows otherwise."""

# Movies keep in step if their intervals are within this factor, and none lags by so many frames.
_SAME_INTERVAL, _MOST_LAG = 1.1, 2
# One frame is a noisy yardstick, so the others are held against the median of the first few.
_FIRST = 3
_FEWEST_LOST, _MOST_LOST = 3, 0.3
# A channel is dark below this many SDs of its noise, and blank if it was just so many times as lit.
_DARK, _SUDDEN = 0.5, 5.0
# A channel's focus has changed if its finest detail has by this factor and this many thirtieths
# of a cell. The light beyond the outlines must change by this share of that within them.
_OTHER_BLUR, _LEAST_BLUR, _OTHER_SPILL = 1.1, 0.2, 0.08
# Saturation differs if its share of the cells' pixels does by this factor and, in a marker or the
# nucleus channel, by so much. That widens their outlines enough to move a measure by about 3%.
_MORE_CLIPPED, _LEAST_CLIPPED = 1.25, {"marker_clipped": 0.006, "nucleus_clipped": 0.02}
# Matching to a frame that saturates more than so many times those shares would spoil all others.
_MOST_MATCHED = 4
# A change in the medium's light counts from this share of the cells', since they displace some.
_OTHER_MEDIUM = 0.25


class Fault(StrEnum):
    """Why a frame has no value. Where several hold, the first of these is given."""

    SATURATED = "many cells are saturated"
    BLANK = "there is no light"
    CLIPPED = "the saturation of the nucleus channel or marker has changed"
    GLOWING = "the medium's glow has changed"
    DEFOCUSED = "the focus is off"
    LOST = "many cells were dropped or have no outline"


def find_faults(movie: pd.DataFrame, light: pd.DataFrame, of_signal: bool) -> pd.DataFrame:
    """Give each frame of a movie its ``fault``, if any, and the share of its cells ``lost``.

    ``movie`` has a row for each frame: how many cells were ``kept``, ``saturated`` or otherwise
    ``dropped``; the share of them that lie ``at_end`` of a Z-stack; and the ``spill`` and each
    ``blur`` of its footing, with ``marker_clipped``, ``nucleus_clipped`` or those of `MEDIUM` if
    the measure follows them. ``light`` has a column per measured channel, in SDs of its noise.
    """
    gone = movie["saturated"] + movie["dropped"]
    judged = gone + movie["kept"]
    lost = (gone / judged - _find_start(gone / judged)).where(gone >= _FEWEST_LOST, 0).clip(lower=0)
    is_saturated = movie["saturated"] >= np.maximum(_MOST_LOST * judged, _FEWEST_LOST)
    # Cells that drift out of a stack stay sharp in its last plane, but part of them is cut off.
    moved = movie["at_end"] - movie["at_end"].bfill().iloc[0]
    has_left = (moved >= _MOST_LOST) & (moved * movie["kept"] >= _FEWEST_LOST)
    found = {
        # In a measure of the marker alone, more saturation may be the response itself.
        Fault.SATURATED: is_saturated if of_signal else find_clipped(movie),
        Fault.BLANK: light.apply(_find_blank).any(axis=1),
        Fault.CLIPPED: find_clipped(movie, _MOST_MATCHED),
        Fault.GLOWING: _find_other_medium(movie),
        Fault.DEFOCUSED: _find_defocused(movie) | has_left,
        Fault.LOST: lost >= _MOST_LOST,
    }
    fault = np.select(list(found.values()), [one.value for one in found], "")
    return pd.DataFrame({"fault": fault, "lost": lost})


def find_clipped(movie: pd.DataFrame, beyond: float = 0) -> "pd.Series[bool]":
    """Mark the frames that saturate more or less than the first, in any column ``..._clipped``.

    With ``beyond``, only where either's share is so many times the least that counts.
    """
    is_other = pd.Series(False, movie.index)
    for name in _LEAST_CLIPPED.keys() & set(movie):
        start, least = _find_start(movie[name]), _LEAST_CLIPPED[name]
        low, high = np.minimum(movie[name], start), np.maximum(movie[name], start)
        is_other |= (high > _MORE_CLIPPED * low) & (high - low > least) & (high > beyond * least)
    return is_other


def describe_faults(frames: pd.DataFrame) -> list[str]:
    """Say which frames have no value, and why."""
    return [
        f"There is no value in {count(len(own), 'frame')} of "
        f"{list_some(own['position'].unique().tolist())}, where {fault}."
        for fault, own in frames[frames["fault"] != ""].groupby("fault")
    ]


def align_frames(frames: pd.DataFrame) -> pd.DataFrame:
    """Number the frames by a ``step`` that all movies share.

    If the movies differ in pace or in their pauses, the steps are the slowest one's intervals, and
    each movie keeps only its nearest frame to each step.
    """
    steps = frames.groupby("position")[["time", "frame"]].diff()
    paces = (steps["time"] / steps["frame"]).groupby(frames["position"]).median()
    lags = (frames["time"] / frames["position"].map(paces)).groupby(frames["frame"])
    is_in_step = not (lags.max() - lags.min() >= _MOST_LAG).any()
    if paces.isna().any() or (paces.max() <= _SAME_INTERVAL * paces.min() and is_in_step):
        return frames.assign(step=frames["frame"])
    exact = frames["time"] / paces.max()
    frames = frames.assign(step=exact.round().astype(int), off=(exact - exact.round()).abs())
    return frames.sort_values("off", kind="stable").drop_duplicates(["position", "step"])


def choose_clock(frames: pd.DataFrame) -> str:
    """Give the column that tells when each frame was taken."""
    return "time" if frames["time"].notna().all() else "frame"


def choose_span(frames: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give the frames on which a sample and its reference are compared, and clauses on the others.

    A trace of more frames has a higher peak, so the movies are thinned to one pace and cut to one
    length. Each frame is given its ``order`` in its movie, in which those with a ``fault`` count.

    Raises
    ------
    PlastError
        If they cannot be compared. It gives the cause as a clause.
    """
    clock = choose_clock(frames)
    frames = align_frames(frames).sort_values(["position", "frame"])
    frames = frames.assign(order=frames.groupby("position").cumcount())
    slack = np.nan_to_num(frames.groupby("position")[clock].diff().min()) / 2
    ends = frames.groupby([*SAMPLE, "position"])[clock].max()
    usual = ends.groupby(SAMPLE).quantile(0.5, interpolation="higher").min()
    frames = frames[frames[clock] <= usual + slack]
    # Leaving out saturated frames would leave out the response itself.
    if len(saturated := frames[frames["fault"] == Fault.SATURATED]):
        raise PlastError(f"{Fault.SATURATED} in {list_some([*saturated['position'].unique()])}")

    said, left_out = list[str](), list[object]()
    for _, sample in frames.groupby(SAMPLE):
        movies = sample.groupby("position")
        causes = {name: _find_unfit(own, movies.size().max()) for name, own in movies}
        unfit = {name: cause for name, cause in causes.items() if cause}
        if len(unfit) == len(causes):
            raise PlastError(
                f"{next(iter(unfit.values()))}, and no other movie of that sample serves"
            )
        said += [f"left out: {cause}" for cause in unfit.values()]
        left_out += unfit
    frames = frames[~frames["position"].isin(left_out)]

    is_good = frames["fault"] == ""
    end = frames[is_good].groupby("position")[clock].max().min()
    if end + slack < ends.drop(left_out, level="position").max():
        said.append(f"summed up as far as {f'{end:g} s' if clock == 'time' else f'frame {end}'}")
    # A moment that one sample mostly lacks is taken from both, or it would shift their means.
    good = is_good.groupby([frames[name] for name in (*SAMPLE, "step")]).sum().unstack(fill_value=0)
    shares = good.div(frames.groupby(SAMPLE)["position"].nunique(), axis=0)
    is_gap = frames["step"].map(shares.min()) <= 0.5
    is_within = frames[clock] <= end + slack
    if len(gaps := frames[is_gap & is_within & ~is_good]):
        why = join_words(gaps["fault"].unique().tolist())
        said.append(f"without {count(gaps['step'].nunique(), 'frame')} in which {why}")
    elif (is_gap & is_within).any():
        said.append("summed up at the times that both have")
    return frames[is_good & is_within & ~is_gap], said


def _find_unfit(movie: pd.DataFrame, length: int) -> str:
    """Say why a movie cannot be summed up over so many frames; nothing if it can."""
    name, faults = movie["position"].iloc[0], movie["fault"][movie["fault"] != ""]
    # Imaging is compared in the first frames, so those must stand for their movies.
    if movie["fault"].iloc[0]:
        return f"{faults.iloc[0]} in the first frame of {name}"
    if len(movie) - len(faults) >= LEAST_SEEN * length:
        return ""
    if faults.empty:
        return f"{name} has values in only {count(len(movie), 'frame')}"
    return f"{faults.mode()[0]} in {count(len(faults), 'frame')} of {name}"


def _find_start(values: "pd.Series[float]") -> float:
    known = values[:_FIRST].dropna()
    return float(known.median()) if len(known) else np.nan


def _find_blank(light: "pd.Series[float]") -> "pd.Series[bool]":
    """A shutter or a lamp fails from one frame to the next, whereas a protein fades gradually."""
    is_dark = light < _DARK
    lit = light.mask(is_dark)
    brightest = light.where(is_dark).groupby(lit.notna().cumsum()).transform("max")
    return is_dark & (np.fmax(lit.ffill(), lit.bfill()) > _SUDDEN * brightest)


def _find_other_medium(movie: pd.DataFrame) -> "pd.Series[bool]":
    if not set(MEDIUM) <= set(movie):
        return pd.Series(False, movie.index)
    columns = movie[MEDIUM].rename(columns={"level": "brightness"})
    start = {name: np.array([_find_start(columns[name])]) for name in columns}
    frames = (dict(zip(columns, row[:, None], strict=True)) for row in columns.to_numpy())
    glow = pd.Series([compare_media(start, frame) for frame in frames], movie.index)
    return glow.abs() > _OTHER_MEDIUM * start["brightness"].item()


def _find_defocused(movie: pd.DataFrame) -> "pd.Series[bool]":
    """A pattern can soften or sharpen by itself, so most of the witnesses of focus must agree.

    The signal's blur and its spill both follow the protein, so another channel must be among them
    if there is any.
    """
    now = movie.loc[movie["kept"] > 0].filter(regex="blur$|^spill$").dropna(axis=1, how="all")
    start = now.apply(_find_start)
    # Transmitted light does not bleach, so only a loss of focus takes away all its detail.
    now = now.fillna({"cell_blur": np.inf})
    change = now - start
    least = np.fmax((_OTHER_BLUR - 1) * start, _LEAST_BLUR)
    least = least.mask(least.index == "spill", _OTHER_SPILL)
    others = change.columns.difference(["blur", "spill"])
    is_defocused = pd.Series(False, now.index)
    for votes in (change > least, change < -least):
        is_most = votes.sum(axis=1) > np.maximum(change.count(axis=1) / 2, 1)
        is_defocused |= is_most & (votes[others].any(axis=1) | change[others].isna().all(axis=1))
    return is_defocused.reindex(movie.index, fill_value=False)
