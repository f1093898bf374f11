"""Keeping a classification with its project, and the user's decisions on doubted labels."""

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.project.search.queries import name_samples
from napari_plast.project.store.predictions import describe_predictions, read_predictions
from napari_plast.project.store.store import Store


def save_predictions(store: Store, table: pd.DataFrame) -> None:
    """Keep the table of a classification, for searches and for review."""
    store.require_writable()
    model_key = store.database.read_fact("model_key")
    text = describe_predictions(store.folder, model_key, table.to_dict("records"))
    store.database.write_facts(predictions=text)


def add_predictions(store: Store, ranking: pd.DataFrame) -> pd.DataFrame:
    """Add each sample's ``predicted`` class and ``confidence``, if the project is classified."""
    stored = read_predictions(store.database, store.annotations)
    if stored.empty:
        return ranking
    calls = stored.set_axis(name_samples(stored)).reindex(name_samples(ranking))
    predicted, confidence = calls["predicted"].fillna(""), calls["confidence"]
    return ranking.assign(predicted=predicted.to_numpy(), confidence=confidence.to_numpy())


def list_unreviewed(store: Store) -> pd.DataFrame:
    """List the confident disagreements on which the user has not decided."""
    stored = read_predictions(store.database, store.annotations)
    if stored.empty:
        return stored.drop(columns="held_out")
    from napari_plast.analysis.classification import Classification

    doubts = Classification(stored).disagreements()
    reviewed = list(store.annotations.reviews.read())
    return doubts[~doubts["protein"].isin(reviewed)].reset_index(drop=True)


def review_label(store: Store, protein: str, accept: bool) -> None:
    """Keep a protein's label, or move it in the project's catalog to the predicted class."""
    doubts = list_unreviewed(store).set_index("protein")
    if protein not in doubts.index:
        raise PlastError(f"The label of {protein} is not waiting for review.")
    call = doubts.loc[protein]
    decision = {"was": call["label"], "is": call["predicted" if accept else "label"]}
    store.annotations.reviews.update(lambda reviews: reviews | {protein: decision})
