"""What is written to a project is read back, and what is tidied away is only what nothing needs."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from napari_plast import PlastError, Settings
from napari_plast.annotations.catalog import Catalog
from napari_plast.imaging.outlines import Outlines, Shifts, SpotEdit
from napari_plast.model import Channel, Field, FieldImages, Role, Sample, Source, Spacing
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.trust import Trust
from napari_plast.project.corrections import correcting
from napari_plast.project.pipeline import fit
from napari_plast.project.pipeline.refresh import list_pending
from napari_plast.project.recipe import FeatureColumns, Recipe, StoredSet
from napari_plast.project.store import edits, results, stamps
from napari_plast.project.store.annotations import Annotations
from napari_plast.project.store.corrections import Correction, Corrections, Edit, Part
from napari_plast.project.store.fields import FieldRecord, InputReport
from napari_plast.project.store.image_folders import ImageFolder, find_folder
from napari_plast.project.store.outline_files import decode_outlines, encode_outlines, encode_tiff
from napari_plast.project.store.profiles import SampleProfile
from napari_plast.project.store.results import FieldResult, SpotRow
from napari_plast.project.store.store import NewFit, Store
from napari_plast.settings.inputs import ReadSettings

SET = StoredSet(name="own", version=1, columns=("a", "b"))
FEATURES = FeatureColumns(rows="cell", sets=(SET,), in_profile=(True, True))
RECIPE = Recipe(settings=Settings(), features=FEATURES)
PIXELS = {"signal": "gfp", "cell": "dic", "nucleus": "dapi"}
BODIES = np.array([[1, 1, 2, 2, 0, 3, 3]] * 2, np.int32)
DRAWN = Edit("dic", Outlines(BODIES))


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "project")
    store.folder.save(Settings(), [])
    return store


def measure(store, name, key="", reasons=("", "dead", "", ""), **about):
    """Store a field of four cells. A kept cell's first feature is its number."""
    key, ids, reason = key or name, np.arange(1, 5), np.array(reasons)
    cells = {"cell": ids, "reason": reason, "confidence": np.array([0.9, 0.3, np.nan, 0.6])}
    cells |= dict.fromkeys(("area", "brightness", "peak", "noise"), 10 * ids)
    values = np.c_[ids, np.random.default_rng(list(key.encode())).random(4)][reason == ""]
    spots = [SpotRow("signal", cell, 1, 2, None, 3, 4, False) for cell in (1, 3)]
    outlined = {
        "pixels": {role: own + name for role, own in PIXELS.items()},
        "automatic": encode_outlines(Outlines(BODIES)),
    }
    store.results.write(
        [
            FieldResult(
                name,
                key,
                f"outlines {key}",
                features={SET.key: values},
                spots={SET.key: spots},
                cells=cells,
                **outlined,
            )
        ]
    )
    return FieldRecord(name, **{"protein": name.upper()} | about, result=key)


def publish(store, *records, keep_absent=True, new_fit=None):
    store.publish(records, RECIPE, InputReport(), new_fit, keep_absent)


def test_a_field_is_restored_with_every_part_of_its_channels_wherever_its_folder_is_now(store):
    def describe(root):
        source = Source(root / "a/1.tif", 2, 1, (root / "a/2.tif",), (1, 3), ("linked",), 4)
        channels = (
            Channel(Role.SIGNAL, source),
            Channel(Role.MARKER, Source(root.parent / "b.tif"), "Pex3"),
        )
        return Field(
            "a",
            "ABC1",
            channels,
            "p",
            "A01",
            "2",
            "drug",
            (("OD", "1"),),
            Spacing(1, 2, 3),
            "m",
            4,
            60.0,
        )

    publish(store, FieldRecord.describe(describe(Path("/old/images")), 0, Path("/old/images")))
    assert store.read_record("a").restore(Path("/new/here")) == describe(Path("/new/here"))


