"""From a sample's cells to its compartment, or to the reason why none can be named."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from napari_plast.arrays import Matrix, Vector
from napari_plast.patterns.compartments import ANSWERS, COMPARTMENTS, PRIOR, PUNCTATE
from napari_plast.profiles.trust import FAINT, measure_signal_to_noise

CELL_COLUMNS = {"cell": int} | dict.fromkeys(
    ("x", "y", "diameter", "brightness", "peak", "noise"), float
)
_NAMED = len(COMPARTMENTS)

FEWEST_CELLS = 3
SURE = 0.7
"""The confidence from which a compartment is called."""

# This is added to each cell's probabilities, so that no single cell can rule a compartment out.
_DOUBT = 0.02
# A sample's cells share a protein and a microscope, so their errors are alike. However many there
# are, they weigh as much as this many independent cells. Simulated strains would allow 5, but real
# ones are less predictable.
_MOST_EVIDENCE = 3.0
_SURELY_PUNCTATE = 0.8
_SURELY_EITHER = 0.9
# Limits on the cells' mean probability of "not yeast". Above the first the pattern is unknown, and
# above the second the image is not of yeast.
_MOST_UNKNOWN, _MOST_FOREIGN = 0.1, 0.6
# A cell is out of focus if its blur exceeds this share of its diameter, which is about 0.3 µm.
_MOST_BLUR = 0.065
_TOO_FAINT = 2.0


class NoCall(StrEnum):
    """Why nothing is called. Where several hold, the first of these is given."""

    NO_CELLS = "no cells found"
    NOT_YEAST = "does not look like fluorescent budding yeast"
    UNTAGGED = "no brighter than the untagged control"
    SATURATED = "too many cells saturate the camera"
    FAINT = "too faint"
    BLURRED = "out of focus"
    UNKNOWN = "unlike the patterns that it has learnt"
    FEW = "too few cells"
    AUTOFLUORESCENCE = "faint and even, like an untagged strain"
    UNSURE = "no compartment stands out"


@dataclass(frozen=True, eq=False)
class Location:
    """Where a sample's protein is.

    Attributes
    ----------
    compartment, second
        The likeliest compartment and the next; empty where no cells were found.
    confidence
        The probability that `compartment` is the protein's main one.
    call
        The answer that is sure enough to report. It is `compartment`; or something broader, such as
        ``punctate`` or ``nucleus or nucleolus``; or empty.
    reason
        Why `call` is empty.
    signal_to_noise
        The median cell's peak above the background, in standard deviations of the background.
    compartments
        A row for each, likeliest first: ``compartment``, ``confidence``, and ``share``, the share
        of the cells for which it is the likeliest.
    cells
        A row for each: ``cell``, ``x``, ``y``, ``diameter``, ``brightness``, ``peak``, ``noise``,
        its likeliest ``compartment``, a probability for each compartment and ``not yeast``, and
        its ``blur``, as a share of the diameter.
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


def tabulate_cells(about: Mapping[str, ArrayLike], answers: Matrix) -> pd.DataFrame:
    """Give the table of `Location.cells`, from the `CELL_COLUMNS` and the classifier's answers."""
    count = len(answers)
    columns = {
        name: np.broadcast_to(about.get(name, 0), count).astype(kind)
        for name, kind in CELL_COLUMNS.items()
    }
    columns["compartment"] = np.array(COMPARTMENTS)[answers[:, :_NAMED].argmax(1)]
    return pd.DataFrame(columns | dict(zip(ANSWERS, answers.T, strict=False)))


def weigh_evidence(probabilities: Matrix) -> Vector:
    """Combine cells' probabilities into the probability of each compartment for their protein.

    Likelihoods are multiplied, not averaged, so that a pattern which shows in only part of the
    cell cycle, such as the bud neck, is not outvoted by the cells in which nothing shows.
    """
    is_yeast = probabilities[:, :_NAMED].sum(1) + 1e-12
    own = probabilities[:, :_NAMED] / is_yeast[:, None]
    likelihood = np.average(np.log(own + _DOUBT) - np.log(np.add(PRIOR, _DOUBT)), 0, is_yeast)
    independent = _MOST_EVIDENCE * len(own) / (_MOST_EVIDENCE + len(own) - 1)
    posterior = independent * likelihood + np.log(np.add(PRIOR, _DOUBT))
    odds = np.exp(posterior - posterior.max())
    return np.asarray(odds / odds.sum())


