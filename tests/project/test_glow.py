"""Light that is not the protein's: in the cells, in the medium, and in a marker's channel."""

from itertools import product

import numpy as np
import pandas as pd
import tifffile
from scipy import ndimage

from napari_plast import Project
from napari_plast.simulation.field import FieldDesign, simulate_field


def simulate(pattern, seed, expression, **design):
    design = FieldDesign(shape=(230, 230), cells=12, **design)
    return simulate_field(pattern, seed, design, expression)


def run(folder, conditions, take):
    rows = []
    for condition, seed in product(conditions, range(3)):
        rows.append({"protein": "P", "condition": condition, "replicate": seed})
        for role, pixels in take(condition, seed).items():
            rows[-1][role] = name = f"{condition}{seed}_{role}.tif"
            tifffile.imwrite(folder / name, pixels.astype(np.uint16))
    pd.DataFrame(rows).to_csv(folder / "manifest.csv", index=False)
    return Project.run(folder / "manifest.csv", folder / "project", workers=1)


def test_foci_in_a_cell_that_glows_are_not_drowned_in_noise(tmp_path):
    def take(condition, seed):
        field = simulate("peroxisome", seed, 150, autofluorescence=60 * (condition == "glowing"))
        return {"signal": field.images.signal, "mask": field.bodies}

    row = run(tmp_path, ("control", "glowing"), take).compare("spots").iloc[-1]
    assert row["condition"] == "glowing"
    assert abs(row["effect"]) < 0.2 * row["reference_average"]
    assert not row["p"] < 0.05


def test_a_medium_that_glows_around_the_cells_moves_no_protein(tmp_path):
    def take(condition, seed):
        field = simulate({"cytoplasm": 1, "nucleus": 1}, seed, 400)
        inward = np.minimum(ndimage.distance_transform_edt(field.bodies > 0) / 14, 1)
        medium = 400 * (condition == "rich") * (1 - 0.3 * np.sqrt(1 - (1 - inward) ** 2))
        signal = field.images.signal + np.random.default_rng(seed).poisson(medium)
        return {"signal": signal, "nucleus": field.images.nucleus, "mask": field.bodies}

    row = run(tmp_path, ("control", "rich"), take).compare("nuclear_ratio").iloc[-1]
    assert row["effect"] > 1.2
    assert row["note"].startswith("no P: the medium's glow differs")


def test_a_strain_without_the_marker_is_not_on_it(tmp_path):
    def take(condition, seed):
        field = simulate("cytoplasm", seed, 1000)
        red = simulate(
            "cell periphery" if condition == "control" else {}, seed, 900, autofluorescence=60
        )
        return {"signal": field.images.signal, "marker": red.images.signal, "mask": field.bodies}

    project = run(tmp_path, ("control", "lacking"), take)
    assert project.markers.answers()["answer"].tolist() == ["not on the marker", ""]
    assert "hardly shows" in project.compare("colocalization")["note"].iloc[-1]