@pytest.mark.parametrize("encode", [encode_outlines, lambda one: encode_tiff(one, {})])
def test_outlines_are_read_back_whole(encode):
    outlines = Outlines(
        BODIES,
        BODIES * 70_000,
        {2: 1},
        {3: False},
        {1: 0.5},
        frozenset({1}),
        frozenset({2}),
        25.5,
        True,
    )
    np.testing.assert_equal(vars(decode_outlines(encode(outlines))), vars(outlines))


@pytest.mark.parametrize(("keep_absent", "left"), [(True, {"new", "b"}), (False, {"new"})])
def test_a_run_forgets_replaced_results_and_keeps_those_of_absent_fields_unless_told(
    store, keep_absent, left
):
    publish(store, measure(store, "a"), measure(store, "b"))
    publish(store, measure(store, "a", "new"), keep_absent=keep_absent)
    assert set(store.results.list_measured()) == left
    assert {
        key for key in ("a", "b", "new") if store.results.read_automatic(f"outlines {key}")
    } == left


def test_a_field_that_fails_keeps_its_earlier_result_for_the_next_run(store):
    publish(store, record := measure(store, "a"))
    publish(store, replace(record, result="", error="unreadable"))
    assert set(store.results.list_measured()) == {"a"}


def test_mended_outlines_hold_only_for_their_movie_and_keep_those_that_were_found(store):
    measure(store, "a", "found")
    store.movies.write_mended("movie", {"outlines found": ("outlines a", b"mended")})
    publish(store, measure(store, "a"), keep_absent=False)
    assert store.movies.read_mended("movie", ["outlines found"]) == {"outlines found": "outlines a"}
    assert store.movies.read_mended("longer movie", ["outlines found"]) == {}
    assert np.array_equal(
        decode_outlines(store.movies.read_found(["outlines found"])[0]).bodies, BODIES
    )


def test_a_cell_that_is_left_out_for_its_class_goes_from_features_spots_and_counts(store):
    publish(store, *(records := [measure(store, "a"), measure(store, "b")]))
    store.results.write_left_out([("b", 1, "earlier")])
    store.results.write_left_out([("a", 3, "sick")])
    (first,), (second,) = store.read_samples()
    assert (list(first.features[:, 0]), list(second.features[:, 0])) == ([1, 4], [1, 3, 4])
    assert list(fit.gather_cells([first], FEATURES).brightness) == [10, 40]
    assert [
        [one.cell for one in spots] for _, spots in store.results.read_spots(records, FEATURES)
    ] == [[1], [1, 3]]
    assert store.movies.read_dropped(records[:1]) == {(0, 2): "dead", (0, 3): "classed as sick"}
    status = store.read_status()
    assert list(status["cells"]) == [2, 3]
    assert list(status["dropped"]) == [{"dead": 1, "classed as sick": 1}, {"dead": 1}]
    assert list(status["confidence"]) == pytest.approx([0.6] * 2)


def test_a_result_that_is_written_again_has_its_spots_once(store):
    records = [measure(store, "a") for _ in range(2)]
    assert len(next(store.results.read_spots(records, FEATURES))[1]) == 2


def test_a_screen_that_is_read_in_parts_gives_each_sample_whole_and_once(store, monkeypatch):
    monkeypatch.setattr(results, "_ROWS_PER_READ", 6)
    records = [
        measure(store, name, protein=protein, condition=condition)
        for name, protein, condition in ("aPx", "bQx", "cPy", "dPx", "eRx")
    ]
    publish(store, *records)
    assert ["".join(one.record.id for one in own) for own in store.read_samples()] == [
        "ad",
        "c",
        "b",
        "e",
    ]
    assert [
        one.record.id for own in store.results.read_frames(records, FEATURES) for one in own
    ] == list("adcbe")
    assert [one.id for one in store.read_records([Sample("P", "y")])] == ["c"]


