"""The tests that the analyses share."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from napari_plast.arrays import Matrix, Vector

PERMUTATIONS = 10_000
REGRESSION_COLUMNS = ("factor", "coefficient", "t", "f", "p", "r_squared", "pairs")
_VALUES_AT_ONCE = 2_000_000
# A shuffled difference that equals the observed one counts, even if rounding left it just below.
_ROUNDING = 1e-9


def permute_difference(first: Vector, second: Vector, seed: int = 0) -> dict[str, float]:
    """Give two-sided permutation P-values for the differences in ``mean`` and ``median``.

    The observed labelling counts as one of the permutations, so that no P is zero.
    """
    first, second = first[np.isfinite(first)], second[np.isfinite(second)]
    if not (first.size and second.size):
        return {"mean": np.nan, "median": np.nan}
    pooled, rng = np.concatenate([first, second]), np.random.default_rng(seed)
    averages: dict[str, Callable[..., Vector]] = {"mean": np.mean, "median": np.median}
    observed = {n: abs(take(first) - take(second)) - _ROUNDING for n, take in averages.items()}
    as_large = dict.fromkeys(averages, 1)
    step = max(_VALUES_AT_ONCE // pooled.size, 1)
    for start in range(0, PERMUTATIONS, step):
        shuffled = rng.permuted(np.tile(pooled, (min(step, PERMUTATIONS - start), 1)), axis=1)
        one, other = shuffled[:, : first.size], shuffled[:, first.size :]
        for name, average in averages.items():
            differences = np.abs(average(one, axis=1) - average(other, axis=1))
            as_large[name] += int(np.count_nonzero(differences >= observed[name]))
    return {name: count / (PERMUTATIONS + 1) for name, count in as_large.items()}


def regress(
    response: pd.Series, factors: pd.DataFrame, ends: NDArray[np.generic] | None = None
) -> pd.DataFrame:
    """Fit a linear model by least squares, on the rows that have every value.

    Parameters
    ----------
    ends
        The two proteins of each row. The errors of rows that share one may then be correlated
        (a jackknife over proteins, never less than the ordinary error).

    Returns
    -------
    A row per factor: ``coefficient``, ``t``, ``f`` (against the model without that factor), ``p``,
    and the whole model's ``r_squared`` and number of ``pairs``. Empty if it cannot be fitted.
    """
    known = np.isfinite(response) & np.isfinite(factors).all(axis=1)
    y = response[known].to_numpy(float)
    design = np.column_stack([np.ones(len(y)), factors[known].to_numpy(float)])
    spare = len(y) - design.shape[1]
    if spare < 1 or np.linalg.matrix_rank(design) < design.shape[1] or not np.ptp(y):
        return pd.DataFrame(columns=REGRESSION_COLUMNS)
    coefficients = np.linalg.lstsq(design, y)[0]
    errors, inverse = y - design @ coefficients, np.linalg.inv(design.T @ design)
    residual = max(float(np.square(errors).sum()), np.finfo(float).eps ** 2)
    variance, freedom = np.diag(inverse) * residual / spare, np.full(len(inverse), float(spare))
    if ends is not None:
        dyadic, evidence = _leave_proteins_out(design, errors, ends[known])
        variance, freedom = np.maximum(variance, dyadic), np.minimum(freedom, evidence)
    t = coefficients / np.sqrt(variance)
    p = np.maximum(2 * scipy.special.stdtr(freedom, -np.abs(t)), np.finfo(float).tiny)
    fit = 1 - residual / np.square(y - y.mean()).sum()
    values = [factors.columns, coefficients[1:], t[1:], t[1:] ** 2, p[1:], fit, len(y)]
    return pd.DataFrame(dict(zip(REGRESSION_COLUMNS, values, strict=True)))


def _leave_proteins_out(
    design: Matrix, errors: Vector, ends: NDArray[np.generic]
) -> tuple[Vector, Vector]:
    """Each coefficient's jackknife variance over the proteins, and its degrees of freedom."""
    basis, triangle = np.linalg.qr(design)
    owners = pd.factorize(ends.ravel())[0]
    width = basis.shape[1]
    scores, leverage = (
        np.zeros((owners.max() + 1, width)),
        np.zeros((owners.max() + 1, width, width)),
    )
    np.add.at(scores, owners, np.repeat(errors[:, None] * basis, 2, axis=0))
    np.add.at(leverage, owners, np.repeat(basis[:, :, None] * basis[:, None], 2, axis=0))
    # Leaving out a protein that is in every pair leaves no row to fit, so it gets no weight.
    values, axes = np.linalg.eigh(np.eye(width) - leverage)
    weights = np.divide(1, values, out=np.zeros_like(values), where=values > 1e-8)
    back = np.linalg.inv(triangle).T
    moves = np.square(np.einsum("pik,pk,pjk,pj->pi", axes, weights, axes, scores) @ back)
    # A pair is left out with each of its proteins, and must count once.
    variance = moves.sum(axis=0) - np.square(errors[:, None] * basis @ back).sum(axis=0)
    # A few proteins that decide the result are little evidence, however many their pairs.
    return variance, np.maximum(moves.sum(axis=0) ** 2 / ((moves**2).sum(axis=0) + 1e-300), 1)
