"""Clearing a field of the pixels that are no data, before anything is found in it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from napari_plast.arrays import Image, Mask
from napari_plast.imaging.background import extend_level
from napari_plast.imaging.fill import find_fill
from napari_plast.imaging.filters import blur, dilate, measure_gradient, resize, shrink
from napari_plast.imaging.hot_pixels import mend_hot_pixels
from napari_plast.model import FieldImages, Role
from napari_plast.quantiles import find_quantile

_BLOCKS_ACROSS = 48
_MANY_HOLES = 20


def clean_field(images: FieldImages) -> FieldImages:
    """Mend hot pixels, and put empty background where there is fill, which ``gaps`` then marks.

    The planes of a stack are cleaned when they are read.
    """
    planes, gaps, volumes = {}, {}, {}
    for key, plane in images.planes.items():
        planes[key], gap = clean_channel(images, key, plane)
        if gap is not None:
            gaps[key] = gap
    for key, volume in images.volumes.items():
        volumes[key] = {n: partial(_read_clean, images, key, read) for n, read in volume.items()}
    return replace(images, planes=planes, gaps=gaps, volumes=volumes)


def clean_plane(image: Image) -> Image:
    """Clean one fluorescence image as `clean_field` would."""
    return clean_field(FieldImages.of(image)).signal


def clean_channel(images: FieldImages, key: str, plane: Image) -> tuple[Image, Mask | None]:
    """Clean one plane of a field as it was read, and say where it has no data."""
    gap = _keep_wide(images.gaps[key]) if key in images.gaps else None
    if gap is not None and (_is_cut_out(plane, gap) or _holds_only_cells(images, ~gap)):
        # Here the missing pixels are background that the user masked away, so they are set to dark.
        return mend_hot_pixels(np.where(gap, min(plane.min(), np.float32(0)), plane)), None
    fill = find_fill(plane, is_fluorescent=key != Role.CELL)
    if fill is not None and not _holds_only_cells(images, ~fill):
        gap = fill if gap is None else gap | fill
    plane = mend_hot_pixels(plane)
    return (plane, None) if gap is None else (_cover(plane, gap), gap)


def _read_clean(images: FieldImages, key: str, read: Callable[[], Image]) -> Image:
    return clean_channel(images, key, read())[0]


def _keep_wide(missing: Mask) -> Mask | None:
    """Keep the gaps at least 3 px wide. Narrower ones are filled well enough from neighbours."""
    wide = cv2.morphologyEx(missing.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    return missing & dilate(wide.view(np.bool_), 2) if wide.any() else None


def _is_cut_out(plane: Image, missing: Mask) -> bool:
    """Whether what is missing is the ground between cells, and not a part of the field of view.

    The cells are then islands or, where they are confluent, a sheet with many holes. Saturated
    pixels that were left out make holes too, but those lie in the brightest light.
    """
    islands, holes = (
        cv2.connectedComponentsWithStats(part.view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        for part in (~missing, missing)
    )
    if islands.max(initial=0) < 0.2 * missing.size:
        return True
    if len(holes) < _MANY_HOLES or holes.sum() < 0.03 * missing.size:
        return False
    rims = plane[dilate(missing, 1) & ~missing]
    return find_quantile(rims, 0.5) <= find_quantile(plane[~missing], 0.75)


def _holds_only_cells(images: FieldImages, data: Mask) -> bool:
    if images.mask is None:
        return not data.any()
    return bool(np.count_nonzero(images.mask[data]) >= 0.9 * np.count_nonzero(data))


def _cover(image: Image, gap: Mask) -> Image:
    """Continue the empty background into a gap, so that no filter or network finds an edge there.

    It gets the background's noise too, since thresholds everywhere are set from the calmest pixels.
    """
    side = max(2, min(image.shape) // _BLOCKS_ACROSS)
    blocks, is_data = shrink(image, side), shrink(gap.astype(np.float32), side) == 0
    if not is_data.any():
        return np.where(gap, np.median(image[~gap]), image)
    activity = blur(measure_gradient(blocks), 1)
    calm = is_data & (activity <= find_quantile(activity[is_data], 0.4))
    level = resize(extend_level(blocks, calm, 3), image.shape)
    steps = np.abs(image[:-2:3] - image[2::3])[~(gap[:-2:3] | gap[2::3])]
    noise = 1.05 * find_quantile(steps, 0.5) if steps.size else 0.0
    covered = image.copy()
    grain = np.random.default_rng(0).standard_normal(np.count_nonzero(gap), np.float32)
    covered[gap] = level[gap] + noise * grain
    return covered
