"""Reading protein, channel, plate and well from the path of an image file."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import ENDINGS
from napari_plast.io.images.masks import ROI_ENDINGS
from napari_plast.io.screen.plate_maps import locate_well, name_well
from napari_plast.io.screen.roles import assign_words, match_any_word
from napari_plast.model import Role

_PLACEHOLDERS = {
    "protein": "[^/]+?",
    "channel": "[^/]+?",
    "field": "[^/]+?",
    "plate": "[^/]+?",
    "well": r"r\d+c\d+|[a-z]\d+|[^/]+?",
    "row": r"[a-z]+|\d+",
    "column": r"\d+",
    "replicate": "[^/]+?",
    "z": r"\d+",
    "time": r"\d+",
}
_MOST_PATTERN_PARTS = 16
_ENDING = re.compile(rf"(?:\.ome)?(?:{'|'.join(map(re.escape, ENDINGS + ROI_ENDINGS))})$", re.I)
_GAP = r"[-_. ]"
_OPERA = re.compile(
    r"(?P<well>r\d+c\d+)f\d+p(?P<z>\d+)-(?P<channel>ch\d+)sk(?P<time>\d+)fk\d+fl\d+\.tiff?$", re.I
)
_ZARR_PLATE = re.compile(
    r"(?P<plate>[^/]+?)(?:\.ome)?\.zarr/(?P<row>[a-z]+)/(?P<column>\d+)/\w+$", re.I
)
_COUNTER = r"(?:img|image|field|fov|pos|position|frame|site|snap|xy|rep|replicate|f|s)?[-_ ]?\d+"


@dataclass(frozen=True)
class Name:
    """What a file's path says. ``key`` is the path without what differs within a field."""

    path: str
    key: str
    channel: str = ""
    protein: str = ""
    field: str = ""
    plate: str = ""
    well: str = ""
    replicate: str = ""
    z: str = ""
    time: str = ""


def strip_ending(path: str) -> str:
    """Take off an image's ending, and no other dot."""
    return _ENDING.sub("", path)


def parse_by_pattern(
    paths: Sequence[str], pattern: str, channels: Mapping[Role, str]
) -> list[Name]:
    """Give the paths that fit a pattern, in any folder and whatever their letter case."""
    # Known words go first, so that {protein}_{channel} leaves a protein its underscores.
    forms = [_compile(pattern, word) for word in (match_any_word(channels), "[^/]+?")]
    matches = (forms[0].search(path) or forms[1].search(path) for path in paths)
    return [_read_match(match) for match in matches if match]


def parse_plain_names(paths: Sequence[str], channels: Mapping[Role, str]) -> list[Name]:
    """Understand ``<protein>…_<channel>``, folders by channel or protein, and Opera's names."""
    for form in (_OPERA, _ZARR_PLATE):
        names = [_read_match(match) for match in map(form.search, paths) if match]
        if 2 * len(names) > len(paths):
            keys = (re.sub(r"psk(fk1fl1)?$", "", name.key) for name in names)
            return [_read_folders(replace(n, key=k)) for n, k in zip(names, keys, strict=True)]
    word = re.compile(rf"(?:^|{_GAP}+)({match_any_word(channels)})(?=$|{_GAP})", re.I)
    roles = assign_words(channels)
    # The UCSF collection's co-localization sets are no part of its screen.
    paths = [path for path in paths if "_coloc" not in path.lower()]
    inside = defaultdict(set)
    for folder, _, file in (strip_ending(path).rpartition("/") for path in paths):
        inside[folder].add(_cut_last(word, file)[0])
    # A folder that holds several channels is no channel's, even if it is called nucleus.
    mixed = {folder for folder, words in inside.items() if len(words - {""}) > 1}
    names = [_find_channel(path, word, roles, path.rpartition("/")[0] in mixed) for path in paths]
    has_signal = sum(roles.get(name.channel) == "signal" for name in names)
    has_word = sum(bool(n.channel) and roles.get(n.channel) != "mask" for n in names)
    if 8 * has_signal < len(names) and 3 * has_word < len(names):
        # A word that only a few files have is part of their name, as in cell_periphery.
        names = [
            name if roles.get(name.channel) == "mask" else Name(name.path, strip_ending(name.path))
            for name in names
        ]
    return _find_wells([_read_folders(_find_protein(name, roles)) for name in names])


def _compile(pattern: str, channel: str) -> re.Pattern[str]:
    parts = re.split(r"(\{[^{}]*\}|\*\*/|\*+|\?)", pattern.replace("\\", "/").removeprefix("./"))
    if len(parts) // 2 > _MOST_PATTERN_PARTS:
        raise PlastError(f"The pattern has over {_MOST_PATTERN_PARTS} placeholders and stars.")
    expression = ""
    for number, part in enumerate(parts):
        name = part[1:-1].lower()
        if number % 2 == 0:
            if re.search("[{}]", part):
                raise PlastError(f"The pattern {pattern} has a brace that is not paired.")
            expression += re.sub(r"\\\.tiff?$", r"\\.tiff?", re.escape(part), flags=re.I)
        elif not part.startswith("{"):
            expression += {"**/": "(?:.*/)?", "?": "[^/]"}.get(part, "[^/]*")
        elif name not in _PLACEHOLDERS:
            known = ", ".join(f"{{{name}}}" for name in _PLACEHOLDERS)
            raise PlastError(f"The pattern has the unknown placeholder {part}; use {known}.")
        elif f"(?P<{name}>" in expression:
            expression += f"(?P={name})"
        else:
            expression += f"(?P<{name}>{channel if name == 'channel' else _PLACEHOLDERS[name]})"
    if not re.search(r"\(\?P<(protein|well|row)>", expression):
        raise PlastError(f"The pattern {pattern} names no protein; add {{protein}} or {{well}}.")
    return re.compile(f"(?:^|/){expression}$", re.I)


