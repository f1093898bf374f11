"""The map of all proteins, with exemplars."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.path import Path as Polygon
from matplotlib.widgets import LassoSelector
from qtpy.QtWidgets import QSpinBox

from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.exemplars import MAX_CLUSTERS, Clustering, find_exemplars
from napari_plast.gui.panels.ranking import NEEDS_PROFILES
from napari_plast.gui.widgets.controls import make_label
from napari_plast.gui.widgets.gallery import Gallery
from napari_plast.gui.widgets.plots import PlotPanel
from napari_plast.gui.workbench import Workbench
from napari_plast.report.map_plots import draw_exemplar_map
from napari_plast.report.style import ACCENT

_HINT = "Click an exemplar or a dot, or drag a loop."
# In pixels of the screen.
_REACH = 7


class ExemplarsPanel(PlotPanel):
    """Hover to name a protein; click or lasso to select."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "exemplars")
        self.count, self.hint, self.gallery = QSpinBox(), make_label(), Gallery(bench)
        self.count.setRange(1, MAX_CLUSTERS)
        self.count.setValue(20)
        self.count.setPrefix("About ")
        self.count.setSuffix(" exemplars")
        self.count.setKeyboardTracking(False)
        self.add(self.count, self.save)
        self.add(self.plot, stretch=3)
        self.add(self.hint)
        self.add(self.gallery, stretch=1)
        self.points = pd.DataFrame()
        self.clustering: Clustering | None = None
        self._lasso: LassoSelector | None = None
        self._marks: Any = None
        self.count.valueChanged.connect(self.invalidate)
        self.plot.mpl_connect("motion_notify_event", self._hover)
        bench.selected.connect(self._mark_selection)

    def refresh(self) -> None:
        queries, count = self.bench.queries, self.count.value()
        if queries is None or self.clustering is None:
            self.clustering = None
            self.gallery.show_proteins([])
            self.tell("Finding exemplars…" if queries else NEEDS_PROFILES)
        if queries is not None:
            profiles, members = queries.fit.profiles, queries.markers
            count = min(count, max(len(profiles) // 3, 1))
            self.bench.slow_jobs.start(
                "exemplars",
                lambda: (embed_profiles(profiles), find_exemplars(profiles, count, members)),
                lambda found: self._show(*found),
            )

    def _show(self, points: pd.DataFrame, clustering: Clustering) -> None:
        self.points, self.clustering = points, clustering
        draw_exemplar_map(self.axes, points, clustering, self.theme)
        self._marks = self.axes.scatter(
            [], [], 50, facecolors="none", edgecolors=ACCENT, linewidths=1.5
        )
        if self._lasso is not None:
            self._lasso.disconnect_events()
        self._lasso = LassoSelector(self.axes, self._select, props={"color": ACCENT})
        self.hint.setText(" ".join([_HINT, *clustering.notes]))
        self._mark_selection()

    def _find_near(self, pixel: Any, among: pd.DataFrame) -> str:
        distance = np.hypot(*(self.axes.transData.transform(among[["x", "y"]]) - pixel).T)
        return str(among["protein"].iloc[distance.argmin()]) if distance.min() <= _REACH else ""

    def _hover(self, event: Any) -> None:
        if (
            self.clustering
            and self.bench.queries
            and event.inaxes is self.axes
            and not event.button
        ):
            protein = self._find_near((event.x, event.y), self.points)
            cluster = self.clustering.proteins.set_index("protein")["name"].get(protein)
            name = self.bench.queries.index.display_name(protein) or protein
            self.hint.setText(f"{name}, of the cluster {cluster}" if protein else _HINT)

    def _select(self, corners: list[tuple[float, float]]) -> None:
        if self.clustering is None:
            return
        pixels, clusters = self.axes.transData.transform(corners), self.clustering.clusters
        exemplars = self.points[self.points["protein"].isin(clusters["exemplar"])]
        if np.ptp(pixels, axis=0).max() > _REACH:
            inside = Polygon(corners).contains_points(self.points[["x", "y"]])
            chosen = shown = list(self.points.loc[inside, "protein"])
        elif exemplar := self._find_near(pixels[0], exemplars):
            chosen = [exemplar]
            shown = self.clustering.list_members(
                clusters.set_index("exemplar")["cluster"][exemplar]
            )
        else:
            chosen = shown = list(filter(None, [self._find_near(pixels[0], self.points)]))
        if chosen:
            self.gallery.show_proteins(shown)
            self.bench.select(chosen)

    def _mark_selection(self) -> None:
        if self.clustering is not None:
            chosen = self.points[self.points["protein"].isin(self.bench.selection)]
            self._marks.set_offsets(chosen[["x", "y"]].to_numpy())
            self.plot.draw_idle()