def test_profiles_are_fitted_again_after_whatever_they_rest_on_has_changed(store):
    def refit(*records):
        return fit.fit_profiles(store, records, RECIPE, store.annotations.names.read(), Catalog({}))

    first, second = measure(store, "a"), measure(store, "b")
    publish(store, first, second, new_fit=refit(first, second))
    assert refit(first, second) is None
    for name in ("protein", "condition", "plate", "replicate", "result"):
        assert refit(first, replace(second, **{name: "a"})), name
    store.results.write_left_out([("a", 3, "sick")])
    assert [one.trust.cells for one in refit(first, second).profiles] == [2, 3]
    store.results.write_left_out([])
    assert store.publish_samples(store.database.read_fact("edition"), [], [])
    assert refit(first, second)


def test_a_sample_is_saturated_by_its_share_of_the_cells_that_would_otherwise_count(store):
    for name, reasons, is_saturated in (
        ("a", ["saturated", "", "", ""], False),
        ("b", ["saturated", "dead", "", ""], True),
    ):
        publish(store, measure(store, name, reasons=reasons))
        assert fit.is_saturated(next(store.read_samples())) == is_saturated


def test_one_samples_new_profile_reaches_every_window_unless_another_came_between(store):
    def profile(condition, value):
        return SampleProfile(
            Sample("P", condition), Trust(value, 1, 1, value == 2), np.array([value, 0.0])
        )

    def read(one):
        found = one.require_fit()
        assert list(found.trust["cells"]) == list(found.profiles.vectors[:, 0])
        return dict(zip(found.profiles.proteins, found.trust["cells"], strict=True))

    publish(
        store,
        new_fit=NewFit("key", ProfileModel(*np.ones((5, 2))), [profile("x", 1), profile("y", 2)]),
    )
    windows, edition = (store, Store(store.folder.path)), store.database.read_fact("edition")
    assert list(map(read, windows)) == [{"P [x]": 1, "P [y]": 2}] * 2
    assert store.require_fit().bright.vectors.tolist() == [[1, 0]]
    assert store.require_fit().select("y").profiles.vectors.tolist() == [[2, 0]]
    later = store.publish_samples(edition, [Sample("P", "y")], [profile("y", 3)])
    assert not store.publish_samples(edition, [Sample("P", "x")], [profile("x", 9)])
    assert not store.publish_fit(edition, NewFit("stale", None, []))
    assert list(map(read, windows)) == [{"P [x]": 1, "P [y]": 3}] * 2
    store.publish_samples(later, [Sample("P", "x")], [])
    assert list(map(read, windows)) == [{"P [y]": 3}] * 2


def test_a_transaction_that_fails_keeps_nothing(store):
    publish(store, measure(store, "a"))
    with pytest.raises(AttributeError):
        publish(store, measure(store, "b"), keep_absent=False, new_fit="no fit")
    assert [own[0].record.id for own in store.read_samples()] == ["a"]


def test_steps_count_over_all_parts_and_past_a_damaged_save(tmp_path):
    corrections, now = Corrections(tmp_path), Correction()
    for part in (Part.BODIES, Part.NUCLEI, Part.BODIES):
        now = corrections.save("a", PIXELS, now, {part: DRAWN})
    assert [(one.step, one.part) for one in corrections.read_history(now)] == [
        (1, "bodies"),
        (2, "nuclei"),
        (3, "bodies"),
    ]
    # A changed byte leaves a TIFF that still opens.
    last = now.versions[Part.BODIES]
    last.path.write_bytes(last.tiff.replace(b'"field": "a"', b'"field": "b"'))
    corrections = Corrections(tmp_path)
    assert corrections.read_latest()[1] == [last.path]
    corrections.save("a", PIXELS, corrections.assign({"a": PIXELS})["a"], {Part.BODIES: DRAWN})
    assert corrections.assign({"a": PIXELS})["a"].versions[Part.BODIES].step == 4


