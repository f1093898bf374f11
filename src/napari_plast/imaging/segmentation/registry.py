"""Finding a segmenter by name.

Another package adds one by listing a `Segmenter` under the entry-point group
``napari_plast.segmenters``. Settings hold only a name, so a project can never make the program
import code that the user did not install.
"""

from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import numpy as np

from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.imaging.segmentation.interface import Segmentation, Segmenter
from napari_plast.settings.imaging import BUILT_IN_SEGMENTERS

ENTRY_POINT_GROUP = "napari_plast.segmenters"


@dataclass(frozen=True)
class Registered:
    """A segmenter, the channels it needs, and whether it wants their background removed."""

    entry: EntryPoint
    needs: tuple[str, ...] = ()
    wants_corrected: bool = False

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def uses_nucleus(self) -> bool:
        """Whether it reads the nucleus channel. Another package's segmenter is taken to."""
        return "nucleus" in self.needs or not self.needs

    def segment(self, cell: Image | None, nucleus: Image | None, diameter: float) -> Segmentation:
        """Run the segmenter, and check that it kept to the interface."""
        try:
            segmenter: Segmenter = self.entry.load()
        except (ImportError, AttributeError) as error:
            raise PlastError(
                f"The segmenter '{self.name}' cannot be loaded ({error}); reinstall its package "
                "or choose another."
            ) from error
        found = segmenter(cell, nucleus, diameter)
        shape = next(image.shape for image in (cell, nucleus) if image is not None)
        if not (
            isinstance(found, Segmentation)
            and found.bodies.shape == shape
            and np.issubdtype(found.bodies.dtype, np.integer)
        ):
            raise PlastError(
                f"The segmenter '{self.name}' did not return a Segmentation with an integer mask "
                "the size of the image; choose another, or tell its authors."
            )
        return replace(found, bodies=found.bodies.astype(np.int32, copy=False))


def _register(name: str, module: str, needs: tuple[str, ...], wants_corrected: bool) -> Registered:
    target = f"{__package__}.{module}:segment_with_{name}"
    return Registered(EntryPoint(name, target, ENTRY_POINT_GROUP), needs, wants_corrected)


_BUILT_IN = {
    segmenter.name: segmenter
    for segmenter in (
        _register("network", "network", ("cell",), wants_corrected=False),
        _register("rods", "network", ("cell",), wants_corrected=False),
        _register("watershed", "watershed", ("cell", "nucleus"), wants_corrected=True),
        _register("graphical", "graphical", ("cell", "nucleus"), wants_corrected=True),
        _register("stain", "stain", ("cell",), wants_corrected=True),
        _register("nuclei", "nuclei", ("nucleus",), wants_corrected=True),
        _register("animal", "animal", ("nucleus",), wants_corrected=False),
        _register("signal", "network", (), wants_corrected=False),
    )
}


@cache
def _find_installed() -> dict[str, Registered]:
    return {entry.name: Registered(entry) for entry in entry_points(group=ENTRY_POINT_GROUP)}


def list_segmenters() -> tuple[str, ...]:
    """The names that the ``segmenter`` setting takes: the built-in ones, then the installed."""
    return (*BUILT_IN_SEGMENTERS, *sorted(_find_installed().keys() - BUILT_IN_SEGMENTERS))


def choose_segmenter(
    name: str, has_cell: bool, has_nucleus: bool, organism: str = "auto"
) -> Registered:
    """Look a segmenter up, and refuse one that needs a missing channel."""
    if not (has_cell or has_nucleus or name == "signal"):
        raise PlastError(
            "There is nothing but the signal to outline cells on; give a cell channel, a nucleus "
            "channel or a mask, or choose the segmenter 'signal'."
        )
    if name in ("auto", "nuclei") and organism == "animal" and has_nucleus:
        name = "animal"
    elif name == "auto" and organism == "fission-yeast" and has_cell:
        name = "rods"
    elif name == "auto":
        name = "network" if has_cell else "nuclei"
    segmenter = _BUILT_IN.get(name) or _find_installed().get(name)
    if segmenter is None:
        raise PlastError(
            f"There is no segmenter called '{name}'; choose one of "
            f"{', '.join(list_segmenters())}, or install the package that provides it."
        )
    for channel, is_present in (("cell", has_cell), ("nucleus", has_nucleus)):
        if channel in segmenter.needs and not is_present:
            raise PlastError(
                f"The segmenter '{name}' needs a {channel} channel and there is none; give one, "
                "or choose the segmenter 'auto'."
            )
    return segmenter
