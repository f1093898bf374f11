"""Commands that make or open a project."""

import os
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from napari_plast.cli import options
from napari_plast.cli.options import keep_given
from napari_plast.cli.output import say, show, show_texts, showing_progress
from napari_plast.errors import PlastError

if TYPE_CHECKING:
    from napari_plast.settings import Settings

app = Typer()
# The setting behind each option that a project remembers.
_REMEMBERED = {
    "pattern": "input.pattern",
    "channel": "input.channels",
    "plate-map": "input.plate_map",
    "exclude": "input.exclude",
    "control": "profiles.control",
    "z": "read.z",
    "time": "read.time",
    "interval": "read.interval",
    "axes": "read.axes",
    "shift": "alignment.shifts",
    "segmenter": "segmentation.segmenter",
    "diameter": "segmentation.diameter",
    "organism": "segmentation.organism",
    "features": "features.set",
    "profile": "profiles.method",
}


@app.command()
def demo(
    no_gui: Annotated[bool, Option("--no-gui", help="Only print the results.")] = False,
    folder: Annotated[Path | None, Option(help="Where to keep it; by default the cache.")] = None,
    events: options.Events = False,
) -> None:
    """Simulate a small experiment, run it, and open it in napari."""
    from napari_plast.project.demo import locate_demo, run_demo
    from napari_plast.simulation.experiment import MOVER

    with showing_progress(events) as progress:
        project = run_demo(folder or locate_demo(), progress)
    say(f"The simulated experiment's project is in {project.path}.")
    answers = {
        "Where is it?": project.locate()[["protein", "condition", "call", "confidence"]],
        "Is it on the marker?": project.markers.answers()[
            ["protein", "condition", "answer", "colocalization"]
        ],
        "Did it move? The nuclear ratio": project.compare("nuclear_ratio", proteins=[MOVER])[
            ["protein", "condition", "value", "effect", "p_adjusted"]
        ],
    }
    for question, table in answers.items():
        print(f"\n{question} (simulated)")
        table.attrs = {}
        show(table)
    if not no_gui and _has_display():
        _open_napari(project.path)
    elif not no_gui:
        say("There is no display, so napari is not opened.")


@app.command()
def gui(project: Annotated[Path | None, Argument(help="A project to open.")] = None) -> None:
    """Open napari with the workbench."""
    if project is not None:
        from napari_plast.project.project import Project

        Project(project)
    if not _has_display():
        raise PlastError("There is no display to open napari on; use the other commands here.")
    _open_napari(project)


@app.command()
def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    proteins: Annotated[int, Option(help="How many strains.")] = 150,
    seed: options.Seed = 0,
    fields: Annotated[int, Option(help="Replicate fields of each strain.")] = 1,
    plates: Annotated[int, Option(help="Plates, each with its own optics.")] = 1,
    control: Annotated[bool, Option("--control", help="Add an untagged strain.")] = False,
    relocalized: Annotated[int, Option(help="Proteins that have changed compartment.")] = 0,
    compartment: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this one; may be repeated.")
    ] = None,
    marker: Annotated[
        str, Option(metavar="COMPARTMENT", help="Add a second colour that shows this.")
    ] = "",
    planes: Annotated[int, Option(help="Make the fluorescence a Z-stack of so many.")] = 1,
    frames: Annotated[
        int | None, Option(help="Write six movies of one strain instead, of so many frames.")
    ] = None,
) -> None:
    """Write a simulated yeast screen with known truth."""
    from napari_plast.simulation.movie import MovieDesign, simulate_movies
    from napari_plast.simulation.screen import ScreenDesign, simulate_screen

    if frames is not None:
        with showing_progress() as progress:
            report = partial(progress, "Simulating")
            simulate_movies(folder, MovieDesign(frames=frames), seed=seed, progress=report)
        say(f"Wrote simulated movies to {folder}.")
        return
    design = ScreenDesign(
        proteins=proteins,
        seed=seed,
        fields=fields,
        plates=plates,
        control=control,
        relocalized=relocalized,
        marker=marker,
        compartments=tuple(compartment or ScreenDesign.compartments),
        mixed=0 if compartment else ScreenDesign.mixed,
        planes=planes,
    )
    with showing_progress() as progress:
        simulate_screen(folder, design, partial(progress, "Simulating"))
    say(f"Wrote a simulated screen of {proteins:,} proteins to {folder}.")


