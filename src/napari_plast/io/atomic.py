"""Writing a file so that it is either whole or not there."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_plast.errors import PlastError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, with the same ending, and move it onto ``path`` when done."""
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PlastError(f"Cannot write {path}: {error.strerror or error}.") from error
