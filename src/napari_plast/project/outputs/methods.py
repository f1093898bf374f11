"""A paragraph for a paper's Methods section, from what was done to a project's images."""

from collections.abc import Iterator
from importlib.metadata import version

import pandas as pd

from napari_plast.analysis.markers import describe_answers
from napari_plast.features.columns import NATURAL
from napari_plast.patterns.calling import describe_calls
from napari_plast.phrases import count, join_words
from napari_plast.project.markers.wording import describe_settling
from napari_plast.project.outputs import measure_methods
from napari_plast.project.outputs.contents import Contents
from napari_plast.project.outputs.image_methods import (
    MeasuredImages,
    describe_cells,
    describe_images,
)
from napari_plast.project.outputs.movie_methods import describe_movies
from napari_plast.project.recipe import Recipe
from napari_plast.project.search.queries import Queries
from napari_plast.project.teaching.measures import describe_teaching
from napari_plast.project.view import ProjectView

_PROFILES = {
    "whitened": "their scaled mean, whitened by the variation within samples",
    "mean": "their scaled mean",
    "svm": "the normal of a linear support vector machine that separates it from reference cells",
}
_SCORES = {
    "calibrated": "by how highly a compartment's members rank among a profile's neighbours",
    "paper": "by the mean dissimilarity to a compartment's members",
}


def write_methods(project: ProjectView, queries: Queries, contents: Contents) -> str:
    """Say how some results were made: by the last run, and not by the settings saved since."""
    store = project.store
    recipe, status = store.require_recipe(), store.read_status()
    if project.condition is not None:
        status = status[status["condition"] == project.condition]
    status = status[status["done"] & (status["error"] == "")]
    used = set(status["field"])
    records = [record for record in store.read_records() if record.id in used]
    changes = [one for one in contents.changes.values() if isinstance(one, pd.DataFrame)]
    tool = f"napari-plast {version('napari-plast')}, which implements PLAST (Loo et al. 2014)"
    samples, images, taught = _count_samples(status), None, describe_teaching(project.lesson)
    if recipe.features.is_imported:
        features = count(len(recipe.features.columns), "feature")
        sentences = [f"A table of {features} for {samples} was analysed with {tool}."]
    else:
        images = MeasuredImages(store, recipe, status, records)
        earlier = "; an earlier release measured the images" if images.are_from_old_release else ""
        sentences = [
            f"{count(len(status), 'field')} of {samples} "
            f"{'was' if len(status) == 1 else 'were'} analysed with {tool}{earlier}.",
            *describe_images(images),
            *(describe_cells(images) if recipe.has_cells else ()),
            *describe_movies(store, records),
            *measure_methods.define_measures(images, contents.measures),
        ]
    if any(one.name.startswith("colocalization") for one in contents.described):
        sentences.append(describe_answers())
    sentences += measure_methods.describe_tests(contents.comparisons, records, images)
    if contents.has_calls:
        sentences += [describe_calls(), *describe_settling(store)]
    if images:
        of_features = [one for one in changes if not one.attrs["by_probabilities"]]
        sentences += _describe_features(recipe, contents, bool(taught or of_features))
    replicates = measure_methods.word_replicates(records)
    sentences += [
        *taught,
        *measure_methods.describe_change_tests(
            changes, queries.reference, recipe.has_cells, replicates
        ),
        *(_describe_profiles(queries, status) if contents.has_profiles else ()),
    ]
    return " ".join(sentences)


def _count_samples(status: pd.DataFrame) -> str:
    conditions = status["condition"].nunique()
    within = f" in {count(conditions, 'condition')}" if conditions > 1 else ""
    return count(status["protein"].nunique(), "protein") + within


def _describe_features(recipe: Recipe, contents: Contents, are_used: bool) -> Iterator[str]:
    """Name the feature sets that anything shown rests on: all of them, if they ``are_used``."""
    features = recipe.features
    denoised = " (after denoising)" if recipe.settings.features.denoise else ""
    kinds = {
        "plast": f"features in PLAST's six families{denoised}",
        "chen": f"features of Chen et al. 2007{denoised}",
        "field": f"features of Chen et al. 2007{denoised}",
        "patterns": "outputs of a convolutional network trained on simulated yeast",
        "dinov2": "outputs of DINOv2-small (Oquab et al. 2024), pooled by brightness",
    }
    names = [measure.name.partition(":")[0] for measure in contents.measures]
    parts, compared = [], []
    for one in features.sets:
        if one.markers or one.columns == NATURAL:
            continue
        compared += (own := [name for name in names if name in one.columns])
        if own or are_used or contents.has_profiles:
            kind = kinds.get(one.name.partition("-")[0], f"features ({one.name})")
            parts.append(f"{len(one.columns)} {kind}")
    if parts:
        among = f", among them {join_words(compared)}" if compared else ""
        yield f"Each {features.rows} was described by {join_words(parts)}{among}."


def _describe_profiles(queries: Queries, status: pd.DataFrame) -> Iterator[str]:
    recipe = queries.fit.recipe
    settings = recipe.settings.profiles
    used = count(sum(recipe.features.in_profile), "feature")
    yield (
        f"Each sample's profile, of {used}, was {_PROFILES[settings.method]}; the dissimilarity "
        "of two profiles is one minus their cosine."
    )
    if settings.correct_plates and status["plate"].nunique() > 1:
        yield "Plate correction was switched on."
    if queries.can_score:
        compartments = count(len(queries.scorer.compartments), "compartment")
        yield (
            f"Profiles were scored against {compartments} "
            f"of a catalog {_SCORES[queries.settings.method]}, and assigned at a "
            f"Bonferroni-adjusted P of at most {queries.settings.threshold:g}."
        )
        if settings.control and queries.fit.model.control:
            yield f"Samples no brighter than the untagged {settings.control} were not assigned."
