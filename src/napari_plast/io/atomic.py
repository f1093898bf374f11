"""Writing a file so that it is either whole or not there."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_plast.errors import PlastError

# On Windows a virus scanner or a sync client holds each new file open for a moment.
_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, with the same ending, and move it onto ``path`` when done.

    This is for the product's own files. One that the user names goes through `writing_output`.
    """
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            move_file(draft, path)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        raise PlastError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_bytes(path: Path, data: bytes) -> None:
    """Replace a file's content, all or nothing."""
    with replacing(path) as draft:
        draft.write_bytes(data)


def move_file(source: Path, target: Path) -> None:
    """Rename a file over another, waiting a little for a program that has either open."""
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)
