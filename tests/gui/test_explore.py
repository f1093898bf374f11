from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backend_bases import MouseEvent
from PIL import Image
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication, QListWidget, QMessageBox

from napari_plast import Project
from napari_plast.gui.export import ExportButton
from napari_plast.gui.panel_dialog import PanelDialog
from napari_plast.gui.panels.compare import ComparePanel

LEFT = Qt.MouseButton.LeftButton


def read_svg(path):
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


def scroll(panel, point, step):
    pixel = panel.axes.transData.transform(point)
    panel.plot.callbacks.process(
        "scroll_event", MouseEvent("scroll_event", panel.plot, *pixel, step=step)
    )


def export(window, text):
    menu = window.explore.findChild(ExportButton).choices
    menu.popup(QPoint(0, 0))
    (action,) = (action for action in menu.actions() if action.text() == text)
    assert action.isEnabled(), action.toolTip()
    window.qtbot.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center())
    window.settle()


def test_the_map_the_heat_map_and_the_plates(window, project, tmp_path):
    Project.run(tmp_path / "screen/manifest.csv", project.path)
    window.open(project.path)
    panel, stage = window.explore.exemplars, window.explore.stage
    assert not stage.isVisible()
    panel.count.setValue(3)
    window.raise_panel(panel)
    assert stage.isVisible()
    assert panel.plot.width() >= window.canvas.native.width() - 20

    clusters = panel.clusters.value()
    assert set(clusters["cluster"]) == {"nucleus", "mitochondrion", "cell periphery"}
    points = panel.points.set_index("protein")
    exemplar = clusters.set_index("cluster")["exemplar"]["nucleus"]
    assert panel.describe(*points.loc[exemplar]) == f"{exemplar}, in the cluster nucleus"
    window.click_plot(panel, points.loc[exemplar])
    members = list(panel.members.value()["protein"])
    assert (members[0], set(members)) == (exemplar, {"SIM001", "SIM004", "SIM007", "SIM010"})
    assert window.bench.selection == (exemplar,)
    assert panel.gallery.pictures[1][0].place.protein == members[1]
    panel.side.setValue(200)
    assert panel.gallery.item(0, 0).data(Qt.ItemDataRole.DecorationRole).width() == 200

    looped = points.loc[["SIM002", "SIM005", "SIM008", "SIM011"]]
    (left, low), (right, high) = looped.min() - 0.025, looped.max() + 0.025
    window.click_plot(panel, (left, low), (left, high), (right, high), (right, low))
    assert set(window.bench.selection) == set(panel.members.value()["protein"]) == set(looped.index)

    whole = panel.axes.viewLim.width
    scroll(panel, looped.mean(), 3)
    assert panel.axes.viewLim.width == pytest.approx(whole / 1.25**3, rel=0.02)
    window.answer(tmp_path / "map.png")
    window.press(panel.page, "Save plot…")
    saved = Image.open(tmp_path / "map.png")
    assert (saved.width, saved.getpixel((0, 0))) == (2161, (255, 255, 255, 255))
    window.press(panel.page, "Undo zoom")
    assert panel.axes.viewLim.width == pytest.approx(whole, rel=0.02)

    window.type(panel.query, "sim005")
    assert window.bench.selection == ("SIM005",)
    assert list(panel.members.value()["protein"]) == ["SIM005"]
    assert panel.axes.viewLim.contains(*points.loc["SIM005"])
    window.type(panel.query, "SIM05")
    assert "did you mean" in window.faults.pop()

    window.raise_panel(heat_map := window.explore.heat_map)
    assert [label.get_text() for label in heat_map.axes.get_yticklabels()] == list(
        heat_map.scores.index
    )
    window.click_plot(heat_map, (1, 5))
    assert window.bench.selection == (heat_map.scores.index[5],)

    plates = window.explore.plates
    plates.refresh()
    assert (plates.axes.axison, plates.axes.texts[0].get_text()) == (False, "Reading the wells…")
    window.raise_panel(plates)
    window.click_plot(plates, (6, 0))
    assert window.bench.on_view.sample == "SIM007"

    window.raise_panel(changes := window.explore.changes)
    window.answer(project.path)
    window.press(changes, "Compare with…")
    assert len(changes.table.value()) == 12
    assert all(changes.gallery.pictures[row] for row in (0, 1))

    window.raise_panel(window.search.ranking)
    assert not stage.isVisible()
    assert not window.faults


