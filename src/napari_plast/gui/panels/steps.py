"""The five steps: their settings, whether they are done, and a preview of each."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtWidgets import QComboBox

from napari_plast.errors import PlastError
from napari_plast.gui.viewer.canvas import KEPT
from napari_plast.gui.widgets.controls import Panel, enable, make_label
from napari_plast.gui.widgets.forms import SettingsForm
from napari_plast.gui.workbench import Workbench
from napari_plast.project.previewing import STEPS, find_stale_steps, preview_field
from napari_plast.project.recipe import Recipe
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings
from napari_plast.settings.imaging import BUILT_IN_SEGMENTERS

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView


class StepsPanel(Panel):
    """One step at a time. A preview changes nothing in the project."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.step, self.feature, self.overview = QComboBox(), QComboBox(), make_label()
        self.step.addItems(
            [f"{number}. {name.capitalize()}" for number, name in enumerate(STEPS, 1)]
        )
        self.feature.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.preview = self.button(
            "Preview", self._preview, "Try the settings on the current field."
        )
        self.add(self.overview)
        self.add(
            self.step, self.preview, self.button("Reset", self._reset, "Back to the defaults.")
        )
        self.add(self.feature)
        self.forms = {}
        for section in (section for sections in STEPS.values() for section in sections):
            form = SettingsForm(
                type(getattr(bench.settings, section)), {"segmenter": BUILT_IN_SEGMENTERS}
            )
            form.valueChanged.connect(self.guard(partial(self._apply, section)))
            self.forms[section] = form
            self.add(form)
        self.column.addStretch()
        self._recipe: Recipe | None = None
        self._measured: tuple[FieldView, pd.DataFrame] | None = None
        self.step.currentIndexChanged.connect(self._refresh)
        self.feature.activated.connect(self._colour_cells)
        for signal in (
            bench.opened,
            bench.settings_changed,
            bench.results_changed,
            bench.screen_found,
        ):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def _name(self) -> str:
        return list(STEPS)[self.step.currentIndex()]

    def _refresh(self) -> None:
        bench = self.bench
        for section, form in self.forms.items():
            form.setValue(getattr(bench.settings, section))
            form.setVisible(section in STEPS[self._name])
        self.feature.setVisible(self._name == "features" and self.feature.count() > 0)
        enable(self.preview, "" if bench.screen else "Open a screen first.")
        if bench.queries is None:
            self.overview.setText("No step has been run yet.")
            return
        stale = find_stale_steps(bench.settings, bench.queries.fit.recipe.settings)
        stale = stale if bench.fields["done"].all() else list(STEPS)
        states = (f"{name} {'stale' if name in stale else 'done'}" for name in STEPS)
        self.overview.setText(", ".join(states).capitalize() + ".")

    def _apply(self, section: str) -> None:
        try:
            changes = {section: self.forms[section].value()}
            self.bench.set_settings(combine_settings(self.bench.settings, changes, "the form"))
        except PlastError:
            self._refresh()
            raise

    def _reset(self) -> None:
        defaults = {section: getattr(Settings(), section) for section in STEPS[self._name]}
        self.bench.set_settings(self.bench.settings.model_copy(update=defaults))

    def _preview(self) -> None:
        bench, step = self.bench, self._name
        source, screen, settings = bench.source, bench.screen, bench.settings
        if source is None or screen is None:
            return
        field = next(
            (field for field in screen.fields if field.id == bench.on_view.id), screen.fields[0]
        )
        known = self._recipe or (bench.queries.fit.recipe if bench.queries else None)
        project, queries, shown = bench.project, bench.queries, bench.on_view.id

        def work() -> "tuple[FieldView, pd.DataFrame]":
            view = preview_field(screen, field, settings, known, project)
            table = view.tabulate() if step in ("features", "profiles") else pd.DataFrame()
            if step == "profiles":
                if queries is None or find_stale_steps(settings, queries.fit.recipe.settings)[:-1]:
                    raise PlastError("Profiles come from the whole screen; run it to see them.")
                table["dissimilarity to its protein"] = queries.compare_cells(
                    field.sample.name, table
                )
            return view, table

        bench.say(f"Working on {field.id}…")
        bench.slow_jobs.start(
            "preview",
            work,
            lambda found: self._show(step, *found) if bench.on_view.id == shown else None,
        )

    def _show(self, step: str, view: "FieldView", table: pd.DataFrame) -> None:
        canvas, prepared, self._recipe = self.bench.canvas, view.prepared, view.recipe
        canvas.clear("preview")
        if not self.bench.on_view.id:
            canvas.show_channels(view)
        said = f"Cell diameter {prepared.diameter:g} px. " * view.recipe.has_cells
        if step == "background":
            canvas.show_image("preview: before", prepared.raw.signal)
            canvas.show_image("preview: after", prepared.corrected.signal)
            said += "Hide the top layer to compare."
        elif step == "alignment":
            canvas.show_image("preview: signal", prepared.corrected.signal, colormap="green")
            for role in ("cell", "nucleus"):
                if (image := getattr(prepared.corrected, role)) is not None:
                    shift = getattr(prepared.shifts, role)
                    look: dict[str, Any] = {
                        "colormap": "magenta",
                        "blending": "additive",
                        "opacity": 0.6,
                    }
                    canvas.show_image(f"preview: {role}", image, shift, **look)
                    said += f"The {role} channel moves {shift[0]} px down, {shift[1]} px right. "
        elif view.cells is None:
            said = "This screen is measured by field, so it has no outlines."
        else:
            said += f"{len(view.cells.table.kept)} of {len(view.cells.table.cell)} cells are kept."
            if step == "segmentation":
                canvas.show_labels("preview: regions", view.cells.regions, (0, 0)).editable = False
            outlines = canvas.show_labels("preview: outlines", view.cells.labels, (0, 0), KEPT)
            outlines.editable = False
            if len(table):
                outlines.features = table.assign(
                    index=table["cell"], reason=table["reason"].astype(object)
                )
                self._measured = view, table
                self.feature.clear()
                self.feature.addItems(
                    list(
                        table.columns[::-1] if step == "profiles" else view.recipe.features.columns
                    )
                )
                self._colour_cells()
        self.bench.say(" ".join([said, *view.recipe.calibration.notes]))
        self._refresh()

    def _colour_cells(self) -> None:
        if self._measured is not None and (cells := self._measured[0].cells) is not None:
            values = self._measured[1].set_index("cell")[self.feature.currentText()]
            self.bench.canvas.show_values("preview: values", cells, values.to_dict(), "viridis")
