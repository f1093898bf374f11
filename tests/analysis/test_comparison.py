import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from napari_plast.analysis.comparison import Match, Measure, compare_samples
from napari_plast.analysis.doubts import Doubt, find_reach, keep_weighty
from napari_plast.analysis.references import choose_reference, choose_references
from napari_plast.analysis.replicates import adjust_holm, compare_means, is_scant, name_replicates
from napari_plast.errors import PlastError
from napari_plast.model import Sample
from napari_plast.report.style import make_figure
from napari_plast.report.superplot import draw_superplot

RATIO = Measure("ratio", "a ratio", "amount")
SAMPLES = [Sample("A", "drug"), Sample("A", "untreated")]


def make_cells(drug, untreated, column="replicate"):
    """Eleven cells for each replicate, whose median is the value given."""
    rows = [
        {"protein": "A", "condition": condition, "field": f"{condition}{at}", "cell": cell}
        | {column: f"r{at}", "value": middle * 1.1 ** (cell - 5)}
        for condition, middles in (("drug", drug), ("untreated", untreated))
        for at, middle in enumerate(middles)
        for cell in range(11)
    ]
    return pd.DataFrame(rows)


def compare(cells, measure=RATIO, **options):
    return compare_samples(cells, measure, SAMPLES, **options).table


@pytest.mark.parametrize(
    ("first", "second", "test"),
    [
        ([1, 2, 4], [5, 7, 6], "Welch t"),
        ([1, 1.1], [5, 7, 6, 9, 3, 4], "Student t"),
        ([1, 5], [7, 7.2, 7.1, 6.9], "Welch t"),
        ([1, 2, 4], [2, 4, 5], "paired t"),
    ],
)
def test_tests_agree_with_scipy(first, second, test):
    found = compare_means(np.array(first, float), np.array(second, float), test == "paired t")
    theirs = (
        stats.ttest_rel(first, second)
        if test == "paired t"
        else stats.ttest_ind(first, second, equal_var=test == "Student t")
    )
    assert found.test == test
    assert [found.p, found.low, found.high] == pytest.approx(
        [theirs.pvalue, *theirs.confidence_interval()]
    )


def test_holm_agrees_with_statsmodels():
    p = np.array([0.04, np.nan, 0.001, 0.03, 0.9])
    assert np.delete(adjust_holm(p), 1) == pytest.approx(
        multipletests(p[[0, 2, 3, 4]], 0.05, "h")[1]
    )
    assert np.isnan(adjust_holm(p)[1])


def test_replicates_are_tested_and_more_cells_change_nothing():
    drug, untreated = [4, 9, 5], [1, 2, 1.5]
    cells = make_cells(drug, untreated)
    row = compare(cells).iloc[0]
    assert list(row[["cells", "replicates", "reference"]]) == [33, 3, "A [untreated]"]
    assert row["value"] == cells["value"][:33].median()
    assert row["effect"] == pytest.approx(stats.gmean(drug) / stats.gmean(untreated))
    assert row["p"] == pytest.approx(stats.ttest_rel(np.log(drug), np.log(untreated)).pvalue)
    assert row["low"] < row["effect"] < row["high"]
    assert compare(pd.concat([cells] * 20, ignore_index=True))["p"][0] == pytest.approx(row["p"])
    assert compare(cells, paired=False)["test"][0] == "Welch t"


def test_fields_are_no_replicates_but_wells_are():
    fields = compare(make_cells([4, 4.1, 3.9], [1, 1.1, 0.9], "field"))
    assert fields["effect"][0] == pytest.approx(4, rel=0.05)
    assert fields[["p", "low", "high", "p_adjusted"]].isna().all(axis=None)
    assert fields["note"][0] == "no P: one replicate"
    assert "not independent" in fields.attrs["notes"][-1]
    wells = compare(make_cells([4, 4.1, 3.9], [1, 1.1, 0.9], "well"))
    assert list(wells.loc[0, ["replicates", "test"]]) == [3, "Welch t"]
    assert "technical replicates" in wells.attrs["notes"][-1]
    assert (
        "share a well" in compare(make_cells([4, 5], [1, 2]).assign(well="A01")).attrs["notes"][1]
    )


