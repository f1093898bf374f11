"""Scoring proteins and single cells against a catalog of compartments."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from napari_plast.arrays import Matrix
from napari_plast.profiles.search import Profiles, measure_dissimilarity
from napari_plast.settings.profiles import MapSettings


def map_compartments(
    profiles: Profiles,
    members: Mapping[str, Collection[str]],
    settings: MapSettings,
    dim: Collection[str] = (),
    only: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Score proteins against every compartment."""
    names = np.array(profiles.proteins if only is None else only, object)
    rows = np.array([profiles.index(name) for name in names], int)
    table = _score(profiles, members, profiles.vectors[rows], rows, settings)
    table.insert(0, "protein", names[table.pop("row")])
    table["assigned"] &= ~table["protein"].isin(list(dim))
    return table


def score_vectors(
    profiles: Profiles,
    members: Mapping[str, Collection[str]],
    vectors: Matrix,
    settings: MapSettings,
    leave_out: str | None = None,
    dim: Collection[str] = (),
) -> pd.DataFrame:
    """Score single cells or new images against every compartment."""
    own = np.full(len(vectors), -1 if leave_out is None else profiles.index(leave_out))
    return _score(profiles, members, vectors, own, settings)


def _score(profiles, members, vectors, own, settings):  # type: ignore[no-untyped-def]
    names = sorted(members)
    inside = np.array(
        [[p in set_ for p in profiles.proteins] for set_ in map(set, map(members.get, names))],
        float,
    ).T
    distance = measure_dissimilarity(vectors, profiles.vectors)
    others = np.arange(len(profiles)) != own[:, None]
    ranks = np.where(others, distance, 3).argsort(axis=1).argsort(axis=1) + 0.5
    sizes = np.maximum(others @ inside, 1)
    total = (-np.log(ranks / len(profiles)) * others) @ inside
    p = np.clip(special.gammaincc(sizes, total), 1e-300, 1 - 1e-12)
    adjusted = np.minimum(p * len(names), 1).ravel()
    table = pd.DataFrame(
        {
            "row": np.repeat(np.arange(len(vectors)), len(names)),
            "compartment": np.tile(names, len(vectors)),
            "dissimilarity": ((distance * others) @ inside / sizes).ravel(),
            "z": special.ndtri(p).ravel(),
            "p_adjusted": adjusted,
            "assigned": adjusted <= settings.threshold,
        }
    )
    table.attrs["notes"] = ()
    return table
