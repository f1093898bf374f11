import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from napari_plast import PlastError, Project
from napari_plast.imaging import steps
from napari_plast.imaging.alignment import score_structures
from napari_plast.imaging.outlines import Shifts
from napari_plast.io.images.read import read_field
from napari_plast.model import Channel, Field, FieldImages, Role, Source
from napari_plast.settings import Settings
from napari_plast.settings.combining import combine_settings

Y, X = np.mgrid[:200, :200]
CENTRES = np.array([(y, x) for y in range(34, 180, 44) for x in range(34, 180, 44)])
SETTINGS = Settings()


def draw(centres, radius):
    return np.array([np.hypot(Y - y, X - x) < radius for y, x in centres])


MASK = (draw(CENTRES, 15) * np.arange(1, 17)[:, None, None]).sum(axis=0).astype(np.uint16)


def scatter(rng, distance):
    turn = rng.uniform(0, 7, len(CENTRES))
    return distance * np.column_stack([np.sin(turn), np.cos(turn)])


def shoot(rng, light, offset=(0, 0)):
    light = np.roll(ndimage.gaussian_filter(light.astype(float), 1), offset, (0, 1))
    return rng.poisson(light + 100).astype(np.float32)


def make_field(seed, offset, nuclear=300, glow=100):
    rng = np.random.default_rng(seed)
    nuclei = draw(CENTRES + scatter(rng, 3), 6).any(axis=0)
    signal = shoot(rng, glow * (MASK > 0) + nuclear * nuclei)
    return FieldImages.of(signal, nucleus=shoot(rng, 900 * nuclei, offset), mask=MASK.astype("i4"))


def gather(seeds, *args, **options):
    return [steps.measure_alignment(make_field(s, *args, **options), SETTINGS, 30) for s in seeds]


@pytest.mark.parametrize("nuclear", [300, 0, -80])
def test_nuclei_are_laid_on_the_signal_also_with_masks(nuclear):
    shifts, notes = steps.pool_alignment(gather(range(6), (3, -2), nuclear), SETTINGS)
    assert (shifts, notes) == (Shifts(nucleus=(-3, 2)), ())


@pytest.mark.parametrize("nuclear", [300, -300])
def test_the_true_shift_scores_best_whether_the_signal_is_bright_or_dark_in_nuclei(nuclear):
    field = make_field(0, (3, -2), nuclear, glow=400)
    scores = score_structures(field.nucleus - 100, field.signal - 100, 30, reach=6).sum(axis=0)
    assert (np.argwhere(scores == scores.max()) - 6).tolist() == [[-3, 2]]


def test_a_strain_that_shows_nothing_follows_the_others_of_its_day():
    # A session is a strain and a day. The last strain is blank.
    evidence = {
        (strain, day): gather([10 * strain + day], offset, *((0, 0) if strain == 2 else ()))
        for strain in range(3)
        for day, offset in enumerate([(0, 0), (0, 0), (2, 0)])
    }
    shifts, _ = steps.pool_sessions(evidence, SETTINGS, Shifts())
    assert shifts == {own: Shifts(nucleus=(-2 * (own[1] == 2), 0)) for own in evidence}


def test_sessions_that_differ_by_chance_share_one_shift():
    evidence = {(seed,): gather([seed], (1, 4), 0) for seed in range(12)}
    shifts, _ = steps.pool_sessions(evidence, SETTINGS, Shifts())
    assert set(shifts.values()) == {Shifts(nucleus=(-1, -4))}


def test_a_few_nuclei_that_lie_off_centre_by_chance_hardly_ever_move_their_channel():
    cells, found = np.where(MASK <= 4, MASK, 0).astype("i4"), []
    for rng in map(np.random.default_rng, range(200)):
        nuclei = draw((CENTRES + scatter(rng, 6))[:4], 6).any(axis=0)
        signal, dna = (shoot(rng, light[:70]) for light in (100 * (cells > 0), 400 * nuclei))
        images = FieldImages.of(signal, nucleus=dna, mask=cells[:70])
        evidence = steps.measure_alignment(images, SETTINGS, 30)
        found.append(steps.pool_alignment([evidence], SETTINGS)[0].nucleus)
    assert np.mean(np.hypot(*np.transpose(found)) > 1.5) < 0.02


def align_marker(seeds, offset, distance):
    evidence = []
    for rng in map(np.random.default_rng, seeds):
        spots = CENTRES + scatter(rng, 7)
        beside = spots + scatter(rng, distance)
        images = FieldImages.of(shoot(rng, 600 * draw(spots, 2).any(axis=0)))
        images = images.with_planes(
            marker_red=shoot(rng, 600 * draw(beside, 2).any(axis=0), offset)
        )
        evidence.append(steps.measure_marker_alignment(images, SETTINGS, 30))
    return steps.pool_alignment(evidence, SETTINGS)[0].get("marker_red")


