"""The forms in which `Project` takes paths, catalogs and settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from napari_plast.annotations.catalog import Catalog, read_catalog
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings

AnyPath = str | os.PathLike[str]
CatalogSource = Catalog | AnyPath | Sequence[AnyPath]
SettingsSource = Settings | Mapping[str, Any]


def list_paths(*given: object) -> list[Path]:
    """Give those of some arguments that are paths or lists of paths."""
    flat = (one for some in given for one in (some if isinstance(some, list | tuple) else [some]))
    return [Path(one) for one in flat if isinstance(one, str | os.PathLike)]


def load_catalog(source: CatalogSource) -> Catalog:
    """Read one catalog file or several, unless it is read already."""
    return source if isinstance(source, Catalog) else read_catalog(list_paths(source))


def resolve_settings(base: Settings, given: SettingsSource | None) -> Settings:
    """Give whole settings as they are, and apply changes to ``base``."""
    return given if isinstance(given, Settings) else combine_settings(base, given or {})
