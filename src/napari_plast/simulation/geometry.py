"""Budding yeast as packed, warped ellipsoids. Lengths are in pixels and points are (y, x)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_plast.arrays import Image, Labels, Matrix

Point = tuple[float, float]
Window = tuple[slice, slice]
Relief = tuple[Window, Image, Image | float]
"""Around one body: the distance inwards from its outline, and half its greatest thickness."""

_PLACING_ATTEMPTS = 24
# A bud of this share of its mother's radius is old enough to have a nucleus of its own.
_BUD_SIZE_AT_MITOSIS = 0.72


@dataclass(frozen=True)
class Population:
    """What the cells of a field have in common.

    Attributes
    ----------
    diameter
        Of a typical mother.
    size_spread
        Standard deviation of the logarithm of the mothers' sizes.
    elongation
        Mean excess of the long axis over the short one.
    budded
        Share of the cells that carry a bud.
    clustered
        Share of the cells that touch an earlier one.
    squeeze
        How far neighbours press into each other, as a share of the smaller one's diameter.
    vacuole
        Typical radius of a vacuole, as a share of its body's.
    smallest_bud
        Its radius as a share of its mother's.
    """

    diameter: float = 30.0
    size_spread: float = 0.1
    elongation: float = 0.17
    budded: float = 0.5
    clustered: float = 0.4
    squeeze: float = 0.05
    vacuole: float = 0.36
    smallest_bud: float = 0.26


@dataclass(frozen=True)
class Sphere:
    """A round organelle."""

    centre: Point
    radius: float


@dataclass(frozen=True)
class Body:
    """A mother or a bud. ``radius`` is that of a circle of the same area.

    ``angle`` is the direction (sine down, cosine right) of the long axis; a bud's points away
    from its mother. ``warp`` makes it egg-shaped. Only a bud has a ``mother`` and a ``neck``.
    """

    id: int
    centre: Point
    radius: float
    aspect: float
    angle: float
    warp: tuple[float, float]
    mother: int | None = None
    neck: Point | None = None
    nucleus: Sphere | None = None
    vacuoles: tuple[Sphere, ...] = ()

    def reach(self, direction: float) -> float:
        """Distance from the centre to the outline, ignoring the warp."""
        along, across = math.cos(direction - self.angle), math.sin(direction - self.angle)
        return self.radius / math.sqrt(along**2 / self.aspect + across**2 * self.aspect)


@dataclass(frozen=True, eq=False)
class Colony:
    """Bodies drawn on a pixel grid.

    Attributes
    ----------
    depth
        Distance inwards from the outline, which is flattened where bodies press on each other.
        Negative outside, down to minus a quarter of the diameter.
    thickness
        Length of the light's path through each body.
    """

    bodies: tuple[Body, ...]
    diameter: float
    labels: Labels
    depth: Image
    thickness: Image

    @property
    def links(self) -> dict[int, int]:
        """Each bud's mother."""
        return {body.id: body.mother for body in self.bodies if body.mother is not None}

    @property
    def nuclei(self) -> list[Sphere]:
        return [body.nucleus for body in self.bodies if body.nucleus]

    @property
    def vacuoles(self) -> list[Sphere]:
        return [vacuole for body in self.bodies for vacuole in body.vacuoles]


def grow_colony(
    shape: tuple[int, int],
    cells: int,
    population: Population,
    rng: np.random.Generator,
    margin: float = 0.0,
    obstacles: Sequence[Sphere] = (),
) -> Colony:
    """Place and draw up to ``cells`` mothers with their buds; fewer if there is no room.

    Centres keep ``margin`` away from the edge of the image. Bodies are numbered from 1. They
    settle against ``obstacles`` as they do against each other.
    """
    packing = _Packing(shape, margin, population, obstacles, rng)
    for _ in range(cells):
        packing.add_cell()
    bodies = tuple(
        _add_organelles(body, packing.bodies, population, rng) for body in packing.bodies
    )
    return draw_ellipsoids(shape, bodies, population.diameter)


def draw_ellipsoids(shape: tuple[int, int], bodies: tuple[Body, ...], diameter: float) -> Colony:
    """Draw bodies that have been given their places."""
    reliefs = (_draw_ellipsoid(shape, body, diameter) for body in bodies)
    return press_together(shape, bodies, reliefs, diameter)


