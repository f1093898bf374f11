"""Opening an image file of any format as numbered planes, without reading its pixels."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin

from napari_plast.errors import PlastError
from napari_plast.io import limits

PICTURES = (".png", ".jpg", ".jpeg", ".bmp")
_VENDOR = (".nd2", ".czi", ".lif", ".dv", ".r3d")
ENDINGS = (".tif", ".tiff", ".btf", ".stk", ".lsm", ".zarr", *PICTURES, *_VENDOR)
LOSSY = "JPEG is lossy and blurs fine patterns; use the original TIFF or PNG if you have it."

Pixels = NDArray[Any]

# What tifffile logs about odd metadata would break into the progress bar.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Stack:
    """One series of a file.

    Attributes
    ----------
    axes
        A letter for each axis: P position, T time, Z plane, C channel, S colour, Y, X, or Q where
        the file does not say.
    read
        Gives the pixels at an index, which has a number or a slice for each axis.
    """

    axes: str
    shape: tuple[int, ...]
    read: Callable[[tuple[int | slice, ...]], Pixels]
    channel_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def count(self, axis: str) -> int:
        """Give an axis's length; 1 if there is no such axis."""
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def take(self, at: Mapping[str, int]) -> Pixels:
        """Read one plane, with its colours last if it has any."""
        kept = [axis for axis in self.axes if axis in "YXS"]
        index = tuple(slice(None) if axis in kept else at.get(axis, 0) for axis in self.axes)
        order = [kept.index(axis) for axis in "YXS" if axis in kept]
        return np.asarray(self.read(index)).transpose(order)


@contextmanager
def open_stacks(path: Path) -> Iterator[list[Stack]]:
    """Give a file's series. Whatever goes wrong in reading them names the file."""
    if not path.exists():
        raise PlastError(f"{path} does not exist; check its name.")
    try:
        with _open_by_format(path) as stacks:
            for stack in stacks:
                _check_size(path, stack)
            yield stacks
    except PlastError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error)[:120] or type(error).__name__
        raise PlastError(
            f"Cannot read {path} as an image ({cause}); it may be damaged or cut short."
        ) from error


def is_zarr_image(path: Path) -> bool:
    """Tell an OME-Zarr image from the folders of a plate, which hold many."""
    if not any((path / name).is_file() for name in (".zattrs", "zarr.json")):
        return False
    import zarr

    try:
        about = _describe_zarr(zarr.open_group(path, mode="r"))
    except (ValueError, OSError):
        return True  # Reading it will say what is wrong.
    return "plate" not in about and bool({"multiscales", "bioformats2raw.layout"} & about.keys())


@contextmanager
def _open_by_format(path: Path) -> Iterator[list[Stack]]:
    if path.is_dir():
        yield _open_zarr(path)
    elif path.suffix.lower() in _VENDOR:
        yield _open_vendor(path)
    elif path.suffix.lower() in PICTURES:
        yield [_open_picture(path)]
    else:
        with tifffile.TiffFile(path) as file:
            yield _open_tiff(file)


def _check_size(path: Path, stack: Stack) -> None:
    pixels = stack.count("Y") * stack.count("X")
    depth = max(stack.count("Z"), stack.count("Q"))
    if pixels > limits.MAX_PLANE_PIXELS or pixels * depth > limits.MAX_STACK_PIXELS:
        raise PlastError(
            f"{path} has {depth} × {stack.count('X'):,} × {stack.count('Y'):,} px, past the limit "
            f"of {limits.MAX_PLANE_PIXELS:,} in a plane and {limits.MAX_STACK_PIXELS:,} in a "
            "stack; cut it into fields."
        )


def open_header(path: Path) -> Any:
    """Open a PNG, JPEG or BMP in Pillow, without the size warning that our limits replace."""
    with path.open("rb") as file:
        start = file.read(2)
    kinds = {b"\xff\xd8": JpegImagePlugin.JpegImageFile, b"BM": BmpImagePlugin.BmpImageFile}
    return kinds.get(start, PngImagePlugin.PngImageFile)(path)


