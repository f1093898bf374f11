"""How the imaging of two samples differs, judged from what was stored of their fields."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from napari_plast.arrays import Vector
from napari_plast.model import Depth

Fields = Mapping[str, Vector]
"""A sample's fields, by column; NaN where one cannot tell.

The columns are those of `napari_plast.imaging.acquisition.Footing`; the ``pixel_size``; the
``diameter`` that a field was measured at; whether it ``is_stack``, ``has_mask`` and ``is_shifted``;
the ``noise`` of its background; and the typical ``width`` and ``brightness`` of its compared cells.
Where a marker is measured, its own columns follow, and their names begin with `MARKER`.
"""
MARKER = "marker_"
GAMMA = "one was saved with another contrast, as by a gamma"

# Pixels, and cells, whose widths differ by less than these factors are taken to be alike.
_SAME_PIXELS, _SAME_CELLS = 1.03, 1.09
# Where no file gives a pixel's size, cells that differ so much were magnified differently.
_OTHER_MAGNIFICATION = 1.33
# In standard errors between fields. Less is asked of what only bears out another sign.
_BEYOND_CHANCE, _BEARS_OUT = 3.0, 2.0
# A blur of variance 1 adds about this much to the square of a field's `blur`.
_BLUR_GAIN = 1.6
# Variances of a blur, in squared thirtieths of a cell: the least that one protein's fields can
# show, the least that several proteins' can, and the most that is matched.
_LEAST_DEFOCUS, _LEAST_SHARED_DEFOCUS, MOST_DEFOCUS = 0.3, 0.12, 9.0
_FEWEST_PROTEINS, _MOST_AGREE = 3, 0.75
# A blur of variance 1 raises a field's `spill` by about this much.
_SPILL_GAIN, _LEAST_SPILL, _WIDE_SPILL = 0.07, 0.04, 0.2
# Outlines move by about this share of a blur's SD, and by no more than this.
_OUTLINE_SHIFT, _MOST_OUTLINE_SHIFT = 0.4, 1.0
_OTHER_SMOOTHING = 1.4
# Noise under this share of the signal changes no measure.
_CLEAR = 0.04
_OTHER_NOISE, _NOISE_STEP = 1.35, 1.05
_OTHER_RELIEF = 1.2
_OTHER_CROWDING = 0.1
_OTHER_SHAPE = 1.25
_MORE_CLIPPED = 1.25
_OTHER_STEP = 1.15
# In planes: how far two stacks' lengths, and the places of their cells in them, must differ.
_OTHER_SPAN, _OTHER_PLACE = 0.9, 1.5
_OTHER_EXPOSURE, _OTHER_UNITS = 1.15, 3.0
# Taking off a background's own level leaves half of it black, and no more.
_MOSTLY_BLACK, _BLACKER = 0.6, 0.4
# Light only adds noise, so cells with less than this share of the medium's were compressed.
_COMPRESSED = 0.85
_COMBED = 1.12
# A gamma is suspected where the light adds under this share of the noise that is expected of it.
_FLATTER = 0.6
# Light that raises the variance by less than this share shows too little of how noise grows.
_LEAST_RISE = 0.5
# The variance in the cells is known to within this share.
_RISE_ERROR = 0.2


@dataclass(frozen=True)
class Defocus:
    """How much softer the second sample is than the first; negative if it is sharper.

    Attributes
    ----------
    signal, guide
        The variance of the blur between them in either channel, in squared thirtieths of a cell.
    is_filtered
        Whether the softer was smoothed after the camera, so that its noise is smooth too.
    is_sure
        False where only the signal shows it, which some changes of pattern do as well.
    most
        The greatest variance that its witness allows. A wide blur is underrated by ``signal``.
    """

    signal: float = 0.0
    guide: float = 0.0
    is_filtered: bool = False
    is_sure: bool = True
    most: float = MOST_DEFOCUS


def find_middle(values: Iterable[float]) -> float:
    """Give the median of a few values, passing over NaN; NaN if there is no other."""
    known = [float(value) for value in values if math.isfinite(value)]
    return median(known) if known else math.nan


def take_marker(fields: Fields) -> Fields:
    """Give the same fields with the marker's columns in place of the signal's."""
    own = {name.removeprefix(MARKER): fields[name] for name in fields if name.startswith(MARKER)}
    return {**fields, **own}


def find_zooms(first: Fields, second: Fields) -> list[Vector]:
    """Give each field the factor, at most 1, that brings it to the coarsest pixels among them."""
    sizes, diameters = (np.r_[first[name], second[name]] for name in ("pixel_size", "diameter"))
    if np.isfinite(sizes).all():
        zooms = np.where(sizes * _SAME_PIXELS <= sizes.max(), sizes / sizes.max(), 1.0)
    else:
        # One field's cells tell its magnification only roughly, so the coarser sample's stand in.
        least = min(find_middle(one["diameter"]) for one in (first, second))
        zooms = np.where(diameters >= _OTHER_MAGNIFICATION * least, least / diameters, 1.0)
        # Cameras bin by whole numbers.
        whole = np.rint(1 / zooms)
        zooms = np.where(np.abs(zooms * whole - 1) < 0.1, 1 / whole, zooms)
    return np.split(zooms.round(3), [len(first["diameter"])])


def is_other_size(diameter: float, usual: float) -> bool:
    """Tell whether two cell diameters differ as only another magnification would make them."""
    return max(diameter / usual, usual / diameter) >= _OTHER_MAGNIFICATION


def compare_widths(first: Fields, second: Fields) -> float:
    """Give the second's cell width over the first's; 1 if they are alike."""
    return _find_fold(first["width"], second["width"], _SAME_CELLS)


def compare_shapes(first: Fields, second: Fields) -> float:
    """Give the second's elongation over the first's; 1 if they are alike."""
    return _find_fold(first["elongation"], second["elongation"], _OTHER_SHAPE)


def compare_smoothing(first: Fields, second: Fields) -> float:
    """Give how much smoother the second's noise is than the first's; 1 if they are alike."""
    return _find_fold(first["smoothing"], second["smoothing"], _OTHER_SMOOTHING)


def compare_reliefs(first: Fields, second: Fields) -> float:
    """Give how much further the second's peaks rise above its cells' mean; 1 if they are alike."""
    before, after = (one["relief"] / _positive(one["level"]) for one in (first, second))
    return _find_fold(before, after, _OTHER_RELIEF, _BEARS_OUT)


def compare_crowding(first: Fields, second: Fields) -> float:
    """Give how much more of the second's rims have neighbours; 0 if they are alike."""
    return _find_difference(first["crowding"], second["crowding"], _OTHER_CROWDING)


