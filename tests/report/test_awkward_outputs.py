"""Names with brackets or in other scripts, and a disk that fills."""

import gc
import logging

import numpy as np
import pandas as pd
import pytest

from napari_plast import PlastError, Project
from napari_plast.io.tables.write import write_profiles
from napari_plast.report import fonts
from napari_plast.report.style import make_figure, save_figure


def test_a_panel_takes_names_that_end_in_brackets(shuttling, plast, tmp_path):
    manifest = shuttling.sources[0]
    manifest.write_text(manifest.read_text().replace("MSN2", "MSN2 [x]").replace("drug", "Na [1]"))
    # For yeast, the panel also asks for each sample's call by the sample's name.
    yeast = {"segmentation": {"organism": "budding-yeast"}}
    project = Project.run(manifest, tmp_path / "renamed", yeast, workers=1)
    plast("panel", project.path, tmp_path / "panel.svg", "MSN2 [x]")
    assert "Na [1]" in (tmp_path / "panel.svg").read_text()
    assert project.list_samples("msn2 [x] [na [1]]") == [("MSN2 [x]", "Na [1]")]


def test_a_letter_is_taken_from_another_font(tmp_path, caplog):
    # matplotlib's own STIX has this hiragana, and its DejaVu Sans has not.
    figure = make_figure(2, 1)
    figure.text(0, 0, "の")
    save_figure(figure, tmp_path / "plot.png")
    assert len(figure.texts[0].get_fontfamily()) == 2
    assert not caplog.records


@pytest.mark.parametrize("ending", ["png", "pdf", "svg"])
def test_a_letter_that_no_font_has_is_told_of_once(tmp_path, caplog, ending):
    fonts._warn_once.cache_clear()
    figure = make_figure(2, 1)
    figure.add_subplot().set_yticks([0], ["\U0003134a"])
    save_figure(figure, tmp_path / f"plot.{ending}")
    (record,) = (record for record in caplog.records if record.levelno >= logging.WARNING)
    assert "has the letters \U0003134a" in record.getMessage()


@pytest.mark.parametrize("ending", ["xlsx", "h5ad", "csv", "parquet", "pdf"])
@pytest.mark.parametrize("rows", [1, 50])
def test_a_full_disk_is_one_sentence_and_leaves_nothing(tmp_path, monkeypatch, ending, rows):
    """A limit on the size of files stands in for it, also in the folder for temporary files."""
    resource = pytest.importorskip("resource")
    table = pd.DataFrame(np.random.default_rng(0).random((rows, 60))).add_prefix("f")
    figure, path = make_figure(2, 1, "Title"), tmp_path / "out" / f"a.{ending}"
    figure.add_subplot().plot(table)
    # A writer that is first imported under the limit would leave its bytecode cut short.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(PlastError, match="Cannot write"):
            save_figure(figure, path) if ending == "pdf" else write_profiles(table, path)
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(path.parent.iterdir())
