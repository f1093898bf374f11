"""A figure of cells: a row for each sample, by channel and merged, with a scale bar."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from textwrap import fill, wrap
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from numpy.typing import NDArray

from napari_plast.arrays import Mask
from napari_plast.errors import PlastError
from napari_plast.model import Role, is_marker, name_marker
from napari_plast.project.outputs.pictures import CellPicture, find_limits, stretch
from napari_plast.report.fonts import AnyScriptFigure
from napari_plast.report.style import COLUMN, LIGHT, MM, PAGE, SMALL, set_italic

Contrast = Literal["protein", "shared", "separate"]
CONTRASTS: dict[Contrast, str] = {
    "protein": "shared within each protein",
    "shared": "shared by all samples",
    "separate": "separate for each sample",
}
MERGE, NO_CALL = "merge", "no call"
_HEADINGS = {"signal": "Signal", "nucleus": "Nucleus", "cell": "Cell", MERGE: "Merge"}
MOST_SAMPLES, MOST_CELLS = 48, 8

COLOURS = {
    "green": (0, 1, 0),
    "magenta": (1, 0, 1),
    "cyan": (0, 1, 1),
    "yellow": (1, 1, 0),
    "red": (1, 0, 0),
    "blue": (0, 0, 0.8),
    "grey": (0.45, 0.45, 0.45),
}

_OUTLINE, _RING, _CALL = "#FFD84D", "#FF5A36", "#5A5F66"
# This keeps a scale bar's label legible over a bright cell.
_BAR_BACKING = {"facecolor": "black", "alpha": 0.5, "linewidth": 0, "pad": 0.3}
_LENGTHS = np.outer(10.0 ** np.arange(-3, 5), (1, 2, 5)).ravel()
# In mm.
_GAP, _GROUP_GAP, _BLOCK_GAP, _MARGIN = 0.4, 1.6, 3.0, 1.5
_LINE, _LETTER = 3.2, 1.6
_LARGEST_TILE, _AMPLE_TILE, _TALLEST = 36.0, 15.0, 215.0
_NAME_LETTERS, _CALL_LETTERS = 16, 14

Limits = dict[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class PanelRow:
    """One sample's cells. Rows of one ``protein`` can share their contrast.

    A ``call``, if there is one, is written under the name.
    """

    protein: str
    condition: str
    pictures: Sequence[CellPicture]
    is_picked: bool = False
    call: str = ""


@dataclass(frozen=True)
class PanelStyle:
    """How a panel is drawn.

    Attributes
    ----------
    channels
        Any of ``signal``, ``nucleus``, ``cell``, ``merge`` and the markers; by default all. Unless
        several channels are chosen, a marker is merged with the signal alone.
    labels
        Your own headings for those, such as ``{"signal": "GFP"}``.
    contrast
        Which pictures of a channel share one range; see `CONTRASTS`.
    colours
        Of `COLOURS`, for some channels, both alone and merged. The others are grey when alone.
    italic
        Words to set in italics, as genotypes are.
    """

    channels: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    contrast: Contrast = "protein"
    title: str = ""
    colours: Mapping[str, str] = field(default_factory=dict)
    italic: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Tile:
    """One picture of a panel: of the ``number``-th cell of a row, at ``x`` and ``y`` in mm."""

    row: int
    number: int
    channel: str
    x: float
    y: float
    pixels: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class CellPanel:
    """A drawn panel. The coordinates of its one axes are mm from the top left."""

    figure: Figure
    caption: str
    tiles: list[Tile]
    side: float

    def find_tile(self, x: float, y: float) -> Tile | None:
        """Give the picture at a place."""
        return next(
            (t for t in self.tiles if 0 <= x - t.x <= self.side and 0 <= y - t.y <= self.side), None
        )


@dataclass(frozen=True)
class _Grid:
    """The layout in mm. Rows run down ``blocks`` columns, with a group of cells per channel."""

    width: float
    blocks: int
    rows: int
    cells: int
    channels: int
    name_width: float
    top: float = 0

    @property
    def depth(self) -> int:
        return -(-self.rows // self.blocks)

    @property
    def block_width(self) -> float:
        return (self.width - 2 * _MARGIN + _BLOCK_GAP) / self.blocks

    @property
    def side(self) -> float:
        gaps = (self.channels - 1) * _GROUP_GAP + self.channels * (self.cells - 1) * _GAP
        room = self.block_width - _BLOCK_GAP - self.name_width - gaps
        return min(room / (self.cells * self.channels), _LARGEST_TILE, _TALLEST / self.depth - 1)

    @property
    def bottom(self) -> float:
        return self.top + self.depth * (self.side + 2 * _GAP) + _GROUP_GAP

    def locate(self, row: int, channel: int, cell: int) -> tuple[float, float]:
        block, down = divmod(row, self.depth)
        group = self.cells * (self.side + _GAP) - _GAP + _GROUP_GAP
        left = _MARGIN + block * self.block_width + self.name_width + channel * group
        return left + cell * (self.side + _GAP), self.top + down * (self.side + 2 * _GAP)


def draw_cell_panel(rows: Sequence[PanelRow], style: PanelStyle) -> CellPanel:
    """Draw the rows on a journal's column or page, with a caption on contrast and scale."""
    keys = list(rows[0].pictures[0].channels)
    keys = [r for r in keys if all(r in p.channels for row in rows for p in row.pictures)]
    pictures = [picture for row in rows for picture in row.pictures]
    own_names = _find_shared_names(pictures)
    channels = _choose_channels(keys, [_find_channel(n, keys, own_names) for n in style.channels])
    chosen = _read_colours(style.colours, keys, own_names)
    merged = _choose_merged(keys, channels if style.channels else []) if MERGE in channels else []
    is_transmitted = any(one.is_transmitted for one in pictures)
    # Green and magenta add up to white where they overlap. Transmitted light in grey would look
    # the same, so it stays out of such a merge.
    if is_transmitted and len(merged) > 2 and Role.CELL not in chosen:
        merged = [key for key in merged if key != Role.CELL]
    # Rings are drawn where a channel stands alone, or else on the merge.
    ringed = {key: key for key in channels}
    ringed[MERGE] = next((r for r in merged if r in pictures[0].spots and r not in channels), MERGE)
    colours = {key: {key: chosen.get(key, "grey")} for key in keys}
    colours[MERGE] = _choose_colours(merged, chosen, is_transmitted)
    names = [[*_wrap(row.protein), *_wrap(row.condition)] for row in rows]
    calls = [wrap(row.call, _CALL_LETTERS, break_long_words=False) for row in rows]
    letters = max(len(line) for lines in (*names, *calls) for line in lines)
    grid = _fit_grid(rows, len(channels), _LETTER * letters + 2)
    headings = head_channels(keys, own_names) | {
        _find_channel(name, keys, own_names): label for name, label in style.labels.items() if label
    }
    bars = [[measure_bar(picture) for picture in row.pictures] for row in rows]
    is_one_scale = len({bar for row in bars for bar in row}) == 1
    caption = _write_caption(rows, style.contrast, channels, colours[MERGE], headings)
    caption += _describe_scale(rows, bars[0][0][1] if is_one_scale else "")

    title = fill(style.title, int(grid.width / 2.1))
    lines = fill(caption, int(grid.width / 1.32))
    grid = replace(grid, top=_MARGIN + _LINE * (1.3 * len(title.splitlines()) + 1.4))
    height = grid.bottom + 0.85 * _LINE * len(lines.splitlines()) + _MARGIN
    figure = AnyScriptFigure((grid.width * MM, height * MM), facecolor=LIGHT.paper)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    set_italic(axes, style.italic)
    _write(axes, _MARGIN, _MARGIN, title, size=SMALL + 1, weight="bold", va="top")
    _write(axes, _MARGIN, grid.bottom, lines, size=SMALL - 2, va="top")

    tiles, limits = [], _share_limits(rows, keys, style.contrast)
    for at, row in enumerate(rows):
        x, y = grid.locate(at, 0, 0)
        _write_name(axes, x - 1.2, y + grid.side / 2, names[at], calls[at])
        for across, channel in enumerate(channels):
            for number, picture in enumerate(row.pictures):
                pixels = _render(picture, colours[channel], limits[at])
                tiles.append(Tile(at, number, channel, *grid.locate(at, across, number), pixels))
            if at % grid.depth == 0:
                (left, _), (last, _) = (grid.locate(at, across, n) for n in (0, grid.cells - 1))
                _write(axes, (left + last + grid.side) / 2, y - 1, headings[channel], ha="center")
    for tile in tiles:
        extent = (tile.x, tile.x + grid.side, tile.y + grid.side, tile.y)
        axes.imshow(tile.pixels, extent=extent, interpolation="none")
        picture = rows[tile.row].pictures[tile.number]
        if picture.outline is not None:
            _draw_outline(axes, tile, grid.side, picture.outline)
        _draw_rings(axes, tile, grid.side, picture.spots.get(ringed[tile.channel], ()))
        own = bars[tile.row]
        is_new = tile.number == 0 or own[tile.number] != own[tile.number - 1]
        if tile.channel == channels[0] and is_new:
            share, label = own[tile.number]
            _draw_bar(axes, tile, grid.side, share, "" if is_one_scale and tile.row else label)
    axes.set(xlim=(0, grid.width), ylim=(height, 0))
    return CellPanel(figure, caption, tiles, grid.side)


