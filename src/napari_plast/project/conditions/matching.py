"""Putting two samples on an equal footing: the better images are brought down to the worse."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_plast.analysis import differences
from napari_plast.analysis.differences import MARKER, Fields, find_middle, take_marker
from napari_plast.analysis.doubts import Doubt
from napari_plast.arrays import Indices, Matrix, Vector
from napari_plast.errors import PlastError
from napari_plast.imaging.degradation import Degradation, Noise
from napari_plast.model import Role, name_marker

_SAME_DIAMETER = 1.03
# Even what is simply matched may be off by this share of the correction.
_INEXACT = 0.15
# The same for what is matched by a figure that ten cells give only roughly.
_ROUGH = 1 / 3
# The light that neighbours on all sides add to a cell, as a share of their own.
_NEIGHBOURS_GLOW = 0.3
# A cell takes the place of up to this share of the medium whose light reaches its pixels.
_DISPLACED = 0.5
_MOST_BLURS = 3
# What a blur does to whole fields is taken so many times, since its width is known only roughly.
_UNWITNESSED = 1.5
# A blur is wide enough when it has closed all but this share of the gap in sharpness.
_GAP_LEFT = 0.15
# In cell diameters: how far off a channel may lie whose shift the images did not show.
_UNSURE_OFFSET = 0.07


class Respect(StrEnum):
    """A way in which two samples' images may differ, and which some measures follow."""

    SCALE = "scale"
    DEPTH = "depth"
    NUCLEUS_CLIPPING = "the nucleus channel's saturation"
    MARKER_CLIPPING = "the marker's saturation"
    SIZE = "cell size"
    FOCUS = "focus"
    NOISE = "noise"
    MARKER_FOCUS = "the marker's sharpness"
    MARKER_NOISE = "the marker's noise"
    OUTLINES = "outlining"
    SHAPE = "cell shape"
    CROWDING = "crowding"
    MEDIUM = "the medium's glow"
    ALIGNMENT = "alignment"


# In SDs between cells: what a difference may explain where the images cannot be measured again.
_UNMATCHED = {Respect.SCALE: 3.0, Respect.FOCUS: 3.0, Respect.DEPTH: 3.0, Respect.SIZE: 1.5}
_UNMATCHED |= {Respect.NUCLEUS_CLIPPING: 3.0, Respect.MARKER_CLIPPING: 3.0}
_UNMATCHED_OTHERS = 1.0

Remeasure = Callable[[str, Degradation], tuple[Mapping[str, float], NDArray[Any], Matrix]]
"""Gives a degraded field's columns as in `Fields`, its kept cells' rising ids, and their rows."""


@dataclass(frozen=True, eq=False)
class Side:
    """One of two samples, as it was imaged or as it has been brought down so far.

    Attributes
    ----------
    names, fields, plans
        Each field's id, how it now is, and what has been done to it.
    owner, ids, values
        Each cell's field by its place in ``names``, its id there, and its row of measures.
    has_own_diameters
        Whether each field's diameter was found in its signal, and so must stay with it.
    sessions, unsure_shifts
        What tells when its fields were taken, and the keys of the channels that it is measured in
        whose shifts are not known.
    """

    names: Sequence[str]
    fields: Fields
    plans: Sequence[Degradation]
    owner: Indices
    ids: NDArray[Any]
    values: Matrix
    remeasure: Remeasure
    has_own_diameters: bool = False
    sessions: frozenset[object] = frozenset()
    unsure_shifts: frozenset[str] = frozenset()

    def degrade(self, **changes: Any) -> "Side":
        """Measure it again with further changes: each is one value, or a list with each field's."""
        fields = {name: column.copy() for name, column in self.fields.items()}
        plans, values = list(self.plans), self.values.astype(float)
        for at, name in enumerate(self.names):
            own = {key: one[at] if isinstance(one, list) else one for key, one in changes.items()}
            if (plan := replace(plans[at], **own)) == plans[at]:
                continue
            about, ids, rows = self.remeasure(name, plan)
            plans[at], cells = plan, np.flatnonzero(self.owner == at)
            for column, value in about.items():
                fields[column][at] = value
            # A cell of a few pixels may vanish when they are binned.
            is_left = np.isin(self.ids[cells], ids)
            values[cells] = np.nan
            values[cells[is_left]] = rows[np.searchsorted(ids, self.ids[cells[is_left]])]
        return replace(self, fields=fields, plans=plans, values=values)

    @property
    def is_degraded(self) -> bool:
        """Whether any of its values were measured again."""
        return any(plan != Degradation() for plan in self.plans)

    @property
    def diameter(self) -> float:
        """The cell diameter that most of its fields are measured at."""
        return find_middle(self.fields["diameter"])


