"""The project folder: its format version, its settings, and where its images are."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError
from napari_plast.io.atomic import write_bytes
from napari_plast.model import PROJECT_FILE
from napari_plast.project.store.locks import holding
from napari_plast.project.store.stamps import (
    find_image_root,
    fingerprint_file,
    make_relative,
)
from napari_plast.settings import InputSettings, Settings
from napari_plast.settings.combining import combine_settings

FORMAT = 2
_TABLE_SETTINGS = ("plate_map", "exclude")

Place = dict[str, str]
"""A path, both ``relative`` to the project and ``absolute``."""


@dataclass(frozen=True)
class Batch:
    """A folder of images or a manifest in a project. Most projects have one.

    Attributes
    ----------
    number
        By which its fields refer to it. No later batch gets it again.
    prefix
        Goes before its fields' ids, to tell them from those of earlier batches.
    condition
        Of all its fields; it goes before any that they name themselves.
    landmarks
        The fingerprints of a few of its files, by which it is known in another place.
    """

    path: Path
    input: InputSettings
    number: int = 0
    prefix: str = ""
    condition: str = ""
    landmarks: Mapping[str, str] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        """The folder from which the paths of its images are counted."""
        return find_image_root(self.path)

    @property
    def tables(self) -> dict[str, Path]:
        """Its plate map and list of strains to exclude, by the settings that name them."""
        return {name: path for name in _TABLE_SETTINGS if (path := getattr(self.input, name))}

    def with_input(self, inputs: InputSettings) -> "Batch":
        """Give the same batch, with its files understood in another way."""
        return replace(self, input=inputs)

    def is_at(self, path: Path) -> bool:
        """Tell whether its images are at a place, and not others of the same names."""
        root = find_image_root(path)
        matches = sum(fingerprint_file(root / n) == mark for n, mark in self.landmarks.items())
        return path.exists() and 2 * matches >= len(self.landmarks)


def find_batch(batches: Sequence[Batch], source: Path, add: bool = False) -> Batch | None:
    """Give the batch that is at a place, or has been moved there.

    A place that is to be added may share images with a batch, such as its control's, and is
    taken for that batch only if the batch is gone from its own place.
    """
    here = (batch for batch in batches if batch.path == source)
    moved = (
        b for b in batches if b.landmarks and not (add and b.path.exists()) and b.is_at(source)
    )
    return next(here, None) or next(moved, None)


def is_project(path: Path) -> bool:
    """Tell whether a folder is one of our projects, of any format."""
    try:
        return "plast_format" in _read_json(path / PROJECT_FILE)
    except PlastError:
        return False


class ProjectFolder:
    """A project's project.json, or the place for one. It is read afresh each time."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.file = self.path / PROJECT_FILE
        if self.exists:
            self.read()
        elif path.is_file() or any(not entry.name.startswith(".") for entry in path.glob("*")):
            raise PlastError(f"{path} exists and is not a project; name a new or empty folder.")

    @property
    def exists(self) -> bool:
        """Whether the project has been started."""
        return self.file.is_file()

    @property
    def batches(self) -> list[Batch]:
        """Where the images are; nowhere for a project imported from a table."""
        stored = self.read()
        if not stored["source"]:
            return []
        try:
            first = stored["source"] | {"input": stored["settings"]["input"]}
            return [self._read_batch(batch) for batch in (first, *stored.get("added", ()))]
        except (KeyError, TypeError) as error:
            raise PlastError(
                f"A path in {self.file} is not as plast wrote it; put it back, and give paths as "
                "options or in a --settings file."
            ) from error

    @property
    def settings(self) -> Settings:
        """The settings that the next run will use, with the first batch's ``input``."""
        settings = combine_settings(Settings(), self.read()["settings"] | {"input": {}}, self._name)
        batches = self.batches
        return settings.model_copy(update={"input": batches[0].input}) if batches else settings

    @property
    def made_from(self) -> list[Path]:
        """The catalogs, gene names and imported tables that it was given, in both their places."""
        places = self.read().get("made_from", ())
        return [path for place in places for path in self._list_candidates(place)]

    def save(
        self, settings: Settings, batches: Sequence[Batch], made_from: Iterable[Path] = ()
    ) -> None:
        """Keep the settings and the batches, and add to what the project was made from."""
        before = self.read()
        first, *added = [self._describe_batch(batch) for batch in batches] or [{}]
        inputs = first.pop("input", InputSettings().model_dump(mode="json"))
        content = {
            "plast_format": FORMAT,
            "source": first or None,
            "added": added,
            "made_from": self._list_places(before, made_from),
            "settings": settings.model_dump(mode="json") | {"input": inputs},
        }
        if content != before:
            self.write(content)

    def add_inputs(self, made_from: Iterable[Path]) -> None:
        """Add to what the project was made from."""
        stored = self.read()
        if (places := self._list_places(stored, made_from)) != stored.get("made_from", []):
            self.write(stored | {"made_from": places})

    def number_input(self, path: Path) -> int:
        """Give a file's place, from 1, among those that the project was made from, or is next."""
        places = [self._list_candidates(place) for place in self.read().get("made_from", ())]
        found = (number for number, pair in enumerate(places, 1) if path.resolve() in pair)
        return next(found, len(places) + 1)

    def locate_copy(self, batch: Batch, setting: str) -> Path:
        """Give the place of the project's copy of one of a batch's `tables`."""
        return self.path / "inputs" / f"{batch.number}-{setting}" / batch.tables[setting].name

    def find_copies(self, batch: Batch) -> dict[str, Path]:
        """Give the project's copies of those of a batch's `tables` that are gone."""
        gone = (name for name, path in batch.tables.items() if not path.exists())
        return {name: copy for name in gone if (copy := self.locate_copy(batch, name)).exists()}

    def lock(self) -> AbstractContextManager[None]:
        """Be the project's only run."""
        busy = f"Another run is working on {self.path}; let it finish."
        return holding(self.path / ".run.lock", busy)

    def read(self) -> dict[str, Any]:
        """Give the file's content. Format 2 only adds to that of format 1."""
        if not self.exists:
            return {"source": None, "settings": {}}
        stored = _read_json(self.file)
        version = stored.get("plast_format")
        if not isinstance(version, int) or version < 1:
            raise PlastError(f"{self.file} is not a napari-plast project file, or is damaged.")
        if version > FORMAT:
            raise PlastError(
                f"{self.path} has project format {version} and this napari-plast reads up to "
                f"{FORMAT}; upgrade napari-plast to open it."
            )
        if not {"source", "settings"} <= stored.keys():
            raise PlastError(f"{self.file} is damaged; restore it from a backup.")
        return stored

    def write(self, content: Mapping[str, Any]) -> None:
        """Replace the file's content."""
        write_bytes(self.file, f"{json.dumps(content, indent=2)}\n".encode())

    @property
    def _name(self) -> str:
        return str(self.file)

    def _describe(self, path: Path) -> Place:
        path = path.resolve()
        return {"relative": make_relative(path, self.path), "absolute": path.as_posix()}

    def _list_places(self, stored: Mapping[str, Any], more: Iterable[Path]) -> list[Place]:
        places = [*stored.get("made_from", ()), *map(self._describe, more)]
        return list({place["absolute"]: place for place in places}.values())

    def _list_candidates(self, place: Place) -> tuple[Path, Path]:
        """The first holds if it moved with the project, the second if the project moved alone."""
        return Path(os.path.normpath(self.path / place["relative"])), Path(place["absolute"])

    def _describe_batch(self, batch: Batch) -> dict[str, Any]:
        tables = {name: self._describe(path) for name, path in batch.tables.items()}
        return self._describe(batch.path) | {
            "number": batch.number,
            "prefix": batch.prefix,
            "condition": batch.condition,
            "landmarks": dict(batch.landmarks),
            "input": batch.input.model_dump(mode="json") | tables,
        }

    def _read_batch(self, stored: dict[str, Any]) -> Batch:
        beside, absolute = self._list_candidates(stored)
        keys = stored.keys() & {"number", "prefix", "condition", "landmarks"}
        about = {key: stored[key] for key in keys}
        batch = Batch(beside, InputSettings(), **about)
        moved_alone = (
            beside != absolute
            and (beside.exists() or absolute.exists())
            and not batch.is_at(beside)
        )
        inputs = dict(stored["input"])
        for name in filter(inputs.get, _TABLE_SETTINGS):
            near, far = self._list_candidates(inputs[name])
            inputs[name] = far if moved_alone or (far.exists() and not near.exists()) else near
        settings = combine_settings(Settings(), {"input": inputs}, self._name)
        return replace(batch, path=absolute if moved_alone else beside, input=settings.input)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise PlastError(f"Cannot read {path}: {error}.") from error
