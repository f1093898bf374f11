"""The project folder: its format version, its settings, and where its images are."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.atomic import write_bytes
from napari_plast.model import PROJECT_FILE
from napari_plast.project.store.image_folders import TABLE_SETTINGS, ImageFolder
from napari_plast.project.store.locks import holding
from napari_plast.project.store.stamps import make_relative
from napari_plast.settings import FOLDER_OPTIONS, Settings
from napari_plast.settings.combining import combine_settings

FORMAT = 3

_StoredPath = dict[str, str]
"""A path, both ``relative`` to the project and ``absolute``."""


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
    def image_folders(self) -> list[ImageFolder]:
        """Where the images are; nowhere for a project imported from a table."""
        stored = self.read()
        shared = combine_settings(Settings(), stored["settings"], str(self.file))
        try:
            return [self._read_folder(one, shared) for one in stored["folders"]]
        except (KeyError, TypeError) as error:
            raise PlastError(
                f"A path in {self.file} is not as plast wrote it; put it back, and give paths as "
                f"options or in a {Remedy.SETTINGS} file."
            ) from error

    @property
    def settings(self) -> Settings:
        """The settings that the next run will use, with the first folder's own options."""
        if folders := self.image_folders:
            return folders[0].settings
        return combine_settings(Settings(), self.read()["settings"], str(self.file))

    @property
    def made_from(self) -> list[Path]:
        """The catalogs, gene names and imported tables that it was given, wherever they may be."""
        places = self.read().get("made_from", ())
        return [path for place in places for path in self._list_candidates(place)]

    def save(
        self, settings: Settings, folders: Sequence[ImageFolder], made_from: Iterable[Path] = ()
    ) -> None:
        """Keep the shared settings and the folders, and add to what the project was made from."""
        before = self.read()
        content = {
            "plast_format": FORMAT,
            "folders": [self._describe_folder(one) for one in folders],
            "made_from": self._list_places(before, made_from),
            "settings": settings.model_dump(mode="json", exclude=FOLDER_OPTIONS),
        }
        if content != before:
            self.write(content)

    def add_inputs(self, made_from: Iterable[Path]) -> None:
        """Add to what the project was made from."""
        stored = self.read()
        if (places := self._list_places(stored, made_from)) != stored.get("made_from", []):
            self.write(stored | {"made_from": places})

    def number_input(self, path: Path) -> int:
        """Give a file's number, from 1, among the project's inputs; the next one if it is new."""
        places = [self._list_candidates(place) for place in self.read().get("made_from", ())]
        found = (number for number, pair in enumerate(places, 1) if path.resolve() in pair)
        return next(found, len(places) + 1)

    def locate_copy(self, folder: ImageFolder, setting: str) -> Path:
        """Give the place of the project's copy of one of a folder's `tables`."""
        return self.path / "inputs" / f"{folder.number}-{setting}" / folder.tables[setting].name

    def find_copies(self, folder: ImageFolder) -> dict[str, Path]:
        """Give the project's copies of those of a folder's `tables` that are gone."""
        gone = (name for name, path in folder.tables.items() if not path.exists())
        return {name: copy for name in gone if (copy := self.locate_copy(folder, name)).exists()}

    def lock(self) -> AbstractContextManager[None]:
        """Be the project's only run."""
        busy = f"Another run is working on {self.path}; let it finish."
        return holding(self.path / ".run.lock", busy)

    def read(self) -> dict[str, Any]:
        """Give the file's content, in today's format."""
        if not self.exists:
            return {"folders": [], "settings": {}}
        stored = _read_json(self.file)
        version = stored.get("plast_format")
        if not isinstance(version, int) or version < 1:
            raise PlastError(f"{self.file} is not a napari-plast project file, or is damaged.")
        if version > FORMAT:
            raise PlastError(
                f"{self.path} has project format {version} and this napari-plast reads up to "
                f"{FORMAT}; upgrade napari-plast to open it."
            )
        if not {"folders" if version == FORMAT else "source", "settings"} <= stored.keys():
            raise PlastError(f"{self.file} is damaged; restore it from a backup.")
        return stored if version == FORMAT else _give_folders_their_options(stored)

    def write(self, content: Mapping[str, Any]) -> None:
        """Replace the file's content."""
        write_bytes(self.file, f"{json.dumps(content, indent=2)}\n".encode())

    def _describe(self, path: Path) -> _StoredPath:
        path = path.resolve()
        return {"relative": make_relative(path, self.path), "absolute": path.as_posix()}

    def _list_places(self, stored: Mapping[str, Any], more: Iterable[Path]) -> list[_StoredPath]:
        places = [*stored.get("made_from", ()), *map(self._describe, more)]
        return list({place["absolute"]: place for place in places}.values())

    def _list_candidates(self, place: _StoredPath) -> tuple[Path, Path]:
        """Give where a file is if it moved with the project, and if the project moved alone."""
        return Path(os.path.normpath(self.path / place["relative"])), Path(place["absolute"])

    def _describe_folder(self, folder: ImageFolder) -> dict[str, Any]:
        options = folder.settings.model_dump(mode="json", include=FOLDER_OPTIONS)
        options["input"] |= {name: self._describe(path) for name, path in folder.tables.items()}
        return self._describe(folder.path) | {
            "number": folder.number,
            "prefix": folder.prefix,
            "condition": folder.condition,
            "landmarks": dict(folder.landmarks),
            "options": options,
        }

    def _read_folder(self, stored: dict[str, Any], shared: Settings) -> ImageFolder:
        beside, absolute = self._list_candidates(stored)
        keys = stored.keys() & {"number", "prefix", "condition", "landmarks"}
        folder = ImageFolder(beside, shared, **{key: stored[key] for key in keys})
        moved_alone = (
            beside != absolute
            and (beside.exists() or absolute.exists())
            and not folder.is_at(beside)
        )
        inputs = dict(stored["options"]["input"])
        for name in filter(inputs.get, TABLE_SETTINGS):
            near, far = self._list_candidates(inputs[name])
            inputs[name] = far if moved_alone or (far.exists() and not near.exists()) else near
        settings = combine_settings(shared, stored["options"] | {"input": inputs}, str(self.file))
        return replace(folder, path=absolute if moved_alone else beside, settings=settings)


def _give_folders_their_options(stored: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 had one plane, time point and diameter for all of a project's folders."""
    settings = dict(stored["settings"])
    first_input, read = settings.pop("input", {}), settings.pop("read", {})
    settings["segmentation"] = dict(settings.get("segmentation", {}))
    own = {
        "read": read,
        "segmentation": {"diameter": settings["segmentation"].pop("diameter", None)},
    }
    first = [stored["source"] | {"input": first_input}] if stored["source"] else []
    folders = [dict(one) for one in (*first, *stored.get("added", ()))]
    for one in folders:
        one["options"] = {"input": one.pop("input"), **own}
    made_from = stored.get("made_from", [])
    return {
        "plast_format": FORMAT,
        "folders": folders,
        "made_from": made_from,
        "settings": settings,
    }


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise PlastError(f"Cannot read {path}: {error}.") from error
