"""TIFF files: plain, ImageJ's, MetaMorph's, Zeiss's LSM and OME-TIFF."""

import json
import math
import os
import re
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_plast.io.images import tiff_sets
from napari_plast.io.images.ndtiff import open_ndtiff
from napari_plast.io.images.stack import (
    LOSSY,
    MOST_CHANNELS,
    Index,
    MissingPlaneError,
    Pixels,
    Reopener,
    Stack,
    make_spacing,
    time_evenly,
    to_microns,
    to_seconds,
)

# An image narrower than this, and far longer, has its channels last.
_NARROWEST = 9
_FIRST_VENDOR_TAG = 32768


def open_tiff(path: Path) -> list[Stack]:
    """Give a file's positions. Those of the first one's size are numbered first."""
    with tifffile.TiffFile(path) as file:
        if _is_one_bare_plane(page := file.pages.first) and not file.pages.is_multipage:
            return [Stack("YX", page.shape, partial(_read_page, page, Reopener(file.filehandle)))]
        if file.is_ndtiff:
            return open_ndtiff(path, file)
        if stacks := tiff_sets.open_micromanager(path, file):
            return stacks
        images = tiff_sets.read_ome(path, file)
        if stacks := tiff_sets.open_linked(path, file, images):
            return stacks
        reopener = Reopener(file.filehandle)
        series = file.series
        stacks = [_wrap_series(one, reopener) for one in series]
        if images:
            by_name = {image.name: image for image in images}
            own = images if len(images) == len(series) else [by_name.get(s.name) for s in series]
            stacks = [i.describe(s) if i else s for s, i in zip(stacks, own, strict=True)]
        else:
            if _is_stack_of_channels(file, stacks[0]):
                stacks[0] = replace(stacks[0], axes="CYX")
            names, scales = _name_channels(file, stacks[0]), _read_scales(file)
            stacks = [replace(stack, channel_names=names, **scales) for stack in stacks]
    is_alike = [one.keyframe.shape == series[0].keyframe.shape for one in series]
    alike = [stack for stack, flag in zip(stacks, is_alike, strict=True) if flag]
    others = [
        stack
        for stack, one, flag in zip(stacks, series, is_alike, strict=True)
        if not flag and (images or not _is_thumbnail(one, series[0]))
    ]
    if len(alike) > 1 and not images and all(stack.axes == "YX" for stack in alike):
        shape = (len(alike), *alike[0].shape)
        return [replace(alike[0], axes="QYX", shape=shape, read=lambda i: alike[i[0]].read(i[1:]))]
    if path.suffix.lower() == ".stk":
        # MetaMorph keeps each wavelength in a file of its own.
        alike = [replace(s, axes=re.sub("^[CQ]YX$", "ZYX", s.axes)) for s in alike]
    return alike + others


def _is_one_bare_plane(page: tifffile.TiffPage) -> bool:
    """Tell a grey page with no metadata. Most files are one, and finding series is slow."""
    said = page.description in ("", json.dumps({"shape": page.shape}))
    is_standard = max(page.tags.keys()) < _FIRST_VENDOR_TAG and not page.subifds
    return said and is_standard and page.ndim == 2 and page.compression != tifffile.COMPRESSION.JPEG


def _read_page(page: tifffile.TiffPage, reopener: Reopener, index: Index) -> Pixels:
    with reopener.opened():
        return np.asarray(page.asarray(maxworkers=1)[index])


def _is_thumbnail(series: Any, first: Any) -> bool:
    is_small = 4 * math.prod(series.keyframe.shape[:2]) <= math.prod(first.keyframe.shape[:2])
    return bool(series.keyframe.is_reduced or (is_small and series.axes in ("YX", "YXS", "SYX")))


def _wrap_series(series: Any, reopener: Reopener) -> Stack:
    axes = "".join({"R": "P", "M": "P"}.get(a, a if a in "TZCYXSP" else "Q") for a in series.axes)
    page, shape = series.keyframe, tuple(series.shape)
    if page.planarconfig == tifffile.PLANARCONFIG.SEPARATE or page.photometric != 2:
        # tifffile saves any three or four planes as colours unless it is told otherwise.
        axes = axes.replace("S", "Q") if page.photometric != 6 else axes
    if axes.endswith("QYX") and 1 < shape[-1] < _NARROWEST <= min(shape[-3:-1]):
        axes = axes[:-3] + "YXQ"
    outer = len(shape) - len(page.shape)
    is_paged = outer > 0 and len(series) == math.prod(shape[:outer])

    def read(index: Index) -> Pixels:
        with reopener.opened():
            is_plane = outer > 0 and slice(None) not in index[:outer]
            if is_plane and (series.kind == "imagej" or not is_paged) and series.dataoffset:
                # ImageJ's planes follow each other, and past 4 GB only the first is described.
                number = int(np.ravel_multi_index(index[:outer], shape[:outer]))
                file, offset = series.parent, series.dataoffset + number * page.nbytes
                pixels = file.filehandle.read_array(
                    file.byteorder + page.dtype.char, page.size, offset
                )
                return np.asarray(pixels.reshape(page.shape)[index[outer:]])
            if not (is_plane and is_paged):
                return np.asarray(series.asarray(maxworkers=1)[index])
            if (plane := series[int(np.ravel_multi_index(index[:outer], shape[:outer]))]) is None:
                raise MissingPlaneError
            return np.asarray(plane.asarray(maxworkers=1)[index[outer:]])

    notes = (LOSSY,) if page.compression == tifffile.COMPRESSION.JPEG else ()
    return Stack(axes, shape, read, notes=notes)


