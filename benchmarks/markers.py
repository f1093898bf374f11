"""Spots and colocalization against the truth and their peers: ``python -m benchmarks.markers``.

The real sets are read from ``../shared/data``. The peers are timed if big-fish and cp_measure are
installed.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import linear_sum_assignment

from benchmarks.measures import DESIGN, HAZE, scatter_spots
from benchmarks.timing import time_call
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
    if find_spec("bigfish") and find_spec("cp_measure"):
        time_peers()


if __name__ == "__main__":
    main()
