"""`Project`: the methods that make or change one. It inherits those that only read."""

import dataclasses
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import pandas as pd

from napari_plast.annotations.names import GeneNames, read_gene_names
from napari_plast.errors import PlastError
from napari_plast.project import pixel_sizes
from napari_plast.project.arguments import (
    AnyPath,
    CatalogSource,
    SettingsSource,
    list_paths,
    load_catalog,
    resolve_settings,
)
from napari_plast.project.corrections import correcting
from napari_plast.project.corrections.seen_fields import SeenFields
from napari_plast.project.pipeline import refresh
from napari_plast.project.pipeline.cache_keys import find_first_stale
from napari_plast.project.questions import Questions
from napari_plast.project.search import reviewing
from napari_plast.project.sources import is_project, read_settings, relocate
from napari_plast.project.store.image_folders import ImageFolder
from napari_plast.project.store.store import Store
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.analysis.classification import Classification
    from napari_plast.analysis.comparison import Comparison
    from napari_plast.imaging.outlines import Outlines
    from napari_plast.parallel.workers import Progress, Workers
    from napari_plast.project.marker_groups import Markers, Spots
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.teach import Teaching
    from napari_plast.report.project_figures import Figures


class Project(Questions):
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
        super().__init__(path)
        self.measured = 0
        self._seen = SeenFields(self.store)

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
            All settings, or changes to the project's: ``{"profiles": {"method": "mean"}}``. Those
            of ``input`` and ``read``, and the diameter, are for these images alone.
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
        from napari_plast.project.pipeline.measure import ignore_progress
        from napari_plast.project.pipeline.request import Request
        from napari_plast.project.pipeline.run import run_screen

        source, folder = Path(images).resolve(), Path(path)
        request = Request(
            source,
            resolve_settings(read_settings(folder, source, add or replace, condition), settings),
            condition,
            None if catalog is None else load_catalog(catalog),
            names if isinstance(names, GeneNames | None) else read_gene_names(Path(names)),
            list_paths(catalog, names),
            add,
            replace,
            [Path(dropped).resolve() for dropped in drop],
        )
        with Workers(workers, scheduler, processes) as team:
            measured = run_screen(folder, request, team, progress or ignore_progress)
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
        from napari_plast.project.pipeline.dry_run import foresee_run

        source, folder = Path(images).resolve(), Path(path)
        chosen = resolve_settings(read_settings(folder, source, add, condition), settings)
        columns, notes = foresee_run(source, folder, chosen, condition, add)
        table = pd.DataFrame(columns)
        table.attrs["notes"] = notes
        return table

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
        from napari_plast.project.pipeline.request import Request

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
            Store(Path(path)).folder.save(settings, [ImageFolder(Path(images).resolve(), settings)])
        return cls(path)

    def save_settings(self, settings: Settings) -> None:
        """Keep settings for the next run. Those of the map apply at once."""
        self.store.require_writable()
        folders = self.store.folder.image_folders
        folders[:1] = [dataclasses.replace(first, settings=settings) for first in folders[:1]]
        self.store.folder.save(settings, folders)

    def relocate(self, images: AnyPath) -> None:
        """Say where one of `sources` has been moved to."""
        self.store.require_writable()
        relocate(self.store.folder, Path(images).resolve())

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
        """Keep gene names, and a catalog unless the project has one, in which case give a note."""
        self.set_names(names)
        if self.catalog.members:
            return [f"The project keeps its own catalog; the other one is in {catalog}."]
        self.set_catalog(catalog)
        return []

    def set_pixel_size(self, microns: float | None, *proteins: str) -> None:
        """Correct the pixel size of some samples, or of all. None goes back to the files'.

        Examples
        --------
        >>> project.set_pixel_size(0.15)
        """
        pixel_sizes.set_pixel_size(self.store, microns, self._choose_samples(*proteins))

    @property
    def figures(self) -> "Figures":
        """The panel of ``cells``, a ``comparison``, ``spots``, ``traces`` and the other plots."""
        from napari_plast.report.project_figures import Figures

        return Figures(self)

    @property
    def teaching(self) -> "Teaching":
        """Classes of cells of your own: ``sort`` or ``teach`` examples, then ``cells``."""
        from napari_plast.project.teach import Teaching

        self._apply_pending_corrections()
        return Teaching(self)

    @property
    def markers(self) -> "Markers":
        """The ``answers`` on second colours, their compartments, and bleed-through."""
        from napari_plast.project.marker_groups import Markers

        return Markers(self, self._change_settings)

    @property
    def spots(self) -> "Spots":
        """The ``table`` of spots and their ``counts``; ``tune`` and ``toggle`` change them."""
        from napari_plast.project.marker_groups import Spots

        return Spots(self, self, self._change_settings)

    def _change_settings(self, section: str, changes: dict[str, Any]) -> None:
        """Change some settings, and run again if that makes any result stale."""
        settings = resolve_settings(self.settings, {section: changes})
        if self.sources and find_first_stale(settings, self.settings):
            self.measured = self.run(self.sources[0], self.path, {section: changes}).measured
        else:
            self.save_settings(settings)

    def report(
        self,
        out: AnyPath,
        catalog: CatalogSource | None = None,
        *,
        measures: "Sequence[str | Comparison]" = (),
        changes: bool | None = None,
    ) -> None:
        """Write one HTML file to send to a colleague.

        Parameters
        ----------
        measures
            The only ones that it tests: their names, or what `comparison` gave.
        changes
            Whether it tests for changes of pattern; by default it does if no measure is named.
        """
        from napari_plast.report.page import write_report

        with self.protecting_inputs():
            write_report(self, Path(out), catalog, self._compare_all(measures), changes)

    def classify(
        self,
        labels: CatalogSource | None = None,
        *,
        method: Literal["svm", "linear"] = "svm",
        repeats: int = 10,
        seed: int = 0,
        workers: "Workers | None" = None,
        progress: "Progress | None" = None,
    ) -> "Classification":
        """Predict every sample's class, and keep the predictions with the project.

        Parameters
        ----------
        labels
            A catalog, whose single-label proteins are learnt from; by default the project's.
        method, repeats
            See `classifying.classify`.

        Examples
        --------
        >>> result = plate.classify(method="linear", repeats=1)
        >>> result.table.set_index("protein").loc["SIM003", "predicted"]
        'mitochondrion'
        """
        from napari_plast.project.classifying import classify

        result = classify(self, labels, method, repeats, seed, workers, progress)
        try:
            if labels is not None and not self.catalog.members:
                self.set_catalog(labels)
            reviewing.save_predictions(self.store, result.table)
        except PlastError as error:
            note = f"The predictions are not kept with the project. {error}"
            return dataclasses.replace(result, notes=(*result.notes, note))
        return result

    def review(self, protein: str, accept: bool) -> None:
        """Move a protein that is `unreviewed` to its predicted class, or keep its label."""
        reviewing.review_label(self.store, protein, accept)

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

    def remeasure(self, field: str, view: "FieldView | None" = None) -> None:
        """Bring a field's features, and its sample's profile, up to date with its correction.

        With the ``view`` that `save_outlines` gave, this is quicker.
        """
        refresh.remeasure(self.store, field, view)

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
