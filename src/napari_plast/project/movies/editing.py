"""Joining and cutting tracks, naming mothers, and carrying a correction to the next frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.project.corrections import correcting
from napari_plast.project.movies.following import Movie, Pin, open_movie
from napari_plast.project.pipeline import refresh
from napari_plast.project.store.corrections import Correction, Edit, Part
from napari_plast.project.store.edits import choose_guide, find_inner_point
from napari_plast.project.store.outline_files import decode_outlines


def join_tracks(movie: Movie, first: int, second: int, frame: int | None) -> None:
    """Let ``second``, from a frame on or as a whole, go on from where ``first`` was before."""
    tracks = movie.read_tracks()
    if first == second:
        raise PlastError("That is one track already; choose two different ones.")
    later, earlier = _select(movie, tracks, second, frame).iloc[0], _select(movie, tracks, first)
    if (earlier := earlier[earlier["frame"] < later["frame"]]).empty:
        raise PlastError(
            f"Track {first} is not seen before frame {later['frame']}, so track {second} cannot "
            "go on from it; choose the earlier track first."
        )
    _pin(movie, "follows", later, earlier.iloc[-1])


def cut_track(movie: Movie, track: int, frame: int) -> None:
    """Let a new track start at a frame."""
    tracks = movie.read_tracks()
    if frame <= _select(movie, tracks, track)["frame"].iloc[0]:
        raise PlastError(f"Track {track} is not seen before frame {frame}; cut it at a later one.")
    _pin(movie, "follows", _select(movie, tracks, track, frame).iloc[0], None)


def set_mother(movie: Movie, track: int, mother: int | None) -> None:
    """Give a track another mother, or none. While it is a bud, it is measured with her."""
    tracks = movie.read_tracks()
    own, hers = _select(movie, tracks, track), None
    if mother is not None:
        mothers, ancestor = tracks.groupby("track")["mother"].first(), mother
        # A line of ancestors is no longer than the number of tracks.
        for _ in mothers:
            if ancestor == track:
                raise PlastError(f"Track {mother} is track {track} or descends from it.")
            ancestor = mothers.get(ancestor, 0)
        others = _select(movie, tracks, mother)
        if (own := own[own["frame"].isin(others["frame"])]).empty:
            raise PlastError(f"Tracks {track} and {mother} are never seen in the same frame.")
        hers = others[others["frame"] == own["frame"].iloc[0]].iloc[0]
    # The edit is saved last, so that one which is interrupted can simply be made again.
    _link_bud(movie, track, mother or 0)
    _pin(movie, "mother", own.iloc[0], hers)


def undo_edit(movie: Movie) -> None:
    """Take back a movie's last edit. The saved versions all stay."""
    movie.store.require_writable()
    if not (pins := movie.list_pins()):
        raise PlastError(f"No track of {movie.position} has been edited.")
    tracks = movie.read_tracks()
    *earlier, (last, rows) = movie.find_pinned(tracks)
    if last.kind == "mother" and rows:
        # The bud goes back to the mother that an earlier edit gave it, or else to the run's own.
        # An edit that names no mother has the row -1, which the appended 0 turns into track 0.
        numbers = np.append(tracks["track"], 0)
        edited_mothers = {
            numbers[at[0]]: numbers[at[1]] for pin, at in earlier if at and pin.kind == "mother"
        }
        _link_bud(movie, numbers[rows[0]], edited_mothers.get(numbers[rows[0]]))
    _save(movie, pins[-1][0], [pin for frame, pin in pins[:-1] if frame == pins[-1][0]])


