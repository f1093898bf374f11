"""What a run would find. It needs no pandas, whose import would be a fifth of the command."""

from dataclasses import astuple
from pathlib import Path

from napari_plast.io.peeking import peeking_once
from napari_plast.io.screen.diagnosis.checking import find_unreadable
from napari_plast.project.pipeline.finding import find_fields
from napari_plast.project.pipeline.request import Request, place_request
from napari_plast.project.pipeline.screen_summary import (
    describe_screen,
    list_by_reason,
    list_columns,
)
from napari_plast.project.store.folder import ProjectFolder, is_project
from napari_plast.settings import Settings


@peeking_once()
def foresee_run(
    source: Path, path: Path, settings: Settings, condition: str | None, add: bool
) -> tuple[dict[str, list[str]], tuple[str, ...]]:
    """Give the columns of the fields that a run would find, and what it would say of them."""
    home = ProjectFolder(path) if is_project(path) else None
    request = Request(source, settings, condition, add=add)
    screen = find_fields(home, place_request(request, home.image_folders if home else [])[1])
    failing = list_by_reason("Would fail", map(astuple, find_unreadable(screen, settings.read)))
    return list_columns(screen, source), (*describe_screen(screen), *failing)
