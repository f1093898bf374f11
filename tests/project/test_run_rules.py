"""What a run decides before it measures: refusals, folders, sessions and scales."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from napari_plast import Project, Settings
from napari_plast.features.columns import BRIGHTNESS, SHAPE
from napari_plast.features.sets import PublishedFeatures
from napari_plast.imaging import recognition
from napari_plast.imaging.outlines import Shifts
from napari_plast.model import Channel, Field, FieldImages, Role, Screen, Source, Spacing
from napari_plast.project.pipeline import acceptance, calibrate, finding, movies, sessions, tasks
from napari_plast.project.pipeline.request import Request, WouldDropResultsError, place_request
from napari_plast.project.recipe import Calibration, FolderRecipe, Recipe
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.image_folders import ImageFolder


def refused(is_refused):
    return pytest.raises(WouldDropResultsError) if is_refused else nullcontext()


def field(name, path="a.tif", protein="P", **about):
    return Field(name, protein, (Channel(Role.SIGNAL, Source(Path(path))),), **about)


@pytest.mark.parametrize(
    ("lost", "is_refused"),
    [("abc", False), ("bcde", True), ("g", False), ("gh", True), ("f", True)],
)
def test_a_run_may_lose_half_of_a_folder_and_never_a_whole_condition(lost, is_refused):
    before = [
        FieldRecord(name, "P", "drug" * (name == "f"), folder=int(name > "f"), result=name)
        for name in "abcdefghi"
    ]
    before += [FieldRecord(f"never measured {n}", "P") for n in range(9)]
    with refused(is_refused):
        acceptance.require_most_kept(
            before, [one for one in before if one.id in lost], Path(), acceptance.FIND_OR_DROP
        )
    with refused(is_refused):
        acceptance.require_most_measured(
            before, [replace(one, error="bad" * (one.id in lost)) for one in before]
        )


@pytest.mark.parametrize(
    ("good", "bad", "is_refused"), [(2, 4, True), (3, 9, False), (2, 3, False)]
)
def test_fields_that_fail_under_new_names_do_not_replace_the_results(good, bad, is_refused):
    before = [FieldRecord(f"old {n}", "P", result="key") for n in range(6)]
    with refused(is_refused):
        acceptance.require_most_measured(
            before, [FieldRecord(str(n), "P", error="bad" * (n < bad)) for n in range(good + bad)]
        )


def test_a_folder_is_a_second_condition_if_most_of_its_samples_and_replicates_are_known():
    def list_pooled(names, replicate="", condition=""):
        new = [FieldRecord("", name, condition, replicate=replicate) for name in names]
        return finding.list_pooled(new, [FieldRecord("", name, condition) for name in "AB"])

    assert list_pooled("ABC") == ["A", "B"]
    assert (
        list_pooled("ABCD")
        == list_pooled("AB", replicate="2")
        == list_pooled("AB", condition="x")
        == []
    )


def test_an_added_folders_wells_plates_and_movies_are_not_those_of_the_first(monkeypatch):
    own = [
        field("a", protein="A01", well="A01", plate="1", position="m"),
        field("b", protein="msn2", well="A01", plate="2", condition="5min"),
    ]
    monkeypatch.setattr(finding, "find_screen", lambda *_: Screen(tuple(own)))
    folder = ImageFolder(Path(), Settings(), 1, "day2/", "drug")
    found = finding.find_fields(None, folder, [field("a", protein="MSN2", plate="1")]).fields
    assert [(one.id, one.protein, one.plate, one.position, one.condition) for one in found] == [
        ("day2/a", "day2/A01", "day2/1", "day2/m", "drug"),
        ("day2/b", "MSN2", "2", "", "drug 5min"),
    ]


def test_an_added_folder_gets_a_number_and_a_prefix_that_no_other_has_had():
    known = [
        ImageFolder(Path(f"/{n}/images"), Settings(), n, prefix)
        for n, prefix in ((0, ""), (2, "images/"), (5, "gone/"))
    ]
    request = Request(Path("/new/images"), Settings(), add=True, drop=[known[2].path])
    folders, added = place_request(request, known)
    assert ([one.number for one in folders], added.prefix) == ([0, 2, 6], "images-2/")


def test_sessions_are_plates_conditions_replicates_and_days_but_not_strains_or_wells():
    same = [
        field("a", "mon/P/a.tif"),
        field("b", "mon/q/b.tif", "Q"),
        field("c", "mon/A01/c.tif", well="A01"),
    ]
    others = [
        replace(same[0], id=name, **{name: "2"}) for name in ("plate", "condition", "replicate")
    ]
    found = sessions.find_sessions([*same, *others, field("d", "tue/P/a.tif")])
    assert sorted(Counter(found.values()).values()) == [1, 1, 1, 1, 3]
    assert found["a"] == found["b"] == found["c"]


def test_a_small_session_is_sampled_as_much_as_a_large_one_in_any_order():
    fields = [field(str(n), condition="drug" * (n < 10), plate=str(n // 100)) for n in range(200)]
    chosen, again = (
        sessions.sample_sessions(one, sessions.find_sessions(fields))
        for one in (fields, fields[::-1])
    )
    assert Counter((one.plate, one.condition) for one in chosen) == {
        ("0", "drug"): 8,
        ("0", ""): 8,
        ("1", ""): 16,
    }
    assert set(chosen) == set(again)


def test_a_diameter_follows_the_pixel_size_unless_that_is_nearly_the_same_or_absurd():
    found = Calibration(diameter=30, pixel_size=0.2)
    assert [found.get_diameter(size) for size in (0.1, 0.4, 0.203, None, 0.001, 300)] == [
        60,
        15,
        30,
        30,
        30,
        30,
    ]


def test_shifts_are_borrowed_only_at_the_same_scale_and_each_field_keeps_its_own():
    fields = [field(name, plate=plate) for name, plate in ("a1", "b1", "c1", "d2")]
    shifts = dict(zip("abcd", map(Shifts, [(9, 9), (1, 2), (1, 2), (3, 4)]), strict=True))
    found = Calibration().with_shifts(fields, shifts)
    assert {one.id: found.get_shifts(one) for one in fields} == shifts
    assert (
        found.get_shifts(field("new", plate="1"))
        == Calibration().borrow_shifts(found)
        == shifts["b"]
    )
    assert Calibration(diameter=60).borrow_shifts(found) == Shifts()


def test_a_folder_is_calibrated_at_its_commonest_pixel_size_and_of_two_at_the_finer():
    for sizes, usual in (((0.2, 0.1, 0.20001), 0.2), ((0.2, 0.1), 0.1)):
        fields = [field("a", spacing=Spacing(size, size)) for size in sizes]
        assert (
            calibrate.calibrate(fields, Settings(features={"set": "field"}), {}, None).pixel_size
            == usual
        )


@pytest.mark.parametrize(
    ("seen", "side", "first", "diameter"),
    [(44, 400, None, 42.4), (44, 400, 38, 38), (44, 400, 25, 42.4), (44, 150, 25, 25)],
)
def test_an_added_folder_keeps_the_first_ones_diameter_unless_enough_cells_differ(
    monkeypatch, seen, side, first, diameter
):
    monkeypatch.setattr(
        recognition, "recognise", lambda *_: recognition.Specimen("budding-yeast", seen)
    )
    images = [FieldImages.of(np.zeros((side, side), np.float32))]
    assert (
        tasks.recognise_images(images, Settings(), first and Calibration(diameter=first)).diameter
        == diameter
    )


def test_a_movie_is_mended_again_when_a_frame_is_added_or_its_buds_are_not_to_be_linked():
    def find_key(frames=3, **options):
        fields = [field(str(n), position="m", frame=n) for n in range(frames)]
        folder = FolderRecipe(settings=Settings(segmentation=options))
        recipe = Recipe.choose({0: folder}, fields).model_copy(update={"roles": (Role.CELL,)})
        found = SimpleNamespace(
            fields=fields, records={one.id: FieldRecord.describe(one, 0, Path()) for one in fields}
        )
        (movie,) = movies._list_movies(found, recipe, {one.id: one.id for one in fields})
        return movie.key, movie.has_buds

    keys, has_buds = zip(find_key(), find_key(4), find_key(bud_links="none"), strict=True)
    assert (len(set(keys)), has_buds) == (3, (True, True, False))


def test_a_protein_listed_twice_in_a_table_of_proteins_gets_the_mean_of_what_is_known(tmp_path):
    (tmp_path / "a.csv").write_text("protein,a,b\nX,1,2\nX,4,\nY,3,5\nZ,4,0\n")
    means = Project.import_table(tmp_path / "a.csv", tmp_path / "a").means()
    assert means.to_numpy().tolist()[0] == ["X", 2.5, 2]


@pytest.mark.parametrize("masked", [(), (1,), (0, 1)])
def test_a_movie_with_any_mask_of_the_users_is_not_redrawn(masked):
    mask = (Channel(Role.MASK, Source(Path("mask.tif"))),)
    fields = [field(str(n), position="m", frame=n) for n in range(2)]
    fields = [replace(one, channels=one.channels + mask * (one.frame in masked)) for one in fields]
    recipe = Recipe.choose({0: FolderRecipe(settings=Settings())}, fields)
    records = {one.id: FieldRecord.describe(one, 0, Path()) for one in fields}
    found = SimpleNamespace(fields=fields, records=records)
    (movie,) = movies._list_movies(found, recipe, {one.id: one.id for one in fields})
    assert movie.redraw == (not masked)


@pytest.mark.parametrize("shape", [False, True])
@pytest.mark.parametrize("brightness", [False, True])
def test_shape_and_brightness_count_in_profiles_only_if_asked(shape, brightness):
    features = PublishedFeatures("plast", "cell", ("texture", min(SHAPE), BRIGHTNESS), False)
    settings = Settings(features={"profile_shape": shape, "profile_brightness": brightness})
    assert features.choose_for_profiles(settings.features) == (True, shape, brightness)
