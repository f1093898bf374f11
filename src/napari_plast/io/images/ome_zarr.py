"""OME-Zarr images, their labels and their plates."""

import json
import math
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.io.images.stack import Stack, make_spacing, time_evenly, to_microns, to_seconds

ATTRIBUTE_FILES = ("zarr.json", ".zattrs")


def read_attributes(folder: Path) -> dict[str, Any]:
    """Give what a folder says of itself in OME-Zarr's words; nothing if it is no such folder."""
    for name in ATTRIBUTE_FILES:
        if (folder / name).is_file():
            about = json.loads((folder / name).read_bytes())
            about = about.get("attributes", about)
            return dict(about.get("ome", about))
    return {}


def is_zarr_image(path: Path) -> bool:
    """Tell an OME-Zarr image from the folders of a plate, which hold many."""
    try:
        about = read_attributes(path)
    except (ValueError, OSError, AttributeError):
        return True  # Reading it will say what is wrong.
    return "plate" not in about and bool({"multiscales", "bioformats2raw.layout"} & about.keys())


def list_labels(path: Path) -> list[Path]:
    """Give the label images that lie inside an image; none if it is no OME-Zarr image."""
    folder = path / "labels"
    return sorted(filter(is_zarr_image, folder.iterdir())) if folder.is_dir() else []


def open_zarr(path: Path) -> list[Stack]:
    """Give an image, or the numbered images of a converted file, at full resolution."""
    numbered = sorted((p for p in path.iterdir() if p.name.isdecimal()), key=lambda p: int(p.name))
    folders = [path] if "multiscales" in read_attributes(path) else numbered
    if not folders:
        raise PlastError(f"{path} holds no OME-Zarr image; name an image or the folder above it.")
    return [_open_image(folder) for folder in folders]


def _open_image(folder: Path) -> Stack:
    import zarr

    about = read_attributes(folder)
    scales = about["multiscales"][0]
    finest = scales["datasets"][0]
    pixels = zarr.open_array(folder / finest["path"], mode="r")
    axes = [a if isinstance(a, dict) else {"name": a} for a in scales.get("axes", "tczyx")]
    letters = "".join(a if a in "TCZYX" else "Q" for a in (a["name"][0].upper() for a in axes))
    # The scale of all resolutions together multiplies that of each.
    changes = (c for entry in (finest, scales) for c in entry.get("coordinateTransformations", ()))
    factors = zip(*(change["scale"][::-1] for change in changes if "scale" in change), strict=False)
    steps = {
        letter: (math.prod(own), axis.get("unit", ""))
        for letter, axis, own in zip(letters[::-1], axes[::-1], factors, strict=False)
    }
    return Stack(
        letters,
        pixels.shape,
        pixels.__getitem__,  # type: ignore[arg-type]
        tuple(c.get("label", "") for c in about.get("omero", {}).get("channels", ())),
        name=scales.get("name") or "",
        spacing=make_spacing(*(to_microns(*steps.get(axis, (None, ""))) for axis in "XYZ")),
        read_time=time_evenly(to_seconds(*steps.get("T", (None, "")))),
    )