def press_together(
    shape: tuple[int, int], bodies: tuple[Body, ...], reliefs: Iterable[Relief], diameter: float
) -> Colony:
    """Draw bodies of any form, each given by its relief, with a shared wall where they overlap."""
    outside = float(diameter) / 4
    deepest = np.full(shape, -outside, np.float32)
    second = np.full(shape, -4 * outside, np.float32)
    owners = np.zeros(shape, np.int32)
    radii = np.zeros(shape, np.float32)
    for body, (window, own, radius) in zip(bodies, reliefs, strict=True):
        second[window] = np.maximum(second[window], np.minimum(own, deepest[window]))
        is_deeper = own > deepest[window]
        owners[window][is_deeper] = body.id
        np.copyto(radii[window], radius, where=is_deeper)
        deepest[window] = np.maximum(deepest[window], own)
    # Where two bodies overlap, their shared wall lies halfway; its corners are rounded off.
    to_wall = (deepest - second) / 2 + np.maximum(-second, 0)
    rounding = float(diameter) / 14
    blend = np.maximum(rounding - np.abs(deepest - to_wall), 0)
    depth = np.minimum(deepest, to_wall) - blend**2 / (4 * rounding) * (to_wall < 2 * rounding)
    labels = np.where(deepest > 0, owners, 0).astype(np.int32)
    inside = np.maximum(depth + 0.25, 0)
    thickness = 2 * np.sqrt(np.maximum(inside * (2 * radii - inside), 0))
    return Colony(bodies, diameter, labels, depth, thickness)


def draw_spheres(shape: tuple[int, int], spheres: Iterable[Sphere]) -> Image:
    """The summed length of the light's path through ``spheres``."""
    path = np.zeros(shape, np.float32)
    for sphere in spheres:
        window, down, right = find_window(shape, sphere.centre, sphere.radius + 1)
        path[window] += 2 * np.sqrt(np.maximum(float(sphere.radius) ** 2 - down**2 - right**2, 0))
    return path


def find_window(shape: tuple[int, int], centre: Point, reach: float) -> tuple[Window, Image, Image]:
    """The pixels within ``reach`` of ``centre``, and their offsets down and right from it."""
    rows, columns = (
        slice(min(max(int(middle - reach), 0), size), min(max(int(middle + reach) + 2, 0), size))
        for middle, size in zip(centre, shape, strict=True)
    )
    down = np.arange(rows.start, rows.stop, dtype=np.float32) - np.float32(centre[0])
    right = np.arange(columns.start, columns.stop, dtype=np.float32) - np.float32(centre[1])
    return (rows, columns), down[:, None], right[None, :]


def step_from(point: Point, direction: float, distance: float) -> Point:
    """The point ``distance`` away from ``point``."""
    return point[0] + distance * math.sin(direction), point[1] + distance * math.cos(direction)


