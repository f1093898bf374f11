"""PNG, JPEG and BMP."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from napari_plast.io.images.stack import LOSSY, Index, Pixels, Stack

PICTURES = (".png", ".jpg", ".jpeg", ".bmp")


def open_header(path: Path) -> Any:
    """Open a PNG, JPEG or BMP in Pillow, without the size warning that our limits replace."""
    from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin

    with path.open("rb", buffering=0) as file:
        start = file.read(2)
    kinds = {b"\xff\xd8": JpegImagePlugin.JpegImageFile, b"BM": BmpImagePlugin.BmpImageFile}
    return kinds.get(start, PngImagePlugin.PngImageFile)(path)


def open_picture(path: Path) -> list[Stack]:
    """Give a picture as one plane, in colour unless it was saved as grey."""
    with open_header(path) as picture:
        kind, shape = picture.format, (picture.height, picture.width)
        colours = 3 if picture.mode in ("RGB", "RGBA", "P", "CMYK", "YCbCr") else 1

    def read(index: Index) -> Pixels:
        if kind == "PNG":
            # Pillow would cut 16-bit colour down to 8.
            return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))[index]
        with open_header(path) as picture:
            return np.atleast_3d(picture if picture.mode == "L" else picture.convert("RGB"))[index]

    return [Stack("YXS", (*shape, colours), read, notes=(LOSSY,) if kind == "JPEG" else ())]
