"""Protein localization screens: from images of cells to similar proteins and compartments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from napari_plast.errors import PlastError

if TYPE_CHECKING:
    from napari_plast.imaging.segmentation.evaluation import evaluate_masks
    from napari_plast.patterns.locating import locate
    from napari_plast.project.project import Project
    from napari_plast.project.single_images import segment
    from napari_plast.settings import Settings
    from napari_plast.simulation.screen import ScreenDesign, simulate_screen

__all__ = [
    "PlastError",
    "Project",
    "ScreenDesign",
    "Settings",
    "evaluate_masks",
    "locate",
    "segment",
    "simulate_screen",
]

# Loaded on first use, so that importing the package, as napari does at its start, costs nothing.
_HOMES = {
    "Project": "project.project",
    "ScreenDesign": "simulation.screen",
    "Settings": "settings",
    "evaluate_masks": "imaging.segmentation.evaluation",
    "locate": "patterns.locating",
    "segment": "project.single_images",
    "simulate_screen": "simulation.screen",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
