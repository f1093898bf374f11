"""Protein localization from images of cells: where a protein is, and whether it moved.

`locate` reads one image, and `Project` runs and questions a whole experiment.
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that napari's start and plast's cost nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
