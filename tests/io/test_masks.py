import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_plast import PlastError
from napari_plast.io.images.masks import read_mask, write_mask, write_rois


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
