"""What a whole run makes of other organisms, other magnifications and lost cells."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy.ndimage import gaussian_filter, zoom

from napari_plast import PlastError, Project, evaluate_masks, segment
from napari_plast.imaging import recognition, steps
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.imaging.recognition import recognise
from napari_plast.model import FieldImages
from napari_plast.project.conditions.dropped_cells import describe_losses, rate_doubt
from napari_plast.settings import Settings
from napari_plast.simulation.field import FieldDesign, simulate_field

DESIGN = FieldDesign(shape=(256, 256), cells=12)


def draw_animal_cells():
    """Four pairs of touching, lobed cells: their stain, their DNA and their true outlines."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:300, :300]
    centres = [
        (row, column + side) for row in (75, 225) for column in (75, 225) for side in (-24, 24)
    ]
    offsets = np.array([(x - column) + 1j * (y - row) for row, column in centres])
    lobes = 1 + 0.2 * np.cos(3 * np.angle(offsets) + rng.uniform(0, 6, (8, 1, 1)))
    reach = np.abs(offsets) / (32 * lobes)
    truth = (np.abs(offsets).argmin(axis=0) + 1) * (reach.min(axis=0) < 1)
    turned = offsets * np.exp(1j * rng.uniform(0, 3, (8, 1, 1)))
    nuclei = (np.hypot(turned.real / 16, turned.imag / 11) < 1).any(axis=0)
    grain = np.exp(gaussian_filter(rng.normal(0, 1, y.shape), 1.5))
    stain = rng.uniform(200, 400, 9)[truth] * (truth > 0) * (1 - 0.7 * nuclei) * grain
    channels = (rng.normal(100 + gaussian_filter(c, 1), 5) for c in (stain, 500.0 * nuclei * grain))
    return *(channel.astype(np.float32) for channel in channels), truth.astype(np.int32)


def write_field(folder, name, pixel_size=None, **channels):
    folder.mkdir(exist_ok=True)
    scale = (
        {"resolution": (1 / pixel_size,) * 2, "metadata": {"unit": "micron"}} if pixel_size else {}
    )
    for word, image in channels.items():
        tifffile.imwrite(folder / f"{name}_{word}.tif", image, imagej=True, **scale)


def test_animal_cells_grow_to_the_edge_of_their_stain():
    stain, dna, truth = draw_animal_cells()
    found = segment(stain, dna)
    assert found.organism == "animal"
    assert evaluate_masks([(found.bodies, truth)], [0.8])["f1"][0] == 1


def test_a_run_recognises_animal_cells_and_keeps_them_all(plast, tmp_path):
    stain, dna, _ = draw_animal_cells()
    write_field(tmp_path / "images", "TUBB", signal=stain, cell=stain, nucleus=dna)
    run = ("run", tmp_path / "images", tmp_path / "project", "--workers", 1)
    assert "Taken for animal cells" in plast(*run).err
    cells = Project(tmp_path / "project").cells()
    assert (len(cells), cells["bud_share"].max(), set(cells["reason"])) == (8, 0, {""})
    assert "Organism: budding yeast." in plast(*run, "--organism", "budding-yeast").err


def test_rings_around_nuclei_are_not_measured_as_cells(tmp_path):
    stain, dna, _ = draw_animal_cells()
    transmitted = np.random.default_rng(0).normal(3000, 30, dna.shape).astype(np.float32)
    write_field(tmp_path / "images", "TUBB", signal=stain, cell=transmitted, nucleus=dna)
    settings = {"segmentation": {"organism": "animal"}}
    project = Project.run(tmp_path / "images", tmp_path / "project", settings, workers=1)
    assert "area around its nucleus" in " ".join(project.summary())
    with pytest.raises(PlastError, match="true outlines"):
        project.compare("area")


def test_fields_measured_whole_keep_the_organism_that_was_set(tmp_path):
    write_field(tmp_path / "images", "SEC63", GFP=simulate_field("ER", 0, DESIGN).images.signal)
    settings = {"segmentation": {"organism": "fission-yeast"}}
    project = Project.run(tmp_path / "images", tmp_path / "project", settings, workers=1)
    assert list(project.locate()["compartment"]) == [""]
    assert "Compartments were called" not in project.methods()


def test_outlines_of_the_signal_are_said_to_follow_its_pattern(plast, tmp_path):
    field = simulate_field("ER", 0, DESIGN)
    write_field(tmp_path / "images", "SEC63", GFP=field.images.signal)
    run = ("run", tmp_path / "images", tmp_path / "project", "--workers", 1)
    assert "depend on its pattern" in plast(*run, "--segmenter", "signal").err
    assert len(Project(tmp_path / "project").cells()) == pytest.approx(len(field.cells), abs=3)


