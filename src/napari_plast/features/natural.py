"""What a biologist would measure by hand in each cell: ratios between its parts, and spots."""

import numpy as np
from numpy.typing import NDArray

from napari_plast.features.cell_spots import find_channel_spots
from napari_plast.features.columns import NATURAL
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.cells import Cells, Region
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import dilate, find_cores
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import scale_steps
from napari_plast.settings.features import SpotSettings

# Lengths are in pixels for cells 30 px across.
_NUCLEAR_MARGIN = 1
_PERIPHERY_WIDTH = 3
_USUAL_SPOTS = SpotSettings()


def measure_natural(
    prepared: PreparedField, cells: Cells, settings: SpotSettings = _USUAL_SPOTS
) -> NDArray[np.float32]:
    """Give a row for each id in ``cells.table.kept``, with the columns of `NATURAL`.

    Returns
    -------
    ``nuclear_ratio``, ``periphery_ratio`` and ``bud_ratio``, which divide two mean signals and are
    NaN where the cell lacks either part; the number of ``spots``; and their ``spot_share`` of the
    cell's signal.
    """
    kept = cells.table.kept
    if not len(kept):
        return np.empty((0, len(NATURAL)), np.float32)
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
    # The parts come in pairs: each ratio's numerator, and then its denominator.
    parts = np.array([around.pick(nuclear), cytoplasm, ~interior, interior, in_bud, ~in_bud])
    starts = objects.starts
    light = np.add.reduceat(signal * parts, starts, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = remove_noise_floor(light / np.add.reduceat(parts, starts, 1, np.float32), noise)
        ratios = means[::2] / means[1::2]
    ratios[~np.isfinite(ratios)] = np.nan
    spots = find_channel_spots(prepared, cells, settings)
    values = [*ratios[:, np.searchsorted(objects.ids, kept)], spots.number, spots.share]
    return np.column_stack(values).astype(np.float32)
