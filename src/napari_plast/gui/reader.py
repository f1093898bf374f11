"""Opening a project that is dropped on napari. Other folders and files are left to others."""

from collections.abc import Callable
from pathlib import Path

from napari_plast.model import PROJECT_FILE
from napari_plast.project.sources import is_project


def find_reader(path: str | list[str]) -> Callable[[str], list[tuple[None]]] | None:
    """Claim a project's folder, or its project.json."""
    if not isinstance(path, str):
        return None
    given = Path(path)
    return _open if is_project(given.parent if given.name == PROJECT_FILE else given) else None


def _open(path: str) -> list[tuple[None]]:
    import napari

    from napari_plast.gui.launch import open_docks

    open_docks(napari.current_viewer())["Pipeline"].bench.open(Path(path))
    # The workbench adds the layers; this tells napari that none is to be expected.
    return [(None,)]
