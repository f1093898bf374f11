"""How sharp, noisy and crowded a field is. Only fields that are alike in this can be compared."""

import math
from functools import lru_cache
from statistics import median
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Mask
from napari_plast.imaging.acquisition import Footing
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.filters import blur, blur_exactly, find_blur_reach
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.saturation import find_saturated
from napari_plast.imaging.scale import scale_length
from napari_plast.io.images.focus import find_nearest_plane
from napari_plast.model import Role
from napari_plast.quantiles import find_quantile

# A few cells tell as much as all, and keep this step's time the same for any size of field.
_MOST_CELLS = 10
_FEWEST_PIXELS = 40
# Lengths are in pixels for cells 30 px across.
_WINDOW = 48
_RIM = 2.5
_HALO = 4
# Without outlines, what has this share of the brightest glow is taken for cells.
_LIT = 0.15
# Detail is judged only where its power is at least this share of the noise's.
_LEAST_DETAIL = 0.5
# Smoothed by a pixel, a cell's noise has its highest peak at this share of its former SD.
_PEAK_OF_NOISE = 0.75
_BENDS = np.array([1, -2, 1], np.float32), np.array([1, 0, -2, 0, 1], np.float32)

# The gaps between values tell of a camera's steps only if each value occurs this many times.
_LEAST_REPEATS = 3
# Fewer saturated pixels than this share of the cells' change no measure.
_LEAST_CLIPPED = 0.002

Pixel = TypeVar("Pixel", bound=np.generic)


class _Regions(NamedTuple):
    """Pixels of the windows: in the cells, in or beside them, and well away from any cell.

    ``rims`` lie just within the outlines, and just beyond them where no neighbour is near.
    """

    inside: Indices
    near: Indices
    medium: Indices
    rims: tuple[Indices, Indices]


def measure_footing(field: PreparedField, cells: Cells) -> Footing:
    """Measure it in windows around a few of the kept cells."""
    table, unit = cells.table, scale_length(1, field.diameter)
    rows = np.flatnonzero(table.reason == "")
    shape = np.minimum(round(_WINDOW * unit), cells.labels.shape)
    margin = math.ceil(_HALO * unit)
    if not rows.size or shape.min() < 4 * margin:
        return Footing()
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_CELLS)).astype(np.intp)]
    corners = np.column_stack([table.y[rows], table.x[rows]]) - shape / 2
    corners = np.clip(corners.round(), 0, cells.labels.shape - shape).astype(np.intp)
    height, width = shape.tolist()

    def cut(image: NDArray[Pixel], shift: tuple[int, int] = (0, 0)) -> NDArray[Pixel]:
        at = np.clip(corners - shift, 0, cells.labels.shape - shape) if any(shift) else corners
        return np.concatenate([image[y : y + height, x : x + width] for y, x in at.tolist()])

    labels = cut(cells.labels).reshape(len(rows), height, width)
    is_own = (labels == table.cell[rows, None, None]).reshape(-1, width)
    is_other = (labels > 0).reshape(-1, width) & ~is_own
    depth, from_own, from_other = (
        cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
        for mask in (is_own, ~is_own, ~is_other)
    )
    # Filters mix one window with the next at their edges.
    is_clear = np.zeros(is_own.shape, np.bool_)
    is_clear.reshape(labels.shape)[:, margin:-margin, margin:-margin] = True
    rim = max(_RIM * unit, 1)
    is_free = is_clear & (from_other > _HALO * unit)
    inside = np.flatnonzero(is_own & is_clear)
    near = np.flatnonzero((from_own <= rim) & is_clear)
    medium = np.flatnonzero(is_free & (from_own > _HALO * unit))
    outer = np.flatnonzero(~is_own & (from_own <= rim) & is_clear)
    inner = inside[depth.take(inside) <= rim]
    if inside.size < _FEWEST_PIXELS or not outer.size or not inner.size:
        return Footing()

    regions = _Regions(inside, near, medium, (inner, outer[is_free.take(outer)]))

    def describe(key: str, image: Image, corrected: Image) -> dict[str, float | None]:
        # A projection has less noise than the camera gave, so that is read in one of its planes.
        plane = image
        if len(field.recorded.depths.get(key, ())) > 1:
            volume = field.raw.volumes[key]
            middle = volume[find_nearest_plane(volume, field.find_usual_plane(key))]()
            plane = cut(middle, field.shifts.get(key))
        level = float(corrected.take(inside).mean())
        found = _measure_channel(image, plane, regions, unit)
        relief = _measure_relief(image, inside, height * width, unit, found["cell_noise"] or 0)
        return {"level": level, "relief": relief, **found, **_describe_stack(field, key)}

    def measure_clipping(image: Image) -> float:
        share = float(find_saturated(image, Objects(is_own.astype(np.int32))).mean())
        return share if share >= _LEAST_CLIPPED else 0.0

    found = describe(Role.SIGNAL, cut(field.raw.signal), cut(cells.signal))
    mothers = cut(cells.bodies).reshape(labels.shape) == table.cell[rows, None, None]
    found["crowding"] = float(1 - is_free.take(outer).mean())
    found["elongation"] = median(map(_measure_elongation, mothers))
    for role, name in ((Role.NUCLEUS, "nucleus_blur"), (Role.CELL, "cell_blur")):
        if role in field.raw.planes:
            other = cut(field.raw.planes[role], field.shifts.get(role))
            if role is Role.NUCLEUS:
                found["nucleus_clipped"] = clipped = measure_clipping(other)
                # The rim of a saturated patch is a sharp edge, which tells nothing of the focus.
                if clipped:
                    continue
            found[name] = _measure_blur(other, _measure_bend(other, 0), near, unit)
    markers = {}
    for key in field.raw.markers:
        raw, net = (
            cut(one.planes[key], field.shifts.get(key)) for one in (field.raw, field.corrected)
        )
        markers[key] = _round(describe(key, raw, net) | {"clipped": measure_clipping(raw)})
    return Footing.model_validate({**_round(found), "markers": markers})


