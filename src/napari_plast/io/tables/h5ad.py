"""Writing AnnData's on-disk format.

The anndata package itself would hold every user to pandas 2.
"""

from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from napari_plast.io.outputs import writing_in_memory


def write_h5ad(values: pd.DataFrame, metadata: pd.DataFrame, path: Path) -> None:
    """Write ``values`` as X and ``metadata`` as obs, whose first column may name the rows."""
    is_named = metadata.shape[1] > 0 and metadata.iloc[:, 0].is_unique
    row_names = metadata.iloc[:, 0] if is_named else range(len(values))
    with writing_in_memory(path) as content, h5py.File(content, "w") as file:
        _declare(file, "anndata", "0.1.0")
        _declare(file.create_dataset("X", data=values.to_numpy()), "array")
        _write_frame(file.create_group("obs"), row_names, metadata)
        _write_frame(file.create_group("var"), values.columns, pd.DataFrame())


def _write_frame(group: h5py.Group, index: Iterable[object], table: pd.DataFrame) -> None:
    _declare(group, "dataframe")
    group.attrs["_index"] = "_index"
    group.attrs["column-order"] = np.array(list(table.columns), h5py.string_dtype())
    _write_strings(group, "_index", index)
    for name, column in table.items():
        if column.dtype == bool:
            _declare(group.create_dataset(name, data=column.to_numpy()), "array")
        else:
            _write_strings(group, name, column.astype(object).where(column.notna(), ""))


def _write_strings(group: h5py.Group, name: str, items: Iterable[object]) -> None:
    strings = np.array(list(map(str, items)), h5py.string_dtype())
    _declare(group.create_dataset(name, data=strings), "string-array")


def _declare(element: h5py.HLObject, encoding: str, version: str = "0.2.0") -> None:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
