"""Yeast seen only by a tagged protein, in any compartment, and by the cells' own faint glow."""

import math
from dataclasses import replace

import numpy as np

from napari_plast.arrays import Image
from napari_plast.simulation.anatomy import Anatomy
from napari_plast.simulation.geometry import Population, grow_colony
from napari_plast.simulation.optics import smooth
from napari_plast.simulation.patterns import COMPARTMENTS, Traits, paint_pattern
from training.chance import Chance
from training.scenes import SHAPE, SIDE, Scene, choose_diameter

# A pattern that is bright enough elsewhere does not show where its cell ends.
_GLOW_THAT_SHOWS_THE_CELL = 0.12


def photograph_signal(rng: Chance) -> tuple[Scene, list[Image], bool]:
    """A scene, two exposures of one protein, and whether they show the cells' edges."""
    wanted = rng.happens(0.95)
    diameter = choose_diameter(rng, True) if wanted else rng.uniform(60, 90)
    # Patterns are painted on whole cells, so the tile is cut from a larger field.
    rim = round(0.9 * diameter)
    shape, tile = (SIDE + 2 * rim,) * 2, np.s_[rim:-rim, rim:-rim]
    population = Population(
        diameter=diameter,
        size_spread=rng.uniform(0.06, 0.2),
        elongation=rng.uniform(0.08, 0.3),
        budded=rng.uniform(0.2, 0.8),
        clustered=rng.uniform(0.3, 0.95),
        vacuole=rng.uniform(0.25, 0.55),
    )
    cells = math.ceil((SIDE / diameter + 0.6) ** 2 * rng.log_uniform(0.07, 0.6))
    colony = grow_colony(shape, cells * rng.happens(0.96), population, rng, 0.75 * diameter)
    weights = {
        str(name): rng.uniform(0.3, 1) for name in rng.choice(COMPARTMENTS, rng.choice([1, 1, 2]))
    }
    traits = Traits(rng.uniform(0.8, 1.7), rng.log_uniform(0.4, 2.2), 0, rng.uniform(0.3, 2))
    glow = rng.log_uniform(0.03, 0.9)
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
    images = [_expose(sharp, blurred, diameter / 24, rng)[tile] for _ in range(2)]
    return Scene(cut, nothing, nothing, wanted), images, glow > _GLOW_THAT_SHOWS_THE_CELL


def _expose(sharp: Image, blurred: Image, scale: float, rng: Chance) -> Image:
    """From a confocal section to a wide field full of haze."""
    blur = rng.uniform(0.5, 1.4) * scale
    light = smooth(sharp, blur) + smooth(blurred, blur * rng.uniform(1.2, 2.2))
    near, far = rng.uniform(0, 1.5) * rng.happens(0.8), rng.uniform(0, 1) * rng.happens(0.7)
    light += near * smooth(light, rng.uniform(2, 3.5) * scale) + far * smooth(light, 7 * scale)
    if rng.happens(0.3):
        light = np.minimum(light, max(float(light.max()), 0.3) * rng.uniform(0.35, 0.9))
    return light + rng.log_uniform(0.03, 1)
