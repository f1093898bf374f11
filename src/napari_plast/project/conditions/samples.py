"""A project's samples as comparisons need them: how they were imaged, and which cells they lost."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_plast.analysis import differences
from napari_plast.analysis.differences import MARKER, take_marker
from napari_plast.analysis.doubts import Doubt
from napari_plast.arrays import Matrix
from napari_plast.errors import PlastError, Remedy
from napari_plast.imaging.acquisition import Footing
from napari_plast.imaging.cells import MOST_SATURATED, Reason
from napari_plast.imaging.degradation import Degradation
from napari_plast.model import Role, Sample, is_marker
from napari_plast.project.conditions.dropped_cells import HARMLESS
from napari_plast.project.conditions.matching import Respect, Side
from napari_plast.project.conditions.remeasuring import Remeasurer
from napari_plast.project.pixel_sizes import read_pixel_sizes
from napari_plast.project.recipe import Recipe
from napari_plast.project.view import ProjectView

MOST_FIELDS = 600
"""In a comparison of more fields, only the samples that would make a claim are matched."""

CLEAR_PEAK = 3.0
"""In SDs of the background, where noise alone peaks at about 1. A cell below it hardly shows."""

_FEWEST_LOST, _SOME_SATURATED = 3, 0.1
# How far one sample's share of dropped cells must exceed the other's, in all and in its errors.
_UNEVEN_SHARE, _UNEVEN_ERRORS = 0.15, 3.0
_MISSED = "missed"
_OF_FOOTING = [name for name in Footing.model_fields if name != "markers"]


@dataclass(frozen=True, eq=False)
class ImagedSample:
    """A sample's compared cells and their fields.

    Attributes
    ----------
    dropped, kept
        How many of its cells each rule dropped or got no outline, and how many passed.
    barely_seen
        The share of its compared cells that hardly show, if they were outlined in the signal;
        None if they were outlined otherwise.
    is_odd_size
        Whether its cells were found in the signal at quite another size than its condition's.
    projections
        How its stacks were flattened: ``max``, ``mean``, or empty for a plane.
    """

    side: Side
    dropped: Mapping[str, int]
    kept: int
    barely_seen: float | None
    is_odd_size: bool
    projections: frozenset[str]

    def of_marker(self) -> "ImagedSample":
        """Give it with its marker's imaging in place of the signal's."""
        return replace(self, side=replace(self.side, fields=take_marker(self.side.fields)))


class Shared(NamedTuple):
    """What the proteins of two conditions show together; see `differences.find_shared_...`."""

    defocus: float = 0.0
    contrast: str = ""


class ImagedSamples:
    """What a project stored of the imaging of all its samples."""

    def __init__(self, project: ProjectView) -> None:
        self._store, self._recipe = project.store, project.store.require_recipe()
        records = self._store.results.take_first_frames(self._store.read_records())
        self._records = {record.id: record for record in records}
        self._acquisitions = self._store.results.read_acquisitions(self._records.values())
        self._sizes = read_pixel_sizes(self._store, self._records.values())
        self._remeasurer = Remeasurer(self._store)
        self._shared: dict[tuple[object, ...], Shared] = {}
        self._names: dict[Sample, list[str]] = defaultdict(list)
        for name in self._acquisitions:
            self._names[self._records[name].sample].append(name)

    @cached_property
    def respects(self) -> set[Respect]:
        """What one plane's features follow. Outlines that are a guess show no size or shape."""
        usual = {Respect.SCALE, Respect.FOCUS, Respect.NOISE, Respect.CROWDING, Respect.ALIGNMENT}
        usual |= {Respect.NUCLEUS_CLIPPING, Respect.MEDIUM}
        if any(map(self._find_projection, self._acquisitions)):
            usual.add(Respect.DEPTH)
        of_outlines = {Respect.SIZE, Respect.SHAPE, Respect.OUTLINES}
        return usual | of_outlines if self._recipe.has_true_outlines else usual

    def describe(
        self,
        sample: Sample,
        cells: Mapping[str, NDArray[Any]],
        values: Matrix,
        columns: Sequence[str],
        derive: Callable[[Matrix], Matrix] = np.asarray,
        reads_images: bool = True,
        marker: str | None = None,
    ) -> ImagedSample:
        """Describe a sample by the cells that are compared, which have these ``values``.

        ``cells`` are columns of the table of cells, with `add_populations`. ``derive`` makes such
        values from the features in ``columns``. ``marker`` is the key of one that they measure.
        """
        unique, owner = np.unique(cells["field"], return_inverse=True)
        names, counts = unique.tolist(), np.bincount(owner)

        def average(values: Matrix) -> Matrix:
            return np.exp(np.bincount(owner, np.log(np.maximum(values, 1e-30))) / counts)

        fields = self._tabulate(names, reads_images, marker) | {
            "width": average(np.sqrt(cells["area"])),
            "brightness": average(cells["signal"]),
            "noise": np.bincount(owner, cells["noise"]) / counts,
        }
        widths = dict(zip(names, fields["width"], strict=True))

        def remeasure(name: str, how: Degradation) -> tuple[Mapping[str, float], Any, Matrix]:
            if not reads_images:
                raise PlastError("to match that, compare fewer proteins at once")
            found = self._remeasurer.measure(self._records[name], how, columns)
            sizes = {"diameter": found.diameter, "width": widths[name] * how.zoom}
            return _list_footing(found.footing, marker) | sizes, found.ids, derive(found.values)

        records = [self._records[name] for name in names]
        folders = [self._recipe.folders[number] for number in {one.folder for one in records}]
        unsure = {key for folder in folders for key in folder.calibration.unsure_shifts}
        side = Side(
            names,
            fields,
            [Degradation()] * len(names),
            owner,
            cells["cell"],
            values,
            remeasure,
            self._recipe.seeks_in_signal,
            frozenset((self._store.folder.path, r.folder, r.plate, r.condition) for r in records),
            frozenset(key for key in unsure if key == marker or not is_marker(key)),
        )
        status = [self._status[name] for name in self._names[sample]]
        is_faint = cells["peak"] < CLEAR_PEAK * cells["noise"]
        return ImagedSample(
            side,
            dropped=sum((lost for _, lost in status), Counter()),
            kept=sum(kept for kept, _ in status),
            barely_seen=float(is_faint.mean()) if outlines_signal(self._recipe) else None,
            is_odd_size=self._recipe.seeks_in_signal
            and differences.is_other_size(side.diameter, self._usual_diameters[sample.condition]),
            projections=frozenset(map(self._find_projection, names)),
        )

    def find_shared(self, before: str, other: "ImagedSamples", after: str) -> Shared:
        """Compare the imaging of all proteins, from a condition here to one of ``other``."""
        if (key := (before, other, after)) not in self._shared:
            pairs = [
                (self._tabulate(names), other._tabulate(other._names[Sample(protein, after)]))
                for (protein, condition), names in self._names.items()
                if condition == before and Sample(protein, after) in other._names
            ]
            self._shared[key] = Shared(
                differences.find_shared_defocus(pairs), differences.find_shared_contrast(pairs)
            )
        return self._shared[key]

    @cached_property
    def _usual_diameters(self) -> dict[str, float]:
        found = defaultdict(list)
        for name, taken in self._acquisitions.items():
            found[self._records[name].condition].append(taken.diameter)
        return {condition: differences.find_middle(own) for condition, own in found.items()}

    @cached_property
    def _status(self) -> dict[str, tuple[int, Counter[str]]]:
        status = self._store.read_status()[["field", "cells", "dropped", "missed"]]
        return {
            name: (kept, Counter({**dropped, _MISSED: missed}))
            for name, kept, dropped, missed in status.to_numpy()
        }

    def _tabulate(
        self, names: Iterable[str], reads_images: bool = False, marker: str | None = None
    ) -> dict[str, Matrix]:
        rows = []
        for name in names:
            taken, size, record = (
                self._acquisitions[name],
                self._sizes.get(name),
                self._records[name],
            )
            footing = taken.footing
            # An earlier release did not record the footing, so the images are asked.
            if footing is None and reads_images:
                with suppress(PlastError):
                    footing = self._remeasurer.measure(record, Degradation(), ()).footing
            row = _list_footing(footing or Footing(), marker) | {
                "diameter": taken.diameter,
                "pixel_size": size.microns if size else math.nan,
                "is_stack": Role.SIGNAL in taken.planes,
                "is_shifted": bool(taken.shifts),
                "has_mask": Role.MASK in dict(record.stamps),
            }
            if marker:
                row[MARKER + "noise"] = taken.marker_noise.get(marker, math.nan)
                row[MARKER + "brightness"] = row[MARKER + "level"]
                row[MARKER + "is_stack"] = marker in taken.planes
            rows.append(row)
        return {column: np.array([row[column] for row in rows], float) for column in rows[0]}

    def _find_projection(self, name: str) -> str:
        z = self._recipe.get_read(self._records[name].folder).z
        return z if z in ("max", "mean") and Role.SIGNAL in self._acquisitions[name].planes else ""


