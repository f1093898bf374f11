from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from napari_plast.analysis.changes import Caveats, SampleSummary, rank_changes, summarise_sample
from napari_plast.analysis.doubts import Doubt
from napari_plast.analysis.replicates import compare_patterns
from napari_plast.errors import PlastError
from napari_plast.profiles.cells import ProteinCells

FEATURES = [f"f{n}" for n in range(30)]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw(rng, pattern, replicates=3, level=100.0, cells=20):
    """Cells of SD 1 in replicates that differ. Near the noise, of SD 2, features drift."""
    brightness = level * rng.lognormal(0, 0.4, replicates * cells)
    values = pattern + np.repeat(rng.normal(0, 0.15, (replicates, 30)), cells, axis=0)
    values += rng.normal(size=values.shape) + np.log1p(10 / brightness)[:, None]
    names = np.repeat(np.arange(replicates), cells)
    noise = np.full(len(values), 2.0)
    return summarise_sample(
        ProteinCells("", values, replicates=names, brightness=brightness, noise=noise)
    )


def draw_all(rng, patterns, **options):
    return {f"P{n:02}": draw(rng, pattern, **options) for n, pattern in enumerate(patterns)}


def test_with_one_feature_the_test_is_students(rng):
    first, second = rng.normal(size=(2, 4, 1))
    square = np.square(first.mean(axis=0) - second.mean(axis=0))
    assert compare_patterns(square, [[first, second]]) == pytest.approx(
        stats.ttest_ind(first, second).pvalue
    )


def test_with_one_feature_the_test_of_pairs_is_the_paired_t(rng):
    first, second = rng.normal(size=(2, 4, 1))
    square = np.square(first.mean(axis=0) - second.mean(axis=0))
    assert compare_patterns(square, [[second - first]]) == pytest.approx(
        stats.ttest_rel(first, second).pvalue
    )


def test_p_values_hold_for_three_pairs(rng):
    changes = rng.normal(size=(2000, 1, 3, 30)) * np.r_[5, 2, [0.5] * 28]
    p = compare_patterns(np.square(changes.mean(axis=2)).sum(axis=(1, 2)), changes)
    assert 0.02 < (p < 0.05).mean() < 0.075


@pytest.mark.parametrize(("names", "call"), [("abc", "relocalized"), ("abd", ""), ("ab", "")])
def test_what_the_samples_of_one_day_share_does_not_hide_a_change(rng, names, call):
    days = np.repeat(rng.normal(0, 1.5, (len(names), 30)), 20, axis=0)
    before, after = (
        summarise_sample(
            ProteinCells(
                "", days + rng.normal(size=days.shape) + shift, replicates=np.repeat(list(own), 20)
            )
        )
        for own, shift in (("abc"[: len(names)], 0), (names, 1.4))
    )
    table = rank_changes({"P": before}, {"P": after}, FEATURES)
    assert table["effect"][0] > 0.5
    assert table["call"][0] == call
    assert ("as pairs" in " ".join(table.attrs["notes"])) == bool(call)


def test_calls_that_were_not_tested_are_not_said_to_have_an_fdr(rng):
    before, after = (
        {"P": draw(rng, shift), "Q": draw(rng, shift, replicates=1)} for shift in (0, 2)
    )
    first = rank_changes(before, after, FEATURES).attrs["notes"][0]
    assert first.endswith("FDR of at most 0.05; 1 without replicates by the effect alone.")


def test_p_values_hold_where_replicates_differ_in_few_ways(rng):
    sides = rng.normal(size=(1000, 2, 3, 30)) * np.r_[5, 2, [0.5] * 28]
    p = compare_patterns(np.square(np.diff(sides.mean(axis=2), axis=1)).sum(axis=(1, 2)), sides)
    assert 0.02 < (p < 0.05).mean() < 0.075


@pytest.mark.parametrize(("count", "moved"), [(1, 1), (12, 8), (64, 4)])
def test_the_proteins_that_moved_come_first_and_are_called(rng, count, moved):
    patterns = rng.normal(size=(count, 30))
    shift = np.arange(count)[:, None] < moved
    table = rank_changes(draw_all(rng, patterns), draw_all(rng, patterns + 2 * shift), FEATURES)
    assert list(table["call"]) == ["relocalized"] * moved + [""] * (count - moved)
    assert set(table["protein"][:moved]) == {f"P{n:02}" for n in range(moved)}
    assert list(table["effect"][:moved]) == pytest.approx([2] * moved, rel=0.15)


