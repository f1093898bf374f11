"""Pictures of the cells behind a profile."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from napari_plast.analysis.populations import find_dark_cells
from napari_plast.arrays import Image, Labels, Mask
from napari_plast.features.noise_floor import remove_noise_floor
from napari_plast.imaging.outlines import Shift
from napari_plast.model import Role
from napari_plast.project.cell_table import find_diameters, tabulate_cells
from napari_plast.project.outputs.channel_names import name_channels
from napari_plast.project.pipeline.fit import gather_cells
from napari_plast.project.pipeline.refresh import view_field
from napari_plast.project.pixel_sizes import PixelSize, read_pixel_sizes
from napari_plast.project.store.store import Store
from napari_plast.project.view import ProjectView

if TYPE_CHECKING:
    from napari_plast.project.pipeline.field import FieldView

_DEPTHS = {"max": "maximum projection", "mean": "mean projection"}
_ONE_PLANE = "single plane"
_WIDTH_IN_DIAMETERS = 1.8
_MIDDLING = (0.2, 0.8)
_PLACE = ["field", "cell", "y", "x", "diameter"]


@dataclass(frozen=True)
class CellPlace:
    """Where a cell lies, in pixels of the signal. ``protein`` is the name of its sample's profile.

    Where fields are measured whole, it is the brightest part of one, and ``cell`` is 0.
    """

    protein: str
    field: str
    cell: int
    centre: tuple[float, float]
    diameter: float


@dataclass(frozen=True, eq=False)
class CellPicture:
    """A square around a cell, moved inwards at the edge of its field.

    Attributes
    ----------
    channels
        As they were recorded, aligned with the signal. NaN lies outside the image.
    is_transmitted
        Whether the cell channel is transmitted light, and not a stain.
    names
        What the files call the channels, by their keys, where they do.
    depth
        Of a Z-stack, what was measured and is shown, such as ``single plane``.
    outline
        The cell's own pixels, if they were asked for.
    """

    place: CellPlace
    channels: Mapping[str, Image]
    is_transmitted: bool = False
    pixel_size: PixelSize | None = None
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    depth: str = ""
    outline: Mask | None = None

    @property
    def field(self) -> str:
        """The field that it was cut from."""
        return self.place.field

    @property
    def centre(self) -> tuple[float, float]:
        """The cell's place (y, x) in that field."""
        return self.place.centre

    @cached_property
    def pixels(self) -> Image:
        """The signal, scaled from 0 to 1 by itself."""
        signal = self.channels[Role.SIGNAL]
        return stretch(signal, find_limits([signal]))


def find_limits(images: Iterable[Image]) -> tuple[float, float]:
    """Give the range that shows all of some pictures: from the darkest to the brightest."""
    each = np.array([np.nanquantile(image, [0.02, 0.999]) for image in images])
    return float(np.nanmin(each[:, 0])), float(np.nanmax(each[:, 1]))


def stretch(image: Image, limits: tuple[float, float]) -> Image:
    """Scale a range of values linearly to that from 0 to 1."""
    low, high = limits
    return np.asarray(np.nan_to_num(np.clip((image - low) / (high - low or 1), 0, 1)), np.float32)


def rank_cells(project: ProjectView, name: str) -> list[CellPlace]:
    """List the kept cells of a profile, the most typical first; none if it was imported.

    First come those of middling brightness, by their likeness to the profile, and last a
    dark population.
    """
    queries = project.queries()
    fit = queries.fit
    if fit.recipe.features.is_imported or not (name in fit.samples or queries.index.find(name)):
        return []
    name = queries.require_sample(name)
    cells = (_list_outlined if fit.recipe.has_cells else _list_bright_spots)(project, name)
    brightness = (cells["brightness"].where(cells["is_lit"]).rank() - 0.5) / cells["is_lit"].sum()
    cells["is_usual"] = brightness.between(*_MIDDLING)
    cells = cells.sort_values(["is_lit", "is_usual", "likeness"], ascending=False, kind="stable")
    return [
        CellPlace(name, field, int(cell), (y, x), diameter)
        for field, cell, y, x, diameter in cells[_PLACE].itertuples(index=False)
    ]


def keep_to_few_fields(places: Sequence[CellPlace], count: int) -> list[CellPlace]:
    """Give the first cells, passing over those that would mean reading a further field."""
    fields = list(dict.fromkeys(place.field for place in places))
    for most in range(2, len(fields)):
        if len(near := [place for place in places if place.field in fields[:most]]) >= count:
            return near[:count]
    return list(places[:count])


