"""Looking into each set's files for its positions and channels, and giving the channels roles."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from napari_plast.errors import PlastError
from napari_plast.io.images.masks import is_exported_mask
from napari_plast.io.images.pictures import PICTURES
from napari_plast.io.images.read import list_positions
from napari_plast.io.images.stack import Stack, fill_spacing
from napari_plast.io.screen.channels.markers import is_dye
from napari_plast.io.screen.channels.roles import (
    COLOURS,
    UNNAMED,
    ChannelName,
    find_given,
    find_roles,
    guess_role,
    is_channel_number,
)
from napari_plast.io.screen.files.image_sets import EXPORTED, FoundFiles, ImageSet, SurveyedChannel
from napari_plast.io.screen.names.naming import CHANNEL_MARK
from napari_plast.io.screen.names.rule.rows import Label
from napari_plast.model import Field, Role, Skipped
from napari_plast.phrases import list_some
from napari_plast.settings.inputs import InputSettings, ReadSettings

NO_SIGNAL = "it has no signal image"
# Positions whose names have these forms are no fields, for these reasons.
_NO_FIELDS = {
    r"overview|preview|thumbnail|macro image|label image": "it is an overview",
    r"merg(?:ed|ing)|stitched": "it joins tiles that are here too",
    r"(?<![a-z])(?:processed|maxprojection|projection)|_proj": "it is made from another position",
}
# These turn Mark_and_Find_001/B/2/P3 into /B2/Pos_3, which the rule for plain names reads.
_SCENE_FORMS = {
    r"Mark_and_Find[_ ]?\d*|\.(?:ome\.)?tiff?\b": "",
    r"(?<![^/])([A-P])/(\d\d?)(?![^/])": r"\1\2",
    r"(?<![^/])[PR] ?(\d+)$": r"Pos_\1",
    "#": " #",
}
# This stands in for a channel that has its role already, and matches no word.
_TAKEN = ChannelName("-")


class Position(NamedTuple):
    """One field before its sample is known: its channels, with the roles that could be told.

    ``fault`` says why it cannot be run, and ``is_undecided`` that the user could settle that by
    naming a channel. ``well`` is the one that its file states, which overrules one in its name.
    """

    field: Field
    channels: tuple[SurveyedChannel, ...]
    label: Label | None
    fault: str = ""
    is_undecided: bool = False
    well: str = ""

    @property
    def signal(self) -> SurveyedChannel | None:
        """The channel of the tagged protein."""
        return next((channel for channel in self.channels if channel.role == Role.SIGNAL), None)


def open_sets(found: FoundFiles, settings: InputSettings, read: ReadSettings) -> list[Position]:
    """Give each position once, and add to ``found`` what the files say."""
    opener = _Opener(found, settings, read)
    positions = [position for images in found.sets for position in opener.open(images)]
    found.notes += [f"Stacks with the axes {a}: {n:,}." for a, n in opener.axes.most_common(3)]
    # ``lone`` are the channels that are the signal in a field that has no other. One is if the
    # whole screen has no other channel. An unnamed one is if over 7 in 8 are unnamed.
    names = Counter(str(c.called).casefold() for position in positions for c in position.channels)
    is_usual = 8 * names[UNNAMED] > 7 * names.total()
    # Beside NUP49-GFP, a name without a tag is an untagged strain.
    labels = (p.label for p in positions if any(c.called.word for c in p.channels))
    is_usual |= len(names) == 2 and all(x and f"-{CHANNEL_MARK}" in x.path for x in labels)
    lone = set(names) if len(names) == 1 else {UNNAMED} if is_usual else set()
    return [opener.assign(position, lone) for position in positions]


class _Opener:
    """Opens image sets, and gives their channels roles. Equal names are matched only once."""

    def __init__(self, found: FoundFiles, settings: InputSettings, read: ReadSettings) -> None:
        given, self._markers = settings.words, settings.markers
        self._found, self._given, self._read = found, given, read
        self._find_roles = cache(self._match_roles)
        self._find_markers = cache(self._match_markers)
        self._by_number = any(map(is_channel_number, given.values()))
        self._by_colour = given.get(Role.SIGNAL, "").casefold() in COLOURS
        self._seen: set[object] = set()
        self.axes: Counter[str] = Counter()

    def _match_roles(self, names: tuple[ChannelName, ...]) -> dict[Role, tuple[int, ...]]:
        """A channel that the user calls a marker is not the signal, but may show nuclei too."""
        roles = find_roles(names, self._given)
        marked = self._find_markers(names) if self._markers else ()
        if set(marked).isdisjoint(roles[Role.SIGNAL]):
            return roles
        if Role.SIGNAL in self._given:
            raise PlastError("One channel was given as the signal and as a marker; choose one.")
        others = [_TAKEN if at in marked else name for at, name in enumerate(names)]
        return roles | {Role.SIGNAL: find_roles(others, self._given)[Role.SIGNAL]}

    def _match_markers(self, names: tuple[ChannelName, ...]) -> list[int]:
        if self._markers is None:
            return [at for at, name in enumerate(names) if is_dye(name)]
        return sorted({at for word in self._markers for at in find_given(names, word)})

    def open(self, images: ImageSet) -> Iterator[Position]:
        """Split a set into its positions, and its main file into its channels."""
        field = images.field
        label = (
            None if images.label is None else Label(images.label, "", field.protein or field.well)
        )
        main = self._choose_main(images.channels)
        if main is None:
            yield Position(field, images.channels, label)
            return
        path = main.source.path
        try:
            stacks = list_positions(path, self._read)
        except PlastError as error:
            yield Position(field, images.channels, label, str(error))
            return
        if len(images.channels) == 1 and main.name and is_exported_mask(path):
            self._found.ignored.append(Skipped(main.name.path, EXPORTED))
            return
        kept = dict(self._keep_fields(field.id, stacks))
        is_only = len(kept) == 1 and (len(stacks) == 1 or 0 in kept)
        if field.has(Role.MASK) and len(kept) > 1:
            self._found.incomplete.append(
                Skipped(field.id, "it has several positions but one mask")
            )
            return
        for number, stack in kept.items():
            self._found.times = max(self._found.times, stack.count("T"))
            if (axes := _describe_axes(stack)).count(",") > 1:
                self.axes[axes] += 1
            # The title of a file's only image is not read: it is often the file's earlier name.
            scene = "" if number is None else _clean_scene(stack.name)
            yield Position(
                field if is_only else replace(field, id=f"{field.id}#{(number or 0) + 1}"),
                self._split(images.channels, main, stack, number),
                label and label._replace(scene=scene, is_well=stack.is_well and bool(scene)),
                well=stack.name if stack.is_well else "",
            )

    def _choose_main(self, channels: Sequence[SurveyedChannel]) -> SurveyedChannel | None:
        """Give the file that may hold several channels, unless none needs opening."""
        if not self._found.holds_channels and not (self._by_colour or self._by_number):
            return None
        signal = [c for c in channels if c.role == Role.SIGNAL] or [
            channels[at] for at in self._find_roles(tuple(c.called for c in channels))[Role.SIGNAL]
        ]
        main = (signal or [c for c in channels if not c.called.word] or channels)[0]
        if main.source.path.suffix.lower() in PICTURES:
            if not (self._by_colour or self._by_number) or (signal and not main.role):
                return None
            return main if all(c.source.path == main.source.path for c in channels) else None
        return main if self._found.holds_channels else None

    def _keep_fields(
        self, name: str, stacks: Mapping[int | None, Stack]
    ) -> Iterator[tuple[int | None, Stack]]:
        """Give a file's positions that are fields, and note why the others are left out."""
        reasons = {n: _explain_no_field(s) if len(stacks) > 1 else "" for n, s in stacks.items()}
        if all(reasons.values()):
            reasons = dict.fromkeys(reasons, "")
        for number, stack in stacks.items():
            title = name if number is None else f"{name}#{number + 1}"
            if why := reasons[number]:
                self._found.ignored.append(Skipped(f"{title} {stack.name}".strip(), why))
            elif stack.refusal:
                self._found.incomplete.append(Skipped(title, f"it {stack.refusal}"))
            elif not stack.files:
                yield number, stack
            elif (place := (stack.files[0], number)) not in self._seen:
                # A position that lies in several files of a set is given only by the first.
                self._seen.add(place)
                yield number, stack

    def _split(
        self,
        channels: Sequence[SurveyedChannel],
        main: SurveyedChannel,
        stack: Stack,
        number: int | None,
    ) -> tuple[SurveyedChannel, ...]:
        """Give one position's channels, both inside the ``main`` file and in other files."""
        path = main.source.path
        linked = tuple(_relate(other, path) for other in stack.files or () if other != path)
        source, placed = main.source, channels
        if number is not None or linked:
            source = replace(source, position=number, linked=linked)
            placed = [c._replace(source=replace(c.source, position=number)) for c in channels]
        own = main._replace(source=source, spacing=fill_spacing(main.spacing, stack.spacing))
        apart = [c for c in placed if c.source.path not in (stack.files or (path,))]
        names = self._name_channels(stack, main, bool(apart))
        if len(names) == 1:
            own = own._replace(called=main.called._replace(name=main.called.name or names[0]))
            return own, *(c for c in placed if c in apart or c.role not in (None, main.role))
        inside = (
            SurveyedChannel(
                ChannelName("", name, n + 1),
                replace(source, channel=n),
                None,
                own.spacing,
                main.name,
            )
            for n, name in enumerate(names)
        )
        return (*apart, *inside)

    def _name_channels(
        self, stack: Stack, main: SurveyedChannel, has_others: bool
    ) -> Sequence[str]:
        """Give a name, which may be empty, for each channel inside a file.

        Colours and unlabelled planes count as channels only if the user has chosen one, as with
        signal=green or signal=2.
        """
        count = stack.count("C")
        if count == 1 and not has_others and not main.called.number:
            wanted = {word.casefold() for word in (*self._given.values(), *(self._markers or ()))}
            if (
                self._by_colour
                and stack.count("S") > 1
                and main.called.word.casefold() not in wanted
            ):
                return [colour if colour in wanted else "" for colour in COLOURS]
            if self._by_number and not main.called.word.isdecimal():
                count = max(stack.count("Q"), min(stack.count("S"), len(COLOURS)))
        return (*stack.channel_names, *[""] * count)[:count]

    def assign(self, position: Position, lone: Collection[str]) -> Position:
        """Give a position's channels their roles, or say why that cannot be done.

        ``lone`` are the channels that are the signal wherever they stand alone.
        """
        channels = list(position.channels)
        stated = {channel.role for channel in channels}
        names = tuple(_TAKEN if channel.role else channel.called for channel in channels)
        roles = {r: indices for r, indices in self._find_roles(names).items() if r not in stated}
        if len(names) == 1 and Role.SIGNAL in roles and not any(roles.values()):
            is_other = Role.SIGNAL in self._given and any(names[0])
            is_free = guess_role(names[0]) in (None, Role.SIGNAL) and not is_other
            if is_free and str(names[0]).casefold() in lone:
                roles[Role.SIGNAL] = (0,)
            elif position.fault:
                return position
        for role, indices in roles.items():
            if len(indices) == 1:
                channels[indices[0]] = channels[indices[0]]._replace(role=role)
        # A file that cannot be read fails by itself when it is run, and is tried again later.
        position = position._replace(channels=tuple(channels), fault="")
        for role, indices in roles.items():
            if len(indices) > 1:
                return _report_rivals(position, role, [channels[at] for at in indices])
        if position.signal is None:
            is_one_file = all(channel.source.channel is not None for channel in channels)
            return position._replace(fault=NO_SIGNAL, is_undecided=is_one_file)
        sources = [
            channel.source for channel in channels if channel.role not in (None, Role.MARKER)
        ]
        # Names are far quicker to compare than paths, and nearly always differ.
        may_repeat = len({source.path.name.lower() for source in sources}) < len(sources)
        if may_repeat and len(set(sources)) < len(sources):
            return position._replace(fault="one image is given as two of its channels")
        return self._add_markers(position)

    def _add_markers(self, position: Position) -> Position:
        names = tuple(channel.called for channel in position.channels)
        if not self._markers and all(channel.role for channel in position.channels):
            return position
        channels = list(position.channels)
        for at in self._find_markers(names):
            # Of two files with the same word, neither can be told to be the marker.
            if names.count(names[at]) > 1:
                continue
            if channels[at].role is None:
                channels[at] = channels[at]._replace(role=Role.MARKER)
            elif self._markers and channels[at].role in (Role.CELL, Role.NUCLEUS):
                channels.append(channels[at]._replace(role=Role.MARKER))
        return position._replace(channels=tuple(channels))


def _report_rivals(position: Position, role: Role, rivals: Sequence[SurveyedChannel]) -> Position:
    names = {str(channel.called).casefold(): str(channel.called) for channel in rivals}
    if len(names) > 1:
        fault = f"several channels could be its {role} ({list_some(names.values(), 3)})"
    else:
        paths = (channel.name.path for channel in rivals if channel.name)
        fault = f"several files could be its {role} ({list_some(paths, 3)})"
    return position._replace(fault=fault, is_undecided=len(names) > 1)


def _relate(other: Path, path: Path) -> str:
    return os.path.relpath(other, path.parent).replace(os.sep, "/")


def _explain_no_field(stack: Stack) -> str:
    return next((why for form, why in _NO_FIELDS.items() if re.search(form, stack.name, re.I)), "")


def _clean_scene(name: str) -> str:
    """Put the ways in which Leica's and Nikon's programs name positions into plain words."""
    for form, plain in _SCENE_FORMS.items():
        name = re.sub(form, plain, name)
    return name


def _describe_axes(stack: Stack) -> str:
    sizes = zip(stack.axes.replace("Q", "?"), stack.shape, strict=True)
    return ", ".join(f"{axis} {size}" for axis, size in sizes if size > 1 and axis != "S")
