"""Animal cells: their stained nuclei, and stains of their cytoplasm."""

import math
from dataclasses import replace

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.simulation.geometry import Colony, Sphere, draw_spheres
from napari_plast.simulation.optics import make_smooth_noise, render_fluorescence, smooth
from training import forms
from training.chance import Chance
from training.scenes import SHAPE, SIDE, Scene, choose_diameter


def make_nuclei(rng: Chance) -> Scene:
    wanted = rng.happens(0.95)
    diameter = choose_diameter(rng, wanted)
    room = (SIDE / diameter + 0.6) ** 2
    count = 0 if rng.happens(0.03) else min(math.ceil(room * rng.log_uniform(0.05, 1.1)), 36)
    colony = forms.grow_forms(
        SHAPE, count, forms.draw_nucleus, diameter, rng, size_spread=rng.uniform(0.08, 0.36)
    )
    return _make_scene(_roughen(colony, rng.uniform(0, 0.05), rng), wanted)


def photograph_nuclei(scene: Scene, rng: Chance) -> Image:
    """Even or speckled, crisp or hazy, with dark nucleoli, bright chromocentres or a bright rim."""
    colony = scene.colony
    scale = colony.diameter / 24
    blur = rng.log_uniform(0.5, 2.2) * min(scale, 1.5)
    # People draw around all that is visibly bright, which lies beyond half the brightness.
    depth = colony.depth - 0.3 * blur
    light = np.clip(depth + 0.5, 0, 1) * (colony.thickness / colony.diameter) ** rng.uniform(0, 1)
    if rng.happens(0.3):
        light *= 1 + rng.uniform(0.3, 3) * np.clip(depth / (10 * scale), 0, 1) ** 2
    elif rng.happens(0.25):
        light *= 1 + rng.uniform(0.2, 0.9) * np.exp(-((depth / (2 * scale)) ** 2))
    each = np.exp(rng.uniform(0.1, 0.55) * rng.standard_normal(len(colony.bodies) + 1).clip(-1.6))
    grain = np.where(rng.random(len(each)) < 0.08, 0.8, rng.log_uniform(0.03, 0.35))
    texture = make_smooth_noise(SHAPE, rng.uniform(0.6, 1.3) * scale, rng) * rng.random()
    texture += make_smooth_noise(SHAPE, rng.uniform(1.3, 3.5) * scale, rng) * rng.random()
    light *= each[colony.labels] * np.exp(grain[colony.labels] * texture)
    light *= 1 - rng.uniform(0, 0.8) * rng.happens(0.5) * _draw_spots(colony, 2, 2.6 * scale, rng)
    light *= 1 + rng.uniform(0, 2) * rng.happens(0.35) * _draw_spots(colony, 4, 2 * scale, rng)
    light = light.astype(np.float32)
    if rng.happens(0.35):
        light += _draw_cytoplasm(colony, rng) * rng.log_uniform(0.03, 0.3)
    if rng.happens(0.3):
        # Stray glow, far fainter than any nucleus.
        patches = make_smooth_noise(SHAPE, rng.uniform(3, 9), rng) - rng.uniform(0.7, 1.5)
        light += np.clip(2 * patches, 0, 1) * rng.uniform(0.02, 0.1) * (len(colony.bodies) > 1)
    specks = [
        Sphere((rng.uniform(0, SIDE), rng.uniform(0, SIDE)), rng.uniform(0.7, 2))
        for _ in range(rng.poisson(rng.choice([0, 0, 1, 6])))
    ]
    light += draw_spheres(SHAPE, specks) * rng.log_uniform(0.05, 0.5)
    image = render_fluorescence(light, blur, rng.uniform(0, 0.45))
    if rng.happens(0.15):
        image = np.minimum(image, max(float(image.max()), 1) * rng.uniform(0.4, 0.9))
    return image + rng.log_uniform(0.02, 0.4)


