import re
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_plast import Project, ScreenDesign, simulate_screen
from napari_plast.cli.output import show, show_texts


def test_search_map_and_export_have_their_columns(project, plast, tmp_path):
    out = tmp_path / "out.csv"
    assert "SIM004" in plast("search", project.path, "sim001", "--top", 3, "--out", out).out
    assert list(pd.read_csv(out).columns[:3]) == ["rank", "protein", "dissimilarity"]
    assert len(pd.read_csv(out)) == 3
    plast("map", project.path, "--catalog", tmp_path / "screen/catalog.csv", "--out", out)
    assert list(pd.read_csv(out)) == [
        "protein",
        "compartment",
        "dissimilarity",
        "z",
        "p_adjusted",
        "assigned",
    ]
    assert len(pd.read_csv(out)) == 36
    plast("export", project.path, "profiles", out)
    assert np.allclose(np.linalg.norm(pd.read_csv(out).select_dtypes("number"), axis=1), 1)
    assert "intensity_cell_brightness" not in pd.read_csv(out)
    plast("export", project.path, "cells", tmp_path / "cells.parquet")
    cells = pd.read_parquet(tmp_path / "cells.parquet")
    assert (cells["reason"] == "").equals(cells["intensity_cell_brightness"].notna())
    plast("export", project.path, "masks", tmp_path / "masks")
    mask = tifffile.imread(tmp_path / "masks/SIM001_ver00-A-2000ms_mask.tif")
    assert set(cells.query("protein == 'SIM001'")["cell"]) <= set(np.unique(mask))


def test_the_papers_method_from_end_to_end(plast, tmp_path):
    screen, project = tmp_path / "screen", tmp_path / "paper"
    # Enough proteins that the reference cells are a small part of the screen.
    design = ScreenDesign(proteins=48, mixed=0, shape=(300, 300), cells=16, expression=(500, 5000))
    simulate_screen(screen, design)
    said = plast(
        "run", screen / "images", project, "--preset", "paper", "--catalog", screen / "catalog.csv"
    ).err
    assert all(
        word in said for word in ("watershed", "svm", "the shifts: paper", "a catalog: paper")
    )
    plast("map", project, "--out", tmp_path / "map.tsv")
    scores = pd.read_csv(tmp_path / "map.tsv", sep="\t")
    best = scores.loc[scores.groupby("protein")["z"].idxmin()]
    # By chance it would be one in sixteen.
    assert len(best.merge(pd.read_csv(screen / "catalog.csv"))) >= 24


def test_masks_from_other_tools_need_no_cell_channel(plast, tmp_path, finished):
    manifest = pd.read_csv(finished / "screen/manifest.csv")[:3]
    files = {"signal": manifest["signal"], "mask": "masks/" + manifest["field"] + "_mask.png"}
    manifest[["protein"]].assign(
        **{role: f"{finished}/screen/" + n for role, n in files.items()}
    ).to_csv(tmp_path / "m.csv", index=False)
    assert "Results for 3 proteins" in plast("run", tmp_path / "m.csv", tmp_path / "project").err
    assert not Project(tmp_path / "project").cells().filter(regex="(?<!probability_)nucleus").size


def test_new_images_are_searched_and_mapped(project, plast, tmp_path):
    plast("simulate", tmp_path / "new", "--proteins", 3, "--seed", 9)
    plast(
        "search",
        project.path,
        "--images",
        tmp_path / "new/images",
        "--top",
        1,
        "--out",
        tmp_path / "a.csv",
    )
    assert list(pd.read_csv(tmp_path / "a.csv")["compartment"][1:]) == ["nucleus", "mitochondrion"]
    assert "SIM003 mitochondrion" in " ".join(
        plast("map", project.path, "--images", tmp_path / "new/images").out.split()
    )


def test_segment_and_evaluate(plast, tmp_path, finished):
    stem = "SIM001_ver00-A-2000ms"
    image, out = finished / f"screen/images/{stem}_DIC.png", tmp_path / "mask.tif"
    for _ in range(2):
        assert "cell diameter" in plast("segment", image, out).err
    plast(
        "evaluate", out, finished / f"screen/masks/{stem}_mask.png", "--out", tmp_path / "score.csv"
    )
    assert pd.read_csv(tmp_path / "score.csv")["f1"][0] > 0.9
    assert "would be lost" in plast("segment", out, out, "--overwrite", status=1).err


def test_a_dry_run_writes_nothing(plast, tmp_path, finished):
    printed = plast("run", finished / "screen/images", tmp_path / "project", "--dry-run")
    assert "SIM012_ver00-A-2000ms_DAPI.png" in printed.out
    assert "12 fields of 12 proteins" in printed.err
    assert not (tmp_path / "project").exists()


def test_a_dry_run_needs_no_pandas(tmp_path, finished):
    script = (
        "import atexit, sys; from napari_plast.cli import main; "
        "atexit.register(lambda: print('pandas' in sys.modules)); main()"
    )
    command = ["run", finished / "screen/images", tmp_path / "project", "--dry-run"]
    printed = subprocess.check_output([sys.executable, "-c", script, *command], text=True)
    assert printed.endswith(".png\nFalse\n")


