"""A taught classifier as a file, and whether other cells are like those that it was taught on."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_plast.analysis.teaching.space import Space
from napari_plast.arrays import Mask, Matrix, Vector

_FORMAT = 1
# The limit is set so that this share of a project's cells have a cell of another field within it.
_USUAL = 0.95
_TEXT = ("sets", "set_keys", "columns", "names", "classes")


@dataclass(frozen=True, eq=False)
class SavedClassifier:
    """A classifier saved as its examples, so that another project can add its own to them.

    Attributes
    ----------
    sets, set_keys, columns
        The feature sets' names and keys, and their columns.
    names, examples, classes
        The classes in their order; each example's features, and its class.
    usual, limit
        The features of a sample of the project's cells, and a distance. A new cell that lies
        further than that from all of them is unlike the cells that were taught on.
    """

    sets: NDArray[np.str_]
    set_keys: NDArray[np.str_]
    columns: NDArray[np.str_]
    names: NDArray[np.str_]
    examples: Matrix
    classes: NDArray[np.str_]
    centre: Vector
    reach: Vector
    gain: Vector
    usual: Matrix
    limit: Vector

    @property
    def space(self) -> Space:
        """The space that it was taught in."""
        return Space(self.centre, self.reach, self.gain)

    def with_columns(self, columns: Sequence[str]) -> "SavedClassifier":
        """Give the same for rows that have these columns. It ignores those that are new to it."""
        places = pd.Index(self.columns).get_indexer(columns)
        arranged = {
            name: np.where(places >= 0, getattr(self, name)[..., places], 0)
            for name in ("examples", "centre", "reach", "gain", "usual")
        }
        return replace(self, columns=np.array(columns), **arranged)

    def find_unlike(self, features: Matrix) -> Mask:
        """Tell which cells are unlike those of the project that it was taught in; see ``limit``."""
        distances = _measure_distances(self.space.scale(features), self.space.scale(self.usual))
        return np.asarray(distances.min(axis=1) > self.limit)

    def to_bytes(self) -> bytes:
        """Give it as an npz file."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, format=np.array(_FORMAT), **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "SavedClassifier | None":
        """Read what `to_bytes` wrote; None if it is anything else. No code in it can run."""
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as file:
                arrays = dict(file)
            found = cls(**{name: arrays[name] for name in arrays if name != "format"})
            return found if arrays["format"] == _FORMAT and found._is_whole() else None
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def _is_whole(self) -> bool:
        width = len(self.columns)
        return (
            all(one.dtype.kind == ("U" if n in _TEXT else "f") for n, one in vars(self).items())
            and {self.centre.shape, self.reach.shape, self.gain.shape} == {(width,)}
            and self.examples.shape == (len(self.classes), width)
            and self.usual.shape == (max(len(self.usual), 1), width)
            and self.sets.shape == self.set_keys.shape
            and set(self.classes) == set(self.names)
            and self.limit.shape == ()
        )


def find_limit(rows: Matrix, fields: NDArray[np.str_]) -> float:
    """Give `SavedClassifier.limit` for cells as `Space.scale` gave them, and their fields."""
    distances = _measure_distances(rows, rows)
    owners = fields if len(set(fields)) > 1 else np.arange(len(rows))
    distances[owners[:, None] == owners] = np.inf
    return float(np.quantile(distances.min(axis=1), _USUAL))


def _measure_distances(rows: Matrix, others: Matrix) -> Matrix:
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    return np.asarray(np.sqrt(np.maximum(squares - 2 * rows @ others.T, 0)))
