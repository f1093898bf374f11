"""The five steps: their settings, whether they are done, and a preview of each."""

from functools import partial
from typing import NamedTuple

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QButtonGroup, QHBoxLayout, QLabel, QPushButton

from napari_plast.gui.panels.shifts import ShiftsPanel
from napari_plast.gui.previews import Previews
from napari_plast.gui.widgets.controls import Panel, enable, make_label, make_note
from napari_plast.gui.widgets.forms import SettingsForm
from napari_plast.gui.widgets.search_menu import FEW, SearchMenu
from napari_plast.gui.workbench import Workbench
from napari_plast.project.previewing import STEPS, find_stale_steps
from napari_plast.settings import Settings


class _Step(NamedTuple):
    title: str
    purpose: str
    usual_settings: tuple[str, ...]


_ABOUT = {
    "background": _Step(
        "Remove the background",
        "Uneven light and the glow of the medium are taken out of each channel.",
        ("ball_radius",),
    ),
    "alignment": _Step(
        "Align the channels",
        "The other channels are moved onto the protein's.",
        (),
    ),
    "segmentation": _Step(
        "Outline the cells",
        "Cells and nuclei are outlined, buds joined to mothers, and unfit cells dropped.",
        ("organism", "segmenter", "diameter"),
    ),
    "features": _Step(
        "Measure the cells",
        "Each kept cell's pattern is described by several hundred numbers.",
        ("set",),
    ),
    "profiles": _Step(
        "Sum up each sample",
        "A sample's cells are summed up in one list of numbers, its profile. Samples whose "
        "profiles are close look alike.",
        ("control",),
    ),
}


class StepsPanel(Panel):
    """One step at a time, tried on the field on view. A preview changes nothing in the project."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.previews, self.feature, self.legend = Previews(bench, self), SearchMenu(), make_label()
        self.shifts = ShiftsPanel(bench, self.previews)
        self.purpose, self.name = make_note(), next(iter(STEPS))
        self.rows: dict[str, QPushButton] = {}
        self.states: dict[str, QLabel] = {}
        self._group = QButtonGroup(self)
        for number, name in enumerate(STEPS, 1):
            self._add_row(number, name)
        self.back = self.button("◀ Back", partial(self._move, -1))
        self.preview = self.button(
            "Preview", self._preview, "Try the settings on the field on view."
        )
        self.next = self.button("Next ▶", partial(self._move, 1))
        self.add(self.back, self.preview, self.next)
        for part in (self.purpose, self.legend, self.shifts, self.feature):
            self.add(part)
        self.add_heading("Settings", self.button("Reset", self._reset, "This step's defaults."))
        self.forms: list[tuple[str, SettingsForm]] = []
        self._add_forms(self, True)
        self._add_forms(self.add_fold("More settings"), False)
        self.column.addStretch()
        self.feature.activated.connect(lambda: self.previews.colour_cells(self.feature.value()))
        self.previews.shown.connect(self._show_legend)
        for signal in (bench.settings_changed, bench.results_changed, bench.screen_found):
            signal.connect(self._refresh)
        bench.on_view.changed.connect(self.previews.end)
        self._show_legend("", [])
        self._refresh()

    def _add_row(self, number: int, name: str) -> None:
        row = self.rows[name] = self.button(
            f"{number}   {_ABOUT[name].title}", partial(self._go, name)
        )
        state = self.states[name] = QLabel()
        state.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        state.setStyleSheet("background: transparent")
        row.setCheckable(True)
        row.setStyleSheet("QPushButton { text-align: left; padding: 6px 8px }")
        inside = QHBoxLayout(row)
        inside.setContentsMargins(0, 0, 8, 0)
        inside.addWidget(state, alignment=Qt.AlignmentFlag.AlignRight)
        self._group.addButton(row)
        self.add(row)

    def _add_forms(self, panel: Panel, usual: bool) -> None:
        from napari_plast.imaging.segmentation.registry import list_segmenters

        for step, sections in STEPS.items():
            for section in sections:
                model = type(getattr(self.bench.settings, section))
                first = _ABOUT[step].usual_settings if section == sections[0] else ()
                if names := [name for name in model.model_fields if (name in first) == usual]:
                    form = SettingsForm(model, names, {"segmenter": list_segmenters()})
                    form.valueChanged.connect(self.guard(partial(self._apply, section, form)))
                    self.forms.append((section, form))
                    panel.add(form)

    def _go(self, name: str) -> None:
        self.name = name
        self._refresh()
        self._preview()

    def _move(self, direction: int) -> None:
        self._go(list(STEPS)[list(STEPS).index(self.name) + direction])

    def _preview(self) -> None:
        if self.bench.screen is not None:
            self.previews.start(self.name)

    def _refresh(self) -> None:
        bench, names = self.bench, list(STEPS)
        for section, form in self.forms:
            form.setValue(getattr(bench.settings, section))
            form.setVisible(section in STEPS[self.name])
        self.rows[self.name].setChecked(True)
        self.purpose.setText(_ABOUT[self.name].purpose)
        enable(self.preview, "" if bench.screen else "Open a folder of images first.")
        enable(self.back, "This is the first step." if self.name == names[0] else "")
        enable(self.next, "This is the last step; press Run." if self.name == names[-1] else "")
        for name, state in zip(names, self._list_states(), strict=True):
            self.states[name].setText(state)

    def _list_states(self) -> list[str]:
        bench = self.bench
        if bench.queries is None:
            return ["not run"] * len(STEPS)
        recipe = bench.queries.fit.recipe
        stale = find_stale_steps(bench.settings, recipe)
        unused = {"segmentation"} if not recipe.has_cells else set()
        unused = set(list(STEPS)[:-1]) if recipe.features.is_imported else unused
        return [
            "↻ run again" if name in stale else "not needed" if name in unused else "✓ done"
            for name in STEPS
        ]

    def _apply(self, section: str, form: SettingsForm) -> None:
        before = self.bench.settings
        try:
            self.bench.change_settings({section: form.value()})
        finally:
            self._refresh()
        if self.bench.settings != before and self.previews.is_on:
            self._preview()

    def _reset(self) -> None:
        defaults = {section: getattr(Settings(), section) for section in STEPS[self.name]}
        self.bench.set_settings(self.bench.settings.model_copy(update=defaults))
        if self.previews.is_on:
            self._preview()

    def _show_legend(self, text: str, features: list[str]) -> None:
        self.legend.setText(text)
        self.legend.setVisible(bool(text))
        self.feature.offer({name: name for name in features}, self.previews.feature, FEW)
        self.feature.setVisible(bool(features))
