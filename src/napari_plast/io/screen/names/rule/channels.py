"""Finding the channel, plane and time in plain names.

A word marks a channel if another file has the same name but for that word: ``SEC7_GFP`` pairs with
``SEC7_DIC``, and both have the key ``SEC7``. The GFP of ``NUP49-GFP_DIC`` marks none, since no file
pairs with it there.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from napari_plast.io.screen.channels.roles import (
    EVERYDAY,
    NUMBERED,
    ChannelName,
    is_channel_number,
    is_signal_word,
    keep_named,
    read_role,
)
from napari_plast.io.screen.names.naming import (
    Meaning,
    Name,
    Span,
    cut_out,
    drop_images_folder,
    make_label,
    read_number,
    strip_ending,
)
from napari_plast.io.screen.names.rule.parts import EXPOSURE, RUN_ON, Kind, TypedPart, split_parts
from napari_plast.model import Role

_LASERS = {"405", "440", "445", "458", "470", "488", "491", "514", "515", "525", "532", "543"}
_LASERS |= {"555", "561", "568", "594", "633", "635", "638", "640", "642", "647"}
_NAMELESS = (Kind.PROJECTION, Kind.TAG, Kind.CHANNEL, Kind.NUMBER)
_THUMBNAIL = re.compile(r"(?<![a-z])thumb(?:nail)?s?(?![a-z])", re.I)
_WELL = re.compile(r"(?:A[A-F]|[A-Z])\d\d?")


class _Option(NamedTuple):
    """One way to read a name: ``part`` is its channel, and ``rest`` is left once ``cut`` is out.

    The ``key`` is the rest in small letters, and less the parts that are ignored.
    """

    part: TypedPart | None
    cut: tuple[TypedPart, ...]
    rest: str
    key: str

    @property
    def word(self) -> str:
        return self.part.text.casefold() if self.part else ""


@dataclass
class _File:
    """A name in its parts. ``counters`` are those that number its plane and its time."""

    path: str
    stem: str
    parts: list[TypedPart]
    counters: dict[Meaning, TypedPart] = field(default_factory=dict)
    # Parts in which the channels of one field may differ, such as MAX or an exposure time.
    ignored: list[TypedPart] = field(default_factory=list)

    def is_in_name(self, part: TypedPart) -> bool:
        return part.start > self.stem.rfind("/")

    def locate(self, part: TypedPart) -> tuple[bool, int, str]:
        """Give where a word stands: in the file's name or not, after how many such, and itself."""
        earlier = [p for p in _of_kind(self, Kind.CHANNEL, Kind.TAG) if p.start < part.start]
        return self.is_in_name(part), len(earlier), part.text.casefold()

    def is_folder(self, part: TypedPart) -> bool:
        return part.gap == "/" and self.stem[part.end : part.end + 1] == "/"

    def without(self, parts: Collection[TypedPart]) -> str:
        if not (parts or self.counters):
            return drop_images_folder(self.stem)
        spans = {(part.start, part.end) for part in (*parts, *self.counters.values())}
        return drop_images_folder(cut_out(self.stem, spans))

    def option(self, part: TypedPart | None, *others: TypedPart) -> _Option:
        """Read ``part`` as the channel, and leave it and ``others`` out of the key."""
        cut = (part, *others) if part else ()
        rest = self.without(cut)
        key = self.without((*cut, *self.ignored)) if self.ignored else rest
        return _Option(part, cut, rest, key.casefold())


def read_plain_names(
    paths: Sequence[str], channels: Mapping[Role, str], holds_channels: bool
) -> list[Name]:
    """Read each path's channel, plane and time, and leave the rest as its label.

    ``holds_channels`` says that every file holds all its field's channels.
    """
    given = [word.casefold() for role, word in keep_named(channels).items() if role != Role.MASK]
    words = [word for word in given if not is_channel_number(word)]
    files = _split(paths, words)
    if holds_channels:
        return _name_all(files, _cut_tags(files))
    chosen, paired = _choose(files, words)
    if not paired and _ignore_exposures(files):
        chosen, paired = _choose(files, words)
    # NUP49GFP and NUP49DIC pair only if channels' words are split off inside a part.
    if not paired and any(map(RUN_ON.search, paths)):
        joined = _split(paths, words, is_run_on=True)
        if 2 * len((tried := _choose(joined, words))[1]) > len(paths):
            return _name_all(joined, tried[0])
    # With signal=2, the 2 of SEC7_2.tif is the channel, unless the names have a word such as c2
    # that the number could mean.
    if words != given and all(not o.part or _is_tag(o.part) for o in chosen) and not paired:
        files = _split(paths, words := given)
        chosen, paired = _choose(files, words)
    if unknown := _find_unknown_channels(files, chosen, paired, any(map(str.isdecimal, words))):
        files = _split(paths, [*words, *sorted(unknown)])
        chosen, paired = _choose(files, words)
    return _name_all(files, chosen)