def carry_forward(movie: Movie, frame: int, count: int) -> Iterator[tuple[str, int]]:
    """Repeat a frame's correction in the next frames.

    Each field that it changes is given with the step of its history that would undo that.
    """
    from napari_plast.tracking.carrying import carry_correction

    store = movie.store
    if frame not in movie.frames:
        raise PlastError(f"{movie.position} has no measured frame {frame}.")
    source = refresh.view_field(store, movie.frames[frame].id)
    if not (source.corrected and source.automatic and source.outlines):
        raise PlastError("This frame has no correction to carry; correct its outlines first.")
    places = {
        number: own.set_index("track")[["y", "x"]]
        for number, own in movie.read_tracks().groupby("frame")
    }
    for later in [one for one in movie.frames if one > frame][: max(count, 0)]:
        view = refresh.view_field(store, movie.frames[later].id)
        if view.checked or view.outlines is None:
            return
        down, right = 0, 0
        if frame in places and later in places:
            down, right = (places[later] - places[frame]).median().fillna(0).round().astype(int)
        shown, diameter = view.outlines, view.prepared.diameter
        new = carry_correction(source.automatic, source.outlines, shown, (down, right), diameter)
        is_same = (new.links, new.verdicts) == (shown.links, shown.verdicts)
        if not (is_same and np.array_equal(new.bodies, shown.bodies)):
            step = max((last.step for last in view.correction.versions.values()), default=0)
            correcting.save_outlines(store, view, new)
            refresh.remeasure(store, movie.frames[later].id)
            yield movie.frames[later].id, step


def _select(movie: Movie, tracks: pd.DataFrame, track: int, start: int | None = 0) -> pd.DataFrame:
    """Give a track's rows from a frame on, or refuse if it has none."""
    rows = tracks[(tracks["track"] == track) & (tracks["frame"] >= (start or 0))]
    if rows.empty:
        when = f" from frame {start} on" if start else ""
        raise PlastError(f"{movie.position} has no track {track}{when}.")
    return rows[["frame", "body", "cell"]]


def _pin(
    movie: Movie, kind: Literal["follows", "mother"], row: pd.Series, other: pd.Series | None
) -> None:
    """Save an edit that ties the body of one row of the tracks to that of another, or to none."""

    def place(body: pd.Series) -> tuple[int, int]:
        return find_inner_point(movie.read_labels(body["frame"]), body["body"])

    there = () if other is None else (movie.pixels[other["frame"]]["signal"], *place(other))
    pins = movie.list_pins()
    new = Pin(*place(row), kind, pins[-1][1].serial + 1 if pins else 1, *there)
    _save(movie, row["frame"], [*(pin for at, pin in pins if at == row["frame"]), new])


def _save(movie: Movie, frame: int, pins: Sequence[Pin]) -> None:
    """Make these the edits of a frame, unless another window has edited the movie meanwhile."""
    store, pixels = movie.store, movie.pixels[frame]
    edit = Edit(pixels[choose_guide(pixels)], points=tuple(pins))
    store.require_writable()
    with store.track_edits.lock():
        if open_movie(store, movie.position).list_pins() != movie.list_pins():
            raise PlastError("This movie's tracks were just edited elsewhere; repeat the edit.")
        before = movie.edits.get(frame, Correction())
        store.track_edits.save(movie.frames[frame].id, pixels, before, {Part.TRACKS: edit})


def _link_bud(movie: Movie, track: int, mother: int | None) -> None:
    """Measure a track with a mother, in the frames in which it is a bud.

    A ``mother`` of 0 is none, and None is the one that the run found.
    """
    store, tracks = movie.store, movie.read_tracks()
    own = tracks[tracks["track"] == track]
    mothers = tracks[tracks["track"] == mother].set_index("frame")["body"].to_dict()
    outlined = store.read_outlined([movie.frames[frame].id for frame in own["frame"]])
    for frame, body, cell in own[["frame", "body", "cell"]].itertuples(index=False):
        name = movie.frames[frame].id
        automatic = store.results.read_automatic(outlined[name].outline_key) or b""
        found = decode_outlines(automatic).links.get(body, body)
        wanted = found if mother is None else mothers.get(frame, body)
        if wanted != cell and (found != body or cell != body):
            view = refresh.view_field(store, name)
            assert view.outlines is not None
            links = {bud: one for bud, one in view.outlines.links.items() if bud != body}
            links |= {} if wanted == body else {body: wanted}
            correcting.save_outlines(store, view, replace(view.outlines, links=links))
            refresh.remeasure(store, name)
