"""Drawing names in scripts that the plots' own font lacks, such as Chinese or Japanese."""

import logging
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from napari_plast.report.italics import ItalicRenderer, match_italics


class AnyScriptFigure(Figure):
    """A figure that takes each letter which its font lacks from another font of this computer.

    It also sets genotypes in italics, and the user's words in ``italic``.
    """

    italic: Sequence[str] = ()

    def draw(self, renderer: Any) -> None:
        missing = {letter for text in self.findobj(Text) for letter in _lend_fonts(text)}
        renderer = ItalicRenderer(renderer, match_italics(self.italic))
        if not missing:
            super().draw(renderer)
            return
        _warn_once("".join(sorted(missing)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
            super().draw(renderer)


def _lend_fonts(text: Text) -> list[str]:
    """Add the fonts that a text needs, and give the letters that none has."""
    letters = (letter for letter in text.get_text() if not letter.isascii())
    found = {letter: _find_font(letter, text.get_fontproperties().copy()) for letter in letters}
    if lent := sorted(filter(None, set(found.values()) - set(text.get_fontfamily()))):
        text.set_fontfamily([*text.get_fontfamily(), *lent])
    return [letter for letter, family in found.items() if family is None]


@cache
def _find_font(letter: str, own: FontProperties) -> str | None:
    """Give a family that has the letter: empty for the text's own, and None if there is none."""
    if _has_letter(findfont(own), letter):
        return ""
    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        # matplotlib's Last Resort claims every letter, and draws a box for it.
        if "Last Resort" not in font.name and _has_letter(font.fname, letter):
            # A family's bold or italic face may lack what its plain one has.
            (lent := own.copy()).set_family([font.name])
            if _has_letter(findfont(lent), letter):
                return font.name
    return None


def _has_letter(path: str, letter: str) -> bool:
    try:
        return bool(get_font(path).get_char_index(ord(letter)))
    except OSError:
        # matplotlib keeps its list between sessions, so a font may have been removed.
        return False


@cache
def _warn_once(letters: str) -> None:
    logging.getLogger(__name__).warning(
        "No font on this computer has the letters %s, so plots show boxes for them; a plot saved "
        "as SVG keeps the letters.",
        letters,
    )
