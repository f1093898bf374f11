from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QDialog, QInputDialog

from napari_plast.annotations.index import ProteinIndex
from napari_plast.gui.widgets.names import split_names
from napari_plast.project.search.reviewing import save_predictions


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("DUR1,2", ["DUR1,2"]),
        ("NUP49, dur1,2;my protein", ["NUP49", "dur1,2", "my protein"]),
        ("NUP49,ARG5,6 ", ["NUP49", "ARG5,6"]),
        ("NUP49 [rapa, 2 h] DUR1,2", ["NUP49 [rapa, 2 h]", "DUR1,2"]),
        (" ", []),
    ],
)
def test_names_are_split_but_not_within(text, names):
    assert split_names(text, ProteinIndex(["DUR1,2", "NUP49", "my protein"])) == names


def test_search_hits_cells_and_export(opened, tmp_path, monkeypatch):
    window, ranking = opened, opened.search.ranking
    window.raise_panel(ranking)
    window.type(ranking.query, "SIM01")
    assert "did you mean" in window.faults[-1]
    window.type(ranking.query, "SIM001 SIM004")
    assert set(ranking.table.value()["protein"][:2]) == {"SIM007", "SIM010"}
    assert ranking.table.value()["compartment"][0] == "nucleus"
    window.click_row(ranking.table, 3)
    assert window.bench.on_view.sample == ranking.table.value()["protein"][3]
    window.click_row(ranking.gallery, 1, 1)
    picture = ranking.gallery.pictures[1][1]
    assert window.bench.on_view.sample == "SIM004"
    assert np.allclose(window.viewer.scene.camera.center[-2:], picture.centre)

    window.answer(tmp_path / "ranking.csv")
    window.press(ranking, "Save ranking…")
    assert list(pd.read_csv(tmp_path / "ranking.csv")["protein"]) == list(
        ranking.table.value()["protein"]
    )

    window.qtbot.keyClicks(ranking.compartment, "m")
    window.settle()
    assert set(ranking.table.value()["protein"][:4]) == {"SIM002", "SIM005", "SIM008", "SIM011"}

    window.type(ranking.query, "SIM001")
    window.viewer.open_sample("napari-plast", "yeast")
    monkeypatch.setattr(QDialog, "exec", lambda _: True)
    window.press(ranking, "By image…")
    assert ranking.table.value()["compartment"][0] == "mitochondrion"


def test_an_edit_refills_the_ranking_and_disturbs_nothing_else(opened):
    window, ranking, fields = opened, opened.search.ranking, opened.pipeline.fields
    window.raise_panel(ranking)
    window.type(ranking.query, "SIM001")
    editor, layouts = window.bench.on_view.editor, []

    class Watcher(QObject):
        def eventFilter(self, watched, event):  # noqa: N802 - Qt names it
            layouts.append(event.type() == QEvent.Type.LayoutRequest)
            return False

    # The first edit makes room for its message.
    for cell in editor.view.cells.table.kept[:2].tolist():
        window.search.installEventFilter(watcher := Watcher())
        layouts.clear()
        before = ranking.table.value()
        editor.apply(lambda view, cell=cell: replace(view.outlines, verdicts={cell: False}))
        window.settle()
        window.search.removeEventFilter(watcher)
    assert ranking.table.value() is not before
    assert not any(layouts)
    assert "edited" not in set(fields.table.value()["state"])
    window.raise_panel(fields)
    assert "edited" in set(fields.table.value()["state"])


def test_one_click_locates_the_image_in_the_viewer(plain):
    signal = plain.viewer.open_sample("napari-plast", "yeast")[-1]
    for layer in plain.viewer.layers:
        layer.scale = (0.2, 0.2)
    plain.use_menu("Layers", "Where is this protein?")
    panel = plain.explore.where.compartments
    assert panel.title.text().startswith("simulated GFP: mitochondrion")
    assert not panel.visibleRegion().isEmpty()
    rings = plain.layer("compartment")
    assert np.nanmedian(rings.data) > 0.5
    assert np.array_equal(rings.extent.world, signal.extent.world)
    assert plain.bench.folder is None


