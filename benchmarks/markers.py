"""Spots and colocalization against the truth and their peers: ``python -m benchmarks.markers``.

The real sets are read from ``../shared/data``. The peers are timed if big-fish and cp_measure are
installed.
"""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import linear_sum_assignment

from benchmarks.measures import DESIGN, HAZE, scatter_spots
from benchmarks.timing import time_call
from napari_plast import Project
from napari_plast.features.colocalization import measure_overlaps
from napari_plast.features.spots import find_spots
from napari_plast.imaging.background import roll_ball
from napari_plast.model import Spacing
from napari_plast.simulation.camera import expose
from napari_plast.simulation.field import simulate_field
from napari_plast.simulation.optics import render_fluorescence

DATA = Path(__file__).parents[2] / "shared" / "data"
VOXEL = Spacing(0.0673, 0.0673, 0.35)


def score_rated(spots: pd.DataFrame) -> float:
    """F1 on spots-rated, of spots with ``image``, ``x`` and ``y``. Unrated spots do not count."""
    truth = pd.read_csv(DATA / "spots-rated/truth.csv")
    pairs = truth.reset_index().merge(spots, on="image")
    near = np.hypot(pairs["x_x"] - pairs["x_y"], pairs["y_x"] - pairs["y_y"]) <= 3
    found, is_focus = truth.index.isin(pairs["index"][near]), truth["focus"] == 1
    return 2 * (found & is_focus).sum() / (found.sum() + is_focus.sum())


def score_stack(spots: pd.DataFrame) -> float:
    """F1 on spots-3d, matching one to one within 0.3 µm across and 0.7 µm in depth."""
    truth = pd.read_csv(DATA / "spots-3d/truth.csv")
    x, y, z = (spots[axis].to_numpy() - truth[[axis]].to_numpy() for axis in "xyz")
    near = (np.hypot(x, y) * VOXEL.x <= 0.3) & (abs(z) <= 2)
    return 2 * near[linear_sum_assignment(~near)].sum() / (len(spots) + len(truth))


def simulate_pairs(photons: float) -> Iterator[tuple[str, tuple]]:
    """Cells that glow in both channels and have four spots in each, as `measure_overlaps` takes."""
    rng, field = np.random.default_rng(0), simulate_field("cytoplasm", 0, DESIGN)
    optics, inside = DESIGN.acquisition, field.bodies > 0
    labels = field.bodies.copy()
    for bud, mother in field.links.items():
        labels[labels == bud] = mother
    one, two, three, four = (scatter_spots(field, 2, rng) for _ in range(4))
    markers = {
        "same": one + two,
        "half shared": one + three,
        "unrelated": three + four,
        "same, 2 px off": np.roll(one + two, 2, axis=0),
    }
    for name, marker in markers.items():
        planes, noise = [], []
        for spots in (one + two, marker):
            light = render_fluorescence(np.float32(photons * (inside + spots)), optics.blur, HAZE)
            image = expose(light + optics.background, optics, rng)
            background = roll_ball(image, 2 * DESIGN.diameter)
            planes.append(background.subtract_from(image))
            noise.append(background.noise)
        yield name, (*planes, labels, DESIGN.diameter, tuple(noise))


def run(work: Path, samples: dict[str, dict[str, np.ndarray]], **tags: object) -> Project:
    """Save some samples' images by their roles, and run them with the default settings."""
    folder, rows = Path(tempfile.mkdtemp(dir=work)), []
    for protein, images in samples.items():
        rows.append({"protein": protein} | {role: f"{protein}_{role}.tif" for role in images})
        for role, image in images.items():
            about = {"axes": "ZYX"[-image.ndim :], "unit": "um", "spacing": VOXEL.z}
            tifffile.imwrite(folder / rows[-1][role], image, imagej=True, metadata=about, **tags)
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return Project.run(folder / "manifest.csv", folder / "project", workers=1)


def score_spots(work: Path) -> None:
    def read(image: str, mask: str, factor: int) -> dict[str, np.ndarray]:
        signal = tifffile.imread(DATA / image).astype(np.uint16) * factor
        return {"signal": signal, "mask": tifffile.imread(DATA / mask)}

    numbers = pd.read_csv(DATA / "spots-rated/truth.csv")["image"].unique()
    for factor in (1, 100):
        names = {
            f"N{n}": (f"spots-rated/{n}_53BP1.tif", f"spots-rated/{n}_mask.tif") for n in numbers
        }
        spots = run(work, {name: read(*pair, factor) for name, pair in names.items()}).spots.table()
        rated = score_rated(spots.assign(image=spots["protein"].str[1:].astype(int)))
        stack = {"mtDNA": read("spots-3d/mtdna.tif", "spots-3d/mask.tif", factor)}
        deep = score_stack(run(work, stack, resolution=(1 / VOXEL.x,) * 2).spots.table())
        print(f"Intensities × {factor}: F1 {rated:.3f} on spots-rated, {deep:.3f} on spots-3d")


