"""Finding the fields of all of a project's folders, with the one that a run names among them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.atomic import write_bytes
from napari_plast.io.images.read import list_positions
from napari_plast.io.names import are_repeated_daily, join_conditions, require_plain_genotypes
from napari_plast.io.screen.channels.markers import unify_markers
from napari_plast.io.screen.channels.roles import list_numbered
from napari_plast.io.screen.discover import find_screen
from napari_plast.io.screen.files.folders import make_text
from napari_plast.io.screen.names.rule.labels import (
    LabelReading,
    read_known_conditions,
    read_labels,
)
from napari_plast.io.screen.names.rule.rows import Label
from napari_plast.model import Field, Role, Sample, Screen
from napari_plast.project.store.fields import FieldRecord, InputReport
from napari_plast.project.store.folder import ProjectFolder
from napari_plast.project.store.image_folders import ImageFolder
from napari_plast.project.store.stamps import fingerprint_file, make_relative
from napari_plast.settings import Settings

Named = TypeVar("Named", Field, FieldRecord)

_LANDMARKS = 5


@dataclass(frozen=True, eq=False)
class FoundFields:
    """The fields that a run would give a project, sorted by id.

    Attributes
    ----------
    records
        By id, with no result yet.
    away
        The ids of the fields whose files are missing. Each keeps its last stamps, if it has any.
    """

    folders: Sequence[ImageFolder]
    fields: Sequence[Field]
    records: Mapping[str, FieldRecord]
    away: frozenset[str]
    report: InputReport

    def split_by_folder(self) -> dict[int, tuple[Settings, list[Field]]]:
        """Give the settings and the fields of each folder that has any, by its number."""
        split = {one.number: (one.settings, list[Field]()) for one in self.folders}
        for field in self.fields:
            split[self.records[field.id].folder][1].append(field)
        return {number: own for number, own in split.items() if own[1]}


def list_pooled(new: Iterable[FieldRecord], others: Iterable[FieldRecord]) -> list[str]:
    """List the proteins that would be pooled with ``others``, if most of the ``new`` would be.

    They would be if they have the same replicate, and neither has a condition.
    """
    own = {(one.sample, one.replicate) for one in new}
    shared = own & {(one.sample, one.replicate) for one in others if not one.condition}
    return sorted({sample.protein for sample, _ in shared}) if 2 * len(shared) > len(own) else []


def name_after_places(found: FoundFields, added: ImageFolder) -> list[ImageFolder]:
    """Give the folders, with those that have no condition named after their places if need be.

    So ``day1/ctrl`` and ``day1/rapa`` become ctrl and rapa. Folders that differ only by a date or a
    replicate's number stay one condition.
    """
    folders = list(found.folders)
    if not _would_pool(found, added):
        return folders
    is_distinct = len({_find_place(one).name for one in folders}) == len(folders)
    for depth in (1, 2) if is_distinct else (2,):
        names = {number: one.condition for number, one in _read_places(folders, depth).items()}
        if len(set(names.values())) > 1:
            break
    # A later repeat joins the condition of the first, however that was worded.
    worded = {name: name for name in names.values()}
    worded |= {names[f.number]: f.condition for f in folders if f.condition and names[f.number]}
    return [replace(one, condition=one.condition or worded[names[one.number]]) for one in folders]


def _would_pool(found: FoundFields, added: ImageFolder) -> bool:
    """Tell whether most of a folder's samples are others' again, as far as the files' names go."""
    folders = {one.number: one for one in found.folders}
    places = _read_places(found.folders, 2)
    paths = [make_text("/".join(_find_place(one).parts[-2:])) for one in found.folders]
    # A known word, such as rapamycin, outweighs the files' own conditions and replicates.
    is_told = any(read_known_conditions(paths).values())
    sides: tuple[list[FieldRecord], list[FieldRecord]] = [], []
    for one in found.records.values():
        condition = one.condition[len(folders[one.folder].condition) :].strip()
        replicate = "" if one.replicate == places[one.folder].replicate else one.replicate
        if is_told:
            own = replace(one, protein=f"{one.protein} {condition}", condition="", replicate="")
        else:
            own = replace(one, condition=condition, replicate=replicate)
        sides[one.folder != added.number].append(own)
    return bool(list_pooled(*sides))


