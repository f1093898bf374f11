"""From stored features to the stored model and profiles."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from napari_plast.annotations.index import ProteinIndex
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.learning import fit_model
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.trust import Trust, assess_protein
from napari_plast.project.recipe import FeatureColumns, Recipe
from napari_plast.project.store.profiles import ProfiledProtein
from napari_plast.project.store.results import StoredField
from napari_plast.project.store.stamps import digest
from napari_plast.project.store.store import Storage


def gather_cells(fields: Sequence[StoredField], features: FeatureColumns) -> ProteinCells:
    """Give one protein's kept cells, with the features that enter profiles."""
    counts = [len(field.features) for field in fields]
    values = np.concatenate([field.features for field in fields])
    return ProteinCells(
        fields[0].protein,
        np.compress(features.profile_mask, values, axis=1),
        fields=np.repeat([field.field for field in fields], counts),
        replicates=np.repeat([field.replicate for field in fields], counts),
        plates=np.repeat([field.plate for field in fields], counts),
        **{
            name: np.array([value for field in fields for value in field.list_kept(name)], float)
            for name in ("brightness", "peak", "noise")
        },
    )


def read_cells(
    storage: Storage, features: FeatureColumns, proteins: Collection[str] | None = None
) -> Iterator[ProteinCells]:
    """Give, in turn, each protein that has kept cells."""
    for fields in storage.results.read_measured(features, proteins):
        if any(len(field.features) for field in fields):
            yield gather_cells(fields, features)


def fit_profiles(storage: Storage, recipe: Recipe) -> None:
    """Fit the model and profile every protein, unless nothing they rest on has changed."""
    settings, rows = recipe.settings.profiles, storage.results.read_field_rows()
    index = ProteinIndex(sorted({row[1] for row in rows}), storage.names.read())
    if settings.control is not None:
        settings = settings.model_copy(update={"control": index.require(settings.control)})
    labels = storage.catalog.read().match(index).labels() if settings.method == "svm" else {}
    places = [row[:-1] for row in rows]
    key = digest(places, storage.results.read_keys(), settings.model_dump(mode="json"), labels)
    if key == storage.results.read_fact("fit_key"):
        return
    if next(read_cells(storage, recipe.features), None) is None:
        storage.profiles.clear()
        return
    # Sums must not depend on how many cores the computer has.
    with threadpool_limits(1):
        model = fit_model(lambda: read_cells(storage, recipe.features), settings, labels)
        proteins = list(_profile_proteins(storage, recipe.features, model))
    storage.profiles.replace(key, recipe, model, proteins)


def update_profiles(storage: Storage) -> None:
    """Profile the proteins whose cells have changed, against the model as it stands."""
    key = storage.results.read_fact("fit_key")
    fit = storage.profiles.read()
    # Halfway through a run with other settings, results and model do not belong together.
    if fit is None or not fit.recipe.measures_like(storage.require_recipe()):
        return
    if stale := storage.profiles.find_stale():
        proteins = list(_profile_proteins(storage, fit.recipe.features, fit.model, stale))
        storage.profiles.update(key, proteins)


def _profile_proteins(
    storage: Storage,
    features: FeatureColumns,
    model: ProfileModel,
    proteins: Collection[str] | None = None,
) -> Iterator[ProfiledProtein]:
    for fields in storage.results.read_measured(features, proteins):
        cells = gather_cells(fields, features)
        revision = max(field.revision for field in fields)
        if len(cells):
            trust = assess_protein(cells, model)
            yield ProfiledProtein(cells.protein, revision, trust, model.profile(cells))
        else:
            yield ProfiledProtein(cells.protein, revision, Trust(0, np.nan, np.nan, False), None)
