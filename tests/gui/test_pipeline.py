import shutil
from importlib.metadata import EntryPoint, EntryPoints

import numpy as np
import pandas as pd
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QDialog, QLineEdit
from scipy import ndimage

from napari_plast import Project
from napari_plast.gui.folders import choose_project_folder, list_recent
from napari_plast.gui.reader import find_reader
from napari_plast.imaging.edits import set_verdict
from napari_plast.imaging.segmentation import registry
from napari_plast.project.previewing import STEPS
from napari_plast.settings import Settings


def rename(window, row, column, text):
    table = window.pipeline.opening.samples.table
    table.edit(table.model().index(row, column))
    window.type(table.findChildren(QLineEdit)[-1], text)


def test_from_plain_napari_and_unnamed_channels_to_results(plain, project, tmp_path):
    window, images = plain, tmp_path / "screen/images"
    for number, word in enumerate(("GFP", "DAPI", "DIC"), 1):
        for path in images.glob(f"*_{word}.png"):
            path.rename(str(path).replace(word, f"ch{number}"))
    window.use_menu("Plugins", "Pipeline")
    opening = window.pipeline.opening
    window.open(images)
    assert [layer.name for layer in window.viewer.layers] == ["ch1", "ch2", "ch3"]
    assert not any(picture.icon().isNull() for picture in opening.channels.pictures.values())
    assert "Choose “Protein”" in opening.summary.text()
    assert not window.pipeline.run.isEnabled()
    for title, role in {"ch1": "Protein", "ch2": "Nuclei", "ch3": "Cells"}.items():
        window.choose(opening.channels.menus[title], role)
    assert opening.summary.text() == "12 fields of 12 proteins."
    window.press(window.pipeline, "Run")

    assert window.explore.is_in_front
    results = window.explore.where.locations.table.value()
    assert list(results["sample"]) == [f"SIM{number:03}" for number in range(1, 13)]
    assert results["compartment"][1::3].str.endswith("mitochondrion").all()
    window.answer(tmp_path / "locations.csv")
    window.actions += 1
    window.use_menu(window.search.export.menu(), "Table of locations")
    assert len(pd.read_csv(tmp_path / "locations.csv")) == 12
    assert window.actions <= 10
    window.raise_panel(window.pipeline.summary)
    assert "12 of 12 fields measured" in window.pipeline.summary.text.text()
    assert not window.faults
    assert Project(window.bench.folder).profiles().equals(project.profiles())
    assert list_recent() == [window.bench.folder]


def test_docks_from_the_menu_are_tabs_and_one_speaks(plain):
    for name in ("Pipeline", "Search", "Explore"):
        plain.use_menu("Plugins", name)
    plain.bench.warn("Something is wrong.")
    plain.settle()
    assert [dock.is_in_front for dock in plain.bench.docks] == [False, False, True]
    plain.search.parentWidget().setFloating(True)
    plain.settle()
    assert sum(not dock.messages.visibleRegion().isEmpty() for dock in plain.bench.docks) == 1


def test_names_are_marked_and_typed_over_and_previews_follow(window, project, tmp_path):
    images, opening, steps = (
        tmp_path / "screen/images",
        window.pipeline.opening,
        window.pipeline.steps,
    )
    for path in images.glob("SIM00[4-9]*"):
        path.unlink()
    for path in images.iterdir():
        path.rename(images / path.name.replace("ver00-A-2000ms", "march"))
    window.open(images)
    window.choose(window.find_name_menu("march"), "condition")
    assert set(opening.samples.table.value()["condition"]) == {"march"}
    window.choose(opening.channels.menus["DAPI"], "Marker")
    assert list(window.bench.screen.fields[0].sources) == ["signal", "cell", "marker_DAPI"]
    window.choose(opening.channels.menus["DAPI"], "Ignore")
    assert list(window.bench.screen.fields[0].sources) == ["signal", "cell"]
    assert not window.bench.folder.exists()
    rename(window, 0, 0, "NUP49")
    window.bench.open(images)
    window.settle()
    assert window.bench.screen.fields[0].sample == ("NUP49", "march")

    window.raise_panel(steps)
    window.press(steps, "Preview")
    for name in ("after", "cell", "regions", "values"):
        assert np.nanmax(window.layer(f"preview step: {name}").data) > 0
        window.press(steps, "Next ▶")
    assert "press Run to see that" in steps.legend.text()
    assert all(layer.visible for layer in window.viewer.layers)
    assert not window.faults


