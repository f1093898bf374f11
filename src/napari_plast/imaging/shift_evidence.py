"""What workers report of a field's shifts. Importing this module loads no compiler."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from napari_plast.errors import Remedy

Session = tuple[int, ...]
"""Identifies fields that were imaged together, by numbers for their plate, folder and so on."""

Scores = NDArray[np.float32]
"""For each group of cells, how well it fits at each shift (down, right); no shift is the centre."""


@dataclass(frozen=True, eq=False)
class AlignmentEvidence:
    """What one field says about the shifts, by the channels' keys.

    Attributes
    ----------
    bodies_on
        The scores of sliding the bodies over the signal, and over the nucleus channel.
    on_signal
        The scores of sliding the bright parts of the nucleus channel, and of each marker, over the
        signal.
    keys
        The channels whose shifts are to be found from this field.
    """

    diameter: float
    keys: tuple[str, ...] = ()
    bodies_on: Mapping[str, Scores] = field(default_factory=dict)
    on_signal: Mapping[str, Scores] = field(default_factory=dict)


def describe_unsure(keys: Iterable[str]) -> tuple[str, ...]:
    """Give the user a note for each channel whose shift the images leave open."""
    return tuple(
        f"These images do not show how the {key.replace('_', ' ', 1)} channel lies on the signal, "
        f"so it gets no shift of its own; if you know one, give {Remedy.SHIFT}."
        for key in keys
    )