@pytest.mark.parametrize("rows", [1, 30, 31])
def test_columns_of_text_are_printed_as_a_table_is(capsys, rows):
    texts = ["", " ste12Δ ", "a\tb\n\x1b", "x" * 200, "007"]
    columns = {"protein": ["A"] * rows, "b": (texts * 7)[2 : rows + 2], "c": (texts * 7)[:rows]}
    show(pd.DataFrame(columns))
    expected = capsys.readouterr()
    show_texts(columns, None)
    assert capsys.readouterr() == expected


@pytest.mark.parametrize(
    ("command", "column"),
    [
        ("cluster project --count 3", "exemplar"),
        ("cluster project --count 3 --method ward", "exemplar"),
        ("enrich project --terms screen/catalog.csv", "members"),
        ("enrich project --terms screen/catalog.csv --clusters 3", "p_adjusted"),
        (
            "pairs project pairs.csv --covariate age --abundance screen/truth/proteins.csv",
            "log_abundance",
        ),
        ("complexes project project --catalog screen/catalog.csv", "f1"),
        ("count project", "annotated"),
        ("changes project project", "score"),
        ("classify project --repeats 1 --method linear --details more", "confidence"),
        ("map project", "z"),
        ("map project --protein SIM001", "cell_share"),
    ],
)
def test_each_analysis_gives_a_table_and_a_plot(
    project, plast, tmp_path, monkeypatch, command, column
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.csv").write_text(
        "protein_a,protein_b,age\n" + "".join(f"SIM00{n},SIM00{n + 3},{n}\n" for n in range(1, 7))
    )
    plast(*command.split(), "--out", "table.csv", "--plot", "plot.svg")
    assert pd.read_csv("table.csv")[column].notna().all()
    assert len(pd.read_csv("table.csv")) > 2
    assert "<svg" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run nowhere new", "nowhere does not exist"),
        ("run screen/images screen", "is not a project"),
        ("run screen/images new --diameter -3", "diameter"),
        ("run screen/images new --profile best", "whitened"),
        ("run screen/images new --channel gfp", "ROLE=WORD"),
        ("run screen/images new --control SIM01", "did you mean"),
        ("run screen/images new --segmenter magic", "no segmenter called"),
        ("run screen/catalog.csv new", "needs the columns"),
        ("search project SIM01", "did you mean SIM0"),
        ("search screen SIM001", "is not a project"),
        ("search project SIM001 --out a.doc", "end it in"),
        ("map project --catalog screen/manifest.csv", "lacks the columns"),
        ("map project --catalog screen/catalog.csv --out screen/catalog.csv", "would be lost"),
        ("map project --plot screen/images/SIM001_ver00-A-2000ms_GFP.png", "also an input"),
        ("import screen/catalog.csv new", "no columns of measurements"),
        ("import screen/truth/cells.csv project", "holds a screen of images"),
    ],
)
def test_bad_input_gets_one_sentence(project, plast, tmp_path, monkeypatch, command, cause):
    monkeypatch.chdir(tmp_path)
    last = plast(*command.split(), status=1).err.splitlines()[-1]
    assert last.startswith("Error: ")
    assert cause in last


def test_the_help_is_whole_and_the_version_is_told(plast):
    assert "..." not in plast("--help").out.partition("Commands:")[2]
    assert plast("--version").out == f"napari-plast {version('napari-plast')}\n"


def test_the_demo_prints_results_with_no_display(plast, monkeypatch):
    monkeypatch.setattr("napari_plast.cli.screens._has_display", lambda: False)
    printed = plast("demo").out
    for answer in ("Mover +drug +nucleus", "Spots +drug +on the", "Spots +untreated +not on the"):
        assert re.search(answer, printed)


def test_outputs_are_checked_before_any_work(plast, tmp_path):
    out = tmp_path / "a.csv"
    assert "same file" in plast("teach", "none", "--out", out, "--shares", out, status=1).err
    assert ".svg or .pdf" in plast("traces", "none", "--heat-map", out, status=1).err


def test_the_demo_deletes_nothing_in_the_users_folder(plast, tmp_path):
    (hidden := tmp_path / "images/.snapshot").mkdir(parents=True)
    assert "not an empty folder" in plast("demo", "--no-gui", "--folder", tmp_path, status=1).err
    assert hidden.is_dir()


@pytest.mark.parametrize("name", ["search", "count"])
def test_a_question_to_a_project_loads_no_slow_library(project, name):
    command = [sys.executable, "-X", "importtime", "-m", "napari_plast", name, project.path]
    command += ["SIM001"] if name == "search" else []
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "pandas" in said
    slow = r"\| +(numba|cv2|napari|qtpy|sklearn|distributed|matplotlib|scipy\.stats)\b"
    assert not re.findall(slow, said)