def test_a_shift_of_a_whole_screen_is_no_change(rng):
    patterns = rng.normal(size=(40, 30))
    table = rank_changes(draw_all(rng, patterns), draw_all(rng, patterns + 0.9), FEATURES)
    assert table["effect"].max() < 0.3
    assert table["fdr"].min() > 0.05
    assert set(table["reason"]) == {"changed as similar proteins did"}


@pytest.mark.parametrize("moved", [20, 30])
def test_a_family_that_moves_together_is_called_and_the_rest_are_not(rng, moved):
    patterns = rng.normal(0, 0.1, (30, 30))
    shift = 2.5 * (np.arange(30)[:, None] < moved)
    table = rank_changes(draw_all(rng, patterns), draw_all(rng, patterns + shift), FEATURES)
    assert set(table.query("call != ''")["protein"]) == {f"P{n:02}" for n in range(moved)}


def test_less_protein_is_less_abundant_and_not_relocalized(rng):
    patterns = rng.normal(size=(12, 30))
    before, after = (draw_all(rng, patterns, level=level) for level in (10, 2))
    assert np.mean(after["P00"].means - before["P00"].means) > 1
    table = rank_changes(before, after, FEATURES)
    assert set(table["call"]) == {""}
    assert set(table["abundance_call"]) == {"less"}
    assert table["abundance"].median() == pytest.approx(0.2, rel=0.1)


def test_faint_missing_and_untested_samples_say_so(rng):
    patterns = rng.normal(size=(6, 30))
    before, after = draw_all(rng, patterns), draw_all(rng, patterns)
    after["P00"] = replace(draw(rng, patterns[0] + 9, level=1), dim=True)
    after["P01"] = None
    after["P02"] = draw(rng, patterns[2] + 9, replicates=1, cells=2)
    after["P03"] = draw(rng, patterns[3] + 2, replicates=1)
    del before["P04"]
    table = rank_changes(before, after, FEATURES)
    assert table[["protein", "call", "reason"]].to_numpy().tolist() == [
        ["P03", "relocalized", "not tested: needs replicates in both conditions"],
        ["P05", "", ""],
        ["P00", "", "too faint after"],
        ["P01", "", "no cells after"],
        ["P02", "", "too few cells after"],
        ["P04", "", "no cells before"],
    ]
    assert list(table["p"].notna()) == [False, True, *[False] * 4]
    assert table["abundance_call"][2] == "less"
    places = {"P03": "ER"}, {"P03": "ER"}
    for cutoff, call in ((0.5, "relocalized"), (1.5, "")):
        assert rank_changes(before, after, FEATURES, True, cutoff, places)["call"][0] == call
    assert set(rank_changes(before, after, FEATURES, cutoff=3)["call"]) == {""}
    assert list(rank_changes({"A": None}, {"A": None}, FEATURES)["reason"]) == ["no cells before"]
    with pytest.raises(PlastError, match="no protein in common"):
        rank_changes(before, {"other": None}, FEATURES)


def test_without_cells_a_few_proteins_are_called_only_by_their_replicates(rng):
    patterns = rng.normal(size=(6, 30))
    shift = 9 * (np.arange(6)[:, None] == 0)
    for replicates, calls in ((1, []), (3, ["P00"])):
        before, after = (
            draw_all(rng, one, replicates=replicates, cells=1)
            for one in (patterns, patterns + shift)
        )
        table = rank_changes(before, after, FEATURES, rows_are_cells=False)
        assert table["protein"][0] == "P00"
        assert list(table.query("call != ''")["protein"]) == calls


def test_a_change_that_imaging_could_explain_is_withheld(rng):
    patterns = rng.normal(size=(5, 30))
    half = np.arange(30) < 15
    shifts = [2 * half, 2 * ~half, 0 * half, 0 * half, 2 * half]
    before, after = draw_all(rng, patterns), draw_all(rng, patterns + shifts)
    focus = Caveats(("focus",), (Doubt("focus differs", 2.0 * half),))
    caveats = dict.fromkeys(["P00", "P01", "P02"], focus) | {
        "P03": Caveats(of_pattern=(Doubt.of_loss("cells were lost", 0.2),)),
        "P04": Caveats(of_pattern=(Doubt.barring("most cells saturate"),)),
    }
    table = rank_changes(before, after, FEATURES, caveats=caveats).set_index("protein").sort_index()
    assert list(table["call"]) == ["", "relocalized", "", "", ""]
    assert list(table["fdr"].notna()) == [False, True, True, False, False]
    assert list(table["reason"]) == [
        "withheld: focus differs, which could explain this",
        "",
        "",
        "withheld: cells were lost, which could explain this",
        "withheld: most cells saturate",
    ]
    assert table["note"]["P01"] == "matched in focus"


