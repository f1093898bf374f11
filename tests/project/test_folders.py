"""A field is every channel, plane and frame recorded, and each folder is read its own way."""

import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from PIL import Image
from scipy import ndimage

from napari_plast import PlastError, Project
from napari_plast.features import sets
from napari_plast.project.store.corrections import Correction, Edit, Part
from napari_plast.simulation.field import FieldDesign, simulate_field

CHANNELS = ("GFP", "YFP", "DAPI", "mCherry")
Y, X = np.indices((130, 190)) - 5
RADIUS, DISC = np.hypot(Y % 60 - 30, X % 60 - 30), Y // 60 * 3 + X // 60


def draw(frame, plane, channel):
    """Frame 1 has three cells and frame 2 four. Each plane has a nuclear ratio of its own."""
    cells = (RADIUS < 15) & (DISC >= 0) & (2 + frame > DISC) & (X >= 0) & (X < 180)
    nuclei = cells & (RADIUS < 6)
    if CHANNELS[channel - 1] == "DAPI":
        return 2000 * nuclei
    return 100 * channel * np.where(nuclei, 1 + plane + 3 * frame, cells)


def write_movie(folder, seed=0):
    planes = [[[draw(t, z, c) for c in range(1, 5)] for z in range(1, 4)] for t in range(1, 3)]
    pixels = np.random.default_rng(seed).normal(np.add(planes, 200), 3).astype(np.uint16)
    (folder := Path(folder)).mkdir(parents=True)
    about = {"axes": "TZCYX", "Channel": {"Name": list(CHANNELS)}}
    tifffile.imwrite(folder / "MSN2.ome.tif", pixels, metadata=about, photometric="minisblack")


def choose(signal="GFP", z=1, time=1, diameter=30, marker="none"):
    return {
        "input": {"channels": {"signal": signal, "marker": marker}},
        "read": {"z": z, "time": time},
        "segmentation": {"diameter": diameter, "organism": "budding-yeast"},
    }


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_movie("before")


def test_channel_plane_and_frame_each_give_their_own_cells_and_values():
    for signal, z, time in [
        ("GFP", 1, 1),
        ("YFP", 1, 1),
        ("YFP", 3, 1),
        ("YFP", 3, 2),
        ("GFP", 1, 1),
    ]:
        project = Project.run("before", "project", choose(signal, z, time), workers=1)
        cells = project.cells()
        assert list(cells["reason"]) == [""] * (2 + time)
        nucleus = 100 * (CHANNELS.index(signal) + 1) * (1 + z + 3 * time)
        assert list(cells["peak"]) == pytest.approx([nucleus] * len(cells), rel=0.03)
        assert project.measured == 1


@pytest.mark.parametrize("other", [{"time": 2}, {"z": 3}, {"z": "max"}, {"diameter": 60}])
def test_adding_a_folder_changes_no_stored_value_of_the_first(other):
    write_movie("after")
    first = Project.run("before", "project", choose(), condition="a", workers=1)
    cells, fields = first.cells(), first.fields()
    project = Project.run("after", "project", choose(**other), condition="b", add=True, workers=1)
    assert project.measured == 1
    pd.testing.assert_frame_equal(project.in_condition("a").cells(), cells)
    pd.testing.assert_frame_equal(project.in_condition("a").fields()[fields.columns], fields)
    alone = Project.run("after", "alone", choose(**other), workers=1).cells()
    added = project.in_condition("b").cells()
    assert np.array_equal(added[["area", "peak"]], alone[["area", "peak"]])
    # Each folder remembers its own, whichever is named.
    for folder in ("before", "after"):
        assert Project.run(folder, "project", workers=1).measured == 0
    assert project.view_field("MSN2").prepared.diameter == 30


@pytest.mark.parametrize("names", [("rep1", "rep2"), ("2024-03-12", "2024-03-19")])
def test_folders_that_are_added_as_repeats_are_replicates(names):
    for seed, name in enumerate(names):
        write_movie(name, seed)
        project = Project.run(name, "project", choose(), add=bool(seed), workers=1)
    assert project.compare("nuclear_ratio")["replicates"].tolist() == [2]


