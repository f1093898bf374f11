"""Conditions that differ in their marker's imaging, or in which of their cells are seen."""

from itertools import product

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Project
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import MARKER, simulate_field

DESIGN = FieldDesign(shape=(200, 200), cells=10, marker="mitochondrion")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rows, rng = tmp_path_factory.mktemp("markers"), [], np.random.default_rng(0)
    fields = [simulate_field("mitochondrion", seed, DESIGN) for seed in range(3)]
    conditions = ("plain", "soft", "noisy", "gamma", "missed", "mixed")
    for condition, (replicate, field) in product(conditions, enumerate(fields)):
        planes = {key: field.images.planes[key] for key in ("signal", "nucleus")}
        marker, mask = field.images.planes[MARKER], field.bodies
        half = np.isin(mask, [n for cell in field.cells[::2] for n in (cell.cell, cell.bud) if n])
        if condition == "soft":
            marker = cv2.GaussianBlur(marker, (0, 0), 2) + rng.normal(0, 12, mask.shape)
        elif condition == "noisy":
            marker = marker + rng.normal(1000, 150, mask.shape)
        elif condition == "gamma":
            marker = marker**0.6
        elif condition == "missed":
            mask = mask * ~half
        elif condition == "mixed":
            dark = cv2.dilate(half.astype(np.uint8), np.ones((5, 5))) > 0
            planes["signal"] = np.where(dark, rng.normal(325, 12, mask.shape), planes["signal"])
        rows.append({"protein": "P", "condition": condition, "replicate": replicate})
        for role, pixels in (planes | {"marker": marker, "mask": mask}).items():
            rows[-1][role] = name = f"{condition}{replicate}_{role}.tif"
            tifffile.imwrite(folder / name, pixels.astype(np.uint16 if role == "mask" else "f4"))
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return Project.run(folder / "manifest.csv", tmp_path_factory.mktemp("project"), workers=1)


def compare(project, measure):
    return project.compare(measure, "plain").set_index("condition")


@pytest.mark.parametrize(
    ("measure", "condition", "respect"),
    [("colocalization", "soft", "sharpness"), ("pearson", "noisy", "noise")],
)
def test_a_markers_own_imaging_is_matched(project, measure, condition, respect):
    stored = project.cells().groupby("condition")[measure].median()
    gap, row = abs(stored[condition] - stored["plain"]), compare(project, measure).loc[condition]
    assert gap > 0.03
    assert abs(row["effect"]) < gap / 3
    assert f"matched in the marker's {respect}" in row["note"]
    assert not row["p"] < 0.05


def test_a_marker_that_is_out_of_focus_has_not_lost_its_spots(project):
    assert "the marker's sharpness differs" in compare(project, "marker_spots")["note"]["soft"]


def test_a_markers_gamma_bars_only_what_is_measured_in_it(project):
    assert "as by a gamma" in compare(project, "marker_enrichment")["note"]["gamma"]
    assert compare(project, "brightness")["effect"]["gamma"] == pytest.approx(1)


def test_an_unknown_shift_is_a_doubt_between_conditions(project, monkeypatch):
    assert "shift" not in compare(project, "colocalization")["note"]["noisy"]
    recipe = project.store.require_recipe()
    vars(recipe.folders[0].calibration)["unsure_shifts"] = ("marker",)
    monkeypatch.setattr(type(project.store), "read_recipe", lambda store: recipe)
    note = compare(project, "colocalization")["note"]["noisy"]
    assert note.startswith("no P: the marker channel's shift is unknown")


def test_cells_with_no_outline_could_be_the_ones_that_differ(project):
    assert "of its cells have no outline" in compare(project, "spots")["note"]["missed"]


def test_every_table_leaves_out_the_same_dark_cells(project):
    answers, counts = project.markers.answers("P [mixed]"), project.spots.counts("P [mixed]")
    overlap, spots = (compare(project, name).loc["mixed"] for name in ("pearson", "spots"))
    assert answers["pearson"].item() == pytest.approx(overlap["value"], abs=0.02)
    assert answers["cells"].item() == counts["cells"].item() == spots["cells"]
    assert spots["cells"] < 0.6 * compare(project, "marker_spots")["cells"]["mixed"]
    assert all("are dark" in table.attrs["notes"][-1] for table in (answers, counts))
