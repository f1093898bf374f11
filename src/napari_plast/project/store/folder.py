"""The project folder: its format version, settings and lock."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from napari_plast.errors import PlastError
from napari_plast.io.atomic import replacing
from napari_plast.io.screen.folders import PROJECT_FILE
from napari_plast.project.store.stamps import find_image_root, make_relative
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings

FORMAT = 1
_LOCK_FILE = ".run.lock"
_PATH_SETTINGS = ("plate_map", "exclude")


def is_project(path: Path) -> bool:
    """Tell whether a folder is one of our projects, of any format."""
    try:
        return "plast_format" in _read_json(path / PROJECT_FILE)
    except PlastError:
        return False


class ProjectFolder:
    """The small files of a project. They are read afresh each time, as others may change them."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        if not (self.path / PROJECT_FILE).is_file():
            raise PlastError(f"{path} is not a project; make one with plast run or plast import.")
        self._read()

    @classmethod
    def create(cls, path: Path, source: Path | None, settings: Settings) -> "ProjectFolder":
        """Start a project in a new or empty folder, or open the one that is there."""
        if not (path / PROJECT_FILE).is_file():
            if path.is_file() or any(not entry.name.startswith(".") for entry in path.glob("*")):
                raise PlastError(f"{path} exists and is not a project; name a new or empty folder.")
            _write(path.resolve(), source, settings)
        return cls(path)

    @property
    def source(self) -> Path | None:
        """The folder of images or the manifest; None for a project imported from a table."""
        stored = self._read()["source"]
        return self._locate(stored) if stored else None

    @property
    def image_root(self) -> Path:
        """The folder from which the paths of images are counted."""
        return find_image_root(self.source or self.path)

    @property
    def settings(self) -> Settings:
        """The settings that the next run will use."""
        stored = self._read()["settings"]
        for name in _PATH_SETTINGS:
            if stored["input"][name]:
                stored["input"][name] = self._locate(stored["input"][name])
        return combine_settings(Settings(), stored, str(self.path / PROJECT_FILE))

    def save(self, source: Path | None, settings: Settings) -> None:
        """Keep the place of the images, and the settings."""
        if (source and source.resolve(), settings) != (self.source, self.settings):
            _write(self.path, source, settings)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be the project's only run. The system frees the lock of a run that is killed."""
        lock = FileLock(self.path / _LOCK_FILE, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise PlastError(f"Another run is working on {self.path}; let it finish.") from None
        except OSError as error:
            raise PlastError(f"Cannot write to {self.path}: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def _read(self) -> dict[str, Any]:
        path = self.path / PROJECT_FILE
        stored = _read_json(path)
        version = stored.get("plast_format")
        if isinstance(version, int) and version > FORMAT:
            raise PlastError(
                f"{self.path} has project format {version} and this napari-plast reads up to "
                f"{FORMAT}; upgrade napari-plast to open it."
            )
        if version != FORMAT or not {"source", "settings"} <= stored.keys():
            raise PlastError(f"{path} is not a napari-plast project file, or is damaged.")
        return stored

    def _locate(self, stored: dict[str, str]) -> Path:
        # The relative path holds if both were moved, the absolute one if only the project was.
        beside = Path(os.path.normpath(self.path / stored["relative"]))
        absolute = Path(stored["absolute"])
        return absolute if absolute.exists() and not beside.exists() else beside


def _write(folder: Path, source: Path | None, settings: Settings) -> None:
    def describe(path: Path | None) -> dict[str, str] | None:
        if path is None:
            return None
        path = path.resolve()
        return {"relative": make_relative(path, folder), "absolute": path.as_posix()}

    stored = settings.model_dump(mode="json")
    stored["input"] |= {name: describe(getattr(settings.input, name)) for name in _PATH_SETTINGS}
    content = {"plast_format": FORMAT, "source": describe(source), "settings": stored}
    _write_json(folder / PROJECT_FILE, content)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise PlastError(f"Cannot read {path}: {error}.") from error


def _write_json(path: Path, content: object) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n")
