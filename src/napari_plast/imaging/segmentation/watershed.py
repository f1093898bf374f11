"""The PLAST paper's segmentation: a watershed on the gradient of DIC, seeded by the nuclei."""

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.filters import (
    blur,
    dilate,
    erode,
    fill_holes,
    measure_depth,
    measure_gradient,
)
from napari_plast.imaging.nuclei import find_nuclei
from napari_plast.imaging.scale import scale_length, scale_steps
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.quantiles import find_quantile


def segment_with_watershed(
    cell: Image | None, nucleus: Image | None, diameter: float
) -> Segmentation:
    """Flood the gradient from each nucleus and from the empty parts of the field."""
    assert cell is not None
    assert nucleus is not None
    gradient = measure_gradient(blur(cell, scale_length(1, diameter)))
    seeds = find_nuclei(nucleus, diameter)
    levels = np.minimum(gradient * (255 / (find_quantile(gradient, 0.999) or 1)), 255)
    levels = levels.astype(np.uint8)
    edges = levels > cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0] / 2
    bridge = scale_steps(5, diameter)
    clumps = erode(fill_holes(dilate(edges | (seeds > 0), bridge)), bridge)
    background = int(seeds.max()) + 1
    seeds[~clumps | (measure_depth(seeds == 0) > diameter)] = background
    flooded = cv2.watershed(cv2.cvtColor(levels, cv2.COLOR_GRAY2BGR), seeds)
    return Segmentation(np.where((flooded > 0) & (flooded < background), flooded, 0))
