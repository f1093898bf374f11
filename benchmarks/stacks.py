"""What a stack, a marker and cleaning a field cost: ``python -m benchmarks.stacks``."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

from benchmarks.timing import time_call
from napari_plast import Project
from napari_plast.imaging.defects import clean_field
from napari_plast.imaging.quality import measure_saturation
from napari_plast.imaging.steps import prepare_field, refine_field
from napari_plast.project.pipeline.job import Job
from napari_plast.project.pipeline.tasks import process_fields
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import MARKER, simulate_field

PLANES, FIELDS = 20, 3
WORDS = {"signal": "GFP", "cell": "DIC", "nucleus": "DAPI", MARKER: "mCherry"}


def run_simulated(folder: Path, planes: int, marker: str = "") -> Project:
    """Run fields of a protein in spots, whose channels all have so many planes."""
    (folder / "images").mkdir(parents=True)
    rng = np.random.default_rng(0)
    for seed in range(FIELDS):
        field = simulate_field("peroxisome", seed, FieldDesign(marker=marker))
        for key, plane in field.images.planes.items():
            away = np.abs(np.arange(planes) - planes // 2)
            stack = [
                gaussian_filter(plane, z / 2) + rng.normal(0, 6 * (z > 0), plane.shape)
                for z in away
            ]
            path = folder / "images" / f"ABC{seed}_{WORDS[key]}.tif"
            tifffile.imwrite(
                path, np.array(stack, np.uint16), imagej=True, metadata={"axes": "ZYX"}
            )
    return Project.run(folder / "images", folder / "project", workers=1)


def measure_all(project: Project) -> Callable[[], object]:
    recipe = project.store.require_recipe()
    fields = map(project.store.read_field, project.fields()["field"])
    return partial(process_fields, recipe, [Job(field, recipe.features.keys) for field in fields])


def clean_one(project: Project) -> Callable[[], object]:
    view = project.view_field(project.fields()["field"][0])
    images, settings = view.prepared.recorded, view.folder.settings
    prepared = prepare_field(images, settings, view.prepared.diameter, view.prepared.shifts)
    return lambda: (
        clean_field(images),
        refine_field(prepared, view.outlines, settings),
        measure_saturation(prepared, view.cells.objects),
    )


def main() -> None:
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as name:
        flat, deep = (run_simulated(Path(name, str(planes)), planes) for planes in (1, PLANES))
        marked = run_simulated(Path(name, "marked"), 1, "peroxisome")
        calls = *map(measure_all, (flat, deep, marked)), clean_one(flat)
        # By turns, and the best of each, since other work on the machine only ever slows one.
        *runs, cleaning = np.min([[time_call(c, 1) for c in calls] for _ in range(9)], 0)
    field, stack, with_marker = np.divide(runs, FIELDS)
    print(f"A flat field: {1000 * field:.1f} ms")
    print(f"Its hot pixels, fill, saturation and background from outside: {cleaning / field:.1%}")
    print(f"With {PLANES} planes of each channel: {stack / field:.2f} fields (at most 4)")
    print(f"A marker adds {with_marker / field - 1:.2f} of a field (at most 0.25)")


if __name__ == "__main__":
    main()
