"""A data frame in the window, under the headings that `name_column` gives."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, cast

import pandas as pd
from qtpy.QtCore import QAbstractTableModel, QModelIndex, QSize, Qt, Signal
from qtpy.QtGui import QPixmap
from qtpy.QtWidgets import QTableView, QWidget

from napari_plast.gui.widgets.controls import quote
from napari_plast.gui.wording import name_column

_TOP = QModelIndex()
_ROWS_FITTED, _WIDEST = 24, 170
# The room for columns in the narrowest dock, beside a scroll bar.
_NARROWEST = 380
_Role = Qt.ItemDataRole
_TEXT_ROLES = (_Role.DisplayRole, _Role.EditRole, _Role.ToolTipRole)


class _Model(QAbstractTableModel):
    edited = Signal(int, str, str)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.table = pd.DataFrame()
        self.editable: Collection[str] = ()
        self._cells: Any = None

    def replace(self, table: pd.DataFrame) -> None:
        self.beginResetModel()
        self.table, self._cells = table, table.to_numpy(object, copy=True)
        self.endResetModel()

    def rowCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self.table)

    def columnCount(self, parent: QModelIndex = _TOP) -> int:
        return len(self.table.columns)

    def put(self, row: int, column: str, value: object) -> None:
        number = self.table.columns.get_loc(column)
        self._cells[row, number] = self.table.iat[row, number] = value
        self.dataChanged.emit(self.index(row, number), self.index(row, number))

    def flags(self, index: QModelIndex) -> Qt.ItemFlag:
        flags = super().flags(index)
        is_editable = self.editable and self.table.columns[index.column()] in self.editable
        return flags | Qt.ItemFlag.ItemIsEditable if is_editable else flags

    def setData(self, index: QModelIndex, value: Any, role: int = 0) -> bool:
        if value != self.data(index):
            self.edited.emit(index.row(), self.table.columns[index.column()], value.strip())
        return True

    def data(self, index: QModelIndex, role: int = _Role.DisplayRole) -> Any:
        value = self._cells[index.row(), index.column()]
        if isinstance(value, QPixmap):
            return value if role == _Role.DecorationRole else None
        if role not in _TEXT_ROLES:
            return None
        return quote(_word(value)) if role == _Role.ToolTipRole else _word(value)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.table.columns):
            return None
        heading, meaning = name_column(self.table.columns[section])
        texts = {_Role.DisplayRole: heading, _Role.ToolTipRole: quote(meaning)}
        return texts.get(cast(Any, role)) or None


def put_first(table: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Move those of some columns that a table has to its left, where a narrow dock shows them."""
    first = [name for name in columns if name in table]
    return table[[*first, *table.columns.drop(first)]]


def _word(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else ""
    if pd.api.types.is_float(value):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return str(value)


class Table(QTableView):
    """A data frame, sorted by a click on a heading."""

    chosen = Signal(object)
    """The row that was clicked."""
    edited = Signal(int, str, str)
    """The number of a row, the column, and what was typed there."""
    reordered = Signal()

    def __init__(self, editable: Collection[str] = ()) -> None:
        super().__init__()
        self._model = _Model(self)
        self._model.editable = editable
        self._model.edited.connect(self.edited, Qt.ConnectionType.QueuedConnection)
        self._hidden: Collection[str] = ()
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

    def sizeHint(self) -> QSize:
        # The table asks for little and stretches into what is left, or its page would scroll.
        return QSize(200, self.minimumHeight())

    def value(self) -> pd.DataFrame:
        """Give the table in the order shown."""
        return self._model.table

    def setValue(self, table: pd.DataFrame, hidden: Collection[str] | None = None) -> None:
        """Show a table, sorted as the one before it was, and with the same ``hidden`` columns."""
        self._hidden = self._hidden if hidden is None else hidden
        if self._sorting and self._sorting[0] in table:
            # A column of pictures has no order.
            with suppress(TypeError):
                table = table.sort_values(
                    self._sorting[0], ascending=self._sorting[1], kind="stable"
                )
        self._model.replace(table.reset_index(drop=True))
        # Qt's own fitting asks for every cell, which is slow.
        measure, model = self.fontMetrics().horizontalAdvance, self._model
        rows = range(min(len(table), _ROWS_FITTED))
        room = _NARROWEST
        for column, name in enumerate(table.columns):
            texts = [name_column(name)[0], *(model.data(model.index(r, column)) for r in rows)]
            width = min(max(measure(text or "") for text in texts) + 14, _WIDEST)
            # The last column stretches over what is left, and its tooltips have what it cuts off.
            if column == len(table.columns) - 1 and room > _WIDEST / 4:
                width = min(width, room)
            self.setColumnHidden(column, name in self._hidden)
            self.setColumnWidth(column, width)
            room -= width * (name not in self._hidden)

    def put(self, row: int, column: str, value: object) -> None:
        """Change one cell, which may be given a picture, and leave the rest as it is."""
        self._model.put(row, column, value)

    def list_selected(self) -> list[int]:
        """Give the numbers of the selected rows, from the top."""
        return sorted({index.row() for index in self.selectedIndexes()})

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
