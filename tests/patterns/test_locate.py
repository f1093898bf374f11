"""The fields here come from the screen simulator, which the networks were not trained on."""

from functools import cache

import cv2
import numpy as np
import pytest

from napari_plast import PlastError, locate
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.io.images.planes import fill_gaps
from napari_plast.patterns import outlining
from napari_plast.patterns.calling import call_sample, tabulate_cells, weigh_evidence
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.patterns.finding import Size, find_size
from napari_plast.patterns.outlining import outline_signal
from napari_plast.patterns.reading import read_patterns
from napari_plast.simulation.design import FieldDesign
from napari_plast.simulation.field import simulate_field

DESIGN = FieldDesign(shape=(230, 240), cells=12, autofluorescence=30)


@cache
def simulate(compartment):
    return simulate_field(compartment, 3, DESIGN)


@pytest.mark.parametrize("compartment", ["nucleus", "mitochondrion", "cell periphery", "ER"])
def test_a_compartment_is_called_from_the_signal_alone(compartment):
    location = locate(simulate(compartment).images.signal)
    assert (location.call, location.reason) == (compartment, "")
    assert location.compartments["confidence"].sum() == pytest.approx(1)
    assert location.compartments["share"].sum() == pytest.approx(1)
    assert location.compartments["compartment"][1] == location.second
    assert 9 <= len(location.cells) <= 20


@pytest.mark.parametrize("zoom", [0.7, 1, 2.5])
def test_the_size_of_the_cells_is_found(zoom):
    location = locate(cv2.resize(simulate("ER").images.signal, None, fx=zoom, fy=zoom))
    assert location.cells["diameter"][0] == pytest.approx(30 * zoom, rel=0.2)
    assert location.compartment == "ER"


def test_gain_and_offset_change_nothing():
    signal = simulate("mitochondrion").images.signal
    plain, scaled = locate(signal), locate(signal * 1e-4 - 3)
    assert scaled.confidence == pytest.approx(plain.confidence, abs=0.01)
    assert scaled.signal_to_noise == pytest.approx(plain.signal_to_noise, rel=0.02)


@pytest.mark.parametrize(
    "image",
    [
        np.random.default_rng(0).poisson(50, (300, 300)),
        np.zeros((100, 100)),
        np.arange(6).reshape(2, 3),
        np.random.default_rng(0).random((3, 900)),
    ],
)
def test_an_image_of_nothing_gets_no_call(image):
    location = locate(image)
    assert (location.call, location.reason) == ("", "no cells found")


def test_gaps_are_filled_as_in_a_file_and_are_no_cell_among_labels():
    signal = simulate("nucleus").images.signal.copy()
    signal[::3, ::3] = np.nan
    labels = np.zeros(signal.shape, int)
    labels[50:80, 50:80], labels[80:110, 50:80] = 2, 4
    found = locate(signal, outlines=np.where(labels, labels, np.nan))
    assert found.cells.equals(locate(fill_gaps(signal, "", []), outlines=labels).cells)


def test_transmitted_light_gets_no_call():
    assert locate(simulate("nucleus").images.cell).call == ""


def test_an_untagged_strain_gets_no_call():
    location = locate(simulate_field({}, 3, DESIGN).images.signal)
    assert location.call == ""
    assert "faint" in location.reason


def test_one_cell_gets_a_likeliest_compartment_but_no_call():
    field = simulate_field("cell periphery", 1, FieldDesign(shape=(80, 80), cells=1))
    location = locate(field.images.signal)
    assert (location.compartment, location.call) == ("cell periphery", "")
    assert location.reason == "too few cells"


