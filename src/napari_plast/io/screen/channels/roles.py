"""Telling which channel is which, from words in names and from a file's metadata."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from napari_plast.errors import PlastError
from napari_plast.model import Role
from napari_plast.settings.inputs import NONE

COLOURS = ("red", "green", "blue")
UNNAMED = "unnamed"
"""The word for the files whose names show no channel, beside others that do."""
PROTEIN = "protein"
"""A channel called so is the signal. The word is too common in file names to be sought there."""

_USUAL_WORDS: dict[Role, str] = {
    Role.SIGNAL: "signal gfp egfp sfgfp yegfp yfp eyfp fitc mneongreen neongreen mneon mng green",
    Role.CELL: "dic nomarski bf brightfield bright-field bright_field phase_contr phase trans "
    "transmitted transmission ph pc tl cell phase_contrast phase-contrast dia t-pmt esid",
    Role.NUCLEUS: "dapi hoechst nucleus nuclei nuclear nuc dna blue",
    Role.MASK: "mask masks cp_masks labels label seg segm rois roiset",
}
USUAL_ROLES = {word: role for role, words in _USUAL_WORDS.items() for word in words.split()}
"""The role that each word has unless the user says otherwise."""
USUAL_ROLES |= dict.fromkeys(
    ("bright field", "phase contrast", "transmitted light", "t pmt", "t_pmt"), Role.CELL
)
CHANNEL_WORDS = tuple(word for word, role in USUAL_ROLES.items() if role != Role.MASK)
MASK_WORDS = tuple(word for word, role in USUAL_ROLES.items() if role == Role.MASK)
TAGS = re.compile(
    r"(?:e|sf|ye|me|tag|m|i)?[gycrb]fp|m?neon(?:green)?|mng|m?(?:cherry|scarlet|ruby|kate|venus"
    r"|citrine|turquoise|orange)\d?|mch|(?:td)?tomato|dsred",
    re.I,
)
"""Fluorescent proteins, whose names mark a strain as often as a channel."""
OTHER_CHANNELS = re.compile(
    r"cy[357]|tritc|t(?:exas|x)[-_ ]?red|far[-_ ]?red|red|yellow|cyan|magenta|gr[ae]y"
    r"|fluo(?:r|rescence|rescent)?|calcofluor|merged?|overlay|composite"
    r"|(?:alexa(?:[-_ ]?fluor)?[-_ ]?|af|conf|ex|em)\d{3}(?:nm)?"
    r"|(?:3[4-9]|[4-7]\d)\d[-_ ]?(?-i:nm)",
    re.I,
)
"""Words that mark a channel without saying what it is for."""
NUMBERED = re.compile(
    r"(?:c|ch|w|wave|channel|camera|laser|filter|(?-i:cam|led|pmt|det))[-_ =]?(?P<n>\d{1,3})",
    re.I,
)
EVERYDAY = {"signal", "cell", "nucleus", "nuclei", "nuclear", "nuc", "dna", "phase", "trans"}
EVERYDAY |= {"ph", "pc", "tl", "dia", "merge", "merged", "overlay", "composite"}
EVERYDAY |= {*COLOURS, "yellow", "cyan", "magenta", "gray", "grey"}
"""Channels' words that also turn up in the names of strains and people."""

_LIKELY = {Role.SIGNAL: r"47\d|48\d|49\d|5[012]\d", Role.NUCLEUS: r"3[4-9]\d|40\d|4[356]\d"}


class ChannelName(NamedTuple):
    """What a channel is called: a word in file names (w2), a name (FITC), and a number from 1."""

    word: str = ""
    name: str = ""
    number: int | None = None

    def __str__(self) -> str:
        word = self.word or str(self.number or "")
        return (
            self.name if self.word and word in self.name else f"{word} {self.name}".strip()
        ) or UNNAMED

    @property
    def choice(self) -> str:
        """What to give as ``--channel ROLE=…`` to mean it."""
        return self.word or self.name or str(self.number or UNNAMED)


def keep_named(channels: Mapping[Role, str]) -> dict[Role, str]:
    """Leave out the roles that the user has switched off."""
    return {role: word for role, word in channels.items() if word.casefold() != NONE}


def is_channel_number(word: str) -> bool:
    """Tell a channel's place in its file, such as 2, from a word or a wavelength."""
    return word.isdecimal() and len(word) < 3


def assign_words(channels: Mapping[Role, str]) -> dict[str, Role]:
    """Give each channel word's role. The user's word for a role replaces the usual ones."""
    named = keep_named(channels)
    given = {word.casefold(): role for role, word in named.items()}
    if len(given) < len(named):
        raise PlastError("One channel was given two roles; give each role a channel of its own.")
    return {word: role for word, role in USUAL_ROLES.items() if role not in channels} | given