def test_counts_and_shares_are_averaged():
    cells = make_cells([1, 1], [1, 1])
    cells["value"] = (cells["cell"] < np.repeat([4, 5, 0, 1], 11)).astype(float)
    counts, shares = (compare(cells, Measure("m", "m", kind)) for kind in ("count", "share"))
    assert list(counts["value"]) == [0, 0]
    assert list(shares["value"]) == pytest.approx([9 / 22, 1 / 22])
    assert counts["effect"][0] == shares["effect"][0] == pytest.approx(4 / 11)
    assert shares["effect_type"][0] == "difference"


def test_what_cannot_be_tested_keeps_its_row_and_says_why():
    cells = make_cells([2, 2], [1, 1])
    samples = [*SAMPLES, Sample("B", "drug"), Sample("C", "drug")]
    cells = pd.concat([cells, cells[:5].assign(protein="B")], ignore_index=True)
    table = compare_samples(cells, RATIO, samples, remarks={SAMPLES[1]: "it is faint"}).table
    assert list(table["note"]) == [
        "no P: the replicates do not vary",
        "the reference; it is faint",
        "its reference has no cells",
        "no cells",
    ]
    assert list(compare(cells.assign(value=np.nan))["cells"]) == [0, 0]


def test_a_sample_with_no_signal_is_not_compared():
    table = compare(make_cells([1, 1.1, 0.9], [4, 5, 7]), blank=SAMPLES[:1])
    assert table[["effect", "p"]].isna().all(axis=None)
    assert list(table["note"]) == ["not compared: it is too dim", "the reference"]


def test_an_effect_that_cells_with_no_value_could_explain_has_no_p():
    cells = make_cells([1, 1.02], [1, 1.01])
    lacks = cells["cell"] < 4
    for where, note in [
        (lacks, ""),
        (lacks & (cells["condition"] == "drug"), "no P: 36% of its cells have no value"),
    ]:
        row = compare(cells.assign(value=cells["value"].mask(where))).iloc[0]
        assert row["note"].partition(",")[0] == note
        assert np.isnan(row["p"]) == bool(note)


def test_a_reference_that_is_only_first_by_name_is_said_to_be_a_guess():
    for other, is_guess in (("mock", False), ("zymolyase", True)):
        (note,) = choose_references([Sample("A", "heat"), Sample("A", other)], None)[1]
        assert ("does not say that it is the control" in note) == is_guess


def test_references():
    samples = [Sample(p, c) for p in ("A", "B") for c in ("10min", "0min")]
    for name, expected in [(None, ("B", "0min")), ("a", ("A", "10min")), ("A [0min]", samples[1])]:
        assert choose_references(samples, name)[0][Sample("B", "10min")] == expected
    assert choose_references([Sample("A"), Sample("B")], None)[0] == {}
    with pytest.raises(PlastError, match="choose among 10min, 0min, A, B"):
        choose_references(samples, "C")


@pytest.mark.parametrize(
    "names",
    [
        "5min 30min",
        "-rapa +rapa",
        "DMSO  rapa",
        "rapa_0nM rapa_0.5nM a",
        "day1_untreated day1_drug",
        "YPD rapamycin",
        "SD -N",
        "glucose galactose no_glucose",
        "untreated 0%glucose",
        "no_drug drug",
        "+glucose -glucose",
        "WT_YPD WT_rapa atg1_YPD",
        "WT_DMSO WT_auxin atg1_DMSO",
        "-rapa_WT +rapa_WT",
        "WT WT_-N atg1",
    ],
)
def test_the_default_reference_is_the_control_even_if_one_strain_failed(names):
    samples = [Sample(protein, name) for name in names.split(" ") for protein in "ABC"]
    assert choose_reference(samples[1:]) == names.split(" ")[0]


