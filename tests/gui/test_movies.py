"""From a movie's files to a saved plot, with the mouse."""

import numpy as np
import pandas as pd
import tifffile
from qtpy.QtWidgets import QDialog, QLineEdit

from napari_plast import Project
from napari_plast.gui.viewer.track_layers import TAILS, show_tails
from napari_plast.project.sources import list_readings
from napari_plast.simulation.movie import MovieDesign, simulate_movie

DESIGN = MovieDesign(
    shape=(150, 150), frames=6, cells=4, minutes=8, stimulus=1, responders=1, clustered=0
)


def save_movie(folder):
    frames = list(simulate_movie(DESIGN, 1))
    folder.mkdir()
    for role, word in {"signal": "GFP", "cell": "DIC", "nucleus": "DAPI"}.items():
        planes = np.array([one.images.planes[role] for one in frames], np.uint16)
        tifffile.imwrite(folder / f"MSN2_{word}.tif", planes, imagej=True, metadata={"axes": "TYX"})
    return folder


def test_two_frames_of_one_folder_become_two_conditions(window, tmp_path, monkeypatch):
    def name_conditions(dialog):
        for box, text in zip(dialog.findChildren(QLineEdit), ("before", "after"), strict=True):
            box.setText(text)
        return True

    def list_times():
        held = list_readings(window.bench.folder).values()
        return {one.condition: one.settings.read.time for one in held}

    folder, opening = save_movie(tmp_path / "movie"), window.pipeline.opening
    first = Project.run(folder, tmp_path / "project", {"read": {"time": 1}}, workers=1)
    window.open(first.path)
    assert opening.frames.menu.currentText() == "Frame 0 alone"
    monkeypatch.setattr(QDialog, "exec", name_conditions)
    window.answer(folder)
    window.press(opening, "Add images…")
    assert opening.frames.menu.findText("Frame 0 alone") < 0
    window.press(window.pipeline, "Run")
    assert list_times() == {"before": 1, "after": 6}

    window.choose(opening.frames.menu, "Frame 3 alone")
    window.press(window.pipeline, "Run")
    assert list_times() == {"before": 1, "after": 4}
    window.choose(opening.source, "movie: before")
    assert opening.frames.menu.currentText() == "Frame 0 alone"

    window.press(opening, "Take this folder out")
    assert list_times() == {"after": 4}
    assert window.bench.conditions == ["after"]
    assert (opening.source.count(), opening.frames.menu.currentText()) == (1, "Frame 3 alone")
    assert not window.faults


def test_tracks_are_corrected_and_their_traces_saved(window, tmp_path):
    window.open(save_movie(tmp_path / "movie"))
    window.press(window.pipeline, window.pipeline.run.text())
    panel, dims, bench = window.explore.over_time, window.viewer.dims, window.bench
    editing, movies = panel.editing, bench.project.movies
    window.settle()
    assert panel.isVisible()
    found = movies.tracks()

    def go_to(frame):
        dims.set_point(0, frame)
        window.qtbot.waitUntil(lambda: bench.on_view.view.field.frame == frame)
        window.settle()

    def click(track):
        frame = bench.on_view.view.field.frame
        rows = movies.tracks()
        (place,) = rows[(rows["track"] == track) & (rows["frame"] == frame)][["y", "x"]].values
        window.drag(place, role="track colours")

    def list_frames(track):
        tails = window.layer("tracks").data
        return tails[tails[:, 0] == track, 1].tolist()

    # A click on a trace goes to its cell, and a click on a cell marks its trace.
    point = panel.traces.cells.loc[panel.traces.cells.query("frame == 3")["value"].idxmax()]
    window.click_plot(panel, (3, point["value"]))
    assert (editing.track, bench.on_view.id, dims.point[0]) == (point["track"], point["field"], 3)
    bench.canvas.fit()
    click(2)
    (marked,) = (line for line in panel.axes.lines if line.get_marker() == ".")
    assert marked.get_ydata().tolist() == panel.traces.cells.query("track == 2")["value"].tolist()

    window.press(editing, "Cut")
    assert list_frames(2) == [0, 1, 2]
    window.press(editing, "Join")
    click(found["track"].max() + 1)
    assert list_frames(2) == [0, 1, 2, 3, 4, 5]
    window.press(editing, "Mother")
    click(1)
    assert "Its mother is track 1" in editing.about.text()
    for _ in range(3):
        window.press(editing, "Undo")
    assert movies.tracks().equals(found)

    go_to(1)
    bench.on_view.tools.choose("Delete")
    click(3)
    window.press(editing, "Carry the correction forward")
    assert len(movies.tracks()) == len(found) - 5
    window.press(editing, "Undo")
    assert len(movies.tracks()) == len(found) - 1

    for button, name in (("Save plot…", "traces.pdf"), ("Save filmstrip…", "strip.png")):
        window.answer(tmp_path / name)
        window.press(panel, button)
        assert (tmp_path / name).stat().st_size > 5000
    window.raise_panel(window.pipeline.fields)
    assert window.layer("tracks") is None
    window.raise_panel(panel)
    assert window.layer("tracks") is not None
    window.choose(panel.kind, "Test: peak")
    assert "peak" in panel.axes.get_ylabel()
    panel.reported.click()
    (compare,) = bench.reported.values()
    assert compare().measure.name == "nuclear_ratio:peak"
    assert not window.faults


def test_tracks_are_drawn_only_in_the_frames_that_the_slider_has(window):
    rows = {"field": ["a", "b", "c"], "track": [1, 2, 2], "mother": [None, 1, 1], "y": 5, "x": 5}
    show_tails(window.bench.canvas, pd.DataFrame(rows), ["b", "c"], has_depth=False)
    assert window.bench.canvas.find(TAILS).data[:, :2].tolist() == [[2, 0], [2, 1]]
