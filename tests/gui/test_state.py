"""What the window shows and keeps when things are done in an unusual order, or quickly."""

from contextlib import contextmanager
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import QEvent, QMimeData, QPoint, Qt, QUrl
from qtpy.QtGui import QHelpEvent
from qtpy.QtWidgets import QApplication, QDialog, QLineEdit

from napari_plast import Project
from napari_plast.errors import PlastError
from napari_plast.gui.panel_dialog import PanelDialog
from napari_plast.gui.runs import Runs
from napari_plast.imaging.edits import set_verdict


@contextmanager
def holding(jobs):
    """Let these jobs wait behind a slow one."""
    over = Event()
    jobs.start("slow", lambda: over.wait(60), lambda _: None)
    try:
        yield
    finally:
        over.set()


def type_over(window, row, column, text):
    model = window.pipeline.opening.samples.table.model()
    model.setData(model.index(row, column), text)
    window.qtbot.wait(15)


def add_folder(window, folder):
    def name_conditions(dialog):
        for box, text in zip(dialog.findChildren(QLineEdit), ("untreated", "rapa"), strict=True):
            box.setText(text)
        return True

    window.monkeypatch.setattr(QDialog, "exec", name_conditions)
    window.answer(folder)
    window.press(window.pipeline.opening, "Add images…")


@pytest.fixture
def drug(project, tmp_path):
    """A folder with a field of SIM001, under the same name as in the project's."""
    (tmp_path / "drug").mkdir()
    for path in (tmp_path / "screen/images").glob("SIM002*"):
        # A correction would follow the same pixels to SIM002.
        image = Image.fromarray(np.asarray(Image.open(path)) + 1)
        image.save(tmp_path / "drug" / path.name.replace("SIM002", "SIM001"))
    return tmp_path / "drug"


@pytest.fixture
def both(project, drug):
    Project.run(project.sources[0], project.path, condition="untreated", workers=1)
    return Project.run(drug, project.path, condition="rapa", add=True, workers=1)


def test_next_field_follows_the_list_after_a_run_that_was_cancelled_or_not(opened):
    window, fields = opened, opened.pipeline.fields
    fields.table.sort_by("field", ascending=False)
    for cancel in (True, False):
        window.press(window.pipeline, "Run", wait=False)
        if cancel:
            window.bench.command.cancel()
        window.settle()
        listed = list(fields.table.value()["field"])
        following = listed[(listed.index(window.bench.on_view.id) + 1) % len(listed)]
        window.key(Qt.Key.Key_PageDown)
        assert window.bench.on_view.id == following


