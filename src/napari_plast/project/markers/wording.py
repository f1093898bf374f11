"""The sentences on spots and markers in the Methods paragraph."""

from collections.abc import Iterator

from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.model import name_marker
from napari_plast.phrases import join_words
from napari_plast.project.markers.measures import call_marker, list_markers
from napari_plast.project.recipe import Recipe


def describe_methods(recipe: Recipe) -> Iterator[str]:
    """Say how spots were found, and how the markers were measured."""
    spots, keys = recipe.settings.spots, list_markers(recipe)
    if any(one.name == NaturalMeasures.name and one.version != 1 for one in recipe.features.sets):
        size = f"for a width of {spots.size:g} pixels" if spots.size else "at several scales"
        depth = ", in three dimensions in any Z-stack" if spots.in_depth else ""
        limit = "" if spots.threshold == 1 else f", at {spots.threshold:g} times the default limit"
        yield (
            f"Spots were isolated peaks of a Laplacian of Gaussian {size}{depth}, that stood out "
            f"from their cell's noise and texture{limit}."
        )
    if keys:
        yield (
            f"Colocalization with {join_words(map(call_marker, keys))} was each cell's correlation "
            "of the band-passed channels, after removing a fitted diffuse glow and correcting for "
            "noise. Pearson's and Manders' coefficients were computed for each cell as in Coloc 2, "
            "with each channel's threshold halfway between the lower quartile and the maximum of "
            "the smoothed cell."
        )
    for key in keys:
        if any(leaks := recipe.settings.markers.get_leaks(name_marker(key))):
            yield (
                f"Bleed-through ({leaks[0]:.1%} of the signal into {call_marker(key)}, and "
                f"{leaks[1]:.1%} the other way) was removed from those by linear unmixing."
            )
