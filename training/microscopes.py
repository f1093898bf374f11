"""A scene through a microscope of random kind and adjustment, well or badly set."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.filters import erode, make_disc, measure_depth
from napari_plast.simulation import optics
from napari_plast.simulation.geometry import Colony
from napari_plast.simulation.optics import Contents, Microscope, make_smooth_noise, smooth
from training.chance import Chance
from training.contrast import render_brightfield, render_phase_contrast
from training.scenes import SHAPE, Scene

Renderer = Callable[[optics.Wave, Microscope], Image]


def photograph_brightfield(scene: Scene, rng: Chance) -> Image:
    defocus = rng.sign() * rng.log_uniform(0.25, 2.8)
    delay = rng.uniform(1, 3.6)
    if scene.chip.any() and rng.happens(0.33):
        image = _transilluminate(_clear_chip(scene), render_brightfield, defocus, delay, rng)
        return image + _paint_tall_chip(scene.chip, rng) * max(float(image.std()), 0.03)
    return _transilluminate(scene, render_brightfield, defocus, delay, rng)


def photograph_far_from_focus(scene: Scene, rng: Chance) -> Image:
    """Brightfield at low power, in which each cell is a lens: a bright spot in a dark ring."""
    defocus = rng.uniform(1.8, 5.5) * (1 if rng.happens(0.85) else -1)
    blur = rng.uniform(0.6, 1.7)

    def render(wave: optics.Wave, microscope: Microscope) -> Image:
        weak = replace(microscope, aperture=microscope.aperture * 0.6, aberration=0)
        return smooth(render_brightfield(wave, weak), blur)

    # So far from focus, nothing would tell a pillar from a cell.
    return _transilluminate(_clear_chip(scene), render, defocus, rng.uniform(1.5, 4), rng)


def paint_lenses(scene: Scene, rng: Chance) -> Image:
    """No physics: a broad dark ring on each outline, and a bright middle or a bright inner ring."""
    colony = scene.colony
    scale = colony.diameter / 24
    depth = colony.depth / scale + rng.uniform(-0.5, 0.7)
    width = rng.uniform(1.3, 3.2)
    each = np.exp(rng.uniform(0.05, 0.35) * rng.standard_normal(len(colony.bodies) + 1))
    middle = np.clip((depth - 0.5 * width) / rng.log_uniform(1.2, 5), 0, 1) * each[colony.labels]
    # A cell is never as even as a pillar, which would otherwise look just the same.
    mottle = make_smooth_noise(SHAPE, rng.uniform(1.5, 3) * scale, rng)
    hollow = rng.uniform(-0.3, 0.8) + rng.uniform(0.1, 0.3) * mottle
    middle *= (1 - hollow * np.clip((depth - width - rng.uniform(1.5, 3.5)) / 2.5, 0, 1)) * (
        1 + 0.1 * mottle
    )
    density = optics.compute_density(colony, _choose_contents(scene, rng), rng)
    middle *= 1 + rng.uniform(1, 5) * (density - smooth(density, 3))
    ring = np.exp(-((depth / width) ** 2)) - np.exp(-((6 / width) ** 2))
    ring *= 1 - _find_lost_walls(scene)
    ring *= 1 + rng.uniform(0, 0.15) * make_smooth_noise(SHAPE, 6, rng)
    image = rng.log_uniform(0.3, 1.6) * middle - rng.uniform(0.6, 1.3) * np.maximum(ring, 0)
    image -= scene.debris
    return 1 + smooth(image.astype(np.float32), rng.uniform(0.7, 1.8))


def photograph_dic(scene: Scene, rng: Chance) -> Image:
    render = partial(
        optics.render_dic,
        angle=rng.uniform(0, math.tau),
        shear_um=rng.uniform(0.08, 0.35),
        bias=rng.log_uniform(0.4, 2.2),
    )
    return _transilluminate(scene, render, rng.normal(0, 0.6), rng.uniform(0.8, 3), rng)


def photograph_phase(scene: Scene, rng: Chance) -> Image:
    halo, transmission = rng.log_uniform(0.17, 1.6), rng.uniform(0.25, 0.75)
    far_share = rng.uniform(0, 0.5) * rng.happens(0.5)

    def render(wave: optics.Wave, microscope: Microscope) -> Image:
        image = render_phase_contrast(wave, microscope, halo, transmission)
        # A real ring has sharp edges, which give the halo a long tail.
        return image - far_share * (smooth(image, 6) - 1)

    return _transilluminate(scene, render, rng.normal(0, 0.4), rng.uniform(0.6, 2.8), rng)


def paint_halos(scene: Scene, rng: Chance) -> Image:
    """No physics: phase contrast at its harshest, with dark cells inside a broad, bright halo."""
    colony = scene.colony
    depth = colony.depth * 24 / colony.diameter
    inside = np.clip((depth + rng.uniform(0.1, 1)) / rng.uniform(1.6, 3), 0, 1)
    # The halos of neighbours add up, so the gaps between them are brightest.
    halo = smooth(inside, rng.uniform(1.5, 4)) + rng.uniform(0, 0.6) * smooth(inside, 7)
    density = optics.compute_density(colony, _choose_contents(scene, rng), rng)
    inner = np.maximum(smooth(density, 4) - density, 0) * (depth > 2) * rng.uniform(0, 1.2)
    image = (1 - inside) * (rng.uniform(0.05, 0.3) + halo) + inner - scene.debris
    return smooth(image.astype(np.float32), rng.uniform(0.5, 1.2)) + 0.2


def photograph_stain(scene: Scene, rng: Chance) -> Image:
    """A stain of the cytoplasm, of the wall, or of the medium around the cells."""
    colony = scene.colony
    on_wall = rng.happens(0.15)
    contents = Contents(
        wall=rng.uniform(3, 25) if on_wall else 0,
        vacuole=rng.uniform(-1.9, -0.2) if rng.happens(0.85) else rng.uniform(0, 1.5),
        nucleus=rng.uniform(-0.4, 0.8) if rng.happens(0.8) else rng.uniform(1, 5),
        granule=rng.uniform(-1.5, 2) if rng.happens(0.85) else rng.uniform(3, 12),
        granules=rng.uniform(0, 6),
        texture=rng.uniform(0, 0.15),
        texture_um=rng.uniform(0.15, 0.5),
        roundness=rng.uniform(0.2, 1.2),
        variation=rng.uniform(0.05, 0.55),
    )
    density = optics.compute_density(colony, contents, rng)
    if not on_wall:
        # The wall takes no cytoplasmic stain, so a dark line parts neighbours.
        density *= np.clip(colony.depth / rng.uniform(0.3, 1.5) + 0.3, 0, 1)
    density += scene.debris * rng.log_uniform(0.3, 8)
    blur, haze = rng.uniform(0.45, 1.5), rng.uniform(0, 0.5)
    image = optics.render_fluorescence(density, blur, haze)
    if rng.happens(0.4):
        blurred = optics.render_fluorescence(density, blur * rng.uniform(1.3, 2), haze)
        image += _choose_unfocused(colony, rng) * (blurred * rng.uniform(0.5, 1) - image)
    if rng.happens(0.07):
        return np.maximum(1.2 * max(float(image.max()), 1) - image - scene.chip, 0)
    return image + rng.log_uniform(0.02, 0.6)


def paint_rings(scene: Scene, rng: Chance) -> Image:
    """No physics: random rings along each outline stand for the optics that are not modelled."""
    colony = scene.colony
    depth = colony.depth + rng.uniform(-0.3, 0.3)
    density = optics.compute_density(colony, _choose_contents(scene, rng), rng) + scene.debris
    width, side = rng.uniform(0.6, 1.5), rng.sign()

    def draw_ring(offset: float, spread: float) -> Image:
        return np.exp(-(((depth - offset) / spread) ** 2))

    edge = -side * draw_ring(rng.uniform(0, 1) if side > 0 else rng.uniform(-1, 0.3), width)
    edge += side * rng.uniform(0, 1) * draw_ring(-1.7 * width, 1.2 * width)
    edge += side * rng.uniform(-0.2, 0.8) * draw_ring(2.2 * width, 1.3 * width)
    edge *= 1 - _find_lost_walls(scene)
    edge *= 1 + rng.uniform(0, 0.35) * make_smooth_noise(SHAPE, rng.uniform(3, 9), rng)
    down, right = np.gradient(smooth(density, rng.uniform(0.5, 1.2)))
    relief = (rng.normal() * down + rng.normal() * right) * rng.uniform(0, 5) * rng.happens(0.5)
    inner = (density - smooth(density, rng.uniform(1, 3))) * (colony.depth > 2.5) * rng.normal(0, 5)
    image = edge + relief + inner + rng.normal(0, 0.5) * density
    return np.exp(0.25 * smooth(image, rng.uniform(0.4, 0.9)))


def paint_fringes(scene: Scene, rng: Chance) -> Image:
    """No physics: a bright rim within the outline, and a dark fringe that lies outside it.

    So a free side is boldly drawn, while pressed cells have only a hairline between their rims.
    """
    colony = scene.colony
    depth, width = colony.depth * 24 / colony.diameter, rng.uniform(0.6, 1.2)

    def draw_ring(offset: float, spread: float) -> Image:
        return np.exp(-(((depth - offset) / spread) ** 2))

    outside = rng.uniform(0.3, 1.4)
    edge = rng.uniform(0.4, 1) * draw_ring(rng.uniform(0.9, 1.8), width)
    edge -= draw_ring(-outside, 1.2 * width)
    edge -= rng.uniform(0.1, 0.7) * draw_ring(0, 0.8 * width)
    edge += rng.uniform(0, 0.5) * draw_ring(-outside - 2.3 * width, 1.3 * width)
    edge *= 1 + rng.uniform(0, 0.3) * make_smooth_noise(SHAPE, rng.uniform(3, 9), rng)
    grain = make_smooth_noise(SHAPE, rng.uniform(0.7, 1.7), rng)
    grain -= smooth(grain, 2.5)
    grain *= np.clip(depth - 1, 0, 1) * rng.uniform(0.1, 0.4) * scene.coarseness
    image = edge + grain + rng.uniform(-0.2, 0.3) * np.clip(depth / 2, 0, 1) - 2 * scene.debris
    return 1 + 0.25 * smooth(image.astype(np.float32), rng.uniform(0.3, 0.7))


def _transilluminate(
    scene: Scene, render: Renderer, defocus: float, delay: float, rng: Chance
) -> Image:
    colony = scene.colony
    density = optics.compute_density(colony, _choose_contents(scene, rng), rng)
    lost = _find_lost_walls(scene)
    density += lost * (cv2.morphologyEx(density, cv2.MORPH_CLOSE, make_disc(3)) - density)
    structures = scene.chip * rng.uniform(1.2, 5.5)
    rim = 4 * scene.chip * (1 - scene.chip)
    # Light that a steep edge bends out of the objective is lost, as if absorbed.
    wall = np.exp(-(((colony.depth - 0.5) / rng.uniform(0.7, 1.4)) ** 2)) * (1 - lost)
    absorbance = (
        rng.uniform(0, 0.08) * density
        + rng.uniform(0, 0.16) * rng.happens(0.6) * wall
        + rng.uniform(0, 1.5) * scene.debris
        + rng.uniform(0, 0.5) * rim
    )
    wave = optics.transmit(delay * (density + scene.debris) + structures, absorbance)
    microscope = Microscope(
        pixel_um=optics.CELL_DIAMETER_UM / colony.diameter,
        aperture=rng.uniform(0.55, 1.5),
        defocus_um=defocus,
        coherence=rng.uniform(0.1, 0.6),
        directions=6,
        aberration=rng.normal(0, 1.2) * rng.happens(0.5),
    )
    image = render(wave, microscope)
    if rng.happens(0.45):
        refocused = render(wave, replace(microscope, defocus_um=defocus + rng.normal(0, 1.1)))
        image += _choose_unfocused(colony, rng) * (refocused - image)
    return image


def _find_lost_walls(scene: Scene) -> Image:
    """How much of a wall is lost at each pixel: pressed cells leave no groove between them."""
    return scene.pressed * smooth(erode(scene.colony.depth > -0.7, 3).astype(np.float32), 0.8)


def _clear_chip(scene: Scene) -> Scene:
    return replace(scene, chip=np.zeros(SHAPE, np.float32))


def _paint_tall_chip(chip: Image, rng: Chance) -> Image:
    """Walls taller than the depth of focus, whose fringes are stronger than a thin object's."""
    solid = chip > 0.15
    depth = smooth(measure_depth(solid) - measure_depth(~solid), 1.2)
    down, right = np.gradient(depth)
    tilt = 1 + rng.normal(0, 0.2) * down + rng.normal(0, 0.2) * right
    spacing, width = rng.uniform(2, 3.8), rng.uniform(1, 1.9)
    strengths = (rng.uniform(0, 0.5), -1, rng.uniform(0.6, 1.8), rng.uniform(-0.6, 0.1))
    fringes = sum(
        strength * np.exp(-(((depth - order * spacing) / width) ** 2))
        for order, strength in enumerate(strengths, start=-1)
    )
    return (fringes * tilt + rng.uniform(-0.1, 0.4) * smooth(chip, 2)) * rng.uniform(2, 7)


