from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from skimage.io import imread

from napari_plast.errors import PlastError
from napari_plast.simulation.screen import CONTROL, ScreenDesign, simulate_screen

TINY = ScreenDesign(proteins=2, shape=(72, 80), cells=2)
FIRST_SIGNAL = "images/SIM001_ver00-A-2000ms_GFP.png"


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plates")
    design = ScreenDesign(
        proteins=8, shape=(128, 140), cells=6, fields=2, plates=2, control=True, mixed=0.25
    )
    simulate_screen(folder, design)
    return folder


def test_the_manifest_lists_every_image_with_its_plate_and_well(plates):
    manifest = pd.read_csv(plates / "manifest.csv")
    listed = {plates / name for name in manifest[["signal", "cell", "nucleus"]].to_numpy().flat}
    assert listed == set((plates / "images").iterdir())
    assert len(listed) == 3 * 2 * (8 + 2)
    wells = manifest.groupby(["plate", "well"])
    assert set(wells.protein.nunique()) == {1}
    assert set(wells.replicate.agg(tuple)) == {(1, 2)}
    assert set(manifest.plate[manifest.protein == CONTROL]) == {"P1", "P2"}
    image = imread(plates / FIRST_SIGNAL)
    assert (image.shape, image.dtype) == ((128, 140), np.uint16)


def test_masks_hold_the_bodies_of_the_truth_table(plates):
    for field, cells in pd.read_csv(plates / "truth/cells.csv").groupby("field"):
        mask = imread(plates / f"masks/{field}_mask.png")
        assert set(np.unique(mask)) == {0, *cells.cell, *cells.bud}


def test_each_plate_has_the_background_that_its_truth_states(plates):
    optics = pd.read_csv(plates / "truth/plates.csv", index_col="plate")
    assert set(optics[["blur", "gain", "background", "read_noise"]].nunique()) == {2}
    controls = pd.read_csv(plates / "manifest.csv").query("protein == @CONTROL")
    for row in controls.itertuples():
        plate = optics.loc[row.plate]
        photons = (np.median(imread(plates / row.signal)) - plate.dark_level) / plate.gain
        assert 0.85 < photons / plate.background < 1.05


def test_only_faint_strains_are_as_dim_as_the_control(plates):
    fields = pd.read_csv(plates / "manifest.csv")
    gains = pd.read_csv(plates / "truth/plates.csv", index_col="plate").gain

    def measure_photons(row):
        signal = imread(plates / row.signal)
        inside = imread(plates / f"masks/{row.field}_mask.png") > 0
        return (signal[inside].mean() - np.median(signal[~inside])) / gains[row.plate]

    brightness = fields.apply(measure_photons, axis=1).groupby(fields.protein).mean()
    kinds = pd.read_csv(plates / "truth/proteins.csv", index_col="protein").kind
    ratios = brightness[kinds.index] / brightness[CONTROL]
    assert list(ratios[kinds == "faint"]) == pytest.approx([1], abs=0.2)
    assert ratios[kinds != "faint"].min() > 1.2


def test_a_mixed_population_differs_by_cell_and_a_mixed_pattern_does_not(plates):
    kinds = pd.read_csv(plates / "truth/proteins.csv", index_col="kind").protein
    shown = pd.read_csv(plates / "truth/cells.csv").groupby("protein").compartment.unique()
    catalog = pd.read_csv(plates / "catalog.csv").groupby("protein").compartment.unique()
    population, pattern = kinds["mixed population"], kinds["mixed pattern"]
    assert set(shown[population]) == set(catalog[population])
    assert len(catalog[population]) == 2
    assert list(shown[pattern]) == [" + ".join(catalog[pattern])]


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"proteins": 3, "fields": 2}, True),
        ({"seed": 1}, False),
        ({"condition": 1}, False),
        ({"relocalized": 1}, False),
    ],
)
def test_a_field_depends_on_seed_and_condition_but_not_on_other_fields(tmp_path, change, same):
    simulate_screen(tmp_path / "a", TINY)
    simulate_screen(tmp_path / "b", replace(TINY, **change))
    first, second = ((tmp_path / name / FIRST_SIGNAL).read_bytes() for name in "ab")
    assert (first == second) == same


@pytest.mark.parametrize("target", [".", "notes.txt"])
def test_existing_files_are_left_alone(tmp_path, target):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(PlastError, match="not an empty folder"):
        simulate_screen(tmp_path / target, TINY)
    assert list(tmp_path.iterdir()) == [notes]
    assert notes.read_text() == "mine"


def test_an_interrupted_screen_leaves_its_folder_ready_for_another_try(tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate_screen(tmp_path, TINY, interrupt)
    steps = []
    simulate_screen(tmp_path, TINY, lambda *step: steps.append(step))
    assert steps == [(1, 2), (2, 2)]


def test_the_truth_of_empty_fields_can_be_read(tmp_path):
    simulate_screen(tmp_path / "empty", ScreenDesign(proteins=1, shape=(64, 64), cells=0))
    assert pd.read_csv(tmp_path / "empty/truth/cells.csv")["state"].empty
