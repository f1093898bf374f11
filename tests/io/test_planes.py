"""From planes as they were saved to one image for each channel."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_plast import PlastError
from napari_plast.io.images import focus, planes
from napari_plast.io.images.read import read_field, read_image
from napari_plast.io.images.stack import (
    Stack,
    fill_spacing,
    make_spacing,
    order_tiles,
    to_microns,
    to_seconds,
)
from napari_plast.model import Channel, Field, Role, Source, Spacing
from napari_plast.settings import ReadSettings

NAME = Path("a.tif")


def save(path, numbers, side=8):
    stack = np.multiply.outer(numbers, np.ones((side, side))).astype(np.float32)
    tifffile.imwrite(path, stack, imagej=True, metadata={"axes": "ZYX"[3 - stack.ndim :]})
    return Source(path)


def make_field(spacing=None, **sources):
    channels = tuple(Channel(Role(role), source) for role, source in sources.items())
    return Field("a", "A", channels, spacing=spacing or Spacing())


def make_volume(sharpest, count=5, seed=0):
    """Dots that blur with the distance from one plane, which counts from 1."""
    rng = np.random.default_rng(seed)
    dots = 3000.0 * (rng.random((96, 96)) < 0.02)
    blurred = {
        n: ndimage.gaussian_filter(dots, 1.2 + abs(n - sharpest)) for n in range(1, count + 1)
    }
    return {n: (100 + p + rng.normal(0, 1, p.shape)).astype("f4").copy for n, p in blurred.items()}


def test_a_gap_takes_its_neighbours_mean_and_deep_inside_the_median():
    image = np.full((12, 12), 7, np.float32)
    image[1:4, 1:4] = [[10, 20, 30], [40, np.inf, 60], [70, 80, 170]]
    image[6:11, 6:11] = np.nan
    filled = planes.fill_gaps(image, NAME, notes := [])
    assert filled[[2, 6, 8], [2, 6, 8]] == pytest.approx([60, 7, 7])
    assert (filled == image)[np.isfinite(image)].all()
    assert len(notes) == 1
    with pytest.raises(PlastError, match="only NaN"):
        planes.fill_gaps(image[6:11, 6:11], NAME, [])


@pytest.mark.parametrize(
    ("binned", "fits"),
    [((20, 30), True), ((13, 20), True), ((20, 31), False), ((20, 20), False), ((40, 59), False)],
)
def test_a_binned_channel_must_show_the_same_area(binned, fits):
    image = np.ones(binned, np.float32)
    if fits:
        assert planes.undo_binning(image, (40, 60), NAME).shape == (40, 60)
    else:
        with pytest.raises(PlastError, match="same area"):
            planes.undo_binning(image, (40, 60), NAME)


def test_a_tinted_image_gives_its_strongest_colour_and_alpha_is_none():
    grey, other = np.random.default_rng(0).uniform(0, 100, (2, 20, 20))
    tinted = np.dstack([0.2 * grey + 150, grey, 0.5 * grey, other])
    assert planes.drop_colour(tinted, None, NAME) == pytest.approx(grey)
    assert planes.drop_colour(tinted, 2, NAME) == pytest.approx(0.5 * grey)
    assert planes.drop_colour(np.dstack([grey, 2 * other]), None, NAME) == pytest.approx(grey)
    with pytest.raises(PlastError, match="no channel 4"):
        planes.drop_colour(tinted, 3, NAME)


@pytest.mark.parametrize(("z", "expected"), [("max", 9), ("mean", 5), (1, 2), (4, 4)])
def test_planes_that_were_not_taken_do_not_count(tmp_path, z, expected):
    field = make_field(signal=save(tmp_path / "a.tif", [2, 0, 9, 4]))
    assert (read_field(field, ReadSettings(z=z)).signal == expected).all()
    assert (read_image(field.signal.path, ReadSettings(z=z)) == expected).all()


def test_a_missing_plane_is_refused_unless_the_channel_has_only_one(tmp_path):
    signal, nucleus = save(tmp_path / "a.tif", [2, 0, 9]), save(tmp_path / "b.tif", [0, 6, 0])
    field = make_field(signal=signal, nucleus=nucleus)
    images = read_field(field, ReadSettings(z=3))
    assert (images.signal[0, 0], images.nucleus[0, 0]) == (9, 6)
    assert "one plane only" in images.notes[0]
    for z, why in [(2, "is missing"), (4, "has 3 planes")]:
        with pytest.raises(PlastError, match=why):
            read_field(field, ReadSettings(z=z))


@pytest.mark.parametrize("z", ["max", "mean"])
def test_transmitted_light_is_not_projected(tmp_path, z):
    stack = np.array([read() for read in make_volume(2).values()])
    tifffile.imwrite(tmp_path / "b.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    field = make_field(signal=save(tmp_path / "a.tif", [1, 3], 96), cell=Source(tmp_path / "b.tif"))
    assert (read_field(field, ReadSettings(z=z)).cell == stack[1]).all()


@pytest.mark.parametrize(("signal", "cell", "size"), [(4, 8, 0.1), (8, 4, 0.2)])
def test_the_pixels_of_an_enlarged_signal_are_smaller(tmp_path, signal, cell, size):
    sources = save(tmp_path / "a.tif", 1, signal), save(tmp_path / "b.tif", 2, cell)
    field = make_field(Spacing(0.2, 0.4, 0.5), signal=sources[0], cell=sources[1])
    images = read_field(field, ReadSettings())
    assert images.signal.shape == images.cell.shape == (8, 8)
    assert images.spacing == pytest.approx((size, 2 * size, 0.5))


def test_the_gaps_of_every_plane_are_known(tmp_path):
    stack = np.ones((2, 8, 8), np.float32)
    stack[0, 1, 2], stack[1, 5, 6] = np.nan, np.inf
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    images = read_field(make_field(signal=Source(tmp_path / "a.tif")), ReadSettings(z="mean"))
    assert np.argwhere(images.gaps["signal"]).tolist() == [[1, 2], [5, 6]]


def test_the_signal_outvotes_the_nucleus_and_a_marker_has_no_vote():
    signal, other = make_volume(2), make_volume(4, seed=1)
    chosen = focus.choose_focus({"signal": signal, "nucleus": other, "marker": other})
    assert chosen == {"signal": 2, "nucleus": 2, "marker": 2}
    blank = dict.fromkeys(signal, np.ones((96, 96), np.float32).copy)
    assert focus.choose_focus({"signal": blank, "nucleus": other})["signal"] == 4
    assert focus.choose_focus({"signal": blank, "marker": other})["signal"] == 3


def test_a_channel_of_another_stack_has_its_own_focus_and_one_with_gaps_the_nearest():
    signal, nucleus = make_volume(2), make_volume(4)
    shorter, sparse = make_volume(3, count=3), {n: nucleus[n] for n in (1, 4)}
    assert focus.choose_focus({"signal": signal, "nucleus": shorter}) == {"signal": 2, "nucleus": 3}
    assert focus.choose_focus({"signal": signal, "nucleus": sparse}) == {"signal": 2, "nucleus": 1}


def test_a_speck_counts_as_one_part_however_bright():
    detail = np.array([[1000.0] + [0] * 9, [0] + [1] * 9])
    assert focus.vote_parts(detail) == pytest.approx([1 / 9, 1])


def test_bleaching_is_undone_and_a_cosmic_ray_is_no_detail():
    true, sizes, calm = np.array([[1.0], [3], [4], [3], [1]]), np.array([600.0]), np.zeros(5)
    light = np.exp(-0.1 * np.arange(-2, 3))
    bleached = true * light[:, None] ** 2
    assert focus.weigh_detail(light, bleached, calm, sizes)[0] == pytest.approx(true)
    assert focus.weigh_detail(1 / light, true, calm, sizes)[0] == pytest.approx(true)
    struck = np.array([[500.0], [0], [4], [3], [1]])
    assert focus.weigh_detail(np.ones(5), struck, calm, sizes)[0].argmax() == 2
    noise = np.arange(1.0, 6)
    assert not focus.weigh_detail(np.ones(5), 1.1 * noise[:, None], noise, sizes)[0].any()


def test_lengths_and_times_in_any_unit():
    lengths = [(2e-7, "m"), (2e-4, "mm"), (200, "nm"), (-0.2, "Micron"), ("0.2", "um")]
    assert [to_microns(*length) for length in lengths] == [0.2] * 5
    assert to_microns(0.2, "inch") is to_microns(0) is to_microns(352.8) is None
    times = [(7.2e6, "ms"), (7200, "sec"), (120, "min"), (2, "h"), (2, "Hour")]
    assert [to_seconds(*time) for time in times] == [7200] * 5


def test_a_pixel_of_one_micron_is_unknown_and_an_index_goes_before_a_header():
    assert make_spacing(1, 1, 1) == Spacing()
    assert make_spacing(1, 1, 0.5) == Spacing(z=0.5)
    assert make_spacing(0.1, None, 1) == (0.1, 0.1, 1)
    assert make_spacing(100, 200, 300, unit="nm") == (0.1, 0.2, 0.3)
    assert fill_spacing(Spacing(0.1, 0.2), Spacing(3, 4, 5)) == (0.1, 0.2, 5)
    assert fill_spacing(Spacing(z=0.3), Spacing(3, 4, 5)) == (3, 4, 0.3)


def test_positions_keep_their_pixels_and_scenes_their_numbers():
    pixels = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)
    stacks = Stack("CPXY", pixels.shape, pixels.__getitem__).split_positions()
    assert np.array_equal([stack.take({"C": 1}) for stack in stacks], pixels[1].swapaxes(1, 2))
    assert order_tiles([["a1", "a2"], ["b1"], ["c1", "c2"]]) == ["a1", "b1", "c1", "a2", "c2"]
