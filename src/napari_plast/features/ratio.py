"""The mean signal of one part of the cell against that of another."""

from enum import IntEnum

import numpy as np

from napari_plast.compiled import inlined, kernel
from napari_plast.features import columns
from napari_plast.features.filters import Plane
from napari_plast.features.patches import BOUNDARY, NUCLEUS, TIE, Patches

# Lengths in standard pixels.
NUCLEAR_RIM = 1.5
PERINUCLEAR = 4.5
NECK_RADIUS = 4.0
# Where the five shells meet, as shares of the cell's greatest depth.
SHELL_EDGES = (0.13, 0.27, 0.45, 0.68)
# Added to both means, which keeps the ratio to an unlit zone finite and steady.
PEDESTAL = 0.05


class Zone(IntEnum):
    """The parts of a cell that `columns.ZONE_PAIRS` names."""

    CELL = 0
    NUCLEUS = 1
    BOUNDARY = 2
    INNER = 3
    CYTOPLASM = 4
    NUCLEAR_CORE = 5
    NUCLEAR_RIM = 6
    PERINUCLEAR = 7
    FAR_CYTOPLASM = 8
    DNA_POOR = 9
    DNA_RICH = 10
    MOTHER = 11
    BUD = 12
    MOTHER_BOUNDARY = 13
    BUD_BOUNDARY = 14
    NECK = 15
    SHELL1 = 16
    SHELL2 = 17
    SHELL3 = 18
    SHELL4 = 19
    SHELL5 = 20


ZONE_COUNT = len(Zone)
FIRST, SECOND = np.array([[Zone[zone.upper()] for zone in pair] for pair in columns.ZONE_PAIRS]).T
NUCLEAR = np.array([columns.needs_nucleus(column) for column in columns.RATIO])


def measure_ratios(patches: Patches) -> Plane:
    """Give the columns of `columns.RATIO`, as base-2 logarithms.

    A ratio is 0 if the cell lacks either zone, as most lack a bud, but NaN if it needs a nucleus
    and none was found.
    """
    totals, areas = np.zeros((2, len(patches.layout), ZONE_COUNT))
    _sum_zones(patches, totals, areas)
    means = np.log2(totals / areas + PEDESTAL)
    ratios: Plane = means.take(FIRST, axis=1) - means.take(SECOND, axis=1)
    ratios[np.isnan(ratios)] = 0
    ratios[(areas[:, Zone.NUCLEUS.value, None] == 0) & NUCLEAR] = np.nan
    return ratios


@inlined
def _find_neck(patches: Patches, cell: int) -> tuple[float, float]:
    """Give the middle of the line where bud and mother touch; NaN if there is none."""
    start, height, width = patches.layout[cell, 0], patches.layout[cell, 1], patches.layout[cell, 2]
    total_y, total_x, count = 0.0, 0.0, 0
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            if patches.bud[start + y * width + x]:
                for dy in range(-1, 2):
                    for dx in range(-1, 2):
                        other = start + (y + dy) * width + x + dx
                        if patches.mask[other] and not patches.bud[other]:
                            total_y += y + dy / 2
                            total_x += x + dx / 2
                            count += 1
    return total_y / count, total_x / count


@kernel
def _sum_zones(patches: Patches, totals: Plane, areas: Plane) -> None:
    layout = patches.layout
    zones = np.empty(ZONE_COUNT, np.intp)
    for cell in range(len(layout)):
        start, height, width = layout[cell, 0], layout[cell, 1], layout[cell, 2]
        thickness, dna_total, nuclear_area = 0.0, 0.0, 0
        for at in range(start, start + height * width):
            thickness = max(thickness, patches.depth[at])
            if patches.regions[at] == NUCLEUS:
                dna_total += patches.dna[at]
                nuclear_area += 1
        dna_rich = dna_total / nuclear_area * (1 + TIE)
        neck_y, neck_x = _find_neck(patches, cell)
        for y in range(height):
            for x in range(width):
                pixel = np.uintp(start + y * width + x)
                if not patches.mask[pixel]:
                    continue
                region, bud = patches.regions[pixel], patches.bud[pixel]
                distance = patches.from_nucleus[pixel]
                ring = (
                    (distance > -NUCLEAR_RIM) + (distance > NUCLEAR_RIM) + (distance > PERINUCLEAR)
                )
                shell = 0
                for edge in SHELL_EDGES:
                    shell += patches.depth[pixel] - 0.5 > edge * thickness
                zones[0], zones[1] = Zone.CELL.value, region
                zones[2] = Zone.NUCLEAR_CORE.value + ring
                zones[3] = Zone.MOTHER.value + bud
                zones[4] = Zone.SHELL1.value + shell
                zones[5] = Zone.CYTOPLASM.value
                if region == NUCLEUS:
                    zones[5] = Zone.DNA_POOR.value + (patches.dna[pixel] > dna_rich)
                count = 6
                if region == BOUNDARY:
                    zones[count] = Zone.MOTHER_BOUNDARY.value + bud
                    count += 1
                if (y - neck_y) ** 2 + (x - neck_x) ** 2 <= NECK_RADIUS**2:
                    zones[count] = Zone.NECK.value
                    count += 1
                for k in range(count):
                    totals[cell, np.uintp(zones[k])] += patches.signal[pixel]
                    areas[cell, np.uintp(zones[k])] += 1