def _split(paths: Sequence[str], words: Sequence[str], is_run_on: bool = False) -> list[_File]:
    """Split every path, and correct the kinds that only the other names show to be wrong."""
    stems = [strip_ending(path) for path in paths]
    files = [
        _File(p, s, split_parts(s, words, is_run_on)) for p, s in zip(paths, stems, strict=True)
    ]
    parts = {part for file in files for part in file.parts}
    texts, kinds = {part.text for part in parts}, {part.kind for part in parts}
    wells = _find_wells(files) if any(map(_WELL.fullmatch, texts)) else {}
    # 405 is a laser's wavelength, unless 404 or 406 is there too and shows that it counts images.
    lasers = {n for n in _LASERS & texts if not {str(int(n) - 1), str(int(n) + 1)} & texts}
    for file in files if wells or lasers or Kind.PROJECTION in kinds else ():
        for at, part in enumerate(file.parts):
            if wells.get(file.path) is part and part.text.casefold() not in words:
                file.parts[at] = part._replace(kind=Kind.WORD)
            elif part.text in lasers:
                file.parts[at] = part._replace(kind=Kind.CHANNEL)
        # In MAX_SEC7_GFP, MAX marks a projection. In MAX_1_GFP it is the only name, so a gene.
        if any(part.kind not in _NAMELESS for part in file.parts):
            file.ignored = [part for part in file.parts if part.kind is Kind.PROJECTION]
    for meaning, kind in ((Meaning.Z, Kind.PLANE), (Meaning.TIME, Kind.TIME)):
        if kind in kinds:
            _take_series(files, meaning, kind)
    return files


def _find_wells(files: Sequence[_File]) -> dict[str, TypedPart]:
    """Give, by path, the well that looks like a channel, time or plane, as C01 and T01 do.

    Such a part is a well if other names have one that can be nothing else, such as B02, or if the
    names have plates.
    """
    found = {f.path: own for f in files if (own := [p for p in f.parts if _WELL.fullmatch(p.text)])}
    lone = {path: own[0] for path, own in found.items() if len(own) == 1}
    has_rows = any(part.kind is Kind.WORD for part in lone.values())
    has_plates = any(_of_kind(file, Kind.PLATE) for file in files)
    # In B02_C01 the well is B02. In C1-B02 it is B02 too, since Fiji puts C1- before a name.
    named = {file.path for file in files if _of_kind(file, Kind.GENE)}
    wells = {path: max(own, key=lambda part: len(part.text)) for path, own in found.items()}
    return {
        path: part
        for path, part in wells.items()
        if all(other.kind is not Kind.WORD for other in found[path])
        if has_rows or (len(part.text) > 2 and (has_plates or not (path in lone or path in named)))
    }


def _take_series(files: Sequence[_File], meaning: Meaning, kind: Kind) -> None:
    """Read ``z01`` as a plane, or ``t01`` as a time, if some files differ in nothing else."""
    found = [(file, parts[-1]) for file in files if (parts := _of_kind(file, kind))]
    numbers = defaultdict(set)
    for file, part in found:
        numbers[file.without([part])].add(read_number(part.text))
    if any(len(series) > 1 for series in numbers.values()):
        for file, part in found:
            file.counters[meaning] = part


def _of_kind(file: _File, *kinds: Kind) -> list[TypedPart]:
    return [part for part in file.parts if part.kind in kinds]


def _ignore_exposures(files: Sequence[_File]) -> bool:
    """Let ``SEC7_GFP_100ms`` pair with ``SEC7_DIC_10ms``, and tell whether any name has a time.

    Nothing is ignored if two files differ only in their exposure time.
    """
    times = [[p for p in file.parts if re.fullmatch(EXPOSURE, p.text, re.I)] for file in files]
    pairs = list(zip(files, times, strict=True))
    if not any(times):
        return False
    if len({f.without(t) for f, t in pairs}) < len({f.without(()) for f in files}):
        return False
    for file, parts in pairs:
        file.ignored += parts
    return True


