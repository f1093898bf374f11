"""What a microscope makes of a colony, in transmitted light and in fluorescence.

Transmitted light is Fourier optics on a thin object, summed over a few directions of
illumination. Those images have a background near 1, and none has camera noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_plast.arrays import Image
from napari_plast.simulation.geometry import Colony, Sphere, draw_spheres, step_from

Wave = NDArray[np.complex64]

CELL_DIAMETER_UM = 4.6
_WAVELENGTH_UM = 0.55
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


@dataclass(frozen=True)
class Contents:
    """How dense the parts of a cell are, each as its excess over the cytoplasm's 1.

    ``granules`` is their mean number in a mother. A ``roundness`` under 1 flattens the cell, as
    a shallow chamber or a thin optical section does. ``variation`` is between cells.
    """

    wall: float = 0.25
    wall_um: float = 0.16
    vacuole: float = -0.45
    nucleus: float = -0.1
    granule: float = 0.9
    granules: float = 3.0
    texture: float = 0.025
    texture_um: float = 0.25
    roundness: float = 0.8
    variation: float = 0.08


@dataclass(frozen=True)
class Microscope:
    """The objective and its illumination.

    Attributes
    ----------
    aperture
        The objective's numerical aperture.
    coherence
        The condenser's aperture as a share of the objective's.
    directions
        How many directions of illumination stand for the condenser.
    aberration
        Spherical aberration, in radians at the edge of the pupil.
    """

    pixel_um: float
    aperture: float = 1.2
    defocus_um: float = 0.0
    coherence: float = 0.35
    directions: int = 6
    aberration: float = 0.0


def render_cell_channel(colony: Colony, rng: np.random.Generator) -> Image:
    """An ordinary, well-adjusted DIC image of the colony."""
    wave = transmit(1.7 * compute_density(colony, Contents(), rng))
    return render_dic(wave, Microscope(CELL_DIAMETER_UM / colony.diameter, directions=1))


def compute_density(colony: Colony, contents: Contents, rng: np.random.Generator) -> Image:
    """The matter along the light's path: about 1 through the middle of a typical mother."""
    shape, diameter = (colony.labels.shape[0], colony.labels.shape[1]), colony.diameter
    pixel_um = CELL_DIAMETER_UM / diameter
    density = np.zeros(shape, np.float32)
    inside = colony.thickness > 0
    organelles = (
        contents.vacuole * draw_spheres(shape, colony.vacuoles)[inside]
        + contents.nucleus * draw_spheres(shape, colony.nuclei)[inside]
        + contents.granule * draw_spheres(shape, _scatter_granules(colony, contents, rng))[inside]
    )
    depth = colony.depth[inside]
    path = (colony.thickness[inside] / diameter) ** contents.roundness
    wall_width = max(contents.wall_um / pixel_um, 0.6)
    wall = 0.4 * contents.wall * np.exp(-(((depth - wall_width) / wall_width) ** 2))
    texture = make_smooth_noise(shape, contents.texture_um / pixel_um, rng)[inside]
    matter = path * (1 + contents.texture * texture) + organelles / diameter + wall
    each = np.exp(contents.variation * rng.standard_normal(len(colony.bodies) + 1))
    for bud, mother in colony.links.items():
        each[bud] = each[mother] ** 0.8 * each[bud] ** 0.3
    rim = np.clip(depth + 0.25, 0, 0.75) / 0.75
    density[inside] = np.maximum(matter, 0) * each[colony.labels[inside]] * rim
    return density


def transmit(phase: Image, absorbance: Image | float = 0.0) -> Wave:
    """The light behind an object that delays it by ``phase`` radians."""
    wave = np.empty(phase.shape, np.complex64)
    wave.real, wave.imag = np.cos(phase), np.sin(phase)
    wave *= np.exp(-np.asarray(absorbance, np.float32))
    return wave


def render_dic(
    wave: Wave,
    microscope: Microscope,
    angle: float = math.pi / 4,
    shear_um: float = 0.2,
    bias: float = 1.0,
) -> Image:
    """Two copies of the wave, ``shear_um`` apart along ``angle``, interfere ``bias`` rad apart."""
    down, right = find_frequencies(wave, microscope)
    along = down * math.sin(angle) + right * math.cos(angle)
    prism = np.sin(math.pi * shear_um * along + bias / 2) / math.sin(bias / 2)
    return form_image(wave, microscope, prism.astype(np.complex64))