def compare_blur(first: Fields, second: Fields, column: str = "blur") -> float:
    """Give the variance of the blur that makes the first as soft as the second; 0 if alike."""
    before, after = (one[column] ** 2 / _BLUR_GAIN for one in (first, second))
    variance = _find_difference(before, after, _LEAST_DEFOCUS)
    return float(np.clip(variance, -MOST_DEFOCUS, MOST_DEFOCUS))


def find_shared_defocus(pairs: Iterable[tuple[Fields, Fields]]) -> float:
    """Give the variance of a blur that most proteins share between two conditions; else 0.

    Proteins do not all change their pattern in one way, so together they show a slighter loss of
    focus than any one of them could. The nuclei or the transmitted light measure it best, but a
    blur of theirs is none of the signals' if those are typically as sharp as before.
    """
    alike = [
        pair
        for pair in pairs
        if abs(math.log(find_middle(pair[0]["diameter"]) / find_middle(pair[1]["diameter"]))) < 0.05
    ]
    of_signals = find_middle(_measure_defocus(a["blur"], b["blur"]) for a, b in alike)
    # Neighbours' light softens every signal too, and that has a doubt of its own.
    as_crowded = [pair for pair in alike if not compare_crowding(*pair)]
    witnesses = ((_choose_guide(*alike[0]), alike), ("blur", as_crowded)) if alike else ()
    for name, used in witnesses:
        changes = np.array([_measure_defocus(a[name], b[name]) for a, b in used])
        if len(changes := changes[np.isfinite(changes)]) >= _FEWEST_PROTEINS:
            middle = find_middle(changes)
            agreeing = np.mean(changes * np.sign(middle) > _LEAST_SHARED_DEFOCUS / 4)
            least = np.fmin(abs(middle), of_signals * np.sign(middle))
            if agreeing >= _MOST_AGREE and least >= _LEAST_SHARED_DEFOCUS:
                return middle
    return 0.0


