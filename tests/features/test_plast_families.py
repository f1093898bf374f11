"""Each family against a plain implementation, on cells of the standard size with no denoising."""

from collections import Counter
from dataclasses import replace

import mahotas
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats
from skimage import measure

from napari_plast.features import columns
from napari_plast.features.measure import measure_cells
from napari_plast.features.sets import PublishedFeatures, describe_published
from napari_plast.imaging.cells import Region
from napari_plast.simulation.patterns import COMPARTMENTS

RAW = describe_published("plast", denoise=False)
BOTH = PublishedFeatures("both", "cell", columns.PLAST + columns.CHEN, denoise=True)


def close(expected):
    return pytest.approx(expected, rel=2e-3, abs=2e-4)


@pytest.fixture(scope="module", params=[0, 1, 2])
def cell(request, make_cells):
    """One cell's features, with its normalised signal, level and regions made the plain way."""
    cells = make_cells({"mitochondrion": 1, "ER": 0.5})
    values = pd.Series(measure_cells([cells], RAW)[request.param], RAW.columns)
    mask = cells.labels == cells.table.kept[request.param]
    signal = cells.signal.astype(float) * mask / cells.signal[mask].mean()
    dimmer = signal[mask][signal[mask] < 1]
    floor = dimmer[dimmer < dimmer.mean()].mean()
    level = np.maximum(signal - floor, 0) * mask / (signal.max() - floor)
    nucleus, boundary, inner = (
        mask & (cells.regions == r) for r in (Region.NUCLEUS, Region.BOUNDARY, Region.INNER)
    )
    regions = dict(
        zip(columns.REGIONS, [mask, nucleus, boundary | inner, boundary, inner], strict=True)
    )
    return values, signal, level, regions


def test_the_families_have_the_papers_sizes():
    sizes = Counter(name.split("_")[0] for name in RAW.columns)
    assert sizes == {
        "morphology": 81,
        "intensity": 45,
        "ratio": 20,
        "texture": 273,
        "moment": 18,
        "structure": 186,
    }
    assert (len(set(BOTH.columns)), len(columns.CHEN), len(set(columns.FIELD))) == (868, 245, 86)


def test_morphology(cell):
    values, signal, level, regions = cell
    shape = measure.regionprops(regions["cell"].astype(int))[0]
    assert values["morphology_cell_area"] * 900 == close(shape.area)
    assert values["morphology_cell_perimeter"] * 30 == close(shape.perimeter_crofton)
    assert values["morphology_cell_major_axis"] * 30 == close(shape.axis_major_length)
    assert values["morphology_cell_eccentricity"] == close(shape.eccentricity)
    for percent in columns.OBJECT_PERCENTS:
        bright, prefix = level > percent / 100, f"morphology_above{percent}_"
        parts = measure.regionprops(measure.label(bright))
        assert values[prefix + "count"] == len(parts)
        assert values[prefix + "holes"] == len(parts) - measure.euler_number(bright)
        assert values[prefix + "signal_share"] == close(signal[bright].sum() / signal.sum())
        assert values[prefix + "nucleus_overlap"] == close(regions["nucleus"][bright].mean())
        assert values[prefix + "eccentricity"] == close(
            np.average([p.eccentricity for p in parts], weights=[p.area for p in parts])
        )


def test_a_nucleus_near_the_wall_is_shallow_beside_the_cells_deepest_point(make_cells):
    cells = make_cells("ER")
    mask = cells.labels == cells.table.kept[0]
    depth = ndimage.distance_transform_edt(mask)
    nucleus = (depth > 2) & (depth < 6)
    regions = np.select([nucleus, mask], [Region.NUCLEUS, Region.INNER], cells.regions)
    moved = replace(cells, regions=regions.astype(np.uint8))
    values = pd.Series(measure_cells([moved], RAW)[0], RAW.columns)
    assert values["morphology_nucleus_depth"] == close(depth[nucleus].mean() / depth.max())


def test_intensity(cell):
    values, signal, _, regions = cell
    for name, region in regions.items():
        own = signal[region]
        expected = [
            own.std(),
            stats.skew(own),
            stats.kurtosis(own),
            *np.percentile(own, columns.PERCENTILES),
        ]
        assert list(values.filter(like=f"intensity_{name}_"))[1:] == close(expected)


def test_ratio(cell):
    values, signal, _, regions = cell
    for first, second in columns.ZONE_PAIRS[:4]:
        ratio = (signal[regions[first]].mean() + 0.05) / (signal[regions[second]].mean() + 0.05)
        assert values[f"ratio_{first}_to_{second}"] == close(np.log2(ratio))


def test_texture(cell):
    values, _, level, regions = cell
    for name, region in regions.items():
        grey = (np.minimum((level + 1e-5) * 16, 15).astype(np.int32) + 1) * region
        matrix = sum(
            mahotas.features.texture.cooccurence(grey, d, symmetric=True) for d in range(4)
        )
        expected = mahotas.features.texture.haralick_features(
            [matrix[1:, 1:].copy()], use_x_minus_y_variance=True
        )[0]
        assert list(values.filter(like=f"texture_{name}_d1_")) == close(list(expected))


def test_moment(cell):
    values, _, level, regions = cell
    weight, mask = (level**2 + 1e-4) * regions["cell"], regions["cell"]
    central, outline = (measure.moments_central(w / w.sum()) for w in (weight, mask))
    orders = np.add.outer(range(4), range(4))
    hu = measure.moments_hu(central / (outline[2, 0] + outline[0, 2]) ** (orders / 2))
    expected = np.abs(hu) ** (1 / np.array([2, 4, 6, 6, 4, 3, 4]))
    assert list(values.filter(like="moment_hu").abs()) == close(list(expected))


def test_structure(cell):
    values, signal, level, regions = cell
    mask = regions["cell"]
    for window in columns.WINDOWS:
        sums, areas = (
            ndimage.uniform_filter(a.astype(float), window, mode="constant") for a in (level, mask)
        )
        found = mask & ((level - 0.08 - 1e-5) * areas > sums)
        expected = [
            signal[found].sum() / mask.sum(),
            measure.label(found).max(),
            found.sum() / mask.sum(),
        ]
        assert [
            values[f"structure_global_w{window:02}_{s}"] for s in ("total", "count", "area")
        ] == close(expected)
    counts = values.filter(regex="global_w.._count").to_numpy()
    assert list(values.filter(regex="step_w.._count")) == close(list(np.diff(np.log2(counts + 1))))


def test_no_column_is_constant_or_a_copy(make_cells):
    values = np.vstack(
        [measure_cells([make_cells(name, seed)], BOTH) for seed, name in enumerate(COMPARTMENTS)]
    )
    assert np.isfinite(values).mean() > 0.99
    correlation = np.corrcoef(np.nan_to_num(values[:, :623]).T)
    assert np.nanstd(values, axis=0).all()
    assert np.abs(np.triu(correlation, 1)).max() < 1 - 1e-6


def test_a_cell_does_not_depend_on_its_neighbours_and_inputs_are_unchanged(make_cells):
    cells = make_cells("ER")
    signal, together = cells.signal.copy(), measure_cells([cells], BOTH)
    assert np.array_equal(cells.signal, signal)
    alone = replace(cells, signal=signal * (cells.labels == cells.table.kept[1]))
    assert np.array_equal(measure_cells([alone], BOTH)[1], together[1], equal_nan=True)
