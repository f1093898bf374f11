"""An endless stream of simulated tiles, each with the answer that the network should give."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.segmentation.network_input import normalise_contrast
from napari_plast.settings.imaging import ORGANISMS
from napari_plast.simulation.optics import make_smooth_noise, smooth
from training import animals, artefacts, microscopes
from training.chance import Chance
from training.scenes import SHAPE, SIDE, Scene, make_odd_scene, make_scene
from training.signals import photograph_signal

PLANES = 4
"""A tile's planes: the input, the foreground, the centrality, and each pixel's weight."""

_MICROSCOPE_SHARES = {
    microscopes.photograph_brightfield: 0.27,
    microscopes.photograph_far_from_focus: 0.1,
    microscopes.paint_lenses: 0.05,
    microscopes.photograph_dic: 0.18,
    microscopes.photograph_phase: 0.21,
    microscopes.photograph_stain: 0.12,
    microscopes.paint_rings: 0.07,
}
_VIEWS_OF_A_SCENE = 2


class Lesson(NamedTuple):
    """What a tile teaches: the bodies' maps, the signal's maps, and which organism it shows."""

    bodies: bool
    signal: bool
    organism: int


Tile = tuple[Image, Lesson]
Subject = Callable[[Chance], Iterator[Tile]]


def generate_tiles(shares: Mapping[Subject, float], seed: int) -> Iterator[Tile]:
    rng = Chance(seed)
    while True:
        yield from rng.choice(list(shares), p=list(shares.values()))(rng)


def show_yeast(rng: Chance) -> Iterator[Tile]:
    return _show_through_microscopes(make_scene(rng), rng)


def show_odd_yeast(rng: Chance) -> Iterator[Tile]:
    return _show_through_microscopes(make_odd_scene(rng), rng)


def show_nuclei(rng: Chance) -> Iterator[Tile]:
    scene = animals.make_nuclei(rng)
    answer = _make_answer(scene)
    for _ in range(_VIEWS_OF_A_SCENE):
        image = _spoil_fluorescence(animals.photograph_nuclei(scene, rng), scene, 0.18, rng)
        yield _make_tile(image, answer, rng), _plan_lesson(scene, bodies=True, signal=False)


def show_monolayer(rng: Chance) -> Iterator[Tile]:
    scene = animals.make_monolayer(rng)
    answer = _make_answer(scene)
    for _ in range(_VIEWS_OF_A_SCENE):
        image = _spoil_fluorescence(animals.photograph_monolayer(scene, rng), scene, 0.2, rng)
        yield _make_tile(image, answer, rng), _plan_lesson(scene, bodies=False, signal=False)


def show_signal(rng: Chance) -> Iterator[Tile]:
    scene, images, shows_edges = photograph_signal(rng)
    answer = _make_answer(scene)
    for image in images:
        tile = _make_tile(_spoil_fluorescence(image, scene, 0.3, rng), answer, rng)
        yield tile, _plan_lesson(scene, bodies=shows_edges, signal=True)


def _show_through_microscopes(scene: Scene, rng: Chance) -> Iterator[Tile]:
    answer = _make_answer(scene)
    for _ in range(_VIEWS_OF_A_SCENE):
        photograph = rng.choice(list(_MICROSCOPE_SHARES), p=list(_MICROSCOPE_SHARES.values()))
        image = photograph(scene, rng).astype(np.float32)
        contrast = _measure_contrast(image, scene)
        image = artefacts.add_stray_light(image, contrast, rng)
        image = artefacts.record(image.astype(np.float32), contrast, rng)
        if rng.happens(0.04):
            image = -image
        if rng.happens(0.06):
            image = artefacts.add_lettering(image, contrast, rng)
        is_stain = photograph is microscopes.photograph_stain
        yield _make_tile(image, answer, rng), _plan_lesson(scene, bodies=True, signal=is_stain)


def _plan_lesson(scene: Scene, bodies: bool, signal: bool) -> Lesson:
    return Lesson(bodies, signal, ORGANISMS.index(scene.organism))


def _measure_contrast(image: Image, scene: Scene) -> float:
    near_cells = scene.colony.depth > -2
    if not near_cells.any():
        return 0.2
    departures = np.abs(image[near_cells] - np.median(image))
    return max(float(np.percentile(departures, 90)), float(image[near_cells].std()), 0.01)


def _spoil_fluorescence(image: Image, scene: Scene, noisiest: float, rng: Chance) -> Image:
    contrast = _measure_contrast(image, scene)
    shading = make_smooth_noise(SHAPE, rng.uniform(12, 60), rng) * rng.log_uniform(0.005, 0.2)
    image = (image + contrast * shading).astype(np.float32)
    return artefacts.record(image, contrast, rng, noisiest)


def _make_tile(image: Image, answer: Image, rng: Chance) -> Image:
    # In a whole field, what lies beyond the tile also bears on its contrast and background.
    gain = rng.log_uniform(0.7, 1.6) if rng.happens(0.75) else rng.log_uniform(0.2, 0.8)
    departure = np.sinh(normalise_contrast(image.astype(np.float32))) + rng.normal(0, 0.15)
    tile = np.dstack([np.arcsinh(gain * departure), answer]).astype(np.float32)
    return (_warp(tile, rng) if rng.happens(0.25) else tile).transpose(2, 0, 1)


def _make_answer(scene: Scene) -> Image:
    """Foreground; centrality, from 0 on a body's outline to 1 in its middle; and weights."""
    colony = scene.colony
    labels = colony.labels * scene.wanted
    inside = labels > 0
    deepest = np.full(len(colony.bodies) + 1, 2.0, np.float32)
    np.maximum.at(deepest, labels[inside], colony.depth[inside])
    centrality = np.clip(colony.depth / deepest[labels], 0, 1) * inside
    foreground = np.maximum(np.clip(colony.depth + 0.5, 0, 1) * scene.wanted, inside * 0.5)
    foreground[cv2.erode(inside.astype(np.uint8), np.ones((3, 3))) > 0] = 1
    # A bud counts as a body just as its mother does, with far fewer pixels.
    smallness = np.clip(9 / deepest, 1, 3.5)[labels] * inside
    weight = 1 + 1.3 * smooth(np.maximum(smallness - 1, 0), 1.5) + 1.5 * scene.chip
    return np.dstack([foreground, centrality, weight])


def _warp(tile: Image, rng: Chance) -> Image:
    """Bend the tile, for shapes less regular than the simulated ones."""
    rows, columns = np.indices(SHAPE, np.float32)
    scale = rng.uniform(5, 12)
    down, right = (make_smooth_noise(SHAPE, scale, rng) * scale * 0.14 for _ in range(2))
    sources = (np.clip(place, 0, SIDE - 1) for place in (columns + right, rows + down))
    return cv2.remap(tile, *sources, cv2.INTER_LINEAR)
