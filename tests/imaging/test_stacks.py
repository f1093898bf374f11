from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from napari_plast import Project
from napari_plast.features.natural import measure_natural
from napari_plast.imaging import steps
from napari_plast.imaging.outlines import Shifts
from napari_plast.io.images.read import read_field, read_image
from napari_plast.io.images.stack import Stack
from napari_plast.model import Channel, Field, Role, Source
from napari_plast.settings import ReadSettings, Settings

Y, X = np.mgrid[:160, :160]
CENTRES = [(y, x) for y in (32, 80, 128) for x in (32, 80, 128)]
AWAY = np.array([np.hypot(Y - y, X - x) for y, x in CENTRES])
CELLS = ((AWAY < 15) * np.arange(1, 10)[:, None, None]).sum(axis=0).astype(np.uint16)


def photograph(radius, depths, photons=200, bleaching=0.0, seed=0):
    """Seven planes of discs, each of which is sharp in its own plane, counted from 1."""
    rng, planes = np.random.default_rng(seed), []
    for number in range(1, 8):
        light = sum(
            ndimage.gaussian_filter(1.0 * (away < radius), np.hypot(0.8, number - depth))
            for away, depth in zip(AWAY, depths, strict=True)
        )
        planes.append(rng.poisson((photons * light + 100) * (1 - bleaching) ** number) + 100)
    return np.array(planes, np.uint16)


def write(folder, **stacks):
    folder.mkdir(exist_ok=True)
    for name, pixels in stacks.items():
        axes = "ZYX"[-pixels.ndim :]
        tifffile.imwrite(folder / f"ABC1_{name}.tif", pixels, imagej=True, metadata={"axes": axes})
    channels = (Channel(Role(name), Source(folder / f"ABC1_{name}.tif")) for name in stacks)
    return Field("a", "ABC1", tuple(channels))


def measure(field, z="focus", diameter=30):
    settings = Settings(read=ReadSettings(z=z))
    prepared = steps.prepare_field(read_field(field, settings.read), settings, diameter, Shifts())
    outlines = steps.outline_field(prepared, settings)
    prepared = steps.refine_field(prepared, outlines, settings)
    return prepared, steps.find_cells(prepared, outlines, settings)


def add_speck(stack):
    stack[0, 54:60, 54:60] = 30_000


def add_cosmic_ray(stack):
    stack[6, 80, 75:85] = 60_000


def add_drift(stack):
    for number, plane in enumerate(stack):
        plane[: 7 - number] = 0


@pytest.mark.parametrize("spoil", [add_speck, add_cosmic_ray, add_drift])
def test_nothing_but_the_cells_chooses_the_plane(tmp_path, spoil):
    spoil(signal := photograph(15, [4] * 9))
    field = write(tmp_path, signal=signal, mask=CELLS)
    assert read_field(field, ReadSettings()).depths == {"signal": (4,)}
    assert list(measure(field)[1].table.plane) == [4] * 9


def test_a_dim_stack_that_bleaches_is_not_taken_at_its_brightest(tmp_path):
    signal = photograph(15, [5] * 9, photons=60, bleaching=0.15)
    planes = measure(write(tmp_path, signal=signal, mask=CELLS))[1].table.plane
    assert list(planes) == [5] * 9


def test_each_cell_is_measured_at_its_own_depth_in_every_channel(tmp_path):
    depths = [2, 2, 2, 2, 6, 4, 2, 6, 2]
    stacks = {"signal": photograph(6, depths), "nucleus": photograph(6, depths, 900, seed=1)}
    marker = photograph(10, [7] * 9, seed=2)
    prepared, cells = measure(write(tmp_path, **stacks, marker=marker, mask=CELLS))
    assert list(cells.table.plane) == depths
    assert prepared.raw.depths == dict.fromkeys([*stacks, "marker"], (2, 6, 4))
    for key, stack in (*stacks.items(), ("marker", marker)):
        for cell, depth in enumerate(depths, 1):
            own = cell == CELLS
            assert prepared.raw.planes[key][own] == pytest.approx(stack[depth - 1][own], abs=3)
    nuclear_areas = np.bincount(cells.labels[cells.regions == 1])[1:]
    assert np.ptp(nuclear_areas) < 0.1 * nuclear_areas.mean()


