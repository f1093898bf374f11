"""From stored features to a model and profiles."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from napari_plast.annotations.catalog import Catalog
from napari_plast.annotations.index import ProteinIndex
from napari_plast.annotations.names import GeneNames
from napari_plast.imaging.cells import MOST_SATURATED, Reason
from napari_plast.model import Sample
from napari_plast.parallel.threads import one_thread
from napari_plast.patterns.calling import decide_call
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.learning import fit_model
from napari_plast.profiles.model import ProfileModel
from napari_plast.profiles.trust import assess_protein
from napari_plast.project.digests import digest
from napari_plast.project.pipeline.cache_keys import Step, digest_steps
from napari_plast.project.recipe import FeatureColumns, Recipe
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.profiles import SampleProfile
from napari_plast.project.store.results import MeasuredField, stack_kept
from napari_plast.project.store.store import NewFit, Store

# Fitting goes over the cells several times. A small screen's are read only once.
_MOST_VALUES_HELD = 10_000_000


def gather_cells(fields: Sequence[MeasuredField], features: FeatureColumns) -> ProteinCells:
    """Give one sample's kept cells, with the features that enter profiles."""
    counts = [len(field.features) for field in fields]
    values = np.concatenate([field.features for field in fields])
    records = [field.record for field in fields]
    return ProteinCells(
        records[0].protein,
        np.compress(features.profile_mask, values, axis=1),
        fields=np.repeat([record.id for record in records], counts),
        replicates=np.repeat([record.replicate for record in records], counts),
        plates=np.repeat([record.plate for record in records], counts),
        condition=records[0].condition,
        probabilities=features.pick_probabilities(values),
        is_saturated=is_saturated(fields),
        **{name: stack_kept(fields, name) for name in ("brightness", "peak", "noise")},
    )


def is_saturated(fields: Sequence[MeasuredField]) -> bool:
    """Tell whether a sample lost too many cells to saturation for any verdict on the rest."""
    lost = sum(
        np.count_nonzero(one.cells["reason"] == Reason.SATURATED) for one in fields if one.cells
    )
    kept = sum(len(one.features) for one in fields)
    return bool(lost and lost >= MOST_SATURATED * (lost + kept))


def read_cells(store: Store, samples: Collection[Sample] | None = None) -> Iterator[ProteinCells]:
    """Give, in turn, each sample that has kept cells."""
    return _gather_samples(store.read_samples(samples), store.require_recipe().features)


def fit_profiles(
    store: Store, records: Sequence[FieldRecord], recipe: Recipe, names: GeneNames, catalog: Catalog
) -> NewFit | None:
    """Fit a model and profile every sample; None if the stored ones rest on the same."""
    settings, features = recipe.settings.profiles, recipe.features
    index = ProteinIndex(sorted({record.protein for record in records}), names)
    if settings.control is not None:
        settings = settings.model_copy(update={"control": index.require(settings.control)})
    labels = catalog.match(index).labels() if settings.method == "svm" else {}
    key = digest(
        [(r.id, r.sample, r.plate, r.replicate, r.result) for r in records],
        digest_steps(recipe.settings, Step.PROFILES),
        features.keys,
        settings.control,
        labels,
        *(left_out := store.results.read_left_out()),
    )
    if key == store.database.read_fact("fit_key"):
        return None

    def stream() -> Iterable[ProteinCells]:
        return _gather_samples(store.results.read_samples(records, features), features)

    counts = store.results.count_kept(records)
    rows = sum(counts.get(record.result, 0) for record in records)
    if not rows or (left_out and next(iter(stream()), None) is None):
        return NewFit(key, None, ())
    read = list(stream()).copy if rows * len(features.columns) <= _MOST_VALUES_HELD else stream
    with one_thread():
        model = fit_model(read, settings, labels, features.anchored)
        return NewFit(key, model, [profile_sample(cells, model) for cells in read()])


def profile_samples(store: Store, records: Sequence[FieldRecord]) -> list[SampleProfile]:
    """Profile the samples of some fields with the stored model, if there is one."""
    model, features = store.profiles.read_model(), store.require_recipe().features
    samples = _gather_samples(store.results.read_samples(records, features), features)
    return [profile_sample(cells, model) for cells in samples] if model else []


def profile_sample(cells: ProteinCells, model: ProfileModel) -> SampleProfile:
    """Give a sample's profile, and the evidence behind it."""
    sample = Sample(cells.protein, cells.condition)
    trust = assess_protein(cells, model)
    if cells.probabilities.size and not cells.is_saturated:
        above_control = not trust.dim if model.control else None
        call, _ = decide_call(cells.probabilities, trust.signal_to_noise, above_control)
        trust = replace(trust, call=call)
    return SampleProfile(sample, trust, model.profile(cells))


def _gather_samples(
    samples: Iterable[Sequence[MeasuredField]], features: FeatureColumns
) -> Iterator[ProteinCells]:
    for fields in samples:
        if any(len(field.features) for field in fields):
            yield gather_cells(fields, features)
