"""What lies under the objective: cells, the structures of a microfluidic chip, and debris."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.segmentation.network import Network
from napari_plast.imaging.segmentation.network_input import WORKING_DIAMETER
from napari_plast.settings.imaging import Organism
from napari_plast.simulation.geometry import (
    Colony,
    Point,
    Population,
    Sphere,
    draw_spheres,
    find_window,
    grow_colony,
    step_from,
)
from napari_plast.simulation.optics import make_smooth_noise, smooth
from training import forms
from training.chance import Chance

SIDE = 96
SHAPE = (SIDE, SIDE)


@dataclass(frozen=True)
class Scene:
    """``chip`` is the height of its structures, from 0 to 1; ``debris`` is a density like a cell's.

    Cells far from the working diameter are not ``wanted``: the network's silence about them is
    what lets the diameter be found by trying several. ``pressed`` is the share of a wall that is
    lost where two cells meet, and ``coarseness`` how much more than usual their granules show.
    """

    colony: Colony
    chip: Image
    debris: Image
    wanted: bool
    organism: Organism = "budding-yeast"
    pressed: float = 0.0
    coarseness: float = 1.0


def choose_diameter(rng: Chance, wanted: bool) -> float:
    if wanted:
        return WORKING_DIAMETER * math.exp(np.clip(rng.normal(0, 0.19), -0.48, 0.55))
    return rng.uniform(75, 170) if rng.happens(0.7) else rng.uniform(4, 7)


def make_odd_scene(rng: Chance) -> Scene:
    """Shmoos, elongated mutants, pseudohyphae or fission yeast."""
    wanted = rng.happens(0.97)
    diameter = choose_diameter(rng, wanted)
    room = (SIDE / diameter + 0.6) ** 2
    cells = min(math.ceil(room * rng.log_uniform(0.06, 0.9)), 30)
    form = rng.choice([forms.draw_shmoo, forms.draw_elongated, forms.draw_rod], p=[0.32, 0.3, 0.38])
    colony = forms.grow_forms(SHAPE, cells, form, diameter, rng)
    organism: Organism = "fission-yeast" if form is forms.draw_rod else "budding-yeast"
    return Scene(colony, np.zeros(SHAPE, np.float32), _scatter_debris(rng), wanted, organism)


def make_rods(rng: Chance) -> Scene:
    """Fission yeast, from a lone rod to a raft in which the granules show more than the walls."""
    wanted = rng.happens(0.97)
    diameter = choose_diameter(rng, wanted) * Network.RODS.zoom
    room = (SIDE / diameter + 0.6) ** 2
    cells = min(math.ceil(room * rng.log_uniform(0.15, 1.3)), 30) * rng.happens(0.95)
    draw, spread = partial(forms.draw_rod, shortest=1.15), rng.uniform(0.03, 0.12)
    colony = forms.grow_forms(SHAPE, cells, draw, diameter, rng, spread, rng.happens(0.75))
    return Scene(
        colony,
        np.zeros(SHAPE, np.float32),
        _scatter_debris(rng),
        wanted,
        "fission-yeast",
        pressed=rng.uniform(0.2, 0.7) * rng.happens(0.5),
        coarseness=rng.uniform(1, 3) if rng.happens(0.45) else 1,
    )


def make_scene(rng: Chance) -> Scene:
    """Ordinary budding yeast, from a lone cell to a colony."""
    wanted = rng.happens(0.965)
    diameter = choose_diameter(rng, wanted)
    chip, pillars = np.zeros(SHAPE, np.float32), []
    if wanted and rng.happens(0.3):
        chip, pillars = _build_pillars(diameter, rng)
    elif rng.happens(0.07):
        chip, pillars = _build_wall(rng)
    room = (SIDE / diameter + 0.6) ** 2
    crowded = rng.happens(0.25) and not pillars
    cells = room * (rng.uniform(0.6, 1.3) if crowded else rng.uniform(0.04, 0.4))
    cells = 0 if rng.happens(0.07) else min(math.ceil(cells), 50)
    population = Population(
        diameter=diameter,
        size_spread=rng.uniform(0.06, 0.26),
        elongation=rng.uniform(0.05, 0.3) if rng.happens(0.92) else rng.uniform(0.3, 0.6),
        budded=rng.uniform(0.1, 0.95),
        clustered=rng.uniform(0.85, 1) if crowded or pillars else rng.uniform(0, 1),
        squeeze=rng.uniform(0.04, 0.2) if crowded else rng.uniform(0.01, 0.14),
        vacuole=rng.uniform(0.22, 0.62),
        smallest_bud=rng.uniform(0.14, 0.28),
    )
    colony = grow_colony(SHAPE, cells, population, rng, -0.3 * diameter, pillars)
    chip *= np.clip(-colony.depth, 0, 1)
    return Scene(colony, chip, _scatter_debris(rng), wanted)


def _build_pillars(diameter: float, rng: Chance) -> tuple[Image, list[Sphere]]:
    """Identical posts, from round to oblong: alone, in mirrored pairs as traps, or in a row."""
    half_width = diameter * rng.uniform(0.22, 0.55)
    half_length = half_width * (1 if rng.happens(0.15) else rng.uniform(1.15, 2.2))
    squareness = rng.uniform(2, 3) if rng.happens(0.75) else rng.uniform(3, 8)
    slope = rng.uniform(0.8, 5)
    axis, tilt = rng.uniform(0, math.tau), rng.uniform(0, math.pi)
    spacing = 2 * half_length + diameter * rng.uniform(0.1, 0.9)
    middle = (rng.uniform(15, SIDE - 15), rng.uniform(15, SIDE - 15))
    count = int(rng.choice([1, 2, 2, 2, 2, 3]))
    if rng.happens(0.55):
        # The usual trap: two ovals that lean together, with about a cell's room between them.
        half_width = diameter * rng.uniform(0.3, 0.5)
        half_length, squareness = half_width * rng.uniform(1.25, 1.7), rng.uniform(2, 2.5)
        tilt, count = rng.sign() * rng.uniform(0.5, 1.2), 2
        spacing = 2 * half_width + diameter * rng.uniform(0.5, 1.2)
    height, obstacles = np.zeros(SHAPE, np.float32), []
    for index in range(count):
        centre = step_from(middle, axis, spacing * (index - (count - 1) / 2))
        angle = axis + tilt * (-1) ** index
        along, across = _turn_grid(centre, angle)
        form = np.abs(along / half_length) ** squareness + np.abs(across / half_width) ** squareness
        depth = (1 - form ** (1 / squareness)) * half_width
        height = np.maximum(height, np.clip(depth / slope + 0.2, 0, 1))
        for offset in (half_width - half_length, half_length - half_width):
            obstacles.append(Sphere(step_from(centre, angle, offset), half_width))
    return height, obstacles


def _build_wall(rng: Chance) -> tuple[Image, list[Sphere]]:
    """A straight wall or the corner of one."""
    start, angle = (rng.uniform(0, SIDE), rng.uniform(0, SIDE)), rng.uniform(0, math.tau)
    half_width = rng.uniform(3, 22)
    along, across = _turn_grid(start, angle)
    end = rng.uniform(0, 120)
    depth = np.minimum(half_width - np.abs(across), along + end)
    offsets = np.arange(half_width - end, 110, half_width).tolist()
    obstacles = [Sphere(step_from(start, angle, offset), half_width) for offset in offsets]
    return np.clip(depth / rng.uniform(0.8, 3), 0, 1), obstacles


def _turn_grid(centre: Point, angle: float) -> tuple[Image, Image]:
    _, down, right = find_window(SHAPE, centre, 4 * SIDE)
    sine, cosine = math.sin(angle), math.cos(angle)
    return down * sine + right * cosine, down * cosine - right * sine


def _scatter_debris(rng: Chance) -> Image:
    """Specks smaller than any free cell, and now and then a ragged lump."""
    specks = [
        Sphere((rng.uniform(0, SIDE), rng.uniform(0, SIDE)), rng.log_uniform(0.7, 2.8))
        for _ in range(rng.poisson(rng.choice([0, 0, 1, 5])))
    ]
    debris = draw_spheres(SHAPE, specks) * (rng.uniform(0.6, 2.5) / WORKING_DIAMETER)
    if rng.happens(0.12):
        along, across = _turn_grid((rng.uniform(0, SIDE), rng.uniform(0, SIDE)), rng.uniform(0, 7))
        size = rng.uniform(3, 11)
        extent = 1 - np.hypot(along / rng.uniform(1, 2.5), across) / size
        ragged = make_smooth_noise(SHAPE, rng.uniform(0.8, 2), rng)
        lump = np.clip(extent + 0.4 * ragged, 0, 0.5) * (extent > -0.4)
        debris += smooth(lump, 0.6) * rng.uniform(0.2, 1)
    return debris
