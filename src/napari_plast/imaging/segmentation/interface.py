"""What any segmenter takes and gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from napari_plast.arrays import Image, Labels


@dataclass(frozen=True, eq=False)
class Segmentation:
    """Bodies, with mother and bud apart, and optionally a confidence from 0 to 1 for each.

    A segmenter that finds nuclei on the way may give them as ``nuclei``, aligned with the bodies.
    """

    bodies: Labels
    confidence: Mapping[int, float] = field(default_factory=dict)
    nuclei: Labels | None = None


class Segmenter(Protocol):
    """A function from a field's channels to its bodies. It is not given the signal."""

    def __call__(self, cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
        """Find bodies about ``diameter`` pixels across. ``nucleus`` is aligned to ``cell``."""
        ...
