"""One measure of the cells, compared between samples."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from napari_plast.analysis.doubts import (
    COULD_EXPLAIN,
    Doubt,
    find_bar,
    find_reach,
    keep_weighty,
    list_causes,
)
from napari_plast.analysis.populations import find_lower_population
from napari_plast.analysis.references import choose_references
from napari_plast.analysis.replicates import (
    FEWEST_PAIRS,
    adjust_holm,
    compare_means,
    describe_replicates,
    is_scant,
    name_replicates,
)
from napari_plast.arrays import Vector
from napari_plast.errors import Remedy
from napari_plast.model import Sample
from napari_plast.phrases import count, join_words, list_some

_SAMPLE = ["protein", "condition"]
_TESTED = ["reference", "average", "reference_average", "effect", "effect_type", "low", "high", "p"]
_NOT_COMPARED = "not compared: "
# In SDs between cells. Measuring the same cells again on other pixels moves a sample this far.
_INEXACT = 0.1
_UNEVEN_SHARE, _FEWEST_LACKING = 0.15, 5
# A doubt is slight if it could move a fold, a count or a share by less than the first of these,
# or any other number by less than the second, in SDs between cells.
_LEAST_DOUBT, _LEAST_SPREADS = 0.02, 0.1


@dataclass(frozen=True)
class Measure:
    """Something measured in each cell.

    Attributes
    ----------
    label
        For an axis, with its units.
    kind
        An ``amount`` is positive, so its effect is a fold change; the others' is a difference. A
        ``count`` is averaged within a replicate, since the medians of small whole numbers hardly
        move. A ``share`` is 0 or 1 in each cell, and is always averaged.
    is_of_some
        Whether only some kinds of cell have it, as only budded ones have a bud.
    """

    name: str
    label: str
    kind: Literal["amount", "number", "count", "share"] = "number"
    is_of_some: bool = False

    @property
    def average(self) -> str:
        """What stands for a replicate's cells: their ``median`` or their ``mean``."""
        return "mean" if self.kind in ("count", "share") else "median"


@dataclass(frozen=True)
class Handling:
    """What was done on the way to a comparison's tests, which its Methods paragraph must tell.

    Attributes
    ----------
    matched
        By sample's name, what was made alike in its images and its reference's, such as ``noise``.
    lacking
        A clause on the cells that have no value, if there are any.
    has_scant
        Whether a replicate was left out for having too few cells.
    with_dark, withheld
        How many samples had dark cells left out, and how many were refused a P.
    bleaching
        For movies, sentences on what was done about bleaching.
    of_first_frames
        Whether any movie is represented by its first frame alone.
    """

    matched: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    lacking: str = ""
    has_scant: bool = False
    with_dark: int = 0
    withheld: int = 0
    bleaching: tuple[str, ...] = ()
    of_first_frames: bool = False


@dataclass(frozen=True, eq=False)
class Comparison:
    """A measure in each sample, replicate and cell.

    Attributes
    ----------
    table
        A row per sample: ``protein``, ``condition``, ``cells``, ``replicates``, ``value`` (the
        median over its cells, or a share of them), their ``mean``, its ``reference``, the
        ``average`` of its replicates and the ``reference_average``, the ``effect`` between those
        two, which ``effect_type`` calls a fold or a difference, the effect's 95% confidence
        interval from ``low`` to ``high``, ``p``, ``p_adjusted`` (Holm), the ``test``, and a
        ``note`` on what was matched, left out or withheld. Notes on the whole are in
        ``attrs["notes"]``.
    replicates
        ``protein``, ``condition``, ``replicate``, ``cells`` and ``value``: what was tested.
    cells
        ``protein``, ``condition``, ``replicate``, ``field``, ``cell`` and ``value``.
    matched
        As ``replicates``, of a reference that serves several samples, wherever it was brought
        down to the imaging of one. ``matched_to`` names that one.
    options
        Those that it was asked for with, such as ``budded``.
    handling
        What was matched, left out or withheld, for `Project.methods`.
    """

    measure: Measure
    table: pd.DataFrame
    replicates: pd.DataFrame
    cells: pd.DataFrame
    matched: pd.DataFrame = dataclasses.field(default_factory=pd.DataFrame)
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    handling: Handling = dataclasses.field(default_factory=Handling)