def test_a_correction_is_reattached_to_its_own_field_in_any_condition(window, both, drug):
    field = "drug/SIM001_ver00-A-2000ms"
    both.mark_checked(both.view_field(field))
    (path,) = drug.glob("*DIC.png")
    Image.fromarray(np.asarray(Image.open(path)) // 2).save(path)
    Project.run(drug, both.path, workers=1)
    window.open(both.path)
    window.choose(window.pipeline.condition, "untreated")
    window.press(window.pipeline.fields, "Reattach")
    assert list(both.fields().query("corrected")["field"]) == [field]
    assert window.bench.on_view.id == field


@pytest.mark.parametrize("is_chosen", [False, True])
def test_add_keeps_the_results_and_the_settings_of_the_project(window, project, drug, is_chosen):
    changes = {"segmentation": {"diameter": 32}}
    path = Project.run(project.sources[0], project.path, changes, workers=1).path
    if not is_chosen:
        path = path.rename(drug.with_name("drug-plast"))
    for image in drug.iterdir():
        image.rename(drug / image.name.replace("SIM001", "NUP49"))
    window.open(drug)
    if is_chosen:
        window.answer(path)
        window.press(window.pipeline.opening, "Project folder…")
    window.press(window.pipeline, "Run")
    assert list(window.bench.choices) == ["Add", "Replace"]
    window.press(window.pipeline, "Add")
    assert len(window.bench.fields) == 13
    assert Project(path).settings.segmentation.diameter == 32


def test_what_was_typed_for_a_folder_waits_for_its_run(opened, drug):
    window, opening = opened, opened.pipeline.opening
    add_folder(window, drug)
    type_over(window, 0, 0, "NUP49")
    window.press(window.search.review, "Find them")
    window.choose(opening.source, "images: untreated")
    window.choose(opening.source, "drug: rapa")
    window.press(window.pipeline, "Run")
    assert ("NUP49", "rapa") in window.bench.experiment.list_samples()

    (path,) = drug.glob("*GFP.png")
    Image.fromarray(np.asarray(Image.open(path)) // 2).save(path)
    window.press(window.pipeline, "Run")
    assert not window.faults


def test_a_run_neither_loses_what_is_typed_meanwhile_nor_its_project(window, drug, tmp_path):
    window.open(drug)
    folder, opening = window.bench.folder, window.pipeline.opening
    window.press(window.pipeline, "Run", wait=False)
    window.answer(tmp_path / "elsewhere")
    window.press(opening, "Project folder…", wait=False)
    assert window.bench.folder == folder
    type_over(window, 0, 0, "NUP49")
    window.settle()
    window.bench.open(drug)
    window.settle()
    assert window.bench.screen.fields[0].protein == "NUP49"


def test_quick_changes_of_names_build_on_each_other(window, drug):
    for path in drug.iterdir():
        path.rename(drug / path.name.replace("ver00-A-2000ms", "march_hot"))
    window.open(drug)
    with holding(window.bench.slow_jobs):
        for word, meaning in (("march", "replicate"), ("hot", "condition")):
            menu = window.find_name_menu(word)
            menu.setCurrentText(meaning)
            menu.activated.emit(menu.currentIndex())
    window.settle()
    (field,) = window.bench.screen.fields
    assert (field.replicate, field.condition) == ("march", "hot")

    with holding(window.bench.slow_jobs):
        type_over(window, 0, 0, "NUP49")
        type_over(window, 0, 1, "rapa")
    window.settle()
    assert window.bench.screen.fields[0].sample == ("NUP49", "rapa")


def test_a_preview_is_of_the_field_on_view_whichever_folder_is_chosen(window, both):
    window.open(both.path)
    steps = window.pipeline.steps
    for source, field in (("images: untreated", "drug/SIM001"), ("drug: rapa", "SIM003")):
        window.choose(window.pipeline.opening.source, source)
        window.bench.show_field(f"{field}_ver00-A-2000ms")
        window.raise_panel(steps)
        window.press(steps, "1   Remove the background")
        shown = window.layer("preview step: before").data
        assert np.array_equal(shown, window.layer("signal").data)
        window.press(steps, "5   Sum up each sample")
        assert np.nanmax(window.layer("preview step: values").data) > 0


def test_a_selected_sample_that_is_gone_is_no_longer_searched_for(opened):
    window, ranking = opened, opened.search.ranking
    window.type(ranking.query, "SIM001")
    type_over(window, 0, 0, "NUP49")
    window.press(window.pipeline, "Run")
    assert not window.faults
    assert window.bench.selection == ()
    assert ranking.table.value().empty


def test_the_results_list_holds_nothing_of_the_last_project(opened, shuttling):
    window, results = opened, opened.explore.where.locations
    window.raise_panel(results)
    with holding(window.bench.picture_jobs):
        window.bench.open(shuttling.path)
        window.qtbot.waitUntil(lambda: window.bench.queries is not None, timeout=60_000)
        assert results.table.value().empty
    window.settle()
    window.raise_panel(results)
    assert {sample.protein for sample in results.pictures} == {"MSN2"}


def test_changes_that_wait_their_turn_outlast_opening_another_project(opened, project, shuttling):
    window, catalog = opened, opened.search.catalog
    catalog.name.setText("spots")
    catalog.markers.setText("SIM001")
    with holding(window.bench.slow_jobs):
        window.press(catalog, "Set", wait=False)
        window.bench.open(shuttling.path)
    window.settle()
    assert "spots" in project.catalog.members


def test_a_refusal_of_what_follows_a_job_is_shown(plain):
    def refuse(_):
        raise PlastError("A run is under way.")

    plain.bench.jobs.start("import", list, refuse)
    plain.settle()
    assert plain.faults == ["A run is under way."]


def test_the_mouse_may_rest_beside_the_cells_of_a_gallery(opened):
    opened.raise_panel(ranking := opened.search.ranking)
    ranking.gallery.show_proteins(["SIM001"])
    opened.settle()
    viewport = ranking.gallery.viewport()
    corner = viewport.rect().bottomRight() - QPoint(1, 1)
    assert not ranking.gallery.indexAt(corner).isValid()
    QApplication.sendEvent(viewport, QHelpEvent(QEvent.Type.ToolTip, corner, corner))


def test_a_panel_can_be_cut_short_of_a_picked_cell(window, shuttling):
    window.open(shuttling.path)
    dialog, ranked = PanelDialog(window.bench, window.explore), shuttling.rank_cells("MSN2 [drug]")
    dialog._picked["MSN2 [drug]"] = {0: ranked[0], 3: ranked[1]}
    dialog.count.setValue(3)
    window.qtbot.waitUntil(dialog.save.isEnabled, timeout=60_000)
    assert not window.faults
    assert len(set(dialog.draft.places["MSN2 [drug]"])) == 3
    dialog.reject()


def test_a_new_pixel_size_reaches_the_panel_being_drawn_and_the_areas(window, shuttling):
    window.open(shuttling.path)
    window.raise_panel(compare := window.explore.compare)
    (area,) = (one.label for one in shuttling.list_measures() if one.name == "area_um2")
    window.choose(compare.measure, area.capitalize())
    before = compare.comparison.table["value"]
    dialog = PanelDialog(window.bench, window.explore)
    window.qtbot.waitUntil(dialog.save.isEnabled, timeout=60_000)
    with holding(window.bench.picture_jobs):
        dialog.title.setText("Cells")
        window.qtbot.wait(300)
        dialog.pixel_size.setValue(0.2)
        dialog._soon.start(3000)
    window.qtbot.waitUntil(dialog.save.isEnabled, timeout=60_000)
    window.settle()
    assert dialog.draft.rows[0].pictures[0].pixel_size.microns == 0.2
    dialog.reject()
    assert np.allclose(compare.comparison.table["value"], 4 * before)


def test_a_channel_that_is_no_longer_used_leaves_the_canvas(opened):
    window = opened
    window.choose(window.pipeline.opening.channels.menus["DIC"], "Ignore")
    window.press(window.pipeline, "Run")
    assert window.bench.on_view.view.prepared.raw.cell is None
    assert window.layer("cell") is None


def test_an_edit_leaves_a_field_of_another_condition_on_view(window, both):
    window.open(both.path)
    window.choose(window.pipeline.condition, "untreated")
    on_view, field = window.bench.on_view, "drug/SIM001_ver00-A-2000ms"
    window.bench.show_field(field)
    window.settle()
    cell = int(on_view.view.cells.table.kept[0])
    on_view.editor.apply(lambda view: set_verdict(view.outlines, cell, False))
    window.settle()
    assert on_view.id == field


def test_the_first_field_is_drawn_in_several_steps_of_the_event_loop(window, project):
    added, counts = [], []
    window.viewer.layers.events.inserted.connect(added.append)
    window.bench.open(project.path)
    while window.bench.is_busy:
        QApplication.processEvents()
        counts.append(len(added))
    assert len(window.viewer.layers) == len(added) == 7
    assert np.diff(counts).max() <= 3


def test_an_added_condition_is_announced_and_then_compared(opened, drug):
    window = opened
    add_folder(window, drug)
    assert "then press Run to add it" in window.pipeline.messages.toPlainText()
    window.press(window.pipeline, "Run")
    assert window.explore.stage.currentWidget() is window.explore.compare.page


def test_a_reading_option_that_is_refused_does_not_stay_in_its_box(window, drug):
    window.open(drug)
    box = window.pipeline.opening.reading.controls["axes"].native
    window.type(box, "middle")
    assert "Axes" in window.faults[-1]
    assert box.text() == ""


def test_a_table_and_a_folder_of_one_name_each_get_a_project(window, project, drug):
    images = project.sources[0]
    for folder in (drug, images):
        project.export("profiles", folder.with_suffix(".csv"))
    Project.create(images, images.with_name("images-plast"), project.settings)
    for folder in (images, drug):
        window.bench.get_part(Runs).import_table(folder.with_suffix(".csv"))
        window.settle()
        assert (len(window.bench.fields), window.faults) == (12, [])
    window.bench.open(drug)
    window.settle()
    window.press(window.pipeline, "Run")
    assert (len(window.bench.fields), window.faults) == (1, [])


def test_a_list_that_is_gone_is_read_from_the_projects_copy(window, project, tmp_path):
    (skip := tmp_path / "skip.txt").write_text("SIM002\n")
    settings = {"input": {"exclude": skip}}
    Project.run(project.sources[0], project.path, settings, workers=1)
    skip.unlink()
    window.open(project.path)
    proteins = {field.protein for field in window.bench.screen.fields}
    assert "SIM001" in proteins
    assert "SIM002" not in proteins


def test_several_dropped_files_are_not_taken_for_the_first(window, drug):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(str(path)) for path in drug.iterdir()])
    window.pipeline.dropEvent(SimpleNamespace(mimeData=lambda: dropped))
    assert window.bench.source is None
    assert "drop their folder" in window.faults.pop()


def test_an_image_from_elsewhere_is_located_at_its_own_size(opened):
    bench = opened.bench
    bench.set_settings(bench.settings.with_changes("segmentation", diameter=120))
    opened.viewer.open_sample("napari-plast", "yeast")
    opened.use_menu("Layers", "Where is this protein?")
    assert opened.explore.where.compartments.title.text().startswith("simulated GFP: mitochondrion")
