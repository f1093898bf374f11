"""Choosing, among the tokens of a label that nothing explains, those that name its protein."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from napari_plast.io.screen.channels.roles import is_signal_word
from napari_plast.io.screen.names.naming import CHANNEL_MARK, Meaning
from napari_plast.io.screen.names.rule.parts import Kind
from napari_plast.io.screen.names.rule.rows import (
    NAMES,
    Level,
    Token,
    TokenRow,
)

_JOINTS = ("-", ".", "")
_HUMAN_GENE = re.compile(r"(?!CTRL|DMSO)[A-Z][A-Z\d][A-Z]{2,3}[1-9]\d?[A-Z]?")


def recognise_genes(rows: Sequence[TokenRow]) -> None:
    """Take POS5, IMG1, Oct 4 or MAX for a gene, in a label that has no other.

    By their form alone they are a field, a date or a projection.
    """
    usual = {t.level for row in rows for t in row.tokens if t.kind is Kind.GENE and t.varies}
    for row in rows:
        if any(token.kind is Kind.GENE for token in row.tokens):
            continue
        has_name = any(token.kind in NAMES for token in row.tokens)
        for token in sorted(row.tokens, key=lambda token: not token.text.isupper()):
            is_shaped = token.meaning and re.fullmatch(r"[A-Za-z]{3}[1-9]\d?", token.text)
            is_written = token.text.isupper() or token.tag or token.level in usual
            is_misread = token.text == "MAX" or (
                token.kind is Kind.DATE and re.fullmatch(r"[A-Za-z]{3,4} \d\d?", token.text)
            )
            if (is_shaped and is_written) or (is_misread and token.varies and not has_name):
                token.kind, token.meaning = Kind.GENE, None
                break


def choose_proteins(rows: Sequence[TokenRow], folder: str) -> None:
    """Give each row its likeliest protein, or else the name of the folder."""
    genes = {row: max(map(_rank_gene, row.open), default=0) for row in rows}
    # If one name is dry_SEC7, then dry is not the protein in dry_actin either.
    beside = {t.key for row in rows for t in row.open if genes[row] and not _rank_gene(t)}
    _recognise_strains(rows)
    chosen = {
        row: max(own, key=lambda token: _rank_protein(row, token, beside)) if own[1:] else own[0]
        for row in rows
        if (own := row.open)
    }
    is_crossed = _is_crossed(chosen)
    has_no_channels = not any(CHANNEL_MARK in row.text for row in rows)
    for row in rows:
        tokens = [chosen[row]] if row in chosen else []
        if tokens and not is_crossed:
            tokens = _extend(row, tokens[0], has_no_channels, len(rows) == 1)
        tokens += _find_own_number(row, tokens)
        row.protein = row.quote(tokens) or folder
        if not any(token.kind in (*NAMES, Kind.CONDITION) for token in tokens):
            # Image 1 of one plate is not image 1 of the next.
            plates = [t.text for t in row.tokens if t.meaning is Meaning.PLATE and t.varies]
            row.protein = "_".join([*plates, row.protein])
        for token in tokens:
            token.meaning = Meaning.PROTEIN


def _find_own_number(row: TokenRow, name: Sequence[Token]) -> list[Token]:
    """Give the number that completes a name of three letters, as in Rab 11 or yKL_104."""
    if len(name) != 1 or not re.fullmatch("[A-Za-z]{3}", name[0].text):
        return []
    after = [t for t in row.open if t.start == name[0].end + 1 and t.gap != "/"]
    return [token for token in after if token.text.isdecimal() and int(token.text)]


def _recognise_strains(rows: Sequence[TokenRow]) -> None:
    """Tell whether ids such as yKL12 name the samples.

    In yKL12_actin and yKL13_tubulin each id only repeats its word, which is the better name. In
    yKL12_dry and yKL12_wet the id is the strain, and the words are its conditions.
    """
    words = defaultdict(set)
    ids = [
        (row, token)
        for row in rows
        for token in row.open
        if token.varies and token is not row.well
        if token.kind is Kind.STRAIN_ID
    ]
    for row, token in ids:
        words[token.key].add(tuple(t.key for t in row.open if t.kind is Kind.WORD))
    is_crossed = any(len(own) > 1 for own in words.values())
    for _, token in ids:
        token.is_strain = is_crossed


def _rank_gene(token: Token) -> int:
    """Rank Sec7-GFP (4) over SEC7 (3), actin-GFP (2), sec7 (1) and any other token (0).

    A gene in small letters is more often a mutation than the protein that was tagged.
    """
    if token.kind is not Kind.GENE:
        return 2 if token.tag and token.kind in (Kind.WORD, Kind.STRAIN_ID) else 0
    if token.tag and is_signal_word(token.tag):
        return 4
    return 1 if token.text.islower() and not token.tag else 3


def _rank_protein(row: TokenRow, token: Token, beside: Collection[object]) -> tuple[int, ...]:
    """Rank a token as its label's protein. Earlier entries outweigh later ones."""
    return (
        _rank_gene(token),
        token.kind is Kind.WORD and bool(_HUMAN_GENE.fullmatch(token.text)),
        token.is_strain,
        token is not row.well,
        token.kind in NAMES and (token.varies or token.kind is not Kind.INITIALS),
        token.key not in beside,
        token.varies,
        token.kind is Kind.WORD and not re.fullmatch(r".\d*", token.text),
        token.kind is not Kind.INITIALS,
        row.text.count("/", 0, token.start),
        -token.start,
    )


