"""Setting genotypes in italics within a text, which stays plain text and is never a formula."""

import math
import re
from collections.abc import Iterable
from typing import Any

from matplotlib.font_manager import FontProperties

# The pattern matches only what must be a genotype: ste5Δ, Δste5, ΔlacZ, ste5::KanMX, cdc28-as1.
# An allele such as cdc28-13 looks like day1-2, so the user marks those. Ste5ΔN, with its capital,
# is a protein and stays upright.
_GENE = r"[a-z]{3}\d+"
_GENOTYPE = (
    rf"(?:(?:{_GENE}[Δ∆]\d?)+|(?:[Δ∆][a-z]{{3}}(?:\d+|[A-Z]))+|{_GENE}(?=::)|{_GENE}-(?:ts|as)\d*)"
    r"(?:::\w+)?"
)


def match_italics(marked: Iterable[str] = ()) -> re.Pattern[str]:
    """Give a pattern that splits a text at its genotypes, and at the words that the user marks."""
    words = sorted({word for text in marked for word in text.split()}, key=len, reverse=True)
    either = "|".join([*map(re.escape, words), _GENOTYPE])
    return re.compile(rf"(?<![^\W_])({either})(?![^\W_])")


class ItalicRenderer:
    """Stands in for a renderer, and draws each line of text as upright and italic runs.

    matplotlib has one style for a whole text, unless that is made a formula.
    """

    def __init__(self, renderer: Any, italics: re.Pattern[str]) -> None:
        self._renderer, self._italics = renderer, italics

    def __getattr__(self, name: str) -> Any:
        return getattr(self._renderer, name)

    def draw_text(
        self, gc: Any, x: float, y: float, text: str, font: FontProperties, angle: float, **how: Any
    ) -> None:
        """See `matplotlib.backend_bases.RendererBase`."""
        runs, renderer = self._italics.split(text), self._renderer
        if len(runs) == 1 or how.get("ismath"):
            renderer.draw_text(gc, x, y, text, font, angle, **how)
            return
        (italic := font.copy()).set_style("italic")
        across, up = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        up *= -1 if renderer.flipy() else 1

        def measure(start: str) -> float:
            """Give a text's width. A letter is added and taken off, so a final space counts."""
            whole, last = (
                renderer.get_text_width_height_descent(one, font, False)[0]
                for one in (f"{start}l", "l")
            )
            return float(whole - last)

        for at, run in enumerate(runs):
            if word := run.strip():
                step = measure("".join(runs[:at]) + run[: run.index(word)])
                own = italic if at % 2 else font
                renderer.draw_text(gc, x + step * across, y + step * up, word, own, angle)
