"""The one way to write a file that the user names.

An image, an input or a read-only file is never replaced. Our own output is, if it is unchanged.
Any other file is kept beside the new one.
"""

import hashlib
import logging
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from io import BytesIO
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from napari_plast.errors import PlastError
from napari_plast.io.atomic import move_file, replacing
from napari_plast.io.peeking import is_plot

# Of the endings that we write, these may also be a user's image or mask.
_IMAGE_ENDINGS = (".tif", ".tiff", ".png")
_INPUTS: ContextVar[Callable[[], set[object]]] = ContextVar("inputs", default=set)


@contextmanager
def protecting(inputs: Iterable[Path]) -> Iterator[None]:
    """Refuse, while this lasts, to write an output over any of these files.

    They are looked at only once an output's name is taken, so a generator may list them.
    """
    outer = _INPUTS.get()
    token = _INPUTS.set(cache(lambda: outer() | set(map(_identify, inputs))))
    try:
        yield
    finally:
        _INPUTS.reset(token)


def locate_cache() -> Path:
    """Give our folder in the user's cache."""
    return user_cache_path("napari-plast")


def check_output(path: Path, overwrite: bool = False) -> None:
    """Refuse a name that `writing_output` would refuse, before the work of making its content."""
    if not path.is_file():
        return
    if _identify(path) in _INPUTS.get()():
        raise PlastError(f"{path} is also an input, and would be lost; choose another name.")
    if not path.stat().st_mode & stat.S_IWUSR:
        raise PlastError(f"{path} is read-only; choose another name.")
    if path.suffix.lower() in _IMAGE_ENDINGS and not overwrite and not _is_ours(path):
        raise PlastError(
            f"{path} is an image or a mask that plast did not write, or that was changed since; "
            "choose another name."
        )


@contextmanager
def writing_output(path: Path, overwrite: bool = False) -> Iterator[Path]:
    """Give a hidden path to write to, with the same ending, and put it at ``path`` when done.

    Parameters
    ----------
    overwrite
        Take the name of an image that is no input, too. That image is kept beside the new file.
    """
    if path.is_dir():
        raise PlastError(f"{path} is a folder; name a file.")
    check_output(path, overwrite)
    # Writing through a link must not put a file in the link's place.
    path = path.resolve()
    with replacing(path) as draft:
        yield draft
        content = _hash_file(draft)
        if path.exists() and _hash_file(path) not in (content, _recall(path)):
            _keep_beside(path)
    _remember(path, content)


@contextmanager
def writing_in_memory(path: Path) -> Iterator[BytesIO]:
    """As `writing_output`, for a library that cannot clean up after a write to a full disk."""
    with writing_output(path) as draft:
        yield (file := BytesIO())
        draft.write_bytes(file.getvalue())


def _identify(path: Path) -> object:
    """Give a value that two names of one file share. Some network shares number every file 0."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino or path.resolve()


def _is_ours(path: Path) -> bool:
    # A plot made on another computer is no image of cells. It is still kept beside the new one.
    return _hash_file(path) == _recall(path) or is_plot(path)


def _keep_beside(path: Path) -> None:
    names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in count(1))
    kept = next(name for name in names if not name.exists())
    move_file(path, kept)
    logging.getLogger(__name__).warning("The earlier %s is kept as %s.", path, kept.name)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _locate_receipt(path: Path) -> Path:
    """A CSV cannot carry a mark of ours, so the user's cache notes what we wrote where."""
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return locate_cache() / "outputs" / name


def _recall(path: Path) -> str:
    try:
        return _locate_receipt(path).read_text()
    except OSError:
        return ""


def _remember(path: Path, content: str) -> None:
    # If this fails, the next write only keeps this file beside the new one, which loses nothing.
    with suppress(OSError):
        receipt = _locate_receipt(path)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_text(content)
