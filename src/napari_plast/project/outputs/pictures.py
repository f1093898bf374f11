"""Pictures of the cells behind a profile."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from statistics import median_low
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_plast.arrays import Image, Labels, Mask
from napari_plast.imaging.outlines import Shift
from napari_plast.model import FieldImages, Role
from napari_plast.project.cell_table import add_populations, find_diameters, tabulate_cells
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

    @property
    def width(self) -> int:
        """The side of its picture, in pixels."""
        return round(_WIDTH_IN_DIAMETERS * self.diameter)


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
        Of a Z-stack, what is shown, such as ``single plane``.
    outline
        The cell's own pixels, if they were asked for.
    spots
        For a channel whose spots were asked for, the y, x and width of those counted in this cell,
        in pixels of the picture.
    """

    place: CellPlace
    channels: Mapping[str, Image]
    is_transmitted: bool = False
    pixel_size: PixelSize | None = None
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    depth: str = ""
    outline: Mask | None = None
    spots: Mapping[str, Sequence[tuple[float, float, float]]] = dataclasses.field(
        default_factory=dict
    )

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
    cells = (_list_outlined if fit.recipe.has_cells else _list_brightest_patches)(project, name)
    brightness = (cells["brightness"].where(cells["is_lit"]).rank() - 0.5) / cells["is_lit"].sum()
    cells["is_usual"] = brightness.between(*_MIDDLING)
    cells = cells.sort_values(["is_lit", "is_usual", "likeness"], ascending=False, kind="stable")
    return [
        CellPlace(name, field, int(cell), (y, x), diameter)
        for field, cell, y, x, diameter in cells[_PLACE].itertuples(index=False)
    ]


def keep_to_few_fields(places: Sequence[CellPlace], count: int) -> list[CellPlace]:
    """Give the first ``count`` cells that lie in the first few fields, since each read is slow."""
    fields = list(dict.fromkeys(place.field for place in places))
    for most in range(2, len(fields)):
        if len(near := [place for place in places if place.field in fields[:most]]) >= count:
            return near[:count]
    return list(places[:count])


def picture_cells(
    store: Store,
    places: Sequence[CellPlace],
    *,
    every_channel: bool,
    outlines: bool = False,
    spots_in: str | None = None,
) -> list[CellPicture]:
    """Cut out some cells, in every channel or only in the signal, which is faster.

    ``spots_in`` is the key of the channel whose counted spots the pictures are to carry.
    """
    places_of: dict[str, list[CellPlace]] = defaultdict(list)
    for place in places:
        places_of[place.field].append(place)
    sizes = read_pixel_sizes(store, map(store.read_record, places_of))
    pictures: dict[CellPlace, CellPicture] = {}
    for name, own in places_of.items():
        field = store.read_field(name)
        has_others = every_channel and field.has(Role.CELL, Role.NUCLEUS, Role.MARKER)
        # A lone 2-D signal is cut straight from its file, since `view_field` is slow to import.
        if outlines or has_others or (images := store.read_images(name)).volumes:
            view = view_field(store, name)
            images = view.prepared.raw
            cut = list(_picture_in_view(view, own, every_channel, outlines, bool(spots_in)))
        else:
            cut = [CellPicture(one, {Role.SIGNAL: _cut(images.signal, (0, 0), one)}) for one in own]
        if spots_in and spots_in in images.planes:
            cut = [_add_spots(store, one, spots_in, images.signal.shape) for one in cut]
        names = name_channels([field])
        for one in cut:
            pictures[one.place] = replace(one, pixel_size=sizes.get(name), names=names)
    return [pictures[place] for place in places]


def read_shown_signal(store: Store, field_id: str) -> Image:
    """Give a field's signal. In a stack, each cell is in the plane that it was measured in."""
    images = store.read_images(field_id)
    return (view_field(store, field_id).prepared.raw if images.volumes else images).signal


def _list_outlined(project: ProjectView, name: str) -> pd.DataFrame:
    fit = project.queries().fit
    fields = next(project.store.read_samples([fit.samples[name]]))
    cells = gather_cells(fields, fit.recipe.features)
    table = tabulate_cells(fields, fit.recipe.features, ())
    return table.assign(
        is_lit=~add_populations(table)["is_dark"],
        diameter=find_diameters(fields),
        likeness=fit.model.cell_profiles(cells) @ fit.profiles.vectors[fit.profiles.index(name)],
    )