def find_defocus(first: Fields, second: Fields, shared: float = 0.0) -> Defocus:
    """Tell a change of focus from a change of pattern, in fields of one scale.

    A signal also softens when its spots dissolve, so that needs a second witness: the nuclei or
    the transmitted light, the other proteins (``shared``), noise that was smoothed, or more light
    beyond the outlines.
    """
    softer = compare_blur(first, second)
    guide = compare_blur(first, second, _choose_guide(first, second))
    # Roughly the least variance of a filter that smooths the noise so.
    filtered = math.log(compare_smoothing(first, second)) / 2
    spill = _find_difference(first["spill"], second["spill"], _LEAST_SPILL, _BEARS_OUT)
    own = measure_softening(first, second)
    # Another channel may be out of focus by itself, while the signal is as sharp as ever.
    witnesses = [
        one for one in (guide, shared, filtered) if one and not own * np.sign(one) < -abs(one) / 2
    ]
    if not witnesses:
        # A wide blur leaves no detail to measure it by.
        has_detail = [np.isfinite(one["blur"]).any() for one in (first, second)]
        if abs(spill) >= _WIDE_SPILL and has_detail == [spill > 0, spill < 0]:
            softer = math.copysign(MOST_DEFOCUS, spill)
        most = min(2 * abs(spill) / _SPILL_GAIN, MOST_DEFOCUS)
        variance = float(np.clip(softer, -most, most))
        return Defocus(variance, is_sure=False, most=most) if softer * spill > 0 else Defocus()
    witness = max(witnesses, key=abs)
    sign, least = math.copysign(1, witness), abs(witness)
    # Spots lose more sharpness than nuclei do, but no more than this.
    most = min(4 * least, MOST_DEFOCUS)
    variance = min(max(float(np.nan_to_num(own * sign)), least), most)
    return Defocus(sign * variance, guide, filtered * sign > 0, most=most)


def measure_softening(first: Fields, second: Fields) -> float:
    """Give the variance of `compare_blur` however slight it is, or NaN if it cannot be told."""
    return _measure_defocus(first["blur"], second["blur"])


def find_clipping(fields: Fields, column: str = "clipped") -> float:
    """Give the share of the cells' pixels that saturate a channel."""
    share = float(np.nan_to_num(fields[column]).mean())
    return float(f"{share:.2g}")


def compare_clipping(first: Fields, second: Fields, column: str) -> float:
    """Give the more saturated one's `find_clipping`, negative for the first's; 0 if alike."""
    before, after = (find_clipping(one, column) for one in (first, second))
    if max(before, after) <= _MORE_CLIPPED * min(before, after):
        return 0.0
    return after if after > before else -before


