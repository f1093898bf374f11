"""Each step lays the channels on each other. Shifts are so large here that no slip can pass."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage

from napari_plast.imaging import steps
from napari_plast.imaging.outlines import Shifts
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.model import FieldImages
from napari_plast.settings import Settings

SHIFTS = Shifts((24, -36), (-20, 28), (("marker", (12, 32)),))
SETTINGS = Settings()
Y, X = np.indices((150, 240))
CENTRES = [(70, 70), (80, 120), (66, 168)]
AWAY = np.array([np.hypot(Y - y, X - x) for y, x in CENTRES])
CELLS = ((AWAY < 15) * np.c_[1:4][..., None]).sum(axis=0).astype(np.int32)
NUCLEI = (AWAY < 5).any(axis=0)


def displace(image, key, shifts=SHIFTS):
    return np.roll(image, np.negative(shifts.get(key)), (-2, -1))


def shoot(light):
    return np.random.default_rng(0).normal(200 + light, 3).astype(np.float32)


def prepare(mask=CELLS, shifts=SHIFTS, **light):
    """Photograph channels that lie on each other, each displaced by its shift."""
    light = {"signal": 500 * (CELLS > 0), "cell": 500 * (CELLS > 0)} | light
    shots = {key: displace(shoot(one), key, shifts) for key, one in light.items()}
    stacks = {key: one for key, one in shots.items() if one.ndim == 3}
    images = FieldImages(
        shots | {key: stack[0] for key, stack in stacks.items()},
        None if mask is None else displace(mask, "cell", shifts),
        volumes={
            key: {number: partial(np.asarray, plane) for number, plane in enumerate(stack, 1)}
            for key, stack in stacks.items()
        },
    )
    return steps.prepare_field(images, SETTINGS, 30, shifts)


def refine(field):
    return steps.refine_field(field, steps.outline_field(field, SETTINGS), SETTINGS)


def test_channels_and_their_gaps_are_moved_onto_the_signal():
    field = prepare(nucleus=900 * NUCLEI, marker=900 * NUCLEI)
    assert np.array_equal(field.aligned_cell > 250, CELLS > 0)
    assert np.array_equal(field.aligned_nucleus > 450, NUCLEI)
    assert np.array_equal(field.align("marker") > 450, NUCLEI)
    gaps = {
        key: displace(n == CELLS, key) for n, key in enumerate(("cell", "nucleus", "marker"), 1)
    }
    field = replace(field, raw=replace(field.raw, gaps=gaps))
    assert np.array_equal(field.gaps, np.isin(CELLS, (1, 2)))
    assert np.array_equal(field.find_gaps("marker"), (CELLS == 3) | (Y < 12) | (X < 32))


def test_a_segmenter_sees_the_nuclei_on_its_cells_and_they_are_stored_on_their_own(monkeypatch):
    def segment(cell, nucleus, diameter):
        bodies = ndimage.label(cell > 450)[0]
        return Segmentation(bodies, nuclei=bodies * (nucleus > 650))

    segmenter = SimpleNamespace(
        name="own", wants_corrected=False, uses_nucleus=True, segment=segment
    )
    monkeypatch.setattr(steps, "choose_segmenter", lambda *_: segmenter)
    outlines = steps.outline_field(prepare(None, nucleus=900 * NUCLEI), SETTINGS)
    assert np.array_equal(outlines.bodies > 0, displace(CELLS > 0, "cell"))
    assert np.array_equal(outlines.nuclei > 0, displace(NUCLEI, "nucleus"))


def test_a_dim_second_nucleus_is_judged_in_its_own_body():
    bright, dim = (np.hypot(Y - 70, X - x) < 4 for x in (62, 78))
    field = prepare(nucleus=1000 * bright + 400 * dim)
    nuclei = displace((bright + 2 * dim).astype(np.int32), "nucleus")
    kept = steps.keep_true_nuclei(field, nuclei, field.raw.mask)
    assert np.array_equal(kept, displace(bright, "nucleus"))


def focus_through(*parts):
    """Give seven planes of some parts, each of which comes with the plane in which it is sharp."""
    blurred = [
        [ndimage.gaussian_filter(900.0 * part, 1 + abs(plane - z)) for part, z in parts]
        for plane in range(1, 8)
    ]
    return np.sum(blurred, axis=1)


def list_planes(field):
    return [set(field.focus[cell == CELLS].tolist()) for cell in (1, 2, 3)]


def test_each_cell_takes_the_plane_of_its_own_signal():
    signal = focus_through(*zip(AWAY < 6, (2, 2, 6), strict=True))
    assert list_planes(refine(prepare(signal=signal))) == [{2}, {2}, {6}]


def test_dark_cells_take_the_plane_of_their_nuclei_and_not_that_of_debris():
    debris = (Y % 16 < 6) & (X % 16 < 6) & (AWAY.min(axis=0) > 28)
    nucleus = focus_through((NUCLEI, 5), (debris, 2))
    assert list_planes(refine(prepare(signal=0 * nucleus, nucleus=nucleus))) == [{5}] * 3


def test_the_signals_background_is_the_same_wherever_the_outlines_were_drawn():
    haze = ndimage.gaussian_filter(300.0 * (CELLS > 0), 12)
    in_place, shifted = (refine(prepare(shifts=one, signal=haze)) for one in (Shifts(), SHIFTS))
    assert np.array_equal(shifted.corrected.signal, in_place.corrected.signal)


def test_a_shifted_marker_takes_its_background_from_between_crowded_cells():
    # Square cells that tile the field, so dim that only their outlines show the gaps between them.
    inside = (Y % 30 < 26) & (X % 30 < 26)
    cells = ndimage.label(inside)[0]
    shifts = Shifts(markers=(("marker", (7, -11)),))
    field = refine(prepare(cells, shifts, signal=6 * inside, marker=6 * inside))
    levels = [np.median(field.backgrounds[key].level) for key in ("signal", "marker")]
    assert levels == pytest.approx([200, 200], abs=1)
