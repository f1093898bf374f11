"""Changes in projects whose fields were measured whole.

A field's features follow its brightness and how crowded it is, and have no spread between cells to
judge a change by. So yeast is found in the images again; of other cells, fading and a loss of
focus are ruled out.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.analysis.changes import SampleSummary, measure_fading, summarise_sample
from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.replicates import name_replicates
from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.features.patterns import PROBABILITIES
from napari_plast.imaging.degradation import Degradation
from napari_plast.io.screen.names.naming import spread
from napari_plast.model import Sample
from napari_plast.parallel.workers import Workers
from napari_plast.patterns.calling import NoCall
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.profiles.cells import ProteinCells
from napari_plast.project.conditions.matching import Side, doubt_whole_focus
from napari_plast.project.conditions.remeasuring import Remeasurer
from napari_plast.project.pipeline.measure import ignore_progress
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.pixel_sizes import read_pixel_sizes
from napari_plast.project.search.locating import locate_project
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store
from napari_plast.project.view import ProjectView
from napari_plast.quantiles import find_quantile

FEATURES = list(PROBABILITIES[: len(COMPARTMENTS)])
FROM_SIGNAL = (
    "The cells were found in the signal, and are compared by their probabilities of compartments."
)
FROM_FIELDS = "Whole fields are compared, so a protein that sinks into the noise gets no call."

# Finding cells in more fields than this would take minutes at every question.
_MOST_FIELDS_TO_READ = 600
_DIM = (NoCall.UNTAGGED, NoCall.FAINT, NoCall.AUTOFLUORESCENCE)
_SAME_PIXELS = 1.03
# In the units of `measure_fading`. A clear signal has faded this far when it has fallen to 7 SDs
# of the noise, and a faint one when it has lost a fifth.
_MOST_FADING = 0.2
_MOST_FIELDS = 4
# In thirtieths of a cell. Yeast that the network finds blurred by so much more are out of focus,
# and each such unit moves their `FEATURES` by up to an SD between cells.
_OTHER_BLUR = 0.4
# The `Footing.blur` of a field that shows no detail beyond its noise.
_NO_DETAIL = 5.5
# In SDs between fields: what focus may explain where the images are away.
_UNCHECKED = 3.0


@dataclass(frozen=True, eq=False)
class FoundCells:
    """A condition's yeast, summarised by the `FEATURES`, and the built-in reference's calls.

    ``blurs`` is how far out of focus it finds each protein's cells, in thirtieths of a cell.
    """

    summaries: dict[str, SampleSummary | None]
    calls: dict[str, str]
    blurs: dict[str, float]
    notes: tuple[str, ...]


def find_cells(*projects: ProjectView) -> list[FoundCells]:
    """Give none if the images are too many or away, or most samples show no budding yeast."""
    places = [
        pd.DataFrame(map(vars, one.store.read_records(one.list_samples()))) for one in projects
    ]
    if sum(map(len, places)) <= _MOST_FIELDS_TO_READ:
        with suppress(PlastError):
            found = list(map(_read_signal, projects, places))
            # A treatment may put out every signal, so one condition that shows yeast is enough.
            if any(
                2 * sum(map(bool, one.summaries.values())) >= len(one.summaries) for one in found
            ):
                return found
    return []


def doubt_scales(*sides: tuple[ProjectView, Sample]) -> tuple[Doubt, ...]:
    """Bar the comparison of samples, each in its project, whose pixels differ in size."""
    sizes = [
        size.microns
        for project, sample in sides
        for size in read_pixel_sizes(project.store, project.store.read_records([sample])).values()
    ]
    if sizes and max(sizes) > _SAME_PIXELS * min(sizes):
        return (Doubt.barring("their pixels differ in size, and only outlined cells are matched"),)
    return ()


def doubt_focus(
    sides: Sequence[tuple[ProjectView, Sample]],
    columns: Sequence[str],
    derive: Callable[[Matrix], Matrix] = np.asarray,
) -> tuple[Doubt, ...]:
    """Give what another focus could do to two samples' features, or to what is derived of them."""
    try:
        return tuple(doubt_whole_focus([_read_side(*side, columns, derive) for side in sides]))
    except PlastError:
        return (Doubt("their focus cannot be checked without the images", spreads=_UNCHECKED),)