def test_an_abundance_that_the_camera_could_explain_is_not_called(rng):
    patterns = rng.normal(size=(3, 30))
    before, after = draw_all(rng, patterns), draw_all(rng, patterns, level=400)
    doubts = Doubt("exposure differs", 0.5), Doubt("exposure differs", 2), Doubt.barring("units")
    caveats = {f"P{n:02}": Caveats(of_brightness=(one,)) for n, one in enumerate(doubts)}
    table = rank_changes(before, after, FEATURES, caveats=caveats).sort_values("protein")
    assert list(table["abundance_call"]) == ["more", "", ""]
    assert list(table["abundance"].notna()) == [True, True, False]
    assert list(table["note"][table["note"] != ""]) == [
        "abundance not called: exposure differs",
        "brightness not compared: units",
    ]


def test_a_replicate_of_one_cell_is_left_out(rng):
    values = np.r_[rng.normal(size=(60, 30)), np.full((1, 30), 50)]
    summary = summarise_sample(ProteinCells("", values, replicates=np.arange(61) // 20))
    assert list(summary.counts) == [20] * 3


def summary(means, brightness=(100, 100), cells=10, **changes):
    """Two replicates with these means, whose cells have an SD of 1 in each of two features."""
    rows = np.broadcast_to(np.array(means, float), (2, 2))
    plain = SampleSummary(
        rows, np.array(brightness, float), np.full(2, cells), np.ones(2), np.zeros(2), 0, False
    )
    return replace(plain, **changes)


def judge(before, after, **options):
    return rank_changes({"P": before}, {"P": after}, ["a", "b"], **options).iloc[0]


def test_a_sample_is_summed_up_by_replicate_and_its_spread_over_all_cells(rng):
    brightness, names = rng.lognormal(3, 0.5, 30), np.arange(30) // 18
    values = rng.normal(size=(30, 2)) + np.outer(np.log(brightness), [2, -1])
    found = summarise_sample(
        ProteinCells("", values, replicates=names, brightness=brightness, noise=np.full(30, 3))
    )
    assert np.allclose(found.means, [values[:18].mean(axis=0), values[18:].mean(axis=0)])
    assert np.allclose(found.brightness, [np.median(brightness[:18]), np.median(brightness[18:])])
    assert np.allclose(found.variance, values.var(axis=0, ddof=1))
    assert np.allclose(found.slope, np.polyfit(np.log(brightness), values, 1)[0])
    assert found.fading == pytest.approx(np.log(1 + (15 / np.median(brightness)) ** 2) / 2)


def test_an_effect_is_the_root_mean_square_change_less_what_few_cells_give_by_chance():
    # The mean of 20 cells has a variance of 1/20, and the unit is raised by a tenth.
    row = judge(summary([5, 5]), summary([6, 2]))
    assert row["score"] == pytest.approx(((1 + 9 - 4 / 20) / 1.1) ** 0.5)
    assert (row["effect"], row["feature"]) == (pytest.approx(row["score"] / 2**0.5), "b")


def test_fading_excuses_a_change_by_the_fainter_samples_slope_and_spread():
    bright, faint = (
        summary([0, 0], fading=0.1),
        summary([3, 0], fading=0.6, slope=np.array([-1.0, 0])),
    )
    left = 3 - (3 * 1 + 0.2) * 0.5
    for pair in ((bright, faint), (faint, bright)):
        assert judge(*pair)["score"] == pytest.approx(((left**2 - 2 / 20) / 1.1) ** 0.5)


def test_a_large_change_that_one_replicate_makes_is_not_called():
    row = judge(summary([[0, 0], [0.1, 0]]), summary([[0, 0.1], [6, 6]]))
    assert row["effect"] > 2
    assert list(row[["call", "reason"]]) == ["", "the replicates do not confirm it"]


def test_five_cells_are_enough():
    for counts, reason in (([2, 2], "too few cells before"), ([2, 3], "")):
        assert judge(summary([0, 0], counts=np.array(counts)), summary([0, 0]))["reason"] == reason


def test_the_fdr_is_benjamini_and_hochbergs_and_counts_a_withheld_p(rng):
    patterns = rng.normal(size=(6, 30))
    pair = draw_all(rng, patterns), draw_all(rng, patterns + np.c_[[2, 1, 0.3, 0.2, 0, 0]])
    table = rank_changes(*pair, FEATURES)
    assert np.allclose(table["fdr"], multipletests(table["p"], method="fdr_bh")[1], atol=0)
    doubted = rank_changes(*pair, FEATURES, doubt={"P00": "it faded"}.get)
    assert list(doubted.loc[0, ["call", "reason"]]) == ["", "withheld: it faded"]
    assert doubted["fdr"].equals(table["fdr"].mask(table["protein"] == "P00"))


@pytest.mark.parametrize(
    ("after", "fold", "call"),
    [
        ((210, 840), 2.1, "more"),
        ((190, 760), 1.9, ""),
        ((90, 4000), 3, ""),
        ((40, 160), 0.4, "less"),
    ],
)
def test_abundance_is_called_from_twofold_if_no_replicates_overlap(after, fold, call):
    row = judge(summary([0, 0], (200 / 1.02, 200 * 1.02)), summary([0, 0], after))
    assert (row["abundance"], row["abundance_call"]) == (pytest.approx(fold), call)


def test_unequal_numbers_of_replicates_get_the_more_cautious_of_two_errors():
    steady, scattered = np.c_[[0, 0.1, -0.1, 0.2, -0.2]], np.c_[[2.0, 4]]
    welch = stats.ttest_ind(steady, scattered, equal_var=False).statistic
    assert compare_patterns(np.array([9.0]), [[steady, scattered]]) == pytest.approx(
        2 * stats.t.sf(abs(welch), 5)
    )
    steady, scattered = np.c_[[-0.1, 0.1]], np.c_[[1.0, 2, 3, 4, 5]]
    assert compare_patterns(np.array([9.0]), [[steady, scattered]]) == pytest.approx(
        stats.ttest_ind(steady, scattered).pvalue
    )


def test_an_untested_change_near_the_cutoff_needs_another_compartment():
    before, after = (
        replace(summary([0, 0]), means=np.full((1, 2), at), counts=np.array([50]))
        for at in (0, 0.8)
    )
    for to, call in (("ER", ""), ("nucleus", "relocalized")):
        assert judge(before, after, compartments=({"P": "ER"}, {"P": to}))["call"] == call


def test_a_features_units_change_no_verdict(rng):
    patterns, units = rng.normal(size=(32, 30)), 10 ** rng.uniform(-2, 2, 30)
    pair = draw_all(rng, patterns), draw_all(rng, patterns + 1.2 + 3 * (np.arange(32) < 2)[:, None])

    def rank(by):
        sides = (
            {
                name: replace(
                    one, means=one.means * by, variance=one.variance * by**2, slope=one.slope * by
                )
                for name, one in side.items()
            }
            for side in pair
        )
        return rank_changes(
            *sides, FEATURES, caveats={"P00": Caveats(of_pattern=(Doubt("focus", 4 * by),))}
        )

    plain = rank(np.ones(30))
    assert sorted(plain["call"][:2]) == ["", "relocalized"]
    pd.testing.assert_frame_equal(rank(units), plain, rtol=1e-3, atol=1e-6)


def test_without_cells_a_change_is_in_robust_sds_of_the_nearest_proteins_changes(rng):
    # Two families, far apart, each of which changes in its own way.
    first = rng.normal(size=(102, 2)) + 100 * (np.arange(102) > 50)[:, None]
    change = rng.normal(size=(102, 2)) + 20 * (np.arange(102) > 50)[:, None]
    sides = (
        {f"P{n:03}": summarise_sample(ProteinCells("", row[None])) for n, row in enumerate(rows)}
        for rows in (first, first + change)
    )
    table = rank_changes(*sides, ["a", "b"], rows_are_cells=False).set_index("protein")
    z = (change[0] - np.median(change[1:51], axis=0)) / stats.median_abs_deviation(
        change[1:51], scale="normal"
    )
    assert table["score"]["P000"] == pytest.approx(np.linalg.norm(z), rel=1e-3)