def _read_match(match: re.Match[str]) -> Name:
    parts = match.groupdict()
    key = match.string
    varying = [name for name in ("channel", "z", "time") if name in parts]
    for start, end in sorted(map(match.span, varying), reverse=True):
        key = key[:start] + "\0" + key[end:]
    # The channel may be named twice: by a folder and by the file.
    if "(?P=channel)" in match.re.pattern:
        key = re.sub(re.escape(parts["channel"]), "\0", key, flags=re.I)
    key = re.sub(rf"{_GAP}*\0|^\0/", "", strip_ending(key)).replace("//", "/").lstrip("/")
    if "row" in parts:
        parts["well"] = name_well(parts.pop("row"), parts.get("column", ""))
    parts.pop("column", None)
    parts["channel"] = parts.get("channel", "").casefold()
    return Name(match.string, key, **parts)


def _find_channel(
    path: str, word: re.Pattern[str], roles: Mapping[str, Role], is_mixed: bool
) -> Name:
    *folders, stem = strip_ending(path).split("/")
    in_folders = [f.casefold() for f in folders if word.fullmatch(f) and not is_mixed]
    folders = [f for f in folders if f.casefold() not in (*in_folders, "images")]
    channel, rest = _cut_last(word, stem)
    if roles.get(channel) == "mask":
        # Cellpose names a mask after its image: X_DIC_cp_masks.
        source, shorter = _cut_last(word, rest)
        rest = shorter if roles.get(source) in ("cell", "nucleus") else rest
    elif in_folders and (in_folders[-1] in roles or not channel):
        # The folder decides: in DIC/NUP49-GFP.tif, the word in the name belongs to the strain.
        channel = in_folders[-1]
    return Name(path, "/".join([*folders, rest]).strip("/"), channel)


def _cut_last(word: re.Pattern[str], stem: str) -> tuple[str, str]:
    found = list(word.finditer(stem))
    if not found:
        return "", stem
    rest = stem[: found[-1].start()] + stem[found[-1].end() :]
    return found[-1][1].casefold(), rest.strip("-_. ")


def _find_protein(name: Name, roles: Mapping[str, Role]) -> Name:
    *folders, stem = name.key.split("/")
    if name.channel and roles.get(name.channel) != "mask":
        lead = re.split("[_ ]", stem)[0]
    else:
        lead = re.sub(rf"(?:[_ ](?:{_COUNTER}|ver\d+.*))+$", "", stem, flags=re.I)
    if folders and re.fullmatch(rf"{_COUNTER}|img|image|field|fov|pos|snap|", lead, re.I):
        lead = folders[-1]
    replicate = re.search(rf"(?:^|{_GAP}|/)rep(?:licate)?[-_ ]?(\d+)(?=$|{_GAP}|/)", name.key, re.I)
    return replace(name, protein=lead or name.channel, replicate=replicate[1] if replicate else "")


def _read_folders(name: Name) -> Name:
    plate = re.search(r"(?:^|/)(plate[-_ ]?\w+)(?=[-/ ])", name.path, re.I)
    return replace(name, plate=plate[1]) if plate and not name.plate else name


def _find_wells(names: list[Name]) -> list[Name]:
    """If every file is named after a well, then these are wells and not proteins."""
    # Stray files name no channel.
    judged = [name for name in names if name.channel] or names
    stems = (name.key.rpartition("/")[2] for name in judged)
    # f1 and f2 are fields, and what has a version is a strain of the UCSF collection.
    is_other = all(re.match(rf"{_COUNTER}\b|f\d+_|.*_ver\d\d", stem, re.I) for stem in stems)
    if not all(map(_split_well, judged)) or (is_other and not all(map(_is_in_well_folder, judged))):
        return names
    wells = [_split_well(name) or name for name in names]
    # The same well of two folders is not the same strain, unless those are replicates.
    parents = [n.key.rpartition("/")[0].removesuffix(n.well).strip("/") for n in wells]
    if len({parent for n, parent in zip(wells, parents, strict=True) if n.well}) == 1:
        return wells
    pairs = zip(wells, parents, strict=True)
    return [n if n.plate or n.replicate else replace(n, plate=parent) for n, parent in pairs]


def _is_in_well_folder(name: Name) -> bool:
    return locate_well(name.protein) is not None and f"{name.protein}/" in name.key


def _split_well(name: Name) -> Name | None:
    stem = name.key.rpartition("/")[2]
    parts = re.match(
        r"(?:(plate[-_ ]?[^\W_]+)[-_ ])?(?:well[-_ ]?)?([a-p]\d\d?)(?:$|[-_ ])", stem, re.I
    )
    plate, well = (
        (parts[1], parts[2]) if parts and not _is_in_well_folder(name) else (None, name.protein)
    )
    place = locate_well(well)
    if place is None or place[0] > 15 or place[1] > 23:
        return None
    return replace(name, protein="", well=well, plate=plate or name.plate)
