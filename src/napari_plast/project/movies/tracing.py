"""A measure in each cell and frame of a project's movies."""

from collections.abc import Collection, Mapping
from functools import partial

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Measure
from napari_plast.analysis.replicates import describe_replicates, name_replicates
from napari_plast.analysis.traces import SAMPLE, TRACK, Traces, average_traces
from napari_plast.errors import PlastError
from napari_plast.features.columns import BRIGHTNESS
from napari_plast.features.marker_set import name_columns
from napari_plast.model import Role, Sample
from napari_plast.project.conditions.comparing import choose_measure, read_values
from napari_plast.project.conditions.measure_matcher import is_lost_in_noise
from napari_plast.project.markers.measures import find_marker_measure, list_markers
from napari_plast.project.movies.bleaching import correct_brightness, match_fading
from napari_plast.project.movies.following import Movie, describe_track_problems, open_movies
from napari_plast.project.view import ProjectView

_CELL_COLUMNS = [*SAMPLE, "replicate", *TRACK, "frame", "time", "field", "cell", "value"]


def trace_measure(
    project: ProjectView, measure: Measure, samples: Collection[Sample], bleaching: bool = True
) -> Traces:
    """Give a measure over time in those of some samples that have movies."""
    if measure.name in ("expressing", BRIGHTNESS):
        raise PlastError(f"{measure.name} falls as the cells bleach; follow their brightness.")
    movies = open_movies(project.store, samples)
    cells, frames = _read_cells(project, measure, movies), list_frames(movies)
    notes = [
        *describe_replicates(cells),
        *describe_track_problems(project.store, list(movies.values())),
    ]
    of_bleaching: list[str] = []
    if bleaching and len(cells):
        cells, of_bleaching = _undo_bleaching(project, measure, movies, cells)
    cells = cells.assign(replicate=name_replicates(cells))[_CELL_COLUMNS]
    cells = cells[np.isfinite(cells["value"])].reset_index(drop=True)
    table = average_traces(cells, frames, measure)
    table.attrs["notes"] = (*notes, *of_bleaching)
    return Traces(measure, table, cells, tuple(of_bleaching))


def list_frames(movies: Mapping[str, Movie]) -> pd.DataFrame:
    """Give the sample, ``position``, ``frame`` and ``time`` of each measured frame."""
    rows = [
        (*record.sample, position, frame, record.seconds)
        for position, movie in movies.items()
        for frame, record in movie.frames.items()
    ]
    table = pd.DataFrame(rows, columns=[*SAMPLE, "position", "frame", "time"])
    return table.astype({"time": float})


def _read_cells(
    project: ProjectView, measure: Measure, movies: Mapping[str, Movie]
) -> pd.DataFrame:
    """Give a measure's value in each cell and frame, with the cell's ``track``.

    A bud is measured with its mother, under her track. Its own trace starts once it has left her.
    ``exposure`` counts the frames before this one.
    """
    frames = list_frames(movies)
    samples = set(map(Sample, frames["protein"], frames["condition"]))
    cells = read_values(project, measure, samples, every_frame=True)
    tracks = pd.concat(
        movie.read_tracks()[["frame", "body", "track"]].assign(position=position)
        for position, movie in movies.items()
    )
    frames["exposure"] = frames.groupby("position").cumcount()
    return cells.merge(tracks.rename(columns={"body": "cell"})).merge(frames)


def _undo_bleaching(
    project: ProjectView, measure: Measure, movies: Mapping[str, Movie], cells: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Keep bleaching out of a measure, and give notes on how.

    A brightness is divided by its fading. For a measure that noise can hide, such as spots, noise
    is added to the brighter frames. Ratios need neither.
    """
    recipe = project.store.require_recipe()
    marker, plain = find_marker_measure(recipe, measure.name) or ("", measure.name)
    if plain in ("brightness", "marker_brightness"):
        return correct_brightness(project, cells, partial(_read_cells, project, measure))
    brightness = {Role.SIGNAL.value: "brightness"} if is_lost_in_noise(measure.name) else {}
    if marker:
        brightness[marker] = name_columns(marker, list_markers(recipe))["marker_brightness"]
    lit = {
        key: _read_cells(project, choose_measure(project, name), movies)
        for key, name in brightness.items()
    }
    return match_fading(project, measure, cells, lit) if lit else (cells, [])