def _list_footing(footing: Footing, marker: str | None) -> dict[str, float]:
    """Give a field's footing as its row of `Fields`."""
    parts = {"": footing} | ({MARKER: footing.markers.get(marker, Footing())} if marker else {})
    return {
        prefix + name: math.nan if (value := getattr(part, name)) is None else value
        for prefix, part in parts.items()
        for name in _OF_FOOTING
    }


def outlines_signal(recipe: Recipe) -> bool:
    """Tell whether the outlines come from the signal, so that a dark cell has none."""
    is_chosen = recipe.settings.segmentation.segmenter == "signal"
    return recipe.seeks_in_signal or (is_chosen and not recipe.has_true_outlines)


def doubt_losses(
    first: ImagedSample, second: ImagedSample, whose: Sequence[str], of_signal: bool = True
) -> list[Doubt]:
    """The cells that were dropped or missed may be the very ones that responded."""
    doubts = []
    for reason in sorted({*first.dropped, *second.dropped}.difference(HARMLESS)):
        lost = [one.dropped.get(reason, 0) for one in (first, second)]
        judged = [number + one.kept for number, one in zip(lost, (first, second), strict=True)]
        shares = [number / total for number, total in zip(lost, judged, strict=True)]
        at, pooled = int(shares[1] > shares[0]), sum(lost) / sum(judged)
        share, excess = shares[at], abs(shares[1] - shares[0])
        error = math.sqrt(pooled * (1 - pooled) * sum(1 / total for total in judged))
        fate = "have no outline" if reason == _MISSED else f"were dropped as '{reason}'"
        cause = f"{share:.0%} of {whose[at]} {fate}"
        if lost[at] < _FEWEST_LOST:
            continue
        if reason == Reason.SATURATED and of_signal:
            if share >= _SOME_SATURATED:
                doubts.append(Doubt.of_loss(cause, 1 if share >= MOST_SATURATED else share))
        elif excess >= max(_UNEVEN_SHARE, _UNEVEN_ERRORS * error):
            doubts.append(Doubt.of_loss(cause, excess))
    return doubts