def is_adjusted(table: pd.DataFrame) -> bool:
    """Tell whether a comparison has several tests, counting those whose P is withheld."""
    return bool(table["p"].count() > 1 or (table["p_adjusted"] > table["p"]).any())


@dataclass(frozen=True, eq=False)
class Match:
    """A sample and its reference on an equal footing, as far as that can be had.

    Attributes
    ----------
    values
        Of either one that was measured again, by the index of its cells.
    matched
        What was made alike, such as ``noise``.
    """

    values: "Mapping[Sample, pd.Series[float]]" = dataclasses.field(default_factory=dict)
    matched: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()


@dataclass(frozen=True, eq=False)
class _Cells:
    """A sample's cells, with or without a value, and each replicate's cells and average."""

    index: pd.Index
    values: Vector
    names: Any
    measure: Measure

    def __post_init__(self) -> None:
        has_value = np.isfinite(self.values)
        names, owner, cells = np.unique(
            self.names[has_value], return_inverse=True, return_counts=True
        )
        scant = is_scant(cells)
        average, known = getattr(np, self.measure.average), self.values[has_value]
        replicates = {
            name: (int(cells[at]), float(average(known[owner == at])))
            for at, name in enumerate(names.tolist())
            if not scant[at]
        }
        is_used = has_value.copy()
        is_used[has_value] = ~scant[owner]
        vars(self).update(replicates=replicates, scant=names[scant].tolist(), is_used=is_used)

    replicates: dict[str, tuple[int, float]] = dataclasses.field(init=False)
    scant: list[str] = dataclasses.field(init=False)
    is_used: Any = dataclasses.field(init=False)

    def with_values(self, values: "pd.Series[float] | None") -> "_Cells":
        if values is None:
            return self
        return replace(self, values=values.reindex(self.index).to_numpy(float))

    def scale(self, values: Vector) -> Vector:
        """Folds are tested on logarithms."""
        return np.log(np.maximum(values, 1e-30)) if self.measure.kind == "amount" else values

    @property
    def tested(self) -> Vector:
        """The used cells' values as they are tested. An amount of 0 counts as the next lowest."""
        values = self.values[self.is_used]
        if self.measure.kind == "amount" and (values > 0).any():
            values = np.maximum(values, values[values > 0].min())
        return self.scale(values)


def find_withheld(note: str) -> str:
    """Give the part of a row's note that says, in brief, why it was not judged; else nothing."""
    first = note.partition("; ")[0]
    is_withheld = first.endswith(COULD_EXPLAIN) or first.startswith(_NOT_COMPARED)
    return first.removesuffix(COULD_EXPLAIN).partition(", and cannot")[0] if is_withheld else ""


