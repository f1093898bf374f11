"""Where a protein of each of Huh et al.'s compartments lies in a cell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Matrix
from training.organelles.cell import Cell
from training.organelles.space import (
    Ellipsoid,
    Volume,
    draw_directions,
    draw_texture,
    empty_volume,
    scatter,
    unit,
)


@dataclass(frozen=True)
class Traits:
    """What sets a protein apart from others of its compartment. Each lies between 0 and 1.

    Attributes
    ----------
    kind
        Chooses among a compartment's forms, such as septins or the actomyosin ring.
    size, number
        Of its spots or tubules.
    patchiness
        How unevenly it fills the compartment.
    spill
        How much lies in the compartment's usual neighbour, such as nucleoplasm for the nucleolus.
    """

    kind: float
    size: float
    number: float
    patchiness: float
    spill: float


def _between(share: float, low: float, high: float) -> float:
    return float(low * (high / low) ** share)


def _mottle(rng: Generator, grain: float, strength: float) -> Volume:
    return np.asarray(np.exp(draw_texture(rng, grain) * np.float32(strength)))


def _blend(main: Volume, minor: Volume, share: float) -> Volume:
    """Add `minor` with `share` times as many molecules as `main` has."""
    return main + minor * np.float32(share * main.sum() / (minor.sum() + 1e-6))


def _spots(rng: Generator, places: Matrix, radius: float, spread: float, long: float = 1) -> Volume:
    """Draw bodies of about a radius, whose brightness has the log-normal `spread`."""
    count = len(places)
    brightness = rng.lognormal(0, spread, count)
    cloud = draw_directions(rng, count * 48).reshape(count, 48, 3)
    cloud += draw_directions(rng, count)[:, None] * np.linspace(1 - long, long - 1, 48)[:, None]
    points = places[:, None] + cloud * radius * brightness[:, None, None] ** 0.35
    return scatter(points.reshape(-1, 3), np.repeat(brightness, 48))


def _line(start: Matrix, end: Matrix) -> Matrix:
    return np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / 0.08))


def _wander(rng: Generator, body: Ellipsoid, start: Matrix, length: float, bend: float) -> Matrix:
    """Trace a tubule under the cortex from `start`, a point of the unit ball."""
    steps = max(int(length / 0.1), 2)
    turns = np.cumsum(rng.normal(0, bend, (steps, 3)), axis=0)
    first = unit(start)
    side = unit(np.cross(first, draw_directions(rng, 1)[0]))
    arc = np.arange(steps)[:, None] * 0.1 / (0.8 * body.radius)
    path = first * np.cos(arc) + side * np.sin(arc) + np.cumsum(turns, axis=0) * 0.1 / body.radius
    depth = np.linalg.norm(start) + np.cumsum(rng.normal(0, 0.018, (steps, 1)), axis=0)
    return np.asarray(unit(path) * np.clip(depth, 0.4, 0.92))


def _cytoplasm(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    grain = _between(traits.size, 0.3, 0.8)
    return cell.cytosol * _mottle(rng, grain, _between(traits.patchiness, 0.04, 0.3))


def _nucleolar_caps(cell: Cell, size: float) -> Volume:
    caps = empty_volume()
    for nucleus, pole in zip(cell.nuclei, cell.poles, strict=True):
        caps += Ellipsoid(
            nucleus.centre - pole * nucleus.radius * 0.85, nucleus.radius * size
        ).fill()
    return np.minimum(caps, 1) * cell.nucleoplasm


def _nucleus(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    # Chromatin and most of what binds it leave the nucleolus dark.
    nucleolar = np.float32(np.interp(traits.kind, [0, 0.5, 0.9, 1], [-0.9, -0.4, 0, 0.4]))
    light = cell.nucleoplasm + nucleolar * _nucleolar_caps(cell, _between(traits.size, 0.75, 1.05))
    light *= _mottle(rng, 0.35, _between(traits.patchiness, 0.06, 0.5))
    if traits.spill < 0.88:
        return light
    # A DNA dye shows the mitochondria's nucleoids too.
    nucleoids = _spots(rng, cell.draw_places(rng, _count(rng, cell, 18), (0.6, 0.9)), 0.1, 0.4)
    return _blend(light, nucleoids, _between(traits.number, 0.08, 0.5))


def _nucleolus(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    caps = _nucleolar_caps(cell, _between(traits.size, 0.75, 1.15) * rng.lognormal(0, 0.1))
    if traits.kind < 0.3:
        for nucleus, pole in zip(cell.nuclei, cell.poles, strict=True):
            caps *= 1 - Ellipsoid(nucleus.centre + 0.25 * pole, 0.8 * nucleus.radius).fill()
    caps *= _mottle(rng, 0.35, _between(traits.patchiness, 0.15, 0.7))
    return _blend(caps, cell.nucleoplasm, _between(traits.spill, 0.03, 1.3))


def _nuclear_periphery(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    pores = cell.envelope * _mottle(rng, 0.25, _between(traits.patchiness, 0.15, 1))
    if traits.kind < 0.15:  # The basket's proteins avoid the nucleolus
        pores *= 1 - 0.85 * np.minimum(3 * _nucleolar_caps(cell, 0.9), 1)
    elif traits.kind > 0.85:  # Those of the membrane leak into the rest of the ER
        pores = _blend(pores, _cortical_er(cell, traits, rng), 0.5)
    return _blend(pores, cell.nucleoplasm, _between(traits.spill, 0.01, 0.4))


def _cortex(cell: Cell, inset: float, bud: float) -> Volume:
    membrane = cell.mother.shell(inset)
    return membrane + cell.bud.shell(inset) * np.float32(bud) if cell.bud else membrane


def _cortical_er(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    """A net of tubules under the plasma membrane, with more or less of it filled in as sheets."""
    grain = _between(traits.size, 0.28, 0.6)
    tubules = np.exp(-((draw_texture(rng, grain) / np.float32(0.35)) ** 2))
    sheets = 2 * (draw_texture(rng, 1.3 * grain) + np.float32(0.6 - 2 * traits.patchiness))
    cover = np.maximum(tubules * _mottle(rng, 0.4, 0.35), np.clip(sheets, 0.04, 1))
    return _cortex(cell, rng.uniform(0.1, 0.22), 1.1) * cover


def _er(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    cortical = _cortical_er(cell, traits, rng)
    ends = cell.mother.place(0.9 * draw_directions(rng, 2 + rng.poisson(3), 0.6))
    nucleus = cell.nuclei[0]
    lines = [_line(nucleus.place(unit(end - nucleus.centre)), end) for end in ends]
    tubules = [line + np.cumsum(rng.normal(0, 0.05, line.shape), axis=0) for line in lines]
    # Reticulons keep to curved membrane, and so off the nuclear envelope.
    envelope = 0.15 if traits.kind < 0.1 else _between(traits.kind, 0.5, 2.2)
    light = cortical + cell.envelope * _mottle(rng, 0.5, 0.2) * envelope
    light = _blend(light, scatter(np.concatenate(tubules)), _between(traits.number, 0.02, 0.1))
    return _blend(light, cell.cytosol * _mottle(rng, 0.4, 0.7), _between(traits.spill, 0.02, 0.7))


def _cell_periphery(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    # Long-lived transporters and eisosomes stay in the mother, so young buds are dark.
    bud = max(cell.progress, 0) ** 2 if traits.kind < 0.4 else rng.uniform(0.7, 1.4)
    light = _cortex(cell, 0.05, bud)
    if traits.patchiness > 0.72:  # Eisosomes
        count = _count(rng, cell, _between(traits.number, 45, 130))
        places = cell.mother.place(0.98 * draw_directions(rng, count))
        patches = _spots(rng, places, 0.05, 0.3, 2.5)
        light = _blend(patches, light, _between(traits.size, 0.1, 2.5))
    else:
        light *= _mottle(rng, _between(traits.size, 0.25, 0.7), 0.05 + traits.patchiness**2)
    if traits.kind > 0.88:  # A dye of the wall, which is brightest at the neck and at old scars
        scars = unit(draw_directions(rng, rng.poisson(1.2), 0.7) + cell.axis)
        rings = [_ring(cell.mother.place(0.95 * way), way, 0.5, np.zeros(1)) for way in scars]
        neck = _ring(cell.neck, cell.axis, 0.5, np.zeros(1))
        return _blend(light, sum(rings, neck), 0.05 * (1 + len(scars)))
    # What is on its way to the surface, or has been taken in from it.
    inner = (cell.lumen, cell.lumen, cell.tonoplast, cell.envelope)[int(400 * traits.size) % 4]
    most = 1.2 if inner is cell.lumen else 0.2
    return _blend(light, inner, most * max(traits.spill - 0.5, 0) * rng.lognormal(0, 0.5))


def _vacuolar_membrane(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    light = cell.tonoplast * _mottle(rng, 0.5, _between(traits.patchiness, 0.06, 0.55))
    if traits.kind < 0.3:  # A dye, or a protein that is also on the endosomes beside the vacuole
        light = _blend(light, _draw_endosomes(cell, traits, rng), 0.5 * traits.kind)
    return _blend(light, cell.lumen, _between(traits.spill, 0.01, 0.7))


def _vacuole(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    light = cell.lumen * _mottle(rng, 0.6, _between(traits.patchiness, 0.04, 0.45))
    if traits.kind < 0.5:  # Membranes part the lobes, and fold into them
        light *= np.maximum(1 - 1.5 * cell.tonoplast, 0)
    if traits.spill < 0.7:
        return light
    # Cargo on its way to be degraded.
    way = _draw_endosomes(cell, traits, rng) if traits.number < 0.6 else _cortex(cell, 0.05, 1)
    return _blend(light, way, (traits.spill - 0.7) * (0.4 if traits.number < 0.6 else 1.5))


def _mitochondrion(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    is_fragmented = traits.kind < 0.06
    length = rng.uniform(1, 2) if is_fragmented else _between(traits.size, 4.5, 10)
    paths = []
    for body in cell.bodies:
        total = _between(traits.number, 12, 55) * (body.radius / 2.3) ** 2 * rng.lognormal(0, 0.25)
        path: Matrix = np.empty((0, 3))
        for _ in range(max(round(total / length), int(body.radius > 0.8))):
            branches = len(path) and not is_fragmented and rng.random() < 0.6
            start = draw_directions(rng, 1, 0.6)[0] * rng.uniform(0.65, 0.9)
            start = path[rng.integers(len(path))] if branches else start
            path = _wander(rng, body, start, length * rng.uniform(0.5, 1.5), 0.1)
            paths.append(body.place(path * (1, 1, 0.45 + 0.5 * traits.spill)))
    if cell.bud and rng.random() < 0.6:
        paths.append(_line(cell.neck - cell.axis * rng.uniform(0.5, 1.5), cell.bud.centre))
    points = np.concatenate(paths)
    width = rng.uniform(0.13, 0.27) + 0.08 * is_fragmented
    tubes = scatter(np.repeat(points, 24, axis=0) + width * draw_directions(rng, 24 * len(points)))
    # Where tubules meet they fuse, and are no brighter than elsewhere.
    tubes = np.minimum(tubes, np.quantile(tubes[tubes > 0.05], 0.7).astype(np.float32))
    # Most proteins fill them evenly. Those of the nucleoids lie in them like beads.
    return tubes * _mottle(rng, 0.3, _between(traits.patchiness**4, 0.08, 1.1))


def _count(rng: Generator, cell: Cell, mean: float) -> int:
    volume = sum(body.radius**3 for body in cell.bodies) / 2.4**3
    return 1 + int(rng.poisson(mean * volume))


def _golgi(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    if traits.kind < 0.2:  # ER exit sites: many, small, and on the ER
        places = cell.draw_places(
            rng, _count(rng, cell, _between(traits.number, 35, 80)), (0.4, 0.9)
        )
        return _spots(rng, places, 0.1, 0.35)
    places = cell.draw_places(rng, _count(rng, cell, _between(traits.number, 8, 36)), (0.3, 0.88))
    cisternae = _spots(rng, places, _between(traits.size, 0.14, 0.3), 0.5, rng.uniform(1.5, 3))
    if traits.kind > 0.8:  # What cycles through the ER shows there too
        return _blend(cisternae, _er(cell, traits, rng), _between(traits.spill, 0.3, 2))
    return _blend(cisternae, cell.cytosol * _mottle(rng, 0.3, 0.6), _between(traits.spill, 0.05, 1))


def _draw_endosomes(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    # A tag on an ESCRT protein often makes one large class E compartment beside the vacuole.
    class_e = traits.kind < 0.3
    count = _count(rng, cell, 1.2 if class_e else _between(traits.number, 3, 11))
    places = cell.draw_places(rng, count, (0.2, 0.85))
    for index in np.flatnonzero(rng.random(count) < 0.7):
        lobe = cell.vacuoles[rng.integers(len(cell.vacuoles))]
        beside = lobe.centre + draw_directions(rng, 1, 0.7)[0] * (lobe.radius + 0.15)
        if min(body.depth(beside) for body in cell.bodies) < 0.92:
            places[index] = beside
    radius = _between(traits.size, 0.2, 0.4) if class_e else _between(traits.size, 0.12, 0.28)
    return _spots(rng, places, radius, 0.7, rng.uniform(1, 2.5))


def _endosome(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    return _blend(
        _draw_endosomes(cell, traits, rng), cell.tonoplast, 3 * max(traits.spill - 0.55, 0)
    )


def _peroxisome(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    places = cell.draw_places(rng, _count(rng, cell, _between(traits.number, 3, 15)), (0.55, 0.92))
    places[:, 2] *= 0.8
    if traits.kind < 0.4:  # On fatty acids they swell and cluster, and a long exposure smears them
        return _spots(rng, places, _between(traits.size, 0.15, 0.28), 0.55, rng.uniform(1, 2.4))
    return _spots(rng, places, _between(traits.size, 0.04, 0.14), 0.35)


def _lipid_particle(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    count = _count(rng, cell, _between(traits.number, 2.5, 14))
    places = cell.draw_places(rng, count, (0.3, 0.88))
    # Droplets bud from the nuclear ER, often in a bunch where it meets the vacuole.
    nucleus, near = cell.nuclei[0], rng.random(count) < rng.uniform(0.3, 0.9)
    junction = unit(cell.vacuoles[0].centre - nucleus.centre) * rng.uniform(0, 1.2)
    around = unit(draw_directions(rng, count, 0.7) + junction) * (nucleus.radius + 0.25)
    near &= cell.mother.depth(nucleus.centre + around) < 0.92
    places[near] = nucleus.centre + around[near]
    radius = _between(traits.size, 0.12, 0.3)
    if traits.kind < 0.35:  # A dye fills them, where a protein coats them
        sizes = 1.2 * radius * rng.lognormal(0, 0.2, count)
        light = sum(Ellipsoid(*drop).fill() for drop in zip(places, sizes, strict=True))
    else:
        light = _spots(rng, places, radius, 0.55)
    if traits.spill < 0.4:
        return light
    return _blend(light, _er(cell, traits, rng), 2 * (traits.spill - 0.4))


def _spindle_poles(cell: Cell, rng: Generator) -> Matrix:
    poles = [nucleus.place(pole) for nucleus, pole in zip(cell.nuclei, cell.poles, strict=True)]
    if len(poles) == 1 and cell.progress > 0.2:
        apart = np.interp(cell.progress, [0.2, 0.4, 0.7], [0.4, 1.5, 3.5])
        other = unit(cell.poles[0] * (1 - apart) + draw_directions(rng, 1, 0.4)[0] * 0.9)
        poles.append(cell.nuclei[0].place(other * 0.85))
    return np.array(poles)


def _spindle_pole(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    # Kinetochores, which Huh et al. count here, cluster a little more loosely.
    radius = _between(traits.size, 0.12, 0.26) if traits.kind < 0.5 else 0.05
    light = _spots(rng, _spindle_poles(cell, rng), radius, 0.2, rng.uniform(1, 2))
    return _blend(light, cell.nucleoplasm, 5 * max(traits.spill - 0.55, 0))


def _microtubule(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    poles = _spindle_poles(cell, rng)
    if len(poles) == 2 and (len(cell.nuclei) == 1 or cell.in_anaphase):
        spindle = _line(poles[0], poles[1])
        ends = np.abs(np.linspace(-1, 1, len(spindle))) ** 3
        light = scatter(spindle, (1 + 2 * traits.patchiness * ends) * 3 / len(spindle) ** 0.5)
    else:
        tufts = [
            _line(
                pole, pole + (nucleus.centre - pole) * rng.uniform(0.5, 1.2) + rng.normal(0, 0.2, 3)
            )
            for pole, nucleus in zip(poles, cell.nuclei, strict=True)
            for _ in range(3)
        ]
        light = scatter(np.concatenate(tufts))
    astral = []
    for pole in poles[rng.integers(len(poles), size=1 + rng.poisson(1.5))]:
        body = min(cell.bodies, key=lambda body: float(body.depth(pole)))
        astral.append(_line(pole, body.place(0.9 * draw_directions(rng, 1, 0.5)[0])))
    light = _blend(light, scatter(np.concatenate(astral)), _between(traits.kind, 0.1, 1.2))
    return _blend(light, cell.nucleoplasm, 5 * max(traits.spill - 0.8, 0))


def _actin(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    count = _count(rng, cell, _between(traits.number, 14, 60))
    directions = draw_directions(rng, count)
    places = cell.mother.place(0.94 * directions)
    # Patches gather where the cell grows: the bud site, the bud, and last the neck.
    polar = rng.random(count) < rng.uniform(0.4, 0.85)
    if cell.progress > 0.9 or -0.15 < cell.progress <= 0:
        places[polar] = cell.neck + directions[polar] * (0.5, 0.8, 0.8) - 0.2 * cell.axis
    elif cell.bud:
        places[polar] = cell.bud.place(0.9 * directions[polar])
    light = _spots(rng, places, _between(traits.size, 0.05, 0.13), 0.4)
    if traits.kind > 0.3:
        return light
    cables = [_wander(rng, cell.mother, 0.88 * cell.axis, 4.5, 0.05) for _ in range(7)]
    return _blend(light, scatter(cell.mother.place(np.concatenate(cables))), 4 * traits.kind)


def _ring(centre: Matrix, axis: Matrix, radius: float, offsets: Matrix) -> Volume:
    first = unit(np.cross(axis, [0.01, 0.0, 1.0]))
    turn = np.linspace(0, 2 * np.pi, 40, endpoint=False)[:, None]
    circle = first * np.cos(turn) + np.cross(axis, first) * np.sin(turn)
    rings = [centre + axis * offset + circle * (radius + 0.4 * abs(offset)) for offset in offsets]
    return scatter(np.concatenate(rings), 1 / (40 * len(offsets)))


def _bud_neck(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    radius, septin = _between(traits.size, 0.4, 0.6), traits.kind < 0.6
    if cell.bud is None:
        left = 0.6 if cell.progress > -0.15 else 0.35 * septin * (rng.random() < 0.4)
        return _ring(cell.neck - 0.1 * cell.axis, cell.axis, radius, np.zeros(1)) * np.float32(left)
    offsets = np.linspace(-0.22, 0.22, 4) if septin else np.zeros(1)
    if cell.progress > 0.85:
        offsets, radius = (np.array([-0.3, 0.3]), radius) if septin else (offsets, radius * 0.6)
    return _ring(cell.neck - 0.05 * cell.axis, cell.axis, radius, offsets)


def _bud(cell: Cell, traits: Traits, rng: Generator) -> Volume:
    if cell.bud is None or cell.progress > 0.88:
        site = cell.neck - 0.15 * cell.axis * (cell.bud is None)
        shown = cell.bud is not None or cell.progress > -0.25
        return scatter(site + rng.normal(0, (0.15, 0.25, 0.25), (60, 3)), shown / 60)
    # The tip's cap spreads over the bud as growth turns isotropic.
    focus = np.interp(cell.progress, [0, 0.7], [2.2, 0.7]) * _between(traits.size, 0.4, 1.3)
    directions = unit(draw_directions(rng, 600) + focus * cell.axis)
    depth = rng.random((600, 1)) ** (0.3 if traits.kind < 0.4 else 0.06)
    return scatter(cell.bud.place(0.95 * directions * depth), (1 + cell.progress) / 600)


PAINTERS: Mapping[str, Callable[[Cell, Traits, Generator], Volume]] = {
    "cytoplasm": _cytoplasm,
    "nucleus": _nucleus,
    "nucleolus": _nucleolus,
    "nuclear periphery": _nuclear_periphery,
    "ER": _er,
    "cell periphery": _cell_periphery,
    "vacuole": _vacuole,
    "vacuolar membrane": _vacuolar_membrane,
    "mitochondrion": _mitochondrion,
    "Golgi": _golgi,
    "endosome": _endosome,
    "peroxisome": _peroxisome,
    "lipid particle": _lipid_particle,
    "actin": _actin,
    "spindle pole": _spindle_pole,
    "microtubule": _microtubule,
    "bud neck": _bud_neck,
    "bud": _bud,
}