def measure_whole_footing(field: PreparedField) -> Footing:
    """Measure the focus and noise of a field with no outlines. Its lit parts stand for cells."""
    unit, corrected = scale_length(1, field.diameter), field.corrected.signal
    glow = blur(corrected, _HALO * unit)
    dark, bright = (find_quantile(glow[::2, ::2], share) for share in (0.1, 0.99))
    lit = np.flatnonzero(glow > dark + _LIT * (bright - dark))
    if lit.size < _FEWEST_PIXELS:
        return Footing()
    bend = _measure_bend(field.raw.signal, 0)
    found = {
        "level": float(corrected.take(lit).mean()),
        "cell_noise": _find_noise(bend, lit),
        "medium_noise": _find_noise(bend, np.flatnonzero(glow <= glow.take(lit).min())),
        "blur": _measure_blur(field.raw.signal, bend, lit, unit),
    }
    return Footing.model_validate(_round(found))


def _round(values: dict[str, float | None]) -> dict[str, float | None]:
    return {name: value and float(f"{value:.4g}") for name, value in values.items()}


def _describe_stack(field: PreparedField, key: str) -> dict[str, float | None]:
    if len(numbers := field.raw.volumes.get(key, ())) < 2:
        return {}
    usual = field.find_usual_plane(key)
    return {
        "planes_before": sum(number < usual for number in numbers),
        "planes_after": sum(number > usual for number in numbers),
        "plane_step": field.raw.spacing.z,
    }