def _choose_contents(scene: Scene, rng: Chance) -> Contents:
    is_grainy = rng.happens(0.22) or scene.coarseness > 1
    return Contents(
        wall=rng.uniform(0, 0.5),
        wall_um=rng.uniform(0.1, 0.22),
        vacuole=rng.uniform(-0.9, 0),
        nucleus=rng.uniform(-0.3, 0.1),
        granule=rng.uniform(0.2, 1.8) * scene.coarseness,
        granules=rng.uniform(10, 30) if is_grainy else rng.log_uniform(0.5, 14),
        texture=rng.uniform(0.06, 0.18) * scene.coarseness
        if is_grainy
        else rng.log_uniform(0.012, 0.08),
        texture_um=rng.uniform(0.15, 0.45),
        roundness=rng.uniform(0.45, 1.3),
        variation=rng.uniform(0.02, 0.2),
    )


def _choose_unfocused(colony: Colony, rng: Chance) -> Image:
    """How much each pixel belongs to a second plane of focus: buds often lie in another."""
    shares = [0.0]
    shares += [rng.random() * rng.happens(0.8 if body.mother else 0.4) for body in colony.bodies]
    share = np.minimum(1.5 * np.array(shares, np.float32), 1)[colony.labels]
    return smooth(share, 2) / (smooth((colony.labels > 0).astype(np.float32), 2) + 0.02)