def test_a_corrections_key_follows_every_part_and_is_empty_when_all_are_automatic(tmp_path):
    corrections, states = Corrections(tmp_path), [Correction()]
    verdict = Edit("dic", points=((0, 0, False),))
    for change in (
        {Part.BODIES: DRAWN},
        {Part.VERDICTS: verdict},
        {Part.BODIES: Edit("dic")},
        {Part.VERDICTS: Edit("dic")},
    ):
        states.append(corrections.save("a", PIXELS, states[-1], change))
    assert len({one.key for one in states}) == 4
    assert states[-1].key == ""


def test_only_the_parts_that_changed_are_saved_each_on_its_own_channel():
    shown = Outlines(BODIES, BODIES // 3)
    changes = {
        "links": ({2: 1}, Part.BODIES, "dic"),
        "nuclei": (BODIES, Part.NUCLEI, "dapi"),
        "verdicts": ({3: False}, Part.VERDICTS, "dic"),
        "spots": ((SpotEdit(0, 1, 0, "signal", True),), Part.SPOTS, "gfp"),
    }
    for name, (value, part, pixels) in changes.items():
        changed = replace(shown, **{name: value})
        (saved,) = edits.list_edits(changed, shown, shown, PIXELS, False).items()
        assert (saved[0], saved[1].pixels) == (part, pixels)
        # Undoing it by hand makes the part automatic again.
        (undone,) = edits.list_edits(shown, changed, shown, PIXELS, False).values()
        assert (undone.outlines, undone.points) == (None, ())


def test_bodies_are_by_hand_if_they_gained_or_lost_pixels_now_or_earlier_and_stay_checked():
    shown, bodies = Outlines(BODIES, by_hand=frozenset({3})), BODIES.copy()
    bodies[0, 0], bodies[0, 4] = 0, 9
    edit = edits.list_edits(replace(shown, bodies=bodies), shown, shown, PIXELS, True)[Part.BODIES]
    assert (edit.outlines.by_hand, edit.checked) == ({1, 3, 9}, True)


def test_a_verdict_is_pinned_inside_a_bent_cell_and_not_to_a_bud_or_a_cell_that_is_gone(tmp_path):
    bodies = np.pad(np.full((3, 5), 2), 1, constant_values=1).astype(np.int32)
    bodies[4, 6] = 3
    points = edits.pin_verdicts(
        Outlines(bodies, links={3: 2}, verdicts={1: False, 3: False, 8: True})
    )
    correction = Corrections(tmp_path).save(
        "a", PIXELS, Correction(), {Part.VERDICTS: Edit("dic", points=points)}
    )
    assert edits.apply_correction(Outlines(bodies * 10), correction, PIXELS, Shifts()).verdicts == {
        10: False
    }


def test_a_field_is_pending_until_its_result_has_its_correction(store):
    publish(store, measure(store, "a"), measure(store, "b"))
    pixels = store.read_outlined()["b"].pixels
    drawn = store.corrections.save(
        "b", pixels, Correction(), {Part.BODIES: replace(DRAWN, pixels="dicb")}
    )
    assert list_pending(store) == ["b"]
    store.corrections.save("b", pixels, drawn, {Part.BODIES: Edit("dicb")})
    assert list_pending(store) == []


def look(store, name):
    pixels = store.read_outlined()[name].pixels
    shown = dict.fromkeys(("outlines", "automatic"), Outlines(BODIES))
    correction = store.find_corrections().get(name, Correction())
    return SimpleNamespace(
        field=Field(name, ""),
        pixels=pixels,
        correction=correction,
        with_correction=lambda saved: saved,
        **shown,
    )


def test_going_back_takes_away_a_part_that_was_first_corrected_later(store):
    publish(store, measure(store, "a"))
    for part in (Part.BODIES, Part.NUCLEI):
        view = look(store, "a")
        store.corrections.save(
            "a", view.pixels, view.correction, {part: replace(DRAWN, pixels="dica")}
        )
    assert list(correcting.restore_step(store, look(store, "a"), 1).in_use) == [Part.BODIES]


def test_a_reattached_correction_is_not_checked_and_replaces_no_newer_one(store):
    publish(store, measure(store, "a"), measure(store, "b"))
    parts = {
        Part.BODIES: replace(DRAWN, checked=True),
        Part.NUCLEI: DRAWN,
        Part.SPOTS: Edit("gfp", points=((0,),)),
    }
    store.corrections.save("gone", PIXELS, Correction(), parts)
    store.corrections.save(
        "b", look(store, "b").pixels, Correction(), {Part.BODIES: replace(DRAWN, pixels="dicb")}
    )
    with pytest.raises(PlastError, match="corrected again since"):
        correcting.reattach(store, look(store, "b"), "gone")
    correcting.reattach(store, look(store, "a"), "gone")
    now = look(store, "a").correction
    assert {part: one.pixels for part, one in now.in_use.items()} == {
        "bodies": "dica",
        "nuclei": "dapia",
        "spots": "gfpa",
    }
    assert (now.checked, correcting.list_set_aside(store)) == (False, [])


def test_a_stack_is_the_same_pixels_when_focus_finds_another_plane_but_not_when_the_user_does():
    planes = {1: np.eye(3), 2: 2 * np.eye(3), 3: np.zeros((3, 3))}

    def identify(number, z):
        volumes = {"signal": {n: plane.copy for n, plane in planes.items()}}
        images = FieldImages(
            {"signal": planes[number], "marker": np.full((3, 3), number)},
            volumes=volumes,
            depths={"signal": (number,)},
        )
        return stamps.digest_pixels(images, ReadSettings(z=z))

    assert stamps.has_same_pixels(identify(1, "focus"), identify(2, "focus"))
    assert not stamps.has_same_pixels(identify(1, 1), identify(2, 2))
    assert not stamps.has_same_pixels(identify(3, 3), identify(1, "focus"))


def test_names_that_no_file_may_have_stay_apart():
    names = ["a/b", "a:b", "a_b", ".a", "a", "x" * 120, "x" * 121]
    assert len(set(map(stamps.make_file_name, names))) == len(names)


def test_a_folder_has_moved_to_where_half_of_its_landmarks_are(tmp_path):
    for name in "abcd":
        (tmp_path / name).write_text(name)
    landmarks = {name: stamps.fingerprint_file(tmp_path / name) for name in "abcd"}
    folders = [
        ImageFolder(tmp_path / "old", Settings(), n, condition=name, landmarks=landmarks)
        for n, name in enumerate(("x", "Drug"))
    ]
    for name in "ab":
        (tmp_path / name).write_text("other")
    assert find_folder(folders, tmp_path, condition=" drug") is folders[1]
    (tmp_path / "old").mkdir()
    assert find_folder(folders, tmp_path, add=True) is None
    (tmp_path / "c").unlink()
    assert find_folder(folders, tmp_path) is None


def test_a_review_moves_a_protein_only_from_where_it_was_and_until_its_markers_are_set(tmp_path):
    def read(**options):
        return {
            name: "".join(sorted(own))
            for name, own in Annotations(tmp_path).read_catalog(**options).members.items()
        }

    notes = Annotations(tmp_path)
    notes.given.write(Catalog({"ER": frozenset("AB"), "bud": frozenset("C")}))
    notes.reviews.write({name: {"was": "ER", "is": "Golgi"} for name in "AC"})
    assert read() == {"ER": "B", "Golgi": "A", "bud": "C"}
    assert read(reviewed=False) == {"ER": "AB", "bud": "C"}
    notes.set_markers("Golgi", ["D"])
    notes.set_markers("bud", [])
    assert read() == {"ER": "B", "Golgi": "D"}


def test_two_windows_keep_each_others_markers(tmp_path):
    first, second = Annotations(tmp_path), Annotations(tmp_path)
    assert not second.read_catalog().members
    first.set_markers("ER", ["A"])
    assert set(second.read_catalog().members) == {"ER"}
    second.set_markers("bud", ["B"])
    assert set(first.read_catalog().members) == {"ER", "bud"}
