"""What each measure follows in the imaging, and so what is matched before it is compared."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Match, Measure
from napari_plast.analysis.differences import compare_exposures, compare_smoothing
from napari_plast.analysis.doubts import Doubt, find_bar
from napari_plast.arrays import Matrix
from napari_plast.features.columns import BRIGHTNESS, SHAPE
from napari_plast.model import Sample, name_marker
from napari_plast.project.conditions import mixtures, samples
from napari_plast.project.conditions.matching import Respect, has_only_stacks, match_sides
from napari_plast.project.conditions.samples import ImagedSample, ImagedSamples, Shared
from napari_plast.project.markers.footing import doubt_marker
from napari_plast.project.markers.measures import find_marker_measure
from napari_plast.project.view import ProjectView

_WHOSE = ("its reference's cells", "its cells")
_RATIOS = ("nuclear_ratio", "periphery_ratio", "bud_ratio")
_OF_OUTLINES = ("area", "area_um2", *SHAPE)
# Among several markers, these names go on with the marker's.
_OF_MARKER_ALONE = ("marker_brightness", "marker_area", "marker_spots")
_NET_OF_NOISE = ("colocalization", "marker_enrichment")
_OTHER_BRIGHTNESS = 1.3


def is_of_signal(name: str) -> bool:
    """Tell whether a measure reads the tagged protein, and not only the outline or a marker."""
    return name not in _OF_OUTLINES and not name.startswith(_OF_MARKER_ALONE)


def is_lost_in_noise(name: str) -> bool:
    """Tell whether a measure changes as the signal fades, although the pattern stays."""
    is_corrected = name in (*_RATIOS, "brightness") or name.startswith(_NET_OF_NOISE)
    return is_of_signal(name) and not is_corrected


def is_parted_by_nuclei(name: str) -> bool:
    """Tell whether a measure that reads no marker follows how wide the nuclei are outlined."""
    return is_of_signal(name) and name != "brightness" and "spot" not in name


class MeasureMatcher:
    """Puts pairs of a project's samples on an equal footing for one measure.

    Parameters
    ----------
    cells
        Those that are compared, with `add_populations` and their ``value``.
    columns, derive
        The features that the measure is made from, and how.
    faint
        The samples whose signal is near the noise.
    matched
        The only samples whose images may be read, if not all.
    """

    def __init__(
        self,
        project: ProjectView,
        cells: pd.DataFrame,
        measure: Measure,
        columns: Sequence[str],
        derive: Callable[[Matrix], Matrix],
        faint: Collection[Sample],
        matched: Collection[Sample] | None,
    ) -> None:
        self._imaged, self._measure = ImagedSamples(project), measure
        self._store = project.store
        self._marked = find_marker_measure(project.store.require_recipe(), measure.name)
        leaks = project.store.require_recipe().settings.markers.get_leaks
        self._is_unmixed = self._marked is not None and any(leaks(name_marker(self._marked[0])))
        self._columns, self._derive, self._faint, self._matched = columns, derive, faint, matched
        self._rows: Mapping[Any, Any] = cells.groupby(["protein", "condition"]).indices
        self._cells = {str(name): column.to_numpy() for name, column in cells.items()}

    def match(self, sample: Sample, reference: Sample) -> Match:
        """See `napari_plast.analysis.comparison.compare_samples`."""
        name, pair = self._measure.name, (reference, sample)
        reads_images = self._matched is None or sample in self._matched
        first, second = (self._describe(one, reads_images) for one in pair)
        shared = Shared()
        if sample.protein == reference.protein:
            shared = self._imaged.find_shared(reference.condition, self._imaged, sample.condition)
        doubts = samples.doubt_losses(first, second, _WHOSE, is_of_signal(name))
        if is_of_signal(name):
            doubts += samples.doubt_values(first, second, shared.contrast)
        cells = [self._take_cells(one) for one in pair]
        if name in ("brightness", BRIGHTNESS):
            doubts += mixtures.doubt_median(cells, _WHOSE)
            return Match(doubts=(*doubts, *samples.doubt_brightness(first, second)))
        if is_of_signal(name) and name != "expressing":
            doubts += mixtures.doubt_glow(
                cells, [first.side.values, second.side.values], self._scale
            )
        if self._marked:
            markers = first.of_marker(), second.of_marker()
            doubts += samples.doubt_values(*markers)
            if self._marked[1] == "marker_brightness":
                return Match(doubts=(*doubts, *samples.doubt_brightness(*markers)))
            if self._is_unmixed and any(
                compare_exposures(one.side.fields, other.side.fields)
                for one, other in ((first, second), markers)
            ):
                cause = "their exposures differ, and the bleed-through was measured at only one"
                doubts.append(Doubt.barring(cause))
            doubts += doubt_marker(self._store, *self._marked, pair, self._measure.kind == "amount")
        if "spot" in name:
            doubts += _doubt_spots(*((first, second) if is_of_signal(name) else markers))
        if name == "expressing" and any(one in self._faint for one in pair):
            # Which of a faint sample's cells stand out from the noise depends on the camera.
            unlike = samples.doubt_brightness(first, second)
            doubts += [Doubt.barring(one.cause) for one in unlike]
        if name == "area" and samples.is_scale_unlike(first, second):
            doubts.append(
                Doubt.barring("they seem to differ in magnification, and no pixel size is entered")
            )
        if not self._columns or find_bar(doubts):
            return Match(doubts=tuple(doubts))

        respects = self._choose_respects(has_only_stacks([first.side, second.side]))
        # Ratios and spots are of the cells as they are. Other features mean little across sizes.
        shrinks = name not in _RATIOS and "spot" not in name
        sides = [first.side, second.side]
        found = match_sides(
            sides,
            respects,
            shared.defocus,
            self._scale,
            shrinks,
            not is_of_signal(name),
            "spot" in name,
        )
        values = {
            one: pd.Series(side.values[:, 0], self._rows[one])
            for one, side in zip(pair, found.sides, strict=True)
            if side.is_degraded
        }
        if name in _RATIOS:
            doubts += self._doubt_faintness(*pair)
        return Match(values, tuple(found.matched), (*doubts, *found.doubts))

    def _choose_respects(self, are_stacks: bool) -> set[Respect]:
        name, usual = self._measure.name, set(self._imaged.respects)
        if name in SHAPE:
            return {Respect.SCALE}
        if name in _RATIOS:
            # Their means are corrected for the noise, but not the choice among a stack's planes.
            return usual if are_stacks else usual - {Respect.NOISE}
        if self._marked or "spot" in name:
            # These are measured in the whole cell, wherever its nucleus lies.
            usual.remove(Respect.NUCLEUS_CLIPPING)
        if self._marked:
            usual |= {Respect.MARKER_NOISE, Respect.MARKER_FOCUS, Respect.MARKER_CLIPPING}
            if not is_of_signal(name):
                usual -= {Respect.NOISE, Respect.MEDIUM}
            if self._marked[1] in _NET_OF_NOISE:
                # These set one part of a cell against another, whatever its size and shape.
                return usual - {Respect.SIZE, Respect.SHAPE}
        if "spot" in name:
            # Spots are sought in all planes. Stretching would leave none round.
            return usual - {Respect.SHAPE} | {Respect.DEPTH}
        return usual

    def _take_cells(self, sample: Sample) -> mixtures.Cells:
        return {name: column[self._rows[sample]] for name, column in self._cells.items()}

    def _describe(self, sample: Sample, reads_images: bool) -> ImagedSample:
        cells = self._take_cells(sample)
        values = cells["value"].astype(float)[:, None]
        marker = self._marked[0] if self._marked else None
        return self._imaged.describe(
            sample, cells, values, self._columns, self._derive, reads_images, marker
        )

    def _scale(self, values: Matrix) -> Matrix:
        if self._measure.kind != "amount":
            return values
        return np.log(np.where(values > 0, values, np.nan))

    def _doubt_faintness(self, *pair: Sample) -> list[Doubt]:
        """A cell's own glow draws a faint protein's ratios towards its own.

        How far shows in how the ratio follows the brightness among the fainter sample's cells.
        """
        levels = [np.log(np.maximum(self._cells["signal"][self._rows[one]], 1e-30)) for one in pair]
        change = float(np.median(levels[1]) - np.median(levels[0]))
        fainter = pair[at := int(change < 0)]
        if fainter not in self._faint or abs(change) < np.log(_OTHER_BRIGHTNESS):
            return []
        values = self._scale(self._cells["value"][self._rows[fainter]].astype(float))
        x, y = (one[np.isfinite(values)] for one in (levels[at], values))
        slope = (x - x.mean()) @ y / (len(x) * x.var() or 1)
        return [Doubt("one is so faint that autofluorescence counts", abs(slope * change))]


def _doubt_spots(first: ImagedSample, second: ImagedSample) -> list[Doubt]:
    doubts = samples.doubt_unseen(first, second)
    if compare_smoothing(first.side.fields, second.side.fields) != 1:
        # Faint spots are told from the noise by its grain, which a filter changes.
        doubts.append(Doubt("one was smoothed or compressed", spreads=1))
    return doubts
