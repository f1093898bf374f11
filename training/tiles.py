"""An endless stream of simulated tiles, each with the answer that the network should give."""

from collections.abc import Callable, Iterator, Mapping

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.filters import erode
from napari_plast.imaging.segmentation.network_input import normalise_contrast
from napari_plast.settings.imaging import Organism
from napari_plast.simulation.optics import make_smooth_noise, smooth
from training import animals, artefacts, microscopes, signals
from training.chance import Chance
from training.scenes import SHAPE, SIDE, Scene, make_odd_scene, make_rods, make_scene

PLANES = 4
"""A tile's planes: the input, the foreground, the centrality, and each pixel's weight."""

_MICROSCOPE_SHARES = {
    microscopes.photograph_brightfield: 0.28,
    microscopes.photograph_far_from_focus: 0.09,
    microscopes.paint_lenses: 0.08,
    microscopes.photograph_dic: 0.17,
    microscopes.photograph_phase: 0.17,
    microscopes.paint_halos: 0.04,
    microscopes.photograph_stain: 0.11,
    microscopes.paint_rings: 0.06,
}
_MICROSCOPE_SHARES_FOR_RODS = {
    **{photograph: 0.7 * share for photograph, share in _MICROSCOPE_SHARES.items()},
    microscopes.paint_fringes: 0.3,
}
_VIEWS_OF_A_SCENE = 2


Tile = tuple[Image, Organism]
Subject = Callable[[Chance], Iterator[Tile]]


def generate_tiles(shares: Mapping[Subject, float], seed: int) -> Iterator[Tile]:
    rng = Chance(seed)
    while True:
        yield from rng.choice(list(shares), p=list(shares.values()))(rng)


def show_yeast(rng: Chance) -> Iterator[Tile]:
    return _show_through_microscopes(make_scene(rng), rng)


def show_unstained_yeast(rng: Chance) -> Iterator[Tile]:
    """Budding or fission yeast in transmitted light."""
    scene = make_scene(rng) if rng.happens(0.8) else make_rods(rng)
    ways = (
        microscopes.photograph_brightfield,
        microscopes.photograph_far_from_focus,
        microscopes.photograph_dic,
        microscopes.photograph_phase,
    )
    return _show_through_microscopes(scene, rng, dict.fromkeys(ways, 1 / len(ways)))


def show_odd_yeast(rng: Chance) -> Iterator[Tile]:
    return _show_through_microscopes(make_odd_scene(rng), rng)


def show_rods(rng: Chance) -> Iterator[Tile]:
    return _show_through_microscopes(make_rods(rng), rng, _MICROSCOPE_SHARES_FOR_RODS)


def show_nuclei(rng: Chance) -> Iterator[Tile]:
    return _show_stain(animals.make_nuclei(rng), animals.photograph_nuclei, rng)


def show_yeast_nuclei(rng: Chance) -> Iterator[Tile]:
    scene, images = signals.photograph_dna(rng)
    return show_fluorescence(scene, images, 0.2, rng)


def show_monolayer(rng: Chance) -> Iterator[Tile]:
    return _show_stain(animals.make_monolayer(rng), animals.photograph_monolayer, rng)


def show_glowing_signal(rng: Chance) -> Iterator[Tile]:
    """A tagged protein that shows the whole cell, as one that serves as a cell stain does."""
    scene, images = signals.photograph_signal(rng.log_uniform(0.25, 1.5), rng)
    return show_fluorescence(scene, images, 0.25, rng)


def _show_stain(
    scene: Scene, photograph: Callable[[Scene, Chance], Image], rng: Chance
) -> Iterator[Tile]:
    images = [photograph(scene, rng) for _ in range(_VIEWS_OF_A_SCENE)]
    return show_fluorescence(scene, images, 0.18, rng)


def show_fluorescence(
    scene: Scene, images: list[Image], noisiest: float, rng: Chance
) -> Iterator[Tile]:
    answer = _make_answer(scene)
    for image in images:
        contrast = _measure_contrast(image, scene)
        shaded = artefacts.add_shadows(image, contrast, rng)
        recorded = artefacts.record(shaded.astype(np.float32), contrast, rng, noisiest)
        yield make_tile(recorded, answer, rng), scene.organism


def _show_through_microscopes(
    scene: Scene,
    rng: Chance,
    shares: Mapping[Callable[[Scene, Chance], Image], float] = _MICROSCOPE_SHARES,
) -> Iterator[Tile]:
    answer = _make_answer(scene)
    for _ in range(_VIEWS_OF_A_SCENE):
        photograph = rng.choice(list(shares), p=list(shares.values()))
        image = photograph(scene, rng).astype(np.float32)
        contrast = _measure_contrast(image, scene)
        image = artefacts.add_stray_light(image, contrast, rng)
        image = artefacts.record(image.astype(np.float32), contrast, rng)
        if rng.happens(0.04):
            image = -image
        if rng.happens(0.06):
            image = artefacts.add_lettering(image, contrast, rng)
        yield make_tile(image, answer, rng), scene.organism


def _measure_contrast(image: Image, scene: Scene) -> float:
    near_cells = scene.colony.depth > -2
    if not near_cells.any():
        return 0.2
    departures = np.abs(image[near_cells] - np.median(image))
    return max(float(np.percentile(departures, 90)), float(image[near_cells].std()), 0.01)


def make_tile(image: Image, answer: Image, rng: Chance) -> Image:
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
    weight = 1 + 1.3 * smooth(np.maximum(smallness - 1, 0), 1.5) + 2.5 * scene.chip
    if scene.organism == "fission-yeast":
        # One weak stretch of a long shared wall would make two rods one.
        weight += 3 * erode(colony.depth > -1, 3) * (colony.depth < 2)
    return np.dstack([foreground, centrality, weight])


def _warp(tile: Image, rng: Chance) -> Image:
    """Bend the tile, for shapes less regular than the simulated ones."""
    rows, columns = np.indices(SHAPE, np.float32)
    scale = rng.uniform(5, 12)
    down, right = (make_smooth_noise(SHAPE, scale, rng) * scale * 0.14 for _ in range(2))
    sources = (np.clip(place, 0, SIDE - 1) for place in (columns + right, rows + down))
    return cv2.remap(tile, *sources, cv2.INTER_LINEAR)
