from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from napari_plast.imaging import steps
from napari_plast.imaging.background import roll_ball
from napari_plast.imaging.cells import Region
from napari_plast.imaging.filters import measure_depth, move
from napari_plast.imaging.outlines import Outlines, Shifts
from napari_plast.model import FieldImages
from napari_plast.settings import Settings
from napari_plast.simulation.field import FieldDesign, Offsets, simulate_field
from napari_plast.simulation.optics import render_fluorescence
from napari_plast.simulation.patterns import COMPARTMENTS

DEFAULTS = Settings()


def test_the_rolling_ball_follows_shading_and_spares_cells():
    y, x = np.mgrid[:200, :300]
    shading, cell = 32768 + x - 0.004 * (y - 100) ** 2, 80.0 * (np.hypot(y - 90, x - 140) < 15)
    image = (shading + cell + np.random.default_rng(0).normal(0, 5, x.shape)).astype(np.float32)
    background = roll_ball(image, 50)
    error = np.abs(background.level - shading)
    assert error[cell > 0].max() < 1
    assert np.median(error) < 1.5
    assert error[16:-16, 16:-16].max() < 1.5 * background.noise
    assert background.noise == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("pattern", COMPARTMENTS)
@pytest.mark.parametrize("offsets", [Offsets(), Offsets((4, -6), (-3, 2))])
def test_offsets_are_recovered_whatever_the_pattern(pattern, offsets):
    design = FieldDesign(shape=(256, 256), cells=12, offsets=offsets)
    fields = (simulate_field(pattern, seed, design).images for seed in range(2))
    shifts, _ = steps.pool_alignment(
        [steps.measure_alignment(f, DEFAULTS, 30) for f in fields], DEFAULTS
    )
    assert np.abs(np.add([shifts.cell, shifts.nucleus], [offsets.cell, offsets.nucleus])).max() <= 1


def test_in_the_signal_alone_haze_is_out_of_focus_and_a_diffuse_protein_is_not():
    y, x = np.mgrid[:240, :240]
    centres = 30 + 60 * np.argwhere(np.ones((4, 4)))
    away = np.hypot(y - centres[:, :1, None], x - centres[:, 1:, None])
    rims, discs, vacuoles = 4.0 * (abs(away - 14) < 1.5), 1.0 * (away < 15), 3.0 * (away < 6)
    # Cell 1 lies in another plane. Cell 2 has a diffuse protein, 3 a diffuse marker, and 4 both.
    rims[[1, 3]], vacuoles[[2, 3]] = 0, 0.3 * discs[[2, 3]]
    blurs, rng = [6] + [1] * 15, np.random.default_rng(0)
    signal, marker = (
        rng.poisson(100 + 300 * sum(map(ndimage.gaussian_filter, own, blurs))).astype(np.float32)
        for own in (rims + discs, vacuoles)
    )
    confidence = dict(enumerate([0.8] * 3 + [0.97] * 13, 1))
    bodies = ((away.argmin(axis=0) + 1) * (away.min(axis=0) < 16)).astype(np.int32)

    def find_blurred(marker):
        images = FieldImages.of(signal).with_planes(marker=marker)
        prepared = steps.prepare_field(images, DEFAULTS, 30, Shifts())
        table = steps.find_cells(prepared, Outlines(bodies, confidence=confidence), DEFAULTS).table
        return list(table.cell[table.reason == "out of focus"])

    assert find_blurred(marker) == [1]
    assert find_blurred(None) == []
    confidence[4] = 0.8
    assert find_blurred(marker) == [1, 4]


def test_weak_evidence_moves_nothing_and_says_so():
    images = simulate_field({}, 0, FieldDesign(offsets=Offsets((4, 4), (4, 4)))).images
    shifts, unsure = steps.pool_alignment([steps.measure_alignment(images, DEFAULTS, 30)], DEFAULTS)
    assert shifts == Shifts()
    assert "cell" in unsure


