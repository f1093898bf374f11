"""The rules that turn outlines into cells, each on both sides of its limit, on drawn shapes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import regionprops

from napari_plast import Settings
from napari_plast.imaging import buds, nuclei, steps
from napari_plast.imaging.background import flatten_field
from napari_plast.imaging.cells import Region
from napari_plast.imaging.degradation import Degradation
from napari_plast.imaging.degrading import degrade_field
from napari_plast.imaging.depth import piece_together
from napari_plast.imaging.footing import measure_footing
from napari_plast.imaging.missed import count_missed
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines, Shifts, SpotEdit
from napari_plast.imaging.regions import draw_regions
from napari_plast.imaging.saturation import find_saturated
from napari_plast.imaging.scale import find_typical_width
from napari_plast.imaging.segmentation.evaluation import evaluate_masks
from napari_plast.imaging.segmentation.network_output import FoundBody, paint_bodies
from napari_plast.imaging.shift_evidence import AlignmentEvidence
from napari_plast.imaging.shift_pooling import pool_shifts
from napari_plast.model import FieldImages, Spacing

SETTINGS = Settings()
Y, X = np.indices((130, 180))


def draw(*discs):
    labels = np.zeros(Y.shape, np.int32)
    for label, (y, x, radius) in enumerate(discs, 1):
        labels[(np.hypot(Y - y, X - x) < radius) & (labels == 0)] = label
    return labels


CENTRES = [(y, x) for y in (35, 90) for x in (35, 90, 145)]
CELLS, NUCLEI = (draw(*((*at, radius) for at in CENTRES)) for radius in (15, 6))


def shoot(light, seed=0):
    return np.random.default_rng(seed).normal(200 + light, 3).astype(np.float32)


def prepare(settings=SETTINGS, shifts=None, **light):
    planes = {
        key: shoot(one, at)
        for at, (key, one) in enumerate(({"signal": 100 * (CELLS > 0)} | light).items())
    }
    return steps.prepare_field(FieldImages(planes), settings, 30, shifts or Shifts())


def find(field, bodies=CELLS, settings=SETTINGS, **outlined):
    return steps.find_cells(field, Outlines(bodies, **outlined), settings)


@pytest.mark.parametrize(
    ("mother", "bud", "is_linked"),
    [
        ((60, 60, 15), (60, 82, 9), True),
        ((60, 60, 12), (60, 79, 9), False),
        ((60, 60, 21), (60, 92, 13), False),
        ((60, 60, 28), (60, 94, 8), False),
        ((25, 60, 15), (5, 60, 7), False),
        ((60, 60, 15), (60, 88, 8), False),
    ],
    ids=[
        "a bud",
        "too like its mother",
        "a grown cell",
        "too large a pair",
        "cut by the edge",
        "apart",
    ],
)
def test_a_bud_by_its_size(mother, bud, is_linked):
    assert buds.link_buds_by_size(draw(mother, bud), 30) == ({2: 1} if is_linked else {})


def test_a_bud_goes_to_the_wider_neck_and_a_mother_has_only_one():
    assert buds.link_buds_by_size(draw((60, 40, 15), (60, 78, 15), (60, 61, 7)), 30) == {3: 2}
    assert buds.link_buds_by_size(draw((60, 60, 15), (60, 81, 7), (60, 43, 7)), 30) == {3: 1}


@pytest.mark.parametrize(
    ("nucleus", "brightness", "is_linked"),
    [(2, 0.2, True), (2, 0.3, False), (1, 1, True), (0, 1, True)],
)
def test_a_large_bud_has_little_dna_of_its_own_or_shares_its_mothers_nucleus(
    nucleus, brightness, is_linked
):
    parts = draw((60, 60, 5), (60, 85, 5))
    found, dna = (
        np.choose(parts, [0, 1, nucleus]).astype(np.int32),
        np.choose(parts, [0, 1.0, brightness]),
    )
    assert (
        bool(buds.link_buds_by_dna(draw((60, 60, 15), (60, 85, 12)), found, dna, 30)) == is_linked
    )


def test_a_sliver_of_a_neighbours_nucleus_is_no_nucleus_and_a_dividing_one_is_in_both():
    cells = Objects(np.where(X < 60, 1, 2).astype(np.int32))
    for x, radius, owners in ((56, 6, {0}), (59, 6, {0, 1}), (50, 18, {0, 1})):
        assert set(cells.owner[nuclei.assign_nuclei(cells, draw((60, x, radius)), 30)]) == owners


def test_the_boundary_runs_along_the_wall_a_neighbour_and_the_nucleus():
    cells, nucleus = Objects(labels := draw((60, 60, 15), (60, 85, 15))), draw((60, 58, 4)) > 0
    depth = sum(ndimage.distance_transform_edt((labels == n) & ~nucleus) for n in (1, 2))
    expected = np.select(
        [nucleus, depth > 3, labels > 0], [Region.NUCLEUS, Region.INNER, Region.BOUNDARY]
    )
    assert np.array_equal(draw_regions(cells, cells.pick(nucleus), 30), expected)


def test_shapes_agree_with_scikit_image():
    labels = (draw((40, 40, 20), (55, 62, 12)) > 0) + 2 * (
        np.hypot((Y - 90 + (X - 120) / 2) / 12, (X - 120) / 30) < 1
    )
    objects = Objects(labels.astype(np.int32))
    for at, shape in enumerate(regionprops(labels)):
        assert objects.measure_solidity()[at] == pytest.approx(shape.solidity, abs=0.04)
        assert np.array(objects.measure_spreads())[::-1, at] == pytest.approx(
            shape.inertia_tensor_eigvals
        )


@pytest.mark.parametrize(
    ("shift", "cut"),
    [
        ((21, 0), [1, 2, 3]),
        ((-25, 0), [4, 5, 6]),
        ((0, 21), [1, 4]),
        ((0, -20), [3, 6]),
        ((20, -19), []),
    ],
)
def test_a_shifted_channel_ends_on_the_side_that_it_was_moved_away_from(shift, cut):
    assert (1 + Objects(CELLS).touch_edge((shift,)).nonzero()[0]).tolist() == cut


def test_the_table_has_a_mother_and_her_bud_as_one_cell():
    bodies = draw((60, 60, 15), (60, 80, 8))
    field = prepare(signal=np.choose(bodies, [0, 100, 400]))
    table, (mother, bud) = (
        find(field, bodies, links={2: 1}, confidence={1: 0.9, 2: 0.7}).table,
        np.bincount(bodies.ravel())[1:],
    )
    assert [*table.cell, *table.area, *table.reason, *table.confidence] == [
        1,
        mother + bud,
        "",
        0.9,
    ]
    assert table.bud_share == pytest.approx([bud / (mother + bud)])
    assert [*table.brightness, *table.peak] == pytest.approx(
        [100 + 300 * bud / (mother + bud), 400], rel=0.02
    )


def test_what_the_user_drew_is_judged_leniently_and_a_verdict_overrules_all():
    bodies = draw(
        (35, 35, 5), (35, 90, 5), (35, 145, 5), (90, 35, 15), (90, 90, 15), (125, 145, 15)
    )
    outlined = {
        "confidence": dict.fromkeys((1, 2, 4, 5, 6), 0.9),
        "by_hand": frozenset({2}),
        "verdicts": {5: False, 6: True},
    }
    assert list(find(prepare(), bodies, **outlined).table.reason) == [
        "too small",
        "",
        "",
        "",
        "excluded by the user",
        "",
    ]


def test_a_cell_with_an_even_dna_stain_is_dead_if_that_or_its_signal_glows():
    # The stain is even in cells 1, 2 and 4, and bright in the first. The second has most signal.
    dna = np.select([CELLS == 1, np.isin(CELLS, (2, 4)), NUCLEI > 0, CELLS > 0], [500, 25, 900, 20])
    field = prepare(signal=100 * (CELLS > 0) + 900 * (CELLS == 2), nucleus=dna)
    assert list(find(field, nuclei=NUCLEI).table.reason) == ["dead"] * 2 + [""] * 4
    assert "dead" not in find(replace(field, organism="animal"), nuclei=NUCLEI).table.reason


def test_a_dim_stain_is_not_out_of_focus_and_a_soft_one_is():
    stain = np.choose(CELLS, [0, 0, 300, 900, 900, 900, 900]) + ndimage.gaussian_filter(
        900.0 * (CELLS == 1), 6
    )
    assert list(find(prepare(cell=stain)).table.reason) == ["out of focus"] + [""] * 5


def test_a_nucleus_with_no_cell_is_a_missed_cell_unless_it_is_near_the_edge():
    field, cells = prepare(signal=100 * (CELLS == 1)), CELLS * (CELLS == 1)
    assert (
        count_missed(
            field, cells, draw((35, 35, 5), (35, 90, 5), (90, 90, 5), (10, 145, 5), (90, 170, 5))
        )
        == 2
    )


def test_buds_hardly_lower_the_typical_width():
    assert find_typical_width(np.array([10, 30, 10, 10, 28, 10, 32])) == 30


def test_flat_fielding_gives_a_cell_the_same_contrast_under_any_light():
    flat = flatten_field(((1000 + 10 * X) * np.where(NUCLEI > 0, 0.5, 1)).astype(np.float32), 15)
    assert ndimage.mean(flat, NUCLEI, range(1, 7)) == pytest.approx([0.5] * 6, rel=0.06)


def test_only_channels_that_a_field_has_are_shifted_and_outlines_move_with_their_own():
    shifts, stain = Shifts((1, 2), (3, 4), (("marker", (5, 6)),)), 500 * (CELLS > 0)
    assert prepare(shifts=shifts).shifts == Shifts()
    assert prepare(shifts=shifts, nucleus=stain).shifts == Shifts((3, 4), (3, 4))
    assert prepare(shifts=shifts, cell=stain, marker=stain).shifts == replace(
        shifts, nucleus=(0, 0)
    )
    assert (
        prepare(SETTINGS.with_changes("alignment", method="none"), shifts, cell=stain).shifts
        == Shifts()
    )
    assert shifts.scale(2, 3) == Shifts((2, 6), (6, 12), (("marker", (10, 18)),))


def test_the_papers_alignment_finds_the_nuclei_by_way_of_the_cells():
    stain = 500 * (CELLS > 0)
    glow = ndimage.gaussian_filter(stain, 5)
    field = prepare(
        SETTINGS.with_changes("alignment", method="paper"),
        signal=glow,
        cell=np.roll(stain, (2, -3), (0, 1)),
        nucleus=np.roll(glow, (-1, 2), (0, 1)),
    )
    assert field.shifts == Shifts((-2, 3), (1, -2))


def test_planes_are_pieced_together_on_one_background():
    planes = {1: shoot(100 * (CELLS > 0)), 2: shoot(300 * (CELLS > 0) - 40, 1)}
    images = FieldImages(
        {"signal": planes[1]}, volumes={"signal": {n: one.copy for n, one in planes.items()}}
    )
    pieced = piece_together(images, images, 1 + (CELLS == 1).astype(np.int32), Shifts()).signal
    assert ndimage.mean(pieced, CELLS, [1, 2]) == pytest.approx([500, 300], abs=1)


@pytest.fixture(scope="module")
def degrade():
    """Give what degrades a stack of seven planes, sharp in the third, with a marker and a spot."""
    glow = ndimage.gaussian_filter(100.0 * (CELLS > 0) + 300 * (NUCLEI > 0), 1)
    volume = {n: shoot(ndimage.gaussian_filter(glow, abs(n - 3)), n).copy for n in range(1, 8)}
    planes = {"signal": volume[3](), "marker": shoot(glow), "nucleus": shoot(glow, 9)}
    images = FieldImages(
        planes, CELLS, Spacing(0.1, 0.1, 0.5), volumes={"signal": volume}, depths={"signal": (3,)}
    )
    field = steps.prepare_field(images, SETTINGS, 30, Shifts())
    outlines = Outlines(
        CELLS, NUCLEI, verdicts={2: False}, spots=(SpotEdit(31, 41, 2, "signal", True),)
    )
    cells = steps.find_cells(field, outlines, SETTINGS)
    return lambda **how: degrade_field(field, outlines, cells, Degradation(**how), SETTINGS)


def test_binning_widens_the_pixels_and_takes_the_users_edits_along(degrade):
    field, cells = degrade(zoom=0.5)
    assert field.raw.spacing == (0.2, 0.2, 0.5)
    assert (cells.spot_edits[0][:2], list(cells.table.kept)) == ((15, 20), [1, 3, 4, 5, 6])


def test_a_stack_is_cut_and_thinned_around_its_focus(degrade):
    found = measure_footing(*degrade())
    assert (found.planes_before, found.planes_after, found.plane_step) == (2, 4, 0.5)
    field, _ = degrade(depth=(0, 2, 2))
    assert (list(field.raw.volumes["signal"]), field.raw.spacing.z) == ([3, 5, 7], 1)
    assert not degrade(is_flat=True)[0].raw.volumes


def test_glow_growth_and_clipping_are_as_much_as_was_asked(degrade):
    _, plain = degrade()
    assert degrade(glow=50)[1].table.brightness - plain.table.brightness == pytest.approx(
        [47] * 6, abs=2
    )
    assert np.array_equal(
        degrade(growth=2)[1].labels > 0, ndimage.distance_transform_edt(CELLS == 0) <= 2
    )
    found = measure_footing(*degrade(marker_clipped=0.1, nucleus_clipped=0.05))
    assert (found.markers["marker"].clipped, found.nucleus_clipped) == pytest.approx(
        (0.1, 0.05), abs=0.01
    )


def test_the_signal_and_a_marker_never_get_the_same_noise(degrade):
    field, _ = degrade(added=(900, 0), marker_added=(400, 0), is_flat=True)
    signal, marker = (field.raw.planes[key][CELLS == 0] for key in ("signal", "marker"))
    assert (signal.std(), marker.std()) == pytest.approx((30, 20), rel=0.08)
    assert abs(np.corrcoef(signal, marker)[0, 1]) < 0.1


def test_a_found_body_is_enlarged_about_its_own_centre():
    patch = (6 - np.hypot(*np.indices((17, 17)) - 8)).astype(np.float32)
    body = FoundBody((3, 9), patch, (11, 17), 113, 0.9, np.zeros(3))
    (shape,) = regionprops(paint_bodies([body, body], (24, 32), (72, 128)).bodies)
    assert shape.centroid == pytest.approx((11.5 * 3 - 0.5, 17.5 * 4 - 0.5), abs=0.05)


def test_a_cell_cut_exactly_in_half_matches_neither_half():
    reference = np.pad(np.full((4, 8), 7), 1)
    assert (
        evaluate_masks([(reference + (reference > 0) * (np.arange(10) < 5), reference)])["matched"][
            0
        ]
        == 0
    )


@pytest.mark.parametrize("switch", ["dead", "without_nucleus", "out_of_focus", "edge"])
def test_each_switch_keeps_the_cells_of_its_own_fault_only(switch):
    centres = [*CENTRES[:5], (120, 145)]
    bodies, found = (draw(*((*at, radius) for at in centres)) for radius in (15, 6))
    stain = 900.0 * ((bodies > 0) & (bodies != 3))
    stain += ndimage.gaussian_filter(900.0 * (bodies == 3), 6)
    dna = np.select([bodies == 1, found > 0, bodies > 0], [500, 900, 20])
    field = prepare(signal=100 * (bodies > 0), cell=stain, nucleus=dna)

    def list_kept(**switches):
        settings = SETTINGS.with_changes("quality", **switches)
        return set(find(field, bodies, settings, nuclei=found * (found != 2)).table.kept)

    spared = {"dead": 1, "without_nucleus": 2, "out_of_focus": 3, "edge": 6}[switch]
    on = {"drop_without_nucleus": True}
    assert list_kept(**on | {f"drop_{switch}": False}) - list_kept(**on) == {spared}


@pytest.mark.parametrize(("glowing", "dead"), [(1, [1]), (3, [])])
def test_a_cell_that_has_lost_its_stain_is_dead_if_its_signal_glows(glowing, dead):
    stain = np.choose(CELLS, [0, 60, 60, 900, 900, 900, 900])
    table = find(
        prepare(signal=100 * (CELLS > 0) + 900 * np.equal(CELLS, glowing), cell=stain)
    ).table
    assert list(table.cell[table.reason == "dead"]) == dead


@pytest.mark.parametrize(
    ("options", "organism", "expected"),
    [
        ({}, "budding-yeast", {2: 1, 4: 3}),
        ({"bud_links": "size"}, "budding-yeast", {2: 1}),
        ({"bud_links": "none"}, "budding-yeast", {}),
        ({}, "fission-yeast", {}),
    ],
)
def test_buds_are_linked_as_asked_and_only_in_budding_yeast(options, organism, expected):
    mask = draw((35, 40, 15), (35, 62, 9), (90, 100, 15), (90, 125, 12))
    dna = 900 * (draw((35, 40, 5), (90, 100, 5)) > 0)
    images = FieldImages({"signal": shoot(100 * (mask > 0)), "nucleus": shoot(dna, 1)}, mask)
    settings = SETTINGS.with_changes("segmentation", **options)
    field = replace(steps.prepare_field(images, settings, 30, Shifts()), organism=organism)
    assert steps.outline_field(field, settings).links == expected


def test_the_brightest_pixel_is_not_saturated_but_three_at_the_top_are():
    cells, image = Objects(CELLS), shoot(100 * (CELLS > 0))
    image[35, [30, 35]] = 4095
    assert not find_saturated(image, cells).any()
    image[35, 40] = image[90, 90] = 4095
    assert cells.total(find_saturated(image, cells)).tolist() == [3, 0, 0, 0, 1, 0]


def test_a_burnt_in_label_does_not_hide_the_cameras_limit():
    cells, image = Objects(CELLS), shoot(100 * (CELLS > 0))
    image[32:38, 32:38] = image[90, 90] = 3000
    image[:2, :9] = 4095
    assert cells.total(find_saturated(image, cells)).tolist() == [36, 0, 0, 0, 1, 0]


@pytest.mark.parametrize("zoom", [1, 2])
def test_spill_and_crowding_mean_the_same_at_any_magnification(zoom):
    def measure(bodies, zoom):
        bodies = np.kron(bodies, np.ones((zoom, zoom), np.int32))
        light = ndimage.gaussian_filter(1000.0 * (bodies > 0), 1.5 * zoom)
        field = steps.prepare_field(
            FieldImages({"signal": shoot(light)}), SETTINGS, 30 * zoom, Shifts()
        )
        return measure_footing(field, find(field, bodies))

    apart, pair = measure(CELLS, zoom), measure(draw((60, 60, 15), (60, 90, 15)), zoom)
    # By the normal distribution, the 2.5 px outside a straight edge have 0.29 of the light inside.
    assert apart.spill == pytest.approx(0.29, abs=0.05)
    # The rim within 4 px of a touching neighbour spans about 70 of 360 degrees.
    assert (apart.crowding, pair.crowding) == (0, pytest.approx(0.2, abs=0.04))


def score(*peaks, groups=8, seed=0):
    """Each group's fit at every shift of up to 8 px."""
    y, x = np.mgrid[-8:9, -8:9]
    hills = sum(np.exp(-((y - down) ** 2 + (x - right) ** 2) / 4) for down, right in peaks)
    return np.random.default_rng(seed).normal(5 + hills, 0.03, (groups, 17, 17)).astype("f4")


