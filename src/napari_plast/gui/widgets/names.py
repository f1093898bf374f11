"""A box for proteins' names, which it completes."""

import re

from qtpy.QtCore import QModelIndex, QStringListModel, Qt
from qtpy.QtWidgets import QCompleter, QLineEdit

from napari_plast.annotations.index import ProteinIndex
from napari_plast.project.search.queries import Queries


class NameBox(QLineEdit):
    """It holds one or more proteins or samples."""

    def __init__(self, invitation: str) -> None:
        super().__init__()
        self.setPlaceholderText(invitation)
        self._names = QStringListModel(self)
        completer = _LastNameCompleter(self._names, self)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.setCompleter(completer)

    def offer(self, queries: Queries | None) -> None:
        """Complete the names of these profiles."""
        self._names.setStringList(queries.completions if queries else [])

    def list_names(self, queries: Queries) -> list[str]:
        """Give the names that were typed."""
        return split_names(self.text(), queries.index)

    def show_names(self, queries: Queries, names: tuple[str, ...]) -> None:
        """Write the names of some profiles."""
        self.setText(" ".join(spell_name(queries, name) for name in names))


def split_names(text: str, index: ProteinIndex) -> list[str]:
    """Split at spaces, commas and semicolons, except within a name such as ``DUR1,2``.

    A condition in brackets stays with the protein before it.
    """
    if found := re.search(r"\s*(\[[^\]]*\])", text):
        *before, protein = split_names(text[: found.start()], index) or [""]
        return [*before, f"{protein} {found[1]}", *split_names(text[found.end() :], index)]
    parts = re.split(r"([\s,;]+)", text.strip(" ,;"))
    names = []
    while parts:
        ends = range(min(len(parts), 9), 0, -1)
        end = next((end for end in ends if end % 2 and index.find("".join(parts[:end]))), 1)
        if end == 1 and parts[1:2] == [","] and parts[2].isdigit():
            end = 3
        names.append("".join(parts[:end]))
        parts = parts[end + 1 :]
    return list(filter(None, names))


def spell_name(queries: Queries, name: str) -> str:
    """Give a profile's gene name, unless typing that would find another."""
    shown = queries.display_name(name)
    protein = queries.fit.samples[name].protein if name in queries.fit.samples else name
    return shown if queries.index.find(queries.index.display_name(protein)) == protein else name


class _LastNameCompleter(QCompleter):
    """Completes the name that is being typed, and keeps those before it."""

    _before = ""

    def splitPath(self, path: str | None) -> list[str]:
        self._before, name = re.split(r"(?<![^\s;])(?=[^\s;]*$)", path or "", maxsplit=1)
        return [name]

    def pathFromIndex(self, index: QModelIndex) -> str:
        return f"{self._before}{super().pathFromIndex(index)}"
