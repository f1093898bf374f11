"""The paper's z-score: a compartment's mean dissimilarity, against the other compartments'."""

import numpy as np

from napari_plast.arrays import Matrix

FEWEST_FOR_A_NULL = 10
_GRID = 256


def standardise_as_paper(dissimilarity: Matrix) -> Matrix:
    """Give z for each row's compartments. The null's mean is their rightmost mode."""
    z = np.zeros(dissimilarity.shape)
    for row, scores in zip(z, dissimilarity, strict=True):
        known = np.isfinite(scores)
        if known.sum() < 3:
            continue
        scores = scores[known]
        mode = _find_rightmost_mode(scores)
        above = scores[scores > mode] - mode
        # Among few scores the mode may be the highest, which would leave no spread at all.
        spread = (
            scores.std()
            if len(scores) < FEWEST_FOR_A_NULL or not above.size
            else np.sqrt(np.mean(above**2))
        )
        row[known] = (scores - mode) / max(spread, 1e-6)
    return z


def _find_rightmost_mode(scores: Matrix) -> float:
    trimmed = np.sort(scores)[len(scores) // 20 : len(scores) - len(scores) // 20]
    lower, upper = np.quantile(trimmed, [0.25, 0.75])
    spread = trimmed.std(ddof=1)
    # R's default bandwidth.
    bandwidth = 0.9 * (min(spread, (upper - lower) / 1.34) or spread or 1) * len(trimmed) ** -0.2
    grid = np.linspace(trimmed[0] - 3 * bandwidth, trimmed[-1] + 3 * bandwidth, _GRID)
    density = np.exp(-0.5 * ((grid[:, None] - trimmed) / bandwidth) ** 2).sum(axis=1)
    return float(grid[np.flatnonzero(np.diff(density) > 0).max(initial=-1) + 1])
