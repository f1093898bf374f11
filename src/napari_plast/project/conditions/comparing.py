"""Comparing a measure of a project's cells between its samples."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Comparison, Match, Measure, compare_samples
from napari_plast.analysis.references import choose_references
from napari_plast.arrays import Mask, Matrix, Vector
from napari_plast.errors import PlastError, Remedy
from napari_plast.features.columns import BRIGHTNESS, NATURAL
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.features.patterns import PROBABILITIES
from napari_plast.model import Role, Sample
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.profiles.model import ControlLimits
from napari_plast.profiles.trust import get_control_limits
from napari_plast.project.cell_table import add_populations, read_cell_table
from napari_plast.project.conditions.measure_matcher import MeasureMatcher, is_of_signal
from napari_plast.project.conditions.mixtures import settle_dark
from napari_plast.project.conditions.samples import CLEAR_PEAK, MOST_FIELDS, outlines_signal
from napari_plast.project.conditions.whole_fields import doubt_focus, doubt_scales
from napari_plast.project.markers.answers import describe_unmarked
from napari_plast.project.markers.measures import list_marker_measures
from napari_plast.project.pixel_sizes import read_pixel_sizes
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.teaching import measures as taught
from napari_plast.project.view import ProjectView

_PLACES = ("protein", "condition", "plate", "well", "replicate")

# In a sample with no signal, these describe its autofluorescence or the noise.
_OF_PATTERN = ("nuclear_ratio", "periphery_ratio", "bud_ratio", *COMPARTMENTS)
_OF_OUTLINES = ("periphery_ratio", "bud_ratio", "area", "area_um2")
_EXPRESSING = Measure("expressing", "share of cells that express the protein", "share")
_AREA_UM2 = Measure("area_um2", "cell area (µm²)", "amount")
MEASURES = (
    Measure("nuclear_ratio", "nuclear / cytoplasmic signal", "amount"),
    Measure("periphery_ratio", "peripheral / interior signal", "amount"),
    Measure("bud_ratio", "bud / mother signal", "amount", is_of_some=True),
    Measure("spots", "spots per cell", "count"),
    Measure("has_spots", "share of cells with a spot", "share"),
    Measure("spot_share", "share of the signal in spots", "count"),
    Measure("brightness", "mean signal above background (counts)", "amount"),
    _EXPRESSING,
    Measure("area", "cell area (pixels)", "amount"),
    _AREA_UM2,
    *(Measure(name, f"share of cells classed as {name}", "share") for name in COMPARTMENTS),
)


@dataclass(frozen=True)
class CellFilter:
    """Which of the cells that passed quality control are compared.

    Attributes
    ----------
    budded
        Only cells with a bud, or only those without.
    min_area, max_area
        In pixels, with the bud.
    expressing
        Only cells whose signal stands out from the background, from the untagged control, and
        from a dark population.
    min_brightness
        In the units of the measure ``brightness``.
    """

    budded: bool | None = None
    min_area: float | None = None
    max_area: float | None = None
    expressing: bool = False
    min_brightness: float | None = None


def list_measures(project: ProjectView) -> list[Measure]:
    """List what can be compared in a project: the plain measures first, then every feature."""
    plain = [measure for measure in MEASURES if not _find_obstacle(project, measure.name)]
    plain += taught.list_class_measures(project.lesson)
    features = project.store.require_recipe().features
    marked = list_marker_measures(project.store.require_recipe())
    taken = () if features.is_imported else (*NATURAL, *(one.name for one in marked))
    return marked + plain + [Measure(name, name) for name in features.columns if name not in taken]


def compare_measure(
    project: ProjectView,
    measure: str,
    reference: str | None = None,
    proteins: Collection[str] = (),
    paired: bool | None = None,
    test: Callable[..., Comparison] = compare_samples,
    **filters: Any,
) -> Comparison:
    """Compare a measure between samples; see `Project.comparison`. ``test`` is given the cells."""
    chosen, cell_filter = choose_measure(project, measure), CellFilter(**filters)
    queries, features = project.queries(), project.store.require_recipe().features
    if cell_filter != CellFilter() and _find_obstacle(project, "brightness"):
        raise PlastError("Cells can be filtered only in a project that outlined them itself.")
    if cell_filter.budded is not None and (obstacle := _find_obstacle(project, "bud_ratio")):
        raise PlastError(f"Choosing cells by their buds {obstacle}.")
    conditions = {name.casefold() for name in project.conditions}
    if reference and reference.strip().casefold() not in conditions:
        if protein := queries.index.find(reference):
            reference = protein
        # Proteins chosen by name still need the one that they are compared with.
        known = {name for one in project.list_samples() for name in (one.protein, one.name)}
        proteins = [*proteins, reference] if proteins and reference in known else proteins
    samples = project.list_samples(*proteins)

    columns, derive = find_derivation(project, chosen)
    cells = read_values(project, chosen, samples)
    dim, faint = (
        {queries.fit.samples[name] for name in names} for names in (queries.fit.dim, queries.faint)
    )
    remarks, thinned = dict.fromkeys(dim | faint, "it is faint"), set[Sample]()
    is_imaged = project.store.require_recipe().has_cells and not features.is_imported
    if is_imaged and len(cells):
        control = queries.fit.model.control
        cells = add_populations(cells)
        if chosen is _EXPRESSING:
            cells["value"] = _find_expressing(cells, control)
        if is_of_lit_cells(chosen) and cell_filter.min_brightness is None:
            # The filter `expressing` drops dark cells, so then none can be counted.
            references = {} if cell_filter.expressing else choose_references(samples, reference)[0]
            of_brightness = chosen.name in ("brightness", BRIGHTNESS)
            cells, mixed, thinned = settle_dark(cells, references, of_brightness)
            dim, faint, remarks = dim - thinned, faint - thinned, remarks | mixed
        cells = cells[_filter_cells(cells, cell_filter, control)].reset_index(drop=True)
    remarks |= describe_unmarked(project.store, samples, chosen.name)
    table = cells.reindex(columns=["field", *_PLACES, "value", "cell"], fill_value=0)
    # A sample whose median cell is dim may still have some cells that express the protein.
    picks_bright = cell_filter.expressing or cell_filter.min_brightness is not None
    blank = dim if chosen.name in _OF_PATTERN and not picks_bright else set()
    table = table.astype({"cell": int})
    compare = partial(test, table, chosen, samples, reference, paired, remarks, blank)
    if is_imaged and len(cells):
        claims = _list_claims(compare()) if cells["field"].nunique() > MOST_FIELDS else None
        matcher = MeasureMatcher(project, cells, chosen, columns, derive, dim | faint, claims)
        comparison = compare(matcher.match)
    elif features.is_imported:
        comparison = compare()
    else:
        comparison = compare(partial(_doubt_fields, project, chosen, _list_claims(compare())))
    if isinstance(chosen, taught.ClassMeasure):
        comparison.table.attrs["notes"] += taught.describe_class_doubts(project.lesson)
    comparison.table.attrs["notes"] += (*project.store.movies.notes, *project.notes)
    of_first_frames = test is compare_samples and bool(cells["position"].any())
    handling = replace(comparison.handling, with_dark=len(thinned), of_first_frames=of_first_frames)
    return replace(comparison, handling=handling)


def is_of_lit_cells(measure: Measure) -> bool:
    """Tell whether a measure means nothing in a dark cell. A taught class may be of just those."""
    is_taught = isinstance(measure, taught.ClassMeasure)
    return is_of_signal(measure.name) and measure is not _EXPRESSING and not is_taught


def _list_claims(comparison: Comparison) -> set[Sample]:
    rows = comparison.table.query("p < 0.05")
    return set(map(Sample, rows["protein"], rows["condition"]))


def _doubt_fields(
    project: ProjectView, measure: Measure, claims: Collection[Sample], *pair: Sample
) -> Match:
    """Whole fields are not matched. Their images are read only for the ``claims``."""
    sides = list(product([project], pair))
    if (doubts := doubt_scales(*sides)) or pair[0] not in claims:
        return Match(doubts=doubts)
    return Match(doubts=doubt_focus(sides, *find_derivation(project, measure)))


def read_values(
    project: ProjectView, measure: Measure, samples: Collection[Sample], every_frame: bool = False
) -> pd.DataFrame:
    """Give the table of some samples' cells, with a measure's ``value`` and its features."""
    sizes = read_pixel_sizes(project.store, project.store.read_records(samples))
    microns = [size.microns for size in sizes.values()] or [1]
    if measure.name == "area" and max(microns) > 1.01 * min(microns):
        raise PlastError("These images' pixels differ in size, so compare area_um2 and not area.")
    columns = list(_list_features(measure, project.store.require_recipe().features))
    cells = read_cell_table(project.store, samples, columns, every_frame)
    if isinstance(measure, taught.ClassMeasure):
        cells["value"] = taught.read_class_measure(project.lesson, cells, measure)
    elif columns:
        cells["value"] = _derive(measure, cells[columns].to_numpy())[:, 0]
    else:
        cells["value"] = _read_plain(cells, measure)
    if measure is _AREA_UM2:
        cells["value"] *= cells["field"].map({n: size.microns**2 for n, size in sizes.items()})
    return cells


def choose_measure(project: ProjectView, name: str) -> Measure:
    """Give the measure that a name means, or say why it cannot be had."""

    def spell(text: str) -> str:
        return text.strip().casefold().replace(" ", "_").replace("-", "_")

    offered = list_measures(project)
    for measure in sorted(offered, key=lambda measure: measure.name != name):
        if spell(measure.name) == spell(name):
            return measure
    for measure in MEASURES:
        if spell(measure.name) == spell(name):
            raise PlastError(f"{measure.name} {_find_obstacle(project, measure.name)}.")
    for measure in offered:
        if spell(measure.name) == taught.PREFIX + spell(name):
            return measure
    names = [measure.name for measure in offered]
    likely = get_close_matches(spell(name), names) or names[:8]
    raise PlastError(
        f"There is no measure {name}; try {', '.join(likely)}, or list them all with {Remedy.LIST}."
    )


def _find_obstacle(project: ProjectView, name: str) -> str:
    """Say why one of `MEASURES` cannot be had, as the end of a sentence; empty if it can."""
    store = project.store
    recipe = store.require_recipe()
    if recipe.features.is_imported:
        return "needs images, and this project was imported from a table; name one of its columns"
    if not recipe.has_cells:
        return (
            "needs outlined cells; run the project with a cell channel, a nucleus or masks, or for "
            "yeast with the segmenter signal"
        )
    if name in _OF_OUTLINES and not recipe.has_true_outlines:
        return "needs the cells' true outlines; run the project with a cell channel or masks"
    if name == "expressing" and outlines_signal(recipe):
        return (
            "needs the dark cells too, which cannot be found in the signal; run the project with a "
            "cell channel, a nucleus or masks"
        )
    if name == "bud_ratio" and not recipe.shows_yeast:
        return f"needs budding yeast; set {Remedy.ORGANISM} if that is what these are"
    if name == "area_um2" and len(read_pixel_sizes(store)) < len(store.read_records()):
        return "needs the size of a pixel, which not every image gives; enter it, or use area"
    if name == "nuclear_ratio" and Role.NUCLEUS not in recipe.roles:
        return "needs a nucleus channel; without one, the measure nucleus counts nuclear cells"
    if name in COMPARTMENTS and not recipe.features.has_patterns:
        return (
            "needs each cell's compartment, which is stored only for budding yeast and the "
            "default features; run the project again with those"
        )
    if name in (*NATURAL, "has_spots") and "spots" not in recipe.features.columns:
        return (
            "was not measured by the release that made this project; run it again with "
            f"{Remedy.RUN}, which keeps your corrections"
        )
    return ""


def _list_features(measure: Measure, features: FeatureColumns) -> Sequence[str]:
    """List the features that a measure is made from."""
    if isinstance(measure, taught.ClassMeasure):
        return features.columns
    if measure.name in features.columns:
        return [measure.name]
    return {"has_spots": ["spots"], **dict.fromkeys(COMPARTMENTS, PROBABILITIES)}.get(
        measure.name, ()
    )


def find_derivation(
    project: ProjectView, measure: Measure
) -> tuple[list[str], Callable[[Matrix], Matrix]]:
    """Give the features that a measure is made from, and the function that makes its column."""
    columns = list(_list_features(measure, project.store.require_recipe().features))
    if isinstance(measure, taught.ClassMeasure):
        return columns, partial(taught.predict_class_measure, project.lesson, measure)
    return columns, partial(_derive, measure)


def _derive(measure: Measure, features: Matrix) -> Matrix:
    """Give a column of the measure, from those of `_list_features`."""
    if measure.name in COMPARTMENTS and features.shape[1] > 1:
        likeliest = features.argmax(axis=1, keepdims=True)
        # After the compartments comes the answer for a cell in which no pattern shows.
        is_read = likeliest < len(COMPARTMENTS)
        return np.where(is_read, likeliest == COMPARTMENTS.index(measure.name), np.nan)
    return np.asarray(features > 0 if measure.kind == "share" else features, float)


def _read_plain(cells: pd.DataFrame, measure: Measure) -> Vector:
    if cells.empty:
        return np.zeros(0)
    if measure.name == "brightness":
        return remove_noise_floor(cells["brightness"].to_numpy(), cells["noise"].to_numpy())
    return np.asarray(cells["area"], float)


def _filter_cells(cells: pd.DataFrame, wanted: CellFilter, control: ControlLimits) -> Mask:
    kept = np.ones(len(cells), bool)
    if wanted.budded is not None:
        kept &= (cells["bud_share"] > 0) == wanted.budded
    if wanted.min_area is not None:
        kept &= cells["area"] >= wanted.min_area
    if wanted.max_area is not None:
        kept &= cells["area"] <= wanted.max_area
    if wanted.min_brightness is not None:
        kept &= cells["signal"] >= wanted.min_brightness
    if wanted.expressing:
        kept &= _find_expressing(cells, control)
    return np.asarray(kept)


def _find_expressing(cells: pd.DataFrame, control: ControlLimits) -> Mask:
    is_lit = (cells["peak"] > CLEAR_PEAK * cells["noise"]) & ~cells["is_dark"]
    if control:
        places = zip(cells["plate"], cells["condition"], strict=True)
        brightness, peak = np.transpose([get_control_limits(control, *at) for at in places])
        is_lit &= (cells["brightness"] > brightness) | (cells["peak"] > peak)
    return np.asarray(is_lit)
