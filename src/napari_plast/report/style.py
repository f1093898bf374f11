"""What all plots share: colours, plain text and saving."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any, Generic, Literal, TypeVar

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import is_color_like, to_rgba
from matplotlib.figure import Figure

from napari_plast.errors import PlastError
from napari_plast.io.outputs import writing_in_memory
from napari_plast.report.fonts import AnyScriptFigure

PLOT_ENDINGS = (".png", ".svg", ".pdf")

# Okabe and Ito's colours, then some of Paul Tol's; all show on white and on dark grey.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9",
    "#D55E00", "#B5A81F", "#AA4499", "#44AA99", "#8877DD",
)  # fmt: skip
ACCENT = "#D55E00"
MUTED = "#949494"
SMALL = 8

MM = 1 / 25.4
COLUMN, PAGE = 89 * MM, 183 * MM
"""The widths of a journal's one and two columns, in inches."""

Drawn = TypeVar("Drawn")
LONGEST_LABEL = 36
_DPI = 300
_LETTERS_PER_INCH = 12
# savefig has no arguments for these, so they are set while it runs. The first two keep the text
# of an SVG or a PDF editable.
_WHILE_SAVING: Any = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.image_inline": True,
    "image.composite_image": False,
    "savefig.bbox": "standard",
}
_SAVING = threading.Lock()


@dataclass(frozen=True)
class Theme:
    """The colours of a plot's text and background."""

    ink: str
    paper: str


LIGHT = Theme("#1d1f23", "#ffffff")


@dataclass(frozen=True)
class Plot(Generic[Drawn]):
    """A plot that can be drawn in a window, in its colours, and again on paper.

    Attributes
    ----------
    draw
        Draws on some axes, in a theme.
    width, height
        Its size on paper, in inches.
    """

    title: str
    draw: Callable[[Axes, Theme], Drawn]
    width: float = COLUMN
    height: float = 3.0

    def make_figure(self) -> Figure:
        """Draw it on white, under its title."""
        figure = make_figure(self.width, self.height, self.title)
        self.draw(figure.add_subplot(), LIGHT)
        return figure

    def save(self, path: Path) -> None:
        """Write it as PNG, SVG or PDF, by the file's ending."""
        save_figure(self.make_figure(), path)


def literal(text: object, letters: int = LONGEST_LABEL) -> str:
    """Give a user's text so that it is not read as a formula, shortened to fit a plot."""
    text = " ".join(str(text).split())
    if len(text) > letters:
        text = text[: letters - 1] + "…"
    return text.replace("$", r"\$")


def label_axis(text: str) -> str:
    """Break a measure's label into lines that fit beside a small plot."""
    return fill(literal(text, 3 * LONGEST_LABEL), LONGEST_LABEL)


def check_colours(colours: Iterable[str]) -> list[str]:
    """Give the user's colours, by name or as in ``#0072B2``, and refuse what is none."""
    named = [colour.strip().lower() for colour in colours]
    for colour in named:
        if not is_color_like(colour) or to_rgba(colour)[3] < 1:
            raise PlastError(f"There is no colour {colour}; give one such as teal or #0072B2.")
    return named


def set_italic(axes: Axes, words: Sequence[str]) -> None:
    """Have the user's words set in italics throughout a figure, as genotypes are."""
    if isinstance(axes.figure, AnyScriptFigure):
        axes.figure.italic = [words] if isinstance(words, str) else words


