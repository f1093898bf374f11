"""Images that show no fluorescent budding yeast, which the networks must not take for it."""

import cv2
import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image
from training import animals
from training.chance import Chance
from training.organelles.camera import draw_clouds
from training.organelles.scenes import Scene, draw_log_uniform
from training.scenes import SIDE


def draw_foreign(rng: Generator, side: int) -> Image:
    """Light that peaks at about 1, or none."""
    if rng.random() < 0.08:
        return np.zeros((side, side), np.float32)
    ways = {_draw_texture: 0.1, _draw_rods: 0.1, _draw_round_cells: 0.5, _draw_animal_cells: 0.3}
    light = rng.choice(list(ways), p=list(ways.values()))(rng, side)
    return (light / (light.max() + 1e-6)).astype(np.float32)


def draw_transmitted(rng: Generator, scene: Scene) -> Image:
    """The scene's cells in DIC, brightfield or phase contrast."""
    inside = (scene.outlines > 0).astype(np.uint8)
    depth = np.sqrt(cv2.distanceTransform(inside, cv2.DIST_L2, 3))
    depth += inside * draw_clouds(rng, len(inside), rng.uniform(2, 6)) * rng.uniform(0.03, 0.3)
    depth = cv2.GaussianBlur(depth, (0, 0), rng.uniform(0.6, 1.5))
    if rng.random() < 0.4:
        light = np.tensordot(rng.normal(size=2), np.gradient(depth), 1)
    else:
        light = (depth - cv2.GaussianBlur(depth, (0, 0), rng.uniform(1, 4))) * rng.choice((-1, 1))
    return ((light - light.min()) / (np.ptp(light) + 1e-6)).astype(np.float32)


def _draw_texture(rng: Generator, side: int) -> Image:
    grain = draw_log_uniform(rng, 3, 50)
    clouds = sum(draw_clouds(rng, side, max(grain / 2**n, 1)) * rng.random() ** n for n in range(3))
    if rng.random() < 0.3:
        return np.exp(-np.abs(clouds) * rng.uniform(1, 6))
    return np.maximum(clouds - rng.uniform(-2, 0.5), 0)


def _draw_rods(rng: Generator, side: int) -> Image:
    """Bacteria and fission yeast."""
    width, length = draw_log_uniform(rng, 4, 26), rng.uniform(1.5, 4)
    light = np.zeros((side, side), np.float32)
    rim = rng.random() < 0.3
    for _ in range(1 + int(rng.uniform(0.1, 0.5) * side**2 / (width**2 * (1 + length)))):
        middle, angle = rng.uniform(0, side, 2), rng.uniform(0, np.pi)
        half = np.array([np.cos(angle), np.sin(angle)]) * width * length * rng.uniform(0.4, 0.7)
        ends, level = [(middle + sign * half).astype(int) for sign in (-1, 1)], rng.uniform(0.5, 1)
        cv2.line(light, *ends, level, int(width))
        if rim:
            cv2.line(light, *ends, level * 0.4, max(int(width) - 4, 1))
    light *= np.exp(draw_clouds(rng, side, width / 3) * rng.uniform(0, 0.4))
    return cv2.GaussianBlur(light, (0, 0), 0.5 + width / 14)


