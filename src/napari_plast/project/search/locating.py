"""Where each sample's protein is, for a project or for images that are in none."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median_low

import numpy as np
import pandas as pd

from napari_plast.annotations.index import ProteinIndex
from napari_plast.arrays import Image
from napari_plast.errors import PlastError
from napari_plast.features.patterns import PatternFeatures
from napari_plast.io.images.read import read_field
from napari_plast.io.screen.discover import find_screen
from napari_plast.model import Field, Role, Sample
from napari_plast.parallel.threads import one_thread
from napari_plast.parallel.workers import Progress, Workers
from napari_plast.patterns.calling import CELL_COLUMNS, Location, call_sample, tabulate_cells
from napari_plast.patterns.compartments import COMPARTMENTS
from napari_plast.patterns.finding import find_size
from napari_plast.patterns.locating import FieldCells, check_diameter, read_only_field, read_signal
from napari_plast.patterns.reading import cut_cells
from napari_plast.profiles.cells import ProteinCells
from napari_plast.profiles.model import ControlLimits
from napari_plast.profiles.trust import find_control_limits, is_dim
from napari_plast.project.outputs.cell_sizes import find_diameters
from napari_plast.project.outputs.summary import describe_reading
from napari_plast.project.pipeline.calibrate import choose_recipe
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.pipeline.tasks import Job, process_fields, read_readable
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.results import MeasuredField, stack_kept
from napari_plast.project.store.store import Store
from napari_plast.settings import Settings

_STAGE = "Reading patterns"
# A sample's cell size comes from a few whole fields, or from many small crops.
_PIXELS_FOR_SIZE = 600_000
_FIELDS_FOR_SIZE = 24
_FEWEST_PEERS, _MOST_PEERS = 3, 9

_Sizes = Mapping[tuple[int, ...], float]


@dataclass(frozen=True, eq=False)
class Locations:
    """Where the protein of each of some samples is, by the built-in reference."""

    samples: Mapping[Sample, Location]
    read_signal: Callable[[str], Image]
    notes: tuple[str, ...] = ()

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
        location = self.samples[sample]
        if not location.compartment:
            return []
        ranked = location.cells.sort_values(location.compartment, ascending=False, kind="stable")
        last = min(max(len(ranked) // 2, count), len(ranked)) - 1
        chosen = ranked.iloc[np.unique(np.linspace(0, last, count).round().astype(int))]
        signals = {field: self.read_signal(field) for field in chosen["field"].unique()}
        return [
            cut_cells(signals[cell.field], np.array([[cell.x, cell.y]]), cell.diameter)[0]
            for cell in chosen.itertuples()
        ]

    def _finish(self, table: pd.DataFrame) -> pd.DataFrame:
        if not any(sample.condition for sample in self.samples):
            table = table.drop(columns="condition")
        table.attrs["notes"] = self.notes
        return table


@dataclass(frozen=True, eq=False)
class _Reading:
    """A sample's cells, whether most of its fields show no yeast, and what went wrong."""

    sample: Sample
    cells: pd.DataFrame
    foreign: bool = False
    notes: tuple[str, ...] = ()


def locate_project(
    store: Store, samples: Sequence[Sample], workers: Workers, progress: Progress
) -> Locations:
    """Locate a project's samples: in its stored cells, or if it has none in its images."""
    recipe = store.require_recipe()
    settings = recipe.settings
    if recipe.features.is_imported:
        raise PlastError(
            f"{store.folder.path} was imported from a table, and naming a compartment needs "
            "images; locate their folder, or give the project a catalog and map it."
        )
    if recipe.shows_yeast and not recipe.has_cells:
        return _locate_whole_fields(store, samples, settings, workers, progress)

    model = store.profiles.read_model()
    limits = model.control if model else {}
    readings = {s: _Reading(s, _join([]), foreign=not recipe.shows_yeast) for s in samples}
    yeast = store.read_samples(samples) if recipe.shows_yeast else ()
    for done, measured in enumerate(yeast, 1):
        sample = measured[0].record.sample
        if recipe.features.has_patterns:
            readings[sample] = _Reading(sample, _tabulate_measured(measured, recipe))
        else:
            readings[sample] = _Reading(sample, _read_stored_outlines(store, measured, recipe))
            progress(_STAGE, done, len(samples))
    plates = {record.id: record.plate for record in store.read_records()}
    return Locations(
        {sample: _call(reading, plates, limits) for sample, reading in readings.items()},
        lambda field: read_field(store.read_field(field), settings.read).signal,
    )


