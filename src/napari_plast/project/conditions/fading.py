"""Telling whether a protein faded between two conditions that were measured as whole fields.

Their features drift as the signal sinks into the noise, and no cells show by how much.
"""

import numpy as np

from napari_plast.analysis.changes import measure_fading
from napari_plast.errors import PlastError
from napari_plast.features.natural_set import remove_noise_floor
from napari_plast.io.screen.names.naming import spread
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.view import ProjectView
from napari_plast.quantiles import find_quantile

# A clear signal fades this far when it falls to 7 SDs of the noise, and a faint one by a fifth.
_MOST_FADING = 0.2
_MOST_FIELDS = 4


def suspect_fading(before: ProjectView, after: ProjectView, first: str, second: str) -> str:
    """Say why fading may be all that changed in a protein, by its name in each; else nothing."""
    try:
        fading = _measure_sample(after, second) - _measure_sample(before, first)
    except PlastError:
        return "its images are needed to rule out fading"
    if abs(fading) <= _MOST_FADING:
        return ""
    return f"fainter {'after' if fading > 0 else 'before'}, which could explain it"


def _measure_sample(project: ProjectView, protein: str) -> float:
    from napari_plast.imaging.filters import blur

    store = project.store
    records = store.read_records([one for one in project.list_samples() if one.protein == protein])
    counts, levels, noises = store.results.count_kept(records), [], []
    for record in spread([one for one in records if counts.get(one.result)], _MOST_FIELDS):
        field = view_field(store, record.id).prepared
        # The light of the brightest cells, wherever in them it is.
        levels.append(find_quantile(blur(field.corrected.signal, field.diameter / 2), 0.99))
        noises.append(field.noise)
    level = np.median(remove_noise_floor(np.array(levels), np.array(noises)))
    return measure_fading(float(level), float(np.median(noises))) if level > 0 else 0.0
