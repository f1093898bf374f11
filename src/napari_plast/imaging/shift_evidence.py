"""What workers report of a field's shifts. Importing this module loads no compiler."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
"""For each group of cells, how well it fits at each shift (down, right); no shift is the centre."""


@dataclass(frozen=True, eq=False)
class AlignmentEvidence:
    """What one field says about the shifts; None where it lacks the channels.

    Attributes
    ----------
    cell_on_signal, cell_on_nucleus
        The bodies, slid over the signal and over the nucleus channel.
    nucleus_on_signal
        The nuclei slid over the signal, where the bodies are only drawn around them.
    """

    diameter: float
    cell_on_signal: Scores | None = None
    cell_on_nucleus: Scores | None = None
    nucleus_on_signal: Scores | None = None
