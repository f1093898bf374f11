"""Conditions that differ in their imaging, through the whole pipeline."""

import shutil
from itertools import product

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Project
from napari_plast.simulation.design import Acquisition, FieldDesign
from napari_plast.simulation.field import simulate_strain
from napari_plast.simulation.patterns import Traits
from napari_plast.simulation.strains import Strain

CONDITIONS = ("plain", "binned", "soft", "dim", "floats", "mixed", "clipped", "moved", "large")


def take(condition, replicate):
    """The same cells in every condition: a membrane protein, unless it has moved."""
    optics = Acquisition(blur=1.8 if condition in ("soft", "moved") else 0.9, shading=0)
    scale = 1.3 if condition == "large" else 1
    design = FieldDesign(
        shape=(round(230 * scale),) * 2, cells=12, diameter=30 * scale, acquisition=optics
    )
    strain = Strain(
        {"nucleus" if condition == "moved" else "cell periphery": 1},
        expression=120 if condition == "dim" else 1200,
        traits=Traits(soluble=0.2),
    )
    field = simulate_strain(strain, np.random.default_rng(replicate), design)
    signal, nucleus, mask = (
        field.images.signal,
        field.images.nucleus,
        field.bodies.astype(np.uint16),
    )
    half = np.isin(mask, [one for cell in field.cells[::2] for one in (cell.cell, cell.bud) if one])
    half = cv2.dilate(half.astype(np.uint8), np.ones((5, 5))) > 0
    if condition == "binned":
        signal, nucleus = (
            cv2.resize(one, (115, 115), interpolation=cv2.INTER_AREA) for one in (signal, nucleus)
        )
        mask = mask[1::2, 1::2]
    elif condition == "floats":
        signal = signal / 65535
    elif condition == "mixed":
        signal = np.where(half, np.random.default_rng(0).normal(330, 12, signal.shape), signal)
    elif condition == "clipped":
        signal = np.minimum(np.where(half, 320 + 20 * (signal - 320), signal).clip(0), 4095)
    # The marker is in other units where the signal is only dim.
    marker = nucleus / (50 if condition == "dim" else 1)
    return {"signal": signal.astype(np.float32), "nucleus": nucleus, "marker": marker, "mask": mask}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("footing") / "images", []
    folder.mkdir()
    for condition, replicate in product(CONDITIONS, range(3)):
        rows.append(
            {"protein": "P", "condition": condition, "replicate": f"{condition}{replicate}"}
        )
        resolution = (1 / (0.3 if condition == "binned" else 0.15),) * 2
        for role, pixels in take(condition, replicate).items():
            rows[-1][role] = name = f"{condition}{replicate}_{role}.tif"
            tifffile.imwrite(
                folder / name, pixels, imagej=True, resolution=resolution, metadata={"unit": "um"}
            )
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return Project.run(folder / "manifest.csv", folder.parent / "project", workers=1)


def compare(project, measure, **options):
    return project.compare(measure, "plain", **options).set_index("condition")


def change(project, condition):
    return project.changes("plain", condition).iloc[0]


def stored(project, condition, measure="periphery_ratio"):
    return project.cells(f"P [{condition}]")[measure].median()


def test_binning_is_matched_and_no_stored_value_changes(project):
    before = project.cells()
    row = compare(project, "periphery_ratio").loc["binned"]
    assert abs(stored(project, "binned") / stored(project, "plain") - 1) > 0.04
    assert row["effect"] == pytest.approx(1, abs=0.015)
    assert "matched in scale" in row["note"]
    assert change(project, "binned")["effect"] < 0.15
    pd.testing.assert_frame_equal(project.cells(), before)


def test_less_protein_is_matched_in_noise_and_is_less_abundant(project):
    row = change(project, "dim")
    assert list(row[["call", "abundance_call", "note"]]) == ["", "less", "matched in noise"]
    assert row["abundance"] == pytest.approx(0.1, rel=0.1)
    name = "texture_inner_d1_entropy"
    gap = abs(stored(project, "dim", name) - stored(project, "plain", name))
    assert abs(compare(project, name)["effect"]["dim"]) < gap / 3


def test_a_loss_of_focus_is_withheld_and_a_move_is_found_in_spite_of_it(project):
    ratios = compare(project, "periphery_ratio")
    assert ratios["note"]["soft"].startswith("no P: focus differs")
    assert np.isnan(ratios["p"]["soft"])
    assert stored(project, "soft") / stored(project, "plain") < 0.85
    assert ratios["effect"]["soft"] == pytest.approx(1, abs=0.07)
    assert compare(project, "nuclear_ratio")["p"]["moved"] < 0.01
    assert [change(project, name)["call"] for name in ("soft", "moved")] == ["", "relocalized"]


def test_larger_cells_are_larger_and_nothing_has_moved(project):
    assert compare(project, "area_um2")["effect"]["large"] == pytest.approx(1.69, rel=0.1)
    assert "cell size differs" in compare(project, "periphery_ratio")["note"]["large"]
    row = change(project, "large")
    assert (row["call"], "cell size" in row["note"]) == ("", True)


