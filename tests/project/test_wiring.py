"""Each option, version and measured shift reaches the result that it is meant for."""

import shutil
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Project
from napari_plast.project.pipeline import cache_keys
from napari_plast.project.previewing import find_stale_steps
from napari_plast.simulation.field import FieldDesign, simulate_field

_Y, _X = np.indices((190, 190)) - 5
RADIUS = np.hypot(_Y % 60 - 30, _X % 60 - 30)
# Nine round cells, numbered row by row.
MASK = np.where(RADIUS < 15, _Y // 60 * 3 + _X // 60 + 1, 0).astype(np.uint16)
GIVEN = {"segmentation": {"diameter": 30, "organism": "budding-yeast"}}


@pytest.fixture(autouse=True)
def work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, light, axes="YX", seed=0):
    noisy = np.random.default_rng(seed).normal(200 + light, 10)
    tifffile.imwrite(name, noisy.astype(np.uint16), imagej=True, metadata={"axes": axes})
    return name


def run(rows, settings=GIVEN):
    tifffile.imwrite("mask.tif", MASK)
    pd.DataFrame(rows).to_csv("manifest.csv", index=False)
    return Project.run("manifest.csv", "project", settings, workers=1)


def compare(plast, *options):
    plast("compare", "project", *options, "--out", "compared.csv")
    return pd.read_csv("compared.csv", index_col="protein")


def test_another_channel_of_the_same_file_is_measured_anew(plast):
    Path("images").mkdir()
    write("images/ABC1.tif", np.multiply.outer([1000, 3000], MASK > 0), "CYX")
    tifffile.imwrite("images/ABC1_mask.tif", MASK)
    for number, level in ((1, 1000), (2, 3000)):
        # The other channel stays unused, so that only the number tells the two runs apart.
        roles = f"signal={number}", "cell=none", "nucleus=none"
        channels = [word for role in roles for word in ("--channel", role)]
        plast("run", "images", "project", *channels, "--diameter", 30, "--workers", 1)
        assert Project("project").cells()["brightness"].median() == pytest.approx(level, rel=0.05)


def run_one_field():
    signal = write("gfp.tif", 1000 * (MASK > 0))
    return run([{"protein": "ABC1", "signal": signal, "mask": "mask.tif"}])


@pytest.mark.parametrize("step", ["BACKGROUND", "ALIGNMENT", "SEGMENTATION", "QUALITY"])
def test_a_new_version_of_a_step_measures_again(step, monkeypatch):
    assert run_one_field().measured == 1
    assert Project.run("manifest.csv", "project", workers=1).measured == 0
    monkeypatch.setitem(cache_keys.VERSIONS, cache_keys.Step[step], 1000)
    assert Project.run("manifest.csv", "project", workers=1).measured == 1


def test_new_weights_outline_again(tiny, monkeypatch, request):
    package = Path("package")
    weights = "imaging/segmentation"
    shutil.copytree(files("napari_plast") / weights, package / weights)
    monkeypatch.setattr(cache_keys, "files", lambda _: package)
    request.addfinalizer(cache_keys._digest_weights.cache_clear)
    for trained, measured in ((b"", 0), (b"further", 8)):
        with (package / weights / "cells.onnx").open("ab") as file:
            file.write(trained)
        cache_keys._digest_weights.cache_clear()
        assert Project.run("images", "project", workers=1).measured == measured


def test_compare_adjusts_p_for_the_number_of_strains(plast):
    levels = {"WT": (950, 1000, 1060), "UP": (1900, 2000, 2150), "ABOVE": (1100, 1200, 1270)}
    rows = [
        {"protein": name, "replicate": number, "mask": "mask.tif"}
        | {"signal": write(f"{name}{number}.tif", level * (MASK > 0), seed=level)}
        for name, own in levels.items()
        for number, level in enumerate(own, 1)
    ]
    run(rows)
    table = compare(plast, "--measure", "brightness", "--reference", "WT").loc[["UP", "ABOVE"]]
    least, most = table["p"]
    assert 2 * least < most < 0.5
    # Holm's method doubles the smaller of two, and leaves the larger.
    assert list(table["p_adjusted"]) == pytest.approx([2 * least, most], rel=1e-3)


def test_expressing_leaves_out_the_dark_cells(plast):
    signal = write("gfp.tif", 1000 * (MASK > 3))
    run([{"protein": "ABC1", "signal": signal, "mask": "mask.tif"}])
    assert compare(plast, "--measure", "area")["cells"].item() == 9
    assert compare(plast, "--measure", "area", "--expressing")["cells"].item() == 6


