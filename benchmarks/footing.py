"""Whether a change of imaging passes for one of biology, and whether it hides a true one.

``python -m benchmarks.footing WORK_FOLDER [SCENE_OR_DIFFERENCE ...]`` runs each scene through the
whole pipeline, once with every difference in its second condition. It fails if false claims
are more frequent than chance allows.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile

from benchmarks import REAL_DATA
from napari_plast import Project
from napari_plast.analysis.changes import WITHHELD
from napari_plast.analysis.comparison import find_withheld
from napari_plast.arrays import Matrix
from napari_plast.simulation.design import Acquisition, FieldDesign
from napari_plast.simulation.field import simulate_strain
from napari_plast.simulation.patterns import Traits
from napari_plast.simulation.strains import Strain

Channels = dict[str, Matrix]
# An unmoved protein's measure may be significant, but not further off than this.
TOLERANCES = {"nuclear_ratio": np.log(1.05), "periphery_ratio": np.log(1.05), "spots": 0.2}
# Chance alone makes a few: a P is under 0.05 one time in twenty.
LIMIT = 0.02
DESIGN = FieldDesign(shape=(330, 330), cells=20)


@dataclass(frozen=True)
class Difference:
    """What is done to the second condition's files, and to the simulator's design for it."""

    spoil: Callable[[Matrix, str], Matrix] = lambda pixels, role: pixels
    design: dict[str, object] = field(default_factory=dict)
    zoom: float = 1.0
    states_pixel_size: bool = True


@dataclass(frozen=True)
class Shot:
    """A field of a protein. Where that truly moves, ``moves`` is the measure that should say so."""

    protein: str
    replicate: int
    before: Channels
    after: Channels
    moves: str = ""


def on(roles: str, change: Callable[[Matrix], Matrix]) -> Difference:
    return Difference(lambda pixels, role: change(pixels) if role in roles.split() else pixels)


def floor(pixels: Matrix) -> float:
    return float(np.percentile(pixels, 20))


def blur(pixels: Matrix, sigma: float) -> Matrix:
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def make_noise(pixels: Matrix) -> Matrix:
    """As much as the darker part of the image has."""
    grain = (pixels - blur(pixels, 1))[blur(pixels, 3) <= np.median(blur(pixels, 3))]
    return np.random.default_rng(int(pixels.sum())).normal(0, grain.std() / 0.87, pixels.shape)


def fade(pixels: Matrix) -> Matrix:
    return floor(pixels) + (pixels - floor(pixels)) / 4 + make_noise(pixels)


def compress(pixels: Matrix) -> Matrix:
    scaled = np.clip((pixels - pixels.min()) / np.ptp(pixels) * 255, 0, 255).round()
    _, data = cv2.imencode(".jpg", scaled.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 70])
    return cv2.imdecode(data, cv2.IMREAD_GRAYSCALE)


def export(pixels: Matrix, gamma: float, black: float = 0) -> Matrix:
    return (((pixels - black) / (pixels.max() - black)) ** gamma * 255).round()


def shade(pixels: Matrix) -> Matrix:
    return pixels.min() + (pixels - pixels.min()) * np.linspace(0.5, 1, pixels.shape[1])


def stripe(pixels: Matrix) -> Matrix:
    return pixels + make_noise(pixels)[:, :1]


def frame(pixels: Matrix) -> Matrix:
    return np.pad(pixels[9:, 9:], ((9, 0), (9, 0)))


FLUORESCENCE = "signal nucleus"
DIFFERENCES = {
    "none": Difference(),
    "binned": Difference(zoom=0.5),
    "binned, unstated": Difference(zoom=0.5, states_pixel_size=False),
    "other objective": Difference(zoom=0.63),
    "enlarged": Difference(zoom=1.5),
    "soft": on(FLUORESCENCE, lambda pixels: blur(pixels, 1.5) + make_noise(pixels)),
    "soft signal": on("signal", lambda pixels: blur(pixels, 1.5) + make_noise(pixels)),
    "smoothed": on("signal", lambda pixels: blur(pixels, 1)),
    "median filter": on("signal", lambda pixels: cv2.medianBlur(pixels.astype(np.float32), 3)),
    "sharpened": on("signal", lambda pixels: 2 * pixels - blur(pixels, 2)),
    "shaken": on(FLUORESCENCE, lambda pixels: cv2.blur(pixels, (5, 1)) + make_noise(pixels)),
    "short exposure": on("signal", fade),
    "noisy camera": on("signal", lambda pixels: pixels + 3 * make_noise(pixels)),
    "striped": on("signal", stripe),
    "shaded": on("signal", shade),
    "floats": on("signal", lambda pixels: pixels / 65535),
    "jpeg": on("signal", compress),
    "8 bits": on("signal", lambda pixels: export(pixels, 1, pixels.min())),
    "gamma": on("signal", lambda pixels: pixels**0.6),
    "gamma, 8 bits": on("signal", lambda pixels: export(pixels, 0.6)),
    "gamma as shown": on("signal", lambda pixels: export(pixels, 0.6, pixels.min())),
    "high gamma": on("signal", lambda pixels: export(pixels, 1.4)),
    "black level": on("signal", lambda pixels: np.maximum(pixels - np.percentile(pixels, 75), 0)),
    "clipped": on("signal", lambda pixels: np.minimum(pixels, np.percentile(pixels, 99.8))),
    "border": on("signal nucleus cell", frame),
    "soft cell channel": on("cell", lambda pixels: blur(pixels, 1.5)),
    "faint nuclei": on("nucleus", fade),
    "wider point spread": Difference(design={"acquisition": Acquisition(blur=1.5)}),
    "glowing medium": Difference(design={"acquisition": Acquisition(background=3000)}),
    "larger cells": Difference(design={"diameter": 37}),
    "dense": Difference(design={"cells": 70}),
}


def blend(soluble: float, compartment: str) -> Strain:
    return Strain({compartment: 1}, expression=1500, traits=Traits(soluble=soluble))


# Two of the true changes soften the image, as a loss of focus does.
STRAINS = {
    "CYTOPLASM": (blend(0.06, "cytoplasm"), None, ""),
    "MITOCHONDRION": (blend(0.06, "mitochondrion"), None, ""),
    "MEMBRANE": (blend(0.2, "cell periphery"), None, ""),
    "NUCLEUS": (blend(0.2, "nucleus"), None, ""),
    "SPOTS": (blend(0.06, "peroxisome"), None, ""),
    "IMPORTED": (blend(0.8, "nucleus"), blend(0.25, "nucleus"), "nuclear_ratio"),
    "INTERNALIZED": (blend(0.1, "cell periphery"), blend(0.06, "vacuole"), "periphery_ratio"),
    "DISSOLVED": (
        blend(0.06, "peroxisome"),
        replace(blend(0, "cytoplasm"), expression=130),
        "spots",
    ),
}


@cache
def _simulate(protein: str, replicate: int, side: int, design: FieldDesign) -> Channels:
    strain = STRAINS[protein][side] or STRAINS[protein][0]
    rng = np.random.default_rng([list(STRAINS).index(protein), replicate, side])
    return dict(simulate_strain(strain, rng, design).images.planes)  # type: ignore[arg-type]


def simulate(difference: Difference) -> Iterator[Shot]:
    """Yeast with DIC and DAPI; the second condition has new cells."""
    designs = DESIGN, replace(DESIGN, **difference.design)  # type: ignore[arg-type]
    for protein, (_, _, moves) in STRAINS.items():
        for replicate in range(3):
            before, after = (_simulate(protein, replicate, *one) for one in enumerate(designs))
            yield Shot(protein, replicate, before, after, moves)


def cut_strips(protein: str, before: Channels, after: Channels, moves: str = "") -> Iterator[Shot]:
    for at in range(3):
        sides = ({k: np.array_split(v, 3)[at] for k, v in one.items()} for one in (before, after))
        yield Shot(protein, at, *sides, moves=moves)


def read_movie(difference: Difference) -> Iterator[Shot]:
    """Yeast in brightfield, before and after a transcription factor enters the nucleus."""
    files = {"signal": "protein", "nucleus": "nucleus", "cell": "brightfield"}
    movie = {
        k: tifffile.imread(REAL_DATA / f"movie-translocation/{v}.tif") for k, v in files.items()
    }
    # Frames of one culture are no replicates, but they make the test as sensitive as it can be.
    for at in range(3):
        early, late = ({role: frames[n] for role, frames in movie.items()} for n in (at, at + 5))
        yield Shot("EARLY", at, early, early)
        yield Shot("LATE", at, late, late)
        yield Shot("ENTERS", at, early, late, "nuclear_ratio")


def read_mitochondria(difference: Difference) -> Iterator[Shot]:
    """Faint mitochondria with DIC."""
    files = {"signal": "pro", "cell": "DIC"}
    folder = REAL_DATA / "dic-mito"
    both = {k: tifffile.imread(folder / f"alpha_WT_control_{v}_02.tif") for k, v in files.items()}
    yield from cut_strips("MITO", both, both)


def read_git1(difference: Difference) -> Iterator[Shot]:
    """A membrane protein with no other channel, in two strains."""
    for strain in ("WT 316", "9ArrD 316"):
        for at, path in enumerate(sorted((REAL_DATA / "git1-vacuole").glob(f"{strain} *"))[:3]):
            channels = {"signal": tifffile.imread(path)[1]}
            yield Shot(strain.split()[0], at, channels, channels)


SCENES = {"simulated": simulate, "movie": read_movie, "mito": read_mitochondria, "git1": read_git1}


def write_shots(folder: Path, shots: list[Shot], difference: Difference) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for shot in shots:
        for condition, how in (("before", Difference()), ("after", difference)):
            row = {"protein": shot.protein, "condition": condition, "replicate": shot.replicate}
            for role, plane in getattr(shot, condition).items():
                pixels = how.spoil(plane.astype(np.float64), role).astype(np.float32)
                way = cv2.INTER_AREA if how.zoom < 1 else cv2.INTER_LINEAR
                pixels = cv2.resize(pixels, None, fx=how.zoom, fy=how.zoom, interpolation=way)
                row[role] = f"{shot.protein}_{condition}_{shot.replicate}_{role}.tif"
                unit = {"unit": "um"} if difference.states_pixel_size else {}
                scale = (how.zoom / 0.15,) * 2 if unit else None
                tifffile.imwrite(
                    folder / str(row[role]), pixels, imagej=True, resolution=scale, metadata=unit
                )
            rows.append(row)
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def judge(project: Project, moves: dict[str, str]) -> dict[str, list[str]]:
    """Sort every verdict of `changes` and `compare` into right, false, missed and withheld."""
    found: dict[str, list[str]] = {
        "right": [],
        "withheld": [],
        "false": [],
        "found": [],
        "missed": [],
    }

    def file(name: str, is_true: bool, is_claimed: bool, is_withheld: bool) -> None:
        unmoved = "false" if is_claimed else "withheld" if is_withheld else "right"
        found[("found" if is_claimed else "missed") if is_true else unmoved].append(name)

    for row in project.changes("before", "after").to_dict("records"):
        name = row["protein"]
        file(
            f"{name} ({row['effect']:.2f})",
            bool(moves[name]),
            bool(row["call"]),
            row["reason"].startswith(WITHHELD),
        )
    for measure in (one.name for one in project.list_measures() if one.name in TOLERANCES):
        for row in (
            project.compare(measure, "before").query("condition == 'after'").to_dict("records")
        ):
            if (true := moves[row["protein"]]) in ("", measure):
                size = np.log(row["effect"]) if row["effect_type"] == "fold" else row["effect"]
                is_claimed = row["p"] < 0.05 and abs(size) > TOLERANCES[measure]
                name = f"{row['protein']} {measure} ({row['effect']:.2f})"
                file(name, bool(true), is_claimed, bool(find_withheld(row["note"])))
    return found


def main(work: Path, *chosen: str) -> None:
    totals = []
    for scene in [one for one in SCENES if one in chosen] or SCENES:
        for name in [one for one in DIFFERENCES if one in chosen] or DIFFERENCES:
            if (difference := DIFFERENCES[name]).design and scene != "simulated":
                continue
            shots, folder = list(SCENES[scene](difference)), work / scene / name
            manifest = write_shots(folder / "images", shots, difference)
            project = Project.run(manifest, folder / "project", workers=1, replace=True)
            found = judge(project, {shot.protein: shot.moves for shot in shots})
            totals.append({"scene": scene} | {kind: len(names) for kind, names in found.items()})
            wrong = [
                f"{kind}: {', '.join(found[kind])}" for kind in ("false", "missed") if found[kind]
            ]
            counts = f"{len(found['right'])} right, {len(found['withheld'])} withheld"
            print(f"{scene:10}{name:20}{counts:24}", *wrong, flush=True)
    table = pd.DataFrame(totals).groupby("scene", sort=False).sum()
    print(table.to_string())
    rate = table["false"].sum() / table[["right", "withheld", "false"]].to_numpy().sum()
    sys.exit(f"{rate:.1%} of the verdicts on unmoved proteins are false." if rate > LIMIT else 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
