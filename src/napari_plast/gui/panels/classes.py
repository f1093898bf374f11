"""The tab for classes of one's own: sorting cells, the shares that follow, and their accuracy."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

from qtpy.QtWidgets import QInputDialog, QMenu, QPushButton, QTabWidget

from napari_plast.gui.panels.sorting import SortPanel
from napari_plast.gui.widgets.controls import Panel, add_action, make_note
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.widgets.saving import ask_and_write_table, ask_output, write_output
from napari_plast.gui.workbench import Workbench
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries
from napari_plast.project.teach import Teaching
from napari_plast.report.class_plots import plan_confusion, plan_shares
from napari_plast.report.style import Plot

_Found = tuple[Plot[None], tuple[str, ...]]


class ClassPlot(PlotPanel):
    """A plot of what has been taught, over its notes."""

    def __init__(self, bench: Workbench, name: str, plan: Callable[[Teaching], _Found]) -> None:
        super().__init__(bench, name)
        self._plan, self.notes = plan, make_note()
        self.add(self.plot, stretch=1)
        self.add(self.notes)
        bench.taught.connect(self.work_out_again)

    def clear(self) -> None:
        self.notes.clear()

    def ask(self, project: Project, queries: Queries) -> None:
        def adopt(found: _Found) -> None:
            self.show_plot(found[0])
            self.notes.setText(" ".join(found[1]))

        self.work_out(queries, "Classing the cells…", partial(self._plan, Teaching(project)), adopt)


def _plan_shares(teaching: Teaching) -> _Found:
    shares = teaching.shares()
    return plan_shares(shares, teaching.classes), (*teaching.assess().notes, *shares.attrs["notes"])


def _plan_confusion(teaching: Teaching) -> _Found:
    found = teaching.assess()
    return plan_confusion(found), found.notes


class ClassesPanel(Panel):
    """Three pages, and a menu of what is done less often."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.sort = SortPanel(bench)
        self.shares = ClassPlot(bench, "classes", _plan_shares)
        self.accuracy = ClassPlot(bench, "class-accuracy", _plan_confusion)
        self.shares.add(
            self.shares.save,
            self.button("Save table…", partial(self._save_table, "class-shares", Teaching.shares)),
            self.button("Save each cell's…", partial(self._save_table, "classes", Teaching.cells)),
        )
        self.accuracy.add(self.accuracy.save)
        self.pages, self.more, self.menu = QTabWidget(), QPushButton("Classes"), QMenu(self)
        for title, page in {
            "Sort": self.sort,
            "Shares": self.shares,
            "Accuracy": self.accuracy,
        }.items():
            self.pages.addTab(page, title)
        self.more.setMenu(self.menu)
        self.pages.setCornerWidget(self.more)
        self.add(self.pages, stretch=1)
        self.menu.aboutToShow.connect(self._list_actions)
        bench.taught.connect(self._follow_left_out)
        self._left_out: list[str] = []

    def _follow_left_out(self) -> None:
        """While a class is left out of the results, teaching changes them, so read them again."""
        before = self._left_out
        self._left_out = self.sort.sorting.teaching.left_out if self.sort.sorting else []
        if before or self._left_out:
            self.bench.remeasured.emit("")
            self.bench.reload()

    def _list_actions(self) -> None:
        def offer(menu: Any, text: str, action: Callable[[], object]) -> Any:
            return add_action(menu, text, self.guard(action))

        self.menu.clear()
        self._left_out = self.sort.sorting.teaching.left_out if self.sort.sorting else []
        for name in self.sort.counts:
            own = self.menu.addMenu(name.replace("&", "&&"))
            item = offer(own, "Leave out of all other results", partial(self._leave_out, name))
            item.setCheckable(True)
            item.setChecked(name in self._left_out)
            offer(own, "Rename…", partial(self._rename, name))
            offer(own, "Remove", partial(self._give_name, name, None))
        self.menu.addSeparator()
        offer(self.menu, "Add examples from a table…", self._teach)
        offer(
            self.menu,
            "Save the examples…",
            partial(self._save_table, "examples", Teaching.examples),
        )
        offer(self.menu, "Save the classifier…", self._save_classifier)
        offer(self.menu, "Use a saved classifier…", self._use)
        offer(self.menu, "Forget the saved classifier", partial(self._change, Teaching.use, None))

    def _change(self, method: Callable[..., None], *arguments: object) -> None:
        self.sort.change(lambda sorting: method(sorting.teaching, *arguments))

    def _leave_out(self, name: str) -> None:
        self._change(Teaching.leave_out, *sorted({name} ^ set(self._left_out)))

    def _rename(self, name: str) -> None:
        new_name, _ = QInputDialog.getText(
            self, "Rename", f"<qt>A new name for {escape(name)}:</qt>"
        )
        if new_name.strip():
            self._give_name(name, new_name)

    def _give_name(self, name: str, new_name: str | None) -> None:
        self.sort.change(lambda sorting: sorting.rename_class(name, new_name))

    def _teach(self) -> None:
        if path := self.ask_file("A table of field, cell and class"):
            self._change(Teaching.teach, path, True)

    def _use(self) -> None:
        if path := self.ask_file("A saved classifier"):
            self._change(Teaching.use, path)

    def _save_table(self, name: str, make: Callable[[Teaching], Any]) -> None:
        if project := self.bench.project:
            ask_and_write_table(self, name, partial(make, Teaching(project)))

    def _save_classifier(self) -> None:
        project = self.bench.experiment
        if project and (path := ask_output(self, project, "classifier", "Classifier (*.npz)")):
            write_output(self.bench, path, partial(Teaching(project).save, path))
