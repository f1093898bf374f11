import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_plast import PlastError, Project


def read(path):
    with Image.open(path) as image:
        return np.asarray(image)


def rerun(settings=None, folder="images"):
    return Project.run(folder, "project", settings)


def has_bodies(project, bodies, field="YP1"):
    return np.array_equal(project.view_field(field).outlines.bodies, bodies)


def test_a_save_does_not_erase_an_edit_that_it_has_not_seen(tiny, delete_cell):
    other = Project("project")
    stale = other.view_field("YP1").outlines
    bodies = delete_cell(tiny)
    for outlines in (replace(stale, verdicts={1: False}), None):
        with pytest.raises(PlastError, match="corrected elsewhere"):
            other.correct("YP1", outlines)
    assert has_bodies(Project("project"), bodies)
    fewer = delete_cell(other)
    assert has_bodies(tiny, fewer)


def test_a_stale_view_is_refused_in_the_same_project(tiny, delete_cell):
    view = tiny.view_field("YP1")
    delete_cell(tiny)
    with pytest.raises(PlastError, match="corrected elsewhere"):
        tiny.save_outlines(view, None)


def test_a_view_at_hand_is_measured_only_while_it_holds(tiny, delete_cell):
    def measure(view):
        tiny.remeasure("YP1", view)
        return tiny.cells("YP1")

    first = tiny.view_field("YP1")
    delete_cell(tiny)
    second = tiny.view_field("YP1")
    assert measure(second).equals(afresh := measure(None))
    assert measure(first).equals(afresh)
    rerun({"quality": {"min_area": 1.0}})
    assert measure(second).equals(measure(None))
    assert not measure(None).equals(afresh)


def test_the_profiles_at_hand_follow_an_edit_as_if_read_again(tiny, delete_cell):
    before = tiny.queries().fit
    delete_cell(tiny)
    followed, afresh = tiny.queries().fit, Project("project").queries().fit
    assert followed.model is before.model
    assert followed.trust.equals(afresh.trust)
    assert not before.trust.equals(afresh.trust)
    assert np.array_equal(followed.profiles.vectors, afresh.profiles.vectors)


def test_every_earlier_state_can_be_had_back(tiny, plast, delete_cell):
    states = [tiny.view_field("YP1").outlines.bodies, delete_cell(tiny), delete_cell(tiny)]
    tiny.correct("YP1", None)
    assert "bodies (automatic)" in plast("corrections", "project", "YP1").out
    for step in (1, 0, 2):
        plast("corrections", "project", "YP1", "--restore", step)
        assert has_bodies(Project("project"), states[step])
        assert set(Project("project").cells("YP1")["cell"]) <= set(np.unique(states[step]))
    assert list(tiny.history("YP1")["step"]) == [1, 2, 3, 4, 5, 6]


def test_another_plane_sets_it_aside_and_the_first_brings_it_back(tiny, delete_cell):
    for path in Path("images").glob("*_DIC.png"):
        planes = np.stack([read(path), read(path)[::-1]])
        tifffile.imwrite(path.with_suffix(".tif"), planes, imagej=True, metadata={"axes": "ZYX"})
        path.unlink()
    bodies = delete_cell(rerun({"read": {"z": 1}}))
    project = rerun({"read": {"z": 2}})
    assert not project.view_field("YP1").corrected
    assert "is kept, but not in use" in project.summary()[-1]
    assert has_bodies(rerun({"read": {"z": 1}}), bodies)


def test_an_image_that_changes_on_view_does_not_get_the_edit(tiny):
    view = tiny.view_field("YP1")
    shutil.copy("images/YP2_DIC.png", "images/YP1_DIC.png")
    edited = replace(view.outlines, bodies=view.outlines.bodies * 2)
    with pytest.raises(PlastError, match="have changed"):
        tiny.correct("YP1", edited)
    tiny.save_outlines(view, edited)
    assert not rerun().fields()["corrected"].any()
    assert list(tiny.corrections()["in_use"]) == [False]


def test_what_is_set_aside_can_be_reattached(tiny, plast, delete_cell):
    bodies = delete_cell(tiny)
    Image.fromarray(read("images/YP1_DIC.png") + 1).save("images/YP1_DIC.png")
    assert "can be reattached" in plast("run", "images", "project").err
    assert (
        "No correction of YP2" in plast("corrections", "project", "YP2", "--reattach", status=1).err
    )
    plast("corrections", "project", "YP1", "--reattach")
    project = Project("project")
    assert (has_bodies(project, bodies), project.notes) == (True, ())
    assert project.fields()["corrected"][0]


def test_corrected_bodies_leave_the_nuclei_automatic(tiny, delete_cell):
    bodies, nuclei = delete_cell(tiny), tiny.view_field("YP2").outlines.nuclei
    shutil.copy("images/YP2_DAPI.png", "images/YP1_DAPI.png")
    outlines = rerun().view_field("YP1").outlines
    assert np.array_equal(outlines.bodies, bodies)
    assert np.array_equal(outlines.nuclei, nuclei)


def test_a_verdict_holds_when_the_cells_are_outlined_anew(tiny):
    view = tiny.view_field("YP1")
    cell = int(view.cells.table.kept[-1])
    tiny.correct("YP1", replace(view.outlines, verdicts={cell: False}))
    project = rerun({"segmentation": {"diameter": 27}})
    again = project.view_field("YP1")
    assert np.array_equal(again.outlines.bodies, again.automatic.bodies)
    assert not np.array_equal(again.outlines.bodies, view.outlines.bodies)
    (excluded,) = project.cells("YP1").query("reason == 'excluded by the user'")["cell"]
    assert (again.outlines.bodies[view.outlines.bodies == cell] == excluded).mean() > 0.8