def _name_repeats(
    folders: Sequence[ImageFolder], records: Mapping[str, FieldRecord]
) -> dict[str, str]:
    """Give the fields whose replicate is their folder's date or number, each with that.

    So folders that are added one by one give the replicates that they would give in one run.
    """
    readings = _read_places([one for one in folders if not one.path.is_file()], 2)
    names = {number: reading.replicate for number, reading in readings.items()}
    if len(set(names.values())) < 2:
        return {}
    named = [one for one in records.values() if names.get(one.folder) and not one.well]
    by_day = are_repeated_daily((one.sample, names[one.folder], one.replicate) for one in named)
    return {one.id: names[one.folder] for one in named if by_day or not one.replicate}


def _find_place(folder: ImageFolder) -> Path:
    return folder.path.with_suffix("") if folder.path.is_file() else folder.path


def _read_places(folders: Sequence[ImageFolder], depth: int) -> dict[int, LabelReading]:
    """Read the last parts of the folders' paths, by the rule for files' names."""
    labels = {
        f.number: Label(make_text("/".join([*_find_place(f).parts[-depth:], ""])), protein="-")
        for f in folders
    }
    readings = read_labels(labels.values(), "")
    return {number: readings[label] for number, label in labels.items()}


def respell(records: Iterable[Named], known: Iterable[Named] = ()) -> list[Named]:
    """Give proteins and conditions that differ only in letter case the spelling that came first."""
    records, spellings = list(records), dict[tuple[str, str], str]()
    every = [*known, *records]
    require_plain_genotypes((one.condition for one in every), "this project")
    for one in every:
        for name in Sample._fields:
            spellings.setdefault((name, getattr(one, name).casefold()), getattr(one, name))
    return [
        replace(
            one,
            protein=spellings["protein", one.protein.casefold()],
            condition=spellings["condition", one.condition.casefold()],
        )
        for one in records
    ]


