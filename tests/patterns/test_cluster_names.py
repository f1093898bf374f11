import numpy as np

from napari_plast.analysis.exemplars import find_exemplars
from napari_plast.profiles.search import Profiles, scale_to_unit


def test_a_cluster_is_named_only_for_what_most_of_it_is_and_says_by_whom():
    vectors = np.repeat(np.eye(3), [5, 4, 3], axis=0)
    vectors = scale_to_unit(vectors + np.random.default_rng(0).normal(0, 0.02, vectors.shape))
    profiles = Profiles(tuple("abcdefghijkl"), vectors)
    catalog = {"ER": {"a", "b", "c"}, "Golgi": {"f"}, "actin": {"j"}}
    calls = dict.fromkeys("abcdefgh", "nucleus") | {"k": "bud"}
    clusters = find_exemplars(profiles, 3, catalog, "ward", calls).clusters
    assert list(clusters["name"]) == ["ER", "nucleus (built-in)", "cluster 3"]
    assert list(clusters["compartment_source"]) == ["catalog", "built-in reference", ""]


def test_dim_proteins_are_listed_apart_and_name_no_cluster():
    vectors = np.repeat(np.eye(2), [6, 2], axis=0)
    vectors = scale_to_unit(vectors + np.random.default_rng(0).normal(0, 0.02, vectors.shape))
    profiles, catalog = Profiles(tuple("abcdefgh"), vectors), {"ER": set("abc"), "bud": set("gh")}
    calls = dict.fromkeys("abc", "nucleus")
    found = find_exemplars(profiles, 2, catalog, "ward", calls, dim=set("abc"))
    assert list(found.proteins["name"]) == 3 * ["too dim"] + 3 * ["cluster 1"] + 2 * ["bud"]
    assert list(found.clusters["compartment"]) == ["", "bud", ""]
    assert found.clusters["exemplar"].iloc[-1] in "abc"
    nothing = find_exemplars(profiles, 2, catalog, dim=set("abcdefgh"))
    assert list(nothing.clusters["name"]) == ["too dim"]