def test_the_plot_shows_cells_and_replicates_and_finds_a_clicked_cell():
    comparison = compare_samples(make_cells([4, 9, 5], [1, 2, 1.5]), RATIO, SAMPLES)
    figure = make_figure()
    plot = draw_superplot(axes := figure.add_subplot(), comparison)
    figure.draw_without_rendering()
    assert sorted(line.get_ydata()[0] for line in axes.lines) == pytest.approx([1, 1.5, 2, 4, 5, 9])
    assert len(axes.collections[0].get_offsets()) == 66
    assert axes.get_ylabel() == "a ratio"
    assert [text.get_text() for text in axes.texts] == [f"P = {comparison.table['p'][0]:.2g}"]
    highest = max(axes.collections[0].get_offsets().tolist(), key=lambda point: point[1])
    assert list(plot.find_cell(*axes.transData.transform(highest))[["field", "cell"]]) == [
        "drug1",
        10,
    ]
    assert plot.find_cell(-50, -50) is None


def matching(**what):
    return lambda sample, reference: Match(**what)


def test_an_effect_follows_from_the_averages_beside_it():
    cells = make_cells([4, 9, 5, 7], [1, 2, 1.5])
    # The pooled cells favour the largest replicate, and one replicate has no partner.
    cells = pd.concat([cells, *[cells[:11]] * 3], ignore_index=True)
    row = compare(cells).iloc[0]
    assert row["average"] == pytest.approx(stats.gmean([4, 9, 5]))
    assert row["effect"] == pytest.approx(row["average"] / row["reference_average"])
    row = compare(cells.assign(value=cells["value"] > 1.9), Measure("m", "m", "share")).iloc[0]
    assert row["effect"] == pytest.approx(row["average"] - row["reference_average"])


def test_the_interval_of_a_difference_of_shares_is_one_that_shares_can_have():
    cells = make_cells([1, 1], [1, 1])
    cells["value"] = cells["cell"] < np.repeat([11, 5, 0, 1], 11)
    row = compare(cells, Measure("m", "m", "share")).iloc[0]
    assert list(row[["low", "effect", "high"]]) == pytest.approx([-1, 15 / 22, 1])


def test_a_replicate_of_one_cell_is_left_out():
    cells = make_cells([4, 5, 4.5, 40], [1, 2, 1.5]).drop(range(34, 44))
    row = compare(cells, paired=False).iloc[0]
    assert list(row[["cells", "replicates"]]) == [33, 3]
    assert row["average"] == pytest.approx(stats.gmean([4, 5, 4.5]))
    assert row["note"] == "left out for too few cells: replicate r3"


def test_pairing_is_said_unless_it_was_asked_for():
    cells = make_cells([4, 9, 5], [1, 2, 1.5])
    for paired, is_said in ((None, True), (True, False), (False, False)):
        notes = " ".join(compare(cells, paired=paired).attrs["notes"])
        assert ("(r0, r1, r2) are tested as pairs" in notes) == is_said


@pytest.mark.parametrize(("fold", "has_p"), [(1.01, True), (1.5, True), (1.9, False), (3, False)])
def test_a_p_is_given_only_if_its_interval_lies_beyond_the_doubts(fold, has_p):
    doubts = (Doubt("focus differs", np.log(fold)),)
    row = compare(make_cells([2, 2.1, 1.9], [1, 1, 1]), match=matching(doubts=doubts)).iloc[0]
    assert row["effect"] == pytest.approx(2, rel=0.01)
    assert list(row[["low", "high", "p", "p_adjusted"]].notna()) == [has_p] * 4
    assert row["note"] == ("" if has_p else "no P: focus differs, which could explain this")


def test_what_nothing_can_be_said_of_has_no_effect_and_the_plot_says_why():
    match = matching(doubts=(Doubt.barring("the files' scales differ"),))
    comparison = compare_samples(make_cells([4, 9, 5], [1, 2, 1.5]), RATIO, SAMPLES, match=match)
    assert comparison.table[["effect", "p"]].isna().all(axis=None)
    draw_superplot(axes := make_figure().add_subplot(), comparison)
    assert axes.texts[0].get_text().split() == [
        "not",
        "compared:",
        "the",
        "files'",
        "scales",
        "differ",
    ]


