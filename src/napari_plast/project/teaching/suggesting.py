"""Choosing the cells to sort next."""

from collections.abc import Collection, Sequence

import numpy as np

from napari_plast.analysis.teaching.learner import choose_alike, choose_unsure, spread_out
from napari_plast.errors import PlastError
from napari_plast.project.teaching.examples import CellId
from napari_plast.project.teaching.lesson import Lesson

_MOST_SPREAD = 500


def suggest_cells(
    lesson: Lesson,
    count: int,
    like: Sequence[CellId] = (),
    passed_over: Collection[CellId] = (),
    at_random: bool = False,
) -> list[CellId]:
    """Give unsorted cells: those most ``like`` some, or else those that it is least sure of.

    Until two classes have examples, they are chosen to be as varied as possible.
    """
    edition, taught = lesson.read_edition(), lesson.read()
    pool = edition.read_pool(taught.space)
    is_open = np.ones(len(pool.ids), bool)
    closed = (*taught.given, *passed_over, *like)
    is_open[[pool.rows[cell] for cell in closed if cell in pool.rows]] = False
    if like:
        if len((picked := edition.pick_cells(like)).ids) < len(like):
            raise PlastError("Like cells can be found only for cells that the project has kept.")
        chosen = choose_alike(taught.space.place(picked.features), pool.features, is_open, count)
    elif taught.learnt and not at_random:
        chosen = choose_unsure(taught.learner, pool.features, is_open, count)
    else:
        drawn = np.random.default_rng(len(closed)).permutation(np.flatnonzero(is_open))
        drawn = drawn[: count if at_random else max(count, _MOST_SPREAD)]
        chosen = drawn if at_random else drawn[spread_out(pool.features[drawn], count)]
    return [pool.ids[row] for row in chosen]
