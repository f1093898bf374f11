"""Gathering named files into sets, one for each field: its channels, their planes and a mask."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.images.formats import FILE_ENDINGS
from napari_plast.io.images.masks import ROI_ENDINGS, explain_unfit_mask, is_exported_mask
from napari_plast.io.images.ome_zarr import list_labels
from napari_plast.io.images.read import list_positions
from napari_plast.io.images.stack import UNKNOWN, Stack, fill_spacing, to_microns
from napari_plast.io.screen.channels.roles import (
    NUMBERED,
    PROTEIN,
    USUAL_ROLES,
    ChannelName,
    assign_words,
)
from napari_plast.io.screen.files.folders import Listing
from napari_plast.io.screen.files.mask_files import MaskPlaces
from napari_plast.io.screen.names.naming import Name
from napari_plast.model import Channel, Field, Role, Skipped, Source, Spacing
from napari_plast.phrases import list_some
from napari_plast.settings.inputs import InputSettings, ReadSettings

EXPORTED = "plast exported this mask itself"

FileSeries = Mapping[int, tuple[Source, float | None]]
"""A movie's channel that is saved as a file for each frame: each frame's source and seconds."""
_Offer = tuple[str, str, Path]
"""A file that could be a field's mask: its name, the word that marks it, and its path."""


class SurveyedChannel(NamedTuple):
    """One channel of one field, whose role may not be known yet."""

    called: ChannelName
    source: Source
    role: Role | None = None
    spacing: Spacing = UNKNOWN
    name: Name | None = None


class ImageSet(NamedTuple):
    """The files of one field, or of several that lie in the same files.

    ``field`` has all that is known, but no channel other than a mask. ``label`` is as in `Name`.
    """

    field: Field
    channels: tuple[SurveyedChannel, ...]
    label: str | None = None


@dataclass
class FoundFiles:
    """A screen's sets, and what was put aside in gathering them.

    Attributes
    ----------
    times
        How many time points the longest series has.
    names_plates
        Whether the instrument named the plates.
    masks
        For each word that marks masks, one of them, and whether it is used.
    series, intervals
        A set holds only a movie's first files. By their paths, these give the files of all its
        frames, and the seconds between frames that an index states.
    """

    layout: str
    sets: list[ImageSet] = field(default_factory=list)
    incomplete: list[Skipped] = field(default_factory=list)
    ignored: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    times: int = 1
    holds_channels: bool = True
    names_plates: bool = False
    masks: dict[str, tuple[Source, bool]] = field(default_factory=dict)
    series: dict[Path, FileSeries] = field(default_factory=dict)
    intervals: dict[Path, float] = field(default_factory=dict)


def gather_sets(listing: Listing, settings: InputSettings, read: ReadSettings) -> FoundFiles:
    """Gather the files that share a key. Of a time series, take the chosen point or else all."""
    found = FoundFiles(listing.layout, ignored=list(listing.ignored))
    found.holds_channels = listing.holds_channels
    found.names_plates = not settings.pattern and any(
        name.plate and not name.plate.lower().startswith("plate") for name in listing.names[:1]
    )
    roles = USUAL_ROLES | assign_words(settings.words)
    is_mask = {n.channel: roles.get(n.channel.casefold()) == Role.MASK for n in listing.names}
    names = _choose_time(found, listing.names, read)
    images = [name for name in names if not is_mask[name.channel]]
    groups: dict[str, dict[str, list[Name]]] = defaultdict(lambda: defaultdict(list))
    for name in images:
        groups[name.key.casefold()][(name.channel + name.channel_name).casefold()].append(name)

    frames = _number_frames(names)
    masks: dict[str, dict[int | None, list[_Offer]]] = defaultdict(lambda: defaultdict(list))
    files = listing.folder.files
    for name in names:
        if is_mask[name.channel]:
            offer = (name.path, name.channel, files[name.path])
            masks[name.key.casefold()][frames.get(name.time)].append(offer)
    places = MaskPlaces(images if listing.masks else (), settings.words)
    for path in listing.masks:
        key, time, word = places.place(path)
        masks[key][frames.get(time)].append((path, word, files[path]))
    strays = (o for key in masks if key not in groups for own in masks[key].values() for o in own)
    found.ignored += [Skipped(path, "it is a mask of no field") for path, _, _ in strays]

    builder = _ChannelBuilder(listing, images, found, read, frames)
    for key, members in groups.items():
        channels = tuple(c for own in members.values() for c in builder.build_movie(own))
        first = min((c.name for c in channels if c.name), key=lambda n: _rank_first(n, roles))
        offered = masks.get(key, {})
        if not offered and not first.path.lower().endswith(FILE_ENDINGS):
            labels = list_labels(files[first.path])
            offered = {None: [(f"{first.path}/labels/{p.name}", p.name, p) for p in labels]}
        count_frames = partial(builder.count_frames, files[first.path])
        mask = _choose_masks(found, offered, settings.words, count_frames) if offered else None
        known = (first.plate, first.well, first.replicate, first.condition)
        field_id = first.key or first.protein or first.channel
        template = Field(
            field_id, first.protein, (Channel(Role.MASK, mask),) if mask else (), *known
        )
        found.sets.append(ImageSet(template, channels, first.label))
    if builder.gaps:
        found.notes.append(f"Some planes are missing: {list_some(builder.gaps, 3)}.")
    return found


