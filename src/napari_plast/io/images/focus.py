"""Judging the planes of a Z-stack by their detail, net of noise and bleaching.

Parts of the image are judged apart and then vote, so that no bright speck decides. Here the parts
are tiles. Once there are outlines, `imaging.depth` has the cells vote.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from napari_plast.arrays import Image, Matrix, Vector
from napari_plast.model import Role, Volume
from napari_plast.quantiles import find_quantile

VOTES = {Role.SIGNAL.value: 2.0, Role.NUCLEUS.value: 1.0}
"""The channels that say where the focus is. Adding a marker must not change other measures."""

_TILE, _FEWEST_TILES = 16, 6
# A speck of dirt covers at most this many tiles.
_SPECK = 4
# Real detail never falls by more than this factor from one plane to the next. That of a cosmic ray
# does, and is cut down.
_STEEPEST_FALL = 4
# Bleaching is corrected for up to this share of the light from one plane to the next.
_FASTEST_BLEACHING = 0.2
# Smoothing makes about this many neighbouring pixels alike.
_ALIKE = 6
# In brightfield the cells fade at the focus, to under this share of their greatest contrast.
_FADED = 0.6
# Changes of light that are wider than this many pixels come from the lamp, and not from cells.
_WIDEST_CELL = 100.0
# The 30th percentile of squared Gaussian noise is this share of its mean.
_CALM_SHARE = 0.148


class Detail(NamedTuple):
    """A binned plane's light above the background, its squared detail, and the noise in that."""

    light: Image
    energy: Image
    noise: float


class KeptVolume(dict[int, Callable[[], Image]]):
    """A stack that measures its detail once, for the tiles' vote and later the cells'."""

    @cached_property
    def details(self) -> dict[int, Detail]:
        """The detail of each plane, by its number."""
        return {number: _measure_detail(read()) for number, read in self.items()}


def measure_details(volume: Volume) -> dict[int, Detail]:
    """Measure each plane's detail, at a scale just coarser than that of noise."""
    return (volume if isinstance(volume, KeptVolume) else KeptVolume(volume)).details


