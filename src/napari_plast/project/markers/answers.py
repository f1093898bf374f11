"""Whether each sample's protein is on a marker, and how much light leaks between the channels."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from napari_plast.analysis.markers import (
    FEWEST_CELLS,
    Answer,
    answer_overlap,
    estimate_leak,
    guess_compartment,
)
from napari_plast.errors import Remedy
from napari_plast.features.marker_set import name_columns
from napari_plast.model import Role, Sample, name_marker
from napari_plast.phrases import list_some
from napari_plast.project.cell_table import (
    add_populations,
    leave_out_dark,
    note_dark,
    read_cell_table,
)
from napari_plast.project.markers.measures import find_marker_measure, list_markers
from napari_plast.project.store.store import Store

_MEDIANS = ["colocalization", "marker_enrichment", "marker_share", "pearson"]
_MEDIANS += ["manders_tm1", "manders_tm2"]
_COLUMNS = ["protein", "condition", "marker", "compartment", "answer", "cells", *_MEDIANS]
_MOST_SENTENCES = 12


def read_marker_cells(store: Store, samples: Collection[Sample] | None, key: str) -> pd.DataFrame:
    """Give the table of cells with `add_populations`, and one marker's measures by plain names."""
    columns = name_columns(key, list_markers(store.require_recipe()))
    cells = read_cell_table(store, samples, list(columns.values()))
    taken = store.results.read_acquisitions(store.read_records(samples))
    noise = {name: one.marker_noise.get(key, 0.0) for name, one in taken.items()}
    cells["marker_noise"] = cells["field"].map(noise).astype(float)
    return add_populations(cells.rename(columns={own: name for name, own in columns.items()}))


def find_compartment(store: Store, key: str) -> str:
    """Give the compartment that a marker shows, as the user said or as its name tells."""
    name = name_marker(key)
    said = {one.casefold(): shows for one, shows in store.folder.settings.markers.shows.items()}
    return said.get(name.casefold(), guess_compartment(name))


def tabulate_answers(
    store: Store, samples: Collection[Sample] | None, keys: Sequence[str]
) -> pd.DataFrame:
    """Give a row for each sample that has one of these markers; see `Markers.answers`."""
    rows, dark = [], dict[Sample, str]()
    for key in keys:
        cells, dark = leave_out_dark(read_marker_cells(store, samples, key))
        cells = cells.dropna(subset="marker_brightness")
        about = name_marker(key), find_compartment(store, key)
        for sample, own in cells.groupby(["protein", "condition"]):
            judged = own.dropna(subset="colocalization")
            answer = answer_overlap(own).value
            rows.append((*sample, *about, answer, len(judged), *judged[_MEDIANS].median()))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table.attrs["notes"] = (*list_doubts(table), *note_dark(dark))
    return table


def word_answers(table: pd.DataFrame) -> list[str]:
    """Say each answer of a few samples in a sentence."""
    if len(table) > _MOST_SENTENCES:
        return []
    return [
        f"{Sample(row.protein, row.condition).name} is "
        f"{row.answer.replace('the marker', call_named(row.marker, row.compartment))}"
        f": colocalization {row.colocalization:.2f} in {row.cells:,} cells."
        for row in table.itertuples()
        if row.answer not in (Answer.NONE, Answer.LEAK)
    ]


def describe_marker_measure(store: Store, samples: Collection[Sample], column: str) -> list[str]:
    """Give the answers and doubts that go with a comparison of this column, if it is a marker's."""
    if (found := find_marker_measure(store.require_recipe(), column)) is None:
        return []
    table = tabulate_answers(store, samples, found[:1])
    return [*(word_answers(table) if found[1] == "colocalization" else ()), *list_doubts(table)]


def describe_unmarked(store: Store, samples: Collection[Sample], column: str) -> dict[Sample, str]:
    """Give a remark on each sample that was not imaged with the marker that this column reads."""
    if (found := find_marker_measure(store.require_recipe(), column)) is None:
        return {}
    have = {one.sample for one in store.read_records(samples) if found[0] in dict(one.stamps)}
    remark = f"it has no image of {call_named(name_marker(found[0]))}"
    return dict.fromkeys(set(samples) - have, remark)


def measure_leak(store: Store, control: Sequence[Sample], key: str, has_protein: bool) -> float:
    """Give the share of a single-colour control's light that shows in the other channel."""
    cells = read_marker_cells(store, control, key)
    signal, marker = cells["signal"].to_numpy(float), cells["marker_brightness"].to_numpy(float)
    name = list_some(sample.name for sample in control)
    pair = (signal, marker) if has_protein else (marker, signal)
    return round(estimate_leak(*pair, name), 4)


def call_named(marker: str, compartment: str = "") -> str:
    """Give a marker's name in a sentence, with its compartment."""
    name = "the marker" if marker == Role.MARKER else marker
    return f"{name} ({compartment})" if compartment else name


def list_doubts(table: pd.DataFrame) -> Iterator[str]:
    """Explain the answers that are not plain."""
    table = table if "condition" in table else table.assign(condition="")
    for (marker, answer), rows in table.groupby(["marker", "answer"]):
        names = list_some(map(lambda *s: Sample(*s).name, rows["protein"], rows["condition"]))
        if answer == Answer.LEAK:
            yield (
                f"In {names}, {call_named(marker)} is the same multiple of the protein in dim "
                "cells as in bright ones, as bleed-through is. Image a strain with one colour "
                f"only, and name it with {Remedy.UNMIX}."
            )
        elif answer == Answer.PERHAPS:
            yield (
                f"The overlap of {names} with {call_named(marker)} is weak, or in only some cells: "
                "a protein of the cytosol can reach that by avoiding the vacuole as the marker "
                "does. Only a strain whose protein is known not to be there can settle it."
            )
        elif answer == Answer.NONE:
            yield (
                f"{names}: fewer than {FEWEST_CELLS} cells show both the protein and a pattern of "
                f"{call_named(marker)}, or that channel is as faint and even as in a strain with "
                "no marker, so there is no answer."
            )
