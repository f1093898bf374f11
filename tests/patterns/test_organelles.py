import numpy as np
import pytest

from napari_plast.patterns.compartments import COMPARTMENTS
from training.organelles.camera import photograph
from training.organelles.cell import draw_cell, draw_growth
from training.organelles.compartments import PAINTERS, Traits
from training.organelles.cultures import draw_culture
from training.organelles.microscope import build_microscope
from training.organelles.scenes import compose_scene, draw_protein
from training.organelles.space import PIXEL, PLANE_STEP, Ellipsoid, scatter


def test_the_simulator_paints_the_compartments_that_the_classifier_names():
    assert tuple(PAINTERS) == COMPARTMENTS


def test_a_body_has_its_true_volume():
    ball = Ellipsoid(np.array([0.3, -1.0, 0.1]), 2.0)
    assert ball.fill().sum() * PIXEL**2 * PLANE_STEP == pytest.approx(4 / 3 * np.pi * 8, rel=0.01)


def test_widefield_keeps_the_light_from_out_of_focus_and_a_pinhole_rejects_it():
    near, far = (scatter(np.array([[0.0, 0.0, depth]])) for depth in (0.2, 1.8))
    wide, confocal = build_microscope(1.3), build_microscope(1.3, pinhole=0.3)
    assert wide.image(far, [0]).sum() == pytest.approx(wide.image(near, [0]).sum(), rel=0.02)
    assert wide.image(far, [0]).max() < 0.1 * wide.image(near, [0]).max()
    assert confocal.image(far, [0]).sum() < 0.05 * confocal.image(near, [0]).sum()
    assert confocal.image(far, [4]).max() == pytest.approx(
        confocal.image(near, [0]).max(), rel=0.02
    )


@pytest.mark.parametrize("seed", range(4))
def test_every_compartment_lies_in_its_cell(seed):
    rng = np.random.default_rng(seed)
    cell = draw_cell(rng, draw_growth(rng))
    within = sum(body.fill(0.6) for body in cell.bodies) > 0
    for name, paint in PAINTERS.items():
        volume = paint(cell, Traits(*rng.random(5)), rng)
        assert volume.min() > -1e-4, name
        assert volume[~within].sum() <= 0.03 * volume.sum(), name


def test_a_scene_is_seeded_and_its_light_lies_where_its_truth_says():
    def draw():
        rng = np.random.default_rng(5)
        scene = compose_scene(rng, draw_culture(rng, 2), draw_protein(rng, "nucleus", 0), 96, 25, 4)
        return scene, photograph(rng, scene.light, 25).image

    (scene, image), (_, again) = draw(), draw()
    assert np.array_equal(image, again)
    x, y = scene.bodies[:, 0, :2].astype(int).clip(0, 95).T
    assert list(scene.outlines[y, x]) == [1, 3, 5, 7]
    assert scene.nuclei.flat[scene.light.argmax()] > 0.5


def test_a_confluent_scene_is_packed():
    rng = np.random.default_rng(1)
    culture, protein = draw_culture(rng, 3), draw_protein(rng, "cell periphery", 0)
    assert (compose_scene(rng, culture, protein, 112, 24, 35).outlines > 0).mean() > 0.6
