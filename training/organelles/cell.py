"""The anatomy of one cell at a random point of its cycle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Matrix
from training.organelles.space import (
    Ellipsoid,
    Volume,
    draw_directions,
    empty_volume,
    unit,
)

DIAMETER = 4.6
"""Of a typical mother cell, in micrometres."""

_ANAPHASE = 0.72
_TELOPHASE = 0.8


@dataclass(frozen=True)
class Cell:
    """A mother, its bud if it has one, and their large organelles.

    Attributes
    ----------
    progress
        From bud emergence (0) to cytokinesis (1); negative in G1.
    axis
        The direction from the mother to its bud, or to where that will emerge.
    poles
        For each nucleus, the direction of its spindle pole. The nucleolus lies opposite.
    """

    progress: float
    mother: Ellipsoid
    bud: Ellipsoid | None
    neck: Matrix
    axis: Matrix
    nuclei: list[Ellipsoid]
    poles: list[Matrix]
    vacuoles: list[Ellipsoid]

    @property
    def bodies(self) -> list[Ellipsoid]:
        """The mother and any bud."""
        return [self.mother, self.bud] if self.bud else [self.mother]

    @property
    def in_anaphase(self) -> bool:
        """Whether the spindle spans mother and bud."""
        return _ANAPHASE < self.progress < _TELOPHASE + 0.06

    @cached_property
    def inside(self) -> Volume:
        """All that the plasma membrane encloses."""
        return _unite(self.bodies)

    @cached_property
    def nucleoplasm(self) -> Volume:
        """The inside of the nuclei."""
        return _unite(self.nuclei)

    @cached_property
    def lumen(self) -> Volume:
        """The inside of the vacuoles."""
        return _unite(self.vacuoles) * self.inside

    @cached_property
    def cytosol(self) -> Volume:
        """The inside of the cell, less nuclei and vacuoles."""
        return np.maximum(self.inside - self.nucleoplasm - self.lumen, 0)

    @cached_property
    def envelope(self) -> Volume:
        """The membrane around the nuclei."""
        return _unite(self.nuclei, 0.08) - _unite(self.nuclei, -0.08)

    @cached_property
    def tonoplast(self) -> Volume:
        """The membrane around the vacuoles. It is double where lobes press on each other."""
        membranes = empty_volume()
        for lobe in self.vacuoles:
            membranes += lobe.shell()
        return membranes

    def draw_places(self, rng: Generator, count: int, depth: tuple[float, float]) -> Matrix:
        """Draw places in the cytosol, between two relative distances from a body's centre."""
        tries = 4 * count + 8
        ball = draw_directions(rng, tries, 0.75) * rng.uniform(
            depth[0] ** 3, depth[1] ** 3, (tries, 1)
        ) ** (1 / 3)
        places = self.mother.place(ball)
        if self.bud:
            in_bud = rng.random(tries) < self.bud.radius**2 / sum(b.radius**2 for b in self.bodies)
            places[in_bud] = self.bud.place(ball[in_bud])
        taken = np.zeros(tries, bool)
        for organelle in self.nuclei + self.vacuoles:
            taken |= np.linalg.norm(places - organelle.centre, axis=1) < organelle.radius
        return places[np.argsort(taken, kind="stable")[:count]]


def _unite(bodies: list[Ellipsoid], grow: float = 0.0) -> Volume:
    volume = empty_volume()
    for body in bodies:
        np.maximum(volume, body.fill(grow), out=volume)
    return volume


@dataclass(frozen=True)
class Growth:
    """How a strain and its medium shape the cells. Sizes are shares of the cell's radius.

    Attributes
    ----------
    lobes
        The vacuole's usual number of them.
    spread
        The log-normal spread of the cells' sizes.
    waiting
        The length of G1, where the budded phase is 1. It is long in a starved culture.
    """

    lobes: float = 2.5
    vacuole: float = 0.5
    nucleus: float = 0.42
    spread: float = 0.11
    elongation: float = 0.07
    waiting: float = 0.75


def draw_growth(rng: Generator) -> Growth:
    """Draw anything from a fast culture with many small lobes to a starved one with one large."""
    return Growth(
        lobes=float(np.exp(rng.uniform(0, 2.1))),
        vacuole=rng.uniform(0.44, 0.72),
        nucleus=rng.uniform(0.32, 0.48),
        spread=rng.uniform(0.08, 0.17),
        elongation=rng.uniform(0.03, 0.11),
        waiting=rng.uniform(0.5, 1) if rng.random() < 0.85 else 3,
    )


