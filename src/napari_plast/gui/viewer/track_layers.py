"""The layers of a movie's tracks: napari's own Tracks, and each body in its track's colour."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from napari.utils import Colormap

from napari_plast.gui.viewer.canvas import KEPT, Canvas
from napari_plast.gui.viewer.fast_layers import colour_labels
from napari_plast.report.style import PALETTE

if TYPE_CHECKING:
    from napari_plast.imaging.cells import Cells

TAILS, COLOURS = "tracks", "track colours"
_STEPS = Colormap(list(PALETTE), name="tracks", interpolation="zero")


def show_tails(canvas: Canvas, tracks: pd.DataFrame, fields: list[str], has_depth: bool) -> None:
    """Show the paths of `Movies.tracks`, on a slider of time that goes through these fields."""
    canvas.clear(TAILS)
    # After a run, the tracks may be read before the slider has caught up with the movie's frames.
    if (tracks := tracks[tracks["field"].isin(fields)]).empty:
        return
    tracks = tracks.assign(t=pd.Index(fields).get_indexer(tracks["field"]), z=0)
    tracks = tracks.sort_values(["track", "t"])
    mothers = tracks[tracks["mother"].isin(tracks["track"])].groupby("track")["mother"].first()
    canvas.show_tracks(
        TAILS,
        tracks[["track", "t", *["z"] * has_depth, "y", "x"]].to_numpy(float),
        features={"colour": (tracks["track"].to_numpy() % len(PALETTE) + 0.5) / len(PALETTE)},
        graph={int(bud): [int(mother)] for bud, mother in mothers.items()},
        color_by="colour",
        colormaps_dict={"colour": _STEPS},
        blending="translucent_no_depth",
        tail_length=10,
        tail_width=3,
    )


def colour_bodies(canvas: Canvas, cells: "Cells", bodies: pd.DataFrame) -> None:
    """Outline one frame's bodies, given as rows of `Movies.tracks`, in their tracks' colours."""
    places = pd.Index(bodies["body"]).get_indexer(cells.bodies.ravel())
    labels = np.append(bodies["track"], 0)[places].reshape(cells.bodies.shape)
    layer = canvas.show_labels(COLOURS, labels, (0, 0), KEPT)
    colours = {track: PALETTE[track % len(PALETTE)] for track in bodies["track"].tolist()}
    layer.colormap = colour_labels(colours)
    layer.editable = False