@dataclass
class Matching:
    """Two samples, what has been made alike between them, and the doubts that are left."""

    sides: list[Side]
    scale: Callable[[Matrix], Matrix]
    matched: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    @property
    def fields(self) -> tuple[Fields, Fields]:
        """The fields of either side, as they now are."""
        return self.sides[0].fields, self.sides[1].fields

    def measure_shift(self, before: Side, after: Side) -> Vector:
        """Give how far degrading has moved the mean of each measure."""
        change = self.scale(after.values) - self.scale(before.values)
        is_known = np.isfinite(change)
        total: Vector = np.abs(np.where(is_known, change, 0).sum(axis=0))
        return np.asarray(total / np.maximum(is_known.sum(axis=0), 1))

    def measure_growth(self, side: Side, width: float) -> Vector:
        """Give how far outlines that are wider by so many thirtieths of a cell would move them."""
        growth = max(round(side.diameter / 30), 1)
        shift = self.measure_shift(side, side.degrade(growth=growth))
        return shift * (width * side.diameter / 30 / growth)


def match_sides(
    sides: Sequence[Side],
    respects: Collection[Respect],
    shared_defocus: float = 0.0,
    scale: Callable[[Matrix], Matrix] = np.asarray,
    shrinks: bool = True,
    marker_may_change: bool = False,
    of_spots: bool = False,
) -> Matching:
    """Match two samples in each of these respects in which they differ.

    Parameters
    ----------
    shared_defocus
        As `napari_plast.analysis.differences.find_shared_defocus` gives it.
    scale
        Takes the measures to the scale on which they are tested.
    shrinks
        Whether larger cells are brought to the others' size, or only leave a doubt.
    marker_may_change
        Whether the marker's own pattern is what is compared. That it softens then shows a loss of
        focus only with a second witness, as for the signal.
    of_spots
        As in `napari_plast.analysis.differences.find_missing_noise`.
    """
    matching = Matching(list(sides), scale)
    steps: dict[Respect, Callable[[], bool]] = {
        Respect.SCALE: lambda: _match_scale(matching),
        Respect.DEPTH: lambda: _match_depth(matching, marker_may_change),
        Respect.NUCLEUS_CLIPPING: lambda: _match_clipping(matching, Respect.NUCLEUS_CLIPPING),
        Respect.MARKER_CLIPPING: lambda: _match_clipping(
            matching, Respect.MARKER_CLIPPING, marker_may_change
        ),
        Respect.MEDIUM: lambda: _doubt_medium(matching),
        Respect.SIZE: lambda: _match_size(matching, shrinks),
        Respect.FOCUS: lambda: _match_focus(matching, shared_defocus),
        Respect.NOISE: lambda: _match_noise(matching, Respect.NOISE, of_spots),
        Respect.MARKER_FOCUS: lambda: _match_marker_focus(matching, marker_may_change),
        Respect.MARKER_NOISE: lambda: _match_noise(matching, Respect.MARKER_NOISE, of_spots),
        Respect.OUTLINES: lambda: _doubt_outlines(matching),
        Respect.SHAPE: lambda: _doubt_shape(matching),
        Respect.CROWDING: lambda: _doubt_crowding(matching),
        Respect.ALIGNMENT: lambda: _doubt_alignment(matching),
    }
    if has_only_stacks(sides) and differences.compare_smoothing(*matching.fields) == 1:
        # Noise decides which of a stack's values are taken, and so how sharp it seems.
        for later in (Respect.FOCUS, Respect.OUTLINES, Respect.SHAPE, Respect.CROWDING):
            steps[later] = steps.pop(later)
    for respect, step in steps.items():
        try:
            if respect in respects and step():
                matching.matched.append(respect.value)
        except PlastError as error:
            spreads = _UNMATCHED.get(respect, _UNMATCHED_OTHERS)
            verb = "is unknown" if respect is Respect.ALIGNMENT else "differs"
            matching.doubts.append(Doubt(f"{respect} {verb} ({error})", spreads=spreads))
            if respect is Respect.SCALE:
                break
    return matching


