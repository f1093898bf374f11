"""What `Project.movies` gives."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_plast.analysis.traces import Traces
from napari_plast.errors import PlastError
from napari_plast.project.conditions.comparing import choose_measure
from napari_plast.project.markers.measures import name_column
from napari_plast.project.movies import editing
from napari_plast.project.movies.following import open_movie, open_movies, tabulate_tracks
from napari_plast.project.movies.tracing import trace_measure
from napari_plast.project.view import ProjectView

if TYPE_CHECKING:
    from napari_plast.project.outputs.pictures import CellPicture


class Movies:
    """The tracks of a project's cells, the edits of those, and measures over time.

    A movie is known by its ``position``. Frames count from 0, and each movie's tracks from 1. An
    edit is saved at once, pinned to its place in the pixels, and so outlasts another run.

    Examples
    --------
    >>> Project("film").movies.positions[0]
    'SIM001_treated_1_GFP'
    """

    def __init__(self, project: ProjectView) -> None:
        # This brings pending corrections into the results, before any track is read.
        self._project = project.in_condition(project.condition)

    @property
    def positions(self) -> list[str]:
        """The names of the movies; none if all images are stills."""
        records = self._project.store.read_records(self._project.list_samples())
        return sorted({record.position for record in records if record.result} - {""})

    def tracks(self, position: str | None = None) -> pd.DataFrame:
        """Give the tracks of one movie, or of all.

        Returns
        -------
        A row per body and frame, kept or not: ``position``, ``frame``, ``track``, the track of its
        ``mother`` if it began as a bud, its centre ``x``, ``y`` in the signal's pixels, ``time``,
        ``protein``, ``field``, its number there as ``body``, the ``cell`` that it is part of, its
        ``area``, whether its outline was ``mended``, and the ``reason`` if that cell was dropped.
        """
        return pd.concat(self.stream_tracks(position), ignore_index=True)

    def stream_tracks(self, position: str | None = None) -> Iterator[pd.DataFrame]:
        """Give `tracks` a movie at a time."""
        project = self._project
        if position is None:
            movies = open_movies(project.store, project.list_samples())
        else:
            movies = {position: open_movie(project.store, position)}
        unused = [] if project.conditions else ["condition"]
        return (tabulate_tracks(movie).drop(columns=unused) for movie in movies.values())

    def traces(
        self, measure: str, *proteins: str, marker: str | None = None, bleaching: bool = True
    ) -> Traces:
        """Follow one of `Project.list_measures` over time, in some proteins or samples or in all.

        With ``bleaching``, brightness is corrected for it, and spots and patterns are measured as
        if all frames had faded alike. ``marker`` is the one that is meant, if there are several.

        Examples
        --------
        >>> table = Project("film").movies.traces("nuclear_ratio").table
        >>> table.loc[table["value"].idxmax(), "condition"]
        'treated'
        """
        project = self._project
        measure = name_column(project.store.require_recipe(), measure, marker)
        chosen, samples = choose_measure(project, measure), project.list_samples(*proteins)
        traces = trace_measure(project, chosen, samples, bleaching)
        if traces.table["replicates"].max() < 2:
            traces.table.attrs["notes"] += ("A confidence interval takes two replicates.",)
        traces.table.attrs["notes"] += project.notes
        return traces

    def picture_track(self, position: str, track: int, count: int = 8) -> "dict[int, CellPicture]":
        """Give pictures of a track, by frame, in up to ``count`` frames spread over its life."""
        from napari_plast.project.outputs.pictures import CellPlace, picture_cells

        movie = open_movie(self._project.store, position)
        rows = movie.read_tracks().query("track == @track").set_index("frame")
        if rows.empty:
            raise PlastError(f"{position} has no track {track}.")
        chosen = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
        frames, diameter = rows.index[chosen].tolist(), movie.diameter
        places = [
            CellPlace(record.sample.name, record.id, body, (y, x), diameter)
            for frame, body, y, x in rows.loc[frames, ["body", "y", "x"]].itertuples()
            for record in [movie.frames[frame]]
        ]
        return dict(
            zip(frames, picture_cells(movie.store, places, every_channel=True), strict=True)
        )

    def join(self, position: str, first: int, second: int, frame: int | None = None) -> None:
        """Let the track ``second``, or its part from ``frame`` on, go on from ``first``."""
        editing.join_tracks(open_movie(self._project.store, position), first, second, frame)

    def cut(self, position: str, track: int, frame: int) -> None:
        """Make a new track of a track's part from ``frame`` on.

        Examples
        --------
        >>> movies = Project("film").movies
        >>> position = movies.positions[0]
        >>> movies.cut(position, 1, 5)
        >>> movies.tracks(position).query("track == 1")["frame"].tolist()
        [0, 1, 2, 3, 4]
        >>> movies.undo(position)
        """
        editing.cut_track(open_movie(self._project.store, position), track, frame)

    def set_mother(self, position: str, track: int, mother: int | None) -> None:
        """Give a track another mother, or none. Where it is a bud, both are measured again."""
        editing.set_mother(open_movie(self._project.store, position), track, mother)

    def undo(self, position: str) -> None:
        """Take back a movie's last `join`, `cut` or `set_mother` that still stands."""
        editing.undo_edit(open_movie(self._project.store, position))

    def carry_forward(self, position: str, frame: int, count: int = 1) -> dict[str, int]:
        """Repeat a frame's correction in the next ``count`` frames, up to one marked as checked.

        Returns
        -------
        For each field that it changed, the step to which `Project.restore` would take it back.
        """
        return dict(editing.carry_forward(open_movie(self._project.store, position), frame, count))
