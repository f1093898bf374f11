"""The command that names each sample's compartment with no catalog."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import SHOWN_ROWS, say, show, showing_progress
from napari_plast.cli.queries import open_project
from napari_plast.errors import PlastError

if TYPE_CHECKING:
    from napari_plast.project.search.locating import Locations

app = Typer()

_MOST_PLOTTED = 48


@app.command()
def locate(
    source: Annotated[
        Path, Argument(metavar="INPUT", help="An image, a folder, a manifest or a project.")
    ],
    diameter: options.Diameter = None,
    control: Annotated[
        str | None, Option(metavar="NAME", help="The untagged strain; none as dim is called.")
    ] = None,
    out: options.Out = None,
    cells: Annotated[
        Path | None, options.name_table("Write each cell's probabilities too.")
    ] = None,
    plot: options.Plot = None,
    pattern: options.Pattern = None,
    channel: options.Channels = None,
    plate_map: options.PlateMap = None,
    z: options.Z = None,
    time: options.Time = None,
    axes: options.Axes = None,
    workers: options.Workers = None,
) -> None:
    """Name the compartment of each protein in budding yeast, with no catalog."""
    from napari_plast.io.tables.write import write_table
    from napari_plast.parallel.workers import Workers
    from napari_plast.project.search.locating import locate_images
    from napari_plast.project.sources import is_project
    from napari_plast.settings import Settings
    from napari_plast.settings.combining import combine_settings

    changes = {
        "input": options.keep_given(
            pattern=pattern, channels=options.parse_channels(channel), plate_map=plate_map
        ),
        "read": options.keep_given(z=z, time=time, axes=axes),
        "segmentation": options.keep_given(diameter=diameter),
        "profiles": options.keep_given(control=control),
    }
    with showing_progress() as progress:
        if not is_project(source):
            with Workers(workers, None, True) as team:
                found = locate_images(source, combine_settings(Settings(), changes), team, progress)
        elif any(changes.values()):
            raise PlastError(
                f"{source} is a project, which keeps its own settings; change them with plast "
                "run, or locate its folder of images."
            )
        else:
            found = open_project(source).locations(workers=workers, progress=progress)
    table = found.tabulate()
    shown = table.loc[:, :"cells"].head(SHOWN_ROWS).round({"confidence": 2})
    show(table, out, shown)
    called = int((table["call"] != "").sum())
    say(
        f"{called:,} of {len(table):,} called, by the built-in reference of simulated yeast. "
        "Where call is empty, compartment is only a guess."
    )
    if out is None and len(table) > SHOWN_ROWS:
        say(f"These are the first {SHOWN_ROWS}; --out FILE writes them all.")
    if cells is not None:
        write_table(found.tabulate_cells(), cells)
    if plot is not None:
        _save_plot(found, plot)


def _save_plot(found: "Locations", path: Path) -> None:
    from napari_plast.report.location_plots import draw_locations
    from napari_plast.report.style import save_figure

    shown = list(found.samples.items())[:_MOST_PLOTTED]
    rows = {
        sample.name: (where, found.cut_examples(sample, 6), found.measure_examples(sample, 6))
        for sample, where in shown
    }
    save_figure(draw_locations(rows), path)
    if len(found.samples) > len(shown):
        say(f"The plot shows the first {len(shown)} of {len(found.samples):,}.")
