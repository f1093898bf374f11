"""Proteins whose pattern, or amount, differs between two conditions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from napari_plast.analysis.doubts import (
    COULD_EXPLAIN,
    Doubt,
    find_bar,
    find_reach,
    keep_weighty,
    list_causes,
)
from napari_plast.analysis.replicates import FEWEST_PAIRS, compare_patterns, is_scant
from napari_plast.analysis.sampling import split_rows
from napari_plast.arrays import Matrix, Vector
from napari_plast.errors import PlastError
from napari_plast.phrases import join_words
from napari_plast.profiles.cells import ProteinCells
from napari_plast.quantiles import interpolate_quantile

CUTOFF = 0.5
"""In SDs between cells. Simulated cultures of one strain differ by less, compartments by more."""
CUTOFF_WITHOUT_CELLS = 3.0
FDR = 0.05
WITHHELD = "withheld: "
"""Begins the reason of a protein whose change could be one of imaging."""
_LEAST_FOLD = 2.0
# The usual SD of the log of cells' brightness.
_BRIGHTNESS_SPREAD = 0.4
_FEWEST_CELLS = 5
_NEIGHBOURS = 50
_FEWEST_PROTEINS = 5
# A change that similar proteins share is put down to the microscope only in a screen of this many.
# A smaller set was probably chosen because its proteins may all move.
FEWEST_FOR_SHARED_SHIFTS = 30
# In SDs between cells. What similar proteins share beyond this is biology, not the microscope.
_LARGEST_SHARED_SHIFT = 1.0
# Noise begins to distort the features where the mean signal is under this many of its SDs.
_CLEAR_SIGNAL = 5.0
# How far fading may move a feature: so many times its slope against the cells' brightness, since
# it changes faster as they near the noise, plus this share of its SD, since it may have no slope
# among bright cells at all.
_FADING_SLOPES = 3.0
_FADING_SPREAD = 0.2
# In SDs between cells. Cultures of one strain differ by as much, so a smaller doubt is passed over.
_LEAST_DOUBT = 0.15
_BLOCK = 64
_SHARED = "changed as similar proteins did"


@dataclass(frozen=True, eq=False)
class SampleSummary:
    """What `rank_changes` needs of a sample's cells.

    Attributes
    ----------
    means, brightness, counts
        Each replicate's mean features, median brightness and number of cells.
    variance, slope
        Each feature's variance between the cells, and its slope against their log brightness.
    fading
        As `measure_fading` gives it.
    names
        Of the replicates, in order.
    """

    means: Matrix
    brightness: Vector
    counts: Vector
    variance: Vector
    slope: Vector
    fading: float
    dim: bool
    names: tuple[object, ...] = ()


@dataclass(frozen=True, eq=False)
class Caveats:
    """How a protein's two samples were brought to an equal footing, and what doubt is left.

    Attributes
    ----------
    matched
        What was made alike before they were summarised, such as ``noise``.
    of_pattern, of_brightness
        The doubts of the features, and of the logarithm of the brightness.
    remarks
        For its note.
    brightness
        Each replicate's, before and after, if that is not of the cells that were summarised.
    """

    matched: tuple[str, ...] = ()
    of_pattern: tuple[Doubt, ...] = ()
    of_brightness: tuple[Doubt, ...] = ()
    remarks: tuple[str, ...] = ()
    brightness: tuple[Vector, ...] = ()


def measure_fading(level: float, noise: float) -> float:
    """Give 0 for a signal far above the noise; below that, more as the log of the signal falls."""
    return float(np.log(np.hypot(1, _CLEAR_SIGNAL * noise / level)))


def summarise_sample(cells: ProteinCells, dim: bool = False) -> SampleSummary:
    """Reduce a sample's cells, whose ``replicates`` are the units of the test."""
    _, owner, counts = np.unique(cells.replicates, return_inverse=True, return_counts=True)
    if (scant := is_scant(counts)).any():
        cells = cells.take(np.flatnonzero(~scant[owner]))
    values = cells.fill_gaps().astype(float)
    level, noise = _find_median(cells.brightness), _find_median(cells.noise)
    is_lit = level > 0 and np.isfinite(noise)
    slope, fading = np.zeros(values.shape[1]), measure_fading(level, noise) if is_lit else 0.0
    if len(cells) == 1:
        return SampleSummary(values, cells.brightness, np.ones(1), slope, slope, fading, dim)
    names = tuple(np.unique(cells.replicates).tolist())
    parts = [cells.replicates == name for name in names]
    centred = values - values.mean(axis=0)
    if is_lit:
        logs = np.log(np.maximum(cells.brightness, level / 100))
        slope = (logs - logs.mean()) @ centred / (len(logs) * logs.var() or 1)
    return SampleSummary(
        means=np.array([values[part].mean(axis=0) for part in parts]),
        brightness=np.array([_find_median(cells.brightness[part]) for part in parts]),
        counts=np.sum(parts, axis=1),
        variance=np.nan_to_num(np.square(centred).sum(axis=0) / (len(cells) - 1)),
        slope=np.nan_to_num(slope),
        fading=fading,
        dim=dim,
        names=names,
    )