def _open_picture(path: Path) -> Stack:
    with open_header(path) as picture:
        kind, shape = picture.format, (picture.height, picture.width)

    @cache
    def decode() -> Pixels:
        if kind == "PNG":
            # Pillow would cut 16-bit colour down to 8.
            return np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
        with open_header(path) as picture:
            return np.atleast_3d(picture if picture.mode == "L" else picture.convert("RGB"))

    notes = (LOSSY,) if kind == "JPEG" else ()
    return Stack("YXS", (*shape, 3), lambda index: decode()[index], notes=notes)


def _open_tiff(file: tifffile.TiffFile) -> list[Stack]:
    first = file.series[0]
    # Thumbnails and overviews are series too.
    series = [one for one in file.series if one.keyframe.shape == first.keyframe.shape]
    if len(series) > 1 and not file.is_ome and all(one.axes == "YX" for one in series):
        pages: Any = [one.keyframe for one in series]
        return [Stack("QYX", (len(pages), *first.shape), lambda at: pages[at[0]].asarray())]
    notes = (LOSSY,) if first.keyframe.compression == tifffile.COMPRESSION.JPEG else ()
    names = _list_tiff_channels(file)
    return [_wrap_series(one, names, notes) for one in series]


def _wrap_series(series: Any, names: tuple[str, ...], notes: tuple[str, ...]) -> Stack:
    axes = "".join({"R": "P", "M": "P"}.get(a, a if a in "TZCYXSP" else "Q") for a in series.axes)
    page = series.keyframe
    if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE or page.photometric != 2:
        # tifffile saves any three or four planes as colours unless it is told otherwise.
        axes = axes.replace("S", "Q") if page.photometric != 6 else axes
    outer = len(series.shape) - len(page.shape)

    def read(index: tuple[int | slice, ...]) -> Pixels:
        if outer <= 0 or len(series) != np.prod(series.shape[:outer]):
            return np.asarray(series.asarray(maxworkers=1)[index])
        number = int(np.ravel_multi_index(index[:outer], series.shape[:outer]))  # type: ignore[arg-type]
        return np.asarray(series[number].asarray(maxworkers=1)[index[outer:]])

    return Stack(axes, tuple(series.shape), read, names, notes)


def _list_tiff_channels(file: tifffile.TiffFile) -> tuple[str, ...]:
    if file.is_ome and file.ome_metadata:
        pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
        channels = [] if pixels is None else pixels.findall("{*}Channel")
        return tuple(channel.get("Name") or channel.get("Fluor", "") for channel in channels)
    labels = (file.imagej_metadata or {}).get("Labels", ())
    return tuple(labels) if isinstance(labels, list) else ()


def _describe_zarr(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _open_zarr(path: Path) -> list[Stack]:
    import zarr

    root: Any = zarr.open_group(path, mode="r")
    numbered = sorted(filter(str.isdigit, root.group_keys()), key=int)
    stacks = []
    for group in [root] if "multiscales" in _describe_zarr(root) else [root[n] for n in numbered]:
        about = _describe_zarr(group)
        scales = about["multiscales"][0]
        pixels = group[scales["datasets"][0]["path"]]
        names = [a["name"] if isinstance(a, dict) else a for a in scales.get("axes", "tczyx")]
        axes = "".join(a if a in "TCZYX" else "Q" for a in (name[0].upper() for name in names))
        labels = tuple(c.get("label", "") for c in about.get("omero", {}).get("channels", ()))
        stacks.append(Stack(axes, pixels.shape, pixels.__getitem__, labels))
    if not stacks:
        raise PlastError(f"{path} holds no OME-Zarr image; name an image or the folder above it.")
    return stacks


def _open_vendor(path: Path) -> list[Stack]:
    try:
        from bioio import BioImage
    except ImportError:
        raise PlastError(
            f"Reading {path} needs the vendor extra; install napari-plast[vendor], or export the "
            "images as OME-TIFF."
        ) from None
    image = BioImage(path)
    stacks = []
    for scene in image.scenes:
        image.set_scene(scene)
        names = tuple(map(str, image.channel_names))
        stacks.append(Stack(image.dims.order, image.shape, image.dask_data.__getitem__, names))
    return stacks
