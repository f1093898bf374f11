import shutil
from itertools import product

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_plast import PlastError, Project, locate
from napari_plast.project.studies import find_changes
from napari_plast.simulation.field import FieldDesign, simulate_field

STRAINS = {
    "MOVES": [("cytoplasm", 1000), ("nucleus", 1000)],
    "FADES": [("mitochondrion", 3000), ("mitochondrion", 600)],
    "STAYS": [("cell periphery", 1000), ("cell periphery", 1000)],
}


def write_signals(folder, strains, design, replicates):
    """Strains in two conditions, with no channel but the tagged protein."""
    (folder / "images").mkdir()
    rows = ["protein,condition,replicate,signal"]
    for (protein, states), replicate in product(strains.items(), replicates):
        for condition, (pattern, expression) in zip(("untreated", "drug"), states, strict=True):
            signal = simulate_field(pattern, len(rows), design, expression).images.signal
            tifffile.imwrite(folder / f"images/{len(rows)}.tif", signal.astype(np.uint16))
            rows.append(f"{protein},{condition},{replicate},images/{len(rows)}.tif")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


def run_signals(folder, strains, design, replicates=("",), settings=None):
    manifest = write_signals(folder, strains, design, replicates)
    return Project.run(manifest, folder / "project", settings, workers=1)


@pytest.fixture(scope="module")
def signals(tmp_path_factory):
    design = FieldDesign(shape=(220, 220), cells=12)
    return run_signals(tmp_path_factory.mktemp("signals"), STRAINS, design)


def test_a_whole_field_that_sinks_into_the_noise_is_not_called(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_plast.project.conditions.whole_fields._MOST_FIELDS_TO_READ", 0)
    strains = {f"STAYS{number}": STRAINS["STAYS"] for number in range(3)}
    strains |= {"MOVES": STRAINS["MOVES"], "FADES": [("nucleus", 1000), ("nucleus", 15)]}
    design, sized = FieldDesign(shape=(140, 140), cells=5), {"segmentation": {"diameter": 30}}
    sized |= {"features": {"set": "field"}}
    project = run_signals(tmp_path, strains, design, "123", sized)
    table = project.changes("untreated", "drug").set_index("protein")
    assert list(table.index[table["call"] != ""]) == ["MOVES"]
    assert table["reason"]["FADES"] == "withheld: fainter after, which could explain this"
    (tmp_path / "images").rename(tmp_path / "away")
    assert set(project.changes("untreated", "drug")["call"]) == {""}


def test_whole_fields_that_lose_their_focus_are_not_called(tmp_path, monkeypatch):
    strains = {f"STAYS{number}": STRAINS["STAYS"] for number in range(3)}
    strains = {"BLURS": [("peroxisome", 1000)] * 2, "MOVES": STRAINS["MOVES"], **strains}
    design, sized = FieldDesign(shape=(140, 140), cells=5), {"segmentation": {"diameter": 30}}
    sized |= {"features": {"set": "field"}}
    manifest = write_signals(tmp_path, strains, design, "123")
    for path in (tmp_path / f"images/{number}.tif" for number in (2, 4, 6)):
        soft = ndimage.gaussian_filter(tifffile.imread(path).astype(float), 3)
        noise = np.random.default_rng(int(path.stem)).normal(0, np.sqrt(soft - 184))
        tifffile.imwrite(path, (soft + noise).astype(np.uint16))
    project = Project.run(manifest, tmp_path / "project", sized, workers=1)
    for most in (600, 0):
        monkeypatch.setattr(
            "napari_plast.project.conditions.whole_fields._MOST_FIELDS_TO_READ", most
        )
        table = project.changes("untreated", "drug").set_index("protein")
        assert list(table.index[table["call"] != ""]) == ["MOVES"]
        assert table["reason"]["BLURS"].startswith("withheld: focus")
    table = project.compare("gabor_w03_a000_mean").query("condition == 'drug'").set_index("protein")
    assert table["note"]["BLURS"].startswith("no P: focus seems to differ")
    assert table["p"]["MOVES"] < 0.05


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


def test_a_sample_whose_cells_were_found_at_an_odd_size_is_not_compared(signals, tmp_path):
    shutil.copytree(signals.sources[0].parent / "images", tmp_path / "images")
    manifest = shutil.copy(signals.sources[0], tmp_path)
    moved = tmp_path / "images/2.tif"
    tifffile.imwrite(moved, tifffile.imread(moved).repeat(2, axis=0).repeat(2, axis=1))
    table = Project.run(manifest, tmp_path / "project", workers=1).changes("untreated", "drug")
    assert list(table["protein"][table["reason"].str.contains("odd size")]) == ["MOVES"]


def test_cells_that_are_too_dim_to_be_found_leave_a_doubt(signals, tmp_path):
    with pytest.raises(PlastError, match="needs the dark cells too"):
        signals.compare("expressing")
    strains = {"FAINT": [("cell periphery", 70), ("cell periphery", 30)]}
    project = run_signals(tmp_path, strains, FieldDesign(shape=(220, 220), cells=12))
    notes = [one.compare("spots", "untreated")["note"].sum() for one in (project, signals)]
    assert ["dimmest cells are not found" in note for note in notes] == [True, False]


def test_a_blank_field_has_no_cells_and_a_lone_cell_is_kept(tmp_path):
    away = np.square(np.indices((300, 300)) - 120).sum(axis=0)
    crowd, alone = (FieldDesign(shape=(300, 300), cells=cells) for cells in (22, 1))
    images = {
        "SPECK": np.random.default_rng(0).poisson(300 + 500 * np.exp(-away / 8)),
        "LAMP": simulate_field("cytoplasm", 1, crowd, 4).images.signal,
        "CELL": simulate_field("cytoplasm", 1, alone, 1000).images.signal,
    }
    for name, image in images.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", image.astype(np.uint16))
    rows = ["protein,signal", *(f"{name},{name}.tif" for name in images)]
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    settings = {"segmentation": {"organism": "budding-yeast"}}
    project = Project.run(tmp_path / "manifest.csv", tmp_path / "project", settings, workers=1)
    reasons = project.cells().groupby("protein")["reason"].agg(set).to_dict()
    assert reasons == {"SPECK": {"in a blank field"}, "LAMP": {"in a blank field"}, "CELL": {""}}
    assert len(locate(images["LAMP"]).cells) == 1
