"""Each test changes the images or the question, and sees the paragraph follow."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy

from napari_plast import PlastError, Project
from napari_plast.analysis.comparison import Handling, Match, Measure, compare_samples
from napari_plast.analysis.doubts import Doubt
from napari_plast.model import Sample
from napari_plast.patterns.calling import decide_call, describe_calls
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.project.conditions.matching import Respect
from napari_plast.project.outputs.measure_methods import word_matching
from napari_plast.settings.combining import combine_settings


def stack(signal, _):
    """The third of four planes is in focus."""
    rng = np.random.default_rng(1)
    blurred = (scipy.ndimage.gaussian_filter(signal, blur) for blur in (4, 2, 0, 2))
    return np.array([rng.normal(plane, 10) for plane in blurred])


def test_methods_follow_the_run_and_not_the_settings_saved_since(shuttling):
    text = shuttling.methods()
    assert "4 fields of 1 protein in 2 conditions" in text
    assert "taken from existing masks (typical diameter 30 pixels)" in text
    assert "kept 36 cells and excluded none" in text
    assert not re.search("catalog|profile|stack|plane|fill|moved|t-test|Compartments|bud", text)
    assert "2 fields of 1 protein were" in shuttling.in_condition("drug").methods()

    changes = {"background": {"ball_radius": 3}, "profiles": {"method": "mean"}}
    text = shuttling.methods(analyses=["profiles"])
    shuttling.save_settings(combine_settings(shuttling.settings, changes))
    assert shuttling.methods(analyses=["profiles"]) == text
    again = Project.run(shuttling.sources[0], shuttling.path).methods(analyses=["profiles"])
    assert ("radius 50 pixels" in text, "whitened" in text) == (True, True)
    assert ("radius 90 pixels" in again, "whitened" in again) == (True, False)


def test_a_screen_has_calls_and_profiles_unless_other_results_are_named(project, tmp_path):
    text = project.methods()
    assert "by the built-in convolutional network (typical" in text
    assert "against 3 compartments" in text
    assert re.search(r"was moved \d+ pixels? \w+.* \(found from many cells together\)", text)
    assert describe_calls() in text
    assert re.search(
        r"\d+ of \d+ cells were left out, since", project.methods(measures=["bud_ratio"])
    )
    assert not re.search("profile|called|features|Spots", project.methods(measures=["area"]))
    project.export("means", tmp_path / "means.csv")
    imported = Project.import_table(tmp_path / "means.csv", tmp_path / "imported").methods()
    assert imported.startswith("A table of")
    assert "Background" not in imported


@pytest.mark.parametrize(
    ("z", "words"),
    [
        ("focus", "clearly sharper (plane 3)"),
        ("max", "the maximum projection of planes 1 to 4 was used"),
        (2, "(1 field), plane 2 was used"),
    ],
)
def test_stacks_are_told_of_as_they_were_read(run_cells, z, words):
    text = run_cells(change=stack, settings={"read": {"z": z}}).methods()
    assert words in text
    assert "sought in all planes" in text


def test_pixels_that_are_no_data_are_counted(run_cells):
    def cut(signal, _):
        signal[:13] = np.nan
        return signal

    project = run_cells(change=cut)
    assert 0.1 <= (share := project.fields()["no_data"].item()) < 0.15
    assert f"In 1 field, up to {share:.0%} of the pixels were fill" in project.methods()


def test_only_the_compared_measures_are_defined(run_cells):
    project = run_cells(("WT", "drug"), 2, second="marker_mCherry", foci=True)
    words = {
        "periphery_ratio": "periphery ratio was",
        "has_spots": "at least one spot",
        "brightness": "Brightness was",
        "colocalization": "Colocalization with the mCherry channel",
        "manders_tm1": "halfway between",
    }
    for measure, own in words.items():
        text = project.methods(measures=[measure])
        assert [one for one in words.values() if one in text] == [own]
        assert ("Laplacian" in text) == (measure == "has_spots")
    assert "among them intensity_cell_sd" in project.methods(measures=["intensity_cell_sd"])
    with pytest.raises(PlastError, match="only in images of budding yeast"):
        project.methods(analyses=["calls"])


def test_the_replicate_the_test_and_the_correction_are_those_used(run_cells, plast):
    project = run_cells(("WT", "low", "high"), 3)
    text = project.methods(measures=["nuclear_ratio"])
    assert "the named replicate, with its fields pooled (n = 3 per sample)" in text
    assert "cells' median. The effect was the ratio of geometric means against MSN2 (WT)" in text
    assert "logarithms were compared by a paired t-test" in text
    assert "Holm's method" in text
    assert plast("methods", project.path, "--measure", "nuclear_ratio").out == text + "\n"

    text = project.methods(measures=["nuclear_ratio", "brightness", "spots"])
    assert "For the spots per cell, a replicate's value was its cells' mean; the effect" in text
    assert (text.count("Holm's"), "No correction was made across" in text) == (1, True)

    out = project.path.parent / "methods.txt"
    asked = "--measure", "nuclear_ratio", "--unpaired", "--reference", "low", "--min-area", 500
    plast("compare", project.path, *asked[:2], "--methods", out)
    plast("compare", project.path, *asked, "--methods", out)
    text = out.read_text(encoding="utf-8")
    assert "Only cells of at least 500 pixels" in text
    assert ("MSN2 (low)" in text, "Welch's" in text, "paired" in text) == (True, True, False)

    text = run_cells(("WT", "drug"), 2, unit="well").methods(measures=["nuclear_ratio"])
    assert ("was the well" in text, "not adjusted" in text, "Holm" in text) == (True, True, False)
    text = run_cells(("WT", "drug")).methods(measures=["nuclear_ratio"])
    assert ("No test was made" in text, "t-test" in text) == (True, False)


def test_matching_is_told_of_where_it_was_done(run_cells):
    def add_noise(signal, condition):
        return np.random.default_rng(2).normal(signal, 150 * (condition == "drug"))

    project = run_cells(("WT", "drug"), 2, add_noise, foci=True)
    assert "(1 pair), the better" in (text := project.methods(measures=["spots"]))
    assert "noise (by adding noise)" in text
    assert "matching" not in project.methods(measures=["area"])
    assert "For this, where a sample and its" in project.methods(analyses=["changes"])


@pytest.mark.parametrize(
    "respect",
    sorted(
        set(Respect)
        - {Respect.OUTLINES, Respect.SHAPE, Respect.CROWDING, Respect.ALIGNMENT, Respect.MEDIUM}
    ),
)
def test_each_way_of_matching_is_named_alone(respect):
    text = word_matching([[respect]])
    assert f"matching {respect} (by" in text
    assert text.count("(by") == 1


def test_the_report_describes_the_cells_that_the_commands_count(run_cells):
    def darken(signal, _):
        signal[:, 65:] = 200 + (signal[:, 65:] - 200) / 50 + rng.normal(0, 10, (130, 65))
        return signal

    rng = np.random.default_rng(3)
    project = run_cells(("WT",), 10, darken, foci=True)
    assert project.spots.counts()["cells"].item() == 20
    assert project.figures.spots().axes[0].texts[-1].get_text().endswith("n = 20")
    project.report(path := project.path.parent / "report.html")
    assert "50% of its cells are dark" in path.read_text(encoding="utf-8")
    assert "dark cells was left out in 1 sample" in project.methods(measures=["spots"])


def test_what_was_left_out_or_withheld_is_told_from_the_comparison_s_facts(run_cells):
    project = run_cells(("WT", "drug"), 2)
    plain = project.comparison("nuclear_ratio")
    told = replace(plain, handling=Handling(has_scant=True, withheld=1))
    for words in ("Replicates with under 10 cells", "P was withheld for 1 sample"):
        assert words in project.methods(measures=[told])
        assert words not in project.methods(measures=[plain])


def test_every_kind_of_call_is_described():
    def call(*names):
        cell = np.isin([*COMPARTMENTS, "not yeast"], names) / len(names)
        return decide_call(np.tile(cell, (20, 1)), 50, True)[0]

    assert call("Golgi", "endosome", "actin") == "punctate"
    assert "'punctate' if the 6 punctate ones together reached 0.8" in describe_calls()
    assert (" or " in call("nucleus", "cytoplasm")) == ("two likeliest" in describe_calls())


def test_a_comparison_records_what_it_left_out_and_withheld():
    samples = [Sample("A", "drug"), Sample("A", "untreated")]
    rows = [
        (*sample, f"r{replicate}", level + replicate / 10)
        for sample, level in zip(samples, (5, 1), strict=True)
        for replicate, cells in enumerate((20, 20, 20, 1))
        for _ in range(cells)
    ]
    cells = pd.DataFrame(rows, columns=["protein", "condition", "replicate", "value"])
    compare = partial(compare_samples, measure=Measure("m", "m"), samples=samples)
    assert compare(cells).handling == Handling(has_scant=True)
    cells = cells[cells["replicate"] != "r3"]
    assert compare(cells, blank=samples[:1]).handling == Handling(withheld=1)
    for doubt in (Doubt("focus differs", 9.0), Doubt.barring("a gamma")):
        found = compare(cells, match=lambda *_, one=doubt: Match(doubts=(one,)))
        assert found.handling == Handling(withheld=1)
