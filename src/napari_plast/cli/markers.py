"""The commands on second colours and on spots."""

from typing import Annotated

from typer import Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import say, show
from napari_plast.cli.queries import open_project

app = Typer()


@app.command()
def markers(
    project: options.ProjectPath,
    proteins: options.Proteins = None,
    marker: options.Marker = None,
    shows: Annotated[
        str | None,
        Option(metavar="COMPARTMENT", help="Remember what the marker shows, for plast locate."),
    ] = None,
    protein_only: Annotated[
        str | None,
        Option(metavar="NAME", help="Correct bleed-through from this sample, with no marker."),
    ] = None,
    marker_only: Annotated[
        str | None,
        Option(metavar="NAME", help="Correct bleed-through from this sample, with no tag."),
    ] = None,
    condition: options.Condition = None,
    out: options.Out = None,
) -> None:
    """Say whether each protein is on a marker in a second colour."""
    group = open_project(project, condition).markers
    if shows is not None:
        group.set_compartment(shows, marker)
    if protein_only or marker_only:
        into_marker, into_signal = group.correct_bleed_through(protein_only, marker_only, marker)
        say(
            f"Bleed-through is now corrected: {into_marker:.1%} of the protein's light into the "
            f"marker's channel, and {into_signal:.1%} the other way."
        )
    show(group.answers(*proteins or (), marker=marker), out)


@app.command()
def spots(
    project: options.ProjectPath,
    proteins: options.Proteins = None,
    marker: options.SpotsOf = None,
    size: Annotated[
        float | None, Option(metavar="PX", help="Count again, spots this wide; 0 for any width.")
    ] = None,
    threshold: Annotated[
        float | None, Option(help="Count again; above the usual 1 there are fewer spots.")
    ] = None,
    condition: options.Condition = None,
    out: options.Out = None,
    plot: options.Plot = None,
) -> None:
    """Give the share of each sample's cells with no spot, one, two or more."""
    opened, names = open_project(project, condition), proteins or ()
    if changes := options.keep_given(size=size, threshold=threshold):
        opened.spots.tune(**changes)
    show(opened.spots.counts(*names, marker=marker), out)
    if plot is not None:
        opened.figures.spots(*names, marker=marker, out=plot)
