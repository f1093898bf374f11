from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile
from scipy import ndimage, spatial, special

from napari_plast.features.cell_spots import Leak
from napari_plast.features.markers import measure_marker
from napari_plast.imaging import steps
from napari_plast.imaging.defects import clean_field, clean_plane
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.imaging.saturation import find_saturated
from napari_plast.io.images.read import read_field
from napari_plast.model import Channel, Field, FieldImages, Role, Source
from napari_plast.settings import Settings

SIDE, SETTINGS = 256, Settings()
Y, X = np.mgrid[:SIDE, :SIDE]
CENTRES = [(y, x) for y in range(28, SIDE, 50) for x in range(28, SIDE, 50)]


def draw_discs(centres, radius=15):
    labels = np.zeros((SIDE, SIDE), np.int32)
    for label, (y, x) in enumerate(centres, 1):
        labels[np.hypot(Y - y, X - x) < radius] = label
    return labels


def shoot(light, seed=0, medium=100):
    rng = np.random.default_rng(seed)
    return (rng.poisson(light + medium) + rng.normal(400, 2, light.shape).round()).astype("f4")


CELLS = draw_discs(CENTRES)
LIGHT = ndimage.gaussian_filter(100.0 * (CELLS > 0) + 200.0 * (draw_discs(CENTRES, 6) > 0), 1)
SIGNAL = shoot(LIGHT)


def measure(images, shifts=None):
    prepared = steps.prepare_field(images, SETTINGS, 30, shifts or Shifts())
    outlines = steps.outline_field(prepared, SETTINGS)
    prepared = steps.refine_field(prepared, outlines, SETTINGS)
    return prepared, steps.find_cells(prepared, outlines, SETTINGS).table


def turn(degrees):
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1)
    return cv2.warpAffine(np.ones((SIDE, SIDE), np.float32), matrix, (SIDE, SIDE))


