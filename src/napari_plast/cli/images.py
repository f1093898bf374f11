"""Commands on single images and masks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.output import say, show
from napari_plast.errors import PlastError

app = Typer()


@app.command()
def segment(
    image: Annotated[
        Path, Argument(help="DIC, brightfield, phase contrast or a whole-cell stain.")
    ],
    out: Annotated[
        Path, Argument(metavar="OUT.tif", help="A label TIFF, or .zip for ImageJ ROIs.")
    ],
    nucleus: Annotated[Path | None, Option(metavar="IMAGE", help="The nuclear stain.")] = None,
    channel: Annotated[
        list[str] | None,
        Option(metavar="ROLE=WORD", help="In a file of several channels: cell=DIC, nucleus=2."),
    ] = None,
    segmenter: options.Segmenter = None,
    diameter: options.Diameter = None,
    organism: options.Organism = None,
    z: options.Z = None,
    time: options.Time = None,
    axes: options.Axes = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Outline the cells of one image, with mother and bud apart."""
    from napari_plast.io.images.masks import is_exported_mask, write_mask, write_rois
    from napari_plast.io.images.read import read_image
    from napari_plast.io.outputs import check_output
    from napari_plast.io.screen.channels.one_image import read_cell_image
    from napari_plast.project.pipeline import single_images
    from napari_plast.settings import Settings
    from napari_plast.settings.combining import combine_settings
    from napari_plast.settings.imaging import describe_organism

    writers = {".tif": write_mask, ".tiff": write_mask, ".zip": write_rois}
    if out.suffix.lower() not in writers:
        raise PlastError(f"Cannot write a mask as {out}; end the name in .tif or .zip.")
    check_output(out, overwrite or is_exported_mask(out))
    pairs = [pair if "=" in pair else f"cell={pair}" for pair in channel or ()]
    read = combine_settings(
        Settings(), {"read": options.keep_given(z=z, time=time, axes=axes)}
    ).read
    cell, dna = read_cell_image(image, options.parse_channels(pairs) or {}, read)
    dna = dna if nucleus is None else read_image(nucleus, read)
    found = single_images.segment(cell, dna, segmenter or "auto", diameter, organism or "auto")
    writers[out.suffix.lower()](found.bodies, out, overwrite)
    bodies = len(set(found.bodies[found.bodies > 0].tolist()))
    if bodies:
        say(describe_organism(found.organism, organism not in (None, "auto")))
    say(*found.notes, f"Wrote {bodies:,} bodies to {out}; cell diameter {found.diameter:g} px.")


@app.command()
def evaluate(
    mask: Annotated[Path, Argument(help="A mask; or a project, to score its checked fields.")],
    reference: Annotated[Path | None, Argument(help="The corrected mask.")] = None,
    out: options.Out = None,
) -> None:
    """Score outlines against corrected ones: F1 by IoU, boundary error and Rand error."""
    from napari_plast.imaging.segmentation.evaluation import evaluate_masks
    from napari_plast.io.images.masks import read_mask
    from napari_plast.project.project import Project

    if reference is not None:
        found = read_mask(mask)
        show(evaluate_masks([(found, read_mask(reference, found.shape))]), out)
        return
    show(Project(mask).evaluate(), out)
