"""A value for each well, on a picture of the plate."""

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
# Brightness and agreement belong to a sample, so all its wells show the same.
_LABELS = {"brightness": "log10 brightness\nof the sample", "agreement": "agreement\nof the sample"}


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
    axes: Axes, table: pd.DataFrame, plate: str, measure: str, theme: Theme = LIGHT
) -> dict[tuple[int, int], str]:
    """Draw one plate of what `tabulate_wells` gave, on a colour scale that all plates share.

    Returns
    -------
    The well at each (row, column); that is at y = row, x = column.
    """
    every = table[measure].astype(float)
    every = np.log10(every.where(every > 0)) if measure == "brightness" else every
    own = table.assign(value=every)[table["plate"] == plate].set_index("well")
    wells = {place: well for well in own.index if (place := locate_well(well))}
    if not wells:
        draw_message(axes, "No well has a name such as B07, so the plate cannot be drawn.", theme)
        return {}
    prepare_axes(axes, theme, title=literal(plate))
    rows, columns = next(size for size in PLATE_FORMATS if (np.array(list(wells)) < size).all())
    grid = np.full((rows, columns), np.nan)
    for place, well in wells.items():
        grid[place] = own["value"][well]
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
    if every.min() < every.max():
        discs.set_clim(every.min(), every.max())
    axes.add_collection(discs)
    crossed = np.reshape([place for place, well in wells.items() if own["flagged"][well]], (-1, 2))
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
    add_colour_bar(axes, discs, _LABELS.get(measure, measure), theme)
    return wells
