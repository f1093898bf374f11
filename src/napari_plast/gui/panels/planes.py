"""Choosing the plane or the projection of a Z-stack that is measured."""

from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_plast.gui.widgets.controls import Menu, Panel, set_tip
from napari_plast.gui.workbench import Workbench

_WAYS: dict[str | int, str] = {
    "focus": "Each cell's sharpest plane",
    "max": "Maximum projection",
    "mean": "Mean projection",
}
_TIP = (
    "What is measured of a Z-stack. A projection gathers foci from all planes, but fills in the "
    "ring of a membrane protein. The slider below the image goes through the planes."
)


class PlanesPanel(Panel):
    """Shown while a stack is on view. A choice is on the canvas at once, and waits for a run."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.menu = Menu()
        self.menu.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        set_tip(self.menu, _TIP)
        self.add(QLabel("Z plane"), self.menu)
        self._measured: dict[object, str] = {}
        self.menu.activated.connect(self.guard(self._choose))
        bench.on_view.channels.changed.connect(self._refresh)
        bench.settings_changed.connect(self._refresh)
        for signal in (bench.opened, bench.command.started):
            signal.connect(self._forget)
        self._refresh()

    def _forget(self) -> None:
        self._measured = {}

    def _refresh(self) -> None:
        recording, z = self.bench.on_view.channels.recording, self.bench.settings.read.z
        depth = max(recording.depth if recording else 0, z if isinstance(z, int) else 0)
        self.menu.offer(_WAYS | {plane: f"Plane {plane}" for plane in range(1, depth + 1)}, z)
        self.setVisible(bool(depth) or z != "focus")

    def _choose(self) -> None:
        bench, z = self.bench, self.menu.value()
        if (view := bench.on_view.view) is not None:
            self._measured = {view.folder.settings.read.z: bench.on_view.id}
        bench.change_settings({"read": {"z": z}})
        if z in self._measured:
            bench.show_field(self._measured[z])
        elif bench.screen is not None:
            bench.show_unmeasured(bench.find_own_field())
            bench.say("Press Run to measure it so.")
