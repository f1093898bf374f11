"""What `Project.markers` and `Project.spots` give."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.model import name_marker
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.project.conditions.unlike import note_unlike
from napari_plast.project.markers import answers, pixels, spot_tables
from napari_plast.project.markers.measures import find_marker, list_markers, require_markers
from napari_plast.project.view import ProjectView

if TYPE_CHECKING:
    from napari_plast.imaging.outlines import Outlines
    from napari_plast.project.pipeline.field import FieldView

ChangeSettings = Callable[[str, dict[str, Any]], None]
"""Changes some settings of a section, and measures again whatever that makes stale."""


class Correctable(Protocol):
    """The part of `Project` that corrects a field."""

    def view_field(self, field: str) -> "FieldView": ...

    def correct(self, field: str, outlines: "Outlines | None") -> None: ...


class Markers:
    """A project's second colours. Where there is only one, it needs no name.

    Examples
    --------
    >>> marked = Project("marked")
    >>> marked.markers.answers("SIM001")["answer"].item()
    'on the marker'
    """

    def __init__(self, project: ProjectView, change: ChangeSettings) -> None:
        self._project, self._change = project, change

    @property
    def names(self) -> list[str]:
        """The markers that were measured."""
        return list(map(name_marker, list_markers(self._project.store.require_recipe())))

    def answers(self, *proteins: str, marker: str | None = None) -> pd.DataFrame:
        """Say whether some proteins or samples, or all, are on one marker or on each.

        Returns
        -------
        A row per sample and ``marker``: ``protein``, the marker's ``compartment`` if known, the
        ``answer``, the number of ``cells`` that show both, and their median ``colocalization``,
        ``marker_enrichment``, ``marker_share``, ``pearson``, ``manders_tm1`` and ``manders_tm2``.
        """
        project, recipe = self._project, self._project.queries().fit.recipe
        keys = require_markers(recipe) if marker is None else [find_marker(recipe, marker)]
        table = answers.tabulate_answers(project.store, project.list_samples(*proteins), keys)
        said = answers.word_answers(table)
        table.attrs["notes"] = (*said, *table.attrs["notes"], *project.store.movies.notes)
        return table if project.conditions else table.drop(columns="condition")

    def set_compartment(self, compartment: str, marker: str | None = None) -> None:
        """Say which compartment a marker shows, so that it can settle `Project.locate`'s doubts.

        With an empty one, it settles none, whatever its name.
        """
        known = {name.casefold(): name for name in ("", *COMPARTMENTS)}
        if (folded := compartment.strip().casefold()) not in known:
            raise PlastError(
                f"There is no compartment {compartment}; choose among {', '.join(COMPARTMENTS)}."
            )
        shows = {**self._project.settings.markers.shows, self._name(marker): known[folded]}
        self._change("markers", {"shows": shows})

    def measure_bleed_through(
        self,
        protein_only: str | None = None,
        marker_only: str | None = None,
        marker: str | None = None,
    ) -> dict[str, dict[str, float]]:
        """Give the settings of the section ``markers`` that `correct_bleed_through` would make."""
        project, name = self._project, self._name(marker)
        key, settings = find_marker(project.queries().fit.recipe, name), project.settings.markers
        controls = {"into_marker": protein_only, "into_signal": marker_only}
        return {
            way: {
                **getattr(settings, way),
                name: answers.measure_leak(
                    project.store, project.list_samples(control), key, way == "into_marker"
                ),
            }
            for way, control in controls.items()
            if control is not None
        }

    def correct_bleed_through(
        self,
        protein_only: str | None = None,
        marker_only: str | None = None,
        marker: str | None = None,
    ) -> tuple[float, float]:
        """Measure bleed-through in single-colour controls, and remove it from marker measures.

        Parameters
        ----------
        protein_only, marker_only
            Samples of the project with only that colour, imaged in both channels as the others.

        Returns
        -------
        The share of the protein's light in the marker's channel, and the other way round.
        """
        self._change("markers", self.measure_bleed_through(protein_only, marker_only, marker))
        return self._project.settings.markers.get_leaks(self._name(marker))

    def _name(self, marker: str | None) -> str:
        return name_marker(find_marker(self._project.store.require_recipe(), marker))


class Spots:
    """A project's spots: the protein's, or with ``marker`` that one's.

    Examples
    --------
    >>> Project("marked").spots.counts("SIM001")["spots"].item() > 2
    True
    """

    def __init__(self, project: ProjectView, fields: Correctable, change: ChangeSettings) -> None:
        self._project, self._fields, self._change = project, fields, change

    def table(self, *proteins: str, marker: str | None = None) -> pd.DataFrame:
        """List the spots in the kept cells of some proteins or samples, or of all.

        Returns
        -------
        A row per spot: ``protein``, ``field``, ``channel``, ``cell``; its centre ``x``, ``y`` and
        ``z``, in the signal's pixels and planes from 0; its ``size``, the width in pixels at half
        its height; its ``intensity`` above its surroundings, summed in its plane; and whether it
        was added ``by_hand``.
        """
        key, project = self._find(marker), self._project
        return spot_tables.tabulate_spots(project.store, project.list_samples(*proteins), key)

    def counts(self, *proteins: str, marker: str | None = None) -> pd.DataFrame:
        """Count each sample's cells by their number of spots.

        Returns
        -------
        A row per sample: ``protein``, ``cells``, their mean number of ``spots``, and the shares of
        them with ``no_spot``, ``one_spot``, ``two_spots`` and ``more_spots``. With conditions, a
        ``note`` says if its images are too unlike its reference's for the two to be compared.
        """
        return count_spots(self._project, self._find(marker), *proteins)

    def tune(self, **settings: Any) -> None:
        """Change the ``size``, the ``threshold`` or ``in_depth``, and count all spots again."""
        self._change("spots", settings)

    def toggle(self, field: str, *, x: float, y: float, marker: str | None = None) -> None:
        """Remove the spot at a place, or else add one. `Project.restore` takes that back."""
        key, view = self._find(marker), self._fields.view_field(field)
        settings = view.recipe.settings.spots
        channel = pixels.read_spot_channel(view, key, settings.in_depth)
        self._fields.correct(field, pixels.click_spot(view, channel, settings, y, x))

    def _find(self, marker: str | None) -> str:
        return spot_tables.find_channel(self._project.queries().fit.recipe, marker)


def count_spots(project: ProjectView, key: str, *proteins: str) -> pd.DataFrame:
    """Give `Spots.counts` of one channel. Figures use this, since they may only read a project."""
    table = spot_tables.count_spots(project.store, project.list_samples(*proteins), key)
    table = note_unlike(project, table, key)
    return table if project.conditions else table.drop(columns="condition")
