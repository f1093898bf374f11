"""Simulated fields for the finder: tiles as in `training.tiles`, each with two facts.

The facts are whether it is something other than fluorescent budding yeast, and the size of its
cells, in doublings from the working diameter.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Vector
from napari_plast.imaging.segmentation.network_input import (
    STRIDE,
    WORKING_DIAMETER,
    normalise_contrast,
)
from training import signals, tiles
from training.chance import Chance
from training.organelles.camera import draw_clouds, photograph
from training.organelles.cultures import Culture
from training.patterns.examples import draw_scene
from training.patterns.foreign import draw_foreign
from training.scenes import SIDE

Example = tuple[Image, Vector]

_FOREIGN = np.array([1.0, 0.0])
_SMALLEST_DRAWN = 15
_BRIGHTEST = 5
_ROUND = np.clip((33 - np.hypot(*np.indices((64, 64)) - 31.5)) / 8, 0, 1)


def generate_fitting(rng: Chance, cultures: list[Culture]) -> Iterator[Example]:
    """Yeast of about the working diameter, from both simulators, and empty fields."""
    while True:
        kind = rng.random()
        if kind < 0.06:
            yield from _show_nothing(rng)
        elif kind < 0.17:
            scene, images = signals.photograph_signal(rng.log_uniform(0.012, 0.9), rng)
            for tile, _ in tiles.show_fluorescence(scene, images, 0.3, rng) if scene.wanted else ():
                yield tile, _describe_yeast(scene.colony.diameter)
        else:
            doublings = np.clip(rng.normal(0, 0.28), -0.65, 0.7)
            yield from _show_yeast(rng, cultures, WORKING_DIAMETER * 2**doublings)


def generate_others(rng: Chance, cultures: list[Culture]) -> Iterator[Example]:
    """Yeast that is too large or too small to be outlined, and what is no fluorescent yeast."""
    subjects = {
        tiles.show_unstained_yeast: 0.5,
        tiles.show_nuclei: 0.4,
        tiles.show_monolayer: 0.1,
    }
    others = tiles.generate_tiles(subjects, int(rng.integers(2**31)))
    while True:
        kind = rng.random()
        if kind < 0.38:
            diameter = rng.log_uniform(32, 85) if rng.happens(0.8) else rng.log_uniform(85, 220)
            yield from _show_yeast(rng, cultures, diameter)
        elif kind < 0.47:
            yield from _show_nothing(rng)
        elif kind < 0.65:
            diameter = rng.log_uniform(8, 17) if rng.happens(0.75) else rng.uniform(2, 8)
            yield from _show_small_yeast(rng, cultures, diameter)
        elif kind < 0.89:
            light = draw_foreign(rng, SIDE)
            lit = (cv2.blur(light, (9, 9)) > 0.12 * light.max()).astype(np.int32)
            for tile, _ in _photograph(rng, light, lit, WORKING_DIAMETER):
                yield tile, _FOREIGN
        else:
            for _ in range(2):
                yield next(others)[0], _FOREIGN


def _describe_yeast(diameter: float) -> Vector:
    return np.array([0, np.log2(diameter / WORKING_DIAMETER)])


def _show_nothing(rng: Chance) -> Iterator[Example]:
    side = SIDE if rng.happens(0.6) else STRIDE * rng.integers(3, SIDE // STRIDE)
    nothing = np.zeros((side, side), np.int32)
    return _photograph(rng, nothing.astype(np.float32), nothing, WORKING_DIAMETER)


def _show_yeast(rng: Chance, cultures: list[Culture], diameter: float) -> Iterator[Example]:
    # Some images hold one cell or a few, and little else.
    side = SIDE
    if diameter < 70 and rng.happens(0.14):
        side = min(round(diameter * rng.uniform(1, 2.6) / STRIDE) * STRIDE, SIDE)
    scene, _ = draw_scene(rng, cultures[rng.integers(len(cultures))], side, diameter)
    return _photograph(rng, scene.light, scene.outlines, diameter)


def _show_small_yeast(rng: Chance, cultures: list[Culture], diameter: float) -> Iterator[Example]:
    """Hundreds of cells are too many to lay, so one patch of them is repeated in all turns."""
    scene, _ = draw_scene(rng, cultures[rng.integers(len(cultures))], 64, _SMALLEST_DRAWN)
    side = round(64 * diameter / _SMALLEST_DRAWN)
    patch = (np.dstack([scene.light, scene.outlines > 0]) * _ROUND[..., None]).astype(np.float32)
    patch = cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA)
    field = np.zeros((SIDE + 2 * side, SIDE + 2 * side, 2), np.float32)
    for _ in range(1 + int(rng.log_uniform(0.05, 1.5) * (SIDE / side + 1) ** 2)):
        top, left = rng.integers(SIDE + side, size=2)
        there = field[top : top + side, left : left + side]
        np.maximum(there, np.rot90(patch, rng.integers(4)), out=there)
    light, covered = np.moveaxis(field[side:-side, side:-side], 2, 0).copy()
    # Seen from so far, a whole field may be smaller than a tile.
    part = np.s_[: (end := SIDE if rng.happens(0.7) else STRIDE * rng.integers(3, 12)), :end]
    return _photograph(rng, light[part], (covered[part] > 0.3).astype(np.int32), diameter)


def _draw_shading(rng: Chance, side: int) -> Image:
    """The glow of the medium, which fades towards the field's corners and under dust."""
    y, x = np.indices((side, side), np.float32) / side
    reach = rng.log_uniform(0.4, 4)
    middle = 0.5 + rng.normal(0, 0.25 * reach, 2)
    shading = np.exp(-((np.hypot(y - middle[0], x - middle[1]) / reach) ** rng.uniform(2, 4)))
    shading += draw_clouds(rng, side, rng.log_uniform(12, 90)) * 0.15 * rng.random() ** 2
    for down, across in rng.random((rng.poisson(0.8), 2)):
        away = np.hypot(y - down, x - across) / rng.log_uniform(0.03, 0.2)
        shading -= rng.uniform(0, 0.25) * np.exp(-(away**2))
    return shading.astype(np.float32)


