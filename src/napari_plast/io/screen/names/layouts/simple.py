"""Layouts whose names say everything, so that no index is read."""

import re

from napari_plast.io.screen.names.layouts.layout import (
    TIFF,
    WELL,
    Layout,
    Matches,
    find_parent,
    name_match,
    name_plates,
)
from napari_plast.io.screen.names.naming import Folder, Name, drop_images_folder
from napari_plast.io.tables.columns import name_well


def _read_ucsf(_: Folder, matches: Matches) -> list[Name]:
    return [
        name._replace(key=drop_images_folder(name.key), label=f"{find_parent(name.path)}/")
        for name in map(name_match, matches)
    ]


UCSF = Layout(
    "UCSF collection",
    re.compile(
        r"(?:^|/)(?P<protein>[^/_ ]+)_(?P<field>ver\d+(?:-[^/_]*)?)_(?P<channel>[^/_.]+)\.\w+$",
        re.I,
    ),
    _read_ucsf,
    lambda _, match: not match["channel"].isdecimal(),
    extras={r"_coloc[^/]*$": "it is of a co-localization set"},
    admits_others=True,
)


def _read_scanr(_: Folder, matches: Matches) -> list[Name]:
    # A well that was given no name is known by its number.
    names = [name_match(m)._replace(well=m["well"] or m["number"]) for m in matches]
    homes = [re.sub("(?:^|/)data$", "", find_parent(n.path), flags=re.I) for n in names]
    return name_plates(names, homes)


SCANR = Layout(
    "Olympus ScanR",
    re.compile(
        r"(?:^|/)(?P<well>[^/]*?)--(?P<number>W\d+)--(?P<field>P\d+)--(?P<z>Z\d+)--(?P<time>T\d+)"
        rf"--(?P<channel>[^/]+?){TIFF}",
        re.I,
    ),
    _read_scanr,
)


def _read_matrix(_: Folder, matches: Matches) -> list[Name]:
    # U counts a plate's columns and V its rows, both from 0.
    wells = [name_well(f"{int(m['v']) + 1:02}", f"{int(m['u']) + 1:02}") for m in matches]
    names = [name_match(m)._replace(well=well) for m, well in zip(matches, wells, strict=True)]
    homes = [re.sub("/?chamber--.*", "", find_parent(name.path)) for name in names]
    return name_plates(names, homes)


LEICA_MATRIX = Layout(
    "Leica Matrix Screener",
    re.compile(
        r"image--(?P<ignore>L\d+)--(?P<plate>S\d+)--(?P<well>U(?P<u>\d+)--V(?P<v>\d+))"
        r"--J\d+--E\d+--O\d+"
        rf"--(?P<field>X\d+--Y\d+)--(?P<time>T\d+)--(?P<z>Z\d+)--(?P<channel>C\d+){TIFF}",
        re.I,
    ),
    _read_matrix,
)


def _read_wells(_: Folder, matches: Matches) -> list[Name]:
    return name_plates(list(map(name_match, matches)), [find_parent(m.string) for m in matches])


CELLOMICS = Layout(
    "Cellomics or EVOS",
    re.compile(
        r"(?:^|/)(?P<plate>[^/]+?)(?:_(?P<time>p\d+)(?:_(?P<z>z\d+))?_0)?"
        rf"_{WELL}(?P<field>f\d+)(?P<channel>d\d){TIFF}",
        re.I,
    ),
    _read_wells,
)
# After the well come the step of the protocol, the channel's number and the site.
CYTATION = Layout(
    "BioTek Cytation",
    re.compile(
        rf"(?:^|/){WELL}_(?P<field_2>\d\d|-\d)_(?P<channel>\d)_(?P<field>\d+)(?P<z>Z\d+)?"
        rf"_(?P<channel_name>[^/_]+)_(?P<time>\d{{3}}){TIFF}",
        re.I,
    ),
    _read_wells,
)