class _Packing:
    """Adds cells one by one where there is room."""

    def __init__(
        self,
        shape: tuple[int, int],
        margin: float,
        population: Population,
        obstacles: Sequence[Sphere],
        rng: np.random.Generator,
    ) -> None:
        self.bodies: list[Body] = []
        self._shape, self._margin, self._population, self._rng = shape, margin, population, rng
        self._taken = [Body(0, item.centre, item.radius, 1, 0, (0, 0)) for item in obstacles]

    def add_cell(self) -> None:
        population, rng = self._population, self._rng
        size = math.exp(population.size_spread * min(max(rng.normal(), -2.2), 2.2))
        mother = self._place_mother(self._shape_body(population.diameter / 2 * size))
        if mother and rng.random() < population.budded:
            share = rng.uniform(population.smallest_bud, 0.85)
            self._place_bud(self._shape_body(mother.radius * share), mother)

    def _shape_body(self, radius: float) -> Body:
        rng = self._rng
        aspect = 1 + self._population.elongation * rng.gamma(3, 1 / 3)
        warp = (rng.uniform(-0.14, 0.14), rng.uniform(-0.06, 0.06))
        return Body(len(self.bodies) + 1, (0, 0), radius, aspect, rng.uniform(0, math.tau), warp)

    def _place_mother(self, body: Body) -> Body | None:
        rng = self._rng
        touches = bool(self._taken) and rng.random() < self._population.clustered
        for _ in range(_PLACING_ATTEMPTS):
            if touches:
                neighbour = self._taken[rng.integers(len(self._taken))]
                direction = rng.uniform(0, math.tau)
                distance = neighbour.reach(direction) + body.reach(direction)
                distance -= self._find_give(body, neighbour) * rng.uniform(0.3, 1)
                centre = step_from(neighbour.centre, direction, distance)
            else:
                y, x = self._margin + rng.random(2) * np.subtract(self._shape, 2 * self._margin)
                centre = (float(y), float(x))
            placed = replace(body, centre=centre)
            if self._settle(placed):
                return placed
        return None

    def _place_bud(self, body: Body, mother: Body) -> None:
        rng = self._rng
        for _ in range(_PLACING_ATTEMPTS // 3):
            direction = mother.angle + math.pi * int(rng.integers(2)) + rng.normal(0, 0.7)
            neck = step_from(mother.centre, direction, mother.reach(direction))
            bud = replace(body, angle=direction, mother=mother.id, neck=neck)
            centre = step_from(neck, direction, bud.reach(direction) * rng.uniform(0.72, 0.9))
            if self._settle(replace(bud, centre=centre)):
                return

    def _find_give(self, body: Body, other: Body) -> float:
        return 2 * self._population.squeeze * min(body.radius, other.radius)

    def _settle(self, body: Body) -> bool:
        """Keep the body if it is in the image and there is room for it."""
        y, x = body.centre
        height, width = self._shape
        if min(y, x, height - y, width - x) < self._margin:
            return False
        for other in self._taken:
            down, right = other.centre[0] - y, other.centre[1] - x
            distance = math.hypot(down, right)
            if distance < 1.5 * (body.radius + other.radius) and other.id != body.mother:
                direction = math.atan2(down, right)
                overlap = body.reach(direction) + other.reach(direction) - distance
                if overlap > 1.5 * self._find_give(body, other) + 0.01:
                    return False
        self.bodies.append(body)
        self._taken.append(body)
        return True


def _add_organelles(
    body: Body, bodies: Sequence[Body], population: Population, rng: np.random.Generator
) -> Body:
    """Put the nucleus on one side of the body and the vacuoles on the other."""
    maturity = 1.0 if body.mother is None else body.radius / bodies[body.mother - 1].radius
    side = rng.uniform(0, math.tau)
    nucleus = None
    if maturity > _BUD_SIZE_AT_MITOSIS:
        centre = step_from(body.centre, side, body.reach(side) * rng.uniform(0.25, 0.45))
        nucleus = Sphere(centre, body.radius * rng.uniform(0.33, 0.41))
    count = int(rng.choice([1, 1, 1, 2, 3])) if maturity > 0.45 else 0
    vacuoles = []
    for index in range(count):
        direction = side + math.pi + (index - (count - 1) / 2) * 1.1
        share = min(population.vacuole * rng.uniform(0.75, 1.25) / count**0.4, 0.75)
        offset = body.reach(direction) * (0.85 - share) * rng.uniform(0.7, 1)
        vacuoles.append(Sphere(step_from(body.centre, direction, offset), body.radius * share))
    return replace(body, nucleus=nucleus, vacuoles=tuple(vacuoles))


def _draw_ellipsoid(shape: tuple[int, int], body: Body, diameter: float) -> Relief:
    reach = (body.radius + float(diameter) / 4) * math.sqrt(body.aspect) * 1.1
    window, down, right = find_window(shape, body.centre, reach)
    return window, _measure_depth(body, down, right), body.radius


def _measure_depth(body: Body, down: Matrix, right: Matrix) -> Image:
    sine, cosine, stretch = math.sin(body.angle), math.cos(body.angle), math.sqrt(body.aspect)
    radius = float(body.radius)
    along = (down * sine + right * cosine) / (radius * stretch)
    across = (down * cosine - right * sine) * (stretch / radius)
    taper, bend = body.warp
    across = across * (1 + taper * np.clip(along, -1.5, 1.5)) + bend * (along**2 - 0.25)
    return np.asarray(radius * (1 - np.sqrt(along**2 + across**2)), np.float32)