def compare_samples(
    cells: pd.DataFrame,
    measure: Measure,
    samples: Sequence[Sample],
    reference: str | None = None,
    paired: bool | None = None,
    remarks: Mapping[Sample, str] | None = None,
    blank: Collection[Sample] = (),
    match: Callable[[Sample, Sample], Match] = lambda sample, reference: Match(),
    barred: Mapping[Sample, str] | None = None,
) -> Comparison:
    """Give each sample's value, and test its replicates against those of its reference.

    Parameters
    ----------
    cells
        ``protein``, ``condition`` and ``value``; and any of ``replicate``, ``plate``, ``well``,
        ``field`` and ``cell``. Cells with no value are left out. Its index is unique.
    samples
        The table's rows. One with no cells keeps its row.
    reference
        As `choose_references` takes it.
    paired
        Whether replicates of one name belong together, as those of one day do. By default they
        do where the two samples share at least three names.
    remarks
        For the notes of samples' rows.
    blank
        Samples in which this measure describes no protein. They get no effect or test.
    match
        Puts a sample and its reference on an equal footing. A P is given only where the whole
        interval lies beyond what the doubts that are left could explain.
    barred
        Samples that cannot be compared, each with the cause.
    """
    named = set(cells.get("replicate", ())) - {""}
    notes = describe_replicates(cells[np.isfinite(cells["value"].to_numpy(float))])
    cells = cells.assign(replicate=name_replicates(cells), value=cells["value"].astype(float))
    cells = cells.reindex(columns=[*_SAMPLE, "replicate", "field", "cell", "value"])
    if is_amount := measure.kind == "amount":
        # No fold can be taken of nothing, so then the effects are differences.
        middles = cells.groupby([*_SAMPLE, "replicate"])["value"].median()
        measure = replace(measure, kind="number") if (middles <= 0).any() else measure
    measured = _split_samples(cells, samples, measure)
    references, chosen = choose_references(samples, reference)
    served = Counter(other for one, other in references.items() if one != other)

    shown, rows, matched = dict(measured), {}, []
    for sample in samples:
        other = references.get(sample)
        row = rows[sample] = _Row(reference=other.name if other else "")
        if sample in blank or other in blank:
            row.is_barred = True
            row.notes.append(
                f"{_NOT_COMPARED}{'it' if sample in blank else 'its reference'} is too dim"
            )
        elif cause := (barred or {}).get(sample):
            row.is_barred = True
            row.notes.append(f"{_NOT_COMPARED}{cause}")
        elif not measured[sample].replicates:
            row.notes.append("no cell has a value" if len(measured[sample].index) else "no cells")
        elif other is None or other == sample:
            row.notes += ["the reference"] if other else []
        elif other not in measured or not measured[other].replicates:
            has_cells = other in measured and len(measured[other].index)
            row.notes.append(f"its reference has no {'values' if has_cells else 'cells'}")
        else:
            found = match(sample, other)
            own, base = (
                measured[one].with_values(found.values.get(one)) for one in (sample, other)
            )
            if is_amount and measure.kind != "amount":
                found = _unfold_doubts(found, own, base)
            shown[sample] = own
            if served[other] == 1:
                shown[other] = base
            elif other in found.values:
                matched += [(*one, sample.name) for one in _list_replicates(other, base)]
            _test(row, own, base, found, named, paired)
    for sample, row in rows.items():
        remark = None if sample in blank else (remarks or {}).get(sample)
        row.notes += filter(None, [remark, *_describe_cells(shown[sample])])
        if not row.effect_type and (own := shown[sample]).replicates:
            row.average = _average(own, own.replicates)

    used = [one.index[one.is_used] for one in shown.values()]
    values = [one.values[one.is_used] for one in shown.values()]
    kept = cells.loc[cells.index[:0].append(used)].assign(value=np.concatenate([[], *values]))
    listed = [row for sample in samples for row in _list_replicates(sample, shown[sample])]
    columns = [*_SAMPLE, "replicate", "cells", "value"]
    table = _tabulate(shown, rows)
    handling = Handling(
        matched={sample.name: row.matched for sample, row in rows.items() if row.matched},
        lacking=_describe_lacking(shown.values(), measure),
        has_scant=any(one.scant for one in shown.values()),
        withheld=sum(row.is_withheld or row.is_barred for row in rows.values()),
    )
    notes += [f"{handling.lacking}."] if handling.lacking else []
    table.attrs["notes"] = (*chosen, *notes, *_explain(table, measure, rows, paired))
    return Comparison(
        measure,
        table,
        pd.DataFrame(listed, columns=columns),
        kept.reset_index(drop=True),
        pd.DataFrame(matched, columns=[*columns, "matched_to"]),
        handling=handling,
    )


@dataclass
class _Row:
    reference: str
    average: float = np.nan
    reference_average: float = np.nan
    effect: float = np.nan
    effect_type: str = ""
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    test: str = ""
    notes: list[str] = dataclasses.field(default_factory=list)
    pairs: Sequence[str] = ()
    matched: tuple[str, ...] = ()
    is_withheld: bool = False
    is_barred: bool = False


