"""A project's spots, one by one and counted by cell."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from napari_plast.errors import PlastError, Remedy
from napari_plast.features.marker_set import name_columns
from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.model import Role, Sample, name_marker
from napari_plast.project.cell_table import (
    add_populations,
    leave_out_dark,
    note_dark,
    read_cell_table,
)
from napari_plast.project.markers.measures import find_marker, list_markers
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.results import SpotRow
from napari_plast.project.store.store import Store

SHARES = ("no_spot", "one_spot", "two_spots", "more_spots")


def require_spots(recipe: Recipe) -> None:
    """Refuse a project that has no list of its spots."""
    if recipe.features.is_imported or not recipe.has_cells:
        raise PlastError(
            "Spots are counted in outlined cells, and this project has none; run images with a "
            "cell channel, a nucleus or masks."
        )
    versions = [one.version for one in recipe.features.sets if one.name == NaturalMeasures.name]
    if versions in ([], [1]):
        raise PlastError(
            "The release that made this project did not list its spots; run it again with "
            f"{Remedy.RUN}, which keeps your corrections."
        )


def find_channel(recipe: Recipe, marker: str | None) -> str:
    """Give the key of the channel whose spots are meant: the signal, unless a marker is named."""
    return Role.SIGNAL.value if marker in (None, Role.SIGNAL) else find_marker(recipe, marker)


def tabulate_spots(store: Store, samples: Collection[Sample] | None, key: str) -> pd.DataFrame:
    """Give a row for each spot of one channel; see `Spots.table`."""
    recipe, records = store.require_recipe(), store.read_records(samples)
    require_spots(recipe)
    about = ["protein", "condition", "field", "replicate", "position", "frame"]
    rows = [
        (*record.sample, record.id, record.replicate, record.position, record.frame, *spot)
        for record, spots in store.results.read_spots(records, recipe.features)
        for spot in spots
        if spot.channel == key
    ]
    table = pd.DataFrame(rows, columns=[*about, *SpotRow._fields]).astype(
        {"z": float, "by_hand": bool}
    )
    table["channel"] = name_marker(key)
    unused = [
        name for name in about[:5] if name != "field" and not any(getattr(r, name) for r in records)
    ]
    unused += ["frame"] if "position" in unused else []
    return table.drop(columns=unused).round({"x": 2, "y": 2, "size": 2})


def count_spots(store: Store, samples: Collection[Sample] | None, key: str) -> pd.DataFrame:
    """Give a row for each sample; see `Spots.counts`."""
    recipe = store.require_recipe()
    require_spots(recipe)
    keys = list_markers(recipe)
    column = name_columns(key, keys)["marker_spots"] if key in keys else "spots"
    rows, histograms = [], []
    cells, dark = read_cell_table(store, samples, [column]), dict[Sample, str]()
    if key == Role.SIGNAL:
        cells, dark = leave_out_dark(add_populations(cells))
    for sample, counts in cells.dropna(subset=column).groupby(["protein", "condition"])[column]:
        cut = np.minimum(counts.to_numpy(int), len(SHARES) - 1)
        shares = np.bincount(cut, minlength=len(SHARES)) / len(counts)
        rows.append((*sample, len(counts), float(counts.mean()), *shares))
        histograms.append(tuple(np.bincount(counts.to_numpy(int)).tolist()))
    table = pd.DataFrame(rows, columns=["protein", "condition", "cells", "spots", *SHARES])
    table.attrs["notes"] = (*note_dark(dark), *store.movies.notes)
    # For the plot, which chooses its own bins: how many cells have 0, 1, 2, 3, ... spots.
    table.attrs["histograms"] = tuple(histograms)
    table.attrs["of_first_frames"] = bool(store.movies.notes)
    return table