def _find_median(values: Vector) -> float:
    return float(values[0] if len(values) == 1 else np.median(values))


def rank_changes(
    before: Mapping[str, SampleSummary | None],
    after: Mapping[str, SampleSummary | None],
    features: Sequence[str],
    rows_are_cells: bool = True,
    cutoff: float | None = None,
    compartments: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {}),
    doubt: Callable[[str], str] | None = None,
    caveats: Mapping[str, Caveats] | None = None,
) -> pd.DataFrame:
    """Rank proteins by how much their pattern changed, beyond what fading explains.

    Parameters
    ----------
    before, after
        Each protein in each condition; None where it has no cells. ``before`` is the reference.
    rows_are_cells
        Otherwise they are fields or proteins, and a change is judged by other proteins' alone.
        Among fewer than 30, only replicates can then make a call.
    cutoff
        The least ``effect`` that is called a relocalization.
    compartments
        Each protein's in the two conditions, where it is known.
    doubt
        Is asked about each protein that would be called, and may give a reason not to call it.
    caveats
        Of the proteins whose samples were not imaged alike. Such a one gets a P and a call only
        if its effect reaches the cut-off beyond what its doubts could explain.

    Returns
    -------
    A row for every protein: ``rank``, ``protein``, ``call`` (``relocalized`` or empty), its
    compartments ``from`` and ``to``, ``effect`` (the root mean square of the features' z-scores),
    ``score`` (their length), ``p`` and ``fdr`` where both conditions have replicates, the
    ``feature`` that changed most, ``abundance`` (the fold change in brightness), ``abundance_call``
    (``less``, ``more`` or empty), the ``reason`` why a protein is not scored, tested or called,
    and a ``note`` on what was matched or left out. Those with no score come last.
    """
    if before.keys().isdisjoint(after):
        raise PlastError("The two conditions have no protein in common; check their names.")
    if cutoff is None:
        cutoff = CUTOFF if rows_are_cells else CUTOFF_WITHOUT_CELLS
    pairs = {name: (before.get(name), after.get(name)) for name in sorted({*before, *after})}
    basis = {name: (caveats or {}).get(name, Caveats()) for name in pairs}
    reasons = pd.Series({n: _find_flaw(*pairs[n], basis[n], rows_are_cells) for n in pairs})
    present = {name: (a, b) for name, (a, b) in pairs.items() if a and b}
    usable = {name: pair for name, pair in present.items() if not reasons[name]}
    if not rows_are_cells and len(usable) < _FEWEST_PROTEINS:
        raise PlastError(
            f"The conditions share {len(usable)} proteins, and with no single cells a change is "
            f"judged against others; at least {_FEWEST_PROTEINS} are needed."
        )
    doubts = [basis[name].of_pattern for name in usable]
    table = _score(usable, features, rows_are_cells, doubts).reindex(list(pairs))
    beyond, causes, has_lost = (table.pop(name) for name in ("beyond", "causes", "has_lost"))
    is_tested, is_large = table["p"].notna(), table["effect"] >= cutoff
    reasons[(table.pop("alone") >= cutoff) & ~is_large] = _SHARED
    table.insert(3, "fdr", np.nan)
    if is_tested.any():
        table.loc[is_tested, "fdr"] = scipy.stats.false_discovery_control(table["p"][is_tested])
    for at, heading in enumerate(("from", "to")):
        table.insert(at, heading, [compartments[at].get(name, "") for name in pairs])
    # With no test, an effect near the cut-off is not called if the compartment stays the same.
    stays = (table["from"] == table["to"]) & (table["to"] != "") & (table["effect"] < 2 * cutoff)
    # The changes of a few other proteins are too rough a unit to call anything by.
    has_unit = rows_are_cells or len(usable) >= FEWEST_FOR_SHARED_SHIFTS
    is_confirmed = (table["fdr"] <= FDR) | (~is_tested & ~stays & has_unit)
    table.insert(0, "call", np.where(is_large & is_confirmed, "relocalized", ""))
    amounts = [
        _compare_amounts(*present[n], basis[n]) if n in present else (np.nan, "", "") for n in pairs
    ]
    table["abundance"], table["abundance_call"], of_amounts = zip(*amounts, strict=True)
    reasons[is_large & ~is_tested] = "not tested: needs replicates in both conditions"
    reasons[is_large & ~is_tested & stays] = "not tested, and in the same compartment"
    reasons[is_large & (table["fdr"] > FDR)] = "the replicates do not confirm it"
    # A P that is withheld was still looked at, and so has counted towards the others' FDR.
    # To find no change is safe, unless the cells that changed may be those that were lost.
    is_withheld = (beyond < cutoff) & (is_large | (table["p"] <= FDR) | (has_lost > 0))
    reasons[is_withheld] = [f"{WITHHELD}{one}{COULD_EXPLAIN}" for one in causes[is_withheld]]
    for name in table.index[(table["call"] != "") & ~is_withheld]:
        if doubt and (reason := doubt(name)):
            is_withheld[name], reasons[name] = True, WITHHELD + reason
    table.loc[is_withheld, ["call", "p", "fdr"]] = "", np.nan, np.nan
    notes = map(_write_note, basis.values(), of_amounts)
    table = table.assign(reason=reasons, note=list(notes))
    table["feature"] = table["feature"].where(table["score"] > 0, "")

    table = table.sort_values("score", ascending=False, kind="stable").reset_index(names="protein")
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    # The Methods paragraph says this too.
    table.attrs["paired"] = any(_is_paired(*pair) for pair in usable.values())
    table.attrs["notes"] = _explain(table, cutoff, rows_are_cells)
    return table