def test_a_reference_is_matched_to_each_sample_by_itself():
    cells = make_cells([4, 9, 5], [1, 2, 1.5])
    halved = {SAMPLES[1]: cells["value"][33:] / 2}
    alone = compare_samples(
        cells, RATIO, SAMPLES, match=matching(values=halved, matched=("scale",))
    )
    assert list(alone.replicates["value"][3:]) == pytest.approx([0.5, 1, 0.75])
    assert alone.table["note"][0] == "matched in scale"
    draw_superplot(axes := make_figure().add_subplot(), alone)
    assert "after matching\nthe imaging" in [text.get_text() for text in axes.get_legend().texts]

    cells = pd.concat([cells, cells[:33].assign(condition="heat")], ignore_index=True)

    def match(sample, reference):
        return Match(halved if sample == SAMPLES[0] else {})

    both = compare_samples(cells, RATIO, [*SAMPLES, Sample("A", "heat")], match=match)
    assert both.table["effect"][0] == pytest.approx(2 * both.table["effect"][2])
    assert list(both.replicates["value"][3:6]) == pytest.approx([1, 2, 1.5])
    assert list(both.matched["value"]) == pytest.approx([0.5, 1, 0.75])
    assert set(both.matched["matched_to"]) == {"A [drug]"}


def test_cells_of_two_kinds_are_described_as_that():
    cells = make_cells([1, 1, 1], [1, 1.1, 0.9])
    cells.loc[(cells["condition"] == "drug") & (cells["cell"] % 2 == 1), "value"] *= 10
    notes = compare(cells)["note"]
    assert notes[0] == "two populations: 55% of its cells near 1, and the rest near 10"
    assert notes[1] == "the reference"


def doubt(shift):
    return lambda *pair: Match(doubts=(Doubt("exposure differs", shift),))


def test_a_doubt_that_the_interval_allows_for_leaves_no_difference_standing():
    cells = make_cells([1, 1.2, 0.9], [1.1, 0.9, 1])
    assert compare(cells, match=doubt(0.1))["p"][0] > 0.05
    assert compare(cells, match=doubt(0.6))["note"][0].startswith("no P: exposure differs")


def test_a_doubt_of_a_fold_still_counts_where_a_blank_sample_makes_the_effects_differences():
    cells = make_cells([1500, 1510, 1505], [1000, 1010, 1000])
    cells = pd.concat([cells, cells.assign(protein="B", value=0.0)], ignore_index=True)
    sure, unsure = (compare(cells, match=doubt(np.log(fold))).iloc[0] for fold in (1.1, 2))
    assert (sure["effect_type"], sure["p"] < 0.01) == ("difference", True)
    assert unsure["note"].startswith("no P: exposure differs")


def test_a_folds_interval_is_that_of_the_logarithms_paired_by_name():
    drug, untreated = [4, 9, 5], [1, 2, 1.5]
    cells = make_cells(drug, untreated)
    row = compare(pd.concat([cells[:33][::-1], cells[33:]])).iloc[0]
    interval = stats.ttest_rel(np.log(drug), np.log(untreated)).confidence_interval()
    assert list(row[["low", "high"]]) == pytest.approx(np.exp(interval))
    assert row["mean"] == pytest.approx(cells["value"][:33].mean())


def test_two_replicates_of_one_name_are_pairs_only_if_asked():
    cells = make_cells([4, 9], [1, 2])
    assert [compare(cells, paired=one)["test"][0] for one in (None, True)] == [
        "Welch t",
        "paired t",
    ]


