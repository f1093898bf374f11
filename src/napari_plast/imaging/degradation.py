"""What `degrading` does to a field. Importing this module loads no compiler."""

from dataclasses import dataclass

from napari_plast.model import Depth

Noise = tuple[float, float]
"""A variance: in the medium, and what each unit of signal adds to that."""


@dataclass(frozen=True)
class Degradation:
    """What is done to a field, in this order. Lengths are in the pixels after the zoom.

    Attributes
    ----------
    zoom
        At most 1. Pixels are averaged, as a camera bins them.
    stretch
        How much longer than wide a round cell becomes; its area stays.
    diameter
        The cell diameter to measure it at, if not its own times the zoom.
    blur, marker_blur, nucleus_blur
        The SD of a Gaussian for each channel.
    restored, marker_restored
        The channel's own noise, of which to put back what the blur takes, since optics blur the
        light before the camera counts it.
    added, marker_added
        More noise.
    glow
        Light that is added to every cell, in the signal's units, as its neighbours would add it.
    displaced
        The same for a glowing medium whose place the cells take. It follows their thickness.
    marker_clipped, nucleus_clipped
        The share of the cells' pixels that is made to saturate each channel.
    growth
        By how many pixels the outlines are widened, as if the cells were cut off their middle.
    misaligned, offset
        The key of a channel that is laid off its place, and by how many pixels.
    is_flat
        Whether a stack's other planes are taken away.
    depth
        Which are left of them, if only some are.
    """

    zoom: float = 1.0
    stretch: float = 1.0
    diameter: float | None = None
    blur: float = 0.0
    marker_blur: float = 0.0
    nucleus_blur: float = 0.0
    restored: Noise = (0.0, 0.0)
    marker_restored: Noise = (0.0, 0.0)
    added: Noise = (0.0, 0.0)
    marker_added: Noise = (0.0, 0.0)
    glow: float = 0.0
    displaced: float = 0.0
    marker_clipped: float = 0.0
    nucleus_clipped: float = 0.0
    growth: int = 0
    misaligned: str = ""
    offset: int = 1
    is_flat: bool = False
    depth: Depth | None = None
