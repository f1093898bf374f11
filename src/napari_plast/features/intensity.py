"""The distribution of the normalised signal in each of the five regions."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import summing
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.patches import TIE, Layout, Patches, is_in_region

PERCENTILES = columns.PERCENTILES
REGION_COUNT = len(columns.REGIONS)


def measure_intensity(patches: Patches) -> Plane:
    """Give the columns of `columns.INTENSITY`; NaN for a region that a cell lacks."""
    # Sorted, these keys order the pixels: the bits of a positive float rise with its value.
    # Their last two bits give way to the region, at a cost of less than a millionth.
    keys = patches.signal.astype(np.float32).view(np.int32) & ~3 | patches.regions
    for own in patches.split(keys):
        own.ravel().sort()
    described = np.full((len(patches.layout), REGION_COUNT, 4 + len(PERCENTILES)), np.nan)
    _describe_regions((keys & ~3).view(np.float32), keys, patches.layout, described)
    described[:, 0, 0] = patches.brightness
    return described.reshape(len(described), -1)


@summing
def _describe_regions(
    values: NDArray[np.float32], keys: NDArray[np.int32], layout: Layout, described: Plane
) -> None:
    ordered = np.zeros(len(values))
    for cell in range(len(described)):
        first, end = layout[cell, 0], layout[cell, 0] + layout[cell, 1] * layout[cell, 2]
        while first < end and not keys[first]:
            first += 1
        for region in range(REGION_COUNT):
            count = 0
            for i in range(first, end):
                ordered[np.uintp(count)] = values[np.uintp(i)]
                count += is_in_region(keys[np.uintp(i)] & 3, region)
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