def test_a_withheld_p_counts_among_the_comparisons():
    cells = make_cells([4, 9, 5], [1, 2, 1.5])
    cells = pd.concat([cells, cells[:33].assign(condition="heat")], ignore_index=True)

    def match(sample, reference):
        return Match(doubts=(Doubt("focus differs", 9.0),) * (sample.condition == "heat"))

    table = compare_samples(cells, RATIO, [*SAMPLES, Sample("A", "heat")], match=match).table
    assert table["p"].count() == 1
    assert table["p_adjusted"][0] == pytest.approx(2 * table["p"][0])


def test_nothing_is_compared_with_a_reference_that_has_no_signal():
    row = compare(make_cells([4, 5, 7], [1, 1.1, 0.9]), blank=SAMPLES[1:]).iloc[0]
    assert (np.isnan(row["effect"]), row["note"]) == (
        True,
        "not compared: its reference is too dim",
    )


@pytest.mark.parametrize("fold", [2, 0.5])
@pytest.mark.parametrize("matched", [(), ("scale",)])
def test_a_doubt_in_sds_is_of_the_cells_and_matching_adds_a_tenth_of_one(fold, matched):
    cells = make_cells(fold * np.array([1.001, 1, 0.999]), [1, 1, 1])
    sds = np.log(2) / np.log(1.1 ** np.arange(11)).std() - 0.1 * len(matched)
    for spreads, has_p in ((sds - 0.04, True), (sds + 0.04, False)):
        match = matching(matched=matched, doubts=(Doubt("lost", spreads=spreads),))
        assert compare(cells, match=match)["p"].notna()[0] == has_p


def test_a_measure_that_only_some_cells_have_is_not_doubted_for_that():
    cells = make_cells([1, 1.02], [1, 1.01])
    cells.loc[(cells["cell"] % 2 == 1) & (cells["condition"] == "drug"), "value"] = np.nan
    assert compare(cells, Measure("bud", "bud", "amount", is_of_some=True))["p"].notna()[0]


def test_losing_cells_moves_a_mean_at_most_as_cutting_off_a_normal_tail_does():
    assert Doubt.of_loss("", 0.2).spreads == pytest.approx(
        stats.truncnorm.mean(stats.norm.ppf(0.2), np.inf)
    )


def test_independent_doubts_add_in_quadrature_and_slight_ones_are_passed_over():
    doubts = Doubt("", 3.0), Doubt("", 1.0, spreads=1.5)
    assert find_reach(doubts, spread=2) == 5
    assert keep_weighty(doubts, spread=2, least=1.6) == [doubts[1]]


def test_one_well_on_two_plates_is_two_replicates_unless_they_are_named():
    places = pd.DataFrame({"replicate": ["", "", "x", "x"], "plate": [*"1212"], "well": "A01"})
    assert list(name_replicates(places)) == ["1 A01", "2 A01", "x", "x"]


def test_a_replicate_is_scant_only_if_it_is_small_and_far_smaller_than_the_largest():
    assert is_scant(np.array([9, 10, 500])).tolist() == [True, False, False]
    assert is_scant(np.array([3, 4, 20])).tolist() == [True, False, False]


def test_a_wild_type_is_the_reference_of_strains_and_a_few_controls_are_not_that_of_a_screen():
    assert set(choose_references([Sample("A"), Sample("WT")], None)[0].values()) == {Sample("WT")}
    screen = [Sample(f"P{n}", "YPD") for n in range(30)]
    assert choose_reference([*screen, Sample("P0", "control")]) == "YPD"


def test_a_test_of_only_the_shared_replicates_says_so():
    assert (
        compare(make_cells([4, 9, 5, 7], [1, 2, 1.5]))["note"][0]
        == "tested on the 3 replicates that both have"
    )


def test_cells_with_no_value_are_counted_and_are_a_doubt_in_the_reference_too():
    cells = make_cells([1, 1.02], [1, 1.01])
    table = compare(
        cells.assign(value=cells["value"].mask((cells["cell"] < 4) & (cells.index > 21)))
    )
    assert table["note"][0].startswith("no P: 0% of its cells have no value, and 36% of")
    assert any(note.startswith("8 of 44 cells were left out") for note in table.attrs["notes"])
