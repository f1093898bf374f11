"""The fast geometry against scipy's and numpy's own, on ragged random shapes."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy import ndimage

from napari_plast.features import objects as geometry
from napari_plast.features.patches import cut_patches
from napari_plast.imaging.averaging import average_areas, average_windows
from napari_plast.imaging.cells import Cells, Region
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import blur, find_cores, label_filled, move, shrink
from napari_plast.imaging.missed import count_missed
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.scale import measure_typical_width
from napari_plast.imaging.steps import prepare_field
from napari_plast.model import FieldImages
from napari_plast.quantiles import interpolate_quantile
from napari_plast.settings import Settings

EIGHT = np.ones((3, 3))


@pytest.fixture(params=range(12))
def rng(request):
    return np.random.default_rng(request.param)


def scatter_labels(rng):
    ids = np.array([0, 0, 3, 7, 2**30], np.int32)
    coarse = rng.choice(ids, rng.integers(1, 9, 2))
    return coarse.repeat(2, 0).repeat(3, 1) * (rng.random(np.multiply(coarse.shape, (2, 3))) < 0.8)


def test_objects_are_measured_as_one_by_one(rng):
    labels = scatter_labels(rng)
    image = rng.random(labels.shape, np.float32)
    objects = Objects(labels)
    assert objects.ids.tolist() == sorted(set(labels.ravel().tolist()) - {0})
    assert np.array_equal(objects.paint(objects.ids), labels)
    values = objects.pick(image)
    for at, id_ in enumerate(objects.ids):
        own = labels == id_
        y, x = own.nonzero()
        assert [side[at] for side in objects.boxes] == [y.min(), x.min(), y.max() + 1, x.max() + 1]
        assert [total[at] for total in objects.sum_coordinates()] == [y.sum(), x.sum()]
        assert objects.count_pieces()[at] == ndimage.label(own, EIGHT)[1]
        assert objects.touch_edge()[at] == (own.sum() > own[1:-1, 1:-1].sum())
        assert objects.mean(values)[at] == pytest.approx(image[own].mean())
        assert objects.find_maximum(values)[at] == image[own].max()
        median = np.quantile(image[own], 0.5, method="lower")
        assert objects.find_quantiles(values, 0.1, 0.5)[1][at] == median


@pytest.mark.parametrize("shape", [(4, 5), (0, 5), (4, 0)])
def test_an_empty_image_has_no_objects(shape):
    objects = Objects(np.zeros(shape, np.int32))
    assert objects.area.size == objects.pixels.size == objects.touch_edge().size == 0


@pytest.mark.parametrize("count", [0, 5, 300])
def test_closeups_are_filtered_as_the_whole_image_is(rng, count):
    labels = np.zeros((90, 110), np.int32)
    corners = [(0, 0), (84, 105), (40, 1), *rng.integers(0, labels.shape, (count, 2))][:count]
    for label, (y, x) in enumerate(corners, 1):
        labels[y : y + rng.integers(1, 14), x : x + rng.integers(1, 14)] = label
    image, objects = rng.random(labels.shape, np.float32), Objects(labels)
    around = Closeups(objects, 3)
    assert (around.cut(image).size < image.size) == (count == 5)
    assert np.allclose(around.pick(blur(around.cut(image), 1.2)), objects.pick(blur(image, 1.2)))
    cores = around.pick(find_cores(around.cut(labels), 3))
    assert np.array_equal(cores, objects.pick(find_cores(labels, 3)))


def test_filled_pieces_are_those_that_scipy_finds(rng):
    mask = rng.random((30, 40)) < rng.uniform(0.2, 0.6)
    pieces = Objects(ndimage.label(ndimage.binary_fill_holes(mask), EIGHT)[0])
    assert np.array_equal(label_filled(mask, 4), pieces.keep(pieces.area >= 4))


def test_objects_do_not_touch_around_the_images_edge():
    labels = np.zeros((6, 9), np.int32)
    labels[:, :2], labels[:3, 7:], labels[3:, 7:] = 1, 2, 3
    one, other, _ = Objects(labels).find_contacts(1)
    assert (one.tolist(), other.tolist()) == ([1, 2], [2, 1])


def test_a_masks_objects_are_those_that_scipy_finds(rng):
    mask = np.pad(rng.random(rng.integers(1, 30, 2)) < rng.uniform(0.2, 0.7), 1)
    weights = rng.random(mask.shape)
    labels, count = ndimage.label(mask, EIGHT)
    table = geometry.measure_objects(geometry.find_runs(mask), weights)
    assert len(table) == count + 1
    for label in range(1, count + 1):
        y, x = np.nonzero(labels == label)
        own, spread = weights[y, x], np.cov(y, x, ddof=0)
        weighted = [own.sum(), np.average(y, weights=own), np.average(x, weights=own)]
        expected = [len(y), y.mean(), x.mean(), *np.diag(spread), spread[0, 1], *weighted]
        assert table[label] == pytest.approx(expected, abs=1e-9)


def test_distances_in_a_patch_are_exact(rng):
    labels = (rng.random(rng.integers(20, 50, 2)) < 0.99).astype(np.int32)
    regions = np.where(rng.random(labels.shape) < 0.01, Region.NUCLEUS, Region.INNER)
    regions[5:15, 5:12] = Region.NUCLEUS
    table = SimpleNamespace(kept=np.array([1]))
    cells = Cells(
        labels.astype(np.float32), None, labels, labels, regions, table, 30, Objects(labels)
    )
    patches = cut_patches([cells], denoise=False)
    planes = patches.mask, patches.regions == Region.NUCLEUS, patches.depth, patches.from_nucleus
    (mask,), (nucleus,), (depth,), (from_nucleus,) = map(patches.split, planes)
    measure = ndimage.distance_transform_edt
    assert np.allclose(depth, measure(mask))
    assert np.allclose(
        from_nucleus, np.where(nucleus, 0.5 - measure(nucleus), measure(~nucleus) - 0.5)
    )


def test_moving_shrinking_and_quantiles_agree_with_the_libraries(rng):
    image = rng.random((12, 24), np.float32)
    shift, factor, share = rng.integers(-14, 15, 2), int(rng.choice([2, 3, 4, 6])), rng.random()
    assert np.array_equal(
        move(image, tuple(shift), 1), ndimage.shift(image, shift, order=0, cval=1)
    )
    blocks = image.reshape(12 // factor, factor, -1, factor).mean(axis=(1, 3))
    assert np.allclose(shrink(image, factor), blocks)
    assert np.allclose(interpolate_quantile(image, share), np.quantile(image, share, axis=1))


def test_a_contact_is_as_long_in_a_column_as_in_a_row():
    row = np.array([[1, 1, 2, 2]], np.int32)
    assert [Objects(one).find_contacts(1)[2].tolist() for one in (row, row.T)] == [[1, 1]] * 2


@pytest.mark.parametrize("shape", [(1, 50), (3, 3), (200, 15)])
def test_no_cell_is_missed_in_an_image_narrower_than_a_cell(shape):
    image = np.random.default_rng(0).poisson(300, shape).astype(np.float32)
    field = prepare_field(FieldImages.of(image, image), Settings(), 30, Shifts())
    assert count_missed(field, np.zeros(shape, np.int32), None) == 0


@pytest.mark.parametrize("zoom", [0.11, 0.5, 0.625, 0.83, 0.9])
@pytest.mark.parametrize("shape", [(9, 5), (64, 64), (101, 335)])
def test_areas_are_averaged_as_by_opencv(shape, zoom):
    image = np.random.default_rng(0).random(shape, np.float32)
    theirs = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    np.testing.assert_allclose(average_areas(image, (zoom, zoom)), theirs, atol=1e-5)


def test_a_zoom_too_slight_to_change_the_size_still_moves_the_pixels():
    ramp = np.tile(np.arange(335, dtype=np.float32), (2, 1))
    middles = (np.arange(334) + 0.5) / 0.999 - 0.5
    np.testing.assert_allclose(average_areas(ramp, (0.999, 0.999))[0, :-1], middles, atol=1e-3)


@pytest.mark.parametrize("zoom", [(0.93, 0.93), (0.3, 0.7)])
def test_windows_are_those_of_the_whole_image_with_its_edge_repeated(zoom):
    image = np.random.default_rng(0).random((90, 70), np.float32)
    padded = np.pad(average_areas(image, zoom), 99, mode="edge")
    corners = np.array([(-5, 3), (4, -30), (7, 9), (20, 45), (80, 60)])
    expected = [padded[99 + y :, 99 + x :][:12, :16] for y, x in corners]
    np.testing.assert_array_equal(average_windows(image, zoom, corners, (12, 16)), expected)


def test_cells_that_the_edge_cuts_give_the_typical_width_only_if_there_are_no_others():
    y, x = np.indices((70, 200))
    halves = np.where(np.hypot(y, x % 40 - 20) < 15, x // 40 + 1, 0).astype(np.int32)
    whole = 6 * (np.hypot(y - 45, x - 100) < 15).astype(np.int32)
    assert measure_typical_width([halves + whole]) == pytest.approx(30, rel=0.02)
    assert measure_typical_width([halves + whole], fewest=2) is None
    assert measure_typical_width([halves]) == pytest.approx(30 / np.sqrt(2), rel=0.02)
