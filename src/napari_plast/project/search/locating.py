"""Where each sample's protein is, for a project or for images that are in none."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_plast.annotations.index import ProteinIndex
from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.features.patterns import ANSWERED, PatternFeatures
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.discover import find_screen
from napari_plast.model import Field, Role, Sample
from napari_plast.parallel.workers import Progress, Workers
from napari_plast.patterns.calling import Location, call_sample, tabulate_cells
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.patterns.locating import check_diameter, keep_saturated
from napari_plast.patterns.views import CROP, DIAMETER
from napari_plast.profiles.model import ControlLimits
from napari_plast.profiles.trust import find_control_limits, is_dim
from napari_plast.project import cell_table
from napari_plast.project.markers.settling import settle_calls
from napari_plast.project.pipeline.calibrate import CALIBRATING, choose_recipe
from napari_plast.project.pipeline.fit import gather_cells, is_saturated
from napari_plast.project.pipeline.measure import measure_unstored
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.pipeline.screen_summary import describe_reading
from napari_plast.project.pixel_sizes import PixelSize, find_stated_size, read_pixel_sizes
from napari_plast.project.recipe import FeatureColumns
from napari_plast.project.store.results import MeasuredField, drop_cells
from napari_plast.project.store.store import Store
from napari_plast.settings import FeatureSettings, Settings

_READ_PATTERNS = FeatureColumns.describe([PatternFeatures()], FeatureSettings())


@dataclass(frozen=True, eq=False)
class Locations:
    """Where the protein of each of some samples is, by the built-in reference."""

    samples: Mapping[Sample, Location]
    read_signal: Callable[[str], Image]
    notes: tuple[str, ...] = ()
    read_pixel_size: Callable[[str], PixelSize | None] = lambda field: None

    def tabulate(self) -> pd.DataFrame:
        """Give a row per sample; see `Project.locate`."""
        names = ("compartment", "confidence", "call", "reason", "second")
        rows = []
        for sample, location in self.samples.items():
            shares = dict(location.compartments[["compartment", "share"]].to_numpy())
            rows.append(
                sample._asdict()
                | {name: getattr(location, name) for name in names}
                | {"cells": len(location.cells), "signal_to_noise": location.signal_to_noise}
                | {f"share_{name.replace(' ', '_')}": shares[name] for name in COMPARTMENTS}
            )
        return self._finish(pd.DataFrame(rows))

    def tabulate_cells(self) -> pd.DataFrame:
        """Give a row per cell: ``protein``, ``field``, ``cell``, and as in `Location.cells`."""
        cells = {sample: location.cells for sample, location in self.samples.items()}
        table = pd.concat(cells, names=list(Sample._fields)).reset_index(list(Sample._fields))
        return self._finish(table.reset_index(drop=True))

    def cut_examples(self, sample: Sample, count: int) -> list[Image]:
        """Cut out cells from the surest of the sample's compartment down to the median one."""
        from napari_plast.patterns.reading import cut_cells

        chosen = self._choose_examples(sample, count)
        signals = {field: self.read_signal(field) for field in chosen["field"].unique()}
        return [
            cut_cells(signals[cell.field], np.array([[cell.x, cell.y]]), cell.diameter)[0]
            for cell in chosen.itertuples()
        ]

    def measure_examples(self, sample: Sample, count: int) -> list[float | None]:
        """Give the width in µm of each picture of `cut_examples`; None where it is not known."""
        chosen = self._choose_examples(sample, count)
        sizes = map(self.read_pixel_size, chosen["field"])
        return [
            size.microns * diameter * CROP / DIAMETER if size else None
            for size, diameter in zip(sizes, chosen["diameter"], strict=True)
        ]

    def _choose_examples(self, sample: Sample, count: int) -> pd.DataFrame:
        location = self.samples[sample]
        if not location.compartment:
            return location.cells
        ranked = location.cells.sort_values(location.compartment, ascending=False, kind="stable")
        last = min(max(len(ranked) // 2, count), len(ranked)) - 1
        return ranked.iloc[np.unique(np.linspace(0, last, count).round().astype(int))]

    def _finish(self, table: pd.DataFrame) -> pd.DataFrame:
        if not any(sample.condition for sample in self.samples):
            table = table.drop(columns="condition")
        table.attrs["notes"] = self.notes
        return table


def locate_project(
    store: Store, samples: Sequence[Sample], workers: Workers, progress: Progress
) -> Locations:
    """Locate a project's samples: in its stored cells, or if it has none in its images."""
    recipe = store.require_recipe()
    if recipe.features.is_imported:
        raise PlastError(
            f"{store.folder.path} was imported from a table, and naming a compartment needs "
            "images; locate their folder, or give the project a catalog and map it."
        )
    notes = list(store.movies.notes)
    model, features = store.profiles.read_model(), _READ_PATTERNS
    limits = model.control if model else {}
    measured: Iterable[Sequence[MeasuredField]]
    if not recipe.shows_yeast:
        measured = ()
    elif not recipe.has_cells:
        measured, limits = _find_cells_afresh(store, samples, workers, progress, notes)
    elif recipe.features.has_patterns:
        measured, features = store.read_samples(samples), recipe.features
    else:
        measured = _read_stored_outlines(store, samples, progress)
    found = _call_samples(samples, measured, features, limits, not recipe.shows_yeast)
    found, settled = settle_calls(store, found)
    return Locations(
        found,
        lambda field: store.read_images(field).signal,
        (*notes, *settled),
        lambda field: read_pixel_sizes(store, [store.read_record(field)]).get(field),
    )


def locate_images(
    source: Path, settings: Settings, workers: Workers, progress: Progress
) -> Locations:
    """Locate the samples of an image, a folder or a manifest, in the cells that a run finds."""
    screen = find_screen(source, settings.input, settings.read)
    fields = {field.id: field for field in screen.fields}
    notes, control = describe_reading(screen), settings.profiles.control
    if control is not None:
        control = ProteinIndex(sorted({field.protein for field in screen.fields})).require(control)
    measured, is_yeast = _measure_patterns(screen.fields, settings, workers, progress, notes)
    samples = sorted({field.sample for field in screen.fields})
    by_sample = _group_by_sample(measured)
    limits = _find_limits(by_sample, control, notes)
    return Locations(
        _call_samples(samples, by_sample, _READ_PATTERNS, limits, not is_yeast),
        lambda field: read_field(fields[field], settings.read).signal,
        tuple(notes),
        {one.record.id: find_stated_size(one.acquisition) for one in measured}.get,
    )


def _measure_patterns(
    fields: Sequence[Field],
    settings: Settings,
    workers: Workers,
    progress: Progress,
    notes: list[str],
) -> tuple[list[MeasuredField], bool]:
    """Give the fields' cells, and whether they are budding yeast, adding to ``notes``."""
    check_diameter(settings.segmentation.diameter)
    fields = [field.without([Role.MARKER]) for field in fields]
    settings = settings.with_changes("features", set="patterns")
    # What is faint or alone gets no call anyway, and a true cell among it still allows a guess.
    settings = settings.with_changes("quality", drop_blank=False)
    if all(len(field.channels) == 1 for field in fields):
        # With only a signal, the finder judges each field for itself whether it shows yeast.
        settings = settings.with_organism("budding-yeast")
    progress(CALIBRATING, 0, 0)
    recipe = choose_recipe({0: (settings, fields)}, defaultdict(tuple), workers)
    notes += recipe.folders[0].calibration.notes
    if not recipe.shows_yeast:
        return [], False
    recipe = recipe.model_copy(update={"features": _READ_PATTERNS})
    measured, failures = measure_unstored(fields, recipe, workers, progress)
    if not measured:
        raise PlastError(failures[0])
    notes += failures
    return _look_again(measured, fields, settings, workers, progress, notes), True


def _look_again(
    measured: list[MeasuredField],
    fields: Sequence[Field],
    settings: Settings,
    workers: Workers,
    progress: Progress,
    notes: list[str],
) -> list[MeasuredField]:
    """Give a second chance to the samples in which no cell was kept.

    Their cells are sought in the signal alone, and saturated ones are kept.
    """
    by_id = {field.id: field for field in fields}
    lost = [
        by_id[one.record.id]
        for sample in _group_by_sample(measured)
        if not any(len(one.features) for one in sample)
        for one in sample
        if len(by_id[one.record.id].channels) > 1 or is_saturated(sample)
    ]
    if not lost:
        return measured
    alone = [field.without([Role.CELL, Role.NUCLEUS, Role.MASK]) for field in lost]
    settings = keep_saturated(settings).with_changes("segmentation", segmenter="auto")
    chosen = {0: (settings.with_organism("budding-yeast"), alone)}
    recipe = choose_recipe(chosen, defaultdict(tuple), workers)
    recipe = recipe.model_copy(update={"features": _READ_PATTERNS})
    found = {one.record.id: one for one in measure_unstored(alone, recipe, workers, progress)[0]}
    for name in sorted({one.record.sample.name for one in found.values() if len(one.features)}):
        notes.append(f"{name} has no cell fit to be measured, so its signal alone was read.")
    # A saturated field keeps its first result too, so that `is_saturated` still refuses a call.
    stay = [one for one in measured if one.record.id not in found or is_saturated([one])]
    return [*stay, *found.values()]


def _find_cells_afresh(
    store: Store, samples: Sequence[Sample], workers: Workers, progress: Progress, notes: list[str]
) -> tuple[list[list[MeasuredField]], ControlLimits]:
    """Where fields were measured whole, read the samples' images again, and the control's."""
    recipe, listed = store.require_recipe(), store.list_samples()
    if (control := recipe.settings.profiles.control) is not None:
        names = store.annotations.names.read()
        control = ProteinIndex(sorted({s.protein for s in listed}), names).require(control)
    records = store.read_records({*samples, *(s for s in listed if s.protein == control)})
    measured = []
    for number, folder in recipe.folders.items():
        if fields := [store.read_field(one.id) for one in records if one.folder == number]:
            measured += _measure_patterns(fields, folder.settings, workers, progress, notes)[0]
    by_sample = _group_by_sample(measured)
    return by_sample, _find_limits(by_sample, control, notes)


def _read_stored_outlines(
    store: Store, samples: Sequence[Sample], progress: Progress
) -> Iterator[list[MeasuredField]]:
    """Read the patterns of a project that stored none, in its outlines with their corrections."""

    def read(field: MeasuredField) -> MeasuredField:
        view = view_field(store, field.record.id)
        (values,) = PatternFeatures().measure([(view.prepared, view.cells)])
        again = replace(field, cells=vars(view.cells.table) if view.cells else {}, features=values)
        # The stored reasons include those of the taught classes that are left out.
        stored = zip(field.cells["cell"].tolist(), field.cells["reason"].tolist(), strict=True)
        return drop_cells(again, {cell: reason for cell, reason in stored if reason})

    for done, fields in enumerate(store.read_samples(samples), 1):
        yield list(map(read, fields))
        progress("Reading patterns", done, len(samples))


def _group_by_sample(fields: Iterable[MeasuredField]) -> list[list[MeasuredField]]:
    groups = defaultdict(list)
    for field in fields:
        groups[field.record.sample].append(field)
    return list(groups.values())


def _find_limits(
    samples: Iterable[Sequence[MeasuredField]], control: str | None, notes: list[str]
) -> ControlLimits:
    """Give how bright the untagged control is, adding a note if none of its cells shows."""
    untagged = (fields for fields in samples if fields[0].record.protein == control)
    limits = find_control_limits(*(gather_cells(fields, _READ_PATTERNS) for fields in untagged))
    if control is not None and not limits:
        notes.append(f"No cell of the control {control} shows, so nothing is compared with it.")
    return limits


def _call_samples(
    samples: Sequence[Sample],
    measured: Iterable[Sequence[MeasuredField]],
    features: FeatureColumns,
    limits: ControlLimits,
    is_foreign: bool,
) -> dict[Sample, Location]:
    found = {}
    for fields in measured:
        cells, above_control = _tabulate_patterns(fields, features), None
        if limits and len(cells):
            above_control = not is_dim(gather_cells(fields, features), limits)
        foreign = 2 * sum(field.acquisition.is_foreign for field in fields) > len(fields)
        found[fields[0].record.sample] = call_sample(
            cells, above_control, foreign, is_saturated(fields)
        )
    nothing = call_sample(_tabulate_patterns([], features), foreign=is_foreign)
    return {sample: found.get(sample, nothing) for sample in samples}


def _tabulate_patterns(fields: Sequence[MeasuredField], features: FeatureColumns) -> pd.DataFrame:
    """Give the kept cells with the columns of `Location.cells`, after their ``field``."""
    stored = [name for name in ANSWERED if name in features.columns]
    cells = cell_table.tabulate_cells(fields, features, stored if fields else ())
    about = dict(cells.items()) | {"diameter": cell_table.find_diameters(fields)}
    table = tabulate_cells(about, cells.reindex(columns=ANSWERED).to_numpy(np.float32))
    table.insert(0, "field", cells["field"])
    return table
