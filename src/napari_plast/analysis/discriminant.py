"""Stepwise discriminant analysis (Jennrich 1977): choosing features by Wilks's lambda."""

import numpy as np
from scipy import special
from scipy.linalg.blas import dger

from napari_plast.arrays import Indices, Matrix

MOST_FEATURES = 100
_P_TO_ENTER_AND_STAY = 0.15
# A feature is not added if the chosen ones explain all but this share of its variance.
_TOLERANCE = 1e-4


def select_features(values: Matrix, labels: Indices) -> Indices:
    """Give the columns that tell the classes apart, at most `MOST_FEATURES` and at least one."""
    centred = values - values.mean(axis=0, dtype=np.float64)
    classes, residual = np.unique(labels), subtract_class_means(centred, labels)
    total, within = centred.T @ centred, residual.T @ residual
    # Keeps a feature that separates the classes perfectly from dividing by zero.
    ridge = np.diag(1e-6 * total.diagonal() + 1e-12)
    total, within = total + ridge, within + ridge
    start = within.diagonal().copy()
    chosen = np.zeros(values.shape[1], bool)
    between = len(classes) - 1
    for _ in range(4 * MOST_FEATURES):
        freedom = len(values) - len(classes) - int(chosen.sum())
        # After sweeping, these ratios are each feature's partial lambda, or its inverse if chosen.
        ratio = np.abs(total.diagonal()) / np.maximum(np.abs(within.diagonal()), 1e-300)
        f_to_leave = np.where(
            chosen, (1 / np.maximum(ratio, 1e-300) - 1) * (freedom + 1) / between, np.inf
        )
        is_free = ~chosen & (within.diagonal() > _TOLERANCE * start)
        f_to_enter = np.where(is_free, (ratio - 1) * freedom / between, 0)
        worst, best = int(f_to_leave.argmin()), int(f_to_enter.argmax())
        p_to_leave = special.fdtrc(between, freedom + 1, max(f_to_leave[worst], 0))
        p_to_enter = special.fdtrc(between, freedom, max(f_to_enter[best], 0))
        has_room = chosen.sum() < MOST_FEATURES and freedom > 0
        if chosen.sum() > 1 and p_to_leave > _P_TO_ENTER_AND_STAY:
            column = worst
        elif not chosen.any() or (has_room and p_to_enter < _P_TO_ENTER_AND_STAY):
            column = best
        else:
            break
        for matrix in (total, within):
            _sweep(matrix, column, -1 if chosen[column] else 1)
        chosen[column] = not chosen[column]
    return np.flatnonzero(chosen)


def subtract_class_means(values: Matrix, labels: Indices) -> Matrix:
    """Give each row less the mean of its class."""
    classes, group = np.unique(labels, return_inverse=True)
    return np.asarray(values - np.array([values[labels == k].mean(axis=0) for k in classes])[group])


def _sweep(matrix: Matrix, column: int, sign: int) -> None:
    """Regress the other features on this one, in place; a ``sign`` of -1 undoes that."""
    pivot, line = matrix[column, column], matrix[column].copy()
    # In place: BLAS wants columns, and the matrix is symmetric.
    matrix.T[:] = dger(-1 / pivot, line, line, a=matrix.T, overwrite_a=True)
    matrix[column] = matrix[:, column] = sign * line / pivot
    matrix[column, column] = -1 / pivot
