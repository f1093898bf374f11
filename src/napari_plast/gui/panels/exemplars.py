"""The map of all proteins, with its clusters and their members."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.backend_bases import MouseButton
from matplotlib.path import Path as Polygon
from matplotlib.widgets import LassoSelector
from qtpy.QtWidgets import QSpinBox

from napari_plast.analysis.embedding import FEWEST_FOR_TSNE, embed_profiles
from napari_plast.analysis.exemplars import MAX_CLUSTERS, Clustering
from napari_plast.gui.widgets.controls import Menu, make_label, make_note
from napari_plast.gui.widgets.names import NameBox
from napari_plast.gui.widgets.plots import REACH
from napari_plast.gui.widgets.saving import TableSaver
from napari_plast.gui.widgets.stage import StagedPanel
from napari_plast.gui.widgets.table import Table
from napari_plast.gui.workbench import Workbench
from napari_plast.phrases import count
from napari_plast.project.project import Project
from napari_plast.project.search.queries import Queries, name_samples
from napari_plast.report.figures import plan_exemplar_map
from napari_plast.report.project_figures import USUAL_CLUSTERS, limit_clusters
from napari_plast.report.tables import word_clusters

_HINT = "Click a dot, or drag a loop. Scroll to zoom; right-drag to move."
_LAYOUTS = {"tsne": "Neighbours (t-SNE)", "mds": "Distances (MDS)"}
_MOST_SEARCHED = 50
_NEIGHBOURS = 25


class ExemplarsPanel(StagedPanel):
    """A click on an exemplar, or a loop around some dots, lists them and shows their cells."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, "map", _HINT)
        self.count, self.layouts = QSpinBox(), Menu(_LAYOUTS)
        self.count.setRange(1, MAX_CLUSTERS)
        self.count.setValue(USUAL_CLUSTERS)
        self.count.setPrefix("About ")
        self.count.setSuffix(" clusters")
        self.count.setKeyboardTracking(False)
        self.layouts.setToolTip(
            "t-SNE keeps like proteins together, but its long distances mean little. "
            "MDS keeps long distances."
        )
        self.clusters, self.members = Table(), Table()
        self.notes, self.heading = make_note(), make_label()
        self.save_members = TableSaver(self, "Save list…", "The samples that you have picked.")
        self.query = NameBox("Find proteins on the map, then Enter")
        self.add(self.query)
        self.add(self.count, self.layouts)
        self.add(self.notes)
        self.add(self.clusters, stretch=1)
        self.add(self.heading)
        self.add(self.members, stretch=1)
        self.add(self.save_members)
        self.points = pd.DataFrame()
        self.clustering: Clustering | None = None
        self._embed = lru_cache(2)(lambda fit, layout: embed_profiles(fit.profiles, layout))
        self._lasso: LassoSelector | None = None
        self._marks: Any = None
        self._listed: list[str] = []
        self.zoom.directions = "xy"
        self.zoom.buttons.remove(MouseButton.LEFT)
        self.query.returnPressed.connect(self.guard(self._find))
        self.count.valueChanged.connect(self.invalidate)
        self.layouts.activated.connect(self.invalidate)
        self.clusters.chosen.connect(lambda row: self._open_cluster(row["cluster"]))
        self.members.chosen.connect(self._open_member)
        bench.selected.connect(self._mark)

    def clear(self) -> None:
        self.clustering = None
        if self._lasso is not None:
            self._lasso.disconnect_events()
        self.clusters.setValue(pd.DataFrame())
        self._list([], "")
        self.notes.clear()

    def ask(self, project: Project, queries: Queries) -> None:
        self.query.offer(queries)
        wanted = limit_clusters(len(queries.fit.profiles), self.count.value())
        layout = self.layouts.value()
        self.work_out(
            (queries, wanted, layout),
            "Laying out the map…",
            lambda: (self._embed(queries.fit, layout), project.clusters(wanted)),
            lambda found: self._show(*found),
        )

    def describe(self, x: float, y: float) -> str:
        if self.clustering is None or not (name := self._find_near(self.points, (x, y))):
            return ""
        cluster = self.clustering.proteins.set_index("protein")["name"][name]
        return f"{self._display(name)}, in the cluster {cluster}"

    def click(self, x: float, y: float) -> None:
        if self.clustering is None:
            return
        clusters = self.clustering.clusters.set_index("exemplar")["name"]
        exemplars = self.points[self.points["protein"].isin(clusters.index)]
        if exemplar := self._find_near(exemplars, (x, y)):
            self._open_cluster(clusters[exemplar])
        elif name := self._find_near(self.points, (x, y)):
            self._list([name], "The dot that you clicked")
            self.bench.select([name])

    def _show(self, points: pd.DataFrame, clustering: Clustering) -> None:
        self.points, self.clustering = points, clustering
        self.show_plot(plan_exemplar_map(points, clustering, self._display))
        self._marks = self.axes.scatter(
            [], [], facecolors="none", edgecolors=self.theme.ink, linewidths=0.5, zorder=0.5
        )
        self._lasso = LassoSelector(
            self.axes, self._loop, props={"color": self.theme.ink}, button=MouseButton.LEFT
        )
        clusters = clustering.clusters
        self.clusters.setValue(word_clusters(clustering, self._display))
        notes = ["Click a cluster to list its members.", *clustering.notes]
        if (clusters["compartment"] == "").all():
            notes.append("Known proteins would name them by compartment.")
        if limit_clusters(len(points), self.count.value()) < self.count.value():
            notes.append(f"So few samples make {count(len(clusters), 'cluster')}.")
        if len(points) < FEWEST_FOR_TSNE:
            notes.append(f"Fewer than {FEWEST_FOR_TSNE} are always laid out by MDS.")
        self.notes.setText(" ".join(notes))
        self.layouts.setEnabled(len(points) >= FEWEST_FOR_TSNE)
        self.gallery.show_proteins(list(clusters["exemplar"]))
        self._mark()

    def _display(self, name: str) -> str:
        return self.bench.queries.display_name(name) if self.bench.queries else name

    def _find_near(self, among: pd.DataFrame, at: tuple[float, float]) -> str:
        to_pixels = self.axes.transData.transform
        distance = np.hypot(*(to_pixels(among[["x", "y"]]) - to_pixels(at)).T)
        is_near = distance.min() <= REACH * self.plot.device_pixel_ratio
        return str(among["protein"].iloc[distance.argmin()]) if is_near else ""

    def _loop(self, corners: list[tuple[float, float]]) -> None:
        if np.ptp(self.axes.transData.transform(corners), axis=0).max() > 2 * REACH:
            inside = Polygon(corners).contains_points(self.points[["x", "y"]])
            names = list(self.points.loc[inside, "protein"])
            self._list(names, f"In your loop: {len(names):,}")
            if 0 < len(names) <= _MOST_SEARCHED:
                self.bench.select(names)

    def _find(self) -> None:
        queries = self.bench.queries
        if queries is None or self.clustering is None:
            return
        typed = self.query.list_names(queries)
        names = list(dict.fromkeys(one for name in typed for one in queries.list_samples(name)))
        self._list(names, f"Found: {len(names):,}" if names else "")
        self.zoom.reset()
        if names:
            places = self.points.set_index("protein")
            distance = np.hypot(*(places - places.loc[names].mean()).to_numpy().T)
            near = places.iloc[distance.argsort()[:_NEIGHBOURS]]
            self.zoom.show_points(pd.concat([near, places.loc[names]]).to_numpy())
            self.bench.select(names[:_MOST_SEARCHED])

    def _open_cluster(self, name: str) -> None:
        assert self.clustering is not None
        cluster = self.clustering.clusters.set_index("name").loc[name]
        self.clusters.selectRow(list(self.clusters.value()["cluster"]).index(name))
        members = self.clustering.list_members(cluster["cluster"])
        self._list(members, f"{name}: {len(members):,} members, most typical first")
        self.bench.select([cluster["exemplar"]])

    def _open_member(self, row: pd.Series) -> None:
        queries = self.bench.queries
        if queries is not None:
            (name,) = name_samples(row.to_frame().T)
            self.gallery.scroll_to(self._listed.index(name))
            self.bench.select([name])

    def _list(self, names: list[str], heading: str) -> None:
        self._listed, table, queries = names, pd.DataFrame(), self.bench.queries
        if names and self.clustering is not None and queries is not None:
            table = self.clustering.proteins.set_index("protein", drop=False).loc[names]
            table = table[["protein", "name", "dissimilarity"]].rename(columns={"name": "cluster"})
            table = queries.fit.split_names(table.reset_index(drop=True))
            if (genes := table["protein"].map(queries.display_name)).ne(table["protein"]).any():
                table.insert(0, "gene", genes)
        self.members.setValue(table)
        self.heading.setText(heading)
        self.gallery.show_proteins(names)
        self.save_members.offer("members", self.members.value().copy if names else None)
        self._mark()

    def _mark(self) -> None:
        if self.clustering is not None:
            marked = self.points[
                self.points["protein"].isin([*self._listed, *self.bench.selection])
            ]
            self._marks.set_offsets(marked[["x", "y"]].to_numpy())
            few = 90 if len(marked) <= _MOST_SEARCHED else 30
            self._marks.set_sizes(np.where(marked["protein"].isin(self.bench.selection), 170, few))
            self.plot.draw_idle()