def test_outlines_decide_which_cells_are_read():
    field = simulate("nucleus")
    mothers = np.argsort(np.bincount(field.bodies.ravel()))[::-1][1:6]
    outlines = np.where(np.isin(field.bodies, mothers), field.bodies, 0)
    location = locate(field.images.signal, outlines=outlines, nucleus=field.images.nucleus)
    assert sorted(location.cells["cell"]) == sorted(mothers)
    assert location.call == "nucleus"
    assert len(locate(field.images.signal, outlines=outlines > 0).cells) >= 3
    assert locate(field.images.signal, outlines=outlines * 0).reason == "no cells found"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"signal": np.zeros((3, 50, 50))}, "one plane"),
        ({"signal": "image.tif"}, "one plane"),
        ({"signal": np.full((50, 50), np.nan)}, "only NaN"),
        ({"signal": np.zeros((50, 50)), "outlines": np.zeros((40, 50))}, "one field and size"),
        ({"signal": np.zeros((50, 50)), "diameter": 4.5}, "in pixels"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(PlastError, match=message):
        locate(**arguments)


def test_the_embedding_follows_the_pattern_and_not_noise_or_rotation():
    def embed(signal):
        cells = locate(signal, diameter=30).cells
        mean = read_patterns(signal, cells[["x", "y"]].to_numpy(), 30).embedding.mean(0)
        return mean / np.linalg.norm(mean)

    bright = embed(simulate("cytoplasm").images.signal)
    faint = simulate_field("cytoplasm", 3, DESIGN, expression=60).images.signal
    assert 1 - bright @ embed(np.ascontiguousarray(np.rot90(faint))) < 0.25
    assert 1 - bright @ embed(simulate("mitochondrion").images.signal) > 0.7


def test_the_pixel_size_settles_what_the_pixels_leave_open():
    # Bare discs of 14 px are small cells, or the nuclei of cells of 35 px.
    discs = np.zeros((260, 260), np.float32)
    for x, y in (
        np.random.default_rng(0).integers(-12, 12, (16, 2)) + 40 + 60 * np.argwhere(np.ones((4, 4)))
    ):
        cv2.circle(discs, (int(x), int(y)), 7, 100, -1)
    discs = (
        np.random.default_rng(0).poisson(cv2.GaussianBlur(discs, (0, 0), 1) + 9).astype(np.float32)
    )
    assert (
        find_size(discs, pixel_size=0.14).diameter
        > 1.7 * find_size(discs, pixel_size=0.35).diameter
    )


def test_a_wrong_pixel_size_is_overruled_by_clear_cells():
    assert find_size(simulate("ER").images.signal, pixel_size=0.04).diameter == pytest.approx(
        30, rel=0.2
    )


def test_the_signal_gives_true_outlines():
    field = simulate("cytoplasm")
    found = outline_signal(field.images.signal)
    drawn, true = found.bodies > 0, field.bodies > 0
    assert (drawn & true).sum() / (drawn | true).sum() > 0.8
    assert found.links
    assert not found.is_foreign


def outline_as(monkeypatch, signal, bodies):
    """Outline a field in which the networks see these bodies, and are sure that they are yeast."""
    found = Segmentation(bodies.astype(np.int32), dict.fromkeys(np.unique(bodies)[1:].tolist(), 1))
    monkeypatch.setattr(outlining, "find_size", lambda *_: Size(30, True, 0))
    monkeypatch.setattr(outlining, "segment_with_signal", lambda *_: found)
    return outline_signal(signal.astype(np.float32))


def test_cells_darker_than_their_ground_are_not_fluorescent(monkeypatch):
    field = simulate("cytoplasm")
    assert outline_as(monkeypatch, -field.images.signal, field.bodies).is_foreign
    assert not outline_as(monkeypatch, field.images.signal, field.bodies).is_foreign


def test_outlines_follow_the_light(monkeypatch):
    signal, bodies = np.zeros((2, 200, 200))
    signal[48:52, 48:52] = signal[48:52, 148:152] = 100
    bodies[135:165, 85:115] = 1
    found = outline_as(monkeypatch, signal, bodies).bodies
    assert found[150, 100] == 0
    assert 0 != found[50, 50] != found[50, 150] != 0
    assert (found > 0).sum() == pytest.approx(2 * np.pi * 15**2, rel=0.1)


@pytest.mark.parametrize(("first", "call"), [("actin", "punctate"), ("ER", "ER")])
def test_a_kind_of_spot_needs_more_confidence(first, call):
    cells = np.full((20, len(COMPARTMENTS) + 1), 0.001)
    cells[:, [COMPARTMENTS.index(first), COMPARTMENTS.index("Golgi")]] = 0.62, 0.37
    location = call_sample(tabulate_cells({"peak": 50, "noise": 1}, cells))
    assert 0.7 < location.confidence < 0.8
    assert location.call == call


def test_a_field_out_of_focus_gets_no_call():
    signal = simulate("mitochondrion").images.signal
    blurred = np.random.default_rng(0).normal(cv2.GaussianBlur(signal, (0, 0), 3), 4)
    assert locate(blurred).reason == "out of focus"


def test_a_picture_in_which_every_cell_is_saturated_gets_a_guess():
    signal = simulate("cell periphery").images.signal
    location = locate(np.minimum(signal, np.quantile(signal, 0.9)))
    assert (location.compartment, location.call) == ("cell periphery", "")
    assert "saturate" in location.reason


def test_a_pattern_that_shows_in_few_cells_is_not_outvoted():
    blank, necked = np.full((2, len(COMPARTMENTS) + 1), 0.001)
    blank[[0, COMPARTMENTS.index("bud neck")]] = 0.7, 0.28
    necked[COMPARTMENTS.index("bud neck")] = 0.98
    for cells, answer in (([blank] * 7 + [necked] * 3, "bud neck"), ([blank] * 10, "cytoplasm")):
        assert COMPARTMENTS[weigh_evidence(np.array(cells)).argmax()] == answer


def test_only_punctate_is_called_where_only_that_is_sure():
    cells = np.full((20, len(COMPARTMENTS) + 1), 0.001)
    cells[:, [COMPARTMENTS.index("Golgi"), COMPARTMENTS.index("endosome")]] = 0.5, 0.48
    location = call_sample(tabulate_cells({"peak": 50, "noise": 1}, cells))
    assert (location.compartment, location.second) == ("Golgi", "endosome")
    assert location.call == "punctate"


def test_two_compartments_are_called_where_only_that_is_sure():
    cells = np.full((20, len(COMPARTMENTS) + 1), 0.001)
    cells[:, [COMPARTMENTS.index("nucleus"), COMPARTMENTS.index("nucleolus")]] = 0.55, 0.43
    location = call_sample(tabulate_cells({"peak": 50, "noise": 1}, cells))
    assert location.call == "nucleus or nucleolus"


def test_cells_unlike_any_that_were_learnt_get_a_guess_but_no_call():
    cells = np.full((20, len(COMPARTMENTS) + 1), 0.001)
    cells[:, [COMPARTMENTS.index("ER"), -1]] = 0.6, 0.38
    location = call_sample(tabulate_cells({"peak": 50, "noise": 1}, cells))
    assert (location.compartment, location.call) == ("ER", "")
    assert "unlike" in location.reason


def test_one_cell_that_fills_the_image_is_read_as_one():
    field = simulate_field("cell periphery", 1, FieldDesign(shape=(80, 80), cells=1))
    rows, columns = np.nonzero(field.bodies == np.bincount(field.bodies.ravel())[1:].argmax() + 1)
    tight = field.images.signal[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    location = locate(cv2.resize(tight, None, fx=4, fy=4))
    assert list(location.cells["compartment"]) == ["cell periphery"]
