"""Writing a simulated screen, with its truth, to a folder."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from string import ascii_uppercase

import cv2
import numpy as np
import pandas as pd
import tifffile

from napari_plast.errors import PlastError
from napari_plast.simulation.design import Acquisition, Offsets, ScreenDesign
from napari_plast.simulation.field import (
    CHANNEL_WORDS,
    MARKER,
    SimulatedField,
    TrueCell,
    simulate_strain,
)
from napari_plast.simulation.strains import CONTROL, Strain, Stream, plan_strains

__all__ = ["CONTROL", "Offsets", "ScreenDesign", "simulate_screen"]

_AUTOFLUORESCENCE_WITH_CONTROL = 40.0
_MASK_NAME = "masks/{}_mask.png"
_CELL_COLUMNS = ["protein", "field", *(column.name for column in fields(TrueCell))]


@dataclass(frozen=True)
class _Position:
    """One field to image. ``version`` counts its strain's fields over all plates."""

    strain: Strain
    plate: int
    well: str
    replicate: int
    version: int

    @property
    def stem(self) -> str:
        return f"{self.strain.name}_ver{self.version:02d}-A-2000ms"


def simulate_screen(
    folder: str | Path, design: ScreenDesign, progress: Callable[[int, int], None] | None = None
) -> None:
    """Write a screen's images, masks, manifest, catalog and truth tables.

    Parameters
    ----------
    folder
        New or empty. It stays empty if the simulation is interrupted.
    progress
        Called after each field with the number done and the total.

    Examples
    --------
    >>> simulate_screen("two-strains", ScreenDesign(proteins=2, compartments=("ER", "nucleus")))
    """
    folder, strains = Path(folder), plan_strains(design)
    if design.control and not design.autofluorescence:
        design = replace(design, autofluorescence=_AUTOFLUORESCENCE_WITH_CONTROL)
    with drafting(folder) as draft:
        _write_screen(draft, design, strains, progress)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give a hidden folder, whose files become those of a new or empty one if all goes well."""
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise PlastError(f"{folder} is not an empty folder; choose a new or empty one.")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as hidden:
            draft = Path(hidden)
            yield draft
            for part in sorted(draft.iterdir()):
                part.rename(folder / part.name)
    except OSError as error:
        raise PlastError(f"Cannot write to {folder}: {error.strerror or error}.") from error


def _write_screen(
    folder: Path,
    design: ScreenDesign,
    strains: list[Strain],
    progress: Callable[[int, int], None] | None,
) -> None:
    for part in ("images", "masks", "truth"):
        (folder / part).mkdir()
    plates = [
        replace(design, acquisition=acquisition) for acquisition in _draw_acquisitions(design)
    ]
    positions = list(_lay_out(design, strains))
    cells = []
    for done, position in enumerate(positions, start=1):
        imaging = [design.seed, Stream.FIELD, design.condition, design.relocalized]
        rng = np.random.default_rng([*imaging, *position.stem.encode()])
        field = simulate_strain(position.strain, rng, plates[position.plate])
        _write_field(folder, position.stem, field, design)
        names = {"protein": position.strain.name, "field": position.stem}
        cells += [names | vars(cell) for cell in field.cells]
        if progress:
            progress(done, len(positions))
    tables = {
        "manifest.csv": [_describe_position(position, design) for position in positions],
        "catalog.csv": [
            {"protein": strain.name, "compartment": compartment}
            for strain in strains
            for compartment in strain.pattern
        ],
        "truth/proteins.csv": [_describe_strain(strain) for strain in strains],
        "truth/cells.csv": pd.DataFrame(cells, columns=_CELL_COLUMNS),
        "truth/plates.csv": [_describe_plate(*numbered) for numbered in enumerate(plates)],
    }
    for name, rows in tables.items():
        pd.DataFrame(rows).to_csv(folder / name, index=False, float_format="%.5g")


def _draw_acquisitions(design: ScreenDesign) -> list[Acquisition]:
    """Spread each property evenly over its range, in its own order, so that plates do differ."""
    base = design.acquisition
    if design.plates == 1:
        return [base]
    rng = np.random.default_rng([design.seed, Stream.PLATE])
    factors = {"blur": 1.25, "gain": 1.5, "background": 1.8, "read_noise": 1.8}
    values = {
        name: getattr(base, name) * factor ** rng.permutation(np.linspace(-1, 1, design.plates))
        for name, factor in factors.items()
    }
    return [
        replace(base, **{name: float(column[plate]) for name, column in values.items()})
        for plate in range(design.plates)
    ]


def _lay_out(design: ScreenDesign, strains: list[Strain]) -> Iterator[_Position]:
    """Deal the strains onto plates at random, so that a plate says nothing of a compartment."""
    order = np.random.default_rng([design.seed, Stream.LAYOUT]).permutation(len(strains))
    controls = [Strain({}, CONTROL, expression=0.0)] if design.control else []
    for plate, dealt in enumerate(np.array_split(order, design.plates)):
        members = controls + [strains[index] for index in sorted(dealt)]
        for strain, well in zip(members, _name_wells(len(members)), strict=True):
            earlier = plate * design.fields if strain.name == CONTROL else 0
            for replicate in range(design.fields):
                yield _Position(strain, plate, well, replicate, earlier + replicate)


def _name_wells(count: int) -> list[str]:
    """Name wells row by row on a plate of 96 or 384; more strains than that get no wells."""
    if count > 384:
        return [""] * count
    columns = 12 if count <= 96 else 24
    return [f"{ascii_uppercase[well // columns]}{well % columns + 1:02d}" for well in range(count)]


def _name_files(stem: str, design: ScreenDesign) -> dict[str, str]:
    """Each channel's file: a TIFF for a stack, and otherwise a PNG."""
    return {
        key: f"images/{stem}_{word}.{'tif' if design.planes > 1 and key != 'cell' else 'png'}"
        for key, word in CHANNEL_WORDS.items()
        if design.marker or key != MARKER
    }


