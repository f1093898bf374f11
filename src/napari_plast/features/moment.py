"""Moments of the signal's bright part, about its own centre and about the cell's."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_plast.compiled import inlined, kernel
from napari_plast.features.filters import Plane
from napari_plast.features.patches import NUCLEUS, TIE, Patches

# Each pixel weighs its level squared plus this, so that an even cell has weight everywhere.
LEAST_WEIGHT = 1e-4
HARMONICS = 4

# The weightings whose moments are taken.
_SIGNAL, _CELL, _NUCLEUS = range(3)


def measure_moments(patches: Patches) -> Plane:
    """Give the columns of `columns.MOMENT`.

    Moments are complex, sums of weight × z^p × conj(z)^q, which makes Hu's invariants short.
    """
    count = len(patches.layout)
    centres, moments = np.zeros((count, 3), complex), np.zeros((count, 2, 4), complex)
    harmonics, (depth, correlation) = np.zeros((count, HARMONICS), complex), np.zeros((2, count))
    _sum_moments(patches, centres, moments, harmonics, depth, correlation)
    cell_c11, cell_c20 = moments[:, _CELL, 0].real, moments[:, _CELL, 1]
    radius = np.sqrt(cell_c11)
    c11, c20, c30, c21 = (moments[:, _SIGNAL] / radius[:, None] ** np.array([2, 2, 3, 3])).T
    hu5, hu6 = c30 * c21.conj() ** 3, c20 * c21.conj() ** 2
    return np.column_stack(
        [
            # Roots bring each invariant to the order of a length, which tames its tails.
            np.sqrt(c11.real),
            abs(c20) ** (1 / 2),
            abs(c30) ** (1 / 3),
            abs(c21) ** (1 / 3),
            np.sign(hu5.real) * abs(hu5.real) ** (1 / 4),
            np.cbrt(hu6.real),
            abs(hu5.imag) ** (1 / 4),
            abs(centres[:, _SIGNAL] - centres[:, _CELL]) / radius,
            np.sqrt(np.maximum(c11.real - abs(c20), 0)),
            np.sqrt(2 * abs(c20) / (c11.real + abs(c20))),
            (c20 * cell_c20.conj()).real / (c11.real * (abs(cell_c20) + TIE)),
            depth,
            abs(harmonics),
            abs(centres[:, _SIGNAL] - centres[:, _NUCLEUS]) / radius,
            correlation,
        ]
    )


@kernel
def _sum_moments(
    patches: Patches,
    centres: NDArray[np.complex128],
    moments: NDArray[np.complex128],
    harmonics: NDArray[np.complex128],
    depths: Plane,
    correlations: Plane,
) -> None:
    layout = patches.layout
    for cell in range(len(layout)):
        start, height, width = layout[cell, 0], layout[cell, 1], layout[cell, 2]
        total, area, nuclear_area, dna_total, thickness = 0.0, 0, 0, 0.0, 0.0
        bright, middle, nuclear = 0j, 0j, 0j
        for y in range(height):
            for x in range(width):
                pixel = np.uintp(start + y * width + x)
                if patches.mask[pixel]:
                    weight = patches.level[pixel] ** 2 + LEAST_WEIGHT
                    total += weight
                    area += 1
                    bright += complex(weight * x, weight * y)
                    middle += complex(x, y)
                    dna_total += patches.dna[pixel]
                    thickness = max(thickness, patches.depth[pixel])
                    if patches.regions[pixel] == NUCLEUS:
                        nuclear += complex(x, y)
                        nuclear_area += 1
        bright, middle = bright * (1 / total), middle * (1 / area)
        centres[cell, _SIGNAL], centres[cell, _CELL] = bright, middle
        centres[cell, _NUCLEUS] = nuclear * (1 / nuclear_area)
        # Sums are kept in variables, since adding to an array's element is several times slower.
        both, signal_squares, dna_squares, depth, c11, cell_c11 = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        c20, c30, c21, cell_c20, first, second, third, fourth = 0j, 0j, 0j, 0j, 0j, 0j, 0j, 0j
        for y in range(height):
            for x in range(width):
                pixel = np.uintp(start + y * width + x)
                if not patches.mask[pixel]:
                    continue
                share = (patches.level[pixel] ** 2 + LEAST_WEIGHT) * (1 / total)
                z = complex(x, y) - bright
                square, weighted = z.real**2 + z.imag**2, _scale(z * z, share)
                c11, c20 = c11 + share * square, c20 + weighted
                c30, c21 = c30 + weighted * z, c21 + _scale(z, share * square)
                z = complex(x, y) - middle
                square = z.real**2 + z.imag**2
                cell_c11, cell_c20 = cell_c11 + square, cell_c20 + z * z
                turn = _scale(z, 1 / (math.sqrt(square) + TIE))
                # Less the even share, so that the cell's own outline adds nothing.
                once, twice = _scale(turn, share - 1 / area), turn * turn
                first, third = first + once, third + once * twice
                second, fourth = second + once * turn, fourth + once * turn * twice
                depth += share * patches.depth[pixel]
                signal, dna = patches.signal[pixel] - 1, patches.dna[pixel] - dna_total / area
                both += signal * dna
                signal_squares += signal * signal
                dna_squares += dna * dna
        own = moments[cell]
        own[_SIGNAL, 0], own[_SIGNAL, 1], own[_SIGNAL, 2], own[_SIGNAL, 3] = c11, c20, c30, c21
        own[_CELL, 0], own[_CELL, 1] = cell_c11 / area, _scale(cell_c20, 1 / area)
        harmonics[cell, 0], harmonics[cell, 1] = first, second
        harmonics[cell, 2], harmonics[cell, 3] = third, fourth
        depths[cell] = depth / thickness
        if signal_squares > TIE and dna_squares > 0:
            correlations[cell] = both / math.sqrt(signal_squares * dna_squares)


@inlined
def _scale(z: complex, by: float) -> complex:
    """numba's own product makes the real number complex, and so takes twice the work."""
    return complex(z.real * by, z.imag * by)
