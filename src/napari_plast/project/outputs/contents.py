"""Which of a project's results a reader is shown, and so which the Methods paragraph describes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import pandas as pd

from napari_plast.analysis.comparison import Comparison, Measure
from napari_plast.errors import PlastError
from napari_plast.project.conditions.comparing import list_measures
from napari_plast.project.studies import find_changes
from napari_plast.project.view import ProjectView

Analysis = Literal["calls", "changes", "profiles"]
ANALYSES: tuple[Analysis, ...] = get_args(Analysis)
FEWEST_MAPPED, MOST_DESCRIBED = 10, 200
_DESCRIBED = ("nuclear_ratio", "has_spots", "spots")


@dataclass(frozen=True, eq=False)
class Contents:
    """The results that are shown.

    Attributes
    ----------
    described, comparisons
        The measures that are given for each sample with no test, and those that were tested.
    changes
        From the reference to each other condition: the table, or why there is none.
    has_calls, has_profiles
        Whether compartments are named, and whether anything rests on profiles, as a map does.
    """

    described: Sequence[Measure] = ()
    comparisons: Sequence[Comparison] = ()
    changes: Mapping[str, pd.DataFrame | PlastError] = field(default_factory=dict)
    has_calls: bool = False
    has_profiles: bool = False

    @property
    def measures(self) -> list[Measure]:
        """The measures that are tested or described, each once."""
        every = (*(one.measure for one in self.comparisons), *self.described)
        return list({measure.name: measure for measure in every}.values())


def choose_contents(
    project: ProjectView, comparisons: Sequence[Comparison], analyses: Collection[str]
) -> Contents:
    """Give only the comparisons and analyses that the user names."""
    if unknown := sorted(set(analyses).difference(ANALYSES)):
        raise PlastError(f"There is no analysis {unknown[0]}; choose among {', '.join(ANALYSES)}.")
    queries = project.queries()
    if "calls" in analyses and not queries.fit.recipe.shows_yeast:
        raise PlastError("Compartments are called only in images of budding yeast.")
    if "changes" in analyses and not queries.fit.conditions[1:]:
        raise PlastError("Changes of pattern take several conditions.")
    changes: dict[str, pd.DataFrame | PlastError] = {}
    for after in queries.fit.conditions if "changes" in analyses else ():
        if after != queries.reference:
            try:
                pair = project.in_condition(queries.reference), project.in_condition(after)
                changes[after] = find_changes(*pair)
            except PlastError as error:
                changes[after] = error
    return Contents((), comparisons, changes, "calls" in analyses, "profiles" in analyses)


def choose_report_contents(
    project: ProjectView,
    can_score: bool,
    comparisons: Sequence[Comparison] = (),
    changes: bool | None = None,
) -> Contents:
    """Give what a report shows. A user who names measures gets no other test unasked."""
    fit = project.queries().fit
    if changes is None:
        changes = not comparisons and len(fit.conditions) > 1
    wanted = {
        "calls": fit.recipe.shows_yeast,
        "changes": changes,
        "profiles": can_score or len(fit.profiles) >= FEWEST_MAPPED,
    }
    chosen = choose_contents(project, comparisons, [name for name in wanted if wanted[name]])
    if fit.recipe.features.is_imported or len(fit.samples) > MOST_DESCRIBED:
        return chosen
    described = [
        one
        for one in list_measures(project)
        if one.name in _DESCRIBED or one.name.startswith("colocalization")
    ]
    return replace(chosen, described=described)
