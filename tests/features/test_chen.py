import mahotas
import numpy as np
import pytest
import pywt
from pytest import approx  # noqa: PT013

from napari_plast.features import chen_objects, chen_texture, columns
from napari_plast.features.chen import measure_foreground


@pytest.fixture(scope="module")
def image(make_cells):
    cells = make_cells("mitochondrion")
    return (cells.signal * (cells.labels == cells.table.kept[0])).astype(float)


def test_haralick_and_zernike_agree_with_mahotas(image):
    grey = np.rint(image * 127 / image.max()).astype(int)
    expected = mahotas.features.haralick(
        grey, ignore_zeros=True, return_mean=True, use_x_minus_y_variance=True
    )
    assert chen_texture.describe_haralick(image) == approx(expected)
    assert chen_texture.describe_zernike(image) == approx(
        mahotas.features.zernike_moments(image, 15, 12)
    )


def test_wavelets_agree_with_pywavelets(image):
    aligned = chen_texture.align(image)
    with pytest.warns(UserWarning, match="boundary effects"):
        levels = pywt.wavedec2(aligned, "db4", level=10)[1:]
    assert chen_texture.describe_wavelets(aligned) == approx(
        [np.linalg.norm(d) for level in levels for d in level]
    )
    assert chen_texture.align(np.rot90(image).copy()) == approx(aligned, abs=0.03 * image.max())


def test_gabor_finds_the_wavelength_and_direction_of_stripes():
    stripes = np.tile(1 + np.cos(2 * np.pi * np.arange(64) / 8), (64, 1))
    names = [name for name in columns.CHEN if name.startswith("gabor")]
    for pixels, angle in ((stripes, "000"), (stripes.T, "090")):
        assert names[chen_texture.describe_gabor(pixels).argmax()] == f"gabor_w08_a{angle}_mean"


def test_objects_of_known_shapes():
    image = np.zeros((20, 40))
    image[5:9, 5:9], image[6:8, 26:28] = 1, 4
    found = image > 0
    assert chen_objects.describe_objects(image, found) == approx([0, 2, 2, 10, 36, 4, 10, 0, 1])
    dna = np.pad(np.ones((4, 4)), ((5, 11), (5, 31)))
    assert chen_objects.describe_dna(image, found, dna) == approx(
        [10, 100, 0, 10, 12 / 20, 12 / 20]
    )
    square = image == 1
    assert chen_objects.describe_hull(square) == approx([1, 4 / np.pi, 0], abs=1e-6)
    edge_share, _, _, lead, asymmetry = chen_objects.describe_edges(square * 1.0, square)
    assert (edge_share > 0.5, lead, asymmetry) == (True, 1, 0)
    line = np.pad(np.ones((1, 9)), 3)
    assert chen_objects.describe_skeletons(line, line > 0) == approx([9, 1, 1, 1, 0])


def test_field_features_follow_the_pattern_more_than_the_size_or_the_number_of_cells(make_cells):
    rows = []
    for pattern in ("nucleus", "ER", "mitochondrion"):
        signals = [make_cells(pattern, seed).signal for seed in range(3)]
        variants = signals[0], np.pad(signals[1], 200), np.hstack([signals[2], signals[1]])
        rows += [measure_foreground(signal, 30, True)[0] for signal in variants]
    rows = (rows - np.mean(rows, axis=0)) / np.std(rows, axis=0)
    distances = np.linalg.norm(rows[:, None] - rows, axis=2)
    assert (distances.argsort(axis=1)[:, :3] // 3 == np.arange(9)[:, None] // 3).all()
    assert len(measure_foreground(np.zeros((50, 50), np.float32), 30, True)) == 0
