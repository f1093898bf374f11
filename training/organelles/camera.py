"""What lies between a field's light and the file that a user has."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from napari_plast.arrays import Image, Mask
from training.organelles.scenes import draw_log_uniform


def draw_clouds(rng: Generator, side: int, grain: float) -> Image:
    """Draw smooth noise of about unit variance, with features `grain` pixels across."""
    knots = rng.standard_normal((int(side / grain) + 2,) * 2, dtype=np.float32)
    return np.asarray(cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


class Photograph(NamedTuple):
    """An image, its noise, and its blur beyond the optics' as a share of the diameter."""

    image: Image
    noise: float
    blur: float


def photograph(
    rng: Generator, light: Image, diameter: float, cells: Mask | None = None, noisiest: float = 0.3
) -> Photograph:
    """Add blur, haze, background and noise, and sometimes what software does afterwards.

    `light` is a square that peaks at about 1, and `noisiest` the most that the noise's standard
    deviation is at that peak. Given where the `cells` are, the rest is sometimes masked.
    """
    side = len(light)
    blur = 0.03 * rng.random() ** 3 if rng.random() < 0.87 else rng.uniform(0.03, 0.11)
    image: Any = cv2.GaussianBlur(light, (0, 0), 0.2 + diameter * blur)
    if rng.random() < 0.2:  # Astigmatism, or drift during the exposure
        image = cv2.GaussianBlur(image, (0, 0), 0.1, sigmaY=diameter * rng.uniform(0.015, 0.04))
    image *= min(light.max() / (image.max() + 1e-9), 3)
    noise = (
        draw_log_uniform(rng, 0.003, 0.14)
        if rng.random() < 0.9
        else draw_log_uniform(rng, 0.1, noisiest)
    )
    image = _add_stray_light(rng, image, diameter, noise)
    # Small cells are enlarged for the networks, and their noise with them.
    counts = rng.random() < 0.06
    is_small = rng.random() < (0.7 if counts else 0.28) and diameter < 36
    coarseness = rng.uniform(0.4, 1) if is_small else 1.0
    native = max(round(side * max(coarseness, min(10 / diameter, 1))), 4)
    image = cv2.resize(image, (native, native), interpolation=cv2.INTER_AREA)
    image = _count_photons(rng, image) if counts else _add_noise(rng, image, noise)
    if rng.random() < 0.05:
        image[rng.integers(native, size=3), rng.integers(native, size=3)] += 2 * rng.random(3)
    if blur < 0.03:
        image = _process(rng, image, diameter * native / side)
    if rng.random() < 0.35:
        image = _prepare_figure(rng, image, noise)
    image = cv2.resize(image, (side, side), interpolation=cv2.INTER_CUBIC)
    if cells is not None and cells.any() and rng.random() < 0.05:
        image = _mask_background(rng, image, cells, diameter)
    pixels = 0.4 * (side / native - 1) / diameter
    return Photograph(np.asarray(image, np.float32), noise, float(np.hypot(blur, pixels)))


def _add_stray_light(rng: Generator, image: Any, diameter: float, noise: float) -> Any:
    side = len(image)
    if rng.random() < 0.4:
        small = cv2.resize(image, (side // 4,) * 2, interpolation=cv2.INTER_AREA)
        haze = cv2.GaussianBlur(small, (0, 0), diameter / 4 * rng.uniform(0.12, 0.7))
        image += cv2.resize(haze, (side, side)) * draw_log_uniform(rng, 0.1, 1.5)
    unevenness = noise * rng.random() ** 2 * 0.5 + 0.15 * rng.random() ** 10
    image += draw_clouds(rng, side, diameter * rng.uniform(1.5, 5)) * unevenness
    if rng.random() < 0.08:  # Debris on the coverslip
        specks = np.maximum(draw_clouds(rng, side, max(diameter / 10, 1)) - 2.6, 0)
        image += specks * draw_log_uniform(rng, 0.05, 0.6)
    return image


def _add_noise(rng: Generator, image: Any, noise: float) -> Any:
    grain: Any = rng.standard_normal(image.shape, dtype=np.float32)
    if rng.random() < 0.25:
        grain = cv2.GaussianBlur(grain, (0, 0), rng.uniform(0.4, 0.9))
    if rng.random() < 0.08:  # A sensor's rows differ
        grain += rng.standard_normal((len(image), 1), dtype=np.float32) * rng.uniform(0.1, 0.4)
    dark = draw_log_uniform(rng, 0.02, 1)
    return image + grain * noise * np.sqrt(dark + (1 - dark) * np.maximum(image, 0))


def _count_photons(rng: Generator, image: Any) -> Any:
    """A point scanner: a few photons a pixel, each amplified by chance, on a black ground."""
    peak = draw_log_uniform(rng, 2.5, 40)
    photons = rng.poisson(np.maximum(image, 0) * peak + draw_log_uniform(rng, 0.005, 0.4))
    return ((rng.gamma(2 * photons) / 2 if rng.random() < 0.6 else photons) / peak).astype(
        np.float32
    )


def _process(rng: Generator, image: Any, diameter: float) -> Any:
    """Deconvolve, take off the background with a small ball, smooth, or leave alone."""
    kind = rng.random()
    if kind < 0.12:
        image = cv2.GaussianBlur(image, (0, 0), 0.35 + diameter * 0.012)
        haze = cv2.GaussianBlur(image, (0, 0), diameter * rng.uniform(0.06, 0.2))
        sharp = np.maximum(image - rng.uniform(0.4, 0.9) * haze, 0) ** rng.uniform(1, 1.4)
        return sharp * (image.max() / (sharp.max() + 1e-6))
    if kind < 0.16:
        width = int(diameter * rng.uniform(0.3, 0.9)) | 1
        opened = cv2.morphologyEx(cv2.blur(image, (3, 3)), cv2.MORPH_OPEN, np.ones((width, width)))
        return np.maximum(image - cv2.blur(opened, (width // 2 + 1,) * 2), 0)
    return cv2.medianBlur(image, 3) if kind < 0.18 else image


def _mask_background(rng: Generator, image: Any, cells: Mask, diameter: float) -> Any:
    """Blank all that is outside the cells, along their outlines or a loose line around them."""
    away = cv2.distanceTransform((~cells).astype(np.uint8), cv2.DIST_L2, 3)
    margin = diameter * 0.25 * rng.random() * (1 + 0.4 * draw_clouds(rng, len(image), diameter / 2))
    level = np.quantile(image, 0.2) - np.ptp(image) * 0.3 * rng.random() ** 2
    return np.where(away <= np.maximum(margin, 0), image, level)


def _prepare_figure(rng: Generator, image: Image, noise: float) -> Image:
    """Stretch the contrast, which saturates the brightest parts, and store in 8 bits."""
    black = -noise * rng.uniform(-1, 5)
    white = max(float(image.max()) * rng.uniform(0.35, 1.1), black + noise)
    shown = np.clip((image - black) / (white - black), 0, 1)
    if rng.random() < 0.25:
        shown **= rng.uniform(0.5, 1.3)
    stored = (shown * draw_log_uniform(rng, 20, 2000) + 0.5).astype(np.int32).astype(np.float32)
    if rng.random() < 0.2:
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
        _, jpeg = cv2.imencode(".jpg", (shown * 255).astype(np.uint8), quality)
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), np.float32)
    return np.asarray(stored)