def _write_note(caveats: Caveats, of_amount: str) -> str:
    matched = caveats.matched and f"matched in {join_words(caveats.matched)}"
    return "; ".join(filter(None, [matched or "", *caveats.remarks, of_amount]))


def _find_flaw(
    before: SampleSummary | None, after: SampleSummary | None, caveats: Caveats, has_cells: bool
) -> str:
    if bar := find_bar(caveats.of_pattern):
        return WITHHELD + bar
    for when, sample in (("before", before), ("after", after)):
        if sample is None:
            return f"no cells {when}"
        if sample.dim:
            return f"too faint {when}"
        if has_cells and sample.counts.sum() < _FEWEST_CELLS:
            return f"too few cells {when}"
    return ""


def _score(
    pairs: Mapping[str, tuple[SampleSummary, SampleSummary]],
    names: Sequence[str],
    has_cells: bool,
    doubts: Sequence[Sequence[Doubt]],
) -> pd.DataFrame:
    """Each protein's ``effect``, ``score``, ``p`` and ``feature``.

    Also its effect if judged ``alone``; and if it has doubts, their ``causes``, its effect
    ``beyond`` them, and whether it ``has_lost`` cells.
    """
    if not pairs:
        numbers = pd.DataFrame(
            columns=["effect", "score", "alone", "p", "beyond", "has_lost"], dtype=float
        )
        return numbers.assign(feature="", causes="")
    means = np.array([[one.means.mean(axis=0) for one in pair] for pair in pairs.values()])
    within = np.array([[one.variance for one in pair] for pair in pairs.values()]) * has_cells
    between = pd.DataFrame(means.reshape(-1, len(names))).var().fillna(0).to_numpy()
    scale = np.sqrt(between + within.mean(axis=(0, 1)))
    # Less than this is rounding.
    varies = scale > 1e-6 * np.nan_to_num(np.abs(means)).max(axis=(0, 1))
    if not varies.any():
        raise PlastError("No feature varies between the proteins, so no change can be judged.")
    scale, within = scale[varies], within[..., varies] / scale[varies] ** 2
    first, second = means[..., varies].transpose(1, 0, 2) / scale

    change = np.nan_to_num(second - first)
    # A feature that hardly varies in one protein's cells must not magnify a trifle.
    variance = within.mean(axis=1) + 0.1 * within.mean(axis=(0, 1))
    explained = np.array([_bound_fading(*pair)[varies] for pair in pairs.values()]) / scale
    counts = [[sum(1 / one.counts) / len(one.counts) ** 2 for one in p] for p in pairs.values()]
    sampling = np.einsum("ij,ijk->ik", counts, within)

    def standardise(change: Matrix, unit: Matrix) -> tuple[Matrix, Vector]:
        z = np.maximum(np.abs(change) - explained, 0) / unit
        # Few cells differ by chance, which would rank them first.
        return z, np.sqrt(np.maximum((z**2 - sampling / unit**2 * (z > 0)).sum(axis=1), 0))

    unit = np.sqrt(np.maximum(variance, 1e-6))
    z, score = standardise(change, unit)
    alone = score * has_cells
    if not has_cells or len(pairs) >= FEWEST_FOR_SHARED_SHIFTS:
        reference = (first - pd.DataFrame(first).mean().to_numpy()).astype(np.float32)
        centre, spread = _describe_neighbours(np.nan_to_num(reference), change.astype(np.float32))
        if has_cells:
            centre, spread = _limit_shift(centre, unit), _limit_shift(spread, unit)
            # A protein that stayed has not changed, whatever its neighbours did.
            centre = np.clip(centre, np.minimum(change, 0), np.maximum(change, 0))
        unit = np.sqrt(np.maximum(variance + spread**2, 1e-6))
        z, score = standardise(change - centre, unit)
    replicates = [
        [np.nan_to_num(rows[:, varies] / (scale * own)) for rows in _list_tested(*pair)]
        for pair, own in zip(pairs.values(), unit, strict=True)
    ]
    beyond, has_lost, causes = *np.full((2, len(pairs)), np.nan), [""] * len(pairs)
    for at, own in enumerate(doubts):
        own = [replace(one, shift=np.broadcast_to(one.shift, len(names))[varies]) for one in own]
        if own := keep_weighty(own, scale * unit[at], _LEAST_DOUBT):
            left = np.maximum(z[at] - sum(one.shift for one in own) / (scale * unit[at]), 0)
            has_lost[at] = math.hypot(*(one.spreads for one in own))
            beyond[at], causes[at] = np.sqrt(np.mean(left**2)) - has_lost[at], list_causes(own)
    columns = {
        "beyond": beyond,
        "has_lost": has_lost,
        "causes": causes,
        "effect": score / np.sqrt(len(scale)),
        "score": score,
        "alone": alone / np.sqrt(len(scale)),
        "p": compare_patterns(np.square(z).sum(axis=1), replicates),
        "feature": np.array(names)[varies][z.argmax(axis=1)],
    }
    return pd.DataFrame(columns, list(pairs))


