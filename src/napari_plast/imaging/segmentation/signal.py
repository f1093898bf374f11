"""Yeast from the tagged protein alone. Such outlines depend on its pattern and its brightness."""

from napari_plast.arrays import Image
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network, outline_bodies


def segment_with_signal(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Find cells by their glow, or guess them around an organelle. ``cell`` is the signal."""
    assert cell is not None
    return outline_bodies(cell, diameter, Network.SIGNAL)
