"""Animal cells: nuclei by a network, each grown to the edge of a stain where there is one."""

import skimage

from napari_plast.arrays import Image
from napari_plast.imaging.scale import measure_typical_width
from napari_plast.imaging.segmentation.growing import grow_nuclei
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network, outline_bodies
from napari_plast.imaging.segmentation.survey import find_other_diameter, survey_images

CELL_WIDTH_IN_NUCLEI = 2.0


def segment_with_animal(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Grow each nucleus to the edge of the stain in ``cell``; with no stain, by a fixed margin."""
    assert nucleus is not None
    found = find_animal_nuclei(nucleus, diameter)
    width = measure_typical_width([found.bodies])
    if width is None:
        cells = found.bodies
    elif cell is None:
        cells = skimage.segmentation.expand_labels(
            found.bodies, width * (CELL_WIDTH_IN_NUCLEI - 1) / 2
        )
    else:
        cells = grow_nuclei(found.bodies, cell, width)
    return Segmentation(cells, found.confidence, found.bodies)


def find_animal_nuclei(dna: Image, diameter: float) -> Segmentation:
    """Outline the nuclei in a raw image of cells ``diameter`` across, whatever share they fill."""
    width = diameter / CELL_WIDTH_IN_NUCLEI
    if near := survey_images([dna], width, Network.NUCLEI):
        width = near.diameter
    found = outline_bodies(dna, width, Network.NUCLEI)
    other = find_other_diameter(dna, found, width, Network.NUCLEI)
    return found if other is None else outline_bodies(dna, other, Network.NUCLEI)
