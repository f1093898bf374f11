"""Whether a classifier goes by the noise of the images, found by adding noise to some."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from napari_plast.arrays import Indices, Matrix
from napari_plast.errors import PlastError
from napari_plast.imaging.degradation import Degradation
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.store.store import Store

_ENOUGH_CELLS, _MOST_CHANGED = 30, 0.25
# Added noise is rounded to steps of this factor, so that a field is seldom measured a second time.
_NOISE_STEP = 1.2

AddNoise = Callable[[str, float], pd.DataFrame]
"""Gives the features of a field's cells, by their numbers, with more noise of some SD."""


def measure_with_noise(store: Store, field: str, noise: float) -> pd.DataFrame:
    """See `AddNoise`."""
    from napari_plast.imaging.degrading import degrade_field

    view = view_field(store, field)
    assert view.outlines is not None
    assert view.cells is not None
    how = Degradation(added=(noise**2, 0))
    prepared, cells = degrade_field(view.prepared, view.outlines, view.cells, how, view.settings)
    return pd.DataFrame(replace(view, prepared=prepared, cells=cells).measure(), cells.table.kept)


def goes_by_noise(
    examples: pd.DataFrame,
    classed: pd.DataFrame,
    add_noise: AddNoise,
    predict: Callable[[Matrix], Indices],
) -> bool:
    """Tell whether cells change their class when made as noisy as the noisiest class's examples.

    The background's level is subtracted, so only its noise can mislead. Both tables have each
    cell's ``label``. Without the images, or for whole fields, nothing rules that out.
    """
    if "peak" not in examples:
        return True
    shares = (examples["noise"] / examples["peak"]).groupby(examples["label"]).median()
    changed: list[bool] = []
    for field, cells in classed[classed["label"] != shares.idxmax()].groupby("field", sort=False):
        wanted, noise = shares.max() * cells["peak"].median(), cells["noise"].median()
        if not wanted > _NOISE_STEP * noise:
            changed += [False] * len(cells)
        else:
            steps = round(np.log(wanted**2 - noise**2) / 2 / np.log(_NOISE_STEP))
            try:
                features = add_noise(str(field), _NOISE_STEP**steps).reindex(cells["cell"])
            except PlastError:
                return True
            changed += (predict(features.to_numpy()) != cells["label"]).tolist()
        if len(changed) >= _ENOUGH_CELLS:
            break
    return not changed or bool(np.mean(changed) > _MOST_CHANGED)
