"""Telling a feature table's measurements from the columns that say what was measured, and where."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.tables.columns import HEADINGS, find_columns, fold_column
from napari_plast.io.tables.conditions import is_condition_heading
from napari_plast.io.tables.files import Row, fold_heading
from napari_plast.phrases import list_some

FEATURE_PREFIX = "Cells_"
OBJECTS = (FEATURE_PREFIX, "Nuclei_", "Cytoplasm_")
"""pycytominer takes a column for a feature only if it is named after a kind of object."""

_NAMING = re.compile(r"protein|gene|strain|orf|name|entrez|target")
_UNNAMED = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__")
# These match a whole heading, after `fold_heading`.
_BOOKKEEPING = re.compile(
    r"(image)?metadata.*|label|index|id|batch|experiment|date|time(stamp)?"
    r"|(plate|well|replicate|field|frame|site|slice|position|fov|cell|image|object|table|track|roi)"
    r"(id|number|index)?"
)
# Parts of headings, as CellProfiler, scikit-image and others write them.
_PLACES_AND_IDS = re.compile(
    r"(^|_)(metadata|location|parent|executiontime|moduleerror|(file|path)name|url|md5digest)_"
    r"|(object|image|table)_?number|boundingboxm(in|ax)imum|(^|_)group_(index|number|length)$"
    r"|(cent(er|re|roid)|position)[-_ .]?[xyz]($|[\W_])|^(centroid|bbox)(\w*-\d)?$|[_ ]id$",
    re.IGNORECASE,
)
_ABOUT_IMAGES = re.compile(r"(Image_)?(Height|Width|Scaling|Series|Frame|Channel)_")
_COORDINATES = {"x", "y", "z", "xm", "ym", "bx", "by"}


def find_labels(
    path: Path,
    names: Row,
    is_text: Callable[[str], bool],
    count_names: Callable[[str], int],
    protein: str | None,
    has_map: bool,
) -> dict[str, str]:
    """Find the columns of the protein, condition, plate, well and replicate, where there are any.

    Parameters
    ----------
    is_text, count_names
        Tell whether a column holds words, and how many different ones.
    protein
        The heading of the protein's column, if the user gave it.
    has_map
        Whether a plate map will name the proteins.
    """
    if all(re.fullmatch(r"-?\d*[.,]\d+(e[-+]?\d+)?", name, re.I) for name in names[1:] or [""]):
        raise PlastError(f"{path} has no header: add a first row that names its columns.")
    columns = find_columns(names, HEADINGS)
    has_wells = "well" in columns or {"row", "column"} <= columns.keys()
    first = names[1] if _UNNAMED.fullmatch(names[0]) and not is_text(names[0]) else names[0]
    could_name = first not in columns.values() and (is_text(first) or _NAMING.search(first.lower()))
    if protein is not None:
        columns["protein"] = _require_column(path, names, protein)
    elif could_name and not has_map and fold_column(columns.get("protein", "")) != "protein":
        is_last_resort = not {"protein", "well"} & columns.keys()
        # A first column of groups or media would pool the genes that another column names.
        is_coarser = "protein" in columns and count_names(first) < count_names(columns["protein"])
        if is_last_resort or not (_is_bookkeeping(first) or _is_treatment(first) or is_coarser):
            columns["protein"] = first
    if has_map and not has_wells:
        raise PlastError(f"{path} has no column of wells, so a plate map cannot name its rows.")
    if "protein" not in columns and "well" not in columns and not has_map:
        choices = [name for name in names if _is_bookkeeping(name) or is_text(name)] or names
        raise PlastError(
            f"Cannot tell which column of {path} names the proteins: give it with "
            f"{Remedy.PROTEIN}, or add a column named protein. It has {list_some(choices, 8)}."
        )
    return columns


def choose_features(names: Row, labels: Collection[str], own: Collection[str]) -> Row:
    """List the columns that may be features: no label, place, id, parent or timing.

    If most columns are ``own`` features, the table is an export of ours, and only those count.
    """
    ours = [name for name in names if name.removeprefix(FEATURE_PREFIX) in own]
    if 2 * len(ours) > len(names):
        return ours
    others = [name for name in names if name not in labels and not _is_bookkeeping(name)]
    if any(name.startswith(OBJECTS) for name in others):
        # What was measured of the whole image is repeated for each of its cells.
        others = [name for name in others if not name.startswith("Image_")]
    if "imagenumber" in map(fold_column, names):
        others = [name for name in others if not _ABOUT_IMAGES.match(name)]
    if {"x", "y"} <= set(map(fold_heading, others)):
        return [name for name in others if fold_heading(name) not in _COORDINATES] or others
    return others


def _is_bookkeeping(name: str) -> bool:
    folded = fold_heading(name)
    found = _UNNAMED.fullmatch(name) or _BOOKKEEPING.fullmatch(folded)
    return bool(found or _PLACES_AND_IDS.search(name))


def _is_treatment(name: str) -> bool:
    return is_condition_heading(name) and not _NAMING.match(fold_column(name))


def _require_column(path: Path, names: Row, wanted: str) -> str:
    for fold in (str, fold_heading, fold_column):
        if found := [name for name in names if fold(name) == fold(wanted)]:
            return found[0]
    labels = sorted(names, key=lambda name: not _is_bookkeeping(name))
    raise PlastError(f"{path} has no column '{wanted}'; it has {list_some(labels, 12)}.")
