"""Commands that read a project: search, map and export."""

from contextlib import suppress
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.options import keep_given
from napari_plast.cli.output import SHOWN_ROWS, check_outputs, require_apart, say, show
from napari_plast.errors import PlastError

if TYPE_CHECKING:
    from napari_plast.project.project import Project
    from napari_plast.settings import InputSettings

app = Typer()
Images = Annotated[
    Path | None, Option(metavar="INPUT", help="Use new images, which need not be in the screen.")
]


class Part(StrEnum):
    """What can be exported."""

    CELLS = auto()
    PROFILES = auto()
    MASKS = auto()
    ROIS = auto()
    MEANS = auto()
    PROTEINS = auto()
    FIELDS = auto()


def open_project(path: Path) -> "Project":
    """Open a project, and say if its results are not up to date."""
    from napari_plast.project.project import Project

    project = Project(path)
    say(*project.notes)
    if not project.storage.results.read_fact("finished") and project.storage.profiles.read():
        say("The last run has not finished; these results are from the one before.")
    return project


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
    out: options.Out = None,
) -> None:
    """Rank proteins by how like one or several others they are."""
    if sum(map(bool, (proteins, compartment, images))) != 1:
        raise PlastError("Name one or more proteins, or give one of --compartment and --images.")
    check_outputs(out, inputs=[images])
    opened, most = open_project(project), top or (None if out else 20)
    if images is not None:
        table = opened.search_images(images, _describe_inputs(opened, pattern, channel), most)
    elif compartment is not None:
        table = opened.ask().search_compartment(compartment, most)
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
    out: options.Out = None,
    plot: options.Plot = None,
) -> None:
    """Score every protein against every compartment. Negative z is closer than chance."""
    from napari_plast.annotations.catalog import read_catalog
    from napari_plast.profiles.compartments import find_best_compartments
    from napari_plast.settings.combining import combine_settings

    check_outputs(out, plot, [names, images, *(catalog or ()), *(complexes or ())])
    opened = open_project(project)
    if names is not None:
        opened.set_names(names)
    changes = {"map": keep_given(method=method, threshold=threshold)}
    settings = combine_settings(opened.settings, changes).map
    kept = opened.storage.catalog.read()
    chosen = read_catalog(catalog) if catalog else kept
    if complexes:
        chosen = chosen.join(read_catalog(complexes, min_members=15))
    queries = opened.ask(chosen, settings)
    if images is not None:
        table = opened.map_images(
            images, _describe_inputs(opened, pattern, channel), chosen, settings
        )
    elif protein is not None:
        table = queries.scorer.map_proteins([queries.index.require(protein)]).sort_values("z")
        shares = opened.cell_shares(protein, chosen).set_index("compartment")["share"]
        table["cell_share"] = table["compartment"].map(shares).fillna(0)
    else:
        table = queries.whole_map
    if not kept.members:
        # Searches then show compartments. A project that cannot be written to does without.
        with suppress(PlastError):
            opened.set_catalog(chosen)
    best = table if protein else find_best_compartments(table)
    show(table, out, best.head(SHOWN_ROWS))
    if protein is None:
        assigned = table.loc[table["assigned"], "protein"].nunique()
        say(
            f"{assigned:,} of {len(best):,} proteins are assigned a compartment. Shown is the best "
            f"of the first {min(len(best), SHOWN_ROWS)}; --out FILE has every score."
        )
    if plot is not None:
        from napari_plast.report.figures import plot_map

        plot_map(table, settings.threshold, plot)


@app.command()
def export(
    project: options.ProjectPath,
    part: Annotated[Part, Argument(metavar="|".join(Part), case_sensitive=False)],
    out: Annotated[Path, Argument(help="A table (profiles also .h5ad); for masks, a folder.")],
    metadata_prefix: Annotated[
        bool, Option("--metadata-prefix", help="Write Metadata_protein, for pycytominer.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Write a project's cells, profiles or masks for other tools."""
    from napari_plast.io.tables.write import write_profiles, write_table
    from napari_plast.project.export import export_masks, tabulate_cells, tabulate_means

    opened = open_project(project)
    storage, inputs = opened.storage, opened.settings.input
    require_apart(out, [storage.folder.source, inputs.plate_map, inputs.exclude])
    if part in (Part.MASKS, Part.ROIS):
        export_masks(storage, out, part is Part.ROIS, overwrite)
    elif part is Part.CELLS:
        write_table(tabulate_cells(storage), out)
    elif part is Part.PROFILES:
        write_profiles(opened.profiles(), out, metadata_prefix)
    elif part is Part.MEANS:
        write_profiles(tabulate_means(storage).reset_index(), out, metadata_prefix)
    else:
        write_table(opened.proteins() if part is Part.PROTEINS else opened.fields(), out)
    say(f"Wrote the {part} to {out}.")


def _describe_inputs(
    project: "Project", pattern: str | None, channels: list[str] | None
) -> "InputSettings":
    """New images are taken to have the screen's channel words, but not its pattern or plate map."""
    from napari_plast.settings import InputSettings

    words = options.parse_channels(channels) or project.settings.input.channels
    return InputSettings.model_validate({"pattern": pattern, "channels": words})
