"""Short texts that tell whether files, pixels or settings have changed."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from stat import S_ISDIR

import numpy as np
from xxhash import xxh3_128_hexdigest

from napari_plast.arrays import Image, Labels
from napari_plast.errors import PlastError
from napari_plast.model import FieldImages, Role, is_marker
from napari_plast.project.digests import digest
from napari_plast.settings import ReadSettings

PixelKeys = Mapping[str, str]
"""The key of each channel's pixels, by role; see `digest_pixels`."""


def digest_pixels(images: FieldImages, read: ReadSettings) -> dict[str, str]:
    """Give each channel but the markers a key of its pixels alone, however they were saved.

    Where the plane in focus is chosen, every plane of a stack gets one too, as ``cell 3``, so that
    a correction stays with its stack when a later release chooses better.
    """
    keys = {key: _digest_plane(one) for key, one in images.everything.items() if not is_marker(key)}
    for key, volume in images.volumes.items():
        if key in keys and (read.z == "focus" or (key == Role.CELL and isinstance(read.z, str))):
            for number, read_plane in volume.items():
                # A missing or blank plane gets no key, since every other blank one would share it.
                with suppress(PlastError):
                    if (plane := read_plane()).any():
                        keys[f"{key} {number}"] = _digest_plane(plane)
            # The channel's own key is that of its first plane in use, even if several were
            # averaged.
            keys[key] = keys.get(f"{key} {images.depths.get(key, [0])[0]}", keys[key])
    return keys


def digest_planes(images: FieldImages, key: str) -> dict[int, str]:
    """Give a key of each of a channel's planes that can be read, by its place from 0."""
    found = {}
    for number, read_plane in (images.volumes.get(key) or {1: images.planes[key].view}).items():
        with suppress(PlastError):
            found[number - 1] = _digest_plane(read_plane())
    return found


def list_pixel_keys(pixels: PixelKeys, role: str) -> set[str]:
    """Give the keys of all the planes of one channel."""
    return {key for name, key in pixels.items() if name.partition(" ")[0] == role}


def has_same_pixels(earlier: PixelKeys, now: PixelKeys) -> bool:
    """Tell whether each channel that was read earlier is still among that channel's planes."""
    return all(
        key in list_pixel_keys(now, role) for role, key in earlier.items() if " " not in role
    )


def _digest_plane(plane: Image | Labels) -> str:
    return digest(plane.shape, xxh3_128_hexdigest(np.ascontiguousarray(plane).data))


def stamp_file(path: Path) -> tuple[int, int]:
    """Give the size and time of a file, or of the files in a folder; zeros if it is gone."""
    try:
        stats = [stat for _, stat in _list_files(path)]
    except OSError:
        return 0, 0
    return sum(s.st_size for s in stats), max((s.st_mtime_ns for s in stats), default=0)


def fingerprint_file(path: Path, blocks: int = 8, length: int = 4096) -> str:
    """Give a key of some blocks of a file's content, wherever it lies; empty if it is missing."""
    content = hashlib.blake2b(digest_size=12)
    try:
        files = _list_files(path)
        for file, stat in files[:: max(1, len(files) // blocks)]:
            size = stat.st_size
            content.update(str(size).encode())
            with file.open("rb", buffering=0) as stream:
                if size <= blocks * length:
                    content.update(stream.read(size))
                    continue
                for start in range(0, size, size // blocks):
                    stream.seek(start)
                    content.update(stream.read(length))
    except OSError:
        return ""
    return content.hexdigest()


def make_file_name(text: str) -> str:
    """Give a readable name that every file system accepts, and that no other text gets."""
    plain = re.sub(r"[^\w.,'()+=-]", "_", text, flags=re.ASCII).lstrip(".")[:100]
    return plain if plain == text else f"{plain}-{digest(text)[:8]}"


def make_relative(path: Path, start: Path) -> str:
    """Give ``path`` as seen from ``start``, in a form that every system reads."""
    # Nearly always the path is below the start, and this is far faster to tell.
    if (text := str(path)).startswith(prefix := f"{start}{os.sep}") and ".." not in text:
        return text[len(prefix) :].replace(os.sep, "/")
    if path.drive != start.drive:
        return path.as_posix()
    return os.path.relpath(path, start).replace(os.sep, "/")


def find_image_root(source: Path) -> Path:
    """Give the folder from which the paths of a screen's images are counted."""
    return source.parent if source.is_file() else source


def _list_files(path: Path) -> list[tuple[Path, os.stat_result]]:
    """Give a file with its status, or all the files of a folder, as an OME-Zarr image is."""
    if not S_ISDIR((stat := path.stat()).st_mode):
        return [(path, stat)]
    return [(file, file.stat()) for file in sorted(filter(Path.is_file, path.rglob("*")))]
