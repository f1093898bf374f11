"""Finding the fields of all of a project's batches, with the one that a run names among them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeVar

from napari_plast.errors import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.io.names import join_conditions
from napari_plast.io.screen.discover import find_screen
from napari_plast.io.screen.files.folders import make_text
from napari_plast.io.screen.names.rule.labels import read_labels
from napari_plast.io.screen.names.rule.rows import Label
from napari_plast.model import Field, Role, Sample, Screen
from napari_plast.project.pipeline.cache_keys import FileStamps
from napari_plast.project.store.fields import FieldRecord, InputReport
from napari_plast.project.store.folder import Batch, ProjectFolder
from napari_plast.project.store.stamps import fingerprint_file, make_relative
from napari_plast.settings import InputSettings, ReadSettings

Named = TypeVar("Named", Field, FieldRecord)

_LANDMARKS = 5


@dataclass(frozen=True, eq=False)
class Inventory:
    """The fields that a run would give a project, sorted by id.

    Attributes
    ----------
    records
        By id, with no result yet. A field that is ``away`` keeps its last stamp, if it has one.
    """

    batches: Sequence[Batch]
    fields: Sequence[Field]
    records: Mapping[str, FieldRecord]
    away: frozenset[str]
    report: InputReport


def start_batch(others: Sequence[Batch], source: Path, inputs: InputSettings, number: int) -> Batch:
    """Give a new batch, whose fields' ids will differ from those of the ``others``."""
    is_unnamed = source.is_file() and source.stem.casefold() == "manifest"
    name = source.parent.name if is_unnamed else source.stem if source.is_file() else source.name
    names = (f"{name}/" if n == 1 else f"{name}-{n}/" for n in count(1))
    prefix = next(one for one in names if all(batch.prefix != one for batch in others))
    return Batch(source, inputs, number, prefix if others else "")


def list_pooled(new: Iterable[FieldRecord], others: Iterable[FieldRecord]) -> list[str]:
    """List the proteins that no condition or replicate tells from the ``others``, if most are."""
    own = {(one.sample, one.replicate) for one in new}
    shared = own & {(one.sample, one.replicate) for one in others if not one.condition}
    return sorted({sample.protein for sample, _ in shared}) if 2 * len(shared) > len(own) else []


def name_after_folders(batches: Sequence[Batch], added: Batch) -> list[Batch]:
    """Give the batches with no condition the words in which their places' names differ.

    They stay as they are if the ``added`` one differs only by a date or a replicate's number.
    """
    places = {b.number: b.path.with_suffix("") if b.path.is_file() else b.path for b in batches}
    depth = 1 if len({place.name for place in places.values()}) == len(places) else 2
    labels = {
        b.number: Label(make_text("/".join([*places[b.number].parts[-depth:], ""])), protein="-")
        for b in batches
        if not b.condition
    }
    readings = read_labels(labels.values(), "")
    names = {number: readings[label].condition for number, label in labels.items()}
    if list(names.values()).count(names[added.number]) > 1:
        return list(batches)
    return [replace(b, condition=names.get(b.number, b.condition)) for b in batches]


def respell(records: Iterable[Named], known: Iterable[Named] = ()) -> list[Named]:
    """Give proteins and conditions that differ only in letter case the spelling that came first."""
    records, spellings = list(records), dict[tuple[str, str], str]()
    for one in (*known, *records):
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


