"""Where a screen's project goes, and which projects were open lately."""

import json
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_documents_path, user_state_path

from napari_plast.errors import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.project.sources import is_project, list_sources

_MOST_RECENT = 6
_MANIFEST_ENDINGS = (".csv", ".tsv", ".xlsx")


def choose_project_folder(source: Path, is_table: bool = False) -> Path:
    """Give the project of a screen or a table if it has one, or else a new place for it.

    That is beside it, or among the user's documents where nothing can be written there.
    """
    name = f"{source.stem if source.is_file() else source.name}-plast"
    if source.stem.lower() == "manifest" and not is_project(source.with_name(name)):
        name = f"{source.parent.name}-plast"
    # screen.csv and the folder screen would both get screen-plast, but cannot share a project.
    if is_project(usual := source.with_name(name)) and bool(list_sources(usual)) == is_table:
        name = f"{name.removesuffix('-plast')}-{'table' if is_table else 'images'}-plast"
    beside = source.with_name(name)
    # If the images' folder was renamed, their project still lies beside it under the old name.
    for folder in () if is_project(beside) else sorted(source.parent.glob("*-plast")):
        with suppress(PlastError):
            if is_project(folder) and source in list_sources(folder):
                return folder
    if is_project(beside) or os.access(source.parent, os.W_OK):
        return beside
    return user_documents_path() / "napari-plast" / f"{source.parent.name}-{name}"


def has_project(source: Path) -> bool:
    """Tell whether a screen has been given a project in the usual place."""
    folder = choose_project_folder(source)
    return is_project(folder) and source in list_sources(folder)


def find_manifest(folder: Path) -> Path | None:
    """Give the table called ``manifest`` that lies in a folder."""
    files = folder.glob("[Mm]anifest.*") if folder.is_dir() else ()
    return min((path for path in files if path.suffix.lower() in _MANIFEST_ENDINGS), default=None)


def list_recent() -> list[Path]:
    """List the projects that were opened last and still exist, latest first."""
    try:
        paths = [Path(name) for name in json.loads(_locate_list().read_bytes())]
    except (OSError, ValueError, TypeError):
        return []
    return [path for path in paths if is_project(path)]


def remember(project: Path) -> None:
    """Put a project first among the recent ones."""
    paths = list(dict.fromkeys([project, *list_recent()]))[:_MOST_RECENT]
    with suppress(OSError):
        write_bytes(_locate_list(), json.dumps(list(map(str, paths))).encode())


def _locate_list() -> Path:
    return user_state_path("napari-plast") / "recent.json"
