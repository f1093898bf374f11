"""The outlines of the field on view: their edits, their undo history, and saving them."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QObject, Qt, Signal

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError
from napari_plast.gui.jobs import explain, make_delay
from napari_plast.gui.viewer.canvas import KEPT, NUCLEI, Canvas
from napari_plast.gui.viewer.judgements import Judgements, judge
from napari_plast.imaging.outlines import Outlines
from napari_plast.project.corrections.correcting import UnseenCorrectionError
from napari_plast.project.project import Project

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

Change = Callable[["FieldView"], Outlines | None]
"""Gives a view's outlines after an edit, or None for the automatic ones."""

_PLANES = {"outlines": "bodies", "nuclei": "nuclei"}
_NO_STEP = {-1: "There is nothing to undo in this field.", 1: "There is nothing to redo."}
_FRAME_MS, _MOST_BODIES_AT_ONCE = 20, 200


@dataclass(frozen=True)
class _History:
    """The steps of the project's history that undo and redo walk along.

    ``now`` is the place in ``steps``, and ``saved`` the step that the project has last. Undoing
    step 2 saves a copy of step 1 as step 3, so ``saved`` need not be among ``steps``.
    """

    steps: tuple[int, ...]
    now: int
    saved: int

    def reaches(self, direction: int) -> bool:
        return 0 <= self.now + direction < len(self.steps)

    def follow(self, view: "FieldView") -> "_History":
        if (step := _find_step(view)) == self.saved:
            return self
        return _History((*self.steps[: self.now + 1], step), self.now + 1, step)


_Saved = tuple["FieldView", _History]
_Save = Callable[[Project, "FieldView", _History], _Saved]


class _ImpossibleEditError(Exception):
    """There was nothing to save, as after a click on the background."""


