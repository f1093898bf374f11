"""What `benchmarks.commands` times: each command and its Python call, on a small and a large input.

A name in braces is one of `PROJECTS`, an input of `benchmarks.commands_inputs`, or ``out``, a path
at which nothing lies yet.
"""

from dataclasses import dataclass

from benchmarks.commands_inputs import FEW, MANY


@dataclass(frozen=True)
class Row:
    """A command and its Python call; either may be empty.

    Attributes
    ----------
    is_new
        Whether the release lacks it.
    target
        The most that it may take, as a share of the release's time.
    is_first
        Whether it starts with empty caches, and so has to compile.
    less
        A shorter run, whose time is taken off; the rest is that of ``LONG - FEW`` fields. Both are
        held to one core.
    """

    name: str
    command: str
    call: str = ""
    is_new: bool = False
    target: float | None = None
    is_first: bool = False
    less: str = ""


# The commands that make each version's own projects.
PROJECTS = {
    "small": ["run {few} {out} --catalog {few_catalog}"],
    "treated": ["run {moved} {out} --catalog {moved_catalog}"],
    "large": ["run {many} {out} --catalog {many_catalog}"],
    "wt2": ["import {wt2_table} {out} --names {names}", "map {out} --catalog {huh}"],
    "alp3": ["import {alp3_table} {out} --names {names}"],
    "demo": ["run {experiment} {out}"],
    "git1": ["run {git1_images} {out} --channel signal=2 --channel marker=1"],
    "filmed": ["run {movie} {out}"],
}
_CROPS = "--pattern {{protein}}/*_{{replicate}}_rfp_{{field}}_{{channel}}.tif"

TARGETS = [
    Row("first run ever, 3 fields", "run {three} {out}", target=1.05, is_first=True),
    Row("later run, 3 fields", "run {three} {out}", "Project.run({three}, {out})", target=1.05),
    Row(
        "a field of a long run, one core",
        "run {long} {out} --workers 1",
        less="run {few} {out} --workers 1",
        target=1.05,
    ),
    Row("default features, 4 fields", "", "measure_anew({small}, 4)", target=0.75),
    Row(
        "run --dry-run, 10,000 PNG files",
        "run {files} {out} --dry-run",
        "Project.dry_run({files}, {out})",
        target=0.5,
    ),
    Row("run --dry-run, 10,000 TIFF files", "run {tiffs} {out} --dry-run", target=0.5),
    Row(
        f"export cells, {MANY} fields to xlsx",
        "export {large} cells {out}.xlsx",
        "Project({large}).export('cells', {out}.with_suffix('.xlsx'))",
        target=0.5,
    ),
    Row("locate, one image", "locate {three_signal}", "locate(read({three_signal}))", target=1.0),
]


def _pair(
    name: str, command: str, call: str, sizes: dict[str, dict[str, str]], is_new: bool = False
) -> list[Row]:
    """Give a row for each size, whose words fill the places written as ``<project>``."""

    def fill(text: str, words: dict[str, str]) -> str:
        for place, word in words.items():
            text = text.replace(f"<{place}>", word)
        return text

    return [
        Row(f"{name}, {size}", fill(command, words), fill(call, words), is_new)
        for size, words in sizes.items()
    ]


_SMALL = {
    "project": "{small}",
    "protein": "SIM001",
    "other": "{treated}",
    "terms": "{few_catalog}",
    "complexes": "{few_catalog}",
    "pairs": "{pairs}",
}
_WT2 = {
    "project": "{wt2}",
    "protein": "NUP49",
    "other": "{alp3}",
    "terms": "{go_slim}",
    "complexes": "{cyc2008}",
    "pairs": "{apms}",
}
_PROFILES = {f"{FEW} strains": _SMALL, "WT2": _WT2}
_FIELDS = {f"{FEW} fields": _SMALL, f"{MANY} fields": {"project": "{large}"}}
_MARKED = {"demo": {"project": "{demo}"}, "git1-vacuole": {"project": "{git1}"}}
_FILMED = {"demo": {"project": "{demo}"}, "movie-translocation": {"project": "{filmed}"}}

