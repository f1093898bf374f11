"""What the project holds, and all that went wrong or was decided for the user."""

from qtpy.QtCore import Qt

from napari_plast.gui.widgets.controls import LazyPanel, make_label
from napari_plast.gui.workbench import Workbench

_NOT_RUN = "Press Run, and what was found and what was left out is listed here."


class SummaryPanel(LazyPanel):
    """What a run says when it ends, kept up to date with corrections."""

    def __init__(self, bench: Workbench) -> None:
        super().__init__(bench)
        self.text = make_label(_NOT_RUN)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.add(self.text)
        self.column.addStretch()

    def refresh(self) -> None:
        bench = self.bench
        if bench.experiment is None or bench.fields.empty:
            self.text.setText(_NOT_RUN)
        else:
            work = bench.experiment.summary
            bench.project_jobs.start("summary", work, self._show, self.text.setText)

    def _show(self, lines: list[str]) -> None:
        self.text.setText("\n\n".join(lines))
