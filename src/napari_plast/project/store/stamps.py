"""Short texts that tell whether files, pixels or settings have changed."""

import hashlib
import json
import os
import re
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_hexdigest

from napari_plast.model import FieldImages


def digest(*parts: object) -> str:
    """Give a key that changes whenever any of these JSON values does."""
    return digest_bytes(json.dumps(parts, sort_keys=True).encode())


def digest_bytes(data: bytes) -> str:
    """Give a key that changes whenever the bytes do."""
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def digest_pixels(images: FieldImages) -> dict[str, str]:
    """Give each channel a key that depends on its pixels alone, however they were saved."""
    return {
        role: digest(plane.shape, xxh3_128_hexdigest(np.ascontiguousarray(plane).data))
        for role, plane in images.everything.items()
    }


def stamp_file(path: Path) -> tuple[int, int]:
    """Give the size and time of a file, or of the files in a folder; zeros if it is gone."""
    try:
        stats = [file.stat() for file in _list_files(path)]
    except OSError:
        return 0, 0
    return sum(s.st_size for s in stats), max((s.st_mtime_ns for s in stats), default=0)


def fingerprint_file(path: Path, blocks: int = 8, length: int = 4096) -> str:
    """Recognise a file by some blocks of its content, wherever it lies; empty if it is away."""
    content = hashlib.blake2b(digest_size=12)
    try:
        files = _list_files(path)
        for file in files[:: max(1, len(files) // blocks)]:
            size = file.stat().st_size
            content.update(str(size).encode())
            with file.open("rb", buffering=0) as stream:
                for start in range(0, size, max(length, size // blocks)):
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


def _list_files(path: Path) -> list[Path]:
    # An OME-Zarr image is a folder.
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