def match_any(words: Sequence[str]) -> str:
    """Give a regular expression for these words, which tries the longer ones first."""
    return "|".join(map(re.escape, sorted(set(words), key=lambda w: (-len(w), w)))) or "(?!)"


def find_roles(
    names: Sequence[ChannelName], given: Mapping[Role, str]
) -> dict[Role, tuple[int, ...]]:
    """Give, for each role but the mask, the indices of the channels that could have it."""
    found: dict[Role, tuple[int, ...]] = {
        role: find_given(names, word) for role, word in given.items() if role != Role.MASK
    }
    taken = {at for indices in found.values() for at in indices}
    usual = sorted((*said, at) for at, n in enumerate(names) if (said := read_role(n)))
    for role in (Role.SIGNAL, Role.CELL, Role.NUCLEUS):
        ranked = [(rank, at) for own, rank, at in usual if own == role and at not in taken]
        best = tuple(at for rank, at in ranked if rank == ranked[0][0])
        # Either of two transmitted-light images serves, but two signals need a choice.
        found.setdefault(role, best if role == Role.SIGNAL else best[:1])
    if not found[Role.SIGNAL] and Role.SIGNAL not in given:
        free = (at for at in range(len(names)) if at not in taken)
        found[Role.SIGNAL] = tuple(at for at in free if names[at].choice.casefold() == PROTEIN)
    return found


@lru_cache(maxsize=1024)
def read_role(channel: ChannelName) -> tuple[Role, int] | None:
    """Give the role that a channel's word or name says, and a rank; the lowest is the surest.

    The rank is 0 for "GFP", 1 for "GFP 488", 2 for an everyday word such as "green", and 3 for
    digital phase contrast.
    """
    # Nikon's names of dyes, such as "5-FAM/pH 9.0", give an acidity that is no phase contrast.
    for text in (channel.word, re.sub(r"pH[-_ ]?\d|/pH", "", channel.name)):
        words = re.findall(rf"(?<![a-z])(?:{match_any(CHANNEL_WORDS)})(?![a-z])", text.casefold())
        # Digital phase contrast is computed, and shows outlines less well than its source.
        if "digital phase" in text.casefold():
            return Role.CELL, 3
        if plain := [word for word in words if word not in EVERYDAY]:
            # "GFP-DIC" is transmitted light through the GFP filter.
            roles = {USUAL_ROLES[word] for word in plain}
            if Role.CELL in roles or len(roles) == 1:
                role = Role.CELL if Role.CELL in roles else roles.pop()
                return role, int(words != [text.lower()])
        elif words and not any(map(TAGS.fullmatch, re.split(r"[\W_]+", text))):
            return USUAL_ROLES[words[0]], 2
    return None


@lru_cache(maxsize=1024)
def is_signal_word(word: str) -> bool:
    """Tell whether a word in a name, such as GFP, marks the signal."""
    said = read_role(ChannelName(word))
    return said is not None and said[0] == Role.SIGNAL


def guess_role(channel: ChannelName) -> Role | None:
    """Give the role that a channel has or, by its wavelength, may have. Only advice uses this."""
    if said := read_role(channel):
        return said[0]
    waves = re.findall(r"\d+", f"{channel.word} {channel.name}")
    return next((r for r, band in _LIKELY.items() if waves and re.fullmatch(band, waves[-1])), None)


def list_numbered(channels: Mapping[str, str | Sequence[str]]) -> list[tuple[str, int]]:
    """Give the channels that the user chose by number, each with its role."""
    words = {key: [own] if isinstance(own, str) else own for key, own in channels.items()}
    return [(key, int(one)) for key, own in words.items() for one in own if is_channel_number(one)]


def find_given(names: Sequence[ChannelName], word: str) -> tuple[int, ...]:
    """Give the indices of the channels that the user's word or number means.

    A number goes first, then a whole word or name, and last a word inside a name.
    """
    if (word := word.casefold()) == NONE:
        return ()
    inside = re.compile(
        rf"(?<!\d){word}(?!\d)" if word.isdecimal() else rf"(?<![a-z]){re.escape(word)}(?![a-z\d])"
    )
    for matches in (
        [word.isdecimal() and n.number == int(word) for n in names],
        [word in map(str.casefold, (n.word, n.name, n.word + n.name, str(n))) for n in names],
        [len(word) > 1 and bool(inside.search(f"{n.word} {n.name}".casefold())) for n in names],
    ):
        if any(matches):
            return tuple(at for at, is_match in enumerate(matches) if is_match)
    return ()
