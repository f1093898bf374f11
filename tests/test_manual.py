"""The manual's commands and examples run, and print what its pages show.

``python tests/test_manual.py`` writes the pages' outputs and the guide's pictures again.
"""

import contextlib
import doctest
import importlib
import inspect
import io
import math
import re
import shlex
import tempfile
from functools import partial
from pathlib import Path

import nbformat
import pytest
import rich.console
import tifffile
import typer
from nbclient import NotebookClient
from PIL import Image

import napari_plast
from napari_plast import Project
from napari_plast.cli import app, main
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.simulation.field import simulate_field

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# In the order in which they build on each other's files.
GUIDE = [ROOT / "README.md"] + [
    ROOT / f"docs/{name}.md"
    for name in (
        "getting-started",
        "locate",
        "compare",
        "markers",
        "spots",
        "movies",
        "screens",
        "correcting",
        "python",
        "teaching",
    )
]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# The time, and the column `second` of locate, which is often a tie of two improbable compartments.
UNSTEADY = re.compile(
    rf"\d+-\d+-\d+ \d+:\d+:\d+|(?<=  )({'|'.join(COMPARTMENTS)})(?= +\d+$)", re.MULTILINE
)
NUMBER = re.compile(r"(?<![\w.-])(-?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?)")


def run_command(line):
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        pytest.raises(SystemExit) as stop,
    ):
        main(shlex.split(line, comments=True)[1:])
    assert stop.value.code == 0, f"{line}\n{printed.getvalue()}"
    return [line.rstrip() for line in printed.getvalue().splitlines()]


def replay(match):
    """Give a command with its output, of which a line ``...`` hides as much as the page does."""
    printed, shown = run_command(match[1]), match[2].splitlines()
    if "..." in shown:
        head = shown.index("...")
        tail = len(shown) - head - 1
        printed = [*printed[:head], "...", *printed[len(printed) - tail :]]
    return "".join(f"{line}\n" for line in [f"$ {match[1]}", *printed])


def run_doctest(test):
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
    report = io.StringIO()
    assert not runner.run(test, out=report.write, clear_globs=False).failed, report.getvalue()
    return test.globs


def follow_page(page):
    """Run a page's blocks, and give its text with the commands' present output."""
    names = {}

    def follow(block):
        if block[1] == "console":
            return f"```console\n{COMMAND.sub(replay, block[2])}```"
        if block[1] == "python":
            exec(block[2], names)
        elif block[1] == "pycon":
            names.update(
                run_doctest(doctest.DocTestParser().get_doctest(block[2], names, page.name, "", 0))
            )
        return block[0]

    return BLOCK.sub(follow, page.read_text(encoding="utf-8"))


@contextlib.contextmanager
def working_in(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("napari_plast.io.outputs.user_cache_path", lambda name: folder / "cache")
        # In a terminal, progress is a bar that leaves nothing behind.
        terminal = partial(rich.console.Console, file=io.StringIO(), force_terminal=True)
        patch.setattr("rich.console.Console", terminal)
        yield


def follow_guide(folder):
    signal = simulate_field("nuclear periphery", seed=0).images.signal
    tifffile.imwrite(folder / "my-protein.tif", signal)
    with working_in(folder):
        return {page: follow_page(page) for page in GUIDE}


def list_pictures():
    """Each ``images/guide-NAME`` is the file NAME that a command of the guide writes."""
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    return set(re.findall(r"images/guide-([\w.-]+)", text))


def is_alike(shown, printed):
    """Words must be equal. Numbers may be a tenth off, since processors round differently."""
    first, second = (NUMBER.split(" ".join(UNSTEADY.sub("", t).split())) for t in (shown, printed))
    numbers = ([float(n.replace(",", "")) for n in parts[1::2]] for parts in (first, second))
    return first[::2] == second[::2] and all(
        math.isclose(a, b, rel_tol=0.1, abs_tol=0.02) for a, b in zip(*numbers, strict=True)
    )


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """The folder in which the guide was followed, and its pages as they should now be."""
    folder = tmp_path_factory.mktemp("guide")
    return folder, follow_guide(folder)


def test_stale_output_is_noticed():
    assert is_alike("SIM001  ER 0.98 1,000", "SIM001 ER 0.95 990")
    for stale in ("SIM002 ER 0.98", "SIM001 nucleus 0.98", "SIM001 ER 0.8", "SIM001 ER"):
        assert not is_alike("SIM001 ER 0.98", stale)


@pytest.mark.parametrize("page", GUIDE, ids=lambda page: page.name)
def test_the_guide_shows_what_is_printed(guide, page):
    shown, printed = page.read_text(encoding="utf-8"), guide[1][page]
    if not is_alike(shown, printed):
        assert shown == printed, "To write the outputs again: python tests/test_manual.py"


def test_the_guide_makes_its_pictures(guide):
    assert list_pictures() <= {path.name for path in guide[0].iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_commands_for_the_readers_own_files_are_valid(page):
    commands = typer.main.get_command(app).commands
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        assert page in GUIDE or language not in ("console", "pycon"), "It would never be run."
        if language == "python":
            compile(text, page, "exec")
        lines = text.replace("\\\n", "").splitlines() if language in ("sh", "bash") else ()
        for line in (line for line in lines if line.startswith("plast ")):
            _, name, *arguments = shlex.split(line, comments=True)
            commands[name].make_context(name, arguments)


def test_the_docstrings_examples(guide):
    package = Path(napari_plast.__file__).parent
    files = [path for path in package.rglob("*.py") if ">>>" in path.read_text(encoding="utf-8")]
    assert files
    with working_in(guide[0]):
        names = {name: getattr(napari_plast, name) for name in napari_plast.__all__}
        names |= {"project": Project("project"), "plate": Project("plate")}
        for path in sorted(files):
            name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
            for test in doctest.DocTestFinder().find(importlib.import_module(name), globs=names):
                run_doctest(test)


TABLES = {
    "locate": ("SIM003",),
    "search": ("SIM003",),
    "search_compartment": ("nucleus",),
    "map": (),
    "map_protein": ("SIM003",),
    "score_cells": ("SIM003",),
    "cell_shares": ("SIM003",),
    "proteins": (),
    "fields": (),
    "cells": ("SIM003",),
    "compare": ("spots",),
    "enrich": ("screen/catalog.csv",),
    "count_compartments": (),
    "corrections": (),
}


def describe(method):
    """A method's docstring, with those of the methods whose columns it says it has."""
    text = inspect.getdoc(getattr(Project, method))
    others = re.findall(r"(?:columns|scores) of\s`(\w+)`", text)
    return " ".join([text, *map(describe, others)])


@pytest.mark.parametrize("method", TABLES)
def test_docstrings_name_their_columns(guide, method):
    with working_in(guide[0]):
        plate = Project("plate")
        columns = set(getattr(plate, method)(*TABLES[method]))
    columns -= set(plate.store.require_recipe().features.columns)
    named = set(re.findall(r"``(\w+)``", describe(method)))
    assert {name for name in columns - named if not name.startswith("share_")} == set()


def test_the_notebook_runs_and_stores_no_output(tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "examples/two-conditions.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", ())]
    assert any("relocalized" in data.get("text/plain", "") for data in shown)
    assert sum("image/png" in data for data in shown) == 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for page, text in follow_guide(Path(scratch)).items():
            page.write_text(text, encoding="utf-8")
        for name in list_pictures():
            with Image.open(Path(scratch) / name) as picture:
                smaller = picture.convert("RGB").reduce(2)
            smaller.save(ROOT / f"docs/images/guide-{name}", optimize=True)
