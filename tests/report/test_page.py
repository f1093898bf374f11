import re

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from napari_plast import Project
from napari_plast.settings.combining import combine_settings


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
    headings = ["Samples", "Exemplars", "The catalog's compartments", "Quality control", "Methods"]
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


def test_the_report_compares_conditions(shuttling, tmp_path):
    shuttling.report(tmp_path / "report.html")
    page = BeautifulSoup((tmp_path / "report.html").read_text(encoding="utf-8"), "html.parser")
    assert page.title.text == "Localization of MSN2, drug and untreated (shuttling)"
    assert page.h3.text == "Nuclear / cytoplasmic signal"
    rows = read_rows(page.h3.find_next("table"), 1)
    fold = shuttling.compare("nuclear_ratio").set_index("condition")["effect"]["drug"]
    assert 5 < float(rows["drug"]["fold"]) == pytest.approx(fold, abs=0.005)
    assert page("h3")[-1].text == "Changes of pattern from untreated to drug"
    assert read_rows(page("h3")[-1].find_next("table"), 1)["MSN2"]["call"] == "relocalized"
    assert page.find(id="methods").text == shuttling.methods()


def test_methods_follow_the_run_and_not_the_settings_saved_since(shuttling, project, tmp_path):
    text = shuttling.methods()
    assert "4 fields of 1 protein in 2 conditions" in text
    assert "taken from existing masks (typical diameter 30 pixels)" in text
    assert "kept 36 cells and excluded none" in text
    assert "catalog" not in text
    assert "2 fields of 1 protein were" in shuttling.in_condition("drug").methods()

    changes = {"background": {"ball_radius": 3}, "profiles": {"method": "mean"}}
    shuttling.save_settings(combine_settings(shuttling.settings, changes))
    assert shuttling.methods() == text
    again = Project.run(shuttling.sources[0], shuttling.path).methods()
    assert ("radius 50 pixels" in text, "whitened" in text) == (True, True)
    assert ("radius 90 pixels" in again, "whitened" in again) == (True, False)

    assert "convolutional network (typical" in project.methods()
    assert "against 3 compartments" in project.methods()
    project.export("means", tmp_path / "means.csv")
    imported = Project.import_table(tmp_path / "means.csv", tmp_path / "imported").methods()
    assert imported.startswith("A table of")
    assert "Background" not in imported