def _is_paired(before: SampleSummary, after: SampleSummary) -> bool:
    return before.names == after.names and len(before.names) >= FEWEST_PAIRS


def _list_tested(before: SampleSummary, after: SampleSummary) -> list[Matrix]:
    """Give the replicates for `compare_patterns`. What a pair shares, such as its day, cancels."""
    if _is_paired(before, after):
        return [after.means - before.means]
    return [before.means, after.means] if min(len(before.counts), len(after.counts)) > 1 else []


def _limit_shift(shift: Matrix, unit: Matrix) -> Matrix:
    size = np.sqrt(np.square(shift / unit).mean(axis=1, keepdims=True))
    return np.asarray(shift / np.maximum(size / _LARGEST_SHARED_SHIFT, 1))


def _bound_fading(before: SampleSummary, after: SampleSummary) -> Vector:
    """How far each feature may move only because the signal sank into the noise, or left it."""
    fainter = max(before, after, key=lambda sample: sample.fading)
    rate = _FADING_SLOPES * np.abs(fainter.slope) + _FADING_SPREAD * np.sqrt(fainter.variance)
    return np.asarray(rate * abs(before.fading - after.fading))


def _describe_neighbours(reference: Matrix, change: Matrix) -> tuple[Matrix, Matrix]:
    """The median and robust spread of the changes of each protein's nearest (Lu and Moses 2016)."""
    count = min(_NEIGHBOURS, len(reference) - 1)
    squares = np.square(reference).sum(axis=1)
    centre, spread = np.empty_like(change), np.empty_like(change)
    for block in split_rows(len(reference), _BLOCK):
        distance = squares - 2 * reference[block] @ reference.T
        distance[np.arange(len(distance)), np.arange(len(reference))[block]] = np.inf
        nearby = change[np.argpartition(distance, count - 1, axis=1)[:, :count]].swapaxes(1, 2)
        centre[block] = interpolate_quantile(nearby, 0.5)
        spread[block] = interpolate_quantile(np.abs(nearby - centre[block, :, None]), 0.5) / 0.6745
    # A feature that hardly moves among the neighbours must not magnify a trifle.
    return centre, np.maximum(spread, 0.25 * float(np.median(spread)))


