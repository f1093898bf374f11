"""The ``plast`` command. Commands import what they need when they run, so that it starts fast."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from napari_plast.cli import (
    analyses,
    compare,
    corrections,
    figures,
    images,
    locate,
    markers,
    queries,
    screens,
    teach,
    traces,
)
from napari_plast.cli.guard import guard_files
from napari_plast.cli.output import FOR_WINDOW, say
from napari_plast.errors import PlastError

_GROUPS = (
    locate,
    screens,
    images,
    queries,
    compare,
    traces,
    markers,
    teach,
    analyses,
    figures,
    corrections,
)
_COMMANDS = {
    command.name or command.callback.__name__: command.callback
    for group in _GROUPS
    for command in group.app.registered_commands
    if command.callback
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"napari-plast {version('napari-plast')}")
        raise typer.Exit


def _take_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def _make_app(names: Iterable[str]) -> typer.Typer:
    made = typer.Typer(
        help="Protein localization from images of cells: where a protein is, and whether it moved.",
        callback=_take_options,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in names:
        # Without a short help, the list of commands cuts a long sentence instead of wrapping it.
        made.command(name, short_help=_COMMANDS[name].__doc__)(guard_files(_COMMANDS[name]))
    return made


app = _make_app(_COMMANDS)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What the user can put right is one sentence, with no traceback."""
    given = sys.argv[1:] if arguments is None else arguments
    # Garbage is collected rarely, and not at exit: the libraries' many objects make it slow enough
    # to add a fifth to a short command. The window's garbage holds images, and cannot wait as long.
    gc.set_threshold(100_000 if {"gui", "demo"} & {*given[:1]} else 1_000_000)
    atexit.register(gc.freeze)
    # By default OpenBLAS's idle threads spin for a quarter of a second, here and in each worker.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for stream in (sys.stdout, sys.stderr):
        # Windows' usual encoding cannot write a name such as ste12Δ, and would raise an error.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    FOR_WINDOW.set("--events" in given)
    # Typer builds the options of all its commands before it runs one, so it gets only that one.
    chosen = _make_app(given[:1]) if given and given[0] in _COMMANDS else app
    prefix = "" if FOR_WINDOW.get() else "Error: "
    try:
        chosen(arguments, prog_name="plast")
    except (PlastError, OSError) as error:
        first, *choices = error.lines if isinstance(error, PlastError) else (str(error),)
        say(prefix + first, *choices)
        sys.exit(1)
    except MemoryError:
        say(f"{prefix}The computer ran out of memory; close other programs, or use fewer workers.")
        sys.exit(1)
