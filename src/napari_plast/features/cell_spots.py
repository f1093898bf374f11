"""The spots of a field's cells in one channel, with those that the user added or removed."""

from dataclasses import dataclass, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from napari_plast.arrays import Image, Indices, Mask, Vector
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.features.spots import (
    Spots,
    Stack,
    choose_scales,
    find_spots,
    join_spots,
    measure_spots,
)
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.filters import dilate, move
from napari_plast.imaging.outlines import SpotEdit
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import scale_length, scale_steps
from napari_plast.model import Role, Spacing
from napari_plast.quantiles import find_quantile
from napari_plast.settings.features import SpotSettings

# In pixels, for cells 30 px across. Light within `_RADIUS` of a spot's centre is the spot's, and an
# edit applies to a spot within `_REACH` of it.
_RADIUS = 3
_REACH = 1.5
_PLANES_OF_REACH = 1


@dataclass(frozen=True, eq=False)
class SpotChannel:
    """The pixels in which spots are sought, on the signal and less their background.

    Attributes
    ----------
    depths
        Each plane's number in its file, from 0; NaN for a flat view of a stack, such as its
        projection.
    """

    key: str
    stack: Stack
    depths: Vector
    noise: float = 0.0
    spacing: Spacing = Spacing()  # noqa: RUF009 - a tuple cannot be changed


class CellSpots(NamedTuple):
    """The spots of the kept cells.

    Attributes
    ----------
    depth, by_hand
        For each spot, its plane's number in the file, and whether the user added it.
    number, share
        For each kept cell, how many spots it has, and the share of its light that is in them, over
        and above its diffuse signal.
    """

    spots: Spots
    depth: Vector
    by_hand: Mask
    number: Vector
    share: Vector


class Leak(NamedTuple):
    """Bleed-through between a channel and the ``other`` one.

    ``into_own`` is the share of the other's light that shows in this channel; ``into_other`` is the
    reverse.
    """

    other: str
    into_own: float
    into_other: float

    def reverse(self, own: str) -> "Leak":
        """Give it as the other channel sees it."""
        return Leak(own, self.into_other, self.into_own)

    def remove(self, own: Image, other: Image) -> Image:
        """Give a channel's own light, from the pixels of both."""
        if not self.into_own:
            return own
        pure = (own - self.into_own * other) / (1 - self.into_own * self.into_other)
        return np.maximum(pure, 0, dtype=np.float32)


# A field's spots are cached while its `Cells` live, since several measures need them and a stack is
# slow to search.
_FOUND: WeakKeyDictionary[Cells, dict[object, CellSpots]] = WeakKeyDictionary()


def find_channel_spots(
    prepared: PreparedField,
    cells: Cells,
    settings: SpotSettings,
    key: str = Role.SIGNAL,
    leak: Leak | None = None,
) -> CellSpots:
    """Give the spots of the signal or a marker. Asking again for the same ones costs nothing."""
    leak = leak if leak and leak.into_own else None
    known, asked = _FOUND.setdefault(cells, {}), (prepared, key, settings, leak)
    if asked not in known:
        channel = read_channel(prepared, cells, key, settings.in_depth, leak)
        known[asked] = find_cell_spots(channel, cells, settings)
    return known[asked]


def read_channel(
    prepared: PreparedField, cells: Cells, key: str, in_depth: bool, leak: Leak | None = None
) -> SpotChannel:
    """Give the signal or a marker: every plane of a stack, or else the one that is measured."""
    own = _read_planes(prepared, cells, key, in_depth)
    if leak is None or not leak.into_own:
        return own
    other = _read_planes(prepared, cells, leak.other, in_depth)
    if own.stack.shape != other.stack.shape:
        own, other = (_read_planes(prepared, cells, one, False) for one in (key, leak.other))
    return replace(own, stack=leak.remove(own.stack, other.stack))


def _read_planes(prepared: PreparedField, cells: Cells, key: str, in_depth: bool) -> SpotChannel:
    background, images = prepared.backgrounds[key], prepared.raw
    volume = images.volumes.get(key, {})
    if len(volume) < 2 or not in_depth:
        depths = np.array([np.nan if len(volume) > 1 else 0])
        return SpotChannel(key, prepared.align(key)[None], depths, background.noise, images.spacing)
    numbers, outside = sorted(volume), cells.labels[::3, ::3] == 0
    stack = np.empty((len(numbers), *cells.labels.shape), np.float32)
    for plane, number in zip(stack, numbers, strict=True):
        plane[:] = move(volume[number]() - background.level, prepared.shifts.get(key))
        # Each plane's own background is removed too, since the medium bleaches during a stack.
        if outside.any():
            plane -= find_quantile(plane[::3, ::3][outside], 0.5)
    return SpotChannel(key, stack, np.array(numbers) - 1.0, background.noise, images.spacing)


