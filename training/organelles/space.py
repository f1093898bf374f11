"""The box of voxels that holds one cell, and the shapes that are drawn into it.

Lengths are in micrometres, and points are (x, y, z) from the middle of the box.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_plast.arrays import Matrix

PIXEL = 0.128
SIDE = 100
PLANE_STEP = 0.4
PLANES = 16

Volume = NDArray[np.float32]
"""Fluorophore in each voxel: (plane, row, column)."""

_ACROSS = ((np.arange(SIDE) - (SIDE - 1) / 2) * PIXEL).astype(np.float32)
_DEPTHS = ((np.arange(PLANES) - (PLANES - 1) / 2) * PLANE_STEP).astype(np.float32)


def empty_volume() -> Volume:
    """Make a box with nothing in it."""
    return np.zeros((PLANES, SIDE, SIDE), np.float32)


def unit(vectors: Matrix) -> Matrix:
    """Scale vectors, along the last axis, to length 1."""
    return np.asarray(vectors / (np.sqrt((vectors * vectors).sum(-1, keepdims=True)) + 1e-9))


def draw_directions(rng: Generator, count: int, flatness: float = 1.0) -> Matrix:
    """Draw unit vectors; a `flatness` below 1 keeps them near the plane of the coverslip."""
    return unit(rng.normal(size=(count, 3)) * (1, 1, flatness))


@dataclass(frozen=True)
class Ellipsoid:
    """A body whose long axis lies in the image plane, at `angle` to x."""

    centre: Matrix
    radius: float
    aspect: float = 1.0
    angle: float = 0.0

    @property
    def _axes(self) -> Matrix:
        cos, sin, stretch = np.cos(self.angle), np.sin(self.angle), self.aspect**0.5
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        return np.asarray(turn * self.radius * np.array([[stretch], [1 / stretch], [1 / stretch]]))

    def place(self, points: Matrix) -> Matrix:
        """Map points of the unit ball into this body."""
        return np.asarray(self.centre + points @ self._axes)

    def depth(self, points: Matrix) -> Matrix:
        """Measure how far out points lie: 0 at the centre, 1 on the surface."""
        inside = (points - self.centre) @ np.linalg.inv(self._axes)
        return np.asarray(np.linalg.norm(inside, axis=-1))

    def fill(self, grow: float = 0.0) -> Volume:
        """Measure the share of each voxel that lies inside, with the radius grown by `grow`."""
        radius, stretch = max(self.radius + grow, 0.01), float(self.aspect**0.5)
        x, y, z = (float(value) for value in self.centre)
        columns, rows = (
            slice(*np.searchsorted(_ACROSS, [at - radius * stretch, at + radius * stretch]))
            for at in (x, y)
        )
        right, down = _ACROSS[columns] - x, _ACROSS[rows, None] - y
        cos, sin = float(np.cos(self.angle)), float(np.sin(self.angle))
        along, across = (right * cos + down * sin) / stretch, (down * cos - right * sin) * stretch
        height = np.sqrt(np.maximum(radius**2 - along**2 - across**2, 0)) / (stretch * PLANE_STEP)
        middle = (_DEPTHS[:, None, None] - z) / PLANE_STEP
        volume = empty_volume()
        chord = np.minimum(middle + 0.5, height) - np.maximum(middle - 0.5, -height)
        volume[:, rows, columns] = np.maximum(chord, 0)
        return volume

    def shell(self, inset: float = 0.0) -> Volume:
        """Draw the surface as a membrane, `inset` below it."""
        return self.fill(0.08 - inset) - self.fill(-0.08 - inset)


_CORNERS = np.indices((2, 2, 2)).reshape(3, 8).T


def scatter(points: Matrix, weights: Matrix | float = 1.0) -> Volume:
    """Draw point sources, each shared between the eight voxels around it."""
    last = np.array([SIDE, SIDE, PLANES]) - 1
    at = np.clip(points / (PIXEL, PIXEL, PLANE_STEP) + last / 2, 0, last - 1e-3)
    corners = at.astype(int)[:, None] + _CORNERS
    shares = (1 - np.abs(corners - at[:, None])).prod(-1) * np.reshape(weights, (-1, 1))
    volume = empty_volume()
    np.add.at(volume.ravel(), corners @ (1, SIDE, SIDE * SIDE), shares.astype(np.float32))
    return volume


def draw_texture(rng: Generator, grain: float) -> Volume:
    """Draw smooth noise of unit variance, with features about `grain` across."""

    def smoother(places: Volume) -> Volume:
        knots = np.arange(places[0] - grain, places[-1] + grain, grain, dtype=np.float32)
        weights = np.exp(-np.minimum(((places[:, None] - knots) / grain) ** 2, 16))
        return np.asarray(weights / np.linalg.norm(weights, axis=1, keepdims=True))

    across, down = smoother(_ACROSS), smoother(_DEPTHS)
    noise = rng.standard_normal((down.shape[1], across.shape[1] ** 2), dtype=np.float32)
    return np.asarray(across @ (down @ noise).reshape(PLANES, across.shape[1], -1) @ across.T)
