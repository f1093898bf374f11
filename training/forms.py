"""Bodies that are no ellipsoids: shmoos, elongated cells, rods and nuclei.

Each is a row of overlapping balls. Places are complex numbers, x + iy, so turning is a product.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_plast.arrays import Vector
from napari_plast.simulation.anatomy import Points
from napari_plast.simulation.geometry import (
    Body,
    Colony,
    Point,
    Relief,
    Sphere,
    find_window,
    press_together,
)
from training.chance import Chance

_BALLS = 15
_ALONG = np.linspace(-1, 1, _BALLS)


@dataclass(frozen=True)
class Form:
    """The balls' centres and radii. ``sprouts`` is the chance of a daughter at the last ball."""

    places: Points
    radii: Vector
    sprouts: float = 0.0

    def move(self, turn: complex, step: complex) -> "Form":
        return Form(self.places * turn + step, self.radii, self.sprouts)


Drawer = Callable[[float, Chance], Form]
"""Draws a form of about the area of a circle of the given radius."""


def draw_ovoid(radius: float, rng: Chance) -> Form:
    form = _draw_oblong(radius, 1 + rng.gamma(3, 0.07), 1, rng.uniform(-0.1, 0.1), 0)
    return Form(form.places, form.radii, 0.45)


def draw_shmoo(radius: float, rng: Chance) -> Form:
    """A cell with a mating projection: a pear, a teardrop or a bowling pin."""
    if rng.happens(0.2):
        return draw_ovoid(radius, rng)
    radius *= 0.9
    along = (_ALONG + 1) / 2
    tip, length = rng.uniform(0.25, 0.6), rng.uniform(0.7, 2.1)
    radii = tip + (1 - tip) * (1 - along) ** rng.uniform(0.9, 1.2 + 0.8 * length)
    radii += rng.uniform(0, 0.08) * np.sin(math.pi * along**3)
    places = length * (along + 1j * rng.normal(0, 0.17) * along**2)
    return Form(radius * (places - 0.25 * length), radius * radii)


def draw_elongated(radius: float, rng: Chance) -> Form:
    """A sausage or a club, which often buds at its end, as pseudohyphae do."""
    if rng.happens(0.3):
        return draw_ovoid(radius, rng)
    aspect = rng.log_uniform(1.5, 4.8)
    taper, bend = rng.uniform(-0.25, 0.25), rng.normal(0, 0.13)
    form = _draw_oblong(radius * aspect**0.1, aspect, rng.uniform(0.1, 0.8), taper, bend)
    return Form(form.places, form.radii * (1 + rng.normal(0, 0.05) * np.cos(3 * _ALONG)), 0.55)


def draw_rod(radius: float, rng: Chance, shortest: float = 1.5) -> Form:
    """Fission yeast: all of one width, and growing in length."""
    width = 0.72 * radius
    aspect = rng.uniform(shortest, 3.8) if rng.happens(0.9) else rng.uniform(3.8, 6)
    places = width * (aspect - 1) * (_ALONG + 1j * rng.normal(0, 0.035) * _ALONG**2)
    return Form(
        places, width * (1 - rng.uniform(0, 0.14) * _ALONG**2 + rng.normal(0, 0.03) * _ALONG)
    )


def draw_nucleus(radius: float, rng: Chance) -> Form:
    """Round, oval, spindly, or bent like a bean."""
    aspect = 1 + rng.gamma(2, 0.2) if rng.happens(0.88) else rng.uniform(1.8, 3.8)
    bend = rng.normal(0, 0.12) if rng.happens(0.85) else rng.normal(0, 0.6)
    return _draw_oblong(radius, aspect, rng.uniform(0.4, 1), rng.normal(0, 0.1), bend)


def grow_forms(
    shape: tuple[int, int],
    cells: int,
    draw: Drawer,
    diameter: float,
    rng: Chance,
    size_spread: float | None = None,
    packed: bool = False,
) -> Colony:
    """Scatter up to ``cells`` forms, with their daughters, some of them pressed on others.

    Those that are ``packed`` are pressed harder, and mostly side by side.
    """
    if size_spread is None:
        size_spread = 0.04 if draw is draw_rod else rng.uniform(0.06, 0.22)
    clustered, give = rng.uniform(0.1, 1), diameter * rng.uniform(0.01, 0.12)
    if packed:
        clustered, give = rng.uniform(0.75, 1), diameter * rng.uniform(0.04, 0.18)
    vacuole = rng.uniform(0.15, 0.45) if draw is draw_rod or packed else rng.uniform(0.3, 0.75)
    placed: list[Form] = []
    for _ in range(cells):
        form = draw(diameter / 2 * math.exp(size_spread * np.clip(rng.normal(), -2.2, 2.2)), rng)
        touches = rng.happens(clustered)
        if packed and placed and touches and rng.happens(0.45):
            mother = _lay_beside(form, placed, give, rng)
        else:
            mother = _place(form, placed, touches, give, shape, rng)
        while mother is not None:
            placed.append(mother)
            mother = _sprout(mother, placed, draw, give, rng)
    bodies = tuple(_describe(id_, form, vacuole, rng) for id_, form in enumerate(placed, start=1))
    reliefs = (_draw_relief(shape, form, diameter) for form in placed)
    return press_together(shape, bodies, reliefs, diameter)