def draw_cell(rng: Generator, growth: Growth) -> Cell:
    """Draw a cell at any point of its cycle."""
    progress = rng.uniform(-growth.waiting, 1)
    size = rng.lognormal(-0.06 if progress < 0 else 0.03, growth.spread)
    radius = DIAMETER / 2 * np.clip(size, 0.65, 1.3)
    aspect, angle = 1 + min(rng.gamma(2.5, growth.elongation), 0.6), rng.normal(0, 0.45)
    reach = radius * (0.2 + 0.66 * progress**0.6) if progress > 0 else 0.0
    mother = Ellipsoid(np.array([-0.85 * reach, 0, rng.uniform(-0.2, 0.2)]), radius, aspect, angle)
    towards = unit(np.array([np.cos(angle), -np.sin(angle), rng.normal(0, 0.2)]))
    neck = mother.place(towards)
    axis = unit(neck - mother.centre)
    bud = None
    if progress > 0:
        stretch = rng.uniform(1, 1.3)
        centre = neck + axis * (reach * stretch**0.5 - min(0.15, 0.3 * reach))
        bud = Ellipsoid(centre, reach, stretch, float(np.arctan2(axis[1], axis[0])))
    nuclei, poles = _draw_nuclei(rng, progress, mother, bud, axis, growth)
    lobes, vacuole = growth.lobes, growth.vacuole
    vacuoles = _draw_vacuoles(rng, mother, nuclei[:1], lobes, vacuole * rng.uniform(0.8, 1.2))
    if bud and progress > 0.25:
        vacuoles += _draw_vacuoles(rng, bud, nuclei[1:], lobes * 0.7, vacuole * rng.uniform(0.5, 1))
    return Cell(progress, mother, bud, neck, axis, nuclei, poles, vacuoles)


def _draw_nuclei(
    rng: Generator,
    progress: float,
    mother: Ellipsoid,
    bud: Ellipsoid | None,
    axis: Matrix,
    growth: Growth,
) -> tuple[list[Ellipsoid], list[Matrix]]:
    radius = mother.radius * rng.normal(growth.nucleus, 0.03)
    aside, pole = draw_directions(rng, 2, 0.35)
    if bud is None or progress < _ANAPHASE:
        pull = max(progress, 0) / _ANAPHASE
        # A large vacuole pushes the nucleus aside.
        out = max(rng.uniform(0.3, 0.9), 3 * (growth.vacuole - 0.38))
        offset = unit(aside + 2.5 * pull * axis) * (mother.radius - radius) * out
        shape = 1 + rng.exponential(0.18), rng.uniform(0, np.pi)
        return [Ellipsoid(mother.centre + offset, radius, *shape)], [unit(pole + 2 * pull * axis)]
    stretched = progress < _TELOPHASE
    nuclei = []
    for body, outward, share in ((mother, -axis, 0.87), (bud, axis, 0.77)):
        away = -0.75 * outward if stretched else outward * rng.uniform(-0.2, 0.7) + 0.25 * aside
        centre = body.centre + away * (body.radius - radius * share)
        shape = (rng.uniform(1.4, 2.2), 0.0) if stretched else (rng.uniform(1, 1.3), rng.normal())
        nuclei.append(Ellipsoid(centre, radius * share, *shape))
    return nuclei, [unit(0.4 * pole - axis), unit(0.4 * aside + axis)]


def _draw_vacuoles(
    rng: Generator, body: Ellipsoid, nuclei: list[Ellipsoid], lobes: float, size: float
) -> list[Ellipsoid]:
    """Pack lobes against each other, in the room that the nucleus leaves."""
    count = 1 + min(rng.poisson(max(lobes - 1, 0)), 11)
    radii = np.sort(rng.lognormal(0, 0.28, count))[::-1]
    # Lobes fuse when a cell starves or ages, and the vacuole swells.
    size = min(size * (1.1 if count == 1 else 1), 0.82)
    radii *= size * body.radius / (radii**3).sum() ** (1 / 3)
    placed: list[Ellipsoid] = []
    for radius in radii:
        room = max(body.radius - radius - 0.2, 0.05) * rng.random((40, 1)) ** (1 / 3)
        tries = body.place(draw_directions(rng, 40, 0.6) * room / body.radius)
        cost = np.zeros(40)
        for other in nuclei + placed:
            gap = np.linalg.norm(tries - other.centre, axis=1) - 0.85 * (radius + other.radius)
            cost += np.where(gap < 0, -4 * gap, 0.8 * gap)
        centre = tries[cost.argmin()]
        for nucleus in nuclei:
            overlap = radius + nucleus.radius - np.linalg.norm(centre - nucleus.centre)
            radius = max(radius - 0.3 * max(overlap, 0), 0.25)
        placed.append(Ellipsoid(centre, radius, rng.uniform(1, 1.2), rng.uniform(0, np.pi)))
    return placed
