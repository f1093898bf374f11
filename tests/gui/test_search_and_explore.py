import numpy as np
import pandas as pd
import pytest
from qtpy.QtWidgets import QDialog

from napari_plast import Project
from napari_plast.annotations.index import ProteinIndex
from napari_plast.gui.panels.ranking import split_names
from napari_plast.project.reviewing import save_predictions


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("DUR1,2", ["DUR1,2"]),
        ("NUP49, dur1,2;my protein", ["NUP49", "dur1,2", "my protein"]),
        ("NUP49,ARG5,6 ", ["NUP49", "ARG5,6"]),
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
    window.press(ranking, "Export…")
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


def test_z_scores_are_drawn_on_the_right_cells(opened, project):
    window, panel = opened, opened.search.compartments
    window.type(window.search.ranking.query, "SIM002")
    window.raise_panel(panel)
    assert panel.scores["compartment"].iloc[0] == "mitochondrion"
    window.click_plot(panel, (-0.5, 1))
    second = panel.scores["compartment"].iloc[1]
    expected = project.score_cells("SIM002").query("compartment == @second")
    for cell, z in zip(expected["cell"], expected["z"], strict=True):
        assert np.allclose(
            window.layer("z-scores").data[window.bench.on_view.view.cells.labels == cell], z
        )
    assert window.layer("z-scores").colorbar.visible
    assert second in window.viewer.canvas.overlays.text.text
    window.press(panel, "Colour cells by")
    assert window.layer("z-scores") is None


def test_building_a_catalog_and_reviewing_its_labels(opened, project, tmp_path):
    window, catalog, review = opened, opened.search.catalog, opened.search.review
    catalog.name.setText("<b>spots")
    window.type(catalog.markers, "SIM001 SIM002")
    assert project.catalog.members["<b>spots"] == {"SIM001", "SIM002"}
    window.answer(tmp_path / "screen/catalog.csv")
    window.press(catalog, "Load…")
    assert len(catalog.table.value()) == 4
    project.set_markers("<b>spots", [])

    window.press(review, "Classify")
    window.type(window.search.ranking.query, "SIM001")
    assert window.search.ranking.table.value()["predicted"][0] == "nucleus"
    calls = project.predictions()
    doubted = calls["protein"].isin(["SIM004", "SIM007"])
    calls.loc[doubted, ["predicted", "confidence"]] = "mitochondrion", 1.0
    save_predictions(project.store, calls)
    window.bench.reload()
    window.raise_panel(review)
    for decision, protein in (("Accept prediction", "SIM004"), ("Keep label", "SIM007")):
        window.click_row(review.table, 0)
        assert window.bench.on_view.sample == protein
        window.press(review, decision)
    labels = project.queries().matched.labels()
    assert (labels["SIM004"], labels["SIM007"]) == ("mitochondrion", "nucleus")
    assert review.table.value().empty


def test_exploring(opened, project, tmp_path):
    window, panel = opened, opened.explore.exemplars
    panel.count.setValue(3)
    window.raise_panel(panel)
    assert set(panel.clustering.clusters["name"]) == {"nucleus", "mitochondrion", "cell periphery"}
    exemplar = panel.clustering.clusters["exemplar"][0]
    points = panel.points.set_index("protein")
    window.click_plot(panel, points.loc[exemplar])
    assert (window.bench.selection, panel.gallery.rowCount()) == ((exemplar,), 4)
    members = panel.clustering.list_members(2)
    (left, low), (right, high) = points.loc[members].min() - 0.05, points.loc[members].max() + 0.05
    window.click_plot(panel, (left, low), (left, high), (right, high), (right, low))
    assert set(window.bench.selection) == set(members)
    window.answer(tmp_path / "map.svg")
    window.press(panel, "Save…")
    assert "<svg" in (tmp_path / "map.svg").read_text()

    window.raise_panel(heat_map := window.explore.heat_map)
    window.click_plot(heat_map, (1, 5))
    assert window.bench.selection == (heat_map.scores.index[5],)

    window.raise_panel(changes := window.explore.changes)
    window.answer(project.path)
    window.press(changes, "Compare with…")
    assert "No protein has changed" in changes.hint.text()
    assert all(changes.gallery.pictures[row] for row in (0, 1))


def test_an_imported_project_works_without_pictures(window, project, tmp_path, plast):
    plast("export", project.path, "profiles", tmp_path / "table.csv")
    imported = Project.import_table(tmp_path / "table.csv", tmp_path / "imported")
    imported.set_catalog(tmp_path / "screen/catalog.csv")
    window.open(imported.path)
    window.type(window.search.ranking.query, "SIM003")
    window.raise_panel(window.search.compartments)
    assert window.search.compartments.scores["compartment"].iloc[0] == "cell periphery"
    window.raise_panel(window.explore.heat_map)
    assert window.explore.heat_map.scores.shape == (12, 3)
    assert window.search.ranking.gallery.isHidden()
    assert not window.faults


def test_a_click_on_a_well_shows_its_protein(window, project, tmp_path):
    Project.run(tmp_path / "screen/manifest.csv", project.path)
    window.open(project.path)
    window.raise_panel(window.explore.plates)
    window.click_plot(window.explore.plates, (6, 0))
    assert window.bench.on_view.sample == "SIM007"
