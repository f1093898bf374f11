import zipfile

import numpy as np
import pytest
import roifile
import tifffile
from PIL import Image
from roifile import ImagejRoi, roiwrite

from napari_plast import PlastError
from napari_plast.io.images.masks import (
    holds_labels,
    is_exported_mask,
    read_mask,
    write_mask,
    write_rois,
)


@pytest.fixture
def labels():
    y, x = np.ogrid[:40, :60]
    return (3 * (np.hypot(y - 12, x - 14) < 9) + 200 * (np.hypot(y - 30, x - 52) < 11)).astype(
        np.int32
    )


def is_same_partition(first, second):
    pairs = np.unique(np.c_[first.ravel(), second.ravel()], axis=0)
    return len(pairs) == len(np.unique(first)) == len(np.unique(second)) and not pairs[0].any()


def test_palette_binary_colour_and_roi_masks(labels, tmp_path):
    palette = Image.fromarray(labels.astype(np.uint8)).convert("P")
    palette.putpalette(bytes([9, 9, 9]) * 256)
    palette.save(tmp_path / "palette.png")
    assert np.array_equal(read_mask(tmp_path / "palette.png"), labels)
    Image.fromarray(labels > 0).save(tmp_path / "binary.png")
    tifffile.imwrite(tmp_path / "inverted.tif", np.uint8(255) * (labels == 0))
    Image.fromarray(np.dstack([labels == 3, labels > 3, labels < 0]) * np.uint8(255)).save(
        tmp_path / "colour.png"
    )
    write_rois(labels, tmp_path / "RoiSet.zip")
    for name in ("binary.png", "inverted.tif", "colour.png", "RoiSet.zip"):
        assert is_same_partition(read_mask(tmp_path / name, labels.shape), labels), name


def test_more_cells_than_16_bits_hold_round_trip(tmp_path):
    many = np.arange(300 * 300, dtype=np.int32).reshape(300, 300)
    write_mask(many, tmp_path / "a.b.ome.tif")
    assert np.array_equal(read_mask(tmp_path / "a.b.ome.tif"), many)
    assert np.array_equal(tifffile.imread(tmp_path / "a.b.ome.tif"), many)


def test_what_is_no_mask_is_refused(labels, tmp_path):
    tifffile.imwrite(tmp_path / "image.tif", labels + 0.5)
    with pytest.raises(PlastError, match="not a mask"):
        read_mask(tmp_path / "image.tif")
    write_mask(labels, tmp_path / "mask.tif")
    with pytest.raises(PlastError, match="60 × 40 px"):
        read_mask(tmp_path / "mask.tif", (80, 120))


def test_only_our_own_unchanged_masks_are_replaced(labels, tmp_path):
    write_mask(labels, path := tmp_path / "mask.tif")
    write_mask(labels, path)
    with tifffile.TiffFile(path) as file:
        description = file.pages.first.description
    tifffile.imwrite(path, labels * 2, description=description, metadata=None)
    with pytest.raises(PlastError, match="changed since"):
        write_mask(labels, path)


@pytest.mark.parametrize("seed", range(4))
def test_rois_come_back_with_their_ids_holes_and_pieces(tmp_path, seed):
    labels = np.random.default_rng(seed).choice([0, 3, 90], (24, 30), p=[0.15, 0.7, 0.15])
    write_rois(labels, tmp_path / "RoiSet.zip")
    assert np.array_equal(read_mask(tmp_path / "RoiSet.zip", labels.shape), labels)


def test_points_and_lines_are_no_cells_and_erase_none(tmp_path):
    def draw(name, kind, left=2):
        roi = roifile.ImagejRoi.frompoints([[left, 2], [left + 4, 2], [left + 4, 6], [left, 6]])
        roi.name, roi.roitype = name, roifile.ROI_TYPE[kind]
        return roi

    marks = [draw("a", "POINT"), draw("b", "POLYLINE"), draw("c", "FREELINE")]
    cells = [draw("0004-0004", "POLYGON"), draw("7", "POLYGON", left=8)]
    roifile.roiwrite(tmp_path / "cells.zip", cells + marks)
    ids, areas = np.unique(read_mask(tmp_path / "cells.zip", (8, 14)), return_counts=True)
    assert (ids.tolist(), areas.tolist()) == ([0, 7, 8], [80, 16, 16])
    roifile.roiwrite(tmp_path / "marks.zip", marks)
    with pytest.raises(PlastError, match="only points or lines"):
        read_mask(tmp_path / "marks.zip", (8, 14))


@pytest.mark.parametrize(
    ("name", "area"),
    [
        ("composite-brush-donut", 18),
        ("composite-rect-in-rect", 2004),
        ("composite-oval-in-rect", 938),
        ("composite-two-ovals", 685),
        ("rectangle", 1548),
    ],
)
def test_rois_that_imagej_wrote(real_data, name, area):
    assert read_mask(real_data / f"microscope-files/rois/{name}.roi", (256, 256)).sum() == area


@pytest.mark.parametrize("name", ["NUP49_segm_GFP", "NUP49_labels_v2", "mask_NUP49"])
def test_the_pixels_tell_whether_a_masks_word_inside_a_name_is_meant(scope, labels, name):
    photons = np.random.default_rng(0).poisson(20, labels.shape).astype(np.uint16)
    tifffile.imwrite(scope.folder / "NUP49_GFP.tif", photons)
    tifffile.imwrite(scope.folder / f"{name}.tif", labels)
    (field,) = scope.find().fields
    assert field.sample.name == "NUP49"
    assert field.mask or "v2" in name

    (scope.folder / "NUP49_GFP.tif").replace(scope.folder / f"{name}.tif")
    (field,) = scope.find().fields
    assert field.signal.path.stem == name


