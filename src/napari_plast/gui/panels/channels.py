"""A screen's channels, each with a picture and a menu for its role."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QSize
from qtpy.QtGui import QIcon, QPixmap
from qtpy.QtWidgets import QLineEdit, QPushButton

from napari_plast.errors import PlastError
from napari_plast.gui.widgets.controls import Menu, Panel, enable, make_label, remove, set_tip
from napari_plast.gui.widgets.gallery import draw_square
from napari_plast.gui.wording import ROLE_WORDS
from napari_plast.gui.workbench import Workbench
from napari_plast.model import Role, Source, is_marker
from napari_plast.project.outputs.pictures import stretch
from napari_plast.settings import ReadSettings
from napari_plast.settings.inputs import NONE

if TYPE_CHECKING:
    from napari_plast.io.screen.preview import FoundChannel, Preview

_ROLES = {**ROLE_WORDS, Role.MARKER: "Marker", None: "Ignore"}
_MASK_ROLES = {Role.MASK: "Mask", None: "Ignore"}
_TIP = (
    "Protein: the tagged protein. Cells: transmitted light or a whole-cell stain. "
    "Nuclei: a nuclear stain. Marker: a second colour. Mask: outlines that you have already."
)
_SIDE, _IN_A_ROW = 86, 4
# A picture shows at most this many pixels across, or a large field's cells would be specks.
_WIDEST_CUT = 300


class ChannelsPanel(Panel):
    """A click on a picture shows that channel alone on the canvas."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.menus: dict[str, Menu] = {}
        self.pictures: dict[str, QPushButton] = {}
        self.names: dict[str, QLineEdit] = {}
        self._channels: Sequence[FoundChannel] = ()
        self._images: dict[tuple[Source, ReadSettings], Any] = {}
        self._parts: list[Any] = []
        self._grid = self.add_grid(_IN_A_ROW)
        bench.opened.connect(self._forget)
        bench.screen_found.connect(self._refresh)
        self._refresh()

    def _forget(self) -> None:
        self._images, self._channels = {}, ()
        remove(self._parts)

    def _refresh(self) -> None:
        bench = self.bench
        if bench.is_looking:
            return
        channels = _list_channels(bench.preview) if bench.preview else ()
        if [one.title for one in channels] != [one.title for one in self._channels]:
            remove(self._parts)
            self.menus, self.pictures, self.names = {}, {}, {}
            for number, channel in enumerate(channels):
                self._add_card(channel, number)
        self._channels = channels
        for channel in channels:
            roles = _MASK_ROLES if _is_mask(channel) else _ROLES
            self.menus[channel.title].offer(roles, channel.role)
            name = self.names[channel.title]
            name.setVisible(channel.role is Role.MARKER and self.menus[channel.title].isEnabled())
            if not name.isModified():
                name.setText(bench.settings.input.marker_names.get(channel.word, ""))
        # The pictures of a movie are of its first frame, unless another is chosen.
        read = bench.settings.read.model_copy(update={"time": bench.settings.read.time or 1})
        work = partial(_read_channels, channels, read, self._images)
        # This queues behind the reading of the project, so that `_show_field` knows if it was run.
        bench.project_jobs.start("channels", work, self._show)

    def _add_card(self, channel: "FoundChannel", number: int) -> None:
        row, column = divmod(number, _IN_A_ROW)
        picture = self.button(
            "", lambda: self._show_alone(self._channels[number]), "Show it on the canvas."
        )
        picture.setIconSize(QSize(_SIDE, _SIDE))
        picture.setFixedHeight(_SIDE + 4)
        picture.setStyleSheet("padding: 0; background: black")
        # An image with no channel's name is titled by its role, which the window calls protein.
        title = make_label("protein" if channel.title == Role.SIGNAL else channel.title)
        menu = Menu()
        set_tip(menu, _TIP)
        is_listed = self.bench.preview is not None and not self.bench.preview.example
        enable(menu, "The manifest's columns give the roles." if is_listed else "")
        menu.activated.connect(
            self.guard(
                lambda: self._assign(self._channels[number], menu.value(), name.text().strip())
            )
        )
        name = QLineEdit()
        name.setPlaceholderText("Its name")
        set_tip(name, "What tables and figures are to call this marker, such as FM4-64.")
        name.editingFinished.connect(self.guard(lambda: self._rename(self._channels[number], name)))
        parts = title, picture, menu, name
        for line, part in enumerate(parts):
            self._grid.addWidget(part, len(parts) * row + line, column)
        self._parts += parts
        key = channel.title
        self.menus[key], self.pictures[key], self.names[key] = menu, picture, name

    def _rename(self, channel: "FoundChannel", box: QLineEdit) -> None:
        if box.isModified():
            box.setModified(False)
            self._assign(channel, Role.MARKER, box.text().strip())
            if self.bench.queries is not None:
                self.bench.say("Press Run, and the results take the new name.")

    def _assign(self, channel: "FoundChannel", role: Role | None, name: str = "") -> None:
        given = self.bench.settings.input
        if channel.role is Role.SIGNAL and role in (None, Role.MARKER):
            self._refresh()
            raise PlastError("One channel must show the protein; give that role to another.")
        words: dict[str, Any] = {
            key: word
            for key, word in given.channels.items()
            if str(word).casefold() != channel.word.casefold()
        }
        if Role.MARKER in (role, channel.role):
            # Listing one marker in the settings turns off recognising the others by their names,
            # such as mCherry, so all are listed.
            others = [c.word for c in self._channels if c.role is Role.MARKER and c != channel]
            names = {word: given.marker_names.get(word, "") for word in others}
            if name and name.casefold() in map(str.casefold, names.values()):
                raise PlastError(f"Another marker is called {name}; give this one another name.")
            names |= {channel.word: name} if role is Role.MARKER else {}
            words = {key: word for key, word in words.items() if not is_marker(key)}
            words[Role.MARKER] = tuple(names)
            words |= {f"{Role.MARKER}_{own}": word for word, own in names.items() if own}
        if role and role is not Role.MARKER:
            words[role] = channel.word
        elif channel.role and channel.role is not Role.MARKER:
            words[channel.role] = NONE
        self.bench.change_settings({"input": {"channels": words}})

    def _show(self, images: dict[tuple[Source, ReadSettings], Any]) -> None:
        self._images = images
        found = {source: image for (source, _), image in images.items()}
        shown = {c: found[c.source] for c in self._channels if found.get(c.source) is not None}
        guide = max(shown.values(), key=_rate_contrast, default=None)
        for channel, image in shown.items():
            pixmap = _draw_thumbnail(image > 0 if _is_mask(channel) else image, _find_middle(guide))
            self.pictures[channel.title].setIcon(QIcon(pixmap))
        self._show_field(shown)

    def _show_field(self, shown: "Mapping[FoundChannel, Any]") -> None:
        """Put one field on the canvas, unless the project does."""
        bench, on_view, project = self.bench, self.bench.on_view, self.bench.experiment
        is_run = project is not None and len(bench.fields) and bench.source in project.sources
        if is_run and not bench.is_adding:
            return
        if bench.screen is not None:
            bench.show_unmeasured(bench.find_own_field())
        elif shown:
            # Files of different fields must not be laid over each other.
            first = next(iter(shown))
            own = {c: i for c, i in shown.items() if _strip(c) == _strip(first) and not _is_mask(c)}
            images = {c.title: image for c, image in (own or {first: shown[first]}).items()}
            on_view.show_files(images, first.source.path.name)

    def _show_alone(self, channel: "FoundChannel") -> None:
        for (source, _), image in self._images.items():
            if source == channel.source and image is not None:
                name = "mask" if _is_mask(channel) else channel.title
                self.bench.on_view.show_files({name: image}, source.path.name)


