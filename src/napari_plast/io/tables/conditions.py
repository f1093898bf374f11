"""Which columns of a table tell the samples of one protein apart, and the conditions they name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from napari_plast.errors import PlastError, Remedy
from napari_plast.io.names import choose_spellings, fold_name, is_date_like, require_plain_genotypes
from napari_plast.io.tables.columns import Record, find_well, fold_column
from napari_plast.model import Pairs, Sample
from napari_plast.phrases import list_some

_UNIT = r"s|sec|seconds|mins?|minutes|h|hrs?|hours|days|[munμp]m|[munμ]gml|c|deg"
_TREATMENT = r"treatments?|drug|compound|inhibitor|stress|stimulus|medium|media|carbonsource"
_GENOTYPE = r"genotype|mutation|mutant|allele|cellline|celltype|background|s[igh]rna|knockdown"
_AMOUNT = r"dose|dosage|conc|concentration|timepoint|hours|minutes|units?"
# A time or temperature may be planned (30, 60 min), or only logged for each image (14:02, 29.8).
_LOGGED = r"time|temp|temperature"
_STRAIN = r"strain(?:id|name|number)?"
_HEADING = re.compile(
    rf"(?:{_TREATMENT}|{_GENOTYPE}|{_AMOUNT}|{_LOGGED}|{_STRAIN}|condition)"
    rf"(?:{_AMOUNT}|time|name|id|\d)?(?P<unit>{_UNIT})?"
)
# What only qualifies a heading, as in "Culture medium" or "Time after rapamycin (min)".
_QUALIFIER = re.compile(
    r"^(?:culture|growth|incubation|induction|exp|experimental)(?![a-z])"
    r"|(?<=\w)[ _]+(?:after|post|since|in|with|of(?![ _]day))[ _].*|(?<=\w)\s*[(\[].*"
)
_NO_CONDITION = re.compile(
    r"(?<![a-z])(?:note|comment|remark|qc|quality|date|day|batch|experiment|exp|run|session|culture"
    r"|colony|operator|user|by|microscope|slide|exposure|od|field|site|position|pos|fov|image|file"
    r"|row|col|column|x|y|z|cell|count|id|barcode|technical|replicate|rep|repeat)s?(?![a-z])"
)
_NUMERIC = re.compile(r"[-+]?[\d.,:]+(?:e[-+]?\d+)?", re.I)
# 1,000 is left as it was typed, since it may be a thousand.
_PLAIN_NUMBER = re.compile(r"(?![1-9]\d{0,2}[.,]\d{3}$)\d+(?:[.,]\d+)?(?:e[-+]?\d+)?")
_SWITCH = re.compile(r"yes|no|[ynx]|true|false|[-+−]", re.I)
_METADATA = re.compile(r"^(?:image_)?metadata[\W_]*", re.I)
_MOST_LEVELS = 24


def is_condition_heading(heading: str) -> bool:
    """Tell whether a column is headed like ``treatment``, ``Dose (µM)`` or ``time_min``."""
    return _HEADING.fullmatch(_fold_factor(heading)) is not None


def _fold_factor(heading: str) -> str:
    return fold_column(_QUALIFIER.sub("", _METADATA.sub("", heading).casefold()))


def is_measured(cells: Sequence[str]) -> bool:
    """Tell a column of measurements, of which few are alike, from one of doses or times."""
    distinct = set(cells) - {""}
    is_varied = len(distinct) > max(_MOST_LEVELS, len(cells) / 2)
    return is_varied and all(map(_NUMERIC.fullmatch, distinct))


def read_conditions(
    records: Sequence[Record], columns: Mapping[str, str], file_name: str, is_mapped: bool
) -> tuple[list[str], tuple[str, ...]]:
    """Give each row's condition, and a note if columns beside ``condition`` went into it.

    A column goes into it if it tells rows of one sample apart, and either has a heading such as
    ``dose``, or holds a few values of which most samples have several.

    Parameters
    ----------
    is_mapped
        A plate map will name the proteins, so rows that have none are compared across wells.
    """
    conditions = _read_levels(records, columns.get("condition", ""))
    proteins = [
        fold_name(r.get(columns.get("protein", ""), ""))
        or ("" if is_mapped else (r.get(columns.get("plate", "")), find_well(r, columns)))
        for r in records
    ]
    others = [h for h in (records[0] if records else ()) if h not in columns.values()]
    for heading in filter(is_condition_heading, records[0] if records else ()):
        if heading != columns.get("protein"):
            require_plain_genotypes((record[heading] for record in records), file_name)
    used = []
    for heading in sorted(others, key=_rank_heading):
        cells = _read_levels(records, heading)
        samples = list(zip(proteins, map(fold_name, conditions), strict=True))
        if telling := _find_telling(heading, cells, samples):
            used.append(heading)
            words = (_name_level(heading, c) if fold_name(c) in telling else "" for c in cells)
            conditions = [" ".join(pair).strip() for pair in zip(conditions, words, strict=True)]
    note = (
        f"In {file_name}, rows that differ in {list_some(used)} are different conditions; to pool "
        "them, put the word note before that heading."
    )
    return conditions, (note,) if used else ()


def require_same_factors(fields: Iterable[tuple[Sample, int, Pairs]], source: str) -> None:
    """Refuse to pool samples that two tables tell apart, as by a genotype in all of one's rows.

    ``fields`` gives each field's sample, the number of its table, and its metadata.
    """
    levels = defaultdict[str, dict[tuple[Sample, int], set[str]]](lambda: defaultdict(set))
    for sample, table, metadata in set(fields):
        for heading, cell in metadata:
            if cell and is_condition_heading(heading):
                levels[fold_column(heading)][sample, table].add(cell)
    for heading, own in levels.items():
        sole = {key: {heading: some.pop()} for key, some in own.items() if len(some) == 1}
        cells = _read_levels(list(sole.values()), heading)
        if telling := _find_telling(heading, cells, [sample for sample, _ in sole]):
            raise PlastError(
                f"{source} would be pooled with the project's samples, though they differ in "
                f"{heading} ({list_some(sorted(telling))}); name its {Remedy.CONDITION}, or put "
                "the word note before that heading to pool them."
            )


def _read_levels(records: Sequence[Record], heading: str) -> list[str]:
    """Give a column with one spelling of each value, or the doses 0.5 and 0,50 would be two."""
    is_amount = re.match(rf"{_AMOUNT}|{_LOGGED}", _fold_factor(heading))

    def fold(cell: str) -> str | float:
        cell = fold_name(cell)
        return (
            float(cell.replace(",", ".")) if is_amount and _PLAIN_NUMBER.fullmatch(cell) else cell
        )

    cells = [record.get(heading, "") for record in records]
    spellings = choose_spellings(cells, fold)
    return [spellings[cell] for cell in cells]


def _rank_heading(heading: str) -> tuple[bool, bool]:
    """Put ``treatment`` before other headings, and ``strain`` last.

    Of two columns that tell the same rows apart, only the first goes into the condition.
    """
    return bool(re.fullmatch(_STRAIN, fold_column(heading))), not is_condition_heading(heading)


def _find_telling(heading: str, cells: Sequence[str], samples: Sequence[object]) -> set[str]:
    """Give the folded values that belong in the condition; none if the column is no part of it."""
    groups = defaultdict(set)
    for sample, cell in zip(samples, cells, strict=True):
        groups[sample].add(fold_name(cell))
    mixed = [own for own in groups.values() if len(own) > 1]
    values, folded = set().union(*groups.values()) - {""}, _fold_factor(heading)
    if not mixed or all(map(is_date_like, values)):
        return set()
    if re.fullmatch(_STRAIN, folded):
        # A protein's only strain is no condition.
        return set().union(*mixed) - {""}
    is_numeric = all(map(_NUMERIC.fullmatch, values))
    if is_numeric and folded == "background":
        return set()
    if is_numeric and re.match(rf"(?:{_LOGGED})(?!point)", folded):
        is_round = all(re.fullmatch(r"\d{1,4}(?:[.,][27]?5?0*)?", value) for value in values)
        is_planned = is_round or len(values) < 0.8 * len(cells)
        return values if is_planned and is_condition_heading(heading) else set()
    is_designed = 2 * len(mixed) > len(groups) and 2 * len(values) <= len(cells)
    is_free = not _NO_CONDITION.search(_part_words(heading)) and not _is_count(values)
    return values if is_condition_heading(heading) or (is_designed and is_free) else set()


def _part_words(heading: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()


def _is_count(values: Collection[str]) -> bool:
    return len(values) > 1 and set(values) == {str(n + 1) for n in range(len(values))}


def _name_level(heading: str, cell: str) -> str:
    """Give a number or a yes its heading's unit or word: ``60 min``, ``rapamycin yes``."""
    if not (_NUMERIC.fullmatch(cell) or _SWITCH.fullmatch(cell)):
        return cell
    title = _METADATA.sub("", heading)
    if unit := re.fullmatch(r"(.+?)[ _]*(?:[(\[](.+)[)\]]|[ _](\w+))", title):
        is_unit = unit[2] or re.fullmatch(_UNIT, unit[3].casefold())
        if is_unit and is_condition_heading(unit[1]):
            return f"{cell} {unit[2] or unit[3]}"
    return f"{title} {cell}"
