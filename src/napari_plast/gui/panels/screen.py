"""Opening a screen, and putting right what was misunderstood of it."""

from functools import partial
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QCheckBox, QLineEdit

from napari_plast.errors import PlastError
from napari_plast.gui.panels.channels import ChannelsPanel
from napari_plast.gui.panels.naming import NamePanel, SamplesPanel
from napari_plast.gui.panels.planes import FramesPanel, PlanesPanel, name_frames
from napari_plast.gui.panels.start import StartPanel
from napari_plast.gui.runs import Runs
from napari_plast.gui.widgets.controls import (
    Choices,
    Menu,
    Panel,
    enable,
    make_label,
    make_note,
    set_tone,
)
from napari_plast.gui.widgets.forms import SettingsForm, ask_form
from napari_plast.gui.workbench import Workbench
from napari_plast.phrases import count
from napari_plast.project.pipeline.screen_summary import count_screen, describe_reading
from napari_plast.project.sources import Reading, is_project, list_readings, set_conditions
from napari_plast.settings import InputSettings, ReadSettings

if TYPE_CHECKING:
    from napari_plast.io.screen.diagnosis.advice import Advice

_MOST_ADVICE = 3
_NO_OUTLINES = (
    "Yeast is found without this. Tick it for other cells, if the protein shows their edges."
)
_CHOOSE_ROLES = (
    "Choose “Protein” below the picture of the tagged protein, then the other channels' roles."
)


