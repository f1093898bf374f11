"""From a sample's cells to its compartment, or to the reason why none can be named."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_plast.arrays import Matrix, Vector
from napari_plast.patterns.compartments import COMPARTMENTS, NOT_YEAST, PRIOR, PUNCTATE
from napari_plast.profiles.trust import FAINT, measure_signal_to_noise

CELL_COLUMNS = {"cell": int} | dict.fromkeys(
    ("x", "y", "diameter", "brightness", "peak", "noise"), float
)
_ANSWERS = [*COMPARTMENTS, NOT_YEAST]

FEWEST_CELLS = 3
SURE = 0.7
"""The confidence from which a compartment is called."""

# No one cell can rule a compartment out.
_DOUBT = 0.02
# Cells of a sample share a protein and a microscope, and so their errors: very many of them weigh
# only as much as this many independent ones. Simulated strains bear 5; real ones hold surprises.
_MOST_EVIDENCE = 3.0
_SURELY_PUNCTATE = 0.8
_MOST_FOREIGN = 0.5
_TOO_FAINT = 2.0


class Reason(StrEnum):
    """Why nothing is called. Where several hold, the first of these is given."""

    NO_CELLS = "no cells found"
    NOT_YEAST = "does not look like fluorescent budding yeast"
    UNTAGGED = "no brighter than the untagged control"
    SATURATED = "too many cells saturate the camera"
    FAINT = "too faint"
    FEW = "too few cells"
    AUTOFLUORESCENCE = "faint and even, like an untagged strain"
    UNSURE = "no compartment stands out"


@dataclass(frozen=True, eq=False)
class Location:
    """Where a sample's protein is.

    Attributes
    ----------
    compartment, second
        The likeliest compartment and the next; empty where there are no yeast cells.
    confidence
        The probability that `compartment` is the protein's main one.
    call
        What can be stood behind: `compartment`, ``punctate`` where only that is sure, or empty.
    reason
        Why `call` is empty.
    signal_to_noise
        The median cell's peak above the background, in standard deviations of the background.
    compartments
        A row for each, likeliest first: ``compartment``, ``confidence``, and ``share``, the share
        of the cells for which it is the likeliest.
    cells
        A row for each: ``cell``, ``x``, ``y``, ``diameter``, ``brightness``, ``peak``, ``noise``,
        its likeliest ``compartment``, and a probability for each compartment and ``not yeast``.
    """

    compartment: str
    confidence: float
    call: str
    reason: str
    second: str
    signal_to_noise: float
    compartments: pd.DataFrame
    cells: pd.DataFrame

    def __repr__(self) -> str:
        if not self.call:
            return f"Location(no call: {self.reason})"
        likeliest = f"{self.compartment}, confidence {self.confidence:.2f}"
        call = likeliest if self.call == self.compartment else f"{self.call}; perhaps {likeliest}"
        return f"Location({call}, {len(self.cells)} cells)"


def tabulate_cells(about: Mapping[str, ArrayLike], probabilities: Matrix) -> pd.DataFrame:
    """Give the table of `Location.cells`, from the `CELL_COLUMNS` and the classifier's answers."""
    count = len(probabilities)
    columns = {
        name: np.broadcast_to(about.get(name, 0), count).astype(kind)
        for name, kind in CELL_COLUMNS.items()
    }
    columns["compartment"] = np.array(COMPARTMENTS)[probabilities[:, :-1].argmax(1)]
    return pd.DataFrame(columns | dict(zip(_ANSWERS, probabilities.T, strict=True)))


def weigh_evidence(probabilities: Matrix, most_evidence: float = _MOST_EVIDENCE) -> Vector:
    """Combine cells' probabilities into the probability of each compartment for their protein.

    Likelihoods are multiplied, not averaged, so that a pattern which shows in only part of the
    cell cycle, such as the bud neck, is not outvoted by the cells in which nothing shows.
    """
    is_yeast = probabilities[:, :-1].sum(1) + 1e-12
    own = probabilities[:, :-1] / is_yeast[:, None]
    likelihood = np.average(np.log(own + _DOUBT) - np.log(np.add(PRIOR, _DOUBT)), 0, is_yeast)
    independent = most_evidence * len(own) / (most_evidence + len(own) - 1)
    posterior = independent * likelihood + np.log(np.add(PRIOR, _DOUBT))
    odds = np.exp(posterior - posterior.max())
    return np.asarray(odds / odds.sum())


