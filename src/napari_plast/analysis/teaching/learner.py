"""Logistic regression on a few examples, and which cells it would learn most from."""

from dataclasses import dataclass

import numpy as np
import scipy

from napari_plast.arrays import Indices, Mask, Matrix, Vector

# The inverse strength of the penalty on the weights, for rows of length 1.
_COST = 30.0
# Suggestions are spread over this many times as many of the most doubtful cells.
_SHORTLIST = 8


@dataclass(frozen=True, eq=False)
class Learner:
    """A linear classifier. ``classes`` are the numbers of those that it had examples of."""

    classes: Indices
    weights: Matrix
    offsets: Vector

    @classmethod
    def fit(cls, rows: Matrix, labels: Indices) -> "Learner":
        """Learn from examples of two classes or more. Each class counts alike, however few."""
        classes, truth, counts = np.unique(labels, return_inverse=True, return_counts=True)
        importance = (len(labels) / len(classes) / counts)[truth, None]
        wanted = np.eye(len(classes))[truth]
        # The best weights are a linear combination of the examples, so they are fitted in that
        # basis. It has a few dozen dimensions, where the features have hundreds.
        basis = np.linalg.qr(rows.T.astype(float))[0]
        design = np.column_stack([rows @ basis, np.ones(len(rows))])

        def measure_loss(flat: Vector) -> tuple[float, Vector]:
            weights = flat.reshape(-1, len(classes))
            logs = scipy.special.log_softmax(design @ weights, axis=1)
            slope = design.T @ (importance * (np.exp(logs) - wanted)) + weights / _COST
            return flat @ flat / (2 * _COST) - np.sum(importance * wanted * logs), slope.ravel()

        start = np.zeros(design.shape[1] * len(classes))
        found = scipy.optimize.minimize(measure_loss, start, jac=True, method="L-BFGS-B").x
        best = found.reshape(-1, len(classes))
        return cls(classes, (basis @ best[:-1]).astype(np.float32), best[-1].astype(np.float32))

    def weigh(self, rows: Matrix) -> Matrix:
        """Give each row's probability of each of `classes`."""
        return np.asarray(scipy.special.softmax(rows @ self.weights + self.offsets, axis=1))

    def predict(self, rows: Matrix) -> tuple[Indices, Vector]:
        """Give each row's likeliest class, and its probability."""
        probabilities = self.weigh(rows)
        return self.classes[probabilities.argmax(axis=1)], probabilities.max(axis=1)


def choose_unsure(learner: Learner, rows: Matrix, is_open: Mask, count: int) -> Indices:
    """Choose ``is_open`` rows that lie between two classes, and that differ from each other."""
    best = np.sort(learner.weigh(rows), axis=1)
    shortlist = _take_lowest(best[:, -1] - best[:, -2], is_open, _SHORTLIST * count)
    return shortlist[spread_out(rows[shortlist], count)]


def choose_alike(picked: Matrix, rows: Matrix, is_open: Mask, count: int) -> Indices:
    """Give the open rows that are nearest to the mean of some picked ones."""
    return _take_lowest(-(rows @ picked.mean(axis=0)), is_open, count)


def spread_out(rows: Matrix, count: int) -> Indices:
    """Choose rows one by one, so that every row is as like as possible to a chosen one."""
    likeness, chosen = rows @ rows.T, list[int]()
    covered = np.full(len(rows), -1, np.float32)
    for _ in range(min(count, len(rows))):
        gains = np.maximum(likeness, covered).sum(axis=1)
        gains[chosen] = -np.inf
        chosen.append(int(gains.argmax()))
        covered = np.maximum(covered, likeness[chosen[-1]])
    return np.array(chosen, np.intp)


def _take_lowest(values: Vector, is_open: Mask, count: int) -> Indices:
    places = np.flatnonzero(is_open)
    return places[np.argsort(values[places], kind="stable")[:count]]
