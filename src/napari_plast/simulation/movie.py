"""A movie of growing yeast, whose protein enters the nucleus for a while, with the truth."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from numpy.random import Generator

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError
from napari_plast.model import FieldImages
from napari_plast.simulation.anatomy import Anatomy
from napari_plast.simulation.camera import expose
from napari_plast.simulation.design import Acquisition
from napari_plast.simulation.field import CHANNEL_WORDS, HAZE, LAMP, add_light, stain_dna
from napari_plast.simulation.geometry import (
    Body,
    Colony,
    Population,
    Sphere,
    draw_ellipsoids,
    grow_colony,
    step_from,
)
from napari_plast.simulation.optics import render_cell_channel, render_fluorescence
from napari_plast.simulation.screen import drafting

# In minutes: how long a bud grows, and how long a mother and a daughter wait before the next.
_BUDDED, _MOTHERS_WAIT, _DAUGHTERS_WAIT = 70.0, 20.0, 50.0
# A bud's radius as a share of its mother's: at first, when it gets a nucleus, and when it leaves.
_NEW_BUD, _MITOSIS, _DIVISION = 0.15, 0.72, 0.82
_EXPRESSION = 1000.0
_PUSHES = 12


@dataclass(frozen=True, kw_only=True)
class MovieDesign:
    """One position, filmed.

    Attributes
    ----------
    cells, clustered
        How many there are at first, and the share of them that touch another.
    minutes, drift
        From one frame to the next: the time, and the SD of the stage's steps in pixels.
    stimulus, rise
        The frame after which the protein enters the nucleus, and the minutes until most has.
    responders
        The share of the first cells in which it does. Daughters take after their mothers.
    bleaching
        The share of the protein's light that each frame destroys.
    """

    shape: tuple[int, int] = (256, 256)
    frames: int = 16
    cells: int = 12
    clustered: float = 0.4
    diameter: float = 30.0
    minutes: float = 3.0
    drift: float = 1.0
    stimulus: int = 4
    rise: float = 9.0
    responders: float = 0.8
    bleaching: float = 0.02

    def __post_init__(self) -> None:
        if self.frames < 2:
            raise PlastError(f"A movie cannot have {self.frames} frames; give 2 or more.")


@dataclass(frozen=True, eq=False)
class SimulatedFrame:
    """A frame's images, its bodies under the numbers of their tracks, and a row for each of those.

    ``truth`` has ``frame``, ``track``, ``mother`` (0 for the first cells), ``y``, ``x``, and the
    protein's ``enrichment`` in the nucleus.
    """

    images: FieldImages
    bodies: Labels
    truth: pd.DataFrame


@dataclass
class _Life:
    """What a body keeps from frame to frame. ``clock`` counts down to its next bud."""

    body: Body
    mother: int
    clock: float
    full_radius: float
    expression: float
    response: float
    nucleus_side: float


def simulate_movie(design: MovieDesign, seed: int) -> Iterator[SimulatedFrame]:
    """Give a movie's frames in turn."""
    rng = np.random.default_rng(seed)
    population = Population(diameter=design.diameter, budded=0, clustered=design.clustered)
    first = grow_colony(design.shape, design.cells, population, rng, 1.5 * design.diameter)
    lives = [
        _Life(
            body,
            mother=0,
            clock=rng.uniform(0, _BUDDED + _MOTHERS_WAIT),
            full_radius=body.radius,
            expression=_EXPRESSION * rng.lognormal(0, 0.3),
            response=rng.lognormal(1, 0.2) * (rng.random() < design.responders),
            nucleus_side=rng.uniform(0, math.tau),
        )
        for body in first.bodies
    ]
    for frame in range(design.frames):
        bodies = tuple(_add_nucleus(life, lives) for life in lives)
        colony = draw_ellipsoids(design.shape, bodies, design.diameter)
        age = max(frame - design.stimulus, 0) * design.minutes / design.rise
        enrichment = [1 + life.response * age * math.exp(1 - age) for life in lives]
        photons = [life.expression * (1 - design.bleaching) ** frame for life in lives]
        rows = [
            (frame, life.body.id, life.mother, *life.body.centre, own)
            for life, own in zip(lives, enrichment, strict=True)
        ]
        truth = pd.DataFrame(rows, columns=["frame", "track", "mother", "y", "x", "enrichment"])
        truth = truth[truth["track"].isin(np.unique(colony.labels))]
        yield SimulatedFrame(_take_images(colony, photons, enrichment, rng), colony.labels, truth)
        _grow(lives, design, rng)
        _push_apart(lives, rng.normal(0, design.drift, 2))


