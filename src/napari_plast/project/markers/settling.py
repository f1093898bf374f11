"""Letting a marker of a known compartment settle a call that the pattern alone left unsure."""

from collections.abc import Mapping
from dataclasses import replace

from napari_plast.analysis.markers import Answer
from napari_plast.model import Sample
from napari_plast.patterns.calling import Location, NoCall
from napari_plast.patterns.compartments import COMPARTMENTS, PUNCTATE
from napari_plast.phrases import list_some
from napari_plast.project.markers.answers import call_named, find_compartment, tabulate_answers
from napari_plast.project.markers.measures import list_markers
from napari_plast.project.store.store import Store


def settle_calls(
    store: Store, locations: Mapping[Sample, Location]
) -> tuple[dict[Sample, Location], tuple[str, ...]]:
    """Give the locations with the calls that markers settle, and notes that say which those are.

    A sure call is never overruled, and a protein on markers of two compartments settles nothing.
    """
    keys = list_markers(store.require_recipe())
    known = [key for key in keys if find_compartment(store, key) in COMPARTMENTS]
    settled = dict(locations)
    if not known:
        return settled, ()
    table = tabulate_answers(store, locations, known)
    told: dict[str, list[str]] = {}
    for names, rows in table[table["answer"] == Answer.ON].groupby(["protein", "condition"]):
        sample, (marker, compartment) = Sample(*names), rows[["marker", "compartment"]].iloc[0]
        location, shown = locations[sample], call_named(marker, compartment)
        if rows["compartment"].nunique() > 1 or location.call == compartment:
            continue
        if compartment in _list_open(location):
            settled[sample] = replace(location, call=compartment, reason="")
            told.setdefault(f"The call is settled by lying on {shown}", []).append(sample.name)
        elif location.call:
            told.setdefault(f"The call is at odds with lying on {shown}", []).append(sample.name)
    return settled, tuple(f"{note}: {list_some(names)}." for note, names in told.items())


def _list_open(location: Location) -> tuple[str, ...]:
    """The compartments between which a call does not decide."""
    if location.call == "punctate":
        return PUNCTATE
    if not location.call:
        return COMPARTMENTS if location.reason == NoCall.UNSURE else ()
    return tuple(location.call.split(" or "))