def _list_options(file: _File) -> Iterator[_Option]:
    """Give each way in which a name may show its channel."""
    found = _of_kind(file, Kind.CHANNEL, Kind.TAG)
    in_name = [part for part in found if file.is_in_name(part)]
    for part in found:
        # GFP/SEC7_GFP pairs with DIC/SEC7_DIC, and GFP/SEC7-GFP with DIC/SEC7-GFP.
        if file.is_folder(part) and in_name:
            yield file.option(part, in_name[-1])
        yield file.option(part)
    # A channel may be named twice, as in GFP_488 and DAPI_405.
    for first, second in pairwise(in_name):
        if not _is_tag(first):
            known = first if read_role(ChannelName(first.text)) else second
            yield file.option(known, first, second)


def _is_tag(part: TypedPart) -> bool:
    """Tell whether a part is joined on as a tag is, like the GFP of ``NUP49-GFP``."""
    return part.kind is Kind.TAG and part.gap in ("-", "::")


def _choose(files: Sequence[_File], given: Collection[str]) -> tuple[list[_Option], set[int]]:
    """Choose an option for each file, and give the indices of the files that found a partner."""
    options = [list(_list_options(file)) for file in files]
    whole = [file.option(None) for file in files]
    words_by_key: dict[str, dict[str, Kind]] = defaultdict(dict)
    for option in (*whole, *(option for own in options for option in own)):
        words_by_key[option.key][option.word] = option.part.kind if option.part else Kind.WORD

    chosen: dict[int, _Option] = {}
    for at, file in enumerate(files):
        own = [
            option for option in options[at] if _is_paired(file, option, words_by_key[option.key])
        ]
        if len(own) > 1:
            own = [max(own, key=lambda o: _rank_pairing(file, o, words_by_key[o.key], given))]
        if own:
            chosen[at] = own[0]
    keys = {option.key for option in chosen.values()}
    for at, file in enumerate(files):
        if at not in chosen and whole[at].key in keys:
            # Beside NUP49-GFP_BF, NUP49-GFP is the tag's own channel.
            tag = file.parts[-1] if file.parts and file.parts[-1].kind is Kind.TAG else None
            chosen[at] = whole[at]._replace(part=tag)
    paired = set(chosen)

    if len(paired) == len(files):
        return [chosen[at] for at in range(len(files))], paired

    used = {files[at].locate(o.part) for at, o in chosen.items() if o.part}
    usual = _find_usual_words(files, options)
    for at, file in enumerate(files):
        if at not in paired:
            ranks = [(_rank_alone(file, o, used, given, usual), o) for o in options[at]]
            chosen[at] = max([((0,), whole[at]), *ranks], key=lambda pair: pair[0])[1]
    return [chosen[at] for at in range(len(files))], paired


def _find_usual_words(files: Sequence[_File], options: Sequence[Sequence[_Option]]) -> set[str]:
    """Give the words that are common enough to mark a channel in a file with no partner.

    They are those in a third of the names and, if a third show any channel, each name's last.
    """
    counts = Counter(word for own in options for word in {option.word for option in own})
    usual = {word for word, count in counts.items() if count > 1 and 3 * count >= len(files)}
    if 3 * sum(map(bool, options)) >= len(files):
        usual |= {file.parts[-1].text.casefold() for file in files if file.parts}
    return usual


def _is_paired(file: _File, option: _Option, partners: Mapping[str, Kind]) -> bool:
    """Tell whether other files, with the words ``partners``, are this one's other channels."""
    if len(partners) < 2 or option.part is None:
        return False
    if any(kind is Kind.CHANNEL for kind in partners.values()):
        return True
    # SEC7-GFP_DIC and SEC7-RFP_DIC are two strains, since DIC could be the channel of both.
    rivals = [p for p in _of_kind(file, Kind.CHANNEL) if p.text.casefold() not in EVERYDAY]
    return not any(_is_tag(option.part) or p.start > option.part.start for p in rivals)


def _rank_pairing(
    file: _File, option: _Option, partners: Mapping[str, Kind], given: Collection[str]
) -> tuple[int, ...]:
    """Rank one of several ways in which a file pairs. Earlier entries outweigh later ones."""
    assert option.part
    is_tags = _is_tag(option.part) and all(k is not Kind.CHANNEL for k in partners.values())
    return (
        not is_tags,
        any(word in given for word in partners),
        any(read_role(ChannelName(word)) for word in partners),
        file.is_in_name(option.part) and len(option.cut) == 1,
        option.part.start,
        len(option.cut),
    )