def _measure_detail(plane: Image) -> Detail:
    import cv2

    binning = 2 if min(plane.shape) >= 128 else 1
    # The median leaves out hot pixels and cosmic rays.
    smooth = cv2.GaussianBlur(_bin(cv2.medianBlur(plane, 3), binning), (5, 5), 0.9)
    energy = np.square(cv2.Laplacian(smooth, cv2.CV_32F))
    sample = np.s_[:: 1 + len(smooth) // 40, :: 1 + len(smooth) // 40]
    # Padding, as alignment or stitching leaves, has no noise and must not count as background.
    if not (is_data := energy[sample] > (1e-6 * smooth[sample]) ** 2).any():
        return Detail(np.zeros_like(smooth), energy, 0.0)
    # The calmer pixels show the noise even where cells cover half of the field.
    noise = find_quantile(energy[sample][is_data], 0.3) / _CALM_SHARE
    return Detail(smooth - np.float32(find_quantile(smooth[sample][is_data], 0.2)), energy, noise)


def weigh_detail(
    light: Vector, energy: Matrix, noise: Vector, sizes: Vector
) -> tuple[Matrix, Matrix]:
    """Give the true detail and its standard error, with a row for each plane.

    ``energy`` has the mean of each part of the image, whose ``sizes`` are in binned pixels.
    ``light`` is the total of all parts.
    """
    floor, samples = noise[:, None], np.maximum(sizes / _ALIKE, 1)
    net = np.maximum(energy - floor * (1 + 2 * np.sqrt(2 / samples)), 0)
    beside = np.pad(net, ((1, 1), (0, 0)))
    net = np.minimum(net, _STEEPEST_FALL * np.maximum(beside[:-2], beside[2:]) + floor)
    error = np.sqrt((2 * floor**2 + 4 * floor * net) / samples)
    # Total light hardly changes with depth near the focus, so its slope there is bleaching.
    peak = int(vote_parts(net).argmax())
    total = light[max(peak - 2, 0) : peak + 3]
    slope = np.polyfit(np.arange(len(total)), np.log(total), 1)[0] if total.min() > 0 else 0.0
    steps = np.clip(np.arange(len(net)) - peak, -4, 4)
    gain = np.exp(2 * np.clip(-slope, 0, _FASTEST_BLEACHING) * steps)[:, None]
    return net * gain, error * gain


def vote_parts(detail: Matrix) -> Vector:
    """Score each plane from 0 to 1, by its detail summed over the parts of the image.

    The few strongest parts are scaled down to the next, so that a speck cannot decide.
    """
    peaks = detail.max(axis=0)
    seen = np.sort(peaks[peaks > 0])[::-1]
    if not seen.size:
        return np.zeros(len(detail))
    votes = (detail / np.maximum(peaks, seen[min(_SPECK, len(seen) // 2)])).sum(axis=1)
    return np.asarray(votes / votes.max())


def is_same_stack(one: Volume, other: Volume) -> bool:
    """Tell whether two channels number their planes alike, though one may have skipped some."""
    return max(one) == max(other) or max(one) > len(one) or max(other) > len(other)


def find_nearest_plane(volume: Volume, number: int) -> int:
    """Give the plane that was taken nearest to this one."""
    return min(volume, key=lambda own: abs(own - number))


def choose_focus(volumes: Mapping[str, Volume]) -> dict[str, int]:
    """Choose each fluorescent channel's plane. Those of the signal's stack share its plane."""
    signal = volumes[Role.SIGNAL]
    together = {key: one for key, one in volumes.items() if is_same_stack(signal, one)}
    scores = np.zeros(len(signal))
    for key in VOTES:
        if len(signal) > 1 and len(volume := together.get(key, {})) > 1:
            scores += VOTES[key] * np.interp(list(signal), list(volume), _score_tiles(volume))
    number = _choose_best(signal, scores)
    return {
        key: find_nearest_plane(one, number) if key in together else choose_sharpest(one)
        for key, one in volumes.items()
    }


def choose_sharpest(volume: Volume) -> int:
    """Give the plane that is in focus, of one channel by itself."""
    return _choose_best(volume, _score_tiles(volume) if len(volume) > 1 else np.zeros(1))


def choose_outlining(volume: Volume) -> tuple[int, ...]:
    """Give the planes whose mean shows the cells' edges best. That is mostly the sharpest alone.

    In brightfield, though, a cell nearly vanishes in focus. On one side it is bright with a dark
    wall, and the mean from the focus to where the wall is strongest outlines better than one plane.
    """
    numbers = list(volume)
    if len(numbers) < 3:
        return (choose_sharpest(volume),)
    fine, coarse, darkness = np.transpose([_measure_contrast(volume[n]()) for n in numbers])
    if darkness[coarse.argmax()] < 0.3 or not fine.any():
        return (choose_sharpest(volume),)
    # Two things lower the coarse contrast. Blur lowers the fine contrast even more, while the focus
    # of brightfield lowers it less. So the focus is among the faded planes that stay sharp.
    share = fine / fine.max()
    is_sharper = share * coarse.max() > 1.2 * share[coarse.argmax()] * coarse
    faded = np.flatnonzero(is_sharper & (share > 0.03) & (coarse < _FADED * coarse.max()))
    if not faded.size:
        return (numbers[int(fine.argmax())],)
    faintest = int(faded[coarse[faded].argmin()])
    focus = min(range(len(numbers))[max(faintest - 1, 0) : faintest + 2], key=coarse.__getitem__)
    before, after = max(focus - 2, 0), min(focus + 2, len(numbers) - 1)
    sides = [np.arange(focus, -1, -1), np.arange(focus, len(numbers))]
    if _brightens_cells(volume[numbers[before]](), volume[numbers[after]]()):
        sides.reverse()
    side = next(one for one in sides if len(one) > 1)
    return tuple(sorted(numbers[at] for at in side[: 2 + fine[side[1:]].argmax()]))


def _choose_best(volume: Volume, scores: Vector) -> int:
    """Give the plane with the best score, or the middle one if no plane shows anything."""
    return list(volume)[int(scores.argmax()) if scores.any() else len(volume) // 2]


def _score_tiles(volume: Volume) -> Vector:
    light, energy, noise = [], [], []
    for detail in measure_details(volume).values():
        side = int(np.clip(min(detail.energy.shape) // _FEWEST_TILES, 1, _TILE))
        light.append(float(detail.light.sum()))
        energy.append(_bin(detail.energy, side).ravel())
        noise.append(detail.noise)
    sizes = np.full(len(energy[0]), float(side**2))
    net, error = weigh_detail(np.array(light), np.array(energy), np.array(noise), sizes)
    # Among hundreds of empty tiles, some have detail by chance.
    return vote_parts(np.where(net > 3 * error, net, 0))


def _brightens_cells(before: Image, after: Image) -> bool:
    """Tell whether cells, which act as lenses, are brighter in ``after`` than in ``before``.

    The change in light is the Laplacian of their thickness, up to its sign. Undoing the Laplacian
    gives bumps if they brighten and pits if they darken, and the third moment tells which.
    """
    import cv2

    side = 1 + min(before.shape) // 200
    first, second = (_bin(cv2.medianBlur(plane, 3), side) for plane in (before, after))
    change = second / (second.mean() or 1) - first / (first.mean() or 1)
    down, across = (np.fft.fftfreq(2 * length) / side for length in change.shape)
    squares = np.add.outer(down**2, across[: change.shape[1]] ** 2)[: len(change)]
    spectrum = scipy.fft.dctn(change) * squares / (squares + _WIDEST_CELL**-2) ** 2
    return bool(np.mean(scipy.fft.idctn(spectrum) ** 3) > 0)


def _measure_contrast(plane: Image) -> tuple[float, float, float]:
    """Fine and coarse contrast, and how far the image darkens beside how far it brightens."""
    import cv2

    binned = _bin(plane, 2)
    near = cv2.GaussianBlur(binned, (5, 5), 0.9)
    far = cv2.resize(cv2.GaussianBlur(_bin(binned, 2), (0, 0), 1.9), near.shape[::-1])
    light = abs(float(near.mean())) or 1.0
    fine, coarse = (_limit(band / light) for band in (binned - near, near - far))
    noise = find_quantile(fine[::4, ::4] ** 2, 0.3) / _CALM_SHARE
    low, middle, high = (find_quantile(near[::4, ::4], share) for share in (0.005, 0.5, 0.995))
    return (
        max(float(np.square(fine).mean()) - 1.2 * noise, 0),
        float(np.square(coarse).mean()),
        (middle - low) / ((high - middle) or 1),
    )


def _limit(band: Image) -> Image:
    """Clip the extremes, so that a speck of dirt counts no more than the cells' edges."""
    most = find_quantile(np.abs(band[::3, ::3]), 0.995)
    return np.clip(band, -most, most, out=band)


def _bin(image: NDArray[Any], side: int) -> Image:
    import cv2

    rows, columns = (max(length // side, 1) for length in image.shape)
    whole = image[: rows * side, : columns * side]
    return np.asarray(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), np.float32)
