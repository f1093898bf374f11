from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from napari_plast.errors import PlastError
from napari_plast.simulation.design import Acquisition
from napari_plast.simulation.field import FieldDesign, Offsets, simulate_field
from napari_plast.simulation.patterns import COMPARTMENTS

EVEN = Acquisition(shading=0)
SMALL = FieldDesign(shape=(160, 180), cells=8, acquisition=EVEN)
EMPTY_LEVEL = EVEN.dark_level + EVEN.background


def find_light(field):
    return field.images.signal - EMPTY_LEVEL


def test_the_seed_decides_the_images_and_the_pattern_only_the_signal():
    first, again = (simulate_field("ER", 1, SMALL).images for _ in range(2))
    golgi = simulate_field("Golgi", 1, SMALL).images
    assert np.array_equal(first.signal, again.signal)
    assert not np.array_equal(first.signal, simulate_field("ER", 2, SMALL).images.signal)
    assert not np.array_equal(first.signal, golgi.signal)
    assert np.array_equal(first.cell, golgi.cell)
    assert np.array_equal(first.nucleus, golgi.nucleus)


@given(
    pattern=st.sampled_from(COMPARTMENTS),
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(60, 90), st.integers(60, 90)),
    cells=st.integers(0, 12),
    diameter=st.floats(8, 40),
)
def test_any_small_field_has_whole_counts_and_a_truth_that_fits_its_outlines(
    pattern, seed, shape, cells, diameter
):
    faults = {"dead": 0.1, "saturated": 0.1, "blurred": 0.1}
    design = FieldDesign(shape=shape, cells=cells, diameter=diameter, **faults)
    field = simulate_field(pattern, seed, design)
    for image in (field.images.signal, field.images.cell, field.images.nucleus):
        assert (image.shape, image.dtype) == (shape, np.float32)
        assert np.array_equal(image, image.astype(np.uint16))
    assert field.links == {cell.bud: cell.cell for cell in field.cells if cell.bud}
    assert set(np.unique(field.bodies)) == {0, *field.links, *(cell.cell for cell in field.cells)}


@pytest.mark.parametrize("compartment", COMPARTMENTS)
def test_every_compartment_is_in_the_cells_and_about_as_bright_as_asked(compartment):
    field = simulate_field(compartment, 0, SMALL, expression=5000)
    light = find_light(field)
    near_cells = ndimage.binary_dilation(field.bodies > 0, iterations=4)
    assert light[near_cells].sum() > 0.9 * light.sum()
    peaks = ndimage.maximum(light, field.bodies, [cell.cell for cell in field.cells])
    # Crossing tubules add up, and a bud's protein is faint in the mother that is measured here.
    assert 0.2 < np.median(peaks) / 5000 < 2.5


@pytest.mark.parametrize(
    ("compartment", "enriched"), [("nucleus", True), ("nucleolus", True), ("vacuole", False)]
)
def test_only_nuclear_proteins_lie_on_the_nuclei(compartment, enriched):
    field = simulate_field(compartment, 0, SMALL)
    light = find_light(field)
    assert (light[field.nuclei > 0].mean() > 2 * light[field.bodies > 0].mean()) == enriched


def test_a_bud_neck_protein_is_brightest_where_mother_and_bud_meet():
    field = simulate_field("bud neck", 0, SMALL)
    assert field.links
    for bud, mother in field.links.items():
        light = np.where(np.isin(field.bodies, [bud, mother]), find_light(field), 0)
        for body in (bud, mother):
            assert ndimage.distance_transform_edt(field.bodies != body).flat[light.argmax()] < 4


def test_offsets_displace_each_channel_from_the_signal():
    offsets = Offsets(cell=(4, -3), nucleus=(-2, 5))
    field = simulate_field("nucleus", 0, replace(SMALL, cells=1, offsets=offsets), expression=9000)

    def find_centre(image):
        return np.array(ndimage.center_of_mass(image > (image.max() + image.min()) / 2))

    signal = find_centre(field.images.signal)
    assert find_centre(field.images.nucleus) - signal == pytest.approx(offsets.nucleus, abs=0.6)
    assert find_centre(field.nuclei) - signal == pytest.approx(offsets.nucleus, abs=0.8)
    field = simulate_field("cell periphery", 0, replace(SMALL, cells=1, offsets=offsets))
    outline = ndimage.binary_fill_holes(find_light(field) > 0.2 * find_light(field).max())
    moved = np.subtract(ndimage.center_of_mass(field.bodies > 0), ndimage.center_of_mass(outline))
    assert moved == pytest.approx(offsets.cell, abs=0.5)