def head_channels(keys: Sequence[str], own: Mapping[str, str]) -> dict[str, str]:
    """Give each channel's heading: its ``own`` name in the files, or else its role."""
    markers = [key for key in keys if is_marker(key)]
    usual = {
        key: name_marker(key) if markers[1:] and key != Role.MARKER else "Marker" for key in markers
    }
    return _HEADINGS | usual | dict(own)


def _find_shared_names(pictures: Sequence[CellPicture]) -> dict[str, str]:
    """Give the channels' names on which all the pictures' files agree."""
    return {
        key: name
        for key, name in pictures[0].names.items()
        if all(one.names.get(key, "").casefold() == name.casefold() for one in pictures)
    }


def _find_channel(name: str, keys: Sequence[str], own: Mapping[str, str]) -> str:
    """Give the key of the channel that a user means, as by ``signal``, ``GFP`` or ``marker``."""

    def list_names(key: str) -> list[str]:
        names = (
            key,
            name_marker(key),
            own.get(key, key),
            "marker" if is_marker(key) else key,
        )
        return [one.casefold() for one in names]

    meant = (key for key in keys if name.casefold() in list_names(key))
    return name if name in _HEADINGS else next(meant, name)


def _describe_absent(name: str, offered: Sequence[str]) -> str:
    return (
        f"There is no channel {name} that all these samples have; "
        f"choose among {', '.join(map(name_marker, offered))}."
    )


