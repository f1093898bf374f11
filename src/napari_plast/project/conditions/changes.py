"""Which proteins moved between two conditions, each judged on an equal footing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_plast.analysis.changes import (
    FDR,
    Caveats,
    SampleSummary,
    rank_changes,
    summarise_sample,
)
from napari_plast.analysis.differences import GAMMA
from napari_plast.analysis.doubts import find_bar
from napari_plast.analysis.replicates import describe_replicates, is_scant, name_replicates
from napari_plast.annotations.index import ProteinIndex
from napari_plast.arrays import Matrix, Vector
from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.profiles.cells import ProteinCells
from napari_plast.project.cell_table import add_populations, describe_dark, stream_cells
from napari_plast.project.conditions import mixtures, samples, whole_fields
from napari_plast.project.conditions.matching import Respect, match_sides
from napari_plast.project.conditions.samples import ImagedSamples
from napari_plast.project.view import ProjectView

_WHOSE = ("the cells before", "the cells after")
# `rank_changes` excuses what fading could explain. Matching the noise removes most of that, but a
# fainter protein still shows more of the cell's own glow, so this share of the excuse is kept.
_FADING_LEFT = 1 / 3
# In SDs between cells: how far a gamma moves the network's probabilities of compartments. It can
# move features by any amount.
_GAMMA_REACH = 0.5

_Summaries = dict[str, SampleSummary | None]


class _Condition:
    """The samples of a project in one condition, as rows of the same features."""

    def __init__(self, project: ProjectView, columns: Sequence[str], by_roots: bool) -> None:
        self.project, self.columns = project, list(columns)
        # Square roots vary about equally between cells, whether a probability is small or large.
        self.derive: Callable[[Matrix], Matrix] = np.sqrt if by_roots else np.asarray
        self.samples = {sample.protein: sample for sample in project.list_samples()}
        records = project.store.read_records(self.samples.values())
        self.places = pd.DataFrame(map(vars, project.store.results.take_first_frames(records)))
        recipe = project.store.require_recipe()
        self.is_imaged = recipe.has_cells and not recipe.features.is_imported
        self.mixed: set[str] = set()
        self._dim = set(project.queries().fit.dim)
        self._replicates = dict(zip(self.places["id"], name_replicates(self.places), strict=True))

    def read(self, proteins: Collection[str]) -> Iterator[tuple[str, mixtures.Cells]]:
        """Give the columns of each one's cells, with their ``features``."""
        for table in stream_cells(
            self.project.store, [self.samples[n] for n in proteins], self.columns
        ):
            if table.empty:
                continue
            features = self.derive(table.iloc[:, -len(self.columns) :].to_numpy())
            table = table.iloc[:, : -len(self.columns)]
            table = add_populations(table) if self.is_imaged else table
            columns = {str(name): column.to_numpy() for name, column in table.items()}
            columns["features"] = features
            columns.setdefault("is_dark", np.zeros(len(table), bool))
            for rows in table.groupby("protein").indices.values():
                yield columns["protein"][rows[0]], {n: one[rows] for n, one in columns.items()}

    def summarise(
        self, protein: str, cells: mixtures.Cells, features: Matrix | None = None
    ) -> SampleSummary:
        """Summarise a sample that `read` gave, less its dark cells; perhaps by other features."""
        is_dim = protein in self._dim and not cells["is_dark"].any()
        cells = _take_lit(cells)
        own = ProteinCells(
            protein,
            cells["features"] if features is None else features,
            replicates=np.array([self._replicates[field] for field in cells["field"]]),
            brightness=cells.get("signal", np.zeros(0)),
            noise=cells.get("noise", np.zeros(0)) if self.is_imaged else np.zeros(0),
        )
        return summarise_sample(own, is_dim)

    def measure_brightness(self, cells: mixtures.Cells) -> Vector:
        """Give each replicate's median brightness, with its dark cells."""
        names = [self._replicates[field] for field in cells["field"]]
        groups = pd.Series(cells["signal"]).groupby(names)
        return np.asarray(groups.median()[~is_scant(groups.size().to_numpy())])

    def summarise_all(self) -> _Summaries:
        """Summarise every sample as it was imaged, and note which are ``mixed`` populations."""
        found = {}
        for name, cells in self.read(self.samples):
            found[name] = self.summarise(name, cells)
            if np.any(cells.get("is_dim", False)):
                self.mixed.add(name)
        return {name: found.get(name) for name in self.samples}


def _take_lit(cells: mixtures.Cells) -> mixtures.Cells:
    return {name: column[~cells["is_dark"]] for name, column in cells.items()}


