"""Which body of one frame is which of the next, from their centres and sizes alone."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.ndimage import convolve
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from napari_plast.arrays import Indices, Matrix, Vector

LONGEST_GAP = 3
"""A body that is missing from more frames in a row than this starts a new track."""

# Lengths are in cell diameters, and costs are their squares.
_LONGEST_STEP = 1.25
_SIZE_WEIGHT = 1.5
_COST_OF_A_GAP = 0.15
_SAME_PLACE, _USUAL_STEP = 0.2, 0.33
_LONGEST_LONE_JUMP = 2.0
# A few bodies that move alike show that the stage has moved, however far.
_FEWEST_WITNESSES = 3
_MOST_VOTERS = 300
_AROUND = np.outer([0.5, 1, 0.5], [0.5, 1, 0.5])
_NEIGHBOURS = 6
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Matches:
    """How a movie's bodies follow each other.

    Attributes
    ----------
    previous
        For each body, the row of the same one when it was last seen; -1 where its track starts.
    drift
        For each frame, how far (down, right) the whole field has moved since the first.
    """

    previous: Indices
    drift: Matrix


def link_bodies(frames: Indices, centres: Matrix, areas: Vector, diameter: float) -> Matches:
    """Link bodies through drift and short gaps. They come in the order of their ``frames``.

    Each frame's bodies are matched with the open tracks at the least sum of squared steps, once
    the movement of the stage and of each body's neighbours has been taken away.
    """
    places = np.array(centres, float) / diameter
    sizes = _SIZE_WEIGHT * 2 * np.sqrt(np.asarray(areas) / np.pi) / diameter
    bounds = np.searchsorted(frames, np.arange(frames.max(initial=-1) + 2))
    previous, steps = np.full(len(frames), -1), np.zeros((len(bounds) - 1, 2))
    ends, expected = np.zeros(0, np.intp), np.zeros((0, 2))
    for frame, (start, stop) in enumerate(pairwise(bounds)):
        is_open = frame - frames[ends] <= LONGEST_GAP + 1
        ends, expected, new = ends[is_open], expected[is_open], np.arange(start, stop)
        if len(ends) and len(new):
            missed = frames[ends].max() - frames[ends]
            old, found, moved = _match_frames(
                np.column_stack([expected, sizes[ends]]),
                np.column_stack([places[new], sizes[new]]),
                _COST_OF_A_GAP * np.sqrt(missed),
            )
            previous[new[found]] = ends[old]
            if len(old):
                steps[frame] = np.median(places[new[found]] - expected[old], axis=0)
            ends, expected = np.delete(ends, old), np.delete(moved, old, axis=0)
        ends, expected = np.concatenate([ends, new]), np.concatenate([expected, places[new]])
    return Matches(previous, diameter * steps.cumsum(axis=0))


def number_tracks(previous: Indices) -> Indices:
    """Give each body its track. They count from 1, in the order in which they start."""
    return np.asarray(np.cumsum(previous < 0)[find_starts(previous)])


def are_steady(frames: Indices, tracks: Indices, centres: Matrix, diameter: float) -> bool:
    """Tell whether most bodies stay close to where they were, once the drift is taken away.

    If not, the frames show other cells or are too far apart, and many links are by chance.
    """
    order = np.lexsort((frames, tracks))
    goes_on = np.diff(tracks[order]) == 0
    steps, when = np.diff(centres[order].astype(float), axis=0)[goes_on], frames[order][1:][goes_on]
    steps -= pd.DataFrame(steps).groupby(when).transform("median").to_numpy()
    close = (np.hypot(*steps.T) < _USUAL_STEP * diameter).sum()
    return bool(2 * close >= (frames > frames.min(initial=frames.max(initial=0))).sum())


def find_starts(previous: Indices) -> Indices:
    """Give each body the row at which its track starts."""
    starts = np.where(previous < 0, np.arange(len(previous)), previous)
    while not np.array_equal(earlier := starts[starts], starts):
        starts = earlier
    return starts


def _match_frames(old: Matrix, new: Matrix, penalties: Vector) -> tuple[Indices, Indices, Matrix]:
    """Pair rows of (y, x, size), and say where each old one would be by now."""
    tree, moved = KDTree(new), old.copy()
    moved[:, :2] += _find_stage_shift(old[penalties == 0], new, tree)
    rows, columns = _assign(moved, tree, penalties)
    for _ in range(_ROUNDS):
        left = new[columns, :2] - moved[rows, :2]
        if len(rows) <= _NEIGHBOURS or np.abs(left).max() < _SAME_PLACE:
            break
        # A growing colony pushes whole groups of cells, which then move as their neighbours do.
        near = KDTree(old[rows, :2]).query(old[:, :2], _NEIGHBOURS + 1)[1]
        steps = new[columns, :2] - old[rows, :2]
        moved[:, :2] = old[:, :2] + np.median(steps[near], axis=1)
        before, (rows, columns) = columns, _assign(moved, tree, penalties)
        if np.array_equal(before, columns):
            break
    return rows, columns, moved[:, :2]


def _find_stage_shift(old: Matrix, new: Matrix, tree: KDTree) -> Vector:
    """Give the shift that lays most bodies on others.

    Of equally good ones the shortest is taken, since in a grid of traps many fit.
    """
    voters = old[:: -(-len(old) // _MOST_VOTERS)]
    in_place = int((tree.query(voters)[0] < _SAME_PLACE).sum())
    if 2 * in_place > len(voters):
        return np.zeros(2)
    shifts = (new - voters[:, None]).reshape(-1, 3)
    shifts = shifts[np.abs(shifts[:, 2]) < _SAME_PLACE, :2]
    if not len(shifts):
        return np.zeros(2)
    squares = np.rint(shifts / _SAME_PLACE).astype(np.intp)
    corner = squares.min(axis=0)
    counts = np.zeros(np.ptp(squares, axis=0) + 1)
    np.add.at(counts, tuple((squares - corner).T), 1)
    votes = convolve(counts, _AROUND, mode="constant")[tuple((squares - corner).T)]
    length = np.hypot(*shifts.T)
    best = int(np.argmax(votes - length / (1 + length)))
    shift = shifts[np.hypot(*(shifts - shifts[best]).T) <= 1.5 * _SAME_PLACE].mean(axis=0)
    laid = int((tree.query(voters + np.r_[shift, 0])[0] < _SAME_PLACE).sum())
    if length[best] > _LONGEST_LONE_JUMP and laid < max(_FEWEST_WITNESSES, len(voters) / 4):
        return np.zeros(2)
    # In a growing colony some shift always suits one patch of cells, so a true shift of the stage
    # must lay far more bodies on others than no shift does.
    return np.asarray(shift) if laid > 2 * in_place else np.zeros(2)


def _assign(old: Matrix, tree: KDTree, penalties: Vector) -> tuple[Indices, Indices]:
    """Pair old and new bodies at the least total cost.

    Each old body also gets a dummy partner, which it takes if no new body is near enough.
    """
    pairs = KDTree(old).sparse_distance_matrix(tree, _LONGEST_STEP, output_type="ndarray")
    own = np.arange(len(old))
    costs = np.r_[pairs["v"] ** 2 + penalties[pairs["i"]], np.full(len(old), _LONGEST_STEP**2)]
    # A cost of 0 would be read as no edge.
    graph = csr_array((1 + costs, (np.r_[pairs["i"], own], np.r_[pairs["j"], tree.n + own])))
    rows, columns = min_weight_full_bipartite_matching(graph)
    return rows[columns < tree.n], columns[columns < tree.n]