@pytest.mark.parametrize(
    ("scores", "shift"),
    [
        (score((2, -3)), (2, -3)),
        (score((2, -3), groups=3), None),
        (np.r_[score((2, -3), groups=12), score((-4, 4))], None),
        (score((8, 0)), None),
        (score(), None),
    ],
    ids=["one peak", "too few cells", "a rival", "out of reach", "no peak"],
)
def test_only_one_clear_peak_overrules_the_shift_that_was_assumed(scores, shift):
    evidence = {(0,): [AlignmentEvidence(30, ("cell",), {"signal": scores})]}
    shifts, unsure = pool_shifts(evidence, Shifts(cell=(1, 1)))
    assert (shifts[0,].cell, unsure) == ((shift, ()) if shift else ((1, 1), ("cell",)))


def test_a_nucleus_is_laid_on_the_signal_by_way_of_the_bodies():
    scores = {"signal": score((2, -3)), "nucleus": score((-1, -2), seed=1)}
    evidence = {(0,): [AlignmentEvidence(30, ("cell", "nucleus"), scores)]}
    assert pool_shifts(evidence, Shifts())[0] == {(0,): Shifts((2, -3), (3, -1))}


def test_a_blank_strain_takes_the_shift_of_its_own_day():
    peaks = {(0, 0): [(2, 1)], (0, 1): [], (1, 2): [(-3, 4)], (1, 3): []}
    evidence = {
        session: [AlignmentEvidence(30, ("cell",), {"signal": score(*own, seed=session[1])})]
        for session, own in peaks.items()
    }
    shifts = pool_shifts(evidence, Shifts())[0]
    assert [shifts[session].cell for session in peaks] == [(2, 1)] * 2 + [(-3, 4)] * 2


