"""The functions sent to workers. They import the compiled code only where they run."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from napari_plast.errors import PlastError
from napari_plast.io.images.read import read_field
from napari_plast.model import Field, FieldImages
from napari_plast.project.pipeline.cache_keys import Job
from napari_plast.project.recipe import Recipe
from napari_plast.project.results import FieldResult
from napari_plast.settings import Settings

if TYPE_CHECKING:
    from napari_plast.imaging.steps import AlignmentEvidence


def measure_batch(recipe: Recipe, jobs: Sequence[Job]) -> list[FieldResult]:
    """Measure some fields."""
    from napari_plast.project.pipeline.field import measure_or_fail

    with _one_thread():
        return [measure_or_fail(job, recipe) for job in jobs]


def align_batch(
    settings: Settings, diameter: float, fields: Sequence[Field]
) -> "list[tuple[Field, AlignmentEvidence | None]]":
    """Gather what each of some fields says about the shifts between channels."""
    from napari_plast.imaging.steps import measure_alignment

    with _one_thread():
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


@contextmanager
def _one_thread() -> Iterator[None]:
    # Workers already fill the cores, and sums must not depend on how many there are.
    import cv2
    from threadpoolctl import threadpool_limits

    cv2.setNumThreads(1)
    with threadpool_limits(1):
        yield
