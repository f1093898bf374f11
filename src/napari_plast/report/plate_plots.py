"""A value for each well, on a picture of the plate."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection

from napari_plast.io.screen.wells import PLATE_FORMATS, ROWS, locate_well
from napari_plast.project.questions import Questions
from napari_plast.project.search.queries import name_samples
from napari_plast.report.style import (
    LIGHT,
    MUTED,
    SMALL,
    Theme,
    add_colour_bar,
    draw_message,
    literal,
    prepare_axes,
)

WELL_MEASURES = ("cells", "brightness", "agreement")


def tabulate_wells(project: Questions) -> pd.DataFrame:
    """Give each well's protein and cell count, with that protein's brightness and agreement."""
    fields = project.fields()
    fields["protein"] = name_samples(fields)
    wells = fields[fields["well"] != ""].groupby(["plate", "well"], as_index=False)
    table = wells.agg(protein=("protein", "first"), cells=("cells", "sum"))
    trust = project.in_condition(None).queries().fit.trust
    table = table.merge(trust.drop(columns="cells"), on="protein", how="left")
    return table.assign(flagged=table["dim"].ne(False) | (table["cells"] == 0))


def draw_wells(
    axes: Axes, wells: pd.DataFrame, plate: str, measure: str, theme: Theme = LIGHT
) -> dict[tuple[int, int], str]:
    """Draw one plate of what `tabulate_wells` gave, on a colour scale that all plates share."""
    values = wells[measure].astype(float)
    values = np.log10(values.where(values > 0)) if measure == "brightness" else values
    # Wells of one sample have the same brightness and agreement.
    label = {
        "brightness": "log10 brightness\nof the sample",
        "agreement": "agreement\nof the sample",
    }
    own = wells["plate"] == plate
    limits = (values.min(), values.max()) if values.min() < values.max() else None
    by_well = dict(zip(wells.loc[own, "well"], values[own], strict=True))
    return draw_plate(
        axes,
        by_well,
        label.get(measure, measure),
        theme,
        set(wells.loc[own & wells["flagged"], "well"]),
        plate,
        limits,
    )


def draw_plate(
    axes: Axes,
    values: Mapping[str, float],
    label: str,
    theme: Theme = LIGHT,
    flagged: Collection[str] = (),
    title: str = "",
    limits: tuple[float, float] | None = None,
) -> dict[tuple[int, int], str]:
    """Colour each well of one plate by its value, and cross the flagged wells.

    Parameters
    ----------
    limits
        The ends of the colour scale, so that several plates can share one.

    Returns
    -------
    The well at each (row, column); that is at y = row, x = column.
    """
    wells = {place: well for well in values if (place := locate_well(well))}
    if not wells:
        draw_message(axes, "No well has a name such as B07, so the plate cannot be drawn.", theme)
        return {}
    prepare_axes(axes, theme, title=literal(title))
    rows, columns = next(size for size in PLATE_FORMATS if (np.array(list(wells)) < size).all())
    grid = np.full((rows, columns), np.nan)
    for place, well in wells.items():
        grid[place] = values[well]
    centres = np.indices(grid.shape)[::-1].reshape(2, -1).T
    discs = EllipseCollection(
        0.86,
        0.86,
        0,
        units="xy",
        offsets=centres,
        offset_transform=axes.transData,
        array=np.ma.masked_invalid(grid.ravel()),
        cmap="viridis",
        edgecolors=MUTED,
        linewidths=0.4,
    )
    discs.set_clim(*(limits or (None, None)))
    axes.add_collection(discs)
    crossed = np.array([place for place, well in wells.items() if well in flagged]).reshape(-1, 2)
    axes.scatter(
        crossed[:, 1],
        crossed[:, 0],
        5000 / columns**2 + 4,
        "white",
        marker="X",
        edgecolors="black",
        linewidths=0.5,
    )
    step = columns // 12
    axes.set_xticks(
        range(0, columns, step), [str(number + 1) for number in range(0, columns, step)]
    )
    axes.set_yticks(range(0, rows, step), ROWS[:rows:step])
    axes.tick_params(length=0, labelsize=SMALL - 1)
    axes.spines[:].set_visible(False)
    axes.set(xlim=(-0.6, columns - 0.4), ylim=(rows - 0.4, -0.6), aspect="equal")
    add_colour_bar(axes, discs, label, theme)
    return wells
