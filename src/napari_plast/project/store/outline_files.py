"""Outlines as one TIFF: a page of bodies, a page of nuclei, and the rest as JSON."""

import io
import json
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import tifffile

from napari_plast.imaging.outlines import Outlines

_TABLES = ("links", "verdicts", "confidence")
_SETS = ("by_hand", "mended")
_SOUGHT = ("diameter", "is_foreign")


def encode_outlines(
    outlines: Outlines,
    about: Mapping[str, Any] | None = None,
    compression: Literal["zstd", "zlib"] = "zstd",
) -> bytes:
    """Give the file's bytes. ``about``, which a correction has, is kept in its description.

    Every program opens ``zlib``; ``zstd``, for the database, is many times faster.
    """
    planes = [plane for plane in (outlines.bodies, outlines.nuclei) if plane is not None]
    narrowest = np.min_scalar_type(max(int(plane.max()) for plane in planes))
    tables = {
        name: {int(id_): np.asarray(value).item() for id_, value in getattr(outlines, name).items()}
        for name in _TABLES
    }
    sets = {name: sorted(map(int, ids)) for name in _SETS if (ids := getattr(outlines, name))}
    sought = {name: value for name in _SOUGHT if (value := getattr(outlines, name))}
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        np.array(planes, narrowest),
        photometric="minisblack",
        compression=compression,
        compressionargs={"level": 1},
        description=json.dumps({**(about or {}), **tables, **sets, **sought}, sort_keys=True),
        metadata=None,
        rowsperstrip=len(outlines.bodies),
        maxworkers=1,
    )
    return buffer.getvalue()


def decode_outlines(data: bytes) -> Outlines:
    """Read what `encode_outlines` wrote."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        bodies, *nuclei = (page.asarray(maxworkers=1).astype(np.int32) for page in file.pages)
        described = json.loads(file.pages.first.description)
    tables: dict[str, Any] = {
        name: {int(id_): v for id_, v in described[name].items()} for name in _TABLES
    }
    tables |= {name: frozenset(described.get(name, ())) for name in _SETS}
    sought = {name: described[name] for name in _SOUGHT if name in described}
    return Outlines(bodies, nuclei[0] if nuclei else None, **tables, **sought)


def decode_description(data: bytes) -> dict[str, Any]:
    """Read only the description."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        return dict(json.loads(file.pages.first.description))