def _compare_amounts(
    before: SampleSummary, after: SampleSummary, caveats: Caveats
) -> tuple[float, str, str]:
    """The fold change in brightness, its call, and why either is withheld.

    It is called if it is large, beyond its doubts, and no two replicates disagree.
    """
    first, second = caveats.brightness or (before.brightness, after.brightness)
    if bar := find_bar(caveats.of_brightness):
        return np.nan, "", f"brightness not compared: {bar}"
    if not ((first > 0).all() and (second > 0).all()):
        return np.nan, "", ""
    change = float(np.log(second).mean() - np.log(first).mean())
    fold, is_apart = float(np.exp(change)), second.max() < first.min() or second.min() > first.max()
    if abs(change) < np.log(_LEAST_FOLD) or not is_apart:
        return fold, "", ""
    doubts = keep_weighty(caveats.of_brightness, _BRIGHTNESS_SPREAD, _LEAST_DOUBT)
    if abs(change) <= find_reach(doubts, _BRIGHTNESS_SPREAD):
        return fold, "", f"abundance not called: {list_causes(doubts)}"
    return fold, "less" if change < 0 else "more", ""


def _explain(table: pd.DataFrame, cutoff: float, has_cells: bool) -> tuple[str, ...]:
    scored, called = table["score"].count(), (table["call"] != "").sum()
    unit = "SDs between cells" if has_cells else "SDs of similar proteins' changes"
    test = f" and an FDR of at most {FDR:g}" if table["p"].count() else ""
    if test and (untested := ((table["call"] != "") & table["p"].isna()).sum()):
        test += f"; {untested:,} without replicates by the effect alone"
    notes = [f"Relocalized: {called:,} of {scored:,}, at an effect of {cutoff:g} {unit}{test}."]
    if withheld := table["reason"].str.startswith(WITHHELD).sum():
        notes.append(f"No verdict on {withheld:,}, whose imaging differs; each row says how.")
    elif scored and not table["score"].any():
        notes.append("No protein has changed.")
    elif scored and not test:
        notes.append("There is no P, since no protein has replicates in both conditions.")
    if test and table.attrs["paired"]:
        notes.append("Replicates of one name are tested as pairs, as those of one day are.")
    if shared := (table["reason"] == _SHARED).sum():
        notes.append(f"Not called, since they {_SHARED}, as under other optics: {shared:,}.")
    if scored < len(table):
        notes.append(f"The last {len(table) - scored:,} could not be scored; each row says why.")
    return tuple(notes)