def _name_channels(file: tifffile.TiffFile, stack: Stack) -> tuple[str, ...]:
    if file.is_metaseries:
        return (str((file.metaseries_metadata or {})["PlaneInfo"].get("_IllumSetting_", "")),)
    if file.is_lsm:
        return tuple((file.lsm_metadata or {}).get("ChannelColors", {}).get("ColorNames", ()))
    names = _read_slice_labels(file)[: stack.count("C")]
    if len(set(names)) < 2:
        return ()
    # What all labels begin with, such as NUP49-GFP_, is the sample's name.
    shared = re.sub(r"[^-_ ]*$", "", os.path.commonprefix(names))  # noqa: RUF071
    return tuple(name.removeprefix(shared) for name in names)


def _read_slice_labels(file: tifffile.TiffFile) -> list[str]:
    labels = (file.imagej_metadata or {}).get("Labels")
    # Bio-Formats labels a slice with its place and the image's title, which names no channel.
    return [
        "" if re.match(r"[czt]:\d+/\d+", label) else label.partition("\n")[0]
        for label in (labels if isinstance(labels, list) else ())
    ]


def _is_stack_of_channels(file: tifffile.TiffFile, stack: Stack) -> bool:
    """Fiji's Images to Stack calls channels slices, and labels each with its file's name."""
    if stack.axes not in ("ZYX", "QYX") or stack.shape[0] > MOST_CHANNELS:
        return False
    words = {re.sub(r"[-+.\d]+", "", label) for label in _read_slice_labels(file)} - {""}
    return len(words) == stack.shape[0] > 1


def _read_scales(file: tifffile.TiffFile) -> dict[str, Any]:
    """Give what a file states of lengths and times, as attributes of `Stack`.

    The resolution tag alone is not believed: many programs write a screen's dots per inch.
    """
    if file.is_metaseries:
        plane = (file.metaseries_metadata or {})["PlaneInfo"]
        x, y, unit = (plane.get(f"spatial-calibration-{key}") for key in ("x", "y", "units"))
        taken = plane.get("acquisition-time-local")
        return {
            "spacing": make_spacing(x, y, unit=str(unit)),
            "clock": taken.replace(tzinfo=UTC).timestamp() if isinstance(taken, datetime) else None,
            "height": plane.get("z-position"),
        }
    if file.is_stk:
        about = file.stk_metadata or {}
        x, y = (about.get("SpatialCalibration") and about.get(f"{a}Calibration") for a in "XY")
        spacing = make_spacing(x, y, unit=str(about.get("CalibrationUnits")))
        depth, taken = (
            next(iter(about.get(k, ())), None) for k in ("ZDistance", "DatetimeCreated")
        )
        return {
            "spacing": spacing._replace(z=make_spacing(spacing.x, z=depth).z),
            "clock": None if taken is None else float(np.datetime64(taken, "ms").astype(int)) / 1e3,
        }
    if file.is_lsm:
        about = file.lsm_metadata or {}
        return {
            "spacing": make_spacing(*(about.get(f"VoxelSize{axis}") for axis in "XYZ"), unit="m"),
            "read_time": time_evenly(about.get("TimeIntervall")),
        }
    about, page = file.imagej_metadata or {}, file.pages.first
    plane = page.tags.valueof("MicroManagerMetadata") if file.is_micromanager else None
    scales = {"clock": tiff_sets.read_elapsed(plane)} if plane else {}
    if not about:
        return scales
    unit = str(about.get("unit", ""))
    lengths = (*(1 / (pixels or 1) for pixels in page.resolution), about.get("spacing"))
    units = (unit, str(about.get("yunit", unit)), str(about.get("zunit", unit)))
    interval = to_seconds(about.get("finterval"), str(about.get("tunit", "s")))
    return scales | {
        "spacing": make_spacing(*map(to_microns, lengths, units)),
        "read_time": time_evenly(interval),
    }
