"""Brackets, italics, colours, outlines and planes in figures."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import scipy
import tifffile

from napari_plast import CellPicture, CellPlace, PlastError, Traces
from napari_plast.analysis.comparison import Match, Measure, compare_samples
from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.traces import average_traces
from napari_plast.model import Sample
from napari_plast.report.cell_panel import PanelRow, PanelStyle, draw_cell_panel
from napari_plast.report.figures import plan_comparison
from napari_plast.report.italics import match_italics
from napari_plast.report.marker_plots import plan_spot_counts
from napari_plast.report.trace_plots import draw_filmstrip, plan_mean_traces


def compare(proteins, conditions, days="abc", match=None):
    samples = [Sample(protein, condition) for protein in proteins for condition in conditions]
    rng = np.random.default_rng(0)
    rows = [(*one, day, rng.normal(at)) for at, one in enumerate(samples) for day in days * 5]
    cells = pd.DataFrame(rows, columns=["protein", "condition", "replicate", "value"])
    return compare_samples(
        cells, Measure("m", "a measure"), samples, match=lambda *_: match or Match()
    )


def read_italics(path):
    texts = list(ElementTree.parse(path).iterfind(".//{*}text"))
    italic = {one.text for one in texts if "italic" in one.get("style")}
    return italic, {one.text for one in texts} - italic


@pytest.mark.parametrize(
    ("proteins", "conditions"), [("A", 2), ("A", 5), ("AB", 3), ("A", 9), ("ABCDEFGHIJKL", 2)]
)
def test_each_p_stands_on_a_bracket_from_its_reference_and_none_collide(proteins, conditions):
    names = ["WT", *(f"drug {n}" for n in range(1, conditions))]
    figure = plan_comparison(compare(proteins, names)).make_figure()
    figure.draw_without_rendering()
    (axes,) = figure.axes
    brackets = [one for one in axes.collections if one.get_gid() == "bracket"]
    ends = {tuple(one.get_segments()[0][[0, -1], 0]) for one in brackets}
    starts = range(0, len(proteins) * conditions, conditions)
    assert ends == {(at, at + step) for at in starts for step in range(1, conditions)}
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == len(brackets)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert max(box.y1 for box in boxes) < figure.texts[0].get_window_extent().y0


@pytest.mark.parametrize(
    ("days", "spreads", "texts"),
    [("abc", 99, ["no P: focus differs"]), ("a", 99, []), ("a", np.inf, ["not compared: focus"])],
)
def test_a_withheld_p_has_a_bracket_only_where_there_could_be_a_p(days, spreads, texts):
    match = Match(doubts=(Doubt("focus differs", spreads=spreads),))
    figure = plan_comparison(compare("A", ["WT", "drug"], days, match)).make_figure()
    assert [text.get_text().partition("\n")[0] for text in figure.axes[0].texts] == texts


@pytest.mark.parametrize(
    ("text", "italic"),
    [
        ("Msn2 in ste5Δ + NaCl", ["ste5Δ"]),
        ("ste5∆far1∆, Δhog1 and ΔlacZ", ["ste5∆far1∆", "Δhog1", "ΔlacZ"]),
        ("pep4::KanMX cdc28-as1", ["pep4::KanMX", "cdc28-as1"]),
        ("Ste5ΔN day1-2 rep1 WT ΔT 5 min", []),
    ],
)
def test_only_what_is_plainly_a_genotype_is_italic(text, italic):
    assert match_italics().split(text)[1::2] == italic


def test_italics_are_text_and_colours_are_the_users(tmp_path):
    comparison = compare("A", ["WT", "hog1Δ + $x$", "9ArrD (a|b) 9ArrD2"])
    plot = plan_comparison(comparison, ["teal", "#FF0000"], ["9ArrD", "(a|b)"])
    plot.save(tmp_path / "plot.svg")
    italic, upright = read_italics(tmp_path / "plot.svg")
    assert italic == {"hog1Δ", "9ArrD", "(a|b)"}
    assert {"+ $x$", "9ArrD2"} <= upright
    assert {line.get_color() for line in plot.make_figure().axes[0].lines} == {"teal", "#ff0000"}
    with pytest.raises(PlastError, match="no colour tael"):
        plan_comparison(comparison, ["tael"])


def test_a_panel_has_the_files_names_and_the_users_colours_and_outlines(shuttling, plast, tmp_path):
    assert not shuttling.figures.cells(count=1).axes[0].lines
    (axes,) = shuttling.figures.cells(count=1, outlines=True, colours={"gfp": "red"}).axes
    assert {"GFP", "DNA"} <= {text.get_text() for text in axes.texts}
    signal, dna, merged = (image.get_array() for image in axes.images[:3])
    assert signal[..., 1:].max() == 0 < signal.max()
    assert np.allclose(merged[..., 2], dna[..., 2])
    left, right, bottom, top = axes.images[0].get_extent()
    radii = np.hypot(*(axes.lines[0].get_xydata() - [(left + right) / 2, (top + bottom) / 2]).T)
    assert radii * len(signal) / (right - left) == pytest.approx(15, abs=1.4)

    out = tmp_path / "a.svg"
    plast("panel", shuttling.path, out, "--outlines", "--colour", "DNA=cyan", "--italic", "drug")
    assert read_italics(out)[0] == {"drug"}
    assert ("Dashed lines" in (svg := out.read_text(encoding="utf-8")), "cyan" in svg) == (
        True,
        True,
    )
    for bad, why in (("signal=tael", "cannot be tael"), ("cell=red", "no channel"), ("red", "=")):
        assert why in plast("panel", shuttling.path, out, "--colour", bad, status=1).err


def test_a_picture_is_the_one_plane_in_which_its_cell_was_measured(run_cells):
    def tilt(signal, _):
        """The cells on the left are in focus in plane 2, and those on the right in plane 4."""
        planes = [scipy.ndimage.gaussian_filter(signal, blur) for blur in (2, 0, 2, 4, 6)]
        rng, is_left = np.random.default_rng(1), np.arange(len(signal)) < 65
        return rng.normal(np.where(is_left, planes, planes[::-1]), 10)

    project = run_cells(change=tilt, foci=True)
    stack = tifffile.imread(project.path.parent / "00_GFP.tif")
    planes = project.cells().set_index("cell")["plane"].astype(int)
    assert list(planes) == [2, 4, 2, 4]
    for picture in project.picture_cells(project.rank_cells("MSN2")):
        top, left = (round(at - 27) for at in picture.centre)
        recorded = stack[planes[picture.place.cell] - 1, top : top + 54, left : left + 54]
        assert np.mean(picture.channels["signal"] == recorded) > 0.995
    assert "the single plane that was measured" in " ".join(
        project.figures.cells().axes[0].texts[0].get_text().split()
    )
    (ringed,) = project.picture_cells(project.rank_cells("MSN2")[:1], spots=True)
    top, left = (round(at - 27) for at in ringed.centre)
    assert np.allclose(ringed.channels["signal"], stack.max(0)[top : top + 54, left : left + 54])


def test_many_foci_get_wider_bins():
    def draw(*cells):
        counts = pd.DataFrame({"protein": ["A"], "cells": len(cells), "spots": np.mean(cells)})
        counts.attrs["histograms"] = (np.bincount(cells),)
        (axes,) = plan_spot_counts(counts, "signal").make_figure().axes
        labels = [text.get_text() for text in axes.get_legend().texts]
        return dict(zip(labels, (bar.get_width() for bar in axes.patches), strict=True))

    assert draw(0, 1, 1, 7) == {"0": 25, "1": 50, "2": 0, "3 or more": 25}
    assert draw(9, 20, 29, 30) == {"0–9": 25, "10–19": 0, "20–29": 50, "30 or more": 25}


def test_traces_bear_their_average_and_n_and_a_filmstrip_its_scale():
    rows = [("A", "", "a", "p", track, frame, np.nan) for track in (1, 2, 3) for frame in (0, 1)]
    columns = ["protein", "condition", "replicate", "position", "track", "frame", "time"]
    cells = pd.DataFrame(rows, columns=columns).assign(value=[1, 2, 2, 4, 9, 9])
    measure, frames = Measure("m", "m", "amount"), cells.query("track == 1")
    traces = Traces(measure, average_traces(cells, frames, measure), cells)
    (axes,) = plan_mean_traces(traces).make_figure().axes
    assert [text.get_text() for text in axes.get_legend().texts] == ["A (3 cells)"]
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1.5, 5.5, 3, 6.5}

    picture = CellPicture(CellPlace("A", "f", 1, (0, 0), 30), {"signal": np.eye(50)})
    corner, _, below = draw_filmstrip({0: picture, 1: picture}, traces, "p", 1).axes
    assert (corner.patches[0].get_width(), corner.texts[0].get_text()) == (0.4, "20 px")
    assert list(below.lines[-1].get_ydata()) == [2, 4]
    assert below.get_legend().texts[-1].get_text() == "median of 3 cells"


def test_transmitted_light_does_not_pass_for_overlap():
    channels = {"signal": np.eye(20), "nucleus": np.eye(20)[::-1], "cell": 1 - np.eye(20)}
    row = PanelRow("A", "", [CellPicture(CellPlace("A", "f", 1, (0, 0), 11), channels, True)])
    for colours, lit in (({}, 40), ({"cell": "grey"}, 400)):
        merged = draw_cell_panel([row], PanelStyle(colours=colours)).tiles[-1].pixels
        assert merged.any(axis=2).sum() == lit


def test_rings_lie_on_the_foci_that_were_counted(run_cells):
    project = run_cells(foci=True)
    place = project.rank_cells("MSN2")[0]
    project.spots.toggle(place.field, y=place.centre[0] + 8, x=place.centre[1] - 6)
    picked = [(place.field, place.cell)]
    for shown in (["signal", "nucleus", "merge"], ["merge"]):
        (axes,) = project.figures.cells(picked=picked, channels=shown, spots=True).axes
        left, right, bottom, top = axes.images[0].get_extent()
        rings = np.array([one.center for one in axes.patches if one.get_gid() == "ring"])
        rings = (rings - [(left + right) / 2, (top + bottom) / 2]) * 54 / (right - left)
        assert rings - 0.5 == pytest.approx(np.array([(10, 0), (-6, 8)]), abs=0.5)