def test_previews_are_true_to_corrections_and_errors_clear(opened):
    window, steps, on_view = opened, opened.pipeline.steps, opened.bench.on_view
    cell = int(on_view.view.cells.table.kept[0])
    on_view.editor.apply(lambda view: set_verdict(view.outlines, cell, False))
    window.raise_panel(steps)
    window.press(steps, "3   Outline the cells")
    assert "yellow the boundary" in steps.legend.text()
    assert cell in window.layer("preview step: outlines").metadata["dropped"]
    window.press(steps, "5   Sum up each sample")
    values = window.layer("preview step: values").data
    assert np.isnan(values[on_view.view.cells.labels == cell]).all()
    assert 0 < np.nanmedian(values) < 1

    window.press(steps, "◀ Back")
    window.press(steps, "1   Remove the background")
    radius = window.find_setting("ball_radius")
    window.type(radius, "-1")
    assert "Rolling-ball radius" in window.faults[-1]
    window.type(radius, "3")
    assert window.pipeline.messages.isHidden()
    assert steps.states["background"].text() == "↻ run again"
    window.press(steps, "Reset")
    assert steps.states["background"].text() == "✓ done"


def test_a_second_folder_is_added_as_a_condition(opened, tmp_path, monkeypatch):
    window, drug = opened, tmp_path / "drug"
    drug.mkdir()
    for path in (tmp_path / "screen/images").glob("SIM002*"):
        shutil.copy(path, drug / path.name.replace("SIM002", "SIM001"))

    def name_conditions(dialog):
        for box, text in zip(dialog.findChildren(QLineEdit), ("untreated", "rapa"), strict=True):
            box.setText(text)
        return True

    monkeypatch.setattr(QDialog, "exec", name_conditions)
    window.answer(drug)
    window.press(window.pipeline.opening, "Add images…")
    window.press(window.pipeline, "Run")
    assert window.bench.conditions == ["rapa", "untreated"]
    ranking = window.search.ranking
    window.type(ranking.query, "sim001 [rapa]")
    assert tuple(ranking.table.value().iloc[0][["protein", "condition"]]) == ("SIM002", "untreated")
    window.choose(window.pipeline.condition, "untreated")
    assert len(window.pipeline.fields.table.value()) == 12
    assert window.bench.on_view.sample.endswith("[untreated]")

    for path in (tmp_path / "screen/images").glob("SIM00*"):
        path.unlink()
    window.choose(window.pipeline.opening.source, "images: untreated")
    window.press(window.pipeline, "Run")
    assert "--" not in window.faults[-1]
    assert list(window.bench.choices) == ["Replace"]
    assert len(window.bench.experiment.fields()) == 13
    window.press(window.pipeline, "Replace")
    counts = window.bench.experiment.fields()["condition"].value_counts()
    assert dict(counts) == {"untreated": 3, "rapa": 1}

    window.choose(window.pipeline.opening.source, "drug: rapa")
    window.press(window.pipeline.opening, "Take this folder out")
    assert window.bench.experiment.sources == [tmp_path / "screen/images"]
    assert (window.bench.conditions, len(window.bench.fields)) == (["untreated"], 3)
    assert len(list(drug.iterdir())) == 3


def test_cancel_keeps_the_earlier_results_while_the_user_goes_on_working(opened, tmp_path):
    window, images = opened, tmp_path / "screen/images"
    for path in list(images.iterdir()):
        for copy in range(1, 30):
            path.with_name(path.name.replace("ver00", f"ver{copy:02}")).hardlink_to(path)
    done = []
    window.bench.command.progressed.connect(lambda stage, count, _: done.append(count))
    window.press(window.pipeline, "Run", wait=False)
    window.viewer.layers.remove(window.layer("outlines"))
    window.press(window.pipeline.fields, "Next field ▶", wait=False)
    window.qtbot.waitUntil(lambda: any(done), timeout=120_000)
    window.press(window.pipeline, "Cancel", wait=False)
    window.qtbot.waitUntil(lambda: not window.bench.command.is_running, timeout=60_000)
    window.settle()
    assert "Cancelled" in window.faults[-1]
    assert len(window.bench.project.fields()) == len(window.bench.fields) == 12
    assert window.layer("outlines").data.any()


def test_failures_are_shown_and_leave_the_field_on_view(opened, tmp_path, monkeypatch):
    window, field = opened, opened.bench.on_view.id
    shown = window.layer("outlines").data.copy()
    (tmp_path / "screen/images/SIM002_ver00-A-2000ms_GFP.png").write_bytes(b"cut")
    window.press(window.pipeline.fields, "Next field ▶")
    assert "SIM002_ver00-A-2000ms_GFP.png" in window.faults[-1]
    assert window.bench.on_view.id == field
    assert np.array_equal(window.layer("outlines").data, shown)

    window.press(window.pipeline, "Run")
    window.raise_panel(window.pipeline.fields)
    window.press(window.pipeline.fields, "Least sure first")
    assert "Cannot read" in window.pipeline.fields.table.value()["error"][0]

    def crash(*_):
        raise RuntimeError("the worker broke")

    monkeypatch.setattr(Project, "view_field", crash)
    window.click_row(window.pipeline.fields.table, 3)
    assert "the worker broke" in window.faults[-1]