def answer_real_pairs(work: Path) -> None:
    def show(name: str, project: Project) -> None:
        for row in project.markers.answers().itertuples():
            which = f"{name} {getattr(row, 'condition', '')}".strip()
            print(
                f"  {which}: {row.answer}; colocalization {row.colocalization:.2f}, enrichment "
                f"{row.marker_enrichment:.2f}, Pearson's r {row.pearson:.2f}, {row.cells} cells"
            )

    print("Real pairs")
    signal, marker, cell = (
        tifffile.imread(DATA / f"yeast-labs/eci1/Eci1_{word}.tif")
        for word in ("GFP", "mCherry", "BF")
    )
    turns = {"": marker, ", upside down": marker[::-1], ", mirrored": marker[:, ::-1]}
    for turn, image in turns.items():
        show(f"Eci1{turn}", run(work, {"Eci1": {"signal": signal, "marker": image, "cell": cell}}))
    for name, pairs in {
        "human_arsenite": {"G3BP1 on PABPC1": (1, 2), "G3BP1 on DNA": (1, 0)},
        "human_control": {"G3BP1 on PABPC1": (1, 2), "G3BP1 on DNA": (1, 0)},
        "yeast_25deg": {"Tif6 on Nsr1": (0, 1)},
        "yeast_40deg": {"Tif6 on Nsr1": (0, 1)},
    }.items():
        planes, mask = (
            tifffile.imread(DATA / f"two-colours/{name}{end}.tif") for end in ("", "_cells")
        )
        for pair, (one, other) in pairs.items():
            images = {"signal": planes[one], "marker": planes[other], "mask": mask}
            show(f"{name}, {pair}", run(work, {"X": images}))
    channels = {"input": {"channels": {"signal": "2", "marker": "1"}}}
    show("Git1", Project.run(DATA / "git1-vacuole", work / "git1", channels, workers=1))


def time_spots(name: str, stacks: list, diameter: float, spacing: Spacing, radius: tuple) -> None:
    from bigfish.detection import detect_spots

    def theirs() -> None:
        for stack, _ in stacks:
            image = np.squeeze(stack).astype(np.uint16)
            detect_spots(image, log_kernel_size=radius, minimum_distance=radius)

    ours = time_call(lambda: [find_spots(*one, diameter, 0, spacing) for one in stacks])
    peer = time_call(theirs)
    print(f"  {name}: {ours * 1e3:.1f} ms, big-fish {peer * 1e3:.1f} ms, {ours / peer:.2f}×")


def time_peers() -> None:
    from cp_measure.bulk import get_correlation_measurements

    _, pair = next(simulate_pairs(1000))
    signal, marker, labels = pair[:3]
    count, counts = len(np.unique(labels)) - 1, (signal.astype(np.uint16), marker.astype(np.uint16))
    ours = time_call(lambda: measure_overlaps(*pair)) / count
    peers = {
        name: time_call(lambda one=one: one(*counts, labels), 3) / count
        for name, one in get_correlation_measurements().items()
    }
    peer = sum(peers.values())
    print(f"A cell's colocalization: {ours * 1e3:.2f} ms, cp_measure {peer * 1e3:.2f} ms, ", end="")
    print(f"{ours / peer:.2f}×;", ", ".join(f"{name} {t * 1e3:.2f}" for name, t in peers.items()))

    def read(image: Path, mask: Path) -> tuple:
        stack = tifffile.imread(image).astype(np.float32)
        return stack.reshape(-1, *stack.shape[-2:]), tifffile.imread(mask).astype(np.int32)

    print("Spots")
    time_spots("a simulated field", [(signal[None], labels)], 30, Spacing(), (1.3, 1.3))
    nuclei = [
        read(image, image.with_name(image.name.replace("53BP1", "mask")))
        for image in sorted(DATA.glob("spots-rated/*53BP1.tif"))
    ]
    time_spots("spots-rated", nuclei, 50, Spacing(), (1.5, 1.5))
    stack = read(DATA / "spots-3d/mtdna.tif", DATA / "spots-3d/mask.tif")
    time_spots("spots-3d", [stack], 112, VOXEL, (1, 1.7, 1.7))


def main() -> None:
    for photons in (1000, 30):
        print(f"{photons} photons a pixel in the cytoplasm, over a background of 120")
        for name, pair in simulate_pairs(photons):
            cells = pd.DataFrame(measure_overlaps(*pair)._asdict())
            found, plain = cells["colocalization"].mean(), cells["pearson"].mean()
            print(f"  {name}: colocalization {found:.2f}, Pearson's r {plain:.2f}")
    with tempfile.TemporaryDirectory() as work:
        score_spots(Path(work))
        answer_real_pairs(Path(work))
    if find_spec("bigfish") and find_spec("cp_measure"):
        time_peers()


if __name__ == "__main__":
    main()
