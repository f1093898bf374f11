"""Names that are laid out whenever a plot is drawn, so that none collide at any size or zoom."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, Locator
from matplotlib.transforms import Bbox, IdentityTransform

from napari_plast.arrays import Vector
from napari_plast.report.style import SMALL, Theme, literal

Named = tuple[str, Vector]
"""A name, and its place in the axes' coordinates."""

_MOST_MINOR = 150
_DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
# In points: the distances at which a name is tried, the radius of a dot, and a row's name.
_GAPS = (5, 14, 26, 40)
_MARKER = 4
_ROW_HEIGHT = 1.25 * SMALL


class PointLabels(Artist):
    """Names beside the points of a plot. Each takes the nearest free place, or is left out.

    The ``major`` names come first, and may lie far off at the end of a line. The ``minor`` ones
    are written only while few of them are in view.

    Attributes
    ----------
    placed
        The names that were last drawn, with their boxes in pixels.
    """

    zorder = 5

    def __init__(self, major: Sequence[Named], minor: Sequence[Named], theme: Theme) -> None:
        super().__init__()
        self._major, self._minor, self._theme = major, minor, theme
        self.placed: list[tuple[str, Bbox]] = []
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        major, minor = self._list_in_view(self._major), self._list_in_view(self._minor)
        minor = minor if len(minor) <= _MOST_MINOR else []
        per_point = renderer.points_to_pixels(1)
        taken = [Bbox([at, at]).padded(_MARKER * per_point * 0.9) for _, at in major]
        self.placed, texts = [], []
        for number, (name, at) in enumerate([*major, *minor]):
            is_major = number < len(major)
            text = self._make_text(name, is_major)
            half = np.divide(text.get_window_extent(renderer).size, 2) + per_point
            for gap in _GAPS if is_major else _GAPS[:1]:
                if box := self._find_room(at, half, gap * per_point, taken):
                    text.set_position(box.get_points().mean(axis=0))
                    if gap > _GAPS[0]:
                        self._draw_line(renderer, at, np.clip(at, box.min, box.max))
                    taken.append(box)
                    texts.append(text)
                    self.placed.append((name, box))
                    break
        for text in texts:
            text.draw(renderer)

    def _list_in_view(self, named: Sequence[Named]) -> list[Named]:
        axes: Any = self.axes
        pixels = axes.transData.transform(np.reshape([at for _, at in named], (-1, 2)))
        inside = ((pixels >= axes.bbox.min) & (pixels <= axes.bbox.max)).all(axis=1)
        return [(named[row][0], pixels[row]) for row in np.flatnonzero(inside).tolist()]

    def _find_room(self, at: Vector, half: Vector, gap: float, taken: list[Bbox]) -> Bbox | None:
        axes: Any = self.axes
        for middle in at + _DIRECTIONS * (half + gap):
            box = Bbox([middle - half, middle + half])
            fits = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
            if fits and not box.count_overlaps(taken):
                return box
        return None

    def _make_text(self, name: str, is_major: bool) -> Text:
        # Names get a backing and not an outline, which would turn an SVG's letters into shapes.
        backing = {"facecolor": self._theme.paper, "alpha": 0.75, "linewidth": 0, "pad": 0.8}
        text = Text(
            text=literal(name),
            color=self._theme.ink,
            size=SMALL if is_major else SMALL - 1,
            weight="bold" if is_major else "normal",
            ha="center",
            va="center",
            bbox=backing,
        )
        text.set(figure=self.figure, transform=IdentityTransform())
        return text

    def _draw_line(self, renderer: Any, start: Vector, end: Vector) -> None:
        x, y = np.transpose([start, end])
        line = Line2D(x, y, color=self._theme.ink, linewidth=0.6, transform=IdentityTransform())
        line.draw(renderer)


class _RowsThatFit(Locator):
    """Puts a tick on every row in view or, if their names would collide, on every n-th."""

    def __init__(self, axes: Axes, rows: int) -> None:
        self._axes, self._rows = axes, rows

    def __call__(self) -> list[float]:
        low, high = sorted(self._axes.get_ylim())
        room = self._axes.bbox.height * 72 / self._axes.figure.dpi / _ROW_HEIGHT
        step = max(int(np.ceil((high - low) / max(room, 1))), 1)
        first = max(int(np.ceil(low / step)) * step, 0)
        return list(range(first, min(int(high) + 1, self._rows), step))


def name_rows_that_fit(axes: Axes, names: Sequence[str]) -> None:
    """Name the rows 0, 1, ... of a plot, or as many as there is room for."""
    axes.yaxis.set_major_locator(_RowsThatFit(axes, len(names)))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda y, _: literal(names[round(y)]) if 0 <= round(y) < len(names) else "")
    )
