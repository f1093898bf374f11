"""One measure of the cells, compared between samples."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from napari_plast.analysis.replicates import (
    adjust_holm,
    compare_means,
    describe_replicates,
    name_replicates,
)
from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.phrases import list_some

_SAMPLE = ["protein", "condition"]
_TESTED = ["reference", "effect", "effect_type", "low", "high", "p", "test", "note"]
_FEWEST_PAIRS = 3

_UNEVEN_SHARE, _FEWEST_LACKING = 0.15, 5
_CONTROL = re.compile(
    r"(?<![a-z])((un|non|not)[-_ ]?(treated|stressed|induced|stimulated)|control|ctrl|ctl|ctr"
    r"|mock|vehicle|dmso|none|before|baseline|basal|normal|wt|wild[-_ ]?type)(?![a-z])",
    re.IGNORECASE,
)
# How a reference is named, surest first. A minus may take a drug away, or a nutrient.
_USUAL_CONDITIONS = (
    _CONTROL,
    re.compile(r"^(yp[ae]?da?|sd|sc|scd|sdc|emm|rich|glucose|log|fed|ut|nt|no)$", re.IGNORECASE),
    re.compile(
        r"(?<![a-z])(no[-_ ].|minus.)|^[-−]|(?<![\w.,])t?0+(\.0+)?(?![\d.,])|_t?0+(?![\d.,])",
        re.IGNORECASE,
    ),
)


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
    """

    name: str
    label: str
    kind: Literal["amount", "number", "count", "share"] = "number"

    @property
    def average(self) -> str:
        """What stands for a replicate's cells: their ``median`` or their ``mean``."""
        return "mean" if self.kind in ("count", "share") else "median"


@dataclass(frozen=True, eq=False)
class Comparison:
    """A measure in each sample, replicate and cell.

    Attributes
    ----------
    table
        A row per sample: ``protein``, ``condition``, ``cells``, ``replicates``, ``value`` (the
        median over its cells, or a share of them), their ``mean``, its ``reference``, the
        ``effect`` against that, which ``effect_type`` calls a fold or a difference, the effect's
        95% confidence interval from ``low`` to ``high``, ``p``, ``p_adjusted`` (Holm), the
        ``test``, and a ``note`` on what is missing or doubtful. Notes on the whole are in
        ``attrs["notes"]``.
    replicates
        ``protein``, ``condition``, ``replicate``, ``cells`` and ``value``: what was tested.
    cells
        ``protein``, ``condition``, ``replicate``, ``field``, ``cell`` and ``value``.
    """

    measure: Measure
    table: pd.DataFrame
    replicates: pd.DataFrame
    cells: pd.DataFrame


def compare_samples(
    cells: pd.DataFrame,
    measure: Measure,
    samples: Sequence[Sample],
    reference: str | None = None,
    paired: bool | None = None,
    faint: Collection[Sample] = (),
    blank: Collection[Sample] = (),
) -> Comparison:
    """Give each sample's value, and test its replicates against those of its reference.

    Parameters
    ----------
    cells
        ``protein``, ``condition`` and ``value``; and any of ``replicate``, ``plate``, ``well``,
        ``field`` and ``cell``. Cells with no value are left out.
    samples
        The table's rows. One with no cells keeps its row.
    reference
        As `choose_references` takes it.
    paired
        Whether replicates of one name belong together, as those of one day do. By default they
        do where the two samples share at least three names.
    faint
        Samples whose signal is near the noise, or no more than the untagged control's.
    blank
        Those of them in which this measure describes no protein. They get no effect or test.
    """
    has_value = np.isfinite(cells["value"].to_numpy(float))
    lacks = cells.assign(lacks=~has_value).groupby(_SAMPLE)["lacks"].agg(["sum", "mean"])
    gaps = {Sample(*name): (number, share) for name, number, share in lacks.itertuples()}
    cells = cells[has_value]
    named = set(cells.get("replicate", ())) - {""}
    notes = describe_replicates(cells)
    if lacking := len(has_value) - len(cells):
        why = "they lack a part that this measure needs"
        why = "no pattern shows in them" if measure.kind == "share" else why
        notes.append(f"{lacking:,} of {len(has_value):,} cells are left out, since {why}.")
    cells = cells.assign(replicate=name_replicates(cells))
    cells = cells.reindex(columns=[*_SAMPLE, "replicate", "field", "cell", "value"])
    replicates = cells.groupby([*_SAMPLE, "replicate"], as_index=False)["value"].agg(
        cells="size", value=measure.average
    )
    if measure.kind == "amount" and (replicates["value"] <= 0).any():
        measure = replace(measure, kind="number")
    values: dict[Sample, dict[str, float]] = {sample: {} for sample in samples}
    for protein, condition, name, _, value in replicates.itertuples(index=False):
        values[Sample(protein, condition)][name] = value

    references, chosen = choose_references(samples, reference)
    rows = []
    for sample in samples:
        other = references.get(sample)
        if whose := _find_whose(sample, other, blank):
            rows.append(_start_row(other) | {"note": f"not compared: {whose} is too dim"})
            continue
        row = _test_sample(sample, other, values, measure, named, paired)
        whose = _find_whose(sample, other, faint)
        doubts = whose and f"{whose} is faint", _describe_gaps(sample, other, gaps)
        rows.append(row | {"note": "; ".join(filter(None, [str(row["note"]), *doubts]))})

    index = pd.MultiIndex.from_tuples(samples, names=_SAMPLE)
    middle = "mean" if measure.kind == "share" else "median"
    table = cells.groupby(_SAMPLE)["value"].agg(cells="size", value=middle, mean="mean")
    table = table.reindex(index).fillna({"cells": 0}).astype({"cells": int}).reset_index()
    table.insert(3, "replicates", [len(values[sample]) for sample in samples])
    tested = pd.DataFrame(rows, columns=_TESTED)
    tested.insert(6, "p_adjusted", adjust_holm(tested["p"].to_numpy(float)))
    table = table.join(tested)
    if references and table["replicates"].max() == 1:
        notes.append(
            "There is no P, since each sample has one replicate: the cells and fields of one well "
            "or slide are not independent. Repeat the experiment, and name each `replicate`."
        )
    if measure.kind == "count":
        notes.append(
            "The effect is a difference of means, since this measure's medians hardly move."
        )
    table.attrs["notes"] = (*chosen, *notes)
    return Comparison(measure, table, replicates, cells.reset_index(drop=True))


