"""The sentences of the Methods paragraph on what was done to the images."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.imaging.outlines import Shift
from napari_plast.imaging.segmentation.registry import choose_segmenter
from napari_plast.model import Role, is_marker
from napari_plast.phrases import count, join_words, word_range
from napari_plast.project.markers.measures import call_marker
from napari_plast.project.outputs.channel_names import name_stored_channels
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store

_PROJECTIONS = {"max": "maximum", "mean": "mean"}
_SEGMENTERS = {
    "network": "on {cell} by the built-in convolutional network",
    "rods": "on {cell} by the built-in convolutional network for fission yeast",
    "watershed": "by a watershed of {cell}, seeded by the nuclei",
    "graphical": "by a graphical model of {cell}, seeded by the nuclei",
    "stain": "by thresholding {cell}",
    "nuclei": "as the areas around their nuclei in {nucleus}",
    "animal": "outwards from nuclei that the built-in convolutional network found in {nucleus}",
    "signal": "on {signal} itself by the built-in convolutional network",
}


@dataclass(frozen=True, eq=False)
class MeasuredImages:
    """The fields that have results: their rows of `Store.read_status`, and their records."""

    store: Store
    recipe: Recipe
    status: pd.DataFrame
    records: Sequence[FieldRecord]

    @cached_property
    def taken(self) -> list[tuple[FieldRecord, FieldAcquisition]]:
        """Each field's record, with how it was acquired."""
        found = self.store.results.read_acquisitions(self.records)
        return [(record, found[record.id]) for record in self.records if record.id in found]

    @property
    def are_from_old_release(self) -> bool:
        """Whether they were measured by a release that did not record its steps."""
        return all(one.background is None for _, one in self.taken)

    def has_stacks(self, key: str) -> bool:
        """Tell whether a channel is a Z-stack in any of them."""
        return any(key in one.planes for _, one in self.taken)

    def call(self, key: str) -> str:
        """Give a channel's name in a sentence, as in ``the DIC channel``."""
        name = self._names.get(key, "marker" if is_marker(key) else key)
        if is_marker(key) and key not in self._names and self.recipe.markers[1:]:
            name = call_marker(key)
        return f"the {name} channel"

    @cached_property
    def _names(self) -> dict[str, str]:
        return name_stored_channels(self.store, self.records)


def describe_images(images: MeasuredImages) -> Iterator[str]:
    """Go through the steps from the files to the corrected and aligned channels."""
    recipe, taken = images.recipe, images.taken
    reads = [recipe.get_read(record.folder) for record in images.records]
    if times := sorted({read.time for read in reads if read.time}):
        yield f"Of time series, time point {' or '.join(map(str, times))} was used."
    yield from _describe_planes(images)
    radii = word_range(recipe.settings.background.ball_radius * one.diameter for _, one in taken)
    background = f"estimated with a rolling ball (radius {radii} pixels)"
    if images.are_from_old_release:
        yield f"Background was {background}, and subtracted."
    else:
        lowered = ", continued under the cells from the empty ground around them"
        yield (
            "Any hot pixels were replaced from their neighbours. "
            f"Background was {background}{lowered * recipe.has_cells}, and subtracted."
        )
    if shares := [one.no_data for _, one in taken if one.no_data > 0]:
        drops = recipe.has_cells and recipe.settings.quality.drop_edge
        yield (
            f"In {count(len(shares), 'field')}, up to {max(100 * max(shares), 0.1):.2g}% of the "
            "pixels were fill or gaps, and were not taken for background"
            f"{'; cells that touched them counted as at the edge' if drops else ''}."
        )
    yield from _describe_shifts(images)


def describe_cells(images: MeasuredImages) -> Iterator[str]:
    """Say how the cells were outlined, and which were kept."""
    recipe, records, status = images.recipe, images.records, images.status
    masked = sum(Role.MASK in json.loads(record.files) for record in records)
    diameter = f"typical diameter {word_range(one.diameter for _, one in images.taken)} pixels"
    if masked == len(records):
        yield f"Cell outlines were taken from existing masks ({diameter})."
    elif recipe.seeks_in_signal:
        yield (
            f"With no other guide, cells were found in {images.call(Role.SIGNAL)} itself by a "
            f"built-in convolutional network ({diameter}), so their outlines are approximate."
        )
    else:
        name = _name_segmenter(recipe)
        channels = {role.value: images.call(role) for role in Role}
        how = _SEGMENTERS.get(name, f"by the segmenter {name}").format(**channels)
        others = f"; in {count(masked, 'field')} existing masks were used" if masked else ""
        yield f"Cells were outlined {how} ({diameter}){others}."
    has_links = recipe.settings.segmentation.bud_links != "none"
    if recipe.shows_yeast and recipe.has_true_outlines and has_links:
        yield "A bud that was linked to its mother was measured with her as one cell."
    if corrected := int(status["corrected"].sum()):
        yield f"Outlines or spots were corrected or checked by hand in {count(corrected, 'field')}."
    dropped = count_dropped(status)
    kept = count(int(status["cells"].sum()), "cell")
    lost = f"{dropped.total():,} ({word_dropped(dropped)})" if dropped else "none"
    yield f"Quality control kept {kept} and excluded {lost}."


