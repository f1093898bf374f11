"""A paragraph for a paper's Methods section, from the settings that made a project's results."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from statistics import median

import pandas as pd

from napari_plast.imaging.acquisition import FieldAcquisition
from napari_plast.imaging.segmentation.registry import choose_segmenter
from napari_plast.model import Role
from napari_plast.patterns.calling import SURE
from napari_plast.phrases import count, join_words
from napari_plast.project.markers.wording import describe_methods
from napari_plast.project.outputs.movie_methods import describe_movies
from napari_plast.project.outputs.summary import describe_diameters
from napari_plast.project.recipe import Recipe
from napari_plast.project.search.queries import Queries
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.teaching.measures import describe_teaching
from napari_plast.project.view import ProjectView
from napari_plast.settings import ReadSettings

_PLANES = {
    "focus": "the plane in which each cell was in focus",
    "max": "the maximum projection",
    "mean": "the mean projection",
}
_SEGMENTERS = {
    "network": "on the cell channel by the built-in convolutional network",
    "rods": "on the cell channel by the built-in convolutional network for fission yeast",
    "watershed": "by a watershed of the cell channel, seeded by the nuclei",
    "graphical": "by a graphical model of the cell channel, seeded by the nuclei",
    "stain": "by thresholding the whole-cell stain",
    "nuclei": "as the areas around their nuclei",
    "animal": "outwards from nuclei that the built-in convolutional network found",
    "signal": "on the signal by the built-in convolutional network",
}
_PROFILES = {
    "whitened": "their scaled mean, whitened by the variation within samples",
    "mean": "their scaled mean",
    "svm": "the normal of a linear support vector machine that separates it from reference cells",
}
_SCORES = {
    "calibrated": "by how highly a compartment's members rank among a profile's neighbours",
    "paper": "by the mean dissimilarity to a compartment's members",
}


def write_methods(project: ProjectView, queries: Queries) -> str:
    """Say what was done. It rests on the last run's settings, not on those saved for the next."""
    recipe, status = project.store.require_recipe(), project.store.read_status()
    if project.condition is not None:
        status = status[status["condition"] == project.condition]
    status = status[status["done"] & (status["error"] == "")]
    tool = f"napari-plast {version('napari-plast')}, which implements PLAST (Loo et al. 2014)"
    samples = _count_samples(status)
    if recipe.features.is_imported:
        features = count(len(recipe.features.columns), "feature")
        sentences = [f"A table of {features} for {samples} was analysed with {tool}."]
    else:
        used = set(status["field"])
        records = [record for record in project.store.read_records() if record.id in used]
        taken = list(project.store.results.read_acquisitions(records).values())
        sentences = [
            f"{count(len(status), 'field')} of {samples} "
            f"{'was' if len(status) == 1 else 'were'} analysed with {tool}.",
            *_describe_images(recipe, taken),
            *(_describe_cells(records, recipe, status, taken) if recipe.has_cells else ()),
            *describe_movies(project.store, records),
            _describe_features(recipe),
            *describe_methods(recipe),
        ]
    return " ".join(
        [*sentences, *_describe_profiles(queries, status), *describe_teaching(project.lesson)]
    )


def _count_samples(status: pd.DataFrame) -> str:
    conditions = status["condition"].nunique()
    within = f" in {count(conditions, 'condition')}" if conditions > 1 else ""
    return count(status["protein"].nunique(), "protein") + within


def _describe_images(recipe: Recipe, taken: Sequence[FieldAcquisition]) -> Iterator[str]:
    settings = recipe.settings
    reads = dict.fromkeys(_describe_read(one.settings.read) for one in recipe.folders.values())
    yield f"Of any Z-stack, {' or '.join(reads)} was used."
    radius = settings.background.ball_radius * median(one.diameter for one in taken)
    yield "Hot pixels took their neighbours' level, and fill at the borders was left out."
    beneath = ", and continued under the cells from outside them" if recipe.has_cells else ""
    yield f"Background was found with a rolling ball (radius {radius:.0f} pixels){beneath}."
    if recipe.has_cells and {Role.CELL, Role.NUCLEUS} & set(recipe.roles):
        if settings.alignment.method == "paper":
            yield "The other channels were aligned to the signal field by field."
        elif settings.alignment.method == "pooled" and any(one.shifts for one in taken):
            yield "The other channels were aligned to the signal by shifts pooled over many cells."


