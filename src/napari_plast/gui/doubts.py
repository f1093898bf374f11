"""Going from one doubtful cell to the next, across fields."""

from functools import partial

import pandas as pd

from napari_plast.gui.viewer.judgements import list_doubtful
from napari_plast.gui.workbench import Workbench

# The most doubtful fields are opened first. After this many with no doubtful cell the search
# pauses, so that one key press does not read a whole screen.
_MOST_SOUND_FIELDS = 8


def rate_fields(fields: pd.DataFrame) -> "pd.Series[float]":
    """Give each field's doubt from 0 to 1. Only marking a field as checked takes it away."""
    doubt = fields.get("doubt", pd.Series(0.0, fields.index))
    doubt = doubt.mask(fields["done"] & (fields["cells"] == 0), 1)
    return doubt.mask(fields["checked"], 0) if "checked" in fields else doubt


class DoubtfulCells:
    """Shows each doubtful cell once: those of the field on view, then the most doubtful field's."""

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._seen: set[tuple[str, int]] = set()
        self._finished: set[str] = set()

    def restart(self) -> None:
        """Forget which cells were shown."""
        self._seen, self._finished = set(), set()

    def show_next(self, sound_fields: int = 0) -> None:
        """Go to the next doubtful cell, or say that there is none."""
        bench, field = self._bench, self._bench.on_view.id
        if (view := bench.on_view.view) is None or view.cells is None:
            return
        doubtful = list_doubtful(view)
        if left := [cell for cell in doubtful if (field, cell) not in self._seen]:
            self._seen.add((field, left[0]))
            bench.on_view.look_at_cell(left[0])
            place = f"{len(doubtful) - len(left) + 1} of {len(doubtful)}"
            bench.say(f"Unsure outline {place} in this field ({doubtful[left[0]]}).")
            return
        self._finished.add(field)
        fields = bench.fields.assign(doubt=rate_fields(bench.fields))
        is_open = ~fields["field"].isin(self._finished) & (fields["error"] == "")
        fields = fields[is_open & ~fields.get("checked", pd.Series(False, fields.index))]
        if fields.empty or sound_fields > _MOST_SOUND_FIELDS:
            bench.say(
                "No unsure outline is left."
                if fields.empty
                else f"{_MOST_SOUND_FIELDS} more fields have none; go on to look further."
            )
            if fields.empty:
                self.restart()
        elif bench.experiment is not None:
            following = fields.loc[fields["doubt"].idxmax(), "field"]
            bench.on_view.show(
                bench.experiment, following, partial(self.show_next, sound_fields + 1)
            )