def take_inventory(
    folder: ProjectFolder,
    batches: Sequence[Batch],
    named: Path,
    read: ReadSettings,
    before: Sequence[FieldRecord],
) -> Inventory:
    """Look at each batch. One that is away, unless it is the ``named`` one, stays as it was."""
    known = {record.id: record for record in before}
    fields: dict[str, Field] = {}
    records, away, marked = {}, set(), []
    report = InputReport()
    for batch in batches:
        root, number = batch.root, batch.number
        if batch.path == named or (batch.path.exists() and any(root.iterdir())):
            screen = find_fields(folder, batch, read, list(fields.values()))
        else:
            screen = Screen(tuple(one.restore(root) for one in before if one.batch == number))
        stamps = FileStamps(root)
        for field in screen.fields:
            if field.id in fields:
                raise PlastError(f"Two of the project's folders have a field {field.id}.")
            record = FieldRecord.describe(field, number, root)
            record = replace(record, stamp=stamps.stamp(field), image=stamps.identify(field))
            if not record.stamp:
                away.add(field.id)
                if (last := known.get(field.id)) and last.files == record.files:
                    record = replace(record, stamp=last.stamp, image=last.image)
            fields[field.id], records[field.id] = field, record
        present = [field.signal.path for field in screen.fields if field.id not in away]
        chosen = present[:: len(present) // _LANDMARKS + 1]
        landmarks = {make_relative(path, root): fingerprint_file(path) for path in chosen}
        marked.append(replace(batch, landmarks=landmarks or batch.landmarks))
        title = f"{batch.prefix.rstrip('/') or batch.path.name}: " if len(batches) > 1 else ""
        report.notes.extend(title + note for note in screen.notes)
        report.incomplete.extend((one.name, one.reason) for one in screen.incomplete)
        report.ignored.extend((one.name, one.reason) for one in screen.ignored)
    _require_one_screen(marked, fields, records)
    return Inventory(
        marked, [fields[name] for name in sorted(fields)], records, frozenset(away), report
    )


def copy_tables(folder: ProjectFolder, batches: Sequence[Batch]) -> None:
    """Keep the plate maps and lists of strains, so that later runs do not need the originals."""
    for batch in batches:
        for setting, path in batch.tables.items():
            with suppress(FileNotFoundError):
                write_bytes(folder.locate_copy(batch, setting), path.read_bytes())


def find_fields(
    folder: ProjectFolder | None, batch: Batch, read: ReadSettings, earlier: Sequence[Field] = ()
) -> Screen:
    """Give a batch's fields as the project names them, after those of ``earlier`` batches."""
    other_plates = {field.plate for field in earlier}
    copies = folder.find_copies(batch) if folder else {}
    inputs: InputSettings = batch.input.model_copy(update=copies)
    screen = find_screen(batch.path, inputs, read)
    notes = [
        f"{batch.tables[name]} is gone, so the project's copy of it is used." for name in copies
    ]

    def set_apart(field: Field) -> Field:
        """The same name of a plate or an unmapped well does not mean the same in another batch."""
        is_well = field.well and field.protein in (field.well, f"{field.plate}_{field.well}")
        is_taken = field.well and field.plate in other_plates
        return replace(
            field,
            id=batch.prefix + field.id,
            protein=batch.prefix + field.protein if is_well else field.protein,
            plate=(batch.prefix + field.plate).rstrip("/") if is_taken else field.plate,
            condition=join_conditions(batch.condition, field.condition),
        )

    own = map(set_apart, screen.fields)
    fields = tuple(respell(own, earlier) if earlier else own)
    incomplete, ignored = (
        tuple(replace(one, name=batch.prefix + one.name) for one in skipped)
        for skipped in (screen.incomplete, screen.ignored)
    )
    return Screen(fields, incomplete, ignored, (*screen.notes, *notes))


def _require_one_screen(
    batches: Sequence[Batch], fields: Mapping[str, Field], records: Mapping[str, FieldRecord]
) -> None:
    paths = {batch.number: batch.path for batch in batches}
    channels: dict[int, set[Role]] = {}
    owners: dict[object, int] = {}
    for name, field in fields.items():
        number = records[name].batch
        channels.setdefault(number, set()).update(
            {one.role for one in field.channels} - {Role.MASK, Role.MARKER}
        )
        if (first := owners.setdefault(field.signal, number)) != number:
            raise PlastError(
                f"{paths[first]} and {paths[number]} both hold {field.signal.path}, "
                "which would count twice; give the other as --drop."
            )
        if channels[number] != (usual := next(iter(channels.values()))):
            raise PlastError(
                f"{paths[number]} has the channels {', '.join(sorted(channels[number]))} "
                f"and the project has {', '.join(sorted(usual))}; give it a project of its own."
            )
