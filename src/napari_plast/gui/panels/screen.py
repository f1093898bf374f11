"""Opening a screen, and putting right what was misunderstood of it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from qtpy.QtWidgets import QFormLayout, QLineEdit

from napari_plast.gui.viewer.layer_input import ask_layers
from napari_plast.gui.widgets.controls import Panel, Table, enable, make_label
from napari_plast.gui.widgets.forms import SettingsForm
from napari_plast.gui.workbench import Workbench
from napari_plast.project.previewing import save_as_screen
from napari_plast.project.summary import describe_screen, tabulate_screen
from napari_plast.settings import ReadSettings
from napari_plast.settings.combining import combine_settings

_INVITATION = (
    "Open a folder of images, a manifest or a project, or drop it here. "
    "No images at hand? Try the demo."
)
_BOXES = {
    "pattern": ("File pattern", "optional: {protein}/*_{channel}.tif"),
    "signal": ("Signal", "GFP, a word or a number"),
    "cell": ("Cell", "DIC, BF, phase, …"),
    "nucleus": ("Nucleus", "DAPI, Hoechst, …"),
    "plate_map": ("Plate map", "optional: a table's path"),
    "exclude": ("Exclude", "optional: a list's path"),
}


class ScreenPanel(Panel):
    """Shows the fields, proteins and channels that were found, before anything runs."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.add(
            self.button(
                "Folder…", lambda: self._open(self.ask_folder), "Open images or a project."
            ),
            self.button("Manifest…", lambda: self._open(self.ask_file), "Open a table of fields."),
            self.button("Layers…", self._use_layers, "Use the images in the viewer."),
            self.button("Demo", self._start_demo, "Simulate a small screen and run it."),
        )
        self.summary, self.table, self.details = make_label(), Table(), Panel(bench)
        self.add(self.summary)
        self.add(self.table, stretch=1)
        self.add(self.details)
        self.column.addStretch()
        form = QFormLayout()
        self.boxes = {name: QLineEdit() for name in _BOXES}
        for name, (title, hint) in _BOXES.items():
            self.boxes[name].setPlaceholderText(hint)
            self.boxes[name].editingFinished.connect(self.guard(self._apply))
            form.addRow(title, self.boxes[name])
        self.details.column.addLayout(form)
        self.reading = SettingsForm(ReadSettings)
        self.reading.valueChanged.connect(self.guard(self._apply))
        self.target = make_label()
        self.move_project = self.button("Project folder…", self._choose_target, "Where results go.")
        self.details.add(self.reading)
        self.details.add(self.target, self.move_project)
        self.details.add(
            self.button("Plate map…", partial(self._browse, "plate_map")),
            self.button("Exclude…", partial(self._browse, "exclude")),
            self.button("Images moved…", self._relocate, "Say where the images are now."),
        )
        bench.opened.connect(self._show_settings)
        bench.screen_found.connect(self._show_screen)
        bench.results_changed.connect(self._show_target)
        bench.command.ended.connect(self._open_demo)
        self._awaits_demo = False
        self._show_settings()
        self._show_screen()

    def _open(self, ask: Callable[[str], Path | None]) -> None:
        if path := ask("Open a screen or a project"):
            self.bench.open(path)

    def _use_layers(self) -> None:
        chosen = ask_layers(self, self.bench.viewer)
        if chosen and (folder := self.ask_folder("A new, empty folder for the images and project")):
            save_as_screen(chosen.channels, folder / "images")
            self.bench.open(folder / "images")
            self.bench.canvas.scale[:], self.bench.canvas.offset[:] = chosen.scale, chosen.offset

    def _start_demo(self) -> None:
        self.bench.command.start(["demo", "--no-gui"])
        self._awaits_demo = True

    def _open_demo(self, succeeded: bool) -> None:
        from napari_plast.project.demo import locate_demo

        if self._awaits_demo and succeeded:
            self.guard(lambda: self.bench.open(locate_demo() / "project"))()
        self._awaits_demo = False

    def _browse(self, box: str) -> None:
        if path := self.ask_file(_BOXES[box][0]):
            self.boxes[box].setText(str(path))
            self._apply()

    def _choose_target(self) -> None:
        if folder := self.ask_folder("A new, empty folder for the project"):
            self.bench.folder = folder
            self._show_target()

    def _relocate(self) -> None:
        bench = self.bench
        is_manifest = (
            bench.source is not None and bool(bench.source.suffix) and not bench.source.is_dir()
        )
        if path := (self.ask_file if is_manifest else self.ask_folder)("Where are the images now?"):
            if bench.project is not None:
                bench.project.relocate(path)
            bench.open(bench.project.path if bench.project else path)

    def _apply(self) -> None:
        texts = {name: box.text().strip() for name, box in self.boxes.items()}
        words = {role: texts.pop(role) for role in ("signal", "cell", "nucleus")}
        channels = dict(self.bench.settings.input.channels) | words
        inputs = {name: text or None for name, text in texts.items()}
        given = {"channels": {role: word for role, word in channels.items() if word}}
        changes = {"input": inputs | given, "read": self.reading.value()}
        self.bench.set_settings(combine_settings(self.bench.settings, changes, "the form"))

    def _show_settings(self) -> None:
        inputs = self.bench.settings.input
        values = dict(inputs) | {str(role): word for role, word in inputs.channels.items()}
        for name, box in self.boxes.items():
            box.setText(str(values.get(name) or ""))
        self.reading.setValue(self.bench.settings.read)
        self._show_target()

    def _show_target(self) -> None:
        folder = self.bench.folder
        self.target.setText(f"Project: {folder.name}" if folder else "")
        enable(self.move_project, "The project exists already." if self.bench.project else "")

    def _show_screen(self) -> None:
        bench = self.bench
        for part in (self.details, self.table):
            part.setVisible(bench.source is not None)
        if bench.screen is not None and bench.source is not None:
            self.summary.setText("\n".join(describe_screen(bench.screen)))
            self.table.setValue(tabulate_screen(bench.screen, bench.source))
            return
        self.table.setValue(pd.DataFrame())
        if bench.source is not None:
            self.summary.setText(
                f"Looking at {bench.source.name}. If nothing appears, fill in the boxes."
            )
        else:
            self.summary.setText(
                "This project has no images; use Search and Explore."
                if bench.folder
                else _INVITATION
            )