def locate_images(
    source: Path, settings: Settings, workers: Workers, progress: Progress
) -> Locations:
    """Locate the samples of an image, a folder or a manifest. Nothing is stored."""
    screen = find_screen(source, settings.input, settings.read)
    found = locate_fields(screen.fields, settings, workers, progress)
    return replace(found, notes=(*describe_reading(screen), *found.notes))


def locate_fields(
    fields: Sequence[Field], settings: Settings, workers: Workers, progress: Progress
) -> Locations:
    """Read outlined cells where there is a mask or a cell channel, and else the signal alone."""
    check_diameter(settings.segmentation.diameter)
    control = settings.profiles.control
    if control is not None:
        control = ProteinIndex(sorted({field.protein for field in fields})).require(control)
    groups: dict[Sample, list[Field]] = defaultdict(list)
    for field in sorted(fields, key=lambda field: (field.sample, field.id)):
        groups[field.sample].append(field)
    recipe = None
    if outlined := [field for field in fields if field.has(Role.CELL, Role.MASK)]:
        progress("Finding the cell diameter and channel shifts", 0, 0)
        only_patterns = settings.with_changes("features", set="patterns")
        recipe = choose_recipe(outlined, only_patterns, defaultdict(str), workers, None)
    is_free = recipe is None and settings.segmentation.diameter is None
    usual = _find_usual_sizes(list(groups.values()), settings) if is_free else {}
    readings: dict[Sample, _Reading] = {}
    for (reading,) in workers.map(
        partial(_read_samples, settings, recipe, usual),
        groups.values(),
        len(groups),
        lost=lambda own: _Reading(own[0].sample, _join([]), notes=(f"{own[0].id} is too large.",)),
        batch=1,
    ):
        readings[reading.sample] = reading
        progress(_STAGE, len(readings), len(groups))
    notes = [note for sample in groups for note in readings[sample].notes]
    if len(notes) >= len(fields) and all(reading.cells.empty for reading in readings.values()):
        raise PlastError(notes[0])
    by_id = {field.id: field for field in fields}
    plates = {field.id: field.plate for field in fields}
    untagged = [one for one in readings.values() if one.sample.protein == control]
    limits = find_control_limits(*(_gather_levels(one, plates) for one in untagged))
    if control is not None and not limits:
        notes.append(f"No cell of the control {control} shows, so nothing is compared with it.")
    return Locations(
        {sample: _call(readings[sample], plates, limits) for sample in groups},
        lambda field: read_field(by_id[field], settings.read).signal,
        (*(recipe.calibration.notes if recipe else ()), *notes),
    )


def _locate_whole_fields(
    store: Store,
    samples: Sequence[Sample],
    settings: Settings,
    workers: Workers,
    progress: Progress,
) -> Locations:
    """With no stored cells, read the samples' images again, and those of the control."""
    listed, control = store.list_samples(), settings.profiles.control
    if control is not None:
        names = store.annotations.names.read()
        control = ProteinIndex(sorted({s.protein for s in listed}), names).require(control)
        settings = settings.with_changes("profiles", control=control)
    wanted = {*samples, *(sample for sample in listed if sample.protein == control)}
    fields = [store.read_field(record.id) for record in store.read_records(wanted)]
    found = locate_fields(fields, settings, workers, progress)
    return replace(found, samples={sample: found.samples[sample] for sample in samples})


def _read_stored_outlines(
    store: Store, fields: Sequence[MeasuredField], recipe: Recipe
) -> pd.DataFrame:
    """Read the patterns that a run left out, in its own cells as the user has corrected them."""
    only_patterns = recipe.settings.with_changes("features", set="patterns")
    recipe = Recipe.choose(only_patterns, True, recipe.roles, recipe.calibration)
    measured = []
    for field in fields:
        view = view_field(store, field.record.id)
        columns = vars(view.cells.table) if view.cells else {}
        cells = {name: list(values) for name, values in columns.items()}
        values = PatternFeatures().measure_one(view.prepared, view.cells)
        measured.append(MeasuredField(field.record, cells, values))
    return _tabulate_measured(measured, recipe)


