"""What DINOv2 is shown of a cell or a whole field, and how its answers are pooled."""

import cv2
import numpy as np
import scipy

from napari_plast.arrays import Image, Matrix, Vector
from napari_plast.features.dinov2.transformer import PATCH, Transformer
from napari_plast.imaging.cells import Cells

_CELL_SIDE = 8 * PATCH
_FIELD_SIDE = 32 * PATCH
# A larger field is read in tiles, or shrinking it would leave nothing of its organelles.
_LARGEST_TILE = 1024
_BLACK, _WHITE = 0.01, 0.999


def embed_cells(network: Transformer, cells: Cells) -> list[Vector]:
    """Give a row for each kept cell, which is shown alone on black and fills the picture."""
    boxes, rows = scipy.ndimage.find_objects(cells.labels), []
    for cell in cells.table.kept:
        inside = cells.labels[boxes[cell - 1]] == cell
        signal = cells.signal[boxes[cell - 1]] * inside
        margins = np.subtract(max(inside.shape), inside.shape) / 2
        square = np.pad(signal, np.column_stack([np.floor(margins), np.ceil(margins)]).astype(int))
        picture = _resize(square, _CELL_SIDE, _CELL_SIDE)
        rows.append(_pool(network, [_stretch(picture, 0, float(np.quantile(picture, _WHITE)))]))
    return rows


def embed_field(network: Transformer, signal: Image) -> list[Vector]:
    """Give one row for a whole field; none if it is blank."""
    shape = np.array(signal.shape)
    down, across = tiles = -(-shape // _LARGEST_TILE)
    zoom = _FIELD_SIDE / max(shape / tiles)
    height, width = (
        np.maximum(np.round(shape / tiles * zoom / PATCH), 1).astype(int) * PATCH * tiles
    )
    picture = _resize(signal, height, width)
    low, high = np.quantile(picture, [_BLACK, _WHITE])
    if high <= low:
        return []
    strips = np.vsplit(_stretch(picture, low, high), down)
    return [_pool(network, [tile for strip in strips for tile in np.hsplit(strip, across)])]


def _pool(network: Transformer, pictures: list[Image]) -> Vector:
    """Average the patches' tokens by their brightness.

    That describes the places where the protein is. The network's own summary token says more of
    how cells are shaped and arranged, and finds like patterns less often.
    """
    tokens: Matrix = np.vstack([network.read(picture)[1:] for picture in pictures])
    light = [one.reshape(len(one) // PATCH, PATCH, -1, PATCH).mean(axis=(1, 3)) for one in pictures]
    return np.asarray(np.average(tokens, axis=0, weights=np.ravel(light) + 1e-6), np.float32)


def _resize(image: Image, height: int, width: int) -> Image:
    how = cv2.INTER_AREA if len(image) > height else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(image, (int(width), int(height)), interpolation=how), np.float32)


def _stretch(image: Image, low: float, high: float) -> Image:
    return np.asarray(np.clip((image - low) / (high - low or 1), 0, 1), np.float32)
