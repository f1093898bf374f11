"""Scoring a mask against a reference, such as one that the user corrected."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_plast.arrays import Labels, Vector
from napari_plast.errors import PlastError
from napari_plast.imaging.filters import label_components


def evaluate_masks(
    pairs: Iterable[tuple[ArrayLike, ArrayLike]], thresholds: Sequence[float] = (0.5, 0.75)
) -> pd.DataFrame:
    """Compare masks with their references, pooling the counts over all pairs.

    Each is a label image, or a binary mask whose objects do not touch.

    Returns
    -------
    A row per threshold: ``iou``, the numbers ``found``, ``reference`` and ``matched``,
    ``precision``, ``recall`` and ``f1``; and, as means over the pairs, ``boundary_error`` (pixels
    from a found outline to the nearest reference one) and ``rand_error`` (the share of pixel pairs
    that only one of the masks puts in one object).
    """
    if not all(0.5 <= threshold <= 1 for threshold in thresholds):
        raise PlastError("An IoU threshold must lie from 0.5 to 1, where matches are one to one.")
    overlaps, boundary, rand = [np.zeros(0)], [], []
    found = expected = 0
    for pair in pairs:
        mask, reference = map(_as_labels, pair)
        if mask.shape != reference.shape:
            raise PlastError("A mask and its reference differ in size; compare masks of one image.")
        keys, shared = np.unique(mask.astype(np.int64) << 32 | reference, return_counts=True)
        own, other = keys >> 32, keys & 0xFFFFFFFF
        own_area, other_area = _sum_by(own, shared), _sum_by(other, shared)
        iou = shared / (own_area + other_area - shared)
        both = (own > 0) & (other > 0)
        # At an IoU of exactly one half an object could match two others, so that counts as no
        # match.
        overlaps.append(np.where(iou == 0.5, 0, iou)[both])
        found += len(set(own.tolist()) - {0})
        expected += len(set(other.tolist()) - {0})
        disagreeing = shared @ (own_area + other_area - 2 * shared)
        rand.append(disagreeing / max(mask.size * (mask.size - 1), 1))
        if mask.any() and reference.any():
            distance = ndimage.distance_transform_edt(~find_boundaries(reference, mode="inner"))
            boundary.append(distance[find_boundaries(mask, mode="inner")].mean())
    matched = (np.concatenate(overlaps)[:, None] >= thresholds).sum(axis=0)
    return pd.DataFrame(
        {
            "iou": thresholds,
            "found": found,
            "reference": expected,
            "matched": matched,
            "precision": matched / (found or np.nan),
            "recall": matched / (expected or np.nan),
            "f1": 2 * matched / (found + expected or np.nan),
            "boundary_error": np.mean(boundary) if boundary else np.nan,
            "rand_error": np.mean(rand) if rand else np.nan,
        }
    )


def _as_labels(mask: ArrayLike) -> Labels:
    values = np.asarray(mask)
    if values.ndim != 2 or not ((values >= 0) & (values < 2**31) & (values % 1 == 0)).all():
        raise PlastError(
            "A mask must be one plane, with 0 for the background and whole positive numbers."
        )
    top = values.max(initial=0)
    if top in (1, 255, 2**16 - 1) and (values[values > 0] == top).all():
        return label_components(values > 0, connectivity=4)
    return values.astype(np.int32, copy=False)


def _sum_by(keys: NDArray[np.int64], values: NDArray[np.intp]) -> Vector:
    """Give each entry the total of all that share its key."""
    _, group = np.unique(keys, return_inverse=True)
    return np.bincount(group, values).astype(np.float64)[group]
