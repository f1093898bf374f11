"""What gets into an image without being in the specimen: dust, blur, shading, noise, lettering."""

import string

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.simulation.geometry import find_window
from napari_plast.simulation.optics import make_smooth_noise, smooth
from training.chance import Chance
from training.scenes import SHAPE, SIDE


def add_stray_light(image: Image, contrast: float, rng: Chance) -> Image:
    """Add dust, floating cells and uneven light, in proportion to the cells' ``contrast``."""
    stray = np.zeros(SHAPE, np.float32)
    for _ in range(rng.poisson(rng.choice([0, 0, 1, 3, 8]))):
        stray += _draw_dust_ring(rng) * rng.log_uniform(0.04, 0.45)
    for _ in range(rng.poisson(0.3)):
        stray += _draw_blob(rng) * rng.sign() * rng.log_uniform(0.15, 1.3)
    if rng.happens(0.6):
        stray += make_smooth_noise(SHAPE, rng.uniform(15, 60), rng) * rng.log_uniform(0.03, 0.7)
    if rng.happens(0.4):
        stray += make_smooth_noise(SHAPE, rng.log_uniform(1, 9), rng) * rng.log_uniform(0.01, 0.12)
    return image + contrast * stray


def add_shadows(image: Image, contrast: float, rng: Chance) -> Image:
    """Add the uneven background of fluorescence, and the shadows of dust on the camera."""
    stray = make_smooth_noise(SHAPE, rng.uniform(12, 60), rng) * rng.log_uniform(0.005, 0.2)
    for _ in range(rng.poisson(0.25)):
        stray -= _draw_blob(rng) * rng.log_uniform(0.03, 0.4)
    return image + contrast * stray


def record(image: Image, contrast: float, rng: Chance, noisiest: float = 0.38) -> Image:
    """Pass the image through a camera, perhaps one with coarser pixels, and a file format."""
    if rng.happens(0.25):
        image = image + rng.uniform(0, 1.2) * (image - smooth(image, rng.uniform(1, 4)))
    elif rng.happens(0.2):
        image = smooth(image, rng.uniform(0.5, 1.1))
    if rng.happens(0.25):
        side = round(SIDE * rng.uniform(0.48, 0.95))
        image = cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)
    level = contrast * rng.log_uniform(0.008, noisiest)
    noise = rng.standard_normal(image.shape, np.float32)
    if rng.happens(0.2):
        noise = 1.6 * smooth(noise, rng.uniform(0.5, 0.9))
    if rng.happens(0.5):
        noise *= np.sqrt(np.clip(image / max(float(image.mean()), 1e-3), 0.1, 4))
    if rng.happens(0.1):
        noise += rng.uniform(0, 0.7) * rng.standard_normal((len(image), 1), np.float32)
    image = image + level * noise
    if rng.happens(0.08):
        image.flat[rng.integers(image.size, size=3)] += contrast * rng.uniform(1, 10)
    return cv2.resize(_save(image, contrast, rng), SHAPE, interpolation=cv2.INTER_CUBIC)


def add_lettering(image: Image, contrast: float, rng: Chance) -> Image:
    """Burn in text, a scale bar, or the blank margin of a shifted or stitched image."""
    ink = np.zeros(SHAPE, np.uint8)
    x, y = (int(value) for value in rng.integers(-10, SIDE - 10, 2))
    kind = rng.random()
    if kind < 0.65:
        letters = list(string.ascii_letters + string.digits + "OOo0086QDGBe")
        size = rng.log_uniform(0.35, 2.2)
        weight = max(round(size * rng.uniform(1, 3)), 1)
        text = "".join(rng.choice(letters, 6))
        cv2.putText(ink, text, (x - 20, y + 20), int(rng.choice([0, 2, 3])), size, 255, weight)
    elif kind < 0.85:
        ink[max(y, 0) : y + int(rng.integers(12, 19)), max(x, 0) : x + rng.integers(30, 90)] = 255
    else:
        ink[:, : rng.integers(2, 30)] = 255
    colour = float(np.median(image)) + rng.sign() * contrast * rng.log_uniform(1, 8)
    return image + smooth(ink.astype(np.float32) / 255, 0.5) * (colour - image)


def _save(image: Image, contrast: float, rng: Chance) -> Image:
    """Gamma, clipping and few grey levels, as in an image scaled for display."""
    if rng.happens(0.25):
        low, span = image.min(), max(float(np.ptp(image)), 1e-6)
        image = low + span * ((image - low) / span + 0.02) ** rng.log_uniform(0.55, 1.7)
    if rng.happens(0.15):
        middle = float(np.median(image))
        below, above = (contrast * rng.uniform(0.5, 2) for _ in range(2))
        image = np.clip(image, middle - below, middle + above)
    if rng.happens(0.1):
        step = contrast * rng.uniform(0.03, 0.2)
        image = np.round(image / step) * step
    return image


def _draw_dust_ring(rng: Chance) -> Image:
    """The shadow of a speck far from focus: a disc, a ring, or a set of fringes."""
    radius = rng.log_uniform(2, 14)
    distance = _measure_distance(rng, 1) / radius
    if rng.happens(0.5):
        fringes = np.cos(rng.uniform(2, 6) * distance ** rng.uniform(1.2, 2) + rng.uniform(0, 6.3))
        return fringes * np.exp(-(distance**2) * rng.uniform(0.5, 1.2))
    ring = np.exp(-(((distance - 1) / max(rng.uniform(0.15, 0.45), 1 / radius)) ** 2))
    return rng.uniform(-0.8, 0.6) * np.exp(-(distance**4)) - ring * rng.uniform(0.3, 1)


def _draw_blob(rng: Chance) -> Image:
    """A lump floating far above the focus. It has no dark rim, which would make it a cell."""
    distance = _measure_distance(rng, rng.uniform(1, 1.4)) / rng.log_uniform(4, 20)
    return np.exp(-(distance ** rng.uniform(1.5, 2.1)))


def _measure_distance(rng: Chance, stretch: float) -> Image:
    _, down, right = find_window(SHAPE, (rng.uniform(0, SIDE), rng.uniform(0, SIDE)), 2 * SIDE)
    return np.sqrt((down * stretch) ** 2 + right**2)
