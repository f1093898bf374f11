"""Comparing a measure of a project's cells between its samples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from napari_plast.analysis.comparison import Comparison, Measure, compare_samples
from napari_plast.arrays import Mask, Vector
from napari_plast.errors import PlastError, Remedy
from napari_plast.features import natural_set
from napari_plast.features.patterns import PROBABILITIES
from napari_plast.model import Role
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.profiles.model import ControlLimits
from napari_plast.profiles.trust import get_control_limits
from napari_plast.project.cell_table import read_cell_table
from napari_plast.project.conditions.dropped_cells import describe_uneven_losses
from napari_plast.project.pixel_sizes import read_pixel_sizes
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.view import ProjectView

_PLACES = ("protein", "condition", "plate", "well", "replicate")
# In SDs of the background; noise alone peaks at about 1.
_EXPRESSING_PEAK = 3.0

# In a sample with no signal, these describe its autofluorescence or the noise.
_OF_PATTERN = ("nuclear_ratio", "periphery_ratio", "bud_ratio", *COMPARTMENTS)
_OF_OUTLINES = ("periphery_ratio", "bud_ratio", "area", "area_um2")
_AREA_UM2 = Measure("area_um2", "cell area (µm²)", "amount")
MEASURES = (
    Measure("nuclear_ratio", "nuclear / cytoplasmic signal", "amount"),
    Measure("periphery_ratio", "peripheral / interior signal", "amount"),
    Measure("bud_ratio", "bud / mother signal", "amount"),
    Measure("spots", "spots per cell", "count"),
    Measure("has_spots", "share of cells with a spot", "share"),
    Measure("spot_share", "share of the signal in spots", "count"),
    Measure("brightness", "mean signal above background (counts)", "amount"),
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
        Only cells whose signal stands out from the background, and from the untagged control.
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
    features = project.store.require_recipe().features
    taken = () if features.is_imported else natural_set.COLUMNS
    return plain + [Measure(name, name) for name in features.columns if name not in taken]


def compare_measure(
    project: ProjectView,
    measure: str,
    reference: str | None = None,
    proteins: Collection[str] = (),
    paired: bool | None = None,
    **filters: Any,
) -> Comparison:
    """Compare a measure between samples; see `Project.comparison`."""
    chosen, cell_filter = _choose_measure(project, measure), CellFilter(**filters)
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

    sizes = read_pixel_sizes(project.store, project.store.read_records(samples))
    microns = [size.microns for size in sizes.values()] or [1]
    if chosen.name == "area" and max(microns) > 1.01 * min(microns):
        raise PlastError("These images' pixels differ in size, so compare area_um2 and not area.")
    cells = read_cell_table(project.store, samples, _list_features(chosen, features))
    cells["value"] = _read_measure(cells, chosen)
    if chosen is _AREA_UM2:
        cells["value"] *= cells["field"].map({n: size.microns**2 for n, size in sizes.items()})
    cells = cells[_filter_cells(cells, cell_filter, queries.fit.model.control)]
    table = cells.reindex(columns=["field", *_PLACES, "value", "cell"], fill_value=0)
    dim, faint = (
        {queries.fit.samples[name] for name in names} for names in (queries.fit.dim, queries.faint)
    )
    # A sample whose median cell is dim may still have some cells that express the protein.
    picks_bright = cell_filter.expressing or cell_filter.min_brightness is not None
    blank = dim if chosen.name in _OF_PATTERN and not picks_bright else set()
    comparison = compare_samples(
        table.astype({"cell": int}), chosen, samples, reference, paired, dim | faint, blank
    )
    comparison.table.attrs["notes"] += _describe_doubts(
        project, {record.id for record in project.store.read_records(samples)}
    )
    return comparison


def _describe_doubts(project: ProjectView, fields: Collection[str]) -> tuple[str, ...]:
    recipe, status = project.store.require_recipe(), project.store.read_status()
    notes = describe_uneven_losses(status[status["field"].isin(fields)])
    if recipe.has_cells and not recipe.features.is_imported and not recipe.has_true_outlines:
        notes.append(
            "No channel shows the edges of these cells, so their outlines are a guess, and a cell "
            "may hold some background."
        )
    return *notes, *project.notes


def _choose_measure(project: ProjectView, name: str) -> Measure:
    def spell(text: str) -> str:
        return text.strip().casefold().replace(" ", "_").replace("-", "_")

    offered = list_measures(project)
    for measure in sorted(offered, key=lambda measure: measure.name != name):
        if spell(measure.name) == spell(name):
            return measure
    for measure in MEASURES:
        if spell(measure.name) == spell(name):
            raise PlastError(f"{measure.name} {_find_obstacle(project, measure.name)}.")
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
    if name in (*natural_set.COLUMNS, "has_spots") and "spots" not in recipe.features.columns:
        return (
            "was not measured by the release that made this project; run it again with "
            f"{Remedy.RUN}, which keeps your corrections"
        )
    return ""


def _list_features(measure: Measure, features: FeatureColumns) -> Sequence[str]:
    """List the features that a measure is made from."""
    if measure.name in features.columns:
        return [measure.name]
    return {"has_spots": ["spots"], **dict.fromkeys(COMPARTMENTS, PROBABILITIES)}.get(
        measure.name, ()
    )


def _read_measure(cells: pd.DataFrame, measure: Measure) -> Vector:
    if cells.empty:
        return np.zeros(0)
    if measure.name == "brightness" and "noise" in cells:
        return _read_brightness(cells)
    if measure.name in cells:
        return np.asarray(cells[measure.name], float)
    if measure.name in COMPARTMENTS:
        likeliest = cells[list(PROBABILITIES)].to_numpy().argmax(axis=1)
        # After the compartments comes the answer for a cell in which no pattern shows.
        is_read = likeliest < len(COMPARTMENTS)
        return np.where(is_read, likeliest == COMPARTMENTS.index(measure.name), np.nan)
    return np.asarray(cells["spots"] > 0 if measure.name == "has_spots" else cells["area"], float)


def _filter_cells(cells: pd.DataFrame, wanted: CellFilter, control: ControlLimits) -> Mask:
    kept = np.ones(len(cells), bool)
    if cells.empty:
        return kept
    if wanted.budded is not None:
        kept &= (cells["bud_share"] > 0) == wanted.budded
    if wanted.min_area is not None:
        kept &= cells["area"] >= wanted.min_area
    if wanted.max_area is not None:
        kept &= cells["area"] <= wanted.max_area
    if wanted.min_brightness is not None:
        kept &= _read_brightness(cells) >= wanted.min_brightness
    if wanted.expressing:
        kept &= cells["peak"] > _EXPRESSING_PEAK * cells["noise"]
        if control:
            places = zip(cells["plate"], cells["condition"], strict=True)
            brightness, peak = np.transpose([get_control_limits(control, *at) for at in places])
            kept &= (cells["brightness"] > brightness) | (cells["peak"] > peak)
    return np.asarray(kept)


def _read_brightness(cells: pd.DataFrame) -> Vector:
    return natural_set.remove_noise_floor(cells["brightness"].to_numpy(), cells["noise"].to_numpy())
