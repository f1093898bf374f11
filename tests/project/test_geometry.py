"""One lopsided scene gives the same results whichever way its channels lie on the camera."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from napari_plast import Project
from napari_plast.io.images.masks import read_mask

SHAPE = (120, 176)
# The mothers' centres. The first has a bud, and in a stack the last lies four planes deeper.
CENTRES = np.array([(34, 36), (36, 100), (84, 62), (82, 136)])
BUD, NUCLEUS, SPOT, MARKER_SPOT = (35, 56), (-4, 3), (7, -5), (-2, -8)
SHIFTS = {"cell": (8, -6), "nucleus": (-4, 10), "marker": (-10, -8)}
# In a movie, all cells move this far from one frame to the next.
STEP = (1, 2)


def disc(centre, radius):
    y, x = np.indices(SHAPE)
    return np.hypot(y - centre[0], x - centre[1]) < radius


BODIES = [disc(centre, 15) for centre in CENTRES]
MASK = sum(n * body for n, body in enumerate([*BODIES, disc(BUD, 7.5) & ~BODIES[0]], 1))


def shine(role, cell):
    """Give one cell's light. Its nucleus is 2, 3, 4 or 5 times as bright as its cytoplasm."""
    centre, body = CENTRES[cell], np.isin(MASK, (1, 5) if cell == 0 else cell + 1)
    nucleus = disc(centre + NUCLEUS, 5.5)
    return {
        "signal": 300 * body + 300 * (cell + 1) * nucleus + 3000 * disc(centre + SPOT, 1.5),
        "cell": 600 * body,
        "nucleus": 2000 * nucleus,
        "marker": 400 * body + 4000 * disc(centre + MARKER_SPOT, 1.5),
    }[role].astype(float)


def photograph(role, axis):
    def blur(defocus):
        cells = zip(range(4), np.hypot(0.8, defocus), strict=True)
        return sum(ndimage.gaussian_filter(shine(role, cell), sigma) for cell, sigma in cells)

    if axis == "Z":
        light = np.stack([blur(np.subtract((2, 2, 2, 6), plane)) for plane in range(1, 8)])
    else:
        light = blur(np.zeros(4))
    if axis == "T":
        light = film(light)
    return np.random.default_rng(len(role)).normal(200 + light, 5)


def film(image):
    return np.stack([np.roll(image, np.multiply(STEP, frame), (0, 1)) for frame in range(3)])


def run(folder, axis="", shifts=None, is_transposed=False, binned=""):
    shifts, row = shifts or {}, {"protein": "ABC1", "field": "one"}
    for role in ("signal", "cell", "nucleus", "marker", "mask"):
        if role == "mask":
            image, shift = film(MASK) if axis == "T" else MASK, shifts.get("cell", (0, 0))
        else:
            image, shift = photograph(role, axis), shifts.get(role, (0, 0))
        image = np.roll(image, np.negative(shift), (-2, -1))
        if role == binned:
            image = image.reshape(*image.shape[:-2], 60, 2, 88, 2).mean(axis=(-3, -1))
        image = image.swapaxes(-1, -2) if is_transposed else image
        row[role], about = f"{role}.tif", {"axes": f"{axis}YX"[-image.ndim :]}
        tifffile.imwrite(folder / row[role], image.astype(np.uint16), imagej=True, metadata=about)
    pd.DataFrame([row]).to_csv(folder / "manifest.csv", index=False)
    typed = {role: shift[::-1] if is_transposed else shift for role, shift in shifts.items()}
    settings = {
        "segmentation": {"diameter": 30, "organism": "budding-yeast"},
        "alignment": {"method": "none", "shifts": typed},
        "features": {"set": "plast"},
        "quality": {"drop_out_of_focus": False},
    }
    return Project.run(folder / "manifest.csv", folder / "project", settings, workers=1)


@pytest.fixture(scope="module", params=["", "Z", "T"], ids=["plane", "stack", "movie"])
def axis(request):
    return request.param


@pytest.fixture(scope="module")
def in_place(axis, tmp_path_factory):
    return run(tmp_path_factory.mktemp("in_place"), axis)


@pytest.fixture(scope="module")
def shifted(axis, tmp_path_factory):
    return run(tmp_path_factory.mktemp("shifted"), axis, SHIFTS)


def expect_places(axis, offset=(0, 0), centres=CENTRES):
    frames = range(3 if axis == "T" else 1)
    return np.vstack([centres + offset + np.multiply(STEP, frame) for frame in frames])


def list_places(spots, axes="yx"):
    return spots.sort_values(["field", "cell"])[list(axes)].to_numpy()


def test_cells_lie_on_the_signal(axis, shifted):
    cells = shifted.cells()
    assert set(cells["reason"]) == {""}
    centres = np.vstack([np.argwhere(np.isin(MASK, (1, 5))).mean(axis=0), CENTRES[1:]])
    assert list_places(cells) == pytest.approx(expect_places(axis, centres=centres), abs=0.01)
    if axis == "Z":
        assert list(cells["plane"]) == [2, 2, 2, 6]


