"""napari's layers of images and of labels, drawn faster, and the labels with the editor's undo.

They override private methods of napari's with faster ones that give the same, so if napari renames
those, only speed is lost. The classes keep their parents' names, by which napari finds writers.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari import layers
from napari.utils import DirectLabelColormap

_LARGEST_TABLE = 2**22


class _LateThumbnail:
    """A layer's thumbnail is drawn once it has stopped changing, and not at every step."""

    put_off: Callable[[Callable[[], None]], None] | None = None

    def _update_thumbnail(self) -> None:
        if self.put_off:
            self.put_off(self._draw_thumbnail)
        else:
            self._draw_thumbnail()

    def _draw_thumbnail(self) -> None:
        super()._update_thumbnail()  # type: ignore[misc]


class Image(_LateThumbnail, layers.Image):  # type: ignore[misc]
    """An image layer whose thumbnail does not slow a slider."""


class Labels(_LateThumbnail, layers.Labels):  # type: ignore[misc]
    """Labels whose undo is the editor's, which also covers links and never leaves its field."""

    step: Callable[[int], None] | None = None

    def undo(self) -> None:
        if self.step:
            self.step(-1)

    def redo(self) -> None:
        if self.step:
            self.step(1)

    def _slice_dtype(self) -> Any:
        # napari would find this out by compiling a loop, for seconds after each install.
        return np.dtype(np.uint8) if self.dtype == np.int32 else super()._slice_dtype()

    def _calculate_contour(self, labels: Any, data_slice: tuple[slice, ...]) -> Any:
        if self.contour < 1 or labels.ndim != 2 or labels[data_slice].size < labels.size:
            return super()._calculate_contour(labels, data_slice)
        return labels * _find_edges(labels, self.contour)


class LabelColours(DirectLabelColormap):  # type: ignore[misc]
    """Colours that are looked up in a table. napari would compile a loop, for seconds."""

    def map(self, values: Any) -> Any:
        if not isinstance(values, np.ndarray):
            return super().map(values)
        ids, places = np.unique(values, return_inverse=True)
        colours = [DirectLabelColormap.map(self, label) for label in ids.tolist()]
        return np.array(colours, np.float32)[places.reshape(values.shape)]

    def _data_to_texture(self, values: Any) -> Any:
        convert = super()._data_to_texture
        listed = [label for label in self.color_dict if label is not None]
        is_plain = isinstance(values, np.ndarray) and values.dtype == np.int32
        if not is_plain or self.use_selection or max(listed) > _LARGEST_TABLE:
            return convert(values)
        table = np.full(max(listed) + 2, convert(np.int32(max(listed) + 1)))
        table[listed] = [convert(np.int32(label)) for label in listed]
        return table.take(values, mode="clip")


def colour_labels(colours: Mapping[int, str], others: str = "transparent") -> LabelColours:
    """Give some labels these colours, and all ``others`` but the background one colour."""
    return LabelColours(color_dict={0: "transparent", None: others, **colours})


def _find_edges(labels: Any, width: int) -> Any:
    """Find the pixels beside a higher label, or within ``width`` steps of a lower one."""
    import cv2

    plane = labels.astype(np.uint16 if labels.max() < 2**16 else np.float64)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    return cv2.dilate(plane, cross) != cv2.erode(plane, cross, iterations=width)
