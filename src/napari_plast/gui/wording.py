"""Words that panels share, and the window's words for the remedies that messages name."""

from napari_plast.errors import Remedy, SettingError, word_remedies
from napari_plast.model import Role, is_marker
from napari_plast.settings import Settings

ROLE_WORDS: dict[Role | None, str] = {
    Role.SIGNAL: "Protein",
    Role.CELL: "Cells",
    Role.NUCLEUS: "Nuclei",
}
WHERE = "Where is this protein?"
WHERE_TIP = "Name the compartment of the yeast protein in the image on the canvas."
NEEDS_PROFILES = (
    "Open a folder of images in the Pipeline dock and press Run, or drop a project here."
)
GUESSED = "No channel shows the cells' edges, so their outlines are estimates."
NEEDS_CATALOG = "To name compartments here, say where some proteins are, under Known proteins."
NEEDS_OUTLINES = "Open a field that has outlines first."
ITALICS = "Words, besides ste5Δ and such"

COLUMNS = {
    "abundance": ("brightness", "How many times as bright it is in the second condition."),
    "abundance_call": ("amount", "Whether there is surely less of it, or more."),
    "agreement": ("cells alike", "How alike the sample's cells are, from 0 to 1."),
    "assigned": ("is there", "Whether it is like enough to be named so."),
    "call": ("verdict", "Relocalized, if the change is large and sure enough."),
    "cells": ("cells", "How many cells were kept and measured."),
    "colocalization": ("colocalization", "0 for unrelated patterns, 1 for the same."),
    "compartment_source": ("named by", "Its own pattern, or its likeness to your known proteins."),
    "confidence": ("sure", "How sure the name is, from 0 to 1."),
    "difference": ("difference", "This sample's value less the reference's."),
    "dissimilarity": ("unlike", "0 for the same pattern, and about 1 for unrelated ones."),
    "doubt": ("unsure", "How much its outlines need a look, from 0 to 1."),
    "dropped": ("dropped", "Cells that are left out, such as those at the edge."),
    "effect": ("change", "How far the pattern has changed; 0 is not at all."),
    "exemplar": ("most typical", "The member that stands for its cluster."),
    "fdr": ("FDR", "The share of false ones among the proteins with a P as low as this."),
    "feature": ("changed most", "The measurement that differs most."),
    "field": ("field", "One image, with all its channels."),
    "fields": ("fields", "How many images. A movie has one for each frame."),
    "fold": ("fold", "This sample's value divided by the reference's."),
    "label": ("listed in", "Its compartment among the known proteins."),
    "marker_enrichment": (
        "enrichment",
        "How many times brighter the protein is on the marker than off.",
    ),
    "mean of replicates": ("mean", "The mean of the replicates' values."),
    "p": ("P", "The chance of such a difference if there were none."),
    "p_adjusted": ("adjusted P", "P, allowing for the number of tests."),
    "predicted": ("looks like", "The compartment whose known proteins it resembles."),
    "reference's": ("reference", "The same for what it is compared with."),
    "sample": ("sample", "A protein in a condition."),
    "score": ("score", "The size of the change, by which the proteins are ranked."),
    "state": ("state", "Whether you have edited or checked it."),
    "z": ("z", "Below 0 is more alike than usual, in standard deviations."),
}
"""The heading of a table's column, and what it means, by the column's name."""

CHOICE_WORDS = {
    "auto": "automatic",
    "pooled": "from many cells",
    "paper": "as in Loo 2014",
    "whitened": "net of noise",
    "svm": "SVM, as in Loo 2014",
}
"""What a form calls the values of settings."""

DEMO_HINTS = {
    "Did it move?": "A simulated demo. The drug sends Mover into the nucleus: each small dot is a "
    "cell, and a click goes to it. Next, try the other tabs.",
    "Where is it?": "Click a row for its cells. Spots was taken as Z-stacks and Pulse as movies: "
    "move the slider below the image.",
    "On the marker?": "The marker shows peroxisomes, and Spots is on them only with the drug. "
    "Click its rows, and then a cell.",
    "How many foci?": "Click Spots under “Where is it?”, then move Threshold here.",
    "Over time": "With the drug, Pulse enters the nucleus and leaves it again.",
    "Outlines": "Take a tool and change an outline; the answers follow. Undo takes it back.",
    "Images": "For your own images, press Open and choose their folder.",
}
"""What to try in the demo, by the title of the tab in front."""

REMEDY_WORDS = {
    Remedy.ADD: "Add",
    Remedy.AXES: "Axes",
    Remedy.CATALOG: "Search ▸ Known proteins",
    Remedy.CHANNEL: "Channels",
    Remedy.CONDITION: "Condition",
    Remedy.DIAMETER: "Cell diameter",
    Remedy.DROP: "Take this folder out",
    Remedy.INTERVAL: "Frame interval (s)",
    Remedy.LABELS: "Search ▸ Known proteins",
    Remedy.LIST: "Measure",
    Remedy.MARKER: "Marker",
    Remedy.NAMES: "Search ▸ Known proteins ▸ Gene names",
    Remedy.ORGANISM: "Pipeline ▸ Steps ▸ Organism",
    Remedy.PATTERN: "File pattern",
    Remedy.PLATE_MAP: "Plate map",
    Remedy.PROTEIN: "Name the column",
    Remedy.REFERENCE: "Reference",
    Remedy.REPLACE: "Replace",
    Remedy.SETTINGS: "More options",
    Remedy.SHIFT: "Pipeline ▸ Steps ▸ Align the channels",
    Remedy.TIME: "Frames",
    Remedy.UNPAIRED: "Unpaired",
    Remedy.Z: "Z plane",
    Remedy.EXPORT_CELLS: "Export",
    Remedy.EXPORT_FIELDS: "Outlines",
    Remedy.FETCH_DINOV2: "Download DINOv2",
    Remedy.IMPORT: "Import a table",
    Remedy.LOCATE: WHERE,
    Remedy.UNMIX: "On the marker? ▸ Bleed-through…",
    Remedy.RUN: "Run",
}
"""The label of the control that does each."""


def name_channel(key: str, name: str) -> str:
    """Give a channel's own name with what it shows, as in ``GFP (protein)``."""
    role = Role.MARKER if is_marker(key) else ROLE_WORDS[Role(key)].lower()
    return role if name.casefold() in ("", key, role) else f"{name} ({role})"


def name_column(name: object) -> tuple[str, str]:
    """Give a column's heading, and what it means if that needs saying."""
    return COLUMNS.get(str(name), (str(name).replace("_", " "), ""))


def name_setting(error: SettingError) -> str:
    """Word the refusal of what a form holds by the setting's label."""
    section, *names = error.setting
    known = type(getattr(Settings(), section)).model_fields
    label = f"“{known[names[0]].title}”" if names else "That"
    return f"{label} is not valid: {error.cause}."


def name_controls(text: str) -> str:
    """Put the window's controls in the place of the remedies that a message names."""
    return word_remedies(text, _name_control)


def _name_control(remedy: Remedy, value: str) -> str:
    if remedy is Remedy.CHANNEL and value:
        role, _, channel = value.strip("'\"").partition("=")
        words = {str(known): word for known, word in ROLE_WORDS.items()}
        value = f"{channel} as {words.get(role, role)}"
    control = f"“{REMEDY_WORDS[remedy]}”"
    return f"{value} under {control}" if value else control
