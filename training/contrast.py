"""Brightfield and phase contrast, by the Fourier optics with which the package draws DIC."""

import math

import numpy as np

from napari_plast.arrays import Image
from napari_plast.simulation.optics import Microscope, Wave, find_frequencies, form_image


def render_brightfield(wave: Wave, microscope: Microscope) -> Image:
    """Plain transmitted light, in which a cell shows only away from focus."""
    return form_image(wave, microscope, np.complex64(1))


def render_phase_contrast(
    wave: Wave, microscope: Microscope, halo_um: float = 0.7, transmission: float = 0.55
) -> Image:
    """The phase ring dims and shifts the unscattered light, and with it all coarse detail."""
    down, right = find_frequencies(wave, microscope)
    on_ring = np.exp(-2 * (math.pi * halo_um) ** 2 * (down**2 + right**2))
    plate = (1 + on_ring * (-1j * transmission - 1)) / transmission
    return form_image(wave, microscope, plate.astype(np.complex64))
