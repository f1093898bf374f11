"""Names as people type them, and what spreadsheets do to them."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable

from napari_plast.errors import PlastError
from napari_plast.phrases import list_some

ORF_STEM = r"Y[A-P][LR]\d{3}[WC]"
"""A systematic name of yeast, without the letter that a gene found later adds (YAL034W-A)."""

_MONTH = r"(?:jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sept?|oct|okt|nov|dec|dez)\.?"
_DATE = re.compile(
    rf"\d{{1,2}}[-/. ]+{_MONTH}(?:[-/. ]+\d{{2,4}})?"
    rf"|{_MONTH}[-/ ]\d{{2}}(?:\d\d)?"
    r"|(?:\d{4}([-/])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2(?:\d\d){1,2})(?:[ T]\d\d?:[\d:]+)?",
    re.IGNORECASE,
)
_FORMULA = re.compile(r"['\s]*[=+\-@]")
_NUMBER = re.compile(r"[-+]?\d*\.?\d+(?:[eE][-+]?\d+)?")
# A row called MAX or SUM1 is not taken for a total, since those are genes.
_TOTAL = re.compile(
    r"(?:(?:grand|overall|sub)[- ]?)?(?:totals?|sum|mean|average|median|std\.? ?dev|gesamt|summe)"
    r"(?:[ :(].*|\.)?|.+ (?:total|average)",
    re.IGNORECASE,
)


def fold_name(name: str) -> str:
    """One spelling for names that differ in case, spaces, a closing stop or a letter's form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def fold_replicate(name: str) -> str:
    """One spelling for ``1``, ``01``, ``rep1`` and the ``1.0`` that a program makes of it."""
    numbered = re.fullmatch(
        r"(?:r(?:ep(?:licate)?)?[\W_]*)?0*(\d+)(?:[.,]0)?", name := fold_name(name)
    )
    return numbered[1] if numbered else name


def are_repeated_daily(names: Iterable[tuple[Hashable, str, str]]) -> bool:
    """Tell whether a sample's replicates are numbered anew each day, given (sample, day, number).

    The rep1 of two days is then no one culture, and what is independent is the day.
    """
    named = {name for name in names if name[1] and name[2]}
    days, numbers = ({(name[0], name[at]) for name in named} for at in (1, 2))
    return max(len(days), len(numbers)) < len(named)


def choose_spellings(names: Iterable[str], fold: Callable[[str], Hashable]) -> dict[str, str]:
    """Map each name to the first in the alphabet of those that fold alike, on one line."""
    distinct = sorted(set(names), reverse=True)
    chosen = {fold(name): re.sub(r"\s*[\t\r\n]\s*", " ", name) for name in distinct}
    return {name: chosen[fold(name)] for name in distinct}


def require_plain_genotypes(conditions: Iterable[str], where: str) -> None:
    """Refuse both ATG1 and atg1, which would be pooled though one is a mutant."""
    names = set(conditions)
    for name in sorted(names):
        for gene in re.findall(r"(?<![a-zA-Z])[A-Z]{3}\d+", name):
            if (mutant := name.replace(gene, gene.lower())) in names:
                raise PlastError(
                    f"In {where}, the condition {mutant} would be taken for {name}; write the "
                    f"mutant otherwise, as in {gene.lower()}Δ, or spell both alike."
                )


def join_conditions(first: str, second: str) -> str:
    """Give one condition from two, as ``rapamycin 60min``; the same one is not said twice."""
    first = first.strip()
    return second if fold_name(first) in ("", fold_name(second)) else f"{first} {second}".strip()


def is_total(name: str) -> bool:
    """Tell whether a row's name is that of a spreadsheet's total or average."""
    return _TOTAL.fullmatch(name) is not None


def is_date_like(name: str) -> bool:
    """Tell whether a name looks like a spreadsheet's date, as OCT1 does once it is 1-Oct."""
    return _DATE.fullmatch(name) is not None


def could_become_date(name: str) -> bool:
    """Tell whether a spreadsheet may take a name for a date, as it does OCT1 and MARCH5."""
    return re.fullmatch(rf"(?:{_MONTH}|march)[- ]?\d\d?", name, re.IGNORECASE) is not None


def report_dates(names: Iterable[str], file_name: str) -> tuple[str, ...]:
    """Give a note on the names that a spreadsheet turned into dates, or none."""
    dates = [name for name in dict.fromkeys(names) if is_date_like(name)]
    if not dates:
        return ()
    return (
        f"{file_name} has dates where names should be ({list_some(dates)}): a spreadsheet does "
        "this to names such as OCT1, so retype them in a column formatted as text.",
    )


def guard_formula(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unguard_formula(text: str) -> str:
    """Undo `guard_formula`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
