"""Small widgets that the docks share. Users' text is never read as markup."""

from collections.abc import Callable, Mapping
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import QRect, Qt
from qtpy.QtWidgets import (
    QComboBox,
    QDockWidget,
    QFileDialog,
    QFormLayout,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from napari_plast.errors import PlastError
from napari_plast.gui.jobs import make_delay
from napari_plast.gui.wording import name_controls
from napari_plast.gui.workbench import Workbench

_MOST_LINES = 9


class Panel(QWidget):
    """A column of controls over a workbench."""

    def __init__(self, bench: Workbench, margin: int = 3) -> None:
        super().__init__()
        self.bench = bench
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(margin, margin, margin, margin)
        self.column.setSpacing(4)

    def add(self, *parts: QWidget, stretch: int = 0) -> None:
        """Add a widget, or several in a row."""
        if len(parts) == 1:
            self.column.addWidget(parts[0], stretch)
            return
        row = QHBoxLayout()
        for part in parts:
            row.addWidget(part)
        self.column.addLayout(row, stretch)

    def add_form(self, rows: Mapping[str, QWidget]) -> QFormLayout:
        """Add controls below each other, each with its label at the left."""
        form = QFormLayout()
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for label, control in rows.items():
            form.addRow(label, control)
        self.column.addLayout(form)
        return form

    def add_grid(self, columns: int) -> QGridLayout:
        """Add a grid whose columns are equally wide, however few of them are filled."""
        grid = QGridLayout()
        grid.setSpacing(2)
        for column in range(columns):
            grid.setColumnStretch(column, 1)
        self.column.addLayout(grid)
        return grid

    def add_bar(self, wide: QWidget, *beside: QWidget) -> None:
        """Add a row in which the first widget takes all the room that the others leave."""
        row = QHBoxLayout()
        row.addWidget(wide, 1)
        for part in beside:
            row.addWidget(part)
        self.column.addLayout(row)

    def guard(self, action: Callable[[], object]) -> Callable[..., None]:
        """Wrap an action as a Qt slot, which shows a refusal as a message and not a traceback."""

        def slot(*_: object) -> None:
            self.bench.clear_message()
            try:
                action()
            except (PlastError, OSError) as error:
                self.bench.warn(str(error))

        return slot

    def button(self, text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        """Make a button."""
        button = QPushButton(text)
        set_tip(button, tip)
        button.clicked.connect(self.guard(action))
        return button

    def add_heading(self, text: str, *beside: QWidget) -> QLabel:
        """Begin a part of the panel, with some small controls at the right."""
        heading = make_label(text)
        heading.setStyleSheet("font-weight: bold")
        self.column.addSpacing(5)
        self.add_bar(heading, *beside)
        return heading

    def make_part(self) -> "Panel":
        """Make a panel with no margins, to be shown or hidden as one."""
        return Panel(self.bench, margin=0)

    def add_fold(self, title: str) -> "Panel":
        """Add a part that is folded away until its title is clicked."""
        part, switch = self.make_part(), QPushButton(f"▸ {title}")
        switch.setCheckable(True)
        switch.setStyleSheet("text-align: left; background: transparent; padding-left: 0")
        switch.toggled.connect(part.setVisible)
        switch.toggled.connect(lambda is_open: switch.setText(f"{'▾' if is_open else '▸'} {title}"))
        self.add(switch)
        self.add(part)
        part.hide()
        return part

    def ask_file(self, title: str) -> Path | None:
        """Ask for a file to read."""
        name, _ = QFileDialog.getOpenFileName(self, title)
        return Path(name) if name else None

    def ask_folder(self, title: str) -> Path | None:
        """Ask for a folder."""
        name = QFileDialog.getExistingDirectory(self, title)
        return Path(name) if name else None


class LazyPanel(Panel):
    """Its `refresh` is called when results change, or as soon after as it can be seen."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self._is_stale, self._soon = True, make_delay(self, self.invalidate)
        bench.results_changed.connect(self.invalidate)

    def refresh(self) -> None:
        """Bring the panel up to date with the workbench."""
        raise NotImplementedError

    def is_watched(self) -> bool:
        """Tell whether what it shows can be seen."""
        return is_seen(self)

    def invalidate(self) -> None:
        """Refresh when it can be seen."""
        self._is_stale = not self.is_watched()
        if not self._is_stale:
            self.refresh()

    def paintEvent(self, event: Any) -> None:
        if self._is_stale:
            self._soon.start(0)


def is_seen(widget: QWidget) -> bool:
    """Tell whether a widget can be seen. Qt's ``isVisible`` holds even behind another dock."""
    return not widget.visibleRegion().isEmpty()


def find_frame(widget: QWidget) -> QDockWidget | None:
    """Give the frame of the dock that holds a widget, once napari has put it in one."""
    frame = widget.parentWidget()
    while frame is not None and not isinstance(frame, QDockWidget):
        frame = frame.parentWidget()
    return frame


def enable(button: QWidget, obstacle: str) -> None:
    """Disable a button if there is an obstacle, which its tooltip then names."""
    button.setEnabled(not obstacle)
    button.setToolTip(quote(obstacle or button.property("tip") or ""))


def set_tip(widget: QWidget, text: str) -> None:
    """Give a widget a tooltip of plain text, which `enable` puts back once an obstacle is gone."""
    widget.setProperty("tip", text)
    widget.setToolTip(quote(text))


def add_action(menu: Any, text: str, action: Callable[[], object], tip: str = "") -> Any:
    """Add an entry to a menu, and give it. Qt would take a single & in a name for a shortcut."""
    item = menu.addAction(text.replace("&", "&&"))
    item.setToolTip(tip)
    item.triggered.connect(lambda: action())
    return item


def quote(text: str) -> str:
    """Escape text for a tooltip, which would otherwise read a name such as ``<b>`` as markup."""
    return f"<qt>{escape(text)}</qt>" if text else ""


def set_tone(label: QLabel, tone: str) -> None:
    """Colour a label as a ``note`` or a ``warning``, in a dock; with "", as any other."""
    label.setProperty("tone", tone)
    if style := label.style():
        style.polish(label)


class _WordingLabel(QLabel):
    """Where a note names an option, such as ``--time``, this shows the control's label."""

    def setText(self, text: str | None) -> None:
        super().setText(name_controls(text or ""))


def make_label(text: str = "") -> QLabel:
    """Make a label that wraps plain text."""
    label = _WordingLabel(name_controls(text))
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setMinimumWidth(20)
    return label


def make_note(text: str = "") -> QLabel:
    """Make a label in grey, for hints and notes."""
    label = make_label(text)
    label.setProperty("tone", "note")
    return label


def stress(button: QPushButton) -> QPushButton:
    """Make a button stand out as the next thing to do."""
    button.setStyleSheet(
        "QPushButton { font-weight: bold; padding: 6px }"
        "QPushButton:enabled { background: #0072B2; color: white }"
        "QPushButton:enabled:hover { background: #1a86c6 }"
    )
    return button


class Menu(QComboBox):
    """A choice that takes no more room than it is given, and that scrolling past cannot change."""

    def __init__(self, choices: Mapping[Any, str] | None = None, chosen: object = None) -> None:
        super().__init__()
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMaxVisibleItems(24)
        self.offer(choices or {}, chosen)

    def offer(self, choices: Mapping[Any, str], chosen: object = None) -> None:
        """Show a text for each value. If ``chosen`` is none of them, the first is."""
        self._values, texts = list(choices), list(choices.values())
        if texts != [self.itemText(row) for row in range(self.count())]:
            self.clear()
            self.addItems(texts)
        self.setCurrentIndex(self._values.index(chosen) if chosen in choices else 0)

    def value(self) -> Any:
        """Give the chosen value."""
        return self._values[self.currentIndex()] if self._values else None

    def wheelEvent(self, event: Any) -> None:
        event.ignore()


class Choices(Panel):
    """A few buttons that answer a question; hidden while there are none."""

    def __init__(self, bench: Workbench, in_a_row: bool = True) -> None:
        super().__init__(bench, margin=0)
        if in_a_row:
            self.column.setDirection(QVBoxLayout.Direction.LeftToRight)
        self._buttons: list[QPushButton] = []
        self.hide()

    def offer(self, choices: Mapping[str, Callable[[], object]]) -> None:
        """Replace the buttons with one for each of these actions, labelled by its key."""
        remove(self._buttons)
        for text, action in choices.items():
            self._buttons.append(button := self.button(text.replace("&", "&&"), action))
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self.add(button)
        self.setVisible(bool(choices))


def remove(widgets: list[Any]) -> None:
    """Take widgets out of the window, and out of their list."""
    while widgets:
        widget = widgets.pop()
        widget.hide()
        widget.deleteLater()


def scrolling(widget: QWidget) -> QScrollArea:
    """Let a widget scroll where the window is too small for it."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setWidget(widget)
    return area


class Messages(QPlainTextEdit):
    """A few lines of what the workbench said."""

    def __init__(self) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def tell(self, text: str, is_fault: bool) -> None:
        """Show a text, framed if it reports a fault."""
        self.setPlainText(text)
        # Setting a style, even the same one, has the whole window laid out and drawn again.
        if (style := "border: 2px solid #D55E00" if is_fault else "") != self.styleSheet():
            self.setStyleSheet(style)
        self._fit()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        metrics, room = self.fontMetrics(), QRect(0, 0, self.width() - 24, 0)
        needed = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, self.toPlainText()).height()
        self.setFixedHeight(min(needed, _MOST_LINES * metrics.lineSpacing()) + 18)