@pytest.mark.parametrize(
    ("folders", "file", "expected"),
    [
        ("20240301_dry 20240308_wet", "MSN2", {"dry": 1, "wet": 1}),
        ("dry/20240301 wet/20240308", "MSN2", {"dry": 1, "wet": 1}),
        ("0min 30min 60min", "MSN2", {"0min": 1, "30min": 1, "60min": 1}),
        ("wet_rep1 wet_rep2 dry_rep1 dry_rep2", "MSN2", {"wet": 2, "dry": 2}),
        (
            "glc_1h_rep1 glc_2h_rep1 gal_1h_rep1 glc_1h_rep2",
            "MSN2",
            {"1h": 2, "2h": 1, "gal_1h": 1},
        ),
        ("rapa_rep1 ctrl_rep2", "MSN2_rep{}", {"rapa": 1, "ctrl": 1}),
        ("monday tuesday", "MSN2_rep{}", {"": 2}),
    ],
)
def test_folders_added_one_by_one_keep_their_conditions_apart(folders, file, expected):
    for seed, name in enumerate(folders.split()):
        write_movie(name, seed)
        Path(name, "MSN2.ome.tif").rename(Path(name, f"{file.format(seed)}.ome.tif"))
        project = Project.run(name, "project", choose(), add=bool(seed), workers=1)
    cells = project.cells().reindex(columns=["condition", "replicate"], fill_value="")
    assert cells.groupby("condition")["replicate"].nunique().to_dict() == expected


def test_a_mutant_is_not_added_to_its_wild_type():
    write_movie("mutant", 1)
    Project.run("before", "project", choose(), condition="ATG1", workers=1)
    with pytest.raises(PlastError, match="atg1 would be taken for ATG1"):
        Project.run("mutant", "project", condition="atg1", add=True, workers=1)


def test_one_folder_at_two_time_points_is_two_conditions():
    Project.run("before", "project", choose(), condition="a", workers=1)
    with pytest.raises(PlastError, match="keep both"):
        Project.run("before", "project", choose(time=2), condition="b", workers=1)
    with pytest.raises(PlastError, match="another time point"):
        Project.run("before", "project", choose(time=2), add=True, workers=1)
    project = Project.run("before", "project", choose(time=2), condition="b", add=True, workers=1)
    assert project.cells().groupby("condition").size().to_dict() == {"a": 3, "b": 4}
    for condition in (None, "a", "b"):
        assert Project.run("before", "project", condition=condition, workers=1).measured == 0
    Path("before").rename("moved")
    assert Project.run("moved", "project", workers=1).fields()["cells"].sum() == 7


def test_an_option_for_a_folder_holds_at_both_of_its_time_points():
    def list_peaks(project):
        return list(project.cells().groupby("condition")["peak"].mean().round(-2))

    Project.run("before", "project", choose(), condition="a", workers=1)
    Project.run("before", "project", choose(time=2), condition="b", add=True, workers=1)
    deeper, shallower = ({"read": {"z": z}} for z in (3, 2))
    assert list_peaks(Project.run("before", "project", deeper, workers=1)) == [700, 1000]
    only_first = Project.run("before", "project", shallower, condition="a", workers=1)
    assert list_peaks(only_first) == [600, 1000]


FOLDERS = st.sampled_from(["before", "after"])
OPTIONS = [
    *(("signal", name) for name in ("GFP", "YFP")),
    *(("marker", name) for name in ("mCherry", "none")),
    *(("z", plane) for plane in (1, 3)),
    *(("time", frame) for frame in (1, 2)),
    *(("diameter", size) for size in (30, 34)),
]