def _split_samples(
    cells: pd.DataFrame, samples: Sequence[Sample], measure: Measure
) -> dict[Sample, _Cells]:
    places: Mapping[Any, Any] = cells.groupby(_SAMPLE).indices
    values, names = cells["value"].to_numpy(), cells["replicate"].to_numpy(str)
    found = {sample: places.get(sample, np.zeros(0, int)) for sample in samples}
    return {s: _Cells(cells.index[at], values[at], names[at], measure) for s, at in found.items()}


def _list_replicates(sample: Sample, cells: _Cells) -> list[tuple[Any, ...]]:
    return [(*sample, name, *about) for name, about in cells.replicates.items()]


def _average(cells: _Cells, names: Collection[str]) -> float:
    mean = float(cells.scale(np.array([cells.replicates[name][1] for name in names])).mean())
    return float(np.exp(mean)) if cells.measure.kind == "amount" else mean


def _unfold_doubts(match: Match, *sides: _Cells) -> Match:
    """An amount's doubts are logarithms of folds, and a difference needs them in its own units."""
    level = max((abs(value) for one in sides for _, value in one.replicates.values()), default=0)
    doubts = (replace(one, shift=level * -np.expm1(-one.shift)) for one in match.doubts)
    return replace(match, doubts=tuple(doubts))


def _test(
    row: _Row, own: _Cells, base: _Cells, match: Match, named: set[str], paired: bool | None
) -> None:
    doubts, measure = [*match.doubts, *_doubt_gaps(own, base)], own.measure
    if bar := find_bar(doubts) or ("" if own.replicates and base.replicates else "no cells"):
        row.is_barred = True
        row.notes.append(f"{_NOT_COMPARED}{bar}")
        return
    shared = sorted(own.replicates.keys() & base.replicates.keys() & named)
    if paired is None:
        paired = len(shared) >= FEWEST_PAIRS
    if paired and not shared:
        row.notes.append("no replicate has the name of one of its reference's")
        return
    sides = [(one, shared if paired else list(one.replicates)) for one in (own, base)]
    first, second = (
        one.scale(np.array([one.replicates[n][1] for n in names])) for one, names in sides
    )
    found, is_fold = compare_means(first, second, paired), measure.kind == "amount"
    if measure.kind == "share":
        found = replace(found, low=np.maximum(found.low, -1), high=np.minimum(found.high, 1))
    row.average, row.reference_average = (_average(*side) for side in sides)
    row.effect_type, row.p, row.test = "fold" if is_fold else "difference", found.p, found.test
    ends = np.array([found.effect, found.low, found.high])
    with np.errstate(over="ignore"):
        row.effect, row.low, row.high = np.exp(ends) if is_fold else ends

    spread = max(float(np.sqrt((own.tested.var() + base.tested.var()) / 2)), 1e-9)
    reach = find_reach(doubts, spread) + _INEXACT * spread * bool(match.matched)
    # Every doubt counts against a significant difference. "No difference" stands if the doubts
    # are slight, or could hide no more than the interval already allows for.
    least = _LEAST_SPREADS if measure.kind == "number" else _LEAST_DOUBT / spread
    weighty = keep_weighty(doubts, spread, least)
    if not found.p < 0.05:
        doubts = [] if reach <= (found.high - found.low) / 2 else weighty
    row.is_withheld = bool(doubts and np.nanmin(ends * np.sign(found.effect)) <= reach)
    if row.is_withheld:
        row.notes.append(f"no P: {list_causes(weighty or doubts)}{COULD_EXPLAIN}")
    elif min(len(first), len(second)) < 2:
        row.notes.append("no P: one replicate" + ("" if len(first) < 2 else " of its reference"))
    elif not found.test:
        row.notes.append("no P: the replicates do not vary")
    elif paired:
        row.pairs = shared
        if len(shared) < max(len(own.replicates), len(base.replicates)):
            row.notes.append(f"tested on the {len(shared)} replicates that both have")
    if match.matched:
        row.matched = match.matched
        row.notes.append(f"matched in {join_words(match.matched)}")


