"""Second colours: which channels are markers, and what each is called.

Markers are chosen after every other role, so that having one changes nothing else of a field.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from napari_plast.io.screen.channels.roles import ChannelName, find_given, match_any, read_role
from napari_plast.model import Field, Role

_DYES = (
    "mCherry Cherry mCh RFP mRFP TagRFP iRFP miRFP mScarlet mScarlet-I Scarlet mRuby mKate mApple "
    "mPlum mOrange mKO tdTomato Tomato DsRed CFP eCFP BFP eBFP TagBFP mTagBFP mTurquoise Cerulean "
    "mCerulean Venus mVenus Citrine mCitrine GFP eGFP sfGFP yeGFP YFP eYFP mNeonGreen mNeon mNG "
    "FITC TRITC Cy3 Cy5 Cy7 TxRed Rhodamine Phalloidin MitoTracker LysoTracker CMAC BODIPY Red"
)
_SPELLINGS = {
    re.sub("[-_ ]", "", dye.casefold()): dye
    for dye in (*_DYES.split(), "FM4-64", "Texas Red", "Far Red", "Nile Red")
}
DYE = (
    rf"(?:fm[-_ ]?4[-_ ]?64|(?:texas|far|nile)[-_ ]?red|{match_any(_DYES.split())})\d?"
    r"|(?:alexa(?:[-_ ]?fluor)?|af|atto|dylight|jf)[-_ ]?\d{3}"
)
_DYE_IN_NAME = re.compile(rf"(?<![a-z])(?:{DYE})(?![a-z])", re.I)


@lru_cache(maxsize=1024)
def is_dye(channel: ChannelName) -> bool:
    """Tell whether a channel is called "marker", or after a dye of neither cells nor nuclei."""
    if channel.choice.casefold() == Role.MARKER:
        return True
    said = read_role(channel)
    is_free = said is None or said[0] is Role.SIGNAL
    return is_free and bool(_DYE_IN_NAME.search(f"{channel.word} {channel.name}"))


@lru_cache(maxsize=1024)
@lru_cache(maxsize=256)
def name_channel(channel: ChannelName) -> str:
    """Give the more telling of a channel's name and its word, with dyes in their usual spelling."""
    texts = [text for text in (channel.name, channel.word) if text]
    telling = [t for t in texts if _DYE_IN_NAME.search(t) or read_role(ChannelName(t))]
    return _DYE_IN_NAME.sub(_respell, next(iter(telling or texts), ""))


def _respell(dye: re.Match[str]) -> str:
    folded = re.sub("[-_ ]", "", dye[0].casefold())
    if folded[-1].isdecimal() and folded[:-1] in _SPELLINGS:
        return _SPELLINGS[folded[:-1]] + folded[-1]
    return _SPELLINGS.get(folded, dye[0])


def name_markers(channels: Sequence[ChannelName], given: Mapping[str, str]) -> list[str]:
    """Name one field's markers so that no two are alike. One called just "marker" has no name.

    ``given`` has the user's own names, by the word or number of the channel.
    """
    own = {at: name for word, name in given.items() for at in find_given(channels, word)}
    names = [
        own.get(at) or name_channel(c) or (f"channel{c.number}" if c.number else "")
        for at, c in enumerate(channels)
    ]
    names = ["" if name.casefold() == Role.MARKER else name for name in names]
    folded = [name.casefold() for name in names]
    return [
        name if folded.count(name.casefold()) == 1 else f"{name} {channel.word or channel.number}"
        for name, channel in zip(names, channels, strict=True)
    ]


def unify_markers(fields: Sequence[Field]) -> list[Field]:
    """Give a marker whose name differs only in letter case the spelling of its first field."""
    spellings: dict[str, str] = {}
    unified = []
    for field in fields:
        if not field.has(Role.MARKER):
            unified.append(field)
            continue
        channels = tuple(
            replace(one, name=spellings.setdefault(one.name.casefold(), one.name))
            if one.role is Role.MARKER
            else one
            for one in field.channels
        )
        unified.append(replace(field, channels=channels))
    return unified
