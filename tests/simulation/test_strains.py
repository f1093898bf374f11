from collections import Counter
from dataclasses import replace

import pytest

from napari_plast.errors import PlastError
from napari_plast.simulation.design import ScreenDesign
from napari_plast.simulation.patterns import COMPARTMENTS
from napari_plast.simulation.strains import plan_strains


def test_the_default_screen_fills_every_compartment_and_spans_a_hundredfold():
    strains = plan_strains(ScreenDesign())
    kinds = Counter(strain.kind for strain in strains)
    assert kinds == {"single": 135, "mixed pattern": 8, "mixed population": 7}
    members = Counter(next(iter(strain.pattern)) for strain in strains if strain.kind == "single")
    assert set(members) == set(COMPARTMENTS)
    assert set(members.values()) == {8, 9}
    levels = [strain.expression for strain in strains]
    assert 80 < max(levels) / min(levels) <= 100
    assert len({strain.traits for strain in strains}) == 150


def test_a_larger_screen_starts_with_the_same_strains():
    assert plan_strains(ScreenDesign(proteins=40))[:20] == plan_strains(ScreenDesign(proteins=20))


def test_relocalizing_changes_only_the_compartment_of_some_visible_proteins():
    design = ScreenDesign(proteins=40, control=True)
    pairs = zip(plan_strains(design), plan_strains(replace(design, relocalized=5)), strict=True)
    changed = [(before, after) for before, after in pairs if before != after]
    assert len(changed) == 5
    for before, after in changed:
        assert before.kind == "single"
        assert after.pattern != before.pattern == {after.moved_from: 1.0}
        assert replace(after, pattern=before.pattern, moved_from="") == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"proteins": 0}, "proteins = 0"),
        ({"seed": -1}, "seed = -1"),
        ({"cells": -1}, "number of cells"),
        ({"shape": (20, 20)}, "do not suit"),
        ({"dead": 0.6, "blurred": 0.6}, "add up to 1"),
        ({"mixed": 2}, "between 0 and 1"),
        ({"expression": (0, 10)}, "expression"),
        ({"compartments": ("ribosome",)}, "choose among"),
        ({"compartments": ("ER",)}, "two compartments"),
        ({"proteins": 3, "relocalized": 4}, "only 3"),
    ],
)
def test_an_impossible_design_names_its_cause(options, cause):
    with pytest.raises(PlastError, match=cause):
        plan_strains(ScreenDesign(**options))