def _draw_oblong(radius: float, aspect: float, pointed: float, taper: float, bend: float) -> Form:
    """From a capsule, where ``pointed`` is 0, to an ellipse, where it is 1."""
    width = radius / math.sqrt(aspect)
    radii = width * np.sqrt(1 - pointed * (1 - aspect**-2) * _ALONG**2)
    reach = width * aspect - radii[0]
    taper *= min(aspect - 1, 1)
    return Form(reach * (_ALONG + 1j * bend * _ALONG**2), radii * (1 + taper * _ALONG))


def _measure_gaps(form: Form, steps: Points, others: list[Form]) -> Vector:
    """How far the form would lie from the nearest of the others after each step."""
    places = np.concatenate([other.places[::2] for other in others])
    radii = np.concatenate([other.radii[::2] for other in others])
    distances = np.abs((form.places[::2, None] - places) + steps[:, None, None])
    return np.asarray((distances - (form.radii[::2, None] + radii)).min(axis=(1, 2)))


def _place(
    form: Form, placed: list[Form], touches: bool, give: float, shape: tuple[int, int], rng: Chance
) -> Form | None:
    turn = cmath.rect(1, rng.uniform(0, math.tau))
    steps = rng.uniform(-4, shape[1] + 4, 6) + 1j * rng.uniform(-4, shape[0] + 4, 6)
    if not placed:
        return form.move(turn, steps[0])
    if touches:
        neighbour = placed[rng.integers(len(placed))]
        if rng.happens(0.4):
            turn = _find_heading(neighbour) * cmath.rect(1, rng.normal(0, 0.15))
        away = cmath.rect(form.radii.max(), rng.uniform(0, math.tau))
        steps = rng.choice(neighbour.places) + away * np.linspace(1, 5, 36)
    free = _measure_gaps(form.move(turn, 0), steps, placed) > -give
    return form.move(turn, steps[free.argmax()]) if free.any() else None


def _lay_beside(form: Form, placed: list[Form], give: float, rng: Chance) -> Form | None:
    neighbour = placed[rng.integers(len(placed))]
    turn = _find_heading(neighbour) * cmath.rect(1, rng.normal(0, 0.1))
    away = 1j * rng.sign() * turn * form.radii.max()
    steps = rng.choice(neighbour.places) + away * np.linspace(1, 3, 30)
    free = _measure_gaps(form.move(turn, 0), steps, placed) > -give
    return form.move(turn, steps[free.argmax()]) if free.any() else None


def _sprout(
    mother: Form, placed: list[Form], draw: Drawer, give: float, rng: Chance
) -> Form | None:
    if not rng.happens(mother.sprouts):
        return None
    share = rng.uniform(0.25, 1)
    daughter = draw(share * _find_radius(mother), rng)
    heading = _find_heading(mother) * cmath.rect(1, rng.normal(0, 0.5))
    start = mother.places[-1] + heading * (mother.radii[-1] + 0.75 * daughter.radii[0])
    daughter = daughter.move(heading, start - heading * daughter.places[0])
    if len(placed) > 1 and _measure_gaps(daughter, np.zeros(1, complex), placed[:-1])[0] < -give:
        return None
    return Form(daughter.places, daughter.radii, daughter.sprouts * (share > 0.75))


def _find_heading(form: Form) -> complex:
    return cmath.rect(1, cmath.phase(form.places[-1] - form.places[0]))


def _find_radius(form: Form) -> float:
    """Of a circle of about the same area."""
    width = float(form.radii.mean())
    return math.sqrt(width**2 + 2 / math.pi * width * abs(form.places[-1] - form.places[0]))


def _to_point(place: complex) -> Point:
    return float(place.imag), float(place.real)


def _describe(id_: int, form: Form, vacuole: float, rng: Chance) -> Body:
    """The ellipsoid that is most like the form, with organelles strung along the balls."""
    radius, widest = _find_radius(form), float(form.radii.max())
    aspect = max(radius / float(form.radii.mean()), 1) ** 2
    vacuoles = []
    for ball in rng.integers(_BALLS, size=rng.poisson(aspect / (2 * vacuole))):
        share = min(vacuole * rng.uniform(0.7, 1.2), 0.8)
        aside = cmath.rect((0.85 - share) * form.radii[ball], rng.uniform(0, math.tau))
        sphere = Sphere(_to_point(form.places[ball] + aside), share * float(form.radii[ball]))
        if all(math.dist(sphere.centre, other.centre) > 1.5 * other.radius for other in vacuoles):
            vacuoles.append(sphere)
    centre = _to_point(np.average(form.places, weights=form.radii**2))
    angle = cmath.phase(_find_heading(form))
    nucleus = Sphere(centre, min(0.38 * radius, 0.65 * widest))
    return Body(id_, centre, radius, aspect, angle, (0, 0), None, None, nucleus, tuple(vacuoles))


def _draw_relief(shape: tuple[int, int], form: Form, diameter: float) -> Relief:
    middle = form.places[_BALLS // 2]
    offsets, radii = (form.places - middle).astype(np.complex64), form.radii.astype(np.float32)
    reach = float((np.abs(offsets) + radii).max()) + diameter / 4
    window, down, right = find_window(shape, _to_point(middle), reach)
    squares = (down - offsets.imag[:, None, None]) ** 2 + (right - offsets.real[:, None, None]) ** 2
    depths = radii[:, None, None] - np.sqrt(squares)
    # A soft choice of the nearest ball, so that the thickness has no steps.
    depth = depths.max(axis=0)
    nearness = np.maximum(depths - depth + 1, 0)
    return window, depth, np.tensordot(radii, nearness, 1) / nearness.sum(axis=0)