def doubt_whole_focus(sides: Sequence[Side]) -> list[Doubt]:
    """Give what a loss of focus could do to whole fields, if one side's are softer.

    Nothing tells that from a softer pattern there, so the sharper is blurred only to see how far
    that moves each measure.
    """
    matching = Matching(list(sides), np.asarray)
    if not (variance := differences.compare_blur(*matching.fields)):
        return []
    sharper = sides[at := int(variance < 0)]
    restored = _find_own_noise(sharper.fields, [plan.added for plan in sharper.plans])
    blurred, _ = _blur_until_alike(
        matching, at, lambda sigma: sharper.degrade(blur=sigma, restored=restored), abs(variance)
    )
    if differences.measure_softening(blurred.fields, matching.fields[1 - at]) > abs(variance) / 2:
        return [Doubt("one is far out of focus", math.inf)]
    return [Doubt("focus seems to differ", _UNWITNESSED * matching.measure_shift(sharper, blurred))]


def has_only_stacks(sides: Sequence[Side]) -> bool:
    """Tell whether every field was taken as a Z-stack."""
    return all(side.fields["is_stack"].all() for side in sides)


def _match_scale(matching: Matching) -> bool:
    """Bin to the coarsest pixels, and measure both sides with one cell diameter."""
    zooms = differences.find_zooms(*matching.fields)
    diameters = [one["diameter"] * zoom for one, zoom in zip(matching.fields, zooms, strict=True)]
    # The side that needs no binning keeps its diameter, and so its stored values.
    common = find_middle(diameters[int(zooms[1].mean() > zooms[0].mean())])
    is_done = False
    for at, (side, zoom, own) in enumerate(zip(matching.sides, zooms, diameters, strict=True)):
        is_other = (zoom < 1) | (np.abs(np.log(own / common)) > np.log(_SAME_DIAMETER))
        is_other &= not side.has_own_diameters
        if is_other.any() or (zoom < 1).any():
            diameter = [common if changes else None for changes in is_other]
            matching.sides[at], is_done = side.degrade(zoom=zoom.tolist(), diameter=diameter), True
            binned = matching.sides[at]
            shift = _INEXACT * matching.measure_shift(side, binned)
            if (zoom < 1).any() and any(one["is_shifted"].any() for one in matching.fields):
                # Channels are aligned by whole pixels, which are now too coarse to do it alike.
                for key in (Role.CELL.value, Role.NUCLEUS.value):
                    shift += matching.measure_shift(binned, binned.degrade(misaligned=key))
            matching.doubts.append(Doubt("scale differs", shift))
    return is_done


def _match_depth(matching: Matching, of_marker: bool) -> bool:
    """A deeper or finer stack shows more of a cell, so only the planes that both have are used."""
    first, second = fields = [take_marker(one) if of_marker else one for one in matching.fields]
    stacks, whole = [(one["is_stack"] > 0).tolist() for one in fields], matching.sides
    if len({*stacks[0], *stacks[1]}) > 1:
        matching.sides = [one.degrade(is_flat=own) for one, own in zip(whole, stacks, strict=True)]
        return True
    if not (depths := differences.find_common_depth(first, second)):
        return False
    matching.sides = [one.degrade(depth=own) for one, own in zip(whole, depths, strict=True)]
    shift = np.maximum(*map(matching.measure_shift, whole, matching.sides))
    shift *= _ROUGH if differences.is_step_known(first, second) else 1
    for at, side in enumerate(whole):
        if beyond := differences.find_outermost_depth(fields[at], depths[at], fields[1 - at]):
            shift += matching.measure_shift(matching.sides[at], side.degrade(depth=beyond))
    matching.doubts.append(Doubt("the stacks' depth differs", shift))
    return True


def _match_clipping(matching: Matching, respect: Respect, may_change: bool = False) -> bool:
    """Saturate as many pixels of the other side: a clipped organelle is outlined too wide.

    If the channel's own pattern ``may_change``, that may be why more of its pixels saturate.
    """
    column = "nucleus_clipped" if respect is Respect.NUCLEUS_CLIPPING else "marker_clipped"
    if not (share := differences.compare_clipping(*matching.fields, column)):
        return False
    side = matching.sides[at := int(share < 0)]
    matching.sides[at] = side.degrade(**{column: abs(share)})
    shift = matching.measure_shift(side, matching.sides[at])
    matching.doubts.append(Doubt(f"{respect} differs", shift if may_change else _ROUGH * shift))
    return True


def _match_size(matching: Matching, shrinks: bool) -> bool:
    """Shrink the larger cells. Their organelles may not be larger, so this leaves a doubt."""
    if (ratio := differences.compare_widths(*matching.fields)) == 1:
        return False
    at, factor = int(ratio > 1), round(min(ratio, 1 / ratio), 2)
    larger = matching.sides[at]
    zooms = [plan.zoom * factor for plan in larger.plans]
    shrunk = larger.degrade(zoom=zooms, diameter=matching.sides[1 - at].diameter)
    shift = matching.measure_shift(larger, shrunk)
    matching.doubts.append(Doubt("cell size differs", shift if shrinks else 2 * shift))
    matching.sides[at] = shrunk if shrinks else larger
    return shrinks


