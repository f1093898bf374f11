"""The command that lists corrections, goes back in their history, and reattaches them."""

from typing import Annotated

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import say, show
from napari_plast.cli.queries import open_project
from napari_plast.errors import PlastError

app = Typer()


@app.command()
def corrections(
    project: options.ProjectPath,
    field: Annotated[str | None, Argument(help="Show this field's history.")] = None,
    restore: Annotated[
        int | None, Option(min=0, metavar="STEP", help="Go back to this step; 0 is automatic.")
    ] = None,
    reattach: Annotated[
        bool, Option("--reattach", help="Lay what was set aside on its present images.")
    ] = False,
    drawn_on: Annotated[
        str | None, Option(metavar="FIELD", help="With --reattach: the field's earlier name.")
    ] = None,
    out: options.Out = None,
) -> None:
    """List the corrected fields; or show, restore or reattach the corrections of one."""
    opened = open_project(project)
    if field is None:
        if reattach or restore is not None:
            raise PlastError("Name the field after the project.")
        show(opened.corrections(), out)
        return
    if reattach:
        opened.reattach(field, drawn_on)
        say(f"The correction is in use on {field}; look at it in napari.")
    if restore is not None:
        opened.restore(field, restore)
    show(opened.history(field), out)
