"""One sample's compartments, as bars and on its cells; or those of an image in the viewer."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from qtpy.QtWidgets import QCheckBox

from napari_plast.arrays import Matrix
from napari_plast.gui.viewer.canvas import HIGH_IS_BRIGHT, LOW_IS_BRIGHT, is_ours
from napari_plast.gui.viewer.judgements import draw_rings, find_rims
from napari_plast.gui.widgets.controls import Menu, enable, make_label, set_tip
from napari_plast.gui.widgets.layer_input import find_place, take_signal
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.wording import NEEDS_CATALOG, WHERE, WHERE_TIP
from napari_plast.gui.workbench import Workbench
from napari_plast.patterns.calling import Location
from napari_plast.patterns.compartments import BUILT_IN, CATALOG
from napari_plast.phrases import count
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project.project import Project
from napari_plast.report.figures import plan_z_scores
from napari_plast.report.location_plots import describe_call, draw_location
from napari_plast.report.style import Plot

OVERLAY = "compartment"
_SOURCES = {BUILT_IN: "Recognised from its pattern", CATALOG: "By likeness to known proteins"}
# A dock has room for no more names.
_MOST_BARS = 8
_Z_RANGE = (-6.0, 1.0)
_INVITATION = f"Click a sample, or open an image and press “{WHERE}”"


class _Place(NamedTuple):
    """The plane of a layer that was asked about; see `find_place`."""

    layer: Any
    shape: tuple[int, ...]
    at: tuple[int | slice, ...]
    affine: Matrix


@dataclass(frozen=True, eq=False)
class _Answer:
    """What the panel shows of one sample or layer.

    ``values`` has a row per cell, with ``field``, ``cell`` and a column per compartment.
    A dock's ``plot`` may lack room for all ``compartments``; the ``whole`` one is saved.
    """

    name: str
    source: str
    said: str
    plot: Plot[list[str]]
    values: pd.DataFrame
    place: _Place | None = None
    whole: Plot[list[str]] | None = None
    compartments: tuple[str, ...] = ()


class CompartmentsPanel(PlotPanel):
    """Follows the sample whose field is on view; with no images, the selected one."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "compartments")
        self.title, self.source, self.compartment = make_label(), Menu(), Menu()
        self.overlay = QCheckBox("Colour outlines by")
        set_tip(self.overlay, "Bright outlines are cells that look like this compartment.")
        self.add(self.title)
        self.plot.setMaximumHeight(480)
        self.add(self.plot, stretch=100)
        self.add(self.source)
        self.add(self.overlay, self.compartment)
        self.add(self.button(WHERE, self.locate_layer, WHERE_TIP), self.save)
        self.column.addStretch(1)
        self.answer: _Answer | None = None
        self._of_layer: _Answer | None = None
        self._bars: list[str] = []
        self._chosen_source = ""
        self._follows_layer = False
        self.overlay.toggled.connect(self._colour_cells)
        self.compartment.activated.connect(self._colour_by_choice)
        self.source.activated.connect(self._choose_source)
        for signal in (bench.selected, bench.on_view.changed, bench.opened):
            signal.connect(self._follow_project)
        self._show(None)

    def locate_layer(self) -> None:
        """Name the compartment of the image in the viewer."""
        from napari_plast.patterns.locating import locate

        layer, signal, nucleus = take_signal(self.bench.viewer)
        # A screen's diameter says nothing of an image from elsewhere.
        diameter = self.bench.settings.segmentation.diameter if is_ours(layer) else None
        name, place = layer.name, _Place(layer, signal.shape, *find_place(layer, self.bench.viewer))

        def adopt(location: Location) -> None:
            self._of_layer = _describe_location(name, location, place)
            self._show(self._of_layer)
            self.overlay.setChecked(bool(location.call))

        self._follows_layer, self._of_layer = True, None
        self._show(None, f"Looking at {name}…")
        work = partial(locate, signal, nucleus=nucleus, diameter=diameter)
        self.bench.jobs.start("compartments", work, adopt, partial(self._show, None))

    def refresh(self) -> None:
        bench = self.bench
        project, queries, view = bench.project, bench.queries, bench.on_view.view
        if self._follows_layer or project is None or queries is None:
            # Until a layer has its answer, the panel says that it is awaited, or why there is none.
            if self._of_layer is not None or not self._follows_layer:
                self._show(self._of_layer)
            return
        name = next(iter(bench.selection), "")
        if view is not None and view.field is not None:
            name = view.field.sample.name if bench.condition is None else view.field.protein
        # Likeness to known proteins is offered first only in a screen large enough to judge it.
        sources = [BUILT_IN] if bench.shows_yeast else []
        if queries.can_score:
            is_large = not queries.scorer.explain_limits()
            sources.insert(0 if is_large else len(sources), CATALOG)
        self.source.offer({source: _SOURCES[source] for source in sources}, self._chosen_source)
        self.source.setVisible(len(sources) > 1)
        if not sources:
            self._show(None, NEEDS_CATALOG)
        elif name not in queries.fit.profiles:
            self._show(None, f"{name} has no cells." if name else _INVITATION)
        else:
            shown = queries.display_name(name)
            if self.answer is None or self.answer.name != shown:
                self._show(None, f"Looking at {shown}…")
            work = partial(
                _score if self.source.value() == CATALOG else _locate, project, name, shown
            )
            bench.jobs.start("compartments", work, self._show, partial(self._show, None))

    def is_watched(self) -> bool:
        return super().is_watched() or self.overlay.isChecked()

    def click(self, x: float, y: float) -> None:
        if 0 <= round(y) < len(self._bars):
            self.compartment.setCurrentText(self._bars[round(y)])
            self._colour_by_choice()

    def _choose_source(self) -> None:
        self._chosen_source, self._of_layer = self.source.value(), None
        self._follows_layer = False
        self.invalidate()

    def _follow_project(self) -> None:
        self._follows_layer = False
        if self._of_layer is not None:
            self._of_layer = None
            self.overlay.setChecked(False)
        # The last field's colours must not lie on this one's cells.
        if (layer := self.bench.canvas.find(OVERLAY)) is not None:
            layer.visible = False
        self.bench.jobs.drop("compartments")
        self.invalidate()

    def _show(self, answer: _Answer | None, instead: str = _INVITATION) -> None:
        self.answer = answer
        self.title.setText(answer.said if answer else "")
        has_image = self.bench.source or self.bench.queries is None or (answer and answer.place)
        for control in (self.overlay, self.compartment):
            control.setVisible(bool(has_image))
            enable(
                control, "" if answer and len(answer.values) else "There are no cells to colour."
            )
        if self.bench.queries is None or (answer and answer.place):
            self.source.hide()
        if answer is None:
            self._bars = []
            self.tell(instead)
            return
        self._bars = self.show_plot(answer.plot, answer.whole)
        names = {name: name for name in answer.compartments or self._bars}
        self.compartment.offer({None: "the likeliest", **names}, self.compartment.value())
        self._colour_cells()

    def _colour_by_choice(self) -> None:
        if self.overlay.isChecked():
            self._colour_cells()
        self.overlay.setChecked(True)

    def _colour_cells(self) -> None:
        bench, answer, view = self.bench, self.answer, self.bench.on_view.view
        if not self.overlay.isChecked() or answer is None or not self._bars:
            if bench.canvas.find(OVERLAY) is not None:
                bench.canvas.clear(OVERLAY)
                bench.canvas.show_text(bench.on_view.caption)
            return
        name, cells = self.compartment.value() or self._bars[0], answer.values
        if (place := answer.place) is not None:
            rims, caption = draw_rings(place.shape, cells), answer.name
        elif view is not None:
            cells, caption = cells[cells["field"] == bench.on_view.id], bench.on_view.caption
            if view.cells is None and "x" not in cells:
                return
            shape = view.prepared.raw.signal.shape
            rims = find_rims(view.cells) if view.cells else draw_rings(shape, cells)
        else:
            return
        is_z = answer.source == CATALOG
        look = (LOW_IS_BRIGHT, _Z_RANGE) if is_z else (HIGH_IS_BRIGHT, (0.0, 1.0))
        values = cells.set_index("cell")[name].to_dict()
        if place is None:
            bench.canvas.show_values(OVERLAY, rims, values, *look)
        else:
            axes = tuple(at if isinstance(at, slice) else None for at in place.at)
            bench.canvas.clear(OVERLAY)
            bench.canvas.show_values(OVERLAY, rims, values, *look, axes, affine=place.affine)
            if place.layer in bench.viewer.layers:
                bench.viewer.layers.selection.active = place.layer
        bench.canvas.show_text(f"{caption}\nOutlines: {'z' if is_z else 'probability'} of {name}")


