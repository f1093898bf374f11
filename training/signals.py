"""Yeast seen only by fluorescence: a tagged protein in any compartment, or stained DNA."""

import math
from dataclasses import replace

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.filters import make_disc
from napari_plast.simulation.anatomy import Anatomy
from napari_plast.simulation.geometry import Body, Population, draw_ellipsoids, grow_colony
from napari_plast.simulation.optics import make_smooth_noise, smooth
from napari_plast.simulation.patterns import COMPARTMENTS, Traits, paint_pattern
from training.chance import Chance
from training.scenes import SHAPE, SIDE, Scene, choose_diameter


def photograph_signal(glow: float, rng: Chance) -> tuple[Scene, list[Image]]:
    """A scene, and two exposures of one protein over a ``glow`` as a share of its brightness."""
    wanted = rng.happens(0.92)
    diameter = choose_diameter(rng, wanted=True)
    if not wanted:
        diameter = rng.uniform(60, 90) if rng.happens(0.4) else rng.uniform(8, 11)
    # Patterns are painted on whole cells, so the tile is cut from a larger field.
    rim = round(0.9 * diameter)
    shape, tile = (SIDE + 2 * rim,) * 2, np.s_[rim:-rim, rim:-rim]
    population = Population(
        diameter=diameter,
        size_spread=rng.uniform(0.06, 0.2),
        elongation=rng.uniform(0.08, 0.3),
        budded=rng.uniform(0.2, 0.8),
        clustered=rng.uniform(0.1, 0.95) if wanted else 0.85,
        vacuole=rng.uniform(0.25, 0.55),
    )
    cells = min(math.ceil((SIDE / diameter + 0.6) ** 2 * rng.log_uniform(0.04, 0.6)), 24)
    colony = grow_colony(shape, cells * rng.happens(0.96), population, rng, 0.75 * diameter)
    weights = {
        str(name): rng.uniform(0.3, 1) for name in rng.choice(COMPARTMENTS, rng.choice([1, 1, 2]))
    }
    traits = Traits(rng.uniform(0.8, 1.7), rng.log_uniform(0.4, 2.2), 0, rng.uniform(0.3, 2))
    sharp, blurred = np.zeros((2, *shape), np.float32)
    buds = {body.mother: body for body in colony.bodies}
    spread, unfocused = rng.uniform(0.1, 0.5), rng.uniform(0, 0.6)
    for mother in (body for body in colony.bodies if body.mother is None):
        cell = Anatomy(colony, mother, buds.get(mother.id), rng)
        light = paint_pattern(cell, weights, traits, rng) * rng.lognormal(0, spread)
        light += glow * rng.lognormal(0, 0.25) * cell.cytosol * cell.mottle(rng, 0.1)
        (blurred if rng.happens(unfocused) else sharp)[cell.window] += light
    cut = replace(colony, labels=colony.labels[tile].copy(), depth=colony.depth[tile].copy())
    nothing = np.zeros(SHAPE, np.float32)
    halos = [_shed_halo(sharp, blurred, diameter, rng) for _ in range(2)]
    images = [_expose(sharp + halo, blurred, diameter / 24, rng)[tile] for halo in halos]
    return Scene(cut, nothing, nothing, wanted), images


def photograph_dna(rng: Chance) -> tuple[Scene, list[Image]]:
    """The nuclei of yeast: round, far apart and blurred, among specks of mitochondrial DNA."""
    width = choose_diameter(rng, wanted=True) * rng.uniform(0.6, 1)
    diameter = width / 0.42
    population = Population(diameter, clustered=rng.uniform(0.4, 1), size_spread=0.13)
    cells = grow_colony(SHAPE, int(rng.integers(2, 12)), population, rng, -0.1 * diameter)
    nuclei = [
        Body(
            id_,
            ball.centre,
            1.12 * ball.radius,
            1 + rng.gamma(1.2, 0.15),
            rng.uniform(0, 7),
            (0, 0),
        )
        for id_, ball in enumerate(cells.nuclei, start=1)
    ]
    colony = draw_ellipsoids(SHAPE, tuple(nuclei), width)
    each = np.exp(rng.uniform(0.1, 0.4) * rng.standard_normal(len(nuclei) + 1))
    images = []
    for _ in range(2):
        grain = make_smooth_noise(SHAPE, 0.13 * width, rng) * rng.uniform(0, 0.25)
        light = colony.thickness / width * each[colony.labels] * np.exp(grain)
        specks = np.maximum(make_smooth_noise(SHAPE, 0.08 * width, rng) - 1.5, 0)
        cytosol = (cells.thickness / diameter) ** 0.6
        light += cytosol * (rng.log_uniform(0.01, 0.25) + rng.uniform(-0.6, 0.8) * specks).clip(0)
        light = light.astype(np.float32)
        images.append(_expose(light, np.zeros_like(light), width / 10, rng))
    nothing = np.zeros(SHAPE, np.float32)
    return Scene(colony, nothing, nothing, wanted=True), images


def _shed_halo(sharp: Image, blurred: Image, diameter: float, rng: Chance) -> Image:
    """Light from far out of focus: a disc or a soft glow, stronger around blurred cells."""
    light = rng.uniform(0, 1.2) * sharp + rng.uniform(0.5, 4) * blurred
    disc = make_disc(round(diameter * rng.uniform(0.25, 0.8))).astype(np.float32)
    spread = cv2.filter2D(light, -1, disc / disc.sum())
    return smooth(spread, diameter * rng.uniform(0.08, 0.3)) * rng.happens(0.65)


def _expose(sharp: Image, blurred: Image, scale: float, rng: Chance) -> Image:
    """From a confocal section to a wide field full of haze."""
    blur = rng.uniform(0.5, 1.4) * scale
    light = smooth(sharp, blur) + smooth(blurred, blur * rng.uniform(1.2, 2.2))
    near, far = rng.uniform(0, 1.5) * rng.happens(0.8), rng.uniform(0, 1) * rng.happens(0.7)
    light += near * smooth(light, rng.uniform(2, 3.5) * scale) + far * smooth(light, 7 * scale)
    if rng.happens(0.3):
        light = np.minimum(light, max(float(light.max()), 0.3) * rng.uniform(0.35, 0.9))
    return light + rng.log_uniform(0.03, 1)