def test_a_cell_that_fill_cuts_in_its_own_plane_is_at_the_edge(tmp_path):
    signal = photograph(6, [6] * 3 + [2] * 6)
    signal[5, :24] = 0
    table = measure(write(tmp_path, signal=signal, mask=CELLS))[1].table
    assert list(table.plane) == [6] * 3 + [2] * 6
    assert list(table.reason) == ["at the edge"] * 3 + [""] * 6


def test_stored_nuclei_do_not_follow_the_settings_of_quality_control(tmp_path):
    depths, cut = [2, 2, 2, 2, 2, 2, 6, 6, 6], np.s_[..., :140, :]
    stacks = {"signal": photograph(6, depths), "nucleus": photograph(6, depths, 900, seed=1)}
    field = write(tmp_path, **{key: one[cut] for key, one in stacks.items()}, mask=CELLS[cut])
    prepared = steps.prepare_field(read_field(field, ReadSettings()), Settings(), 30, Shifts())
    settings = (Settings().with_changes("quality", drop_edge=drops) for drops in (True, False))
    assert np.array_equal(*(steps.outline_field(prepared, one).nuclei for one in settings))


def test_a_strain_with_no_signal_is_measured_where_its_nuclei_are_sharp(tmp_path):
    blank, nucleus = photograph(15, [1] * 9, photons=0), photograph(6, [6] * 9, seed=1)
    field = write(tmp_path, signal=blank, nucleus=nucleus, mask=CELLS)
    assert read_field(field, ReadSettings()).depths == {"signal": (6,), "nucleus": (6,)}
    assert list(measure(field)[1].table.plane) == [6] * 9


def test_a_chosen_plane_or_a_projection_is_left_as_it_is(tmp_path):
    signal = photograph(15, [2] * 9)
    field = write(tmp_path, signal=signal, mask=CELLS)
    for z, pixels in {5: signal[4], "max": signal.max(axis=0), "mean": signal.mean(axis=0)}.items():
        prepared, cells = measure(field, z)
        assert np.array_equal(prepared.raw.signal, pixels.astype(np.float32))
        assert np.array_equal(cells.table.plane, [5 if z == 5 else np.nan] * 9, equal_nan=True)


def test_a_mean_projection_does_not_hide_saturation(tmp_path):
    signal = np.minimum(photograph(5, [4] * 9, photons=5000), 4095)
    reasons = measure(write(tmp_path, signal=signal, mask=CELLS), "mean")[1].table.reason
    assert list(reasons) == ["saturated"] * 9


def test_thin_structures_that_saturate_are_recognised_at_every_depth(tmp_path):
    rng, depths = np.random.default_rng(0), [2] * 6 + [6] * 3
    rings = [abs(away - 12) < 1 for away in AWAY]
    planes = [
        sum(
            ndimage.gaussian_filter(1.0 * ring, np.hypot(0.5, z - at))
            for ring, at in zip(rings, depths, strict=True)
        )
        for z in range(1, 8)
    ]
    medium = np.linspace(130, 100, 7)[:, None, None]
    signal = np.minimum(rng.poisson(6000 * np.array(planes) + medium), 4095).astype(np.uint16)
    table = measure(write(tmp_path, signal=signal, mask=CELLS))[1].table
    assert list(table.plane) == depths
    assert set(table.reason) == {"saturated"}


@pytest.mark.parametrize("way", [1, -1])
def test_brightfield_is_outlined_on_the_side_of_the_focus_where_cells_are_bright(tmp_path, way):
    # Light that has passed a clear cell, at planes on both sides of the focus.
    phase = np.sqrt(np.maximum(15**2 - AWAY**2, 0)).sum(axis=0) / 8
    spectrum = np.fft.fft2(np.exp(1j * phase))
    squares = np.add.outer(*[np.fft.fftfreq(160) ** 2] * 2)
    waves = [np.fft.ifft2(spectrum * np.exp(-40j * z * squares)) for z in range(-3, 4)][::way]
    light = ndimage.gaussian_filter(np.abs(waves) ** 2, (0, 1, 1))
    stack = np.random.default_rng(0).poisson(5000 * light).astype(np.uint16)
    field = write(tmp_path, signal=photograph(15, [4] * 9), cell=stack)
    planes = read_field(field, ReadSettings()).depths["cell"]
    assert 4 in planes
    assert len(planes) > 1
    assert all(light[n - 1][CELLS > 0].mean() > 0.99 for n in planes)
    mean = stack[np.subtract(planes, 1)].mean(axis=0)
    assert read_image(field.cell.path, ReadSettings()) == pytest.approx(mean)


