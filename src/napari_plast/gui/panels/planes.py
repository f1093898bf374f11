"""Choosing what is measured of a Z-stack, and of a movie."""

from napari_plast.gui.widgets.controls import Menu, Panel, set_tip
from napari_plast.gui.workbench import Workbench
from napari_plast.project.sources import list_readings

_WAYS: dict[str | int, str] = {
    "focus": "Each cell's sharpest plane",
    "max": "Maximum projection",
    "mean": "Mean projection",
}
_TIP = (
    "What is measured of a Z-stack. A projection gathers foci from all planes, but fills in the "
    "ring of a membrane protein. The slider below the image goes through the planes."
)
_FRAMES_TIP = (
    "To compare two frames as conditions, run one alone. Then press “Add images…”, choose this "
    "folder again, and run the other."
)


class PlanesPanel(Panel):
    """Shown while a stack is on view. A choice shows at once, and is measured by the next run."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.menu = Menu()
        set_tip(self.menu, _TIP)
        self.add_form({"Z plane": self.menu})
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


class FramesPanel(Panel):
    """Shown where the images are time series. Frames count from 0, as on napari's slider."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench, margin=0)
        self.menu = Menu()
        set_tip(self.menu, _FRAMES_TIP)
        self.add_form({"Frames": self.menu})
        self.menu.activated.connect(self.guard(self._choose))
        bench.screen_found.connect(self._refresh)
        self._refresh()

    def list_free(self) -> list[int | None]:
        """Give the values of the setting ``time`` that no other condition of this folder has."""
        bench = self.bench
        taken = [
            one.settings.read.time
            for reading, one in list_readings(bench.folder).items()
            if reading.path == bench.source and reading != bench.reading
        ]
        times = range(1, bench.preview.times + 1 if bench.preview else 1)
        return [time for time in (None, *times) if time not in taken]

    def _refresh(self) -> None:
        if (preview := self.bench.preview) and self.bench.is_looking:
            return
        chosen, free = self.bench.settings.read.time, self.list_free()
        self.menu.offer({time: name_frames(time).capitalize() for time in (*free, chosen)}, chosen)
        self.setVisible(chosen is not None or bool(preview and preview.times > 1))

    def _choose(self) -> None:
        self.bench.change_settings({"read": {"time": self.menu.value()}})
        if self.bench.queries is not None:
            self.bench.say("Press Run to measure it so.")


def name_frames(time: int | None) -> str:
    """Word the setting ``time``, which counts from 1."""
    return "all frames, as a movie" if time is None else f"frame {time - 1} alone"
