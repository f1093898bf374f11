import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import PlastError, Project
from napari_plast.project.pipeline import field as steps
from napari_plast.simulation.movie import MovieDesign, simulate_movies

SIZED = {"segmentation": {"diameter": 24}}
DESIGN = MovieDesign(
    shape=(128, 128), frames=7, cells=4, diameter=24, minutes=8, stimulus=2, rise=16,
    responders=1, bleaching=0.05, clustered=0,
)  # fmt: skip
MOVIE = "SIM001_treated_1_GFP"


def run(path="project", **options):
    return Project.run("images/manifest.csv", path, SIZED, workers=1, **options)


def name(frame):
    return f"{MOVIE}#frame{frame:04}"


def keep_one_movie():
    manifest = pd.read_csv("images/manifest.csv")
    manifest[manifest["signal"] == f"{MOVIE}.tif"].to_csv("images/manifest.csv", index=False)


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filmed")
    simulate_movies(folder / "images", DESIGN, replicates=2)
    Project.run(folder / "images/manifest.csv", folder / "project", SIZED, workers=1)
    return folder


@pytest.fixture
def film(filmed, tmp_path, monkeypatch):
    shutil.copytree(filmed, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Project("project")


def test_tracks_are_the_true_ones(film):
    film.export("tracks", "tracks.csv")
    tracks = pd.read_csv("tracks.csv")
    assert list(tracks)[:6] == ["position", "frame", "track", "mother", "x", "y"]
    truth = pd.read_csv("images/truth/tracks.csv")
    truth["position"] = truth["movie"].str.removesuffix(".tif")
    pairs = tracks.merge(truth, on=["position", "frame"], suffixes=("", "_true"))
    pairs = pairs[np.hypot(pairs["x"] - pairs["x_true"], pairs["y"] - pairs["y_true"]) < 4]
    assert len(pairs) > 0.9 * len(truth)
    assert (pairs.groupby(["position", "track_true"])["track"].nunique() == 1).all()
    true = pairs.set_index(["position", "track"])["track_true"].to_dict()
    buds = pairs.dropna(subset="mother").drop_duplicates(["position", "track"])
    mothers = [true[place] for place in zip(buds["position"], buds["mother"], strict=True)]
    # One bud is wedged between two cells from its birth.
    assert (buds["mother_true"] == mothers).sum() >= len(buds) - 1 >= 3


def test_traces_show_the_translocation_and_no_bleaching(film):
    table = film.movies.traces("nuclear_ratio").table.set_index(["condition", "frame"])
    assert table.loc["treated", "time"].tolist() == [480 * frame for frame in range(7)]
    assert table.loc["treated", "value"].idxmax() == 4
    assert table.loc["treated", "value"].max() > 1.5 * table.loc["untreated", "value"].max()
    for bleaching, left in ((True, 1), (False, 0.95**6)):
        light = film.movies.traces("brightness", "SIM001 [treated]", bleaching=bleaching).table
        assert light["mean"].iloc[-1] / light["mean"].iloc[0] == pytest.approx(left, rel=0.1)


def test_a_cell_counts_once(film):
    fields = film.fields()
    first = fields[fields["field"].str.endswith("#frame0000")].groupby("condition")["cells"].sum()
    for table in (film.proteins(), film.locate(), film.compare("nuclear_ratio")):
        assert table.set_index("condition")["cells"].to_dict() == first.to_dict()
    assert len(film.cells().query("reason == ''")) == fields["cells"].sum() > 5 * first.sum()
    for table in (film.compare("nuclear_ratio"), film.spots.counts()):
        assert any("first frame" in note for note in table.attrs["notes"])
    assert "first frame" in film.figures.spots().axes[0].get_xlabel()
    key = film.figures.comparison("nuclear_ratio").axes[0].get_legend().get_texts()
    assert "movies: first\nframe only" in [text.get_text() for text in key]


def test_summaries_are_compared_by_replicate(film):
    peak = film.compare("nuclear_ratio:peak").set_index("condition").loc["treated"]
    assert (peak["replicates"], peak["effect"] > 1.5, peak["p"] < 0.05) == (2, True, True)
    assert peak["cells"] <= 8
    assert film.compare("nuclear_ratio:responds")["value"].tolist() == [1, 0]
    assert film.compare("nuclear_ratio:time_to_peak").loc[0, "value"] == 4 * 480
    with pytest.raises(PlastError, match="longest movie has 7"):
        film.compare("nuclear_ratio:responds", baseline=7)
    with pytest.raises(PlastError, match="time_to_peak"):
        film.compare("nuclear_ratio:top")


def test_spots_do_not_fade_with_the_light(tmp_path):
    """Every cell keeps three faint spots, while it loses a fifth of its light in each frame."""
    rng, (y, x) = np.random.default_rng(0), np.indices((320, 320))
    down, right = y % 32 - 16, x % 32 - 16
    inside = np.hypot(down, right) < 12
    spots = sum(
        np.exp(-((down - row) ** 2 + (right - column) ** 2) / 3)
        for row, column in ((-5, -3), (5, -3), (0, 6))
    )
    light = (30 * inside + 110 * spots) * 0.815 ** np.arange(5)[:, None, None]
    for name in "ab":
        frames = rng.poisson(light + 400).astype(np.uint16)
        tifffile.imwrite(tmp_path / f"{name}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "c.tif", ((1 + y // 32 * 10 + x // 32) * inside).astype(np.uint16))
    (tmp_path / "manifest.csv").write_text("protein,signal,marker,mask\nP,a.tif,b.tif,c.tif")
    project = Project.run(tmp_path / "manifest.csv", tmp_path / "project", SIZED, workers=1)
    for measure in ("spots", "marker_spots"):
        raw, matched = (project.movies.traces(measure, bleaching=on).table for on in (False, True))
        assert raw["value"][3] < 0.65 * raw["value"][0]
        assert matched["value"][:3].mean() == pytest.approx(matched["value"][3], rel=0.2)
        assert matched["value"].isna().tolist() == [False] * 4 + [True]
        assert "no value in 1 frame" in matched.attrs["notes"][0]
    assert project.compare("spots:mean")["mean"][0] < 0.7 * raw["value"][0]
    light = project.movies.traces("marker_brightness").table["value"]
    assert light[4] == pytest.approx(light[0], rel=0.1)


def test_mended_outlines_are_measured_and_a_correction_wins(film, monkeypatch, delete_cell):
    keep_one_movie()
    outline, calls = steps.outline_field, []

    def miss_a_cell(prepared, settings):
        found = outline(prepared, settings)
        calls.append(np.bincount(found.bodies.ravel())[1:].argmax() + 1)
        return (
            replace(found, bodies=found.bodies * (found.bodies != calls[-1]))
            if len(calls) == 4
            else found
        )

    monkeypatch.setattr(steps, "outline_field", miss_a_cell)
    project = run("mended")
    tracks = project.movies.tracks().query("frame == 3")
    row = tracks.loc[tracks["area"].idxmax()]
    assert (row["mended"], row["reason"]) == (True, "")
    assert len(tracks) == len(film.movies.tracks(MOVIE).query("frame == 3"))
    assert row["cell"] in project.cells().query("frame == 3")["cell"].tolist()
    view = project.view_field(name(3))
    without = view.outlines.bodies * (view.outlines.bodies != row["body"])
    project.correct(name(3), replace(view.outlines, bodies=without))
    assert run("mended").measured == 0
    assert len(calls) == 7
    seen = project.movies.tracks().query(f"track == {row['track']}")["frame"]
    assert seen.tolist() == [0, 1, 2, 4, 5, 6]


@pytest.mark.parametrize("stage", ["Outlining frames", "Following cells", "Measuring fields"])
def test_a_stopped_run_goes_on_to_the_same_results(film, stage, monkeypatch):
    keep_one_movie()
    outline, calls = steps.outline_field, []
    monkeypatch.setattr(steps, "outline_field", lambda *given: calls.append(1) or outline(*given))

    def stop(now, done, total):
        if now == stage and done >= min(total, 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("stopped", progress=stop)
    project = run("stopped")
    assert len(calls) == 7
    assert (project.measured < 7) == (stage == "Measuring fields")
    pd.testing.assert_frame_equal(project.cells(), run("fresh").cells())
    pd.testing.assert_frame_equal(project.movies.tracks(), Project("fresh").movies.tracks())


def test_edits_of_tracks_outlast_the_database_and_can_be_undone(film):
    keep_one_movie()
    movies = run("one").movies
    found = movies.tracks()
    movies.cut(MOVIE, 1, 4)
    cut = movies.tracks()
    assert cut.query("track == 1")["frame"].tolist() == [0, 1, 2, 3]
    movies.join(MOVIE, 1, 2, 4)
    joined = movies.tracks()
    assert (
        joined.query("track == 1 and frame > 3").index
        == found.query("track == 2 and frame > 3").index
    ).all()
    Path("one/results.sqlite").unlink()
    movies = run("one").movies
    for expected in (joined, cut):
        pd.testing.assert_frame_equal(movies.tracks(), expected)
        movies.undo(MOVIE)
    pd.testing.assert_frame_equal(movies.tracks(), found)
    for edit, message in (
        (lambda: movies.undo(MOVIE), "has been edited"),
        (lambda: movies.cut(MOVIE, 1, 0), "later one"),
        (lambda: movies.join(MOVIE, 1, 2), "earlier track first"),
        (lambda: movies.cut(MOVIE, 99, 2), "no track 99"),
        (lambda: movies.cut("other", 1, 2), "no movie other"),
    ):
        with pytest.raises(PlastError, match=message):
            edit()


def test_a_bud_is_measured_with_the_mother_that_it_is_given(film):
    movies = film.movies
    found, cells = movies.tracks(MOVIE), film.cells()
    bud, mother = found.query("body != cell").iloc[0][["track", "mother"]]
    other = next(track for track in (1, 2) if track != mother)
    with pytest.raises(PlastError, match="descends"):
        movies.set_mother(MOVIE, mother, bud)
    movies.set_mother(MOVIE, bud, other)
    tracks = movies.tracks(MOVIE)
    own = tracks.query("track == @bud and body != cell").set_index("frame")
    assert set(own["mother"]) == {other}
    assert own["cell"].equals(tracks.query("track == @other").set_index("frame")["body"][own.index])
    assert not film.cells().equals(cells)
    movies.undo(MOVIE)
    pd.testing.assert_frame_equal(movies.tracks(MOVIE), found)
    pd.testing.assert_frame_equal(film.cells(), cells)


def test_a_correction_is_carried_up_to_a_checked_frame(film, delete_cell):
    with pytest.raises(PlastError, match="no correction to carry"):
        film.movies.carry_forward(MOVIE, 1)
    before = film.movies.tracks(MOVIE).groupby("frame").size()
    delete_cell(film, name(1))
    film.mark_checked(film.view_field(name(4)))
    film.remeasure(name(4))
    assert film.movies.carry_forward(MOVIE, 1, 9) == {name(2): 0, name(3): 0}
    lost = before - film.movies.tracks(MOVIE).groupby("frame").size()
    assert lost.tolist() == [0, 1, 1, 1, 0, 0, 0]


def test_a_missing_frame_is_a_gap(film):
    Path("frames").mkdir()
    for word in ("GFP", "DIC", "DAPI"):
        for frame, plane in enumerate(tifffile.imread(f"images/SIM001_treated_1_{word}.tif")):
            if frame != 3:
                tifffile.imwrite(f"frames/MSN2_t{frame + 1:03}_{word}.tif", plane)
    movies = Project.run("frames", "gap", SIZED, workers=1).movies
    assert movies.tracks().query("track == 1")["frame"].tolist() == [0, 1, 2, 4, 5, 6]
    assert movies.traces("area").table["frame"].tolist() == [0, 1, 2, 4, 5, 6]


def test_time_points_of_other_cells_have_no_summary(film):
    Path("other").mkdir()
    for word in ("GFP", "DIC"):
        paths = sorted(Path("images").glob(f"*_{word}.tif"))
        for frame, path in enumerate(paths, 1):
            tifffile.imwrite(f"other/MSN2_t{frame:03}_{word}.tif", tifffile.imread(path)[0])
    project = Project.run("other", "apart", SIZED, workers=1)
    assert "cannot be followed" in " ".join(project.movies.traces("area").table.attrs["notes"])
    assert project.movies.tracks()["track"].is_unique
    with pytest.raises(PlastError, match="no summary"):
        project.compare("area:peak")


def test_figures_show_every_sample_cell_and_channel(film):
    traces = film.movies.traces("nuclear_ratio")
    means, cells = film.figures.traces(traces).axes[0], film.figures.trace_heat_map(traces).axes[0]
    assert (
        np.concatenate([line.get_ydata() for line in means.lines]).tolist()
        == traces.table["mean"].tolist()
    )
    assert sum(mesh.get_array().count() for mesh in cells.collections) == len(traces.cells)
    strip = film.figures.filmstrip(traces, "strip.pdf")
    assert sum(len(axes.images) for axes in strip.axes) == 3 * 7
    assert "_treated" in strip.get_suptitle()


def test_still_images_have_no_traces(tiny):
    assert tiny.movies.positions == []
    for ask in (lambda: tiny.movies.traces("area"), lambda: tiny.compare("area:peak")):
        with pytest.raises(PlastError, match="no movie"):
            ask()


def test_methods_say_how_traces_were_summed_up(film):
    text = film.methods(measures=[film.comparison("nuclear_ratio:responds", baseline=2)])
    assert "The nuclear ratio was" in text
    assert "from the mean of the first 2 frames" in text
    assert "response" not in film.methods(measures=["nuclear_ratio:peak"])
    assert "summed up" not in film.methods()
    assert "corrected for bleaching of" in film.methods(measures=["brightness:peak"])


def test_edits_are_undone_last_first_whatever_their_frames(film):
    movies, states = film.movies, []
    for track, frame in ((1, 5), (2, 3), (1, 2)):
        states.append(movies.tracks(MOVIE))
        movies.cut(MOVIE, track, frame)
    for expected in reversed(states):
        movies.undo(MOVIE)
        pd.testing.assert_frame_equal(movies.tracks(MOVIE), expected)


def test_an_edit_waits_while_its_outline_is_gone(film):
    body = film.movies.tracks(MOVIE).query("track == 1 and frame == 4")["body"].item()
    film.movies.cut(MOVIE, 1, 4)
    cut, view = film.movies.tracks(MOVIE), film.view_field(name(4))
    bodies = view.outlines.bodies
    film.correct(name(4), replace(view.outlines, bodies=bodies * (bodies != body)))
    assert film.movies.tracks(MOVIE).query("track == 1")["frame"].tolist() == [0, 1, 2, 3, 5, 6]
    notes = film.movies.traces("area", "SIM001 [treated]").table.attrs["notes"]
    assert "for want of an outline: 1." in " ".join(notes)
    film.restore(name(4), 0)
    pd.testing.assert_frame_equal(film.movies.tracks(MOVIE), cut)


def test_a_bud_with_no_mother_is_a_cell_and_undoing_gives_it_the_one_before(film):
    movies = film.movies
    bud, mother = movies.tracks(MOVIE).query("body != cell").iloc[-1][["track", "mother"]]
    movies.set_mother(MOVIE, bud, next(track for track in (1, 2) if track != mother))
    adopted = movies.tracks(MOVIE)
    movies.set_mother(MOVIE, bud, None)
    own = movies.tracks(MOVIE).query("track == @bud")
    assert own["mother"].isna().all()
    assert own["cell"].tolist() == own["body"].tolist()
    movies.undo(MOVIE)
    pd.testing.assert_frame_equal(movies.tracks(MOVIE), adopted)


def test_a_verdict_is_carried_as_far_as_asked_and_back_to_a_frames_own_correction(film):
    def reject(frame, track):
        view = film.view_field(name(frame))
        body = film.movies.tracks(MOVIE).query("track == @track and frame == @frame")["body"].item()
        verdicts = {**view.outlines.verdicts, body: False}
        film.correct(name(frame), replace(view.outlines, verdicts=verdicts))

    def list_rejected():
        rows = film.movies.tracks(MOVIE).query("body == cell and reason.str.contains('hand|user')")
        return set(zip(rows["frame"], rows["track"], strict=True))

    reject(1, 1)
    reject(2, 2)
    steps = film.movies.carry_forward(MOVIE, 1)
    assert list_rejected() == {(1, 1), (2, 1), (2, 2)}
    film.restore(name(2), steps[name(2)])
    assert list_rejected() == {(1, 1), (2, 2)}