# How much of each pixel is data.
SHAPES = {
    "one line": Y > 0,
    "two sides": (Y > 15) & (X < SIDE - 3),
    "frame": np.pad(np.ones((SIDE - 40,) * 2), 20),
    "half": X > 140,
    "turned a little": turn(2),
    "turned": turn(30),
    "blended": np.clip(Y - 13.6, 0, 1),
    "missing tile": ~((abs(Y - 128) < 40) & (abs(X - 128) < 40)),
    "seams": (abs(Y - 130) > 2) & (abs(X - 103) > 1),
    "staircase": (Y > X // 86 * 7 + 4),
    "field stop": np.hypot(Y - 128, X - 128) < 140,
    "warped": 12 + 8 * np.sin(X / 50) < Y,
}


@pytest.mark.parametrize("value", [0, 499, 65535])
@pytest.mark.parametrize("shape", SHAPES)
def test_fill_changes_no_cell_that_is_kept_and_drops_those_that_touch_it(shape, value):
    data = SHAPES[shape].astype(np.float32)
    _, plain = measure(FieldImages.of(SIGNAL, mask=CELLS))
    _, table = measure(FieldImages.of(SIGNAL * data + value * (1 - data), mask=CELLS))
    kept = table.reason == ""
    assert not set(table.kept) & set(CELLS[data < 1])
    assert set(table.cell[~kept]) <= set(CELLS[ndimage.binary_dilation(data < 1, iterations=7)])
    assert table.brightness[kept] == pytest.approx(plain.brightness[kept], rel=0.02)
    assert table.noise[0] == pytest.approx(plain.noise[0], rel=0.05)


def test_a_shift_by_a_fraction_of_a_pixel_leaves_a_rim_that_is_no_background():
    shifted = SIGNAL.copy()
    shifted[0], shifted[:, -1] = 0.4 * shifted[0], 0.7 * shifted[:, -1]
    prepared, table = measure(FieldImages.of(shifted, mask=CELLS))
    assert prepared.gaps[0].all()
    assert prepared.gaps[:, -1].all()
    assert prepared.gaps.mean() < 0.03
    plain = measure(FieldImages.of(SIGNAL, mask=CELLS))[1]
    assert table.brightness == pytest.approx(plain.brightness, rel=0.01)


def test_the_fill_of_a_shifted_channel_moves_with_it_and_a_marker_drops_no_cell():
    filled = np.where(Y < 6, 0, SIGNAL)
    images = FieldImages.of(SIGNAL, nucleus=filled, mask=CELLS)
    assert "at the edge" not in measure(images)[1].reason
    assert list(measure(images, Shifts(nucleus=(8, 0)))[1].reason).count("at the edge") == 5
    images = FieldImages.of(SIGNAL, mask=CELLS).with_planes(marker=np.where(Y < 30, 0, SIGNAL))
    prepared, table = measure(images, Shifts(markers=(("marker", (0, 3)),)))
    assert len(table.kept) == len(CENTRES)
    assert prepared.find_gaps("marker")[:30].all()
    assert prepared.find_gaps("marker")[:, :3].all()
    cells = steps.find_cells(prepared, Outlines(CELLS), SETTINGS)
    values = measure_marker(prepared, cells, "marker", SETTINGS.spots, Leak("signal", 0, 0))
    assert list(np.isnan(values).all(axis=1)) == [True] * 5 + [False] * 20
    below = (CELLS > 5)[:, :-3]
    marker = prepared.align("marker")[:, 3:]
    assert marker[below].mean() == pytest.approx(LIGHT[:, :-3][below].mean(), rel=0.02)


def read_floats(folder, signal):
    tifffile.imwrite(folder / "a.tif", signal)
    field = Field("a", "a", (Channel(Role.SIGNAL, Source(folder / "a.tif")),))
    return replace(read_field(field, SETTINGS.read), mask=CELLS)


def test_a_hole_of_nan_is_edge_but_lone_nan_and_a_thresholded_background_are_not(tmp_path):
    holed = np.where(np.hypot(Y - 78, X - 90) < 9, np.nan, SIGNAL)
    holed[::37, ::41] = np.nan
    table = measure(read_floats(tmp_path, holed))[1]
    assert list(table.cell[table.reason != ""]) == [7]
    table = measure(read_floats(tmp_path, np.where(CELLS > 0, SIGNAL, np.nan)))[1]
    assert len(table.kept) == len(CENTRES)
    assert table.brightness == pytest.approx(SIGNAL[CELLS > 0].mean(), rel=0.02)


NOT_DEFECTS = {
    "cut out": SIGNAL * (CELLS > 0),
    "one cut out": SIGNAL * (np.hypot((Y - 128) / 0.8, X - 128) < 125),
    "clipped in the noise": np.maximum(SIGNAL - 505, 0),
    "clipped above it": np.maximum(SIGNAL - 560, 0),
    "clipped by shading": np.maximum(SIGNAL - 560 + X / 2, 0),
    "saturated": np.minimum(shoot(LIGHT + 900.0 / (1 + np.exp((X - 40) / 6))), 1000),
    "few grey levels": np.rint(SIGNAL / 40),
    "photons": np.random.default_rng(0).poisson(0.003 + LIGHT / 300) * 40.0,
    "multiplied photons": np.random.default_rng(0).gamma(
        np.random.default_rng(1).poisson(0.03 + LIGHT / 100), 40
    ),
    "drawn": 100.0 + 300 * ((abs(Y - 128) < 100) & (abs(X - 128) < 100)),
}


@pytest.mark.parametrize("name", NOT_DEFECTS)
def test_what_only_looks_like_a_defect_is_left_alone(name):
    image = NOT_DEFECTS[name].astype(np.float32)
    clean = clean_field(FieldImages.of(image))
    assert not clean.gaps
    assert np.array_equal(clean.signal, image)


@pytest.mark.parametrize("height", [-500, 250, 30_000])
@pytest.mark.parametrize("clump", [(1, 1), (1, 2), (2, 2), (4, 1)])
def test_hot_and_dead_pixels_and_cosmic_rays_are_mended(clump, height):
    if clump != (1, 1) and height == 250:
        height = 1000
    spoilt = SIGNAL.copy()
    first = 0 if clump == (1, 1) else 3
    for y in range(first, SIDE - first, 23):
        for x in range(first, SIDE - first, 31):
            spoilt[y : y + clump[0], x : x + clump[1]] += height
    is_bad, mended = spoilt != SIGNAL, clean_plane(spoilt)
    # A weak clump on the steep edge of a nucleus cannot be told from it.
    assert np.mean(abs(mended - SIGNAL)[is_bad] < 100) > (0.95 if clump == (1, 1) else 0.85)
    assert np.array_equal(mended[~is_bad], SIGNAL[~is_bad])


@pytest.mark.parametrize("sigma", [0.55, 0.8, 1.5])
@pytest.mark.parametrize("peak", [400, 20_000])
def test_the_sharpest_foci_stay(sigma, peak):
    places = np.add(CENTRES, np.random.default_rng(0).uniform(-0.5, 0.5, (len(CENTRES), 2)))
    foci = sum(np.exp(-((Y - y) ** 2 + (X - x) ** 2) / (2 * sigma**2)) for y, x in places)
    image = shoot(100.0 * (CELLS > 0) + peak * foci)
    assert np.array_equal(clean_plane(image), image)


@pytest.mark.parametrize("sigma", [0.25, 0.35])
@pytest.mark.parametrize("photons", [400, 10_000])
def test_foci_narrower_than_a_pixel_stay_while_hot_pixels_beside_the_cells_go(sigma, photons):
    places = np.add(CENTRES, np.random.default_rng(0).uniform(-0.3, 0.3, (len(CENTRES), 2)))
    shares = np.diff(special.ndtr((np.arange(SIDE + 1) - 0.5 - places[..., None]) / sigma))
    foci = shares[:, 0].T @ shares[:, 1]
    image = shoot(60.0 * (draw_discs(CENTRES, 8) > 0) + photons * foci)
    spoilt = image.copy()
    spoilt[53::100, 53::100] += 2000
    assert np.abs(clean_plane(spoilt) - image).max() < 60


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("photons", [400, 10_000])
def test_one_or_two_narrow_foci_stay(count, photons):
    places = np.add(CENTRES[:count], 0.1)
    shares = np.diff(special.ndtr((np.arange(SIDE + 1) - 0.5 - places[..., None]) / 0.27))
    image = shoot(60.0 * (CELLS > 0) + photons * shares[:, 0].T @ shares[:, 1])
    assert np.array_equal(clean_plane(image), image)


def test_one_cosmic_ray_in_a_cell_is_no_focus():
    spoilt = SIGNAL.copy()
    spoilt[78, 88] += 5000
    assert np.abs(clean_plane(spoilt) - SIGNAL).max() < 60


def test_the_haze_of_a_colony_is_not_background():
    grid = [(128 + 28 * j, 128 + 32 * (i + j % 2 / 2)) for i in range(-3, 4) for j in range(-3, 4)]
    labels = draw_discs([at for at in grid if np.hypot(*np.subtract(at, 128)) < 85])
    light = sum(ndimage.gaussian_filter(150.0 * (labels > 0), sigma) for sigma in (1, 5))
    shading = 300 - ((Y - 128) ** 2 + (X - 100) ** 2) / 400
    table = measure(FieldImages.of(shoot(light, medium=shading), mask=labels))[1]
    truth = ndimage.mean(light, labels, table.cell)
    assert table.brightness == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize("every", [2, 6])
def test_cells_that_have_no_outline_are_not_background(every):
    labels = draw_discs([(y, x) for y in range(16, SIDE, 35) for x in range(16, SIDE, 35)])
    light = ndimage.gaussian_filter(100.0 * (labels > 0), 1)
    table = measure(FieldImages.of(shoot(light), mask=labels * (labels % every > 0)))[1]
    assert table.brightness == pytest.approx(ndimage.mean(light, labels, table.cell), rel=0.04)


def draw_monolayer(pitch, radius):
    steps = np.arange(-1, SIDE // pitch + 3)
    centres = np.array([(0.866 * j, i + j % 2 / 2) for j in steps for i in steps]) * pitch
    centres += np.random.default_rng(0).normal(0, pitch / 20, centres.shape)
    distance, nearest = spatial.KDTree(centres).query(np.dstack([Y, X]))
    return np.where(distance < radius, nearest + 1, 0).astype(np.int32)


@pytest.mark.parametrize("photons", [8, 15, 100])
@pytest.mark.parametrize("every", [12, 1000])
def test_a_dim_monolayer_keeps_its_light(photons, every):
    labels = draw_monolayer(33, 15)
    light = ndimage.gaussian_filter(float(photons) * (labels > 0), 1)
    image = shoot(light, medium=130 - ((Y - 100) ** 2 + (X - 150) ** 2) / 1500)
    prepared, _ = measure(FieldImages.of(image, mask=labels * (labels % every > 0)))
    above = image - prepared.backgrounds["signal"].level
    assert above[labels > 0].mean() == pytest.approx(light[labels > 0].mean(), rel=0.12)


@pytest.mark.parametrize("value", [0, np.nan])
def test_the_spaces_in_a_monolayer_that_was_cut_out_are_no_fill(tmp_path, value):
    is_cell = (draw_monolayer(30, 16) > 0) & (np.hypot(Y - 200, X - 200) < 200)
    images = read_floats(tmp_path, np.where(is_cell, shoot(100.0 * is_cell), value))
    assert not clean_field(replace(images, mask=None)).gaps


def test_saturated_pixels_that_were_left_out_are_no_background(tmp_path):
    images = read_floats(tmp_path, np.where(draw_discs(CENTRES, 6) > 0, np.nan, SIGNAL))
    assert clean_field(replace(images, mask=None)).gaps


CLIPPED = np.minimum(shoot(LIGHT * np.where(CELLS % 2, 30, 8)), 4095)
SHADING = (1 + ((Y - 128) ** 2 + (X - 128) ** 2) / 80_000).astype(np.float32)
PROCESSED = {
    "as it is": lambda image: image,
    "flat-fielded": lambda image: np.rint((image - 400) * SHADING),
    "rescaled": lambda image: image / 4095,
    "shifted": lambda image: ndimage.shift(image, (0.3, 0.4), mode="reflect"),
    "with a burnt-in mark": lambda image: np.where((Y < 4) & (X < 4), 65535, image),
}


@pytest.mark.parametrize("name", PROCESSED)
def test_saturation_is_recognised_after_processing(name):
    cells = Objects(CELLS)
    share = cells.mean(find_saturated(PROCESSED[name](CLIPPED), cells))
    assert list(share > 0.05) == list(cells.ids % 2 == 1)
    for unclipped in (shoot(LIGHT * 30), ndimage.median_filter(SIGNAL, 3), SIGNAL * (CELLS > 0)):
        assert cells.mean(find_saturated(PROCESSED[name](unclipped), cells)).max() < 0.02