def test_one_protein_in_two_conditions_is_plotted_and_saved(
    plain, shuttling, tmp_path, monkeypatch
):
    window = plain
    window.use_menu("Plugins", "Pipeline")
    window.open(shuttling.path)
    panel, stage = window.explore.compare, window.explore.stage
    window.raise_panel(panel)
    table = panel.table.value().set_index("condition")
    expected = shuttling.compare("nuclear_ratio").set_index("condition")
    assert 5 < table["fold"]["drug"] == expected["effect"]["drug"]
    assert "median of each replicate: MSN2 [drug] (n = 2) is" in panel.result.text()
    samples = [panel.gallery.pictures[row][0].place.protein for row in (0, 1)]
    assert samples == ["MSN2 [untreated]", "MSN2 [drug]"]
    window.answer(tmp_path / "ratio")
    window.press(panel.page, "Save plot…")
    assert (tmp_path / "ratio.pdf").read_bytes().startswith(b"%PDF")
    assert window.actions <= 6
    first = (tmp_path / "ratio.pdf").stat().st_mtime_ns
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    window.press(panel.page, "Save plot…")
    assert (tmp_path / "ratio.pdf").stat().st_mtime_ns == first
    window.answer(tmp_path / "ratio.svg")
    window.press(panel.page, "Save plot…")
    assert "MSN2 by condition" in read_svg(tmp_path / "ratio.svg")

    points = panel.drawn.points
    point = points.loc[points["x"].idxmin()]
    window.click_plot(panel, (point["x"], point["value"]))
    cell = shuttling.cells().set_index(["field", "cell"]).loc[point["field"], point["cell"]]
    assert window.bench.on_view.id == point["field"]
    assert np.allclose(window.viewer.scene.camera.center[-2:], list(cell[["y", "x"]]), atol=1)
    assert (stage.isVisible(), stage.back.isVisible()) == (False, True)
    window.qtbot.mouseClick(stage.back, LEFT)
    assert stage.isVisible()


def test_a_ticked_comparison_is_described_and_figures_take_a_look(window, shuttling):
    window.open(shuttling.path)
    panel = window.explore.findChild(ComparePanel)
    window.explore.bring_forward(panel)
    window.qtbot.waitUntil(lambda: panel.comparison is not None, timeout=60_000)
    panel.colours.setText("teal, orange")
    panel.colours.editingFinished.emit()
    assert {line.get_color() for line in panel.axes.lines} == {"teal", "orange"}
    panel.reported.click()
    export(window, "Copy text for Methods")
    assert QApplication.clipboard().text() == shuttling.methods(measures=["nuclear_ratio"])

    export(window, "Panel of cells…")
    dialog = window.explore.findChild(PanelDialog)
    assert dialog.channels["signal"][0].text() == "GFP"
    dialog.colours["nucleus"].setCurrentText("cyan")
    dialog.italic.setText("drug")
    dialog.outlines.click()
    window.qtbot.waitUntil(dialog.save.isEnabled, timeout=60_000)
    assert "DNA in cyan" in dialog.draft.panel.caption
    assert dialog.draft.panel.figure.axes[0].lines
    assert dialog.draft.panel.figure.italic == ["drug"]
    dialog.reject()


def test_the_export_menu(window, shuttling, tmp_path, monkeypatch):
    assert not window.explore.findChild(ExportButton).isEnabled()
    window.open(shuttling.path)
    window.answer(tmp_path / "tables")
    export(window, "All these tables…")
    tables = {path.stem: pd.read_csv(path) for path in (tmp_path / "tables").iterdir()}
    ratios = tables.pop("comparisons").query("measure == 'nuclear_ratio'")
    assert np.allclose(ratios["value"], shuttling.compare("nuclear_ratio")["value"], 1e-4)
    assert ratios["table_notes"].str.contains("The reference is untreated").all()
    rows = {name: len(table) for name, table in tables.items()}
    # These round cells are taken for animal ones, which have no locations.
    by_sample = dict.fromkeys(("proteins", "means", "profiles", "clusters"), 2)
    assert rows == by_sample | {"cells": 36, "fields": 4, "changes": 1}
    for path in (tmp_path / "tables").iterdir():
        path.chmod(0o444) if path.stem == "proteins" else path.unlink()
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.No)
    export(window, "All these tables…")
    assert len(list((tmp_path / "tables").iterdir())) == 1
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.StandardButton.Yes)
    export(window, "All these tables…")
    assert window.faults[-1].startswith("proteins.csv was not written")
    assert len(list((tmp_path / "tables").iterdir())) == len(rows) + 1
    window.answer(tmp_path / "masks")
    export(window, "Masks…")
    assert len(list((tmp_path / "masks").rglob("*_mask.tif"))) == 4
    export(window, "Copy text for Methods")
    assert QApplication.clipboard().text() == shuttling.methods()
    manifest = shuttling.sources[0].read_bytes()
    window.answer(shuttling.sources[0])
    export(window, "Table of samples…")
    assert "also an input" in window.faults[-1]
    assert shuttling.sources[0].read_bytes() == manifest

    def wait():
        window.qtbot.waitUntil(dialog.save.isEnabled, timeout=60_000)
        window.settle()

    export(window, "Panel of cells…")
    dialog = window.explore.findChild(PanelDialog)
    wait()
    assert dialog.pixel_size.value() == 0.1
    window.type(dialog.pixel_size, "0.5")
    wait()
    panel = dialog.draft.panel
    tile = next(tile for tile in panel.tiles if (tile.row, tile.number) == (1, 2))
    x, y = (round((at + 3) / 25.4 * panel.figure.dpi) for at in (tile.x, tile.y))
    window.qtbot.mouseClick(dialog.preview, LEFT, pos=QPoint(x, y))
    window.settle()
    (cells,) = set(dialog.findChildren(QListWidget)) - {dialog.samples}
    window.click_row(cells, 7)
    wait()
    assert dialog.draft.places["MSN2 [drug]"][2] == shuttling.rank_cells("MSN2 [drug]")[7]
    window.answer(tmp_path / "cells.svg")
    window.press(dialog, "Save…")
    texts = read_svg(tmp_path / "cells.svg")
    assert {"10 µm", "drug", "Merge"} <= set(texts)
    assert "Typical and picked" in texts[0]
    window.press(dialog, "Close")