def render_fluorescence(density: Image, blur: float, haze: float = 0.0) -> Image:
    """Emitted light, blurred by ``blur`` pixels; a share ``haze`` of it is out of focus."""
    return (1 - haze) * smooth(density, blur) + haze * smooth(density, 5 * blur)


def render_stack(density: Image, depth: Image, planes: int, blur: float, haze: float) -> Image:
    """The planes of a Z-stack through matter that lies at this ``depth``, a plane from 0."""
    stack = np.zeros((planes, *density.shape), np.float32)
    for layer in range(planes):
        matter = density * np.maximum(1 - np.abs(depth - layer), 0)
        for plane in range(planes) if matter.any() else ():
            widening = math.hypot(1, 0.7 * (plane - layer))
            stack[plane] += render_fluorescence(matter, blur * widening, haze) / widening
    return stack


def smooth(image: Image, sigma: float) -> Image:
    """A Gaussian blur."""
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma) if sigma else image, np.float32)


def make_smooth_noise(shape: tuple[int, int], scale: float, rng: np.random.Generator) -> Image:
    """Noise of about unit spread whose features are ``scale`` pixels in radius."""
    step = max(2 * scale, 1.0)
    height, width = (int(size / step) + 2 for size in shape)
    coarse = rng.standard_normal((height, width), np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _scatter_granules(
    colony: Colony, contents: Contents, rng: np.random.Generator
) -> Sequence[Sphere]:
    granules = []
    for body in colony.bodies:
        count = rng.poisson(contents.granules * (2 * body.radius / colony.diameter) ** 2)
        for turn, offset, size in rng.random((count, 3)).tolist():
            distance = 0.8 * math.sqrt(offset) * body.reach(turn * math.tau)
            centre = step_from(body.centre, turn * math.tau, distance)
            granules.append(Sphere(centre, colony.diameter * (0.03 + 0.05 * size**2)))
    return granules


def find_frequencies(wave: Wave, microscope: Microscope) -> tuple[Image, Image]:
    """Cycles per micrometre, down and right, of the padded wave's spectrum."""
    down, right = (
        fft.fftfreq(size, microscope.pixel_um).astype(np.float32) for size in _pad_shape(wave)
    )
    return down[:, None], right[None, :]


def _pad_shape(wave: Wave) -> list[int]:
    # The margin keeps a cell on one edge from casting fringes on the opposite one.
    return [fft.next_fast_len(size + 16, real=True) for size in wave.shape]


def form_image(wave: Wave, microscope: Microscope, contrast: Wave | np.complex64) -> Image:
    """Filter the wave by ``contrast`` and the pupil, and add up the light of each direction."""
    height, width = wave.shape
    padded_height, padded_width = _pad_shape(wave)
    padding = ((8, padded_height - height - 8), (8, padded_width - width - 8))
    spectrum = fft.fft2(np.pad(wave, padding, mode="edge")) * contrast
    down, right = find_frequencies(wave, microscope)
    cutoff = microscope.aperture / _WAVELENGTH_UM
    if microscope.aberration:
        spectrum *= transmit(microscope.aberration * ((down**2 + right**2) / cutoff**2) ** 2)
    curvature = -math.pi * _WAVELENGTH_UM / 1.33 * microscope.defocus_um

    def pass_pupil(frequency: Image) -> Wave:
        # A soft pupil with a paraxial defocus is a product of one factor for each axis.
        exponent = -((frequency / cutoff) ** 2) + 1j * curvature * frequency**2
        return np.asarray(np.exp(exponent), np.complex64)

    image = np.zeros((height, width), np.float32)
    background = 0.0
    for tilt_down, tilt_right in _list_tilts(microscope.directions, microscope.coherence * cutoff):
        rows, columns = pass_pupil(down + tilt_down), pass_pupil(right + tilt_right)
        field = fft.ifft2(spectrum * rows * columns, overwrite_x=True)
        image += np.abs(field[8 : 8 + height, 8 : 8 + width]) ** 2
        background += float(abs(rows[0, 0] * columns[0, 0])) ** 2
    return image / np.float32(background)


def _list_tilts(count: int, widest: float) -> list[tuple[float, float]]:
    """Directions that fill the condenser evenly, in opposite pairs so that nothing shifts."""
    tilts = [(0.0, 0.0)] * (count % 2)
    for pair in range(count // 2):
        radius = widest * math.sqrt((pair + 0.5) / (count // 2))
        tilts += [step_from((0, 0), pair * _GOLDEN_ANGLE, side * radius) for side in (1, -1)]
    return tilts
