"""Finding a screen: from a folder or a manifest to its list of fields."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import ENDINGS, PICTURES
from napari_plast.io.images.read import COLOURS, Contents, inspect_file
from napari_plast.io.names import list_some
from napari_plast.io.screen.folders import scan_folder
from napari_plast.io.screen.manifest import read_manifest
from napari_plast.io.screen.plate_maps import locate_well, read_plate_map, read_strain_list
from napari_plast.io.screen.roles import split_channels
from napari_plast.model import Field, Role, Screen, Skipped, Source
from napari_plast.settings.inputs import InputSettings, ReadSettings


def find_screen(source: Path, settings: InputSettings, read: ReadSettings) -> Screen:
    """Understand a folder of images, one image or a manifest, reading no pixels."""
    if not source.exists():
        raise PlastError(f"{source} does not exist; name a folder of images or a manifest.")
    is_manifest = source.is_file() and source.suffix.lower() not in ENDINGS
    screen = read_manifest(source) if is_manifest else scan_folder(source, settings, read)
    screen = _open_up(screen, settings, read)
    screen = _exclude(_name_proteins(screen, settings.plate_map), settings.exclude)
    screen = _require_same_channels(screen, settings)
    if not screen.fields:
        first = next(iter(screen.incomplete + screen.ignored), Skipped(source.name, "it is empty"))
        raise PlastError(f"{source} has no field to run. {first.name}: {first.reason.rstrip('.')}.")
    return replace(screen, fields=tuple(sorted(screen.fields, key=lambda field: field.id)))


def _open_up(screen: Screen, settings: InputSettings, read: ReadSettings) -> Screen:
    """Split files of several channels or positions."""
    fields: list[Field] = []
    incomplete = list(screen.incomplete)
    stacks: Counter[str] = Counter()
    wants_colour = settings.channels.get(Role.SIGNAL, "").casefold() in COLOURS
    for field in screen.fields:
        path = field.signal.path
        is_alone = all(s is None or s.path == path for s in (field.cell, field.nucleus))
        if path.suffix.lower() in PICTURES and not (wants_colour and is_alone):
            fields.append(field)
            continue
        try:
            contents = inspect_file(path, read)
        except PlastError:
            fields.append(field)  # It fails by itself when it is run, and is tried again later.
            continue
        if contents.times > 1 and read.time is None:
            raise PlastError(
                f"{path} is a series of {contents.times} time points; choose one with --time."
            )
        stacks[contents.axes] += contents.axes.count(",") > 1
        try:
            is_named = len(contents.channels) == 1 and wants_colour and _has_word(path, settings)
            roles = split_channels(path, contents, settings.channels) if not is_named else {}
        except PlastError as error:
            incomplete.append(Skipped(field.id, str(error)))
            continue
        apart = {r: s for r in ("cell", "nucleus") if (s := getattr(field, r)) and s.path != path}
        if is_alone and (field.cell or field.nucleus) and not roles:
            incomplete.append(Skipped(field.id, "one image is given as two of its channels"))
        elif field.mask and contents.positions > 1:
            incomplete.append(Skipped(field.id, "it has several positions but one mask"))
        else:
            fields += _split_positions(replace(field, **(roles | apart)), contents)  # type: ignore[arg-type]
    notes = tuple(f"Stacks with the axes {axes}: {n:,}." for axes, n in stacks.most_common(3) if n)
    return Screen(tuple(fields), tuple(incomplete), screen.ignored, screen.notes + notes)


def _has_word(path: Path, settings: InputSettings) -> bool:
    return settings.channels[Role.SIGNAL].casefold() in "/".join(path.parts[-2:]).casefold()


def _split_positions(field: Field, contents: Contents) -> Iterator[Field]:
    if contents.positions == 1:
        yield field
        return
    for position in range(contents.positions):
        sources: dict[str, Source] = {
            role: replace(source, position=position)
            for role in ("signal", "cell", "nucleus")
            if (source := getattr(field, role))
        }
        yield replace(field, id=f"{field.id}#{position + 1}", **sources)  # type: ignore[arg-type]


def _name_proteins(screen: Screen, plate_map: Path | None) -> Screen:
    fields, notes = list(screen.fields), screen.notes
    if plate_map is not None and fields:
        wells = read_plate_map(plate_map)
        mapped = [wells.find(field.plate, field.well) for field in fields]
        if not any(mapped):
            raise PlastError(
                f"No image is of a plate and well that {plate_map} lists; check both, and that "
                "--pattern or the manifest gives the well."
            )
        fields = [replace(f, protein=p or f.protein) for f, p in zip(fields, mapped, strict=True)]
        notes += wells.notes
        if unmapped := sorted({field.well for field in fields if not field.protein}):
            notes += (f"Not in the plate map, so named by well: {list_some(unmapped)}.",)
    several = len({field.plate for field in fields}) > 1
    names = [f.protein or (f"{f.plate}_{f.well}" if several else f.well) for f in fields]
    spelling = {name.casefold(): name for name in sorted(names, reverse=True)}
    fields = [
        replace(f, protein=spelling[n.casefold()]) for f, n in zip(fields, names, strict=True)
    ]
    return replace(screen, fields=tuple(fields), notes=notes)


def _exclude(screen: Screen, path: Path | None) -> Screen:
    if path is None:
        return screen
    listed = {locate_well(name) or name.casefold(): name for name in read_strain_list(path)}
    kept, ignored, used = [], list(screen.ignored), set()
    for field in screen.fields:
        keys = {locate_well(field.protein) or field.protein.casefold(), locate_well(field.well)}
        if hits := keys & listed.keys():
            used |= hits
            ignored.append(Skipped(field.id, "its strain is on the list to exclude"))
        else:
            kept.append(field)
    unused = [name for key, name in listed.items() if key not in used]
    notes = (f"To exclude, but not in the screen: {list_some(unused)}.",) if unused else ()
    return Screen(tuple(kept), screen.incomplete, tuple(ignored), screen.notes + notes)


def _require_same_channels(screen: Screen, settings: InputSettings) -> Screen:
    """Keep the channels that at least half of the fields have, and the fields that have them."""
    fields, incomplete, notes = list(screen.fields), list(screen.incomplete), screen.notes
    for role in (Role.CELL, Role.NUCLEUS):
        having = [field for field in fields if getattr(field, role)]
        if fields and not having and role in settings.channels:
            raise PlastError(
                f"No field has the {role} channel '{settings.channels[role]}'; check the word."
            )
        if 2 * len(having) >= len(fields):
            lacking = (field for field in fields if not getattr(field, role))
            incomplete += [Skipped(field.id, f"it has no {role} image") for field in lacking]
            fields = having
        elif having:
            notes += (f"Only {len(having):,} fields have a {role} image, so none is used.",)
            fields = [replace(field, **{role: None}) for field in fields]  # type: ignore[arg-type]
    return Screen(tuple(fields), tuple(incomplete), screen.ignored, notes)
