"""A sample of a screen's cells that depends on the seed and on nothing else."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix, Vector
from napari_plast.profiles.cells import ProteinCells


@dataclass(frozen=True, eq=False)
class CellSample:
    """Cells in random order, with the gaps filled that their proteins can fill."""

    features: Matrix
    proteins: NDArray[np.str_]


def shuffle_cells(cells: ProteinCells, seed: int) -> tuple[ProteinCells, Vector]:
    """Put a protein's cells in a repeatable random order, each with a random number below 1."""
    rng = np.random.default_rng([seed, zlib.crc32(cells.protein.encode())])
    return cells.in_fixed_order().take(rng.permutation(len(cells))), rng.random(len(cells))


def sample_cells(proteins: Iterable[ProteinCells], limit: int, seed: int) -> CellSample:
    """Take a first cell of every protein before a second of any, up to ``limit`` cells."""
    parts: list[tuple[Vector, Matrix, NDArray[np.str_]]] = []
    held, cutoff = 0, np.inf
    for cells in proteins:
        cells, chance = shuffle_cells(cells, seed)
        turn = np.arange(len(cells)) + chance
        count = int(np.searchsorted(turn, cutoff))
        values = cells.fill_gaps()[:count].astype(np.float32)
        parts.append((turn[:count], values, np.full(count, cells.protein)))
        if (held := held + count) > 2 * limit:
            parts, held = [_keep_first(parts, limit)], limit
            cutoff = parts[0][0][-1]
    return CellSample(*_keep_first(parts, limit)[1:])


def _keep_first(
    parts: list[tuple[Vector, Matrix, NDArray[np.str_]]], limit: int
) -> tuple[Vector, Matrix, NDArray[np.str_]]:
    turns, values, names = map(np.concatenate, zip(*parts, strict=True))
    first = np.argsort(turns, kind="stable")[:limit]
    return turns[first], values[first], names[first]