@pytest.mark.parametrize("has_nucleus", [True, False])
def test_buds_join_their_mothers(has_nucleus):
    field = simulate_field("ER", 3, FieldDesign(cells=50))
    images = replace(field.images, mask=field.bodies)
    images = images if has_nucleus else images.with_planes(nucleus=None)
    prepared = steps.prepare_field(images, DEFAULTS, 30, Shifts())
    outlines = steps.outline_field(prepared, DEFAULTS)
    right = outlines.links.items() & field.links.items()
    assert len(right) >= 0.9 * len(outlines.links) >= 0.55 * len(field.links)
    cells = steps.find_cells(prepared, outlines, DEFAULTS)
    assert set(cells.table.cell[cells.table.bud_share > 0]) == set(outlines.links.values())
    assert np.array_equal(cells.regions > 0, cells.labels > 0)
    assert (cells.regions == Region.NUCLEUS).any() == has_nucleus


@pytest.mark.parametrize(
    ("state", "reason"), [("dead", "dead"), ("saturated", "saturated"), ("blurred", "out of focus")]
)
def test_bad_cells_are_dropped_with_their_reason(state, reason):
    field = simulate_field("nucleus", 0, FieldDesign(cells=40, **{state: 0.12}))
    prepared = steps.prepare_field(field.images, DEFAULTS, 30, Shifts())
    table = steps.find_cells(
        prepared, Outlines(field.bodies, field.nuclei, field.links), DEFAULTS
    ).table
    planted = {cell.cell for cell in field.cells if cell.state == state} - set(
        table.cell[table.reason == "at the edge"]
    )
    assert set(table.cell[table.reason == reason]) == planted != set()


def test_an_imported_mask_gets_the_same_quality_control():
    mask = np.zeros((120, 200), np.int32)
    mask[:25, 10:35], mask[3:28, 50:75], mask[60:85, 10:35], mask[60:85, 60:85] = 2, 7, 40, 100_000
    mask[100, 100], mask[110, 150] = 40, 9
    images = replace(
        simulate_field("ER", 0, FieldDesign(shape=mask.shape, cells=0)).images,
        mask=mask,
    ).with_planes(nucleus=None)
    prepared = steps.prepare_field(images, DEFAULTS, 30, Shifts(cell=(0, 0)))
    prepared = replace(prepared, shifts=Shifts(nucleus=(4, 0)))
    table = steps.find_cells(prepared, steps.outline_field(prepared, DEFAULTS), DEFAULTS).table
    reasons = {2: "at the edge", 7: "at the edge", 9: "too small", 40: "in pieces", 100_000: ""}
    assert dict(zip(table.cell, table.reason, strict=True)) == reasons


def judge(field, settings=DEFAULTS, mask=None, **channels):
    images = replace(field.images, mask=mask).with_planes(**channels)
    prepared = steps.prepare_field(images, settings, 30, Shifts())
    outlines = Outlines(field.bodies, field.nuclei, field.links)
    table = steps.find_cells(prepared, outlines, settings).table
    return dict(zip(table.cell.tolist(), table.reason.tolist(), strict=True))


def test_a_bright_cell_is_dead_only_if_another_channel_agrees():
    field = simulate_field("cytoplasm", 1, FieldDesign(shape=(300, 300), cells=20, dead=0))
    chosen = [cell for cell, reason in judge(field).items() if not reason][:3]
    bright = np.isin(field.bodies, chosen)
    signal = field.images.signal * np.where(bright, np.float32(6), 1)
    for nucleus in (None, field.images.nucleus):
        assert "dead" not in judge(field, signal=signal, nucleus=nucleus).values()
    leaked = np.where(
        bright, np.median(field.images.nucleus[field.bodies > 0]), field.images.nucleus
    )
    reasons = judge(field, signal=signal, nucleus=leaked)
    assert [cell for cell, reason in reasons.items() if reason == "dead"] == chosen