@app.command()
def run(
    source: Annotated[Path, Argument(metavar="INPUT", help="A folder of images, or a manifest.")],
    project: options.ProjectPath,
    pattern: options.Pattern = None,
    channel: options.Channels = None,
    plate_map: options.PlateMap = None,
    exclude: Annotated[Path | None, Option(metavar="FILE", help="Strains to leave out.")] = None,
    control: Annotated[str | None, Option(metavar="NAME", help="The untagged strain.")] = None,
    z: options.Z = None,
    time: options.Time = None,
    interval: options.Interval = None,
    axes: options.Axes = None,
    shift: options.Shifts = None,
    segmenter: options.Segmenter = None,
    diameter: options.Diameter = None,
    organism: options.Organism = None,
    features: Annotated[
        str | None, Option(help="auto (the default), plast, patterns, chen, both, field or dinov2.")
    ] = None,
    profile: options.Profile = None,
    preset: Annotated[str | None, Option(help="paper, or default to reset the method.")] = None,
    settings: Annotated[Path | None, Option(metavar="FILE", help="As TOML or JSON.")] = None,
    forget: Annotated[
        list[str] | None,
        Option(metavar="OPTION", help="Clear a remembered option, as in --forget plate-map."),
    ] = None,
    condition: Annotated[
        str | None, Option(metavar="NAME", help="The condition of these images.")
    ] = None,
    add: options.Add = False,
    replace: options.Replace = False,
    drop: Annotated[
        list[Path] | None, Option(metavar="INPUT", help="Take this folder out of the project.")
    ] = None,
    catalog: options.Catalogs = None,
    names: options.Names = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what was understood.")] = False,
    out: options.Out = None,
    events: options.Events = False,
) -> None:
    """Run a screen. A rerun keeps the project's settings, and does only what changed."""
    from napari_plast.project.sources import read_settings

    given = {
        "pattern": pattern,
        "channel": options.parse_channels(channel),
        "plate-map": plate_map,
        "exclude": exclude,
        "control": control,
        "z": z,
        "time": time,
        "interval": interval,
        "axes": axes,
        "shift": ";".join(shift) if shift else None,
        "segmenter": segmenter,
        "diameter": diameter,
        "organism": organism,
        "features": features,
        "profile": profile,
    }
    forgotten = {name.lstrip("-") for name in forget or ()}
    remembered = read_settings(project, source, add or replace, condition)
    chosen = _choose_settings(remembered, forgotten, preset, settings, given)
    if dry_run:
        from napari_plast.project.pipeline.dry_run import foresee_run

        columns, notes = foresee_run(source.resolve(), project, chosen, condition, add)
        show_texts(columns, out)
        say(*notes)
        return
    from napari_plast.annotations.catalog import Catalog
    from napari_plast.annotations.names import GeneNames
    from napari_plast.project.project import Project

    with showing_progress(events) as progress:
        done = Project.run(
            source,
            project,
            chosen,
            catalog=catalog or (Catalog({}) if "catalog" in forgotten else None),
            names=names or (GeneNames({}) if "names" in forgotten else None),
            condition="" if "condition" in forgotten and condition is None else condition,
            add=add,
            replace=replace,
            drop=drop or (),
            workers=workers,
            scheduler=scheduler,
            processes=True,
            progress=progress,
        )
    say(*done.summary())
    if reused := len(fields := done.fields()) - done.measured:
        say(f"Unchanged, so not measured again: {reused:,} of {len(fields):,} fields.")
    if out is not None:
        show(fields, out)
    done.queries()  # Fails, with the cause, if no cell was kept.


@app.command("import")
def import_table(
    table: Annotated[Path, Argument(help="A row of features for each cell, well or protein.")],
    project: options.ProjectPath,
    protein: Annotated[str | None, Option(metavar="COLUMN", help="It names the proteins.")] = None,
    plate_map: options.PlateMap = None,
    names: options.Names = None,
    profile: options.Profile = None,
    condition: Annotated[
        str | None, Option(metavar="NAME", help="The condition of these rows.")
    ] = None,
    add: options.Add = False,
    replace: options.Replace = False,
) -> None:
    """Make a project from features measured elsewhere."""
    from napari_plast.project.project import Project

    settings = {"profiles": keep_given(method=profile)}
    done = Project.import_table(
        table,
        project,
        names,
        settings,
        protein=protein,
        plate_map=plate_map,
        condition=condition,
        add=add,
        replace=replace,
    )
    say(*done.summary())


@app.command()
def download(
    project: Annotated[Path | None, Argument(help="A project to give them to.")] = None,
    refresh: Annotated[bool, Option("--refresh", help="Even if the cache has them.")] = False,
    mirror: Annotated[str | None, Option(metavar="URL", help="A folder of the files.")] = None,
) -> None:
    """Download the yeast gene names, catalog and GO Slim into the cache."""
    from napari_plast.annotations.download import download_annotations
    from napari_plast.project.project import Project

    opened = None if project is None else Project(project)
    names, catalog, go_slim = download_annotations(refresh, mirror)
    print(names, catalog, go_slim, sep="\n")
    if opened is not None:
        say(*opened.offer_annotations(names, catalog))


def _choose_settings(
    remembered: "Settings",
    forgotten: set[str],
    preset: str | None,
    file: Path | None,
    given: Mapping[str, object],
) -> "Settings":
    """Forget some settings; then apply a preset, a file and the options, each over the last."""
    from napari_plast.settings import combining

    # An empty value forgets an option too. Typer turns an empty path into Path().
    emptied = {option for option, value in given.items() if value in ("", Path())}
    stored = (forgotten | emptied) - {"catalog", "names", "condition"}
    chosen = combining.forget_settings(remembered, (_REMEMBERED.get(name, name) for name in stored))
    if preset is not None:
        chosen = combining.apply_preset(chosen, preset)
    if file is not None:
        chosen = combining.apply_settings_file(chosen, file)
    changes: dict[str, dict[str, object]] = {}
    for option, value in given.items():
        if value is not None and option not in emptied:
            section, _, name = _REMEMBERED[option].partition(".")
            changes.setdefault(section, {})[name] = value
    return combining.combine_settings(chosen, changes)


def _has_display() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def _open_napari(project: Path | None) -> None:
    try:
        from napari_plast.gui.launch import launch
    except ImportError as error:
        raise PlastError(f"Cannot start napari ({error}); install napari-plast[all].") from error
    launch(project)
