"""Deciding which fields need work, and what each may reuse."""

from dataclasses import astuple, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from napari_plast.model import Field
from napari_plast.project.recipe import Recipe
from napari_plast.project.results import FieldResult
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.stamps import digest, make_relative, stamp_file
from napari_plast.settings import Settings


@dataclass(frozen=True)
class Job:
    """One field to measure. ``outlines`` are the automatic ones, encoded, if they still hold."""

    field: Field
    outline_key: str = ""
    key: str = ""
    correction: Correction | None = None
    outlines: bytes | None = None

    def fail(self, error: str) -> FieldResult:
        """Give a result that holds nothing but this job's keys and an error."""
        correction = self.correction.key if self.correction else ""
        return FieldResult(self.field.id, self.outline_key, self.key, correction, error)


def digest_outline_settings(settings: Settings) -> str:
    """Give a key of the settings, and the release, on which outlines depend."""
    sections = {"read", "background", "alignment", "segmentation"}
    return digest(version("napari-plast"), settings.model_dump(mode="json", include=sections))


class FileStamps:
    """The state of fields' files. Each file is looked at once, however many fields it holds."""

    def __init__(self, root: Path) -> None:
        self._stamp = cache(lambda path: (make_relative(path, root), stamp_file(path)))

    def stamp(self, field: Field) -> str:
        """Give a key that changes if any of the field's files does."""
        sources = (field.signal, field.cell, field.nucleus, field.mask)
        return digest(
            [s and ([*map(self._stamp, s.paths)], s.channel, s.position) for s in sources]
        )


class JobMaker:
    """Gives each field the keys under which its result may be reused."""

    def __init__(self, recipe: Recipe, stamps: FileStamps) -> None:
        self._recipe = recipe
        self._stamps = stamps
        self._outlining = digest_outline_settings(recipe.settings)
        measuring = recipe.settings.model_dump(mode="json", include={"quality", "features"})
        self._measuring = digest(measuring, recipe.features.key)

    def make(self, field: Field, correction: Correction | None) -> Job:
        """Give the job for a field as it is now."""
        outline_key = digest(
            self._outlining,
            self._stamps.stamp(field),
            self._recipe.calibration.diameter,
            astuple(self._recipe.get_shifts(field.plate)),
        )
        key = digest(outline_key, self._measuring, correction and correction.key)
        return Job(field, outline_key, key, correction)
