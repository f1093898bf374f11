"""Names for the kinds of array that pass between subpackages."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Pixel = TypeVar("Pixel", bound=np.generic)
"""For a function that gives an array of the same type as it takes."""

Image = NDArray[np.float32]
"""One plane (y, x), in the camera's units."""

Labels = NDArray[np.int32]
"""One plane of object ids: 0 is background, and ids may have gaps."""

Mask = NDArray[np.bool_]

Indices = NDArray[np.intp]

Matrix = NDArray[np.floating]
"""A row per cell or protein, a column per feature."""

Vector = NDArray[np.floating]
