import re

import pandas as pd
from bs4 import BeautifulSoup

from napari_plast import Project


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
    assert [h.text for h in page("h2")] == [
        "Quality control",
        "Exemplars",
        "Compartments",
        "Settings",
    ]
    assert page.title.text == f"Protein localization: {tmp_path.name}"
    assert hostile in page.text
    assert str(tmp_path) not in page.text
    assert not re.search(r"False|True|None|\bnan\b|e\+0", " ".join(td.text for td in page("td")))
    assert not page(["b", "script", "link"])
    assert len(page("img")) > 10
    assert all(image["src"].startswith("data:image/png") for image in page("img"))
