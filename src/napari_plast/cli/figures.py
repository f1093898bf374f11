"""The command that saves the figures which the window shows."""

from typing import Annotated, Literal

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import say
from napari_plast.cli.queries import open_project
from napari_plast.errors import PlastError

app = Typer()
Layout = Annotated[
    Literal["tsne", "mds"], Option(help="Of the map: by neighbours, or the paper's by distances.")
]


@app.command()
def panel(
    project: options.ProjectPath,
    out: options.Figure,
    samples: options.Proteins = None,
    count: Annotated[int, Option(help="How many typical cells of each sample.")] = 3,
    cell: Annotated[
        list[str] | None,
        Option(metavar="FIELD:NUMBER", help="Show this cell instead; may be repeated."),
    ] = None,
    show: Annotated[
        list[str] | None,
        Option(
            metavar="CHANNEL[=HEADING]",
            help="signal, nucleus, cell, a marker or merge, as in signal=GFP; may be repeated.",
        ),
    ] = None,
    contrast: Annotated[
        Literal["protein", "shared", "separate"],
        Option(help="One range for a protein's conditions, for all samples, or for each."),
    ] = "protein",
    pixel_size: Annotated[
        float | None,
        Option(metavar="UM", help="Correct it for these samples, and remember; 0 forgets it."),
    ] = None,
    title: str = "",
    compartments: Annotated[bool, Option(help="Write each sample's call under its name.")] = True,
    outlines: Annotated[bool, Option("--outlines", help="Draw each cell's outline.")] = False,
    spots: Annotated[bool, Option("--spots", help="Ring the spots that were counted.")] = False,
    marker: options.SpotsOf = None,
    colour: Annotated[
        list[str] | None,
        Option(metavar="CHANNEL=COLOUR", help="As in signal=cyan; may be repeated."),
    ] = None,
    italic: options.Italic = None,
    condition: options.Condition = None,
) -> None:
    """Save a panel of cells, by channel and merged, with a scale bar."""
    picked = [_parse_cell(text) for text in cell or ()]
    parts = (text.partition("=") for text in show or ())
    labels = {name.strip().lower(): heading.strip() for name, _, heading in parts}
    opened, names = open_project(project, condition), samples or ()
    if pixel_size is not None:
        opened.set_pixel_size(pixel_size or None, *names)
    opened.figures.cells(
        *names,
        out=out,
        count=count,
        picked=picked,
        channels=list(labels),
        labels=labels,
        contrast=contrast,
        title=title,
        compartments=compartments,
        outlines=outlines,
        spots=marker or spots,
        colours=dict(map(_parse_colour, colour or ())),
        italic=italic or (),
    )
    say(f"Wrote the panel to {out}.")


@app.command()
def figure(
    project: options.ProjectPath,
    kind: Annotated[Literal["map", "heat-map", "plate"], Argument()],
    out: options.Figure,
    count: Annotated[int, Option(help="For map: about how many clusters.")] = 20,
    layout: Layout = "tsne",
    plate: Annotated[str | None, Option(help="For plate: which; by default the first.")] = None,
    measure: Annotated[
        Literal["cells", "brightness", "agreement"], Option(help="For plate: the wells' colour.")
    ] = "cells",
    condition: options.Condition = None,
) -> None:
    """Save the map of all samples, the heat map of compartments, or a plate."""
    figures = open_project(project, condition).figures
    if kind == "map":
        figures.map(out, count, layout)
    elif kind == "heat-map":
        figures.heat_map(out)
    else:
        figures.plate(plate, measure, out)
    say(f"Wrote the figure to {out}.")


def _parse_colour(text: str) -> tuple[str, str]:
    channel, _, colour = (part.strip() for part in text.partition("="))
    if not channel or not colour:
        raise PlastError(f"--colour {text} is not CHANNEL=COLOUR, as in signal=cyan.")
    return channel.lower(), colour


def _parse_cell(text: str) -> tuple[str, int]:
    field, _, number = text.rpartition(":")
    if not field or not number.strip().isdecimal():
        raise PlastError(f"--cell {text} is not FIELD:NUMBER, as the table of cells has them.")
    return field, int(number)
