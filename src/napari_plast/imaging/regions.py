"""Dividing each cell into nucleus, boundary and inner cytoplasm."""

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Mask
from napari_plast.imaging.cells import Region
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import choose_label_type, find_cores
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.scale import scale_steps

_BOUNDARY_WIDTH = 3


def draw_regions(cells: Objects, nuclear: Mask, diameter: float) -> NDArray[np.uint8]:
    """Give each pixel its `Region`, where ``nuclear`` marks the cells' nuclear pixels.

    The boundary is what erosion takes from each cell's cytoplasm, so it runs along the outline,
    also between touching cells, and around the nucleus.
    """
    cytoplasm = np.zeros(cells.shape, choose_label_type(len(cells)))
    cytoplasm.ravel()[cells.pixels] = (cells.owner + 1) * ~nuclear
    width = scale_steps(_BOUNDARY_WIDTH, diameter)
    around = Closeups(cells, width)
    is_inner = around.pick(find_cores(around.cut(cytoplasm), width))
    regions = np.zeros(cells.shape, np.uint8)
    regions.ravel()[cells.pixels] = np.where(
        nuclear, int(Region.NUCLEUS), np.where(is_inner, int(Region.INNER), int(Region.BOUNDARY))
    )
    return regions