def decide_call(
    probabilities: Matrix, clarity: float, above_control: bool | None
) -> tuple[str, str]:
    """Give what can be stood behind, or else the `Reason` why nothing can; the other is empty.

    ``clarity`` is the cells' signal to noise. For ``above_control`` see `call_sample`.
    """
    unknown = probabilities[:, -1].mean() > _MOST_FOREIGN
    confidence = weigh_evidence(probabilities)
    best = COMPARTMENTS[confidence.argmax()]
    punctate = sum(confidence[COMPARTMENTS.index(name)] for name in PUNCTATE) >= _SURELY_PUNCTATE
    call = best if confidence.max() >= SURE else "punctate" if punctate else ""
    may_be_untagged = above_control is None and best == "cytoplasm" and clarity < FAINT
    objections = {
        Reason.NOT_YEAST: unknown and clarity >= FAINT,
        Reason.UNTAGGED: above_control is False,
        Reason.FAINT: unknown or clarity < (_TOO_FAINT if call else FAINT),
        Reason.FEW: len(probabilities) < FEWEST_CELLS,
        Reason.AUTOFLUORESCENCE: may_be_untagged,
        Reason.UNSURE: not call,
    }
    objection = next((str(reason) for reason, holds in objections.items() if holds), "")
    return "" if objection else call, objection


def call_sample(
    cells: pd.DataFrame, above_control: bool | None = None, foreign: bool = False
) -> Location:
    """Name the compartment of a sample's cells, which have the columns of `Location.cells`.

    Parameters
    ----------
    above_control
        Whether it is brighter than an untagged control; None where there is no control.
    foreign
        Whether its images are known to show something other than budding yeast.
    """
    if foreign or cells.empty:
        return _name_nothing(cells, Reason.NOT_YEAST if foreign else Reason.NO_CELLS)
    probabilities = cells[_ANSWERS].to_numpy(float)
    clarity = measure_signal_to_noise(cells["peak"].to_numpy(), cells["noise"].to_numpy())
    call, objection = decide_call(probabilities, clarity, above_control)
    if objection == Reason.NOT_YEAST:
        return _name_nothing(cells, Reason.NOT_YEAST)
    confidence = weigh_evidence(probabilities)
    shares = np.bincount(probabilities[:, :-1].argmax(1), minlength=len(COMPARTMENTS)) / len(cells)
    order = np.argsort(-confidence, kind="stable")
    names = [COMPARTMENTS[index] for index in order]
    ranking = {"compartment": names, "confidence": confidence[order], "share": shares[order]}
    return Location(
        compartment=names[0],
        confidence=float(confidence.max()),
        call=call,
        reason=objection,
        second=names[1],
        signal_to_noise=clarity,
        compartments=pd.DataFrame(ranking),
        cells=cells,
    )


def _name_nothing(cells: pd.DataFrame, reason: Reason) -> Location:
    nothing = pd.DataFrame({"compartment": COMPARTMENTS, "confidence": np.nan, "share": np.nan})
    return Location("", np.nan, "", str(reason), "", np.nan, nothing, cells[:0])


def describe_calls() -> str:
    """Give the rule of `decide_call`, for a paper's Methods."""
    return (
        "Compartments were called by a convolutional network trained on simulated yeast, from the "
        f"combined probabilities of a sample's cells: one of {len(COMPARTMENTS)} at a confidence "
        f"of at least {SURE:g}, or else 'punctate' if the {len(PUNCTATE)} punctate ones together "
        f"reached {_SURELY_PUNCTATE:g}. A sample got no call if it had under {FEWEST_CELLS} cells, "
        "or was too faint or unlike yeast."
    )
