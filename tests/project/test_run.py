import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from napari_plast import PlastError, Project, ScreenDesign, simulate_screen
from napari_plast.project.pipeline.field import process_images
from napari_plast.project.search.new_images import profile_images
from napari_plast.simulation.field import FieldDesign, simulate_field

FIELD = "SIM001_ver00-A-2000ms"


def rerun(project, settings=None):
    return Project.run(project.sources[0], project.path, settings)


def delete_a_cell(project):
    view = project.view_field(FIELD)
    cell, bodies = view.cells.table.kept[0], view.outlines.bodies
    project.correct(FIELD, replace(view.outlines, bodies=np.where(bodies == cell, 0, bodies)))
    return cell


def test_a_rerun_does_only_what_changed(project, tmp_path, monkeypatch):
    images, before = tmp_path / "screen/images", project.profiles()
    contents = {path: path.read_bytes() for path in images.iterdir()}
    assert rerun(project).measured == 0
    assert rerun(project, {"profiles": {"method": "mean"}}).measured == 0
    assert not project.profiles().equals(before)
    with monkeypatch.context() as patch:
        patch.delattr("napari_plast.project.pipeline.field.outline_field")
        changed = rerun(project, {"quality": {"drop_edge": False}})
    assert (changed.measured, set(changed.fields()["error"])) == (12, {""})
    assert contents == {path: path.read_bytes() for path in images.iterdir()}
    shutil.copy(images / "SIM002_ver00-A-2000ms_GFP.png", images / f"{FIELD}_GFP.png")
    assert rerun(project).measured == 1


def test_failed_and_empty_fields_are_listed_and_the_run_goes_on(project, tmp_path):
    images = tmp_path / "screen/images"
    (images / f"{FIELD}_DIC.png").write_bytes(b"\x89PNG\r\n")
    for word in ("GFP", "DIC", "DAPI"):
        Image.new("L", (58, 58), 9).save(images / f"TINY_{word}.png")
    summary = "\n".join(rerun(project).summary())
    assert f"Failed: {FIELD}. Cannot read {images / FIELD}_DIC.png" in summary
    assert "No cells in 1 field: TINY" in summary
    assert len(project.profiles()) == 11


def test_a_correction_outlives_settings_renames_and_the_database(project, tmp_path):
    cell = delete_a_cell(project)
    assert [path.stat().st_size < 20_000 for path in project.path.glob("corrections/*/*.tif")] == [
        True
    ]
    (project.path / "results.sqlite").unlink()
    for path in (tmp_path / "screen/images").glob("SIM001*"):
        path.rename(str(path).replace("SIM001", "NEW1"))
    cells = rerun(project, {"alignment": {"method": "none"}}).cells("NEW1")
    assert len(cells) > 3
    assert cell not in set(cells["cell"])


def test_a_correction_is_never_laid_on_another_image(project, tmp_path):
    delete_a_cell(project)
    images = tmp_path / "screen/images"
    shutil.copy(images / "SIM002_ver00-A-2000ms_DIC.png", images / f"{FIELD}_DIC.png")
    assert "is kept, but not in use" in rerun(project).summary()[-1]
    assert not project.fields()["corrected"].any()


def test_brightness_and_cell_size_do_not_change_where_a_protein_is(project):
    queries, raw = project.queries(), project.view_field(FIELD).prepared.raw
    brighter = raw.with_planes(signal=raw.signal * 10)
    labels = [process_images(images, queries.fit.recipe).cells.labels for images in (raw, brighter)]
    assert np.array_equal(*labels)
    assert 1 - profile_images(queries.fit, raw) @ profile_images(queries.fit, brighter) < 0.01
    for pattern in ("nucleus", "mitochondrion"):
        for diameter in (24, 60):
            design = FieldDesign(shape=(7 * diameter, 7 * diameter), cells=7, diameter=diameter)
            resized = profile_images(queries.fit, simulate_field(pattern, 5, design, 2000).images)
            nearest = queries.search_vector(resized, 4)
            assert nearest["dissimilarity"][0] < 0.2
            assert set(nearest["compartment"]) == {pattern}