class TwoFolders(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.path = Path(tempfile.mkdtemp(dir="."), "project")
        usual = {"signal": "GFP", "z": 1, "time": 1}
        self.options = {"before": usual, "after": usual}
        # By folder, plane and frame: the cell that the user excluded on those pixels.
        self.excluded = {}
        self.run_all(self.path)

    def run_all(self, path):
        for folder, options in self.options.items():
            project = Project.run(
                folder, path, choose(**options), condition=folder, add=True, workers=1
            )
        return project

    def locate_pixels(self, folder):
        return folder, self.options[folder]["z"], self.options[folder]["time"]

    @rule(folder=FOLDERS, option=st.sampled_from(OPTIONS))
    def change_an_option(self, folder, option):
        other = "after" if folder == "before" else "before"
        cells = Project(self.path).in_condition(other).cells()
        self.options[folder] = self.options[folder] | dict([option])
        project = Project.run(folder, self.path, choose(**self.options[folder]), workers=1)
        # A marker's own columns come and go with it.
        now, cells = project.in_condition(other).cells().align(cells, "inner", axis=1)
        assert now.equals(cells)

    @rule(folder=FOLDERS)
    def run_with_what_it_remembers(self, folder):
        Project.run(folder, self.path, workers=1)

    @rule(folder=FOLDERS, cell=st.integers(1, 3))
    def exclude_a_cell(self, folder, cell):
        project = Project(self.path)
        field = project.in_condition(folder).fields()["field"].item()
        project.correct(field, replace(project.view_field(field).outlines, verdicts={cell: False}))
        self.excluded[self.locate_pixels(folder)] = cell

    @invariant()
    def each_folder_shows_its_own_channel_plane_and_frame(self):
        for folder, options in self.options.items():
            cells = Project(self.path).in_condition(folder).cells()
            assert len(cells) == 2 + options["time"]
            level = 100 * (CHANNELS.index(options["signal"]) + 1)
            peak = level * (1 + options["z"] + 3 * options["time"])
            assert list(cells["peak"]) == pytest.approx([peak] * len(cells), rel=0.03)
            excluded = self.excluded.get(self.locate_pixels(folder))
            assert list(cells["cell"][cells["reason"] != ""]) == [excluded] * bool(excluded)

    def teardown(self):
        used, fresh = Project(self.path).cells(), self.run_all(self.path.with_name("fresh")).cells()
        kept = used["reason"] == ""
        assert used[kept].equals(fresh[kept])


def test_any_history_of_options_gives_each_folder_its_own_results():
    write_movie("after", seed=1)
    run_state_machine_as_test(
        TwoFolders,
        settings=settings(max_examples=4, stateful_step_count=15, report_multiple_bugs=False),
    )


def load_documented_measure():
    page = (Path(__file__).parents[2] / "docs/development.md").read_text(encoding="utf-8")
    names = {"dataclass": dataclass, "np": np, "ndimage": ndimage, "__name__": __name__}
    exec(page.partition("```python")[2].partition("```")[0], names)
    return names["MarkerMean"](("marker_mCherry",))


def test_a_marker_makes_only_the_measures_that_read_it_stale(monkeypatch):
    def forbid(*_):
        raise AssertionError("This was stored.")

    usual, added = sets.choose_feature_sets, load_documented_measure()
    monkeypatch.setattr(
        "napari_plast.project.recipe.choose_feature_sets", lambda *a, **k: (*usual(*a, **k), added)
    )
    cells = Project.run("before", "project", choose(), workers=1).cells()
    assert list(cells["marker_mean"].isna()) == [True] * 3
    monkeypatch.setattr("napari_plast.imaging.steps._segment", forbid)
    monkeypatch.setattr("napari_plast.project.pipeline.field.outline_field", forbid)
    monkeypatch.setattr(sets.PublishedFeatures, "measure", forbid)
    marked = Project.run("before", "project", choose(marker="mCherry"), workers=1).cells()
    assert list(marked["marker_mean"] * marked["area"]) == pytest.approx(
        [draw(1, 1, 4).sum() / 3] * 3, rel=0.1
    )
    pd.testing.assert_frame_equal(*(t[cells.columns.drop("marker_mean")] for t in (marked, cells)))


def write_strains(folder, channels, seeds=(1, 2, 3)):
    Path(folder).mkdir(exist_ok=True)
    for seed in seeds:
        pattern = ("nucleus", "mitochondrion", "cell periphery")[seed % 3]
        planes = simulate_field(
            pattern, seed, FieldDesign(shape=(200, 200), cells=8), 3000
        ).images.planes
        for role, name in zip(("signal", "cell", "nucleus"), channels, strict=False):
            Image.fromarray(planes[role].astype(np.uint16)).save(f"{folder}/YP{seed}_{name}.png")


@pytest.mark.parametrize("channels", [["GFP"], ["GFP", "DIC"], ["GFP", "DIC", "DAPI"]])
def test_locate_finds_the_same_cells_in_a_folder_as_in_its_project(channels, plast):
    write_strains("strains", channels)
    Project.run("strains", "project", workers=1)
    for source in ("strains", "project"):
        plast("locate", source, "--out", f"{source}.csv", "--cells", f"{source}-cells.csv")
    assert len(pd.read_csv("project-cells.csv")) >= 12
    for ending in (".csv", "-cells.csv"):
        assert Path(f"strains{ending}").read_text() == Path(f"project{ending}").read_text()


def test_a_signal_gives_the_same_cells_alone_as_in_a_folder(plast):
    write_strains("strains", ["GFP"])
    plast("locate", "strains", "--cells", "all.csv")
    plast("locate", "strains/YP2_GFP.png", "--cells", "one.csv")
    among = pd.read_csv("all.csv").query("protein == 'YP2'").reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv("one.csv"), among)


