from dataclasses import replace

import numpy as np
import pytest

from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.project.cell_table import find_diameters
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.results import MeasuredField


def test_a_reshaped_cell_is_spared_the_rules_on_size_and_shape(tiny):
    view = tiny.view_field("YP1")
    table = view.cells.table
    cell, other = table.cell[np.lexsort((table.bud_share, table.reason != ""))][:2]
    y, x = np.argwhere(view.cells.regions * (view.cells.labels == cell) == 1).mean(axis=0)
    rows, columns = np.indices(view.outlines.bodies.shape)
    down, right = view.prepared.shifts.cell
    outside = np.hypot(rows + down - y, columns + right - x) > 4
    own = [cell, *(bud for bud, mother in view.outlines.links.items() if mother == cell)]
    bodies = np.where(np.isin(view.outlines.bodies, own) & outside, 0, view.outlines.bodies)
    tiny.correct("YP1", replace(view.outlines, bodies=bodies))

    # It stays the user's through a later edit of another cell.
    view = tiny.view_field("YP1")
    tiny.correct("YP1", replace(view.outlines, bodies=np.where(bodies == other, 0, bodies)))
    row = tiny.cells("YP1").set_index("cell").loc[cell]
    assert row["area"] < 0.25 * np.pi * 12**2
    assert row["reason"] == ""


def test_pictures_follow_each_fields_own_scale():
    def make_field(width, count=5, diameter=30):
        cells = {"area": np.full(count, np.pi * width**2 / 4), "reason": np.full(count, "")}
        taken = FieldAcquisition(diameter=diameter)
        return MeasuredField(FieldRecord("", ""), cells, np.zeros((count, 1)), taken)

    fields = [make_field(32), make_field(60), make_field(30, 0), make_field(44, diameter=45)]
    found = find_diameters([*fields, make_field(12, 1)])
    assert found == pytest.approx([30] * 5 + [60] * 5 + [45] * 5 + [30])