def _doubt_gaps(own: _Cells, base: _Cells) -> list[Doubt]:
    """The cells that have a value may be of another kind where far more of them lack one."""
    lacks = [~np.isfinite(one.values) for one in (own, base)]
    first, second = (float(one.mean()) for one in lacks)
    is_even = abs(first - second) < _UNEVEN_SHARE or max(map(np.sum, lacks)) < _FEWEST_LACKING
    if is_even or own.measure.is_of_some:
        return []
    cause = f"{first:.0%} of its cells have no value, and {second:.0%} of its reference's"
    return [Doubt.of_loss(cause, abs(first - second))]


def _describe_cells(cells: _Cells) -> list[str]:
    notes = []
    if cells.scant:
        notes.append(f"left out for too few cells: replicate {list_some(cells.scant)}")
    if cells.measure.average == "median":
        is_lower = find_lower_population(cells.tested, cells.names[cells.is_used])
        if is_lower.any():
            low, high = (np.median(cells.values[cells.is_used][at]) for at in (is_lower, ~is_lower))
            notes.append(
                f"two populations: {is_lower.mean():.0%} of its cells near {low:.3g}, "
                f"and the rest near {high:.3g}"
            )
    return notes


def _tabulate(cells: Mapping[Sample, _Cells], rows: Mapping[Sample, _Row]) -> pd.DataFrame:
    described = []
    for sample, own in cells.items():
        values = own.values[own.is_used] if own.replicates else np.array([np.nan])
        middle = np.mean(values) if own.measure.kind == "share" else np.median(values)
        described.append((*sample, own.is_used.sum(), len(own.replicates), middle, values.mean()))
    table = pd.DataFrame(described, columns=[*_SAMPLE, "cells", "replicates", "value", "mean"])
    tested = pd.DataFrame(map(asdict, rows.values()), columns=[*_TESTED, "test", "is_withheld"])
    # A P that is withheld was still looked at, and so counts among the comparisons.
    tested.insert(len(_TESTED), "p_adjusted", adjust_holm(tested["p"].to_numpy(float)))
    is_withheld = tested.pop("is_withheld").astype(bool)
    tested.loc[is_withheld, ["low", "high", "p", "p_adjusted"]] = np.nan
    tested.loc[is_withheld, "test"] = ""
    return table.join(tested).assign(note=["; ".join(row.notes) for row in rows.values()])


def _describe_lacking(cells: Collection[_Cells], measure: Measure) -> str:
    values = np.concatenate([[], *(one.values for one in cells)])
    if not (lacking := np.count_nonzero(~np.isfinite(values))):
        return ""
    lacks = {
        "nuclear_ratio": "they show no nucleus, or no cytoplasm around it",
        "bud_ratio": "they have no bud",
    }
    why = lacks.get(measure.name, "they are too faint, too small or lack a channel for it")
    why = "no pattern shows in them" if measure.kind == "share" else why
    return f"{lacking:,} of {len(values):,} cells were left out, since {why}"


def _explain(
    table: pd.DataFrame, measure: Measure, rows: Mapping[Sample, _Row], paired: bool | None
) -> list[str]:
    notes = []
    if (pairs := sorted({name for row in rows.values() for name in row.pairs})) and not paired:
        notes.append(
            f"Replicates of one name ({list_some(pairs, 3)}) are tested as pairs, as those of one "
            f"day are; choose {Remedy.UNPAIRED} if they have nothing in common."
        )
    if table["reference"].any() and table["replicates"].max() == 1:
        notes.append(
            "There is no P, since each sample has one replicate: the cells and fields of one well "
            "or slide are not independent. A test needs repeats that are named as replicates."
        )
    if withheld := sum(row.is_withheld for row in rows.values()):
        notes.append(f"P is withheld for {count(withheld, 'sample')}; each one's note says why.")
    if measure.kind == "count":
        notes.append(
            "The effect is a difference of means, since this measure's medians hardly move."
        )
    return notes