def _list_brightest_patches(project: ProjectView, name: str) -> pd.DataFrame:
    """Where no cell is outlined, take the brightest patch of up to three fields for one."""
    from napari_plast.imaging.filters import blur

    fit, store, rows = project.queries().fit, project.store, []
    for field in next(store.read_samples([fit.samples[name]]))[:3]:
        record, diameter = field.record, 2 * field.acquisition.diameter
        signal = store.read_images(record.id).signal
        y, x = np.unravel_index(blur(signal, diameter / 2).argmax(), signal.shape)
        rows.append((record.id, 0, float(y), float(x), diameter))
    return pd.DataFrame(rows, columns=_PLACE).assign(brightness=0.0, likeness=0.0, is_lit=True)


def _picture_in_view(
    view: "FieldView",
    places: Sequence[CellPlace],
    every_channel: bool,
    outlines: bool,
    has_spots: bool,
) -> Iterator[CellPicture]:
    from napari_plast.imaging.depth import piece_together

    prepared, cells, images = view.prepared, view.cells, view.prepared.raw
    keys = (
        (Role.SIGNAL, *images.markers, Role.NUCLEUS, Role.CELL) if every_channel else (Role.SIGNAL,)
    )
    is_stack = Role.SIGNAL in images.volumes
    depth = _DEPTHS.get(str(view.folder.settings.read.z), _ONE_PLANE) if is_stack else ""
    # Spots are counted in all planes. In one plane, most of their rings would be empty.
    if is_stack and has_spots and view.recipe.settings.spots.in_depth:
        images, depth = _project_stacks(images), _DEPTHS["max"]
    for place in places:
        if cells and prepared.focus is not None and depth == _ONE_PLANE:
            # What was measured is a patchwork of each cell's plane. A picture must be of one plane.
            for plane in cells.table.plane[cells.table.cell == place.cell]:
                depths = np.full_like(prepared.focus, plane)
                images = piece_together(prepared.recorded, prepared.raw, depths, prepared.shifts)
        channels = {
            key: _cut(images.planes[key], prepared.shifts.get(key), place)
            for key in keys
            if key in images.planes
        }
        yield CellPicture(
            place,
            channels,
            Role.CELL in channels and not prepared.cell_is_stain,
            depth=depth,
            outline=_cut(cells.labels, (0, 0), place) == place.cell if cells and outlines else None,
        )


def _add_spots(store: Store, picture: CellPicture, key: str, shape: tuple[int, ...]) -> CellPicture:
    """Add the stored spots, not ones found anew, so that the rings agree with the counts."""
    place, features = picture.place, store.require_recipe().features
    ((_, spots),) = store.results.read_spots([store.read_record(place.field)], features)
    top, left = _find_corner(place, shape)
    own = (spot for spot in spots if (spot.channel, spot.cell) == (key, place.cell))
    return replace(picture, spots={key: [(one.y - top, one.x - left, one.size) for one in own]})


def _project_stacks(images: FieldImages) -> FieldImages:
    """Put each fluorescent stack's maximum in the place of its measured plane."""
    stacks = {key: stack for key, stack in images.volumes.items() if key != Role.CELL}
    return images.with_planes(
        **{
            key: reduce(np.maximum, (read() for read in one.values()))
            for key, one in stacks.items()
        }
    )


def _find_corner(place: CellPlace, shape: tuple[int, ...]) -> tuple[int, int]:
    """Give the top left of a cell's picture, which is moved to stay within its field.

    The median of the three clips it. If the field is the smaller, the picture then holds it all.
    """
    top, left = (
        median_low([0, round(at - place.width / 2), side - place.width])
        for at, side in zip(place.centre, shape, strict=True)
    )
    return top, left


def _cut(image: Image | Labels, shift: Shift, place: CellPlace) -> Image:
    return cut_square(image, np.subtract(_find_corner(place, image.shape), shift), place.width)


def cut_square(image: Image | Labels, corner: Iterable[int], side: int) -> Image:
    """Cut out a square from its top left (y, x). What lies outside the image is NaN."""
    rows, columns = (start + np.arange(side) for start in corner)
    crop = image.take(rows, 0, mode="clip").take(columns, 1, mode="clip").astype(np.float32)
    crop[(rows < 0) | (rows >= image.shape[0])] = np.nan
    crop[:, (columns < 0) | (columns >= image.shape[1])] = np.nan
    return crop