def test_a_reopened_dock_has_the_project_and_the_shortcuts(opened):
    window = opened
    closed = window.pipeline
    with window.qtbot.waitSignal(closed.destroyed, timeout=60_000):
        closed.parentWidget().destroyOnClose()
    window.use_menu("Plugins", "Pipeline")
    assert window.pipeline.is_in_front
    assert not window.search.is_in_front
    assert window.pipeline is not closed
    assert len(window.pipeline.fields.table.value()) == 12
    window.key(Qt.Key.Key_PageDown)
    window.key(Qt.Key.Key_X, Qt.KeyboardModifier.ShiftModifier)
    assert window.bench.on_view.sample == "SIM002"
    assert window.pipeline.fields.toolbar.buttons["Exclude"].isChecked()


def test_layers_with_a_scale_and_an_offset(window, tmp_path, monkeypatch):
    for layer in window.viewer.open_sample("napari-plast", "yeast"):
        layer.scale, layer.translate = (0.15, 0.15), (40, -7)
    monkeypatch.setattr(QDialog, "exec", lambda _: True)
    window.answer(tmp_path)
    window.press(window.pipeline.opening, "Use the layers…")
    window.press(window.pipeline, "Run")
    outlines = window.layer("outlines")
    assert not window.viewer.layers["simulated GFP"].visible
    window.press(window.pipeline.fields, "Delete")
    window.drag(ndimage.center_of_mass(outlines.data == 5))
    bodies = window.bench.project.view_field("sample").outlines.bodies
    assert set(range(1, 10)) - set(np.unique(bodies)) == {5}


def test_settings_are_told_apart_and_fields_measured_whole_count_no_cells(
    plain, project, tmp_path, monkeypatch
):
    plug_in = EntryPoints([EntryPoint("theirs", "theirs:segment", registry.ENTRY_POINT_GROUP)])
    monkeypatch.setattr(registry, "entry_points", lambda **_: plug_in)
    monkeypatch.setattr(registry, "_find_installed", registry._find_installed.__wrapped__)
    plain.use_menu("Plugins", "Pipeline")
    assert plain.find_setting("segmenter").findText("theirs") >= 0
    for sections in STEPS.values():
        models = [type(getattr(Settings(), section)) for section in sections]
        titles = [about.title for model in models for about in model.model_fields.values()]
        assert len(set(titles)) == len(titles)

    manifest = pd.read_csv(tmp_path / "screen/manifest.csv")[["protein", "signal"]]
    manifest[:3].to_csv(tmp_path / "screen/signal.csv", index=False)
    whole = {"features": {"set": "field"}}
    plain.open(Project.run(tmp_path / "screen/signal.csv", tmp_path / "whole", whole).path)
    plain.type(plain.search.ranking.query, "SIM001")
    assert "cells" not in plain.pipeline.fields.table.value()
    assert {"cells", "fields"} & set(plain.search.ranking.table.value()) == {"fields"}


def test_a_renamed_folder_keeps_its_project(shuttling, tmp_path):
    folder = shuttling.path.parent
    shuttling.path.rename(own := choose_project_folder(folder / "manifest.csv"))
    folder = folder.rename(tmp_path / "renamed")
    assert choose_project_folder(folder / "manifest.csv") == folder / own.name


def test_dropping_and_the_reader(window, project, tmp_path):
    assert find_reader(str(tmp_path / "screen/images")) is None
    window.viewer.open(project.path, plugin="napari-plast")
    window.settle()
    assert window.bench.project.path == project.path

    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(tmp_path / "screen/manifest.csv"))])
    no_keys = Qt.KeyboardModifier.NoModifier
    event = QDropEvent(
        QPointF(), Qt.DropAction.CopyAction, dropped, Qt.MouseButton.LeftButton, no_keys
    )
    window.pipeline.dropEvent(event)
    window.settle()
    window.press(window.pipeline.opening, "Each field")
    assert set(window.pipeline.opening.samples.table.value()["plate"]) == {"P1"}
    assert {layer.name for layer in window.viewer.layers} == {
        "GFP (protein)",
        "DIC (cells)",
        "DAPI (nuclei)",
    }
