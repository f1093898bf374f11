"""Words that panels share, and the window's words for the remedies that messages name."""

from napari_plast.errors import Remedy, SettingError, word_remedies
from napari_plast.model import Role
from napari_plast.settings import Settings

ROLE_WORDS: dict[Role | None, str] = {
    Role.SIGNAL: "Protein",
    Role.CELL: "Cells",
    Role.NUCLEUS: "Nuclei",
}
WHERE = "Where is this protein?"
WHERE_TIP = "Name the compartment of the yeast protein in the image on the canvas."
NEEDS_PROFILES = "Open a project or run a screen in the Pipeline dock first, or drop one here."
NEEDS_CATALOG = "Compartments need a catalog: load or build one under Search ▸ Known proteins."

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
    Remedy.REPLACE: "Replace",
    Remedy.SEGMENTER: "Segmenter",
    Remedy.SETTINGS: "More options",
    Remedy.SHIFT: "Pipeline ▸ Steps ▸ Known shifts",
    Remedy.TIME: "Time point",
    Remedy.Z: "Z plane",
    Remedy.EXPORT_CELLS: "Export",
    Remedy.EXPORT_FIELDS: "Outlines",
    Remedy.FETCH_DINOV2: "Download DINOv2",
    Remedy.IMPORT: "Import a table",
    Remedy.LOCATE: WHERE,
    Remedy.UNMIX: "On the marker? ▸ Bleed-through…",
    Remedy.RUN: "Run the screen",
}
"""The label of the control that does each."""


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