def _describe_read(read: ReadSettings) -> str:
    moment = f" at time point {read.time}" if read.time else ""
    return _PLANES.get(str(read.z), f"plane {read.z}") + moment


def _describe_cells(
    records: Sequence[FieldRecord],
    recipe: Recipe,
    status: pd.DataFrame,
    taken: Sequence[FieldAcquisition],
) -> Iterator[str]:
    masked = sum(Role.MASK in json.loads(record.files) for record in records)
    diameter = f"typical diameter {describe_diameters(recipe, taken)} pixels"
    if masked == len(records):
        yield f"Cell outlines were taken from existing masks ({diameter})."
    else:
        name = _name_segmenter(recipe)
        how = _SEGMENTERS.get(name, f"by the segmenter {name}")
        others = f"; in {count(masked, 'field')} existing masks were used" if masked else ""
        yield f"Cells were outlined {how} ({diameter}){others}."
    if corrected := int(status["corrected"].sum()):
        yield f"Outlines or spots were corrected or checked by hand in {count(corrected, 'field')}."
    dropped: Counter[str] = sum(map(Counter, status["dropped"]), Counter())
    kept = count(int(status["cells"].sum()), "cell")
    reasons = ", ".join(f"{reason}: {number:,}" for reason, number in dropped.most_common())
    lost = f"{dropped.total():,} ({reasons})" if dropped else "none"
    yield f"Quality control kept {kept} and excluded {lost}."


def _name_segmenter(recipe: Recipe) -> str:
    """A plug-in that did the work need not be installed where the project is read."""
    name, roles = recipe.settings.segmentation.segmenter, recipe.roles
    if name not in ("auto", *_SEGMENTERS):
        return name
    if recipe.seeks_in_signal:
        return "signal"
    organism = recipe.organism
    return choose_segmenter(name, Role.CELL in roles, Role.NUCLEUS in roles, organism).name


def _describe_features(recipe: Recipe) -> str:
    features, settings = recipe.features, recipe.settings.features
    denoised = " (after denoising)" if settings.denoise else ""
    kinds = {
        "plast": f"features in PLAST's six families{denoised}",
        "chen": f"features of Chen et al. 2007{denoised}",
        "field": f"features of Chen et al. 2007{denoised}",
        "patterns": "outputs of a convolutional network trained on simulated yeast",
        "dinov2": "outputs of DINOv2-small (Oquab et al. 2024), pooled by brightness",
        "natural": "ratios and counts of spots",
    }
    parts = [
        f"{len(one.columns)} {kinds.get(one.name.partition('-')[0], f'features ({one.name})')}"
        for one in features.sets
        if not one.markers
    ]
    return f"Each {features.rows} was described by {join_words(parts)}."


def _describe_profiles(queries: Queries, status: pd.DataFrame) -> Iterator[str]:
    recipe = queries.fit.recipe
    settings = recipe.settings.profiles
    used = count(sum(recipe.features.in_profile), "feature")
    yield (
        f"Each sample's profile, of {used}, was {_PROFILES[settings.method]}; the dissimilarity "
        "of two profiles is one minus their cosine."
    )
    if recipe.shows_yeast and (recipe.features.has_patterns or not recipe.has_cells):
        network = (
            "the network's probabilities over a sample's cells"
            if recipe.features.has_patterns
            else "the probabilities, by a network trained on simulated yeast, of a sample's cells"
        )
        yield f"Compartments were called from {network}, at a confidence of at least {SURE:g}."
    if settings.correct_plates and status["plate"].nunique() > 1:
        yield "Plate correction was switched on."
    if settings.control and queries.fit.model.control:
        yield f"Samples no brighter than the untagged strain {settings.control} were not assigned."
    if queries.can_score:
        compartments = count(len(queries.scorer.compartments), "compartment")
        yield (
            f"Profiles were scored against {compartments} "
            f"of a catalog {_SCORES[queries.settings.method]}, and assigned at a "
            f"Bonferroni-adjusted P of at most {queries.settings.threshold:g}."
        )
