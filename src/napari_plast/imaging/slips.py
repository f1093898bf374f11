"""Noticing that a channel has slipped in a frame of a movie, in far less time than aligning it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Labels, Pixel
from napari_plast.imaging.alignment import score_bodies, score_structures
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.prepared import PreparedField
from napari_plast.imaging.scale import disc_area
from napari_plast.imaging.shift_evidence import Scores
from napari_plast.imaging.shift_pooling import seems_off_centre
from napari_plast.model import Role

# Only windows around some cells are looked at, in pixels of which a cell is so many across.
_MOST_CELLS, _ACROSS = 24, 15
# In cell diameters.
_WINDOW, _REACH = 1.2, 0.35
# A body under this share of a typical cell's area is a young bud, with little to align.
_GROWN = 0.25


def suspect_slips(field: PreparedField, bodies: Labels, keys: Sequence[str]) -> tuple[str, ...]:
    """Give those of some channels that seem to fit the signal better at another shift."""
    planes, shifts = field.corrected.planes, field.shifts
    step, side = max(round(field.diameter / _ACROSS), 1), round(_WINDOW * field.diameter)
    diameter, sparse = field.diameter / step, 2 * step
    objects = Objects(bodies[::sparse, ::sparse])
    middles = np.transpose(objects.sum_coordinates()) / objects.area[:, None] * sparse
    corners = (middles - side / 2).round().astype(np.intp) + shifts.cell
    moves = np.array([shifts.get(key) for key in (Role.SIGNAL, *keys)])
    is_whole = (corners >= moves.max(0)) & (corners - moves.min(0) + side <= bodies.shape)
    is_grown = objects.area * sparse**2 > _GROWN * disc_area(field.diameter)
    chosen = np.flatnonzero(is_whole.all(axis=1) & is_grown)
    if not chosen.size:
        return ()
    chosen = chosen[:: -(-len(chosen) // _MOST_CELLS)]

    def cut(image: NDArray[Pixel], key: str) -> NDArray[Pixel]:
        at = (corners[chosen] - shifts.get(key)).tolist()
        return np.concatenate([image[y : y + side : step, x : x + side : step] for y, x in at])

    signal, reach = cut(planes[Role.SIGNAL], Role.SIGNAL), round(_REACH * diameter)

    def score(key: str) -> Scores:
        if key != Role.CELL:
            return score_structures(cut(planes[key], key), signal, diameter, reach)
        own = cut(bodies, key)
        own *= own == objects.ids[chosen].repeat(own.shape[1])[:, None]
        return score_bodies(own, signal, diameter, reach)

    return tuple(key for key in keys if seems_off_centre(score(key), diameter))
