"""Small networks that have seen only simulated microscopes, and the default segmenter."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import product
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from napari_plast.arrays import Image
from napari_plast.imaging.scale import disc_area
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network_input import (
    WORKING_DIAMETER,
    normalise_contrast,
    rescale_image,
)
from napari_plast.imaging.segmentation.network_output import FoundBody, find_bodies, paint_bodies
from napari_plast.inference import open_network


class Network(StrEnum):
    """Four networks of one design, named for what each outlines."""

    CELLS = auto()
    """Cells in transmitted light or a stain; nuclei too, where nothing else shows."""
    RODS = auto()
    """Fission yeast. Expecting nothing else, it parts rods between which little wall shows."""
    NUCLEI = auto()
    """Stained nuclei, whatever glows around them."""
    SIGNAL = auto()
    """The yeast cells that a tagged protein implies."""

    @property
    def weights(self) -> Path:
        return _WEIGHTS[self]

    @property
    def zoom(self) -> float:
        """How many working diameters wide a body is shown. Rods, being narrow, are enlarged."""
        return 1.5 if self is Network.RODS else 1.0

    def rescale(self, image: Image, diameter: float) -> Image:
        """Resize a raw image, whose bodies are ``diameter`` across, to suit this network."""
        return rescale_image(image, diameter / self.zoom)

    def prepare(self, image: Image, diameter: float) -> Image:
        """Give a raw image as this network takes it: rescaled, and its contrast normalised."""
        return normalise_contrast(self.rescale(image, diameter))


_WEIGHTS = {network: Path(__file__).with_name(f"{network}.onnx") for network in Network}
# In working pixels. The overlap holds a large cell and most of what the network sees around it.
_TILE = 1024
_OVERLAP = 80
# Two tiles may place a body's centre a little differently, so both claim those near the seam.
_SEAM = 4
# An image is empty unless it has a grown body that is clear, or a small one that is certain.
_CLEAR, _CERTAIN = 0.72, 0.9
_GROWN_AREA = 0.5 * disc_area(WORKING_DIAMETER)
# A body is a smudge if its contrast is under `_FAINTEST` of the usual one, which is the median of
# the field's `_YARDSTICKS` surest bodies.
_FAINTEST, _YARDSTICKS = 0.2, 15


def segment_with_network(
    cell: Image | None, nucleus: Image | None, diameter: float
) -> Segmentation:
    """Find yeast in DIC, brightfield, phase contrast or a whole-cell stain; or stained nuclei.

    ``diameter`` may be off by a third either way. ``nucleus`` is not used.
    """
    assert cell is not None
    return outline_bodies(cell, diameter)


def segment_with_rods(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Find fission yeast in transmitted light or a stain, also where it is pressed side by side."""
    assert cell is not None
    return outline_bodies(cell, diameter, Network.RODS)


def segment_with_signal(cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
    """Find yeast by its glow, or guess it around an organelle. ``cell`` is the tagged protein."""
    assert cell is not None
    return outline_bodies(cell, diameter, Network.SIGNAL)


def outline_bodies(image: Image, diameter: float, network: Network = Network.CELLS) -> Segmentation:
    """Outline the bodies, about ``diameter`` pixels across, that a network finds in a raw image."""
    rescaled = network.rescale(image, diameter)
    found = list(detect_bodies(normalise_contrast(rescaled), network))
    # Unsure bodies are kept beside a sure one. By themselves, they are dirt in an empty field.
    if not any(b.confidence >= (_CLEAR if b.area >= _GROWN_AREA else _CERTAIN) for b in found):
        found = []
    if network is Network.CELLS:
        found = _drop_smudges(found, rescaled)
    return paint_bodies(found, rescaled.shape, image.shape)


def _drop_smudges(found: list[FoundBody], image: Image) -> list[FoundBody]:
    """Leave out the uncertain bodies that have far less contrast than the surest ones.

    Normalising stretches the bare medium between sparse cells, until the network draws cells
    around its specks and mottle. So they are judged in ``image``, which is not normalised.
    """
    if all(body.confidence >= _CERTAIN for body in found):
        return found
    surest = sorted(found, key=lambda body: -body.confidence)[:_YARDSTICKS]
    usual = median(_measure_contrast(b, image) for b in surest if b.confidence >= _CLEAR)
    return [
        body
        for body in found
        if body.confidence >= _CERTAIN or _measure_contrast(body, image) >= _FAINTEST * usual
    ]


def _measure_contrast(body: FoundBody, image: Image) -> float:
    (top, left), (height, width) = body.corner, body.patch.shape
    return float(cv2.meanStdDev(image[top : top + height, left : left + width])[1][0, 0])


def detect_bodies(image: Image, network: Network) -> Iterator[FoundBody]:
    """The bodies in a rescaled and normalised image; one on a seam may come twice."""
    for rows, columns in product(*map(_split_side, image.shape)):
        part = np.ascontiguousarray(image[None, None, rows.seen, columns.seen])
        ((foreground, centrality),), (organisms,) = open_network(network.weights).run(
            None, {"image": part}
        )
        corner = (rows.seen.start, columns.seen.start)
        for body in find_bodies(foreground, centrality, organisms, corner):
            if rows.claims(body.centre[0]) and columns.claims(body.centre[1]):
                yield body


@dataclass(frozen=True)
class _Stretch:
    """Along one axis, the pixels that a tile sees, and the inner range whose bodies it reports."""

    seen: slice
    start: int
    stop: int

    def claims(self, position: float) -> bool:
        return self.start - _SEAM <= position < self.stop + _SEAM


def _split_side(side: int) -> list[_Stretch]:
    step = side if side <= _TILE else _TILE - 2 * _OVERLAP
    return [
        _Stretch(slice(max(start - _OVERLAP, 0), start + step + _OVERLAP), start, start + step)
        for start in range(0, side, step)
    ]
