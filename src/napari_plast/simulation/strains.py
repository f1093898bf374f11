"""The strains of a simulated screen: where each protein is, and how much of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto

import numpy as np
from numpy.random import Generator

from napari_plast.errors import PlastError
from napari_plast.simulation.design import ScreenDesign
from napari_plast.simulation.patterns import Traits, draw_traits

CONTROL = "UNTAGGED"
"""The name of the strain with no tagged protein."""

# Photons per pixel: lost in the cell-to-cell variation of autofluorescence.
_FAINT_EXPRESSION = 0.5


class Stream(IntEnum):
    """Separate random numbers for each choice, so that one option does not disturb another."""

    STRAIN = auto()
    FAINT = auto()
    RELOCALIZED = auto()
    LAYOUT = auto()
    PLATE = auto()
    FIELD = auto()


@dataclass(frozen=True)
class Strain:
    """Cells with one tagged protein.

    Attributes
    ----------
    pattern
        The weight of each compartment; empty for an untagged strain.
    expression
        Photons per pixel in the compartment of a typical cell.
    mixed_population
        Each cell shows one compartment, the weights being the chances, instead of their blend.
    moved_from
        A relocalized protein's former compartment.
    """

    pattern: Mapping[str, float]
    name: str = ""
    expression: float = 1000.0
    traits: Traits = field(default_factory=Traits)
    mixed_population: bool = False
    moved_from: str = ""

    @property
    def kind(self) -> str:
        """For a tagged strain, one of: faint, single, mixed pattern, mixed population."""
        if self.expression <= _FAINT_EXPRESSION:
            return "faint"
        if len(self.pattern) == 1:
            return "single"
        return "mixed population" if self.mixed_population else "mixed pattern"


def plan_strains(design: ScreenDesign) -> list[Strain]:
    """List a screen's tagged strains, SIM001 onwards, without making any image."""
    strains = [_draw_strain(design, index) for index in range(design.proteins)]
    if design.control:
        count = int(np.ceil(design.faint * sum(strain.kind == "single" for strain in strains)))
        rng = np.random.default_rng([design.seed, Stream.FAINT])
        for index in _pick_singles(strains, count, rng):
            strains[index] = replace(strains[index], expression=_FAINT_EXPRESSION)
    rng = np.random.default_rng([design.seed, Stream.RELOCALIZED])
    for index in _pick_singles(strains, design.relocalized, rng):
        (former,) = strains[index].pattern
        pattern = {_draw_other(design, former, rng): 1.0}
        strains[index] = replace(strains[index], pattern=pattern, moved_from=former)
    return strains


def _draw_strain(design: ScreenDesign, index: int) -> Strain:
    rng = np.random.default_rng([design.seed, Stream.STRAIN, index])
    expression = float(np.exp(rng.uniform(*np.log(design.expression))))
    traits = draw_traits(rng)
    mixed_before = int(index * design.mixed)
    if int((index + 1) * design.mixed) == mixed_before:
        pattern = {design.compartments[(index - mixed_before) % len(design.compartments)]: 1.0}
    else:
        first = design.compartments[rng.integers(len(design.compartments))]
        share = round(rng.uniform(0.4, 0.6), 2)
        pattern = {first: share, _draw_other(design, first, rng): round(1 - share, 2)}
    by_cell = len(pattern) > 1 and mixed_before % 2 == 1
    return Strain(pattern, f"SIM{index + 1:03d}", expression, traits, mixed_population=by_cell)


def _draw_other(design: ScreenDesign, compartment: str, rng: Generator) -> str:
    return str(rng.choice([other for other in design.compartments if other != compartment]))


def _pick_singles(strains: list[Strain], count: int, rng: Generator) -> list[int]:
    singles = [index for index, strain in enumerate(strains) if strain.kind == "single"]
    if count > len(singles):
        raise PlastError(
            f"Cannot relocalize {count} proteins: only {len(singles)} are visible in a single "
            "compartment; ask for fewer, or for more proteins."
        )
    return [int(index) for index in rng.permutation(singles)[:count]]
