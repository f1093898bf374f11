"""Telling what a file is from its first bytes."""

import os
from pathlib import Path
from typing import NamedTuple

# Only Windows has O_BINARY, without which it would translate line ends.
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class Peek(NamedTuple):
    """A file's size and first bytes. A folder and a missing file have neither."""

    size: int
    start: bytes


def peek(path: Path, length: int) -> Peek:
    """Give a file's size and start.

    A screen may have 100,000 files, and the built-in `open` would take half as long again.
    """
    try:
        file = os.open(path, _READING)
        try:
            start = os.read(file, length)
            return Peek(os.lseek(file, 0, os.SEEK_END), start)
        finally:
            os.close(file)
    except OSError:
        return Peek(0, b"")


def is_plot(path: Path) -> bool:
    """Tell whether a PNG is a figure by Matplotlib, as ours are.

    A micrograph that Matplotlib saved is none: it has no white margin at its top.
    """
    if not path.name.lower().endswith(".png") or b"Matplotlib" not in peek(path, 200).start:
        return False
    from PIL import PngImagePlugin

    try:
        with PngImagePlugin.PngImageFile(path) as picture:
            return set(picture.crop((0, 0, picture.width, 1)).convert("L").tobytes()) == {255}
    except (OSError, SyntaxError):
        return False