def test_results_lead_to_a_named_chart_and_coloured_outlines(opened, project):
    window, results, panel = (
        opened,
        opened.explore.where.locations,
        opened.explore.where.compartments,
    )
    window.raise_panel(results)
    window.type(results.filter, "mitoch")
    assert list(results.table.value()["sample"]) == ["SIM002", "SIM005", "SIM008", "SIM011"]
    assert not any(strip.isNull() for strip in results.table.value()["typical cells"])
    window.click_row(results.table, 0)
    window.raise_panel(panel)
    assert (panel.shown.title, window.layer("compartment")) == ("SIM002", None)

    window.choose(panel.source, "By likeness to known proteins")
    assert not panel.axes.xaxis_inverted()
    window.click_plot(panel, (-0.5, 1))
    second = panel.compartment.value()
    expected = project.score_cells("SIM002").query("compartment == @second")
    overlay, labels = window.layer("compartment").data, window.bench.on_view.view.cells.labels
    for cell, z in zip(expected["cell"], expected["z"], strict=True):
        assert np.nanmean(overlay[labels == cell]) == pytest.approx(z, abs=1e-4)
    assert np.isnan(overlay[labels > 0]).mean() > 0.5
    assert second in window.bench.canvas.caption
    window.key(Qt.Key.Key_PageDown)
    assert panel.shown.title.startswith("SIM003")
    window.press(panel, "Colour outlines by")
    assert window.layer("compartment") is None


def test_building_a_catalog_and_reviewing_its_labels(opened, project, tmp_path):
    window, catalog, review = opened, opened.search.catalog, opened.search.review
    window.raise_panel(catalog)
    catalog.name.setText("<b>spots")
    window.type(catalog.markers, "SIM001 SIM002")
    assert project.catalog.members["<b>spots"] == {"SIM001", "SIM002"}
    window.answer(tmp_path / "screen/catalog.csv")
    window.press(catalog, "Load…")
    assert len(catalog.table.value()) == 4
    project.set_markers("<b>spots", [])

    window.raise_panel(review)
    window.press(review, "Find them")
    window.type(window.search.ranking.query, "SIM001")
    assert window.search.ranking.table.value()["predicted"][0] == "nucleus"
    calls = project.predictions()
    doubted = calls["protein"].isin(["SIM004", "SIM007"])
    calls.loc[doubted, ["predicted", "confidence"]] = "mitochondrion", 1.0
    save_predictions(project.store, calls)
    window.bench.reload()
    window.raise_panel(review)
    for decision, protein in (("Move it there", "SIM004"), ("Keep as listed", "SIM007")):
        window.click_row(review.table, 0)
        assert window.bench.on_view.sample == protein
        window.press(review, decision)
    labels = project.queries().matched.labels()
    assert (labels["SIM004"], labels["SIM007"]) == ("mitochondrion", "nucleus")
    assert review.table.value().empty


def test_a_refused_import_offers_its_ways_out_and_no_others(window, tmp_path, monkeypatch):
    def choose(name, table):
        table.to_csv(tmp_path / name, index=False)
        window.answer(tmp_path / name)
        window.press(window.pipeline.opening, "Import a table…")

    choose("my --add.csv", pd.DataFrame({"protein": ["A"]}))
    assert (len(window.faults), window.bench.choices) == (1, {})

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 5))).add_prefix("f")
    choose("table.csv", table.assign(code=range(100, 112)))
    assert list(window.bench.choices) == ["Name the column"]
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("code", True))
    window.press(window.pipeline, "Name the column")
    assert len(window.bench.fields) == 12

    window.raise_panel(window.pipeline.opening)
    choose("table.csv", table[:4].assign(protein=list("ABCD")))
    assert len(window.bench.fields) == 12
    window.press(window.pipeline, "Replace")
    assert list(window.bench.fields["protein"]) == list("ABCD")


def test_a_table_is_imported_and_works_without_pictures(plain, project, tmp_path):
    window = plain
    project.export("profiles", tmp_path / "table.csv")
    window.use_menu("Plugins", "Pipeline")
    window.answer(tmp_path / "table.csv")
    window.press(window.pipeline.opening, "Import a table…")
    assert window.explore.is_in_front
    window.answer(tmp_path / "screen/catalog.csv")
    window.press(window.search.catalog, "Load…")
    window.type(window.search.ranking.query, "SIM003")
    window.raise_panel(window.explore.where.compartments)
    assert window.explore.where.compartments.compartment.itemText(1) == "cell periphery"
    window.raise_panel(window.explore.where.locations)
    assert len(window.explore.where.locations.table.value()) == 12
    assert window.search.ranking.gallery.isHidden()
    assert not window.faults
