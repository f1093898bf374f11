"""A protein's compartment z-scores, as bars and on its cells."""

import pandas as pd
from qtpy.QtWidgets import QCheckBox, QComboBox

from napari_plast.gui.panels.ranking import NEEDS_PROFILES
from napari_plast.gui.viewer.canvas import LOW_IS_BRIGHT
from napari_plast.gui.widgets.controls import make_label
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.workbench import Workbench
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.report.map_plots import draw_z_scores

NEEDS_CATALOG = "Compartments need a catalog: load or build one in the Search dock's Catalog tab."
OVERLAY = "z-scores"
_Z_RANGE = (-6.0, 1.0)


class CompartmentsPanel(PlotPanel):
    """Follows the protein whose field is on view; with no images, the selected one."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "z-scores")
        self.title, self.compartment, self.overlay = (
            make_label(),
            QComboBox(),
            QCheckBox("Colour cells by"),
        )
        self.compartment.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.overlay.setChecked(True)
        self.add(self.title)
        self.add(self.plot, stretch=1)
        self.add(self.overlay, self.compartment, self.save)
        self.scores, self._cells = pd.DataFrame(), pd.DataFrame()
        self._bars: list[str] = []
        self.overlay.toggled.connect(self._colour_cells)
        self.compartment.activated.connect(self._colour_cells)
        bench.selected.connect(self.invalidate)
        bench.on_view.changed.connect(self._follow_field)

    def refresh(self) -> None:
        bench = self.bench
        project, queries = bench.project, bench.queries
        protein = bench.on_view.sample or next(iter(bench.selection), "")
        self.title.setText("")
        self.scores, self._cells, self._bars = pd.DataFrame(), pd.DataFrame(), []
        if project is None or queries is None:
            self.tell(NEEDS_PROFILES)
        elif not queries.can_score:
            self.tell(NEEDS_CATALOG)
        elif protein not in queries.fit.profiles:
            self.tell("This field has no cells." if protein else "Search for a protein first.")
        else:
            bench.jobs.start(
                "compartments",
                lambda: (queries.score([protein]), project.score_cells(protein)),
                lambda found: self._show(protein, *found),
            )

    def is_watched(self) -> bool:
        return super().is_watched() or self.bench.canvas.find(OVERLAY) is not None

    def click(self, x: float, y: float) -> None:
        if 0 <= round(y) < len(self._bars):
            self.compartment.setCurrentText(self._bars[round(y)])
            self._colour_cells()

    def _follow_field(self) -> None:
        # The last field's colours must not lie on this one's cells.
        if (layer := self.bench.canvas.find(OVERLAY)) is not None:
            layer.visible = False
        self.invalidate()

    def _show(self, protein: str, scores: pd.DataFrame, cells: pd.DataFrame) -> None:
        queries = self.bench.queries
        if queries is None:
            return
        self.scores, self._cells = scores.sort_values("z"), cells
        self._bars = draw_z_scores(self.axes, scores, queries.settings.threshold, self.theme)
        self.plot.draw_idle()
        shares = count_cell_shares(cells).head(3)
        said = f"{queries.index.display_name(protein) or protein}. "
        if protein in queries.fit.dim:
            said += "Too dim to be given a compartment. "
        elif queries.fit.recipe.features.rows == "cell":
            parts = (f"{row.share:.0%} {row.compartment}" for row in shares.itertuples())
            said += f"Its cells: {', '.join(parts)}. "
        self.title.setText(said + " ".join(scores.attrs["notes"]))
        chosen = self.compartment.currentText() if self.compartment.currentIndex() > 0 else ""
        self.compartment.clear()
        self.compartment.addItems(["its best", *queries.scorer.compartments])
        self.compartment.setCurrentText(chosen)
        self._colour_cells()

    def _colour_cells(self) -> None:
        bench, view = self.bench, self.bench.on_view.view
        if not self.overlay.isChecked() or self.scores.empty or view is None:
            bench.canvas.clear(OVERLAY)
            return
        if self.scores["protein"].iloc[0] != bench.on_view.sample:
            return
        is_chosen = self.compartment.currentIndex() > 0
        name = self.compartment.currentText() if is_chosen else self.scores["compartment"].iloc[0]
        lines = [bench.on_view.caption]
        lines += [f"{row.compartment}: z = {row.z:.1f}" for row in self.scores.head(3).itertuples()]
        if view.cells is not None:
            rows = self._cells[
                (self._cells["field"] == bench.on_view.id) & (self._cells["compartment"] == name)
            ]
            z = rows.set_index("cell")["z"]
            bench.canvas.show_values(OVERLAY, view.cells, z.to_dict(), LOW_IS_BRIGHT, _Z_RANGE)
            bench.canvas.find(OVERLAY).visible = True
            if (
                outlines := bench.canvas.find("outlines")
            ) is not None and "cell" in outlines.features:
                outlines.features = outlines.features.assign(
                    z=outlines.features["cell"].map(z).round(1)
                )
            bench.viewer.tooltip.visible = True
            lines.append(f"Colour: each cell's z for {name}")
        bench.canvas.show_text("\n".join(lines))
