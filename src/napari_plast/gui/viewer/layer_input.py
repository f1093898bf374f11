"""Taking a field from the image layers that are in the viewer."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QComboBox, QDialog, QDialogButtonBox, QFormLayout, QWidget

from napari_plast.arrays import Image, Vector
from napari_plast.errors import PlastError
from napari_plast.io.screen.roles import assign_words


@dataclass(frozen=True, eq=False)
class ChosenLayers:
    """The plane on view of each channel, and where the signal's lies in the viewer's world."""

    channels: dict[str, Image]
    scale: Vector
    offset: Vector


def ask_layers(parent: QWidget, viewer: Any) -> ChosenLayers | None:
    """Ask which layer is which channel, having guessed from their names."""
    images = [layer for layer in viewer.layers if isinstance(layer, ImageLayer) and not layer.rgb]
    if not images:
        raise PlastError("The viewer has no grey image layer; open an image in it first.")
    roles = assign_words({})
    dialog = QDialog(parent)
    dialog.setWindowTitle("Which layer is which channel?")
    form = QFormLayout(dialog)
    boxes = {}
    for role in ("signal", "cell", "nucleus"):
        box = boxes[role] = QComboBox()
        box.addItems([*(layer.name for layer in images), *["(none)"] * (role != "signal")])
        words = [
            set(map(roles.get, re.split(r"[\W_]+", layer.name.casefold()))) for layer in images
        ]
        # The user's own layers come before those of the field on view.
        fitting = sorted(
            (n for n in range(len(images)) if role in words[n]),
            key=lambda n: "plast" in images[n].metadata,
        )
        box.setCurrentIndex(fitting[0] if fitting else box.count() - 1)
        form.addRow(role.capitalize(), box)
    buttons = QDialogButtonBox(
        QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
    )
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    form.addRow(buttons)
    is_accepted = dialog.exec()
    chosen = {
        role: images[box.currentIndex()]
        for role, box in boxes.items()
        if box.currentIndex() < len(images)
    }
    dialog.deleteLater()
    if not is_accepted:
        return None
    channels = {role: _take_plane(layer, viewer) for role, layer in chosen.items()}
    if len({image.shape for image in channels.values()}) > 1:
        raise PlastError("The layers differ in size; open their files as a folder instead.")
    signal = chosen["signal"]
    return ChosenLayers(channels, np.array(signal.scale[-2:]), np.array(signal.translate[-2:]))


def _take_plane(layer: Any, viewer: Any) -> Image:
    from napari_plast.project.single_images import as_plane

    data = layer.data[0] if layer.multiscale else layer.data
    place = np.rint(layer.world_to_data(viewer.dims.point)[:-2]).astype(int)
    return as_plane(
        data[tuple(np.clip(place, 0, np.array(data.shape[:-2], int) - 1))], f"layer {layer.name}"
    )
