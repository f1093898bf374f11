"""What lies between a field's light and the file that a user has."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image
from training.organelles.scenes import draw_log_uniform


def draw_clouds(rng: Generator, side: int, grain: float) -> Image:
    """Draw smooth noise of about unit variance, with features `grain` pixels across."""
    knots = rng.standard_normal((int(side / grain) + 2,) * 2, dtype=np.float32)
    return np.asarray(cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def photograph(rng: Generator, light: Image, diameter: float, noise: float | None = None) -> Image:
    """Add blur, haze, background and noise, and sometimes what preparing a figure does.

    `light` is a square that peaks at about 1, and `noise` the standard deviation at that peak.
    """
    side = len(light)
    image: Any = cv2.GaussianBlur(light, (0, 0), 0.2 + diameter * 0.035 * rng.random() ** 2)
    image *= min(light.max() / (image.max() + 1e-9), 3)
    if rng.random() < 0.4:
        small = cv2.resize(image, (side // 4,) * 2, interpolation=cv2.INTER_AREA)
        haze = cv2.GaussianBlur(small, (0, 0), diameter / 4 * rng.uniform(0.12, 0.6))
        image += cv2.resize(haze, (side, side)) * draw_log_uniform(rng, 0.1, 1.0)
    noise = draw_log_uniform(rng, 0.004, 0.18) if noise is None else noise
    image += draw_clouds(rng, side, diameter * rng.uniform(1, 4)) * (
        noise * rng.random() ** 2 * 0.5
    )
    native = side if rng.random() < 0.7 else int(side * rng.uniform(0.6, 1))
    image = cv2.resize(image, (native, native), interpolation=cv2.INTER_AREA)
    grain: Any = rng.standard_normal(image.shape, dtype=np.float32)
    if rng.random() < 0.3:
        grain = cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.4, 0.9))
    dark = draw_log_uniform(rng, 0.03, 1)
    image += grain * noise * np.sqrt(dark + (1 - dark) * np.maximum(image, 0))
    if rng.random() < 0.05:
        image[rng.integers(native, size=3), rng.integers(native, size=3)] += rng.random(3)
    if rng.random() < 0.4:
        image = _prepare_figure(rng, image, noise)
    return np.asarray(cv2.resize(image, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def _prepare_figure(rng: Generator, image: Image, noise: float) -> Image:
    """Stretch the contrast, which saturates the brightest parts, and store in 8 bits."""
    black = -noise * rng.uniform(-0.5, 5)
    white = max(float(image.max()) * rng.uniform(0.45, 1.1), black + noise)
    shown = np.clip((image - black) / (white - black), 0, 1)
    if rng.random() < 0.25:
        shown **= rng.uniform(0.6, 1.3)
    stored = (shown * draw_log_uniform(rng, 20, 2000) + 0.5).astype(np.int32).astype(np.float32)
    if rng.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
        _, jpeg = cv2.imencode(".jpg", (shown * 255).astype(np.uint8), quality)
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.float32)
    return np.asarray(stored)
