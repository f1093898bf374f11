"""What File ▸ Open can read: projects, and the microscopes' files that napari itself cannot."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_plast.errors import PlastError
from napari_plast.model import PROJECT_FILE
from napari_plast.project.sources import is_project

_ENDINGS = (".nd2", ".czi", ".lif", ".dv", ".r3d")
_AXES = {"P": "position", "T": "frame", "Q": "image", "Z": "plane"}


def find_reader(path: str | list[str]) -> Callable[[str], list[Any]] | None:
    """Claim a project's folder or its project.json, or a file of those formats."""
    if not isinstance(path, str):
        return None
    given = Path(path)
    if given.suffix.lower() in _ENDINGS:
        return _read_channels
    return _open if is_project(given.parent if given.name == PROJECT_FILE else given) else None


def _read_channels(name: str) -> list[tuple[Any, dict[str, Any], str]]:
    """Give a layer for each channel, with a slider for positions, frames and planes."""
    from napari_plast.gui.viewer.colours import guess_looks
    from napari_plast.gui.viewer.planes import LazyPlanes
    from napari_plast.io.images.formats import naming_faults
    from napari_plast.io.images.read import list_positions
    from napari_plast.io.images.stack import MissingPlaneError
    from napari_plast.settings import ReadSettings

    path = Path(name)
    first, *others = list_positions(path, ReadSettings()).values()
    if first.refusal:
        raise PlastError(f"{path} {first.refusal}.")
    stacks = [first, *(one for one in others if (one.axes, one.shape) == (first.axes, first.shape))]
    if left := len(others) + 1 - len(stacks):
        warnings.warn(
            f"{left} images of {path.name} differ from its first, and are not shown.", stacklevel=1
        )
    sizes = {axis: len(stacks) if axis == "P" else first.count(axis) for axis in "PTQZ"}
    sizes = {axis: size for axis, size in sizes.items() if size > 1}
    plane = first.count("Y"), first.count("X")

    def read(channel: int, *at: int) -> Any:
        place = dict(zip(sizes, at, strict=True))
        with suppress(MissingPlaneError), naming_faults(path):
            pixels = stacks[place.get("P", 0)].take(place | {"C": channel})
            return pixels.max(axis=-1) if pixels.ndim > 2 else pixels
        return np.zeros(plane)

    titles = first.channel_names or [f"channel {n + 1}" for n in range(first.count("C"))]
    layers = []
    for number, look in guess_looks(titles).items():
        data = LazyPlanes((*sizes.values(), *plane), np.float32, partial(read, number))
        middle = data[tuple(size // 2 if axis == "Z" else 0 for axis, size in sizes.items())]
        low, high = np.nanquantile(middle, [0.02, 0.9995])
        about = {"name": titles[number], "contrast_limits": (low, max(high, low + 1e-6))}
        labels = {"axis_labels": (*(_AXES[axis] for axis in sizes), "y", "x"), "rgb": False}
        layers.append((data, about | labels | look, "image"))
    return layers


def _open(path: str) -> list[tuple[None]]:
    import napari

    from napari_plast.gui.launch import open_docks

    open_docks(napari.current_viewer())["Pipeline"].bench.open(Path(path))
    # The workbench adds the layers; this tells napari that none is to be expected.
    return [(None,)]
