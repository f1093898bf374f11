import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from napari_plast import PlastError, Project, Sample
from napari_plast.analysis.markers import guess_compartment
from napari_plast.cli import main
from napari_plast.project.markers.pixels import read_cell_pixels
from napari_plast.project.markers.settling import settle_calls
from napari_plast.simulation.field import MARKER, FieldDesign, simulate_field

DESIGN = FieldDesign(shape=(200, 200), cells=16, diameter=26, marker="peroxisome")
SETTINGS = {"segmentation": {"diameter": 26}, "features": {"set": "patterns"}}
STRAINS = {"PEX": "peroxisome", "NUC": "nucleus", "ONLY": "Golgi"}
LEAK = 0.2


def write_field(folder, name, field, leak=0.0):
    planes = {
        key: np.squeeze([read() for read in volume.values()])
        for key, volume in field.images.volumes.items()
    }
    planes = {**field.images.planes, **planes}
    if leak:
        noise = np.random.default_rng(0).normal(300, 11, field.bodies.shape)
        planes[MARKER] = leak * (planes["signal"] - 320) + noise
    for word, plane in {
        "GFP": planes["signal"],
        "mCherry": planes[MARKER],
        "mask": field.bodies,
    }.items():
        axes = {"axes": "ZYX"[-plane.ndim :]}
        path = folder / f"{name}_{word}.tif"
        tifffile.imwrite(path, plane.astype(np.uint16), imagej=True, metadata=axes)


@pytest.fixture(scope="module")
def marked_screen(tmp_path_factory):
    """Three strains with a peroxisome marker, but for ONLY, whose GFP leaks into its channel."""
    (folder := tmp_path_factory.mktemp("marked") / "images").mkdir()
    for seed, (name, pattern) in enumerate(STRAINS.items()):
        write_field(folder, name, simulate_field(pattern, seed, DESIGN), LEAK * (name == "ONLY"))
    Project.run(folder, folder.parent / "project", SETTINGS, workers=1)
    return folder.parent


