"""What is drawn around a field's outlines. It is worked out away from the window's thread."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_plast.arrays import Labels, Matrix
from napari_plast.imaging.cells import Cells, Reason

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

_SURE = 0.85
# A cell that is dropped for one of these reasons is more often badly outlined than unfit.
_SUSPECT = (Reason.PIECES, Reason.LARGE, Reason.IRREGULAR, Reason.NO_NUCLEUS)


@dataclass(frozen=True, eq=False)
class Judgements:
    """How a field's bodies were joined into cells, and which of those were dropped.

    Attributes
    ----------
    bodies
        A row per body: its id as ``index``, and its cell's ``cell``, ``reason``, ``confidence``
        and ``brightness``.
    dropped
        ``y``, ``x`` and ``reason`` of each dropped cell.
    links
        For each bud, its middle and the way from there to its mother's.
    diameter
        That of a usual cell, in pixels.
    """

    bodies: pd.DataFrame
    dropped: pd.DataFrame
    links: Matrix
    diameter: float


def judge(view: "FieldView") -> Judgements | None:
    """Give a view's judgements; None if it has no outlines."""
    from napari_plast.imaging.buds import resolve_links
    from napari_plast.imaging.objects import Objects

    if view.outlines is None or view.cells is None:
        return None
    bodies, links = Objects(view.outlines.bodies), view.outlines.links
    table = pd.DataFrame(vars(view.cells.table)).set_index("cell", drop=False)
    rows = table.loc[resolve_links(bodies.ids, links)].reset_index(drop=True)
    middles = np.column_stack(bodies.sum_coordinates()) / bodies.area[:, None]
    at = dict(zip(bodies.ids.tolist(), middles + view.prepared.shifts.cell, strict=True))
    lines = [
        (at[bud], at[mother] - at[bud])
        for bud, mother in links.items()
        if bud in at and mother in at
    ]
    return Judgements(
        rows[["cell", "reason", "confidence", "brightness"]].round(2).assign(index=bodies.ids),
        table.loc[table["reason"] != "", ["y", "x", "reason"]].reset_index(drop=True),
        np.array(lines).reshape(-1, 2, 2),
        view.prepared.diameter,
    )


def list_doubtful(view: "FieldView") -> dict[int, str]:
    """Give the cells whose outlines deserve a look, each with the reason.

    The least sure come first, and the kept before the dropped, which are in no result.
    """
    if view.cells is None or view.outlines is None or view.checked:
        return {}
    cells = pd.DataFrame(vars(view.cells.table)).sort_values("confidence", kind="stable")
    is_unsure = (cells["confidence"] < _SURE) & (cells["reason"] == "")
    cells = pd.concat([cells[is_unsure], cells[cells["reason"].isin(_SUSPECT)]])
    return {
        int(row.cell): f"dropped: {row.reason}"
        if row.reason
        else f"confidence {row.confidence:.2f}"
        for row in cells.itertuples()
        if row.cell not in view.outlines.verdicts
    }


def trace(labels: Labels, label: int) -> Matrix:
    """Give the (y, x) points of a closed line around one object."""
    import cv2

    lines, _ = cv2.findContours(
        (labels == label).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    line = max(lines, key=len)[:, 0, ::-1] if lines else np.zeros((0, 2))
    return np.concatenate([line, line[:1]]).astype(np.float64)


def find_rims(cells: Cells) -> Labels:
    """Give each cell's id on a band along its edge, which leaves its inside to be seen."""
    import cv2

    side = 2 * max(round(cells.diameter / 20), 1) + 1
    labels, square = cells.labels.astype(np.float32), np.ones((side, side), np.uint8)
    is_rim = cv2.erode(labels, square) != cv2.dilate(labels, square)
    return np.where(is_rim, cells.labels, np.int32(0))


def draw_rings(shape: tuple[int, ...], cells: pd.DataFrame) -> Labels:
    """Give rings in the place of `find_rims`, for cells with a middle and size but no outline."""
    import cv2

    rings = np.zeros(shape, np.int32)
    for row in cells.itertuples():
        middle, width = (round(row.x), round(row.y)), max(round(row.diameter / 30), 1)
        cv2.circle(rings, middle, round(0.55 * row.diameter), (int(row.cell),), width)
    return rings
