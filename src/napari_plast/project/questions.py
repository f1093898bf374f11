"""The documented questions of an experiment: where a protein is, and whether it moved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from napari_plast.model import Sample
from napari_plast.project.arguments import CatalogSource, ComparisonOptions, list_given
from napari_plast.project.searches import Searches
from napari_plast.project.tables import Tables

if TYPE_CHECKING:
    from napari_plast.analysis.comparison import Comparison, Measure
    from napari_plast.parallel.workers import Progress
    from napari_plast.patterns.calling import Location
    from napari_plast.project.search.locating import Locations


class Questions(Tables, Searches):
    """All of `Project` that only reads, which is what its figures and report need."""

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
        from napari_plast.project.pipeline.measure import ignore_progress
        from napari_plast.project.search.locating import locate_project

        self._apply_pending_corrections()
        chosen = self.list_samples(*proteins)
        with Workers(workers) as team:
            return locate_project(self.store, chosen, team, progress or ignore_progress)

    def compare(
        self, measure: str, reference: str | None = None, **options: Unpack[ComparisonOptions]
    ) -> pd.DataFrame:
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
        self, measure: str, reference: str | None = None, **options: Unpack[ComparisonOptions]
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
            See `ComparisonOptions`.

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
        # An imported feature may have a colon in its own name.
        if ":" in measure and measure not in recipe.features.columns:
            measure, _, summary = measure.rpartition(":")
        rest: dict[str, Any] = dict(options)
        measure = name_column(recipe, measure, rest.pop("marker", None))
        baseline = rest.pop("baseline", 1)
        rest["proteins"] = list_given(rest.get("proteins", ()))
        if summary is not None:
            found = compare_summary(self, measure, summary, reference, baseline, **rest)
            return replace(found, options=options)
        found = compare_measure(self, measure, reference, **rest)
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

    def changes(self, before: str, after: str, *, cutoff: float | None = None) -> pd.DataFrame:
        """Rank the proteins by how much their pattern changed between two conditions.

        Parameters
        ----------
        cutoff
            The least effect that is called a relocalization; by default 0.5.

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

        return find_changes(self.in_condition(before), self.in_condition(after), cutoff)

    def methods(
        self,
        catalog: CatalogSource | None = None,
        *,
        measures: "Sequence[str | Comparison]" = (),
        analyses: Sequence[str] = (),
    ) -> str:
        """Give a paragraph for a Methods section, from what the last run did to the images.

        It goes on to the results that you name. If you name none, it defines the calls and the
        measures that a `report` gives for each sample, and describes no test.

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
            shown = contents.choose_contents(
                self, self._compare_all(measures), list_given(analyses)
            )
        else:
            shown = contents.choose_report_contents(self, queries.can_score, changes=False)
        return write_methods(self, queries, shown)

    def _compare_all(self, measures: "Sequence[str | Comparison]") -> "list[Comparison]":
        return [
            self.comparison(one) if isinstance(one, str) else one for one in list_given(measures)
        ]