@pytest.fixture
def marked(marked_screen, tmp_path, monkeypatch):
    shutil.copytree(marked_screen, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return Project("project")


def plast(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    return stop.value.code


def test_each_strain_gets_its_answer(marked):
    table = marked.markers.answers()
    assert dict(zip(table["protein"], table["answer"], strict=True)) == {
        "NUC": "not on the marker",
        "ONLY": "perhaps only bleed-through",
        "PEX": "on the marker",
    }
    assert any(note.startswith("PEX is on mCherry") for note in table.attrs["notes"])
    assert any("ONLY" in note and "one colour" in note for note in table.attrs["notes"])


def test_compare_and_the_cells_have_the_markers_measures(marked, capsys):
    assert plast("compare project --measure colocalization --marker MCHERRY --out out.csv") == 0
    values = pd.read_csv("out.csv").set_index("protein")["value"]
    assert values["PEX"] > 0.9 > 0.1 > values["NUC"]
    assert "PEX is on mCherry" in capsys.readouterr().err
    cells = marked.cells("PEX")
    assert cells["colocalization"].median() == pytest.approx(values["PEX"], abs=1e-4)
    assert cells["spots_on_marker"].mean() > 0.8
    assert "Colocalization with the mCherry channel" in marked.methods()
    with pytest.raises(PlastError, match="no marker RFP; this project has mCherry"):
        marked.compare("colocalization", marker="RFP")


def test_an_overlap_that_may_be_bleed_through_is_not_compared(marked):
    for measure in ("colocalization", "marker_spots"):
        table = marked.compare(measure, "NUC").set_index("protein")
        assert table["note"]["ONLY"].startswith("not compared: its overlap may be only bleed")
        assert table["effect"].notna().to_dict() == {"NUC": False, "ONLY": False, "PEX": True}
    table = marked.compare("colocalization", "ONLY").set_index("protein")
    assert table["note"]["PEX"].startswith("not compared: its reference's overlap")


def test_a_single_colour_control_takes_the_bleed_through_away(marked):
    before = marked.cells("PEX")["spots"]
    assert marked.markers.correct_bleed_through("ONLY") == pytest.approx((LEAK, 0), abs=0.015)
    answers = marked.markers.answers().set_index("protein")["answer"]
    assert (answers["ONLY"], answers["PEX"]) == ("", "on the marker")
    assert marked.spots.counts("ONLY", marker="mCherry")["spots"].item() < 0.2
    assert marked.cells("PEX")["spots"].equals(before)
    assert "linear unmixing" in marked.methods()
    with pytest.raises(PlastError, match="no single-colour control"):
        marked.markers.correct_bleed_through(marker_only="ONLY")


def test_one_bleed_through_does_not_serve_two_exposures(marked):
    tifffile.imwrite("images/PEX_mCherry.tif", tifffile.imread("images/PEX_mCherry.tif") * 2)
    marked = Project.run("images", "project", workers=1)
    assert marked.compare("colocalization", "NUC", proteins=["PEX"])["effect"].count() == 1
    marked.markers.correct_bleed_through("ONLY")
    notes = marked.compare("colocalization", "NUC").set_index("protein")["note"]
    assert notes["PEX"].startswith("not compared: their exposures differ")


def test_a_sample_without_the_marker_is_said_to_lack_it(marked):
    Path("images/PEX_mCherry.tif").unlink()
    table = Project.run("images", "project", workers=1).compare("colocalization", "NUC")
    assert table["note"].iloc[-1] == "no cell has a value; it has no image of mCherry"


def test_a_second_marker_leaves_the_first_ones_values_and_needs_a_name(marked, monkeypatch):
    before = marked.cells()
    for name in STRAINS:
        shutil.copy("images/NUC_mCherry.tif", f"images/{name}_BFP.tif")
    monkeypatch.setattr("napari_plast.features.natural.measure_natural", None)
    monkeypatch.setattr("napari_plast.project.pipeline.field.outline_field", None)
    both = Project.run("images", "project", workers=1)
    assert both.markers.names == ["BFP", "mCherry"]
    assert both.cells()["colocalization_mCherry"].equals(before["colocalization"])
    assert both.compare("colocalization", marker="BFP").set_index("protein")["value"]["PEX"] < 0.3
    with pytest.raises(PlastError, match="choose one with `--marker`"):
        both.compare("colocalization")


def test_a_markers_compartment_settles_only_an_unsure_call(marked):
    pex, found = Sample("PEX"), marked.locations().samples

    def settle(call):
        return settle_calls(marked.store, {**found, pex: replace(found[pex], call=call)})

    assert settle("punctate")[0][pex].call == "punctate"
    marked.markers.set_compartment("Peroxisome")
    for call in ("punctate", "Golgi or peroxisome"):
        settled, (note,) = settle(call)
        assert (settled[pex].call, settled[Sample("NUC")].call) == ("peroxisome", "nucleus")
        assert "settled by lying on mCherry (peroxisome): PEX" in note
    settled, (note,) = settle("nucleus")
    assert (settled[pex].call, "at odds" in note) == ("nucleus", True)
    assert marked.locate("PEX")["call"].item() == "peroxisome"
    names = ("Pex3-mCherry", "Pex30", "mCherry", "Sec7-Nop1")
    assert list(map(guess_compartment, names)) == ["peroxisome", "", "", ""]


def test_the_exported_spots_are_those_that_are_counted(marked):
    assert plast("export project spots spots.csv") == 0
    spots, cells = pd.read_csv("spots.csv"), marked.cells().query("spots > 0")
    assert {"protein", "field", "cell", "x", "y", "z", "intensity"} <= set(spots)
    counts = spots.groupby(["field", "cell"]).size()
    assert counts.to_dict() == cells.set_index(["field", "cell"])["spots"].to_dict()
    own, image = spots.query("protein == 'PEX'"), tifffile.imread("images/PEX_GFP.tif")
    assert np.median(image[own["y"].round().astype(int), own["x"].round().astype(int)]) > 700
    shares = marked.spots.counts("PEX").iloc[0]
    assert shares["two_spots"] == (marked.cells("PEX")["spots"].dropna() == 2).mean()
    bars = marked.figures.spots("PEX").axes[0].patches
    assert [bar.get_width() for bar in bars] == pytest.approx(100 * shares.iloc[-4:].to_numpy())


def test_a_click_is_kept_through_other_settings_and_can_be_taken_back(marked):
    before = marked.spots.table("PEX")
    first, cell = before.iloc[0], marked.cells("NUC").query("reason == ''").iloc[0]
    marked.spots.toggle("PEX", x=first["x"], y=first["y"])
    marked.spots.toggle("NUC", x=cell["x"] + 6, y=cell["y"])
    assert marked.spots.table("PEX").equals(before[1:].reset_index(drop=True))
    assert marked.cells("PEX")["spots"].sum() == len(before) - 1
    assert len(marked.spots.table("PEX", marker="mCherry")) > len(before) - 5
    with pytest.raises(PlastError, match="no kept cell"):
        marked.spots.toggle("NUC", x=0, y=0)

    marked.spots.tune(threshold=20)
    assert len(marked.spots.table("PEX")) < len(before) / 2
    (added,) = marked.spots.table("NUC").itertuples()
    assert (added.by_hand, added.cell) == (True, cell["cell"])
    marked.spots.tune(threshold=1)
    marked.restore("PEX", 0)
    assert marked.spots.table("PEX").equals(before)


def test_clicks_and_settings_stay_with_a_marker_that_is_renamed(marked):
    before = marked.spots.table("PEX", marker="mCherry")
    marked.spots.toggle("PEX", x=before["x"][0], y=before["y"][0], marker="mCherry")
    marked.markers.set_compartment("vacuole")
    Project.run("images", "project", {"input": {"channels": {"marker_Pex3": "mCherry"}}}, workers=1)
    assert Project("project").settings.markers.shows == {"Pex3": "vacuole"}
    assert len(Project("project").spots.table("PEX", marker="Pex3")) == len(before) - 1


def test_clicks_stay_on_a_markers_spots_when_it_is_shifted(marked):
    def run(shift):
        settings = {"alignment": {"shifts": {MARKER: shift}}}
        return Project.run("images", "project", settings, workers=1)

    def read(project):
        return project.spots.table("PEX", marker="mCherry")

    unedited = {shift: read(run(shift)) for shift in ((-2, 2), (1, -1))}
    moved = unedited[1, -1].assign(y=unedited[1, -1]["y"] - 3, x=unedited[1, -1]["x"] + 3)
    spot = moved.round().merge(unedited[-2, 2].round(), on=["x", "y"]).iloc[0]
    Project("project").spots.toggle("PEX", x=spot["x"] - 3, y=spot["y"] + 3, marker="mCherry")
    for shift, before in unedited.items():
        assert len(read(run(shift))) == len(before) - 1


def test_a_marker_that_was_removed_has_no_shift(marked):
    settings = {"alignment": {"shifts": {MARKER: (2, 1)}}}
    shifted = Project.run("images", "project", settings, workers=1)
    assert "is moved by (2, 1)" in " ".join(shifted.summary())
    for path in Path("images").glob("*_mCherry.tif"):
        path.unlink()
    assert "is moved by" not in " ".join(Project.run("images", "project", workers=1).summary())


def test_a_removed_spot_stays_away_when_its_stack_is_trimmed(tmp_path):
    (folder := tmp_path / "images").mkdir()
    design = replace(DESIGN, shape=(128, 128), cells=6, planes=13)
    write_field(folder, "PEX", simulate_field("peroxisome", 0, design))
    project = Project.run(folder, tmp_path / "project", SETTINGS, workers=1)
    spot = project.spots.table().query("5 <= z <= 8").nlargest(1, "intensity").iloc[0]
    project.spots.toggle("PEX", x=spot["x"], y=spot["y"])
    for path in folder.iterdir():
        if (pixels := tifffile.imread(path)).ndim == 3:
            tifffile.imwrite(path, pixels[2:], imagej=True, metadata={"axes": "ZYX"})
    left = Project.run(folder, tmp_path / "project", workers=1).spots.table()
    assert np.hypot(left["x"] - spot["x"], left["y"] - spot["y"]).min() > 1


def test_spots_are_found_in_every_plane_of_a_stack(tmp_path):
    (folder := tmp_path / "images").mkdir()
    design = replace(DESIGN, shape=(128, 128), cells=6, planes=13)
    write_field(folder, "PEX", simulate_field("peroxisome", 0, design))
    project = Project.run(folder, tmp_path / "project", SETTINGS, workers=1)
    spots, stack = project.spots.table(), tifffile.imread(folder / "PEX_GFP.tif")
    brightest = stack[:, spots["y"].round().astype(int), spots["x"].round().astype(int)].argmax(0)
    assert spots["z"].nunique() > 3
    assert np.median(abs(spots["z"] - brightest)) == 0
    project.spots.tune(in_depth=False)
    assert project.spots.table()["z"].isna().all()


def test_a_project_with_no_marker_says_how_to_get_one(tiny):
    with pytest.raises(PlastError, match="--channel marker="):
        tiny.compare("colocalization")


def test_the_merge_is_of_the_protein_in_green_and_the_marker_in_magenta(marked):
    figure = marked.figures.cells("NUC", count=1)
    signal, marker, merge = (image.get_array() for image in figure.axes[0].images)
    assert np.allclose(merge, np.dstack([marker[..., 0], signal[..., 0], marker[..., 0]]))


def test_dimmer_imaging_is_no_change_of_overlap_and_a_true_one_is_found(tmp_path):
    y, x = np.mgrid[:200, :200]
    radius, rng, rows = np.hypot(y % 40 - 20, x % 40 - 20), np.random.default_rng(0), []
    mask = ((y // 40 * 5 + x // 40 + 1) * (radius <= 14)).astype(np.uint16)
    inner = np.array([np.flatnonzero((mask == cell) & (radius < 11)) for cell in range(1, 26)])
    level = np.ones(26)

    def scatter():
        spots = np.zeros(mask.size)
        spots[rng.permuted(inner, axis=1)[:, :3]] = 25
        return (mask > 0) + spots.reshape(mask.shape)

    def photograph(light, photons):
        level[1:] = photons * rng.lognormal(0, 0.3, 25)
        return rng.poisson(ndimage.gaussian_filter(level[mask] * light, 1) + 150).astype(np.uint16)

    for name, condition, replicate in np.ndindex(3, 2, 3):
        protein, own = ("STAYS", "APART", "LEAVES")[name], scatter()
        marker = own if protein == "STAYS" or (protein == "LEAVES" and not condition) else scatter()
        photons = (500, 30)[condition]
        images = {"signal": photograph(own, photons), "marker": photograph(marker, photons)}
        rows.append({"protein": protein, "condition": ("before", "after")[condition]})
        rows[-1]["replicate"] = f"{condition}-{replicate}"
        for role, image in (images | {"mask": mask}).items():
            rows[-1][role] = f"{name}{condition}{replicate}{role}.tif"
            tifffile.imwrite(tmp_path / rows[-1][role], image)
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    project = Project.run(tmp_path / "manifest.csv", tmp_path / "project", SETTINGS, workers=1)
    for measure in ("colocalization", "marker_enrichment", "pearson"):
        assert list(project.compare(measure).query("p < 0.05")["protein"]) == ["LEAVES"]


def test_spots_that_leak_from_the_marker_do_not_count_as_on_it(tmp_path):
    field = simulate_field("cytoplasm", 0, DESIGN)
    planes = field.images.planes
    leaked = np.random.default_rng(0).normal(300, 5, field.bodies.shape) + 0.5 * planes[MARKER]
    leaked += 30 * (field.bodies > 0)
    (tmp_path / "images").mkdir()
    write_field(
        tmp_path / "images", "CYT", replace(field, images=field.images.with_planes(signal=leaked))
    )
    with_spots = []
    for share in (0, 0.5):
        settings = SETTINGS | {"markers": {"into_signal": {"mCherry": share}}}
        project = Project.run(tmp_path / "images", tmp_path / "project", settings, workers=1)
        cells = project.cells()
        with_spots.append(cells["spots_on_marker"].notna().sum() / cells["spots"].notna().sum())
    assert with_spots[0] > 0.7
    assert with_spots[1] < 0.2


def test_a_samples_row_sums_up_its_cells(marked):
    cells = marked.cells("PEX").query("reason == ''")
    answer, counts = marked.markers.answers("PEX").iloc[0], marked.spots.counts("PEX").iloc[0]
    judged = cells.dropna(subset="colocalization")
    assert answer["cells"] == len(judged)
    for name in ("colocalization", "marker_enrichment", "pearson", "manders_tm1", "manders_tm2"):
        assert answer[name] == pytest.approx(np.median(judged[name]), rel=1e-5)
    spots = cells["spots"].dropna()
    shares = [*((spots == n).mean() for n in range(3)), (spots > 2).mean()]
    assert list(counts.iloc[-6:]) == pytest.approx([len(spots), spots.mean(), *shares])
    of_marker = marked.spots.counts("NUC", marker="mCherry")["spots"].item()
    assert of_marker == pytest.approx(marked.cells("NUC")["marker_spots"].mean())


def test_the_typical_cells_pixels_are_those_that_were_measured(marked):
    cells = marked.cells("NUC").dropna(subset="colocalization").sort_values("colocalization")
    typical = cells.iloc[len(cells) // 2]
    shown = read_cell_pixels(marked.view_field("NUC"), "marker_mCherry", None)
    assert shown.cell == typical["cell"]
    assert shown.measures["pearson"] == pytest.approx(typical["pearson"], abs=1e-4)
    assert shown.marker.mean() == pytest.approx(typical["marker_brightness"], rel=0.01)
    assert shown.signal.mean() == pytest.approx(typical["brightness"], rel=0.01)
