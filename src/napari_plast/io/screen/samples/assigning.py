"""Giving every field of a screen its sample."""

from dataclasses import replace
from pathlib import Path

from napari_plast.io.names import (
    choose_spellings,
    fold_name,
    fold_replicate,
    require_plain_genotypes,
)
from napari_plast.io.screen.channels.markers import unify_markers
from napari_plast.io.screen.samples.plate_maps import Well, fold_plate, look_up_wells
from napari_plast.io.screen.wells import locate_well
from napari_plast.model import Field, Screen
from napari_plast.phrases import list_some


def assign_samples(
    screen: Screen, plate_map: Path | None = None, by_instrument: bool = False
) -> Screen:
    """Apply a plate map, name what still lacks a protein after its well, and unify spellings.

    Each protein, condition, plate, replicate and marker gets one spelling. See `look_up_wells` for
    ``by_instrument``.
    """
    fields, notes = list(screen.fields), screen.notes
    if plate_map is not None and fields:
        wells, map_notes = look_up_wells(
            plate_map, [(f.plate, f.well) for f in fields], by_instrument
        )
        fields = [_fill(f, well) if well else f for f, well in zip(fields, wells, strict=True)]
        notes += map_notes
    plates = choose_spellings((field.plate for field in fields), fold_plate)
    places = choose_spellings((field.well for field in fields), lambda w: locate_well(w) or w)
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
    proteins = choose_spellings(names, fold_name)
    require_plain_genotypes((field.condition for field in fields), "these images' names")
    conditions = choose_spellings((field.condition for field in fields), fold_name)
    replicates = choose_spellings((field.replicate for field in fields), fold_replicate)
    for at, (f, name) in enumerate(zip(fields, names, strict=True)):
        new = proteins[name], conditions[f.condition], plates[f.plate], replicates[f.replicate]
        if new != (f.protein, f.condition, f.plate, f.replicate):
            fields[at] = replace(
                f, protein=new[0], condition=new[1], plate=new[2], replicate=new[3]
            )
    return replace(screen, fields=tuple(unify_markers(fields)), notes=notes)


def _fill(field: Field, well: Well) -> Field:
    return replace(
        field,
        protein=well.protein or field.protein,
        condition=well.add_condition(field.condition),
        replicate=well.replicate or field.replicate,
        metadata=tuple(dict(field.metadata + well.metadata).items()),
    )
