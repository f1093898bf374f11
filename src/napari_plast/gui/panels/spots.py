"""Seeing, tuning and correcting spots, and their counts in all samples."""

import math
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QSlider

from napari_plast.errors import PlastError
from napari_plast.gui.export import open_cell_panel
from napari_plast.gui.runs import Runs
from napari_plast.gui.spot_rings import SpotRings
from napari_plast.gui.widgets.clicks import follow_clicks
from napari_plast.gui.widgets.controls import Menu, enable, make_label, set_tip, stress
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.widgets.saving import TableSaver
from napari_plast.gui.widgets.sight import Sight
from napari_plast.gui.wording import NEEDS_OUTLINES
from napari_plast.gui.workbench import Workbench
from napari_plast.model import Role, name_marker
from napari_plast.phrases import count
from napari_plast.project.markers.measures import list_markers
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries
from napari_plast.report.marker_plots import plan_spot_counts
from napari_plast.settings import SpotSettings

if TYPE_CHECKING:
    from napari_plast.features.cell_spots import CellSpots

# The slider for size counts half pixels. Its lowest place stands for any size.
_ANY_SIZE, _LARGEST_SIZE = 4, 60
_STEPS_PER_DOUBLING = 12


class SpotsPanel(PlotPanel):
    """The sliders act on the field on view at once, and on the project when it is counted again."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "spots")
        self.rings, self.channel, self.found = SpotRings(bench, self), Menu(), make_label()
        self.sliders = {name: QSlider(Qt.Orientation.Horizontal) for name in ("size", "threshold")}
        self.sliders["size"].setRange(_ANY_SIZE, _LARGEST_SIZE)
        self.sliders["threshold"].setRange(-2 * _STEPS_PER_DOUBLING, 3 * _STEPS_PER_DOUBLING)
        self.values = {name: QLabel() for name in self.sliders}
        self.in_depth = QCheckBox("In every plane of a stack")
        set_tip(self.in_depth, SpotSettings.model_fields["in_depth"].description or "")
        grid = QGridLayout()
        grid.addWidget(QLabel("Channel"), 0, 0)
        grid.addWidget(self.channel, 0, 1, 1, 2)
        for row, (name, slider) in enumerate(self.sliders.items(), 1):
            set_tip(slider, SpotSettings.model_fields[name].description or "")
            slider.valueChanged.connect(self.guard(partial(self._slide, name)))
            self.values[name].setFixedWidth(50)
            for column, part in enumerate((QLabel(name.capitalize()), slider, self.values[name])):
                grid.addWidget(part, row, column)
        self.column.addLayout(grid)
        self.reset = self.button("Reset", self._reset, "Any size, at the usual threshold.")
        self.apply = self.button(
            "Count in all fields",
            bench.get_part(Runs).start,
            "Count every field with these settings.",
        )
        self.add(self.in_depth)
        self.add(self.found)
        self.add(self.reset, stress(self.apply))

        editor = bench.on_view.editor
        self.edit = self.button(
            "Add or remove", self._take_tool, "Then click a ring to remove it, or a missed spot."
        )
        self.edit.setCheckable(True)
        self.undo, self.redo = (
            self.button(text, partial(editor.step, way))
            for text, way in (("Undo", -1), ("Redo", 1))
        )
        self.add_heading("Correct this field")
        self.add(self.edit, self.undo, self.redo)
        self.add(self.plot, stretch=1)
        self.save_counts = TableSaver(self, "Save counts…", "A row per sample.")
        self.save_spots = TableSaver(self, "Save spots…", "A row per spot.")
        self.figure_of_cells = self.button(
            "Figure of cells…",
            lambda: open_cell_panel(bench, self, self.channel.value()),
            "Typical cells, with the counted spots ringed.",
        )
        self.add(self.save, self.figure_of_cells)
        self.add(self.save_counts, self.save_spots)

        Sight(self, self._look)
        self.in_depth.clicked.connect(self.guard(self._set_depth))
        self.channel.activated.connect(self.invalidate)
        self.rings.shown.connect(self._describe)
        bench.on_view.tools.chosen.connect(self._give_way)
        for signal in (bench.on_view.changed, bench.settings_changed, bench.command.ended):
            signal.connect(self._look)
        follow_clicks(bench, self, self._click_canvas)

    def clear(self) -> None:
        self.save_counts.offer()
        self.save_spots.offer()

    def ask(self, project: Project, queries: Queries) -> None:
        markers = {key: name_marker(key) for key in list_markers(queries.fit.recipe)}
        self.channel.offer({Role.SIGNAL.value: "Protein"} | markers, self.channel.value())
        self._look()
        key = self.channel.value()

        def show(counts: pd.DataFrame) -> None:
            self.show_plot(plan_spot_counts(counts, key))
            self.save_counts.offer("spot-counts", counts.copy)
            self.save_spots.offer("spots", partial(project.spots.table, marker=key))

        self.work_out((queries, key), "Counting…", partial(project.spots.counts, marker=key), show)

    def _look(self) -> None:
        """Bring the controls, and the rings on the field on view, up to date."""
        bench, settings = self.bench, self.bench.settings.spots
        places = {
            "size": max(round(2 * settings.size), _ANY_SIZE),
            "threshold": round(_STEPS_PER_DOUBLING * math.log2(settings.threshold)),
        }
        for name, slider in self.sliders.items():
            slider.blockSignals(True)
            slider.setValue(places[name])
            slider.blockSignals(False)
        self.values["size"].setText(f"{settings.size:g} px" if settings.size else "any")
        self.values["threshold"].setText(f"{settings.threshold:.2g}×")
        view, editor = bench.on_view.view, bench.on_view.editor
        self.in_depth.setChecked(settings.in_depth)
        self.in_depth.setVisible(bool(view and view.prepared.raw.volumes))
        is_counted = bench.queries and bench.queries.fit.recipe.settings.spots == settings
        obstacle = "The fields are counted with these settings." if is_counted else ""
        obstacle = obstacle if bench.source else "Open a folder of images first."
        enable(self.apply, "A run is under way." if bench.command.is_running else obstacle)
        enable(self.edit, "" if editor.outlines else NEEDS_OUTLINES)
        enable(self.undo, editor.find_obstacle(-1))
        enable(self.redo, editor.find_obstacle(1))
        if view is None:
            self.found.setText("Show a field, and its spots are ringed.")
        if self.is_watched():
            self.rings.show(self.channel.value() or Role.SIGNAL.value)
        else:
            self.edit.setChecked(False)
            self.rings.hide()
            self._is_stale = True

    def _describe(self, found: "CellSpots | PlastError") -> None:
        if isinstance(found, PlastError):
            self.found.setText(str(found))
            return
        spots, cells = count(len(found.by_hand), "spot"), count(len(found.number), "cell")
        added = f", {found.by_hand.sum()} added by hand" if found.by_hand.any() else ""
        waiting = " The plot still has the earlier settings." if self.apply.isEnabled() else ""
        self.found.setText(f"{spots} in this field's {cells}{added}.{waiting}")

    def _slide(self, name: str) -> None:
        place = self.sliders[name].value()
        values = {
            "size": place / 2 if place > _ANY_SIZE else 0,
            "threshold": round(2 ** (place / _STEPS_PER_DOUBLING), 3),
        }
        self.bench.change_settings({"spots": {name: values[name]}})

    def _set_depth(self) -> None:
        self.bench.change_settings({"spots": {"in_depth": self.in_depth.isChecked()}})

    def _reset(self) -> None:
        self.bench.change_settings({"spots": SpotSettings().model_dump()})

    def _take_tool(self) -> None:
        if self.edit.isChecked():
            self.bench.on_view.tools.choose("")
            self.bench.say("Click a ring to remove its spot, or a missed spot to add it.")

    def _give_way(self, tool: str) -> None:
        if tool:
            self.edit.setChecked(False)

    def _click_canvas(self, y: float, x: float) -> None:
        if self.edit.isChecked():
            self.rings.toggle(y, x)