def test_a_marker_is_aligned_but_never_onto_a_neighbouring_structure():
    assert align_marker([0], (4, -3), 0) == (-4, 3)
    for distance in (4, 7):
        assert {align_marker([seed], (0, 0), distance) for seed in range(8)} == {(0, 0)}
        assert align_marker(range(6), (0, 0), distance) == (0, 0)


def test_a_project_aligns_each_day_and_takes_a_typed_shift(plast, tmp_path):
    rows = []
    for seed, (day, offset) in enumerate([("monday", (0, 0)), ("tuesday", (3, -2))] * 2):
        (tmp_path / day).mkdir(exist_ok=True)
        images = make_field(seed, offset)
        planes = images.with_planes(marker=np.roll(images.signal, 2, 1)).everything
        for key, plane in planes.items():
            tifffile.imwrite(tmp_path / day / f"{seed}_{key}.tif", plane)
        rows.append(
            {"protein": "MSN2", "field": seed} | {k: f"{day}/{seed}_{k}.tif" for k in planes}
        )
    pd.DataFrame(rows).to_csv(tmp_path / "manifest.csv", index=False)
    run = ("run", tmp_path / "manifest.csv", tmp_path / "project", "--workers", 1)
    plast(*run)
    project = Project(tmp_path / "project")
    assert list(project.fields()["shifts"]) == ["marker 0, -2", "nucleus -3, 2; marker 0, -2"] * 2
    ratios = project.cells().groupby("field")["nuclear_ratio"].median()
    assert list(ratios) == pytest.approx([ratios.mean()] * 4, rel=0.03)
    plast(*run, "--shift", "nucleus=1,-1", "--shift", "Marker=0,0")
    assert set(Project(tmp_path / "project").fields()["shifts"]) == {"nucleus 1, -1"}


def test_a_typed_shift_serves_an_added_folder_only_if_its_own_cells_say_too_little(tmp_path):
    typed = {"alignment": {"shifts": "nucleus=1,-1"}, "read": {"interval": 60}}
    for day, glow in (("first", 100), ("second", 100), ("third", 0)):
        (tmp_path / day).mkdir()
        images = make_field(0, (3, -2), 3 * glow, glow)
        for name, plane in (("GFP", images.signal), ("DAPI", images.nucleus), ("mask", MASK)):
            tifffile.imwrite(tmp_path / day / f"MSN2_{name}.tif", plane)
        given = {"segmentation": {"diameter": 30}} | (typed if day == "first" else {})
        project = Project.run(
            tmp_path / day, tmp_path / "p", given, condition=day, add=True, workers=1
        )
    assert list(project.fields()["shifts"]) == ["nucleus 1, -1", "nucleus -3, 2", "nucleus 1, -1"]
    assert [one.settings.read.interval for one in project.store.folder.image_folders] == [
        60,
        None,
        None,
    ]


@pytest.mark.parametrize("typed", ["signal=1,1", "nucleus=3", "nucleus", "cell=1.5,0", "cell=a,b"])
def test_a_shift_that_cannot_be_meant_is_refused(typed):
    with pytest.raises(PlastError, match=r"alignment\.shifts"):
        combine_settings(SETTINGS, {"alignment": {"shifts": typed}})


def test_a_plain_offset_is_found_in_one_small_real_field(real_data):
    path = real_data / "microscope-files/nd2/example-cerevisiae.nd2"
    channels = Channel(Role.SIGNAL, Source(path, 1)), Channel(Role.CELL, Source(path, 0))
    images = read_field(Field("a", "a", channels), SETTINGS.read)
    shifts, _ = steps.pool_alignment([steps.measure_alignment(images, SETTINGS, 39)], SETTINGS)
    prepared = steps.prepare_field(images, SETTINGS, 39, shifts)
    cells = steps.find_cells(prepared, steps.outline_field(prepared, SETTINGS), SETTINGS)
    assert cells.signal[cells.labels == 0].sum() < 0.1 * cells.signal.sum()


def test_a_marker_is_measured_again_when_added_fields_reveal_its_shift(tmp_path):
    def add_field(number, cells):
        rng = np.random.default_rng(number)
        light = 500 * draw((CENTRES + scatter(rng, 5))[:cells], 3).any(axis=0) + 50 * (MASK > 0)
        marker = shoot(rng, light - 50 * (MASK > 0), (3, -2))
        for name, plane in (("GFP", shoot(rng, light)), ("mCherry", marker), ("mask", MASK)):
            tifffile.imwrite(images / f"YP{number}_{name}.tif", plane)

    def run(name):
        return Project.run(images, tmp_path / name, given, workers=1)

    (images := tmp_path / "images").mkdir()
    given = {"input": {"channels": {"marker": "mCherry"}}, "segmentation": {"diameter": 30}}
    # One spot is too little to show a shift.
    add_field(1, 1)
    assert "shifts" not in run("project").fields()
    add_field(2, 16)
    project = run("project")
    assert set(project.fields()["shifts"]) == {"marker_mCherry -3, 2"}
    pd.testing.assert_frame_equal(project.cells(), run("fresh").cells())