def find_common_depth(first: Fields, second: Fields) -> list[list[Depth | None]]:
    """Give each side's stacks the planes that both sides have around their focus; none if alike.

    A stack that has no more than those gets None. Where a file does not say how far apart its
    planes are, all are taken to be equally far.
    """
    sides = first, second
    is_known = is_step_known(first, second)
    steps = [one["plane_step"] if is_known else np.ones(len(one["plane_step"])) for one in sides]
    before, after = (
        [one[name] * step for one, step in zip(sides, steps, strict=True)]
        for name in ("planes_before", "planes_after")
    )
    step = max(map(find_middle, steps))
    if not (
        _find_difference(before[0] + after[0], before[1] + after[1], _OTHER_SPAN * step)
        or _find_difference(before[0], before[1], _OTHER_PLACE * step)
        or _find_fold(steps[0], steps[1], _OTHER_STEP) != 1
    ):
        return []
    reach = [min(map(find_middle, both)) / step for both in (before, after)]
    if not np.isfinite(reach).all():
        return []
    down, up = (math.floor(one + 0.5) for one in reach)

    def cut(own: float, has_before: float, has_after: float) -> Depth | None:
        stride = round(step / own, 2) if step >= _OTHER_STEP * own else 1.0
        return (down, up, stride) if stride > 1 or has_before > down or has_after > up else None

    return [
        list(map(cut, own.tolist(), one["planes_before"], one["planes_after"]))
        for one, own in zip(sides, steps, strict=True)
    ]


def find_outermost_depth(
    fields: Fields, depths: Sequence[Depth | None], other: Fields
) -> list[Depth | None]:
    """Move each of `find_common_depth` to its stack's end, if the ``other``'s may lie so far off.

    Stacks whose last plane is their sharpest may have stopped well short of the cells' middle.
    Where the other side's do show their focus, there is nothing to give.
    """
    starts_late, stops_short = (
        find_middle(other[n]) == 0 for n in ("planes_before", "planes_after")
    )

    def move(depth: Depth | None, has_before: float, has_after: float) -> Depth | None:
        if depth is None or math.isnan(has_before):
            return depth
        down, up, stride = depth
        by = int(has_before / stride) - down if stops_short else up - int(has_after / stride)
        return down + by, up - by, stride

    if not stops_short and not starts_late:
        return []
    return list(map(move, depths, fields["planes_before"], fields["planes_after"]))


def is_step_known(first: Fields, second: Fields) -> bool:
    """Tell whether every stack's file says how far apart its planes are."""
    return not any(
        (np.isnan(one["plane_step"]) & np.isfinite(one["planes_before"])).any()
        for one in (first, second)
    )


def compare_outlines(first: Fields, second: Fields) -> float:
    """Give how much further out one's outlines may lie, in thirtieths of a cell.

    They move with the focus of the channel that they follow, and with the tool that drew them.
    """
    if abs(first["has_mask"].mean() - second["has_mask"].mean()) >= 0.5:
        return _MOST_OUTLINE_SHIFT
    if first["has_mask"].all():
        return 0.0
    variance = compare_blur(first, second, "cell_blur")
    return min(_OUTLINE_SHIFT * math.sqrt(abs(variance)), _MOST_OUTLINE_SHIFT)


def find_missing_noise(
    first: Fields, second: Fields, of_spots: bool = False, least: float = _OTHER_NOISE
) -> list[tuple[Vector, Vector]]:
    """Give each side's fields the variance to add in the medium and in a cell, in their own units.

    With it, the clearer sample's noise is as large beside its signal as the other's. A diffuse
    glow adds to the signal but makes no spot clearer, so it is discounted ``of_spots``. None is
    added unless they differ by the factor ``least``.
    """
    shares = [_measure_noise_shares(one) for one in (first, second)]
    typical = np.array([list(map(find_middle, one)) for one in shares])
    # In steps, so that a reference is measured again only a few times for very many samples.
    steps = np.log(np.fmax(np.fmax(*typical), 1e-9)) / math.log(_NOISE_STEP)
    fold = compare_reliefs(first, second) if of_spots else 1
    flatter = np.log([min(1 / fold, 1), min(fold, 1)]) / math.log(_NOISE_STEP)
    missing = []
    for fields, share, own, fewer in zip((first, second), shares, typical, flatter, strict=True):
        target = _NOISE_STEP ** (steps + fewer).round()
        is_clearer = ((target > least * own) & (target > _CLEAR)).any()
        lacking = np.maximum(target[:, None] ** 2 - share**2, 0) * fields["brightness"] ** 2
        medium, cell = np.nan_to_num(lacking) * is_clearer
        missing.append((medium, cell))
    return missing


