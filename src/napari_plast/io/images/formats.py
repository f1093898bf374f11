"""Opening an image file of any format as positions of numbered planes, without reading pixels."""

import logging
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io import limits
from napari_plast.io.images import vendors
from napari_plast.io.images.ome_zarr import ATTRIBUTE_FILES, open_zarr
from napari_plast.io.images.pictures import PICTURES, open_picture
from napari_plast.io.images.stack import Stack, Stamp, stamp


def _open_tiff(path: Path) -> list[Stack]:
    from napari_plast.io.images.tiff import open_tiff

    return open_tiff(path)


def _open_czi(path: Path) -> list[Stack]:
    from napari_plast.io.images.czi import open_czi

    return open_czi(path)


_OPENERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".stk", ".lsm"), _open_tiff),
    **dict.fromkeys(PICTURES, open_picture),
    **dict.fromkeys((".dv", ".r3d"), vendors.open_deltavision),
    ".nd2": vendors.open_nd2,
    ".lif": vendors.open_lif,
    ".czi": _open_czi,
}
FILE_ENDINGS = tuple(_OPENERS)
ENDINGS = (*FILE_ENDINGS, ".zarr")

FOREIGN = {
    ".flex": "Opera Flex",
    ".ims": "Imaris",
    ".sld": "SlideBook",
    ".zvi": "Zeiss ZVI",
    **dict.fromkeys((".oib", ".oif", ".oir", ".vsi"), "Olympus"),
    **dict.fromkeys((".lof", ".xlef"), "Leica XLEF"),
}
"""Microscopes' formats that are not read, by their endings."""


@contextmanager
def open_stacks(path: Path, axes: str | None = None) -> Iterator[tuple[Stack, ...]]:
    """Give a file's positions, with the user's axes. Whatever goes wrong names the file.

    The last few files stay parsed, so that reading one position does not parse the others again.
    """
    try:
        status = path.stat()
    except OSError as error:
        raise PlastError(f"{path} does not exist; check its name.") from error
    if path.suffix.lower() in FOREIGN:
        raise PlastError(f"{path} {describe_foreign(path.suffix)}.")
    with naming_faults(path):
        if is_folder := stat.S_ISDIR(status.st_mode):
            marks = filter(Path.exists, (path / name for name in ATTRIBUTE_FILES))
            status = next(marks, path).stat()
        yield _parse(path, is_folder, stamp(status), axes)


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """Turn whatever a library raises while it reads a file into an error that names the file."""
    try:
        with _quiet_tifffile():
            yield
    except PlastError:
        raise
    except ImportError as error:
        raise PlastError(
            f"Reading {path} needs the package {error.name}; install napari-plast again."
        ) from error
    except Exception as error:
        cause = getattr(error, "strerror", None) or str(error)[:120] or type(error).__name__
        raise PlastError(
            f"Cannot read {path} as an image ({cause}); it may be damaged or cut short."
        ) from error


def describe_foreign(ending: str) -> str:
    """Say why a format is not read, as the end of a sentence about a file."""
    return (
        f"is in the {FOREIGN[ending.lower()]} format ({ending}), which is not read; save it as "
        "OME-TIFF with Fiji's Bio-Formats"
    )


@contextmanager
def _quiet_tifffile() -> Iterator[None]:
    """Hide what tifffile logs in this thread, which would break into the progress bar."""
    thread, logger = threading.get_ident(), logging.getLogger("tifffile")

    def is_of_others(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logger.addFilter(is_of_others)
    try:
        yield
    finally:
        logger.removeFilter(is_of_others)


@lru_cache(maxsize=8)
def _parse(path: Path, is_folder: bool, _: Stamp, axes: str | None) -> tuple[Stack, ...]:
    opener = open_zarr if is_folder else _OPENERS.get(path.suffix.lower(), _open_tiff)
    stacks = [s if s.refusal else _limit_size(_apply_axes(s, axes)) for s in opener(path)]
    if not stacks:
        raise PlastError(f"{path} holds no image; leave it out, or save it again.")
    return tuple(position for stack in stacks for position in _doubt_depth(stack).split_positions())


def _apply_axes(stack: Stack, axes: str | None) -> Stack:
    """Relabel a stack as the user says. Single planes are left alone."""
    if axes is None:
        return stack
    sizes = list(enumerate(zip(stack.axes, stack.shape, strict=True)))
    places = [at for at, (axis, size) in sizes if axis in "YX" or (size > 1 and axis != "S")]
    if axes.endswith("YXC") and len(axes) > len(places) and stack.count("S") > 1:
        places.append(stack.axes.index("S"))
    if len(places) == 2:
        return stack
    if len(axes) != len(places):
        shape = " × ".join(str(stack.shape[at]) for at in places)
        return replace(stack, refusal=f"is {shape}, which the axes {axes} do not fit; name each")
    labels = dict(zip(places, axes, strict=True))
    letters = (labels.get(at, "S" if axis == "S" else "-") for at, axis in enumerate(stack.axes))
    return replace(stack, axes="".join(letters))


def _doubt_depth(stack: Stack) -> Stack:
    """Drop a single plane's Z step of 1 µm, which programs write when they know none."""
    is_default = stack.spacing.z == 1 and stack.count("Z") == stack.count("Q") == 1
    return replace(stack, spacing=stack.spacing._replace(z=None)) if is_default else stack


def _limit_size(stack: Stack) -> Stack:
    planes = max(stack.count("Z"), stack.count("Q"))
    excess = limits.explain_large_stack(planes, stack.count("Y"), stack.count("X"))
    return replace(stack, refusal=excess) if excess else stack
