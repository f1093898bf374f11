"""A measure in each cell and frame of a project's movies."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Measure
from napari_plast.analysis.frames import MEDIUM, SAMPLE, describe_faults, find_faults
from napari_plast.analysis.replicates import describe_replicates, name_replicates
from napari_plast.analysis.traces import TRACK, Traces, average_traces
from napari_plast.errors import PlastError
from napari_plast.features.columns import BRIGHTNESS
from napari_plast.features.marker_set import name_columns
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.acquisition import FieldAcquisition, Footing
from napari_plast.imaging.cells import Reason
from napari_plast.model import Role, Sample
from napari_plast.project.cell_table import note_dark, read_cell_table
from napari_plast.project.conditions.comparing import choose_measure, is_of_lit_cells, read_values
from napari_plast.project.conditions.dropped_cells import HARMLESS
from napari_plast.project.conditions.measure_matcher import (
    is_lost_in_noise,
    is_of_signal,
    is_parted_by_nuclei,
)
from napari_plast.project.conditions.mixtures import leave_out_dark_tracks
from napari_plast.project.markers.measures import find_marker_measure, list_markers
from napari_plast.project.movies.bleaching import correct_brightness, match_frames, plan_clipping
from napari_plast.project.movies.following import Movie, describe_track_problems, open_movies
from napari_plast.project.view import ProjectView

_CELL_COLUMNS = [*SAMPLE, "replicate", *TRACK, "frame", "time", "field", "cell", "value"]


def trace_measure(
    project: ProjectView,
    measure: Measure,
    samples: Collection[Sample],
    bleaching: bool = True,
    with_dark: bool = False,
) -> Traces:
    """Give a measure over time in those of some samples that have movies.

    ``with_dark`` keeps the cells that never show the protein, for a caller that chooses its own.
    """
    if measure.name in ("expressing", BRIGHTNESS):
        raise PlastError(f"{measure.name} falls as the cells bleach; follow their brightness.")
    movies = open_movies(project.store, samples)
    frames = _judge_frames(project, measure, movies)
    cells = _read_cells(project, measure, movies, frames)
    notes = [
        *describe_replicates(cells),
        *describe_track_problems(project.store, list(movies.values())),
        *describe_faults(frames),
    ]
    if len(cells) and not with_dark and is_of_lit_cells(measure):
        cells, dark = leave_out_dark_tracks(cells, measure.name == "brightness")
        notes += note_dark(dark)
    of_bleaching: list[str] = []
    if len(cells):
        cells, of_bleaching = _level_frames(project, measure, movies, frames, cells, bleaching)
    cells = cells.assign(replicate=name_replicates(cells))[_CELL_COLUMNS]
    cells = cells[np.isfinite(cells["value"])].reset_index(drop=True)
    table = average_traces(cells, frames, measure)
    table.attrs["notes"] = (*notes, *of_bleaching)
    return Traces(measure, table, cells, frames, tuple(of_bleaching))


def _judge_frames(
    project: ProjectView, measure: Measure, movies: Mapping[str, Movie]
) -> pd.DataFrame:
    """Give each frame's sample, ``position``, ``frame``, ``time`` and ``exposure``.

    ``exposure`` counts the frames before it. The other columns are those that `find_faults` gives,
    and the one of saturation that it takes.
    """
    store, of_signal = project.store, is_of_signal(measure.name)
    marker, _ = find_marker_measure(store.require_recipe(), measure.name) or ("", "")
    follows_nuclei = not marker and is_parted_by_nuclei(measure.name)
    follows_medium = of_signal and "spot" not in measure.name
    records = [record for movie in movies.values() for record in movie.frames.values()]
    taken = store.results.read_acquisitions(records)
    status = store.read_status(taken.keys()).set_index("field").to_dict("index")
    rows, at_end = [], _find_share_at_end(project, movies, taken)
    for record in records:
        own, counts = taken[record.id], status[record.id]
        footing = own.footing or Footing()
        dropped = {why: n for why, n in counts["dropped"].items() if why not in HARMLESS}
        rows.append(
            record.sample._asdict()
            | {"position": record.position, "frame": record.frame, "time": record.seconds}
            | {"kept": counts["cells"], "saturated": dropped.pop(Reason.SATURATED, 0)}
            | {"dropped": sum(dropped.values()) + counts["missed"], "at_end": at_end.get(record.id)}
            | footing.model_dump(include={"blur", "nucleus_blur", "cell_blur", "spill"})
            | footing.model_dump(include=set(MEDIUM if follows_medium else ()))
            | ({"nucleus_clipped": footing.nucleus_clipped} if follows_nuclei else {})
            | ({"marker_clipped": footing.markers.get(marker, Footing()).clipped} if marker else {})
            | {f"{key}_blur": one.blur for key, one in footing.markers.items()}
            | {"signal_level": footing.level, "signal_noise": own.background_noise}
            | {"marker_level": footing.markers.get(marker, Footing()).level}
            | {"marker_noise": own.marker_noise.get(marker)}
        )
    frames = pd.DataFrame(rows)
    numbers = frames.drop(columns=[*SAMPLE, "position", "frame"]).astype(float)
    light = pd.DataFrame(index=frames.index)
    for name in ("signal", "marker") if of_signal else ("marker",):
        level, noise = numbers[f"{name}_level"], numbers[f"{name}_noise"]
        light[name] = remove_noise_floor(level.to_numpy(), noise.to_numpy()) / noise
    by_movie = numbers.groupby(frames["position"])
    faults = pd.concat(find_faults(own, light.loc[own.index], of_signal) for _, own in by_movie)
    frames = frames.assign(time=numbers["time"], exposure=by_movie.cumcount())
    clipped = numbers.filter(like="_clipped")
    return frames[[*SAMPLE, "position", "frame", "time", "exposure"]].join([clipped, faults])


def _find_share_at_end(
    project: ProjectView, movies: Mapping[str, Movie], taken: Mapping[str, FieldAcquisition]
) -> "pd.Series[float]":
    """Give, by field, the share of cells that are sharpest in a stack's first or last plane."""
    last = {
        name: footing.planes_before + footing.planes_after + 1
        for name, one in taken.items()
        if (footing := one.footing)
        and footing.planes_before is not None
        and footing.planes_after is not None
    }
    if not last:
        return pd.Series(dtype=float)
    cells = read_cell_table(project.store, {one.sample for one in movies.values()}, [], True)
    is_at_end = (cells["plane"] == 1) | (cells["plane"] == cells["field"].map(last))
    return is_at_end.groupby(cells["field"]).mean()