def make_monolayer(rng: Chance) -> Scene:
    """Cells that have spread until they meet."""
    diameter = 0.9 * choose_diameter(rng, wanted=True)
    count = min(math.ceil((SIDE / diameter + 0.6) ** 2 * rng.uniform(0.3, 1.8)), 36)
    colony = forms.grow_forms(SHAPE, count, forms.draw_nucleus, diameter, rng)
    grown = rng.uniform(0, 0.2) * diameter
    gaps = colony.labels == 0
    if not gaps.all():
        distance, nearest = cv2.distanceTransformWithLabels(
            gaps.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        labels = colony.labels[~gaps][nearest - 1] * (distance <= grown)
        edges = cv2.morphologyEx(labels.astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((2, 2)))
        depth = cv2.distanceTransform((edges == 0).view(np.uint8), cv2.DIST_L2, 3) + 0.5
        colony = replace(colony, labels=labels, depth=np.where(labels > 0, depth, -depth))
    return _make_scene(_roughen(colony, rng.uniform(0.03, 0.1), rng), wanted=True)


def photograph_monolayer(scene: Scene, rng: Chance) -> Image:
    """A stain of the cortex, the cytoplasm or the fibres that wind around the nucleus."""
    colony = scene.colony
    scale = colony.diameter / 24
    nuclei = [Sphere(body.centre, body.radius * rng.uniform(0.4, 0.65)) for body in colony.bodies]
    nucleus = smooth(np.minimum(draw_spheres(SHAPE, nuclei), 1), scale)
    light = np.clip(colony.depth / (rng.log_uniform(0.5, 8) * scale), 0, 1)
    light *= 1 - rng.uniform(-0.4, 1) * nucleus
    if rng.happens(0.5):
        course = colony.depth / scale + rng.uniform(0.5, 2) * make_smooth_noise(SHAPE, 4, rng)
        light *= 1 + rng.uniform(0.4, 1) * np.sin(course * rng.uniform(1.2, 2) * scale)
    if rng.happens(0.5):
        cortex = np.exp(-((colony.depth / rng.uniform(0.8, 2)) ** 2))
        light += rng.uniform(0.3, 1.5) * cortex * np.exp(0.5 * make_smooth_noise(SHAPE, 4, rng))
    light *= np.exp(rng.uniform(0.1, 0.4) * make_smooth_noise(SHAPE, rng.log_uniform(0.6, 3), rng))
    light *= np.exp(0.3 * rng.standard_normal(len(colony.bodies) + 1))[colony.labels]
    return render_fluorescence(light, rng.uniform(0.4, 1.3), rng.uniform(0, 0.4)) + 0.1


def _make_scene(colony: Colony, wanted: bool) -> Scene:
    nothing = np.zeros(SHAPE, np.float32)
    return Scene(colony, nothing, nothing, wanted, "animal")


def _roughen(colony: Colony, share: float, rng: Chance) -> Colony:
    """Push the outlines about by a ``share`` of the diameter, which gives corners and lobes."""
    scale = colony.diameter * rng.uniform(0.15, 0.35)
    down, right = (
        place + make_smooth_noise(SHAPE, scale, rng) * min(share * colony.diameter, 0.3 * scale)
        for place in np.indices(SHAPE, np.float32)
    )

    def push(image: Image, interpolation: int) -> Image:
        image = image.astype(np.float32)
        return cv2.remap(image, right, down, interpolation, borderMode=cv2.BORDER_REPLICATE)

    return replace(
        colony,
        labels=push(colony.labels, cv2.INTER_NEAREST).astype(np.int32),
        depth=push(colony.depth, cv2.INTER_LINEAR),
        thickness=push(colony.thickness, cv2.INTER_LINEAR),
    )


def _draw_spots(colony: Colony, each: float, radius: float, rng: Chance) -> Image:
    inner = np.argwhere(colony.depth > radius)
    count = rng.poisson(each * len(colony.bodies)) if len(inner) else 0
    places = inner[rng.integers(max(len(inner), 1), size=count)].tolist()
    spots = [Sphere((y, x), radius * rng.uniform(0.5, 1.3)) for y, x in places]
    return np.minimum(draw_spheres(SHAPE, spots) / (2 * radius), 1)


def _draw_cytoplasm(colony: Colony, rng: Chance) -> Image:
    """The faint and ragged glow of the cell around each nucleus."""
    near = smooth((colony.labels > 0).astype(np.float32), min(0.4 * colony.diameter, 12))
    near *= np.exp(0.6 * make_smooth_noise(SHAPE, 8, rng))
    glow = np.clip((near - rng.uniform(0.03, 0.15)) * rng.log_uniform(3, 40), 0, 1)
    return glow * np.exp(0.2 * make_smooth_noise(SHAPE, 1.5, rng))
