"""Marking the rows of a plain count whose images differ from their reference's. None is read."""

import numpy as np
import pandas as pd

from napari_plast.analysis import differences
from napari_plast.analysis.references import choose_references
from napari_plast.model import Sample, is_marker
from napari_plast.phrases import join_words
from napari_plast.project.cell_table import add_populations, leave_out_dark, read_cell_table
from napari_plast.project.conditions.matching import Respect
from napari_plast.project.conditions.samples import (
    ImagedSample,
    ImagedSamples,
    Shared,
    doubt_values,
    is_scale_unlike,
)
from napari_plast.project.view import ProjectView

# Cells of another class are often somewhat dimmer, so only this fold in noise marks their bar.
_OTHER_NOISE = 2.0


def note_unlike(project: ProjectView, table: pd.DataFrame, spots_of: str = "") -> pd.DataFrame:
    """Give a table of samples a ``note`` in each row that cannot be set against its reference.

    With no references it gets no such column. ``spots_of`` is the key of the channel whose spots it
    counts, if it does.
    """
    names = table.reindex(columns=Sample._fields, fill_value="").itertuples(index=False)
    rows = list(map(Sample._make, names))
    recipe, samples = project.store.require_recipe(), list(dict.fromkeys(rows))
    references = choose_references(samples, None)[0] if recipe.has_cells and rows else {}
    pairs = {one: other for one, other in references.items() if one != other and other in samples}
    if not pairs or recipe.features.is_imported:
        return table
    imaged, marker = ImagedSamples(project), spots_of if is_marker(spots_of) else None
    cells, _ = leave_out_dark(add_populations(read_cell_table(project.store, samples, [])))
    described, notes = {}, {}
    for about, own in cells.groupby(list(Sample._fields)):
        columns = {str(name): column.to_numpy() for name, column in own.items()}
        sample, values = Sample._make(about), np.zeros((len(own), 0))
        found = imaged.describe(sample, columns, values, (), reads_images=False, marker=marker)
        described[sample] = found.of_marker() if marker else found
    for one, other in pairs.items():
        if one in described and other in described:
            shared = Shared()
            if one.protein == other.protein and not marker:
                shared = imaged.find_shared(other.condition, imaged, one.condition)
            if cause := _find_cause(described[other], described[one], shared, bool(spots_of)):
                notes[one] = f"not comparable with {other.name} as counted: {cause}"
    table = table.assign(note=[notes.get(one, "") for one in rows])
    if notes:
        advice = "Some samples' images differ; a comparison puts them on an equal footing."
        table.attrs["notes"] = (*table.attrs.get("notes", ()), advice)
    return table


def _find_cause(first: ImagedSample, second: ImagedSample, shared: Shared, of_spots: bool) -> str:
    if bars := doubt_values(first, second, shared.contrast):
        return bars[0].cause
    before, after = first.side.fields, second.side.fields
    # Focus and noise cannot be compared between pixels of two sizes.
    if is_scale_unlike(first, second):
        return f"they seem to differ in {Respect.SCALE}"
    is_deeper = len({*before["is_stack"], *after["is_stack"]}) > 1 or differences.find_common_depth(
        before, after
    )
    if of_spots:
        noises = differences.find_missing_noise(before, after, of_spots=True)
    else:
        noises = differences.find_missing_noise(before, after, least=_OTHER_NOISE)
    found = {
        Respect.DEPTH: is_deeper and (of_spots or any(first.projections)),
        Respect.FOCUS: differences.find_defocus(before, after, shared.defocus).signal,
        Respect.NOISE: np.hstack([part for side in noises for part in side]).any(),
    }
    unlike = [respect.value for respect, differs in found.items() if differs]
    return f"they seem to differ in {join_words(unlike)}" if unlike else ""
