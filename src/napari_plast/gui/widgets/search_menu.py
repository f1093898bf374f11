"""A menu of a few choices, among which many more are found by typing."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, cast

from qtpy.QtCore import QStringListModel, Qt, QTimer
from qtpy.QtWidgets import QCompleter, QLineEdit

from napari_plast.analysis.comparison import Measure
from napari_plast.gui.widgets.controls import Menu

FEW = 8
_USUAL = re.compile(
    r"((nuclear|periphery|bud)_ratio|spots|has_spots|brightness|area(_um2)?)$"
    "|colocalization|marker_enrichment|class_"
)


class SearchMenu(Menu):
    """Any part of a choice's text finds it. What was found joins the menu."""

    def __init__(self) -> None:
        self._all: dict[Any, str] = {}
        self._texts, self._listed = QStringListModel(), 0
        super().__init__()
        self.setEditable(True)
        self.setInsertPolicy(Menu.InsertPolicy.NoInsert)
        self.setCompleter(None)
        self._finder = QCompleter(self._texts, self)
        self._finder.setFilterMode(Qt.MatchFlag.MatchContains)
        self._finder.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self._finder.setWidget(self)
        self._box = cast(QLineEdit, self.lineEdit())
        self._box.setPlaceholderText("Type to find more")
        self._box.textEdited.connect(self._find)
        self._box.editingFinished.connect(self._settle)
        self._finder.activated.connect(self._take)

    def offer(
        self, choices: Mapping[Any, str], chosen: object = None, listed: int | None = None
    ) -> None:
        """Show the first ``listed`` choices, and the chosen one."""
        self._all, self._listed = dict(choices), len(choices) if listed is None else listed
        self._texts.setStringList(list(choices.values()))
        few = {*list(choices)[: self._listed], chosen}
        super().offer({value: text for value, text in choices.items() if value in few}, chosen)

    def focusInEvent(self, event: Any) -> None:
        super().focusInEvent(event)
        # Typing then replaces the name. The click that brought the focus would undo a selection.
        QTimer.singleShot(0, self._box.selectAll)

    def _find(self, text: str) -> None:
        self._finder.setCompletionPrefix(text.strip())
        self._finder.complete()

    def _settle(self) -> None:
        """Take what was typed if it can mean only one choice, and else go back to the last."""
        typed, popup = self.currentText().strip().casefold(), self._finder.popup()
        if popup and popup.isVisible() and popup.currentIndex().isValid():
            return
        found = [text for text in self._all.values() if typed in text.casefold()]
        found = [text for text in found if text.casefold() == typed] or found
        if len(found) == 1 and found[0] != self.itemText(self.currentIndex()):
            self._take(found[0])
        self.setEditText(self.itemText(self.currentIndex()))

    def _take(self, text: str) -> None:
        self.offer(self._all, next(v for v, one in self._all.items() if one == text), self._listed)
        self.activated.emit(self.currentIndex())


class MeasureMenu(SearchMenu):
    """The measures that most experiments want, and by typing any other."""

    def __init__(self) -> None:
        super().__init__()
        self.setToolTip("Type a word, such as nucleolus or Manders, to find any other measure.")

    def offer_measures(self, measures: Sequence[Measure]) -> None:
        """Offer these, and keep the choice if it is among them."""
        usual = [one for one in measures if _USUAL.match(one.name)]
        usual.sort(key=lambda one: one.name != "nuclear_ratio")
        names = {one.name: name_measure(one) for one in (*usual, *measures)}
        self.offer(names, self.value(), len(usual) or FEW)


def name_measure(measure: Measure) -> str:
    """Give a measure's label as the beginning of a sentence; a feature's name as it is."""
    label = measure.label
    return label if label == measure.name else label[0].upper() + label[1:]
