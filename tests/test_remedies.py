"""Messages name remedies, and each front end has its own words for them."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest
from typer.main import get_command

import napari_plast
from napari_plast import Settings
from napari_plast.cli import app
from napari_plast.errors import PlastError, Remedy, SettingError, find_remedies, spell_remedies
from napari_plast.gui.wording import REMEDY_WORDS, name_controls, name_setting
from napari_plast.settings.combining import combine_settings

SOURCE = Path(napari_plast.__file__).parent
COMMANDS = get_command(app).commands
SPELT = re.compile(rf"(?<![\w-])--[a-z]|\bplast ({'|'.join(COMMANDS)})\b")
# The window starts commands, so it has arguments, but no sentence, with an option.
ARGUMENT = re.compile(r"--[a-z-]+=?")
NAMED_IN_WORDING = (Remedy.ADD, Remedy.REPLACE, Remedy.PROTEIN, Remedy.LOCATE, Remedy.FETCH_DINOV2)


@cache
def list_texts(path):
    """Give the strings of a file, but for its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    documenting = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = (n for n in nodes if isinstance(n, ast.Constant) and n not in documenting)
    return [node.value for node in constants if isinstance(node.value, str)]


def test_only_the_command_line_spells_an_option():
    spelt = [
        f"{name}: {text}"
        for path in SOURCE.rglob("*.py")
        if not (name := path.relative_to(SOURCE).as_posix()).startswith(("cli/", "errors.py"))
        for text in list_texts(path)
        if SPELT.search(text) and not (name.startswith("gui/") and ARGUMENT.fullmatch(text))
    ]
    assert spelt == []


@pytest.mark.parametrize("remedy", Remedy)
def test_each_front_end_has_each_remedy(remedy):
    given = [option for one in COMMANDS.values() for option in one.params]
    options = {name for option in given for name in (*option.opts, *option.secondary_opts)}
    assert remedy.value in options or remedy.value.split()[1] in COMMANDS
    assert name_controls(f"try {remedy}.") == f"try “{REMEDY_WORDS[remedy]}”."

    # The words are those of a control or a setting, and not only of the table of words.
    paths = (p for room in ("gui", "settings") for p in (SOURCE / room).rglob("*.py"))
    labels = (text for p in paths if p.name != "wording.py" for text in list_texts(p))
    label = REMEDY_WORDS[remedy].rpartition(" ▸ ")[2]
    assert remedy in NAMED_IN_WORDING or any(text.startswith(label) for text in labels)


@pytest.mark.parametrize(
    ("text", "typed", "shown"),
    [
        (f"give {Remedy.AXES.set_to('ZYX')}.", "give --axes ZYX.", "give ZYX under “Axes”."),
        (
            f"as in {Remedy.CHANNEL.set_to('signal=1')}",
            "as in --channel signal=1",
            "as in 1 as Protein under “Channels”",
        ),
        ("a stored note on --z", "a stored note on --z", "a stored note on “Z plane”"),
        ("my --time.tif and `a`", "my --time.tif and `a`", "my --time.tif and `a`"),
    ],
)
def test_a_message_is_worded_for_each(text, typed, shown):
    assert (spell_remedies(text), name_controls(text)) == (typed, shown)


def test_a_refusal_lists_its_remedies_for_buttons():
    refusal = f"give {Remedy.ADD}, or {Remedy.REPLACE}; {Remedy.ADD} keeps them"
    assert find_remedies(refusal) == [Remedy.ADD, Remedy.REPLACE]
    assert PlastError(refusal).ways_out == ("--add", "--replace")


def test_a_command_leaves_the_wording_to_the_window_that_started_it(plast, tmp_path):
    table = tmp_path / "manifest.csv"
    table.write_text("protein,signal\nA,a.tif")
    arguments = "run", table, tmp_path / "project", "--add", "--replace"
    assert plast(*arguments, status=1).err == "Error: Give either --add or --replace, not both.\n"
    said = plast(*arguments, "--events", status=1).err
    assert name_controls(said) == "Give either “Add” or “Replace”, not both.\n"


def test_a_form_names_a_setting_by_its_label():
    with pytest.raises(SettingError, match=r"^read\.time in the options is not valid") as refusal:
        combine_settings(Settings(), {"read": {"time": 0}})
    assert name_setting(refusal.value).startswith("“Time point” is not valid: ")
