"""What can be told of a project, and of the places of its images, without opening it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.project.store.folder import ProjectFolder, find_batch, is_project
from napari_plast.settings import InputSettings, Settings

__all__ = [
    "is_project",
    "list_sources",
    "read_conditions",
    "read_settings",
    "relocate",
    "replace_gone_tables",
    "set_conditions",
]


def list_sources(path: Path) -> list[Path]:
    """Give a project's folders of images and manifests."""
    return [batch.path for batch in ProjectFolder(path).batches]


def read_conditions(path: Path) -> dict[Path, str]:
    """Give the condition that each of a project's sources was given as a whole; it may be empty."""
    return {batch.path: batch.condition for batch in ProjectFolder(path).batches}


def set_conditions(path: Path, conditions: Mapping[Path, str]) -> None:
    """Give some of a project's sources other conditions, which the next run takes up."""
    folder = ProjectFolder(path)
    batches = [replace(b, condition=conditions.get(b.path, b.condition)) for b in folder.batches]
    folder.save(folder.settings, batches)


def read_settings(path: Path, source: Path | None = None, add: bool = False) -> Settings:
    """Give the settings with which a project would run some images; the defaults if it is new.

    ``add`` says that they may be other images than the project's, to join or to replace those.
    """
    if not is_project(path):
        return Settings()
    folder = ProjectFolder(path)
    settings, batches = folder.settings, folder.batches
    inputs = settings.input
    if source is not None and (batch := find_batch(batches, source.resolve(), add)):
        inputs = batch.input
    elif add:
        # Another folder is likely to be named alike, but to hold other plates.
        inputs = InputSettings(pattern=inputs.pattern, channels=inputs.channels)
    return settings.model_copy(update={"input": inputs})


def replace_gone_tables(path: Path | None, source: Path, inputs: InputSettings) -> InputSettings:
    """Give the settings with a project's own copy of a plate map that is gone, as a run does."""
    if path is None or not is_project(path):
        return inputs
    folder = ProjectFolder(path)
    batch = next((batch for batch in folder.batches if batch.path == source), None)
    return inputs.model_copy(update=folder.find_copies(batch.with_input(inputs)) if batch else {})


def relocate(folder: ProjectFolder, source: Path) -> None:
    """Give a batch the place to which its images were moved."""
    batches = folder.batches
    unmarked = (batch for batch in batches if batch.is_at(source))
    if (moved := find_batch(batches, source) or next(unmarked, None)) is None:
        raise PlastError(
            f"The project's images are not at {source}; choose the place that has them."
        )
    folder.save(folder.settings, [replace(b, path=source) if b is moved else b for b in batches])