class Editor(QObject):
    """Every change to the outlines, by a tool or by napari's brush, is one step and is saved.

    Changes are made and saved in turn on a thread, each on the result of the one before.

    Attributes
    ----------
    opened
        How many fields have been opened. If it changes during a drag, the drag is on a past field.
    """

    changed = Signal()
    saved = Signal()
    refused = Signal(str)
    failed = Signal(str)
    """An edit could not be written. It waits for `retry` or `discard`."""
    overtaken = Signal()
    """Another window has saved this field, so the edits that waited here are dropped."""
    _finished = Signal()

    def __init__(self, canvas: Canvas, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas = canvas
        self.view: FieldView | None = None
        self.opened, self._is_held = 0, False
        self._project: Project | None = None
        self._layers: dict[str, Any] = {}
        self._shown: dict[str, Labels] = {}
        self._history = _History((0,), 0, 0)
        self._histories: dict[tuple[object, ...], _History] = {}
        self._waiting: deque[_Save] = deque()
        self._thread = ThreadPoolExecutor(1, "plast")
        self._saving: Future[tuple[_Saved, Judgements | None]] | None = None
        self._then: Callable[[], object] | None = None
        self._finished.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        # napari announces a stroke before it is in the array.
        self._soon = make_delay(self, self._catch_up)
        self._judgements: Judgements | None = None
        self._next_frame = make_delay(self, self.annotate)

    @property
    def outlines(self) -> Outlines | None:
        """The outlines as they were last saved."""
        return self.view.outlines if self.view else None

    @property
    def is_busy(self) -> bool:
        """Whether an edit is being saved or drawn."""
        return self._saving is not None or self._judgements is not None

    def find_obstacle(self, direction: int) -> str:
        """Say why undo (-1) or redo (1) cannot be done; nothing if it can."""
        can_step = self.outlines is not None and self._history.reaches(direction)
        return "" if can_step else _NO_STEP[direction]

    def close(self) -> None:
        """Let go of the field. Call `flush` first, or use `after_saving`."""
        if self.view is not None:
            self._histories[self._identify(self.view)] = self._history
        self.view, self._layers, self._shown, self._judgements = None, {}, {}, None

    def open(self, project: Project, view: "FieldView", judgements: Judgements | None) -> None:
        """Show a field's outlines. `annotate` must follow.

        Undo goes on where the user left this field. If the field is new to this window, or was
        saved elsewhere since, undo goes back through all its saves.
        """
        self._project, self.view, step = project, view, _find_step(view)
        self.opened += 1
        known = self._histories.get(self._identify(view))
        is_current = known is not None and known.saved == step
        self._history = (
            known if known and is_current else _History(tuple(range(step + 1)), step, step)
        )
        self._show(judgements)
        self._next_frame.stop()
        if self._layers:
            self._canvas.viewer.layers.selection.active = self._layers["outlines"]

    def annotate(self) -> None:
        """Draw the links and reasons that go with the outlines."""
        if (judgements := self._judgements) is not None:
            self._judgements = None
            self._canvas.annotate(judgements)

    def apply(self, change: Change) -> None:
        """Make an edit."""
        self._queue(partial(_save_change, change))

    def mark_checked(self, checked: bool) -> None:
        """Say that all outlines of the field are right, or take that back."""

        def save(project: Project, view: "FieldView", history: _History) -> _Saved:
            view = project.mark_checked(view, checked)
            return view, history.follow(view)

        self._queue(save)

    def step(self, direction: int) -> None:
        """Undo (-1) or redo (1)."""

        def save(project: Project, view: "FieldView", history: _History) -> _Saved:
            if not history.reaches(direction):
                raise _ImpossibleEditError(_NO_STEP[direction])
            try:
                view = project.save_step(view, history.steps[history.now + direction])
            except UnseenCorrectionError:
                raise
            except PlastError as error:
                raise _ImpossibleEditError(str(error)) from error
            return view, _History(history.steps, history.now + direction, _find_step(view))

        self._queue(save)

    def after_saving(self, action: Callable[[], object]) -> None:
        """Call ``action`` as soon as every edit is saved. It replaces one that still waits."""
        self._then = action
        self.retry()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Put off what waits for `after_saving` while this lasts."""
        self._is_held = True
        try:
            yield
        finally:
            self._is_held = False
            self._notice()

    def flush(self) -> bool:
        """Wait for the edits, and tell whether all are saved."""
        self._then = None
        self.retry()
        while self._saving is not None:
            wait([self._saving])
            self._finish()
        return not self._waiting

    def retry(self) -> None:
        """Save whatever is not saved yet."""
        self._take_strokes()
        self._save_next()

    def discard(self) -> None:
        """Give up the edits that could not be saved."""
        if self.view is not None and self._saving is None:
            self._waiting.clear()
            self._show(judge(self.view))

    def _identify(self, view: "FieldView") -> tuple[object, ...]:
        return self._project and self._project.path, view.field and view.field.id

    def _take_strokes(self) -> None:
        """Queue what napari's own tools have painted since the layers were last looked at."""
        for role, layer in self._layers.items():
            shown = self._shown[role]
            if (
                layer.data.shape == shown.shape
                and (where := np.flatnonzero(layer.data != shown)).size
            ):
                shown.flat[where] = values = np.asarray(layer.data).flat[where]
                self._waiting.append(partial(_save_change, _paint(_PLANES[role], where, values)))

    def _queue(self, save: _Save) -> None:
        if self.outlines is not None:
            self._take_strokes()
            self._waiting.append(save)
            self._save_next()

    def _save_next(self) -> None:
        if self._saving is not None:
            return
        if (then := self._then) and not self._is_held:
            # A stroke may have ended a moment ago, and would go with its layer.
            self._take_strokes()
            if not self._waiting:
                self._then = None
                then()
                return
        if not self._waiting:
            return
        assert self._project is not None
        assert self.view is not None
        save, state = self._waiting[0], (self._project, self.view, self._history)
        self._saving = self._thread.submit(lambda: (saved := save(*state), judge(saved[0])))
        self._saving.add_done_callback(self._announce)

    def _announce(self, _: object) -> None:
        # The window may have been closed meanwhile.
        with suppress(RuntimeError):
            self._finished.emit()

    def _finish(self) -> None:
        if self._saving is None or not self._saving.done():
            return
        saving, self._saving = self._saving, None
        try:
            (self.view, self._history), judgements = saving.result()
        except _ImpossibleEditError as error:
            self._waiting.popleft()
            self.refused.emit(str(error))
            if not self._waiting and self.view is not None and self._is_behind():
                self._show(judge(self.view))
        except UnseenCorrectionError:
            self._then = None
            self.discard()
            self.overtaken.emit()
        except Exception as error:  # noqa: BLE001 - whatever it is, the edit must not be lost
            self._then = None
            self.failed.emit(explain(error))
            return
        else:
            self._waiting.popleft()
            self.saved.emit()
            if not self._waiting:
                self._show(judgements)
                if judgements is not None and len(judgements.bodies) <= _MOST_BODIES_AT_ONCE:
                    self.annotate()
        self._save_next()

    def _is_behind(self) -> bool:
        return any(
            not np.array_equal(shown, getattr(self.outlines, _PLANES[role]))
            for role, shown in self._shown.items()
        )

    def _show(self, judgements: Judgements | None) -> None:
        assert self.view is not None
        shifts = self.view.prepared.shifts
        for role, shift, colour in (
            ("nuclei", shifts.nucleus, NUCLEI),
            ("outlines", shifts.cell, KEPT),
        ):
            if (labels := getattr(self.outlines, _PLANES[role], None)) is None:
                continue
            layer = self._layers.get(role)
            if (
                layer is None
                or layer is not self._canvas.find(role)
                or layer.data.shape != labels.shape
            ):
                layer = self._layers[role] = self._canvas.show_labels(role, labels, shift, colour)
            elif (differs := labels != self._shown[role]).any():
                # Only the changed pixels are written, since the user may have begun another stroke.
                layer.data_setitem(np.nonzero(differs), labels[differs])
            self._shown[role] = labels.copy()
            if layer.step is None:
                layer.step, layer.visible = self.step, role == "outlines"
                for event in (layer.events.paint, layer.events.set_data, layer.events.data):
                    event.connect(self._notice)
        self._judgements = judgements
        if judgements is not None and "outlines" in self._layers:
            self._canvas.judge_labels(self._layers["outlines"], judgements)
        # On a large field, drawing all in one step would hold up the next stroke.
        self._next_frame.start(_FRAME_MS)
        self.changed.emit()

    def _catch_up(self) -> None:
        """Save new strokes. An edit whose saving failed is tried again only along with one."""
        waiting = len(self._waiting)
        self._take_strokes()
        if not waiting or len(self._waiting) > waiting:
            self._save_next()

    def _notice(self) -> None:
        self._soon.start(0)


def _save_change(change: Change, project: Project, view: "FieldView", history: _History) -> _Saved:
    try:
        outlines = change(view)
    except PlastError as error:
        raise _ImpossibleEditError(str(error)) from error
    view = project.save_outlines(view, outlines)
    return view, history.follow(view)


def _find_step(view: "FieldView") -> int:
    return max((version.step for version in view.correction.versions.values()), default=0)


def _paint(plane: str, where: Any, values: Any) -> Change:
    def change(view: "FieldView") -> Outlines:
        from napari_plast.imaging.edits import fill_loop

        assert view.outlines is not None
        labels = getattr(view.outlines, plane).copy()
        labels.flat[where] = values
        for label in np.setdiff1d(values, [0]).tolist():
            labels = fill_loop(labels, label)
        return replace(view.outlines, **{plane: labels})

    return change
