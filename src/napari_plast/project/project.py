"""A project, as notebooks and both front ends use it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from napari_plast.annotations.catalog import Catalog, read_catalog
from napari_plast.annotations.names import GeneNames, read_gene_names
from napari_plast.errors import PlastError
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project import export
from napari_plast.project.pipeline import refresh as correcting
from napari_plast.project.pipeline.fit import gather_cells, update_profiles
from napari_plast.project.queries import Queries
from napari_plast.project.store.folder import ProjectFolder, is_project
from napari_plast.project.store.store import Storage
from napari_plast.project.summary import summarise_project
from napari_plast.settings import InputSettings, MapSettings, Settings
from napari_plast.settings.combining import combine_settings

if TYPE_CHECKING:
    from napari_plast.imaging.outlines import Outlines
    from napari_plast.project.pipeline.field import FieldView
    from napari_plast.project.pipeline.run import Progress

AnyPath = str | os.PathLike[str]
CatalogSource = Catalog | AnyPath | Sequence[AnyPath]
SettingsSource = Settings | Mapping[str, Any]


class Project:
    """A screen's results in a folder. Tables carry notes for the user in ``attrs["notes"]``.

    Attributes
    ----------
    notes
        What the user should know of corrections that could not be applied.
    measured
        How many fields the `run` that returned this had to measure.
    """

    def __init__(self, path: AnyPath) -> None:
        """Open a project, and apply any corrections that its results do not yet reflect."""
        self.storage = Storage(ProjectFolder(Path(path)))
        self.path = self.storage.folder.path
        self.notes = correcting.catch_up(self.storage)
        self.measured = 0
        self._queries: Queries | None = None

    @classmethod
    def run(
        cls,
        images: AnyPath,
        path: AnyPath,
        settings: SettingsSource | None = None,
        *,
        catalog: CatalogSource | None = None,
        names: AnyPath | None = None,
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
        workers, scheduler, processes
            See `Workers`.
        """
        from napari_plast.io.screen.discover import find_screen
        from napari_plast.project.pipeline.run import run_screen
        from napari_plast.project.pipeline.workers import Workers

        source, folder = Path(images).resolve(), Path(path)
        settings = _resolve_settings(read_settings(folder), settings)
        screen = find_screen(source, settings.input, settings.read)
        kept_catalog = None if catalog is None else load_catalog(catalog)
        kept_names = None if names is None else read_gene_names(Path(names))
        with Workers(workers, scheduler, processes) as team:
            # The settings are kept only once the run has accepted them.
            storage = Storage(ProjectFolder.create(folder, source, Settings()))
            if kept_catalog is not None:
                storage.catalog.write(kept_catalog)
            if kept_names is not None:
                storage.names.write(kept_names)
            measured = run_screen(storage, source, screen, settings, team, progress or _ignore)
        project = cls(folder)
        project.measured = measured
        return project

    @classmethod
    def import_table(
        cls,
        table: AnyPath,
        path: AnyPath,
        names: AnyPath | None = None,
        settings: SettingsSource | None = None,
    ) -> Self:
        """Make a project from features measured elsewhere, a row per cell or per protein."""
        from napari_plast.project.importing import import_table

        genes = GeneNames({}) if names is None else read_gene_names(Path(names))
        import_table(Path(table), Path(path), genes, _resolve_settings(Settings(), settings))
        return cls(path)

    @property
    def settings(self) -> Settings:
        """The settings that the next run will use."""
        return self.storage.folder.settings

    def summary(self) -> list[str]:
        """Say what the project holds, and what failed or was left out."""
        return [*summarise_project(self.storage), *self.notes]

    def set_catalog(self, catalog: CatalogSource) -> None:
        """Keep a catalog with the project; several files are combined."""
        self.storage.catalog.write(load_catalog(catalog))

    def set_names(self, names: AnyPath) -> None:
        """Keep gene names with the project, so that queries and catalogs may use any of them."""
        self.storage.names.write(read_gene_names(Path(names)))

    def ask(
        self, catalog: CatalogSource | None = None, settings: MapSettings | None = None
    ) -> Queries:
        """Give the latest profiles, ready for questions, with the project's catalog or another."""
        storage, held = self.storage, self._queries
        state = (
            storage.require_fit(),
            storage.names.read(),
            storage.catalog.read() if catalog is None else load_catalog(catalog),
            settings or self.settings.map,
        )
        if held is None or state != (held.fit, held.names, held.catalog, held.settings):
            held = self._queries = Queries(*state)
        return held

    def search(self, *proteins: str, top: int | None = None) -> pd.DataFrame:
        """Rank the other proteins by their mean dissimilarity to these, nearest first."""
        return self.ask().search(proteins, top)

    def add_predictions(self, ranking: pd.DataFrame) -> pd.DataFrame:
        """Add each protein's ``predicted`` class and ``confidence``, if it has been classified."""
        stored = self.storage.predictions.read()
        calls = [stored.get(protein, {}) for protein in ranking["protein"]]
        blanks = {"predicted": "", "confidence": np.nan} if stored else {}
        return ranking.assign(
            **{key: [c.get(key, blank) for c in calls] for key, blank in blanks.items()}
        )

    def map(
        self, catalog: CatalogSource | None = None, settings: MapSettings | None = None
    ) -> pd.DataFrame:
        """Score every protein against every compartment. Negative z is closer than chance."""
        return self.ask(catalog, settings).whole_map.copy()

    def search_images(
        self, images: AnyPath, inputs: InputSettings | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Rank the screen's proteins for each protein (``query``) in a folder of new images."""
        from napari_plast.project.new_images import profile_folder

        queries = self.ask()
        profiles, _, notes = profile_folder(queries.fit, Path(images), inputs or InputSettings())
        pairs = zip(profiles.proteins, profiles.vectors, strict=True)
        parts = [queries.search_vector(vector, top).assign(query=name) for name, vector in pairs]
        table = pd.concat(parts, ignore_index=True)
        table.attrs["notes"] = notes
        return table

    def map_images(
        self,
        images: AnyPath,
        inputs: InputSettings | None = None,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score the proteins in a folder of new images against every compartment."""
        from napari_plast.project.new_images import profile_folder

        queries = self.ask(catalog, settings)
        scorer = queries.scorer
        profiles, dim, notes = profile_folder(queries.fit, Path(images), inputs or InputSettings())
        table = scorer.score_vectors(profiles.vectors)
        table.insert(0, "protein", np.array(profiles.proteins, object)[table.pop("row")])
        table["assigned"] &= ~table["protein"].isin(dim)
        table.attrs["notes"] = notes
        return table

    def score_cells(self, protein: str, catalog: CatalogSource | None = None) -> pd.DataFrame:
        """Score each kept cell of a protein (``field``, ``cell``) against every compartment."""
        queries = self.ask(catalog)
        protein, features = queries.index.require(protein), queries.fit.recipe.features
        fields = next(self.storage.results.read_measured(features, [protein]), None)
        if fields is None:
            raise PlastError(f"{protein} is being measured again; wait for the run to finish.")
        cells = gather_cells(fields, features)
        table = queries.scorer.score_vectors(queries.fit.model.cell_profiles(cells), protein)
        ids = [cell for field in fields for cell in field.list_kept("cell")] or [0] * len(cells)
        table["assigned"] &= protein not in queries.fit.dim
        return table.assign(field=cells.fields[table["row"]], cell=np.array(ids)[table["row"]])

    def cell_shares(self, protein: str, catalog: CatalogSource | None = None) -> pd.DataFrame:
        """Give the share of a protein's cells whose best compartment is each compartment."""
        return count_cell_shares(self.score_cells(protein, catalog))

    def profiles(self) -> pd.DataFrame:
        """Give each protein's unit vector."""
        fit = self.storage.require_fit()
        features = fit.recipe.features
        columns = np.compress(features.profile_mask, features.columns)[fit.model.coordinates]
        table = pd.DataFrame(fit.profiles.vectors, columns=columns)
        table.insert(0, "protein", fit.profiles.proteins)
        return table

    def proteins(self) -> pd.DataFrame:
        """Give each protein's cell count, brightness, agreement, and whether it is too dim."""
        return self.storage.require_fit().trust.copy()

    def fields(self) -> pd.DataFrame:
        """Give each field's protein, place, cell count, confidence, and error if it failed."""
        status = self.storage.results.read_status()
        dropped = [sum(reasons.values()) for reasons in status["dropped"]]
        return status.assign(dropped=dropped, notes=[" ".join(notes) for notes in status["notes"]])

    def cells(self, *proteins: str) -> pd.DataFrame:
        """Give the cells of some proteins, or of all, with their features."""
        chosen = [self.ask().index.require(name) for name in proteins] or None
        return pd.concat(export.tabulate_cells(self.storage, chosen), ignore_index=True)

    def view_field(self, field: str) -> "FieldView":
        """Give a field's images, outlines and cells as the last run made them."""
        return correcting.view_field(self.storage, field, self.storage.require_recipe())

    def correct(self, field: str, outlines: "Outlines | None") -> None:
        """Save corrected outlines, or with None go back to the automatic ones, and remeasure."""
        self.storage.corrections.put(self.storage.read_field(field), outlines)
        self.remeasure(field)

    def remeasure(self, field: str) -> None:
        """Bring a field's features, and its protein's profile, up to date with its correction."""
        correcting.remeasure(self.storage, field)
        update_profiles(self.storage)


def read_settings(path: Path) -> Settings:
    """Give a project's settings, or the defaults if there is no project there yet."""
    return ProjectFolder(path).settings if is_project(path) else Settings()


def load_catalog(source: CatalogSource) -> Catalog:
    """Read one catalog file or several, unless it is read already."""
    if isinstance(source, Catalog):
        return source
    paths = [source] if isinstance(source, str | os.PathLike) else source
    return read_catalog([Path(path) for path in paths])


def _resolve_settings(base: Settings, given: SettingsSource | None) -> Settings:
    return given if isinstance(given, Settings) else combine_settings(base, given or {})


def _ignore(stage: str, done: int, total: int) -> None:
    pass
