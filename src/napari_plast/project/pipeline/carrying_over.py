"""Correcting a field whose project was measured by an earlier release.

Today's steps give values that differ by a few percent, or far more in a stack, and a comparison
would take that for biology. So nothing is measured: a cell that the correction leaves as it was
keeps its values, and any other waits for the next run, which measures all fields again.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Labels
from napari_plast.imaging.buds import resolve_links
from napari_plast.imaging.cells import Cells
from napari_plast.imaging.filters import move
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.project.pipeline.field import FieldView
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.outline_files import decode_outlines, encode_outlines
from napari_plast.project.store.results import AWAITING, FieldResult
from napari_plast.project.store.store import Store

_CORRECTED = " corrected as "


def carry_over(store: Store, record: FieldRecord, view: FieldView, outline_key: str) -> FieldResult:
    """Give the earlier release's result of a field, with the view's correction."""
    assert view.outlines is not None
    assert view.cells is not None
    # Each correction starts from that release's own result, so that any can be taken back.
    record = replace(record, result=record.result.partition(_CORRECTED)[0])
    features, now = view.recipe.features, view.outlines
    (old,) = next(store.results.read_samples([record], features, with_left_out=True))
    before = decode_outlines(store.results.read_outlines(record))
    changed = _list_changed(before, now, view.cells, view.prepared.shifts).tolist()
    cells = {name: column.tolist() for name, column in vars(view.cells.table).items()}
    rows = {cell: row for row, cell in enumerate(old.cells["cell"].tolist())}
    for at, cell in enumerate(cells["cell"]):
        reason, has_values = cells["reason"][at], False
        if cell in rows and cell not in changed:
            for name, column in old.cells.items():
                cells[name][at] = column[rows[cell]].item()
            if before.verdicts.get(cell) == now.verdicts.get(cell):
                continue
            has_values = not cells["reason"][at]
        cells["reason"][at] = reason or ("" if has_values else AWAITING)
    table = {name: np.array(column) for name, column in cells.items()}
    kept = [cell for cell, reason in zip(cells["cell"], cells["reason"], strict=True) if not reason]
    values = old.features[np.isin(old.cells["cell"][old.cells["reason"] == ""], kept)]
    ends = np.cumsum([len(one.columns) for one in features.sets])
    return FieldResult(
        record.id,
        f"{record.result}{_CORRECTED}{view.correction.key}",
        outline_key,
        features=dict(zip(features.keys, np.hsplit(values, ends[:-1]), strict=True)),
        cells=table,
        acquisition=old.acquisition,
        notes=view.prepared.raw.notes,
        pixels=view.pixels,
        automatic=store.results.read_automatic(outline_key),
        corrected=encode_outlines(now) if view.corrected else None,
        correction=view.correction.key,
        checked=view.checked,
        missed=view.cells.missed,
    )


def _list_changed(
    before: Outlines, now: Outlines, cells: Cells, shifts: Shifts
) -> NDArray[np.int32]:
    """List the cells whose bodies, buds, nuclei or spots are not as they were."""
    labels = _label_cells(now)
    differs = (before.bodies != now.bodies) | ((earlier := _label_cells(before)) != labels)
    changed = [labels[differs], earlier[differs]]
    changed.append(np.array([cells.labels[spot.y, spot.x] for spot in now.spots], np.int32))
    if before.nuclei is not None and now.nuclei is not None:
        changed.append(cells.labels[move((before.nuclei > 0) != (now.nuclei > 0), shifts.nucleus)])
    return np.unique(np.concatenate(changed))


def _label_cells(outlines: Outlines) -> Labels:
    bodies = Objects(outlines.bodies)
    return bodies.paint(resolve_links(bodies.ids, outlines.links).astype(np.int32))
