"""Measuring a stored field again as worse imaging would have shown it. No stored value changes."""

import io
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError, Remedy
from napari_plast.imaging.acquisition import Footing
from napari_plast.imaging.degradation import Degradation
from napari_plast.io.atomic import write_bytes
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.store.corrections import Part
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store

# Raise this whenever degrading gives other pixels, so that kept results are made again.
_VERSION = 5
_FOLDER = "matched"

_Arrays = dict[str, NDArray[Any]]


class Remeasured(NamedTuple):
    """A degraded field: its footing and cell diameter, and its kept cells' ids and features.

    One that is measured whole has a single row.
    """

    footing: Footing
    diameter: float
    ids: NDArray[Any]
    values: Matrix


class Remeasurer:
    """Measures a project's fields again, and keeps the results in a folder that may be deleted."""

    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.folder.path / _FOLDER
        self._sets, self._is_tidy = store.require_recipe().features.sets, False

    def measure(self, record: FieldRecord, how: Degradation, columns: Sequence[str]) -> Remeasured:
        """Degrade a field, and measure the features in ``columns``."""
        sets = [one for one in self._sets if not set(columns).isdisjoint(one.columns)]
        own = dict(record.feature_keys)
        name = digest(_VERSION, astuple(how), [own.get(one.key, one.key) for one in sets])
        path = self._folder / record.result / f"{name}.npz"
        try:
            with np.load(path) as file:
                found: _Arrays = dict(file)
        except (OSError, ValueError, EOFError, BadZipFile):
            found = self._measure(record, how, [one.key for one in sets])
            # A project that cannot be written to is only slower.
            with suppress(OSError, PlastError):
                self._store.require_writable()
                self._forget_stale()
                path.parent.mkdir(parents=True, exist_ok=True)
                np.savez(data := io.BytesIO(), allow_pickle=False, **found)
                write_bytes(path, data.getvalue())
        places = {name: at for at, name in enumerate(c for one in sets for c in one.columns)}
        values = found["values"][:, [places[name] for name in columns]]
        footing = Footing.model_validate_json(found["footing"].item())
        return Remeasured(footing, found["diameter"].item(), found["ids"], values)

    def _forget_stale(self) -> None:
        if self._is_tidy:
            return
        self._is_tidy = True
        current = {record.result for record in self._store.read_records()}
        for folder in self._folder.glob("*"):
            if folder.name not in current:
                shutil.rmtree(folder, ignore_errors=True)

    def _measure(self, record: FieldRecord, how: Degradation, keys: Sequence[str]) -> _Arrays:
        from napari_plast.imaging.degrading import degrade_field, degrade_whole_field
        from napari_plast.imaging.footing import measure_footing, measure_whole_footing

        try:
            view = view_field(self._store, record.id)
        except PlastError:
            raise PlastError("its images are needed to match that") from None
        field, cells = view.prepared, view.cells
        settings = view.folder.settings.with_organism(view.folder.calibration.organism)
        if cells is None or view.outlines is None:
            field = field if how == Degradation() else degrade_whole_field(field, how, settings)
            footing, ids = measure_whole_footing(field), np.zeros(1, np.int32)
        else:
            (stored,) = next(self._store.results.read_samples([record], view.recipe.features))
            is_current = stored.acquisition.footing is not None and np.allclose(
                stored.cells["noise"], field.noise, rtol=1e-4
            )
            if keys and not is_current:
                raise PlastError(f"to match that, measure the project again with {Remedy.RUN}")
            if how != Degradation():
                is_drawn = Part.NUCLEI in view.correction.in_use
                field, cells = degrade_field(field, view.outlines, cells, how, settings, is_drawn)
            footing, ids = measure_footing(field, cells), cells.table.kept
        sets = view.recipe.require_feature_sets() if keys else {}
        values = [sets[key].measure([(field, cells)])[0] for key in keys]
        return {
            "footing": np.array(footing.model_dump_json()),
            "diameter": np.array(field.diameter),
            "ids": ids,
            "values": np.hstack([np.zeros((len(ids), 0), np.float32), *values]),
        }
