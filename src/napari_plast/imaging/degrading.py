"""Bringing a well-imaged field down to a worse one, so that the two can be compared."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial, reduce

import cv2
import numpy as np
import scipy

from napari_plast.arrays import Image, Labels
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.degradation import Degradation, Noise
from napari_plast.imaging.filters import blur_exactly, make_disc, measure_depth, move, resize_labels
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.steps import (
    find_cells,
    keep_true_nuclei,
    outline_nuclei,
    prepare_field,
    refine_field,
)
from napari_plast.model import FieldImages, Role, Spacing, is_marker
from napari_plast.quantiles import find_quantile
from napari_plast.settings import Settings


def degrade_field(
    field: PreparedField,
    outlines: Outlines,
    cells: Cells,
    how: Degradation,
    settings: Settings,
    keeps_nuclei: bool = False,
) -> tuple[PreparedField, Cells]:
    """Give a field as worse imaging would have shown it, with the same cells.

    Nuclei are found again, since their outlines follow the imaging, unless it ``keeps_nuclei``.
    """
    factors = how.zoom * how.stretch ** np.array([-0.5, 0.5])
    shape = tuple(np.maximum(np.rint(factors * field.raw.signal.shape), 1).astype(int).tolist())
    bodies = _grow(resize_labels(outlines.bodies, shape), how.growth)
    images = _degrade_images(field, cells.labels, how, shape, settings.read.z)
    images = replace(images, mask=None if field.raw.mask is None else bodies)
    diameter, shifts = how.diameter or field.diameter * how.zoom, field.shifts.scale(*factors)
    if how.misaligned:
        row, column = shifts.get(how.misaligned)
        shifts = shifts.with_shifts({how.misaligned: (row, column + how.offset)})
    # A stack keeps the planes that were chosen, unless it gets noise: in noisier images the focus
    # is found less well, and that is part of what must be matched.
    refocuses = any(how.added) and field.focus is not None and not how.is_flat
    given = (
        replace(images, depths=field.recorded.depths)
        if refocuses
        else replace(images, volumes={}, depths={})
    )
    prepared = replace(prepare_field(given, settings, diameter, shifts), shifts=shifts)
    prepared = refine_field(prepared, replace(outlines, bodies=bodies), settings)
    is_changed = (
        refocuses
        or shape != field.raw.signal.shape
        or how.nucleus_blur
        or how.nucleus_clipped
        or diameter != field.diameter
    )
    nuclei = None if outlines.nuclei is None else resize_labels(outlines.nuclei, shape)
    if nuclei is not None and is_changed and not keeps_nuclei:
        nuclei = keep_true_nuclei(prepared, outline_nuclei(prepared, settings), bodies)
    is_kept = cells.table.reason == ""
    verdicts = dict(zip(cells.table.cell.tolist(), is_kept.tolist(), strict=True))
    down, across = np.divide(shape, field.raw.signal.shape)
    spots = tuple(
        one._replace(y=int((one.y + 0.5) * down), x=int((one.x + 0.5) * across))
        for one in outlines.spots
    )
    outlines = replace(outlines, bodies=bodies, nuclei=nuclei, verdicts=verdicts, spots=spots)
    degraded = find_cells(prepared, outlines, settings)
    if not how.is_flat and not refocuses:
        raw = replace(prepared.raw, volumes=images.volumes, depths=images.depths)
        recorded = replace(raw, depths=field.recorded.depths)
        prepared = replace(prepared, raw=raw, recorded=recorded)
    return prepared, degraded


def degrade_whole_field(
    field: PreparedField, how: Degradation, settings: Settings
) -> PreparedField:
    """Blur a field that has no outlines, or give it noise."""
    nothing = np.zeros(field.raw.signal.shape, np.int32)
    images = _degrade_images(field, nothing, how, nothing.shape, settings.read.z)
    flat = replace(images, volumes={}, depths={})
    return prepare_field(flat, settings, field.diameter, field.shifts)


def _degrade_images(
    field: PreparedField, labels: Labels, how: Degradation, shape: tuple[int, ...], z: int | str
) -> FieldImages:
    raw = field.raw
    backgrounds = {key: _shrink(one.level, shape) for key, one in field.backgrounds.items()}
    in_cells = (resize_labels(labels, shape) > 0).astype(np.float32)
    glow = how.glow * blur_exactly(in_cells, 1) if how.glow else 0
    if how.displaced:
        # A cell is taken for a ball.
        inward = np.minimum(measure_depth(in_cells > 0) / (how.zoom * field.diameter / 2), 1)
        glow = glow + how.displaced * np.sqrt(1 - (1 - inward) ** 2)
    # The noise is seeded by the field's own pixels, so that it always gives the same result.
    seed = int(np.ascontiguousarray(raw.signal).view(np.uint32).sum(dtype=np.uint64))

    def degrade(key: str, read: Callable[[], Image], number: int = 0) -> Image:
        plane = _shrink(read(), shape)
        if key == Role.SIGNAL:
            rng = np.random.default_rng([seed, number])
            plane = _spoil(plane, backgrounds[key], how.blur, how.restored, how.added, rng)
            return np.asarray(plane + glow, np.float32)
        if is_marker(key):
            # Noise that the two channels shared would pass for colocalization.
            rng = np.random.default_rng([seed + 1, number])
            noises = how.marker_restored, how.marker_added
            return _spoil(plane, backgrounds[key], how.marker_blur, *noises, rng)
        is_blurred = key == Role.NUCLEUS and how.nucleus_blur
        return blur_exactly(plane, how.nucleus_blur) if is_blurred else plane

    def clip(key: str, read: Callable[[], Image], number: int) -> Image:
        return np.minimum(degrade(key, read, number), limits.get(key, np.inf), dtype=np.float32)

    planes, limits = {key: degrade(key, plane.view) for key, plane in raw.planes.items()}, {}
    shares = dict.fromkeys(raw.markers, how.marker_clipped) | {Role.NUCLEUS: how.nucleus_clipped}
    for key, share in shares.items():
        if share and key in planes:
            rows, columns = field.shifts.get(key)
            is_in_cell = resize_labels(move(labels, (-rows, -columns)), shape) > 0
            limits[key] = find_quantile(planes[key][is_in_cell], 1 - share)
            planes[key] = np.minimum(planes[key], limits[key], dtype=np.float32)
    volumes = {
        key: {n: cache(partial(clip, key, volume[n], n)) for n in _choose_planes(field, key, how)}
        for key, volume in raw.volumes.items()
    }
    if len(field.recorded.depths.get(Role.SIGNAL, ())) > 1:
        # A projection is made again, since the highest of noisy values is too high.
        used = volumes[Role.SIGNAL]
        stack = (read() for read in used.values())
        whole = reduce(np.maximum, stack) if z == "max" else reduce(np.add, stack) / len(used)
        planes[Role.SIGNAL] = np.asarray(whole, np.float32)
    across, down, depth = raw.spacing
    depth = depth * how.depth[2] if depth and how.depth else depth
    spacing = Spacing(across and across / how.zoom, down and down / how.zoom, depth)
    gaps = {key: resize_labels(gap, shape) for key, gap in raw.gaps.items()}
    return replace(raw, planes=planes, spacing=spacing, gaps=gaps, volumes=volumes)


def _choose_planes(field: PreparedField, key: str, how: Degradation) -> list[int]:
    numbers = sorted(field.raw.volumes[key])
    if how.depth is None or key == Role.CELL:
        return numbers
    (before, after, stride), usual = how.depth, numbers.index(field.find_usual_plane(key))
    places = {usual + round(step * stride) for step in range(-before, after + 1)}
    return [number for at, number in enumerate(numbers) if at in places]


def _shrink(plane: Image, shape: tuple[int, ...]) -> Image:
    if plane.shape == shape:
        return plane
    return np.asarray(cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_AREA), np.float32)


def _grow(labels: Labels, pixels: int) -> Labels:
    if not pixels:
        return labels
    grown = cv2.dilate(labels.astype(np.float32), make_disc(pixels))
    return np.where(labels > 0, labels, grown).astype(np.int32)


def _spoil(
    plane: Image,
    background: Image,
    blur: float,
    restored: Noise,
    added: Noise,
    rng: np.random.Generator,
) -> Image:
    """Blur a fluorescent plane and give it noise; see `Degradation`."""
    plane = blur_exactly(plane, blur) if blur else plane
    if not any(added) and not any(restored):
        return plane
    light = np.maximum(blur_exactly(plane - background, 0.7), 0)

    def spread(variance: Noise) -> Image:
        return np.sqrt(np.maximum(variance[0] + variance[1] * light, 0))

    if any(restored):
        down, across = np.fft.fftfreq(plane.shape[0])[:, None], np.fft.rfftfreq(plane.shape[1])
        lost = np.sqrt(1 - np.exp(-((2 * np.pi * blur) ** 2) * (down**2 + across**2)))
        white = scipy.fft.rfft2(rng.standard_normal(plane.shape, np.float32))
        plane = plane + scipy.fft.irfft2(white * lost, plane.shape) * spread(restored)
    if any(added):
        plane = plane + rng.standard_normal(plane.shape, np.float32) * spread(added)
    return np.asarray(plane, np.float32)
