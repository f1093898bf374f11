"""Tables go to standard output; messages and progress go to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from napari_plast.errors import spell_remedies

if TYPE_CHECKING:
    import pandas as pd

SHOWN_ROWS = 30
_ESCAPES = str.maketrans({"\t": r"\t", "\r": r"\r", "\n": r"\n"})
FOR_WINDOW = ContextVar("for_window", default=False)
"""Whether the window started this command, and will word what it says."""


def say(*lines: str) -> None:
    """Tell the user something."""
    for line in lines:
        print(_tame(line if FOR_WINDOW.get() else spell_remedies(line)), file=sys.stderr)


def show(
    table: "pd.DataFrame", out: Path | None = None, shown: "pd.DataFrame | None" = None
) -> None:
    """Print a table's notes and first rows, or else ``shown``; write all of it to ``out``."""
    say(*table.attrs.get("notes", ()))
    is_head = shown is None
    shown = table.head(SHOWN_ROWS) if shown is None else shown
    if shown.empty:
        print("  ".join(map(str, shown.columns)))
    else:
        text = shown.to_string(index=False, float_format=lambda value: f"{value:.4g}", na_rep="")
        print("\n".join(map(_tame, text.split("\n"))))
    if out is not None:
        from napari_plast.io.tables.write import write_table

        write_table(table, out)
        say(f"Wrote {len(table):,} rows to {out}.")
    elif is_head:
        _say_if_cut(len(table))


def show_texts(columns: Mapping[str, Sequence[str]], out: Path | None) -> None:
    """Do as `show` for columns of text, but import pandas only to write them."""
    if out is not None:
        import pandas as pd

        show(pd.DataFrame(columns), out)
        return
    cells = [[name, *own[:SHOWN_ROWS]] for name, own in columns.items()]
    cells = [[text.translate(_ESCAPES) for text in own] for own in cells]
    widths = [max(map(len, own)) for own in cells]
    for row in zip(*cells, strict=True):
        print(_tame(" ".join(map(str.rjust, row, widths))))
    _say_if_cut(max(map(len, columns.values())))


def _say_if_cut(rows: int) -> None:
    if rows > SHOWN_ROWS:
        say(f"These are {SHOWN_ROWS} of {rows:,} rows; --out FILE writes them all.")


@contextmanager
def showing_progress(as_events: bool = False) -> Iterator[Callable[[str, int, int], None]]:
    """Give a function that shows a stage's progress: as a bar, or as lines of JSON for napari.

    Each line is ``[stage, done, total]``.
    """
    if as_events:
        yield lambda *event: print(json.dumps(event), flush=True)
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        logged: set[tuple[str, int]] = set()

        def report(stage: str, done: int, total: int) -> None:
            if not bar.tasks or bar.tasks[0].description != stage:
                for old in bar.task_ids:
                    bar.remove_task(old)
                bar.add_task(stage, total=total or None)
            task = bar.tasks[0]
            bar.update(task.id, completed=done)
            # A log file gets a line for each quarter.
            step = stage, 4 * done // max(total, 1)
            if not console.is_terminal and step not in logged:
                logged.add(step)
                left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
                say(f"{stage}: {done:,} of {total:,}{left}" if total else stage)

        yield report


def _tame(text: str) -> str:
    """Blank out control characters, by which a file's name could send commands to the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
