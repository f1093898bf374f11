"""Filtering only around a field's cells, which mostly cover a small part of it."""

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Indices, Pixel
from napari_plast.imaging.objects import Objects

# Cutting saves no time if the close-ups cover more than this share of the image, or if the image
# has fewer pixels than this.
_LARGEST_SHARE, _FEWEST_PIXELS = 0.7, 8000


class Closeups:
    """The surroundings of each object, side by side; or the whole image, if it is crowded or small.

    A filter that reaches no further than ``margin``, with ``cv2.BORDER_REFLECT``, gives the
    objects' pixels the same values either way.

    Attributes
    ----------
    pixels
        Where each of `Objects.pixels` lies in what `cut` gives.
    """

    def __init__(self, objects: Objects, margin: int) -> None:
        self.pixels = objects.pixels
        self._windows: list[tuple[slice, slice | Indices]] = []
        height, width = objects.shape
        if height * width < _FEWEST_PIXELS:
            return
        top, left, bottom, right = objects.boxes
        rows = int((bottom - top).max(initial=0)) + 2 * margin
        widths = right - left + 2 * margin
        if rows > height or not 0 < rows * widths.sum() < _LARGEST_SHARE * height * width:
            return
        top, left = (top - margin).clip(0, height - rows), left - margin
        mirrored = np.arange(-margin, width + margin) % (2 * width)
        mirrored = np.minimum(mirrored, 2 * width - 1 - mirrored)
        for y, x, end in zip(top.tolist(), left.tolist(), (left + widths).tolist(), strict=True):
            is_inside = x >= 0 and end <= width
            columns = slice(x, end) if is_inside else mirrored[x + margin : end + margin]
            self._windows.append((slice(y, y + rows), columns))
        owner, y, first, last = objects.runs
        start = widths.cumsum() - widths - left
        moves = (y - top[owner]) * widths.sum() + start[owner] - y * width
        self.pixels = self.pixels + moves.repeat(last - first + 1)

    def cut(self, image: NDArray[Pixel]) -> NDArray[Pixel]:
        """Give the parts of an image that show the objects and their margins, as one image."""
        if not self._windows:
            return image
        return np.concatenate([image[window] for window in self._windows], axis=1)

    def pick(self, closeups: NDArray[Pixel]) -> NDArray[Pixel]:
        """Give each labelled pixel's value, from an image that `cut` gave or a filtered copy."""
        return closeups.ravel().take(self.pixels)
