"""Masks from other tools, and masks for them."""

import math
import os
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError
from napari_plast.io import limits
from napari_plast.io.images.formats import open_stacks
from napari_plast.io.images.pictures import open_header
from napari_plast.io.images.stack import LOSSY
from napari_plast.io.outputs import writing_output
from napari_plast.io.peeking import peek

ROI_ENDINGS = (".zip", ".roi")
MASK_ENDINGS = (*ROI_ENDINGS, ".npz")
_MARK = "napari-plast"


def read_mask(path: Path, shape: tuple[int, ...] | None = None, frame: int | None = None) -> Labels:
    """Read a label image, a binary mask or a set of ImageJ ROIs, which needs the image's shape.

    ``frame`` picks a plane, from 0, of the mask of a movie.
    """
    if path.suffix.lower() in ROI_ENDINGS and shape is not None:
        from napari_plast.io.images.rois import read_rois

        return read_rois(path, shape)
    read = _read_array if path.suffix.lower() == ".npz" else _read_label_image
    labels = _number_objects(read(path, frame), path)
    if shape is not None and labels.shape != shape:
        raise PlastError(
            f"The mask {path} is {labels.shape[1]} × {labels.shape[0]} px but its images are "
            f"{shape[1]} × {shape[0]} px; use a mask drawn on these images."
        )
    return labels


