"""Bring any microscope's image to the size and contrast that the network was trained on."""

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.averaging import average_areas
from napari_plast.quantiles import interpolate_quantile

WORKING_DIAMETER = 24.0
"""Images are resized so that a cell is this many pixels across, as in training."""

STRIDE = 8
"""The sides of the network's input are multiples of this."""

_SMALLEST_SIDE = 2 * STRIDE
# The two neighbourhoods are Gaussian, with these widths in cell diameters.
_BACKGROUND_REACH = 2.0
_CONTRAST_REACH = 1.3


def rescale_image(image: Image, diameter: float) -> Image:
    """Resize the image so that cells of ``diameter`` come close to the working diameter."""
    zoom = WORKING_DIAMETER / diameter
    height, width = (
        max(round(side * zoom / STRIDE) * STRIDE, _SMALLEST_SIDE) for side in image.shape
    )
    if zoom < 1:
        return average_areas(image, (height / image.shape[0], width / image.shape[1]))
    return _resize(image, height, width, cv2.INTER_CUBIC)


def normalise_contrast(image: Image) -> Image:
    """Each pixel's departure from the background, in units of the contrast around it.

    That unit never falls below the camera's noise, nor far below the field's strongest contrast,
    so neither an empty field nor an empty corner is stretched until it seems to hold something.
    The result does not depend on the image's scale or offset.
    """
    least = image.min()
    span = float(image.max() - least)
    # Resizing a blank image leaves rounding errors, which must not be stretched.
    if span <= 1e-5 * abs(float(image.flat[0])):
        return np.zeros_like(image)
    detail = image - least
    detail /= np.float32(span)
    # The median keeps hot pixels out of the statistics.
    calm = cv2.medianBlur(detail, 3)
    background = _enlarge(_average_around(calm, _BACKGROUND_REACH), detail)
    detail -= background
    calm -= background
    variance = _average_around(np.square(calm, out=calm), _CONTRAST_REACH)
    strongest = interpolate_quantile(variance.ravel(), 0.97)
    floor = 0.08 * strongest + (1.5 * _estimate_noise(detail)) ** 2 + 1e-12
    detail /= _enlarge(np.sqrt(variance + floor, dtype=np.float32), detail)
    # The inverse hyperbolic sine; numpy's own is ten times slower on processors without AVX-512.
    size = np.abs(detail)
    size += np.sqrt(np.square(size) + 1)
    np.copysign(np.log(size, out=size), detail, out=detail)
    return np.asarray(detail, np.float32)


def _estimate_noise(image: Image) -> float:
    """Give the noise's SD from pixels two apart, since resizing makes adjacent ones alike."""
    rows = image[:: max(image.size // 20_000, 1)]
    return 1.05 * float(interpolate_quantile(np.abs(rows[:, 2:] - rows[:, :-2]).ravel(), 0.5))


def _average_around(image: Image, reach: float) -> Image:
    """A wide Gaussian mean, on a coarse grid."""
    coarse = _resize(image, image.shape[0] // STRIDE, image.shape[1] // STRIDE, cv2.INTER_AREA)
    sigma = reach * WORKING_DIAMETER / STRIDE
    return np.asarray(cv2.GaussianBlur(coarse, (0, 0), sigma, borderType=cv2.BORDER_REFLECT))


def _enlarge(coarse: Image, like: Image) -> Image:
    return _resize(coarse, like.shape[0], like.shape[1], cv2.INTER_LINEAR)


def _resize(image: Image, height: int, width: int, interpolation: int) -> Image:
    return np.asarray(cv2.resize(image, (width, height), interpolation=interpolation), np.float32)
