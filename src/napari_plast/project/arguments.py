"""The forms in which `Project` takes paths, catalogs, settings and options."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from napari_plast.annotations.catalog import Catalog, read_catalog
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings

AnyPath = str | os.PathLike[str]
CatalogSource = Catalog | AnyPath | Sequence[AnyPath]
SettingsSource = Settings | Mapping[str, Any]
Given = TypeVar("Given")


class ComparisonOptions(TypedDict, total=False):
    """The keyword arguments of `Project.compare` and `Project.comparison`.

    Attributes
    ----------
    proteins
        The only proteins or samples to compare.
    marker
        The one that a measure of a second colour means, if there are several.
    paired
        Whether replicates of one name are tested as pairs; by default, if three or more are.
    budded
        Only cells with a bud, or only those without.
    min_area, max_area
        Only cells of this size, in pixels.
    expressing
        Only cells that stand out from the background and from the untagged control.
    min_brightness
        Only cells as bright as this.
    baseline
        In a movie, how many frames come before the response; by default one.
    """

    proteins: Collection[str]
    marker: str | None
    paired: bool | None
    budded: bool | None
    min_area: float | None
    max_area: float | None
    expressing: bool
    min_brightness: float | None
    baseline: int


def list_given(given: Collection[Given] | str) -> list[Given | str]:
    """Take a single name for a list of one, and not for a list of its letters."""
    return [given] if isinstance(given, str) else list(given)


def list_paths(*given: object) -> list[Path]:
    """Collect the paths among some arguments, looking into lists and skipping all else."""
    flat = (one for some in given for one in (some if isinstance(some, list | tuple) else [some]))
    return [Path(one) for one in flat if isinstance(one, str | os.PathLike)]


def load_catalog(source: CatalogSource) -> Catalog:
    """Read one catalog file or several, unless it is read already."""
    return source if isinstance(source, Catalog) else read_catalog(list_paths(source))


def resolve_settings(base: Settings, given: SettingsSource | None) -> Settings:
    """Give a `Settings` as it is, or else ``base`` with a mapping of changes applied."""
    return given if isinstance(given, Settings) else combine_settings(base, given or {})
