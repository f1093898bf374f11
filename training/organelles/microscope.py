"""Widefield and confocal images of a volume, by scalar diffraction."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from training.organelles.space import PIXEL, PLANE_STEP, PLANES, SIDE, Volume

_WAVELENGTH = 0.51
_FOCUS_RANGE = 11


@dataclass(frozen=True)
class Microscope:
    """An objective, and how it is focused.

    Attributes
    ----------
    transfer
        The optical transfer function for each distance from the focal plane.
    blur
        The standard deviation of a point's image in focus, in micrometres.
    """

    transfer: NDArray[np.float32]
    blur: float

    def image(self, volume: Volume, foci: Sequence[int]) -> NDArray[np.float32]:
        """Take a stack of a volume, with the focus these numbers of planes from its middle."""
        lit = np.flatnonzero(volume.max(axis=(1, 2)))
        spectra = fft.rfft2(volume[lit])
        planes = [(spectra * self.transfer[lit + _FOCUS_RANGE - at]).sum(0) for at in foci]
        return np.asarray(fft.irfft2(np.array(planes)))


def build_microscope(
    aperture: float,
    pinhole: float | None = None,
    crosstalk: float = 0.0,
    aberration: float = 0.0,
    blur: tuple[float, float] = (0.0, 0.0),
) -> Microscope:
    """Compute a microscope's blur.

    Parameters
    ----------
    aperture
        The numerical aperture.
    pinhole
        Its radius in the specimen, in micrometres; none for widefield.
    crosstalk
        The share of stray light that a spinning disk's other pinholes let through.
    aberration
        Spherical aberration at the pupil's rim, in radians.
    blur
        What else spreads a point, across and in depth, in micrometres: the camera's pixels, a
        mismatch of refractive index, the cell wall, and organelles that move while exposed.
    """
    side, index = 2 * SIDE, max(1.33, aperture / 0.93)
    frequency = fft.fftfreq(side, PIXEL / 2)
    radial = np.hypot(frequency[:, None], frequency)
    rim = radial * _WAVELENGTH / aperture
    axial = np.sqrt(np.maximum((index / _WAVELENGTH) ** 2 - radial**2, 0))
    count = PLANES + 2 * _FOCUS_RANGE
    defocus = (np.arange(2 * count) - count + 0.5)[:, None, None] * PLANE_STEP / 2
    phase = (2 * np.pi * axial * defocus + aberration * (rim**4 - rim**2)).astype(np.float32)
    pupil = np.where(rim < 1, np.cos(phase) + 1j * np.sin(phase), 0).astype(np.complex64)
    spread = np.abs(fft.ifft2(pupil)) ** 2
    spread /= spread[0].sum()
    if pinhole is not None:
        hole = (radial / frequency[1] * PIXEL / 2 <= pinhole).astype(np.float32)
        spread *= fft.irfft2(fft.rfft2(spread) * fft.rfft2(hole)) + crosstalk
    transfer = fft.rfft2(spread.reshape(count, 2, side, side).mean(1)).real
    transfer *= np.exp(-2 * (np.pi * blur[0] * radial[:, : SIDE + 1]) ** 2)
    transfer = gaussian_filter1d(transfer, blur[1] / PLANE_STEP + 1e-3, axis=0)
    kept = transfer[:, np.r_[: SIDE // 2, -SIDE // 2 : 0], : SIDE // 2 + 1]
    width = np.hypot(0.21 * _WAVELENGTH / aperture, blur[0])
    return Microscope((kept / kept[:, 0, 0].max()).astype(np.float32), float(width))


def draw_microscope(rng: Generator, widefield: bool, softest: float = 1.0) -> Microscope:
    """Draw one of the microscopes that yeast is imaged on, from a 40× screen to the sharpest."""
    aberration, softness = rng.normal(0, 2.2), softest * rng.random()
    blur = 0.24 * softness, softness * rng.uniform(0.2, 1)
    aperture = 1.45 - 0.65 * rng.random() * (0.3 + 0.7 * softness)
    if widefield:
        return build_microscope(aperture, None, 0, aberration, (0.6 * blur[0], 0.6 * blur[1]))
    pinhole, crosstalk = rng.uniform(0.15, 0.5 + 0.5 * softness), rng.uniform(0, 0.2) ** 2
    return build_microscope(aperture, pinhole, crosstalk, aberration, blur)
