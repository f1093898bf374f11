"""Keeping a classification with its project, and the user's decisions on doubted labels."""

from dataclasses import replace
from typing import TYPE_CHECKING

import pandas as pd

from napari_plast.project.project import Project

if TYPE_CHECKING:
    from napari_plast.analysis.classification import Classification


def save_predictions(project: Project, result: "Classification") -> None:
    """Keep the predictions with the project, for searches and for review."""
    project.storage.predictions.write(result.table.set_index("protein").to_dict("index"))


def list_unreviewed(project: Project) -> pd.DataFrame:
    """List the confident disagreements on which the user has not decided."""
    stored, reviewed = project.storage.predictions.read(), project.storage.reviews.read()
    if not stored:
        return pd.DataFrame(columns=["protein", "label", "predicted", "confidence"])
    from napari_plast.analysis.classification import Classification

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