def compare_exposures(first: Fields, second: Fields) -> float:
    """Give the log of the fold in brightness that the camera could account for; inf for any.

    The background holds no protein, so its noise changes only with the camera, the exposure and
    the file's units. It grows with the root of the exposure, and less where the camera's own noise
    is part of it. Where the background was blanked, the noise in the cells stands in.
    """
    noise = np.r_[first["noise"], second["noise"]]
    if not (noise > 0).all():
        # Ninefold noise in the cells would take eighty times the protein.
        span = _measure_span(np.r_[first["cell_noise"], second["cell_noise"]])
        return math.inf if span > _OTHER_UNITS**2 else 0.0
    # Where only some replicates were taken otherwise, the fields scatter too much for a test. But
    # then the medium's level has moved with its noise, which chance would not do.
    level = _find_fold(first["medium_level"], second["medium_level"], _OTHER_EXPOSURE, 0)
    fold = _find_fold(first["noise"], second["noise"], _OTHER_EXPOSURE, 0)
    if (fold - 1) * (level - 1) <= 0:
        fold = _find_fold(first["noise"], second["noise"], _OTHER_EXPOSURE)
    # One replicate in other units is enough.
    if _measure_span(noise) > (_OTHER_UNITS if fold != 1 else _OTHER_UNITS**2):
        return math.inf
    return 3 * abs(math.log(fold))


def compare_media(first: Fields, second: Fields) -> float:
    """Give how much more the second's medium glows, in its units; negative if the first's does.

    Light raises the medium's level and its noise together. A longer exposure or a higher gain does
    too, but then the signal rises as much, so that part does not count.
    """
    noise = _find_fold(first["medium_noise"], second["medium_noise"], _OTHER_EXPOSURE)
    level = _find_difference(first["medium_level"], second["medium_level"], 0)
    if (noise - 1) * level <= 0 or compare_smoothing(first, second) != 1:
        return 0.0
    signal = _find_fold(first["brightness"], second["brightness"], 1, 0)
    noise, signal = (noise, signal) if level > 0 else (1 / noise, 1 / signal)
    if noise < _OTHER_EXPOSURE * max(signal, 1):
        return 0.0
    return level * (noise**2 - max(signal, 1) ** 2) / (noise**2 - 1)


def find_altered_contrast(first: Fields, second: Fields) -> str:
    """Say how one sample's values were changed beyond matching, and the other's not."""
    black = sorted(find_middle(one["black"]) for one in (first, second))
    if black[1] >= _MOSTLY_BLACK and black[1] - black[0] >= _BLACKER:
        return "one's background was cut off at black"
    ratios = sorted(find_middle(_measure_rise(one) + 1) ** 0.5 for one in (first, second))
    is_compressed = ratios[0] < _COMPRESSED and ratios[1] >= 1
    combs = [float(np.fmax(find_middle(one["comb"]), 1)) for one in (first, second)]
    if is_compressed or max(combs) >= _COMBED * min(combs) or _is_noise_bent(first, second):
        return GAMMA
    return ""


def find_shared_contrast(pairs: Sequence[tuple[Fields, Fields]]) -> str:
    """Give `find_altered_contrast` of two conditions, if a third of their proteins show it.

    A faint protein hides a gamma that the brighter ones saved with it give away.
    """
    found = [cause for pair in pairs if (cause := find_altered_contrast(*pair))]
    return found[0] if len(found) >= max(len(pairs) / 3, 2) else ""


