"""The manual as a site: ``sphinx-build -W docs site``."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args, get_origin

import typer
from pygments.lexers import TextLexer
from sphinx.application import Sphinx

import napari_plast
from napari_plast.cli import app

project = "napari-plast"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
highlight_language = "none"
# They would turn an option's two hyphens into a dash.
smartquotes = False
myst_heading_anchors = 3
default_role = "py:obj"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
napoleon_use_ivar = True
napoleon_use_param = False
# Types are left to the signatures, so these sections are prose.
napoleon_custom_sections = ["Returns"]


def _tabulate(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join(" | ".join(["", *(c.replace("|", r"\|") for c in line), ""]) for line in lines)


def _escape(text: str | None) -> str:
    return re.sub(r"([*_<\[])", r"\\\1", text or "")


def _describe_commands() -> Iterator[str]:
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command, info_name=f"plast {name}")
        records = filter(None, (one.get_help_record(context) for one in command.params))
        usage = " ".join(command.collect_usage_pieces(context))
        yield f"## {name}\n\n{_escape(command.help)}\n\n```\nplast {name} {usage}\n```"
        yield _tabulate(("Argument", "Meaning"), ((f"`{a}`", _escape(b)) for a, b in records))


def _describe_settings() -> Iterator[str]:
    settings = napari_plast.Settings()
    for section, defaults in settings.model_dump(mode="json").items():
        model = type(getattr(settings, section))
        rows = []
        for name, field in model.model_fields.items():
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            meaning = _escape(f"{field.title}. {field.description}")
            meaning += f" One of `{'`, `'.join(choices)}`." if choices else ""
            default = "unset" if defaults[name] is None else f"`{json.dumps(defaults[name])}`"
            rows.append((f"`{name}`", default, meaning))
        yield f"## {section}\n\n{inspect.getdoc(model).splitlines()[0]}"
        yield _tabulate(("Setting", "Default", "Meaning"), rows)


def _describe_api() -> Iterator[str]:
    def document(kind: str, name: str) -> str:
        # The settings' fields have a page of their own.
        members = "" if kind == "function" or name.endswith("Settings") else "\n   :members:"
        members += "\n   :inherited-members:" if name == "Project" else ""
        return f"```{{eval-rst}}\n.. auto{kind}:: napari_plast.{name}{members}\n```"

    names = [name for name in napari_plast.__all__ if name != "Project"]
    yield "## Functions"
    yield from (document("function", name) for name in names if name.islower())
    yield "## Project"
    yield document("class", "Project")
    yield "## Arguments and results"
    yield from (document("class", name) for name in names if not name.islower())
    yield "## Analyses\n\nThese are in `napari_plast.project.studies` and `.classifying`."
    yield document("module", "project.studies")
    yield document("function", "project.classifying.classify")


_GENERATED = {
    "reference/api": _describe_api,
    "reference/commands": _describe_commands,
    "reference/settings": _describe_settings,
}


def _complete_page(_: Sphinx, page: str, source: list[str]) -> None:
    if page in _GENERATED:
        source[0] = "\n\n".join([source[0], *_GENERATED[page]()])


def _quote_signature(
    _: Sphinx, kind: str, name: str, function: Any, *rest: object
) -> tuple[str, str | None] | None:
    """Give types as the source has them: ``ArrayLike`` spelled out fills a screen."""
    if kind not in ("function", "method"):
        return None
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    for annotated in ast.walk(node):
        for field in ("annotation", "returns"):
            if isinstance(text := getattr(getattr(annotated, field, None), "value", None), str):
                setattr(annotated, field, ast.Name(text))
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))
    return f"({arguments})", node.returns and ast.unparse(node.returns)


def setup(sphinx: Sphinx) -> None:
    sphinx.add_lexer("csv", TextLexer)
    sphinx.connect("autodoc-process-signature", _quote_signature)
    sphinx.connect("source-read", _complete_page)