@pytest.mark.parametrize(
    ("changes", "is_mask", "reason"),
    [
        ({}, False, "irregular shape"),
        ({}, True, ""),
        ({"segmentation": {"organism": "animal"}}, False, ""),
        ({"quality": {"min_solidity": 0.7}}, True, "irregular shape"),
    ],
)
def test_shape_rules_are_for_budding_yeast_unless_the_user_sets_them(changes, is_mask, reason):
    field = simulate_field("ER", 0, FieldDesign(shape=(100, 100), cells=0))
    field.bodies[20:80, 45:55] = field.bodies[45:55, 20:80] = 1
    mask = field.bodies if is_mask else None
    assert judge(field, Settings.model_validate(changes), mask=mask, nucleus=None) == {1: reason}


def test_shape_rules_spare_a_cell_that_the_user_drew():
    field = simulate_field("ER", 0, FieldDesign(shape=(100, 200), cells=0))
    for id_, left in ((1, 0), (2, 100)):
        field.bodies[20:80, left + 45 : left + 55] = id_
        field.bodies[45:55, left + 20 : left + 80] = id_
    prepared = steps.prepare_field(field.images.with_planes(nucleus=None), DEFAULTS, 30, Shifts())
    cells = steps.find_cells(prepared, Outlines(field.bodies, confidence={1: 0.9}), DEFAULTS)
    assert list(cells.table.reason) == ["irregular shape", ""]


@pytest.mark.parametrize("radius", [50, 150])
def test_the_light_of_crowded_cells_is_not_taken_for_background(radius):
    field = simulate_field("cytoplasm", 1, FieldDesign(shape=(256, 256), cells=52))
    inside = field.bodies > 0
    light = render_fluorescence(np.float32(300) * inside * (1 + 5 * (field.nuclei > 0)), 1.2, 0.2)
    image = (light + np.random.default_rng(0).normal(200, 10, light.shape)).astype(np.float32)
    found = roll_ball(image, radius).subtract_from(image)
    assert inside.mean() > 0.45
    assert found[inside].mean() == pytest.approx(light[inside].mean(), rel=0.05)


def test_distances_are_exact_and_so_the_same_in_every_run():
    y, x = np.ogrid[:35, :37]
    disc = np.hypot(y - 17, x - 18) < 15.3
    exact = ndimage.distance_transform_edt(disc).astype(np.float32)
    assert all(np.array_equal(found, exact) for found in [measure_depth(disc) for _ in range(50)])


@pytest.mark.parametrize(("height", "x", "count"), [(0.42, 62, 2), (0.8, 62, 3), (0.42, 70, 3)])
def test_a_dim_second_nucleus_is_dropped_unless_it_reaches_out_of_its_body(height, x, count):
    rows, columns = np.mgrid[:100, :160]

    def disc(at, radius):
        return np.hypot(rows - 50, columns - at) < radius

    # The other cell's only nucleus is as dim, and stays.
    dna = 1000 * (disc(38, 5) + height * disc(x, 5) + 0.42 * disc(125, 5))
    dna = np.random.default_rng(0).normal(200 + dna, 3).astype(np.float32)
    images = FieldImages.of(dna, None, dna, (disc(50, 22) + 2 * disc(125, 15)).astype(np.int32))
    outlines = steps.outline_field(steps.prepare_field(images, DEFAULTS, 30, Shifts()), DEFAULTS)
    assert len(np.unique(outlines.nuclei)) - 1 == count
    assert outlines.nuclei[50, [38, 125]].all()


def test_buds_are_linked_alike_when_the_cell_and_nucleus_channels_are_shifted():
    field = simulate_field("ER", 3, FieldDesign(shape=(256, 256), cells=14))
    images, shifts = replace(field.images, mask=field.bodies), Shifts((8, -9), (-3, 2))
    displaced = replace(images, mask=move(field.bodies, (-8, 9))).with_planes(
        cell=np.roll(images.cell, (-8, 9), (0, 1)), nucleus=np.roll(images.nucleus, (3, -2), (0, 1))
    )
    in_place, shifted = (
        steps.outline_field(steps.prepare_field(one, DEFAULTS, 30, own), DEFAULTS).links
        for one, own in ((images, Shifts()), (displaced, shifts))
    )
    assert shifted == in_place != {}