def _locate(project: Project, name: str, shown: str) -> _Answer:
    return _describe_location(shown, project.locate_sample(name))


def _describe_location(name: str, location: Location, place: _Place | None = None) -> _Answer:
    said = f"{name}: {location.call}" if location.call else f"{name}. {describe_call(location)}"
    if location.call and location.call == location.compartment:
        said += f", with confidence {location.confidence:.2f}"
    said += f". From {count(len(location.cells), 'cell')}."
    plot = Plot(name, lambda axes, theme: draw_location(axes, location, theme))
    return _Answer(name, BUILT_IN, said, plot, location.cells, place)


def _score(project: Project, name: str, shown: str) -> _Answer:
    queries = project.queries()
    scores, cells = queries.score([name]).sort_values("z"), project.score_cells(name)
    assigned = list(scores.loc[scores["assigned"], "compartment"])
    said = f"{shown}: {', '.join(assigned) or 'no compartment'}, by likeness to known proteins. "
    if name in queries.fit.dim:
        said += "It is too dim. "
    elif assigned and queries.fit.recipe.features.rows == "cell":
        shares = count_cell_shares(cells).head(3).itertuples()
        said += f"Its cells: {', '.join(f'{s.share:.0%} {s.compartment}' for s in shares)}. "
    plot, whole = (
        plan_z_scores(rows, queries.settings.threshold, shown)
        for rows in (scores.head(_MOST_BARS), scores)
    )
    values = cells.pivot_table("z", ["field", "cell"], "compartment").reset_index()
    said += " ".join(scores.attrs["notes"])
    return _Answer(shown, CATALOG, said, plot, values, None, whole, tuple(scores["compartment"]))