@pytest.mark.parametrize(("marker", "offset"), [(None, SPOT), ("marker", MARKER_SPOT)])
def test_spots_lie_on_the_signal(axis, shifted, marker, offset):
    spots = shifted.spots.table(marker=marker).query("size < 5")
    assert list_places(spots) == pytest.approx(expect_places(axis, offset), abs=0.3)
    if axis == "Z":
        assert list_places(spots, "z").ravel() == pytest.approx([1, 1, 1, 5], abs=0.3)


def list_measures(project):
    """Give what is measured in natural units, of the signal and of the marker."""
    sets = project.store.require_recipe().features.sets[1:]
    columns = ["area", "bud_share", "brightness", *(name for one in sets for name in one.columns)]
    return project.cells()[columns]


def test_shifted_channels_give_the_same_measures(in_place, shifted):
    pd.testing.assert_frame_equal(*map(list_measures, (shifted, in_place)), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("key", ["signal", "marker", "nucleus"])
def test_shifted_channels_lose_the_same_background(in_place, shifted, key):
    first, second = (
        project.view_field(project.fields()["field"][0]).prepared.align(key)[MASK > 0]
        for project in (in_place, shifted)
    )
    assert np.abs(first - second).mean() < 2


@pytest.mark.parametrize("axis", ["T"], indirect=True)
def test_tracks_lie_on_the_signal(shifted):
    tracks = shifted.movies.tracks().query("body < 5").sort_values(["frame", "body"])
    assert tracks[["y", "x"]].to_numpy() == pytest.approx(expect_places("T"))
    assert list(tracks["track"]) == list(tracks["track"][:4]) * 3


def test_a_transposed_scene_gives_transposed_places(axis, shifted, tmp_path):
    transposed = run(tmp_path, axis, SHIFTS, is_transposed=True)
    assert list_places(transposed.cells(), "xy") == pytest.approx(list_places(shifted.cells()))
    for marker in (None, "marker"):
        one, other = (p.spots.table(marker=marker).query("size < 5") for p in (transposed, shifted))
        assert list_places(one, "xy") == pytest.approx(list_places(other), abs=0.05)
    pd.testing.assert_frame_equal(*map(list_measures, (transposed, shifted)), rtol=0.02, atol=0.02)


@pytest.mark.parametrize("axis", ["Z"], indirect=True)
def test_a_binned_and_shifted_stack_of_nuclei_gives_the_same_ratios(in_place, tmp_path):
    binned = run(tmp_path, "Z", SHIFTS, binned="nucleus").cells()["nuclear_ratio"]
    assert list(binned) == pytest.approx(list(in_place.cells()["nuclear_ratio"]), rel=0.05)


def test_corrections_and_exports_of_shifted_channels(tmp_path):
    project = run(tmp_path, shifts=SHIFTS)
    outlines = project.view_field("one").outlines
    # The second cell is redrawn smaller on its own channel, and the third is excluded.
    redrawn = np.where(MASK == 2, 2 * disc(CENTRES[1] + (1, -2), 12), MASK).astype(np.int32)
    drawn = np.roll(redrawn, np.negative(SHIFTS["cell"]), (0, 1))
    project.correct("one", replace(outlines, bodies=drawn, verdicts={3: False}))
    cells = project.cells().set_index("cell")
    assert list(cells["reason"] == "") == [True, True, False, True]
    assert list(cells.loc[2, ["y", "x", "area"]]) == [37, 98, (redrawn == 2).sum()]

    (y, x), (new_y, new_x) = CENTRES[3] + MARKER_SPOT, CENTRES[3] + (8, 3)
    project.spots.toggle("one", x=x, y=y, marker="marker")
    project.spots.toggle("one", x=new_x, y=new_y, marker="marker")
    project.export("spots", tmp_path / "spots.csv", marker="marker")
    spots = pd.read_csv(tmp_path / "spots.csv").query("cell == 4")
    assert list_places(spots) == pytest.approx(np.array([(new_y, new_x)]), abs=2)

    for part in ("masks", "rois"):
        project.export(part, tmp_path / part)
        (path,) = (tmp_path / part).iterdir()
        assert np.array_equal(read_mask(path, SHAPE) == 2, drawn == 2)


def test_a_correction_is_carried_along_with_the_cells(tmp_path):
    project = run(tmp_path, "T", SHIFTS)
    first, *_, last = project.fields()["field"]
    outlines = project.view_field(first).outlines
    smaller = np.roll(disc(CENTRES[1], 12), np.negative(SHIFTS["cell"]), (0, 1))
    bodies = np.where((outlines.bodies == 2) & ~smaller, 0, outlines.bodies)
    project.correct(first, replace(outlines, bodies=bodies))
    project.movies.carry_forward(project.movies.positions[0], 0, 2)
    assert np.array_equal(project.view_field(last).outlines.bodies > 0, film(bodies)[2] > 0)
