"""The one error that front ends show without a traceback, and the remedies that messages name."""

import re
from collections.abc import Callable
from enum import Enum


class Remedy(Enum):
    """Something that the user can set or do, which each front end has its own words for.

    Put it in a message or a note, as in ``f"choose one with {Remedy.TIME}"``. It stands there in
    backticks, as the command line spells it. So it lasts through the database and between
    processes, and can be read in a notebook, where nobody words it. The window offers a button for
    those in a refusal that a click can apply, so name only what would help. The report leaves out
    each clause of a note that names one, since its reader can act on none.
    """

    ADD = "--add"
    AXES = "--axes"
    CATALOG = "--catalog"
    CHANNEL = "--channel"
    CONDITION = "--condition"
    DIAMETER = "--diameter"
    DROP = "--drop"
    INTERVAL = "--interval"
    LABELS = "--labels"
    LIST = "--list"
    MARKER = "--marker"
    NAMES = "--names"
    ORGANISM = "--organism"
    PATTERN = "--pattern"
    PLATE_MAP = "--plate-map"
    PROTEIN = "--protein"
    REFERENCE = "--reference"
    REPLACE = "--replace"
    SETTINGS = "--settings"
    SHIFT = "--shift"
    TIME = "--time"
    UNPAIRED = "--unpaired"
    Z = "--z"

    EXPORT_CELLS = "plast export PROJECT cells"
    EXPORT_FIELDS = "plast export PROJECT fields OUT"
    FETCH_DINOV2 = "plast fetch-dinov2"
    IMPORT = "plast import"
    LOCATE = "plast locate"
    UNMIX = "plast markers --protein-only or --marker-only"
    RUN = "plast run"

    def __str__(self) -> str:
        return f"`{self.value}`"

    def set_to(self, value: object) -> str:
        """Name it in a message together with a value, such as ``ZYX`` for `AXES`."""
        return f"`{self.value} {value}`"


_SPELLINGS = "|".join(re.escape(remedy.value) for remedy in Remedy)
# A mention is a remedy in backticks, perhaps with a value. The notes that are stored in a project
# of format 2 have no backticks, so a bare one counts too, unless it is part of a file's name.
_MENTION = re.compile(rf"`({_SPELLINGS})(?: ([^`]+))?`|(?<![\w/-])({_SPELLINGS})(?![\w-]|\.\w)")


def word_remedies(text: str, word: Callable[[Remedy, str], str]) -> str:
    """Replace each remedy in a text by ``word(remedy, value)``. The value may be empty."""
    return _MENTION.sub(lambda found: word(Remedy(found[1] or found[3]), found[2] or ""), text)


def spell_remedies(text: str) -> str:
    """Give a text with its remedies as they are typed on the command line."""
    return word_remedies(text, lambda remedy, value: f"{remedy.value} {value}".rstrip())


def find_remedies(text: str) -> list[Remedy]:
    """List the remedies that a message names in backticks, each once."""
    return list(dict.fromkeys(Remedy(found[1]) for found in _MENTION.finditer(text) if found[1]))


class PlastError(Exception):
    """Something the user can put right. The message is one sentence: what, why, and the way out."""

    @property
    def ways_out(self) -> tuple[str, ...]:
        """The options that the message names, such as ``--add``, which would let it pass."""
        return tuple(remedy.value for remedy in find_remedies(str(self)))

    @property
    def lines(self) -> tuple[str, ...]:
        """The message, followed by any lines that offer choices."""
        return (str(self),)


class SettingError(PlastError):
    """A setting was given a value that it cannot take.

    Attributes
    ----------
    setting
        Its section and, unless the section as a whole is at fault, its name.
    cause
        What is wrong with the value, for a form that names the setting by its own label.
    """

    def __init__(self, message: str, setting: tuple[str, ...] = (), cause: str = "") -> None:
        super().__init__(message)
        self.setting, self.cause = setting, cause