@pytest.mark.parametrize("is_stated", [True, False])
def test_each_magnification_is_measured_at_its_own_scale(tmp_path, is_stated):
    for name, diameter in {"ACT1": 24, "BUD3": 24, "CDC3": 48}.items():
        design = replace(DESIGN, diameter=diameter, shape=(7 * diameter,) * 2, cells=10)
        images = simulate_field("ER", 0, design).images
        pixel_size = 4.6 / diameter if is_stated else None
        write_field(tmp_path / "images", name, pixel_size, GFP=images.signal, DIC=images.cell)
    project = Project.run(tmp_path / "images", tmp_path / "project", workers=1)
    diameters = [project.view_field(name).prepared.diameter for name in project.fields()["field"]]
    assert diameters == pytest.approx([24, 24, 48], rel=0.12)
    assert any("Measured at its own" in line and "(1 field)" in line for line in project.summary())


def test_where_the_sample_shows_no_cells_a_field_is_measured_at_its_own_scale(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(recognition._Evidence, "measure_diameter", lambda *_: None)
    field = simulate_field("ER", 0, replace(DESIGN, diameter=66, cells=3))
    channels = {"GFP": field.images.signal, "mask": field.bodies.astype(np.uint16)}
    write_field(tmp_path / "images", "ACT1", 0.07, **channels)
    project = Project.run(tmp_path / "images", tmp_path / "project", workers=1)
    assert project.fields()["diameter"][0] == pytest.approx(66, rel=0.2)


def test_a_project_knows_whose_shift_its_images_do_not_show(tmp_path):
    images = simulate_field({}, 0, DESIGN).images
    noise = np.random.default_rng(0).normal(500, 9, DESIGN.shape).astype(np.float32)
    write_field(tmp_path / "images", "ACT1", GFP=noise, DIC=images.cell, marker=images.nucleus)
    project = Project.run(tmp_path / "images", tmp_path / "project", workers=1)
    view = project.view_field(project.fields()["field"][0])
    assert view.folder.calibration.unsure_shifts == ("cell", *view.prepared.raw.markers)
    assert sum("gets no shift of its own" in line for line in project.summary()) == 2


@pytest.mark.parametrize("has_nucleus", [True, False])
def test_cells_with_no_outline_are_counted(has_nucleus):
    field, settings = simulate_field("ER", 0), Settings()
    images = field.images if has_nucleus else field.images.with_planes(nucleus=None)
    prepared = steps.prepare_field(images, settings, 30, Shifts())

    def count(bodies):
        return steps.find_cells(prepared, Outlines(bodies, field.nuclei), settings).missed

    gone = field.cells[::2]
    some = np.where(np.isin(field.bodies, [(c.cell, c.bud) for c in gone]), 0, field.bodies)
    assert count(field.bodies) == 0
    assert count(some) == pytest.approx(len(gone), rel=0.4)
    assert count(np.zeros_like(some)) >= 0.6 * len(field.cells)


def make_status(dropped, missed=0):
    names = [f"P{number}" for number in range(len(dropped))]
    columns = {"field": names, "protein": names, "condition": "", "cells": 60, "confidence": 0.9}
    return pd.DataFrame(columns | {"dropped": dropped, "missed": missed})


@pytest.mark.parametrize(
    ("dropped", "missed", "said"),
    [
        ([{"at the edge": 50}, {"dead": 3}, {}], [0, 2, 0], None),
        ([{"saturated": 20}] * 3, 0, "25% of the cells in view were dropped as 'saturated'"),
        ([{"dead": 20}, {}, {}], 0, "P0 (25% against 0%)"),
        ([{}, {}], [0, 30], "About 30 nuclei or patches"),
    ],
)
def test_the_summary_tells_of_selective_losses(dropped, missed, said):
    lines = describe_losses(make_status(dropped, missed))
    assert [said in line for line in lines] == ([True] if said else [])


def test_a_loss_that_a_whole_condition_shares_is_told():
    status = make_status([{"saturated": 15}] * 12 + [{}] * 12)
    (line,) = describe_losses(status.assign(condition=["drug"] * 12 + ["untreated"] * 12))
    assert line.endswith("comparisons allow for: drug (20% against 0%).")


def test_missed_cells_raise_the_doubt():
    assert list(rate_doubt(make_status([{}, {}], [0, 60]))) == [0.1, 0.55]


@pytest.mark.parametrize("magnification", [1, 2])
def test_two_large_nuclei_are_not_many_yeast(real_data, magnification):
    channels = tifffile.imread(real_data / "microscope-files/imagej/xyc_16bit__nup_nuclei.tif")
    pores, dna = (zoom(channel, magnification, order=1) for channel in channels)
    images = FieldImages.of(pores.astype(np.float32), nucleus=dna.astype(np.float32))
    found = recognise([images], Settings())
    assert found.organism == "animal"
    settings = Settings().with_organism("animal")
    assert steps.segment_bodies(None, images.nucleus, settings, found.diameter).bodies.max() == 2


def test_cells_are_never_wider_than_their_image():
    design = FieldDesign(shape=(100, 100), cells=3, diameter=22)
    for seed in range(6):
        assert recognise([simulate_field("ER", seed, design).images], Settings()).diameter < 30
