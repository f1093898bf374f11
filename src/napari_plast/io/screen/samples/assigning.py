"""Giving every field of a screen its sample."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from pathlib import Path

from napari_plast.io.names import fold_name
from napari_plast.io.screen.channels.markers import unify_markers
from napari_plast.io.screen.samples.plate_maps import Well, fold_plate, look_up_wells
from napari_plast.io.screen.wells import locate_well
from napari_plast.model import Field, Screen
from napari_plast.phrases import list_some


def assign_samples(
    screen: Screen, plate_map: Path | None = None, by_instrument: bool = False
) -> Screen:
    """Apply a plate map, name the fields that still lack a protein after their wells, and give
    each protein, condition, plate and marker one spelling.

    See `look_up_wells` for ``by_instrument``.
    """
    fields, notes = list(screen.fields), screen.notes
    if plate_map is not None and fields:
        wells, map_notes = look_up_wells(
            plate_map, [(f.plate, f.well) for f in fields], by_instrument
        )
        fields = [_fill(f, well) if well else f for f, well in zip(fields, wells, strict=True)]
        notes += map_notes
    plates = _choose_spellings((field.plate for field in fields), fold_plate)
    places = _choose_spellings((field.well for field in fields), lambda w: locate_well(w) or w)
    several = len(set(plates.values())) > 1
    unnamed = {
        (f.plate, f.well): f"{plates[f.plate]}_{places[f.well]}" if several else places[f.well]
        for f in fields
        if not f.protein
    }
    if plate_map is not None and unnamed:
        listed = list_some(sorted(set(unnamed.values())))
        notes += (f"Not in the plate map, so named by well: {listed}.",)
    names = [field.protein or unnamed[field.plate, field.well] for field in fields]
    proteins = _choose_spellings(names, fold_name)
    conditions = _choose_spellings((field.condition for field in fields), fold_name)
    for at, (f, name) in enumerate(zip(fields, names, strict=True)):
        protein, condition, plate = proteins[name], conditions[f.condition], plates[f.plate]
        if (protein, condition, plate) != (f.protein, f.condition, f.plate):
            fields[at] = replace(f, protein=protein, condition=condition, plate=plate)
    return replace(screen, fields=tuple(unify_markers(fields)), notes=notes)


def _fill(field: Field, well: Well) -> Field:
    return replace(
        field,
        protein=well.protein or field.protein,
        condition=well.add_condition(field.condition),
        replicate=well.replicate or field.replicate,
        metadata=tuple(dict(field.metadata + well.metadata).items()),
    )


def _choose_spellings(names: Iterable[str], fold: Callable[[str], Hashable]) -> dict[str, str]:
    distinct = sorted(set(names), reverse=True)
    chosen = {fold(name): name for name in distinct}
    return {name: chosen[fold(name)] for name in distinct}
