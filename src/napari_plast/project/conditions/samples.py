"""A project's samples as comparisons need them: how they were imaged, and which cells they lost."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from napari_plast.analysis import differences
from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.populations import find_dark_cells
from napari_plast.analysis.replicates import name_replicates
from napari_plast.analysis.teaching.checks import are_backgrounds_alike
from napari_plast.arrays import Mask, Matrix
from napari_plast.errors import PlastError
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.acquisition import Footing
from napari_plast.imaging.cells import MOST_SATURATED, Reason
from napari_plast.imaging.degradation import Degradation
from napari_plast.model import Role, Sample
from napari_plast.project.conditions.matching import Respect, Side
from napari_plast.project.conditions.remeasuring import Remeasurer
from napari_plast.project.pixel_sizes import read_pixel_sizes
from napari_plast.project.view import ProjectView

MOST_FIELDS = 600
"""In a comparison of more fields, only the samples that would make a claim are matched."""

_FEWEST_LOST, _SOME_SATURATED = 3, 0.1
# How far one sample's share of dropped cells must exceed the other's, in all and in its errors.
_UNEVEN_SHARE, _UNEVEN_ERRORS = 0.15, 3.0
# Where a cell lies says nothing of it, and users know what they excluded.
_HARMLESS = (Reason.EDGE, Reason.USER)
_COLUMNS = (*Footing.model_fields, "diameter", "pixel_size", "is_stack", "has_mask", "is_shifted")


@dataclass(frozen=True, eq=False)
class ImagedSample:
    """A sample's compared cells and their fields.

    Attributes
    ----------
    dropped, kept
        How many of its cells each rule dropped, and how many passed.
    projections
        How its stacks were flattened: ``max``, ``mean``, or empty for a plane.
    """

    side: Side
    dropped: Mapping[str, int]
    kept: int
    projections: frozenset[str]


class ImagedSamples:
    """What a project stored of the imaging of all its samples."""

    def __init__(self, project: ProjectView) -> None:
        self._store, self._recipe = project.store, project.store.require_recipe()
        records = self._store.results.take_first_frames(self._store.read_records())
        self._records = {record.id: record for record in records}
        self._acquisitions = self._store.results.read_acquisitions(self._records.values())
        self._sizes = read_pixel_sizes(self._store, self._records.values())
        self._remeasurer = Remeasurer(self._store)
        self._shared: dict[tuple[object, ...], float] = {}
        self._names: dict[Sample, list[str]] = defaultdict(list)
        for name in self._acquisitions:
            self._names[self._records[name].sample].append(name)

    @property
    def respects(self) -> set[Respect]:
        """What one plane's features follow. Outlines that are a guess show no size or shape."""
        guessed = (
            ()
            if self._recipe.has_true_outlines
            else (Respect.SIZE, Respect.SHAPE, Respect.OUTLINES)
        )
        return set(Respect).difference(guessed, [Respect.DEPTH])

    def describe(
        self,
        sample: Sample,
        cells: Mapping[str, NDArray[Any]],
        values: Matrix,
        columns: Sequence[str],
        derive: Callable[[Matrix], Matrix] = np.asarray,
        reads_images: bool = True,
    ) -> ImagedSample:
        """Describe a sample by the cells that are compared, which have these ``values``.

        ``cells`` are columns of the table of cells, with `add_populations`. ``derive`` makes such
        values from the features in ``columns``.
        """
        unique, owner = np.unique(cells["field"], return_inverse=True)
        names, counts = unique.tolist(), np.bincount(owner)

        def average(values: Matrix) -> Matrix:
            return np.exp(np.bincount(owner, np.log(np.maximum(values, 1e-30))) / counts)

        fields = self._tabulate(names, reads_images) | {
            "width": average(np.sqrt(cells["area"])),
            "brightness": average(cells["signal"]),
            "noise": np.bincount(owner, cells["noise"]) / counts,
        }
        widths = dict(zip(names, fields["width"], strict=True))

        def remeasure(name: str, how: Degradation) -> tuple[Mapping[str, float], Any, Matrix]:
            if not reads_images:
                raise PlastError("to match that, compare fewer proteins at once")
            about, ids, rows = self._remeasurer.measure(self._records[name], how, columns)
            return {**about, "width": widths[name] * how.zoom}, ids, derive(rows)

        side = Side(
            names,
            fields,
            [Degradation()] * len(names),
            owner,
            cells["cell"],
            values,
            remeasure,
            self._recipe.seeks_in_signal,
        )
        status = [self._status[name] for name in self._names[sample]]
        dropped: Counter[str] = sum((Counter(lost) for _, lost in status), Counter())
        projections = frozenset(map(self._find_projection, names))
        return ImagedSample(side, dropped, sum(kept for kept, _ in status), projections)

    def describe_marker(self, sample: ImagedSample, column: str) -> ImagedSample:
        """Give it the noise of the marker that a column measures, in place of the signal's."""
        (key,) = next(one.markers for one in self._recipe.features.sets if column in one.columns)
        side = sample.side
        noise = np.array([self._acquisitions[n].marker_noise.get(key) for n in side.names], float)
        fields = {**side.fields, "noise": noise, "cell_noise": noise}
        return replace(sample, side=replace(side, fields=fields))

    def doubt_backgrounds(self, *pair: ImagedSample) -> list[Doubt]:
        """Give the doubt of classes that may have been learnt from the fields' backgrounds."""
        taken = [[self._acquisitions[name] for name in one.side.names] for one in pair]
        rows = ([(one.background, one.background_noise) for one in own] for own in taken)
        levels, noises = np.transpose([np.median(np.array(own, float), axis=0) for own in rows])
        if are_backgrounds_alike(levels, noises):
            return []
        return [Doubt.barring("their backgrounds differ, as did those of the classes' examples")]

    def find_shared_defocus(self, before: str, other: "ImagedSamples", after: str) -> float:
        """Give the blur that the proteins share, from a condition here to one of ``other``."""
        if (key := (before, other, after)) not in self._shared:
            self._shared[key] = differences.find_shared_defocus(
                (self._tabulate(names), other._tabulate(other._names[Sample(protein, after)]))
                for (protein, condition), names in list(self._names.items())
                if condition == before and Sample(protein, after) in other._names
            )
        return self._shared[key]

    @cached_property
    def _status(self) -> dict[str, tuple[int, dict[str, int]]]:
        status = self._store.read_status()
        return {
            name: (kept, lost)
            for name, kept, lost in status[["field", "cells", "dropped"]].to_numpy()
        }

    def _tabulate(self, names: Iterable[str], reads_images: bool = False) -> dict[str, Matrix]:
        rows = []
        for name in names:
            taken, size = self._acquisitions[name], self._sizes.get(name)
            about: dict[str, Any] = vars(taken.footing) if taken.footing else {}
            # An earlier release did not record the footing, so the images are asked.
            if taken.footing is None and reads_images:
                with suppress(PlastError):
                    about = dict(
                        self._remeasurer.measure(self._records[name], Degradation(), ())[0]
                    )
            about = about | {"diameter": taken.diameter, "pixel_size": size and size.microns}
            about["is_stack"] = Role.SIGNAL in taken.planes
            about["is_shifted"] = bool(taken.shifts)
            about["has_mask"] = Role.MASK in dict(self._records[name].stamps)
            rows.append([about.get(column) for column in _COLUMNS])
        return dict(zip(_COLUMNS, np.array(rows, float).reshape(-1, len(_COLUMNS)).T, strict=True))

    def _find_projection(self, name: str) -> str:
        z = self._recipe.get_read(self._records[name].folder).z
        return z if z in ("max", "mean") and Role.SIGNAL in self._acquisitions[name].planes else ""


