"""Which rows of a table are of one culture."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from napari_plast.errors import PlastError
from napari_plast.io.names import are_repeated_daily, fold_name, fold_replicate
from napari_plast.io.tables.columns import Record, find_columns, find_well, fold_column

DATES = ("date", "imagingdate", "experimentdate", "acquisitiondate", "dateimaged", "day")
"""The headings of a column that may say on which day a row was imaged."""
# The time of day, which a spreadsheet may also save as the fraction of a date's serial number.
_CLOCK = re.compile(r"[ T]\d\d?:.*|(?<=^\d{5})[.,]\d+$")


def read_replicates(
    records: Sequence[Record], columns: Mapping[str, str], conditions: Sequence[str], file_name: str
) -> tuple[list[str], tuple[str, ...]]:
    """Give each row's replicate, and a note if those are the dates, as in files' names."""
    if (heading := columns.get("replicate")) is None:
        return [""] * len(records), ()
    names = [record[heading] for record in records]
    proteins = (r.get(columns.get("protein", "")) or find_well(r, columns) for r in records)
    samples = [(fold_name(p), fold_name(c)) for p, c in zip(proteins, conditions, strict=True)]
    is_named = defaultdict(set)
    for sample, name in zip(samples, names, strict=True):
        is_named[sample].add(bool(name))
    # Each row with no replicate would count as a culture of its own.
    if partly := [p.upper() for (p, _), own in is_named.items() if p and len(own) > 1]:
        raise PlastError(
            f"{file_name} gives the replicate in only some rows of {partly[0]}; fill in the others."
        )
    dated = find_columns(records[0] if records else (), {"date": DATES}).get("date")
    if dated is None or fold_column(heading).startswith("bio"):
        return names, ()
    days = [_CLOCK.sub("", record[dated]) for record in records]
    if not are_repeated_daily(zip(samples, days, map(fold_replicate, names), strict=True)):
        return names, ()
    note = (
        f"In {file_name}, {heading} starts anew on each {dated}, so the days are the replicates; "
        "if every one is a culture of its own, number them through."
    )
    return [day or name for day, name in zip(days, names, strict=True)], (note,)
