"""Refusing a run or an import that would take away most of what a project holds."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from napari_plast.errors import PlastError
from napari_plast.io.images.read import read_field
from napari_plast.project.pipeline.batches import Survey
from napari_plast.project.pipeline.cache_keys import FileStamps
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.stamps import digest_pixels
from napari_plast.project.store.store import Store
from napari_plast.settings import ReadSettings


class WouldDropResultsError(PlastError):
    """A run was refused, and the project is as it was. ``add`` or ``replace`` would let it pass."""


def list_dropped(
    store: Store, before: Sequence[FieldRecord], survey: Survey, read: ReadSettings
) -> list[FieldRecord]:
    """List the measured fields that a survey lacks, under their own name or another.

    In the same place a field is known by its id, and anywhere by its image.
    """
    places = store.folder.batches
    stamps = [FileStamps(batch.root) for batch in places]
    images = {record.image for record in survey.records.values()}
    dropped = []
    for old in (record for record in before if record.result and record.batch < len(places)):
        place = places[old.batch]
        if old.id in survey.records and place.path == survey.batches[old.batch].path:
            continue
        image = old.image or stamps[old.batch].identify(old.restore(place.root))
        if not (image in images if image else old.id in survey.records):
            dropped.append(old)
    if _were_saved_anew(store, [old.id for old in dropped], survey, read):
        return [old for old in dropped if old.id not in survey.records]
    return dropped


def require_most_kept(
    store: Store, before: Sequence[FieldRecord], dropped: Sequence[FieldRecord], what: str
) -> None:
    """Refuse to drop most of any batch. ``what`` is the folder or table that would do so."""
    held = Counter(record.batch for record in before if record.result)
    if any(2 * lost > held[batch] for batch, lost in Counter(r.batch for r in dropped).items()):
        raise WouldDropResultsError(
            f"{what} lacks {len(dropped):,} of the {held.total():,} fields in {store.folder.path}, "
            f"such as {dropped[0].id}, so nothing was changed; give --add to keep them beside the "
            "new ones, or --replace to drop them."
        )


def require_most_measured(
    store: Store, before: Sequence[FieldRecord], after: Sequence[FieldRecord]
) -> None:
    """Refuse to let failures take the place of most results."""
    had = {record.id for record in before if record.result}
    failed = [record for record in after if record.error]
    lost = [record for record in failed if record.id in had]
    if had and (
        2 * len(lost) > len(had) or 2 * (len(after) - len(failed)) < len(had) < 2 * len(failed)
    ):
        first = (lost or failed)[0]
        raise WouldDropResultsError(
            f"{len(failed):,} of {len(after):,} fields cannot be measured, so {store.folder.path} "
            f"keeps its earlier results. {first.id}: {first.error}"
        )


def _were_saved_anew(
    store: Store, names: Sequence[str], survey: Survey, read: ReadSettings
) -> bool:
    """Whether other files under the same ids hold the same pixels, as after a conversion."""
    outlined, fields = store.read_outlined(), {field.id: field for field in survey.fields}
    for name in [name for name in names if name in fields and name in outlined][:3]:
        with suppress(PlastError):
            pixels = digest_pixels(read_field(fields[name], read))
            if pixels["signal"] == outlined[name].pixels.get("signal"):
                return True
    return False