def add_populations(cells: pd.DataFrame) -> pd.DataFrame:
    """Add each cell's ``signal``, which is its brightness net of noise, and whether it ``is_dark``.

    A dark cell belongs to a population that has far less signal than the rest of its sample.
    """
    noise, names = cells["noise"].to_numpy(float), name_replicates(cells).to_numpy(str)
    signal = remove_noise_floor(cells["brightness"].to_numpy(float), noise)
    is_dark: Mask = np.zeros(len(cells), bool)
    for rows in cells.groupby(["protein", "condition"]).indices.values():
        is_dark[rows] = find_dark_cells(signal[rows], noise[rows], names[rows])
    return cells.assign(signal=signal, is_dark=is_dark)


def describe_dark(share: float, whose: str = "its cells") -> str:
    """Say that a sample is of two populations."""
    return f"two populations: {share:.0%} of {whose} are dark, and are left out"


def doubt_losses(
    first: ImagedSample, second: ImagedSample, whose: Sequence[str], of_signal: bool = True
) -> list[Doubt]:
    """The cells that were dropped may be the very ones that responded."""
    doubts = []
    for reason in sorted({*first.dropped, *second.dropped}.difference(_HARMLESS)):
        lost = [one.dropped.get(reason, 0) for one in (first, second)]
        judged = [number + one.kept for number, one in zip(lost, (first, second), strict=True)]
        shares = [number / total for number, total in zip(lost, judged, strict=True)]
        at, pooled = int(shares[1] > shares[0]), sum(lost) / sum(judged)
        share, excess = shares[at], abs(shares[1] - shares[0])
        error = math.sqrt(pooled * (1 - pooled) * sum(1 / total for total in judged))
        cause = f"{share:.0%} of {whose[at]} were dropped as '{reason}'"
        if lost[at] < _FEWEST_LOST:
            continue
        if reason == Reason.SATURATED and of_signal:
            if share >= _SOME_SATURATED:
                doubts.append(Doubt.of_loss(cause, 1 if share >= MOST_SATURATED else share))
        elif excess >= max(_UNEVEN_SHARE, _UNEVEN_ERRORS * error):
            doubts.append(Doubt.of_loss(cause, excess))
    return doubts


def doubt_values(first: ImagedSample, second: ImagedSample) -> list[Doubt]:
    """Nothing that is measured in the signal can be compared if only one's values were altered."""
    if first.projections != second.projections:
        return [Doubt.barring("their stacks were projected differently")]
    altered = differences.find_altered_contrast(first.side.fields, second.side.fields)
    return [Doubt.barring(altered)] if altered else []


def doubt_brightness(first: ImagedSample, second: ImagedSample) -> list[Doubt]:
    """A camera's counts depend on its pixels, its exposure and the units of the file."""
    fields = first.side.fields, second.side.fields
    if is_scale_unlike(first, second):
        return [Doubt.barring("their pixels differ in size")]
    reach = differences.compare_exposures(*fields)
    if math.isinf(reach):
        return [Doubt.barring("the files' scales differ, in number type, gain or exposure")]
    return [Doubt("the background's noise shows another exposure or gain", reach)] if reach else []


def is_scale_unlike(first: ImagedSample, second: ImagedSample) -> bool:
    """Tell whether any of their fields have pixels of another size, or seem to."""
    zooms = differences.find_zooms(first.side.fields, second.side.fields)
    return any((one < 1).any() for one in zooms)
