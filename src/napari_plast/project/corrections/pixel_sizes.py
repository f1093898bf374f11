"""The size of a pixel: as the files state it, or as the user has corrected it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.project.store.annotations import JsonFile
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store

SMALLEST, LARGEST = 0.001, 20.0  # µm
_CELL_DIAMETERS = (1.0, 100.0)  # µm

# By field: the size that the user entered, and the key of the image that it had then.
_Entered = dict[str, tuple[float | None, str]]


@dataclass(frozen=True)
class PixelSize:
    """The side of a pixel in µm, and whether the user gave it, and not the file."""

    microns: float
    is_entered: bool


def read_pixel_sizes(
    store: Store, records: Iterable[FieldRecord] | None = None
) -> dict[str, PixelSize]:
    """Give the pixel size of each of some fields, or of all, for which it is known.

    A file's size that no such cells can have is not believed: some state the camera's pixel.
    """
    recipe, entered, sizes = store.require_recipe(), _open_file(store).read(), {}
    least, most = _CELL_DIAMETERS if recipe.has_cells else (0, _CELL_DIAMETERS[1])
    by_image = {image: microns for microns, image in entered.values() if image}
    for record in store.read_records() if records is None else records:
        # What was entered follows its image to a new name, and no other image to its name.
        microns, image = entered.get(record.id, (None, None))
        if image not in ("", record.image):
            microns = by_image.get(record.image)
        diameter = recipe.calibration.get_diameter(record.pixel_size)
        if microns:
            sizes[record.id] = PixelSize(microns, True)
        elif record.pixel_size and least < record.pixel_size * diameter < most:
            sizes[record.id] = PixelSize(record.pixel_size, False)
    return sizes


def set_pixel_size(store: Store, microns: float | None, samples: Collection[Sample] | None) -> None:
    """Keep a pixel size for the fields of some samples, or of all. None goes back to the files'."""
    if microns is not None and not SMALLEST <= microns <= LARGEST:
        raise PlastError(
            f"A pixel of {microns:g} µm is outside {SMALLEST:g} to {LARGEST:g}; give the camera's "
            "pixel in µm, times the binning, divided by the magnification."
        )
    store.require_writable()
    chosen = {record.id: (microns, record.image) for record in store.read_records(samples)}
    images = {image for _, image in chosen.values() if image}

    def enter(entered: _Entered) -> _Entered:
        others = {
            n: pair for n, pair in entered.items() if n not in chosen and pair[1] not in images
        }
        return others | chosen if microns else others

    _open_file(store).update(enter)


def _open_file(store: Store) -> JsonFile[_Entered]:
    return JsonFile(store.folder.path / "pixel_sizes.json", dict, dict)
