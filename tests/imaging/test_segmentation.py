import numpy as np
import pytest
from sklearn.metrics import rand_score

from napari_plast import PlastError, evaluate_masks, segment
from napari_plast.imaging.segmentation import registry
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import WEIGHTS, detect_bodies
from napari_plast.imaging.segmentation.network_input import normalise_contrast, rescale_image
from napari_plast.imaging.segmentation.network_output import paint_bodies
from napari_plast.io.images.masks import read_mask
from napari_plast.io.images.read import read_image
from napari_plast.settings import ReadSettings
from napari_plast.simulation.field import simulate_field
from napari_plast.simulation.geometry import Population, grow_colony
from napari_plast.simulation.optics import render_cell_channel


def f1(found, reference):
    return evaluate_masks([(found, reference)])["f1"][0]


def photograph(modality, diameter, cells=10):
    rng, side = np.random.default_rng(1), round(6 * diameter)
    colony = grow_colony((side, side), cells, Population(diameter), rng, diameter / 2)
    return render_cell_channel(colony, modality, rng) + rng.normal(
        0, 0.01, (side, side)
    ), colony.labels


@pytest.mark.parametrize(
    ("modality", "diameter"), [("dic", 12), ("brightfield", 45), ("phase", 120), ("stain", 24)]
)
def test_the_network_finds_the_diameter_and_the_cells(modality, diameter):
    image, truth = photograph(modality, diameter)
    found = segment(image)
    assert found.diameter == pytest.approx(diameter, rel=0.15)
    assert f1(found.bodies, truth) >= 0.85
    assert found.confidence.keys() == set(np.unique(found.bodies)) - {0}
    assert WEIGHTS.stat().st_size <= 2_000_000


@pytest.mark.parametrize("spread", [0, 0.2, 1, 50])
def test_noise_holds_no_cells(spread):
    found = segment(np.random.default_rng(0).normal(500, spread, (256, 256)).round())
    assert not found.bodies.any()
    assert "No cells were seen" in found.notes[0]


def test_tiles_leave_no_seams():
    field = simulate_field("ER", 0)
    image = normalise_contrast(rescale_image(field.images.cell, 30))
    whole, tiled = (
        paint_bodies(detect_bodies(image, tile), image.shape, field.bodies.shape).bodies
        for tile in (1024, 256)
    )
    assert evaluate_masks([(tiled, whole)], [0.9])["f1"][0] == 1


@pytest.mark.parametrize(
    ("segmenter", "least"), [("watershed", 0.65), ("graphical", 0.5), ("nuclei", 0.6)]
)
def test_the_segmenters_that_use_nuclei(segmenter, least):
    field = simulate_field("ER", 0)
    assert (
        f1(segment(field.images.cell, field.images.nucleus, segmenter, 30).bodies, field.bodies)
        > least
    )
    if segmenter != "nuclei":
        with pytest.raises(PlastError, match="needs a nucleus channel"):
            segment(field.images.cell, None, segmenter, 30)


def test_the_stain_segmenter():
    image, truth = photograph("stain", 40)
    assert f1(segment(image, segmenter="stain").bodies, truth) > 0.7


def halve(cell, nucleus, diameter):
    return Segmentation((cell > cell.mean()).astype(np.int32))


def test_another_package_can_add_a_segmenter(monkeypatch):
    entry = registry.EntryPoint("halves", f"{__name__}:halve", registry.ENTRY_POINT_GROUP)
    monkeypatch.setattr(registry, "_find_installed", lambda: {"halves": registry.Registered(entry)})
    assert np.array_equal(segment(np.eye(20), segmenter="halves", diameter=10).bodies, np.eye(20))
    with pytest.raises(PlastError, match="halves"):
        segment(np.eye(20), segmenter="unknown")


def test_evaluation_on_known_masks():
    reference = np.zeros((20, 30), np.int32)
    reference[2:12, 2:12], reference[14:18, 20:24] = 5, 70_000
    found = np.roll(reference == 5, 2, axis=1).astype(np.int32)
    loose, strict = evaluate_masks([(found, reference)]).to_dict("records")
    assert (loose["precision"], loose["recall"], strict["f1"]) == (1, 0.5, 0)
    assert loose["rand_error"] == pytest.approx(1 - rand_score(reference.ravel(), found.ravel()))
    assert loose["boundary_error"] == pytest.approx((6 + 16 + 14) / 36)


def test_real_images(real_data):
    dic = read_image(real_data / "dic-mito/alpha_WT_control_DIC_02.tif", ReadSettings())
    assert (
        f1(
            segment(dic).bodies,
            read_mask(real_data / "dic-mito/alpha_WT_control_02_MODEL_labels.tif"),
        )
        >= 0.93
    )
