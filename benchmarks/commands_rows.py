"""What `benchmarks.commands` times: each command and its Python call, on a small and a large input.

A name in braces is one of `PROJECTS`, an input of `benchmarks.commands_inputs`, or ``out``, a path
at which nothing lies yet.
"""

from dataclasses import dataclass

from benchmarks.commands_inputs import FEW, MANY

NEW = "new"
"""Stands for a command or a call that the release lacks."""


@dataclass(frozen=True)
class Row:
    """A command and its Python call; the old ones are the same unless they are given.

    Attributes
    ----------
    target
        The most that the command may take, as a share of the release's time.
    is_first
        Whether it starts with empty caches, and so has to compile.
    less
        A shorter run, whose time is taken off; the rest is that of ``LONG - FEW`` fields. Both are
        held to one core.
    """

    name: str
    command: str
    call: str = ""
    old_command: str = ""
    old_call: str = ""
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
}
_CROPS = "--pattern {{protein}}/*_{{replicate}}_rfp_{{field}}_{{channel}}.tif"

TARGETS = [
    Row("first run ever, 3 fields", "run {three} {out}", target=0.5, is_first=True),
    Row("later run, 3 fields", "run {three} {out}", "Project.run({three}, {out})", target=0.65),
    Row(
        "a field of a long run, one core",
        "run {long} {out} --workers 1",
        less="run {few} {out} --workers 1",
        target=0.75,
    ),
    Row(
        "run, yeast-crops",
        "run {crops} {out} " + _CROPS + " --channel signal=gfp --channel cell=rfp",
        target=0.5,
    ),
    Row(
        "pairs, affinity purification",
        "pairs {wt2} {apms}",
        "use_pairs(studies.study_pairs(Project({wt2}), [{apms}]))",
        target=0.5,
    ),
    Row(
        "locate, one image; old is segment",
        "locate {three_signal}",
        "locate(read({three_signal}))",
        "segment {three_cell} {out}.tif",
        "segment(read({three_cell}))",
        target=1.0,
    ),
]


def _pair(
    name: str, command: str, call: str, sizes: dict[str, dict[str, str]], **old: str
) -> list[Row]:
    """Give a row for each size, whose words fill the places written as ``<project>``."""

    def fill(text: str, words: dict[str, str]) -> str:
        for place, word in words.items():
            text = text.replace(f"<{place}>", word)
        return text

    texts = {"command": command, "call": call, **old}
    return [
        Row(f"{name}, {size}", **{key: fill(text, words) for key, text in texts.items()})
        for size, words in sizes.items()
    ]


_SMALL = {
    "project": "{small}",
    "protein": "SIM001",
    "other": "{treated}",
    "terms": "{few_catalog}",
    "complexes": "{few_catalog}",
}
_WT2 = {
    "project": "{wt2}",
    "protein": "NUP49",
    "other": "{alp3}",
    "terms": "{go_slim}",
    "complexes": "{cyc2008}",
}
_PROFILES = {f"{FEW} strains": _SMALL, "WT2": _WT2}
_FIELDS = {f"{FEW} fields": _SMALL, f"{MANY} fields": {"project": "{large}"}}
_ONLY_NEW = {"old_command": NEW, "old_call": NEW}

OTHERS = [
    Row("--help", "--help"),
    Row("demo", "demo --no-gui --folder {out}"),
    *_pair(
        "simulate",
        "simulate {out} --proteins <count>",
        "simulate_screen({out}, ScreenDesign(proteins=<count>))",
        {"1 field": {"count": "1"}, "8 fields": {"count": "8"}},
    ),
    Row(
        f"run again, {MANY} fields unchanged", "run {many} {large}", "Project.run({many}, {large})"
    ),
    *_pair(
        "run --dry-run",
        "run <images> {out} --dry-run",
        "Project.dry_run(<images>, {out})",
        {"9 files": {"images": "{three}"}, "10,000 files": {"images": "{files}"}},
        old_call=NEW,
    ),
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
    Row(f"locate, a folder of {FEW} fields", "locate {few}", **_ONLY_NEW),
    *_pair("locate", "locate <project>", "Project(<project>).locate()", _FIELDS, **_ONLY_NEW),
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
        **_ONLY_NEW,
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
        "classify(Project(<project>), repeats=1)",
        _PROFILES,
    ),
    *_pair(
        "cluster",
        "cluster <project> --count <count>",
        "studies.find_clusters(Project(<project>), <count>)",
        {f"{FEW} strains": _SMALL | {"count": "3"}, "WT2": _WT2 | {"count": "20"}},
    ),
    *_pair(
        "enrich",
        "enrich <project> --terms <terms>",
        "studies.enrich_compartments(Project(<project>), <terms>)",
        _PROFILES,
    ),
    Row(
        f"pairs, {FEW} strains",
        "pairs {small} {pairs}",
        "use_pairs(studies.study_pairs(Project({small}), [{pairs}]))",
    ),
    *_pair(
        "complexes",
        "complexes <project> --catalog <complexes>",
        "studies.search_complexes([Project(<project>)], <complexes>)",
        _PROFILES,
    ),
    *_pair("count", "count <project>", "studies.count_compartments(Project(<project>))", _PROFILES),
    *_pair(
        "report",
        "report <project> {out}.html",
        "write_report(Project(<project>), {out}.with_suffix('.html'))",
        _PROFILES,
    ),
    *_pair(
        "export cells",
        "export <project> cells {out}<ending>",
        "Project(<project>).export('cells', {out}.with_suffix('<ending>'))",
        {
            f"{FEW} fields to CSV": {"project": "{small}", "ending": ".csv"},
            f"{MANY} fields to xlsx": {"project": "{large}", "ending": ".xlsx"},
        },
        old_call=NEW,
    ),
    *_pair(
        "panel",
        "panel <project> {out}.png <samples>",
        "Project(<project>).figures.cells(*'<samples>'.split(), out={out}.with_suffix('.png'))",
        {
            "2 strains": {"project": "{small}", "samples": "SIM001 SIM002"},
            f"{FEW} strains": {"project": "{small}", "samples": ""},
        },
        **_ONLY_NEW,
    ),
    *_pair(
        "figure heat-map",
        "figure <project> heat-map {out}.png",
        "Project(<project>).figures.heat_map({out}.with_suffix('.png'))",
        _PROFILES,
        **_ONLY_NEW,
    ),
    Row(
        f"corrections, {MANY} fields",
        "corrections {large}",
        "Project({large}).corrections()",
        **_ONLY_NEW,
    ),
]
