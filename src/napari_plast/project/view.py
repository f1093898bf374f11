"""A project's results, to be read. The analyses are given this, and not the `Project`."""

import copy
from pathlib import Path
from typing import Self

from napari_plast.annotations.catalog import Catalog
from napari_plast.errors import PlastError, Remedy
from napari_plast.model import PROJECT_FILE, Sample
from napari_plast.project import pixel_sizes
from napari_plast.project.arguments import AnyPath, CatalogSource, load_catalog
from napari_plast.project.corrections import correcting
from napari_plast.project.pipeline import refresh
from napari_plast.project.search import samples
from napari_plast.project.search.queries import Queries
from napari_plast.project.store.format_1_corrections import adopt_old_corrections
from napari_plast.project.store.store import Store
from napari_plast.project.teaching.leaving_out import update_left_out
from napari_plast.project.teaching.lesson import Lesson
from napari_plast.settings import MapSettings, Settings


class ProjectView:
    """What a project holds, in all its conditions or in one."""

    def __init__(self, path: AnyPath) -> None:
        """Open a project. One of an earlier format is brought up to date."""
        if not (Path(path) / PROJECT_FILE).is_file():
            raise PlastError(
                f"{path} is not a project; make one with {Remedy.RUN} or {Remedy.IMPORT}."
            )
        self.store = Store(Path(path))
        self.path = self.store.folder.path
        self.condition: str | None = None
        adopt_old_corrections(self.store)
        self.lesson = Lesson(self.store)
        self._left_out_notes: tuple[str, ...] = ()
        self._pending_notes: list[str] | None = None
        self._queries: tuple[tuple[object, ...], Queries] | None = None

    @property
    def sources(self) -> list[Path]:
        """The folders of images and the manifests; none for a project imported from a table."""
        return list(dict.fromkeys(images.path for images in self.store.folder.image_folders))

    @property
    def settings(self) -> Settings:
        """The settings that the next run will use, with the options of the first of `sources`."""
        return self.store.folder.settings

    @property
    def catalog(self) -> Catalog:
        """The catalog, with the user's markers and accepted reviews. It may be empty."""
        return self.store.annotations.read_catalog()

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

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know before trusting the results."""
        self._apply_pending_corrections()
        store, notes = self.store, [*(self._pending_notes or ()), *self._left_out_notes]
        if (store.database.read_fact("running") or not store.is_finished) and store.profiles.read():
            notes.append("The last run has not finished; these results are from the one before.")
        return (
            *notes,
            *refresh.describe_awaiting(store),
            *correcting.describe_problems(store),
            *pixel_sizes.describe_lost_pixel_sizes(store),
        )

    @property
    def has_profiles(self) -> bool:
        """Whether a run has ended and kept any cells."""
        return self.store.profiles.read() is not None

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
            queries = Queries(chosen, *state[1:], self.list_samples)
            # After an edit only the fit is new, so much of what was prepared still holds.
            if held and held[0][1:] == state[1:]:
                queries.take_over(held[1])
            held = self._queries = state, queries
        return held[1]

    def _apply_pending_corrections(self) -> None:
        """Bring the results up to date with corrections and taught classes, before a question.

        A window that was killed may have saved a correction and not measured it.
        """
        if self._pending_notes is None:
            self._pending_notes = refresh.apply_pending_corrections(self.store)
        self._left_out_notes = update_left_out(self.lesson)

    def _choose_samples(self, *proteins: str) -> list[Sample] | None:
        """As `list_samples`, but None where all are meant, which the store reads faster."""
        self._apply_pending_corrections()
        return self.list_samples(*proteins) if proteins or self.condition is not None else None
