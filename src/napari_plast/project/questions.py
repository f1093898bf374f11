"""The documented questions to a project, none of which changes it. The work is elsewhere."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io.outputs import protecting
from napari_plast.model import Sample
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project.arguments import (
    AnyPath,
    CatalogSource,
)
from napari_plast.project.outputs import export
from napari_plast.project.outputs.summary import summarise_project
from napari_plast.project.pipeline.measure import ignore_progress
from napari_plast.project.search import reviewing, scoring
from napari_plast.project.store.predictions import read_predictions
from napari_plast.project.view import ProjectView
from napari_plast.settings import InputSettings, MapSettings

if TYPE_CHECKING:
    from napari_plast.analysis.comparison import Comparison, Measure
    from napari_plast.analysis.exemplars import Clustering
    from napari_plast.analysis.pairs import PairStudy
    from napari_plast.parallel.workers import Progress
    from napari_plast.patterns.calling import Location
    from napari_plast.project.movies.group import Movies
    from napari_plast.project.outputs.pictures import CellPicture, CellPlace
    from napari_plast.project.search.locating import Locations


class Questions(ProjectView):
    """The part of `Project` that only reads, which is all that its figures and report need."""

    @property
    def movies(self) -> "Movies":
        """The ``tracks`` of cells in movies, their ``traces``, and the edits of tracks."""
        from napari_plast.project.movies.group import Movies

        return Movies(self)

    def summary(self) -> list[str]:
        """Say what the project holds, and what failed or was left out, a sentence to a line."""
        notes = self.notes
        return [*summarise_project(self.store), *notes]

    def locate(self, *proteins: str) -> pd.DataFrame:
        """Name the compartment of some proteins or samples, or of all, with no catalog.

        Returns
        -------
        A row per sample: ``protein``, its likeliest ``compartment`` and that one's ``confidence``,
        the ``call`` or the ``reason`` for none, the ``second`` likeliest, ``cells``,
        ``signal_to_noise``, and the share of its cells in each compartment, as ``share_nucleus``.
        Where ``call`` is empty, ``compartment`` is only a guess.

        Examples
        --------
        >>> project.locate("SIM001")[["condition", "call"]]
           condition       call
        0    treated    nucleus
        1  untreated  cytoplasm
        """
        return self.locations(*proteins).tabulate()

    def locate_sample(self, protein: str) -> "Location":
        """Give one sample's call, with every compartment's confidence and each cell's values.

        Examples
        --------
        >>> project.locate_sample("SIM001 [treated]").compartments.loc[0, "compartment"]
        'nucleus'
        """
        queries = self.queries()
        sample = queries.fit.samples[queries.require_sample(protein)]
        return self.locations(sample.name).samples[sample]

    def locations(
        self, *proteins: str, workers: int | None = 1, progress: "Progress | None" = None
    ) -> "Locations":
        """Give all that is behind `locate`. Cells with no stored patterns are read again."""
        from napari_plast.parallel.workers import Workers
        from napari_plast.project.search.locating import locate_project

        self._apply_pending_corrections()
        chosen = self.list_samples(*proteins)
        with Workers(workers) as team:
            return locate_project(self.store, chosen, team, progress or ignore_progress)

    def search(self, *proteins: str, top: int | None = None) -> pd.DataFrame:
        """Rank the other samples by their mean dissimilarity to these, and keep the ``top``.

        Returns
        -------
        A row per sample, nearest first: ``rank``, ``protein``, ``dissimilarity`` (0 is the same
        pattern, and about 1 unrelated), its ``gene`` if names are known, and the columns of
        `proteins`.

        Examples
        --------
        >>> plate.search("SIM003", top=3)["compartment"].tolist()
        ['mitochondrion', 'mitochondrion', 'mitochondrion']
        """
        return self.queries().search(proteins, top)

    def search_compartment(self, compartment: str, top: int | None = None) -> pd.DataFrame:
        """Rank the samples by how like the catalog's proteins of one compartment they are.

        Returns
        -------
        The columns of `search`, and the ``z`` that they are ranked by, as in `map`.

        Examples
        --------
        >>> plate.search_compartment("bud neck", top=1)["compartment"].item()
        'bud neck'
        """
        return self.queries().search_compartment(compartment, top)

    def map(
        self, catalog: CatalogSource | None = None, settings: MapSettings | None = None
    ) -> pd.DataFrame:
        """Score every sample against every compartment of the project's catalog, or of another.

        Returns
        -------
        A row per sample and compartment: ``protein``, ``compartment``, the mean ``dissimilarity``
        to its proteins, ``z`` (negative is closer than chance), ``p_adjusted`` (Bonferroni), and
        whether it is ``assigned``.

        Examples
        --------
        >>> plate.map().query("assigned and protein == 'SIM003'")["compartment"].tolist()
        ['mitochondrion']
        """
        queries = self.queries(catalog, settings)
        return queries.fit.split_names(queries.all_scores.copy())

    def map_protein(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score one protein against every compartment, best first.

        Returns
        -------
        The columns of `map`, and ``cell_share``: the share of its cells that fit there best.

        Examples
        --------
        >>> plate.map_protein("SIM003").loc[0, "compartment"]
        'mitochondrion'
        """
        return scoring.score_protein(self.store, self.queries(catalog, settings), protein)

    def search_images(
        self, images: AnyPath, inputs: InputSettings | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Rank the project's samples for each sample in a folder of images that it does not hold.

        Parameters
        ----------
        inputs
            How the new files are named, if that is not recognised.

        Returns
        -------
        The columns of `search`, and the new sample as ``query``.
        """
        from napari_plast.project.search.new_images import search_folder

        return search_folder(self.queries(), Path(images), inputs or InputSettings(), top)

    def map_images(
        self,
        images: AnyPath,
        inputs: InputSettings | None = None,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score the samples in a folder of new images against every compartment.

        Returns
        -------
        The columns of `map`.
        """
        from napari_plast.project.search.new_images import map_folder

        return map_folder(self.queries(catalog, settings), Path(images), inputs or InputSettings())

    def score_cells(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score each kept cell of a sample against every compartment.

        Returns
        -------
        A row per cell and compartment: the scores of `map`, the ``field``, the ``cell`` in it, and
        ``row``, which counts the sample's cells from 0.
        """
        return scoring.score_cells(self.store, self.queries(catalog, settings), protein)

    def cell_shares(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Count a sample's cells by the compartment of the catalog that each fits best.

        Returns
        -------
        ``compartment``, the number of ``cells`` and their ``share``, largest first.

        Examples
        --------
        >>> plate.cell_shares("SIM003").loc[0, "compartment"]
        'mitochondrion'
        """
        return count_cell_shares(self.score_cells(protein, catalog, settings))

    def profiles(self) -> pd.DataFrame:
        """Give each sample's profile, a vector of length 1.

        Returns
        -------
        ``protein``, any other columns of the manifest or plate map, and a column per feature.
        """
        table = export.tabulate_profiles(self.queries())
        return export.add_sample_metadata(table, self.store.read_records())

    def means(self) -> pd.DataFrame:
        """Give each sample's raw mean of the features that enter profiles.

        Returns
        -------
        ``protein``, any other columns of the manifest or plate map, and a column per feature.
        """
        table = export.tabulate_means(self.store, self._choose_samples()).reset_index()
        table = table if self.conditions else table.drop(columns="condition")
        return export.add_sample_metadata(table, self.store.read_records())

    def proteins(self) -> pd.DataFrame:
        """Say how far each sample can be trusted, and where its protein is.

        Returns
        -------
        A row per sample: ``protein``; its number of ``cells``; their median ``brightness``; the
        ``agreement`` of its replicates, from 0 by chance to 1; ``dim``, if it is no brighter than
        the control or the background; ``signal_to_noise``, and ``faint`` if that is under 6; and
        the ``compartment`` that is assigned or called, with its ``compartment_source``.

        Examples
        --------
        >>> "UNTAGGED" in plate.proteins().query("dim")["protein"].tolist()
        True
        """
        queries = self.queries()
        table = queries.fit.split_names(queries.add_compartments(queries.fit.trust))
        return export.add_sample_metadata(table, self.store.read_records())

    def fields(self) -> pd.DataFrame:
        """Say what became of each field.

        Returns
        -------
        A row per field: ``field``, ``protein``, ``plate``, ``well``, ``replicate``; in movies its
        ``position``, ``frame`` and ``time`` in seconds; ``done``, the
        numbers of kept ``cells`` and of ``dropped`` ones, the segmenter's ``confidence``,
        ``corrected``, the ``error`` if it failed, and ``notes``. Where any field has them, also an
        estimate of the cells ``missed``, the ``doubt`` in its outlines, and ``checked``. Last comes
        how it was taken: the cell ``diameter`` in pixels, the ``pixel_size`` in µm that its file
        states, the ``shifts`` of its channels (down, right), the ``planes`` of its Z-stacks that
        were used, and the share of it that is ``no_data``.

        Examples
        --------
        >>> project.fields().loc[0, "field"]
        'SIM001_ver00-A-2000ms'
        """
        self._apply_pending_corrections()
        return export.tabulate_fields(self.store, self.condition)

    def cells(self, *proteins: str) -> pd.DataFrame:
        """Give the cells of some proteins or samples, or of all, with their features.

        Returns
        -------
        A row per cell: ``protein``, ``field``, ``plate``, ``well``, ``replicate``; its number as
        ``cell``; its centre ``y``, ``x`` and its ``area``, in pixels; ``bud_share``; the
        segmenter's ``confidence``; ``brightness``, ``peak`` and ``noise``, in the camera's units;
        the ``plane`` of a Z-stack, from 1; the ``reason`` if it was dropped; and for a kept cell,
        a column per feature.

        Examples
        --------
        >>> kept = project.cells("SIM001").query("reason == ''")
        >>> ratios = kept.groupby("condition")["nuclear_ratio"].median()
        """
        chunks = export.tabulate_cells(self.store, self._choose_samples(*proteins))
        return pd.concat(chunks, ignore_index=True)

    def rank_cells(self, protein: str) -> "list[CellPlace]":
        """List a sample's kept cells, the most typical first; none if it has no profile."""
        from napari_plast.project.outputs.pictures import rank_cells

        return rank_cells(self, protein)

    def typical_cells(self, protein: str, count: int) -> "list[CellPicture]":
        """Give pictures of a sample's typical cells, in the signal and from few of its fields."""
        from napari_plast.project.outputs.pictures import keep_to_few_fields, picture_cells

        return picture_cells(self.store, keep_to_few_fields(self.rank_cells(protein), count), False)

    def picture_cells(
        self, places: "Sequence[CellPlace]", outlines: bool = False, spots: bool | str = False
    ) -> "list[CellPicture]":
        """Give pictures of some of `rank_cells`, in every channel; see `Figures.cells`."""
        from napari_plast.project.markers.spot_tables import find_channel, require_spots
        from napari_plast.project.outputs.pictures import picture_cells

        recipe, key = self.store.require_recipe(), None
        if spots:
            require_spots(recipe)
            key = find_channel(recipe, None if spots is True else spots)
        return picture_cells(self.store, places, True, outlines, key)

    def methods(
        self,
        catalog: CatalogSource | None = None,
        *,
        measures: "Sequence[str | Comparison]" = (),
        analyses: Sequence[str] = (),
    ) -> str:
        """Give a paragraph for a Methods section, from what the last run did to the images.

        It goes on to the results that you name, or else to those of the default `report`.

        Parameters
        ----------
        measures
            Those that you compared: their names, or what `comparison` gave.
        analyses
            Any of ``calls``, ``changes`` and ``profiles``.

        Examples
        --------
        >>> "t-test" in project.methods(measures=["nuclear_ratio"])
        True
        """
        from napari_plast.project.outputs import contents
        from napari_plast.project.outputs.methods import write_methods

        queries = self.queries(catalog)
        if measures or analyses:
            named = [analyses] if isinstance(analyses, str) else analyses
            shown = contents.choose_contents(self, self._compare_all(measures), named)
        else:
            shown = contents.choose_report_contents(self, queries.can_score)
        return write_methods(self, queries, shown)

    def _compare_all(self, measures: "Sequence[str | Comparison]") -> "list[Comparison]":
        listed = [measures] if isinstance(measures, str) else measures
        return [self.comparison(one) if isinstance(one, str) else one for one in listed]

    def list_inputs(self) -> Iterator[Path]:
        """List every file that the project was made from."""
        return export.list_inputs(self.store)

    def protecting_inputs(self) -> AbstractContextManager[None]:
        """Refuse, while this lasts, to write an output over anything the project was made from."""
        return protecting(self.list_inputs())

    def export(
        self,
        part: str,
        out: AnyPath,
        *,
        metadata_prefix: bool = False,
        overwrite: bool = False,
        marker: str | None = None,
    ) -> None:
        """Write a table, or a folder of outlines.

        Parameters
        ----------
        part
            The table of `cells`, `profiles`, `means`, `proteins` or `fields`, by that name; that
            of ``spots`` or ``tracks``; or ``masks`` or ``rois``.
        out
            A folder for outlines, or a file ending in .csv, .tsv, .parquet or .xlsx.
        metadata_prefix
            Write ``Metadata_protein``, ``Cells_…`` and only the kept cells, for pycytominer.
        overwrite
            Take the names of masks that plast did not write. Those are kept beside the new ones.
        marker
            Write this marker's spots, and not the protein's.

        Examples
        --------
        >>> project.export("proteins", "proteins.xlsx")
        """
        from napari_plast.io.tables.write import write_profiles, write_table

        chosen, store, path = self._choose_samples(), self.store, Path(out)
        with self.protecting_inputs():
            if part in ("masks", "rois"):
                records = store.read_records(chosen)
                export.export_masks(store, records, path, part == "rois", overwrite)
            elif part == "cells":
                export.export_cells(store, chosen, path, metadata_prefix)
            elif part == "spots":
                from napari_plast.project.markers.spot_tables import find_channel, tabulate_spots

                key = find_channel(store.require_recipe(), marker)
                write_table(tabulate_spots(store, chosen, key), path)
            elif part == "tracks":
                write_table(self.movies.stream_tracks(), path)
            elif part in ("profiles", "means"):
                write_profiles(getattr(self, part)(), path, metadata_prefix)
            elif part in ("proteins", "fields"):
                store.require_recipe()
                write_table(getattr(self, part)(), path)
            else:
                raise PlastError(f"There is no {part} to export; see help(Project.export).")

    def compare(self, measure: str, reference: str | None = None, **options: Any) -> pd.DataFrame:
        """Compare a measure between samples, with replicates as the unit of the test.

        The arguments are those of `comparison`.

        Returns
        -------
        A row per sample: ``protein``, ``cells``, ``replicates``, ``value`` (its median cell, or a
        share of its cells), ``mean``, its ``reference``, the ``average`` of its replicates and
        the ``reference_average``, the ``effect`` between those two, whether the ``effect_type`` is
        a fold or a difference, the 95% interval from ``low`` to ``high``, ``p``, ``p_adjusted``
        (Holm), the ``test``, and a ``note`` on what was matched, left out or withheld.

        Examples
        --------
        >>> project.compare("nuclear_ratio").query("effect > 2")[["protein", "condition"]]
          protein condition
        0  SIM001   treated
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
            One of `list_measures`, such as ``nuclear_ratio``. For movies, add ``:peak``,
            ``:trough``, ``:mean``, ``:time_to_peak`` or ``:responds`` to sum up each cell's trace.
        reference
            A condition, a protein or a sample; by default the one named like a control.
        options
            The ``proteins`` to keep; the ``marker`` that is meant, if there are several; whether
            the test is ``paired``; and which cells count:
            ``budded``, ``min_area``, ``max_area``, ``expressing`` and ``min_brightness``. A
            response is a change from the first ``baseline`` frames, by default one.

        Examples
        --------
        >>> len(project.comparison("spots", proteins=["SIM003"], budded=True).replicates)
        6
        """
        from napari_plast.project.conditions.comparing import compare_measure
        from napari_plast.project.markers.answers import describe_marker_measure
        from napari_plast.project.markers.measures import name_column
        from napari_plast.project.movies.summaries import compare_summary

        recipe, summary = self.store.require_recipe(), None
        if ":" in measure and measure not in recipe.features.columns:
            measure, _, summary = measure.rpartition(":")
        measure = name_column(recipe, measure, options.pop("marker", None))
        if summary is not None:
            found = compare_summary(self, measure, summary, reference, **options)
            return replace(found, options=options)
        found = compare_measure(self, measure, reference, **options)
        samples = list(map(Sample, found.table["protein"], found.table["condition"]))
        said = describe_marker_measure(self.store, samples, found.measure.name)
        found.table.attrs["notes"] = (*said, *found.table.attrs["notes"])
        return replace(found, options=options)

    def list_measures(self) -> "list[Measure]":
        """List what `compare` can measure here: the plain measures first, then every feature.

        Examples
        --------
        >>> [measure.name for measure in project.list_measures()[:3]]
        ['nuclear_ratio', 'periphery_ratio', 'bud_ratio']
        """
        from napari_plast.project.conditions.comparing import list_measures

        return list_measures(self)

    def changes(self, before: str, after: str, **options: Any) -> pd.DataFrame:
        """Rank the proteins by how much their pattern changed between two conditions.

        Parameters
        ----------
        options
            ``cutoff``, the least effect that is called a relocalization.

        Returns
        -------
        A row per protein: ``rank``, ``protein``, ``call`` (``relocalized`` or empty), its
        compartments ``from`` and ``to``, the ``effect`` in SDs between its cells, ``score``, ``p``
        and ``fdr`` where there are replicates, the ``feature`` that moved most, the fold change in
        ``abundance`` and its ``abundance_call``, the ``reason`` for a missing score or call, and a
        ``note`` on what was matched or left out.

        Examples
        --------
        >>> project.changes("untreated", "treated").loc[0, ["protein", "from", "to"]].tolist()
        ['SIM001', 'cytoplasm', 'nucleus']
        """
        from napari_plast.project.studies import find_changes

        return find_changes(self.in_condition(before), self.in_condition(after), **options)

    def clusters(self, count: int = 20, **options: Any) -> "Clustering":
        """Divide the samples into about ``count`` clusters, named after their compartments.

        Parameters
        ----------
        options
            ``method`` (``affinity`` or ``ward``), and another ``catalog`` to name them by.

        Examples
        --------
        >>> "mitochondrion" in plate.clusters(12).clusters["name"].tolist()
        True
        """
        from napari_plast.project.studies import find_clusters

        return find_clusters(self, count, **options)

    def enrich(self, terms: AnyPath, clusters: int | None = None, **options: Any) -> pd.DataFrame:
        """Test the compartments, or about that many ``clusters``, for GO terms or other categories.

        Parameters
        ----------
        terms
            A catalog, such as go_slim_mapping.tab.
        options
            The GO ``aspect``, another ``catalog``, and the ``threshold`` of assignment.

        Returns
        -------
        A row per ``group`` and ``term``: ``overlap``, ``group_size``, ``term_size``, ``fold``,
        ``p``, ``p_adjusted`` (Benjamini–Hochberg) and the ``proteins``. For compartments, also
        whether the ``members`` are known or new, and whether the term is ``shared`` by both.
        """
        from napari_plast.project.studies import enrich

        return enrich(self, terms, clusters, **options)

    def pairs(self, *files: AnyPath, **options: Any) -> "PairStudy":
        """Compare the pairs of proteins in some files with random pairs.

        Parameters
        ----------
        options
            As `studies.study_pairs` takes them.
        """
        from napari_plast.project.studies import study_pairs

        return study_pairs(self, files, **options)

    def complexes(self, catalog: AnyPath, **options: Any) -> pd.DataFrame:
        """Measure how well a few subunits of each complex in a catalog find the rest.

        Parameters
        ----------
        options
            As `studies.search_complexes` takes them.

        Returns
        -------
        ``complex``, its number of ``subunits``, ``query_size``, ``method``, and the mean
        ``precision``, ``recall`` and ``f1`` of the searches.
        """
        from napari_plast.project.studies import search_complexes

        return search_complexes([self], catalog, **options)

    def count_compartments(self, catalog: CatalogSource | None = None) -> pd.DataFrame:
        """Count the compartments of each protein that the catalog lists.

        Returns
        -------
        ``protein``, and how many are ``assigned`` to it and ``annotated`` in the catalog.
        """
        from napari_plast.project.studies import count_compartments

        return count_compartments(self, catalog)

    def predictions(self) -> pd.DataFrame:
        """Give the last classification; no rows if its profiles or labels have changed since.

        Returns
        -------
        ``protein``, ``label``, ``predicted``, ``confidence`` and ``held_out``: see
        `Classification`.
        """
        return read_predictions(self.store.database, self.store.annotations)

    def add_predictions(self, ranking: pd.DataFrame) -> pd.DataFrame:
        """Add each sample's ``predicted`` class and ``confidence``, if it has been classified."""
        return reviewing.add_predictions(self.store, ranking)

    def unreviewed(self) -> pd.DataFrame:
        """List the labels that the classifier contradicts, and on which you have not decided.

        Returns
        -------
        ``protein``, its ``label``, the ``predicted`` class and the ``confidence``, surest first.
        """
        return reviewing.list_unreviewed(self.store)