def prepare_axes(axes: Axes, theme: Theme, x: str = "", y: str = "", title: str = "") -> None:
    """Clear the axes, and give them the theme and their labels."""
    axes.clear()
    axes.set_axis_on()
    axes.set_aspect("auto")
    axes.figure.patch.set_facecolor(theme.paper)
    axes.set_facecolor(theme.paper)
    axes.spines[:].set_color(MUTED)
    axes.spines[["left", "bottom"]].set_visible(True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(which="both", color=MUTED, labelcolor=theme.ink, labelsize=SMALL, length=3)
    axes.set_xlabel(x, color=theme.ink, size=SMALL + 1)
    axes.set_ylabel(y, color=theme.ink, size=SMALL + 1)
    axes.set_title(title, color=theme.ink, size=SMALL + 2, loc="left")


def draw_message(axes: Axes, message: str, theme: Theme = LIGHT) -> None:
    """Show a sentence in place of a plot that has nothing to show."""
    prepare_axes(axes, theme)
    axes.set_axis_off()
    axes.text(
        0.5,
        0.5,
        message,
        color=theme.ink,
        size=SMALL + 1,
        ha="center",
        va="center",
        wrap=True,
        parse_math=False,
        transform=axes.transAxes,
    )


def label_rows(axes: Axes, names: Iterable[object], letters: int = LONGEST_LABEL) -> None:
    """Name the rows 0, 1, ... of a plot, from the top down."""
    labels = [literal(name, letters) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def mark_unlike(axes: Axes, is_unlike: Iterable[bool]) -> None:
    """Mark the rows whose images differ from their reference's, and say so under the plot."""
    marks = ["† " * bool(one) for one in is_unlike]
    if any(marks):
        labels = (one.get_text() for one in axes.get_yticklabels())
        axes.set_yticks(range(len(marks)), map(str.__add__, marks, labels))
        axes.set_xlabel(f"{axes.get_xlabel()}\n† not comparable with its\nreference: images differ")


def add_legend(axes: Axes, handles: dict[str, Artist], theme: Theme) -> None:
    """Say what each colour is, where it covers least."""
    labels = [literal(name) for name in handles]
    axes.legend(handles.values(), labels, frameon=False, fontsize=SMALL, labelcolor=theme.ink)


def add_key_above(axes: Axes, handles: Mapping[str, Artist], theme: Theme, columns: int) -> None:
    """Say what each colour is, above a plot that leaves no corner free."""
    axes.legend(
        handles.values(),
        handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        borderaxespad=0,
        handlelength=1.2,
        columnspacing=1,
        frameon=False,
        fontsize=SMALL,
        labelcolor=theme.ink,
    )


def add_colour_bar(
    axes: Axes,
    colours: ScalarMappable,
    label: str,
    theme: Theme,
    cut: Literal["neither", "min", "both"] = "neither",
) -> None:
    """Put a colour bar to the right. It is a child of the axes, and goes when they are cleared.

    It is pointed at the ends where the scale is ``cut`` short of the most extreme values.
    """
    bar = Colorbar(axes.inset_axes((1.03, 0, 0.035, 1)), colours, extend=cut)
    bar.set_label(label, color=theme.ink, size=SMALL + 1)
    bar.ax.tick_params(color=MUTED, labelcolor=theme.ink, labelsize=SMALL)
    bar.ax.spines[:].set_visible(False)


def make_figure(width: float = PAGE, height: float = 5, title: str = "") -> Figure:
    """Give a white figure of that size in inches, which needs no display."""
    figure = AnyScriptFigure((width, height), layout="constrained", facecolor=LIGHT.paper)
    if title:
        set_title(figure, fill(title, round(_LETTERS_PER_INCH * width)), LIGHT)
    return figure


def set_title(figure: Figure, title: str, theme: Theme) -> None:
    """Write at the top left of a figure."""
    figure.suptitle(
        title, x=0.01, ha="left", size=SMALL + 1, weight="bold", color=theme.ink, parse_math=False
    )


def check_plot_path(path: Path) -> None:
    """Refuse a name that `save_figure` could not write."""
    if path.suffix.lower() not in PLOT_ENDINGS:
        raise PlastError(f"Cannot save a plot as {path}; end the name in .png, .svg or .pdf.")


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure as PNG, or as SVG or PDF with text that can be edited, by the ending."""
    check_plot_path(path)
    # Two threads in rc_context at once would each restore the other's settings.
    with writing_in_memory(path) as file, _SAVING, rc_context(_WHILE_SAVING):
        figure.savefig(
            file, format=path.suffix[1:].lower(), dpi=_DPI, facecolor=LIGHT.paper, transparent=False
        )