def simulate_movies(
    folder: str | Path,
    design: MovieDesign,
    replicates: int = 3,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> None:
    """Write movies of one strain, treated and untreated, with a manifest and the truth.

    Only the treated cells respond. ``folder`` is new or empty.
    """
    names = [(c, r) for c in ("untreated", "treated") for r in range(1, replicates + 1)]
    rows, truths = [], []
    with drafting(Path(folder)) as draft:
        for done, (condition, replicate) in enumerate(names):
            own = design if condition == "treated" else replace(design, responders=0)
            frames = list(simulate_movie(own, seed * len(names) + done))
            row = {"protein": "SIM001", "condition": condition, "replicate": f"day{replicate}"}
            for role in frames[0].images.planes:
                row[role] = f"SIM001_{condition}_{replicate}_{CHANNEL_WORDS[role]}.tif"
                planes = np.array([one.images.planes[role] for one in frames], np.uint16)
                about = {"axes": "TYX", "finterval": 60 * design.minutes}
                tifffile.imwrite(draft / row[role], planes, imagej=True, metadata=about)
            rows.append(row)
            truths += [one.truth.assign(movie=row["signal"]) for one in frames]
            if progress:
                progress(done + 1, len(names))
        pd.DataFrame(rows).to_csv(draft / "manifest.csv", index=False)
        (draft / "truth").mkdir()
        pd.concat(truths).to_csv(draft / "truth/tracks.csv", index=False, float_format="%.5g")


def _grow(lives: list[_Life], design: MovieDesign, rng: Generator) -> None:
    share = design.minutes / _BUDDED
    for life in list(lives):
        body = life.body
        if body.mother is not None:
            mother = lives[body.mother - 1]
            # A bud gains area at a steady pace.
            last = _DIVISION * mother.body.radius
            life.body = replace(body, radius=math.sqrt(body.radius**2 + share * last**2))
            if life.body.radius >= last:
                life.body = replace(life.body, mother=None, neck=None)
            continue
        life.body = replace(body, radius=body.radius + share * (life.full_radius - body.radius))
        life.clock -= design.minutes
        if life.clock <= 0:
            life.clock = _BUDDED + _MOTHERS_WAIT * rng.uniform(0.6, 1.4)
            angle = body.angle + math.pi * int(rng.integers(2)) + rng.normal(0, 0.7)
            aspect = 1 + Population().elongation * rng.gamma(3, 1 / 3)
            radius = _NEW_BUD * body.radius
            bud = Body(len(lives) + 1, body.centre, radius, aspect, angle, (0, 0), body.id)
            full = design.diameter / 2 * rng.lognormal(0, 0.08)
            wait = _DAUGHTERS_WAIT * rng.uniform(0.6, 1.4)
            lives.append(replace(life, body=bud, mother=body.id, clock=wait, full_radius=full))


def _push_apart(lives: list[_Life], drift: np.ndarray) -> None:
    """Let overlapping bodies give way. A mother and her bud move and turn as one."""
    bodies = [life.body for life in lives]
    owner = np.array([(body.mother or body.id) - 1 for body in bodies], np.intp)
    radius, aspect, angle = (
        np.array([getattr(body, name) for body in bodies]) for name in ("radius", "aspect", "angle")
    )
    centre = np.array([complex(*body.centre[::-1]) for body in bodies]) + complex(*drift)
    is_bud = owner != np.arange(len(bodies))

    def reach(direction: np.ndarray, at: np.ndarray) -> np.ndarray:
        turn = direction - angle[at]
        squeeze = np.cos(turn) ** 2 / aspect[at] + np.sin(turn) ** 2 * aspect[at]
        return np.asarray(radius[at] / np.sqrt(squeeze))

    def attach_buds() -> None:
        length = reach(angle, owner) + 0.8 * radius * np.sqrt(aspect)
        centre[is_bud] = (centre[owner] + length * np.exp(1j * angle))[is_bud]

    for _ in range(_PUSHES):
        attach_buds()
        apart = centre[:, None] - centre
        is_near = np.abs(apart) < 1.5 * (radius[:, None] + radius)
        one, other = (is_near & (owner[:, None] != owner)).nonzero()
        direction = np.angle(apart[one, other])
        overlap = 0.96 * (reach(direction, one) + reach(direction, other))
        push = 0.3 * np.maximum(overlap - np.abs(apart[one, other]), 0) * np.exp(1j * direction)
        lever = (centre - centre[owner])[one]
        turn = (lever.conj() * push).imag / (4 * radius[owner[one]] ** 2)
        np.add.at(centre, owner[one], push)
        angle += np.bincount(owner[one], turn, len(bodies))[owner]
    attach_buds()
    for life, place, own in zip(lives, centre.tolist(), angle.tolist(), strict=True):
        life.body = replace(life.body, centre=(place.imag, place.real), angle=own)


def _add_nucleus(life: _Life, lives: list[_Life]) -> Body:
    body = life.body
    if body.mother is not None:
        mother = lives[body.mother - 1].body
        body = replace(body, neck=step_from(mother.centre, body.angle, mother.reach(body.angle)))
        if body.radius < _MITOSIS * mother.radius:
            return body
    side = body.angle + life.nucleus_side
    nucleus = Sphere(step_from(body.centre, side, 0.35 * body.radius), 0.37 * body.radius)
    vacuole = Sphere(step_from(body.centre, side, -0.45 * body.radius), 0.3 * body.radius)
    return replace(body, nucleus=nucleus, vacuoles=(vacuole,))


def _take_images(
    colony: Colony, photons: list[float], enrichment: list[float], rng: Generator
) -> FieldImages:
    dic = render_cell_channel(colony, rng)
    gfp, dapi = np.zeros((2, *dic.shape), np.float32)
    buds = {body.mother: body for body in colony.bodies if body.mother}
    in_view = set(np.unique(colony.labels).tolist())
    for body in (one for one in colony.bodies if one.mother is None and one.id in in_view):
        cell = Anatomy(colony, body, buds.get(body.id), rng)
        nuclear = 0.6 * cell.fill(cell.nuclei)
        even = cell.cytosol + nuclear
        light = even + (enrichment[body.id - 1] - 1) * nuclear
        # The protein moves, and none is made or lost by that.
        add_light(gfp, cell, photons[body.id - 1] * light * even.sum() / light.sum(), 0)
        add_light(dapi, cell, stain_dna(cell, "healthy", rng), 0)
    optics = Acquisition()
    signal, nucleus = (
        render_fluorescence(light, optics.blur * colony.diameter / 30, HAZE) + optics.background
        for light in (gfp, dapi)
    )
    signal, dic, nucleus = (expose(one, optics, rng) for one in (signal, LAMP * dic, nucleus))
    return FieldImages.of(signal, dic, nucleus)
