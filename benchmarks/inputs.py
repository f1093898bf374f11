"""Time finding a screen and reading one position: ``python -m benchmarks.inputs``."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.timing import time_call
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.discover import find_screen
from napari_plast.settings import InputSettings, ReadSettings

NAMES: dict[str, Callable[[int, int], str]] = {
    "plain names": lambda n, c: f"20240312_ORF{n // 4}_{n % 4}_{('GFP', 'DIC')[c]}.png",
    "Harmony": lambda n, c: (
        f"r{n % 16 + 1:02}c{n // 16 % 24 + 1:02}f{n // 384 + 1:02}p01-ch{c + 1}sk1fk1fl1.tiff"
    ),
}


def time_finding(layout: str, files: int) -> float:
    inputs = InputSettings(channels={"signal": "ch1", "cell": "ch2"} if layout == "Harmony" else {})
    with tempfile.TemporaryDirectory() as folder:
        for field, channel in np.ndindex(files // 2, 2):
            Path(folder, NAMES[layout](field, channel)).touch()
        start = time.process_time()
        found = find_screen(Path(folder), inputs, ReadSettings())
        seconds = time.process_time() - start
    if len(found.fields) != files // 2:
        raise RuntimeError("The files were misread.")
    return seconds


def time_position(positions: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        with tifffile.TiffWriter(path := Path(folder, "NUP49.ome.tif")) as file:
            for _ in range(positions):
                about = {"axes": "CYX", "Channel": {"Name": ["GFP", "DIC"]}}
                file.write(np.ones((2, 256, 256), np.uint16), metadata=about)
        last = find_screen(path, InputSettings(), ReadSettings()).fields[-1]
        return time_call(lambda: read_field(last, ReadSettings()), 31)


if __name__ == "__main__":
    for layout in NAMES:
        few, many = time_finding(layout, 10_000), time_finding(layout, 100_000)
        print(f"{layout}: 10,000 files {few:.1f} s, 100,000 {many:.1f} s, {many / few:.1f}×")
    few, many = time_position(5), time_position(500)
    print(f"One position: of 5 {few * 1e3:.2f} ms, of 500 {many * 1e3:.2f} ms, {many / few:.1f}×")
