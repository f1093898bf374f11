"""The documented front of a project, for notebooks and both front ends. The work is elsewhere."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from napari_plast.annotations.catalog import Catalog
from napari_plast.annotations.names import GeneNames, read_gene_names
from napari_plast.errors import PlastError
from napari_plast.io.outputs import protecting
from napari_plast.model import PROJECT_FILE, Sample
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project.arguments import (
    AnyPath,
    CatalogSource,
    SettingsSource,
    list_paths,
    load_catalog,
    resolve_settings,
)
from napari_plast.project.corrections import correcting, pixel_sizes
from napari_plast.project.corrections.seen_fields import SeenFields
from napari_plast.project.outputs import export
from napari_plast.project.outputs.summary import summarise_project
from napari_plast.project.pipeline import refresh
from napari_plast.project.search import reviewing, samples, scoring
from napari_plast.project.search.queries import Queries
from napari_plast.project.sources import is_project, read_settings, relocate
from napari_plast.project.store.folder import Batch
from napari_plast.project.store.format_1_corrections import adopt_old_corrections
from napari_plast.project.store.predictions import read_predictions
from napari_plast.project.store.store import Store
from napari_plast.settings import InputSettings, MapSettings, Settings

if TYPE_CHECKING:
    from napari_plast.analysis.classification import Classification
    from napari_plast.analysis.comparison import Comparison, Measure
    from napari_plast.analysis.exemplars import Clustering
    from napari_plast.analysis.pairs import PairStudy
    from napari_plast.imaging.outlines import Outlines
    from napari_plast.parallel.workers import Progress
    from napari_plast.patterns.calling import Location
    from napari_plast.project.outputs.pictures import CellPicture, CellPlace
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.search.locating import Locations
    from napari_plast.report.project_figures import Figures


class Project:
    """An experiment's results, kept in a folder. `run` makes one, and ``Project(path)`` opens it.

    A sample is a protein in a condition, and has one profile. Where a method takes a protein, a
    gene's other names do too, and ``"NUP49 [rapamycin]"`` names one sample. In a project with
    conditions, tables have a column ``condition`` after ``protein``. They carry notes for the user
    in ``attrs["notes"]``. A catalog is a `Catalog`, a file or a list of files.

    Attributes
    ----------
    path
        The project's folder.
    condition
        The one condition that `in_condition` has kept; otherwise None.
    measured
        How many fields the `run` that returned this had to measure.

    Examples
    --------
    The examples use the guide's simulated projects: six strains in two conditions, and a plate.

    >>> project, plate = Project("project"), Project("plate")
    >>> project.conditions
    ['treated', 'untreated']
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
        self._seen = SeenFields(self.store)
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
        images, path
            What to read, and the project's folder, which is made if need be.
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
        progress
            Called with the name of a stage, the number done and the total.

        Examples
        --------
        >>> Project.run("untreated/manifest.csv", "project").measured  # nothing has changed
        0
        """
        from napari_plast.parallel.workers import Workers
        from napari_plast.project.pipeline.run import Request, run_screen

        source, folder = Path(images).resolve(), Path(path)
        request = Request(
            source,
            resolve_settings(read_settings(folder, source, add or replace), settings),
            condition,
            None if catalog is None else load_catalog(catalog),
            names if isinstance(names, GeneNames | None) else read_gene_names(Path(names)),
            list_paths(catalog, names),
            add,
            replace,
            [Path(dropped).resolve() for dropped in drop],
        )
        with Workers(workers, scheduler, processes) as team:
            measured = run_screen(folder, request, team, progress or _ignore)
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
        """Show how `run` would read these images, writing nothing.

        Returns
        -------
        A row per field: ``protein``, ``field``, ``plate``, ``well``, ``replicate``, and the files
        of ``signal``, ``cell``, ``nucleus`` and ``mask``. Empty columns are left out.

        Examples
        --------
        >>> Project.dry_run("untreated/images", "new-project").loc[0, "nucleus"]
        'SIM001_ver00-A-2000ms_DAPI.png'
        """
        from napari_plast.project.pipeline.previewing import tabulate_dry_run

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

        Parameters
        ----------
        protein
            The heading of the column that names the proteins.
        plate_map
            Names them by well instead.
        names, settings, condition, add, replace
            As for `run`.

        Examples
        --------
        >>> plate.export("means", "means.csv")
        >>> len(Project.import_table("means.csv", "imported").profiles())
        96
        """
        from napari_plast.project.pipeline.importing import import_table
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
        """List the proteins of one compartment yourself; with none, it is removed.

        Examples
        --------
        >>> project.set_markers("nucleus", ["SIM002"])
        >>> list(project.catalog.members)
        ['nucleus']
        """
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
        """Give the project as if it held one condition only; with None, all of them.

        Examples
        --------
        >>> project.in_condition("treated").locate("SIM001")["call"].item()
        'nucleus'
        """
        if condition is not None:
            condition = samples.require_condition(condition, self.conditions)
        self._apply_pending_corrections()
        chosen = copy.copy(self)
        chosen.condition, chosen._queries = condition, None
        return chosen

    def in_only_condition(self) -> Self:
        """Give the project for an analysis of proteins, which needs one profile of each."""
        if self.condition is not None or not (conditions := self.conditions):
            return self
        return self.in_condition(samples.require_only_condition(conditions))

    def list_samples(self, *proteins: str) -> list[Sample]:
        """List the samples that some names mean, or all, whether or not they have a profile."""
        return samples.list_samples(self.store, self.condition, proteins)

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
        """Say what the project holds, and what failed or was left out, a sentence to a line."""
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
            held = self._queries = state, Queries(chosen, *state[1:], self.list_samples)
        return held[1]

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
            return locate_project(self.store, chosen, team, progress or _ignore)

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
        A row per field: ``field``, ``protein``, ``plate``, ``well``, ``replicate``, ``done``, the
        numbers of kept ``cells`` and of ``dropped`` ones, the segmenter's ``confidence``,
        ``corrected``, the ``error`` if it failed, and ``notes``. Where any field has them, also an
        estimate of the cells ``missed``, the ``doubt`` in its outlines, and ``checked``.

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
        the ``reason`` if it was dropped; and for a kept cell, a column per feature.

        Examples
        --------
        >>> kept = project.cells("SIM001").query("reason == ''")
        >>> ratios = kept.groupby("condition")["nuclear_ratio"].median()
        """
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
        from napari_plast.project.outputs.pictures import rank_cells

        return rank_cells(self, protein)

    def typical_cells(self, protein: str, count: int) -> "list[CellPicture]":
        """Give pictures of a sample's typical cells, in the signal and from few of its fields."""
        from napari_plast.project.outputs.pictures import keep_to_few_fields, picture_cells

        return picture_cells(self.store, keep_to_few_fields(self.rank_cells(protein), count), False)

    def picture_cells(self, places: "Sequence[CellPlace]") -> "list[CellPicture]":
        """Give pictures of some of `rank_cells`, in every channel."""
        from napari_plast.project.outputs.pictures import picture_cells

        return picture_cells(self.store, places, True)

    def set_pixel_size(self, microns: float | None, *proteins: str) -> None:
        """Correct the pixel size of some samples, or of all. None goes back to the files'.

        Examples
        --------
        >>> project.set_pixel_size(0.15)
        """
        pixel_sizes.set_pixel_size(self.store, microns, self._choose_samples(*proteins))

    def methods(self, catalog: CatalogSource | None = None) -> str:
        """Give a paragraph for a Methods section, from the settings of the last run."""
        from napari_plast.project.outputs.methods import write_methods

        return write_methods(self, self.queries(catalog))

    # Writing files

    def list_inputs(self) -> Iterator[Path]:
        """List every file that the project was made from."""
        return export.list_inputs(self.store)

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
            The table of `cells`, `profiles`, `means`, `proteins` or `fields`, by that name; or
            ``masks`` or ``rois``.
        out
            A folder for outlines, or a file ending in .csv, .tsv, .parquet or .xlsx.
        metadata_prefix
            Write ``Metadata_protein``, ``Cells_…`` and only the kept cells, for pycytominer.
        overwrite
            Take the names of masks that plast did not write. Those are kept beside the new ones.

        Examples
        --------
        >>> project.export("proteins", "proteins.xlsx")
        """
        chosen = self._choose_samples()
        with self.protecting_inputs():
            export.export_part(self, part, chosen, Path(out), metadata_prefix, overwrite)

    def report(self, out: AnyPath, catalog: CatalogSource | None = None) -> None:
        """Write one HTML file to send to a colleague."""
        from napari_plast.report.page import write_report

        with self.protecting_inputs():
            write_report(self, Path(out), catalog)

    # Analyses. Their options are those of the functions that they call.

    def classify(self, labels: CatalogSource | None = None, **options: Any) -> "Classification":
        """Predict every sample's class, and keep the predictions with the project.

        Parameters
        ----------
        labels
            A catalog, whose single-label proteins are learnt from; by default the project's.
        options
            ``method``, ``repeats``, ``seed`` and ``workers``; see `classifying.classify`.

        Examples
        --------
        >>> result = plate.classify(method="linear", repeats=1)
        >>> result.table.set_index("protein").loc["SIM003", "predicted"]
        'mitochondrion'
        """
        from napari_plast.project.classifying import classify_and_keep

        return classify_and_keep(self, labels, **options)

    def compare(self, measure: str, reference: str | None = None, **options: Any) -> pd.DataFrame:
        """Compare a measure between samples, with replicates as the unit of the test.

        The arguments are those of `comparison`.

        Returns
        -------
        A row per sample: ``protein``, ``cells``, ``replicates``, ``value`` (its median cell, or a
        share of its cells), ``mean``, its ``reference``, the ``effect`` against that, whether the
        ``effect_type`` is a fold or a difference, the 95% interval from ``low`` to ``high``, ``p``,
        ``p_adjusted`` (Holm), the ``test``, and a ``note`` on what is missing or doubtful.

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
            One of `list_measures`, such as ``nuclear_ratio``.
        reference
            A condition, a protein or a sample; by default the one named like a control.
        options
            The ``proteins`` to keep; whether the test is ``paired``; and which cells count:
            ``budded``, ``min_area``, ``max_area``, ``expressing`` and ``min_brightness``.

        Examples
        --------
        >>> len(project.comparison("spots", proteins=["SIM003"], budded=True).replicates)
        6
        """
        from napari_plast.project.conditions.comparing import compare_measure

        return compare_measure(self, measure, reference, **options)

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
        ``abundance`` and its ``abundance_call``, and the ``reason`` for a missing score or call.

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

    def review(self, protein: str, accept: bool) -> None:
        """Move one of those proteins to its predicted class, or keep its label."""
        reviewing.review_label(self.store, protein, accept)

    # Outlines

    def view_field(self, field: str) -> "FieldView":
        """Give a field's images, outlines and cells as the last run made them, with corrections."""
        return self._seen.add(refresh.view_field(self.store, field))

    def correct(self, field: str, outlines: "Outlines | None") -> None:
        """Save corrected outlines, or with None go back to the automatic ones, and remeasure.

        This is refused if the field was corrected elsewhere since you last looked at it.

        Examples
        --------
        Exclude one cell:

        >>> from dataclasses import replace
        >>> field = "SIM002_ver00-A-2000ms"
        >>> view = project.view_field(field)
        >>> cell = int(view.cells.table.kept[0])
        >>> project.correct(field, replace(view.outlines, verdicts={cell: False}))
        >>> project.history(field)["step"].tolist()
        [1]
        """
        view = refresh.view_field(self.store, field)
        self._seen.require(field, view)
        self.save_outlines(view, outlines)
        self.remeasure(field)

    def save_outlines(self, view: "FieldView", outlines: "Outlines | None") -> "FieldView":
        """Save an edit of a view's outlines, and give the new view. `remeasure` must follow."""
        return self._seen.add(correcting.save_outlines(self.store, view, outlines))

    def mark_checked(self, view: "FieldView", checked: bool = True) -> "FieldView":
        """Say that a view's bodies are right, and give the new view. `remeasure` must follow."""
        return self._seen.add(correcting.mark_checked(self.store, view, checked))

    def save_step(self, view: "FieldView", step: int) -> "FieldView":
        """Save a step of a view's `history` anew, and give the view. `remeasure` must follow."""
        return self._seen.add(correcting.restore_step(self.store, view, step))

    def remeasure(self, field: str) -> None:
        """Bring a field's features, and its sample's profile, up to date with its correction."""
        refresh.remeasure(self.store, field)

    def history(self, field: str) -> pd.DataFrame:
        """List every save of a field.

        Returns
        -------
        ``step``, which `restore` takes; ``time``; and the parts that it ``changed``.
        """
        return correcting.tabulate_history(self.store, refresh.view_field(self.store, field))

    def restore(self, field: str, step: int) -> None:
        """Go back to a step of a field's `history`, as a new step. 0 is the automatic outlines."""
        self.save_step(self.view_field(field), step)
        self.remeasure(field)

    def corrections(self) -> pd.DataFrame:
        """List the corrections.

        Returns
        -------
        ``field``, ``part``, ``time``, and whether it is ``in_use`` or set aside.
        """
        return correcting.tabulate_corrections(self.store)

    def reattach(self, field: str, drawn_on: str | None = None) -> None:
        """Use a correction that was set aside on a field's present images.

        ``drawn_on`` is the field's name at the time, if it was another.
        """
        correcting.reattach(self.store, self.view_field(field), drawn_on or field)
        self.remeasure(field)

    def evaluate(self) -> pd.DataFrame:
        """Score the automatic outlines against those of the fields that you marked as checked.

        Returns
        -------
        The table of `evaluate_masks`.
        """
        from napari_plast.project.corrections.evaluating import evaluate_checked

        return evaluate_checked(self.store, self.fields())

    def _apply_pending_corrections(self) -> None:
        """A window that was killed may have saved a correction and not measured it."""
        if self._pending_notes is None:
            self._pending_notes = refresh.apply_pending_corrections(self.store)

    def _choose_samples(self, *proteins: str) -> list[Sample] | None:
        self._apply_pending_corrections()
        return self.list_samples(*proteins) if proteins or self.condition is not None else None


def _ignore(stage: str, done: int, total: int) -> None:
    """The progress of a caller that shows none."""
