"""Fission yeast, by a network that has seen nothing else."""

from napari_plast.arrays import Image
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network, outline_bodies


def segment_with_rods(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Find rods in transmitted light or a stain, also where they are pressed side by side."""
    assert cell is not None
    return outline_bodies(cell, diameter, Network.RODS)
