"""The commonest TIFF: one grey plane, with no microscope's metadata.

tifffile takes 0.2 ms to learn that a file is no more than that, and a screen may have 100,000.
"""

import struct
from pathlib import Path
from typing import BinaryIO

import numpy as np

from napari_plast.io.images.stack import Index, Pixels, Stack

_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
# Tags, by their numbers in TIFF 6.0. Those from 512 on are of JPEG, colours or a vendor.
_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC = 256, 257, 258, 259, 262
_FILL_ORDER, _DESCRIPTION, _OFFSETS, _SAMPLES, _BYTE_COUNTS = 266, 270, 273, 277, 279
_PREDICTOR, _SUB_IMAGES, _SAMPLE_FORMAT, _FIRST_OTHER = 317, 330, 339, 512
_SHORT, _LONG = 3, 4
# None, LZW, Deflate (which has two numbers) and PackBits.
_LOSSLESS = (1, 5, 8, 32946, 32773)
_NUMBER_KINDS = {1: "u", 2: "i", 3: "f"}


def open_plain_tiff(path: Path) -> list[Stack]:
    """Give the one plane; nothing if the file holds or says more, or its header is damaged."""
    with path.open("rb", buffering=4096) as file:
        order = _BYTE_ORDERS.get(file.read(4))
        try:
            tags = _read_only_page(file, order) if order else {}
        except struct.error:
            return []
    shape = (tags.get(_HEIGHT, 0), tags.get(_WIDTH, 0))
    is_grey = tags.get(_PHOTOMETRIC) == tags.get(_SAMPLES, 1) == 1 and tags.get(_BITS) in (
        8,
        16,
        32,
    )
    kind = _NUMBER_KINDS.get(tags.get(_SAMPLE_FORMAT, 1))
    if not (all(shape) and is_grey and kind and tags.get(_COMPRESSION, 1) in _LOSSLESS):
        return []

    def read(index: Index) -> Pixels:
        count, size = shape[0] * shape[1], tags[_BITS] // 8
        is_raw = all(tags.get(tag, 1) == 1 for tag in (_COMPRESSION, _PREDICTOR, _FILL_ORDER))
        if is_raw and tags.get(_OFFSETS) and tags.get(_BYTE_COUNTS) == count * size:
            pixels = np.fromfile(path, f"{order}{kind}{size}", count, offset=tags[_OFFSETS])
        else:
            import tifffile

            pixels = tifffile.imread(path, key=0, maxworkers=1)
        return np.asarray(pixels.reshape(shape)[index])

    return [Stack("YX", shape, read)]


def _read_only_page(file: BinaryIO, order: str) -> dict[int, int]:
    """Give each tag's value, or 0 if that is not one number; no tags unless the file is plain."""
    file.seek(*struct.unpack(f"{order}I", file.read(4)))
    (length,) = struct.unpack(f"{order}H", file.read(2))
    tags, description = {}, (0, 0)
    for tag, kind, count, value in struct.iter_unpack(f"{order}HHII", file.read(12 * length)):
        if tag == _DESCRIPTION:
            description = (value, count)
        if kind == _SHORT:
            # A short fills the first two of the value's four bytes.
            value = value & 0xFFFF if order == "<" else value >> 16
        tags[tag] = value if count == 1 and kind in (_SHORT, _LONG) else 0
    (next_page,) = struct.unpack(f"{order}I", file.read(4))
    if next_page or _SUB_IMAGES in tags or max(tags, default=0) >= _FIRST_OTHER:
        return {}
    if _DESCRIPTION in tags:
        # tifffile describes any image that it saves by its shape. Other text may be metadata.
        plain = f'{{"shape": [{tags.get(_HEIGHT)}, {tags.get(_WIDTH)}]}}'.encode()
        file.seek(description[0])
        return tags if file.read(min(description[1], 100)).rstrip(b"\0 ") == plain else {}
    return tags
