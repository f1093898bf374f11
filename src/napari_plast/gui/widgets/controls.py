"""Small widgets that the docks share. Users' text is never read as markup."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any, cast

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from napari_plast.errors import PlastError
from napari_plast.gui.workbench import Workbench

TABLE_FILES = "Tables (*.csv *.tsv *.xlsx *.parquet)"
_TOP = QModelIndex()


class Panel(QWidget):
    """A column of controls over a workbench."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self.bench = bench
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(3, 3, 3, 3)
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

    def guard(self, action: Callable[[], object]) -> Callable[..., None]:
        """Give a slot that ignores its arguments, and shows what the user can put right."""

        def slot(*_: object) -> None:
            try:
                action()
            except (PlastError, OSError) as error:
                self.bench.warn(str(error))

        return slot

    def button(self, text: str, action: Callable[[], object], tip: str = "") -> QPushButton:
        """Make a button."""
        button = QPushButton(text)
        button.setToolTip(tip)
        button.setProperty("tip", tip)
        button.clicked.connect(self.guard(action))
        return button

    def ask_file(self, title: str) -> Path | None:
        """Ask for a file to read."""
        name, _ = QFileDialog.getOpenFileName(self, title)
        return Path(name) if name else None

    def ask_folder(self, title: str) -> Path | None:
        """Ask for a folder."""
        name = QFileDialog.getExistingDirectory(self, title)
        return Path(name) if name else None

    def ask_target(self, name: str, kinds: str) -> Path | None:
        """Ask for a file to write."""
        chosen, _ = QFileDialog.getSaveFileName(self, "Save as", name, kinds)
        return Path(chosen) if chosen else None


def enable(button: QWidget, obstacle: str) -> None:
    """Disable a button if there is an obstacle, which its tooltip then names."""
    button.setEnabled(not obstacle)
    button.setToolTip(obstacle or button.property("tip") or "")


def make_label(text: str = "") -> QLabel:
    """Make a label that wraps plain text."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setMinimumWidth(20)
    return label


def scrolling(widget: QWidget) -> QScrollArea:
    """Let a widget scroll where the window is too small for it."""
    area = QScrollArea()
    area.setWidgetResizable(True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setWidget(widget)
    return area


class Messages(QPlainTextEdit):
    """What the workbench last said; hidden while that is nothing."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__()
        self.setReadOnly(True)
        self.hide()
        bench.said.connect(self.tell)

    def tell(self, text: str, is_fault: bool) -> None:
        """Show a text, framed if it reports a fault."""
        self.setPlainText(text)
        self.setStyleSheet("border: 2px solid #D55E00" if is_fault else "")
        lines = min(len(text) // 45 + text.count("\n") + 1, 4)
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 18)
        self.setVisible(bool(text))


class _Model(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.table = pd.DataFrame()
        self._cells: Any = None

    def replace(self, table: pd.DataFrame) -> None:
        self.beginResetModel()
        self.table, self._cells = table, table.to_numpy(object)
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self.table.columns)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        value = self._cells[index.row(), index.column()]
        if pd.api.types.is_bool(value):
            text = "yes" * bool(value)
        elif pd.api.types.is_float(value):
            text = "" if value != value else f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
        else:
            text = str(value)
        return text if role == Qt.ItemDataRole.DisplayRole else f"<qt>{escape(text)}</qt>"

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        is_heading = (
            orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        )
        return str(self.table.columns[section]) if is_heading else None


class Table(QTableView):
    """A data frame, sorted by a click on a heading."""

    chosen = Signal(object)
    """The row that was clicked."""
    reordered = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self._sorting: tuple[str, bool] | None = None
        self.setModel(self._model)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setWordWrap(False)
        self.setMinimumHeight(90)
        rows: Any = self.verticalHeader()
        rows.hide()
        rows.setDefaultSectionSize(self.fontMetrics().height() + 6)
        headings = cast(Any, self.horizontalHeader())
        headings.setStretchLastSection(True)
        headings.sectionClicked.connect(self._sort_by_heading)
        self.clicked.connect(self._choose)
        self.activated.connect(self._choose)

    def value(self) -> pd.DataFrame:
        """Give the table in the order shown."""
        return self._model.table

    def setValue(self, table: pd.DataFrame) -> None:
        """Show a table, sorted as the one before it was."""
        if self._sorting and self._sorting[0] in table:
            table = table.sort_values(self._sorting[0], ascending=self._sorting[1], kind="stable")
        self._model.replace(table.reset_index(drop=True))
        # Qt's own fitting asks for every cell, which is slow.
        measure = self.fontMetrics().horizontalAdvance
        for column, name in enumerate(table.columns):
            texts = [
                self._model.data(self._model.index(row, column))
                for row in range(min(len(table), 12))
            ]
            self.setColumnWidth(
                column, min(max(map(measure, [str(name), *filter(None, texts)])) + 20, 170)
            )

    def sort_by(self, column: str, ascending: bool = True) -> None:
        """Sort now, and whenever the table is replaced."""
        self._sorting = column, ascending
        self.setValue(self.value())
        self.reordered.emit()

    def _sort_by_heading(self, section: int) -> None:
        name = self.value().columns[section]
        self.sort_by(name, self._sorting != (name, True))

    def _choose(self, index: QModelIndex) -> None:
        self.chosen.emit(self.value().iloc[index.row()])
