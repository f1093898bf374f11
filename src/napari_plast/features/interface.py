"""What every set of features offers. Importing this module loads no compiler."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, Protocol

from napari_plast.arrays import Matrix
from napari_plast.settings import FeatureSettings

if TYPE_CHECKING:
    from napari_plast.imaging.cells import Cells
    from napari_plast.imaging.prepared import PreparedField

Rows = Literal["cell", "field"]
Subjects = Sequence[tuple["PreparedField", "Cells | None"]]
"""Fields with their cells. Measuring many small ones at once is faster."""


class FeatureSet(Protocol):
    """Columns that are measured together. Each set is stored by itself, field by field.

    Values stored under one name, version and list of columns must be comparable. So a setting that
    changes the values must show in the name or version, as in ``plast-raw``.
    """

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> int | str: ...

    @property
    def rows(self) -> Rows:
        """What it needs and describes: outlined cells, or only the field."""

    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def markers(self) -> tuple[str, ...]:
        """The keys of the markers that it reads. A change to any other leaves its values valid."""

    def choose_for_profiles(self, settings: FeatureSettings) -> tuple[bool, ...]:
        """Tell, for each column, whether profiles use it."""

    def measure(self, fields: Subjects) -> list[Matrix]:
        """Give a matrix for each field, with a row for each id in ``cells.table.kept``.

        A set that describes whole fields gives one row, or none for a blank field.

        A field's values must not depend on which others are measured with it.
        """