def _measure_channel(
    image: Image, plane: Image, regions: _Regions, unit: float
) -> dict[str, float | None]:
    """Measure a fluorescent channel, which is either this ``plane`` or made of several such."""
    inside, near, medium, rims = regions
    fine = _measure_bend(plane, 0)
    grain = fine if plane is image else _measure_bend(image, 0)
    found = {
        "cell_noise": _find_noise(fine, inside),
        "blur": _measure_blur(image, grain, near, unit),
    }
    if medium.size < _FEWEST_PIXELS:
        return found
    noise, values = _find_noise(fine, medium), image.take(medium)
    step, in_cells = (_measure_step(plane, one) for one in (medium, inside))
    if rims[1].size >= _FEWEST_PIXELS:
        within, without = (image.take(rim).mean() - values.mean() for rim in rims)
        # A protein that leaves the cell's edge dark shows nothing there.
        if within > 10 * noise / math.sqrt(rims[1].size):
            found["spill"] = float(without / within)
    return found | {
        "medium_noise": noise,
        "medium_level": float(values.mean()),
        "smoothing": _find_noise(_measure_bend(plane, 1), medium) / noise if noise else None,
        "black": float(np.mean(values == image.min())),
        "comb": step / in_cells if step and in_cells else None,
    }


def _measure_relief(image: Image, inside: Indices, window: int, unit: float, noise: float) -> float:
    """Each ``window`` of so many pixels holds one cell, and ``inside`` lists them all in order."""
    smooth = blur_exactly(image, unit).take(inside)
    starts = np.flatnonzero(np.diff(inside // window, prepend=-1))
    means = np.add.reduceat(smooth, starts) / np.diff(starts, append=inside.size)
    rise = float(np.mean(np.maximum.reduceat(smooth, starts) - means))
    return rise - _PEAK_OF_NOISE * noise / unit


def _measure_step(plane: Image, pixels: Indices) -> float | None:
    """How far apart the values are that occur in the middle half of some pixels' histogram."""
    values = np.sort(plane.take(pixels[:: 1 + pixels.size // 4000]))
    values = values[values.size // 4 : -(values.size // 4)]
    steps = int(np.count_nonzero(np.diff(values)))
    is_stepped = 0 < steps <= values.size / _LEAST_REPEATS
    return float(values[-1] - values[0]) / steps if is_stepped else None


def _measure_elongation(body: Mask) -> float:
    moments = cv2.moments(body.view(np.uint8), True)
    middle = (moments["mu20"] + moments["mu02"]) / 2
    gap = math.hypot((moments["mu20"] - moments["mu02"]) / 2, moments["mu11"])
    return math.sqrt((middle + gap) / (middle - gap)) if middle > gap else 1.0


def _measure_bend(image: Image, step: int) -> Image:
    """Second differences both down and across, which edges and slopes hardly show in."""
    return np.asarray(cv2.sepFilter2D(image, cv2.CV_32F, _BENDS[step], _BENDS[step]), np.float32)


def _find_noise(bend: Image, pixels: Indices) -> float:
    # A median would jump where the values are a few whole numbers, so the mean is trimmed.
    values = np.abs(bend.take(pixels[:: 1 + pixels.size // 2000]))
    cut = 3 * find_quantile(values, 0.75)
    return float(np.minimum(values, cut).mean()) * math.sqrt(math.pi / 2) / 6


def _measure_blur(image: Image, bend: Image, pixels: Indices, unit: float) -> float | None:
    """Compare the curvature that is left, net of noise, after a slight and a greater smoothing.

    Detail of width w keeps a power of about 1 / (w² + s²)² after smoothing by s.
    """
    noise, powers = _find_noise(bend, pixels) ** 2, []
    for sigma in (unit, 2 * unit):
        curvature = cv2.Laplacian(blur_exactly(image, sigma), cv2.CV_32F).take(pixels)
        chance = noise * _measure_passed_noise(sigma)
        powers.append(float(curvature @ curvature) / pixels.size - chance)
        if powers[-1] <= _LEAST_DETAIL * chance:
            return None
    return math.sqrt(3 / max(math.sqrt(powers[0] / powers[1]) - 1, 0.1))


@lru_cache(64)
def _measure_passed_noise(sigma: float) -> float:
    """The share of white noise's power that is left in the curvature after smoothing."""
    middle = find_blur_reach(sigma) + 2
    point = np.zeros((2 * middle + 1,) * 2, np.float32)
    point[middle, middle] = 1
    return float(np.square(cv2.Laplacian(blur_exactly(point, sigma), cv2.CV_32F)).sum())
