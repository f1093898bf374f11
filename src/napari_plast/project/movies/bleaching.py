"""Keeping the bleaching of a movie, and changes in its saturation, out of its traces."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Measure
from napari_plast.analysis.frames import find_clipped
from napari_plast.analysis.references import UNTREATED
from napari_plast.analysis.traces import measure_fading, measure_light
from napari_plast.errors import PlastError
from napari_plast.imaging.acquisition import FieldAcquisition, Footing
from napari_plast.imaging.degradation import Degradation, Noise
from napari_plast.model import Role
from napari_plast.phrases import count, list_some
from napari_plast.project.conditions.comparing import find_derivation
from napari_plast.project.conditions.remeasuring import Remeasurer
from napari_plast.project.movies.following import Movie, open_movies
from napari_plast.project.view import ProjectView

# Cells that keep this share of their light have not faded enough to matter.
_UNFADED = 0.9
# Matching to a frame with less of its light than this would drown all the others in noise.
_LEAST_LEFT = 0.5
# The estimate of the noise wavers from frame to frame, so only a change by this factor counts.
_OTHER_NOISE = 1.15
# A frame's saturation is known only from a few cells, so all are clipped a little beyond the worst.
_BEYOND_WORST = 1.2


def correct_brightness(
    project: ProjectView,
    cells: pd.DataFrame,
    read_cells: Callable[[Mapping[str, Movie]], pd.DataFrame],
) -> tuple[pd.DataFrame, list[str]]:
    """Give the cells with the ``value`` that they would have had unbleached, and a note.

    A protein's bleaching is found where it is untreated, so that what a treatment does to its
    amount is not taken away. If no name says so, it is found where the protein fades least: a wild
    type may be the very strain that degrades it. ``read_cells`` gives the table for any movies.
    """
    proteins, kept, sources = set(cells["protein"]), {}, set()
    filmed = open_movies(project.store, project.in_condition(None).list_samples(*proteins))
    for protein in proteins:
        own = {movie.sample for movie in filmed.values() if movie.sample.protein == protein}
        # Each is the share of its light that a cell keeps from one frame to the next.
        shares = {
            sample.condition: measure_fading(
                read_cells({name: one for name, one in filmed.items() if one.sample == sample})
            )
            for sample in sorted([one for one in own if UNTREATED.search(one.condition)] or own)
        }
        source = max(shares, key=shares.__getitem__)
        kept[protein] = shares[source]
        sources.add((source or "the unnamed condition") if len(own) > 1 else "")
    rates = " to ".join(dict.fromkeys(f"{1 - rate(kept.values()):.1%}" for rate in (max, min)))
    whose = (
        "these same cells, so a steady loss of the protein is taken away too"
        if "" in sources
        else ", ".join(sorted(sources))
    )
    values = cells["value"] / cells["protein"].map(kept) ** cells["exposure"]
    note = f"Brightness is corrected for bleaching of {rates} a frame, as found in {whose}."
    return cells.assign(value=values), [note]


def plan_clipping(frames: pd.DataFrame) -> Degradation:
    """Plan to saturate all frames alike, if that changes along any movie; see `find_clipped`."""
    movies = (own for _, own in frames[frames["fault"] == ""].groupby("position"))
    if not (changing := [own for own in movies if find_clipped(own).any()]):
        return Degradation()
    worst = pd.concat(changing).filter(like="_clipped").max()
    shares: dict[Any, Any] = (_BEYOND_WORST * worst).round(3).to_dict()
    return Degradation(**shares)


def match_frames(
    project: ProjectView,
    measure: Measure,
    cells: pd.DataFrame,
    lit: Mapping[str, pd.DataFrame],
    clipping: Degradation,
) -> tuple[pd.DataFrame, list[str]]:
    """Measure all frames as faded as the dimmest, with this ``clipping``, and give notes on that.

    Fewer spots are found as a cell fades, and more as it brightens, although it keeps them all. So
    a trace would fall or rise by itself. The cells of frames that have faded too far are left out.
    ``lit`` has the cells' brightness in each channel whose fading counts.
    """
    store = project.store
    records = {record.id: record for record in store.read_records()}
    taken = store.results.read_acquisitions([records[name] for name in set(cells["field"])])
    cells, excess, notes = _compare_light(measure, cells, lit, taken) if lit else (cells, {}, [])
    if not excess and clipping == Degradation():
        return cells, notes
    values = cells["value"].to_numpy(float, copy=True)
    remeasurer, (columns, derive) = Remeasurer(store), find_derivation(project, measure)
    for name, own in cells.groupby("field"):
        record, footing = records[name], taken[name].footing or Footing()
        how = _plan_noise(clipping, footing, excess.get((record.position, record.frame), {}))
        if how != Degradation():
            try:
                found = remeasurer.measure(record, how, columns)
            except PlastError as error:
                does = "bleaches" if excess else "saturates"
                raise PlastError(f"{record.position} {does}, and {error}.") from error
            by_cell = pd.Series(derive(found.values)[:, 0], found.ids)
            values[own.index] = by_cell.reindex(own["cell"])
    if clipping != Degradation():
        notes.append(
            f"The {'marker' if clipping.marker_clipped else 'nucleus channel'} saturates more in "
            "some frames than in others, so all were measured with it as saturated as the worst."
        )
    return cells.assign(value=values), notes


def _compare_light(
    measure: Measure,
    cells: pd.DataFrame,
    lit: Mapping[str, pd.DataFrame],
    taken: Mapping[str, FieldAcquisition],
) -> tuple[pd.DataFrame, dict[Any, Any], list[str]]:
    """Give the cells that are lit enough, each frame's light over the dimmest's, and notes."""
    light = pd.DataFrame(
        {key: measure_light(_divide_by_noise(own, key, taken)) for key, own in lit.items()}
    ).fillna(1)
    is_lost, notes = light.min(axis=1) < _LEAST_LEFT, []
    if is_lost.any():
        notes.append(
            f"{measure.name} has no value in {count(is_lost.sum(), 'frame')} of "
            f"{list_some(light.index[is_lost].unique('position').tolist())}, where the cells have "
            "lost over half of their light beside the noise, which would hide spots and patterns."
        )
        light = light[~is_lost]
        cells = cells.merge(light.index.to_frame(index=False))
    least, most = light.min(), light.max()
    if (least / most).min() >= _UNFADED:
        return cells, {}, notes
    notes.append(
        f"The cells have from {least.min():.0%} to {most.max():.0%} of their first light, so all "
        "frames were measured with as much noise, beside the signal, as the dimmest."
    )
    # The ratios are rounded, so that cached measurements are found again.
    return cells, ((light / least).mul(20).round() / 20).to_dict("index"), notes


def _divide_by_noise(
    cells: pd.DataFrame, key: str, taken: Mapping[str, FieldAcquisition]
) -> pd.DataFrame:
    """A medium that begins to glow hides spots just as fading does."""
    noise = {name: one.marker_noise.get(key, one.background_noise) for name, one in taken.items()}
    own = cells["field"].map(lambda name: noise[name] or 1).astype(float)
    fold = own / own.groupby(cells["position"]).transform("median")
    fold = fold.mask(fold.between(1 / _OTHER_NOISE, _OTHER_NOISE), 1)
    return cells.assign(value=cells["value"] / fold)


def _plan_noise(how: Degradation, footing: Footing, excess: Mapping[str, float]) -> Degradation:
    """Plan the noise to add to a frame whose channels are ``excess`` times the dimmest frame's."""
    how = replace(how, added=_find_missing_noise(footing, excess.get(Role.SIGNAL, 1)))
    for key in excess.keys() & footing.markers.keys():
        how = replace(how, marker_added=_find_missing_noise(footing.markers[key], excess[key]))
    return how


def _find_missing_noise(footing: Footing, times: float) -> Noise:
    """Give the noise that makes a channel look so many times dimmer.

    The medium's noise stays as the cells fade, so beside the signal its variance grows by the
    square. The variance of the cells' own photons falls with their light, so it grows linearly.
    """
    medium, cell = np.square([footing.medium_noise or 0, footing.cell_noise or 0]).tolist()
    slope = max(cell - medium, 0) / footing.level if footing.level and footing.level > 0 else 0
    return medium * (times**2 - 1), slope * (times - 1)
