"""Conditions that differ in one channel alone, in their stacks, or in only some of their cells."""

from functools import cache
from itertools import product

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Project
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import MARKER, simulate_field


@cache
def simulate(pattern, seed, expression=1000, **design):
    design = FieldDesign(shape=(200, 200), cells=10, **design)
    return simulate_field(pattern, seed, design, expression)


def run(folder, take, *conditions):
    """Give a function that compares a measure with the condition "plain", in the same cells."""
    rows = []
    for condition, replicate in product(("plain", *conditions), range(3)):
        rows.append({"protein": "P", "condition": condition, "replicate": replicate})
        for role, pixels in take(condition, replicate).items():
            rows[-1][role] = name = f"{condition}{replicate}_{role}.tif"
            pixels, axes = pixels.clip(0).round().astype(np.uint16), "ZYX"[-pixels.ndim :]
            tifffile.imwrite(folder / name, pixels, imagej=True, metadata={"axes": axes})
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    project = Project.run(folder / "manifest.csv", folder / "project", workers=1)
    return project, lambda measure: project.compare(measure, "plain").set_index("condition")


def test_a_saturated_stain_or_marker_is_matched(tmp_path):
    def take(condition, replicate):
        field = simulate("nucleus", replicate, marker="nucleolus")
        planes = {key: field.images.planes[key] for key in ("signal", "nucleus", MARKER)}
        for key in ("nucleus", MARKER) if condition == "clipped" else ():
            planes[key] = np.minimum((planes[key] - 200) * 10, 4095)
        return planes | {"mask": field.bodies}

    _, compare = run(tmp_path, take, "clipped")
    ratio, share = (compare(name).loc["clipped"] for name in ("nuclear_ratio", "marker_share"))
    assert ratio["effect"] == pytest.approx(1, abs=0.08)
    assert "focus" not in ratio["note"]
    assert share["effect"] == pytest.approx(0, abs=0.06)
    assert "saturated" in compare("marker_brightness")["note"]["clipped"]


def test_spots_that_only_went_out_of_focus_get_no_p(tmp_path):
    def take(condition, replicate):
        field = simulate("peroxisome", replicate)
        signal = field.images.signal
        if condition == "soft":
            signal = cv2.GaussianBlur(signal, (0, 0), 2)
            signal = np.random.default_rng(0).normal(signal, np.sqrt(signal - 184))
        return {"signal": signal, "nucleus": field.images.nucleus, "mask": field.bodies}

    _, compare = run(tmp_path, take, "soft")
    assert compare("spots")["effect"]["soft"] < -2
    for name in ("spots", "has_spots", "spot_share"):
        assert compare(name)["note"]["soft"].startswith("no P: focus seems to differ")


def test_a_stack_that_stops_short_has_not_lost_spots(tmp_path):
    def take(condition, replicate):
        field = simulate("peroxisome", replicate, planes=11)
        stack = np.array([read() for read in field.images.volumes["signal"].values()])
        return {"signal": stack if condition == "plain" else stack[:4], "mask": field.bodies}

    row = run(tmp_path, take, "short")[1]("spots").loc["short"]
    assert "matched in depth" in row["note"]
    assert np.isnan(row["p"])


def test_cells_that_degrade_the_protein_count_in_its_brightness(tmp_path):
    def take(condition, replicate):
        field = simulate("cytoplasm", replicate, 1500)
        left = {"plain": 1500, "dim": 100, "dark": 4}[condition]
        spared = [n for cell in field.cells[::4] for n in (cell.cell, cell.bud) if n]
        is_spared = cv2.dilate(np.isin(field.bodies, spared).view(np.uint8), np.ones((3, 3)))
        rest = simulate("cytoplasm", replicate, left).images.signal
        return {"signal": np.where(is_spared, field.images.signal, rest), "mask": field.bodies}

    project, compare = run(tmp_path, take, "dim", "dark")
    assert (compare("brightness")["effect"][["dim", "dark"]] < 0.15).all()
    assert compare("expressing")["effect"]["dim"] == pytest.approx(0, abs=0.05)
    for condition in ("dim", "dark"):
        row = project.changes("plain", condition).iloc[0]
        assert (row["call"], row["abundance_call"]) == ("", "less")
