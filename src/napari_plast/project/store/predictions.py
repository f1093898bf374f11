"""The last classification, which is shown only while its profiles and labels are the project's."""

import json
from typing import Any

import pandas as pd

from napari_plast.project.digests import digest
from napari_plast.project.store.annotations import Annotations
from napari_plast.project.store.database import Database
from napari_plast.project.store.folder import ProjectFolder

COLUMNS = ["protein", "label", "predicted", "confidence", "held_out"]


def describe_predictions(folder: ProjectFolder, model_key: str, rows: list[dict[str, Any]]) -> str:
    """Give the text to store."""
    return json.dumps({"basis": _digest_basis(Annotations(folder.path), model_key), "rows": rows})


def read_predictions(database: Database, annotations: Annotations) -> pd.DataFrame:
    """Give the table of the last classification; no rows if there is none that still holds."""
    stored = json.loads(database.read_fact("predictions") or "{}")
    if stored and stored["basis"] == _digest_basis(annotations, database.read_fact("model_key")):
        return pd.DataFrame(stored["rows"])
    return pd.DataFrame(columns=COLUMNS)


def _digest_basis(annotations: Annotations, model_key: str) -> str:
    # Reviews are answers to the predictions, and leave them standing.
    members = annotations.read_catalog(reviewed=False).members
    return digest(model_key, {name: sorted(listed) for name, listed in members.items()})
