"""The keys of results. A result is reused until something that its key covers changes."""

from dataclasses import astuple
from enum import IntEnum
from functools import cache
from importlib.resources import files
from pathlib import Path

from napari_plast.model import Field, Pairs, is_marker
from napari_plast.patterns.weights import FINDER
from napari_plast.project.digests import digest, digest_bytes
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.fields import describe_source
from napari_plast.project.store.stamps import fingerprint_file, make_relative, stamp_file
from napari_plast.settings import Settings


class Step(IntEnum):
    """The steps of a run, in order. A change to one makes all later ones stale."""

    BACKGROUND = 1
    ALIGNMENT = 2
    SEGMENTATION = 3
    QUALITY = 4
    FEATURES = 5
    PROFILES = 6


# The first step that each section of the settings, or one setting, affects. `input` acts through
# the list of fields, and `map` is applied when it is asked for.
FIRST_AFFECTED: dict[str, Step | None] = {
    "input": None,
    "read": Step.BACKGROUND,
    "read.interval": None,
    "background": Step.BACKGROUND,
    "alignment": Step.ALIGNMENT,
    "segmentation": Step.SEGMENTATION,
    "quality": Step.QUALITY,
    "features": Step.FEATURES,
    "features.profile_shape": Step.PROFILES,
    "features.profile_brightness": Step.PROFILES,
    "spots": Step.FEATURES,
    "markers": Step.FEATURES,
    "markers.shows": None,
    "profiles": Step.PROFILES,
    "map": None,
}

# Raise a step's number when its code or one of its defaults gives other results. Each feature
# set has its own.
VERSIONS = {
    Step.BACKGROUND: 5,
    Step.ALIGNMENT: 3,
    Step.SEGMENTATION: 5,
    Step.QUALITY: 6,
    Step.PROFILES: 2,
}


def digest_steps(settings: Settings, last: Step) -> str:
    """Give a key of the settings, code and weights of the steps up to ``last``.

    A setting at its default is left out, so that a release which adds one makes nothing stale.
    """
    values = {
        f"{section}.{name}": value
        for section, given in settings.model_dump(mode="json", exclude_defaults=True).items()
        for name, value in given.items()
        if (step := FIRST_AFFECTED.get(f"{section}.{name}", FIRST_AFFECTED[section]))
        and step <= last
    }
    versions = [version for step, version in VERSIONS.items() if step <= last]
    return digest(values, versions, _digest_weights() if last >= Step.SEGMENTATION else "")


def find_first_stale(settings: Settings, done: Settings) -> Step | None:
    """Give the first step whose settings differ from those that results were made with."""
    return next((s for s in Step if digest_steps(settings, s) != digest_steps(done, s)), None)


class FileStamps:
    """The state of fields' files. Each file is looked at once, however many fields it holds."""

    def __init__(self, root: Path) -> None:
        self._fingerprint = cache(fingerprint_file)
        self._stamp = cache(
            lambda path: (make_relative(path, root), stamp_file(path), self._fingerprint(path))
        )

    def stamp(self, field: Field) -> Pairs:
        """Give each channel a key that changes if its files do; nothing if a file is missing.

        A field can be measured without a marker, so a missing marker only gets an empty key.
        """
        stamps = {
            key: digest([*map(self._stamp, one.all_paths)], describe_source(one))
            if all(map(self._fingerprint, one.all_paths))
            else ""
            for key, one in field.sources.items()
        }
        is_here = all(stamp or is_marker(key) for key, stamp in stamps.items())
        return tuple(stamps.items()) if is_here else ()

    def identify(self, field: Field) -> str:
        """Give a key of the file of a field's signal, wherever it lies; empty if it is away."""
        content = self._fingerprint(field.signal.path)
        return content and digest(content, field.signal.position)


def leave_out_markers(stamps: Pairs) -> Pairs:
    """Give the stamps of the channels from which cells are found."""
    return tuple(pair for pair in stamps if not is_marker(pair[0]))


class ResultKeys:
    """The keys of one folder's results. Each covers only what its step reads."""

    def __init__(self, recipe: Recipe, folder: int) -> None:
        settings, calibration = recipe.folders[folder].settings, recipe.folders[folder].calibration
        self._sets, self._calibration = recipe.features.sets, calibration
        self._outlining = (
            digest_steps(settings, Step.SEGMENTATION),
            (recipe.has_cells, recipe.seeks_in_signal),
            (calibration.organism, calibration.diameter, calibration.pixel_size),
            calibration.is_diameter_open,
        )
        self._follows_signal = recipe.seeks_in_signal or settings.segmentation.segmenter == "signal"
        self._judging = digest_steps(settings, Step.QUALITY)

    def for_outlines(self, field: Field, stamps: Pairs) -> str:
        """Give the key of a field's automatic outlines."""
        shifts, size = self._calibration.get_shifts(field), field.spacing.pixel_size
        if self._follows_signal:
            # Markers show which outlines from the signal are only the haze of another plane.
            return digest(self._outlining, stamps, size, astuple(shifts))
        return digest(self._outlining, leave_out_markers(stamps), size, shifts.cell, shifts.nucleus)

    def for_cells(self, outline_key: str, correction_key: str) -> str:
        """Give the key of its cells, under which each set of their features is stored."""
        return digest(outline_key, self._judging, correction_key)

    def for_features(self, field: Field, stamps: Pairs) -> Pairs:
        """Give `FieldRecord.feature_keys`, which follow the files and shifts of markers."""
        shifts, stamp_of = self._calibration.get_shifts(field), dict(stamps)
        return tuple(
            (one.key, digest(one.key, [(stamp_of.get(m), shifts.get(m)) for m in one.markers]))
            for one in self._sets
            if one.markers
        )


@cache
def _digest_weights() -> str:
    folder = files("napari_plast") / "imaging" / "segmentation"
    weights = [FINDER, *(file for file in folder.iterdir() if file.name.endswith(".onnx"))]
    return digest(sorted(digest_bytes(file.read_bytes()) for file in weights))
