"""The ``plast`` command. Commands import what they need when they run, so that it starts fast."""

import atexit
import gc
import io
import os
import sys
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

app = typer.Typer(
    help="Protein localization screens: from images of cells to similar proteins and compartments.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (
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
):
    for command in commands.app.registered_commands:
        command.callback = command.callback and guard_files(command.callback)
        # Without one, the list of commands cuts a long sentence short instead of wrapping it.
        command.short_help = command.callback.__doc__
    app.add_typer(commands.app)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"napari-plast {version('napari-plast')}")
        raise typer.Exit


@app.callback()
def _take_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    """Run a command. What the user can put right is one sentence, with no traceback."""
    # Looking for garbage among the libraries' many objects would add a fifth to a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Or OpenBLAS's idle threads spin for a quarter of a second, here and in each worker.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    for stream in (sys.stdout, sys.stderr):
        # Windows' usual encoding cannot write a name such as ste12Δ.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    FOR_WINDOW.set("--events" in (arguments or sys.argv))
    prefix = "" if FOR_WINDOW.get() else "Error: "
    try:
        app(arguments, prog_name="plast")
    except (PlastError, OSError) as error:
        first, *choices = error.lines if isinstance(error, PlastError) else (str(error),)
        say(prefix + first, *choices)
        sys.exit(1)
    except MemoryError:
        say(f"{prefix}The computer ran out of memory; close other programs, or use fewer workers.")
        sys.exit(1)
