"""Classifying a project's proteins, and reviewing the labels that the classifier doubts."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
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
from napari_plast.project.fitting import read_cells
from napari_plast.project.project import CatalogSource, Project
from napari_plast.project.run import Progress
from napari_plast.project.workers import Workers

REPEATS = 5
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


def save_predictions(project: Project, result: Classification) -> None:
    """Keep the predictions with the project, for searches and for review."""
    project.storage.predictions.write(result.table.set_index("protein").to_dict("index"))


def list_unreviewed(project: Project) -> pd.DataFrame:
    """List the confident disagreements on which the user has not decided."""
    stored, reviewed = project.storage.predictions.read(), project.storage.reviews.read()
    if not stored:
        return pd.DataFrame(columns=["protein", "label", "predicted", "confidence"])
    table = pd.DataFrame.from_dict(stored, "index").rename_axis("protein").reset_index()
    doubts = Classification(table).disagreements()
    return doubts[~doubts["protein"].isin(list(reviewed))].reset_index(drop=True)


def review_label(project: Project, protein: str, accept: bool) -> None:
    """Keep a protein's label, or move it in the project's catalog to the predicted class."""
    storage = project.storage
    call = storage.predictions.read()[protein]
    if accept:
        queries = project.ask()
        listed = frozenset().union(*queries.catalog.members.values())
        found = queries.index.match(listed, queries.catalog.names).proteins
        aliases = {name for name, proteins in found.items() if protein in proteins}
        members = {name: names - aliases for name, names in queries.catalog.members.items()}
        members[call["predicted"]] = members.get(call["predicted"], frozenset()) | {protein}
        storage.catalog.write(replace(queries.catalog, members=members))
    decision = {"was": call["label"], "is": call["predicted" if accept else "label"]}
    storage.reviews.write(storage.reviews.read() | {protein: decision})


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
    return Examples(np.vstack(parts), np.repeat(np.arange(len(parts)), list(map(len, parts))), classes)


def _predict_batch(examples: Examples, method: Method, seed: int, plans: list[Mask]) -> list[Indices]:
    with threadpool_limits(1):
        return [predict_others(examples, is_training, method, seed) for is_training in plans]


def _give_up(plan: Mask) -> Indices:
    raise PlastError("Training killed its workers, perhaps for lack of memory; use fewer --workers.")
