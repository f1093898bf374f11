"""Choosing a track of the movie on view, and correcting it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QSpinBox

from napari_plast.gui.jobs import make_delay
from napari_plast.gui.viewer.judgements import trace
from napari_plast.gui.viewer.tools import find_label
from napari_plast.gui.viewer.track_layers import COLOURS, TAILS, colour_bodies, show_tails
from napari_plast.gui.widgets.clicks import follow_clicks
from napari_plast.gui.widgets.controls import Panel, enable, is_seen, make_label
from napari_plast.gui.widgets.sight import Sight
from napari_plast.gui.workbench import Workbench
from napari_plast.phrases import count
from napari_plast.project.project import Project

_JOIN = "Go to the frame in which the track is lost or wrong, and click its cell there."
_MOTHER = "Click its mother, or the background if it has none."


class TrackEditing(Panel):
    """The tracks lie on the canvas for as long as this can be seen.

    Attributes
    ----------
    track
        The chosen one, in the movie on view.
    """

    chosen = Signal()
    edited = Signal()

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.about, self.frames = make_label(), QSpinBox()
        self.join = self.button("Join", partial(self._ask, _JOIN), _JOIN)
        self.mother = self.button("Mother", partial(self._ask, _MOTHER), _MOTHER)
        self.cut = self.button("Cut", self._cut, "Start a new track at this frame.")
        self.undo = self.button("Undo", self._undo, "Take back this movie's last edit here.")
        self.carry = self.button(
            "Carry the correction forward",
            self._carry,
            "Repeat what you corrected in this frame's outlines in the next frames.",
        )
        self.frames.setRange(1, 9999)
        self.frames.setValue(5)
        self.frames.setSuffix(" frames")
        self._asking: dict[str, QPushButton] = {_JOIN: self.join, _MOTHER: self.mother}
        for button in self._asking.values():
            button.setCheckable(True)
        self.add(self.about)
        self.add(self.join, self.cut, self.mother, self.undo)
        self.add(self.carry, self.frames)

        self.track: int | None = None
        self._tracks: pd.DataFrame | None = None
        self._position, self._is_stale, self._edits = "", True, 0
        # For Undo, each movie's edits since the project was opened: the save that each field had
        # before a correction was carried forward, or None for an edit of the tracks.
        self._done: dict[str, list[dict[str, int] | None]] = {}
        self._soon = make_delay(self, self._look)
        bench.on_view.changed.connect(self._look_soon)
        bench.results_changed.connect(self._read_again)
        bench.opened.connect(self._done.clear)
        Sight(self, self._follow_sight)
        follow_clicks(bench, self, self._click)

    @property
    def position(self) -> str:
        """The movie on view; empty if there is none."""
        view = self.bench.on_view.view
        return view.field.position if view and view.field and view.cells else ""

    def choose(self, track: int | None) -> None:
        """Mark a track of the movie on view."""
        self.track = track
        self._look_soon()
        self.chosen.emit()

    @property
    def _frame(self) -> int:
        view = self.bench.on_view.view
        return view.field.frame if view and view.field else 0

    def _follow_sight(self) -> None:
        self._ask("")
        self._look()

    def _look_soon(self) -> None:
        self._soon.start(0)

    def _read_again(self) -> None:
        self._is_stale = True
        self._look_soon()

    def _look(self) -> None:
        bench, project, position = self.bench, self.bench.experiment, self.position
        if position != self._position:
            self._position, self._tracks, self._is_stale = position, None, True
            self.choose(None)
        if project is None or not position or not is_seen(self):
            self._is_stale = True
            bench.canvas.clear(TAILS)
            bench.canvas.clear(COLOURS)
        elif self._is_stale:
            self._is_stale = False
            bench.project_jobs.start(
                TAILS, lambda: project.movies.tracks(position), partial(self._adopt, position)
            )
        elif self._tracks is not None and (view := bench.on_view.view) and view.cells:
            here = self._tracks[self._tracks["frame"] == self._frame]
            colour_bodies(bench.canvas, view.cells, here)
            own = here.loc[here["track"] == self.track, "body"]
            bench.canvas.show_stroke(
                trace(view.cells.bodies, own.item()) if len(own) else np.zeros((0, 2))
            )
        self._describe()

    def _adopt(self, position: str, tracks: pd.DataFrame) -> None:
        recording = self.bench.on_view.channels.recording
        if position == self._position and recording and is_seen(self):
            self._tracks = tracks
            show_tails(self.bench.canvas, tracks, recording.ids, recording.depth > 0)
            self._look()

    def _describe(self) -> None:
        tracks, view = self._tracks, self.bench.on_view.view
        own = pd.DataFrame() if tracks is None else tracks[tracks["track"] == self.track]
        obstacle = "" if len(own) else "Click a cell, or its line in the plot, to choose its track."
        for button in (self.join, self.cut, self.mother):
            enable(button, obstacle)
        enable(self.undo, "" if self.position else "Show a movie first.")
        is_corrected = self.position and view and view.corrected
        enable(self.carry, "" if is_corrected else "Correct the outlines of this frame first.")
        if obstacle:
            self.about.setText(obstacle)
            return
        mother, here = own["mother"].iloc[0], own[own["frame"] == self._frame]
        said = [f"Track {self.track} is seen in {count(len(own), 'frame')}."]
        said += [] if pd.isna(mother) else [f"Its mother is track {mother}."]
        said += ["It is not in this one."] if here.empty else []
        said += ["Here its outline was mended."] if here["mended"].any() else []
        said += [f"Here it is dropped: {reason}." for reason in here["reason"] if reason]
        self.about.setText(" ".join(said))

    def _ask(self, question: str) -> None:
        for own, button in self._asking.items():
            button.setChecked(own == question and button.isChecked())
            if button.isChecked():
                self.bench.on_view.tools.choose("")
                self.bench.say(question)

    def _click(self, y: float, x: float) -> None:
        layer, position, track = self.bench.canvas.find(COLOURS), self.position, self.track
        if layer is None:
            return
        other, frame = find_label(layer.data, (y, x)), self._frame
        if track and self.join.isChecked() and other:
            self._edit(lambda project: project.movies.join(position, track, other, frame))
        elif track and self.mother.isChecked():
            self._edit(lambda project: project.movies.set_mother(position, track, other or None))
        elif not self.join.isChecked():
            self.choose(other or None)

    def _cut(self) -> None:
        position, track, frame = self.position, self.track or 0, self._frame
        self._edit(lambda project: project.movies.cut(position, track, frame))

    def _carry(self) -> None:
        position, frame, frames = self.position, self._frame, self.frames.value()
        self._edit(lambda project: project.movies.carry_forward(position, frame, frames))

    def _undo(self) -> None:
        position, done = self.position, self._done.get(self.position)
        steps = done.pop() if done else None

        def undo(project: Project) -> None:
            if steps is None:
                project.movies.undo(position)
            for field, step in (steps or {}).items():
                project.restore(field, step)

        self._edit(undo, is_undo=True)

    def _edit(
        self, edit: Callable[[Project], dict[str, int] | None], is_undo: bool = False
    ) -> None:
        bench, project, position = self.bench, self.bench.experiment, self.position
        self._ask("")
        if project is None or not bench.on_view.editor.flush():
            return

        def adopt(steps: dict[str, int] | None) -> None:
            if not is_undo and steps != {}:
                self._done.setdefault(position, []).append(steps)
            changed = "" if steps is None else f" That changed {count(len(steps), 'frame')}."
            bench.say("Undone." if is_undo else f"Saved.{changed}")
            self.edited.emit()
            bench.remeasured.emit("")
            bench.reload(stay=True)
            if bench.on_view.wanted:
                bench.show_field(bench.on_view.wanted)

        bench.say("Saving…")
        self._edits += 1
        # The job queues behind the measuring of edits. As its name begins with "measure", it is
        # finished even if another project is opened.
        bench.project_jobs.start(f"measure tracks {self._edits}", partial(edit, project), adopt)