OTHERS = [
    Row("--help", "--help"),
    Row("demo", "demo --no-gui --folder {out}", is_new=True),
    *_pair(
        "simulate",
        "simulate {out} --proteins <count>",
        "simulate_screen({out}, ScreenDesign(proteins=<count>))",
        {"1 field": {"count": "1"}, "8 fields": {"count": "8"}},
    ),
    Row(
        f"run again, {MANY} fields unchanged", "run {many} {large}", "Project.run({many}, {large})"
    ),
    Row("run --dry-run, 9 files", "run {three} {out} --dry-run", "Project.dry_run({three}, {out})"),
    Row(
        "run, yeast-crops",
        "run {crops} {out} " + _CROPS + " --channel signal=gfp --channel cell=rfp",
    ),
    Row("run, git1-vacuole", PROJECTS["git1"][0], is_new=True),
    Row("run, movie-translocation", PROJECTS["filmed"][0], is_new=True),
    *_pair(
        "segment",
        "segment <image> {out}.tif",
        "segment(read(<image>))",
        {"535 × 512": {"image": "{three_cell}"}, "dic-mito": {"image": "{large_cell}"}},
    ),
    Row(
        "evaluate, one mask",
        "evaluate {three_mask} {few_mask}",
        "evaluate_masks([(read({three_mask}), read({few_mask}))])",
    ),
    Row(f"locate, a folder of {FEW} fields", "locate {few}"),
    *_pair("locate", "locate <project>", "Project(<project>).locate()", _FIELDS),
    *_pair(
        "import",
        "import <table> {out}",
        "Project.import_table(<table>, {out})",
        {"862 cells": {"table": "{hela_table}"}, "44 MB": {"table": "{cell_table}"}},
    ),
    Row("download, from this computer", "download --refresh --mirror {mirror}"),
    *_pair(
        "search", "search <project> <protein>", "Project(<project>).search('<protein>')", _PROFILES
    ),
    Row(
        "search --images, 3 fields",
        "search {small} --images {three}",
        "Project({small}).search_images({three})",
    ),
    *_pair("map", "map <project>", "Project(<project>).map()", _PROFILES),
    *_pair(
        "compare",
        "compare <project> --measure nuclear_ratio --reference SIM001",
        "Project(<project>).compare('nuclear_ratio', 'SIM001')",
        _FIELDS,
    ),
    *_pair(
        "changes",
        "changes <project> <other>",
        "studies.find_changes(Project(<project>), Project(<other>))",
        _PROFILES,
    ),
    *_pair(
        "classify --repeats 1",
        "classify <project> --repeats 1",
        "Project(<project>).classify(repeats=1)",
        _PROFILES,
    ),
    *_pair(
        "cluster",
        "cluster <project> --count <count>",
        "Project(<project>).clusters(<count>)",
        {f"{FEW} strains": _SMALL | {"count": "3"}, "WT2": _WT2 | {"count": "20"}},
    ),
    *_pair(
        "enrich",
        "enrich <project> --terms <terms>",
        "Project(<project>).enrich(<terms>)",
        _PROFILES,
    ),
    *_pair(
        "pairs",
        "pairs <project> <pairs>",
        "use_pairs(Project(<project>).pairs(<pairs>))",
        _PROFILES,
    ),
    *_pair(
        "complexes",
        "complexes <project> --catalog <complexes>",
        "Project(<project>).complexes(<complexes>)",
        _PROFILES,
    ),
    *_pair("count", "count <project>", "Project(<project>).count_compartments()", _PROFILES),
    *_pair(
        "report",
        "report <project> {out}.html",
        "Project(<project>).report({out}.with_suffix('.html'))",
        _PROFILES,
    ),
    Row(
        f"export cells, {FEW} fields to CSV",
        "export {small} cells {out}.csv",
        "Project({small}).export('cells', {out}.with_suffix('.csv'))",
    ),
    *_pair(
        "panel",
        "panel <project> {out}.png <samples>",
        "Project(<project>).figures.cells(*'<samples>'.split(), out={out}.with_suffix('.png'))",
        {
            "2 strains": {"project": "{small}", "samples": "SIM001 SIM002"},
            f"{FEW} strains": {"project": "{small}", "samples": ""},
        },
    ),
    *_pair(
        "figure heat-map",
        "figure <project> heat-map {out}.png",
        "Project(<project>).figures.heat_map({out}.with_suffix('.png'))",
        _PROFILES,
    ),
    Row(
        f"corrections, {MANY} fields",
        "corrections {large}",
        "Project({large}).corrections()",
    ),
    *_pair("markers", "markers <project>", "Project(<project>).markers.answers()", _MARKED, True),
    *_pair("spots", "spots <project>", "Project(<project>).spots.counts()", _MARKED, True),
    *_pair(
        "export spots",
        "export <project> spots {out}.csv",
        "Project(<project>).export('spots', {out}.with_suffix('.csv'))",
        _MARKED,
        True,
    ),
    *_pair(
        "traces",
        "traces <project> --measure nuclear_ratio",
        "Project(<project>).movies.traces('nuclear_ratio')",
        _FILMED,
        True,
    ),
    *_pair(
        "export tracks",
        "export <project> tracks {out}.csv",
        "Project(<project>).export('tracks', {out}.with_suffix('.csv'))",
        _FILMED,
        True,
    ),
    *_pair("methods", "methods <project>", "Project(<project>).methods()", _MARKED, True),
    # These come last, since what they teach stays in the projects.
    *_pair(
        "teach",
        "teach <project> {examples}",
        "Project(<project>).teaching.teach({examples})",
        _FIELDS,
        True,
    ),
]