def test_a_file_called_only_mask_belongs_to_a_folders_only_field(scope, labels):
    photons = np.random.default_rng(0).poisson(20, labels.shape).astype(np.uint16)
    tifffile.imwrite(scope.folder / "mask.tif", labels)
    tifffile.imwrite(scope.folder / "NUP49.tif", photons)
    assert [bool(field.mask) for field in scope.find().fields] == [True]
    tifffile.imwrite(scope.folder / "SEC7.tif", photons)
    assert [bool(field.mask) for field in scope.find().fields] == [False, False]


def test_an_oval_fills_its_box_and_no_more(tmp_path):
    oval = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.OVAL, top=2, bottom=9, left=5, right=17)
    oval.tofile(tmp_path / "oval.roi")
    y, x = np.indices((12, 20)) + 0.5
    inside = np.hypot((y - 5.5) / 3.5, (x - 11) / 6) < 1
    assert np.array_equal(read_mask(tmp_path / "oval.roi", inside.shape), inside)


def test_cells_of_a_binary_mask_that_touch_at_a_corner_stay_apart(tmp_path):
    labels = np.zeros((10, 10), np.int32)
    labels[1:5, 1:5], labels[5:9, 5:9] = 1, 2
    Image.fromarray(labels > 0).save(tmp_path / "binary.png")
    assert is_same_partition(read_mask(tmp_path / "binary.png"), labels)


@pytest.mark.parametrize("kind", ["RECT", "POLYGON", "FREEHAND", "TRACED"])
def test_a_roi_covers_the_pixels_within_its_corners_and_the_image(tmp_path, kind):
    roi = roifile.ImagejRoi.frompoints([[11, 2], [23, 2], [23, 7], [11, 7]])
    roi.roitype = roifile.ROI_TYPE[kind]
    if kind == "RECT":
        roi = roifile.ImagejRoi(roitype=roi.roitype, top=2, bottom=7, left=11, right=23)
    roi.tofile(tmp_path / "cell.roi")
    expected = np.zeros((12, 20))
    expected[2:7, 11:] = 1
    assert np.array_equal(read_mask(tmp_path / "cell.roi", expected.shape), expected)


@pytest.mark.parametrize("form", ["tif", "npz", "fortran.npz"])
def test_each_frame_of_a_movies_mask(labels, tmp_path, form):
    movie, path = np.stack([labels, labels[::-1] * 2, labels[:, ::-1] * 3]), tmp_path / f"a.{form}"
    if form == "tif":
        tifffile.imwrite(path, movie.astype(np.uint16), imagej=True, metadata={"axes": "TYX"})
    else:
        np.savez_compressed(path, movie if form == "npz" else np.asfortranarray(movie))
    assert np.array_equal([read_mask(path, labels.shape, frame) for frame in range(3)], movie)
    with pytest.raises(PlastError, match="several planes"):
        read_mask(path, labels.shape)


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["7", "0012-0034", "3", "7_1"], [7, 8, 3, 7]),
        (["1_1", "1_2", "2_1", "2_2"], [1, 2, 3, 4]),
    ],
)
def test_rois_keep_the_ids_they_are_named_by_and_no_two_cells_share_one(tmp_path, names, ids):
    square = np.array([[0, 0], [2, 0], [2, 2], [0, 2]])
    rois = [
        ImagejRoi.frompoints(square + np.array([3 * n, 0]), name=a) for n, a in enumerate(names)
    ]
    roiwrite(tmp_path / "a.zip", rois)
    assert (
        read_mask((tmp_path / "a.zip").rename(tmp_path / "b.ZIP"), (4, 12))[0, ::3].tolist() == ids
    )


def test_our_roi_set_is_the_users_once_a_roi_is_added(tmp_path):
    write_rois(np.eye(3, dtype=np.int32), path := tmp_path / "a.zip")
    assert is_exported_mask(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("new.roi", archive.read("1.roi"))
    assert not is_exported_mask(path)


def test_every_colour_is_a_cell_and_a_binary_mask_may_be_black_on_white(tmp_path):
    colours = np.array([[[0, 0, 0], [9, 0, 0], [0, 9, 0], [0, 0, 9], [9, 0, 0]]] * 2, np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", colours, photometric="rgb")
    ids = read_mask(tmp_path / "a.tif")[0]
    assert (ids[0], len(set(ids)), ids[1]) == (0, 4, ids[4])
    cells = np.zeros((8, 8), np.uint8)
    cells[:2, 1:3], cells[4:6, 4:7] = 1, 2
    for binary in (cells > 0, cells == 0):
        tifffile.imwrite(tmp_path / "a.tif", np.uint8(255) * binary)
        assert (read_mask(tmp_path / "a.tif") == cells).all()


def test_a_micrograph_with_black_or_flat_parts_holds_no_labels(tmp_path):
    noise = np.random.default_rng(0).integers(0, 50, (8, 8))
    flat = np.kron([[0, 1], [2, 3]], np.ones((4, 4)))
    for pixels, expected in [(flat, True), (np.eye(8), True), (flat + 1, False), (0 * flat, None)]:
        tifffile.imwrite(tmp_path / "a.tif", pixels.astype(np.uint8))
        assert holds_labels(tmp_path / "a.tif") is expected
    tifffile.imwrite(tmp_path / "a.tif", np.uint8(noise * (flat > 2)))
    assert holds_labels(tmp_path / "a.tif") is False