class ScreenPanel(Panel):
    """Shows the channels, names and samples that were found, before anything runs."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.start, self.found = StartPanel(bench), self.make_part()
        self.add(self.start)
        self.add(self.found, stretch=1)
        self.more_images = self.button(
            "Add images…",
            self._add_folder,
            "Another condition's folder, or another frame.",
        )
        self.title = self.found.add_heading("", self.more_images, self.start.make_menu())
        self.source, self.summary, self.advice = Menu(), make_label(), Choices(bench, False)
        self.summary.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 4)
        self.details = self.make_part()
        for part in (self.source, self.summary, self.advice):
            self.found.add(part)
        self.found.add(self.details, stretch=100)
        self.found.column.addStretch(1)
        self._build_details(self.details)
        self.source.activated.connect(self.guard(lambda: bench.choose_source(self.source.value())))
        for signal in (bench.opened, bench.settings_changed, bench.results_changed):
            signal.connect(self._show_settings)
        bench.screen_found.connect(self._show_screen)
        self._show_settings()
        self._show_screen()

    def _build_details(self, details: Panel) -> None:
        bench = self.bench
        self.channels, self.names = ChannelsPanel(bench), NamePanel(bench)
        self.planes, self.frames = PlanesPanel(bench), FramesPanel(bench)
        self.samples, self._outlining = SamplesPanel(bench), self.make_part()
        self.on_signal = QCheckBox("Outline cells on the protein")
        self.on_signal.clicked.connect(self.guard(self._choose_segmenter))
        self._outlining.add(self.on_signal)
        self._outlining.add(make_note(_NO_OUTLINES))
        details.add_heading("Channels")
        for part in (self.channels, self.planes, self.frames, self._outlining, self.names):
            details.add(part)
        details.add(self.samples, stretch=100)
        more = details.add_fold("More options")
        details.column.addStretch(1)
        self.inputs = SettingsForm(InputSettings, ("pattern", "plate_map", "exclude"))
        self.reading = SettingsForm(ReadSettings, ("interval", "axes"))
        self.target, self.notes = make_label(), make_note()
        self.inputs.valueChanged.connect(self.guard(self._apply))
        self.reading.valueChanged.connect(self.guard(self._apply))
        self.move_project = self.button("Project folder…", self._choose_target, "Where results go.")
        more.add(self.inputs)
        more.add(
            self.button("Plate map…", partial(self._browse, "plate_map")),
            self.button("Strains to exclude…", partial(self._browse, "exclude")),
        )
        more.add(self.reading)
        more.add(self.target)
        more.add(
            self.move_project,
            self.button("Images moved…", self._relocate, "Say where the images are now."),
        )
        self.take_out = self.button(
            "Take this folder out", self._drop, "Drop its results. Its images and corrections stay."
        )
        more.add(self.take_out)
        more.add(self.notes)

    def _apply(self) -> None:
        try:
            self.bench.change_settings({"input": self.inputs.value(), "read": self.reading.value()})
        except PlastError:
            self._show_settings()
            raise

    def _browse(self, name: str) -> None:
        if path := self.ask_file(InputSettings.model_fields[name].title or name):
            self.bench.change_settings({"input": {name: path}})

    def _choose_segmenter(self) -> None:
        segmenter = "signal" if self.on_signal.isChecked() else "auto"
        self.bench.change_settings({"segmentation": {"segmenter": segmenter}})

    def _follow_advice(self, advice: "Advice") -> None:
        settings = self.bench.settings
        channels = advice.channels or settings.input.channels
        inputs = {"channels": channels, "pattern": advice.pattern or settings.input.pattern}
        self.bench.change_settings({"input": inputs})

    def _choose_target(self) -> None:
        if folder := self.ask_folder("A new, empty folder for the project"):
            self.bench.choose_folder(folder)

    def _relocate(self) -> None:
        bench = self.bench
        bench.command.require_idle()
        is_manifest = (
            bench.source is not None and bool(bench.source.suffix) and not bench.source.is_dir()
        )
        if path := (self.ask_file if is_manifest else self.ask_folder)("Where are the images now?"):
            if bench.project is not None:
                bench.project.relocate(path)
            bench.open(bench.project.path if bench.project else path)

    def _add_folder(self) -> None:
        bench = self.bench
        bench.command.require_idle()
        if bench.folder is None or not (new := self.ask_folder("Another folder of images")):
            return
        known, path = self._list_known(), new.resolve()
        reading, times = Reading(path, sum(one.path == path for one in known)), []
        if reading.turn:
            # The same folder may come again for another of its frames.
            chosen = bench.settings.read.time
            is_chosen = path == bench.source and chosen is not None and not bench.is_adding
            times = [t for t in self.frames.list_free() if t and t != chosen] if is_chosen else []
            if not times:
                raise PlastError(
                    f"{path.name} is in the project already. To add another of its frames, run "
                    "one alone first: choose it under “Frames”."
                )
        # If the project's file names give their conditions, only the new folder is asked for one.
        is_named = bench.conditions and not any(known.values()) and not reading.turn
        named = self._ask_conditions({**({} if is_named else known), reading: ""})
        if named is None:
            return
        own = [name.casefold() for one, name in named.items() if one.path == path]
        if reading.turn and ("" in own or len(set(own)) < len(own)):
            raise PlastError(
                "Frames of one folder show the same cells; give each its own condition."
            )
        set_conditions(bench.folder, named)
        bench.choose_source(reading, named[reading])
        if times:
            bench.change_settings({"read": {"time": times[-1]}})
        what = "the frame" if times else "the channels and samples"
        bench.say(f"Look at {what} of {path.name}, then press Run to add it.")

    def _list_known(self) -> dict[Reading, str]:
        """Give the project's folders of images, with the condition that each has as a whole."""
        return {one: held.condition for one, held in list_readings(self.bench.folder).items()}

    def _drop(self) -> None:
        bench, gone, known = self.bench, self.bench.reading, self._list_known()
        assert gone is not None
        others = [one for one in known if one != gone]
        if not others:
            raise PlastError("This is the project's only folder, so it cannot be taken out.")
        bench.choose_source(others[0])
        del bench.waiting[gone]
        self._show_settings()
        if gone in known:
            bench.get_part(Runs).take_out(gone, known[gone])

    def _ask_conditions(self, known: dict[Reading, str]) -> dict[Reading, str] | None:
        boxes = {reading: QLineEdit(name) for reading, name in known.items()}
        for box in boxes.values():
            box.setPlaceholderText("such as untreated")
            box.setMinimumWidth(220)
        held = list_readings(self.bench.folder)
        twice = {reading.path for reading in known if reading.turn}
        rows = []
        for reading, box in boxes.items():
            time = held[reading].settings.read.time if reading in held else 0
            frames = "the other frame" if time == 0 else name_frames(time)
            rows.append((reading.path.name + f", {frames}" * (reading.path in twice), box))
        note = "" if twice else "Leave these empty if the folders hold more of the same."
        if not ask_form(self, "Which condition does each folder show?", rows, note):
            return None
        return {reading: box.text().strip() for reading, box in boxes.items()}

    def _show_settings(self) -> None:
        bench = self.bench
        folder, source = bench.folder, bench.source
        self.start.setVisible(folder is None)
        self.found.setVisible(folder is not None)
        self.details.setVisible(source is not None)
        if folder is None:
            return
        known = self._list_known()
        for reading, (_, condition) in bench.waiting.items():
            known.setdefault(reading, condition or "")
        if bench.reading is not None:
            known.setdefault(bench.reading, bench.source_condition or "")
        names = {one: one.path.name + f": {name}" * bool(name) for one, name in known.items()}
        self.source.offer(names, bench.reading)
        for part in (self.source, self.take_out):
            part.setVisible(len(known) > 1)
        place = source or folder
        self.title.setText(f"{place.parent.name} / {place.name}" if place.is_file() else place.name)
        self.more_images.setVisible(source is not None and bench.queries is not None)
        self.inputs.setValue(bench.settings.input)
        self.reading.setValue(bench.settings.read)
        self.on_signal.setChecked(bench.settings.segmentation.segmenter == "signal")
        self.target.setText(f"Results go to {folder}")
        enable(self.move_project, "The project exists already." if is_project(folder) else "")

    def _show_screen(self) -> None:
        bench, screen = self.bench, self.bench.screen
        advice = getattr(bench.preview and bench.preview.stop, "advice", ())[:_MOST_ADVICE]
        # Advice that only assigns channels gets no buttons, since the channels' menus do the same.
        words = {channel.word for channel in bench.preview.channels} if bench.preview else set()
        is_of_roles = bool(advice) and all(
            a.channels and words.issuperset(a.channels.values()) for a in advice
        )
        self.advice.offer(
            {
                a.meaning[0].upper() + a.meaning[1:]: partial(self._follow_advice, a)
                for a in advice
                if not is_of_roles
            }
        )
        set_tone(self.summary, "warning" if bench.obstacle else "")
        self._outlining.setVisible(
            screen is not None and all(len(field.sources) == 1 for field in screen.fields)
        )
        self.notes.setText("")
        if screen is not None:
            said = [f"{count_screen(screen)}."]
            if movies := {field.position for field in screen.fields} - {""}:
                said.append(f"Each frame of {count(len(movies), 'movie')} counts as a field.")
            if screen.incomplete:
                said.append(
                    f"{count(len(screen.incomplete), 'field')} cannot be run: see More options."
                )
            channels = bench.preview.channels if bench.preview else ()
            if unused := [channel.title for channel in channels if channel.role is None]:
                said.append(f"Not used until you choose a role: channel {' and '.join(unused)}.")
            elif screen.ignored:
                said.append(f"Other files, not used: {len(screen.ignored):,} (see More options).")
            self.summary.setText(" ".join(said))
            self.notes.setText("\n".join(describe_reading(screen)))
        elif bench.source is None:
            self.summary.setText("This project was made from a table. See Explore and Search.")
        elif is_of_roles:
            self.summary.setText(_CHOOSE_ROLES)
        else:
            self.summary.setText(bench.obstacle or f"Looking at {bench.source.name}…")