def find_all_fields(
    home: ProjectFolder, folders: Sequence[ImageFolder], named: Path, before: Sequence[FieldRecord]
) -> FoundFields:
    """Find every folder's fields. A missing one keeps its old fields, unless it is ``named``."""
    from napari_plast.project.pipeline.cache_keys import FileStamps

    known = {record.id: record for record in before}
    fields: dict[str, Field] = {}
    records, away, marked = {}, set(), []
    report, numbered = InputReport(), dict[tuple[str, int], tuple[str, Path]]()
    for folder in folders:
        root, number = folder.root, folder.number
        if folder.path == named or (folder.path.exists() and any(root.iterdir())):
            screen = find_fields(home, folder, list(fields.values()))
        else:
            screen = Screen(tuple(one.restore(root) for one in before if one.folder == number))
        stamps = FileStamps(root)
        for field in screen.fields:
            if field.id in fields:
                raise PlastError(f"Two of the project's folders have a field {field.id}.")
            record = FieldRecord.describe(field, number, root)
            record = replace(record, stamps=stamps.stamp(field), image=stamps.identify(field))
            if not record.stamps:
                away.add(field.id)
                if (last := known.get(field.id)) and last.restore(root).sources == field.sources:
                    record = replace(record, stamps=last.stamps, image=last.image)
            fields[field.id], records[field.id] = field, record
        present = [field.signal.path for field in screen.fields if field.id not in away]
        if present and len(folders) > 1:
            _require_same_order(folder, present[0], numbered)
        chosen = present[:: len(present) // _LANDMARKS + 1]
        landmarks = {make_relative(path, root): fingerprint_file(path) for path in chosen}
        marked.append(replace(folder, landmarks=landmarks or folder.landmarks))
        title = f"{folder.title}: " if len(folders) > 1 else ""
        report.notes.extend(title + note for note in screen.notes)
        report.incomplete.extend((one.name, one.reason) for one in screen.incomplete)
        report.ignored.extend((one.name, one.reason) for one in screen.ignored)
    _require_one_screen(marked, fields, records)
    for name, replicate in _name_repeats(folders, records).items():
        fields[name] = replace(fields[name], replicate=replicate)
        records[name] = replace(records[name], replicate=replicate)
    return FoundFields(
        marked, [fields[name] for name in sorted(fields)], records, frozenset(away), report
    )


def copy_tables(home: ProjectFolder, folders: Sequence[ImageFolder]) -> None:
    """Keep the plate maps and lists of strains, so that later runs do not need the originals."""
    for folder in folders:
        for setting, path in folder.tables.items():
            with suppress(FileNotFoundError):
                write_bytes(home.locate_copy(folder, setting), path.read_bytes())


def find_fields(
    home: ProjectFolder | None, folder: ImageFolder, earlier: Sequence[Field] = ()
) -> Screen:
    """Give a folder's fields as the project names them, after those of ``earlier`` folders."""
    other_plates, prefix = {field.plate for field in earlier}, folder.prefix
    copies = home.find_copies(folder) if home else {}
    inputs = folder.settings.input.model_copy(update=copies)
    screen = find_screen(folder.path, inputs, folder.settings.read)
    notes = [
        f"{folder.tables[name]} is gone, so the project's copy of it is used." for name in copies
    ]

    def set_apart(field: Field) -> Field:
        """Prefix ids, and plates or wells whose names would mean others in another folder."""
        is_well = field.well and field.protein in (field.well, f"{field.plate}_{field.well}")
        is_taken = field.well and field.plate in other_plates
        return replace(
            field,
            id=prefix + field.id,
            position=field.position and prefix + field.position,
            protein=prefix + field.protein if is_well else field.protein,
            plate=(prefix + field.plate).rstrip("/") if is_taken else field.plate,
            condition=join_conditions(folder.condition, field.condition),
        )

    own = map(set_apart, screen.fields) if prefix or folder.condition or earlier else screen.fields
    fields = tuple(
        unify_markers([*earlier, *respell(own, earlier)])[len(earlier) :] if earlier else own
    )
    incomplete, ignored = (
        tuple(replace(one, name=prefix + one.name) for one in skipped)
        for skipped in (screen.incomplete, screen.ignored)
    )
    return Screen(fields, incomplete, ignored, (*screen.notes, *notes))


def _require_same_order(
    folder: ImageFolder, path: Path, numbered: dict[tuple[str, int], tuple[str, Path]]
) -> None:
    """Refuse a channel's number that means GFP in one folder and mCherry in the next.

    An added folder inherits the numbers, but its files may hold the same colours in another order.
    ``numbered`` gathers the name that each role and number had in the first folder that used it.
    """
    if not (pairs := list_numbered(folder.settings.input.channels)):
        return
    names: Sequence[str] = ()
    with suppress(PlastError):
        names = next(iter(list_positions(path, folder.settings.read).values())).channel_names
    for key, number in pairs:
        if name := dict(enumerate(names, 1)).get(number):
            usual, first = numbered.setdefault((key, number), (name, folder.path))
            if name != usual and usual in names:
                raise PlastError(
                    f"Channel {number} is {usual} in {first} but {name} in {folder.path}; choose "
                    f"this folder's channels with {Remedy.CHANNEL}."
                )


def _require_one_screen(
    folders: Sequence[ImageFolder], fields: Mapping[str, Field], records: Mapping[str, FieldRecord]
) -> None:
    """Refuse folders that share an image, or that differ in their channels."""
    numbered = {folder.number: folder for folder in folders}
    places = Counter(folder.path for folder in folders)
    channels: dict[int, set[Role]] = {}
    owners: dict[object, ImageFolder] = {}
    for name, field in fields.items():
        folder = numbered[records[name].folder]
        own = channels.setdefault(folder.number, set())
        own.update({one.role for one in field.channels} - {Role.MASK, Role.MARKER})
        # One file may be in two folders of the project, at two time points or planes.
        read = folder.settings.read if places[folder.path] > 1 else None
        if (first := owners.setdefault((field.signal, read), folder)) is not folder:
            raise PlastError(
                f"{first.path} and {folder.path} both hold {field.signal.path}, which would count "
                f"twice; give the other as {Remedy.DROP}."
            )
        if own != (usual := next(iter(channels.values()))):
            raise PlastError(
                f"{folder.path} has the channels {', '.join(sorted(own))} "
                f"and the project has {', '.join(sorted(usual))}; give it a project of its own."
            )
