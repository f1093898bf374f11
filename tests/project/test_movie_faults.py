"""Movies of cells with three spots each, in which only the imaging goes wrong."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_plast import Project

Y, X = np.indices((160, 160))
DOWN, RIGHT = Y % 40 - 20, X % 40 - 20
INSIDE = np.hypot(DOWN, RIGHT) < 12
SPOTS = sum(
    np.exp(-((DOWN - y) ** 2 + (RIGHT - x) ** 2) / 3) for y, x in ((-5, -3), (5, -3), (0, 6))
)
MASK = ((1 + Y // 40 * 4 + X // 40) * INSIDE).astype(np.uint16)
SIZED = {"segmentation": {"diameter": 24}}
CELLS = 300 * INSIDE + 1100 * SPOTS
MOVIES = {
    "P,control": [CELLS] * 6,
    "P,doubled": [CELLS] * 4 + [2 * CELLS] * 2,
    "P,aborted": [CELLS] * 3,
    "P,blank": [CELLS] * 3 + [0 * CELLS] + [CELLS] * 2,
    "P,defocused": [CELLS] * 3 + [ndimage.gaussian_filter(CELLS, 2.5)] * 3,
    "P,saturated": [CELLS] * 4 + [np.where(X < 80, 30, 1) * CELLS] * 2,
    "Q,induced": [0.04 * 1.5**frame * CELLS for frame in range(6)],
    "R,glowing": [0.1 * CELLS] * 4 + [0.1 * CELLS + 2800] * 2,
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("faults"), np.random.default_rng(0)
    tifffile.imwrite(folder / "mask.tif", MASK)
    rows = ["protein,condition,signal,mask"]
    for at, (sample, light) in enumerate(MOVIES.items()):
        frames = np.minimum(rng.poisson(np.array(light) + 400), 4095).astype(np.uint16)
        tifffile.imwrite(folder / f"{at}.tif", frames, imagej=True, metadata={"axes": "TYX"})
        rows.append(f"{sample},{at}.tif,mask.tif")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return Project.run(folder / "manifest.csv", folder / "project", SIZED, workers=1)


def test_spoilt_frames_have_no_value(project):
    table = project.movies.traces("brightness", "P").table
    gaps = table[table["value"].isna()].groupby("condition")["frame"].agg(list).to_dict()
    assert gaps == {"blank": [3], "defocused": [3, 4, 5], "saturated": [4, 5]}


def test_each_sample_is_summed_up_with_its_reference_alone(project):
    table = project.compare("brightness:peak", proteins=["P"]).set_index("condition")
    effects = table.loc[["doubled", "aborted", "blank"], "effect"]
    assert effects.tolist() == pytest.approx([2, 1, 1], rel=0.05)
    assert "as far as frame 2" in table.loc["aborted", "note"]
    for name, cause in (("defocused", "the focus"), ("saturated", "many cells are saturated")):
        assert np.isnan(table.loc[name, "effect"])
        assert table.loc[name, "note"].startswith(f"not compared: {cause}")


def test_a_medium_that_begins_to_glow_takes_no_spots(project):
    values = project.movies.traces("spots", "R").table["value"]
    assert values.isna().tolist() == [False] * 4 + [True] * 2


def test_spots_do_not_come_with_the_light(project):
    raw, matched = (project.movies.traces("spots", "Q", bleaching=on).table for on in (False, True))
    assert raw["value"][5] > raw["value"][0] + 2
    assert matched["value"][5] == pytest.approx(matched["value"][0], abs=0.6)


def test_cells_that_drift_to_the_end_of_a_stack_have_no_value(tmp_path):
    light = [
        [ndimage.gaussian_filter(CELLS, 1.5 * abs(plane - focus)) for plane in range(5)]
        for focus in (1, 1, 2, 3, 4)
    ]
    frames = np.random.default_rng(0).poisson(np.array(light) + 400).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "TZYX"})
    tifffile.imwrite(tmp_path / "mask.tif", MASK)
    (tmp_path / "manifest.csv").write_text("protein,signal,mask\nP,a.tif,mask.tif")
    project = Project.run(tmp_path / "manifest.csv", tmp_path / "project", SIZED, workers=1)
    assert project.movies.traces("spots").table["value"].isna().tolist() == [False] * 4 + [True]


NUCLEI = np.exp(-(DOWN**2 + RIGHT**2) / 32)
NUCLEAR = 300 * INSIDE + 900 * (np.hypot(DOWN, RIGHT) < 5)


def run_channels(folder, **channels):
    """Run one movie, whose channels are lists of frames, on a 12-bit camera."""
    rng = np.random.default_rng(0)
    for name, light in channels.items():
        frames = np.minimum(rng.poisson(np.array(light) + 400), 4095).astype(np.uint16)
        tifffile.imwrite(folder / f"{name}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    tifffile.imwrite(folder / "mask.tif", MASK)
    files = ",".join(f"{name}.tif" for name in channels)
    (folder / "manifest.csv").write_text(f"protein,mask,{','.join(channels)}\nP,mask.tif,{files}")
    return Project.run(folder / "manifest.csv", folder / "project", SIZED, workers=1)


LOST = X < 120


def test_dark_cells_do_not_hide_a_response(tmp_path):
    signal = [np.where(LOST, 0, light) for light in [300 * INSIDE] * 3 + [NUCLEAR] * 3]
    glow = 8 * INSIDE
    project = run_channels(tmp_path, signal=glow + signal, nucleus=[3000 * NUCLEI] * 6)
    table = project.movies.traces("nuclear_ratio").table
    assert table["cells"].tolist() == [4] * 6
    assert table["value"][5] > 2.5 * table["value"][0]
    assert "75% of its cells are dark, and are left out" in " ".join(table.attrs["notes"])
    assert project.movies.traces("area").table["cells"].tolist() == [16] * 6


@pytest.mark.parametrize(
    ("measure", "some", "others"),
    [
        ("spots", [0] * 6, [0, 0, 1, 1, 1, 1]),
        ("brightness", [0] * 6, [0, 0, 1, 1, 1, 1]),
        ("spots", [0, 0, 0, 0, 1, 1], [1] * 6),
        ("brightness", [1, 1, 0, 0, 0, 0], [1] * 6),
        ("spots", [1, 1, 0, 0, 0, 0], [1] * 6),
    ],
    ids=["some are induced", "some brighten", "some are late", "some dim", "some degrade it"],
)
def test_cells_that_may_be_dark_by_the_response_stay_in_a_trace(tmp_path, measure, some, others):
    lights = zip(some, others, strict=True)
    signal = [15 * INSIDE + np.where(X < 80, a, b) * CELLS for a, b in lights]
    table = run_channels(tmp_path, signal=signal).movies.traces(measure, bleaching=False).table
    assert table["cells"].tolist() == [16] * 6


def test_a_markers_answer_says_that_it_is_of_the_first_frame(tmp_path):
    project = run_channels(tmp_path, signal=[CELLS] * 3, marker=[CELLS] * 3)
    assert "first frame" in " ".join(project.markers.answers().attrs["notes"])


def slip(light):
    return [light] * 4 + [np.roll(light, 3, axis=1)] * 2


@pytest.mark.parametrize(
    ("measure", "channels"),
    [
        ("nuclear_ratio", {"signal": [NUCLEAR] * 6, "nucleus": slip(3000 * NUCLEI)}),
        ("periphery_ratio", {"signal": slip(NUCLEAR), "nucleus": [3000 * NUCLEI] * 6}),
        ("colocalization", {"signal": [CELLS] * 6, "marker": slip(CELLS)}),
    ],
)
def test_a_channel_that_slips_is_aligned_again(tmp_path, measure, channels):
    values = run_channels(tmp_path, **channels).movies.traces(measure).table["value"]
    assert values.tolist() == pytest.approx([values[0]] * 6, rel=0.02)


def test_nuclei_that_come_to_saturate_are_matched_or_have_no_value(tmp_path):
    nucleus = [3000 * gain * NUCLEI for gain in (1, 1, 1, 1.6, 1.6, 5)]
    project = run_channels(tmp_path, signal=[NUCLEAR] * 6, nucleus=nucleus)
    values = project.movies.traces("nuclear_ratio").table["value"]
    assert values[:5].tolist() == pytest.approx([values[0]] * 5, rel=0.02)
    assert np.isnan(values[5])
    assert project.movies.traces("brightness").table["value"].notna().all()