def compare_conditions(
    before: ProjectView, after: ProjectView, cutoff: float | None
) -> pd.DataFrame:
    """Give `rank_changes` of two projects that have one condition each."""
    columns = _find_common_features(before, after)
    recipes = [one.store.require_recipe() for one in (before, after)]
    # Outlines that follow the signal make poor features, so the network's answers are compared.
    if by_roots := all(one.seeks_in_signal and one.features.has_patterns for one in recipes):
        columns = whole_fields.FEATURES
    first, second = (_Condition(one, columns, by_roots) for one in (before, after))
    # One project may have been given gene names and the other not.
    index = ProteinIndex(list(first.samples), before.queries().names or after.queries().names)
    found = {name: index.find(name) or name for name in second.samples}
    claims = Counter(found.values())
    own_names = {match if claims[match] == 1 else name: name for name, match in found.items()}

    has_cells = all(recipe.has_cells for recipe in recipes)
    notes = [whole_fields.FROM_SIGNAL] if by_roots else []
    compartments = [_name_compartments(before, after), _name_compartments(after, before)]
    are_fields = recipes[0].features.rows == "field" and not recipes[0].features.is_imported
    if in_signal := whole_fields.find_cells(before, after) if are_fields else []:
        summaries = [one.summaries for one in in_signal]
        for known, one in zip(compartments, in_signal, strict=True):
            known |= {name: call for name, call in one.calls.items() if not known.get(name)}
        columns, has_cells, are_fields = whole_fields.FEATURES, True, False
        notes += [whole_fields.FROM_SIGNAL, *(note for one in in_signal for note in one.notes)]
    else:
        summaries = [first.summarise_all(), second.summarise_all()]
        notes += [whole_fields.FROM_FIELDS] if are_fields else []
    summaries[1] = {name: summaries[1][own] for name, own in own_names.items()}
    places = (
        compartments[0],
        {name: compartments[1].get(own, "") for name, own in own_names.items()},
    )

    def doubt(name: str) -> str:
        return (
            whole_fields.suspect_fading(before, after, name, own_names[name]) if are_fields else ""
        )

    def rank(caveats: Mapping[str, Caveats]) -> pd.DataFrame:
        table = rank_changes(
            summaries[0], summaries[1], columns, has_cells, cutoff, places, doubt, caveats
        )
        # The Methods paragraph is written from these two.
        table.attrs["matched"] = [one.matched for one in caveats.values() if one.matched]
        table.attrs["by_probabilities"] = columns == whole_fields.FEATURES
        return table

    pairs = {
        name: own
        for name, own in own_names.items()
        if summaries[0].get(name) and summaries[1][name]
    }

    def pick(name: str) -> list[tuple[ProjectView, Sample]]:
        return [(before, first.samples[name]), (after, second.samples[pairs[name]])]

    def check(names: Collection[str]) -> dict[str, Caveats]:
        if is_imaged:
            return _match_proteins(first, second, {n: pairs[n] for n in names}, summaries)
        return {
            n: replace(
                plain[n],
                of_pattern=plain[n].of_pattern or whole_fields.doubt_focus(pick(n), columns),
            )
            for n in (names if are_fields else ())
        }

    is_imaged, plain = first.is_imaged and second.is_imaged, dict[str, Caveats]()
    for name in () if is_imaged or recipes[0].features.is_imported else pairs:
        bar = whole_fields.doubt_scales(*pick(name))
        blurs = [one.blurs[own] for one, own in zip(in_signal, (name, pairs[name]), strict=False)]
        plain[name] = Caveats((), (*bar, *(whole_fields.doubt_blur(*blurs) if blurs else ())), bar)
    is_large = len(first.places) + len(second.places) > samples.MOST_FIELDS
    caveats = check(pairs) if is_imaged and not is_large else {}
    # Matching some changes the others' FDR, so it goes on until no claim is left unchecked.
    # A sample of two populations is checked too, since that bears on its abundance.
    mixed = {n for n, own in pairs.items() if n in first.mixed or own in second.mixed}
    while checked := check(
        sorted((_list_claims(table := rank(plain | caveats)) | mixed) - caveats.keys())
    ):
        caveats |= checked
    notes += [note for one in (first, second) for note in describe_replicates(one.places)]
    notes += [*before.store.movies.notes, *after.store.movies.notes]
    table.attrs["notes"] += tuple(dict.fromkeys(notes))
    if index.names:
        table.insert(2, "gene", [index.display_name(name) for name in table["protein"]])
    return table


def _list_claims(table: pd.DataFrame) -> set[str]:
    is_claim = (table["call"] != "") | (table["fdr"] <= FDR) | (table["abundance_call"] != "")
    return set(table["protein"][is_claim])


