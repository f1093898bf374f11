"""Outlines as bytes: packed for the database, and as a TIFF for a correction's own file."""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from napari_plast.imaging.outlines import Outlines

_TABLES = ("links", "verdicts", "confidence")
_SETS = ("by_hand", "mended")
_SOUGHT = ("diameter", "is_foreign")


def encode_outlines(outlines: Outlines) -> bytes:
    """Give a line of JSON and the packed labels, which is many times faster than a TIFF."""
    planes, described = _take_apart(outlines)
    head = json.dumps(described | {"shape": planes.shape, "type": planes.dtype.str}, sort_keys=True)
    return b"\n".join([head.encode(), imagecodecs.zstd_encode(planes.tobytes(), level=1)])


def encode_tiff(outlines: Outlines, about: Mapping[str, Any]) -> bytes:
    """Give a TIFF that any program opens, with ``about`` in its description."""
    import tifffile

    planes, described = _take_apart(outlines)
    tifffile.imwrite(
        buffer := io.BytesIO(),
        planes,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        description=json.dumps({**about, **described}, sort_keys=True),
        metadata=None,
        rowsperstrip=len(outlines.bodies),
        maxworkers=1,
    )
    return buffer.getvalue()


def decode_outlines(data: bytes) -> Outlines:
    """Read either form. The databases of formats 1 and 2 held TIFFs, which are kept as they are."""
    if data.startswith(b"{"):
        head, _, packed = data.partition(b"\n")
        described = json.loads(head)
        labels = np.frombuffer(imagecodecs.zstd_decode(packed), described["type"])
        return _put_together(labels.reshape(described["shape"]), described)
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as file:
        planes = [page.asarray(maxworkers=1) for page in file.pages]
        return _put_together(planes, json.loads(file.pages.first.description))


def decode_description(tiff: bytes) -> dict[str, Any]:
    """Read only a TIFF's description."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(tiff)) as file:
        return dict(json.loads(file.pages.first.description))


def _take_apart(outlines: Outlines) -> tuple[NDArray[Any], dict[str, Any]]:
    """Give the bodies and any nuclei in the narrowest type that holds them, and all the rest."""
    planes = [plane for plane in (outlines.bodies, outlines.nuclei) if plane is not None]
    narrowest = np.min_scalar_type(max(int(plane.max()) for plane in planes))
    tables = {
        name: {int(id_): np.asarray(value).item() for id_, value in getattr(outlines, name).items()}
        for name in _TABLES
    }
    sets = {name: sorted(map(int, ids)) for name in _SETS if (ids := getattr(outlines, name))}
    sought = {name: value for name in _SOUGHT if (value := getattr(outlines, name))}
    return np.array(planes, narrowest), {**tables, **sets, **sought}


def _put_together(planes: Iterable[NDArray[Any]], described: Mapping[str, Any]) -> Outlines:
    bodies, *nuclei = (plane.astype(np.int32) for plane in planes)
    tables: dict[str, Any] = {
        name: {int(id_): v for id_, v in described[name].items()} for name in _TABLES
    }
    tables |= {name: frozenset(described.get(name, ())) for name in _SETS}
    sought = {name: described[name] for name in _SOUGHT if name in described}
    return Outlines(bodies, nuclei[0] if nuclei else None, **tables, **sought)
