"""Classifying a project's proteins."""

from functools import partial

import numpy as np

from napari_plast.analysis.classification import (
    Classification,
    number_classes,
    plan_training,
    tally_votes,
)
from napari_plast.analysis.classifier import Examples, Method, predict_others
from napari_plast.arrays import Indices, Mask
from napari_plast.errors import PlastError, Remedy
from napari_plast.parallel.threads import one_thread
from napari_plast.parallel.workers import Progress, Workers
from napari_plast.phrases import list_some
from napari_plast.profiles.sampling import shuffle_cells
from napari_plast.project.arguments import CatalogSource
from napari_plast.project.pipeline.fit import read_cells
from napari_plast.project.store.profiles import Fit
from napari_plast.project.view import ProjectView

# The training cells of all proteins together are kept to this many numbers, to bound memory.
_MOST_VALUES = 20_000_000
_MOST_ROWS_OF_A_PROTEIN = 50


def classify(
    project: ProjectView,
    labels: CatalogSource | None = None,
    method: Method = "svm",
    repeats: int = 10,
    seed: int = 0,
    workers: Workers | None = None,
    progress: Progress | None = None,
) -> Classification:
    """Predict every protein's class from the single-label proteins of a catalog.

    Parameters
    ----------
    labels
        By default, the project's catalog.
    method
        ``svm`` is Chen's classifier of cells or fields; ``linear`` is PLAST's of profiles.
    repeats
        How many six-fold splits vote.
    """
    queries = project.queries(labels)
    if not queries.catalog.members:
        raise PlastError(f"The project has no catalog to take labels from; give {Remedy.LABELS}.")
    fit, given = queries.fit, queries.matched.labels()
    names, dim = fit.profiles.proteins, set(fit.dim)
    # A label holds in the reference condition; in the others the protein may have moved.
    usual = queries.in_reference
    labelled = {name: given[protein] for protein, name in usual.items() if protein in given}
    trusted = {name: label for name, label in labelled.items() if name not in dim}
    classes, known, notes = number_classes(names, trusted)
    if method == "linear":
        examples = Examples(fit.profiles.vectors, np.arange(len(names)), known)
    else:
        examples = _gather_examples(project, fit, known, seed)
    # Each sample's twin is the same protein in the reference condition, which carries the label.
    twins = [fit.profiles.index(usual.get(s.protein, name)) for name, s in fit.samples.items()]
    plans = plan_training(examples, repeats, seed)
    predictions: list[Indices] = []
    with workers or Workers(None) as team:
        work = partial(_predict_batch, examples, method, seed)
        for batch in team.map(work, plans, len(plans), _give_up, batch=1):
            # No sample gets the vote of a classifier that was trained on its protein.
            predictions += [np.where(votes[twins] < 0, -1, votes) for votes in batch]
            if progress:
                progress("Training classifiers", len(predictions), len(plans))
    table = tally_votes(names, labelled, classes, predictions)
    is_dim = table["protein"].isin(dim)
    table.loc[is_dim, ["predicted", "confidence", "held_out"]] = "", np.nan, False
    if dim:
        notes += (f"Too dim to be classified: {list_some(sorted(dim))}.",)
    if len(fit.conditions) > 1:
        notes += (f"The classifiers are trained on the condition {queries.reference}.",)
    return Classification(fit.split_names(table), (*queries.matched.notes, *notes))


def _gather_examples(project: ProjectView, fit: Fit, classes: Indices, seed: int) -> Examples:
    room = _MOST_VALUES // (len(fit.profiles) * sum(fit.recipe.features.in_profile))
    most = min(max(room, 1), _MOST_ROWS_OF_A_PROTEIN)
    parts = [
        shuffle_cells(cells, seed)[0].fill_gaps()[:most].copy()
        for cells in read_cells(project.store, list(fit.samples.values()))
    ]
    if len(parts) != len(fit.samples):
        raise PlastError("The project has just changed; classify again.")
    return Examples(
        np.vstack(parts), np.repeat(np.arange(len(parts)), list(map(len, parts))), classes
    )


def _predict_batch(
    examples: Examples, method: Method, seed: int, plans: list[Mask]
) -> list[Indices]:
    with one_thread():
        return [predict_others(examples, is_training, method, seed) for is_training in plans]


def _give_up(plan: Mask) -> Indices:
    raise PlastError("Training killed its workers, perhaps for lack of memory; use fewer workers.")
