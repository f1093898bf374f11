"""The folders of images and the manifests that a project holds, each with its own options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from napari_plast.project.store.stamps import find_image_root, fingerprint_file
from napari_plast.settings import Settings

TABLE_SETTINGS = ("plate_map", "exclude")


@dataclass(frozen=True)
class ImageFolder:
    """A folder of images or a manifest in a project. Most projects have one.

    Attributes
    ----------
    settings
        The project's, with this folder's own options.
    number
        By which its fields refer to it. It stays the same when another folder is dropped.
    prefix
        Goes before its fields' ids, to tell them from those of earlier folders.
    condition
        Of all its fields; it goes before any that they name themselves.
    landmarks
        The fingerprints of a few of its files, by which it is known in another place.
    """

    path: Path
    settings: Settings
    number: int = 0
    prefix: str = ""
    condition: str = ""
    landmarks: Mapping[str, str] = field(default_factory=dict)

    @property
    def root(self) -> Path:
        """The folder from which the paths of its images are counted."""
        return find_image_root(self.path)

    @property
    def title(self) -> str:
        """What to call it among the project's other folders."""
        return self.prefix.rstrip("/") or self.path.name

    @property
    def tables(self) -> dict[str, Path]:
        """Its plate map and list of strains to exclude, by the settings that name them."""
        return {n: path for n in TABLE_SETTINGS if (path := getattr(self.settings.input, n))}

    def is_at(self, path: Path) -> bool:
        """Tell whether its images are at a place, and not others of the same names."""
        root = find_image_root(path)
        matches = sum(fingerprint_file(root / n) == mark for n, mark in self.landmarks.items())
        return path.exists() and 2 * matches >= len(self.landmarks)


def find_folder(
    folders: Sequence[ImageFolder], source: Path, add: bool = False, condition: str | None = None
) -> ImageFolder | None:
    """Give the folder that is at a place, or has been moved there.

    A place that is to be added may share images with a folder, such as its control's, and is
    taken for that folder only if it is gone from its own place. One place may be in a project
    twice, as at two time points, and the ``condition`` then says which is meant.
    """
    found = [one for one in folders if one.path == source] or [
        one
        for one in folders
        if one.landmarks and not (add and one.path.exists()) and one.is_at(source)
    ]
    wanted = None if condition is None else condition.strip().casefold()
    return min(found, key=lambda one: one.condition.casefold() != wanted, default=None)
