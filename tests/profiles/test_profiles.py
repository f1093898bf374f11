from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import linalg, stats

from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.compartments import CompartmentScorer, find_best_compartments
from napari_plast.profiles.learning import describe_robustly, fit_model
from napari_plast.profiles.metric import LocalMetric
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.neighbour_scores import make_neighbour_test
from napari_plast.profiles.paper_scores import standardise_as_paper
from napari_plast.profiles.sampling import sample_cells
from napari_plast.profiles.search import Profiles, scale_to_unit, search
from napari_plast.profiles.trust import assess_protein
from napari_plast.settings import MapSettings, ProfileSettings


def make_screen(classes, plates=None, effect=0.0):
    rng = np.random.default_rng(0)
    centres, effects = rng.normal(size=(20, 40)), effect * rng.normal(size=(9, 40))
    return [
        ProteinCells(
            f"P{n:03}",
            centres[k] + effects[p] + rng.normal(0, 0.2, 40) + rng.normal(size=(15, 40)),
            plates=[f"plate {p}"] * 15,
        )
        for n, (k, p) in enumerate(
            zip(classes, [0] * len(classes) if plates is None else plates, strict=True)
        )
    ]


def profile(screen, labels=None, **settings):
    model = fit_model(lambda: screen, ProfileSettings(**settings), labels)
    model = ProfileModel.from_bytes(model.to_bytes())
    return Profiles(
        tuple(cells.protein for cells in screen), np.array([model.profile(c) for c in screen])
    )


def find_nearest(profiles):
    return (profiles.vectors @ profiles.vectors.T - 3 * np.eye(len(profiles))).argmax(axis=1)


@pytest.mark.parametrize("method", ["whitened", "mean", "svm"])
def test_profiles_ignore_order_and_gaps_and_find_their_class(method):
    classes = np.arange(12) % 3
    screen = make_screen(classes)
    for cells in screen:
        cells.features[:, 0], cells.features[:, 1], cells.features[2, 2:4] = (
            np.nan,
            7,
            (np.nan, -np.inf),
        )
    labels = {cells.protein: str(k) for cells, k in zip(screen, classes, strict=True)}
    profiles = profile(screen, labels, method=method)
    assert profiles.vectors.shape == (12, 38)
    assert np.allclose(np.linalg.norm(profiles.vectors, axis=1), 1)
    assert np.array_equal(classes[find_nearest(profiles)], classes)
    backwards = [cells.take(np.arange(15)[::-1]) for cells in screen]
    assert np.array_equal(profile(backwards, labels, method=method).vectors, profiles.vectors)


def test_search_takes_the_mean_over_the_queries():
    profiles = Profiles(tuple("ABCD"), scale_to_unit(np.array([[1.0, 0], [0, 1], [1, 1], [-1, 0]])))
    table = search(profiles, ["A", "B"])
    assert list(table["protein"]) == ["C", "D"]
    assert list(table["dissimilarity"]) == pytest.approx([1 - 0.5**0.5, 1.5])


