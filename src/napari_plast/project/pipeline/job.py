"""One field's share of a run, as it is sent to a worker."""

import dataclasses
from dataclasses import dataclass

from napari_plast.model import Field, Pairs
from napari_plast.project.store.corrections import Correction
from napari_plast.project.store.results import FieldResult


@dataclass(frozen=True, eq=False)
class Job:
    """One field to measure, the keys of the sets that it lacks, and the keys to store it under.

    ``folder`` is the number of its folder in the recipe. ``automatic`` are its automatic outlines,
    encoded, if they still hold. A job that lacks no set is only to be outlined.
    """

    field: Field
    feature_sets: tuple[str, ...]
    folder: int = 0
    key: str = ""
    outline_key: str = ""
    feature_keys: Pairs = ()
    correction: Correction = dataclasses.field(default_factory=Correction)
    automatic: bytes | None = None

    def fail(self, error: str) -> FieldResult:
        """Give a result that holds nothing but an error."""
        return FieldResult(self.field.id, self.key, error=error)
