"""The sentences on spots and markers in the Methods paragraph."""

from collections.abc import Collection, Iterator

from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.model import name_marker
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.project.markers.answers import call_named, find_compartment
from napari_plast.project.markers.measures import list_markers
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.store import Store

_DEFINITIONS = {
    "colocalization": "Colocalization with {} was each cell's correlation of the two band-passed "
    "channels, after removing a fitted diffuse glow and correcting for noise.",
    "marker_enrichment": "Enrichment was a cell's mean signal where {} was above its threshold, "
    "over that in the rest of the cell.",
    "marker_share": "The share on the marker was the part of a cell's signal that lay where {} was "
    "above its threshold.",
    "marker_area": "The marker's area was the part of a cell in which {} was above its threshold.",
    "spots_on_marker": "The share of a cell's spots that lay on the spots of {}, or where it was "
    "above its threshold, was scaled so that chance gives 0 and all spots give 1.",
    "pearson": "Pearson's coefficient with {} was computed for each cell as in Coloc 2.",
    "manders": "Manders' coefficients with {} were computed for each cell as in Coloc 2.",
    "marker_spots": "Spots were counted in {}.",
    "marker_brightness": "The marker's brightness was a cell's mean in {} above the background.",
}
_THRESHOLDED = {"marker_enrichment", "marker_share", "marker_area", "spots_on_marker", "manders"}


def define_spots(recipe: Recipe, are_stacks: bool) -> str:
    """Say how spots were found."""
    if any(one.name == NaturalMeasures.name and one.version == 1 for one in recipe.features.sets):
        return "Spots were counted by the method of the earlier release."
    spots = recipe.settings.spots
    size = f"for a width of {spots.size:g} pixels" if spots.size else "at several scales"
    depth = ", sought in all planes of a Z-stack" if spots.in_depth and are_stacks else ""
    limit = "" if spots.threshold == 1 else f", at {spots.threshold:g} times the default limit"
    return (
        f"Spots (foci) were isolated peaks of a Laplacian of Gaussian {size}{depth}, that stood "
        f"out from their cell's noise and texture{limit}."
    )


def define_marker_measures(
    recipe: Recipe, key: str, measures: Collection[str], channel: str
) -> Iterator[str]:
    """Define some measures of one marker, which go by their plain names."""
    names = {"manders" if name.startswith("manders") else name for name in measures}
    yield from (text.format(channel) for name, text in _DEFINITIONS.items() if name in names)
    if names & _THRESHOLDED:
        yield (
            "A channel's threshold lay halfway between the lower quartile and the maximum of the "
            "smoothed cell."
        )
    leaks = recipe.settings.markers.get_leaks(name_marker(key))
    if any(leaks) and names - {"marker_brightness"}:
        yield (
            f"Bleed-through ({leaks[0]:.1%} of the signal into {channel}, and "
            f"{leaks[1]:.1%} the other way) was first removed by linear unmixing."
        )


def describe_settling(store: Store) -> Iterator[str]:
    """Say which markers may have settled a call; see `settle_calls`."""
    shown = {key: find_compartment(store, key) for key in list_markers(store.require_recipe())}
    if known := [
        call_named(name_marker(k), one) for k, one in shown.items() if one in COMPARTMENTS
    ]:
        yield f"A call that was left open was settled if the protein lay on {' or '.join(known)}."