def holds_labels(path: Path) -> bool | None:
    """Tell a label image, whose objects are flat, from a micrograph. None if it shows neither."""
    try:
        with open_stacks(path) as stacks:
            stack = stacks[0]
            middle = {axis: stack.count(axis) // 2 for axis in stack.axes}
            pixels = np.atleast_3d(stack.take(middle))[..., :3].max(axis=2)
    except PlastError:
        return None
    if pixels.min() == pixels.max():
        return None
    inside = pixels[:, 1:] != 0
    is_flat = (pixels[:, 1:] == pixels[:, :-1])[inside].sum() > inside.sum() / 2
    is_binary = (pixels[pixels != 0] == pixels.max()).all()
    return bool(pixels.min() == 0 and (is_flat or is_binary))


def explain_unfit_mask(path: Path, frames: int = 1) -> str:
    """Say why a mask that another tool left in a folder cannot be used; nothing if it may be.

    It may have a plane for each of the ``frames`` of a movie.
    """
    if path.suffix.lower() != ".npz" and not path.is_dir():
        return ""
    if not (shape := _read_shape(path)):
        return "it is a mask that cannot be read"
    return "" if shape[:-2] in ((), (frames,)) else "it is a mask of several planes or times"


def count_mask_planes(path: Path) -> int:
    """Give the length of a mask's one axis beside Y and X; otherwise 1."""
    shape = () if path.suffix.lower() in ROI_ENDINGS else _read_shape(path)
    return shape[0] if len(shape) == 3 else 1


def _read_shape(path: Path) -> tuple[int, ...]:
    """Give a mask's shape without colours and axes of length 1; nothing if it cannot be read."""
    try:
        if path.suffix.lower() == ".npz":
            with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as member:
                return tuple(size for size in _read_array_header(member)[0] if size > 1)
        with open_stacks(path) as stacks:
            sizes = zip(stacks[0].axes, stacks[0].shape, strict=True)
            return tuple(size for axis, size in sizes if size > 1 and axis != "S")
    except (PlastError, OSError, ValueError, IndexError, zipfile.BadZipFile):
        return ()


def write_mask(labels: Labels, path: Path, overwrite: bool = False) -> None:
    """Write a label TIFF, in 16 bits where the ids allow."""
    import tifffile

    kind = np.uint16 if labels.max(initial=0) < 2**16 else np.uint32
    with writing_output(path, overwrite or is_exported_mask(path)) as draft:
        about = {"axes": "YX", _MARK: _checksum(labels)}
        tifffile.imwrite(draft, labels.astype(kind), compression="zlib", metadata=about)


def is_exported_mask(path: Path) -> bool:
    """Tell whether a file is a mask that we wrote and nobody has changed since."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                # Ours have no date, and a ROI that was added since has one.
                is_dated = any(member.date_time[0] > 1980 for member in archive.infolist())
                return archive.comment == _MARK.encode() and not is_dated
        if _MARK.encode() not in peek(path, 1024).start:
            return False
        import tifffile

        with tifffile.TiffFile(path) as file:
            return bool((file.shaped_metadata or [{}])[0].get(_MARK) == _checksum(file.asarray()))
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile):
        return False


def write_rois(labels: Labels, path: Path, overwrite: bool = False) -> None:
    """Write each object's outline, along its pixels' edges, as an ImageJ ROI set."""
    from napari_plast.io.images.rois import trace_rois

    with writing_output(path, overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.comment = _MARK.encode()
        for roi in trace_rois(labels):
            archive.writestr(zipfile.ZipInfo(f"{roi.name}.roi"), roi.tobytes())


def _checksum(labels: NDArray[Any]) -> int:
    return zlib.crc32(labels.astype(np.uint32).tobytes())


def _read_label_image(path: Path, frame: int | None) -> NDArray[Any]:
    with open_stacks(path) as stacks:
        stack = stacks[0]
        if stack.refusal:
            raise PlastError(f"The mask {path} {stack.refusal}.")
        if LOSSY in stack.notes:
            raise PlastError(
                f"The mask {path} is a JPEG, which garbles ids; save it as TIFF or PNG."
            )
        sizes = zip(stack.axes, stack.shape, strict=True)
        deep = [axis for axis, size in sizes if size > 1 and axis not in "YXS"]
        if len(stacks) > 1 or len(deep) > (frame is not None):
            raise PlastError(f"The mask {path} has several planes; save one plane for each field.")
        pixels = _read_palette_indices(path) if path.suffix.lower() == ".png" else None
        return stack.take(dict.fromkeys(deep, frame or 0)) if pixels is None else pixels


def _read_array(path: Path, frame: int | None) -> NDArray[Any]:
    """Read Cell-ACDC's mask, which is the one array of a NumPy archive."""
    if why := explain_unfit_mask(path, 1 if frame is None else count_mask_planes(path)):
        raise PlastError(f"Cannot use {path}: {why}; save one plane as a TIFF.")
    try:
        with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as member:
            shape, is_fortran, kind = _read_array_header(member)
            if frame is None or is_fortran:
                member.seek(0)
                whole = np.squeeze(np.lib.format.read_array(member))
                return np.asarray(whole if frame is None else whole[frame])
            # The masks of a long movie would not fit into memory together.
            size = math.prod(shape[-2:]) * kind.itemsize
            member.seek(frame * size, os.SEEK_CUR)
            return np.frombuffer(member.read(size), kind).reshape(shape[-2:])
    except (ValueError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise PlastError(f"Cannot read the mask {path} ({error}); save it again.") from error


def _read_array_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    np.lib.format.read_magic(stream)
    shape, is_fortran, kind = np.lib.format.read_array_header_1_0(stream)
    if kind.hasobject or math.prod(shape[-2:]) > limits.MAX_PLANE_PIXELS:
        raise ValueError("it is no array of numbers that fits the limits")
    return tuple(shape), is_fortran, kind


def _read_palette_indices(path: Path) -> NDArray[Any] | None:
    with open_header(path) as picture:
        return np.asarray(picture) if picture.mode == "P" else None


def _number_objects(pixels: NDArray[Any], path: Path) -> Labels:
    """Turn a label image, a colour image or a binary mask into ids."""
    pixels = np.atleast_3d(pixels)
    values = pixels[..., 0]
    if pixels.shape[2] > 2 and (pixels[..., :3] != pixels[..., :1]).any():
        packed = pixels[..., :3].astype(np.int64) @ [2**32, 2**16, 1]
        values = np.searchsorted(np.union1d(packed, [0]), packed)
    top = values.max()
    if not (values.min() == 0 and top < 2**31 and (values == values.astype(np.int64)).all()):
        raise PlastError(
            f"{path} is not a mask: it must hold 0 for the background, and whole positive numbers."
        )
    inside = values > 0
    if top in (1, 255, 2**16 - 1) and (values[inside] == top).all():
        import cv2

        rim = np.concatenate([inside[0], inside[-1], inside[:, 0], inside[:, -1]])
        # ImageJ's binary masks may be black on white.
        inside = ~inside if rim.mean() > 0.75 else inside
        values = cv2.connectedComponents(inside.view(np.uint8), connectivity=4)[1]
    return np.ascontiguousarray(values, np.int32)