def picture_cells(
    store: Store, places: Sequence[CellPlace], whole: bool, outlines: bool = False
) -> list[CellPicture]:
    """Cut out some cells: in every channel if ``whole``, or else in the signal, which is faster."""
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, place in enumerate(places):
        rows_of[place.field].append(row)
    sizes = read_pixel_sizes(store, map(store.read_record, rows_of))
    pictures: dict[int, CellPicture] = {}
    for name, rows in rows_of.items():
        field = store.read_field(name)
        needs_view = outlines or (whole and field.has(Role.CELL, Role.NUCLEUS, Role.MARKER))
        # One flat channel needs none of the steps of a run, which are slow to load.
        if needs_view or (images := store.read_images(name)).volumes:
            cut = partial(_picture_in_view, view_field(store, name), whole, outlines)
        else:
            cut = partial(_picture_signal, images.signal)
        about: dict[str, Any] = {"pixel_size": sizes.get(name), "names": name_channels([field])}
        pictures |= {row: replace(cut(places[row]), **about) for row in rows}
    return [pictures[row] for row in range(len(places))]


def read_shown_signal(store: Store, field_id: str) -> Image:
    """Give a field's signal. In a stack, each cell is in the plane that it was measured in."""
    images = store.read_images(field_id)
    return (view_field(store, field_id).prepared.raw if images.volumes else images).signal


def _list_outlined(project: ProjectView, name: str) -> pd.DataFrame:
    fit = project.queries().fit
    fields = next(project.store.read_samples([fit.samples[name]]))
    cells = gather_cells(fields, fit.recipe.features)
    return tabulate_cells(fields, fit.recipe.features, ()).assign(
        is_lit=~find_dark_cells(
            remove_noise_floor(cells.brightness, cells.noise), cells.noise, cells.replicates
        ),
        diameter=find_diameters(fields),
        likeness=fit.model.cell_profiles(cells) @ fit.profiles.vectors[fit.profiles.index(name)],
    )


def _list_bright_spots(project: ProjectView, name: str) -> pd.DataFrame:
    from napari_plast.imaging.filters import blur

    fit, store, rows = project.queries().fit, project.store, []
    for field in next(store.read_samples([fit.samples[name]]))[:3]:
        record, diameter = field.record, 2 * field.acquisition.diameter
        signal = store.read_images(record.id).signal
        y, x = np.unravel_index(blur(signal, diameter / 2).argmax(), signal.shape)
        rows.append((record.id, 0, float(y), float(x), diameter))
    return pd.DataFrame(rows, columns=_PLACE).assign(brightness=0.0, likeness=0.0, is_lit=True)


def _picture_signal(signal: Image, place: CellPlace) -> CellPicture:
    return CellPicture(place, {Role.SIGNAL: _cut(signal, (0, 0), place)})


def _picture_in_view(
    view: "FieldView", whole: bool, outlines: bool, place: CellPlace
) -> CellPicture:
    from napari_plast.imaging.depth import piece_together

    prepared, cells, z = view.prepared, view.cells, view.folder.settings.read.z
    images = prepared.raw
    if cells and prepared.focus is not None:
        # What was measured is a patchwork of each cell's plane. A picture must be of one plane.
        for plane in cells.table.plane[cells.table.cell == place.cell]:
            depths = np.full_like(prepared.focus, plane)
            images = piece_together(images, depths, prepared.shifts)
    keys = (Role.SIGNAL, *images.markers, Role.NUCLEUS, Role.CELL) if whole else (Role.SIGNAL,)
    channels = {
        key: _cut(images.planes[key], prepared.shifts.get(key), place)
        for key in keys
        if key in images.planes
    }
    return CellPicture(
        place,
        channels,
        Role.CELL in channels and not prepared.cell_is_stain,
        depth=_DEPTHS.get(str(z), _ONE_PLANE) if Role.SIGNAL in images.volumes else "",
        outline=_cut(cells.labels, (0, 0), place) == place.cell if cells and outlines else None,
    )


def _cut(image: Image | Labels, shift: Shift, place: CellPlace) -> Image:
    width = round(_WIDTH_IN_DIAMETERS * place.diameter)
    rows, columns = (
        np.arange(width) + max(min(round(at - width / 2), side - width), 0) - step
        for at, side, step in zip(place.centre, image.shape, shift, strict=True)
    )
    crop = image.take(rows, 0, mode="clip").take(columns, 1, mode="clip").astype(np.float32)
    crop[(rows < 0) | (rows >= image.shape[0])] = np.nan
    crop[:, (columns < 0) | (columns >= image.shape[1])] = np.nan
    return crop