def _read_cells(
    project: ProjectView, measure: Measure, movies: Mapping[str, Movie], frames: pd.DataFrame
) -> pd.DataFrame:
    """Give a measure's value in each cell of the frames with no fault, with the cell's ``track``.

    A bud is measured with its mother, under her track. Its own trace starts once it has left her.
    """
    samples = set(map(Sample, frames["protein"], frames["condition"]))
    cells = read_values(project, measure, samples, every_frame=True)
    tracks = pd.concat(
        movie.read_tracks()[["frame", "body", "track"]].assign(position=position)
        for position, movie in movies.items()
    )
    return cells.merge(tracks.rename(columns={"body": "cell"})).merge(frames[frames["fault"] == ""])


def _level_frames(
    project: ProjectView,
    measure: Measure,
    movies: Mapping[str, Movie],
    frames: pd.DataFrame,
    cells: pd.DataFrame,
    bleaching: bool,
) -> tuple[pd.DataFrame, list[str]]:
    """Keep changes of saturation, and perhaps ``bleaching``, out of a measure; with notes on how.

    A brightness is divided by its fading. For a measure that noise can hide, such as spots, noise
    is added to the brighter frames. Ratios need neither.
    """
    recipe = project.store.require_recipe()
    marker, plain = find_marker_measure(recipe, measure.name) or ("", measure.name)
    if plain in ("brightness", "marker_brightness"):
        if not bleaching:
            return cells, []
        return correct_brightness(
            project,
            cells,
            lambda own: _read_cells(project, measure, own, _judge_frames(project, measure, own)),
        )
    brightness = {Role.SIGNAL.value: "brightness"} if is_lost_in_noise(measure.name) else {}
    if marker:
        brightness[marker] = name_columns(marker, list_markers(recipe))["marker_brightness"]
    lit = {
        key: _read_cells(project, choose_measure(project, name), movies, frames)
        for key, name in brightness.items()
        if bleaching
    }
    return match_frames(project, measure, cells, lit, plan_clipping(frames))
