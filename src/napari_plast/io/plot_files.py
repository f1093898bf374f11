"""Telling a figure from an image of cells."""

from pathlib import Path


def is_plot(path: Path) -> bool:
    """Tell a PNG figure by Matplotlib, as ours are, from an image that it saved with no margin."""
    if not path.name.lower().endswith(".png"):
        return False
    try:
        with path.open("rb", buffering=0) as file:
            if b"Matplotlib" not in file.read(200):
                return False
        from PIL import PngImagePlugin

        with PngImagePlugin.PngImageFile(path) as picture:
            return set(picture.crop((0, 0, picture.width, 1)).convert("L").tobytes()) == {255}
    except (OSError, SyntaxError):
        return False
