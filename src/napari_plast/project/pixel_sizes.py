"""The size of a pixel: as the files state it, or as the user has corrected it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.model import Sample
from napari_plast.phrases import list_some
from napari_plast.project.store.annotations import JsonFile
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store

SMALLEST, LARGEST = 0.001, 20.0  # µm
_CELL_DIAMETERS = (1.0, 100.0)  # µm

# By field: the size that the user entered, the fingerprint of its signal's file then, and any keys
# of that signal's pixels, by which it is still known when the file is saved anew.
_Entered = dict[str, list[Any]]


@dataclass(frozen=True)
class PixelSize:
    """The side of a pixel in µm, and whether the user gave it, and not the file."""

    microns: float
    is_entered: bool


def read_pixel_sizes(
    store: Store, records: Iterable[FieldRecord] | None = None
) -> dict[str, PixelSize]:
    """Give the pixel size of each of some fields, or of all, for which it is known."""
    records = store.read_records() if records is None else list(records)
    entered, sizes = _match_entered(store, records), {}
    has_cells = store.require_recipe().has_cells
    acquisitions = store.results.read_acquisitions(records)
    for record in records:
        taken = acquisitions.get(record.id) or FieldAcquisition(
            pixel_size=record.spacing.pixel_size
        )
        if microns := entered.get(record.id):
            sizes[record.id] = PixelSize(microns, True)
        elif stated := find_stated_size(taken, has_cells):
            sizes[record.id] = stated
    return sizes


def find_stated_size(taken: FieldAcquisition, has_cells: bool = True) -> PixelSize | None:
    """Give the pixel size that a field's file states, if it can be believed.

    It is not if cells would be under 1 or over 100 µm wide by it, since some files state the size
    of the camera's pixel.
    """
    least, most = _CELL_DIAMETERS if has_cells else (0, _CELL_DIAMETERS[1])
    if taken.pixel_size and least < taken.pixel_size * taken.diameter < most:
        return PixelSize(taken.pixel_size, False)
    return None


def describe_lost_pixel_sizes(store: Store) -> list[str]:
    """Name the fields whose images were replaced by others since their pixel size was entered."""
    if not (entered := _open_file(store).read()):
        return []
    records = [record for record in store.read_records() if record.id in entered]
    if not (lost := sorted({one.id for one in records} - _match_entered(store, records).keys())):
        return []
    return [
        f"The pixel size that was entered for {list_some(lost)} is not in use, since other images "
        "have taken their place."
    ]


def pin_pixel_sizes(store: Store) -> None:
    """Add pixel keys to the entries that have none, before a run replaces the fields."""
    if not (loose := {n for n, entry in _open_file(store).read().items() if len(entry) < 3}):
        return
    records = [record for record in store.read_records() if record.id in loose]
    keys = store.read_signal_keys(records)
    found = {(record.id, record.image): sorted(keys[record.id]) for record in records}
    _open_file(store).update(
        lambda entered: {n: [*e, *found.get((n, e[1]), ())] for n, e in entered.items()}
    )


def set_pixel_size(store: Store, microns: float | None, samples: Collection[Sample] | None) -> None:
    """Keep a pixel size for the fields of some samples, or of all. None goes back to the files'."""
    if microns is not None and not SMALLEST <= microns <= LARGEST:
        raise PlastError(
            f"A pixel of {microns:g} µm is outside {SMALLEST:g} to {LARGEST:g}; give the camera's "
            "pixel in µm, times the binning, divided by the magnification."
        )
    store.require_writable()
    records = store.read_records(samples)
    keys = store.read_signal_keys(records)
    chosen = {one.id: [microns, one.image, *sorted(keys[one.id])] for one in records}
    marks = {mark for _, *own in chosen.values() for mark in own if mark}

    def enter(entered: _Entered) -> _Entered:
        others = {n: e for n, e in entered.items() if n not in chosen and marks.isdisjoint(e[1:])}
        return others | chosen if microns else others

    _open_file(store).update(enter)


def _match_entered(store: Store, records: Collection[FieldRecord]) -> dict[str, float]:
    """Give the entered sizes by field. A size follows its image, and not the image's name."""
    if not (entered := _open_file(store).read()):
        return {}
    keys, found = store.read_signal_keys(records), {}
    by_mark = {mark: microns for microns, *marks in entered.values() for mark in marks if mark}
    for record in records:
        microns, *marks = entered.get(record.id, [None])
        own = [record.image, *sorted(keys[record.id])]
        if marks[:1] != [""] and set(own).isdisjoint(marks):
            microns = next(filter(None, map(by_mark.get, own)), None)
        if microns:
            found[record.id] = microns
    return found


def _open_file(store: Store) -> JsonFile[_Entered]:
    return JsonFile(store.folder.path / "pixel_sizes.json", dict, dict)