def _find_usual_sizes(samples: Sequence[Sequence[Field]], settings: Settings) -> _Sizes:
    """The median cell size of a few samples, for each shape of image that enough of them have."""
    if len(samples) < _FEWEST_PEERS:
        return {}
    found = defaultdict(list)
    peers = [fields[0] for fields in samples[:: -(-len(samples) // _MOST_PEERS)]]
    for _, images in read_readable(peers, settings):
        if (size := find_size([images.signal])).fits:
            found[images.signal.shape].append(size.diameter)
    return {shape: median_low(own) for shape, own in found.items() if len(own) >= _FEWEST_PEERS}


def _read_samples(
    settings: Settings, recipe: Recipe | None, usual: _Sizes, samples: Sequence[Sequence[Field]]
) -> list[_Reading]:
    """What a worker runs."""
    readings = []
    for fields in samples:
        if recipe and not recipe.shows_yeast:
            readings.append(_Reading(fields[0].sample, _join([]), foreign=True))
            continue
        reading = _read_outlined(fields, recipe) if recipe else None
        if reading is None or reading.cells.empty:
            with one_thread():
                reading = _read_signals(fields, settings, usual)
            if recipe and len(reading.cells):
                note = (
                    f"{reading.sample.name} has no usable outlines, so its signal alone was read."
                )
                reading = replace(reading, notes=(*reading.notes, note))
        readings.append(reading)
    return readings


def _read_outlined(fields: Sequence[Field], recipe: Recipe) -> _Reading:
    results = process_fields(recipe, [Job(field, recipe.features.keys) for field in fields])
    measured = [
        MeasuredField(
            FieldRecord(one.field, "", pixel_size=field.spacing.pixel_size),
            one.cells,
            one.join(recipe.features),
        )
        for field, one in zip(fields, results, strict=True)
        if not one.error
    ]
    notes = tuple(f"{one.field} was left out. {one.error}" for one in results if one.error)
    return _Reading(fields[0].sample, _tabulate_measured(measured, recipe), notes=notes)


def _read_signals(fields: Sequence[Field], settings: Settings, usual: _Sizes) -> _Reading:
    given, signals = settings.segmentation.diameter, list(_pick_for_size(fields, settings))
    size = find_size(signals, given, usual.get(signals[0].shape)) if signals else None
    found: dict[str, FieldCells] = {}
    notes = []
    for field in fields:
        try:
            images = read_field(field, settings.read)
        except PlastError as error:
            notes.append(f"{field.id} was left out. {error}")
            continue
        size = size or find_size([images.signal], given)
        if len(fields) == 1:
            found[field.id] = read_only_field(images.signal, size, images.nucleus, given)
        else:
            found[field.id] = read_signal(images.signal, size, images.nucleus)
    cells = _join([one.cells.assign(field=name) for name, one in found.items()])
    foreign = 2 * sum(one.foreign for one in found.values()) > len(found)
    return _Reading(fields[0].sample, cells, foreign, tuple(notes))


def _pick_for_size(fields: Sequence[Field], settings: Settings) -> Iterator[Image]:
    pixels = 0
    for _, images in read_readable(fields[:: -(-len(fields) // _FIELDS_FOR_SIZE)], settings):
        yield images.signal
        if (pixels := pixels + images.signal.size) > _PIXELS_FOR_SIZE:
            return


def _tabulate_measured(fields: Sequence[MeasuredField], recipe: Recipe) -> pd.DataFrame:
    if not fields:
        return _join([])
    about = {
        name: stack_kept(fields, name, kind)
        for name, kind in CELL_COLUMNS.items()
        if name != "diameter"
    }
    values = np.concatenate([recipe.features.pick_probabilities(one.features) for one in fields])
    counts = [len(field.features) for field in fields]
    names = np.repeat([field.record.id for field in fields], counts)
    diameters = find_diameters(fields, recipe.calibration)
    table = tabulate_cells({**about, "diameter": diameters}, values)
    table.insert(0, "field", names)
    return table


def _join(tables: Collection[pd.DataFrame]) -> pd.DataFrame:
    empty = tabulate_cells({}, np.zeros((0, len(COMPARTMENTS) + 1), np.float32)).assign(field="")
    table = pd.concat([one for one in tables if len(one)] or [empty], ignore_index=True)
    return table[["field", *table.columns.drop("field")]]


def _gather_levels(reading: _Reading, plates: Mapping[str, str]) -> ProteinCells:
    cells = reading.cells
    return ProteinCells(
        reading.sample.protein,
        np.zeros((len(cells), 0)),
        condition=reading.sample.condition,
        plates=np.array([plates[field] for field in cells["field"]], str),
        **{name: cells[name].to_numpy() for name in ("brightness", "peak", "noise")},
    )


def _call(reading: _Reading, plates: Mapping[str, str], limits: ControlLimits) -> Location:
    above_control = None
    if limits and len(reading.cells):
        above_control = not is_dim(_gather_levels(reading, plates), limits)
    return call_sample(reading.cells, above_control, reading.foreign)
