"""The distribution of the normalised signal in each of the five regions."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.patches import TIE, Patches, is_in_region

PERCENTILES = columns.PERCENTILES
REGION_COUNT = len(columns.REGIONS)


def measure_intensity(patches: Patches) -> Plane:
    """Give the columns of `columns.INTENSITY`; NaN for a region that a cell lacks."""
    sizes = patches.layout[:, 1] * patches.layout[:, 2]
    cell = np.repeat(np.arange(len(sizes)), sizes)[patches.mask]
    # One sort orders every cell's pixels: the bits of a positive float rise with its value.
    bits = patches.signal[patches.mask].astype(np.float32).view(np.int32).astype(np.int64)
    keys = np.sort(cell << 33 | bits << 2 | patches.regions[patches.mask])
    values = (keys >> 2 & 0x7FFFFFFF).astype(np.int32).view(np.float32)
    starts = np.searchsorted(cell, np.arange(len(sizes) + 1))
    described = np.full((len(sizes), REGION_COUNT, 4 + len(PERCENTILES)), np.nan)
    _describe_regions(values, keys & 3, starts, described)
    described[:, 0, 0] = patches.brightness
    return described.reshape(len(sizes), -1)


@kernel
def _describe_regions(
    values: NDArray[np.float32],
    regions: NDArray[np.int64],
    starts: NDArray[np.intp],
    described: Plane,
) -> None:
    ordered = np.zeros(len(values))
    for cell in range(len(described)):
        for region in range(REGION_COUNT):
            count = 0
            for i in range(starts[cell], starts[cell + 1]):
                ordered[count] = values[i]
                count += is_in_region(regions[i], region)
            if count == 0:
                continue
            total, second, third, fourth = 0.0, 0.0, 0.0, 0.0
            for i in range(count):
                total += ordered[i]
            mean = total / count
            for i in range(count):
                deviation = ordered[i] - mean
                second += deviation**2
                third += deviation**3
                fourth += deviation**4
            sd = math.sqrt(second / count)
            out = described[cell, region]
            out[0], out[1] = mean, sd
            out[2] = third / count / sd**3 if sd > TIE else 0.0
            out[3] = fourth / count / sd**4 - 3 if sd > TIE else 0.0
            for k in range(len(PERCENTILES)):
                rank = PERCENTILES[k] / 100 * (count - 1)
                below, above = ordered[int(rank)], ordered[math.ceil(rank)]
                out[4 + k] = below + (rank - int(rank)) * (above - below)