def _rank_alone(
    file: _File,
    option: _Option,
    used: Collection[tuple[bool, int, str]],
    given: Collection[str],
    usual: Collection[str],
) -> tuple[int, ...]:
    """Rank a reading of a file that has no partner. To read no channel at all has the rank (0,)."""
    part = option.part
    assert part
    is_in_name = file.is_in_name(part)
    is_known = file.locate(part) in used or option.word in given
    is_everyday = option.word in EVERYDAY or not part.gap or option.word in _LASERS
    is_placed = (is_in_name and len(option.cut) < 3) or file.is_folder(part)
    if not is_placed or (is_everyday and not is_known and not (option.word in usual and part.gap)):
        return (-1,)
    is_sure = part.kind is Kind.CHANNEL and (is_known or not is_everyday)
    return 1, is_sure, is_known, not is_everyday, not _is_tag(part), part.start, len(option.cut)


def _find_unknown_channels(
    files: Sequence[_File], chosen: Sequence[_Option], paired: Collection[int], numbers: bool
) -> set[str]:
    """Find words such as the Quad of ``SEC7_Quad``, which stands where ``SEC7_GFP`` has GFP.

    With ``numbers``, a bare number may be such a word too.
    """
    keys = {option.key for option in chosen if option.part}
    kinds = (Kind.WORD, Kind.INITIALS, Kind.STRAIN_ID, *([Kind.NUMBER] if numbers else []))
    return {
        part.text.casefold()
        for at, file in enumerate(files)
        if keys and at not in paired and (not (own := chosen[at].part) or own.kind is Kind.TAG)
        for part in _of_kind(file, *kinds)
        if (key := file.option(part).key) in keys and key != chosen[at].key
        if file.is_in_name(part) or not own
    }


def _cut_tags(files: Sequence[_File]) -> list[_Option]:
    """Name files that hold all channels: ``NUP49-GFP.nd2`` is NUP49, unless another would be."""
    options = []
    for file in files:
        found = [p for p in _of_kind(file, Kind.TAG, Kind.CHANNEL) if file.is_in_name(p)]
        is_signal = found and is_signal_word(found[-1].text)
        options.append(file.option(found[-1] if is_signal else None)._replace(part=None))
    stems = defaultdict(set)
    for file, option in zip(files, options, strict=True):
        stems[option.key].add(file.option(None).key)
    pairs = zip(files, options, strict=True)
    return [option if len(stems[option.key]) == 1 else f.option(None) for f, option in pairs]


def _name_all(files: Sequence[_File], chosen: Sequence[_Option]) -> list[Name]:
    # A field's id is its signal's name less the channel, with any MAX_ or exposure time kept.
    ids: dict[str, tuple[tuple[bool, bool], str]] = {}
    for file, option in zip(files, chosen, strict=True):
        entry = ((not is_signal_word(option.word), bool(file.ignored)), option.rest)
        ids[option.key] = min(ids.get(option.key, entry), entry)
    return [_name(file, o, ids[o.key][1]) for file, o in zip(files, chosen, strict=True)]


def _name(file: _File, option: _Option, key: str) -> Name:
    spans = [Span(part.start, part.end, Meaning.CHANNEL) for part in {*option.cut} if option.part]
    spans += [Span(part.start, part.end, meaning) for meaning, part in file.counters.items()]
    spans += [Span(part.start, part.end, Meaning.IGNORE) for part in file.ignored]
    label = make_label(file.stem, spans)
    word = option.part.text if option.part else ""
    twice = [p.text for p in option.cut[1:] if len(option.cut) > 2 and p is not option.part]
    numbered = NUMBERED.match(word)
    word, name = (numbered[0], word[numbered.end() :]) if numbered else (word, "".join(twice))
    z, time = file.counters.get(Meaning.Z), file.counters.get(Meaning.TIME)
    is_thumbnail = len(file.parts) > 1 and _THUMBNAIL.search(file.stem)
    return Name(
        file.path,
        key,
        word,
        name,
        label,
        z=read_number(z.text) if z else None,
        time=read_number(time.text) if time else None,
        is_projection=any(part.kind is Kind.PROJECTION for part in file.ignored),
        left_out="it is a thumbnail" if is_thumbnail else "",
        spans=tuple(spans),
    )
