"""The Explore dock's large view, which lies over napari's canvas while that dock is in front."""

from typing import Any

from qtpy.QtCore import QEvent, QObject, Qt, Signal
from qtpy.QtWidgets import (
    QCheckBox,
    QLabel,
    QMainWindow,
    QPushButton,
    QSlider,
    QSplitter,
    QStackedWidget,
    QWidget,
)

from napari_plast.gui.jobs import make_delay
from napari_plast.gui.widgets.controls import Panel, find_frame, is_seen, make_label, stress
from napari_plast.gui.widgets.gallery import SIDES, Gallery
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.workbench import Workbench

_SIDE = 84
_PLOT_SHARE = 0.7


class StagedPanel(PlotPanel):
    """A tab with controls and tables in the dock, and its plot and cells on a large ``page``."""

    left = Signal()
    """The user wants to see the canvas."""

    def __init__(self, bench: Workbench, name: str, hint: str) -> None:
        super().__init__(bench, name)
        self.page, self.gallery = Panel(bench), Gallery(bench, _SIDE)
        self.whole = self.button("Undo zoom", self.zoom.reset, "Show the whole plot.")
        self.images = self.button("Show images", self.left.emit, "Uncover napari's canvas.")
        self.side, self.shared = QSlider(Qt.Orientation.Horizontal), QCheckBox("Same contrast")
        self.shared.setToolTip("Show all cells on one scale of brightness, not each on its own.")
        self.side.setToolTip("The size of the cells")
        self.side.setRange(*SIDES)
        self.side.setValue(_SIDE)
        self.side.setFixedWidth(130)
        self.large = self.button("Hide plot", self._fit, "Give the cells the whole view.")
        self.large.setCheckable(True)

        self._cells = self.make_part()
        self._cells.add_bar(
            make_label("Typical cells"), self.shared, QLabel("Size"), self.side, self.large
        )
        self._cells.add(self.gallery, stretch=1)
        self._split = QSplitter(Qt.Orientation.Vertical)
        self._split.setChildrenCollapsible(False)
        self._split.addWidget(self.plot)
        self._split.addWidget(self._cells)
        self._split.setSizes([round(1000 * share) for share in (_PLOT_SHARE, 1 - _PLOT_SHARE)])
        self.page.add_bar(make_label(hint), self.whole, self.save, self.images)
        self.page.add(self._split, stretch=1)
        self._cells.hide()

        self.side.valueChanged.connect(self.gallery.set_side)
        self.gallery.enlarged.connect(self.side.setValue)
        self.shared.toggled.connect(self.gallery.share_contrast)
        self.gallery.visited.connect(self.left)
        self.gallery.installEventFilter(self)

    def clear(self) -> None:
        self.gallery.show_strips([])

    def invalidate(self) -> None:
        self.images.setVisible(self.bench.source is not None or len(self.bench.viewer.layers) > 0)
        super().invalidate()

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        if event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent):
            self._fit()
        return False

    def _fit(self) -> None:
        has_cells = not self.gallery.isHidden()
        self._cells.setVisible(has_cells)
        self.plot.setVisible(not (has_cells and self.large.isChecked()))
        self.large.setText("Show plot" if self.large.isChecked() else "Hide plot")


class Stage(QStackedWidget):
    """Holds the pages. It steps aside for the images, and leaves a button that brings it back."""

    def __init__(self, dock: QWidget) -> None:
        super().__init__()
        self.back = stress(QPushButton("Back to the plot"))
        self.back.clicked.connect(self.come_back)
        self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        self._dock, self._is_aside, self._is_wanted = dock, False, False
        self._soon = make_delay(self, self._follow)
        dock.installEventFilter(self)
        for part in (self, self.back):
            dock.destroyed.connect(part.deleteLater)

    def want(self, is_wanted: bool) -> None:
        """Say whether there is anything to show."""
        self._is_wanted = is_wanted
        self._follow()

    def step_aside(self) -> None:
        """Uncover the canvas."""
        self._is_aside = True
        self._follow()

    def come_back(self) -> None:
        """Cover it again."""
        self._is_aside = False
        self._follow()

    def eventFilter(self, watched: QObject | None, event: Any) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.Resize):
            self._follow_soon()
        return False

    def _follow_soon(self) -> None:
        # Qt announces that a dock goes behind another before it does, so look a moment later.
        self._soon.start(0)

    def _follow(self) -> None:
        canvas = self.parentWidget() or self._attach()
        if canvas is not None:
            is_in_front = self._is_wanted and is_seen(self._dock)
            self.setGeometry(canvas.rect())
            self.back.adjustSize()
            self.back.move(canvas.width() - self.back.width() - 12, 12)
            for part, is_shown in ((self, not self._is_aside), (self.back, self._is_aside)):
                part.setVisible(is_in_front and is_shown)
                part.raise_()

    def _attach(self) -> QWidget | None:
        """Lay the stage on the canvas, which can be found only once napari has placed the dock."""
        frame = find_frame(self._dock)
        window = frame.parentWidget() if frame else None
        canvas = window.centralWidget() if isinstance(window, QMainWindow) else None
        if frame is not None and canvas is not None:
            frame.visibilityChanged.connect(self._follow_soon)
            canvas.installEventFilter(self)
            self.setParent(canvas)
            self.back.setParent(canvas)
        return canvas