def _choose_merged(keys: list[str], chosen: list[str]) -> list[str]:
    """Merge the ``chosen`` channels if they are several; else the signal and a marker, or all."""
    if len(merged := [key for key in keys if key in chosen]) > 1:
        return merged
    markers = [key for key in (*merged, *keys) if is_marker(key)]
    return [Role.SIGNAL, markers[0]] if markers else keys


def _choose_channels(keys: list[str], wanted: Sequence[str]) -> list[str]:
    offered = [*map(str, keys), *([MERGE] if len(keys) > 1 else [])]
    if absent := [name for name in wanted if name not in offered]:
        raise PlastError(_describe_absent(absent[0], offered))
    return list(dict.fromkeys(wanted)) or offered


def _wrap(name: str) -> list[str]:
    """Break a name at spaces and hyphens, and within a word only if that is very long."""
    lines = wrap(name, _NAME_LETTERS, break_long_words=False)
    return [part for line in lines for part in wrap(line, _NAME_LETTERS + 8)]


def _fit_grid(rows: Sequence[PanelRow], channels: int, name_width: float) -> _Grid:
    """Take one column if the cells are large enough there, or else what makes them largest."""
    shape = len(rows), max(len(row.pictures) for row in rows), channels, name_width
    narrow = _Grid(COLUMN / MM, 1, *shape)
    wide = (_Grid(PAGE / MM, blocks, *shape) for blocks in (1, 2, 3))
    return narrow if narrow.side >= _AMPLE_TILE else max(wide, key=lambda grid: grid.side)