def test_has_spots_is_the_share_of_cells_with_a_spot(plast):
    spots = 3000 * np.exp(-(RADIUS**2) / 4) * np.isin(MASK, (1, 5))
    signal = write("gfp.tif", 500 * (MASK > 0) + spots)
    run([{"protein": "ABC1", "signal": signal, "mask": "mask.tif"}])
    assert compare(plast, "--measure", "has_spots")["value"].item() == pytest.approx(2 / 9, 1e-3)


def run_shifted_plates(pattern, role, offsets):
    """The same two fields on each plate, but for one channel that is displaced (down, right)."""
    design, rows = FieldDesign(shape=(200, 208), cells=8), []
    for seed in (1, 2):
        images = simulate_field(pattern, seed, design, 3000).images
        for plate, offset in offsets.items():
            rows.append({"protein": f"ON{plate}", "plate": plate, "field": f"{plate}{seed}"})
            for own in ("signal", "cell", "nucleus"):
                plane = np.roll(getattr(images, own), offset if own == role else (0, 0), (0, 1))
                rows[-1][own] = f"{plate}{seed}_{own}.tif"
                tifffile.imwrite(rows[-1][own], plane.astype(np.uint16))
    return run(rows)


def test_each_plate_is_aligned_by_its_own_shifts():
    project = run_shifted_plates("cytoplasm", "cell", {"A": (4, -3), "B": (-3, 4)})
    first, second = (project.cells(name)[["y", "x"]].to_numpy() for name in ("ONA", "ONB"))
    assert np.median(np.linalg.norm(first[:, None] - second, axis=2).min(axis=1)) < 1.5


def test_nuclei_are_laid_on_the_signal():
    project = run_shifted_plates("nucleus", "nucleus", {"A": (0, 0), "B": (4, -4)})
    in_place, shifted = project.compare("nuclear_ratio")["value"]
    assert in_place > 3
    assert shifted == pytest.approx(in_place, rel=0.2)


@pytest.mark.parametrize("projection", ["max", "mean"])
def test_a_projection_takes_one_plane_of_transmitted_light(projection):
    field = simulate_field("cytoplasm", 1, FieldDesign(shape=(140, 140), cells=4), 3000).images
    signal = np.stack([field.signal / 2, field.signal, field.signal / 4]).astype(np.uint16)
    # The planes out of focus are brighter, so that a projection would show no cell.
    blank = np.full_like(field.cell, field.cell.max() + 1)
    light = np.stack([blank, field.cell, blank]).astype(np.uint16)
    for name, stack in (("gfp.tif", signal), ("dic.tif", light)):
        tifffile.imwrite(name, stack, imagej=True, metadata={"axes": "ZYX"})
    row = {"protein": "ABC1", "field": "one", "signal": "gfp.tif", "cell": "dic.tif"}
    raw = run([row], GIVEN | {"read": {"z": projection}}).view_field("one").prepared.raw
    assert np.array_equal(raw.cell, light[1])
    assert np.allclose(raw.signal, getattr(signal, projection)(axis=0))


def test_the_settings_of_spots_make_features_and_profiles_stale():
    project = run_one_field()
    recipe, settings = project.store.require_recipe(), project.settings
    assert find_stale_steps(settings, recipe) == []
    stale = find_stale_steps(settings.with_changes("spots", threshold=2), recipe)
    assert stale == ["features", "profiles"]


def run_movie(light, settings=GIVEN):
    row = {"protein": "ABC1", "signal": write("gfp.tif", light, "TYX"), "mask": "mask.tif"}
    return run([row | {"cell": write("dic.tif", 0 * MASK + 1000)}], settings)


def test_tracks_lie_on_the_signal_when_the_outlines_are_shifted():
    light = 1000 * (np.roll(MASK, (4, -3), (0, 1)) > 0)
    project = run_movie(np.stack([light] * 2), GIVEN | {"alignment": {"shifts": "cell=4,-3"}})
    first = project.movies.tracks().query("body == 1")
    assert first[["y", "x"]].to_numpy().tolist() == [[35 + 4, 35 - 3]] * 2


def test_a_movie_counts_by_its_first_frame_that_kept_a_cell():
    project = run_movie(np.multiply.outer([1000, 2000, 3000], MASK > 0))
    name = project.fields()["field"][0]
    outlines = project.view_field(name).outlines
    project.correct(name, replace(outlines, verdicts=dict.fromkeys(range(1, 10), False)))
    row = project.compare("brightness").iloc[0]
    assert (row["cells"], row["value"]) == (9, pytest.approx(2000, rel=0.05))
