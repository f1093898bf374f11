"""Outlining yeast where there is only the tagged protein to go by."""

import cv2
import numpy as np

from napari_plast.arrays import Image, Labels, Matrix
from napari_plast.imaging.outlines import Outlines
from napari_plast.patterns.finding import find_size
from napari_plast.patterns.locating import read_only_field


def outline_signal(
    signal: Image, diameter: float | None = None, pixel_size: float | None = None
) -> Outlines:
    """Give each cell that the finder sees in one field a disc, shared out where cells touch.

    ``diameter`` is the user's, in pixels. ``pixel_size`` is the file's, in µm.
    """
    size = find_size([signal], diameter)
    found = read_only_field(signal, size, None, diameter)
    cells = found.cells[:0] if found.foreign else found.cells
    width = float(cells["diameter"].iloc[0]) if len(cells) else size.diameter
    bodies = _draw_discs(signal.shape, cells[["x", "y"]].to_numpy(), width)
    return Outlines(bodies, diameter=round(width, 1), is_foreign=found.foreign)


def _draw_discs(shape: tuple[int, ...], centres: Matrix, diameter: float) -> Labels:
    elsewhere = np.ones(shape, np.uint8)
    x, y = np.rint(centres).astype(int).T
    elsewhere[y, x] = 0
    distance, nearest = cv2.distanceTransformWithLabels(
        elsewhere, cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
    )
    bodies = np.zeros(shape, np.int32)
    # The finder gives only cells that lie mostly in view, so none is to count as at the edge.
    bodies[1:-1, 1:-1] = np.where(distance < diameter / 2, nearest, 0)[1:-1, 1:-1]
    return bodies
