"""Tables for the report and figures: what was measured and dropped, and with which settings."""

from collections import Counter
from collections.abc import Iterator, Sequence

import pandas as pd

from napari_plast.analysis.comparison import Measure
from napari_plast.analysis.markers import Answer
from napari_plast.model import Sample
from napari_plast.phrases import count, list_some
from napari_plast.project.cell_table import add_populations, leave_out_dark, note_dark
from napari_plast.project.conditions.comparing import read_values
from napari_plast.project.conditions.dropped_cells import describe_losses
from napari_plast.project.markers.answers import call_named, tabulate_answers
from napari_plast.project.markers.measures import list_markers
from napari_plast.project.outputs.image_methods import count_dropped, word_dropped
from napari_plast.project.outputs.summary import read_input_report
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.project.view import ProjectView
from napari_plast.settings import Settings
from napari_plast.settings.imaging import name_organism

_HEADINGS = {"has_spots": "cells with foci", "spots": "foci per cell (mean)"}
_MOST_LISTED = 200


def tabulate_measures(
    project: ProjectView, queries: Queries, measures: Sequence[Measure], names: Sequence[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Give the named profiles' average cell in each measure, with no test; and notes."""
    if not measures:
        return pd.DataFrame(), []
    samples = {queries.fit.samples[name]: name for name in names}
    table = pd.DataFrame({"sample": map(queries.display_name, names)}, names)
    for measure in measures:
        cells, dark = leave_out_dark(add_populations(read_values(project, measure, samples)))
        values = cells.groupby(["protein", "condition"])["value"].agg(measure.average).dropna()
        values.index = pd.Index([samples[Sample(*one)] for one in values.index.tolist()])
        # A dim sample's values are its autofluorescence, unless its dark cells were left out.
        dim = set(queries.fit.dim) - {samples[sample] for sample in dark}
        values = values.drop(list(dim), errors="ignore")
        heading = _HEADINGS.get(measure.name, f"{measure.label} (median)")
        table[heading] = values.map("{:.0%}".format) if measure.kind == "share" else values
    notes = ["A dim sample has no values."] if dim & set(names) else []
    answers = tabulate_answers(project.store, samples, list_markers(queries.fit.recipe))
    for (marker, compartment), rows in answers.groupby(["marker", "compartment"]):
        said = rows["answer"].replace(Answer.NONE, "too few cells show both")
        said.index = pd.Index(map(samples.get, map(Sample, rows["protein"], rows["condition"])))
        table[f"on {call_named(str(marker), str(compartment))}?"] = said
    return table, [*notes, *note_dark(dark), *answers.attrs["notes"]]


def describe_quality(project: ProjectView, queries: Queries) -> tuple[pd.DataFrame, list[str]]:
    """Give each sample's fields and cells, and what a reader should know of those left out."""
    recipe, status = queries.fit.recipe, project.store.read_status()
    if recipe.features.is_imported:
        return pd.DataFrame(), ["The measurements came as a table, so no image was checked."]
    if project.condition is not None:
        status = status[status["condition"] == project.condition]
    is_good = status["done"] & (status["error"] == "")
    good, rows = status[is_good], []
    for name, own in good.groupby(pd.Series(name_samples(good), good.index, str)):
        rows.append(
            (name, len(own), own["cells"].sum(), word_dropped(count_dropped(own)) or "none")
        )
    table = pd.DataFrame(rows, columns=["sample", "fields", "cells kept", "cells excluded"])
    lines = [f"{len(good):,} of {count(len(status), 'field')} could be measured."]
    if not is_good.all():
        lines.append(f"Not measured: {list_some(status['field'][~is_good], 10)}.")
    if incomplete := read_input_report(project.store).incomplete:
        lines.append(f"{count(len(incomplete), 'more field')} lacked a channel or a name.")
    if recipe.has_cells:
        is_stated = recipe.settings.segmentation.organism != "auto"
        why = "" if is_stated else ", which is what they looked like to the program"
        lines.append(f"The cells were analysed as {name_organism(recipe.organism)}{why}.")
        lines += describe_losses(good)
    else:
        lines.append("Fields were measured whole, with no outlines of cells.")
    if lost := sorted(set(table["sample"][table["cells kept"] == 0])):
        lines.append(f"No cell was kept of {list_some(lost, 10)}.")
    for folder in recipe.folders.values():
        lines += [*folder.calibration.notes, *folder.calibration.marker_notes]
    notes = Counter(note for listed in good["notes"] for note in listed)
    lines += [f"In {count(number, 'field')}: {note}" for note, number in notes.most_common(5)]
    lines += [*project.store.movies.notes, *project.notes]
    is_listed = recipe.has_cells and len(table) <= _MOST_LISTED
    return table if is_listed else pd.DataFrame(), lines


def tabulate_settings(project: ProjectView, queries: Queries) -> pd.DataFrame:
    """Give a row for each setting, with a column for each folder of images if they differ."""
    recipe = queries.fit.recipe
    used = {
        record.folder
        for record in project.store.read_records()
        if project.condition in (None, record.condition)
    }
    folders = [
        (one.title, recipe.folders[one.number].settings)
        for one in project.store.folder.image_folders
        if one.number in used and one.number in recipe.folders
    ] or [("", recipe.settings)]
    columns = [dict(_list_settings(settings, queries)) for _, settings in folders]
    titles = [title for title, _ in folders]
    if all(column == columns[0] for column in columns):
        columns, titles = columns[:1], ["value"]
    rows = [(*key, *(column[key] for column in columns)) for key in columns[0]]
    return pd.DataFrame(rows, columns=["step", "setting", *titles], dtype=object)


def _list_settings(
    settings: Settings, queries: Queries
) -> Iterator[tuple[tuple[str, str], object]]:
    recipe = queries.fit.recipe
    steps = dict(settings) | {"map": queries.settings}
    unused = {
        "input",
        *(() if queries.can_score else ["map"]),
        *(() if recipe.markers else ["markers"]),
    }
    for step, values in steps.items():
        if step not in unused and (step in ("profiles", "map") or not recipe.features.is_imported):
            for name, field in type(values).model_fields.items():
                value = getattr(values, name)
                if isinstance(value, dict):
                    value = "; ".join(f"{key}: {one}" for key, one in value.items())
                yield (step, field.title or name), value
