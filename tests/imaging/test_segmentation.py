import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import rand_score

from napari_plast import PlastError, evaluate_masks, segment
from napari_plast.imaging import steps
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.imaging.segmentation import registry
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network, detect_bodies, outline_bodies
from napari_plast.imaging.segmentation.network_input import normalise_contrast, rescale_image
from napari_plast.imaging.segmentation.network_output import FoundBody, paint_bodies
from napari_plast.imaging.segmentation.nuclei import (
    estimate_diameter_from_nuclei,
    segment_with_nuclei,
)
from napari_plast.io.images.masks import read_mask
from napari_plast.io.images.read import read_image
from napari_plast.model import FieldImages
from napari_plast.settings import ReadSettings, Settings
from napari_plast.settings.imaging import BUILT_IN_SEGMENTERS
from napari_plast.simulation import optics
from napari_plast.simulation.field import FieldDesign, Offsets, simulate_field
from napari_plast.simulation.geometry import (
    Body,
    Population,
    find_window,
    grow_colony,
    press_together,
)
from training.contrast import render_brightfield, render_phase_contrast


def render_cell_channel(colony, modality, rng):
    pixel = optics.CELL_DIAMETER_UM / colony.diameter
    if modality == "dic":
        return optics.render_cell_channel(colony, rng)
    if modality == "stain":
        contents = optics.Contents(wall=0, vacuole=-0.9, granules=0)
        stain = optics.compute_density(colony, contents, rng)
        return optics.render_fluorescence(stain, 0.16 / pixel, haze=0.15)
    wave = optics.transmit(1.7 * optics.compute_density(colony, optics.Contents(), rng))
    if modality == "phase":
        return render_phase_contrast(wave, optics.Microscope(pixel, aperture=0.9, directions=4))
    return render_brightfield(wave, optics.Microscope(pixel, defocus_um=-1.0))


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
    assert found.organism == "budding-yeast"


def test_a_body_is_a_smudge_if_it_is_both_uncertain_and_faint(monkeypatch):
    kinds = [(0.95, 1), (0.95, 1), (0.6, 0.5), (0.95, 0.1), (0.6, 0.1), (0.85, 0.1)]
    disc = np.hypot(*np.indices((32, 32)) - 15.5) < 12
    image = np.hstack([1 + contrast * disc for _, contrast in kinds]).astype(np.float32)
    patch = np.where(disc, 3, -3).astype(np.float32)
    bodies = [
        FoundBody((0, 32 * n), patch, (16, 32 * n + 16), disc.sum(), confidence, np.zeros(3))
        for n, (confidence, _) in enumerate(kinds)
    ]
    monkeypatch.setattr(f"{outline_bodies.__module__}.detect_bodies", lambda *_: bodies)
    assert list(outline_bodies(image, 24).bodies[16, 16::32]) == [1, 2, 3, 4, 0, 0]
    # In a signal, a cell may be as dim as it likes.
    assert outline_bodies(image, 24, Network.SIGNAL).bodies.max() == 6


def test_no_cell_is_drawn_in_the_bare_medium_of_a_photograph(real_data):
    found = segment(read_image(real_data / "photograph/centre_image.tif", ReadSettings())).bodies
    reference = read_mask(real_data / "photograph/centre_labels.tif")
    assert set(found[reference > 0]) >= set(found[found > 0])
    assert f1(found, reference) >= 0.93


def test_the_weights_stay_small():
    assert sum(network.weights.stat().st_size for network in Network) < 6_000_000


@pytest.mark.parametrize(
    ("spread", "segmenter"),
    [
        (0, "auto"),
        (0.2, "auto"),
        (1, "auto"),
        (50, "auto"),
        (5, "stain"),
        (5, "signal"),
        (5, "animal"),
    ],
)
def test_noise_holds_no_cells(spread, segmenter):
    noise = np.random.default_rng(0).normal(500, spread, (256, 256)).round()
    found = segment(noise, segmenter=segmenter)
    assert not found.bodies.any()
    assert "No cells were seen" in found.notes[-1]


