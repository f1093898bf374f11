"""What a biologist would measure by hand in each cell: ratios between its parts, and spots."""

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image
from napari_plast.features.natural_set import COLUMNS, remove_noise_floor
from napari_plast.features.spots import find_spots
from napari_plast.imaging.cells import Cells, Region
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import dilate, find_cores
from napari_plast.imaging.objects import Measures, Objects
from napari_plast.imaging.scale import scale_steps

# Lengths are in pixels for cells 30 px across.
_NUCLEAR_MARGIN = 1
_PERIPHERY_WIDTH = 3
_SPOT_RADIUS = 3


def measure_natural(cells: Cells) -> NDArray[np.float32]:
    """Give a row for each id in ``cells.table.kept``, with the columns of `COLUMNS`.

    Returns
    -------
    ``nuclear_ratio``, ``periphery_ratio`` and ``bud_ratio``, which divide two mean signals and are
    NaN where the cell lacks either part; the number of ``spots``; and their ``spot_share`` of the
    cell's signal.
    """
    kept = cells.table.kept
    if not len(kept):
        return np.empty((0, len(COLUMNS)), np.float32)
    objects = cells.objects
    signal = objects.pick(cells.signal)
    noise = cells.table.noise[np.searchsorted(cells.table.cell, objects.ids)]

    width = scale_steps(_PERIPHERY_WIDTH, cells.diameter)
    around = Closeups(objects, width)
    bodies = around.cut(cells.bodies)
    interior = around.pick(find_cores(bodies, width))
    # The cytoplasm leaves out a margin into which the nucleus's light is blurred, and the
    # periphery, where a cell is thin and so dim.
    margin = scale_steps(_NUCLEAR_MARGIN, cells.diameter)
    nuclear = around.cut(cells.regions) == int(Region.NUCLEUS)
    cytoplasm = interior & ~around.pick(dilate(nuclear, margin))
    in_bud = around.pick(bodies) != objects.ids.repeat(objects.area)
    # Each ratio's numerator, and then its denominator.
    parts = np.array([around.pick(nuclear), cytoplasm, ~interior, interior, in_bud, ~in_bud])
    with np.errstate(divide="ignore", invalid="ignore"):
        means = remove_noise_floor(objects.total(signal * parts) / objects.total(parts), noise)
        spots = _measure_spots(cells, objects, signal, noise)
        values = np.array([*means[::2] / means[1::2], *spots]).T
    values[~np.isfinite(values)] = np.nan
    return values[np.searchsorted(objects.ids, kept)].astype(np.float32)


def _measure_spots(
    cells: Cells, objects: Objects, signal: Image, noise: Measures
) -> tuple[Measures, Measures]:
    """Each cell's number of spots, and the share of its signal that they add to the rest's mean."""
    spots = find_spots(cells.signal[None], cells.labels, cells.diameter, noise[0], objects=objects)
    count = np.bincount(objects.ids.searchsorted(spots.cell), minlength=len(objects)).astype(float)
    if not count.any():
        return count, np.zeros(len(objects))
    centres = spots.paint(objects.shape)
    covered = objects.pick(dilate(centres, scale_steps(_SPOT_RADIUS, cells.diameter)))
    diffuse = objects.total(signal * ~covered) / objects.total(~covered)
    excess = objects.total(signal * covered) - diffuse * objects.total(covered)
    whole = excess + remove_noise_floor(diffuse, noise) * objects.area
    return count, np.where(count > 0, np.clip(excess / whole, 0, 1), 0)