def doubt_unseen(first: ImagedSample, second: ImagedSample) -> list[Doubt]:
    """Cells that are outlined in the signal are found only if they show, as bright ones do.

    For each cell that barely shows, one more is taken to have gone unseen. Two samples that lose
    as many are not biased against each other.
    """
    shares = [(one.barely_seen or 0) / (1 + (one.barely_seen or 0)) for one in (first, second)]
    if (excess := abs(shares[1] - shares[0])) < _UNEVEN_SHARE:
        return []
    return [Doubt.of_loss("one is so faint that its dimmest cells are not found", excess)]


def doubt_values(first: ImagedSample, second: ImagedSample, shared: str = "") -> list[Doubt]:
    """Nothing that is measured in the signal can be compared if only one's pixels were altered.

    ``shared`` is `Shared.contrast`, where they are one protein in two conditions.
    """
    if first.projections != second.projections:
        return [Doubt.barring("their stacks were projected differently")]
    if (first.is_odd_size or second.is_odd_size) and is_scale_unlike(first, second):
        # A whole condition may be binned. In one sample, it is likelier that clumps or organelles
        # were taken for its cells.
        return [Doubt.barring(f"one's cells were found at an odd size; give {Remedy.DIAMETER}")]
    altered = differences.find_altered_contrast(first.side.fields, second.side.fields) or shared
    return [Doubt.barring(altered)] if altered else []


def doubt_brightness(first: ImagedSample, second: ImagedSample) -> list[Doubt]:
    """A camera's counts depend on its pixels, its exposure and the units of the file."""
    fields = first.side.fields, second.side.fields
    if is_scale_unlike(first, second):
        return [Doubt.barring("their pixels differ in size")]
    if any(map(differences.find_clipping, fields)):
        return [Doubt.barring("the channel is saturated")]
    if any(first.projections) and differences.find_common_depth(*fields):
        return [Doubt.barring("their projections cover different depths")]
    reach, doubts = differences.compare_exposures(*fields), doubt_unseen(first, second)
    if math.isinf(reach):
        return [Doubt.barring("the files' scales differ, in number type, gain or exposure")]
    if reach:
        doubts.append(Doubt("the background's noise shows another exposure or gain", reach))
    if first.barely_seen is not None and (ratio := differences.compare_widths(*fields)) != 1:
        # The same light gives a lower mean in a wider outline.
        shift = 2 * abs(math.log(ratio))
        doubts.append(Doubt("the outlines follow the signal and differ in size", shift))
    return doubts


def is_scale_unlike(first: ImagedSample, second: ImagedSample) -> bool:
    """Tell whether any of their fields have pixels of another size, or seem to."""
    zooms = differences.find_zooms(first.side.fields, second.side.fields)
    return any((one < 1).any() for one in zooms)
