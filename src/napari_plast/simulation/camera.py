"""From light to the counts of a 16-bit camera."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from napari_plast.arrays import Image, Pixel
from napari_plast.simulation.design import Acquisition

FULL_WELL = 65535


def displace(image: NDArray[Pixel], offset: tuple[int, int]) -> NDArray[Pixel]:
    """Move an image by whole pixels (down, right), filling with zeros."""
    down, right = offset
    moved = np.roll(image, offset, axis=(0, 1))
    moved[slice(down) if down >= 0 else slice(down, None)] = 0
    moved[:, slice(right) if right >= 0 else slice(right, None)] = 0
    return moved


def draw_shading(shape: tuple[int, int], loss: float, rng: Generator) -> Image:
    """Draw a vignette, a little off centre, that falls from 1 to ``1 - loss``."""
    down, right = (
        (np.linspace(-1, 1, size, dtype=np.float32) - rng.uniform(-0.3, 0.3)) ** 2 for size in shape
    )
    scale = loss / float(down.max() + right.max())
    return np.asarray((1 - scale * down)[:, None] - scale * right, np.float32)


def expose(photons: Image, acquisition: Acquisition, rng: Generator) -> Image:
    """Add shot and read noise, and count.

    Shot noise is drawn as a Gaussian of the same variance: at the hundred or so photons of the
    background it cannot be told from Poisson's, and takes a fraction of the time.
    """
    counts = rng.standard_normal(photons.shape, np.float32)
    counts *= np.sqrt(np.maximum(photons, 0) + acquisition.read_noise**2)
    counts += photons
    counts *= acquisition.gain
    counts += acquisition.dark_level
    return np.clip(np.rint(counts, out=counts), 0, FULL_WELL, out=counts)
