"""Showing what a step would make of a field, over the field as the project has it."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
from qtpy.QtCore import QObject, Signal

from napari_plast.errors import PlastError
from napari_plast.gui.viewer.canvas import KEPT, is_ours, move
from napari_plast.gui.viewer.colours import choose_looks
from napari_plast.gui.viewer.fast_layers import colour_labels
from napari_plast.gui.viewer.judgements import Judgements, find_rims, judge
from napari_plast.gui.wording import name_channel
from napari_plast.imaging.cells import Region
from napari_plast.model import Role
from napari_plast.project.previewing import find_stale_steps, preview_field
from napari_plast.project.recipe import Recipe
from napari_plast.project.recording import list_names

if TYPE_CHECKING:
    from napari_plast.gui.workbench import Workbench
    from napari_plast.project.pipeline.field import FieldView

_STEP = "preview step"
_LIKENESS = "difference from its sample"
_REGIONS: dict[int, str] = {
    Region.NUCLEUS: "magenta",
    Region.BOUNDARY: "yellow",
    Region.INNER: "white",
}
_REGION_LEGEND = "Regions: magenta is the nucleus, yellow the boundary, white the inner part."


@dataclass(frozen=True, eq=False)
class _Trial:
    view: "FieldView"
    judgements: Judgements | None
    table: pd.DataFrame


class Previews(QObject):
    """Other layers are hidden while a preview is on, so that nothing shows two outlines.

    Attributes
    ----------
    feature
        The one by which cells are coloured.
    movable
        The names of the channels that can be nudged now, by their keys.
    """

    shown = Signal(str, list)
    """What the canvas shows, and the features by which its cells can be coloured."""

    def __init__(self, bench: "Workbench", parent: QObject) -> None:
        super().__init__(parent)
        self._bench, self._canvas = bench, bench.canvas
        self._recipe: Recipe | None = None
        self._trial: _Trial | None = None
        self._hidden: list[Any] = []
        self.movable: dict[str, str] = {}
        self.is_on, self.feature = False, ""

    def start(self, step: str) -> None:
        """Try a step on the field on view, or else on the screen's first."""
        bench = self._bench
        screen, settings, queries = bench.screen, bench.settings, bench.queries
        assert screen is not None
        field = bench.find_own_field()
        known = self._recipe or (queries.fit.recipe if queries else None)
        project, source = bench.project, bench.source

        def work() -> _Trial:
            if step == "profiles" and (
                queries is None or find_stale_steps(settings, queries.fit.recipe)[:-1]
            ):
                raise PlastError(
                    "Samples are summed up from all their fields; press Run to see that."
                )
            view = preview_field(screen, field, settings, known, project, source)
            table = view.tabulate() if step in ("features", "profiles") else pd.DataFrame()
            if step == "profiles" and queries is not None:
                name = field.protein if bench.condition is not None else field.sample.name
                table[_LIKENESS] = queries.compare_cells(name, table)
            return _Trial(view, judge(view), table)

        def refuse(reason: str) -> None:
            self.end()
            self.shown.emit(reason, [])

        self.is_on, self.movable = True, {}
        self.shown.emit(f"Working on {field.id}…", [])
        bench.slow_jobs.start("preview", work, partial(self._show, step), refuse)

    def end(self) -> None:
        """Take the preview off the canvas."""
        if self.is_on:
            self._bench.slow_jobs.drop("preview")
            self._canvas.clear(_STEP)
            for layer in self._hidden:
                layer.visible = True
            self._hidden, self._trial, self.is_on = [], None, False
            self.movable = {}
            self.shown.emit("", [])

    def colour_cells(self, feature: str) -> None:
        """Colour the outlines by one of the features that were measured."""
        if self._trial is not None and (cells := self._trial.view.cells) is not None:
            self.feature = feature
            values = self._trial.table.set_index("cell")[feature].to_dict()
            self._canvas.show_values(f"{_STEP}: values", find_rims(cells), values).name = "values"

    def get_shift(self, key: str) -> tuple[int, int]:
        """Give the shift that the next run would give a channel of the previewed field."""
        assert self._trial is not None
        given = self._bench.settings.alignment.get_shift(key)
        return given or self._trial.view.prepared.shifts.get(key)

    def move_channel(self, key: str) -> None:
        """Move a channel's layer to its `get_shift`. The outlines move with the cell channel."""
        for role in (key, "outlines") if key == Role.CELL else (key,):
            if (layer := self._canvas.find(f"{_STEP}: {role}")) is not None:
                move(layer, self.get_shift(key))

    def _show(self, step: str, trial: _Trial) -> None:
        view, canvas = trial.view, self._canvas
        self._trial, self._recipe = trial, view.recipe
        canvas.clear(_STEP)
        for layer in canvas.viewer.layers:
            if is_ours(layer) and layer.visible:
                layer.visible = False
                self._hidden.append(layer)
        features: list[str] = []
        if step == "background":
            self._add_image("before", view.prepared.raw.signal)
            self._add_image("after", view.prepared.corrected.signal)
            said = "The protein with no background. Hide the layer “after” to compare."
        elif step == "alignment":
            said = self._show_alignment(view)
        else:
            said = self._show_cells(step, trial)
            if view.cells is not None and len(trial.table):
                features = [_LIKENESS] if step == "profiles" else list(view.recipe.features.columns)
                self.colour_cells(self.feature if self.feature in features else features[0])
        self.shown.emit(" ".join([said, *view.folder.calibration.notes]), features)

    def _add_image(
        self, name: str, image: Any, shift: tuple[int, int] = (0, 0), **style: Any
    ) -> None:
        self._canvas.show_image(f"{_STEP}: {name}", image, shift, **style).name = name

    def _show_alignment(self, view: "FieldView") -> str:
        assert view.field is not None
        planes, shifts = view.prepared.corrected.planes, view.prepared.shifts
        names = list_names(view.field, view.prepared.raw)
        self.movable = {key: name_channel(key, name) for key, name in names.items()}
        for key, look in choose_looks(names).items():
            image = view.prepared.raw.planes[key] if key == Role.CELL else planes[key]
            layer = self._canvas.show_image(f"{_STEP}: {key}", image, shifts.get(key), **look)
            layer.name = f"{self.movable[key]}, aligned"
        if view.outlines is not None and Role.CELL in planes:
            self._add_outlines(view.outlines.bodies, shifts.cell)
        del self.movable[Role.SIGNAL]
        if not self.movable:
            return "There is one channel, so there is nothing to align."
        return "Zoom in on a cell. If a channel lies beside the protein, nudge it with the arrows."

    def _add_outlines(self, bodies: Any, shift: tuple[int, int]) -> Any:
        layer = self._canvas.show_labels(f"{_STEP}: outlines", bodies, shift, KEPT)
        layer.name, layer.editable = "new outlines", False
        return layer

    def _show_cells(self, step: str, trial: _Trial) -> str:
        view, canvas, cells = trial.view, self._canvas, trial.view.cells
        raw, shift = view.prepared.raw, view.prepared.shifts.cell
        if raw.cell is not None:
            self._add_image("cells", raw.cell, shift, gamma=1.6)
        self._add_image("protein", raw.signal, colormap="green", blending="additive")
        if cells is None or view.outlines is None or trial.judgements is None:
            return "These fields are measured whole, so they have no outlines."
        said = f"{len(cells.table.kept)} of {len(cells.table.cell)} cells are kept"
        said += ", with your corrections" if view.corrected else ""
        if step == "segmentation":
            regions = canvas.show_labels(f"{_STEP}: regions", cells.regions, (0, 0))
            regions.colormap, regions.opacity = colour_labels(_REGIONS), 0.25
            regions.name, regions.editable = "regions", False
        canvas.judge_labels(self._add_outlines(view.outlines.bodies, shift), trial.judgements)
        canvas.show_reasons(f"{_STEP}: reasons", trial.judgements).name = "why dropped"
        if step == "segmentation":
            size = f"They are about {view.prepared.diameter:g} px across."
            return f"{said} (blue); orange ones are dropped. {size} {_REGION_LEGEND}"
        return f"{said}. Their outlines are coloured by:"
