"""Words that panels share, and controls' names in the place of the command line's options."""

import re

from napari_plast.model import Role
from napari_plast.settings import Settings

FORM = "the form"
ROLE_WORDS: dict[Role | None, str] = {
    Role.SIGNAL: "Protein",
    Role.CELL: "Cells",
    Role.NUCLEUS: "Nuclei",
}
WHERE = "Where is this protein?"
WHERE_TIP = "Name the compartment of the yeast protein in the image on the canvas."
NEEDS_PROFILES = "Open a project or run a screen in the Pipeline dock first, or drop one here."
NEEDS_CATALOG = "Compartments need a catalog: load or build one in the Search dock's Catalog tab."

CONTROLS = {
    "axes": "Axes",
    "time": "Time point",
    "z": "Z plane",
    "pattern": "File pattern",
    "plate-map": "Plate map",
    "exclude": "Strains to exclude",
    "channel": "Channels",
    "segmenter": "Segmenter",
    "diameter": "Cell diameter",
    "organism": "Organism",
    "control": "Untagged control",
    "features": "Feature set",
    "profile": "Profile method",
    "condition": "Condition",
    "catalog": "Search ▸ Catalog",
    "labels": "Search ▸ Catalog",
    "names": "Search ▸ Catalog ▸ Gene names",
    "protein": "Name the column",
    "drop": "Take this folder out",
    "add": "Add",
    "replace": "Replace",
}
_PHRASES = {
    r"^Error: ": "",
    r"(?:, as in|\badd|\bwith)(?: --channel [^\s,;]+?(?=[.,;]?(?:\s|$)))+": " under “Channels”",
    r", as in --protein '[^']*'": "",
    r"give (--add|--replace)": r"press \1",
    r"(?:give|add|use) --(?:segmenter)[ =]signal": "tick “Outline cells on the protein”",
    r"use it, +under": "use it, give it its role under",
    r",? or use fewer --workers|; use fewer --workers": "",
    r"run their new place first": "say where with “Images moved”",
    r"set the organism if": "set “Organism” (Pipeline ▸ Steps ▸ 3) if",
    r"make one with plast run or plast import": "open a folder of images, or import a table",
    r"plast export PROJECT fields OUT lists": "the Fields tab lists",
    r"(?<=\S)  +(?=under)": " ",
}
_OPTION = re.compile(rf"(?<![\w/-])--({'|'.join(CONTROLS)})(?![\w-])")


def name_setting(text: str) -> str:
    """Put a setting's label in the place of its name, in a refusal of what the `FORM` holds."""

    def label(match: re.Match[str]) -> str:
        section = type(getattr(Settings(), match[1]))
        return f"“{section.model_fields[match[2]].title}”" if match[2] else "That"

    return re.sub(rf"^(\w+)(?:\.(\w+))? in {FORM}", label, text)


def name_controls(text: str) -> str:
    """Put the window's controls in the place of the options that a message names."""
    for phrase, wording in _PHRASES.items():
        text = re.sub(phrase, wording, text, flags=re.MULTILINE)
    return _OPTION.sub(lambda match: f"“{CONTROLS[match[1]]}”", text)
