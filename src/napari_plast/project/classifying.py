"""Classifying a project's proteins."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from napari_plast.analysis.classification import (
    Classification,
    number_classes,
    plan_training,
    tally_votes,
)
from napari_plast.analysis.classifier import Examples, Indices, Method, predict_others
from napari_plast.arrays import Mask
from napari_plast.errors import PlastError
from napari_plast.profiles.sampling import shuffle_cells
from napari_plast.project.pipeline.fit import read_cells
from napari_plast.project.pipeline.run import Progress
from napari_plast.project.pipeline.workers import Workers
from napari_plast.project.project import CatalogSource, Project

REPEATS = 10
_MOST_VALUES = 20_000_000
_MOST_ROWS_OF_A_PROTEIN = 50


def classify(
    project: Project,
    labels: CatalogSource | None = None,
    method: Method = "svm",
    repeats: int = REPEATS,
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
    queries = project.ask(labels)
    if not queries.catalog.members:
        raise PlastError("The project has no catalog to take labels from; give --labels.")
    given, proteins = queries.matched.labels(), queries.fit.profiles.proteins
    dim = set(queries.fit.dim)
    trusted = {protein: label for protein, label in given.items() if protein not in dim}
    classes, known, notes = number_classes(proteins, trusted)
    if method == "linear":
        examples = Examples(queries.fit.profiles.vectors, np.arange(len(proteins)), known)
    else:
        examples = _gather_examples(project, known, seed)
    plans = plan_training(examples, repeats, seed)
    predictions: list[Indices] = []
    with workers or Workers(None) as team:
        work = partial(_predict_batch, examples, method, seed)
        for batch in team.map(work, plans, len(plans), _give_up, batch=1):
            predictions += batch
            if progress:
                progress("Training classifiers", len(predictions), len(plans))
    table = tally_votes(proteins, given, classes, predictions)
    table["held_out"] &= ~table["protein"].isin(dim)
    return Classification(table, (*queries.matched.notes, *notes))


def _gather_examples(project: Project, classes: Indices, seed: int) -> Examples:
    fit = project.storage.require_fit()
    room = _MOST_VALUES // (len(fit.profiles) * sum(fit.recipe.features.in_profile))
    most = min(max(room, 1), _MOST_ROWS_OF_A_PROTEIN)
    rows = {
        cells.protein: shuffle_cells(cells, seed)[0].fill_gaps()[:most].copy()
        for cells in read_cells(project.storage, fit.recipe.features)
    }
    if not rows.keys() >= set(fit.profiles.proteins):
        raise PlastError("The project's last run has not finished; run it to its end first.")
    parts = [rows.pop(protein) for protein in fit.profiles.proteins]
    return Examples(
        np.vstack(parts), np.repeat(np.arange(len(parts)), list(map(len, parts))), classes
    )


def _predict_batch(
    examples: Examples, method: Method, seed: int, plans: list[Mask]
) -> list[Indices]:
    with threadpool_limits(1):
        return [predict_others(examples, is_training, method, seed) for is_training in plans]


def _give_up(plan: Mask) -> Indices:
    raise PlastError(
        "Training killed its workers, perhaps for lack of memory; use fewer --workers."
    )
