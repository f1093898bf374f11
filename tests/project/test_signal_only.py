import numpy as np
import pytest
import tifffile

from napari_plast import PlastError, Project
from napari_plast.project.studies import find_changes
from napari_plast.simulation.field import FieldDesign, simulate_field

STRAINS = {
    "MOVES": [("cytoplasm", 1000), ("nucleus", 1000)],
    "FADES": [("mitochondrion", 3000), ("mitochondrion", 600)],
    "STAYS": [("cell periphery", 1000), ("cell periphery", 1000)],
}


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    """Three strains in two conditions, with no channel but the tagged protein."""
    folder = tmp_path_factory.mktemp("signals")
    (folder / "images").mkdir()
    design, rows = FieldDesign(shape=(220, 220), cells=12), ["protein,condition,signal"]
    for protein, states in STRAINS.items():
        for condition, (pattern, expression) in zip(("untreated", "drug"), states, strict=True):
            signal = simulate_field(pattern, len(rows), design, expression).images.signal
            tifffile.imwrite(folder / f"images/{len(rows)}.tif", signal.astype(np.uint16))
            rows.append(f"{protein},{condition},images/{len(rows)}.tif")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return Project.run(folder / "manifest.csv", folder / "project", workers=1)


def test_changes_rest_on_cells_found_in_the_signal(signals):
    table = signals.changes("untreated", "drug").set_index("protein")
    assert dict(table["call"]) == {"MOVES": "relocalized", "FADES": "", "STAYS": ""}
    assert list(table.loc["MOVES", ["from", "to"]]) == ["cytoplasm", "nucleus"]
    assert table["abundance"]["FADES"] == pytest.approx(0.2, rel=0.4)
    assert table["abundance_call"]["FADES"] == "less"


def test_a_projection_is_not_compared_with_a_plane(signals, tmp_path):
    projected = Project.run(signals.sources[0], tmp_path, {"read": {"z": "max"}}, workers=1)
    with pytest.raises(PlastError, match="projections"):
        find_changes(signals.in_condition("untreated"), projected.in_condition("drug"))
