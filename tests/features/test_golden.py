"""Features of cells drawn here, so that no change to the simulator or a segmenter moves them.

After raising a set's version, run this file to record its values. It replaces no record.
"""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from napari_plast.features.natural_set import NaturalMeasures
from napari_plast.features.patterns import PatternFeatures
from napari_plast.features.sets import PublishedFeatures, choose_feature_sets, describe_published
from napari_plast.imaging.cells import Cells, Region
from napari_plast.imaging.objects import Objects
from napari_plast.model import FieldImages, Role
from napari_plast.settings import FeatureSettings, Settings

SETS = [
    *(describe_published(n, on) for n in ("plast", "chen", "field") for on in (True, False)),
    PatternFeatures(),
    NaturalMeasures(),
]
PATTERNS = ("spots", "tubule", "rim")


def draw_cell(pattern, diameter=30, noise=0.0, seed=0):
    """A budded cell with a nucleus. Lengths are in diameters, and the signal peaks near 1,000."""
    y, x = np.mgrid[: 2 * diameter, : 2 * diameter] / diameter + 0.5 / diameter - 1

    def reach(down, right):
        return np.hypot(y - down, x - right)

    radius = np.hypot(y / 0.46, x / 0.55)
    mother = radius < 1
    bud = (reach(0.37, 0.55) < 0.25) & ~mother
    nucleus = reach(-0.08, -0.17) < 0.17
    distance = {
        "spots": np.min([reach(0.2, 0.1), reach(-0.2, 0.25), reach(0.4, 0.55)], axis=0),
        "tubule": np.abs(y - 0.1 - 0.15 * np.sin(7 * x)),
        "rim": np.abs(reach(-0.08, -0.17) - 0.18),
    }[pattern]
    inside = mother | bud
    signal = inside * (200 + 30 * x + 20 * y + 800 * np.exp(-((distance / 0.08) ** 2)))
    # This generator's numbers are the same in every release of numpy.
    signal += noise * np.random.RandomState(seed).standard_normal(signal.shape)
    regions = np.select(
        [nucleus, radius < 0.75, inside], [Region.NUCLEUS, Region.INNER, Region.BOUNDARY]
    )
    return Cells(
        signal=np.maximum(signal, 0).astype(np.float32),
        dna=(900 * np.exp(-((reach(-0.08, -0.17) / 0.16) ** 2))).astype(np.float32),
        labels=inside.astype(np.int32),
        bodies=(mother + 2 * bud).astype(np.int32),
        regions=regions.astype(np.uint8),
        table=SimpleNamespace(
            kept=np.array([1], np.int32),
            cell=np.array([1], np.int32),
            reason=np.array([""]),
            y=np.array([diameter]),
            x=np.array([diameter]),
            noise=np.array([noise]),
        ),
        diameter=diameter,
        objects=Objects(inside.astype(np.int32)),
    )


class Field(SimpleNamespace):
    __hash__ = object.__hash__  # spots are cached by field


def measure(features, cell):
    field = Field(
        raw=FieldImages.of(cell.signal),
        corrected=cell,
        diameter=cell.diameter,
        drawn_on=Role.CELL,
        align=lambda key: cell.signal,
        backgrounds={"signal": SimpleNamespace(noise=cell.table.noise[0])},
    )
    return features.measure([(field, cell if features.rows == "cell" else None)])[0][0]


def tabulate(features):
    cells = {"spots": draw_cell("spots", 30, 60), "tubule": draw_cell("tubule", 44, 60)}
    values = {name: measure(features, cell) for name, cell in cells.items()}
    return pd.DataFrame(values, features.columns)


def locate_record(features):
    return Path(__file__).parent / "golden" / f"{features.name}-{features.version}.csv"


@pytest.mark.parametrize("features", SETS, ids=lambda features: features.name)
def test_no_value_changes_without_the_version(features):
    recorded, found = pd.read_csv(locate_record(features), index_col=0), tabulate(features)
    assert list(found.index) == list(recorded.index)
    # A network's sums are rounded differently by different processors.
    least = 0.03 if isinstance(features, PatternFeatures) else 1e-5
    same = np.isclose(found, recorded, rtol=1e-3, atol=least, equal_nan=True).all(axis=1)
    assert not list(found.index[~same]), "stored features would be mixed with these"


@pytest.fixture(scope="module", params=["plast", "chen", "field"])
def compare(request):
    """How far a cell is from the clean one of its pattern, where 1 is the nearest other pattern."""
    settings = FeatureSettings(set=request.param)
    sets = choose_feature_sets(Settings(features=settings), has_cells=True, has_nucleus=True)
    (features,) = (one for one in sets if isinstance(one, PublishedFeatures))
    clean = np.array([measure(features, draw_cell(pattern)) for pattern in PATTERNS])
    spread = np.ptp(clean, axis=0)
    telling = spread > 0.05 * np.abs(clean).max(axis=0)

    def find_distance(one, other):
        return np.mean(np.minimum(np.abs(one - other)[telling] / spread[telling], 2))

    def compare(pattern, **changes):
        own = clean[PATTERNS.index(pattern)]
        nearest = sorted(find_distance(own, other) for other in clean)[1]
        return find_distance(own, measure(features, draw_cell(pattern, **changes))) / nearest

    return compare


def test_by_default_noise_changes_less_than_the_pattern(compare):
    assert np.mean([compare(pattern, noise=30) for pattern in PATTERNS]) < 0.5


@pytest.mark.parametrize("diameter", [22, 60])
def test_by_default_magnification_changes_less_than_the_pattern(compare, diameter):
    assert np.mean([compare(pattern, diameter=diameter) for pattern in PATTERNS]) < 0.55


if __name__ == "__main__":
    for one in SETS:
        if not locate_record(one).exists():
            tabulate(one).to_csv(locate_record(one), float_format="%.5g", index_label="feature")
