"""A measure in each cell and frame of a project's movies."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Measure
from napari_plast.analysis.references import choose_reference
from napari_plast.analysis.replicates import describe_replicates, name_replicates
from napari_plast.analysis.traces import SAMPLE, TRACK, Traces, average_traces, measure_fading
from napari_plast.errors import PlastError
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.model import Sample
from napari_plast.project.conditions.comparing import read_values
from napari_plast.project.movies.following import Movie, describe_doubts, open_movies
from napari_plast.project.view import ProjectView

_CELL_COLUMNS = [*SAMPLE, "replicate", *TRACK, "frame", "time", "field", "cell", "value"]
_NOTABLE_FADING = 0.8


def trace_measure(
    project: ProjectView, measure: Measure, samples: Collection[Sample], bleaching: bool = True
) -> Traces:
    """Give a measure over time in those of some samples that have movies."""
    if measure.name == "expressing":
        raise PlastError("Which cells express a protein is judged once; follow their brightness.")
    movies = open_movies(project.store, samples)
    cells, frames = _read_cells(project, measure, movies), list_frames(movies)
    notes = [*describe_replicates(cells), *describe_doubts(project.store, list(movies.values()))]
    if bleaching and measure.name == "brightness":
        kept, note = _find_bleaching(project, measure, cells)
        cells["value"] /= cells["protein"].map(kept) ** cells["exposure"]
        notes.append(note)
    elif len(cells) and (left := min(_find_light_left(cells).values())) < _NOTABLE_FADING:
        notes.append(
            f"Cells keep as little as {left:.0%} of their brightness to the end. Ratios do not "
            "depend on that, but faint spots and patterns are lost in the noise."
        )
    cells = cells.assign(replicate=name_replicates(cells))[_CELL_COLUMNS]
    cells = cells[np.isfinite(cells["value"])].reset_index(drop=True)
    table = average_traces(cells, frames, measure)
    table.attrs["notes"] = tuple(notes)
    return Traces(measure, table, cells)


def measure_light_left(
    project: ProjectView, measure: Measure, samples: Collection[Sample]
) -> dict[Sample, float]:
    """Give the share of its light that each sample keeps to the end of the shortest movie."""
    cells = _read_cells(project, measure, open_movies(project.store, samples))
    last = cells.groupby("position")["exposure"].max().min()
    return _find_light_left(cells[cells["exposure"] <= last])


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
    """A cell goes by its mother's track, so a bud has a trace from when it has left her."""
    frames = list_frames(movies)
    samples = set(map(Sample, frames["protein"], frames["condition"]))
    cells = read_values(project, measure, samples, every_frame=True)
    light = remove_noise_floor(cells["brightness"].to_numpy(), cells["noise"].to_numpy())
    cells = cells.assign(brightness=light)
    tracks = pd.concat(
        movie.read_tracks()[["frame", "body", "track"]].assign(position=position)
        for position, movie in movies.items()
    )
    frames["exposure"] = frames.groupby("position").cumcount()
    return cells.merge(tracks.rename(columns={"body": "cell"})).merge(frames)


def _find_bleaching(
    project: ProjectView, measure: Measure, cells: pd.DataFrame
) -> tuple[dict[str, float], str]:
    """Give the share of its light that each protein keeps per frame, and a note on that.

    It is found in the reference condition, so that a treatment's own effect is not taken away.
    """
    filmed = open_movies(
        project.store, project.in_condition(None).list_samples(*{*cells["protein"]})
    )
    samples = {position: next(iter(one.frames.values())).sample for position, one in filmed.items()}
    kept, sources = {}, set()
    for protein in set(cells["protein"]):
        own = {sample for sample in samples.values() if sample.protein == protein}
        source = Sample(protein, choose_reference(own))
        movies = {name: movie for name, movie in filmed.items() if samples[name] == source}
        kept[protein] = measure_fading(_read_cells(project, measure, movies))
        sources.add(source.condition if len(own) > 1 else None)
    rates = " to ".join(dict.fromkeys(f"{1 - rate(kept.values()):.1%}" for rate in (max, min)))
    named = ", ".join(
        sorted(name or "the unnamed condition" for name in sources if name is not None)
    )
    whose = (
        "in these same cells, so a steady loss of the protein is taken away too"
        if None in sources
        else f"in {named}"
    )
    return kept, f"Brightness is corrected for bleaching of {rates} a frame, as found {whose}."


def _find_light_left(cells: pd.DataFrame) -> dict[Sample, float]:
    return {
        Sample(*name): measure_fading(own) ** int(own["exposure"].max())
        for name, own in cells.groupby(SAMPLE)
    }
