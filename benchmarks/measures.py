"""The measures of ``plast compare`` against a known truth: ``python -m benchmarks.measures``."""

import numpy as np
import pandas as pd

from napari_plast.features.columns import NATURAL
from napari_plast.features.natural import measure_natural
from napari_plast.imaging.filters import erode
from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.steps import find_cells, outline_field, prepare_field
from napari_plast.model import FieldImages
from napari_plast.settings import Settings
from napari_plast.simulation.camera import expose
from napari_plast.simulation.field import FieldDesign, SimulatedField, simulate_field
from napari_plast.simulation.optics import render_fluorescence

DESIGN = FieldDesign(cells=40)
HAZE = 0.2
# A spot holds as much light as this many pixels of the cytoplasm.
SPOT_LIGHT = 25


def measure(field: SimulatedField, light: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Photograph some light in a field's cells, and take it through the usual steps."""
    optics, settings = DESIGN.acquisition, Settings()
    photons = render_fluorescence(light.astype(np.float32), optics.blur, HAZE) + optics.background
    images = FieldImages.of(expose(photons, optics, rng), field.images.cell, field.images.nucleus)
    prepared = prepare_field(images, settings, DESIGN.diameter, Shifts())
    cells = find_cells(prepared, outline_field(prepared, settings), settings)
    return pd.DataFrame(measure_natural(prepared, cells), columns=NATURAL)


def scatter_spots(field: SimulatedField, count: int, rng: np.random.Generator) -> np.ndarray:
    """Put so many points at random in each mother, however close together they fall."""
    spots = np.zeros(field.bodies.size)
    for cell in field.cells:
        places = np.flatnonzero(erode(field.bodies == cell.cell, 2))
        spots[rng.choice(places, count, replace=False)] = SPOT_LIGHT
    return spots.reshape(field.bodies.shape)


def main() -> None:
    rng, field = np.random.default_rng(0), simulate_field("cytoplasm", 0, DESIGN)
    inside = field.bodies > 0
    for photons in (1000, 30):
        print(f"{photons} photons a pixel in the cytoplasm, over a background of 120")
        for ratio in (0.5, 1, 2, 4, 8):
            light = photons * inside * np.where(field.nuclei > 0, ratio, 1)
            found = measure(field, light, rng)["nuclear_ratio"].quantile([0.5, 0.1, 0.9])
            print("  ratio {}: median {:.2f}, 80% of cells {:.2f} to {:.2f}".format(ratio, *found))
        for count in (0, 1, 2, 4, 8):
            light = photons * (inside + scatter_spots(field, count, rng))
            found, share = measure(field, light, rng), 1 - photons * inside.sum() / light.sum()
            print(
                f"  {count} spots: mean {found['spots'].mean():.2f}, exact in "
                f"{(found['spots'] == count).mean():.0%} of {len(found)} cells; share "
                f"{found['spot_share'].mean():.3f} of {share:.3f}"
            )


if __name__ == "__main__":
    main()