def _match_proteins(
    first: _Condition, second: _Condition, pairs: Mapping[str, str], summaries: Sequence[_Summaries]
) -> dict[str, Caveats]:
    """Put the summaries of these proteins on an equal footing, and give what doubt is left.

    ``pairs`` has the name in the second condition of each protein of the first.
    """
    conditions, caveats = (first, second), {}
    imaged = [ImagedSamples(one.project) for one in conditions]
    for pair in pairs.items():
        name, own = pair[0], [one.samples[n] for one, n in zip(conditions, pair, strict=True)]
        whole = [next(one.read([n]))[1] for one, n in zip(conditions, pair, strict=True)]
        cells = list(map(_take_lit, whole))
        both = [
            imaged[at].describe(
                own[at], cells[at], cells[at]["features"], first.columns, first.derive
            )
            for at in (0, 1)
        ]
        shared = imaged[0].find_shared(own[0].condition, imaged[1], own[1].condition)
        doubts = samples.doubt_values(both[0], both[1], shared.contrast)
        doubts += samples.doubt_losses(both[0], both[1], _WHOSE)
        counts_dark = mixtures.counts_dark(whole[0], whole[1], of_brightness=True)
        of_brightness = (
            *doubts,
            *samples.doubt_brightness(*both),
            *mixtures.doubt_median(whole if counts_dark else cells, _WHOSE),
        )
        doubts += mixtures.doubt_glow(cells, [one["features"] for one in cells])
        fate = "count only for abundance" if counts_dark else "are left out"
        if first.columns == whole_fields.FEATURES:
            doubts = [replace(d, spreads=_GAMMA_REACH) if d.cause == GAMMA else d for d in doubts]
        found = caveats[name] = Caveats(
            of_pattern=tuple(doubts),
            of_brightness=of_brightness,
            remarks=tuple(
                describe_dark(float(one["is_dark"].mean()), whose, fate)
                for one, whose in zip(whole, _WHOSE, strict=True)
                if one["is_dark"].any()
            ),
            brightness=tuple(map(_Condition.measure_brightness, conditions, whole))
            if counts_dark
            else (),
        )
        if find_bar(doubts) or any(one.dim for side in summaries if (one := side[name])):
            continue
        matching = match_sides([one.side for one in both], imaged[0].respects, shared.defocus)
        caveats[name] = replace(
            found, matched=tuple(matching.matched), of_pattern=(*doubts, *matching.doubts)
        )
        for at, side in enumerate(matching.sides):
            if side.is_degraded:
                summaries[at][name] = conditions[at].summarise(pair[at], whole[at], side.values)
        if Respect.NOISE in matching.matched:
            for condition in summaries:
                one = condition[name]
                condition[name] = one and replace(one, fading=one.fading * _FADING_LEFT)
    return caveats


def _find_common_features(before: ProjectView, after: ProjectView) -> list[str]:
    """List the profile features that two projects measured alike, or refuse."""
    first, second = (project.store.require_recipe() for project in (before, after))
    if first.features.is_imported and second.features.is_imported:
        is_alike = set(first.features.columns) == set(second.features.columns)
        alike = set(first.features.columns)
    else:
        # One may have further sets, as a project of an earlier release has not.
        shared = [one for one in first.features.sets if one in second.features.sets]
        is_alike = first.features.sets[0] in shared and (
            _describe_method(before) == _describe_method(after)
        )
        alike = {column for one in shared for column in one.columns}
    if not is_alike:
        raise PlastError(
            f"{before.path} and {after.path} were measured with different features, channels, "
            "projections or background settings, which would pass for change; run both with the "
            "same settings."
        )
    alike &= set(second.features.profile_columns)
    return [name for name in first.features.profile_columns if name in alike]


def _describe_method(project: ProjectView) -> tuple[object, ...]:
    """What changes a pattern's features. Which plane is in focus may differ between stacks."""
    numbers = {record.folder for record in project.store.read_records(project.list_samples())}
    recipe = project.store.require_recipe()
    planes = {recipe.get_read(number).z for number in numbers & recipe.folders.keys()}
    projection = {z if z in ("max", "mean") else None for z in planes}
    return recipe.settings.background, projection, recipe.has_cells and recipe.has_true_outlines


def _name_compartments(project: ProjectView, other: ProjectView) -> dict[str, str]:
    """Give each protein's compartment, where the catalog or the built-in reference is sure.

    A project with no catalog borrows the ``other``'s.
    """
    queries = project.queries(None if project.catalog.members else other.catalog)
    table = queries.add_compartments(queries.fit.trust[["protein"]])
    return dict(zip(table["protein"], table.get("compartment", ()), strict=False))