def _strip(channel: "FoundChannel") -> tuple[str, int | None]:
    """Give what one field's channels share: A_GFP.tif and A_DIC.tif both give a_.tif."""
    path, source = channel.source.path, channel.source
    word = channel.word.casefold() if source.channel is None else ""
    return str(path).casefold().replace(word, ""), source.position


def _list_channels(preview: "Preview") -> "Sequence[FoundChannel]":
    """List a preview's channels, with a manifest's mask, which only its fields name."""
    from napari_plast.io.screen.preview import FoundChannel

    mask = preview.screen.fields[0].mask if preview.screen and not preview.example else None
    if mask is None or any(channel.role is Role.MASK for channel in preview.channels):
        return preview.channels
    return *preview.channels, FoundChannel("mask", "mask", Role.MASK, mask)


def _is_mask(channel: "FoundChannel") -> bool:
    from napari_plast.io.screen.files.mask_files import is_mask_name

    return channel.role is Role.MASK or is_mask_name(channel.source.path.name, {})


def _read_channels(
    channels: "Sequence[FoundChannel]", read: ReadSettings, known: dict[Any, Any]
) -> dict[tuple[Source, ReadSettings], Any]:
    """A file that cannot be read gets no picture; the run says what is wrong with it."""
    from napari_plast.io.images.masks import read_mask
    from napari_plast.io.images.read import read_plane

    images: dict[tuple[Source, ReadSettings], Any] = {}
    shape = None
    for channel in channels:
        key = channel.source, read
        try:
            if key in known:
                images[key] = known[key]
            elif _is_mask(channel):
                images[key] = read_mask(channel.source.path, shape)
            else:
                images[key] = read_plane(channel.source, read, [], len(channels) > 1)
        except PlastError:
            images[key] = None
        shape = shape or getattr(images[key], "shape", None)
    return images


def _rate_contrast(image: Any) -> float:
    low, middle, high = np.quantile(image[::4, ::4], [0.02, 0.5, 0.99])
    return float((high - middle) / (middle - low + 1))


def _find_middle(image: Any) -> tuple[float, float]:
    """Give the busiest place, as shares of the height and the width."""
    from napari_plast.imaging.filters import blur

    small = image[::8, ::8].astype(np.float32)
    busy = blur(np.abs(small - np.median(small)), _WIDEST_CUT / 32)
    y, x = np.unravel_index(busy.argmax(), busy.shape)
    return y / busy.shape[0], x / busy.shape[1]


def _draw_thumbnail(image: Any, middle: tuple[float, float]) -> QPixmap:
    side = min(_WIDEST_CUT, *image.shape)
    top, left = (
        int(np.clip(share * size - side / 2, 0, size - side))
        for share, size in zip(middle, image.shape, strict=True)
    )
    cut = image[top : top + side, left : left + side].astype(np.float32)
    low, high = np.quantile(cut, [0.01, 0.998])
    return draw_square(stretch(cut, (low, high)), 2 * _SIDE)