def _is_crossed(chosen: dict[TokenRow, Token]) -> bool:
    """Tell whether the other words of names are conditions, and no part of the protein's name.

    They are if they recur with several proteins, or a protein with several of them, as in
    actin_dry, actin_wet and tubulin_dry, but not in bud_neck and spindle_pole.
    """
    rests: dict[str, set[tuple[object, ...]]] = defaultdict(set)
    owners = defaultdict(set)
    names = set()
    for row, token in chosen.items():
        protein = token.text.casefold()
        rest = tuple(
            t.key for t in row.open if t.varies and t is not token and t.level == token.level
        )
        names.add((protein, rest))
        rests[protein].add(rest)
        for key in rest:
            owners[key].add(protein)
    crossed = sum(len(rests[p]) > 1 or any(len(owners[k]) > 1 for k in rest) for p, rest in names)
    return 2 * crossed >= len(names)


def _extend(row: TokenRow, protein: Token, has_no_channels: bool, is_alone: bool) -> list[Token]:
    """Take in the neighbours that belong to the name, as in ``bud_neck-BNI5``.

    Words that are joined by a hyphen or a dot are taken in first. Then, in a folder's name or where
    the names show no channels, so are those beyond an underscore or a space. ``is_alone`` says that
    the screen has only this label.
    """

    def belongs(token: Token, gap: str, is_wide: bool) -> bool:
        is_word = token.kind in NAMES or (token.kind is Kind.CHANNEL and not token.gap)
        if token is row.well or gap == "/" or CHANNEL_MARK in gap:
            return False
        if token.meaning or not is_word:
            return is_wide and token.kind is Kind.FILLER
        is_signature = token.kind is Kind.INITIALS and len(protein.text) > 2 and not is_alone
        if gap in _JOINTS:
            return token.varies or not (
                is_signature or (protein.kind is Kind.GENE and not is_alone)
            )
        return is_wide and token.kind in (Kind.WORD, Kind.STRAIN_ID)

    first = last = row.tokens.index(protein)
    for is_wide in (False, has_no_channels or protein.level is Level.FOLDER):
        is_wide = is_wide and (protein.kind is not Kind.GENE or first < last)
        while first and belongs(row.tokens[first - 1], row.tokens[first].gap, is_wide):
            first -= 1
        while (after := row.tokens[last + 1 : last + 2]) and belongs(
            after[0], after[0].gap, is_wide
        ):
            last += 1
    named = [at for at in range(first, last + 1) if row.tokens[at].kind is not Kind.FILLER]
    return row.tokens[named[0] : named[-1] + 1]