def test_tiles_leave_no_seams(monkeypatch):
    field = simulate_field("ER", 0)
    image = normalise_contrast(rescale_image(field.images.cell, 30))
    masks = []
    for tile in (256, 1024):
        monkeypatch.setattr(f"{detect_bodies.__module__}._TILE", tile)
        found = detect_bodies(image, Network.CELLS)
        masks.append(paint_bodies(found, image.shape, field.bodies.shape).bodies)
    assert evaluate_masks([masks], [0.9])["f1"][0] == 1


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
    assert f1(segment(image, segmenter="Stain").bodies, truth) > 0.7


def test_the_stain_segmenter_leaves_the_noise_of_a_sparse_field():
    rng = np.random.default_rng(0)
    colony = grow_colony((400, 400), 4, Population(16, budded=0, clustered=0), rng, 20)
    image = rng.normal(127 + 150 * render_cell_channel(colony, "stain", rng), 2.2).round()
    assert f1(segment(image, segmenter="stain", diameter=16).bodies, colony.labels) == 1


def test_lone_cells_far_from_focus_are_found():
    rng = np.random.default_rng(0)
    colony = grow_colony((300, 300), 12, Population(17, budded=0, clustered=0), rng, 17)
    wave = optics.transmit(2.8 * optics.compute_density(colony, optics.Contents(), rng))
    microscope = optics.Microscope(4.6 / 17, aperture=0.6, defocus_um=3.5, directions=12)
    image = rng.normal(render_brightfield(wave, microscope), 0.02)
    assert f1(segment(image).bodies, colony.labels) >= 0.9


def test_rods_are_recognised_and_outlined_whole():
    rng = np.random.default_rng(0)
    places = [(y, x) for y in (50, 130, 210) for x in (50, 130, 210)]
    rods = tuple(
        Body(id_, place, 16, 2.6, rng.uniform(0, 3), (0, 0)) for id_, place in enumerate(places, 1)
    )
    reliefs = []
    for rod in rods:
        window, down, right = find_window((260, 260), rod.centre, 45)
        along = down * np.sin(rod.angle) + right * np.cos(rod.angle)
        across = down * np.cos(rod.angle) - right * np.sin(rod.angle)
        beyond = np.maximum(np.abs(along) - rng.uniform(12, 24), 0)
        reliefs.append((window, (10 - np.hypot(beyond, across)).astype(np.float32), 10.0))
    colony = press_together((260, 260), rods, reliefs, 30)
    found = segment(rng.normal(render_cell_channel(colony, "dic", rng), 0.01))
    assert (found.organism, f1(found.bodies, colony.labels)) == ("fission-yeast", 1)


@pytest.mark.parametrize("pattern", ["cytoplasm", "mitochondrion", "nuclear periphery"])
def test_yeast_is_outlined_from_the_signal_alone(pattern):
    field = simulate_field(pattern, 0, FieldDesign(shape=(256, 256), cells=12, offsets=Offsets()))
    found = segment(field.images.signal, segmenter="signal")
    assert f1(found.bodies, field.bodies) >= 0.75
    assert "depend on its pattern" in found.notes[0]


def halve(cell, nucleus, diameter):
    return Segmentation((cell > cell.mean()).astype(np.int32))


def test_the_settings_offer_the_registered_segmenters():
    assert ("auto", *registry._BUILT_IN) == BUILT_IN_SEGMENTERS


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


def test_masks_are_scored_alike_however_they_were_saved():
    labels = np.zeros((20, 30), np.int32)
    labels[2:12, 2:12], labels[14:18, 20:24] = 5, 7
    for saved in (labels > 0, 255 * (labels > 0), labels.astype(float), labels.astype(np.uint64)):
        assert evaluate_masks([(labels, saved), (saved, labels)])["f1"][0] == 1
    for wrong in (labels - 1, labels / 7, np.stack([labels] * 3)):
        with pytest.raises(PlastError, match="whole positive numbers"):
            evaluate_masks([(labels, wrong)])


