"""An endless stream of simulated tiles, each with the answer that the network should give."""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.segmentation.network_input import normalise_contrast
from napari_plast.simulation.optics import make_smooth_noise, smooth
from training import artefacts, microscopes
from training.chance import Chance
from training.scenes import SHAPE, SIDE, Scene, make_scene

PLANES = 4
"""A tile's planes: the input, the foreground, the centrality, and each pixel's weight."""

_MICROSCOPE_SHARES = {
    microscopes.photograph_brightfield: 0.35,
    microscopes.photograph_dic: 0.21,
    microscopes.photograph_phase: 0.2,
    microscopes.photograph_stain: 0.16,
    microscopes.paint_rings: 0.08,
}
_VIEWS_OF_A_SCENE = 2


def generate_tiles(seed: int) -> Iterator[Image]:
    rng = Chance(seed)
    while True:
        scene = make_scene(rng)
        answer = _make_answer(scene)
        for _ in range(_VIEWS_OF_A_SCENE):
            tile = np.dstack([_make_input(scene, rng), answer]).astype(np.float32)
            yield (_warp(tile, rng) if rng.happens(0.25) else tile).transpose(2, 0, 1)


def _make_input(scene: Scene, rng: Chance) -> Image:
    photograph = rng.choice(list(_MICROSCOPE_SHARES), p=list(_MICROSCOPE_SHARES.values()))
    image = photograph(scene, rng).astype(np.float32)
    near_cells = scene.colony.depth > -2
    contrast = 0.2
    if near_cells.any():
        departures = np.abs(image[near_cells] - np.median(image))
        contrast = max(float(np.percentile(departures, 90)), float(image[near_cells].std()), 0.01)
    image = artefacts.add_stray_light(image, contrast, rng)
    image = artefacts.record(image.astype(np.float32), contrast, rng)
    if rng.happens(0.04):
        image = -image
    if rng.happens(0.06):
        image = artefacts.add_lettering(image, contrast, rng)
    # In a whole field, what lies beyond the tile also bears on its contrast and background.
    gain = rng.log_uniform(0.7, 1.4) if rng.happens(0.75) else rng.log_uniform(0.2, 0.8)
    departure = np.sinh(normalise_contrast(image.astype(np.float32))) + rng.normal(0, 0.15)
    return np.arcsinh(gain * departure)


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
