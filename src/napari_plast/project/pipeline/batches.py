"""Finding the fields of all of a project's batches, with the one that a run names among them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from itertools import count
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.io.screen.discover import find_screen
from napari_plast.model import Field, Role, Screen
from napari_plast.project.pipeline.cache_keys import FileStamps
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.folder import Batch, ProjectFolder, find_batch
from napari_plast.project.store.stamps import fingerprint_file, make_relative
from napari_plast.settings import InputSettings, ReadSettings

_LANDMARKS = 5


@dataclass(frozen=True, eq=False)
class Survey:
    """The fields that a run would give a project, sorted by id.

    Attributes
    ----------
    records
        By id, with no result yet. A field that is ``away`` keeps its last stamp, if it has one.
    about
        The ``notes``, and the files that are ``incomplete`` or ``ignored``, for the summary.
    """

    batches: Sequence[Batch]
    fields: Sequence[Field]
    records: Mapping[str, FieldRecord]
    away: frozenset[str]
    about: dict[str, list[Any]]


def place_batch(batches: Sequence[Batch], new: Batch, add: bool) -> tuple[list[Batch], int]:
    """Give the batches with a new one added, or else in the place of its earlier self."""
    number = find_batch(batches, new.path)
    if not batches or (number is None and add):
        name = new.path.parent.name if new.path.is_file() else new.path.name
        names = (f"{name}{f'-{n}' if n > 1 else ''}/" for n in count(1))
        prefix = next(p for p in names if all(batch.prefix != p for batch in batches))
        return [*batches, replace(new, prefix=prefix if batches else "")], len(batches)
    number = number or 0
    new = replace(new, prefix=batches[number].prefix)
    return [*batches[:number], new, *batches[number + 1 :]], number


def survey_batches(
    folder: ProjectFolder,
    batches: Sequence[Batch],
    named: int,
    read: ReadSettings,
    before: Sequence[FieldRecord],
) -> Survey:
    """Look at each batch. One that is away, unless it is the ``named`` one, stays as it was."""
    known = {record.id: record for record in before}
    fields: dict[str, Field] = {}
    records, away, marked = {}, set(), []
    about: dict[str, list[Any]] = {"notes": [], "incomplete": [], "ignored": []}
    for number, batch in enumerate(batches):
        root = batch.root
        if number == named or (batch.path.exists() and any(root.iterdir())):
            screen = _find_fields(folder, batch, read, {field.plate for field in fields.values()})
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
        about["notes"] += screen.notes
        about["incomplete"] += map(astuple, screen.incomplete)
        about["ignored"] += map(astuple, screen.ignored)
    _require_one_screen(marked, fields, records)
    return Survey(
        marked, [fields[name] for name in sorted(fields)], records, frozenset(away), about
    )


def copy_tables(folder: ProjectFolder, batches: Sequence[Batch]) -> None:
    """Keep the plate maps and lists of strains, so that later runs do not need the originals."""
    for path in (path for batch in batches for path in batch.tables.values()):
        with suppress(FileNotFoundError):
            write_bytes(folder.locate_copy(path), path.read_bytes())


def _find_fields(
    folder: ProjectFolder, batch: Batch, read: ReadSettings, other_plates: set[str]
) -> Screen:
    gone = {name: path for name, path in batch.tables.items() if not path.exists()}
    copies = {name: copy for name in gone if (copy := folder.locate_copy(gone[name])).exists()}
    inputs: InputSettings = batch.input.model_copy(update=copies)
    screen = find_screen(batch.path, inputs, read)
    notes = [f"{gone[name]} is gone, so the project's copy of it is used." for name in copies]

    def set_apart(field: Field) -> Field:
        """The same name of a plate or an unmapped well does not mean the same in another batch."""
        is_well = field.well and field.protein in (field.well, f"{field.plate}_{field.well}")
        is_taken = field.well and field.plate in other_plates
        return replace(
            field,
            id=batch.prefix + field.id,
            protein=batch.prefix + field.protein if is_well else field.protein,
            plate=(batch.prefix + field.plate).rstrip("/") if is_taken else field.plate,
            condition=field.condition or batch.condition,
        )

    fields = tuple(map(set_apart, screen.fields))
    return replace(screen, fields=fields, notes=(*screen.notes, *notes))


def _require_one_screen(
    batches: Sequence[Batch], fields: Mapping[str, Field], records: Mapping[str, FieldRecord]
) -> None:
    channels: dict[int, set[Role]] = {}
    owners: dict[object, int] = {}
    for name, field in fields.items():
        number = records[name].batch
        channels.setdefault(number, set()).update(field.sources.keys() - {Role.MASK})
        if (first := owners.setdefault(field.signal, number)) != number:
            raise PlastError(
                f"{batches[first].path} and {batches[number].path} both hold {field.signal.path}, "
                "which would count twice; run the one that holds all with --replace."
            )
        if channels[number] != (usual := next(iter(channels.values()))):
            raise PlastError(
                f"{batches[number].path} has the channels {', '.join(sorted(channels[number]))} "
                f"and the project has {', '.join(sorted(usual))}; give it a project of its own."
            )