def count_dropped(status: pd.DataFrame) -> Counter[str]:
    """Count the dropped cells of some rows of `Store.read_status`, by their reason."""
    return sum(map(Counter, status["dropped"]), Counter())


def word_dropped(dropped: Counter[str]) -> str:
    """List the reasons for which cells were dropped, the commonest first."""
    return ", ".join(f"{reason}: {number:,}" for reason, number in dropped.most_common())


def _describe_planes(images: MeasuredImages) -> Iterator[str]:
    recipe = images.recipe
    if images.are_from_old_release:
        # Which fields were stacks was not recorded.
        for z in dict.fromkeys(str(recipe.get_read(one.folder).z) for one in images.records):
            yield f"Of any Z-stack, {_word_plane(z)} was used."
        return
    stacks: dict[str, list[FieldAcquisition]] = defaultdict(list)
    for record, one in images.taken:
        if one.planes.keys() - {Role.CELL}:
            stacks[str(recipe.get_read(record.folder).z)].append(one)
    for z, own in stacks.items():
        keys = list(dict.fromkeys(key for one in own for key in one.planes if key != Role.CELL))
        whose = "" if Role.SIGNAL in keys else f" of {join_words(map(images.call, keys))}"
        used = word_planes_used(own, Role.SIGNAL if Role.SIGNAL in keys else keys[0])
        start = f"In the Z-stacks{whose} ({count(len(own), 'field')})"
        if z != "focus":
            yield f"{start}, {_word_plane(z)}{f' of {used}' * (z in _PROJECTIONS)} was used."
        elif recipe.has_cells and not whose:
            yield (
                f"{start}, each cell was measured in one plane: the best-focused of its field, or "
                f"another in which it was clearly sharper ({used})."
            )
        else:
            yield f"{start}, the best-focused plane was used ({used})."
    unmasked = (one for record, one in images.taken if Role.MASK not in json.loads(record.files))
    if recipe.has_cells and (own := [one for one in unmasked if Role.CELL in one.planes]):
        is_mean = any(one.planes[Role.CELL][1:] for one in own)
        how = "the mean of the planes that show" if is_mean else "the plane that shows"
        yield (
            f"Stacks of {images.call(Role.CELL)} were reduced to {how} the cells' edges best "
            f"({word_planes_used(own, Role.CELL)})."
        )


def _word_plane(z: str) -> str:
    if z in _PROJECTIONS:
        return f"the {_PROJECTIONS[z]} projection"
    return "the best-focused plane" if z == "focus" else f"plane {z}"


def word_planes_used(taken: Iterable[FieldAcquisition], key: str) -> str:
    """Write which planes of a channel were used, as in ``plane 3`` or ``planes 2 to 5``."""
    numbers = {number for one in taken for number in one.planes.get(key, ())}
    return f"plane{'s' * (len(numbers) > 1)} {word_range(numbers)}"


def _describe_shifts(images: MeasuredImages) -> Iterator[str]:
    moves: dict[tuple[str, str], list[Shift]] = defaultdict(list)
    for record, one in images.taken:
        alignment = images.recipe.folders[record.folder].settings.alignment
        # With no cell channel, the outlines' shift is stored under that channel's key.
        for key in one.shifts.keys() & json.loads(record.files).keys():
            how = "field by field" if alignment.method == "paper" else "from many cells together"
            how = "as entered" if alignment.get_shift(key) is not None else f"found {how}"
            moves[key, how].append(one.shifts[key])
    parts = []
    for (key, how), shifts in sorted(moves.items()):
        if len(set(shifts)) > 1:
            amount = f"up to {count(max(abs(step) for one in shifts for step in one), 'pixel')}"
        else:
            steps = zip(shifts[0], (("down", "up"), ("right", "left")), strict=True)
            amount = " and ".join(
                f"{count(abs(n), 'pixel')} {ways[n < 0]}" for n, ways in steps if n
            )
        where = f" in {count(len(shifts), 'field')}" if len(shifts) < len(images.taken) else ""
        parts.append(f"{images.call(key)} was moved {amount}{where} ({how})")
    if parts:
        yield f"To lie on {images.call(Role.SIGNAL)}, {join_words(parts)}."


def _name_segmenter(recipe: Recipe) -> str:
    """Name the segmenter that was used, without loading a plug-in, which may not be installed."""
    name, roles = recipe.settings.segmentation.segmenter, recipe.roles
    if name not in ("auto", *_SEGMENTERS):
        return name
    organism = recipe.organism
    return choose_segmenter(name, Role.CELL in roles, Role.NUCLEUS in roles, organism).name
