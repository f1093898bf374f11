"""What a caller has seen of each field, so that its edits erase nobody else's."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError
from napari_plast.project.corrections.correcting import UnseenCorrectionError
from napari_plast.project.store.store import Store

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView


class SeenFields:
    """The saves that were there when a project was opened, and the views given out since."""

    def __init__(self, store: Store) -> None:
        self._saves = {version.key for version in store.corrections.read_latest()[0]}
        self._pixels: dict[str, Mapping[str, str]] = {}

    def add(self, view: "FieldView") -> "FieldView":
        """Note a view as seen, and give it back."""
        self._saves.update(version.key for version in view.correction.versions.values())
        if view.field is not None:
            self._pixels[view.field.id] = view.pixels
        return view

    def require(self, field: str, view: "FieldView") -> None:
        """Refuse a field's present view if its correction or its images are new to the caller."""
        if any(version.key not in self._saves for version in view.correction.versions.values()):
            raise UnseenCorrectionError(field)
        if not set(self._pixels.get(field, {}).values()) <= set(view.pixels.values()):
            raise PlastError(f"The images of {field} have changed; look at the field again.")