def _draw_round_cells(rng: Generator, side: int) -> Image:
    """What is most like yeast: small nuclei, even or lumpy, and cells that hardly spread."""
    chance = Chance(int(rng.integers(2**31)))
    if chance.happens(0.7):
        colony, lumpiness = animals.make_nuclei(chance).colony, rng.uniform(0.05, 0.45)
        lumps = lumpiness * draw_clouds(rng, SIDE, colony.diameter * rng.uniform(0.12, 0.25))
        light = np.clip(colony.depth / 2 + 0.5 + lumps, 0, 1) * np.exp(lumps)
        light *= rng.lognormal(0, 0.3, len(colony.bodies) + 1)[colony.labels]
        light = cv2.GaussianBlur(light.astype(np.float32), (0, 0), 0.4 + 3 * lumpiness)
        if chance.happens(0.5):  # Bright chromocentres, in the haze of a wide field
            centres = np.maximum(
                draw_clouds(rng, SIDE, colony.diameter * rng.uniform(0.12, 0.2)), 0
            )
            light *= 1 + rng.uniform(0.3, 1) * centres
            light = cv2.GaussianBlur(light, (0, 0), 0.8) + rng.random() * cv2.blur(light, (11, 11))
        elif chance.happens(0.7):  # Far apart, and of the size of a yeast's nucleus
            is_shown = rng.random(len(colony.bodies) + 1) < rng.uniform(0.25, 0.7)
            light *= cv2.dilate(
                (is_shown[colony.labels] & (colony.labels > 0)).view(np.uint8), None
            )
            light = np.block([[np.rot90(light, 2 * row + at) for at in (0, 1)] for row in (0, 1)])
    else:
        scene = animals.make_monolayer(chance)
        light = animals.photograph_monolayer(scene, chance) - 0.1
        granules = np.maximum(draw_clouds(rng, SIDE, rng.uniform(2, 4)) - 1.6, 0)
        is_outer = (scene.colony.depth > 1) & (scene.colony.depth < 0.25 * scene.colony.diameter)
        light = light + granules * is_outer * rng.uniform(0, 8) * chance.happens(0.5)
    return np.asarray(
        cv2.resize(light.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    )


def _draw_animal_cells(rng: Generator, side: int) -> Image:
    """Flat, spread cells with a stain in one to three of their parts."""
    size = draw_log_uniform(rng, *((9, 90) if rng.random() < 0.6 else (17, 36)))
    nuclei, nucleoli, bodies = np.zeros((3, side, side), np.float32)
    centres = np.zeros((0, 2))
    for centre in rng.uniform(0, side, (1 + int(rng.uniform(0.06, 0.4) * (side / size) ** 2), 2)):
        if len(centres) and np.hypot(*(centres - centre).T).min() < 1.25 * size:
            continue
        centres = np.vstack([centres, centre])
        level, radius = rng.lognormal(0, 0.3), size / 2 * rng.lognormal(0, 0.14)
        stretch, angle = rng.uniform(1.05, 1.4), rng.uniform(0, 180)
        cv2.ellipse(
            nuclei, (centre, (2 * radius * stretch, 2 * radius / stretch), angle), level, -1
        )
        for spot in centre + rng.normal(0, 0.33 * radius, (rng.integers(1, 6), 2)):
            cv2.circle(nucleoli, spot.astype(int), round(radius * rng.uniform(0.1, 0.25)), 1, -1)
        turns = np.sort(rng.uniform(0, 2 * np.pi, 8))
        corners = np.c_[np.cos(turns), np.sin(turns)] * radius * rng.uniform(1.5, 4, (8, 1))
        cv2.fillPoly(bodies, [(centre + corners).astype(np.int32)], level)
    outside = (nuclei == 0).astype(np.uint8)
    near = np.exp(-cv2.distanceTransform(outside, cv2.DIST_L2, 3) / (size * rng.uniform(0.3, 1.2)))
    cytoplasm = bodies * near * np.maximum(outside, rng.uniform(0, 0.6))

    def grains(share: float, strength: float) -> Image:
        return np.exp(draw_clouds(rng, side, max(size * share, 1.2)) * strength)

    def spots(share: float) -> Image:
        return np.maximum(draw_clouds(rng, side, max(size * share, 1.5)) - rng.uniform(0.5, 1.6), 0)

    parts = [
        lambda: (
            nuclei * (1 - nucleoli * rng.uniform(0.1, 1)) * grains(0.05, rng.uniform(0.1, 0.35))
        ),
        lambda: (
            nuclei * (1 - nucleoli * rng.uniform(0, 0.7)) * grains(0.14, rng.uniform(0.08, 0.3))
        ),
        lambda: nuclei * (nucleoli + rng.uniform(0.1, 0.4)) * grains(0.05, 0.2),
        lambda: nuclei * (spots(0.07) + rng.uniform(0.05, 0.4)),
        lambda: cytoplasm * grains(0.05, rng.uniform(0.1, 0.6)),
        lambda: cytoplasm * spots(0.06),
        lambda: cytoplasm * near**3 * spots(0.3) * grains(0.07, 0.5),
        lambda: cytoplasm * grains(0.2, 0.4) / (1 + 30 * np.log(grains(0.15, 1)) ** 2),
        lambda: (
            bodies * 0.4 + cv2.morphologyEx(bodies, cv2.MORPH_GRADIENT, None) * grains(0.3, 0.5)
        ),
    ]
    if rng.random() < 0.3:  # A DNA stain
        return cv2.GaussianBlur(parts[rng.integers(2)](), (0, 0), size * rng.uniform(0.015, 0.05))
    light = cytoplasm * grains(0.06, 0.3) * draw_log_uniform(rng, 0.01, 0.25)
    for rank, index in enumerate(rng.integers(len(parts), size=rng.integers(1, 4))):
        part = parts[index]()
        light += part / (part.max() + 1e-6) * rng.uniform(0.1, 0.8) ** rank
    return light
