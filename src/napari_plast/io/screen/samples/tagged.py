"""The protein of a name that says which gene carries the tag, as ``WT Aly2 Git1GFP`` does."""

import re

from napari_plast.io.screen.channels.roles import TAGS, is_signal_word
from napari_plast.io.screen.names.rule.parts import Kind, split_parts

_FUSION = re.compile(rf"(?<![a-z\d])(?P<gene>[a-z]{{3}}\d{{1,3}})-?(?P<tag>{TAGS.pattern})", re.I)


def find_tagged_gene(text: str) -> str:
    """Give the one gene in a name that is joined to the signal's tag; nothing if there is none."""
    genes = {
        found["gene"].casefold(): found["gene"]
        for found in _FUSION.finditer(text)
        if is_signal_word(found["tag"]) and split_parts(found["gene"])[0].kind is Kind.GENE
    }
    return genes.popitem()[1] if len(genes) == 1 else ""
