"""Bringing a plane as it was saved to plain, finite grey values."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_plast.arrays import Image
from napari_plast.errors import PlastError, Remedy

# How far, as a share of the range, a tinted grey image may stray from one hue; JPEG needs some.
_HUE_TOLERANCE = 0.06


def as_plane(array: ArrayLike, name: str, shape: tuple[int, ...] | None = None) -> Image:
    """Give an array as one finite plane, which must have the signal's ``shape`` if given."""
    plane = np.squeeze(np.asarray(array))
    if plane.ndim != 2 or not plane.size or plane.dtype.kind not in "buif":
        raise PlastError(
            f"The {name} must be one plane of numbers (y, x), not {plane.dtype} of shape "
            f"{plane.shape}; choose a channel, and project or choose a plane of a stack."
        )
    if shape is not None and plane.shape != shape:
        raise PlastError(
            f"The shape of the {name} is {plane.shape} and that of the signal {shape}; "
            "give images of one field and size."
        )
    return fill_gaps(np.ascontiguousarray(plane, np.float32), Path(f"The {name}"), [])


def drop_colour(pixels: NDArray[Any], colour: int | None, path: Path) -> Image:
    """Give the chosen colour, or else the one channel that a grey or tinted image shows."""
    pixels = np.atleast_3d(pixels)
    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1]
    if colour is not None and colour >= colours.shape[2]:
        raise PlastError(f"{path} has no channel {colour + 1}; check {Remedy.CHANNEL}.")
    if colour is None:
        colour = _find_only_colour(colours, path) if colours.shape[2] > 1 else 0
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(colours[..., colour], np.float32)


def fill_gaps(image: Image, path: Path, notes: list[str]) -> Image:
    """Replace NaN and infinities by their neighbours' mean, or deep in a gap by the median."""
    known = np.isfinite(image)
    if known.all():
        return image
    if not known.any():
        raise PlastError(f"{path} holds only NaN; export it again.")
    import cv2

    notes.append("Pixels that are NaN or infinite were filled in from their neighbours.")
    weight = cv2.blur(known.astype(np.float32), (3, 3))
    nearby = cv2.blur(np.where(known, image, 0), (3, 3)) / np.maximum(weight, 0.05)
    filling = np.where(weight > 0.05, nearby, np.median(image[known]))
    return np.where(known, image, filling).astype(np.float32)


def undo_binning(image: Image, shape: tuple[int, ...], path: Path) -> Image:
    """Enlarge an image by a whole factor."""
    import cv2

    check_binning(image.shape, shape, path)
    return np.asarray(cv2.resize(image, shape[::-1], interpolation=cv2.INTER_LINEAR), np.float32)


def check_binning(binned: tuple[int, ...], shape: tuple[int, ...], path: Path) -> None:
    """Refuse a channel whose shape is no whole fraction of the field's."""
    height, width = shape
    factor = round(height / binned[0])
    if factor < 2 or np.abs(np.multiply(binned, factor) - (height, width)).max() >= factor:
        raise PlastError(
            f"{path} is {binned[1]} × {binned[0]} px but another channel of its field is "
            f"{width} × {height} px; channels must show the same area."
        )


def _find_only_colour(colours: NDArray[Any], path: Path) -> int:
    sample = colours.reshape(-1, 3)[:: 1 + colours.size // 150_000].astype(np.float64)
    sample = np.nan_to_num(sample - np.nanmean(sample, axis=0))
    strongest = int(sample.var(axis=0).argmax())
    main = sample[:, strongest]
    stray = sample - np.outer(main, main @ sample / (main @ main or 1))
    if np.quantile(np.abs(stray).max(axis=1), 0.99) > _HUE_TOLERANCE * np.ptp(main):
        raise PlastError(
            f"{path} is a colour image that holds several channels; say which colour is which, as "
            f"in {Remedy.CHANNEL.set_to('signal=green')} and "
            f"{Remedy.CHANNEL.set_to('nucleus=blue')}."
        )
    return strongest
