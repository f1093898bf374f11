"""Sets of OME-TIFF files that describe each other, and OME-Zarr plates."""

import re
from contextlib import suppress
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import open_stacks
from napari_plast.io.images.ome_zarr import read_attributes
from napari_plast.io.screen.names.layouts.layout import (
    UNREADABLE_INDEX,
    Layout,
    Matches,
    name_match,
    name_plates,
)
from napari_plast.io.screen.names.naming import (
    Folder,
    Name,
    cut_out,
    drop_images_folder,
    strip_ending,
)
from napari_plast.io.screen.names.rule.parts import split_parts
from napari_plast.io.tables.columns import name_well


def name_sets(folder: Folder, matches: Matches) -> list[Name]:
    """Label each file with what its position's files share: ``a`` for a_C0 and a_C1."""
    names, owners = [], dict[str, tuple[Path, ...]]()
    for path in (match.string for match in matches):
        file, stem = folder.files[path], strip_ending(path)
        positions = [files for files in _list_files(file) if file in files]
        others = positions[0] if len(positions) == 1 else ()
        shared = [{p.text for p in split_parts(strip_ending(other.name))} for other in others]
        own = [part for part in split_parts(stem) if part.start > stem.rfind("/")]
        differing = [(p.start, p.end) for p in own if not all(p.text in s for s in shared)]
        label = cut_out(stem, differing)
        # If two sets would get the same label, the files of the second keep their whole names.
        key = label if owners.setdefault(label, others) == others else stem
        names.append(Name(path, drop_images_folder(key) or stem, label=label))
    return names


def _list_files(path: Path) -> list[tuple[Path, ...]]:
    """Give the files of each position that a file describes, if it is one of a set."""
    with suppress(PlastError), open_stacks(path) as stacks:
        return [stack.files for stack in stacks if stack.files is not None]
    return []


TIFF_SETS = Layout(
    "OME-TIFF set",
    re.compile(r"\.ome\.(?:tiff?|btf)$", re.I),
    name_sets,
    lambda folder, match: bool(_list_files(folder.files[match.string])),
    holds_channels=True,
)


def _is_plate(folder: Folder, match: re.Match[str]) -> bool:
    plate = folder.files[match.string].parents[2]
    with suppress(*UNREADABLE_INDEX):
        return plate.suffix.lower() == ".zarr" or "plate" in read_attributes(plate)
    return False


def _read_plates(folder: Folder, matches: Matches) -> list[Name]:
    names = []
    for match in matches:
        plate = folder.files[match.string].absolute().parents[2].name
        # The ids of a plate that is opened by itself begin with its name.
        key = match.string if match.start() else f"{plate}/{match.string}"
        well = name_well(*match["well"].split("/"))
        names.append(name_match(match)._replace(key=key, plate=strip_ending(plate), well=well))
    return name_plates(names, [match.string[: match.start()] for match in matches])


ZARR_PLATE = Layout(
    "OME-Zarr plate",
    re.compile(r"(?:^|/)(?P<well>(?:[a-z]{1,2}|\d+)/\d+)/(?P<field>\w+)$", re.I),
    _read_plates,
    _is_plate,
    holds_channels=True,
)
