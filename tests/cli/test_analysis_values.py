"""The analysis commands on a table whose right answers can be worked out by hand.

There are three patterns with 12 proteins each. The catalog lists the first nine of each.
"""

from math import comb

import numpy as np
import pandas as pd
import pytest

from napari_plast import Project
from napari_plast.settings import MapSettings, Settings

CLASSES = {name: [f"{name[0]}{n:02}" for n in range(12)] for name in ("ER", "Golgi", "nucleus")}
TRUTH = {protein: name for name, proteins in CLASSES.items() for protein in proteins}
LISTED = {name: proteins[:9] for name, proteins in CLASSES.items()}


def write_catalog(path, members):
    rows = [(protein, name) for name, proteins in members.items() for protein in proteins]
    pd.DataFrame(rows, columns=["protein", "compartment"]).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("values"), np.random.default_rng(0)
    patterns = dict(zip(CLASSES, np.eye(3).repeat(4, axis=1) * 4, strict=True))
    cells = [patterns[name] + rng.normal(size=(30, 12)) for name in TRUTH.values()]
    table = pd.DataFrame(np.vstack(cells), np.repeat(list(TRUTH), 30)).add_prefix("f")
    table.to_csv(folder / "cells.csv", index_label="protein")
    # So small a screen gives no P below the usual threshold.
    settings = Settings(map=MapSettings(method="paper", threshold=0.5))
    project = Project.import_table(folder / "cells.csv", folder / "project", settings=settings)
    project.set_catalog(write_catalog(folder / "catalog.csv", LISTED))
    return project.path


@pytest.fixture
def run(imported, plast, tmp_path):
    def run(command, *options):
        plast(command, imported, *options, "--out", tmp_path / "out.csv")
        return pd.read_csv(tmp_path / "out.csv")

    return run


@pytest.mark.parametrize("method", ["affinity", "ward"])
def test_cluster(run, imported, method):
    table = run("cluster", "--count", 3, "--method", method).set_index("protein")
    assert table["name"].to_dict() == TRUTH
    profiles = Project(imported).profiles().set_index("protein")
    dissimilarity = 1 - profiles @ profiles.T
    for proteins in CLASSES.values():
        medoid = dissimilarity.loc[proteins, proteins].sum().idxmin()
        assert set(table.loc[proteins, "exemplar"]) == {medoid}
        expected = dissimilarity.loc[proteins, medoid].to_numpy()
        assert table.loc[proteins, "dissimilarity"].to_numpy() == pytest.approx(expected, abs=1e-5)


def test_enrich(run, tmp_path):
    terms = {"folding": CLASSES["ER"][6:], "spread": ["E00", "G00", "n00"]}
    terms = write_catalog(tmp_path / "terms.csv", terms)
    row = run("enrich", "--terms", terms, "--clusters", 3).set_index(["group", "term"]).loc["ER"]
    p = comb(12, 6) / comb(36, 6)
    assert list(row.loc["folding", ["overlap", "fold", "p", "p_adjusted"]]) == pytest.approx(
        [6, 3, p, 2 * p]
    )
    assert row.loc["spread", "p"] == pytest.approx(1 - comb(24, 3) / comb(36, 3))

    table = run("enrich", "--terms", terms).query("term == 'folding'").set_index("members")
    assert table["proteins"].to_dict() == {"known": "E06; E07; E08", "new": "E09; E10; E11"}
    assert table.loc["new", "p"] == pytest.approx(comb(6, 3) / comb(36, 3))


def test_count(run, tmp_path):
    catalog = write_catalog(tmp_path / "c.csv", LISTED | {"Golgi": [*LISTED["Golgi"], "E00"]})
    table = run("count", "--catalog", catalog).set_index("protein")
    assert table["assigned"].to_dict() == {p: 1 for listed in LISTED.values() for p in listed}
    assert table.query("annotated != 1")["annotated"].to_dict() == {"E00": 2}


def test_the_papers_p_of_counts_comes_only_on_request(imported, plast):
    assert "P =" not in plast("count", imported).err
    assert "P = 1." in plast("count", imported, "--test", "paper").err


def test_complexes(run, tmp_path):
    complexes = write_catalog(
        tmp_path / "c.csv", {"whole": CLASSES["ER"], "part": LISTED["Golgi"][:5]}
    )
    table = run("complexes", "--catalog", complexes, "--largest-query", 2)
    scores = table.set_index(["complex", "method", "query_size"])[["precision", "recall", "f1"]]
    assert list(scores.loc["whole", "profiles 1 (project)", 1]) == [1, 1, 1]
    # The catalog answers with the compartment's other 8 proteins, of which 4 are subunits.
    assert list(scores.loc["part", "catalog", 1]) == pytest.approx([4 / 8, 1, 8 / 12])
    assert list(scores.loc["part", "catalog", 2]) == pytest.approx([3 / 7, 1, 6 / 10])
    # It knows 9 of the 12 subunits, and each of these finds 8 of the other 11.
    assert scores.loc["whole", "catalog", 1]["recall"] == pytest.approx(9 / 12 * 8 / 11)


@pytest.mark.parametrize("method", ["svm", "linear"])
def test_classify(run, tmp_path, method):
    wrong = LISTED | {"Golgi": [*LISTED["Golgi"], "E09"]}
    labels = write_catalog(tmp_path / "labels.csv", wrong)
    options = ["--labels", labels, "--method", method, "--repeats", 1, "--workers", 1]
    table = run("classify", *options, "--details", tmp_path).set_index("protein")
    assert table["predicted"].to_dict() == TRUTH
    assert table["held_out"].sum() == 28
    confusion = pd.read_csv(tmp_path / "confusion.csv", index_col=0)
    assert confusion.to_numpy().tolist() == [[9, 0, 0], [1, 9, 0], [0, 0, 9]]
    assert list(pd.read_csv(tmp_path / "disagreements.csv")["protein"]) == ["E09"]