def decide_call(
    answers: Matrix,
    signal_to_noise: float,
    above_control: bool | None,
    foreign: bool = False,
    saturated: bool = False,
) -> tuple[str, str]:
    """Give the call and the reason for making none. One of the two is always empty.

    For the last three arguments, see `call_sample`.
    """
    unknown, blurs = answers[:, _NAMED].mean(), answers[:, _NAMED + 1 :]
    confidence = weigh_evidence(answers)
    call = _word_call(confidence)
    is_even = COMPARTMENTS[confidence.argmax()] == "cytoplasm"
    objections = {
        NoCall.NOT_YEAST: foreign or (unknown > _MOST_FOREIGN and signal_to_noise >= FAINT),
        NoCall.UNTAGGED: above_control is False,
        NoCall.SATURATED: saturated,
        NoCall.FAINT: signal_to_noise
        < (_TOO_FAINT if call and unknown <= _MOST_UNKNOWN else FAINT),
        NoCall.BLURRED: 2 * (blurs > _MOST_BLUR).sum() > len(answers),
        NoCall.UNKNOWN: unknown > _MOST_UNKNOWN,
        NoCall.FEW: len(answers) < FEWEST_CELLS,
        NoCall.AUTOFLUORESCENCE: above_control is None and is_even and signal_to_noise < FAINT,
        NoCall.UNSURE: not call,
    }
    objection = next((str(reason) for reason, holds in objections.items() if holds), "")
    return "" if objection else call, objection


def _word_call(confidence: Vector) -> str:
    first, second = np.argsort(-confidence, kind="stable")[:2]
    # The network confuses punctate compartments more than its confidence shows, so they need more.
    if confidence[first] >= (_SURELY_PUNCTATE if COMPARTMENTS[first] in PUNCTATE else SURE):
        return COMPARTMENTS[first]
    if sum(confidence[COMPARTMENTS.index(name)] for name in PUNCTATE) >= _SURELY_PUNCTATE:
        return "punctate"
    if confidence[first] + confidence[second] >= _SURELY_EITHER:
        return " or ".join(COMPARTMENTS[index] for index in sorted((first, second)))
    return ""


def call_sample(
    cells: pd.DataFrame,
    above_control: bool | None = None,
    foreign: bool = False,
    saturated: bool = False,
) -> Location:
    """Name the compartment of a sample's cells, which have the columns of `Location.cells`.

    Parameters
    ----------
    above_control
        Whether it is brighter than an untagged control; None where there is no control.
    foreign
        Whether its images seem to show something other than budding yeast.
    saturated
        Whether so many cells saturate the camera that the rest may not speak for the sample.
    """
    if cells.empty:
        lost = NoCall.SATURATED if saturated else NoCall.NO_CELLS
        return _name_nothing(cells, NoCall.NOT_YEAST if foreign else lost)
    probabilities = cells.reindex(columns=ANSWERS).to_numpy(float)
    signal_to_noise = measure_signal_to_noise(cells["peak"].to_numpy(), cells["noise"].to_numpy())
    call, objection = decide_call(probabilities, signal_to_noise, above_control, foreign, saturated)
    confidence = weigh_evidence(probabilities)
    shares = np.bincount(probabilities[:, :_NAMED].argmax(1), minlength=_NAMED) / len(cells)
    order = np.argsort(-confidence, kind="stable")
    names = [COMPARTMENTS[index] for index in order]
    ranking = {"compartment": names, "confidence": confidence[order], "share": shares[order]}
    return Location(
        compartment=names[0],
        confidence=float(confidence.max()),
        call=call,
        reason=objection,
        second=names[1],
        signal_to_noise=signal_to_noise,
        compartments=pd.DataFrame(ranking),
        cells=cells,
    )


def _name_nothing(cells: pd.DataFrame, reason: NoCall) -> Location:
    nothing = pd.DataFrame({"compartment": COMPARTMENTS, "confidence": np.nan, "share": np.nan})
    return Location("", np.nan, "", str(reason), "", np.nan, nothing, cells[:0])


def describe_calls() -> str:
    """Give the rule of `decide_call`, for a paper's Methods."""
    return (
        "Compartments were called by a convolutional network trained on simulated yeast, from the "
        f"combined probabilities of a sample's cells: one of {len(COMPARTMENTS)} at a confidence "
        f"of at least {SURE:g} ({_SURELY_PUNCTATE:g} for a punctate one); or else 'punctate' if "
        f"the {len(PUNCTATE)} punctate ones together reached {_SURELY_PUNCTATE:g}; or else the two "
        f"likeliest, if they reached {_SURELY_EITHER:g} together. A sample got no call if it had "
        f"under {FEWEST_CELLS} cells, or was too faint, saturated, out of focus or unlike yeast."
    )