@pytest.mark.parametrize(("limit", "kept"), [(0.05, [2, 3]), (0.02, [3]), (0.2, [1, 2, 3])])
def test_a_cell_is_dropped_once_more_of_it_saturates_than_is_allowed(limit, kept):
    signal = shoot(100 * (CELLS > 0))
    # A cell has 697 pixels, so these are 9% and 4% of one.
    signal[31:39, 31:39] = signal[33:38, 88:93] = 4095
    settings = SETTINGS.with_changes("quality", max_saturated=limit)
    field = steps.prepare_field(FieldImages({"signal": signal}), settings, 30, Shifts())
    assert list(find(field, settings=settings).table.kept) == [*kept, 4, 5, 6]


def test_the_kind_of_cell_channel_that_is_named_overrules_its_look():
    for light in (900 * (CELLS > 0), 900 - 200 * ((CELLS > 0) & ~ndimage.binary_erosion(CELLS))):
        for kind, medium in (("stain", 0), ("transmitted", 1)):
            settings = SETTINGS.with_changes("background", cell_channel=kind)
            assert prepare(settings, cell=light).cell_is_stain == (not medium)


@pytest.mark.parametrize(
    ("setting", "key"), [("ball_radius", "signal"), ("flat_field_sigma", "cell")]
)
def test_a_finer_background_takes_a_wide_glow_away_and_a_coarser_one_leaves_it(setting, key):
    def measure_rise(cell_widths):
        options = {setting: cell_widths, "cell_channel": "transmitted"}
        glow = 60 * np.exp(-((Y - 65) ** 2 + (X - 90) ** 2) / (2 * 25**2))
        field = prepare(SETTINGS.with_changes("background", **options), **{key: glow})
        plane = field.corrected.planes[key]
        return plane[60:70, 85:95].mean() - plane[:10, :10].mean()

    assert measure_rise(10) > 2 * abs(measure_rise(0.5))


def test_a_higher_contrast_outlines_only_the_core_of_a_nucleus():
    field = prepare(nucleus=ndimage.gaussian_filter(900.0 * (NUCLEI > 0), 3))
    wide, core = (
        steps.outline_nuclei(
            field, SETTINGS.with_changes("segmentation", nucleus_contrast=contrast)
        )
        for contrast in (30, 150)
    )
    assert wide.max() == core.max() == 6
    assert np.count_nonzero(wide) > 2 * np.count_nonzero(core)


@pytest.mark.parametrize(("reach", "expected"), [(0.5, (0, -9)), (0.1, (0, 0))])
def test_a_shift_is_sought_only_as_far_as_allowed(reach, expected):
    settings = SETTINGS.with_changes("alignment", max_shift=reach)
    light = {"signal": 300 * (NUCLEI > 0), "marker": np.roll(300 * (NUCLEI > 0), 9, axis=1)}
    fields = [FieldImages({key: shoot(one, n) for key, one in light.items()}) for n in range(4)]
    evidence = [steps.measure_marker_alignment(field, settings, 30) for field in fields]
    assert steps.pool_alignment(evidence, settings)[0].get("marker") == expected
