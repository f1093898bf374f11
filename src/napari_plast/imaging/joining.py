"""Turning a field's outlines into its cells and their table."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from napari_plast.errors import PlastError
from napari_plast.imaging.buds import resolve_links
from napari_plast.imaging.cells import REASON_TYPE, Cells, CellTable, Reason
from napari_plast.imaging.closeups import Closeups
from napari_plast.imaging.filters import blur_exactly, find_blur_reach, move
from napari_plast.imaging.missed import count_missed
from napari_plast.imaging.nuclei import assign_nuclei
from napari_plast.imaging.objects import Measures, Objects
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.quality import judge_cells
from napari_plast.imaging.regions import draw_regions
from napari_plast.imaging.scale import scale_length
from napari_plast.model import Role
from napari_plast.settings.imaging import QualitySettings


def join_cells(field: PreparedField, outlines: Outlines, quality: QualitySettings) -> Cells:
    """Lay the outlines on the signal, join buds, draw the regions and judge each cell."""
    signal, dna, shifts = field.corrected.signal, field.aligned_nucleus, field.shifts
    for drawn in (outlines.bodies, outlines.nuclei):
        if drawn is not None and drawn.shape != signal.shape:
            raise PlastError(
                f"The outlines are {drawn.shape[1]} × {drawn.shape[0]} px but the images are "
                f"{signal.shape[1]} × {signal.shape[0]} px; use outlines drawn on these images."
            )

    # Rows come from the bodies as drawn, so that a cell shifted out of the image keeps its own.
    bodies = Objects(outlines.bodies)
    cell_of_body = resolve_links(bodies.ids, outlines.links).astype(np.int32)
    ids = bodies.ids[bodies.ids == cell_of_body].astype(np.int32)
    row_of_body = ids.searchsorted(cell_of_body)

    def add_bodies(values: NDArray[np.number] | NDArray[np.bool_]) -> Measures:
        return np.asarray(np.bincount(row_of_body, values, ids.size), np.float64)

    labels = move(bodies.paint(cell_of_body), shifts.cell)
    cells = Objects(labels) if outlines.links or any(shifts.cell) else bodies
    in_view = np.searchsorted(ids, cells.ids)
    nuclei, nuclear = None, np.zeros(cells.pixels.size, np.bool_)
    if dna is not None and outlines.nuclei is not None:
        nuclei = move(outlines.nuclei, shifts.nucleus)
        nuclear = assign_nuclei(cells, nuclei, field.diameter)

    in_pieces = add_bodies(bodies.count_pieces() > 1)[in_view] > 0
    reason = np.full(ids.size, Reason.EDGE.value, REASON_TYPE)
    solidity = bodies.measure_solidity()[np.searchsorted(bodies.ids, cells.ids)]
    # A network gives a confidence to each body that it finds, so one with none was added by hand.
    confidence = _look_up(ids, outlines.confidence)
    by_hand = add_bodies(np.array([body in outlines.by_hand for body in bodies.ids.tolist()])) > 0
    by_hand = (by_hand | (np.isnan(confidence) & bool(outlines.confidence)))[in_view]
    reason[in_view] = judge_cells(
        field, cells, nuclear, in_pieces, solidity, confidence[in_view], by_hand, quality
    )
    verdict = _look_up(ids, outlines.verdicts)
    reason[in_view[verdict[in_view] == 1]] = ""
    reason[verdict == 0] = Reason.USER.value

    area = add_bodies(bodies.area)
    y, x = (add_bodies(total) / area for total in bodies.sum_coordinates())
    brightness, peak = np.zeros((2, ids.size))
    sigma = max(scale_length(1, field.diameter), 1)
    around = Closeups(cells, find_blur_reach(sigma))
    peak[in_view] = cells.find_maximum(around.pick(blur_exactly(around.cut(signal), sigma)))
    brightness[in_view] = cells.mean(cells.pick(signal))
    depths = field.raw.depths.get(Role.SIGNAL, ())
    plane = np.full(ids.size, depths[0] if len(depths) == 1 else np.nan, np.float64)
    if field.focus is not None:
        (plane[in_view],) = cells.find_quantiles(cells.pick(field.focus).astype(np.float32), 0.5)
    table = CellTable(
        cell=ids,
        y=np.clip(y + shifts.cell[0], 0, signal.shape[0] - 1),
        x=np.clip(x + shifts.cell[1], 0, signal.shape[1] - 1),
        area=area.astype(np.int64),
        bud_share=add_bodies(bodies.area * (bodies.ids != cell_of_body)) / area,
        confidence=confidence,
        brightness=brightness,
        peak=peak,
        noise=np.full(ids.size, field.noise),
        plane=plane,
        reason=reason,
    )
    return Cells(
        signal=signal,
        dna=dna,
        labels=labels,
        bodies=move(outlines.bodies, shifts.cell),
        regions=draw_regions(cells, nuclear, field.diameter),
        table=table,
        diameter=field.diameter,
        objects=cells,
        spot_edits=outlines.spots,
        missed=count_missed(field, labels, nuclei),
    )


def _look_up(ids: NDArray[np.int32], values: Mapping[int, float]) -> Measures:
    """Each id's value; NaN where it has none."""
    return np.array([values.get(cell, np.nan) for cell in ids.tolist()], np.float64)
