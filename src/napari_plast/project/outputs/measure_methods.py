"""The sentences of the Methods paragraph that define measures, and say how they were tested."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import pandas as pd

from napari_plast.analysis.changes import (
    CUTOFF,
    CUTOFF_WITHOUT_CELLS,
    FDR,
    FEWEST_FOR_SHARED_SHIFTS,
    WITHHELD,
)
from napari_plast.analysis.comparison import Comparison, Measure, is_adjusted
from napari_plast.features.marker_set import name_columns
from napari_plast.model import Role, Sample
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.phrases import count, join_words, list_some, word_range
from napari_plast.project.conditions.matching import Respect
from napari_plast.project.markers.measures import list_markers
from napari_plast.project.markers.wording import define_marker_measures, define_spots
from napari_plast.project.outputs.image_methods import MeasuredImages
from napari_plast.project.outputs.movie_methods import define_summaries
from napari_plast.project.store.fields import FieldRecord

_RIM = "a rim a tenth of the typical cell diameter wide"
_DEFINITIONS = {
    "nuclear_ratio": "The nuclear ratio was a cell's mean signal in its nucleus, as outlined on "
    "{nucleus}, over that in its cytoplasm, which left out a thin margin around the nucleus "
    f"and {_RIM}.",
    "periphery_ratio": f"The periphery ratio was a cell's mean signal in {_RIM}, over that in the "
    "rest of it.",
    "bud_ratio": "The bud ratio was the mean signal in a bud over that in its mother.",
    "spots": "{spots}",
    "has_spots": "A cell counted as having foci if it had at least one spot.",
    "spot_share": "The share of the signal in spots was the light that they added to that of the "
    "rest of the cell, over the cell's total.",
    "brightness": "Brightness was a cell's mean signal above the background.",
    "expressing": "A cell counted as expressing the protein {expressing}.",
    "area": "Cell area was the number of pixels within the outline.",
    "area_um2": "Cell area was that within the outline, in µm².",
}
_NET_OF_NOISE = ("nuclear_ratio", "periphery_ratio", "bud_ratio", "brightness")
_MATCHING = {
    Respect.SCALE: "by averaging pixels",
    Respect.DEPTH: "by keeping only the planes that both had",
    Respect.NUCLEUS_CLIPPING: "by clipping as many pixels",
    Respect.MARKER_CLIPPING: "by clipping as many pixels",
    Respect.SIZE: "by shrinking",
    Respect.FOCUS: "by blurring",
    Respect.NOISE: "by adding noise",
    Respect.MARKER_FOCUS: "by blurring",
    Respect.MARKER_NOISE: "by adding noise",
}
_TESTS = {"paired t": "a paired", "Welch t": "Welch's", "Student t": "Student's"}


def define_measures(images: MeasuredImages, measures: Sequence[Measure]) -> Iterator[str]:
    """Define each measure of the cells that has a name of its own."""
    recipe = images.recipe
    names = list(dict.fromkeys(measure.name.partition(":")[0] for measure in measures))
    keys = list_markers(recipe)
    of_markers = {
        key: [plain for plain, column in name_columns(key, keys).items() if column in names]
        for key in keys
    }
    # How spots were found is told if any measure counts them, in the signal or in a marker.
    spotted = [key for key, own in of_markers.items() if any("spots" in name for name in own)]
    if {"spots", "has_spots", "spot_share"} & {*names} or any(
        "spots_on_marker" in own for own in of_markers.values()
    ):
        spotted.append(Role.SIGNAL)
    names += ["spots"] if spotted else []
    words = {
        "nucleus": images.call(Role.NUCLEUS),
        "spots": define_spots(recipe, any(map(images.has_stacks, spotted))),
        "expressing": _word_expressing(images),
    }
    yield from (text.format(**words) for name, text in _DEFINITIONS.items() if name in names)
    if set(_NET_OF_NOISE) & {*names}:
        yield "Mean signals were corrected for the bias from setting negative pixels to zero."
    if compartments := [name for name in COMPARTMENTS if name in names]:
        yield (
            f"A cell was classed as {' or '.join(compartments)} if a convolutional network, "
            f"trained on simulated yeast, found that the likeliest of {len(COMPARTMENTS)} "
            "compartments."
        )
    for key, own in of_markers.items():
        yield from define_marker_measures(recipe, key, own, images.call(key))


def describe_tests(
    comparisons: Sequence[Comparison], records: Sequence[FieldRecord], images: MeasuredImages | None
) -> Iterator[str]:
    """Say which cells counted, what a replicate was, and how the samples were tested."""
    if not comparisons:
        return
    yield from define_summaries(comparisons)
    yield from _word_aspects(
        comparisons,
        lambda one: _word_cells(one, images),
        _word_dark,
        lambda one: one.handling.lacking,
        lambda one: word_matching(one.handling.matched.values()),
    )
    yield _describe_replicates(comparisons, records)
    aspects = _word_scant, _word_value, _word_effect, _word_test, _word_correction, _word_withheld
    yield from _word_aspects(comparisons, *aspects)
    if sum(one.table["p"].notna().any() for one in comparisons) > 1:
        yield "No correction was made across measures."


def _word_aspects(
    comparisons: Sequence[Comparison], *aspects: Callable[[Comparison], str]
) -> Iterator[str]:
    """Word some aspects of several comparisons, such as their test, without repetition.

    An aspect that reads the same for all gets one sentence. The others are gathered by measure, as
    in "For the spots per cell, a replicate's value was its cells' mean; the effect was ...".
    """
    texts = [[aspect(one) for one in comparisons] for aspect in aspects]
    labels: dict[str, list[str]] = defaultdict(list)
    for at, one in enumerate(comparisons):
        if own := "; ".join(said[at] for said in texts if said[at] and len(set(said)) > 1):
            labels[own].append(f"the {one.measure.label}")
    yield from (f"For {join_words(dict.fromkeys(names))}, {own}." for own, names in labels.items())
    shared = (said[0] for said in texts if said[0] and len(set(said)) == 1)
    yield from (f"{text[0].upper()}{text[1:]}." for text in shared)


def describe_change_tests(
    tables: Sequence[pd.DataFrame], reference: str, has_cells: bool, replicates: str
) -> Iterator[str]:
    """Say how the changes of pattern were scored, tested and called."""
    if not tables:
        return
    rows = pd.concat([table[["call", "p", "reason"]] for table in tables])
    is_in_signal = any(table.attrs["by_probabilities"] for table in tables)
    what = "each cell's probabilities of compartments" if is_in_signal else "those features"
    has_cells = has_cells or is_in_signal
    unit = "standard deviations " + ("between cells" if has_cells else "of other proteins' changes")
    is_shared = not has_cells or any(t["score"].count() >= FEWEST_FOR_SHARED_SHIFTS for t in tables)
    shared = " and the shift that similar proteins share" if is_shared else ""
    yield (
        f"A protein's change of pattern from the condition {reference} was the root mean square of "
        f"the changes in {what}, in {unit}, less what fading or chance could explain{shared}."
    )
    if matching := word_matching([pair for table in tables for pair in table.attrs["matched"]]):
        yield f"For this, {matching}."
    call = f"called relocalized from a change of {CUTOFF if has_cells else CUTOFF_WITHOUT_CELLS:g}"
    rule = f"a protein was {call}, or twice that if it kept its compartment"
    if rows["p"].notna().any():
        is_paired = any(table.attrs["paired"] for table in tables)
        pairs = ", in pairs where they had the same three or more" if is_paired else ""
        yield (
            f"Where both conditions had replicates (each a {replicates}), the change was tested "
            f"against their scatter by an F-test with Box's correction{pairs}, and the protein was "
            f"{call} at a false discovery rate of {FDR:g} (Benjamini–Hochberg, over the proteins "
            "of each condition)."
        )
        if has_cells and (rows["p"].isna() & (rows["call"] != "")).any():
            yield f"Elsewhere there is no P, and {rule}."
    else:
        yield f"No P is given for it{f'; {rule}' if has_cells else ''}."
    if withheld := int(rows["reason"].str.startswith(WITHHELD).sum()):
        yield (
            f"No verdict is given on {count(withheld, 'change')} that a difference of imaging, or "
            "lost cells, could explain."
        )


def word_replicates(records: Iterable[FieldRecord]) -> str:
    """Say what the replicates of some fields are; see `name_replicates`."""

    def name_kind(one: FieldRecord) -> str:
        kinds = {"named replicate": one.replicate, "well": one.well, "plate": one.plate}
        return next((kind for kind, name in kinds.items() if name), "sample")

    return " or ".join(dict.fromkeys(map(name_kind, records)))


def word_matching(pairs: Collection[Sequence[str]]) -> str:
    """Say what was made alike. ``pairs`` lists that for each sample and its reference."""
    if not pairs:
        return ""
    named = {respect for pair in pairs for respect in pair}
    ways = [f"{one} ({how})" for one, how in _MATCHING.items() if one in named]
    return (
        f"where a sample and its reference differed in imaging ({count(len(pairs), 'pair')}), the "
        f"better images were measured again after matching {join_words(ways)}"
    )


def _word_expressing(images: MeasuredImages) -> str:
    control = images.recipe.settings.profiles.control
    model = images.store.profiles.read_model()
    above = f", it was brighter than the untagged {control}" if model and model.control else ""
    return (
        f"if its peak exceeded 3 standard deviations of the background{above} and it did not "
        "belong to a distinct dark population"
    )


def _word_cells(comparison: Comparison, images: MeasuredImages | None) -> str:
    asked, kinds = comparison.options, []
    if (budded := asked.get("budded")) is not None:
        kinds.append("with a bud" if budded else "without a bud")
    for name, words in (
        ("min_area", "of at least {:g} pixels"),
        ("max_area", "of at most {:g} pixels"),
        ("min_brightness", "with a mean signal of at least {:g}"),
    ):
        kinds += [] if asked.get(name) is None else [words.format(asked[name])]
    if asked.get("expressing") and images:
        kinds.append(f"that expressed the protein (a cell did {_word_expressing(images)})")
    return f"only cells {join_words(kinds)} were compared" if kinds else ""


def _word_dark(comparison: Comparison) -> str:
    samples = comparison.handling.with_dark
    where = count(samples, "sample")
    return f"a distinct population of dark cells was left out in {where}" if samples else ""


def _word_scant(comparison: Comparison) -> str:
    if not comparison.handling.has_scant:
        return ""
    return "replicates with under 10 cells and under a fifth of the largest one's were left out"


def _describe_replicates(comparisons: Sequence[Comparison], records: Sequence[FieldRecord]) -> str:
    tables = pd.concat([one.table[["protein", "condition", "replicates"]] for one in comparisons])
    samples = set(map(Sample, tables["protein"], tables["condition"]))
    what = word_replicates(one for one in records if one.sample in samples)
    numbers = word_range([n for n in tables["replicates"] if n] or [0])
    return (
        f"The unit of analysis was the {what}, with its fields pooled (n = {numbers} per sample)."
    )


def _word_value(comparison: Comparison) -> str:
    measure = comparison.measure
    # A share needs no word on how its cells were averaged.
    return (
        "" if measure.kind == "share" else f"a replicate's value was its cells' {measure.average}"
    )


def _word_effect(comparison: Comparison) -> str:
    measure, table = comparison.measure, comparison.table
    rows = table[table["effect"].notna()]
    if rows.empty:
        return ""
    # Many references are summed up by what they share: their condition, or their protein.
    own = {Sample(*row).name: Sample(*row) for row in table[["protein", "condition"]].to_numpy()}
    references = [own[name] for name in rows["reference"].unique()]
    names = [one.name for one in references]
    if references[1:] and len({one.condition for one in references}) == 1:
        names = [f"the same protein in the condition {references[0].condition}"]
    elif references[1:] and len({one.protein for one in references}) == 1:
        names = [f"{references[0].protein} in the same condition"]
    elif references[0].condition:
        names = [f"{one.protein} ({one.condition})" for one in references]
    effect = "ratio of geometric means" if measure.kind == "amount" else "difference of means"
    return f"the effect was the {effect} against {list_some(names)}"


def _word_test(comparison: Comparison) -> str:
    table = comparison.table
    used = [words for name, words in _TESTS.items() if name in set(table["test"])]
    if not used:
        has_one = table["replicates"].max() == 1
        return "no test was made, for lack of replicates" if has_one else "no P is given"
    scale = "' logarithms" if comparison.measure.kind == "amount" else ""
    why = ["two-sided"]
    if "a paired" in used:
        why.append("replicates of one name were paired")
    if "Student's" in used:
        why.append("Student's where group sizes differed and it was the more cautious")
    return f"the replicates{scale} were compared by {' or '.join(used)} t-test ({'; '.join(why)})"


def _word_correction(comparison: Comparison) -> str:
    table = comparison.table
    if not table["p"].count():
        return ""
    if not is_adjusted(table):
        return "P was not adjusted, since a measure had one comparison"
    return "P was adjusted by Holm's method over the comparisons of each measure"


def _word_withheld(comparison: Comparison) -> str:
    withheld = comparison.handling.withheld
    if not withheld or comparison.table["replicates"].max() == 1:
        return ""
    return (
        f"P was withheld for {count(withheld, 'sample')}, where the imaging, a dim signal or lost "
        "cells could account for a difference"
    )
