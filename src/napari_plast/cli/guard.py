"""Keeping every command from writing over what it reads."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError

_OUTPUTS = (
    "out",
    "plot",
    "details",
    "cells",
    "shares",
    "suggest",
    "save",
    "methods",
    "heat_map",
    "filmstrip",
)


def guard_files(command: Callable[..., Any]) -> Callable[..., Any]:
    """Protect the files among a command's arguments, and all that its projects were made from.

    The arguments called ``out``, ``plot`` and the like are its outputs.
    """

    @wraps(command)
    def guarded(**arguments: Any) -> Any:
        from napari_plast.io.outputs import check_output, protecting

        given = [value for name, value in arguments.items() if name not in _OUTPUTS]
        outputs = list(filter(None, map(arguments.get, _OUTPUTS)))
        if len({path.resolve() for path in outputs}) < len(outputs):
            raise PlastError("Two of the outputs name the same file; give each its own.")
        with protecting(_list_inputs(given)):
            for path in outputs:
                # Commands that write masks check those themselves, since they have --overwrite. A
                # PNG is checked here, as it may be one of the user's images and not an old plot.
                check_output(path, overwrite=path.suffix.lower() != ".png")
            return command(**arguments)

    return guarded


def _list_inputs(arguments: Iterable[object]) -> Iterator[Path]:
    from napari_plast.project.arguments import list_paths
    from napari_plast.project.project import Project
    from napari_plast.project.sources import is_project

    for path in list_paths(*arguments):
        yield from Project(path).list_inputs() if is_project(path) else [path]
