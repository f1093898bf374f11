"""Turning the corrections of format 1, which knew their image by its file, into histories."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_plast.arrays import Labels
from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Outlines
from napari_plast.io.atomic import move_file
from napari_plast.model import Field
from napari_plast.project.digests import digest, digest_bytes
from napari_plast.project.store.corrections import Correction, Edit, Part
from napari_plast.project.store.database import write_facts
from napari_plast.project.store.edits import choose_guide, describe_bodies, pin_verdicts
from napari_plast.project.store.format_1 import list_corrections, name_result
from napari_plast.project.store.outline_files import decode_description, decode_outlines
from napari_plast.project.store.stamps import PixelKeys, digest_pixels, fingerprint_file
from napari_plast.project.store.store import Store
from napari_plast.settings import ReadSettings

# Format 1 took a file's fingerprint from this many blocks of this many bytes.
_BLOCKS = 16, 16_384


@dataclass(frozen=True, eq=False)
class OldCorrection:
    """One file, with the id of its field and the fingerprint of its image's file."""

    path: Path
    key: str
    field: str
    image: str
    outlines: Outlines


def read_old_corrections(store: Store) -> tuple[list[OldCorrection], list[Path]]:
    """Give those that have not been adopted yet, and the files that are damaged."""
    read = {path: _read(path) for path in list_corrections(store.corrections.folder.parent)}
    return list(filter(None, read.values())), [path for path, old in read.items() if not old]


def adopt_old_corrections(store: Store, fields: Iterable[Field] = ()) -> None:
    """Adopt each whose image is found: in its own field, or else among ``fields``."""
    waiting = read_old_corrections(store)[0]
    if not waiting:
        return
    stored = store.database.read_fact("format_1_read")
    read = ReadSettings.model_validate_json(stored) if stored else store.folder.settings.read
    others: dict[str, list[Field]] = {}
    for field in fields:
        others.setdefault(_fingerprint(field, read), []).append(field)
    for old in waiting:
        candidates: Sequence[Field] = sorted(
            others.get(old.image, ()), key=lambda f: f.id != old.field
        )
        with suppress(PlastError):
            if _fingerprint(own := store.read_field(old.field), read) == old.image:
                candidates = [own]
        if candidates:
            from napari_plast.io.images.read import read_field

            with suppress(PlastError, OSError):
                pixels = digest_pixels(read_field(candidates[0], read), read)
                adopt(store, old, candidates[0].id, pixels)


def adopt(store: Store, old: OldCorrection, field_id: str, pixels: PixelKeys) -> None:
    """Make an old correction these pixels' history, with its ``previous`` version first."""
    corrections = store.corrections
    previous = corrections.folder / "previous" / old.path.name
    with corrections.lock():
        if not old.path.exists():
            return
        found = corrections.assign({field_id: pixels}).get(field_id, Correction())
        correction = Correction({p: v for p, v in found.versions.items() if v.field == field_id})
        # A process may have been killed with only the file left to move.
        if store.database.read_fact("format_1_adopted") != digest(old.key, correction.key):
            states = list(filter(None, (_read(previous), old)))
            _save_history(store, states, field_id, pixels, correction)
        previous.parent.mkdir(exist_ok=True)
        move_file(old.path, previous.with_stem(f"{previous.stem}-{old.key[:6]}"))


def _save_history(
    store: Store,
    states: Sequence[OldCorrection],
    field_id: str,
    pixels: PixelKeys,
    correction: Correction,
) -> None:
    key, old_key = name_result(field_id), states[-1].key
    tiff = store.results.read_automatic(key)
    automatic = decode_outlines(tiff).nuclei if tiff else None
    for state in states:
        edits = _split(state.outlines, automatic, pixels)
        correction = store.corrections.save(field_id, pixels, correction, edits)
    with store.database.writing() as db:
        # The stored result was measured with this very correction.
        db.execute("UPDATE outlines SET pixels = ? WHERE key = ?", [json.dumps(pixels), key])
        db.execute(
            "UPDATE results SET correction = ? WHERE key = ? AND correction = ?",
            [correction.key, key, old_key],
        )
        write_facts(db, format_1_adopted=digest(old_key, correction.key))


def _split(
    outlines: Outlines, automatic_nuclei: Labels | None, pixels: PixelKeys
) -> dict[Part, Edit]:
    guide = pixels[choose_guide(pixels)]
    edits = {
        Part.BODIES: describe_bodies(outlines, None, pixels, checked=False),
        Part.VERDICTS: Edit(guide, points=pin_verdicts(outlines)),
    }
    # Format 1 saved the nuclei with every edit, touched or not.
    is_untouched = (
        automatic_nuclei is not None
        and outlines.nuclei is not None
        and np.array_equal(outlines.nuclei, automatic_nuclei)
    )
    if outlines.nuclei is not None and "nucleus" in pixels and not is_untouched:
        edits[Part.NUCLEI] = Edit(pixels["nucleus"], Outlines(outlines.nuclei))
    return edits


def _fingerprint(field: Field, read: ReadSettings) -> str:
    source = field.cell or field.nucleus or field.signal
    return digest(fingerprint_file(source.path, *_BLOCKS), source.position, read.time)


def _read(path: Path) -> OldCorrection | None:
    try:
        data = path.read_bytes()
        about = decode_description(data)
        outlines = decode_outlines(data)
        return OldCorrection(path, digest_bytes(data), about["field"], about["image"], outlines)
    except Exception:  # noqa: BLE001 - a damaged TIFF can raise anything
        return None
