"""Listing a folder's images, and reading their names by a pattern, a layout or the plain rule."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.formats import ENDINGS, FOREIGN, describe_foreign
from napari_plast.io.images.masks import MASK_ENDINGS, is_exported_mask
from napari_plast.io.images.ome_zarr import ATTRIBUTE_FILES, is_zarr_image
from napari_plast.io.images.pictures import PICTURES
from napari_plast.io.images.read import list_positions
from napari_plast.io.peeking import is_plot
from napari_plast.io.screen.channels.roles import is_channel_number
from napari_plast.io.screen.files.mask_files import find_masks
from napari_plast.io.screen.names.file_patterns import parse_by_pattern
from napari_plast.io.screen.names.layouts import choose_layout
from napari_plast.io.screen.names.marker_files import pair_marker_files
from napari_plast.io.screen.names.naming import Folder, Name, spread
from napari_plast.io.screen.names.rule.channels import read_plain_names
from napari_plast.model import PROJECT_FILE, Skipped
from napari_plast.settings.inputs import InputSettings, ReadSettings

PLAIN = "plain names"

_COPY = re.compile(r"[-_ ]+copy(?: \(?\d+\)?)?(?=\.|/)|(?<![^/])copy of ", re.I)
_NUMBERED_COPY = re.compile(r" \(\d+\)(?=\.|/)")
_MERGED = re.compile(r"(?<![A-Za-z])c([01])((?:\+\d)+|-[2-9])(?=(?:_ORG)?\.\w+$)")
# Of files that differ only in their ending, the microscope's own holds most, and a JPEG least.
_ORIGINALS_FIRST = ("nd2", "czi", "lif", "lsm", "dv", "tif", "tiff", "png", "jpg", "jpeg")


@dataclass(frozen=True)
class Listing:
    """A folder's files as one layout reads them.

    ``holds_channels`` is false where the layout has one channel of one position in each file.
    """

    folder: Folder
    layout: str
    names: list[Name]
    masks: list[str]
    holds_channels: bool = True
    ignored: tuple[Skipped, ...] = ()


def list_folder(source: Path, settings: InputSettings, read: ReadSettings) -> Listing:
    """Read the names of a folder's images, or of one image."""
    is_image = source.is_file() or is_zarr_image(source)
    root = source.parent if is_image else source
    ignored: list[Skipped] = []
    found = [source.name] if is_image else _walk(root, ignored)
    paths = {make_text(path): root / path for path in found}
    ignored += [Skipped(path, why) for path in paths if (why := _explain_unused(path, paths))]
    ignored += [] if settings.pattern else _find_exports(paths)
    unused = {skipped.name for skipped in ignored}
    folder = Folder(root, {path: paths[path] for path in sorted(paths) if path not in unused})
    if not folder.files and ignored:
        raise PlastError(f"{source} has no field to run. {ignored[0].name}: {ignored[0].reason}.")
    if not folder.files:
        raise PlastError(f"{source} holds no images; name their folder, or a manifest.")
    if settings.pattern:
        listing = _read_by_pattern(folder, source, settings.pattern, settings)
    else:
        listing = _read_by_layout(folder, settings, read)
    known = {name.path for name in listing.names} | set(listing.masks)
    why = "it does not fit the pattern" if settings.pattern else "it is not named like the others"
    ignored += [Skipped(path, why) for path in folder.files if path not in known]
    ignored += [Skipped(name.path, name.left_out) for name in listing.names if name.left_out]
    names = [name for name in listing.names if not name.left_out]
    return replace(listing, names=names, ignored=tuple(ignored))


def make_text(path: str) -> str:
    """Give a name as text that can be stored and printed, whatever bytes it has on the disk."""
    if path.isascii():
        return path
    return unicodedata.normalize("NFC", os.fsencode(path).decode(errors="backslashreplace"))


def _walk(root: Path, unopened: list[Skipped]) -> Iterator[str]:
    """Give the paths of images and masks from the root. Note any folder that cannot be listed."""

    def note(error: OSError) -> None:
        name = make_text(Path(error.filename).relative_to(root).as_posix())
        unopened.append(Skipped(name, f"the folder cannot be opened ({error.strerror})"))

    seen = set()
    endings = (*ENDINGS, *MASK_ENDINGS, *FOREIGN, "_seg.npy")
    for folder, folders, files in os.walk(root, onerror=note, followlinks=True):
        here = Path(folder)
        prefix = f"{here.relative_to(root).as_posix()}/" if here != root else ""
        is_new = (real := here.resolve()) not in seen
        seen.add(real)
        if not is_new or (prefix and PROJECT_FILE in files):
            folders.clear()
        elif prefix and any(name in files for name in ATTRIBUTE_FILES) and is_zarr_image(here):
            yield prefix[:-1]
            folders.clear()
        else:
            folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
            visible = (name for name in files if not name.startswith("."))
            yield from (prefix + name for name in visible if name.lower().endswith(endings))


