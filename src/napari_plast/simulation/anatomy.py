"""One cell's organelles, and brushes that paint on the few pixels around it.

Places are complex numbers, x + iy, in pixels of that window, so that rotating is multiplying.
"""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_plast.arrays import Matrix, Vector
from napari_plast.simulation.geometry import Body, Colony, Point, Sphere, Window
from napari_plast.simulation.optics import make_smooth_noise

Points = NDArray[np.complexfloating]

# Share of the mother's radius at which a bud's spindle pole has been duplicated.
_BUD_SIZE_WITH_TWO_POLES = 0.4


@dataclass(frozen=True)
class Ball:
    """A round thing in a cell's window."""

    centre: complex
    radius: float


def draw_directions(rng: Generator, count: int) -> Points:
    """Draw steps of length 1 in random directions."""
    return np.asarray(np.exp(1j * math.tau * rng.random(count)))


class Anatomy:
    """A mother with its bud. The brushes take widths in radii of the mother.

    Attributes
    ----------
    window
        Where its pixels lie in the colony.
    inside
        1 on the cell, fading to 0 across the outline.
    reach
        From 0 at a body's centre to 1 at its wall.
    free
        Near 1 in the cell, and 0 in its nuclei and vacuoles.
    cytosol
        The depth of cytosol under each pixel, 1 being the mother's diameter.
    neck, axis
        Where the bud is, or will be, and the direction in which it grows.
    step
        The distance between the points that `lines` takes.
    """

    def __init__(self, colony: Colony, mother: Body, bud: Body | None, rng: Generator) -> None:
        bodies = (mother, bud) if bud else (mother,)
        self.window = _find_window(bodies)
        labels, depth = colony.labels[self.window], colony.depth[self.window]
        self._corner = complex(self.window[1].start, self.window[0].start)
        self._rows = np.arange(labels.shape[0], dtype=np.float32)
        self._columns = np.arange(labels.shape[1], dtype=np.float32)
        self.grid = self._columns + 1j * self._rows[:, None]
        self.mother = self._locate_ball(mother)
        self.bud = self._locate_ball(bud) if bud else None
        self.step = 0.06 * mother.radius

        in_bud = labels == (bud.id if bud else -1)
        own = (labels == mother.id) | in_bud
        self._depth = np.where(own, depth, np.float32(-mother.radius))
        self.inside: Matrix = own * np.clip(depth + 0.5, 0.1, 1)
        self.reach = 1 - self._depth / np.where(in_bud, bodies[-1].radius, mother.radius)

        self.nuclei = [self._locate_ball(body.nucleus) for body in bodies if body.nucleus]
        self.vacuoles = [self._locate_ball(vacuole) for body in bodies for vacuole in body.vacuoles]
        vacuoles = self.fill(self.vacuoles)
        self.free = self.inside * np.clip(1 - 2 * (vacuoles + self.fill(self.nuclei)), 0, 1)
        height = colony.thickness[self.window] * own / (2 * mother.radius)
        self.cytosol: Matrix = height**0.7 * (1 - 0.65 * vacuoles)

        angle = bud.angle if bud else mother.angle + rng.normal(0, 0.5)
        self.axis = cmath.rect(1, angle)
        self.neck = self.mother.centre + 0.93 * mother.reach(angle) * self.axis
        sides = draw_directions(rng, len(self.nuclei))
        self.nucleoli = [
            Ball(nucleus.centre - 0.75 * nucleus.radius * complex(side), 0.75 * nucleus.radius)
            for nucleus, side in zip(self.nuclei, sides, strict=True)
        ]
        self.poles = self._place_poles(sides, rng)

    def fill(self, balls: Sequence[Ball]) -> Matrix:
        """Paint solid balls, 1 at their centres."""
        light = np.zeros_like(self.inside)
        for ball in balls:
            squared = np.abs(self.grid - ball.centre) ** 2 / ball.radius**2
            light = np.maximum(light, np.sqrt(np.maximum(1 - squared**1.5, 0)))
        return light * self.inside

    def shell(self, balls: Sequence[Ball], width: float) -> Matrix:
        """Paint the balls' membranes: a ring, and a faint disc from above and below the focus."""
        light = 0.15 * self.fill(balls)
        for ball in balls:
            light += self._fall_off(np.abs(self.grid - ball.centre) - ball.radius, width)
        return light * self.inside

    def rim(self, depth: float, width: float) -> Matrix:
        """Paint a line that follows the wall, ``depth`` inside it."""
        return self._fall_off(self._depth - depth * self.mother.radius, width)

    def spots(self, places: Points, strength: Vector | float, width: float) -> Matrix:
        """Paint round spots whose peaks are ``strength``."""
        places = places.astype(np.complex64)[:, None]
        down = self._fall_off(self._rows - places.imag, width)
        across = self._fall_off(self._columns - places.real, width)
        return (down.T * np.asarray(strength, np.float32)) @ across

    def lines(self, places: Points, width: float) -> Matrix:
        """Paint curves of height 1 through points that lie `step` apart."""
        return self.spots(places, self.step / (self._to_pixels(width) * math.tau**0.5), width)

    def mottle(self, rng: Generator, spread: float) -> Matrix:
        """Draw a factor around 1 that varies over about a quarter of the mother's radius."""
        shape = (len(self._rows), len(self._columns))
        noise = make_smooth_noise(shape, 0.13 * self.mother.radius, rng)
        return np.exp(spread * noise - spread**2 / 2)

    def scatter(self, count: int, reach: tuple[float, float], rng: Generator) -> Points:
        """Pick places in the cytosol whose `reach` is in the given range."""
        allowed = (self.reach >= reach[0]) & (self.reach <= reach[1])
        chance = np.cumsum(allowed * self.free + 1e-6 * self.inside, dtype=np.float64)
        picked: Points = self.grid.ravel()[np.searchsorted(chance, rng.random(count) * chance[-1])]
        return picked + 0.4 * draw_directions(rng, count)

    def confine(self, places: Points) -> Points:
        """Move places that are in or beyond the wall to the nearest cortex."""
        allowed = self.reach < 0.85
        rows = np.clip(np.rint(places.imag).astype(int), 0, len(self._rows) - 1)
        columns = np.clip(np.rint(places.real).astype(int), 0, len(self._columns) - 1)
        stray = ~allowed[rows, columns]
        cortex = self.grid[allowed & (self.reach > 0.55)]
        confined = places.copy()
        confined[stray] = cortex[np.abs(places[stray, None] - cortex).argmin(axis=1)]
        return confined

    def _place_poles(self, sides: Points, rng: Generator) -> Points:
        """Put a spindle pole opposite each nucleolus, and a second on a nucleus about to divide."""
        poles = [
            nucleus.centre + 0.9 * nucleus.radius * side
            for nucleus, side in zip(self.nuclei, sides, strict=True)
        ]
        maturity = self.bud.radius / self.mother.radius if self.bud else 0.0
        if len(poles) == 1 and maturity > _BUD_SIZE_WITH_TWO_POLES:
            centre = self.nuclei[0].centre
            poles.append(centre + (poles[0] - centre) * cmath.rect(1, rng.uniform(1.5, math.pi)))
        return np.array(poles)

    def _to_pixels(self, width: float) -> float:
        # Anything narrower would flicker with its place on the pixel grid.
        return max(width * self.mother.radius, 0.5)

    def _fall_off(self, distance: Matrix, width: float) -> Matrix:
        # The cap keeps clear of denormal numbers, which are slow.
        return np.exp(-0.5 * np.minimum((distance / self._to_pixels(width)) ** 2, 50))

    def _locate_ball(self, ball: Body | Sphere) -> Ball:
        return Ball(_to_complex(ball.centre) - self._corner, float(ball.radius))


def _to_complex(point: Point) -> complex:
    return complex(point[1], point[0])


def _find_window(bodies: Sequence[Body]) -> Window:
    reaches = np.array([[1.1 * body.reach(body.angle) + 3] for body in bodies])
    centres = np.array([body.centre for body in bodies])
    top, left = np.maximum((centres - reaches).min(axis=0), 0).astype(int).tolist()
    bottom, right = (centres + reaches + 1).max(axis=0).astype(int).tolist()
    return slice(top, bottom), slice(left, right)
