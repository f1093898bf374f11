"""The command that compares one measure between samples."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import SHOWN_ROWS, show
from napari_plast.cli.queries import open_project
from napari_plast.errors import PlastError

app = Typer()


@app.command()
def compare(
    project: options.ProjectPath,
    measure: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="nuclear_ratio, periphery_ratio, bud_ratio, spots, has_spots, spot_share, "
            "colocalization, brightness, area, a compartment or a feature. For movies, add :peak, "
            ":trough, :mean, :time_to_peak or :responds.",
        ),
    ] = None,
    reference: options.Reference = None,
    protein: options.OnlyProteins = None,
    marker: options.Marker = None,
    condition: options.Condition = None,
    paired: Annotated[
        bool | None,
        Option("--paired/--unpaired", help="By default paired if three replicates share names."),
    ] = None,
    budded: Annotated[bool | None, Option("--budded/--unbudded", help="Only such cells.")] = None,
    min_area: Annotated[float | None, Option(metavar="PX", help="No smaller cells.")] = None,
    max_area: Annotated[float | None, Option(metavar="PX", help="No larger cells.")] = None,
    expressing: Annotated[
        bool, Option("--expressing", help="Only cells above the background and the control.")
    ] = False,
    min_brightness: Annotated[float | None, Option(help="No dimmer cells.")] = None,
    baseline: Annotated[
        int, Option(metavar="FRAMES", help="In a movie, how many come before the response.")
    ] = 1,
    list_measures: Annotated[
        bool, Option("--list", help="List the measures that this project has.")
    ] = False,
    out: options.Out = None,
    details: Annotated[
        Path | None, Option(metavar="DIR", help="Write each replicate's and cell's value there.")
    ] = None,
    plot: options.Plot = None,
    colour: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Of each replicate in the plot, as teal or #0072B2; repeat it."
        ),
    ] = None,
    italic: options.Italic = None,
    methods: Annotated[
        Path | None, Option(metavar="FILE", help="Write a Methods paragraph for this comparison.")
    ] = None,
) -> None:
    """Compare a measure between samples, with replicates as the unit of the test."""
    import pandas as pd

    from napari_plast.io.outputs import writing_output
    from napari_plast.io.tables.write import write_table

    opened = open_project(project, condition)
    if list_measures:
        rows = [(one.name, one.label) for one in opened.list_measures()]
        show(pd.DataFrame(rows, columns=["measure", "meaning"]), out)
        return
    if measure is None:
        raise PlastError("Give a --measure, such as nuclear_ratio; --list shows them all.")
    comparison = opened.comparison(
        measure,
        reference,
        proteins=protein or (),
        marker=marker,
        paired=paired,
        budded=budded,
        min_area=min_area,
        max_area=max_area,
        expressing=expressing,
        min_brightness=min_brightness,
        baseline=baseline,
    )
    names = ["table", "replicates", "cells", *(["matched"] if len(comparison.matched) else ())]
    unused = [] if opened.conditions else ["condition"]
    tables = {name: getattr(comparison, name).drop(columns=unused) for name in names}
    table = tables.pop("table")
    is_used = (table.notna() & (table != "")).any()
    show(table, out, table.loc[:, is_used] if len(table) <= SHOWN_ROWS else None)
    if details is not None:
        for name, more in tables.items():
            write_table(more, details / f"{name}.csv")
    if plot is not None:
        from napari_plast.report.figures import plan_comparison

        plan_comparison(comparison, colour or (), italic or ()).save(plot)
    if methods is not None:
        with writing_output(methods) as draft:
            draft.write_text(opened.methods(measures=[comparison]) + "\n", encoding="utf-8")