def _explain_unused(path: str, paths: dict[str, Path]) -> str:
    ending = path[path.rfind(".") :].lower()
    if ending in FOREIGN:
        return f"it {describe_foreign(ending)}"
    if ending == ".npy":
        return "Cellpose's _seg.npy could run code, so it is not opened; save the mask as PNG"
    if is_plot(paths[path]):
        return "it is a plot"
    original = _COPY.sub("", path) if "copy" in path.lower() else path
    if original != path and original in paths:
        return "it is named as a copy of another file"
    # 'SEC7 (1).tif' may be another image that found its name taken, so the contents are compared.
    first = _NUMBERED_COPY.sub("", original)
    if first != path and first in paths and _is_same(paths[path], paths[first]):
        return f"it is a copy of {first}"
    # ZEN calls its overlay c1-3 or c1+2. Beside c1-1 or c2-3, the second number counts fields.
    if _MERGED.search(path) and not any(_MERGED.sub(s, path) in paths for s in (r"c\1-1", r"c2\2")):
        return "it is an overlay of channels"
    return ""


def _is_same(one: Path, other: Path) -> bool:
    """Compare two files. A Zarr image has too many to compare, so its name is believed."""
    try:
        return one.is_dir() or filecmp.cmp(one, other, shallow=False)
    except OSError:
        return False


def _find_exports(paths: dict[str, Path]) -> list[Skipped]:
    """Give the files such as ``SEC7.tif`` beside ``SEC7.nd2``, which are exports of the other."""
    twins = defaultdict(list)
    for path in paths:
        stem, _, ending = path.rpartition(".")
        if ending.lower() in _ORIGINALS_FIRST:
            twins[stem].append((_ORIGINALS_FIRST.index(ending.lower()), path))
    exports = []
    for own in (own for own in twins.values() if len(own) > 1):
        first, *others = sorted(own, key=lambda twin: (is_exported_mask(paths[twin[1]]), twin))
        exports += [Skipped(path, f"it has the name of {first[1]}") for _, path in others]
    return exports


def _read_by_pattern(
    folder: Folder, source: Path, pattern: str, settings: InputSettings
) -> Listing:
    names = parse_by_pattern(list(folder.files), pattern, settings.words)
    if not names and source.suffix.lower() == ".zarr":
        # The pattern of a plate may begin with the plate's own name.
        folder = Folder(folder.root, {f"{source.name}/{p}": f for p, f in folder.files.items()})
        names = parse_by_pattern(list(folder.files), pattern, settings.words)
    if not names:
        raise PlastError(
            f"No file in {source} fits the pattern {pattern}; they are named like "
            f"{next(iter(folder.files))}."
        )
    # With conditions alone, the folder is the protein.
    protein = make_text(folder.root.absolute().name)
    names = [
        name if name.protein or name.well else name._replace(protein=protein) for name in names
    ]
    return Listing(folder, f"the pattern {pattern}", names, [])


def _read_by_layout(folder: Folder, settings: InputSettings, read: ReadSettings) -> Listing:
    masks = find_masks(folder.files, settings.words)
    images = Folder(folder.root, {p: file for p, file in folder.files.items() if p not in masks})
    if not images.files:
        raise PlastError(f"{folder.root} holds only masks; name the folder that has their images.")
    if layout := choose_layout(images):
        names = layout.read_names(images)
        if layout.admits_others and (others := images.files.keys() - {n.path for n in names}):
            # If the other names cannot be read, those files are listed as left out.
            with suppress(PlastError):
                plain = read_plain_names(sorted(others), settings.words, False)
                names += [name for name in plain if name.channel]
        return Listing(folder, layout.name, names, sorted(masks), layout.holds_channels)
    sample = spread(list(images.files.values()), 8)
    holds_channels = all(_holds_channels(path, settings, read) for path in sample)
    names = read_plain_names(list(images.files), settings.words, holds_channels)
    names = pair_marker_files(names, settings.markers or ())
    return Listing(folder, PLAIN, names, sorted(masks))


def _holds_channels(path: Path, settings: InputSettings, read: ReadSettings) -> bool:
    by_number = any(map(is_channel_number, settings.words.values()))
    with suppress(PlastError):
        stacks = () if path.suffix.lower() in PICTURES else list_positions(path, read).values()
        return any(s.count("C") > 1 or (by_number and s.count("Q") > 1) for s in stacks)
    return False
