"""The ways in which instruments and programs name their files, and choosing among them."""

from napari_plast.io.screen.names.layouts import (
    cell_acdc,
    exports,
    harmony,
    imagexpress,
    incell,
    metamorph,
    micromanager,
    nikon_jobs,
    ome,
    simple,
    yokogawa,
)
from napari_plast.io.screen.names.layouts.layout import Layout
from napari_plast.io.screen.names.naming import Folder, spread

# They are tried in this order, so a narrow form stands before a wider one that fits it too.
LAYOUTS = (
    simple.UCSF,
    harmony.LAYOUT,
    yokogawa.LAYOUT,
    simple.SCANR,
    simple.LEICA_MATRIX,
    simple.CELLOMICS,
    simple.CYTATION,
    incell.LAYOUT,
    imagexpress.LAYOUT,
    nikon_jobs.LAYOUT,
    metamorph.LAYOUT,
    micromanager.PLANES,
    micromanager.STACKS,
    micromanager.NDTIFF,
    cell_acdc.LAYOUT,
    ome.ZARR_PLATE,
    ome.TIFF_SETS,
    exports.LAYOUT,
)


def choose_layout(folder: Folder) -> Layout | None:
    """Give the layout that most of a folder's images have, if there is one."""
    sample = spread(list(folder.files), 200)
    for layout in LAYOUTS:
        judged = [path for path in sample if not layout.explain_extra(path)]
        if 2 * sum(layout.fits(folder, path) for path in judged) > len(judged):
            return layout
    return None