def _share_limits(rows: Sequence[PanelRow], keys: list[str], contrast: Contrast) -> list[Limits]:
    """Give each row the range of each channel, shared between rows as ``contrast`` says."""
    if contrast not in CONTRASTS:
        raise PlastError(f"There is no contrast {contrast}; choose {', '.join(CONTRASTS)}.")
    owners = [
        {"protein": r.protein, "shared": "", "separate": n}[contrast] for n, r in enumerate(rows)
    ]
    groups: dict[object, list[CellPicture]] = {}
    for owner, row in zip(owners, rows, strict=True):
        groups.setdefault(owner, []).extend(row.pictures)
    limits = {
        owner: {key: find_limits(one.channels[key] for one in pictures) for key in keys}
        for owner, pictures in groups.items()
    }
    return [limits[owner] for owner in owners]


def _render(
    picture: CellPicture, colours: Mapping[str, str], limits: Limits
) -> NDArray[np.float32]:
    """Add some channels in their colours."""
    total = np.zeros((*picture.pixels.shape, 3), np.float32)
    for key, colour in colours.items():
        image = picture.channels[key]
        # Transmitted light is scaled by itself, since its brightness is only the lamp's.
        is_own = key == Role.CELL and picture.is_transmitted
        level = stretch(image, find_limits([image]) if is_own else limits[key])
        # Grey is dimmed under other colours, so that it does not drown them.
        is_alone = colour == "grey" and len(colours) == 1
        total += level[..., None] * (1 if is_alone else COLOURS[colour])
    return np.minimum(total, 1)


def _choose_colours(
    merged: list[str], chosen: Mapping[str, str], is_transmitted: bool
) -> dict[str, str]:
    """Colour the signal green and the next channel magenta, which the colour-blind tell apart."""
    colours = dict(chosen)
    for key in merged:
        usual = ("magenta", "blue", "cyan", "yellow", "green", "red")
        first = {Role.SIGNAL.value: "green", Role.CELL.value: "grey" if is_transmitted else "blue"}
        free = (one for one in (first.get(key), *usual) if one and one not in colours.values())
        colours.setdefault(key, next(free, "grey"))
    return {key: colours[key] for key in merged}


def _read_colours(
    given: Mapping[str, str], keys: Sequence[str], names: Mapping[str, str]
) -> dict[str, str]:
    colours = {}
    for name, word in given.items():
        if (key := _find_channel(name, keys, names)) not in keys:
            raise PlastError(_describe_absent(name, keys))
        colours[key] = word.strip().lower().replace("gray", "grey")
        if colours[key] not in COLOURS:
            raise PlastError(f"A channel cannot be {word}; choose among {', '.join(COLOURS)}.")
    return colours


def _draw_outline(axes: Axes, tile: Tile, side: float, inside: Mask) -> None:
    """Draw a dashed line midway between the cell's pixels and those around them."""
    from skimage.measure import find_contours

    for points in find_contours(inside.astype(float), 0.5):
        y, x = (points.T + 0.5) * side / len(inside)
        axes.plot(tile.x + x, tile.y + y, color=_OUTLINE, lw=0.5, dashes=(3, 2), gid="outline")


def _draw_rings(
    axes: Axes, tile: Tile, side: float, spots: Sequence[tuple[float, float, float]]
) -> None:
    """Ring each spot at twice its width, so that none of it is hidden."""
    pixel, frame = side / len(tile.pixels), Rectangle((tile.x, tile.y), side, side)
    frame.set_transform(axes.transData)
    for y, x, width in spots:
        centre = tile.x + (x + 0.5) * pixel, tile.y + (y + 0.5) * pixel
        ring = Circle(centre, max(width * pixel, 0.4), fill=False, ec=_RING, lw=0.4, gid="ring")
        axes.add_patch(ring).set_clip_path(frame)


def measure_bar(picture: CellPicture) -> tuple[float, str]:
    """Give a round length's share of a picture's width, and its label: in µm only if known."""
    size, unit = (picture.pixel_size.microns, "µm") if picture.pixel_size else (1.0, "px")
    return choose_bar(len(picture.pixels) * size, unit)


