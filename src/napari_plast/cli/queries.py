"""Commands that read a project: search, map and export."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.options import keep_given
from napari_plast.cli.output import SHOWN_ROWS, say, show
from napari_plast.errors import PlastError

if TYPE_CHECKING:
    from napari_plast.project.project import Project
    from napari_plast.settings import InputSettings

app = Typer()
Images = Annotated[
    Path | None, Option(metavar="INPUT", help="Use new images, which need not be in the screen.")
]
_Exported = Literal[
    "cells", "profiles", "masks", "rois", "means", "proteins", "fields", "spots", "tracks"
]


def open_project(path: Path, condition: str | None = None) -> "Project":
    """Open a project, or one of its conditions, and say if its results are not up to date."""
    from napari_plast.project.project import Project

    project = Project(path)
    say(*project.notes)
    return project.in_condition(condition)


@app.command()
def search(
    project: options.ProjectPath,
    proteins: Annotated[list[str] | None, Argument(metavar="PROTEIN...")] = None,
    top: Annotated[
        int | None, Option(min=1, help="How many; by default 20, or all in --out.")
    ] = None,
    compartment: Annotated[str | None, Option(help="Rank by closeness to a compartment.")] = None,
    images: Images = None,
    pattern: options.Pattern = None,
    channel: options.Channels = None,
    condition: options.Condition = None,
    out: options.Out = None,
) -> None:
    """Rank proteins by how like one or several others they are."""
    if sum(map(bool, (proteins, compartment, images))) != 1:
        raise PlastError("Name one or more proteins, or give one of --compartment and --images.")
    opened, most = open_project(project, condition), top or (None if out else 20)
    if images is not None:
        table = opened.search_images(images, _describe_inputs(opened, pattern, channel), most)
    elif compartment is not None:
        table = opened.search_compartment(compartment, most)
    else:
        table = opened.search(*proteins or (), top=most)
    table = opened.add_predictions(table)
    show(table, out, table[table["rank"] <= (top or 20)])


@app.command("map")
def map_compartments(
    project: options.ProjectPath,
    catalog: options.Catalogs = None,
    method: Annotated[str | None, Option(help="calibrated (the default) or paper.")] = None,
    threshold: Annotated[float | None, Option(metavar="P", help="Adjusted; 2.5e-4.")] = None,
    names: options.Names = None,
    complexes: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Add the complexes of 15 or more proteins.")
    ] = None,
    protein: Annotated[str | None, Option(help="Only this one, with its shares of cells.")] = None,
    images: Images = None,
    pattern: options.Pattern = None,
    channel: options.Channels = None,
    condition: options.Condition = None,
    out: options.Out = None,
    plot: options.Plot = None,
) -> None:
    """Score every protein against every compartment. Negative z is closer than chance."""
    from napari_plast.annotations.catalog import read_catalog
    from napari_plast.profiles.compartments import find_best_compartments
    from napari_plast.project.search.queries import name_samples
    from napari_plast.settings.combining import combine_settings

    opened = open_project(project, condition)
    if names is not None:
        opened.set_names(names)
    changes = {"map": keep_given(method=method, threshold=threshold)}
    settings = combine_settings(opened.settings, changes).map
    kept = opened.catalog
    chosen = read_catalog(catalog) if catalog else kept
    if complexes:
        chosen = chosen.join(read_catalog(complexes, min_members=15))
    if images is not None:
        table = opened.map_images(
            images, _describe_inputs(opened, pattern, channel), chosen, settings
        )
    elif protein is not None:
        table = opened.map_protein(protein, chosen, settings)
    else:
        table = opened.map(chosen, settings)
    if not kept.members and (catalog or complexes):
        # A writable project keeps its first catalog, so that searches then show compartments.
        with suppress(PlastError):
            opened.set_catalog(chosen if complexes else catalog or ())
    named = table.assign(protein=name_samples(table))
    best = table if protein else table.loc[find_best_compartments(named).index]
    show(table, out, best.head(SHOWN_ROWS))
    if protein is None:
        assigned = named.loc[named["assigned"], "protein"].nunique()
        say(
            f"{assigned:,} of {len(best):,} are assigned a compartment. Shown is the best "
            f"of the first {min(len(best), SHOWN_ROWS)}; --out FILE has every score."
        )
    if plot is not None:
        from napari_plast.report.figures import plot_map

        plot_map(named, settings.threshold, plot)


@app.command()
def export(
    project: options.ProjectPath,
    part: Annotated[
        _Exported, Argument(metavar="|".join(get_args(_Exported)), case_sensitive=False)
    ],
    out: Annotated[Path, Argument(help="A table (profiles also .h5ad); for masks, a folder.")],
    metadata_prefix: Annotated[
        bool, Option("--metadata-prefix", help="Head the columns as pycytominer expects.")
    ] = False,
    condition: options.Condition = None,
    overwrite: options.Overwrite = False,
    marker: options.SpotsOf = None,
) -> None:
    """Write a project's cells, spots, tracks, profiles or masks for other tools."""
    opened = open_project(project, condition)
    opened.export(part, out, metadata_prefix=metadata_prefix, overwrite=overwrite, marker=marker)
    say(f"Wrote the {part} to {out}.")


def _describe_inputs(
    project: "Project", pattern: str | None, channels: list[str] | None
) -> "InputSettings":
    """New images are taken to have the screen's channel words, but not its pattern or plate map."""
    from napari_plast.settings import InputSettings

    words = options.parse_channels(channels) or project.settings.input.words
    return InputSettings.model_validate({"pattern": pattern, "channels": words})
