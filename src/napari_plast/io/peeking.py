"""Telling what a file is from its first bytes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

# Only Windows has O_BINARY, without which it would translate line ends.
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Peek(NamedTuple):
    """A file's size and first bytes. A folder and a missing file have neither."""

    size: int
    start: bytes


_PEEKS: ContextVar[dict[str, Peek] | None] = ContextVar("peeks", default=None)


@contextmanager
def peeking_once() -> Iterator[None]:
    """While this lasts, a file is not opened again for bytes that `peek` has read."""
    token = _PEEKS.set({})
    try:
        yield
    finally:
        _PEEKS.reset(token)


def peek(path: Path | str, length: int) -> Peek:
    """Give a file's size and start.

    A screen may have 100,000 files, and the built-in `open` would take half as long again.
    """
    name, peeks = str(path), _PEEKS.get()
    if peeks and (known := peeks.get(name)) and len(known.start) >= length:
        return Peek(known.size, known.start[:length])
    try:
        file = os.open(name, _READING)
        try:
            start = os.read(file, length)
            found = Peek(os.lseek(file, 0, os.SEEK_END), start)
        finally:
            os.close(file)
    except OSError:
        return Peek(0, b"")
    if peeks is not None:
        peeks[name] = found
    return found


def is_plot(path: Path) -> bool:
    """Tell whether a PNG is a figure by Matplotlib, as ours are.

    A micrograph that Matplotlib saved is none: it has no white margin at its top.
    """
    if not str(path).lower().endswith(".png") or b"Matplotlib" not in peek(path, 200).start:
        return False
    from PIL import PngImagePlugin

    try:
        with PngImagePlugin.PngImageFile(path) as picture:
            return set(picture.crop((0, 0, picture.width, 1)).convert("L").tobytes()) == {255}
    except (OSError, SyntaxError):
        return False
