"""A project, as notebooks and both front ends use it."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from napari_plast.annotations.catalog import Catalog
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames, read_gene_names
from napari_plast.errors import PlastError
from napari_plast.io.names import list_some
from napari_plast.io.outputs import protecting
from napari_plast.model import PROJECT_FILE, Sample
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project import correcting, export, pixel_sizes, reviewing
from napari_plast.project.arguments import (
    AnyPath,
    CatalogSource,
    SettingsSource,
    list_paths,
    load_catalog,
    resolve_settings,
)
from napari_plast.project.pipeline import refresh
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.places import is_project, read_settings, relocate
from napari_plast.project.queries import Queries, find_sample
from napari_plast.project.store.folder import Batch
from napari_plast.project.store.format_1_corrections import adopt_old_corrections
from napari_plast.project.store.predictions import read_predictions
from napari_plast.project.store.store import Store
from napari_plast.project.summary import describe_conditions, summarise_project
from napari_plast.settings import InputSettings, MapSettings, Settings

if TYPE_CHECKING:
    from napari_plast.analysis.classification import Classification
    from napari_plast.analysis.comparison import Comparison, Measure
    from napari_plast.analysis.exemplars import Clustering
    from napari_plast.analysis.pairs import PairStudy
    from napari_plast.imaging.outlines import Outlines
    from napari_plast.patterns.calling import Location
    from napari_plast.project.locating import Locations
    from napari_plast.project.pictures import CellPicture, CellPlace
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.pipeline.measure import Progress
    from napari_plast.report.project_figures import Figures


class Project:
    """An experiment's results in a folder. Tables carry notes for the user in ``attrs["notes"]``.

    A sample is a protein in a condition, and has one profile. In a project with conditions the
    tables have a column ``condition``, and ``"NUP49 [rapamycin]"`` names one sample.

    Attributes
    ----------
    condition
        The one condition that `in_condition` has kept; otherwise None.
    measured
        How many fields the `run` that returned this had to measure.
    """

    def __init__(self, path: AnyPath) -> None:
        """Open a project. One of an earlier format is brought up to date."""
        if not (Path(path) / PROJECT_FILE).is_file():
            raise PlastError(f"{path} is not a project; make one with plast run or plast import.")
        self.store = Store(Path(path))
        self.path = self.store.folder.path
        self.condition: str | None = None
        self.measured = 0
        adopt_old_corrections(self.store)
        self._seen = {version.key for version in self.store.corrections.read_latest()[0]}
        self._viewed: dict[str, Mapping[str, str]] = {}
        self._pending_notes: list[str] | None = None
        self._queries: tuple[object, Queries] | None = None

    # Making and changing

    @classmethod
    def run(
        cls,
        images: AnyPath,
        path: AnyPath,
        settings: SettingsSource | None = None,
        *,
        catalog: CatalogSource | None = None,
        names: AnyPath | GeneNames | None = None,
        condition: str | None = None,
        add: bool = False,
        replace: bool = False,
        drop: Sequence[AnyPath] = (),
        workers: int | None = None,
        scheduler: str | None = None,
        processes: bool = False,
        progress: "Progress | None" = None,
    ) -> Self:
        """Run a folder of images or a manifest, doing only what has changed since the last run.

        Parameters
        ----------
        settings
            All settings, or changes to the project's: ``{"profiles": {"method": "mean"}}``.
        catalog, names
            A catalog of compartments, and gene names, to keep with the project.
        condition
            The condition of these images. It goes before any that their names give.
        add, replace
            Keep the project's other images beside these, or drop their results. With neither, a
            run that lacks most of the project's fields is refused.
        drop
            Some of `sources`, to take out of the project.
        workers, scheduler, processes
            See `Workers`.
        """
        from napari_plast.project.pipeline.run import Request, run_screen
        from napari_plast.project.pipeline.workers import Workers

        source, folder = Path(images).resolve(), Path(path)
        request = Request(
            source,
            resolve_settings(read_settings(folder, source, add), settings),
            condition,
            None if catalog is None else load_catalog(catalog),
            names if isinstance(names, GeneNames | None) else read_gene_names(Path(names)),
            list_paths(catalog, names),
            add,
            replace,
            [Path(folder).resolve() for folder in drop],
        )
        with Workers(workers, scheduler, processes) as team:
            measured = run_screen(folder, request, team, progress or (lambda *_: None))
        project = cls(folder)
        project.measured = measured
        return project

    @staticmethod
    def dry_run(
        images: AnyPath,
        path: AnyPath,
        settings: SettingsSource | None = None,
        *,
        condition: str | None = None,
        add: bool = False,
    ) -> pd.DataFrame:
        """Give a row for each field that `run` would find in these images, writing nothing."""
        from napari_plast.project.previewing import tabulate_dry_run

        source, folder = Path(images).resolve(), Path(path)
        chosen = resolve_settings(read_settings(folder, source, add), settings)
        return tabulate_dry_run(source, folder, chosen, condition, add)

    @classmethod
    def import_table(
        cls,
        table: AnyPath,
        path: AnyPath,
        names: AnyPath | None = None,
        settings: SettingsSource | None = None,
        *,
        protein: str | None = None,
        plate_map: AnyPath | None = None,
        condition: str | None = None,
        add: bool = False,
        replace: bool = False,
    ) -> Self:
        """Make a project from features measured elsewhere, a row per cell or per protein.

        ``protein`` is the heading of the column that names the proteins; or a ``plate_map`` names
        them by well. ``condition``, ``add`` and ``replace`` are as for `run`.
        """
        from napari_plast.project.importing import import_table
        from napari_plast.project.pipeline.run import Request

        known = Store(Path(path)) if is_project(Path(path)) and not replace else None
        kept_names = known.annotations.names.read() if known else None
        request = Request(
            Path(table),
            resolve_settings(known.folder.settings if known and add else Settings(), settings),
            condition,
            names=kept_names if names is None else read_gene_names(Path(names)),
            made_from=list_paths(table, names, plate_map),
            add=add,
            replace=replace,
        )
        import_table(Path(path), request, protein, None if plate_map is None else Path(plate_map))
        return cls(path)

    @classmethod
    def create(cls, images: AnyPath, path: AnyPath, settings: Settings) -> Self:
        """Start a project that has not been run, or open the one that is there."""
        if not is_project(Path(path)):
            batch = Batch(Path(images).resolve(), settings.input)
            Store(Path(path)).folder.save(settings, [batch])
        return cls(path)

    @property
    def sources(self) -> list[Path]:
        """The folders of images and the manifests; none for a project imported from a table."""
        return [batch.path for batch in self.store.folder.batches]

    @property
    def settings(self) -> Settings:
        """The settings that the next run will use; ``input`` is that of the first of `sources`."""
        return self.store.folder.settings

    def save_settings(self, settings: Settings) -> None:
        """Keep settings for the next run. Those of the map apply at once."""
        self.store.require_writable()
        batches = self.store.folder.batches
        batches[:1] = [first.with_input(settings.input) for first in batches[:1]]
        self.store.folder.save(settings, batches)

    def relocate(self, images: AnyPath) -> None:
        """Say where one of `sources` has been moved to."""
        self.store.require_writable()
        relocate(self.store.folder, Path(images).resolve())

    @property
    def catalog(self) -> Catalog:
        """The catalog, with the user's markers and accepted reviews. It may be empty."""
        return self.store.annotations.read_catalog()

    def set_catalog(self, catalog: CatalogSource) -> None:
        """Keep a catalog; several files are combined. The user's markers and reviews stay."""
        self.store.annotations.given.write(load_catalog(catalog))
        self.store.folder.add_inputs(list_paths(catalog))

    def set_markers(self, compartment: str, proteins: Collection[str]) -> None:
        """List the proteins of one compartment yourself; with none, it is removed."""
        self.store.annotations.set_markers(compartment, proteins)

    def set_names(self, names: AnyPath) -> None:
        """Keep gene names with the project, so that queries and catalogs may use any of them."""
        self.store.annotations.names.write(read_gene_names(Path(names)))
        self.store.folder.add_inputs([Path(names)])

    def offer_annotations(self, names: AnyPath, catalog: AnyPath) -> list[str]:
        """Take gene names, and a catalog unless the project has one; then give a note on that."""
        self.set_names(names)
        if self.catalog.members:
            return [f"The project keeps its own catalog; the other one is in {catalog}."]
        self.set_catalog(catalog)
        return []

    # Conditions

    @property
    def conditions(self) -> list[str]:
        """The conditions, in alphabetical order; none if the project has none."""
        return self.store.list_conditions()

    def in_condition(self, condition: str | None) -> Self:
        """Give the project as if it held one condition only; with None, all of them."""
        known = self.conditions if condition is not None else []
        spelled = {name.casefold(): name for name in known}
        if condition is not None and condition not in known:
            if condition.strip().casefold() not in spelled:
                raise PlastError(
                    f"The project has no condition {condition}; {describe_conditions(known)}."
                )
            condition = spelled[condition.strip().casefold()]
        self._apply_pending_corrections()
        chosen = copy.copy(self)
        chosen.condition, chosen._queries = condition, None
        return chosen

    def in_only_condition(self) -> Self:
        """Give the project for an analysis of proteins, which needs one profile of each."""
        if self.condition is not None or not (conditions := self.conditions):
            return self
        if len(conditions) > 1:
            raise PlastError(
                f"This analysis is of one condition; choose one of {list_some(conditions, 10)} "
                "with --condition."
            )
        return self.in_condition(conditions[0])

    def list_samples(self, *proteins: str) -> list[Sample]:
        """List the samples that some names mean, or all, whether or not they have a profile."""
        samples = [s for s in self.store.list_samples() if self.condition in (None, s.condition)]
        names = self.store.annotations.names.read() or self.catalog.names if proteins else None
        index = ProteinIndex(sorted({sample.protein for sample in samples}), names)
        chosen = {find_sample(name, samples, index) or index.require(name) for name in proteins}
        return [s for s in samples if not proteins or s in chosen or s.protein in chosen]

    # Reading

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know before trusting the results."""
        self._apply_pending_corrections()
        store, notes = self.store, [*(self._pending_notes or ())]
        if (store.database.read_fact("running") or not store.is_whole) and store.profiles.read():
            notes.append("The last run has not finished; these results are from the one before.")
        return *notes, *correcting.describe_problems(store)

    @property
    def has_profiles(self) -> bool:
        """Whether a run has ended and kept any cells."""
        return self.store.profiles.read() is not None

    def summary(self) -> list[str]:
        """Say what the project holds, and what failed or was left out."""
        notes = self.notes
        return [*summarise_project(self.store), *notes]

    def queries(
        self, catalog: CatalogSource | None = None, settings: MapSettings | None = None
    ) -> Queries:
        """Give the latest profiles, ready for questions, with the project's catalog or another."""
        self._apply_pending_corrections()
        fit = self.store.require_fit()
        state = (
            fit,
            self.store.annotations.names.read(),
            self.catalog if catalog is None else load_catalog(catalog),
            settings or self.settings.map,
        )
        held = self._queries
        if held is None or held[0] != state:
            if self.condition is not None and self.condition not in fit.conditions:
                raise PlastError(f"No cell of the condition {self.condition} was kept.")
            chosen = fit if self.condition is None else fit.select(self.condition)
            held = self._queries = state, Queries(chosen, *state[1:], self.list_samples())
        return held[1]

    def locate(self, *proteins: str) -> pd.DataFrame:
        """Name the compartment of some proteins or samples, or of all, with no catalog.

        Returns
        -------
        A row per sample: ``protein``, its likeliest ``compartment`` and that one's ``confidence``,
        the ``call`` or the ``reason`` for none, the ``second`` likeliest, ``cells``,
        ``signal_to_noise``, and the share of its cells in each compartment, as ``share_nucleus``.
        """
        return self.locations(*proteins).tabulate()

    def locate_sample(self, protein: str) -> "Location":
        """Give one sample's call, with every compartment's confidence and each cell's values."""
        queries = self.queries()
        sample = queries.fit.samples[queries.require_sample(protein)]
        return self.locations(sample.name).samples[sample]

    def locations(
        self, *proteins: str, workers: int | None = 1, progress: "Progress | None" = None
    ) -> "Locations":
        """Give all that is behind `locate`. Cells with no stored patterns are read again."""
        from napari_plast.project.locating import locate_project
        from napari_plast.project.pipeline.workers import Workers

        self._apply_pending_corrections()
        samples = self.list_samples(*proteins)
        with Workers(workers) as team:
            return locate_project(self.store, samples, team, progress or (lambda *_: None))

    def search(self, *proteins: str, top: int | None = None) -> pd.DataFrame:
        """Rank the other samples by their mean dissimilarity to these, nearest first."""
        return self.queries().search(proteins, top)

    def search_compartment(self, compartment: str, top: int | None = None) -> pd.DataFrame:
        """Rank the samples by their z-score for a compartment, nearest first."""
        return self.queries().search_compartment(compartment, top)

    def map(
        self, catalog: CatalogSource | None = None, settings: MapSettings | None = None
    ) -> pd.DataFrame:
        """Score every sample against every compartment. Negative z is closer than chance."""
        queries = self.queries(catalog, settings)
        return queries.fit.split_names(queries.all_scores.copy())

    def map_protein(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Give one protein's rows of `map`, best first, with each compartment's ``cell_share``."""
        queries, parts = self.queries(catalog, settings), []
        for name in queries.list_samples(protein):
            scores = queries.score([name]).sort_values("z")
            shares = self.cell_shares(name, catalog, settings).set_index("compartment")["share"]
            parts.append(scores.assign(cell_share=scores["compartment"].map(shares).fillna(0)))
        table = queries.fit.split_names(pd.concat(parts, ignore_index=True))
        if not table["assigned"].any():
            table.attrs["notes"] = (
                *table.attrs.get("notes", ()),
                "No compartment is assigned, so cell_share tells only which of the catalog's is "
                "least far from each cell, not where the protein is.",
            )
        return table

    def search_images(
        self, images: AnyPath, inputs: InputSettings | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Rank the project's samples for each sample (``query``) in a folder of new images."""
        from napari_plast.project.new_images import search_folder

        return search_folder(self.queries(), Path(images), inputs or InputSettings(), top)

    def map_images(
        self,
        images: AnyPath,
        inputs: InputSettings | None = None,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score the samples in a folder of new images against every compartment."""
        from napari_plast.project.new_images import map_folder

        return map_folder(self.queries(catalog, settings), Path(images), inputs or InputSettings())

    def score_cells(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score each kept cell of a sample (``field``, ``cell``) against every compartment."""
        queries = self.queries(catalog, settings)
        fit, name = queries.fit, queries.require_sample(protein)
        fields = next(self.store.read_samples([fit.samples[name]]))
        cells = gather_cells(fields, fit.recipe.features)
        table = queries.scorer.score_vectors(fit.model.cell_profiles(cells), cells.protein)
        ids = [cell for field in fields for cell in field.list_kept("cell")] or [0] * len(cells)
        table["assigned"] &= name not in fit.dim
        return table.assign(field=cells.fields[table["row"]], cell=np.array(ids)[table["row"]])

    def cell_shares(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Give the share of a sample's cells whose best compartment is each compartment."""
        return count_cell_shares(self.score_cells(protein, catalog, settings))

    def profiles(self) -> pd.DataFrame:
        """Give each sample's unit vector."""
        fit = self.queries().fit
        columns = np.take(fit.recipe.features.profile_columns, fit.model.coordinates)
        table = pd.DataFrame(fit.profiles.vectors, columns=columns)
        table.insert(0, "protein", fit.profiles.proteins)
        return export.add_sample_metadata(fit.split_names(table), self.store.read_records())

    def means(self) -> pd.DataFrame:
        """Give each sample's raw mean of the features that enter profiles."""
        table = export.tabulate_means(self.store, self._choose_samples()).reset_index()
        table = table if self.conditions else table.drop(columns="condition")
        return export.add_sample_metadata(table, self.store.read_records())

    def proteins(self) -> pd.DataFrame:
        """Give each sample's `Trust`, and its ``compartment`` where one is assigned or called."""
        queries = self.queries()
        table = queries.fit.split_names(queries.add_compartments(queries.fit.trust))
        return export.add_sample_metadata(table, self.store.read_records())

    def fields(self) -> pd.DataFrame:
        """Give each field's sample, place, cell count, confidence, and error if it failed."""
        self._apply_pending_corrections()
        table = export.tabulate_fields(self.store)
        if self.condition is None:
            return table
        return table[table["condition"] == self.condition].reset_index(drop=True)

    def cells(self, *proteins: str) -> pd.DataFrame:
        """Give the cells of some proteins or samples, or of all, with their features."""
        chunks = export.tabulate_cells(self.store, self._choose_samples(*proteins))
        return pd.concat(chunks, ignore_index=True)

    # Pictures

    @property
    def figures(self) -> "Figures":
        """The panel of ``cells``, the ``map``, ``heat_map``, ``plate`` and ``comparison``."""
        from napari_plast.report.project_figures import Figures

        return Figures(self)

    def rank_cells(self, protein: str) -> "list[CellPlace]":
        """List a sample's kept cells, the most typical first; none if it has no profile."""
        from napari_plast.project.pictures import rank_cells

        return rank_cells(self, protein)

    def typical_cells(self, protein: str, count: int) -> "list[CellPicture]":
        """Give pictures of a sample's typical cells, in the signal and from few of its fields."""
        from napari_plast.project.pictures import keep_to_few_fields, picture_cells

        return picture_cells(self.store, keep_to_few_fields(self.rank_cells(protein), count), False)

    def picture_cells(self, places: "Sequence[CellPlace]") -> "list[CellPicture]":
        """Give pictures of some of `rank_cells`, in every channel."""
        from napari_plast.project.pictures import picture_cells

        return picture_cells(self.store, places, True)

    def set_pixel_size(self, microns: float | None, *proteins: str) -> None:
        """Correct the pixel size of some samples, or of all. None goes back to the files'."""
        pixel_sizes.set_pixel_size(self.store, microns, self._choose_samples(*proteins))

    def methods(self, catalog: CatalogSource | None = None) -> str:
        """Give a paragraph for a Methods section, from the settings of the last run."""
        from napari_plast.project.methods import write_methods

        return write_methods(self, self.queries(catalog))

    # Writing files

    def list_inputs(self) -> Iterator[Path]:
        """List every file that the project was made from."""
        batches = self.store.folder.batches
        yield from self.store.folder.made_from
        for batch in batches:
            yield from (batch.path, *batch.tables.values())
        roots = {batch.number: batch.root for batch in batches}
        for record in (one for one in self.store.read_records() if one.batch in roots):
            sources = record.restore(roots[record.batch]).sources.values()
            yield from (path for source in sources for path in source.all_paths)

    def protecting_inputs(self) -> AbstractContextManager[None]:
        """Refuse, while this lasts, to write an output over anything the project was made from."""
        return protecting(self.list_inputs())

    def export(
        self, part: str, out: AnyPath, *, metadata_prefix: bool = False, overwrite: bool = False
    ) -> None:
        """Write a table, or a folder of outlines.

        Parameters
        ----------
        part
            ``cells``, ``profiles``, ``means``, ``proteins``, ``fields``, ``masks`` or ``rois``.
        metadata_prefix
            Write ``Metadata_protein``, ``Cells_…`` and only the kept cells, for pycytominer.
        overwrite
            Take the names of masks that plast did not write. Those are kept beside the new ones.
        """
        from napari_plast.io.tables.write import write_profiles, write_table

        samples, path = self._choose_samples(), Path(out)
        with self.protecting_inputs():
            if part in ("masks", "rois"):
                records = self.store.read_records(samples)
                export.export_masks(self.store, records, path, part == "rois", overwrite)
            elif part == "cells":
                export.export_cells(self.store, samples, path, metadata_prefix)
            elif part in ("profiles", "means"):
                write_profiles(getattr(self, part)(), path, metadata_prefix)
            elif part in ("proteins", "fields"):
                self.store.require_recipe()
                write_table(getattr(self, part)(), path)
            else:
                raise PlastError(f"There is no {part} to export; see help(Project.export).")

    def report(self, out: AnyPath, catalog: CatalogSource | None = None) -> None:
        """Write one HTML file to send to a colleague."""
        from napari_plast.report.page import write_report

        with self.protecting_inputs():
            write_report(self, Path(out), catalog)

    # Analyses. Their options are those of the functions that they call.

    def classify(self, labels: CatalogSource | None = None, **options: Any) -> "Classification":
        """Predict every sample's class, and keep the predictions; see `classifying.classify`."""
        from napari_plast.project.classifying import classify_and_keep

        return classify_and_keep(self, labels, **options)

    def compare(self, measure: str, reference: str | None = None, **options: Any) -> pd.DataFrame:
        """Give each sample's ``value`` of a measure, and its ``effect`` and ``p``.

        This is the table of `comparison`, whose options it takes.
        """
        table = self.comparison(measure, reference, **options).table
        return table if self.conditions else table.drop(columns="condition")

    def comparison(
        self, measure: str, reference: str | None = None, **options: Any
    ) -> "Comparison":
        """Compare a measure between samples, and give its replicates' and cells' values too.

        Parameters
        ----------
        measure
            One of `list_measures`, such as ``nuclear_ratio``.
        reference
            A condition, a protein or a sample; by default the one named like a control.
        options
            ``proteins`` to keep; ``paired``; and ``budded``, ``min_area``, ``max_area``,
            ``expressing`` and ``min_brightness``, as in `comparing.CellFilter`.
        """
        from napari_plast.project.comparing import compare_measure

        return compare_measure(self, measure, reference, **options)

    def list_measures(self) -> "list[Measure]":
        """List what `compare` can measure here: the plain measures first, then every feature."""
        from napari_plast.project.comparing import list_measures

        return list_measures(self)

    def changes(self, before: str, after: str, **options: Any) -> pd.DataFrame:
        """Rank the proteins by their change between two conditions; see `studies.find_changes`."""
        from napari_plast.project.studies import find_changes

        return find_changes(self.in_condition(before), self.in_condition(after), **options)

    def clusters(self, count: int = 20, **options: Any) -> "Clustering":
        """Divide the samples into about ``count`` clusters; see `studies.find_clusters`."""
        from napari_plast.project.studies import find_clusters

        return find_clusters(self, count, **options)

    def enrich(self, terms: AnyPath, clusters: int | None = None, **options: Any) -> pd.DataFrame:
        """Test compartments, or that many clusters, for GO terms; see `studies.enrich`."""
        from napari_plast.project.studies import enrich

        return enrich(self, terms, clusters, **options)

    def pairs(self, *files: AnyPath, **options: Any) -> "PairStudy":
        """Compare pairs of proteins with random pairs; see `studies.study_pairs`."""
        from napari_plast.project.studies import study_pairs

        return study_pairs(self, files, **options)

    def complexes(self, catalog: AnyPath, **options: Any) -> pd.DataFrame:
        """Measure how well a few subunits find the rest; see `studies.search_complexes`."""
        from napari_plast.project.studies import search_complexes

        return search_complexes([self], catalog, **options)

    def count_compartments(self, catalog: CatalogSource | None = None) -> pd.DataFrame:
        """Give each protein's number of assigned compartments, beside the catalog's."""
        from napari_plast.project.studies import count_compartments

        return count_compartments(self, catalog)

    def predictions(self) -> pd.DataFrame:
        """Give the last classification; no rows if its profiles or labels have changed since."""
        return read_predictions(self.store.database, self.store.annotations)

    def add_predictions(self, ranking: pd.DataFrame) -> pd.DataFrame:
        """Add each sample's ``predicted`` class and ``confidence``, if it has been classified."""
        return reviewing.add_predictions(self.store, ranking)

    def unreviewed(self) -> pd.DataFrame:
        """List the labels that the classifier contradicts, and on which you have not decided."""
        return reviewing.list_unreviewed(self.store)

    def review(self, protein: str, accept: bool) -> None:
        """Move one of those proteins to its predicted class, or keep its label."""
        reviewing.review_label(self.store, protein, accept)

    # Outlines

    def view_field(self, field: str) -> "FieldView":
        """Give a field's images, outlines and cells as the last run made them, with corrections."""
        return self._note_seen(refresh.view_field(self.store, field))

    def correct(self, field: str, outlines: "Outlines | None") -> None:
        """Save corrected outlines, or with None go back to the automatic ones, and remeasure.

        This is refused if the field was corrected elsewhere since you last looked at it.
        """
        self.save_outlines(self._view_as_seen(field), outlines)
        self.remeasure(field)

    def save_outlines(self, view: "FieldView", outlines: "Outlines | None") -> "FieldView":
        """Save an edit of a view's outlines, and give the new view. `remeasure` must follow."""
        return self._note_seen(correcting.save_outlines(self.store, view, outlines))

    def mark_checked(self, view: "FieldView", checked: bool = True) -> "FieldView":
        """Say that a view's bodies are right, and give the new view. `remeasure` must follow."""
        return self._note_seen(correcting.mark_checked(self.store, view, checked))

    def save_step(self, view: "FieldView", step: int) -> "FieldView":
        """Save a step of a view's `history` anew, and give the view. `remeasure` must follow."""
        return self._note_seen(correcting.restore_step(self.store, view, step))

    def remeasure(self, field: str) -> None:
        """Bring a field's features, and its sample's profile, up to date with its correction."""
        refresh.remeasure(self.store, field)

    def history(self, field: str) -> pd.DataFrame:
        """List every save of a field: ``step``, ``time``, and the parts that it ``changed``."""
        return correcting.tabulate_history(self.store, refresh.view_field(self.store, field))

    def restore(self, field: str, step: int) -> None:
        """Go back to a step of a field's `history`, as a new step. 0 is the automatic outlines."""
        self.save_step(self.view_field(field), step)
        self.remeasure(field)

    def corrections(self) -> pd.DataFrame:
        """List the corrections: ``field``, ``part``, ``time``, and whether each is ``in_use``."""
        return correcting.tabulate_corrections(self.store)

    def reattach(self, field: str, drawn_on: str | None = None) -> None:
        """Use a correction that was set aside on a field's present images.

        ``drawn_on`` is the field's name at the time, if it was another.
        """
        correcting.reattach(self.store, self.view_field(field), drawn_on or field)
        self.remeasure(field)

    def evaluate(self) -> pd.DataFrame:
        """Score the automatic outlines against those of the fields that you marked as checked."""
        from napari_plast.imaging.segmentation.evaluation import evaluate_masks

        fields = self.fields()
        if "checked" not in fields:
            raise PlastError(
                f"{self.path} has no checked field to score against; correct a whole field in "
                "napari, and mark it as checked."
            )
        views = (
            refresh.view_field(self.store, name) for name in fields["field"][fields["checked"]]
        )
        return evaluate_masks(
            (v.automatic.bodies, v.outlines.bodies) for v in views if v.automatic and v.outlines
        )

    def _note_seen(self, view: "FieldView") -> "FieldView":
        self._seen.update(version.key for version in view.correction.versions.values())
        if view.field is not None:
            self._viewed[view.field.id] = view.pixels
        return view

    def _view_as_seen(self, field: str) -> "FieldView":
        view = refresh.view_field(self.store, field)
        if any(version.key not in self._seen for version in view.correction.versions.values()):
            raise correcting.UnseenCorrectionError(field)
        if not set(self._viewed.get(field, {}).values()) <= set(view.pixels.values()):
            raise PlastError(f"The images of {field} have changed; look at the field again.")
        return view

    def _apply_pending_corrections(self) -> None:
        """A window that was killed may have saved a correction and not measured it."""
        if self._pending_notes is None:
            self._pending_notes = refresh.apply_pending_corrections(self.store)

    def _choose_samples(self, *proteins: str) -> list[Sample] | None:
        self._apply_pending_corrections()
        return self.list_samples(*proteins) if proteins or self.condition is not None else None
