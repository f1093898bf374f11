import re

import pandas as pd
import pytest
import tifffile
from bs4 import BeautifulSoup

from napari_plast import PlastError, Project
from napari_plast.errors import Remedy
from napari_plast.report.wording import word_for_reader, word_refusal


def test_the_report_is_self_contained_and_names_stay_text(project, plast, tmp_path):
    hostile = '<b onclick="x">$\\frac$'
    for name, column in (("manifest.csv", "plate"), ("catalog.csv", "compartment")):
        table = pd.read_csv(tmp_path / "screen" / name)
        table["protein"] = table["protein"].replace("SIM001", hostile)
        table[column] = table[column].replace(["P1", "nucleus"], hostile)
        table.to_csv(tmp_path / "screen" / name, index=False)
    Project.run(
        tmp_path / "screen/manifest.csv", project.path, catalog=tmp_path / "screen/catalog.csv"
    )
    plast("report", project.path, tmp_path / "report.html")
    page = BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")
    headings = [
        "Samples",
        "Measurements",
        "Exemplars",
        "The catalog's compartments",
        "Quality control",
        "Methods",
    ]
    assert [h.text for h in page("h2")] == headings
    assert page.title.text == f"Localization of 12 proteins ({tmp_path.name})"
    assert hostile in page.text
    assert str(tmp_path) not in page.text
    assert not re.search(r"False|True|None|\bnan\b|e\+0", " ".join(td.text for td in page("td")))
    assert not page(["b", "script", "link"])
    assert len(page("img")) > 10
    assert all(image["src"].startswith("data:image/png") for image in page("img"))
    rows = read_rows(page.table)
    assert rows["SIM002"]["call"] == "mitochondrion"
    assigned = project.map().query("assigned")["protein"]
    assert {name for name, row in rows.items() if row["assigned by the catalog"]} == set(assigned)
    assert all(len(row("img")) >= 3 for row in page.table("tr")[1:])


def read_rows(table, key=0):
    headings, *rows = ([cell.text for cell in row(["th", "td"])] for row in table("tr"))
    return {row[key]: dict(zip(headings, row, strict=True)) for row in rows}


def read_report(project, **options):
    project.report(path := project.path.parent / "report.html", **options)
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def find_table(page, heading):
    return next(one for one in page(["h2", "h3"]) if one.text == heading).find_next("table")


def test_by_default_measures_are_described_and_only_the_pattern_is_tested(shuttling):
    page = read_report(shuttling)
    assert page.title.text == "Localization of MSN2, drug and untreated (shuttling)"
    assert [one.text for one in page("h3")] == ["Changes of pattern from untreated to drug"]
    assert read_rows(page.h3.find_next("table"), 1)["MSN2"]["call"] == "relocalized"
    row = read_rows(find_table(page, "Measurements"))["MSN2 [drug]"]
    kept = shuttling.cells("MSN2 [drug]").query("reason == ''")
    assert row["cells with foci"] == f"{(kept['spots'] > 0).mean():.0%}"
    ratio = float(row["nuclear / cytoplasmic signal (median)"])
    assert ratio == pytest.approx(kept["nuclear_ratio"].median(), abs=0.005)
    assert page.find(id="methods").text.startswith(shuttling.methods())
    assert ("change of pattern" in page.text, "change of" in shuttling.methods()) == (True, False)
    assert "t-test" not in page.text
    assert not re.search(r"--\w|`|\byou\b|[;.] [Ss]et |plast run", page.text)


def test_the_report_tests_what_is_named_and_says_why_a_row_is_withheld(shuttling, plast, tmp_path):
    for number in (2, 4):
        path = shuttling.path.parent / f"{number}_gfp.tif"
        about = {"imagej": True, "resolution": (10, 10), "metadata": {"unit": "um"}}
        tifffile.imwrite(path, tifffile.imread(path).astype("f4") / 65535, **about)
    Project.run(shuttling.sources[0], shuttling.path, workers=1)
    named = "--measure", "nuclear_ratio", "--measure", "brightness"
    plast("report", shuttling.path, tmp_path / "a.html", *named)
    page = BeautifulSoup((tmp_path / "a.html").read_text(encoding="utf-8"), "html.parser")
    ratio, brightness = (read_rows(one.find_next("table"), 1) for one in page("h3"))
    fold = Project(shuttling.path).compare("nuclear_ratio").set_index("condition")["effect"]["drug"]
    assert 5 < float(ratio["drug"]["fold"]) == pytest.approx(fold, abs=0.005)
    assert brightness["drug"]["note"].startswith("not compared: the files' scales differ")
    assert "P was withheld for 1 sample" in page.find(id="methods").text
    assert "F-test" not in page.text


def test_the_settings_are_each_folders_own(shuttling, tmp_path):
    first = pd.read_csv(shuttling.sources[0])
    (later := tmp_path / "tuesday").mkdir()
    for name in first[["signal", "nucleus", "mask"]].to_numpy().ravel():
        tifffile.imwrite(later / name, tifffile.imread(shuttling.path.parent / name)[::-1])
    first.assign(protein="MSN4").to_csv(later / "manifest.csv", index=False)
    own = {"segmentation": {"diameter": 28}, "alignment": {"shifts": "nucleus=1,-2"}}
    both = Project.run(later / "manifest.csv", shuttling.path, own, add=True, workers=1)
    page = read_report(both, changes=False)
    assert list(read_rows(page("table")[-1], 1)["Cell diameter (px)"].values())[2:] == ["", "28"]
    assert "moved 1 pixel down and 2 pixels left in 4 fields (as entered)" in page.text
    assert str(tmp_path) not in page.text


@pytest.mark.parametrize(
    ("note", "read"),
    [
        (f"Taken for yeast; set {Remedy.ORGANISM} if that is wrong.", "Taken for yeast."),
        ("A stored note; give --shift.", "A stored note."),
        (f"It is weak. Check {Remedy.Z}; or {Remedy.AXES}.", "It is weak."),
        ("Run 2 is dim; use of it is unwise.", "Run 2 is dim; use of it is unwise."),
        ("No verdict on 2; `reason` says how.", "No verdict on 2; reason says how."),
        ("It failed. The file /data/monday/a.tif is cut short.", "It failed."),
        ("mCherry is dim in 1/2 of the cells.", "mCherry is dim in 1/2 of the cells."),
    ],
)
def test_a_reader_gets_the_facts_of_a_note_and_none_of_its_advice(note, read):
    assert word_for_reader(note) == read


def test_a_reader_is_told_why_a_result_is_missing_and_not_what_to_do():
    assert word_refusal(PlastError("They differ; run both again.")) == "They differ."
    assert word_refusal(PlastError("They differ.")) == "They differ."
