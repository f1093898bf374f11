"""Scoring a mask against a reference, such as one that the user corrected."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage
from skimage.segmentation import find_boundaries

from napari_plast.arrays import Labels, Vector
from napari_plast.errors import PlastError


def evaluate_masks(
    pairs: Iterable[tuple[Labels, Labels]], thresholds: Sequence[float] = (0.5, 0.75)
) -> pd.DataFrame:
    """Compare masks with their references, pooling the counts over all pairs.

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
    for mask, reference in pairs:
        if mask.shape != reference.shape:
            raise PlastError("A mask and its reference differ in size; compare masks of one image.")
        keys, shared = np.unique(mask.astype(np.int64) << 32 | reference, return_counts=True)
        own, other = keys >> 32, keys & 0xFFFFFFFF
        own_area, other_area = _sum_by(own, shared), _sum_by(other, shared)
        iou = shared / (own_area + other_area - shared)
        both = (own > 0) & (other > 0)
        # At exactly one half, an object could match two.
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


def _sum_by(keys: NDArray[np.int64], values: NDArray[np.intp]) -> Vector:
    """Give each entry the total of all that share its key."""
    _, group = np.unique(keys, return_inverse=True)
    return np.bincount(group, values).astype(np.float64)[group]
