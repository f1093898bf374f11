"""The demo's experiment: three strains with and without a drug, on three days."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from napari_plast.model import FieldImages
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import CHANNEL_WORDS, MARKER, simulate_field
from napari_plast.simulation.movie import MovieDesign, simulate_movie
from napari_plast.simulation.screen import drafting

MOVER, SPOTS, PULSE = "Mover", "Spots", "Pulse"
"""With the drug, Mover enters the nucleus and Spots goes to the marker. Pulse is a movie."""

_CONDITIONS, _DAYS = ("untreated", "drug"), ("day1", "day2", "day3")
_FIELD = FieldDesign(shape=(224, 224), cells=9)
_MOVIE = MovieDesign(shape=(192, 192), cells=6, frames=6, stimulus=1, minutes=4, rise=6)
_PIXEL_SIZE, _PLANES = 0.16, 5


def simulate_experiment(manifest: Path, progress: Callable[[int, int], None]) -> None:
    """Write a manifest and its images, in a new or empty folder."""
    samples, rows = list(product((MOVER, SPOTS, PULSE), _CONDITIONS, _DAYS)), []
    with drafting(manifest.parent) as folder:
        for seed, (protein, condition, day) in enumerate(samples):
            frames = _take_images(protein, condition == "drug", seed)
            field = f"{protein}_{condition}_{day}"
            row = {"protein": protein, "condition": condition, "replicate": day, "field": field}
            for key in frames[0].planes:
                word = CHANNEL_WORDS[key]
                row[key if key == MARKER else word] = name = f"{field}_{word}.tif"
                _write_channel(folder / name, frames, key)
            rows.append(row)
            progress(seed + 1, len(samples))
        pd.DataFrame(rows).to_csv(folder / manifest.name, index=False)


def _take_images(protein: str, is_treated: bool, seed: int) -> list[FieldImages]:
    if protein == PULSE:
        movie = simulate_movie(replace(_MOVIE, responders=float(is_treated)), seed)
        return [frame.images for frame in movie]
    if protein == SPOTS:
        stack = replace(_FIELD, planes=_PLANES, marker="peroxisome")
        return [simulate_field("peroxisome" if is_treated else "Golgi", seed, stack).images]
    pattern = {"nucleus": 0.7, "cytoplasm": 0.3} if is_treated else {"cytoplasm": 1.0}
    return [simulate_field(pattern, seed, _FIELD).images]


def _write_channel(path: Path, frames: Sequence[FieldImages], key: str) -> None:
    pixels = [
        [read() for read in one.volumes[key].values()] if key in one.volumes else [one.planes[key]]
        for one in frames
    ]
    about = {"axes": "TZYX", "unit": "um", "spacing": 0.6, "finterval": 60 * _MOVIE.minutes}
    resolution = 1 / _PIXEL_SIZE, 1 / _PIXEL_SIZE
    tifffile.imwrite(
        path, np.array(pixels, np.uint16), imagej=True, resolution=resolution, metadata=about
    )
