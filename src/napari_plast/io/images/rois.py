"""ImageJ's ROIs, whose coordinates are of pixels' corners."""

import itertools
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from roifile import ROI_TYPE, ImagejRoi
from skimage.draw import ellipse, polygon
from skimage.measure import regionprops

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError
from napari_plast.io import limits

_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)
# A cell's ROI is named 12, and its further pieces 12_1, 12_2. Fiji's own names begin with a 0.
_CELL_ID = re.compile(r"([1-9]\d{0,9})(?:_\d+)?")
_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4


def read_rois(path: Path, shape: tuple[int, ...]) -> Labels:
    """Draw the ROIs that have an area. Points, lines and text are no cells."""
    labels = np.zeros(shape, np.int32)
    try:
        rois = _load(path)
        for label, roi in zip(_number(rois), rois, strict=True):
            if _has_area(roi):
                labels.flat[_fill(roi, shape)] = label
    except Exception as error:
        raise PlastError(f"Cannot read {path} as ImageJ ROIs ({error}); save it again.") from error
    if rois and not any(map(_has_area, rois)):
        raise PlastError(f"{path} holds only points or lines; outline each cell as an area.")
    return labels


def trace_rois(labels: Labels) -> Iterator[ImagejRoi]:
    """Give each piece of each object along its pixels' edges, named after the object's id."""
    for region in regionprops(labels):
        # Traced at three times the size, a contour's points round to the pixels' corners.
        large = np.kron(region.image, np.ones((3, 3))).astype(np.uint8)
        contours, tree = cv2.findContours(large, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        rings = [((c[:, 0] + 1) // 3 + region.bbox[1::-1]).astype(np.int32) for c in contours]
        parents = tree[0, :, 3]
        for piece, outer in enumerate(np.flatnonzero(parents < 0)):
            name = f"{region.label}" + (f"_{piece}" if piece else "")
            holes = [rings[at] for at in np.flatnonzero(parents == outer)]
            roi = ImagejRoi.frompoints(rings[outer], name=name)
            yield _make_composite(roi, [rings[outer], *holes]) if holes else roi


def _make_composite(outline: ImagejRoi, rings: Sequence[NDArray[np.int32]]) -> ImagejRoi:
    steps = []
    for ring in rings:
        for at, (x, y) in enumerate(ring):
            steps += [_LINE_TO if at else _MOVE_TO, x, y]
        steps.append(_CLOSE)
    roi = ImagejRoi(roitype=ROI_TYPE.RECT, name=outline.name)
    roi.left, roi.top = outline.left, outline.top
    roi.right, roi.bottom = outline.right, outline.bottom
    roi.multi_coordinates, roi.shape_roi_size = np.array(steps, np.float32), len(steps)
    return roi


def _load(path: Path) -> list[ImagejRoi]:
    if not zipfile.is_zipfile(path):
        return [ImagejRoi.frombytes(path.read_bytes())]
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_TABLE_BYTES:
            raise ValueError(f"it holds over {limits.MAX_TABLE_BYTES // 10**6} MB")
        names = [n for n in archive.namelist() if n.endswith(".roi") and "/." not in n]
        return [ImagejRoi.frombytes(archive.read(name)) for name in names]


def _number(rois: Sequence[ImagejRoi]) -> list[int]:
    """A ROI that is named by an id keeps it, and the others are counted on from the highest."""
    ids: dict[str, int] = {}
    for roi in rois:
        if (named := _CELL_ID.fullmatch(roi.name)) and int(named[1]) < 2**31:
            ids[roi.name] = int(named[1])
    # Without a ROI named 1, the names 1_1 and 1_2 are someone's numbering of whole cells.
    ids = {name: number for name, number in ids.items() if str(number) in ids}
    fresh = itertools.count(max(ids.values(), default=0) + 1)
    return [ids.pop(roi.name, 0) or next(fresh) for roi in rois]


def _has_area(roi: ImagejRoi) -> bool:
    return roi.roitype in _AREAS and not roi.text


def _fill(roi: ImagejRoi, shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Give a ROI's pixels by their flat index. A ring inside another is a hole."""
    if roi.roitype == ROI_TYPE.OVAL:
        down, across = (roi.bottom - roi.top) / 2, (roi.right - roi.left) / 2
        centre = (roi.top + down - 0.5, roi.left + across - 0.5)
        return np.asarray(np.ravel_multi_index(ellipse(*centre, down, across, shape), shape))
    inside = np.empty(0, np.intp)
    for ring in roi.coordinates(multi=True):
        pixels = polygon(ring[:, 1] - 0.5, ring[:, 0] - 0.5, shape)
        inside = np.setxor1d(inside, np.ravel_multi_index(pixels, shape))
    return inside