def test_a_screen_of_120_proteins(tmp_path):
    simulate_screen(tmp_path / "screen", ScreenDesign(proteins=120, shape=(256, 256), cells=12))
    project = Project.run(
        tmp_path / "screen/images", tmp_path / "project", catalog=tmp_path / "screen/catalog.csv"
    )
    truth = pd.read_csv(tmp_path / "screen/truth/proteins.csv", index_col="protein")
    members, singles = (
        project.queries().matched.members,
        truth.query("kind == 'single'")["compartment"],
    )
    right = [
        project.search(name, top=1)["protein"][0] in members[own] for name, own in singles.items()
    ]
    assert np.mean(right) >= 0.95
    for pattern in ("ER", "nucleolus", "Golgi", "bud neck"):
        larger = simulate_field(pattern, 5, FieldDesign(diameter=39)).images
        nearest = project.queries().search_vector(profile_images(project.queries().fit, larger), 1)
        assert nearest["protein"][0] in members[pattern]

    def measure_mixing(kind):
        names = truth.index[truth["kind"] == kind]
        return np.mean([project.cell_shares(name)["share"][0] for name in names])

    assert measure_mixing("mixed population") < 0.75 < measure_mixing("single")


def test_plates_controls_and_relocalizations(tmp_path):
    design = ScreenDesign(
        proteins=24, fields=2, plates=2, control=True, mixed=0, shape=(200, 200), cells=8,
        compartments=("ER", "nucleus", "Golgi", "vacuole"), expression=(400, 4000),
    )  # fmt: skip
    projects = []
    for name, moved in (("before", 0), ("after", 2)):
        simulate_screen(tmp_path / name, replace(design, relocalized=moved))
        settings = {"profiles": {"control": "untagged"}}
        projects.append(
            Project.run(tmp_path / name / "manifest.csv", tmp_path / f"{name}-project", settings)
        )
    truth = pd.read_csv(tmp_path / "after/truth/proteins.csv", index_col="protein")
    assert set(projects[1].queries().fit.dim) == {"UNTAGGED", *truth.query("kind == 'faint'").index}
    assert set(projects[1].cells("SIM001")["replicate"]) == {"1", "2"}

    from napari_plast.project.studies import find_changes

    changes = find_changes(*projects)
    assert set(changes["protein"][:2]) == set(truth.dropna(subset="moved_from").index)
    assert changes["fdr"][:2].max() < changes["fdr"][2:].min()
    with pytest.raises(PlastError, match="different features"):
        find_changes(projects[0], rerun(projects[1], {"features": {"denoise": False}}))


def test_specks_that_the_user_keeps_break_nothing(project):
    project = rerun(project, {"features": {"set": "both"}})
    outlines = project.view_field(FIELD).outlines
    bodies = outlines.bodies.copy()
    bodies[10, 10], bodies[12, 12], bodies[190, 190] = 501, 502, 502
    project.correct(FIELD, replace(outlines, bodies=bodies, verdicts={501: True, 502: True}))
    assert set(project.cells("SIM001").query("reason == ''")["cell"]) >= {501, 502}
    assert np.isfinite(rerun(project).profiles().select_dtypes("number")).all(axis=None)


def test_a_missing_image_fails_its_own_field_in_a_corrected_project(project, tmp_path):
    manifest = tmp_path / "screen/manifest.csv"
    delete_a_cell(project)
    (tmp_path / "screen/images/SIM002_ver00-A-2000ms_DIC.png").unlink()
    fields = Project.run(manifest, project.path).fields()
    assert list(fields.query("error != ''")["protein"]) == ["SIM002"]
    assert list(fields.query("corrected")["protein"]) == ["SIM001"]


def test_new_images_are_measured_by_field_at_the_projects_diameter(finished, tmp_path):
    (images := tmp_path / "images").mkdir()
    for path in sorted(finished.glob("screen/images/*_GFP.png"))[:4]:
        shutil.copy(path, images)
    settings = {"segmentation": {"diameter": 50}, "features": {"set": "field"}}
    project = Project.run(images, tmp_path / "project", settings)
    hits = project.search_images(images, top=1)
    assert list(hits["protein"]) == list(hits["query"])
    assert hits["dissimilarity"].max() < 1e-4
