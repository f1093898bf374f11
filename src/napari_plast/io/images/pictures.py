"""PNG, JPEG and BMP."""

import struct
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_plast.io.images.stack import LOSSY, Index, Pixels, Stack

PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
# The bit of a PNG's colour type that is set for RGB, RGBA and palettes.
_HAS_COLOUR = 2


def open_header(path: Path) -> Any:
    """Open a PNG, JPEG or BMP in Pillow, without the size warning that our limits replace."""
    from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin

    with path.open("rb", buffering=0) as file:
        start = file.read(2)
    kinds = {b"\xff\xd8": JpegImagePlugin.JpegImageFile, b"BM": BmpImagePlugin.BmpImageFile}
    return kinds.get(start, PngImagePlugin.PngImageFile)(path)


def open_picture(path: Path) -> list[Stack]:
    """Give a picture as one plane, in colour unless it was saved as grey."""
    with path.open("rb", buffering=0) as file:
        start = file.read(26)
    if start.startswith(_PNG_START):
        width, height, _, colour_type = struct.unpack_from(">IIBB", start, len(_PNG_START))
        colours = 3 if colour_type & _HAS_COLOUR else 1
        return [Stack("YXS", (height, width, colours), partial(_read_png, path))]
    with open_header(path) as picture:
        kind, shape = picture.format, (picture.height, picture.width)
        colours = 3 if picture.mode in ("RGB", "RGBA", "P", "CMYK", "YCbCr") else 1

    def read(index: Index) -> Pixels:
        with open_header(path) as picture:
            return np.atleast_3d(picture if picture.mode == "L" else picture.convert("RGB"))[index]

    return [Stack("YXS", (*shape, colours), read, notes=(LOSSY,) if kind == "JPEG" else ())]


def _read_png(path: Path, index: Index) -> Pixels:
    """Pillow would cut 16-bit colour down to 8."""
    import imagecodecs

    return np.asarray(np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))[index])
