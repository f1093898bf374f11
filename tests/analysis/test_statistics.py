from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.metrics import precision_recall_curve
from statsmodels.stats.multitest import multipletests

from napari_plast.analysis import affinity
from napari_plast.analysis.complexes import compare_searches, search_complexes
from napari_plast.analysis.embedding import embed_profiles
from napari_plast.analysis.enrichment import compare_known_and_new, measure_enrichment
from napari_plast.analysis.exemplars import find_exemplars
from napari_plast.analysis.heat_map import arrange_heat_map
from napari_plast.analysis.network_null import average_rows, find_two_sided_p, shuffle_names
from napari_plast.analysis.pairs import count_compartments, study_pairs
from napari_plast.analysis.statistics import permute_difference, regress
from napari_plast.profiles.search import Profiles, scale_to_unit

NAMES = tuple(f"P{n:02}" for n in range(60))
CLASSES = {f"c{k}": set(NAMES[k::4]) for k in range(4)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_profiles(rng, noise):
    return Profiles(
        NAMES, scale_to_unit(np.eye(10)[np.arange(60) % 4] + rng.normal(0, noise, (60, 10)))
    )


def test_permutation_tests_agree_with_scipy_and_are_never_zero(rng):
    first, second = rng.normal(size=8), rng.normal(0.7, size=7)
    for name, p in permute_difference(first, second).items():
        average = getattr(np, name)
        exact = stats.permutation_test(
            (first, second), lambda a, b, f=average: abs(f(a) - f(b)), alternative="greater"
        )
        assert p == pytest.approx(exact.pvalue, abs=0.015)
    assert permute_difference(np.arange(50.0), np.arange(50.0) + 99)["mean"] == 1 / 10_001


def test_regression_agrees_with_statsmodels(rng):
    factors = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    response = factors["a"] + rng.normal(size=40)
    factors.loc[3, "b"] = np.nan
    ours, theirs = (
        regress(response, factors),
        sm.OLS(response, sm.add_constant(factors), missing="drop").fit(),
    )
    assert np.allclose(
        ours[["coefficient", "t", "p"]].T,
        [theirs.params[1:], theirs.tvalues[1:], theirs.pvalues[1:]],
    )
    assert ours["r_squared"][0] == pytest.approx(theirs.rsquared)
    assert ours["f"][1] == pytest.approx(theirs.f_test("b = 0").fvalue)


def test_enrichment_agrees_with_fisher_and_statsmodels():
    group = set(NAMES[:40:4] + NAMES[1:4])
    table = measure_enrichment({"g": group}, CLASSES, NAMES)
    assert table["p"][0] == pytest.approx(stats.fisher_exact([[10, 3], [5, 42]], "greater").pvalue)
    assert np.allclose(table["p_adjusted"], multipletests(table["p"], method="fdr_bh")[1])


def test_pairs(rng):
    pairs = pd.DataFrame(
        {
            "protein_a": NAMES[:20],
            "protein_b": NAMES[4:14] + NAMES[11:21],
            "group": ["near"] * 10 + ["far"] * 10,
        }
    )
    assigned = {name: {f"c{n % 4}", "all"} for n, name in enumerate(NAMES)}
    study = study_pairs(make_profiles(rng, 0.05), pairs, assigned, percentile=30)
    summary = study.summarise().set_index("group")
    assert list(summary["median_shared_ratio"][:2]) == [1, 1 / 3]
    assert list(summary["median_compartments"][:2]) == [2, 3]
    assert summary["dissimilar_share"]["near"] == 0
    assert summary["pairs"]["random pairs"] == 60 * 59 / 2 - 20
    together = study_pairs(make_profiles(rng, 0.05), pairs.assign(group="g"), percentile=23)
    assert (
        together.test_shared_function(CLASSES, "paper")["p"][0]
        == stats.fisher_exact([[10, 0], [0, 10]]).pvalue
    )
    tests = study.compare_groups().set_index(["group", "against", "measure"])
    assert tests.xs("near")["p_mean"].max() < 0.01


def test_function_is_shared_from_three_quarters_of_the_terms(rng):
    pairs = pd.DataFrame({"protein_a": NAMES[:2], "protein_b": NAMES[4:6], "group": "g"})
    terms = {term: set(NAMES[:6]) for term in "abc"} | {"d": set(NAMES[:2]), "e": {NAMES[1]}}
    row = study_pairs(make_profiles(rng, 0.01), pairs, percentile=30).test_shared_function(terms)
    assert list(row.iloc[0, 1:5]) == [1, 1, 0, 0]


def test_one_bait_is_one_piece_of_evidence(rng):
    profiles = Profiles(NAMES, scale_to_unit(rng.normal(0.5, 1, (60, 10))))
    typical = (1 - profiles.vectors @ profiles.vectors.T).sum(axis=1)
    bait = NAMES[np.argsort(typical)[-6]]
    pairs = pd.DataFrame({"protein_a": bait, "protein_b": sorted({*NAMES} - {bait}), "group": "g"})
    study = study_pairs(profiles, pairs)
    assert study.compare_groups(test="paper")["p_mean"][0] < 0.001
    # Six of the 60 proteins would have given as high a mean.
    assert study.compare_groups()["p_mean"][0] == pytest.approx(2 * 6 / 60, abs=0.03)


def test_errors_of_pairs_come_from_leaving_each_protein_out(rng):
    ends = np.array(list(combinations(range(12), 2)))
    x, y = rng.normal(size=(2, 12))[:, ends].sum(axis=2)
    fit = sm.OLS(y, design := sm.add_constant(x)).fit()
    others = [(ends != protein).all(axis=1) for protein in range(12)]
    moves = np.array([np.polyfit(x[rows], y[rows], 1)[0] for rows in others]) - fit.params[1]
    own = fit.resid * (design @ fit.normalized_cov_params)[:, 1]
    error = np.sqrt(moves @ moves - own @ own)
    assert error > fit.bse[1]
    ours = regress(pd.Series(y), pd.DataFrame({"x": x}), ends)
    assert ours["t"][0] == pytest.approx(fit.params[1] / error)


def test_complex_search_agrees_with_scikit_learn(rng):
    profiles, subunits = make_profiles(rng, 0.4), list(range(0, 24, 4))
    complexes = {
        "x": {NAMES[n] for n in subunits},
        "y": set(NAMES[1:17:4]),
        "z": set(NAMES[2:14:4]),
    }
    table = search_complexes({"profiles": profiles}, complexes, {"catalog": CLASSES}, 1)
    best = []
    for query in subunits:
        others = np.delete(np.arange(60), query)
        precision, recall, _ = precision_recall_curve(
            np.isin(others, subunits), profiles.vectors[others] @ profiles.vectors[query]
        )
        best.append((2 * precision * recall / (precision + recall + 1e-12)).max())
    assert list(table["method"][:3]) == ["profiles", "catalog as profiles", "catalog"]
    assert list(table["f1"][:3]) == pytest.approx([np.mean(best), *[2 * 5 / (5 + 14)] * 2])
    tests = compare_searches(table, "paper").set_index(["method", "against"])
    p = stats.ttest_rel(table["f1"][::3], table["f1"][2::3], alternative="greater").pvalue
    assert list(tests.loc[("profiles", "catalog"), ["p", "p_adjusted"]]) == pytest.approx(
        [p, min(6 * p, 1)]
    )
    assert tests["p"]["catalog", "profiles"] == pytest.approx(1 - p)


@pytest.mark.parametrize("method", ["affinity", "ward", "unconverged", "sampled"])
def test_clusters_are_the_classes(rng, method, monkeypatch):
    if method == "unconverged":
        monkeypatch.setattr(affinity, "_MAX_ITERATIONS", 2)
    if method == "sampled":
        monkeypatch.setattr("napari_plast.analysis.exemplars.AFFINITY_LIMIT", 30)
    found = find_exemplars(
        make_profiles(rng, 0.1), 4, CLASSES, "ward" if method == "ward" else "affinity"
    )
    assert {
        name: set(listed) for name, listed in found.proteins.groupby("name")["protein"]
    } == CLASSES
    assert bool(found.notes) == (method in ("unconverged", "sampled"))


def test_complexes_that_share_subunits_count_once(rng):
    chain = {f"c{n}": set(NAMES[8 * n : 8 * n + 9 : 4]) for n in range(6)}
    complexes = chain | {"apart": set(NAMES[1:10:4]), "too small": {NAMES[0], NAMES[1]}}
    table = search_complexes({"a": make_profiles(rng, 0.4)}, complexes, {}, 1)
    assert list(table["family"]) == ["c0"] * 6 + ["apart"]
    worse = table.assign(method="b", f1=table["f1"] - np.linspace(0.1, 0.11, 7))
    both = pd.concat([table, worse])
    # Two families both favour a, as they would one time in four by chance.
    assert list(compare_searches(both)["p"]) == pytest.approx([1 / 4, 1], abs=0.02)
    assert compare_searches(both, "paper")["p"][0] < 1e-6


def test_enrichment_counts_only_the_screens_proteins_and_corrects_for_terms_with_no_overlap():
    terms = CLASSES | {"c0": CLASSES["c0"] | {"absent"}, "elsewhere": {"absent"}}
    (row,) = measure_enrichment({"g": {*NAMES[:20:4], "absent"}}, terms, NAMES).itertuples()
    assert (row.overlap, row.group_size, row.term_size, row.fold) == (5, 5, 15, 4)
    assert row.p_adjusted == pytest.approx(4 * stats.hypergeom.pmf(5, 60, 15, 5))


def test_a_term_is_shared_if_both_the_known_members_and_the_new_ones_are_rich_in_it():
    known = {"both": set(NAMES[:24:4]), "one": set(NAMES[1:24:4])}
    assigned = {"both": set(NAMES[:44:4]), "one": set(NAMES[1:28:4])}
    table = compare_known_and_new(assigned, known, CLASSES, NAMES)
    assert table[["members", "group_size", "shared"]].to_numpy().tolist() == [
        ["known", 6, True],
        ["new", 5, True],
        ["known", 6, False],
        ["new", 1, False],
    ]


def test_a_shuffles_p_is_twice_the_smaller_tail_with_the_observed_value_in_it():
    null = np.r_[np.arange(99.0), np.nan]
    assert [find_two_sided_p(one, null) for one in (-1, 3, 49, 97.5)] == [0.02, 0.1, 1, 0.04]
    assert average_rows(np.array([[1, np.nan, 2, 9]])).ravel().tolist() == [2, 4]


def test_pairs_are_measured_by_cosine_and_cut_at_a_percentile_of_the_random_ones(rng):
    profiles = make_profiles(rng, 0.05)
    pairs = pd.DataFrame(
        {"protein_a": NAMES[:3], "protein_b": [NAMES[4], NAMES[5], NAMES[7]], "group": "g"}
    )
    study = study_pairs(profiles, pairs, abundance={NAMES[0]: 10, NAMES[4]: 1000}, percentile=25)
    own = 1 - (profiles.vectors[:3] * profiles.vectors[[4, 5, 7]]).sum(axis=1)
    random = study.pairs[3:]
    assert list(study.given["dissimilarity"]) == pytest.approx(own)
    assert study.given["log_abundance"].dropna().tolist() == [2]
    assert random["dissimilar"].mean() == pytest.approx(0.75, abs=0.001)
    assert list(
        study.compare_groups().loc[0, ["median_difference", "mean_difference"]]
    ) == pytest.approx(
        [
            np.median(own) - random["dissimilarity"].median(),
            own.mean() - random["dissimilarity"].mean(),
        ]
    )
    shares = study.share_by_term({"one": {NAMES[7]}, "two": {NAMES[0], NAMES[2]}})
    assert shares.iloc[:, 1:].to_numpy().tolist() == [["two", 2, 0.5], ["one", 1, 1]]


def test_compartments_are_counted_for_annotated_proteins():
    table = count_compartments({"A": {"x"}, "B": {"x"}}, {"x": {"A"}, "y": {"A", "C"}})
    assert table.to_dict("records") == [{"protein": "A", "assigned": 1, "annotated": 2}]


def test_a_query_of_subunits_is_no_part_of_what_it_finds(rng):
    # One of the five subunits lies outside the category, which has 15 members.
    complexes = {"x": {*NAMES[:16:4], NAMES[1]}}
    table = search_complexes({"a": make_profiles(rng, 0.1)}, complexes, {"catalog": CLASSES}, 3)
    row = table.query("method == 'catalog' and query_size == 3").iloc[0]
    assert row["precision"] == pytest.approx(0.4 * 1 / 12 + 0.6 * 2 / 13)
    assert row["recall"] == pytest.approx(0.4 * 1 / 2 + 0.6 * 2 / 2)


@pytest.mark.parametrize("method", ["affinity", "ward"])
def test_clusters_come_largest_first_each_around_its_most_central_member(rng, method):
    vectors = scale_to_unit(
        np.repeat(np.eye(3), [10, 30, 20], axis=0) + rng.normal(0, 0.1, (60, 3))
    )
    found = find_exemplars(Profiles(NAMES, vectors), 3, method=method)
    assert list(found.proteins["cluster"]) == [3] * 10 + [1] * 30 + [2] * 20
    apart = 1 - vectors[10:40] @ vectors[10:40].T
    centre = apart.sum(axis=1).argmin()
    assert found.clusters["exemplar"][0] == NAMES[10 + centre]
    assert found.list_members(1) == [NAMES[10 + at] for at in apart[centre].argsort()]
    assert list(found.proteins["dissimilarity"][10:40]) == pytest.approx(apart[centre], abs=1e-6)


def test_shuffled_pairs_measure_what_any_two_different_proteins_do(rng):
    vectors, assigned = scale_to_unit(rng.normal(size=(4, 3))), np.tri(4, dtype=bool)
    null = shuffle_names(vectors, assigned, np.array([[0, 1]]), {"g": np.array([0])})
    drawn = np.c_[null["g", "dissimilarity"][1], null["g", "shared_ratio"][1]]
    expected = [
        (1 - vectors[a] @ vectors[b], (a + 1) / (b + 1)) for a, b in combinations(range(4), 2)
    ]
    assert np.allclose(np.unique(drawn.round(5), axis=0), sorted(expected), atol=1e-4)


def test_a_slope_that_few_proteins_decide_has_few_degrees_of_freedom(rng):
    ends = np.array(list(combinations(range(12), 2)))
    x, y = rng.normal(size=(2, 12))[:, ends].sum(axis=2)
    whole = np.polyfit(x, y, 1)[0]
    moves = np.square(
        [
            np.polyfit(x[rows], y[rows], 1)[0] - whole
            for rows in (ends != np.c_[:12][..., None]).all(axis=2)
        ]
    )
    for sign in (1, -1):
        row = regress(pd.Series(sign * y), pd.DataFrame({"x": x}), ends).iloc[0]
        assert row["p"] == pytest.approx(
            2 * stats.t.sf(abs(row["t"]), moves.sum() ** 2 / (moves @ moves))
        )


def test_dissimilarity_is_modelled_by_the_pairs_own_numbers_and_their_abundance(rng):
    pairs = pd.DataFrame(
        {"protein_a": NAMES[:20], "protein_b": NAMES[:19:-2], "group": "g", "age": rng.random(20)}
    )
    study = study_pairs(
        make_profiles(rng, 0.3),
        pairs,
        abundance=dict(zip(NAMES, rng.lognormal(size=60), strict=True)),
    )
    fit = sm.OLS(
        study.given["dissimilarity"], sm.add_constant(study.given[["age", "log_abundance"]])
    ).fit()
    assert study.fit_regressions("paper").set_index("factor")["p"].to_dict() == pytest.approx(
        fit.pvalues[1:].to_dict()
    )


def test_a_cluster_is_named_by_a_majority_or_by_enrichment_and_else_not(rng):
    profiles = make_profiles(rng, 0.05)
    calls = dict.fromkeys(NAMES[1:33:4], "ER") | dict.fromkeys(NAMES[2:30:4], "Golgi")
    found = find_exemplars(
        profiles, 4, {"rich": set(NAMES[:20:4]), "one": {NAMES[3]}}, "ward", calls
    )
    assert [name.rstrip(" 1234") for name in found.proteins["name"][:4]] == [
        "rich",
        "ER (built-in)",
        "cluster",
        "cluster",
    ]


@pytest.mark.parametrize("layout", ["tsne", "mds"])
def test_proteins_beyond_the_maps_limit_are_placed_among_their_own(rng, layout, monkeypatch):
    monkeypatch.setattr("napari_plast.analysis.embedding.MAP_LIMIT", 40)
    points = embed_profiles(make_profiles(rng, 0.05), layout)[["x", "y"]].to_numpy()
    apart, is_alike = (
        np.linalg.norm(points[:, None] - points, axis=2),
        np.c_[:60] % 4 == np.arange(60) % 4,
    )
    assert apart[is_alike].max() < apart[~is_alike].min()


def test_a_heat_map_groups_proteins_by_where_they_are_not_by_where_they_are_not():
    rows = [
        (name, f"c{k}", -3.0 if k == n % 2 else 30.0 * (k == 2 + n // 2 % 2))
        for n, name in enumerate(NAMES[:8])
        for k in range(4)
    ]
    table = arrange_heat_map(pd.DataFrame(rows, columns=["protein", "compartment", "z"]))
    assert np.count_nonzero(np.diff(table["c0"])) == 1
