"""The command that teaches a project classes of cells from a table of examples."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import say, show
from napari_plast.cli.queries import open_project
from napari_plast.errors import PlastError

app = Typer()


@app.command()
def teach(
    project: options.ProjectPath,
    examples: Annotated[
        Path | None, Argument(help="A table with the columns field, cell and class.")
    ] = None,
    add: Annotated[bool, Option("--add", help="Keep the examples of earlier tables.")] = False,
    use: Annotated[
        Path | None, Option(metavar="FILE", help="Start from a classifier that was saved.")
    ] = None,
    forget_classifier: Annotated[
        bool, Option("--forget-classifier", help="Use the saved classifier no more.")
    ] = False,
    leave_out: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Leave its cells out of all other results; may be repeated."),
    ] = None,
    keep_all: Annotated[bool, Option("--keep-all", help="Leave no class out any more.")] = False,
    out: options.Out = None,
    shares: Annotated[
        Path | None, options.name_table("Write each class's share of each sample.")
    ] = None,
    plot: options.Plot = None,
    suggest: Annotated[
        Path | None, options.name_table("Write the cells that it is least sure of.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save the classifier, for another project.")
    ] = None,
) -> None:
    """Learn classes of your own from example cells, and give every cell its class."""
    from napari_plast.io.tables.write import write_table

    if (use and forget_classifier) or (leave_out and keep_all):
        both = "--use or --forget-classifier" if use else "--leave-out or --keep-all"
        raise PlastError(f"Give either {both}, not both.")
    opened = open_project(project)
    teaching = opened.teaching
    if use or forget_classifier:
        teaching.use(use)
    if examples is not None:
        teaching.teach(examples, add)
    if leave_out or keep_all:
        teaching.leave_out(*leave_out or ())
    if suggest is not None:
        write_table(teaching.suggest(), suggest)
    if not teaching.classes and (suggest or forget_classifier):
        return
    cells, found = teaching.cells(), teaching.assess()
    if found.confusion.to_numpy().any():
        say("Examples by their class (rows) and the predicted one (columns):")
        say(*found.confusion.rename_axis(None).to_string().splitlines())
    say(*found.notes)
    if teaching.left_out:
        say(f"Left out of all other results: {', '.join(teaching.left_out)}.")
    show(cells, out)
    if shares is not None:
        write_table(teaching.shares(), shares)
    if plot is not None:
        opened.figures.classes(plot)
    if save is not None:
        teaching.save(save)


@app.command("fetch-dinov2")
def fetch_dinov2(
    folder: Annotated[
        Path | None, Argument(help="One that holds its model.safetensors, in place of a download.")
    ] = None,
) -> None:
    """Download the network DINOv2-small (88 MB) into the cache, for --features dinov2."""
    from napari_plast.features.dinov2 import weights

    print(weights.fetch_dinov2(folder))