def _photograph(rng: Chance, light: Image, labels: Labels, diameter: float) -> Iterator[Example]:
    answer, squares = _make_answer(labels), cv2.blur(light, (3, 3)) ** 2
    strength = np.sqrt(np.bincount(labels.ravel(), squares.ravel()))
    for _ in range(2):
        image, noise, _ = photograph(rng, light, diameter, labels > 0, noisiest=1)
        # A network that is asked for cells which do not show learns to see them anywhere.
        shows = strength > max(3 * noise, 0.03 * strength[1:].max(initial=0))
        seen = answer.copy()
        seen[~shows[labels], :2] = 0
        if rng.happens(0.35 if labels.any() else 0.75):
            most = 1.5 if diameter > 17 and labels.any() else 8
            image += _draw_shading(rng, len(image)) * np.ptp(image) * rng.log_uniform(0.1, most)
        if len(image) == SIDE:
            tile = tiles.make_tile(image, seen, rng)
        else:
            tile = np.dstack([normalise_contrast(image), seen]).transpose(2, 0, 1)
            tile = np.pad(tile, [(0, 0), *[(0, SIDE - len(image))] * 2])
        tile[0] = np.clip(tile[0], -_BRIGHTEST, _BRIGHTEST)
        yield tile, _describe_yeast(diameter)


def _make_answer(labels: Labels) -> Image:
    """Foreground, centrality and weights, as `training.tiles` has them."""
    numbers, cross = labels.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    inside = labels > 0
    is_inner = inside & (cv2.morphologyEx(numbers, cv2.MORPH_GRADIENT, cross) == 0)
    depth = np.minimum(cv2.distanceTransform(is_inner.astype(np.uint8), cv2.DIST_L2, 5), SIDE) + 0.5
    deepest = np.full(labels.max() + 1, 2.0, np.float32)
    np.maximum.at(deepest, labels[inside], depth[inside])
    smallness = (np.clip(9 / deepest, 1, 2.5)[labels] - 1) * inside
    weight = 1 + cv2.GaussianBlur(smallness, (0, 0), 1.5)
    return np.dstack([inside, depth / deepest[labels] * inside, weight]).astype(np.float32)
