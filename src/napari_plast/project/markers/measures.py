"""Which markers a project has, and what `compare` can measure of them."""

from napari_plast.analysis.comparison import Measure
from napari_plast.errors import PlastError, Remedy
from napari_plast.features.marker_set import COLUMNS, name_columns
from napari_plast.model import name_marker
from napari_plast.project.recipe import Recipe

MEASURES = (
    Measure("colocalization", "colocalization with {}"),
    Measure("marker_enrichment", "signal on / off {}", "amount"),
    Measure("marker_share", "share of the signal on {}"),
    Measure("spots_on_marker", "share of spots on {}, beyond chance", "count"),
    Measure("pearson", "Pearson's r with {}"),
    Measure("manders_tm1", "Manders' tM1: share of the signal where {} is bright"),
    Measure("manders_tm2", "Manders' tM2: share of {} where the signal is bright"),
    Measure("marker_spots", "spots of {} per cell", "count"),
    Measure("marker_area", "share of the cell's area that {} covers"),
    Measure("marker_brightness", "mean of {} above background (counts)", "amount"),
)


def list_markers(recipe: Recipe) -> list[str]:
    """List the keys of the markers that were measured."""
    return [key for one in recipe.features.sets for key in one.markers]


def call_marker(key: str) -> str:
    """Give a marker's name in a sentence."""
    return "the marker" if name_marker(key) == key else name_marker(key)


def find_marker(recipe: Recipe, name: str | None) -> str:
    """Give the key of the marker that the user means. The only one needs no name."""
    keys = require_markers(recipe)
    names = ", ".join(map(name_marker, keys))
    if name is None and len(keys) > 1:
        raise PlastError(f"This project has the markers {names}; choose one with {Remedy.MARKER}.")
    for key in keys:
        if name is None or name.strip().casefold() in (key.casefold(), name_marker(key).casefold()):
            return key
    raise PlastError(f"There is no marker {name}; this project has {names}.")


def require_markers(recipe: Recipe) -> list[str]:
    """As `list_markers`, but refuse a project that has none."""
    if keys := list_markers(recipe):
        return keys
    if recipe.markers:
        raise PlastError(
            "Markers are measured in outlined cells, and this project measures whole fields; run "
            "it with a cell channel, a nucleus or masks."
        )
    raise PlastError(
        "This project has no marker in a second colour; run it with one, as in "
        f"{Remedy.CHANNEL.set_to('marker=mCherry')}."
    )


def list_marker_measures(recipe: Recipe) -> list[Measure]:
    """List `MEASURES` for each marker, under the names of their columns."""
    keys = list_markers(recipe)
    return [
        Measure(name_columns(key, keys)[one.name], one.label.format(call_marker(key)), one.kind)
        for key in keys
        for one in MEASURES
    ]


def find_marker_measure(recipe: Recipe, column: str) -> tuple[str, str] | None:
    """Give the marker's key and the measure's plain name, if a column is a marker's."""
    keys = list_markers(recipe)
    owners = {own: (key, name) for key in keys for name, own in name_columns(key, keys).items()}
    return owners.get(column)


def name_column(recipe: Recipe, measure: str, marker: str | None) -> str:
    """Give the column that a measure means with this marker; any other measure is left as it is."""
    spelt = measure.strip().casefold().replace(" ", "_").replace("-", "_")
    spelt = spelt.replace("colocalisation", "colocalization")
    if recipe.features.is_imported and marker is None:
        return measure
    if marker is not None and spelt not in COLUMNS:
        if (spelt := f"marker_{spelt}") not in COLUMNS:
            raise PlastError(
                f"{measure} is no measure of a marker; leave out {Remedy.MARKER}, or choose among "
                f"{', '.join(one.name for one in MEASURES)}."
            )
    elif spelt not in COLUMNS:
        return measure
    return name_columns(find_marker(recipe, marker), list_markers(recipe))[spelt]
