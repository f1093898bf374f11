"""A movie's tracks: linked from its stored bodies, with the edits that the user has pinned."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple

import pandas as pd

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError, Remedy
from napari_plast.model import Sample
from napari_plast.phrases import list_some
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.movies import VERSION
from napari_plast.project.store.corrections import Correction, Part
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.movies import group_movies
from napari_plast.project.store.outline_files import decode_outlines
from napari_plast.project.store.stamps import PixelKeys, list_pixel_keys
from napari_plast.project.store.store import Store


class Pin(NamedTuple):
    """An edit as it is saved with a frame: of the body at ``y``, ``x`` in that frame's outlines.

    Attributes
    ----------
    serial
        Its place in the order of its movie's edits, from 1.
    other, other_y, other_x
        Where the body that it follows, or its mother, lies. ``other`` is the key of the pixels of
        that frame's signal, which outlasts a renumbering of frames. It is empty if there is no
        such body, as after a cut.
    """

    y: int
    x: int
    kind: Literal["follows", "mother"]
    serial: int
    other: str = ""
    other_y: int = 0
    other_x: int = 0


@dataclass(frozen=True, eq=False)
class Movie:
    """One position's measured frames by their numbers, each with its pixels and its edits."""

    store: Store
    position: str
    frames: dict[int, FieldRecord]
    pixels: dict[int, PixelKeys]
    edits: dict[int, Correction]

    @property
    def sample(self) -> Sample:
        """The protein and condition that it shows."""
        return next(iter(self.frames.values())).sample

    def list_pins(self) -> list[tuple[int, Pin]]:
        """Give each edit with its frame, earliest first."""
        pins = [
            (frame, Pin(*point))
            for frame, one in self.edits.items()
            for point in one.versions[Part.TRACKS].read().points
        ]
        return sorted(pins, key=lambda pair: pair[1].serial)

    def read_labels(self, frame: int) -> Labels:
        """Give the bodies that a frame was measured in, where they were drawn."""
        return decode_outlines(self.store.results.read_outlines(self.frames[frame])).bodies

    @property
    def diameter(self) -> float:
        """A typical cell's diameter, in pixels."""
        first = next(iter(self.frames.values()))
        return self.store.results.read_acquisitions([first])[first.id].diameter

    @cached_property
    def is_steady(self) -> bool:
        """Whether its frames are close enough for most cells to be followed."""
        from napari_plast.tracking.linking import are_steady

        rows = self.read_tracks()
        frames, tracks, centres = (rows[one].to_numpy() for one in ("frame", "track", ["y", "x"]))
        return are_steady(frames, tracks, centres, self.diameter)

    def read_tracks(self) -> pd.DataFrame:
        """Give the rows of `MovieStore.read_bodies`, with ``track`` and ``mother``, 0 for none."""
        stored, records = self.store.movies, list(self.frames.values())
        bodies = stored.read_bodies(records)
        edits = [(frame, one.key) for frame, one in self.edits.items()]
        key = digest([(r.frame, r.result) for r in records], edits, VERSION)
        if (tracks := stored.read_tracks(self.position, key)) is not None:
            return bodies.join(tracks)
        from napari_plast.tracking.tracks import TrackEdit, follow_bodies

        pinned = [TrackEdit(pin.kind, *rows) for pin, rows in self.find_pinned(bodies) if rows]
        tracks = follow_bodies(bodies, self.diameter, pinned)
        # The stored tracks are only a cache, so a read-only project does without.
        with suppress(PlastError):
            stored.write_tracks(self.position, key, tracks)
        return tracks

    def find_pinned(self, bodies: pd.DataFrame) -> list[tuple[Pin, tuple[int, int] | None]]:
        """Give each edit with the rows in ``bodies`` of its own body and of the other one.

        The second row is -1 if the edit names no other body. The pair is None if either has lost
        its outline.
        """
        read_labels, found = cache(self.read_labels), []

        def find_row(frame: int, y: int, x: int) -> int | None:
            is_there = (bodies["frame"] == frame) & (bodies["body"] == read_labels(frame)[y, x])
            return int(is_there.argmax()) if is_there.any() else None

        for frame, pin in self.list_pins():
            row, other = find_row(frame, pin.y, pin.x), None if pin.other else -1
            last = frame - (pin.kind == "follows")
            for earlier in (one for one in reversed(self.frames) if pin.other and one <= last):
                if pin.other in list_pixel_keys(self.pixels[earlier], "signal"):
                    other = find_row(earlier, pin.other_y, pin.other_x)
                    break
            found.append((pin, None if row is None or other is None else (row, other)))
        return found