def test_fields_get_the_same_diameter_in_one_run_as_when_some_are_added():
    channels = ["GFP", "DIC"]
    for folder, seeds in {"all": range(1, 7), "first": (1, 2, 3), "second": (4, 5, 6)}.items():
        write_strains(folder, channels, seeds)
    together = Project.run("all", "together", workers=1).fields()
    Project.run("first", "apart", workers=1)
    apart = Project.run("second", "apart", add=True, workers=1).fields()
    assert list(apart["diameter"]) == list(together["diameter"])
    assert list(apart["cells"] + apart["dropped"]) == list(together["cells"] + together["dropped"])


def write_discs(folder, binning=1, **how):
    Path(folder).mkdir(exist_ok=True)
    for name, channel, step in (("GFP", 1, binning), ("DAPI", 3, 1)):
        noisy = np.random.default_rng(channel).normal(200 + draw(2, 1, channel), 3)[::step, ::step]
        about = {"imagej": True, "resolution": (10 / step,) * 2, "metadata": {"unit": "um"}}
        tifffile.imwrite(f"{folder}/MSN2_{name}.tif", noisy.astype(np.uint16), **about, **how)
    tifffile.imwrite(f"{folder}/MSN2_mask.tif", (draw(2, 1, 1) > 0) * (DISC + 1).astype(np.uint8))


def test_a_binned_signal_is_measured_in_the_pixels_that_it_is_enlarged_to():
    write_discs("binned", binning=2)
    project = Project.run("binned", "project", workers=1)
    assert list(project.comparison("area_um2").cells["value"]) == pytest.approx(
        [7.07] * 4, rel=0.02
    )
    assert project.typical_cells("MSN2", 1)[0].pixel_size.microns == pytest.approx(0.1)


def test_a_typed_diameter_is_scaled_for_an_added_folder_of_another_magnification():
    for folder, zoom in (("coarse", 1), ("fine", 2)):
        Path(folder).mkdir()
        about = {"imagej": True, "resolution": (5 * zoom,) * 2, "metadata": {"unit": "um"}}
        signal = np.random.default_rng(0).normal(200 + draw(2, 1, 1), 3)
        for name, plane in (("GFP", signal), ("mask", (draw(2, 1, 1) > 0) * (DISC + 1))):
            enlarged = plane.repeat(zoom, 0).repeat(zoom, 1).astype(np.uint16)
            tifffile.imwrite(f"{folder}/MSN2_{name}.tif", enlarged, **about)
    Project.run("coarse", "project", {"segmentation": {"diameter": 30}}, condition="a", workers=1)
    project = Project.run("fine", "project", condition="b", add=True, workers=1)
    assert list(project.fields()["diameter"]) == [30, 60]
    project = Project.run("fine", "project", {"segmentation": {"diameter": 50}}, workers=1)
    assert list(project.fields()["diameter"]) == [30, 50]


def test_a_marker_that_was_away_during_a_correction_is_measured_when_it_is_back():
    write_discs("discs")
    marker = Path(shutil.copy("discs/MSN2_GFP.tif", "discs/MSN2_mCherry.tif"))
    project = Project.run("discs", "project", workers=1)
    marker.rename("away.tif")
    project.correct("MSN2", replace(project.view_field("MSN2").outlines, verdicts={1: False}))
    Path("away.tif").rename(marker)
    cells = Project.run("discs", "project", workers=1).cells()
    assert list(cells["marker_brightness"].notna()) == [False, True, True, True]


def test_new_images_are_not_moved_by_the_shift_that_was_typed_for_the_project():
    channels = ["GFP", "DIC", "DAPI"]
    write_strains("aligned", channels)
    shutil.copytree("aligned", "shifted")
    for path in Path("shifted").glob("*DAPI.png"):
        Image.fromarray(np.roll(Image.open(path), 9, axis=1)).save(path)
    typed = {"alignment": {"shifts": "nucleus=0,-9"}, "profiles": {"method": "mean"}}
    project = Project.run("shifted", "project", typed, workers=1)
    own, other = (project.search_images(f, top=1)["dissimilarity"] for f in ("shifted", "aligned"))
    assert list(other) == pytest.approx(list(own), abs=0.02)


