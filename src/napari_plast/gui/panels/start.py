"""The ways in: an image in the viewer, a folder, a table, a recent project or the demo."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu, QPushButton

from napari_plast.gui.folders import list_recent
from napari_plast.gui.launch import open_dock
from napari_plast.gui.runs import Runs
from napari_plast.gui.widgets.controls import Choices, Panel, add_action, make_note, stress
from napari_plast.gui.widgets.layer_input import ask_layers
from napari_plast.gui.wording import WHERE, WHERE_TIP
from napari_plast.gui.workbench import Workbench
from napari_plast.project.previewing import save_as_screen


class StartPanel(Panel):
    """Shown while nothing is open. After that, `make_menu` offers the same."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.column.setSpacing(6)
        self._ways: dict[str, tuple[Callable[[], object], str]] = {
            "Open a folder…": (partial(self._open, self.ask_folder), "Of images, or a project."),
            "Open a file…": (
                partial(self._open, self.ask_file),
                "One image file, or a table that lists the files (a manifest).",
            ),
            "Use the layers…": (self._use_layers, "Make a project of the images in the viewer."),
            "Import a table…": (self._choose_table, "Features that were measured elsewhere."),
            "Try the demo": (self._start_demo, "A small simulated experiment, with its answers."),
        }
        folder, file, layers, table, demo = (self.button(n, *way) for n, way in self._ways.items())
        self.add_heading("An experiment")
        self.add(
            make_note("A folder as your microscope wrote it, or a project. You can drop it here.")
        )
        self.add(stress(folder))
        self.add(file, layers)
        self.add_heading("One image")
        self.add(make_note("Open it in napari, and have its compartment named. Nothing is saved."))
        self.add(self.button(WHERE, self._locate, WHERE_TIP))
        self.add_heading("No images at hand")
        self.add(table, demo)
        self._recent_heading, self.recent = (
            self.add_heading("Recent projects"),
            Choices(bench, False),
        )
        self.add(self.recent)
        self.column.addStretch()
        self._awaits_demo = False
        bench.command.ended.connect(self._open_demo)
        self.recent.offer(recent := self._list_recent())
        self._recent_heading.setVisible(bool(recent))

    def make_menu(self) -> QPushButton:
        """Make a button whose menu has the ways in."""
        button = QPushButton("Open")
        menu = QMenu(button)

        def fill() -> None:
            menu.clear()
            for ways in ({name: way[0] for name, way in self._ways.items()}, self._list_recent()):
                for name, action in ways.items():
                    add_action(menu, name, self.guard(action))
                menu.addSeparator()

        menu.aboutToShow.connect(fill)
        button.setMenu(menu)
        return button

    def _list_recent(self) -> dict[str, Callable[[], object]]:
        return {
            f"{path.parent.name} / {path.name}": partial(self.bench.open, path)
            for path in list_recent()
        }

    def _locate(self) -> None:
        open_dock(self.bench.viewer, "Explore").locate_layer()

    def _open(self, ask: Callable[[str], Path | None]) -> None:
        if path := ask("Open images or a project"):
            self.bench.open(path)

    def _use_layers(self) -> None:
        chosen = ask_layers(self, self.bench.viewer)
        if chosen and (folder := self.ask_folder("A new, empty folder for the images and project")):
            save_as_screen(chosen, folder / "images")
            # The project shows its own copy of these images, so the user's layers are hidden.
            for layer in self.bench.viewer.layers:
                layer.visible = False
            self.bench.open(folder / "images")

    def _choose_table(self) -> None:
        if table := self.ask_file("A table of features, with a row per cell or per protein"):
            self.bench.get_part(Runs).import_table(table)

    def _start_demo(self) -> None:
        self.bench.command.start(["demo", "--no-gui"])
        self._awaits_demo = True

    def _open_demo(self, succeeded: bool) -> None:
        from napari_plast.project.demo import locate_demo

        if self._awaits_demo and succeeded:
            self.guard(lambda: self.bench.open(locate_demo() / "project"))()
            self.bench.reload(self.bench.first_results.emit)
        self._awaits_demo = False