def test_an_empty_field_has_the_level_and_noise_of_its_camera():
    camera = Acquisition(gain=2, background=100, read_noise=5, dark_level=300, shading=0)
    signal = simulate_field("ER", 0, replace(SMALL, cells=0, acquisition=camera)).images.signal
    assert signal.mean() == pytest.approx(300 + 2 * 100, abs=1)
    assert signal.std() == pytest.approx(2 * np.sqrt(100 + 5**2), rel=0.02)


def test_shading_darkens_the_corners():
    design = replace(SMALL, cells=0, acquisition=Acquisition(shading=0.4, dark_level=0))
    lamp = ndimage.uniform_filter(simulate_field("ER", 0, design).images.cell, 5)
    assert lamp.min() / lamp.max() == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("diameter", [20, 39])
def test_mothers_have_the_diameter_asked_for(diameter):
    field = simulate_field("ER", 0, FieldDesign(shape=(256, 256), cells=12, diameter=diameter))
    areas = np.bincount(field.bodies.ravel())[[cell.cell for cell in field.cells]]
    assert 2 * np.sqrt(np.median(areas) / np.pi) == pytest.approx(diameter, rel=0.1)


def test_an_untagged_strain_shows_only_its_autofluorescence():
    dark = simulate_field({}, 0, SMALL)
    glowing = simulate_field({}, 0, replace(SMALL, autofluorescence=40))
    assert abs(find_light(dark)[dark.bodies > 0].mean()) < 1
    assert 20 < find_light(glowing)[glowing.bodies > 0].mean() < 45


def test_faults_show_in_the_cells_that_the_truth_names():
    design = FieldDesign(shape=(300, 300), dead=0.25, saturated=0.25, blurred=0.25)
    field = simulate_field("spindle pole", 0, design)
    for cell in field.cells:
        core = ndimage.binary_erosion(field.bodies == cell.cell, iterations=4)
        assert (field.images.signal[core].max() == 65535) == (cell.state == "saturated")
        stained = np.quantile(field.images.nucleus[core], 0.25) > 1000
        assert stained == (cell.state == "dead")
    edges = ndimage.gaussian_gradient_magnitude(field.images.cell, 1)
    sharpness = {
        state: np.mean(
            [edges[field.bodies == c.cell].mean() for c in field.cells if c.state == state]
        )
        for state in ("healthy", "blurred")
    }
    assert sharpness["blurred"] < 0.7 * sharpness["healthy"]


@pytest.mark.parametrize("pattern", ["ribosome", {"ER": 0}])
def test_an_impossible_pattern_is_refused_with_the_choices(pattern):
    with pytest.raises(PlastError, match="cytoplasm, nucleus"):
        simulate_field(pattern, 0, SMALL)


@pytest.mark.parametrize(("seed", "expression"), [(-1, 10), (0, -10), (0, np.nan)])
def test_an_impossible_seed_or_expression_is_refused(seed, expression):
    with pytest.raises(PlastError, match="0 or more"):
        simulate_field("ER", seed, SMALL, expression)


def test_optics_may_have_no_blur():
    sharp = replace(SMALL, acquisition=replace(EVEN, blur=0))
    peaks = [simulate_field("peroxisome", 0, one).images.signal.max() for one in (SMALL, sharp)]
    assert peaks[0] < peaks[1]


def test_a_marker_shows_the_organelles_of_its_own_proteins_and_changes_no_other_channel():
    plain = FieldDesign(shape=(128, 128), cells=5)
    marked = FieldDesign(shape=(128, 128), cells=5, marker="peroxisome")

    def correlate(pattern):
        field = simulate_field(pattern, 0, marked)
        (marker,), inside = field.images.markers.values(), field.bodies > 0
        return np.corrcoef(field.images.signal[inside], marker[inside])[0, 1]

    assert correlate("peroxisome") > 0.8 > 0.3 > correlate("Golgi")
    assert np.array_equal(*(simulate_field("ER", 0, one).images.signal for one in (plain, marked)))


def test_the_organelles_of_a_stack_lie_at_several_depths():
    field = simulate_field("peroxisome", 0, FieldDesign(shape=(128, 128), cells=5, planes=9))
    stack = np.array([read() for read in field.images.volumes["signal"].values()])
    brightest = stack.max(axis=0) > np.quantile(stack.max(axis=0), 0.995)
    assert 3 <= len(np.unique(stack.argmax(axis=0)[brightest])) <= 7