def choose_bar(width: float, unit: str) -> tuple[float, str]:
    """Choose a round length of up to about half a width. Give its share of that, and its label."""
    length = _LENGTHS[np.searchsorted(_LENGTHS, 0.55 * width) - 1]
    return round(float(length / width), 4), f"{length:g} {unit}"


def draw_bar_in(axes: Axes, share: float, label: str) -> None:
    """Draw a scale bar in axes that hold one picture."""
    place: dict[str, Any] = {"transform": axes.transAxes, "color": "white"}
    axes.add_patch(Rectangle((0.05, 0.05), share, 0.03, lw=0, gid="bar", **place))
    axes.text(0.05, 0.11, label, size=SMALL - 2, bbox=_BAR_BACKING, **place)


def _draw_bar(axes: Axes, tile: Tile, side: float, share: float, label: str) -> None:
    left, base, thickness = tile.x + 0.05 * side, tile.y + 0.92 * side, 0.03 * side
    axes.add_patch(Rectangle((left, base), share * side, thickness, fc="white", lw=0, gid="bar"))
    _write(axes, left, base - 0.5, label, size=SMALL - 2, color="white", bbox=_BAR_BACKING)


def _write(axes: Axes, x: float, y: float, text: str, **look: object) -> None:
    if text:
        look = {"size": SMALL - 1, "color": LIGHT.ink, "parse_math": False} | look
        axes.text(x, y, text, **look)  # type: ignore[arg-type]


def _write_name(axes: Axes, right: float, middle: float, name: list[str], call: list[str]) -> None:
    """The name and the call below it are centred together."""
    between = middle + (0.9 * len(name) - 0.8 * len(call)) * _LINE / 2
    _write(axes, right, between, "\n".join(name), ha="right", va="bottom")
    look = {"size": SMALL - 2, "color": _CALL, "ha": "right", "va": "top"}
    _write(axes, right, between + 0.2, "\n".join(call), **look)


def _write_caption(
    rows: Sequence[PanelRow],
    contrast: Contrast,
    channels: list[str],
    merged: Mapping[str, str],
    headings: Mapping[str, str],
) -> str:
    picked, proteins = {row.is_picked for row in rows}, len({row.protein for row in rows})
    which = "Typical" if picked == {False} else "Picked" if all(picked) else "Typical and picked"
    if contrast == "protein" and proteins in (1, len(rows)):
        contrast = "shared" if proteins == 1 else "separate"
    pictures = [picture for row in rows for picture in row.pictures]
    caption = f"{which} cells"
    if depths := sorted({one.depth for one in pictures if one.depth}):
        caption += f"; of Z-stacks, the {' or '.join(depths)}"
        caption += "" if any(one.spots for one in pictures) else " that was measured"
    if any(key in (*channels, *merged) for one in pictures for key in one.spots):
        caption += ". Rings are the foci that were counted in the central cell and any bud"
    if any(one.outline is not None for one in pictures):
        caption += ". Dashed lines are the outlines that were measured"
    if any(row.call for row in rows):
        caption += ". Under each name is the compartment that was called from all its cells"
    caption += f". Contrast is linear, and {CONTRASTS[contrast]}"
    if Role.CELL in (*channels, *merged) and any(one.is_transmitted for one in pictures):
        caption += "; transmitted light is scaled cell by cell"
    if merged:
        colours = (f"{headings[key]} in {colour}" for key, colour in merged.items())
        caption += f". Merge: {', '.join(colours)}"
    return caption + "."


def _describe_scale(rows: Sequence[PanelRow], bar: str) -> str:
    sizes = {picture.pixel_size for row in rows for picture in row.pictures}
    scale = f" Scale bar: {bar}" if bar else " Each scale bar bears its length"
    if len(sizes) == 1 and (size := next(iter(sizes))):
        source = "as entered" if size.is_entered else "from the files"
        return f"{scale} ({size.microns:.4g} µm per pixel, {source})."
    if None in sizes:
        return f"{scale} ({'some pixel sizes are' if any(sizes) else 'the pixel size is'} unknown)."
    return f"{scale}."
