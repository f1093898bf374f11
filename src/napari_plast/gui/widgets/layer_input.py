"""Taking a field from the image layers that are in the viewer."""

from typing import Any

import numpy as np
from napari.layers import Image as ImageLayer
from qtpy.QtWidgets import QComboBox, QWidget

from napari_plast.arrays import Image, Matrix
from napari_plast.errors import PlastError
from napari_plast.gui.viewer.canvas import get_role, is_ours
from napari_plast.gui.widgets.forms import ask_form
from napari_plast.gui.wording import ROLE_WORDS
from napari_plast.io.screen.channels.roles import ChannelName, read_role
from napari_plast.model import Role


def ask_layers(parent: QWidget, viewer: Any) -> dict[str, Image] | None:
    """Ask which layer is which channel, having guessed from names. Give their planes on view."""
    images = [layer for layer in viewer.layers if isinstance(layer, ImageLayer) and not layer.rgb]
    if not images:
        raise PlastError("The viewer has no grey image layer; open an image in it first.")
    boxes = {}
    for role in ("signal", "cell", "nucleus"):
        box = boxes[role] = QComboBox()
        box.addItems([*(layer.name for layer in images), *["(none)"] * (role != "signal")])
        fitting = [images.index(layer) for layer in _list_named(images, role)]
        box.setCurrentIndex(fitting[0] if fitting else box.count() - 1)
    rows = [(ROLE_WORDS[Role(role)], box) for role, box in boxes.items()]
    if not ask_form(parent, "Which layer is which channel?", rows):
        return None
    chosen = {
        role: images[box.currentIndex()]
        for role, box in boxes.items()
        if box.currentIndex() < len(images)
    }
    channels = {role: _take_plane(layer, viewer) for role, layer in chosen.items()}
    if len({image.shape for image in channels.values()}) > 1:
        raise PlastError("The layers differ in size; open their files as a folder instead.")
    return channels


def take_signal(viewer: Any) -> tuple[Any, Image, Image | None]:
    """Give the layer that shows the protein, its plane on view, and a nuclear stain's if any.

    It is the selected image. If that is named like another channel, such as DIC or DAPI, one that
    is named like a protein's, such as GFP, is taken instead.
    """
    images = [layer for layer in viewer.layers if isinstance(layer, ImageLayer)]
    images = [layer for layer in images if not layer.colorbar.visible or not is_ours(layer)]
    if not images:
        raise PlastError("Open an image first: drop it on napari, or use File ▸ Open File(s).")
    others = [*_list_named(images, "cell"), *_list_named(images, "nucleus")]
    active = [layer for layer in images if layer == viewer.layers.selection.active]
    ranked = [*active, *_list_named(images, "signal"), *images[::-1]]
    layer = next((layer for layer in ranked if layer not in others), ranked[0])
    signal = _take_plane(layer, viewer)
    stains = (
        _take_plane(stain, viewer)
        for stain in _list_named(images, "nucleus")
        if stain != layer and is_ours(stain) == is_ours(layer)
    )
    return layer, signal, next((stain for stain in stains if stain.shape == signal.shape), None)


def _list_named(images: list[Any], role: str) -> list[Any]:
    """List the layers that have a role, or are named for it. The user's own come first."""
    roles = [get_role(one) or (read_role(ChannelName(name=one.name)) or [""])[0] for one in images]
    named = [layer for layer, said in zip(images, roles, strict=True) if said == role]
    return sorted(named, key=is_ours)


def find_place(layer: Any, viewer: Any) -> tuple[tuple[int | slice, ...], Matrix]:
    """Give the index of a layer's plane on view, and the affine map from that plane to the world.

    The plane keeps the layer's number of axes for the map, with one step along those not on view.
    """
    extra = viewer.dims.ndim - layer.ndim
    on_view = [axis - extra for axis in viewer.dims.order if axis >= extra][-2:]
    last = np.array(layer.level_shapes[0][: layer.ndim]) - 1
    corner = np.clip(np.rint(layer.world_to_data(viewer.dims.point)), 0, last).astype(int)
    corner[on_view] = 0
    affine = np.eye(layer.ndim + 1)
    affine[:-1, -1] = origin = np.array(layer.data_to_world(corner))
    for axis, step in enumerate(np.eye(layer.ndim)):
        affine[:-1, axis] = layer.data_to_world(corner + step) - origin
    return tuple(slice(None) if a in on_view else int(at) for a, at in enumerate(corner)), affine


def _take_plane(layer: Any, viewer: Any) -> Image:
    from napari_plast.io.images.planes import as_plane

    data = layer.data[0] if layer.multiscale else layer.data
    plane = np.asarray(data[find_place(layer, viewer)[0]])
    if layer.rgb:
        # A grey picture has the same in each colour, and a merged one has the protein in green.
        plane = plane[..., 1] if np.ptp(plane[..., 1]) else plane[..., :3].max(axis=-1)
    return as_plane(plane, f"layer {layer.name}")
