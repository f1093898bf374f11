"""What is sent to workers. These functions import the compiled code only where they run."""

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError
from napari_plast.io.images.read import read_field
from napari_plast.model import Field, FieldImages
from napari_plast.project.pipeline.threads import one_thread
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.results import FieldResult
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.imaging.alignment import AlignmentEvidence


@dataclass(frozen=True)
class Job:
    """One field to measure, the keys of the sets that it lacks, and the keys to store it under.

    ``automatic`` are its automatic outlines, encoded, if they still hold.
    """

    field: Field
    feature_sets: tuple[str, ...]
    key: str = ""
    outline_key: str = ""
    correction: Correction = dataclasses.field(default_factory=Correction)
    automatic: bytes | None = None

    def fail(self, error: str) -> FieldResult:
        """Give a result that holds nothing but an error."""
        return FieldResult(self.field.id, self.key, error=error)


def load_steps() -> None:
    """Import what measuring needs, which a new worker can do before it is given any field."""
    import_module("napari_plast.project.pipeline.field")
    import_module("napari_plast.features.measure")


def process_fields(recipe: Recipe, jobs: Sequence[Job]) -> list[FieldResult]:
    """Measure some fields. Whatever goes wrong is recorded for its own field alone."""
    from napari_plast.project.pipeline.field import process_field

    results = []
    with one_thread():
        for job in jobs:
            try:
                results.append(process_field(job, recipe))
            except PlastError as error:
                results.append(job.fail(str(error)))
            except Exception as error:  # noqa: BLE001 - one odd field must not end a run of hours
                results.append(job.fail(f"Unexpected {type(error).__name__}: {error}"))
    return results


def align_fields(
    settings: Settings, diameter: float, fields: Sequence[Field]
) -> "list[tuple[Field, AlignmentEvidence | None]]":
    """Gather what each of some fields says about the shifts between channels."""
    from napari_plast.imaging.steps import measure_alignment

    with one_thread():
        return [
            (field, measure_alignment(images, settings, diameter))
            for field, images in read_readable(fields, settings)
        ]


def read_readable(
    fields: Sequence[Field], settings: Settings
) -> Iterator[tuple[Field, FieldImages]]:
    """Give the fields that can be read. The others are reported when they are measured."""
    for field in fields:
        with suppress(PlastError):
            yield field, read_field(field, settings.read)
