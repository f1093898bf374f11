"""What the three docks share: tabs, the condition, messages, and the progress of a run."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from napari.utils.theme import get_theme
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import (
    QDockWidget,
    QHBoxLayout,
    QLabel,
    QMainWindow,
    QMenu,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QTabWidget,
    QWidget,
)

from napari_plast.gui.benches import find_workbench
from napari_plast.gui.editing import Editing
from napari_plast.gui.export import ExportButton
from napari_plast.gui.jobs import make_delay
from napari_plast.gui.widgets.controls import (
    Choices,
    Menu,
    Messages,
    Panel,
    add_action,
    is_seen,
    make_label,
    scrolling,
)
from napari_plast.gui.wording import DEMO_HINTS
from napari_plast.project.demo import MANIFEST

_NARROWEST_WINDOW = 1366
# A button with fewer letters than this stands beside its message, and a longer one below it.
_SHORT_CHOICE = 12
# The colours of notes and warnings: in napari's dark theme, and in its light one.
_TONES = ({"note": "#a4acb6", "warning": "#F0A030"}, {"note": "#5c626b", "warning": "#A84A00"})


class Tab(NamedTuple):
    """A page of a dock, and when it is offered; see `Dock.add_tab`."""

    title: str
    panel: QWidget
    tip: str
    can: Callable[[], object]
    leads: Callable[[], object]


class Dock(Panel):
    """A dock of the viewer's workbench. A screen or a project may be dropped on it."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(find_workbench(viewer))
        bench = self.bench
        self.setAcceptDrops(True)
        self.setMinimumWidth(410)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.tabs, self.progress, self.messages = QTabWidget(), QProgressBar(), Messages()
        # Five questions must fit side by side.
        self.tabs.setStyleSheet("QTabBar::tab { font-size: 11px; padding: 4px 3px }")
        self.choices, self.condition, self.export = Choices(bench), Menu(), ExportButton(bench)
        self.condition.setToolTip("Work within one condition, or across all of them.")
        self.cancel = self.button(
            "Cancel", bench.command.cancel, "Stop; the results stay as they are."
        )
        self.pages: list[Tab] = []
        self._asked_for: set[QWidget] = set()
        self.more, self.others = QPushButton("More"), QMenu(self)
        self.more.setToolTip("Other things that can be done with this project.")
        self.more.setMenu(self.others)
        self.others.setToolTipsVisible(True)
        self.others.aboutToShow.connect(self._list_others)
        self._conditions, self.footer = self.make_part(), QHBoxLayout()
        self._conditions.add(QLabel("Condition"), self.condition)
        self.condition.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.guide = make_label()
        self.guide.setStyleSheet("border-left: 3px solid #0072B2; padding: 2px 6px")
        self.add(self.guide)
        self.add(self.tabs, stretch=1)
        self.tabs.currentChanged.connect(self._show_guide)
        self._remarks = QHBoxLayout()
        self._remarks.addWidget(self.messages)
        self._remarks.addWidget(self.choices)
        self.choices.setMinimumWidth(100)
        self.column.addLayout(self._remarks)
        self.add(self.progress, self.cancel)
        self.footer.addWidget(self._conditions, 3)
        self.footer.addWidget(self.more, 1)
        self.footer.addWidget(self.export, 1)
        self.column.addLayout(self.footer)
        self._stage, self._began = "", (0.0, 0)
        self._frame: QDockWidget | None = None
        self._is_away = False
        self._soon = make_delay(self, self._settle_in)
        self.tabs.tabBarClicked.connect(self._end_remark)
        self.condition.activated.connect(lambda: bench.set_condition(self.condition.value()))
        bench.said.connect(self._tell)
        bench.opened.connect(self._forget_tabs)
        bench.results_changed.connect(self._follow_results)
        bench.results_changed.connect(self._show_conditions)
        bench.command.progressed.connect(self._show_progress)
        bench.command.started.connect(self._show_running)
        bench.command.ended.connect(self._show_running)
        bench.viewer.events.theme.connect(self._colour_notes)
        bench.docks.append(self)
        self._colour_notes()
        self._tell(*bench.message)
        self._show_running()
        self._show_conditions()

    @property
    def is_in_front(self) -> bool:
        """Whether it can be seen."""
        return is_seen(self)

    @property
    def has_tabs(self) -> bool:
        """Whether it has anything to show."""
        return any(map(self._is_offered, self.pages))

    def add_tab(
        self,
        title: str,
        panel: QWidget,
        tip: str,
        can: Callable[[], object] = lambda: True,
        leads: Callable[[], object] = lambda: True,
    ) -> None:
        """Add a page, after the others.

        ``can`` tells whether it has anything to show, and ``leads`` whether this experiment is
        likely to need it. With both it is a tab, and with only ``can`` it is listed under More.
        Both are asked again whenever the results change.
        """
        self.pages.append(Tab(title, panel, tip, can, leads))
        self.tabs.setTabToolTip(self.tabs.addTab(scrolling(panel), title), tip)
        self._offer_tabs()

    def bring_forward(self, panel: QWidget | None = None) -> None:
        """Come to the front, on the page of a panel if one is given."""
        for number, tab in enumerate(self.pages):
            if panel is not None and tab.panel.isAncestorOf(panel):
                self._asked_for.add(tab.panel)
                self._offer_tabs()
                self.tabs.setCurrentIndex(number)
        if frame := self.parentWidget():
            frame.show()
            frame.raise_()

    def join_others(self) -> None:
        """Become a tab beside the other docks, where napari has stacked this one under them."""
        frame = self.parentWidget()
        window = frame.parentWidget() if frame else None
        if frame is self._frame or not isinstance(frame, QDockWidget):
            return
        self._frame = frame
        frame.visibilityChanged.connect(self._settle_soon)
        others = [dock._frame for dock in self.bench.docks if dock is not self and dock._frame]
        if isinstance(window, QMainWindow):
            window.installEventFilter(self.bench.get_part(Editing))
            area = window.dockWidgetArea(frame)
            if beside := [other for other in others if window.dockWidgetArea(other) == area]:
                window.tabifyDockWidget(beside[-1], frame)
                self.bring_forward()
            _make_room(window)

    def sizeHint(self) -> QSize:
        window = self.window()
        return QSize(540 if window and window.width() >= 1800 else 440, 640)

    def changeEvent(self, event: Any) -> None:
        # napari takes a closed dock out of its frame, and makes a new one when it is opened again.
        if event.type() == QEvent.Type.ParentChange and self._frame and not self.parentWidget():
            self._frame = None
            self.bench.docks.remove(self)
            self._settle_soon()
        super().changeEvent(event)

    def showEvent(self, event: Any) -> None:
        self._settle_soon()

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: Any) -> None:
        first, *others = event.mimeData().urls()
        if others:
            self.bench.warn("Drop one thing at a time; for several images, drop their folder.")
        else:
            self.guard(lambda: self.bench.open(Path(first.toLocalFile())))()

    def _is_offered(self, tab: Tab) -> bool:
        return bool(tab.panel in self._asked_for or (tab.can() and tab.leads()))

    def _end_remark(self) -> None:
        """Clear the message when the user changes tab, unless it reports a fault or a run."""
        if not self.bench.message[1] and not self.bench.command.is_running:
            self.bench.clear_message()

    def _forget_tabs(self) -> None:
        self._asked_for.clear()

    def _follow_results(self) -> None:
        """Offer the tabs anew. One opened from More stays only while it has something to show."""
        self._asked_for &= {tab.panel for tab in self.pages if tab.can()}
        self._offer_tabs()

    def _offer_tabs(self) -> None:
        offered = [self._is_offered(tab) for tab in self.pages]
        # A dock with nothing to show keeps its first page, which says what it waits for.
        offered[:1] = [offered[0] or not any(offered)] if offered else []
        current = self.tabs.currentIndex()
        for number, is_offered in enumerate(offered):
            # Qt would lay out and draw the whole window again, even with nothing changed.
            if self.tabs.isTabVisible(number) != is_offered:
                self.tabs.setTabVisible(number, is_offered)
        if offered:
            self.tabs.setCurrentIndex(current if offered[current] else offered.index(True))
        self.more.setVisible(self.bench.queries is not None)
        self._show_guide()
        self._settle_soon()

    def _show_guide(self) -> None:
        is_demo = self.bench.source is not None and self.bench.source.name == MANIFEST
        self.guide.setText(
            is_demo * DEMO_HINTS.get(self.tabs.tabText(self.tabs.currentIndex()), "")
        )
        self.guide.setVisible(bool(self.guide.text()))

    def _list_others(self) -> None:
        self.others.clear()
        for dock in self.bench.docks:
            for tab in dock.pages:
                if tab.can() and not dock._is_offered(tab):
                    show = self.guard(partial(dock.bring_forward, tab.panel))
                    add_action(self.others, tab.title, show, tab.tip)

    def _settle_soon(self) -> None:
        self._soon.start(0)

    def _settle_in(self) -> None:
        """Follow what napari has done with this dock: placed it, shown it or closed it."""
        if self in self.bench.docks:
            self.join_others()
            self._step_back()
        elif self.bench.is_busy:
            # Results may still be on their way to its panels.
            self._soon.start(200)
        else:
            self.deleteLater()
        for dock in self.bench.docks:
            dock._place_message()

    def _step_back(self) -> None:
        """Leave the window while a project has nothing for this dock, and return when one has."""
        is_idle = self.bench.queries is not None and not self.has_tabs
        if self._frame and is_idle != self._is_away:
            self._is_away = is_idle
            self._frame.setVisible(not is_idle)

    def _colour_notes(self) -> None:
        tones = _TONES[sum(get_theme(self.bench.viewer.theme).background.as_rgb_tuple()) > 400]
        self.setStyleSheet("".join(f"QLabel[tone={t}] {{ color: {c} }}" for t, c in tones.items()))

    def _tell(self, text: str, is_fault: bool) -> None:
        self.messages.tell(text, is_fault)
        self._place_message()

    def _place_message(self) -> None:
        """Show the message in one dock only, even where several can be seen side by side."""
        speaks = next((dock for dock in self.bench.docks if dock.is_in_front), self) is self
        self.messages.setVisible(speaks and bool(self.messages.toPlainText()))
        self.choices.offer(self.bench.choices if speaks else {})
        is_short = len("".join(self.bench.choices)) < _SHORT_CHOICE and len(self.bench.choices) < 2
        ways = QHBoxLayout.Direction
        if (way := ways.LeftToRight if is_short else ways.TopToBottom) != self._remarks.direction():
            self._remarks.setDirection(way)

    def _show_conditions(self) -> None:
        conditions = self.bench.conditions
        self._conditions.setVisible(len(conditions) > 1)
        names = {name: name or "(none)" for name in conditions}
        self.condition.offer({None: f"All {len(conditions)}", **names}, self.bench.condition)

    def _show_running(self) -> None:
        for part in (self.progress, self.cancel):
            part.setVisible(self.bench.command.is_running)
        self._stage = ""
        self.progress.setRange(0, 0)
        if self.bench.command.is_running:
            self._tell("Starting…", False)

    def _show_progress(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self._stage, self._began = stage, (time.monotonic(), done)
            self._tell(f"{stage} ({total:,} in all)…" if total else f"{stage}…", False)
        began, done_before = self._began
        text = "%v of %m"
        if done > done_before:
            left = (time.monotonic() - began) * (total - done) / (done - done_before)
            text += f", {left:.0f} s left" if left < 100 else f", {left / 60:.0f} min left"
        # A bar at 0% looks as if the run hung. With a range of 0, Qt animates it instead.
        self.progress.setRange(0, total if done else 0)
        self.progress.setValue(done)
        self.progress.setFormat(text)


def _make_room(window: QMainWindow) -> None:
    """Enlarge napari's window, which starts too small for its docks, ours and an image."""
    if (screen := window.screen()) and window.width() < _NARROWEST_WINDOW:
        room = screen.availableGeometry()
        window.resize(
            window.size().expandedTo(QSize(_NARROWEST_WINDOW, 768)).boundedTo(room.size())
        )
        window.move(room.center() - window.rect().center())
