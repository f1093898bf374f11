"""Refusing a run or an import that would take away, or blur, what a project holds."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.images.read import read_field
from napari_plast.io.tables.conditions import require_same_factors
from napari_plast.project.pipeline.cache_keys import FileStamps
from napari_plast.project.pipeline.finding import FoundFields
from napari_plast.project.pipeline.request import WouldDropResultsError
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.stamps import digest_pixels, list_pixel_keys
from napari_plast.project.store.store import Store

KEEP_OR_REPLACE = (
    f"give {Remedy.ADD} to keep them beside the new ones, or {Remedy.REPLACE} to start afresh"
)
FIND_OR_DROP = (
    f"if they have moved, run their new place first, or give {Remedy.REPLACE} to drop them"
)
_MOST_MISSES = 5
_FEWEST_OVERWRITTEN = 3


def require_told_apart(records: Iterable[FieldRecord], source: Path) -> None:
    """Refuse an input whose own columns say that it is not what it would be pooled with."""
    require_same_factors(((one.sample, one.folder, one.metadata) for one in records), source.name)


def list_dropped(
    store: Store,
    before: Sequence[FieldRecord],
    found: FoundFields,
    is_new: bool,
) -> list[FieldRecord]:
    """List the measured fields that a run lacks, and does not leave out on purpose.

    A field is kept if the run has its image, under any name. In a folder that has not moved, the
    same id is enough, so that an image may be replaced by a better one. That does not hold if the
    images are of a new experiment (``is_new``).
    """
    places = {one.number: one for one in store.folder.image_folders}
    stamps = {number: FileStamps(one.root) for number, one in places.items()}
    unmoved = {f.number for f in found.folders if f.path == places.get(f.number, f).path}
    images = {(record.folder, record.image) for record in found.records.values()}
    excluded = {name for name, _ in found.report.ignored}
    dropped = []
    for old in (record for record in before if record.result and record.folder in places):
        is_listed = old.id in found.records
        if old.id in excluded or (is_listed and old.folder in unmoved and not is_new):
            continue
        image = old.image or stamps[old.folder].identify(old.restore(places[old.folder].root))
        if not ((old.folder, image) in images if image else is_listed):
            dropped.append(old)
    return _omit_saved_anew(store, dropped, before, found) if dropped else []


def require_most_unchanged(store: Store, before: Sequence[FieldRecord], found: FoundFields) -> None:
    """Refuse a run if most of a folder's files now hold other images, as of a new experiment."""
    pairs = ((old, found.records.get(old.id)) for old in before if old.result and old.image)
    changed = [
        old
        for old, new in pairs
        if new and new.list_paths() == old.list_paths() and new.image not in ("", old.image)
    ]
    if len(changed) >= _FEWEST_OVERWRITTEN and _is_most(changed, before):
        changed = _omit_saved_anew(store, changed, before, found)
        if _is_most(changed, before):
            raise WouldDropResultsError(
                f"The files of {len(changed):,} of the project's {len(before):,} fields, such as "
                f"{changed[0].id}, now hold other images, so nothing was changed; give "
                f"{Remedy.REPLACE} to measure them in the place of the earlier ones, or run them "
                "as a new project.",
            )


def _is_most(lost: Sequence[FieldRecord], before: Sequence[FieldRecord]) -> bool:
    """Tell whether some fields are most of a folder's results, or all of a condition's."""
    held = [record for record in before if record.result]
    folders, conditions = Counter(r.folder for r in held), Counter(r.condition for r in held)
    return any(
        2 * n > folders[number] for number, n in Counter(r.folder for r in lost).items()
    ) or any(n == conditions[name] for name, n in Counter(r.condition for r in lost).items())


def require_most_kept(
    before: Sequence[FieldRecord], dropped: Sequence[FieldRecord], source: Path, advice: str
) -> None:
    """Refuse a folder or table that would drop too much."""
    if _is_most(dropped, before):
        raise WouldDropResultsError(
            f"{source} lacks {len(dropped):,} of the project's {len(before):,} fields, such as "
            f"{dropped[0].id}, so nothing was changed; {advice}.",
        )


def require_most_measured(before: Sequence[FieldRecord], after: Sequence[FieldRecord]) -> None:
    """Refuse to let failures take the place of too many results."""
    failed = {record.id: record for record in after if record.error}
    lost = [record for record in before if record.result and record.id in failed]
    # Fields that fail under new ids match no earlier result, so the totals are compared too.
    had, has = sum(bool(record.result) for record in before), len(after) - len(failed)
    if _is_most(lost, before) or 2 * has < had < 2 * len(failed):
        first = failed[lost[0].id] if lost else next(iter(failed.values()))
        raise WouldDropResultsError(
            f"{len(failed):,} of {len(after):,} fields cannot be measured, so the project keeps "
            f"its earlier results. {first.id}: {first.error}"
        )


def _omit_saved_anew(
    store: Store,
    dropped: Sequence[FieldRecord],
    before: Sequence[FieldRecord],
    found: FoundFields,
) -> list[FieldRecord]:
    """Give the ``dropped`` fields less those whose pixels are in a new file, as if converted."""
    known = {(old.folder, old.image) for old in before}
    reads = {one.number: one.settings.read for one in found.folders}
    signals = {name: keys for name, keys in store.read_signal_keys(dropped).items() if keys}
    owners = {(old.folder, key): old.id for old in dropped for key in signals.get(old.id, ())}
    seen: set[str] = set()
    misses = 0
    for field in sorted(found.fields, key=lambda field: field.id not in signals):
        record = found.records[field.id]
        # Reading stops after a few misses, or another experiment would be read whole only to be
        # refused.
        if len(seen) == len(signals) or misses > len(seen) + _MOST_MISSES:
            break
        if (record.folder, record.image) not in known:
            with suppress(PlastError):
                pixels = digest_pixels(
                    read_field(field, reads[record.folder]), reads[record.folder]
                )
                keys = {(record.folder, key) for key in list_pixel_keys(pixels, "signal")}
                seen |= {owners[key] for key in keys & owners.keys()}
                misses += keys.isdisjoint(owners)
    keys_seen = {key for name in seen for key in signals[name]}
    return [old for old in dropped if keys_seen.isdisjoint(signals.get(old.id, ()))]