@pytest.mark.parametrize(
    ("image", "reference", "least"),
    [
        ("dic-mito/alpha_WT_control_DIC_02", "dic-mito/alpha_WT_control_02_MODEL_labels", 0.93),
        ("brightfield-defocused/pos4t10_image", "brightfield-defocused/pos4t10_labels", 0.9),
        ("phase-crowded/colony_image", "phase-crowded/colony_labels", 0.95),
        ("nuclei-dsb/2cfa61be_image", "nuclei-dsb/2cfa61be_labels", 0.9),
    ],
)
def test_real_images(real_data, image, reference, least):
    found = segment(read_image(real_data / f"{image}.tif", ReadSettings()))
    assert f1(found.bodies, read_mask(real_data / f"{reference}.tif")) >= least


@pytest.mark.parametrize(
    ("cell", "nucleus", "organism", "fewest", "most"),
    [
        ("animal-cells/ht29_image.tif", "animal-cells/ht29_nucleus.tif", "animal", 275, 345),
        ("human-fields/000a6c98*red.png", "human-fields/000a6c98*blue.png", "animal", 17, 21),
        ("phase-elongated/*", None, "budding-yeast", 16, 18),
        ("fluorescence-sparse/r1_image.tif", None, "budding-yeast", 14, 18),
    ],
)
def test_real_organisms(real_data, cell, nucleus, organism, fewest, most):
    found = segment(
        *(
            read_image(next(real_data.glob(name)), ReadSettings())
            for name in (cell, nucleus)
            if name
        )
    )
    assert found.organism == organism
    assert fewest <= len(found.confidence) <= most


def test_real_rods_are_recognised_and_parted_where_they_are_pressed_together(real_data):
    image = read_image(real_data / "fission-yeast/crop_image.tif", ReadSettings())
    found = segment(image)
    assert found.organism == "fission-yeast"
    settings = Settings().with_organism(found.organism)
    prepared = steps.prepare_field(FieldImages.of(image, image), settings, found.diameter, Shifts())
    table = steps.find_cells(prepared, Outlines(found.bodies), settings).table
    kept = table.area[table.reason == ""]
    # Nine lie wholly in view.
    assert len(kept) == 9
    assert kept.max() < 1.5 * np.median(kept)


def test_running_a_network_leaves_nothing_for_telemetry(tmp_path):
    script = (
        "from napari_plast.imaging.segmentation.network import Network, open_network\n"
        "open_network(Network.CELLS.weights)"
    )
    settings = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path))
    subprocess.run([sys.executable, "-c", script], env=settings | home, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))


def test_rods_that_share_an_outline_are_not_measured():
    rods = np.zeros((120, 260), np.int32)
    for id_, (left, width) in enumerate([(10, 20), (50, 20), (90, 20), (130, 20), (170, 40)], 1):
        rods[30:90, left : left + width] = id_
    image = np.random.default_rng(0).normal(500, 5, rods.shape).astype(np.float32)
    settings = Settings().with_organism("fission-yeast")
    prepared = steps.prepare_field(FieldImages.of(image, image), settings, 40, Shifts())
    table = steps.find_cells(prepared, Outlines(rods), settings).table
    assert table.reason.tolist() == ["", "", "", "", "irregular shape"]


def test_with_only_nuclei_a_cell_is_the_area_around_each():
    field = simulate_field("ER", 0, FieldDesign(shape=(256, 256), cells=12))
    dna = field.images.nucleus
    width = 2 * np.sqrt(np.median(np.unique(field.nuclei, return_counts=True)[1][1:]) / np.pi)
    diameter = estimate_diameter_from_nuclei([dna])
    assert diameter == pytest.approx(2.5 * width, rel=0.2)
    bodies = segment_with_nuclei(None, np.maximum(dna - np.median(dna), 0), diameter).bodies
    assert f1(bodies * (field.nuclei > 0), field.nuclei) > 0.9
    assert (bodies > 0).sum() > 4 * (field.nuclei > 0).sum()