def _write_field(folder: Path, stem: str, field: SimulatedField, design: ScreenDesign) -> None:
    planes = {}
    for key, name in _name_files(stem, design).items():
        if volume := field.images.volumes.get(key):
            stack = np.array([read() for read in volume.values()], np.uint16)
            tifffile.imwrite(folder / name, stack, imagej=True, metadata={"axes": "ZYX"})
        else:
            planes[name] = field.images.planes[key]
    for name, plane in (planes | {_MASK_NAME.format(stem): field.bodies}).items():
        # OpenCV's default PNG settings are its fastest; imwrite fails on some non-ASCII paths.
        _, encoded = cv2.imencode(".png", plane.astype(np.uint16))
        (folder / name).write_bytes(encoded.tobytes())


def _name_plate(plate: int) -> str:
    return f"P{plate + 1}"


def _describe_position(position: _Position, design: ScreenDesign) -> dict[str, object]:
    return {
        "protein": position.strain.name,
        "field": position.stem,
        "plate": _name_plate(position.plate),
        "well": position.well,
        "replicate": position.replicate + 1,
        **_name_files(position.stem, design),
    }


def _describe_strain(strain: Strain) -> dict[str, object]:
    first, *others = strain.pattern
    return {
        "protein": strain.name,
        "kind": strain.kind,
        "compartment": first,
        "share": strain.pattern[first],
        "second_compartment": "".join(others),
        "expression": strain.expression,
        "moved_from": strain.moved_from,
    }


def _describe_plate(plate: int, design: ScreenDesign) -> dict[str, object]:
    offsets = {
        f"{role}_{direction}": pixels
        for role, offset in vars(design.offsets).items()
        for direction, pixels in zip(("down", "right"), offset, strict=True)
    }
    return {"plate": _name_plate(plate), **vars(design.acquisition), **offsets}
