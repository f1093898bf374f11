"""Joining the replicates that share an image, and so are one culture whatever they are called.

A well's name is no such proof, since a plate of the same name and layout is filled anew each day.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from napari_plast.model import SAME_CULTURE, Role, Sample
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.store import Store


def join_replicates(
    store: Store, records: Sequence[FieldRecord], outline_keys: Mapping[str, str]
) -> list[FieldRecord]:
    """Give one name, such as ``1 = 2``, to a sample's replicates that have a signal in common."""
    pixels = store.results.read_pixels(outline_keys.values())
    copies: dict[tuple[Sample, str], list[FieldRecord]] = defaultdict(list)
    for one in records:
        if signal := pixels.get(outline_keys[one.id], {}).get(Role.SIGNAL):
            copies[one.sample, signal].append(one)
    joined: dict[tuple[Sample, str], set[str]] = {}
    for (sample, _), same in copies.items():
        if len(set(map(_name, same))) > 1:
            # Blank images are alike without being copies.
            kept = store.results.count_kept(same)
            names = {_name(one) for one in same if kept.get(one.result)}
            names = names.union(*(joined.get((sample, name), ()) for name in names))
            joined |= {(sample, name): names for name in names if len(names) > 1}
    return [
        replace(one, replicate=SAME_CULTURE.join(sorted(shared)))
        if (shared := joined.get((one.sample, _name(one))))
        else one
        for one in records
    ]


def _name(record: FieldRecord) -> str:
    return record.replicate or f"{record.plate} {record.well}".strip()