def find_cell_spots(channel: SpotChannel, cells: Cells, settings: SpotSettings) -> CellSpots:
    """Find the spots of the kept cells, and apply the user's edits."""
    stack, labels, kept = channel.stack, cells.labels, cells.table.kept
    spots = find_spots(
        stack, labels, cells.diameter, channel.noise, channel.spacing, settings, cells.objects
    )
    by_hand = np.zeros(len(spots.cell), np.bool_)
    if edits := [edit for edit in cells.spot_edits if edit.channel == channel.key]:
        # An added spot takes the place of one that other settings have since found there.
        places = np.array([_place(edit, channel) for edit in edits])
        is_left = ~np.any([_is_near(spots, place, cells.diameter) for place in places], axis=0)
        sigma = choose_scales(cells.diameter, channel.spacing, settings)[0]
        added = measure_spots(stack, labels, places[[edit.is_added for edit in edits]], sigma)
        spots = join_spots([spots.select(is_left), added])
        by_hand = np.arange(len(spots.cell)) >= is_left.sum()
    chosen = np.flatnonzero(np.isin(spots.cell, kept))
    chosen = chosen[spots.cell[chosen].argsort(kind="stable")]
    spots = spots.select(chosen)
    count = np.bincount(kept.searchsorted(spots.cell), minlength=len(kept)).astype(float)
    share = _measure_share(channel, cells, spots) if len(chosen) else count
    return CellSpots(spots, channel.depths[spots.z], by_hand[chosen], count, share * (count > 0))


def toggle_spot(
    channel: SpotChannel, cells: Cells, settings: SpotSettings, y: int, x: int
) -> tuple[SpotEdit, ...] | None:
    """Give the edits after a click, which removes the spot there or else adds one.

    In a stack, that is the brightest spot under the click, or one in the brightest plane. There is
    no answer outside the kept cells.
    """
    found, edits = find_cell_spots(channel, cells, settings), list(cells.spot_edits)
    spots, reach = found.spots, _find_reach(cells.diameter)
    distance = np.hypot(spots.y - y, spots.x - x)
    under = np.flatnonzero(distance <= np.maximum(spots.size, 2 * reach))
    if under.size:
        at = under[np.lexsort((-spots.intensity[under], distance[under] // reach))[0]]
        z, y, x = int(spots.z[at]), round(spots.y[at]), round(spots.x[at])
    elif cells.labels[y, x] in cells.table.kept:
        column = channel.stack[:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        z = int(column.mean(axis=(1, 2)).argmax())
    else:
        return None
    edit = SpotEdit(
        y, x, int(np.nan_to_num(channel.depths[z], nan=-1)), channel.key, not under.size
    )
    # The new edit replaces any earlier one at the same place.
    others = (
        one
        for one in edits
        if one.channel != channel.key
        or np.hypot(one.y - y, one.x - x) > reach
        or abs(_place(one, channel)[0] - z) > _PLANES_OF_REACH
    )
    return *others, edit


def _find_reach(diameter: float) -> float:
    return max(scale_length(_REACH, diameter), 1.5)


def _is_near(spots: Spots, place: Indices, diameter: float) -> Mask:
    """Tell which spots an edit at this plane, row and column is about."""
    (z, y, x), reach = place, _find_reach(diameter)
    is_beside = np.hypot(spots.y - y, spots.x - x) <= reach
    return np.asarray(is_beside & (abs(spots.z - z) <= _PLANES_OF_REACH))


def _place(edit: SpotEdit, channel: SpotChannel) -> Indices:
    """Give an edit's (plane, y, x). One that was made on a flat view takes the brightest plane."""
    # A new shift may have moved it over the image's edge.
    y, x = np.clip((edit.y, edit.x), 0, np.subtract(channel.stack.shape[1:], 1))
    nearness = -abs(channel.depths - edit.z) if edit.z >= 0 else channel.stack[:, y, x]
    return np.array([nearness.argmax(), y, x])


def _measure_share(channel: SpotChannel, cells: Cells, spots: Spots) -> Vector:
    """Give the share of each kept cell's light that is in its spots, over all planes.

    Only a flat image has had its noise cut off at zero, so only there is that undone.
    """
    objects, is_flat = cells.objects, len(channel.stack) == 1
    flat: Image = channel.stack[0] if is_flat else channel.stack.mean(axis=0)
    light = objects.pick(flat)
    covered = objects.pick(dilate(spots.paint(flat.shape), scale_steps(_RADIUS, cells.diameter)))
    with np.errstate(divide="ignore", invalid="ignore"):
        diffuse = objects.total(light * ~covered) / objects.total(~covered)
        excess = objects.total(light * covered) - diffuse * objects.total(covered)
        rest = remove_noise_floor(diffuse, np.array(channel.noise * is_flat)) * objects.area
        share = np.clip(excess / (excess + rest), 0, 1)
    return np.nan_to_num(share[objects.ids.searchsorted(cells.table.kept)])
