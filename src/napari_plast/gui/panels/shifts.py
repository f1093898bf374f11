"""Nudging a channel onto the protein's."""

from functools import partial

from qtpy.QtWidgets import QSizePolicy

from napari_plast.gui.previews import Previews
from napari_plast.gui.widgets.controls import Menu, Panel, enable, make_label
from napari_plast.gui.workbench import Workbench

_ARROWS = {"←": (0, -1), "↑": (-1, 0), "↓": (1, 0), "→": (0, 1)}


class ShiftsPanel(Panel):
    """Shown with the preview of the alignment, whose layer follows each press."""

    def __init__(self, bench: Workbench, previews: Previews) -> None:
        super().__init__(bench, margin=0)
        self._previews, self.channel, self.said = previews, Menu(), make_label()
        self.channel.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        tip = "Move this channel by a pixel, in all fields of this folder. Hold to go on."
        arrows = [self.button(a, partial(self._nudge, *step), tip) for a, step in _ARROWS.items()]
        for arrow in arrows:
            arrow.setAutoRepeat(True)
            arrow.setFixedWidth(34)
        self.automatic = self.button("Automatic", self._forget, "Have its shift found again.")
        self.add(self.channel, *arrows, self.automatic)
        self.add(self.said)
        self.channel.activated.connect(self._refresh)
        previews.shown.connect(self._refresh)
        self.hide()

    def _refresh(self) -> None:
        self.channel.offer(names := self._previews.movable, self.channel.value())
        self.setVisible(bool(names))
        if names:
            key = self.channel.value()
            down, right = self._previews.get_shift(key)
            is_set = self.bench.settings.alignment.get_shift(key) is not None
            self.said.setText(
                f"Moved {abs(down)} px {'up' if down < 0 else 'down'} and {abs(right)} px "
                f"{'left' if right < 0 else 'right'}, {'as you set' if is_set else 'as found'}."
            )
            enable(self.automatic, "" if is_set else "This is the shift that was found.")

    def _nudge(self, down: int, right: int) -> None:
        key = self.channel.value()
        y, x = self._previews.get_shift(key)
        shifts = self.bench.settings.alignment.shifts | {key.lower(): (y + down, x + right)}
        self.bench.change_settings({"alignment": {"shifts": shifts}})
        self._previews.move_channel(key)
        self._refresh()

    def _forget(self) -> None:
        own = self.channel.value().lower()
        shifts = self.bench.settings.alignment.shifts
        others = {key: one for key, one in shifts.items() if key not in (own, own.split("_")[0])}
        self.bench.change_settings({"alignment": {"shifts": others}})
        self._previews.start("alignment")