def test_corrected_nuclei_outlast_another_cell_image(tiny):
    outlines = tiny.view_field("YP1").outlines
    nuclei = np.where(outlines.nuclei == 1, 0, outlines.nuclei)
    tiny.correct("YP1", replace(outlines, nuclei=nuclei))
    Image.fromarray(read("images/YP1_DIC.png") + 1).save("images/YP1_DIC.png")
    assert np.array_equal(rerun().view_field("YP1").outlines.nuclei, nuclei)


def test_it_survives_all_files_being_renamed_and_converted_at_once(tiny, delete_cell):
    bodies = delete_cell(tiny)
    for path in list(Path("images").iterdir()):
        tifffile.imwrite(f"images/x{path.stem}.tif", read(path))
        path.unlink()
    assert has_bodies(rerun(), bodies, "xYP1")


def test_it_survives_a_lossless_copy_in_another_folder_and_a_time_point(tiny, delete_cell):
    bodies = delete_cell(tiny)
    Path("tiffs").mkdir()
    for path in Path("images").iterdir():
        tifffile.imwrite(f"tiffs/{path.stem}.tif", read(path))
    project = rerun({"read": {"time": 1}}, "tiffs")
    assert has_bodies(project, bodies)
    assert list(project.fields()["corrected"]) == [True] + [False] * 7


@pytest.mark.parametrize("word", ["DAPI", "DIC"])
def test_it_survives_an_added_channel(tiny, delete_cell, word):
    Path("later").mkdir()
    for path in Path("images").glob(f"*_{word}.png"):
        shutil.move(path, "later")
    delete_cell(project := rerun())
    on_signal = project.view_field("YP1").cells.bodies
    shutil.copytree("later", "images", dirs_exist_ok=True)
    view = rerun().view_field("YP1")
    assert view.corrected
    assert set(np.unique(view.cells.bodies)) == set(np.unique(on_signal))
    assert (view.cells.bodies == on_signal)[on_signal > 0].mean() > 0.75


def test_a_damaged_one_costs_only_its_last_save(tiny, delete_cell):
    kept, first = delete_cell(tiny, "YP2"), delete_cell(tiny)
    delete_cell(tiny)
    last = max(tiny.path.glob("corrections/**/*.tif"), key=lambda path: path.stat().st_mtime_ns)
    last.write_bytes(b"II*")
    for path in Path("images").glob("YP8_*"):
        path.rename(str(path).replace("YP8", "YP9"))
    project = rerun()
    assert set(project.fields()["error"]) == {""}
    assert has_bodies(project, kept, "YP2")
    assert has_bodies(project, first)
    assert "is damaged" in project.notes[0]


def test_wrong_outlines_are_refused_before_they_are_saved(tiny):
    outlines = tiny.view_field("YP1").outlines
    for bodies in (outlines.bodies[1:], -outlines.bodies, outlines.bodies / 2):
        with pytest.raises(PlastError, match=r"[Oo]utlines"):
            tiny.correct("YP1", replace(outlines, bodies=bodies))
    assert not tiny.view_field("YP1").corrected


def test_only_checked_fields_count_as_truth(tiny, plast, delete_cell):
    delete_cell(tiny)
    assert "no checked field" in plast("evaluate", "project", status=1).err
    view = tiny.mark_checked(tiny.view_field("YP1"))
    tiny.remeasure("YP1")
    found, true = (len(np.unique(one.bodies)) - 1 for one in (view.automatic, view.outlines))
    scores = tiny.evaluate().loc[0, ["f1", "precision", "recall"]]
    assert list(scores) == pytest.approx([2 * true / (found + true), true / found, 1])
    assert list(tiny.fields()["checked"]) == [True] + [False] * 7


def test_a_checked_field_keeps_its_bodies(tiny):
    bodies = tiny.mark_checked(tiny.view_field("YP1")).outlines.bodies
    assert has_bodies(rerun({"segmentation": {"diameter": 27}}), bodies)


def test_it_is_not_lent_to_another_colour_of_the_same_cells(tiny, delete_cell):
    for word in ("DIC", "DAPI"):
        shutil.copy(f"images/YP1_{word}.png", f"images/YP2_{word}.png")
    bodies = delete_cell(rerun())
    Path("skip.txt").write_text("YP1\n")
    assert not rerun({"input": {"exclude": "skip.txt"}}).fields()["corrected"].any()
    assert has_bodies(rerun({"input": {"exclude": None}}), bodies)


def test_a_changed_image_is_outlined_afresh_and_only_a_real_correction_is_set_aside(
    tiny, delete_cell
):
    delete_cell(tiny)
    tiny.correct("YP1", None)
    for word in ("GFP", "DIC", "DAPI"):
        shutil.copy(f"images/YP2_{word}.png", f"images/YP1_{word}.png")
    assert has_bodies(tiny, tiny.view_field("YP2").outlines.bodies)
    assert rerun().corrections().empty


def test_unchecking_a_field_that_was_not_corrected_frees_its_outlines(tiny):
    checked = tiny.mark_checked(tiny.view_field("YP1"))
    assert checked.corrected
    assert not tiny.mark_checked(checked, False).corrected
