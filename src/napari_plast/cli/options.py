"""Arguments and options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from napari_plast.errors import PlastError


def _check_table(path: Path | None) -> Path | None:
    if path is not None:
        from napari_plast.io.tables.write import check_table_ending

        check_table_ending(path)
    return path


def _check_plot(path: Path | None) -> Path | None:
    if path is not None:
        from napari_plast.report.style import check_plot_path

        check_plot_path(path)
    return path


def name_table(meaning: str) -> Any:
    """Give an option for a table to write, whose ending is checked before any work is done."""
    return Option(metavar="FILE", help=meaning, callback=_check_table)


def name_plot(meaning: str) -> Any:
    """As `name_table`, for a plot."""
    return Option(metavar="FILE", help=meaning, callback=_check_plot)


Figure = Annotated[
    Path, Argument(metavar="OUT", help="The figure: .png, .svg or .pdf.", callback=_check_plot)
]
ProjectPath = Annotated[Path, Argument(metavar="PROJECT", help="The project's folder.")]
Out = Annotated[Path | None, name_table("Write the whole table: .csv, .tsv, .parquet, .xlsx.")]
Plot = Annotated[Path | None, name_plot("Save a plot: .png, .svg or .pdf.")]
Catalogs = Annotated[
    list[Path] | None,
    Option("--catalog", metavar="FILE", help="Compartments and their proteins; may be repeated."),
]
Names = Annotated[Path | None, Option(metavar="FILE", help="Gene names: SGD_features.tab.")]
PlateMap = Annotated[Path | None, Option(metavar="FILE", help="Each well's protein.")]
Pattern = Annotated[
    str | None, Option(help="How files are named, as in '{protein}/*_{field}_{channel}.tif'.")
]
Channels = Annotated[
    list[str] | None,
    Option(
        "--channel",
        metavar="ROLE=WORD",
        help="The word, name or number of the signal, cell, nucleus, mask or a marker; may repeat.",
    ),
]
Marker = Annotated[
    str | None, Option(metavar="NAME", help="Which second colour, if there are several.")
]
Segmenter = Annotated[
    str | None,
    Option(help="auto, network, rods, watershed, graphical, stain, nuclei, animal or signal."),
]
Organism = Annotated[
    str | None, Option(help="auto (the default), budding-yeast, fission-yeast or animal.")
]
Diameter = Annotated[
    float | None, Option(metavar="PX", help="A grown cell's width; by default it is found.")
]
Profile = Annotated[str | None, Option(help="whitened (the default), mean or svm.")]
Z = Annotated[
    str | None,
    Option("--z", help="In a Z-stack: focus (the default), max, mean or a plane, from 1."),
]
Time = Annotated[int | None, Option(help="In a time series: the time point, from 1.")]
Interval = Annotated[
    float | None, Option(metavar="SECONDS", help="Between a movie's frames, if its file lacks it.")
]
Axes = Annotated[str | None, Option(help="A stack's axes, such as ZYX, if its file is unclear.")]
Shifts = Annotated[
    list[str] | None,
    Option(
        "--shift",
        metavar="ROLE=DOWN,RIGHT",
        help="Move a channel onto the signal, in pixels; may repeat. By default it is found.",
    ),
]
Workers = Annotated[int | None, Option(min=1, help="How many work at once; by default one a core.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use the workers of this dask scheduler.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Take the names of others' masks, which are kept beside.")
]
Condition = Annotated[
    str | None, Option(metavar="NAME", help="Use the samples of this condition only.")
]
Add = Annotated[bool, Option("--add", help="Keep what the project holds beside these.")]
Replace = Annotated[bool, Option("--replace", help="Drop the results that these lack.")]
Italic = Annotated[
    list[str] | None,
    Option(metavar="WORD", help="Set it in italics, as genotypes like ste5Δ are; may be repeated."),
]
Measures = Annotated[
    list[str] | None,
    Option("--measure", metavar="NAME", help="One that you compared; may be repeated."),
]
Reference = Annotated[
    str | None, Option(metavar="NAME", help="The condition, protein or sample to compare with.")
]
Proteins = Annotated[list[str] | None, Argument(metavar="[PROTEIN]...", help="By default, all.")]
OnlyProteins = Annotated[
    list[str] | None, Option("--protein", metavar="NAME", help="Only this one; may be repeated.")
]
SpotsOf = Annotated[
    str | None, Option("--marker", metavar="NAME", help="This marker's spots, not the protein's.")
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="For the random numbers.")]
Events = Annotated[bool, Option("--events", hidden=True)]
"""For napari, which reads the progress as lines of JSON."""


def keep_given(**values: Any) -> dict[str, Any]:
    """Leave out the options that the user did not give."""
    return {name: value for name, value in values.items() if value is not None}


def parse_channels(pairs: list[str] | None) -> Mapping[str, str | list[str]] | None:
    """Read ``signal=gfp`` and the like. Markers add up; of another role, the last word counts."""
    if not pairs:
        return None
    channels: dict[str, str | list[str]] = {}
    markers: list[str] = []
    for pair in pairs:
        role, _, word = (part.strip() for part in pair.partition("="))
        kind, _, name = role.partition("_")
        if kind.lower() == "marker" and name and word:
            channels[f"marker_{name}"] = word
            continue
        if role.lower() not in ("signal", "cell", "nucleus", "marker", "mask") or not word:
            raise PlastError(
                f"--channel {pair} is not ROLE=WORD; the roles are signal, cell, nucleus, marker "
                "(or marker_NAME) and mask."
            )
        if role.lower() == "marker":
            markers.append(word)
        channels[role.lower()] = markers if role.lower() == "marker" else word
    return channels