def test_brightness_is_not_compared_across_number_types(project):
    assert compare(project, "nuclear_ratio")["effect"]["floats"] == pytest.approx(1, abs=0.005)
    brightness, row = compare(project, "brightness"), change(project, "floats")
    assert brightness["note"]["floats"].startswith("not compared: the files' scales differ")
    assert brightness.loc[["floats", "binned"], ["effect", "p"]].isna().all(axis=None)
    assert brightness["p"]["dim"] < 0.01
    assert "the files' scales differ" in row["note"]
    assert (row["call"], row["abundance_call"], np.isnan(row["abundance"])) == ("", "", True)


def test_a_markers_brightness_goes_by_its_own_units(project):
    table = compare(project, "marker_brightness")
    assert table["note"]["dim"].startswith("not compared: the files' scales differ")
    assert table["effect"]["floats"] == pytest.approx(1)


def test_cells_that_lost_the_protein_are_a_population_of_their_own(project):
    note = compare(project, "brightness")["note"]["mixed"]
    assert note.startswith("not compared")
    assert "of its cells are dark" in note
    lit = compare(project, "brightness", expressing=True)
    assert lit["effect"]["mixed"] == pytest.approx(1, abs=0.2)
    assert compare(project, "expressing")["effect"]["mixed"] == pytest.approx(-0.5, abs=0.1)
    row = change(project, "mixed")
    assert (row["call"], row["abundance_call"], "two populations" in row["note"]) == ("", "", True)
    assert np.isnan(row["abundance"])
    levels = project.cells("P [mixed]").set_index(["field", "cell"])["brightness"]
    typical = [levels[one.field, one.cell] for one in project.rank_cells("P [mixed]")[:12]]
    assert min(typical) > 100


def test_a_sample_that_lost_half_its_cells_to_saturation_gets_no_call(project):
    calls = project.locate().set_index("condition")
    assert calls["call"]["plain"] == "cell periphery"
    assert list(calls.loc["clipped", ["call", "reason"]]) == [
        "",
        "too many cells saturate the camera",
    ]
    assert list(change(project, "clipped")[["from", "to", "call"]]) == ["cell periphery", "", ""]


def test_without_its_images_a_project_uses_what_it_kept_or_else_withholds(project, tmp_path):
    matched, images = compare(project, "periphery_ratio"), project.sources[0].parent
    images.rename(tmp_path / "away")
    try:
        pd.testing.assert_frame_equal(compare(project, "periphery_ratio"), matched)
        shutil.rmtree(project.path / "matched")
        row = compare(project, "periphery_ratio").loc["binned"]
    finally:
        (tmp_path / "away").rename(images)
    assert row["note"].startswith("no P: scale differs (its images are needed")
    assert np.isnan(row["p"])


def test_in_a_large_screen_only_what_would_be_significant_is_matched(project, monkeypatch):
    monkeypatch.setattr("napari_plast.project.conditions.comparing.MOST_FIELDS", 0)
    monkeypatch.setattr("napari_plast.project.conditions.samples.MOST_FIELDS", 0)
    notes = compare(project, "nuclear_ratio")["note"]
    assert "matched in focus" in notes["moved"]
    assert "compare fewer proteins at once" in compare(project, "bud_ratio")["note"]["binned"]
    assert "matched in focus" in change(project, "soft")["note"]
    assert "matched" not in change(project, "floats")["note"]


def test_a_projection_is_matched_in_its_planes_and_a_stack_to_a_single_plane(tmp_path):
    design, rows = FieldDesign(shape=(150, 150), cells=6, planes=7), []
    for condition, expression in (("plain", 400), ("dim", 40), ("flat", 400)):
        strain = Strain({"cytoplasm": 1}, expression=expression)
        field = simulate_strain(strain, np.random.default_rng(0), design)
        stack = np.array([read() for read in field.images.volumes["signal"].values()], np.uint16)
        stack, axes = (stack[3], "YX") if condition == "flat" else (stack, "ZYX")
        tifffile.imwrite(tmp_path / f"{condition}.tif", stack, imagej=True, metadata={"axes": axes})
        rows.append(("P", condition, f"{condition}.tif", "mask.tif"))
    tifffile.imwrite(tmp_path / "mask.tif", field.bodies.astype(np.uint16))
    table = pd.DataFrame(rows, columns=["protein", "condition", "signal", "mask"])
    table.to_csv(manifest := tmp_path / "manifest.csv", index=False)
    projected = Project.run(manifest, tmp_path / "max", {"read": {"z": "max"}}, workers=1)
    ratios = compare(projected, "periphery_ratio")
    assert abs(stored(projected, "dim") / stored(projected, "plain") - 1) > 0.035
    assert ratios["effect"]["dim"] == pytest.approx(1, abs=0.02)
    assert ratios["note"]["flat"] == "not compared: their stacks were projected differently"
    focused = Project.run(manifest, tmp_path / "focus", workers=1)
    assert "matched in depth" in compare(focused, "spots")["note"]["flat"]