def doubt_blur(before: float, after: float) -> tuple[Doubt, ...]:
    """Give the doubt of the `FEATURES` of yeast, by two of `FoundCells.blurs`."""
    change = abs(after - before)
    return (Doubt("focus differs", spreads=change),) if change >= _OTHER_BLUR else ()


def suspect_fading(before: ProjectView, after: ProjectView, first: str, second: str) -> str:
    """Say why fading may be all that changed in a protein, by its name in each; else nothing."""
    try:
        fading = _measure_sample(after, second) - _measure_sample(before, first)
    except PlastError:
        return "its images are needed to rule out fading"
    if abs(fading) <= _MOST_FADING:
        return ""
    return f"fainter {'after' if fading > 0 else 'before'}, which could explain this"


def _read_signal(project: ProjectView, places: pd.DataFrame) -> FoundCells:
    with Workers(1) as workers:
        located = locate_project(project.store, project.list_samples(), workers, ignore_progress)
    replicate_of = dict(zip(places["id"], name_replicates(places), strict=True))
    found = FoundCells(dict.fromkeys(one.protein for one in located.samples), {}, {}, located.notes)
    for (protein, _), location in located.samples.items():
        found.calls[protein] = location.call
        if len(table := location.cells):
            cells = ProteinCells(
                protein,
                # Square roots vary about equally, whether a probability is small or large.
                np.sqrt(table[list(COMPARTMENTS)].to_numpy(float)),
                replicates=np.array([replicate_of[field] for field in table["field"]]),
                brightness=table["brightness"].to_numpy(),
                noise=table["noise"].to_numpy(),
            )
            found.blurs[protein] = 30 * float(table["blur"].median())
            found.summaries[protein] = summarise_sample(cells, location.reason in _DIM)
    return found


def _choose_fields(store: Store, samples: Sequence[Sample]) -> list[FieldRecord]:
    records = store.results.take_first_frames(store.read_records(samples))
    counts = store.results.count_kept(records)
    return list(spread([one for one in records if counts.get(one.result)], _MOST_FIELDS))


def _read_side(
    project: ProjectView, sample: Sample, columns: Sequence[str], derive: Callable[[Matrix], Matrix]
) -> Side:
    """Describe a few of a sample's fields, each as a single cell."""
    remeasurer = Remeasurer(project.store)
    records = {one.id: one for one in _choose_fields(project.store, [sample])}

    def remeasure(name: str, how: Degradation) -> tuple[dict[str, Any], Any, Matrix]:
        found = remeasurer.measure(records[name], how, columns)
        about = found.footing.model_dump(include={"level", "cell_noise", "medium_noise"})
        sizes = {"blur": found.footing.blur or _NO_DETAIL, "diameter": found.diameter}
        return about | sizes, found.ids, derive(found.values)

    plans = [Degradation()] * len(records)
    about, ids, values = zip(*map(remeasure, records, plans), strict=True)
    fields = {name: np.array([one[name] for one in about], float) for name in about[0]}
    owner = np.arange(len(records))
    return Side([*records], fields, plans, owner, np.hstack(ids), np.vstack(values), remeasure)


def _measure_sample(project: ProjectView, protein: str) -> float:
    from napari_plast.imaging.filters import blur

    store, levels, noises = project.store, [], []
    samples = [one for one in project.list_samples() if one.protein == protein]
    for record in _choose_fields(store, samples):
        field = view_field(store, record.id).prepared
        # The light of the brightest cells, wherever in them it is.
        levels.append(find_quantile(blur(field.corrected.signal, field.diameter / 2), 0.99))
        noises.append(field.noise)
    level = np.median(remove_noise_floor(np.array(levels), np.array(noises)))
    return measure_fading(float(level), float(np.median(noises))) if level > 0 else 0.0