def _match_focus(matching: Matching, shared: float) -> bool:
    """Blur the sharper side.

    A cell out of focus is not only blurred: it is cut off its middle, where it is narrower than
    its outline and shows other parts. So what both do to the measures is left as a doubt.
    """
    found = differences.find_defocus(*matching.fields, shared=shared)
    if not found.signal:
        return False
    at = int(found.signal < 0)
    sharper = matching.sides[at]
    unit = sharper.diameter / 30
    changes: dict[str, Any] = {
        "nucleus_blur": round(max(found.guide * (-1) ** at, 0) ** 0.5 * unit, 1)
    }
    if not found.is_filtered:
        changes["restored"] = _find_own_noise(sharper.fields, [one.added for one in sharper.plans])

    def blur(sigma: float) -> Side:
        has_marker = MARKER + "blur" in sharper.fields and not found.is_filtered
        of_marker = _blur_marker(sharper, sigma) if has_marker else {}
        return sharper.degrade(blur=sigma, **changes, **of_marker)

    blurred, sigma = _blur_until_alike(matching, at, blur, abs(found.signal), found.most)
    shift = matching.measure_shift(sharper, blurred)
    if not found.is_sure:
        matching.doubts.append(Doubt("focus seems to differ", 2 * shift))
        return False
    if not found.is_filtered:
        shift += matching.measure_growth(blurred, sigma / unit)
    matching.sides[at] = blurred
    matching.doubts.append(Doubt("focus differs", shift))
    return True


def _match_marker_focus(matching: Matching, needs_witness: bool) -> bool:
    """Blur the sharper marker, be it for its focus or its pattern: a softer one overlaps more."""

    first, second = map(take_marker, matching.fields)
    variance = differences.compare_blur(first, second)
    if not variance or (needs_witness and not differences.find_defocus(first, second).signal):
        return False
    sharper = matching.sides[at := int(variance < 0)]

    def blur(sigma: float) -> Side:
        return sharper.degrade(**_blur_marker(sharper, sigma))

    matching.sides[at], _ = _blur_until_alike(matching, at, blur, abs(variance), take=take_marker)
    shift = matching.measure_shift(sharper, matching.sides[at])
    matching.doubts.append(Doubt(f"{Respect.MARKER_FOCUS} differs", shift))
    return True


def _blur_until_alike(
    matching: Matching,
    at: int,
    blur: Callable[[float], Side],
    variance: float,
    most: float = differences.MOST_DEFOCUS,
    take: Callable[[Fields], Fields] = dict,
) -> tuple[Side, float]:
    """Give the side ``at`` blurred until a channel is as soft as the other's, and the blur's SD.

    The first guess of the ``variance`` underrates a wide blur by up to half. So it is widened, up
    to ``most``, by the share of the gap in sharpness that it left.
    """
    sharper, softer = matching.sides[at], take(matching.fields[1 - at])
    gap = differences.measure_softening(take(sharper.fields), softer)
    for _ in range(_MOST_BLURS):
        sigma = round(math.sqrt(variance) * sharper.diameter / 30, 1)
        blurred = blur(sigma)
        left = differences.measure_softening(take(blurred.fields), softer)
        if not (gap > 0 and left > _GAP_LEFT * gap) or variance >= most:
            break
        variance = min(variance * gap / max(gap - left, gap / 3), most)
    return blurred, sigma


def _blur_marker(side: Side, sigma: float) -> dict[str, Any]:
    """Give the changes that blur a marker further and keep its noise."""
    added = [plan.marker_added for plan in side.plans]
    return {
        "marker_blur": [round(math.hypot(plan.marker_blur, sigma), 1) for plan in side.plans],
        "marker_restored": _find_own_noise(take_marker(side.fields), added),
    }


def _match_noise(matching: Matching, respect: Respect, of_spots: bool) -> bool:
    """Add noise to the signal or the marker until it is as large beside the light on both sides."""
    is_marker, is_done = respect is Respect.MARKER_NOISE, False
    fields = [take_marker(one) if is_marker else one for one in matching.fields]
    for at, (medium, cell) in enumerate(
        differences.find_missing_noise(fields[0], fields[1], of_spots)
    ):
        if medium.any() or cell.any():
            side, is_done = matching.sides[at], True
            added = _describe_noise(medium, cell, fields[at]["brightness"])
            matching.sides[at] = side.degrade(**{"marker_added" if is_marker else "added": added})
            shift = matching.measure_shift(side, matching.sides[at])
            matching.doubts.append(Doubt(f"{respect} differs", _INEXACT * shift))
    if of_spots and not is_marker:
        _doubt_diffuse_glow(matching)
    return is_done


