"""What can be told of a project, and of the places of its images, without opening it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from napari_plast.errors import PlastError
from napari_plast.model import is_marker
from napari_plast.project.store.folder import ProjectFolder, is_project
from napari_plast.project.store.image_folders import ImageFolder, find_folder
from napari_plast.settings import InputSettings, Settings

__all__ = [
    "Reading",
    "is_project",
    "list_readings",
    "list_sources",
    "read_settings",
    "relocate",
    "replace_gone_tables",
    "set_conditions",
]


class Reading(NamedTuple):
    """One of a project's folders or manifests, by its path.

    A project may have a path twice, as at two time points. ``turn`` counts those from 0.
    """

    path: Path
    turn: int = 0


def list_readings(path: Path | None) -> dict[Reading, ImageFolder]:
    """Give a project's folders of images and manifests; none if there is no project."""
    found: dict[Reading, ImageFolder] = {}
    for one in ProjectFolder(path).image_folders if path and is_project(path) else ():
        found[Reading(one.path, sum(known.path == one.path for known in found))] = one
    return found


def list_sources(path: Path) -> list[Path]:
    """Give the places of a project's folders of images and manifests, each once."""
    return list(dict.fromkeys(reading.path for reading in list_readings(path)))


def set_conditions(path: Path, conditions: Mapping[Reading, str]) -> None:
    """Give some of a project's sources other conditions, which the next run takes up."""
    home = ProjectFolder(path)
    named = {
        one.number: conditions[at] for at, one in list_readings(path).items() if at in conditions
    }
    folders = [replace(f, condition=named.get(f.number, f.condition)) for f in home.image_folders]
    home.save(home.settings, folders)


def read_settings(
    path: Path, source: Path | None = None, add: bool = False, condition: str | None = None
) -> Settings:
    """Give the settings with which a project would run some images; the defaults if it is new.

    ``add`` says that they may be other images than the project's, to join or to replace those.
    """
    if not is_project(path):
        return Settings()
    home = ProjectFolder(path)
    if source and (own := find_folder(home.image_folders, source.resolve(), add, condition)):
        return own.settings
    settings = home.settings
    if not add:
        return settings
    # A new folder is probably named and read alike, but holds other plates from another day. So its
    # plate map, interval and shifts are not inherited, except for the shifts of markers, which its
    # images seldom show.
    inputs = InputSettings(pattern=settings.input.pattern, channels=settings.input.channels)
    shifts = {key: one for key, one in settings.alignment.shifts.items() if is_marker(key)}
    settings = settings.with_changes("read", interval=None).with_changes("alignment", shifts=shifts)
    return settings.model_copy(update={"input": inputs})


def replace_gone_tables(path: Path | None, source: Path, inputs: InputSettings) -> InputSettings:
    """Give the settings with a project's own copy of a plate map that is gone, as a run does."""
    if path is None or (images := list_readings(path).get(Reading(source))) is None:
        return inputs
    copies = ProjectFolder(path).find_copies(replace(images, settings=Settings(input=inputs)))
    return inputs.model_copy(update=copies)


def relocate(home: ProjectFolder, source: Path) -> None:
    """Give a folder of images the place to which it was moved."""
    folders = home.image_folders
    unmarked = (one for one in folders if one.is_at(source))
    if (moved := find_folder(folders, source) or next(unmarked, None)) is None:
        raise PlastError(
            f"The project's images are not at {source}; choose the place that has them."
        )
    folders = [replace(one, path=source) if one.path == moved.path else one for one in folders]
    home.save(home.settings, folders)
