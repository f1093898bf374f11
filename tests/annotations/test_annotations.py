import socket
import tempfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_plast import PlastError
from napari_plast.annotations.abundance import read_abundance
from napari_plast.annotations.catalog import Catalog, read_catalog
from napari_plast.annotations.download import download_annotations
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames, read_gene_names
from napari_plast.annotations.pairs import read_pairs

NAMES = GeneNames(
    {"YAL034W-A": ["MTW1", "OLD1", "TWO1"], "YBR1": ["ARG5,6", "TWO1", "MTW1"], "YCR1": ["OCT1"]}
)
PUBLISHED = {
    "SGD_features.tab": "S000000001\tORF\tVerified\tSIM001\tABC1\tXYZ1|XYZ2\n",
    "allOrfData.txt": "yORF\tgene name\tabundance\tlocalization summary\n"
    "SIM001\tABC1\t12\tER,bud\t\n",
    "go_slim_mapping.tab": "SIM001\tABC1\tS000000001\tC\tnucleus\tGO:0005634\tORF\n",
}


def test_names_resolve_by_orf_then_name_then_alias_and_are_never_guessed():
    index = ProteinIndex(list(NAMES.genes), NAMES)
    assert {index.find(name) for name in ("yal034wa", "MTW1", "old1")} == {"YAL034W-A"}
    assert index.find("ARG5%2C6") == "YBR1"
    for name, cause in {"TWO1": "ambiguous", "1-Oct": "date", "MTW2": "did you mean MTW1"}.items():
        with pytest.raises(PlastError, match=cause):
            index.require(name)
    matched = Catalog({"a": frozenset({"OLD1", "TWO1", "NONE1"})}).match(index)
    assert matched.members == {"a": {"YAL034W-A"}}
    assert matched.notes[1:] == (
        "Names that are neither in the project nor known genes (1): NONE1.",
        "Names left out because several genes share them (1): TWO1.",
    )


def test_a_place_that_is_not_known_is_no_compartment(tmp_path):
    places = ["ER", "Unknown", "?", "n.d.", "not determined", "None"]
    table = pd.DataFrame({"protein": [f"P{n}" for n in range(6)], "compartment": places})
    table.to_csv(path := tmp_path / "catalog.csv", index=False)
    assert read_catalog([path]).members == {"ER": {"P0"}}


@given(
    rows=st.lists(
        st.tuples(
            st.from_regex(r"[A-Z]{3}[0-9][,'()0-9]{0,2}", fullmatch=True),
            st.sampled_from(["ER", "bud neck", "<b>"]),
        ),
        min_size=1,
    ),
    separator=st.sampled_from(",;\t"),
    title=st.sampled_from(["", "My catalog\n\n"]),
)
def test_catalogs_and_pairs_round_trip(rows, separator, title):
    with tempfile.TemporaryDirectory() as folder:
        path, table = Path(folder, "a.txt"), pd.DataFrame(rows)
        path.write_text(
            title + table.to_csv(sep=separator, index=False, header=["Protein", "Compartment"])
        )
        assert {
            (p, c) for c, members in read_catalog([path]).members.items() for p in members
        } == set(rows)
        path.write_text(title + table.to_csv(sep=separator, index=False, header=["ORF A", "ORF B"]))
        assert list(read_pairs(path).iloc[:, :2].itertuples(index=False, name=None)) == rows


def test_every_published_file_is_recognised(real_data):
    folder = real_data / "annotations"
    assert read_gene_names(folder / "SGD_features.tab.gz").resolve("NUP49") == "YGL172W"
    for name, member, compartment in [
        ("allOrfData.txt", "YGL172W", "nuclear periphery"),
        ("go_slim_mapping.tab.gz", "YGL172W", "nuclear pore"),
        ("sgd_2015/go_slim_mapping.tab.gz", "YGL172W", "nucleus"),
        ("subcellular_location.tsv.gz", "ENSG00000000003", "Cytosol"),
    ]:
        assert member in read_catalog([folder / name]).members[compartment], name
    assert len(read_catalog([folder / "CYC2008_complex.tab"]).members) == 408
    assert len(read_pairs(folder / "Pillars.tab.gz")) == 545
    assert read_pairs(folder / "msb201082-sup-0002.xls")["group"].nunique() == 2
    assert all(
        len(read_pairs(folder / name)) > 2000
        for name in ("Y2H_union.txt", "Yeast_Combined_APMS.txt")
    )
    assert len(read_abundance(folder / "nature02046-s2.xls")) > 3800


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "served").mkdir()
    for name, text in PUBLISHED.items():
        (folder / name).write_text(text)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def test_downloading_gives_a_project_names_and_a_catalog(server, project, plast, tmp_path):
    (project.path / "catalog.json").unlink()
    plast("download", project.path, "--mirror", server)
    assert project.queries().matched.members == {"ER": {"SIM001"}, "bud": {"SIM001"}}
    assert len(project.search("xyz2")) == 11
    (tmp_path / "served/SGD_features.tab").write_text("<html>Please log in</html>")
    with pytest.raises(PlastError, match="is not SGD's"):
        download_annotations(refresh=True, mirror=server)
    assert download_annotations()[0].read_text() == PUBLISHED["SGD_features.tab"]


def test_being_offline_is_said_plainly(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(PlastError, match="cannot be reached"):
            download_annotations(mirror=f"http://127.0.0.1:{silent.getsockname()[1]}")


def test_a_total_has_no_abundance(tmp_path):
    (tmp_path / "a.csv").write_text("protein,abundance\nSUM1,10\nMAX,20\nTotal,30\n")
    assert read_abundance(tmp_path / "a.csv") == {"SUM1": 10, "MAX": 20}


def test_joined_catalogs_pool_the_members_of_a_shared_compartment():
    one = Catalog({"ER": frozenset("ab"), "bud": frozenset("c")}, unsure=frozenset("x"))
    both = one.join(Catalog({"ER": frozenset("d")}, NAMES, frozenset("y")))
    assert both.members == {"ER": set("abd"), "bud": {"c"}}
    assert (both.names.resolve("OCT1"), both.unsure) == ("YCR1", set("xy"))
