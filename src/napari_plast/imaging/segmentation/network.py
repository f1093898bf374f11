"""The default segmenter: a small network that has seen only simulated microscopes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import onnxruntime

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network_input import normalise_contrast, rescale_image
from napari_plast.imaging.segmentation.network_output import FoundBody, find_bodies, paint_bodies

WEIGHTS = Path(__file__).with_name("network.onnx")

# In working pixels. The overlap holds a large cell and most of what the network sees around it.
_TILE = 1024
_OVERLAP = 80
# Two tiles may place a body's centre a little differently, so both claim those near the seam.
_SEAM = 4


def segment_with_network(
    cell: Image | None, nucleus: Image | None, diameter: float
) -> Segmentation:
    """Find yeast in DIC, brightfield, phase contrast or a whole-cell stain.

    ``diameter`` may be off by a third either way. ``nucleus`` is not used.
    """
    if cell is None:
        raise PlastError(
            "The network segmenter needs a cell channel (DIC, brightfield, phase contrast or a "
            "whole-cell stain); name one, or choose another segmenter."
        )
    image = normalise_contrast(rescale_image(cell, diameter))
    return paint_bodies(detect_bodies(image), image.shape, cell.shape)


def detect_bodies(image: Image, tile: int = _TILE) -> Iterator[FoundBody]:
    """The bodies in a rescaled and normalised image; one on a seam may come twice."""
    for rows, columns in product(*(_split_side(side, tile) for side in image.shape)):
        part = np.ascontiguousarray(image[None, None, rows.seen, columns.seen])
        foreground, centrality = _open_session().run(None, {"image": part})[0][0]
        for body in find_bodies(foreground, centrality, (rows.seen.start, columns.seen.start)):
            if rows.claims(body.centre[0]) and columns.claims(body.centre[1]):
                yield body


@dataclass(frozen=True)
class _Stretch:
    """Along one side of the image, what a tile sees and the part that it answers for."""

    seen: slice
    start: int
    stop: int

    def claims(self, position: float) -> bool:
        return self.start - _SEAM <= position < self.stop + _SEAM


def _split_side(side: int, tile: int) -> list[_Stretch]:
    step = side if side <= tile else tile - 2 * _OVERLAP
    return [
        _Stretch(slice(max(start - _OVERLAP, 0), start + step + _OVERLAP), start, start + step)
        for start in range(0, side, step)
    ]


@cache
def _open_session() -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Fields are spread over workers, so each keeps to one thread.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # A memory plan is kept for each size of image, which adds up when sizes vary.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(WEIGHTS, options, providers=["CPUExecutionProvider"])