def test_plate_effects_are_removed_but_a_plate_of_one_compartment_is_not():
    classes, plates = np.r_[np.arange(96) % 8, [19] * 12], np.r_[np.arange(96) // 24, [4] * 12]
    screen = make_screen(classes, plates, effect=0.4)
    before, after = (profile(screen, correct_plates=flag) for flag in (False, True))
    assert (plates[find_nearest(before)] == plates)[:96].mean() > 0.9
    assert (plates[find_nearest(after)] == plates)[:96].mean() < 0.35
    assert np.array_equal(classes[find_nearest(after)], classes)
    assert (after.vectors[96:] @ after.vectors[96:].T).min() > 0.7


def test_trust():
    screen = [
        replace(
            c,
            brightness=np.linspace(9, 11, 15) * (n + 1),
            peak=np.full(15, 20 * (n + 1)),
            noise=np.full(15, 25),
        )
        for n, c in enumerate(make_screen([0, 1, 2]))
    ]
    for control, expected in ((None, [True, False, False]), ("P001", [True, True, False])):
        model = fit_model(lambda: screen, ProfileSettings(control=control))
        assert [assess_protein(cells, model).dim for cells in screen] == expected
    assert not assess_protein(replace(screen[0], peak=np.full(15, 90)), model).dim
    mixed = ProteinCells(
        "M", np.vstack([screen[0].features, screen[1].features]), replicates=["1"] * 15 + ["2"] * 15
    )
    assert (
        assess_protein(mixed, model).agreement
        < 0
        < 0.5
        < assess_protein(screen[0], model).agreement
    )


@pytest.mark.parametrize("members", [1, 3, 11, 14])
def test_the_null_is_exact(members):
    test = make_neighbour_test(14, members)
    points = np.pad(test.points, (0, 14 - len(test.points)))
    totals = np.array([sum(chosen) for chosen in combinations(points, members)])
    for total in np.unique(totals):
        assert test.p[total] == pytest.approx((totals >= total).mean())
    assert np.isfinite(test.z).all()


def test_the_local_metric_is_the_plain_one_whether_or_not_it_builds_on_an_earlier():
    rng, metric = np.random.default_rng(0), None
    vectors = scale_to_unit(rng.normal(size=(60, 8))).astype(np.float32)
    for moved in range(20):
        vectors = vectors.copy()
        vectors[moved] = scale_to_unit(rng.normal(size=8))
        nearest = np.argsort(-vectors @ vectors.T, axis=1)[:, 1:4]
        steps = (vectors[:, None] - vectors[nearest]).reshape(-1, 8)
        scatter = steps.T @ steps
        ridge = (0.01 + 1.5 * 8 / 60) * np.trace(scatter) / 8
        products = vectors @ np.linalg.inv(np.eye(8) + scatter / ridge) @ vectors.T
        lengths = np.sqrt(np.diag(products))
        weighed = (metric := LocalMetric(vectors, metric)).weigh(vectors)
        assert np.allclose(weighed @ weighed.T, products / np.outer(lengths, lengths), atol=1e-5)


def test_a_protein_is_left_out_of_its_own_compartments_and_a_dim_one_out_of_all():
    classes = np.arange(120) % 6
    profiles = profile(make_screen(classes))
    members = {f"c{k}": set(np.array(profiles.proteins)[classes == k]) for k in range(6)} | {
        "lone": {"P000"}
    }
    scorer = CompartmentScorer(profiles, members | {"dim": {"P001"}}, MapSettings(), dim=["P001"])
    table = scorer.score_vectors(profiles.vectors, profiles.proteins)
    table["protein"] = np.take(profiles.proteins, table["row"])
    assert "dim" not in scorer.compartments
    assert len(table) == 120 * 7
    assert np.isfinite(table["z"]).all()
    assert list(find_best_compartments(table)["compartment"]) == [f"c{k}" for k in classes]
    assert set(table.query("assigned")["protein"]) == set(profiles.proteins)
    own = table.set_index(["protein", "compartment"]).loc["P000"]
    assert own["p_adjusted"]["lone"] == 1
    assert own["dissimilarity"]["c0"] == pytest.approx(
        1 - (profiles.vectors[6::6] @ profiles.vectors[0]).mean(), abs=1e-5
    )
    assert "cannot reach the threshold" in scorer.explain_limits()[0]


def test_the_papers_rule_takes_its_null_from_the_rightmost_mode():
    scores = np.r_[np.random.default_rng(0).normal(1.1, 0.05, 2000), [0.6] * 500]
    assert standardise_as_paper(scores[None])[0, -1] == pytest.approx(-10, rel=0.1)


def test_a_gap_is_filled_with_the_proteins_median():
    values = np.array([[1, np.nan], [np.inf, np.nan], [2, np.nan], [4, np.nan], [90, np.nan]])
    np.testing.assert_equal(ProteinCells("", values).fill_gaps()[1], [3, np.nan])


def test_one_wild_cell_sets_neither_a_features_scale_nor_its_proteins_profile():
    values = np.random.default_rng(0).normal(5, 2, (2000, 1))
    wild = np.r_[values, [[500], [np.nan]]]
    assert np.ravel(describe_robustly(wild, 4)) == pytest.approx(
        [values.mean(), values.std()], rel=0.01
    )
    model = fit_model(lambda: [ProteinCells("", wild)], ProfileSettings())
    assert model.standardise_values(np.c_[[500, -500, np.nan]]).ravel() == pytest.approx(
        [4, -4, 0], abs=0.01
    )


def test_a_mean_profile_points_from_the_average_protein_however_many_cells_each_has():
    screen = [
        cells.take(np.arange(count))
        for cells, count in zip(make_screen([0, 1, 2]), (15, 3, 6), strict=True)
    ]
    means = np.array([cells.features.mean(axis=0) for cells in screen])
    expected = (means - means.mean(axis=0)) / np.vstack([one.features for one in screen]).std(
        axis=0
    )
    assert np.allclose(profile(screen, method="mean").vectors, scale_to_unit(expected), atol=1e-4)


def test_whitening_weakens_what_varies_between_the_cells_of_one_protein():
    screen = make_screen([0, 1, 2, 3])
    model = fit_model(lambda: screen, ProfileSettings(method="whitened"))
    within = sum(np.cov(model.standardise(cells).T) for cells in screen)
    nuisance = within / (0.3 * within.diagonal().mean())
    expected = linalg.inv(linalg.sqrtm(np.eye(40) + nuisance))
    assert np.allclose(model.transform, expected, atol=1e-4)


def test_a_sample_of_cells_takes_from_every_protein_in_turn():
    screen = make_screen(np.arange(10))
    screen[0] = screen[0].take(np.arange(1))
    assert (
        np.unique(sample_cells(screen, 28, 0).proteins, return_counts=True)[1].tolist()
        == [1] + [3] * 9
    )


def test_a_compartments_p_is_among_the_other_proteins_and_corrected_for_all_compartments():
    classes = np.arange(24) % 6
    profiles = profile(make_screen(classes))
    members = {f"c{k}": set(profiles.proteins[k::6]) for k in range(6)}
    scorer = CompartmentScorer(profiles, members, MapSettings())
    # The nearest proteins are the members, as they would be once among all the ways to draw them.
    for name, others, own in (("P000", 23, 3), ("new", 24, 4)):
        row = scorer.score_vectors(profiles.vectors[:1], name).iloc[0]
        assert row["p_adjusted"] == pytest.approx(6 * stats.hypergeom.pmf(own, others, own, own))


def test_the_signal_to_noise_ratio_is_of_the_median_cells_peak():
    (cells,) = screen = make_screen([0])
    model = fit_model(lambda: screen, ProfileSettings())
    for ratio, is_faint in ((5.9, True), (6.1, False)):
        trust = assess_protein(
            replace(cells, peak=np.r_[[2 * ratio] * 14, 900], noise=np.full(15, 2)), model
        )
        assert (trust.signal_to_noise, trust.faint) == (pytest.approx(ratio), is_faint)


def test_the_whitening_of_a_large_screen_weighs_all_its_proteins_alike():
    screen = make_screen(np.arange(60) % 6)
    first, second = (
        fit_model(lambda one=one: one, ProfileSettings()) for one in (screen, screen[::-1])
    )
    assert np.allclose(first.transform, second.transform, atol=1e-4)


def test_the_embedding_is_at_least_half_of_a_profile_and_more_where_cells_are_few():
    model = ProfileModel(
        np.arange(2),
        np.zeros(2),
        np.ones(2),
        np.array(np.inf),
        np.zeros(2),
        anchored=np.array([True, False]),
    )
    few, many, far = (
        model.profile(ProteinCells("", np.tile([3.0, detail], (count, 1))))
        for detail, count in ((1.3, 4), (1.3, 40_000), (1e5, 4))
    )
    assert many[1] / many[0] == pytest.approx(0.5**0.5, rel=0.01)
    assert few[1] < many[1] / 2
    assert far == pytest.approx([0.5**0.5] * 2)


def test_a_compartments_z_is_the_normal_quantile_of_its_mid_p():
    test = make_neighbour_test(14, 3)
    totals = np.array(
        [sum(chosen) for chosen in combinations(np.pad(test.points, (0, 14))[:14], 3)]
    )
    middle = (stats.rankdata(-totals) - 0.5) / len(totals)
    assert np.allclose(test.z[totals], stats.norm.ppf(middle))


def test_standard_scaling_gives_plain_z_scores_and_robust_scaling_ignores_a_wild_cell():
    values = np.random.default_rng(0).normal(size=(400, 2))
    values[0, 0] = 60
    plain, robust = (
        fit_model(lambda: [ProteinCells("P", values)], ProfileSettings(scaling=scaling))
        for scaling in ("standard", "robust")
    )
    assert [*plain.centre, *plain.scale] == pytest.approx([*values.mean(0), *values.std(0)])
    assert robust.scale == pytest.approx([1, 1], abs=0.15)


def test_the_svm_tries_several_costs_only_as_in_the_paper():
    screen = make_screen(np.arange(6) % 3)
    fixed, paper = (
        fit_model(lambda: screen, ProfileSettings(method="svm", svm_cost=cost)).costs
        for cost in ("fixed", "paper")
    )
    assert len(paper) > len(fixed) == 1
