"""Keeping work that grows with the square of the protein count within bounds."""

from collections.abc import Iterator

import numpy as np

from napari_plast.arrays import Indices

_BLOCK_ROWS = 512


def sample_rows(count: int, limit: int, seed: int = 0) -> Indices:
    """Give all row numbers, or a repeatable random sample of ``limit`` of them, in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:limit])


def describe_sample(what: str, count: int, limit: int) -> tuple[str, ...]:
    """Give a note for the user if `sample_rows` left rows out."""
    if count <= limit:
        return ()
    return (
        f"{what} from a random {limit:,} of the {count:,} proteins; "
        "the others were then placed among them.",
    )


def split_rows(count: int, rows: int = _BLOCK_ROWS) -> Iterator[slice]:
    """Give blocks of rows small enough to compare with every protein at once."""
    return (slice(start, start + rows) for start in range(0, count, rows))