def _is_noise_bent(first: Fields, second: Fields) -> bool:
    """Tell whether noise grows with the light in two ways that nothing but a gamma accounts for.

    Taking the medium's noise as the unit, new units or a new black level leave that growth as it
    is. Another exposure or medium keeps the camera's gain; less protein keeps the medium's noise;
    and a filter or an average keeps the medium's level. A gamma keeps none of the four.
    """
    sides = first, second
    rise = np.array([find_middle(_measure_rise(one)) for one in sides])
    ground = [find_middle(one["medium_level"]) for one in sides]
    light, noise = (
        np.array([find_middle(_positive(one[name])) for one in sides])
        for name in ("level", "medium_noise")
    )
    steep = int(rise[1] * noise[1] / light[1] > rise[0] * noise[0] / light[0])
    flat = 1 - steep
    # The flatter side's rise, if it were the other in new units, and if it had the other's gain.
    rescaled = rise[steep] * light[flat] / light[steep] * noise[steep] / noise[flat]
    same_gain = rescaled * noise[steep] / noise[flat]
    return bool(
        min(rescaled, rise[steep]) >= _LEAST_RISE
        and rise[flat] < _FLATTER * rescaled
        and abs(rise[flat] - same_gain) > _RISE_ERROR * (1 + same_gain)
        and noise.max() > _OTHER_EXPOSURE * noise.min()
        and np.ptp(ground) > _BEYOND_CHANCE * noise.max()
        and compare_smoothing(first, second) == 1
    )


def _measure_rise(fields: Fields) -> Vector:
    """By what share the variance in the cells exceeds that in the medium."""
    return (fields["cell_noise"] / _positive(fields["medium_noise"])) ** 2 - 1


def _choose_guide(first: Fields, second: Fields) -> str:
    has_nuclei = all(np.isfinite(one["nucleus_blur"]).any() for one in (first, second))
    return "nucleus_blur" if has_nuclei else "cell_blur"


def _measure_defocus(first: Vector, second: Vector) -> float:
    return (find_middle(second) ** 2 - find_middle(first) ** 2) / _BLUR_GAIN


def _measure_noise_shares(fields: Fields) -> Vector:
    """Noise in the medium and in cells as shares of the signal; if smoothed, over two pixels."""
    medium = np.where(np.isnan(fields["medium_noise"]), fields["noise"], fields["medium_noise"])
    brightness = _positive(fields["brightness"])
    # The noise in cells was measured in a few, which may be brighter or dimmer than the rest.
    of_light = (fields["cell_noise"] ** 2 - medium**2) * brightness / _positive(fields["level"])
    smoothing = np.where(fields["smoothing"] > _OTHER_SMOOTHING, fields["smoothing"], 1)
    cell = np.sqrt(medium**2 + np.fmax(of_light, 0))
    return np.asarray(np.array([medium, cell]) * smoothing / brightness)


def _positive(values: Vector) -> Vector:
    return np.where(values > 0, values, np.nan)


def _measure_span(values: Vector) -> float:
    """The greatest of the positive values over the least."""
    known = values[values > 0]
    return float(known.max() / known.min()) if known.size else 1.0


def _find_fold(
    first: Vector, second: Vector, least: float, errors: float = _BEYOND_CHANCE
) -> float:
    before, after = (np.log(_positive(one)) for one in (first, second))
    return math.exp(_find_difference(before, after, math.log(least), errors))


def _find_difference(
    first: Vector, second: Vector, least: float, errors: float = _BEYOND_CHANCE
) -> float:
    """The second's mean less the first's, if that is large and beyond chance; else 0."""
    sides = [one[np.isfinite(one)] for one in (first, second)]
    if not all(map(len, sides)) or abs(change := float(sides[1].mean() - sides[0].mean())) < least:
        return 0.0
    error = math.sqrt(sum(one.var() / max(len(one) - 1, 1) for one in sides))
    return change if abs(change) >= errors * error else 0.0