def open_movies(store: Store, samples: Collection[Sample] | None = None) -> dict[str, Movie]:
    """Give the movies of some samples, or of all, by position."""
    store.require_finished()
    grouped = group_movies(record for record in store.read_records(samples) if record.result)
    if not grouped:
        raise PlastError(
            "There is no movie among these images; run a time series, and choose no single time "
            f"point with {Remedy.TIME}."
        )
    if not store.require_recipe().has_cells:
        raise PlastError(
            "These movies were measured as whole fields, so they have no cells to follow; run "
            "them with a cell channel, a nucleus or masks."
        )
    outlined = store.read_outlined([record.id for own in grouped.values() for record in own])
    edits = store.track_edits.assign({name: state.pixels for name, state in outlined.items()})
    return {
        position: Movie(
            store,
            position,
            {record.frame: record for record in own},
            {record.frame: outlined[record.id].pixels for record in own},
            {record.frame: edits[record.id] for record in own if record.id in edits},
        )
        for position, own in grouped.items()
    }


def open_movie(store: Store, position: str) -> Movie:
    """Give one movie."""
    movies = open_movies(store)
    if position not in movies:
        raise PlastError(f"There is no movie {position}; choose among {list_some([*movies], 8)}.")
    return movies[position]


def tabulate_tracks(movie: Movie) -> pd.DataFrame:
    """Give a row for each body and frame, as `Movies.tracks` describes it."""
    tracks, records = movie.read_tracks(), movie.frames
    protein, condition = movie.sample
    seconds = pd.Series({frame: record.seconds for frame, record in records.items()}, dtype=float)
    table = tracks.assign(
        position=movie.position,
        mother=tracks["mother"].astype("Int64").mask(tracks["mother"] == 0),
        time=tracks["frame"].map(seconds),
        protein=protein,
        condition=condition,
        field=tracks["frame"].map({frame: record.id for frame, record in records.items()}),
    )
    dropped = movie.store.movies.read_dropped(list(records.values()))
    table["reason"] = [
        dropped.get(cell, "") for cell in zip(table["frame"], table["cell"], strict=True)
    ]
    about = ["time", "protein", "condition", "field", "body", "cell", "area", "mended", "reason"]
    return table[["position", "frame", "track", "mother", "x", "y", *about]]


def describe_track_problems(store: Store, movies: Sequence[Movie]) -> list[str]:
    """Say which movies' tracks cannot be trusted, and which edits are not in use."""
    lost = sum(
        rows is None
        for movie in movies
        if movie.edits
        for _, rows in movie.find_pinned(store.movies.read_bodies(list(movie.frames.values())))
    )
    notes = [
        f"The edit {path} is damaged, so the save before it, if there is one, is used."
        for path in store.track_edits.read_latest()[1]
    ]
    if unsteady := [movie.position for movie in movies if not movie.is_steady]:
        notes.append(
            f"Most cells of {list_some(unsteady)} cannot be followed: the frames show other cells, "
            "or are too far apart. So each frame's cells stand alone, with no tracks or summaries."
        )
    if lost:
        notes.append(
            f"Edits of tracks that are kept, but not in use for want of an outline: {lost}."
        )
    return notes
