"""Gathering a folder's image files into sets, one for each field."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import ENDINGS, is_zarr_image
from napari_plast.io.images.masks import ROI_ENDINGS
from napari_plast.io.names import list_some
from napari_plast.io.screen.naming import Name, parse_by_pattern, parse_plain_names
from napari_plast.io.screen.roles import assign_words
from napari_plast.model import Field, Role, Screen, Skipped, Source
from napari_plast.settings.inputs import InputSettings, ReadSettings

PROJECT_FILE = "project.json"


def scan_folder(source: Path, settings: InputSettings, read: ReadSettings) -> Screen:
    """Pair the files of a folder by name. A file of several channels is left as the signal."""
    is_image = source.is_file() or is_zarr_image(source)
    root = source.parent if is_image else source
    found = [source.name] if is_image else _list_images(root)
    # The name of an OME-Zarr plate shows that its folders are rows and columns.
    plate = f"{source.name}/" if source.suffix.lower() == ".zarr" and not is_image else ""
    files = {unicodedata.normalize("NFC", plate + path): root / path for path in found}
    if not files:
        raise PlastError(f"{source} holds no images; name their folder, or a manifest.")
    if settings.pattern:
        pattern = unicodedata.normalize("NFC", settings.pattern)
        names = parse_by_pattern(list(files), pattern, settings.channels)
        if not names:
            raise PlastError(
                f"No file in {source} fits the pattern {pattern}; they are named like "
                f"{next(iter(files))}."
            )
    else:
        names = parse_plain_names(list(files), settings.channels)
    named = {name.path for name in names}
    why = "it does not fit the pattern" if settings.pattern else "it is not named like the others"
    ignored = [Skipped(path, why) for path in files if path not in named]

    roles = assign_words(settings.channels)
    if not any(roles.get(name.channel) == "signal" for name in names):
        _require_unsplit(source, names, roles)
        roles[""] = "signal"
    ignored += [
        Skipped(
            n.path, f"the channel {n.channel} has no role" if n.channel else "it names no channel"
        )
        for n in names
        if n.channel not in roles
    ]
    names = _choose_time([name for name in names if name.channel in roles], read)
    fields, incomplete = [], []
    for members in _group(names, roles):
        outcome = _make_field(members, roles, files)
        if isinstance(outcome, Field):
            fields.append(outcome)
        elif all(roles[name.channel] == "mask" for name in members):
            ignored += [Skipped(name.path, "it is a mask of no field") for name in members]
        else:
            incomplete.append(outcome)
    return Screen(tuple(fields), tuple(incomplete), tuple(ignored))


def _list_images(root: Path) -> list[str]:
    found = []
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        prefix = here.relative_to(root).as_posix().removeprefix(".") if here != root else ""
        prefix = f"{prefix}/" if prefix else ""
        is_new = (real := here.resolve()) not in seen
        seen.add(real)
        if not is_new or (prefix and PROJECT_FILE in files):
            folders.clear()
        elif prefix and {".zattrs", "zarr.json"} & set(files) and is_zarr_image(here):
            found.append(prefix[:-1])
            folders.clear()
        else:
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            visible = (name for name in files if not name.startswith("."))
            found += [prefix + n for n in visible if n.lower().endswith(ENDINGS + ROI_ENDINGS)]
    return sorted(found)


def _require_unsplit(source: Path, names: Sequence[Name], roles: dict[str, Role]) -> None:
    """With no file named as the signal, the files must be whole fields and not other channels."""
    words = Counter(name.channel for name in names if roles.get(name.channel) != "mask")
    if set(words) != {""}:
        seen = list_some([word for word, _ in words.most_common() if word], 8) or "only masks"
        raise PlastError(
            f"No file in {source} is named as the signal, the tagged protein's channel (the names "
            f"show {seen}); if there is one, give its word with --channel signal=WORD."
        )


def _choose_time(names: list[Name], read: ReadSettings) -> list[Name]:
    times = sorted({int(name.time) for name in names if name.time})
    if len(times) < 2:
        return names
    if read.time is None or read.time > len(times):
        raise PlastError(f"The files are a series of {len(times)} time points; give --time.")
    return [name for name in names if int(name.time) == times[read.time - 1]]


def _group(names: Sequence[Name], roles: dict[str, Role]) -> list[list[Name]]:
    by_path, by_parts = defaultdict(list), defaultdict(list)
    for name in names:
        by_path[name.key.casefold()].append(name)
        by_parts[name.protein, name.plate, name.well, name.replicate, name.field].append(name)
    # Where no two channels share a path, it holds something like each channel's exposure time.
    is_paired = any(len({roles[n.channel] for n in members}) > 1 for members in by_path.values())
    is_one_role = len({roles[name.channel] for name in names} - {"mask"}) == 1
    return list((by_path if is_paired or is_one_role else by_parts).values())


def _make_field(
    members: Sequence[Name], roles: dict[str, Role], files: dict[str, Path]
) -> Field | Skipped:
    by_role = defaultdict(list)
    for name in sorted(members, key=lambda name: int(name.z or 0)):
        by_role[roles[name.channel]].append(name)
    if "signal" not in by_role:
        return Skipped(members[0].key, "it has no signal image")
    signal = by_role["signal"][0]
    sources = {}
    for role, planes in by_role.items():
        if role == "mask":
            planes = [n for n in planes if not n.path.lower().endswith(ROI_ENDINGS)] or planes
        if len({name.z for name in planes}) < len(planes):
            rivals = list_some((name.path for name in planes), 3)
            return Skipped(signal.key, f"several files could be its {role} ({rivals})")
        first, *others = (files[name.path] for name in planes)
        sources[role] = Source(first, more_planes=tuple(others))
    return Field(
        signal.key or signal.protein,
        signal.protein,
        plate=signal.plate,
        well=signal.well,
        replicate=signal.replicate,
        **sources,
    )