def test_no_plane_is_read_twice(tmp_path, monkeypatch):
    taken, take = [], Stack.take
    monkeypatch.setattr(
        Stack, "take", lambda stack, at: taken.append(at.get("Z")) or take(stack, at)
    )
    measure(write(tmp_path, signal=photograph(6, [2] * 5 + [6] * 4), mask=CELLS))
    assert [z for z in taken if z is not None] == list(range(7))


def test_a_project_tells_which_planes_it_took(tmp_path):
    depths = [2] * 5 + [6] * 4
    write(tmp_path / "images", signal=photograph(6, depths), mask=CELLS)
    given = {"input": {"channels": {"signal": "signal"}}}
    settings = Settings.model_validate(given)
    project = Project.run(tmp_path / "images", tmp_path / "project", settings, workers=1)
    assert list(project.cells()["plane"]) == depths
    assert list(project.fields()["planes"]) == ["signal 2, 6"]
    assert "planes 2 to 6" in " ".join(project.summary())


def test_a_cell_that_is_drawn_by_hand_is_measured_at_its_own_depth(tmp_path):
    depths = [2] * 8 + [6]
    write(tmp_path / "images", signal=photograph(6, depths), mask=CELLS % 9)
    given = {"input": {"channels": {"signal": "signal"}}}
    project = Project.run(tmp_path / "images", tmp_path / "project", given, workers=1)
    before, view = project.cells(), project.view_field("ABC1")
    drawn = project.save_outlines(view, replace(view.outlines, bodies=CELLS.astype(np.int32)))
    project.remeasure("ABC1")
    assert list(project.cells()["plane"]) == list(drawn.cells.table.plane) == depths
    assert project.cells()["peak"][8] == pytest.approx(before["peak"].mean(), rel=0.03)
    undone = project.save_outlines(drawn, None)
    assert np.array_equal(undone.prepared.corrected.signal, view.prepared.corrected.signal)


def test_a_border_changes_neither_the_planes_nor_the_ratios_of_real_cells(real_data, tmp_path):
    names = {"signal": "GFP", "nucleus": "RFP", "cell": "trans"}
    folder, ratios = real_data / "brightfield-stacks", []
    stacks = {key: tifffile.imread(folder / f"{name}_example.tif") for key, name in names.items()}
    for width in (0, 2, 8, 20):
        for stack in stacks.values():
            stack[..., :width, :] = stack[..., :width] = 0
        prepared, cells = measure(write(tmp_path, **stacks), diameter=70)
        assert list(cells.table.plane[cells.table.reason == ""]) == [2, 5, 1]
        ratios.append(measure_natural(prepared, cells)[:, 0])
    assert np.array(ratios) / ratios[0] == pytest.approx(1, abs=0.03)


def test_a_shifted_channel_is_taken_at_each_cells_own_depth(tmp_path):
    depths = [2, 2, 2, 2, 6, 2, 2, 2, 2]
    marker = photograph(15, depths, seed=1)
    displaced = np.roll(marker, (-9, 7), (1, 2))
    field = write(tmp_path, signal=photograph(6, depths), marker=displaced, mask=CELLS)
    settings, shifts = Settings(), Shifts(markers=(("marker", (9, -7)),))
    prepared = steps.prepare_field(read_field(field, settings.read), settings, 30, shifts)
    prepared = steps.refine_field(prepared, steps.outline_field(prepared, settings), settings)
    aligned = np.roll(prepared.raw.planes["marker"], (9, -7), (0, 1))
    assert aligned[CELLS == 5] == pytest.approx(marker[5][CELLS == 5], abs=3)