def choose_reference(samples: Iterable[Sample]) -> str:
    """Give the condition named like a control, or else the first: 5min comes before 30min.

    In a screen, one with far fewer proteins than another is passed over.
    """
    sizes = Counter(sample.condition for sample in set(samples))

    def order(name: str) -> tuple[object, ...]:
        padded = re.sub(r"(?<![\d.])\d+", lambda number: number[0].zfill(12), name.casefold())
        is_small = 2 * sizes[name] + 20 < max(sizes.values())
        return is_small, [not usual.search(name) for usual in _USUAL_CONDITIONS], padded, name

    return min(sizes, key=order)


def choose_references(
    samples: Sequence[Sample], name: str | None
) -> tuple[dict[Sample, Sample], tuple[str, ...]]:
    """Give each sample the one that it is compared with, and a note if that was our choice.

    ``name`` is a condition (each protein against itself there), a protein (each against it in the
    same condition) or one sample's name. With none, it is that of `choose_reference`, or without
    conditions the protein that is named like a control.
    """
    conditions = list(dict.fromkeys(sample.condition for sample in samples))
    proteins = list(dict.fromkeys(sample.protein for sample in samples))
    notes: tuple[str, ...] = ()
    if name is None:
        if len(conditions) > 1:
            name = choose_reference(samples)
        elif (name := next(filter(_CONTROL.fullmatch, proteins), None)) is None:
            return {}, ("Name a reference to get effects and P-values.",) if samples[1:] else ()
        is_usual = not name or any(usual.search(name) for usual in _USUAL_CONDITIONS)
        why = "" if is_usual else ", though its name does not say that it is the control"
        notes = (f"The reference is {name or 'the unnamed condition'}{why}; you can name another.",)

    for spell in (str, str.casefold):
        wanted = spell(name.strip())
        for condition in (one for one in conditions if spell(one) == wanted):
            return {s: Sample(s.protein, condition) for s in samples}, notes
        for protein in (one for one in proteins if spell(one) == wanted):
            return {s: Sample(protein, s.condition) for s in samples}, notes
        for sample in (one for one in samples if spell(one.name) == wanted):
            return dict.fromkeys(samples, sample), notes
    known = [*filter(None, conditions), *proteins]
    raise PlastError(
        f"The reference {name} is no condition, protein or sample here; choose among "
        f"{list_some(known, 12)}."
    )


def _find_whose(sample: Sample, reference: Sample | None, listed: Collection[Sample]) -> str:
    return "it" if sample in listed else "its reference" if reference in listed else ""


def _describe_gaps(
    sample: Sample, reference: Sample | None, gaps: Mapping[Sample, tuple[int, float]]
) -> str:
    """The cells that have a value may be of another kind where far more of them lack one."""
    if reference is None or sample not in gaps or reference not in gaps:
        return ""
    numbers, (own, other) = zip(gaps[sample], gaps[reference], strict=True)
    if abs(own - other) < _UNEVEN_SHARE or max(numbers) < _FEWEST_LACKING:
        return ""
    return f"{own:.0%} of its cells have no value, and {other:.0%} of its reference's"


def _start_row(reference: Sample | None) -> dict[str, object]:
    empty = dict.fromkeys(("effect_type", "test", "note"), "")
    return {**empty, "reference": reference.name if reference else ""}


def _test_sample(
    sample: Sample,
    reference: Sample | None,
    values: Mapping[Sample, Mapping[str, float]],
    measure: Measure,
    named: set[str],
    paired: bool | None,
) -> dict[str, object]:
    row, own = _start_row(reference), values[sample]
    if not own:
        return row | {"note": "no cells"}
    if reference is None or reference == sample:
        return row | {"note": "the reference" if reference else ""}
    if not (other := values.get(reference)):
        return row | {"note": "its reference has no cells"}
    shared = sorted(own.keys() & other.keys() & named)
    if paired is None:
        paired = len(shared) >= _FEWEST_PAIRS
    if paired and not shared:
        return row | {"note": "no replicate has the name of one of its reference's"}
    first, second = (
        np.array([one[name] for name in (shared if paired else one)]) for one in (own, other)
    )
    is_fold = measure.kind == "amount"
    if is_fold:
        first, second = np.log(first), np.log(second)
    found = compare_means(first, second, paired)
    row |= asdict(found) | {"effect_type": "fold" if is_fold else "difference"}
    if is_fold:
        with np.errstate(over="ignore"):
            row |= {key: np.exp(getattr(found, key)) for key in ("effect", "low", "high")}
    if min(len(first), len(second)) < 2:
        row["note"] = "no P: one replicate" + ("" if len(first) < 2 else " of its reference")
    elif not found.test:
        row["note"] = "no P: the replicates do not vary"
    elif paired and len(shared) < max(len(own), len(other)):
        row["note"] = f"tested on the {len(shared)} replicates that both have"
    return row