def test_an_entered_pixel_size_follows_its_pixels_and_is_missed_when_they_go():
    write_discs("discs")
    Project.run("discs", "project", workers=1).set_pixel_size(0.2)
    write_discs("discs", compression="zlib")
    project = Project.run("discs", "project", workers=1)
    assert list(project.comparison("area_um2").cells["value"]) == pytest.approx(
        [28.3] * 4, rel=0.02
    )
    write_discs("discs", binning=2)
    project = Project.run("discs", "project", workers=1)
    assert project.comparison("area_um2").cells["value"].max() < 8
    assert "pixel size that was entered for MSN2 is not in use" in " ".join(project.notes)


def test_examples_and_edits_of_tracks_are_kept_apart_from_a_fields_history():
    project = Project.run("before", "project", choose(), workers=1)
    pixels, store = project.view_field("MSN2").pixels, project.store
    for kept, part in ((store.examples, Part.CLASSES), (store.track_edits, Part.TRACKS)):
        edit = Edit(pixels["signal"], points=((35, 35, "mine"),))
        kept.save("MSN2", pixels, Correction(), {part: edit})
    project.correct("MSN2", None)
    Path("before/MSN2.ome.tif").rename("before/MSN4.ome.tif")
    project = Project.run("before", "project", workers=1)
    assert project.notes == ()
    assert not project.fields()["corrected"].any()
    now = {"MSN4": project.view_field("MSN4").pixels}
    for kept, part in ((store.examples, Part.CLASSES), (store.track_edits, Part.TRACKS)):
        assert kept.assign(now)["MSN4"].in_use[part].read().points == ((35, 35, "mine"),)


def test_a_folders_shift_is_scaled_to_its_fields_of_another_pixel_size(tmp_path):
    """The binned field has too few cells to show a shift of its own."""
    rows = []
    for seed, (cells, step) in enumerate([(8, 1), (8, 1), (1, 2)]):
        field = simulate_field("nucleus", seed, FieldDesign(shape=(200, 200), cells=cells))
        nucleus, mask = np.roll(field.images.nucleus, 4, 1), field.bodies.astype(np.uint16)
        rows.append({"protein": f"P{seed}"})
        size = {"resolution": (1 / (0.15 * step),) * 2, "metadata": {"unit": "um"}}
        planes = {"signal": field.images.signal, "nucleus": nucleus, "mask": mask}
        for role, plane in planes.items():
            rows[-1][role] = name = f"P{seed}_{role}.tif"
            tifffile.imwrite(tmp_path / name, plane[::step, ::step], imagej=True, **size)
    pd.DataFrame(rows).to_csv(manifest := tmp_path / "manifest.csv", index=False)
    sized = {"segmentation": {"diameter": 30}}
    project = Project.run(manifest, tmp_path / "project", sized, workers=1)
    views = map(project.view_field, project.fields()["field"])
    assert [one.prepared.shifts.nucleus for one in views] == [(0, -4), (0, -4), (0, -2)]


def test_a_folder_with_its_colours_in_another_order_inherits_no_numbers(tmp_path):
    planes = np.random.default_rng(0).poisson(100, (2, 40, 40)).astype(np.uint16)
    for name, order in {"a": ["GFP", "mCherry"], "b": ["mCherry", "GFP"]}.items():
        (tmp_path / name).mkdir()
        about = {"axes": "CYX", "Channel": {"Name": order}}
        tifffile.imwrite(tmp_path / name / "HTB2.ome.tif", planes, metadata=about)
    settings = {"input": {"channels": {"signal": "1"}}, "features": {"set": "field"}}
    Project.run(tmp_path / "a", tmp_path / "p", settings, condition="a", workers=1)
    with pytest.raises(PlastError, match=r"Channel . is \w+ in .*a but \w+ in .*b; choose"):
        Project.run(tmp_path / "b", tmp_path / "p", condition="b", add=True, workers=1)
    settings = {"input": {"channels": {"signal": "2", "marker_Tom20": "1"}}}
    both = Project.run(tmp_path / "b", tmp_path / "p", settings, condition="b", add=True, workers=1)
    assert len(both.fields()) == 2