def _rank_first(name: Name, roles: Mapping[str, Role]) -> tuple[bool, bool]:
    """Sort the signal's file first, as far as words tell it, since a set is named after it."""
    word = name.channel.casefold()
    return roles.get(word) != Role.SIGNAL, word != PROTEIN


def require_time(count: int, read: ReadSettings) -> None:
    """Stop if the chosen time point lies past the end of the longest series."""
    if 1 < count < (read.time or 0):
        raise PlastError(
            f"The images have {count:,} time points, so {Remedy.TIME} cannot be {read.time}."
        )


def _choose_time(found: FoundFiles, names: Sequence[Name], read: ReadSettings) -> Sequence[Name]:
    times = sorted({name.time for name in names if name.time is not None})
    if len(times) < 2:
        return names
    found.times = len(times)
    if read.time is None:
        return names
    require_time(len(times), read)
    chosen = [name for name in names if name.time in (None, times[read.time - 1])]
    lacking = {name.key for name in names} - {name.key for name in chosen}
    found.incomplete += [Skipped(key, "it was not imaged at that time") for key in sorted(lacking)]
    return chosen


def _number_frames(names: Sequence[Name]) -> dict[int | None, int]:
    """Give the frame, from 0, of each time in the names; nothing unless there are several.

    Gaps are kept, so t1, t2, t4 and t0, t30, t90 are the frames 0, 1, 3. Times that fit no even
    step, such as t0, t7, t60, are the frames 0, 1, 2.
    """
    times = sorted({name.time for name in names if name.time is not None})
    if len(times) < 2:
        return {}
    step = math.gcd(*times)
    is_even = (times[-1] - times[0]) // step < 4 * len(times)
    return {time: (time - times[0]) // step if is_even else n for n, time in enumerate(times)}


class _ChannelBuilder:
    """Makes one channel of the planes and frames whose files share a key and a word."""

    def __init__(
        self,
        listing: Listing,
        names: Sequence[Name],
        found: FoundFiles,
        read: ReadSettings,
        frames: Mapping[int | None, int],
    ) -> None:
        self._frames = frames
        self._listing, self._found, self._read = listing, found, read
        self.gaps: list[str] = []
        numbers = {n.channel: int(m["n"]) for n in names if (m := NUMBERED.fullmatch(n.channel))}
        self._numbers = {word: n + (0 in numbers.values()) for word, n in numbers.items()}
        depths = defaultdict(set)
        for name in names:
            if name.z is not None and not name.is_projection:
                depths[name.plate, name.channel.casefold()].add(name.z)
        self._stacked = {channel for channel, own in depths.items() if len(own) > 1}
        values = sorted(set().union(*depths.values()))
        # Counted planes (z1, z2, z4) keep their gaps. Heights (z100, z150) are numbered in order.
        is_count = bool(values) and values[0] <= 1 and values[-1] <= 2 * len(values)
        self._planes = {z: z + 1 - values[0] if is_count else n for n, z in enumerate(values, 1)}
        self._headers: dict[object, tuple[str, Spacing]] = {}

    def build_movie(self, names: list[Name]) -> list[SurveyedChannel]:
        """Give the channel as its first frame has it, and note where all its frames lie."""
        by_frame = defaultdict(list)
        for name in names:
            by_frame[self._frames.get(name.time)].append(name)
            if name.interval:
                self._found.intervals[self._listing.folder.files[name.path]] = name.interval
        still = by_frame.pop(None, [])
        if not by_frame:
            return list(self.build(still))
        frames = sorted(frame for frame in by_frame if frame is not None)
        by_frame[frames[0]] += still
        built = {frame: list(self.build(by_frame[frame])) for frame in frames}
        first = built[frames[0]]
        if len(first) == 1:
            self._found.series[first[0].source.path] = {
                frame: (own[0].source, own[0].name.seconds if own[0].name else None)
                for frame, own in built.items()
                if len(own) == 1
            }
            rivals = (c.name for own in built.values() if len(own) > 1 for c in own if c.name)
            self._found.ignored += [Skipped(n.path, "its frame has another file") for n in rivals]
        return first

    def count_frames(self, path: Path) -> int:
        """Give how many frames of a file will be measured."""
        with suppress(PlastError):
            return self._open(path).count("T") if self._read.time is None else 1
        return 1

    def build(self, names: list[Name]) -> Iterator[SurveyedChannel]:
        """Give the channel; or several, if files compete for it."""
        if len(names) > 1:
            if planes := [name for name in names if not name.is_projection]:
                why = "it is a projection of planes that are here too"
                self._found.ignored += [Skipped(n.path, why) for n in names if n.is_projection]
                names = planes
            if len({n.z is None for n in names}) > 1 or len({n.z for n in names}) < len(names):
                for name in names:
                    yield from self.build([name])
                return
            names = sorted(names, key=lambda name: name.z or 0)
        first, *others = [self._listing.folder.files[name.path] for name in names]
        name = names[0]
        numbers: tuple[int, ...] = ()
        if (name.plate, name.channel.casefold()) in self._stacked and name.z in self._planes:
            numbers = tuple(self._planes[n.z or 0] for n in names)
            if lacking := sorted(set(range(1, numbers[-1])) - set(numbers)):
                listed = list_some(map(str, lacking), 3)
                self.gaps.append(f"{name.key} {name.channel} lacks plane {listed}")
            elif len(numbers) > 1:
                numbers = ()
        title, spacing = self._read_header(name, first, others if not numbers else [])
        called = ChannelName(name.channel, title, self._numbers.get(name.channel))
        yield SurveyedChannel(
            called, Source(first, None, None, tuple(others), numbers), None, spacing, name
        )

    def _read_header(self, name: Name, path: Path, planes: Sequence[Path]) -> tuple[str, Spacing]:
        """Give a channel's name and spacing, from the index or else from a file's header.

        A plate's files are too many to open, so one of each channel speaks for the others.
        ``planes`` are the files of the stack's further planes, if none is missing.
        """
        is_known = name.channel_name and name.spacing.x and (name.spacing.z or not planes)
        if self._listing.holds_channels or is_known:
            return name.channel_name, name.spacing
        key = (name.plate, name.label, name.channel, bool(planes))
        if key not in self._headers:
            title, spacing = "", UNKNOWN
            with suppress(PlastError):
                first = self._open(path)
                title, spacing = "".join(first.channel_names[:1]), first.spacing
                low = first.height if planes else None
                if low is not None and (high := self._open(planes[-1]).height) is not None:
                    spacing = spacing._replace(z=to_microns((high - low) / len(planes)))
            self._headers[key] = title, spacing
        title, spacing = self._headers[key]
        return name.channel_name or title, fill_spacing(name.spacing, spacing)

    def _open(self, path: Path) -> Stack:
        return next(iter(list_positions(path, self._read).values()))


def _choose_masks(
    found: FoundFiles,
    offered: Mapping[int | None, list[_Offer]],
    channels: Mapping[Role, str],
    count_frames: Callable[[], int],
) -> Source | None:
    """Give a field's mask. Of a mask for each frame, give the first and note all as a series."""
    chosen = {f: _choose_mask(found, own, channels, count_frames) for f, own in offered.items()}
    series = {frame: (mask, None) for frame, mask in chosen.items() if mask and frame is not None}
    if not series:
        return chosen.get(None)
    first = series[min(series)][0]
    found.series[first.path] = series
    return first


def _choose_mask(
    found: FoundFiles,
    offered: Iterable[_Offer],
    channels: Mapping[Role, str],
    count_frames: Callable[[], int],
) -> Source | None:
    """Take the one mask that is meant, and list the others."""
    roles = assign_words(channels)

    def set_aside(offer: _Offer, why: str, can_be_chosen: bool = True) -> None:
        name, word, path = offer
        if can_be_chosen:
            why += f", add {Remedy.CHANNEL.set_to(f'mask={word}')}"
        found.ignored.append(Skipped(name, why))
        found.masks.setdefault(word, (Source(path), False))

    usable = []
    for offer in offered:
        _, word, path = offer
        is_inside = path.parent.name == "labels" and path.is_dir() and Role.MASK not in channels
        if not is_inside and roles.get(word.casefold()) != Role.MASK:
            set_aside(offer, "it is a mask that was not asked for; to use it")
        elif Role.MASK not in channels and is_exported_mask(path):
            set_aside(offer, f"{EXPORTED}; to use it")
        elif why := explain_unfit_mask(path) and explain_unfit_mask(path, count_frames()):
            set_aside(offer, why, can_be_chosen=False)
        else:
            usable.append(offer)
    # A label image goes before ROIs, and Cell-ACDC's plain _segm before its variants.
    ranks = [(p.suffix.lower() in ROI_ENDINGS, "_segm_" in p.name) for _, _, p in usable]
    best = [offer for offer, rank in zip(usable, ranks, strict=True) if rank == min(ranks)]
    for offer in usable:
        if [offer] != best:
            set_aside(offer, "its field has another mask; to use this one")
    if len(best) != 1:
        return None
    _, word, path = best[0]
    found.masks[word] = Source(path), True
    return Source(path)
