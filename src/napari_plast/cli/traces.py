"""The command that follows a measure through a project's movies."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import say, show
from napari_plast.cli.queries import open_project

app = Typer()


@app.command()
def traces(
    project: options.ProjectPath,
    measure: Annotated[str, Option(metavar="NAME", help="Any that compare --list shows.")],
    protein: options.OnlyProteins = None,
    condition: options.Condition = None,
    marker: options.Marker = None,
    bleaching: Annotated[bool, Option(help="Take out the effects of bleaching.")] = True,
    out: options.Out = None,
    cells: Annotated[
        Path | None, options.name_table("Write a row for each cell and frame.")
    ] = None,
    plot: options.Plot = None,
    heat_map: Annotated[Path | None, options.name_plot("Plot every cell.")] = None,
    filmstrip: Annotated[Path | None, options.name_plot("Show one cell.")] = None,
    position: Annotated[
        str | None, Option(metavar="NAME", help="The movie of the filmstrip's cell.")
    ] = None,
    track: Annotated[
        int | None, Option(help="That cell's track; by default a typical one.")
    ] = None,
) -> None:
    """Follow a measure over time, in each cell and sample of a project's movies."""
    from napari_plast.io.tables.write import write_table

    opened = open_project(project, condition)
    found = opened.movies.traces(measure, *protein or (), marker=marker, bleaching=bleaching)
    unused = [] if opened.conditions else ["condition"]
    show(found.table.drop(columns=unused), out)
    if cells is not None:
        write_table(found.cells.drop(columns=unused), cells)
    if plot is not None:
        opened.figures.traces(found, plot)
    if heat_map is not None:
        opened.figures.trace_heat_map(found, heat_map)
    if filmstrip is not None:
        opened.figures.filmstrip(found, filmstrip, position, track)
    say(*(f"Wrote {path}." for path in (cells, plot, heat_map, filmstrip) if path))