def _doubt_diffuse_glow(matching: Matching) -> None:
    """Faint spots are lost in a cell that glows more, and in the noise of that light."""
    if (fold := differences.compare_reliefs(*matching.fields)) == 1:
        return
    spotty, flat = matching.sides[int(fold > 1)], matching.fields[int(fold < 1)]
    own = spotty.fields
    # The medium's noise stands in for the units of either side.
    glow = find_middle(flat["brightness"] / flat["medium_noise"]) * own["medium_noise"]
    if (glow := np.nan_to_num(glow - own["brightness"]).clip(0)).any():
        slopes = (slope for _, slope in _find_own_noise(own, [one.added for one in spotty.plans]))
        added = [
            (plan.added[0] + max(slope, 0) * light, plan.added[1])
            for plan, slope, light in zip(spotty.plans, slopes, glow.tolist(), strict=True)
        ]
        shift = matching.measure_shift(spotty, spotty.degrade(glow=glow.tolist(), added=added))
        matching.doubts.append(Doubt("one's cells glow more around their spots", shift))


def _doubt_outlines(matching: Matching) -> bool:
    if width := differences.compare_outlines(*matching.fields):
        shift = matching.measure_growth(matching.sides[0], width)
        matching.doubts.append(Doubt("outlining differs", shift))
    return False


def _doubt_shape(matching: Matching) -> bool:
    """Stretching draws out the organelles too, so it only shows how much a shape could do."""
    if (ratio := differences.compare_shapes(*matching.fields)) != 1:
        rounder, longer = matching.sides[int(ratio < 1)], matching.fields[int(ratio > 1)]
        stretched = rounder.degrade(stretch=round(find_middle(longer["elongation"]), 1))
        shift = matching.measure_shift(rounder, stretched)
        matching.doubts.append(Doubt("cell shape differs", shift))
    return False


def _doubt_crowding(matching: Matching) -> bool:
    """Where neighbours' light falls cannot be known, so this is never matched."""
    if change := differences.compare_crowding(*matching.fields):
        sparser = matching.sides[int(change < 0)]
        glow = sparser.fields["brightness"] * _NEIGHBOURS_GLOW * round(abs(change), 1)
        shift = matching.measure_shift(sparser, sparser.degrade(glow=glow.tolist()))
        matching.doubts.append(Doubt("crowding differs", shift))
    return False


def _doubt_medium(matching: Matching) -> bool:
    """A cell has less of a glowing medium above it, so too much is subtracted from its middle."""
    if excess := differences.compare_media(*matching.fields):
        side = matching.sides[int(excess > 0)]
        restored = side.degrade(displaced=float(f"{_DISPLACED * abs(excess):.2g}"))
        matching.doubts.append(
            Doubt(f"{Respect.MEDIUM} differs", matching.measure_shift(side, restored))
        )
    return False


def _doubt_alignment(matching: Matching) -> bool:
    """An unknown shift biases two samples against each other only if it may differ between them."""
    if matching.sides[0].sessions == matching.sides[1].sessions:
        return False
    shifts: dict[str, Vector] = {}
    for side in matching.sides:
        offset = max(round(_UNSURE_OFFSET * side.diameter), 1)
        for key in sorted(side.unsure_shifts):
            shift = matching.measure_shift(side, side.degrade(misaligned=key, offset=offset))
            shifts[key] = np.maximum(shifts.get(key, 0), shift)
    for key, shift in shifts.items():
        matching.doubts.append(Doubt(f"the {name_marker(key)} channel's shift is unknown", shift))
    return False


def _find_own_noise(fields: Fields, added: Sequence[Noise]) -> list[Noise]:
    """Give the noise that a blur would smooth away. What was ``added`` comes after the blur."""
    now = _describe_noise(fields["medium_noise"] ** 2, fields["cell_noise"] ** 2, fields["level"])
    return [
        (whole[0] - more[0], whole[1] - more[1]) for whole, more in zip(now, added, strict=True)
    ]


def _describe_noise(medium: Vector, cell: Vector, level: Vector) -> list[Noise]:
    """Give each field's variance in the medium, and its rise with the signal."""
    medium = np.nan_to_num(medium)
    slope = np.nan_to_num((cell - medium) / np.where(level > 0, level, np.nan))
    return list(zip(medium.tolist(), slope.tolist(), strict=True))
