import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage, stats

from napari_plast.features.cell_spots import Leak
from napari_plast.features.colocalization import measure_classic, measure_overlaps

Y, X = np.mgrid[:240, :240]
RADIUS = np.hypot(Y % 40 - 20, X % 40 - 20)
LABELS = ((Y // 40 * 6 + X // 40 + 1) * (RADIUS <= 15)).astype(np.int32)
GLOW = np.sqrt(np.maximum(1 - (RADIUS / 15.5) ** 2, 0))
ORGANELLE = np.hypot(Y % 40 - 18, X % 40 - 23) <= 7


def scatter(seed):
    """Two spots in each cell."""
    rng, spots = np.random.default_rng(seed), np.zeros(LABELS.size)
    for cell in range(1, 37):
        spots[rng.choice(np.flatnonzero((cell == LABELS) & (RADIUS < 13)), 2)] = 20
    return spots.reshape(LABELS.shape)


def measure(signal, marker, photons=1000, spots=None, zoom=1):
    rng, planes = np.random.default_rng(0), []
    for light in (signal, marker):
        light = ndimage.zoom(ndimage.gaussian_filter(1.0 * light, 1), zoom, order=1)
        planes.append(np.maximum(rng.poisson(photons * light + 100) - 100, 0).astype(np.float32))
    labels = ndimage.zoom(LABELS, zoom, order=0)
    return pd.DataFrame(measure_overlaps(*planes, labels, 30 * zoom, (10, 10), spots)._asdict())


A, B, C, D = map(scatter, range(4))


@pytest.mark.parametrize(
    ("marker", "least", "most"),
    [(A + B, 0.9, 1), (A + C, 0.4, 0.6), (C + D, -0.1, 0.1), (np.roll(A + B, 2, 0), 0.6, 0.8)],
    ids=["same", "half shared", "unrelated", "2 px off"],
)
def test_colocalization_follows_the_shared_spots_at_any_brightness_and_scale(marker, least, most):
    pair = GLOW + A + B, GLOW + marker
    bright = measure(*pair)["colocalization"].mean()
    assert least < bright <= most
    assert measure(*pair, photons=30)["colocalization"].mean() == pytest.approx(bright, abs=0.04)
    assert measure(*pair, zoom=2.5)["colocalization"].mean() == pytest.approx(bright, abs=0.06)


@pytest.mark.parametrize("part", [ORGANELLE, abs(RADIUS - 14) < 1], ids=["organelle", "membrane"])
def test_a_large_structure_colocalizes_with_itself_and_not_with_a_glow(part):
    assert measure(GLOW + 2 * part, 0.2 * GLOW + part)["colocalization"].mean() > 0.9
    assert abs(measure(GLOW, 0.2 * GLOW + part)["colocalization"].mean()) < 0.15


def test_enrichment_and_share_are_those_painted():
    light = (LABELS > 0) * np.where(ORGANELLE, 3, 1)
    planes = (np.float32(100) * one.astype(np.float32) for one in (light, ORGANELLE))
    found = pd.DataFrame(measure_overlaps(*planes, LABELS, 30)._asdict()).mean()
    assert found["marker_enrichment"] == pytest.approx(3, rel=0.06)
    assert found["marker_share"] == pytest.approx(light[ORGANELLE].sum() / light.sum(), abs=0.03)
    assert found["marker_area"] == pytest.approx(ORGANELLE.sum() / (LABELS > 0).sum(), abs=0.02)
    assert found["marker_threshold"] == pytest.approx(50, abs=1)
    assert found["marker_slope"] == pytest.approx(0.5, abs=0.01)


def test_spots_are_on_the_marker_beyond_chance_only_if_they_seek_it():
    def find_share(spots):
        return measure(GLOW + spots, ORGANELLE, spots=spots > 0)["spots_on_marker"].mean()

    assert abs(find_share(A + B + C + D)) < 0.1
    assert find_share((A + B) * ndimage.binary_erosion(ORGANELLE)) == 1


@pytest.mark.parametrize(("signal", "marker"), [(A, 0 * A), (0 * A, A), (A, GLOW)])
def test_a_dark_channel_or_an_even_marker_gives_no_answer(signal, marker):
    assert measure(signal, marker)["colocalization"].isna().mean() > 0.9


def test_pearson_and_manders_are_the_plain_sums_at_the_thresholds_given():
    rng = np.random.default_rng(0)
    planes = np.maximum(100 * ORGANELLE + rng.normal(20, 30, (2, 240, 240)), 0).astype(np.float32)
    found, (a, b) = measure_overlaps(*planes, LABELS, 30), planes[:, LABELS == 8]
    assert found.pearson[7] == pytest.approx(stats.pearsonr(a, b)[0])
    assert found.manders_m1[7] == pytest.approx(a[b > 0].sum() / a.sum())
    assert found.manders_tm1[7] == pytest.approx(a[b >= found.marker_threshold[7]].sum() / a.sum())
    assert found.manders_tm2[7] == pytest.approx(b[a >= found.signal_threshold[7]].sum() / b.sum())


def test_pearson_and_manders_match_coloc_2(real_data):
    expected = pd.read_csv(real_data / "coloc2/expected.csv")
    rows = {"pearson": 0, "m1": 1, "m2": 2}
    for case in expected[expected["measure"].isin(rows)].itertuples():
        pair = [tifffile.imread(real_data / "coloc2" / name).ravel() for name in (case.a, case.b)]
        found = measure_classic(np.float32(pair), np.array([pair[0].size]), np.zeros((2, 1)))
        assert found[rows[case.measure], 0] == pytest.approx(case.expected, abs=case.tolerance)


def test_a_faint_spot_of_the_marker_counts_though_it_is_below_its_threshold():
    spot = (Y % 40 == 28) & (X % 40 == 14)
    planes = [np.float32(100 * (GLOW + 5 * one)) for one in (spot, ORGANELLE)]
    without, with_it = (
        measure_overlaps(*planes, LABELS, 30, spots=spot, marker_spots=one)
        for one in (None, np.roll(spot, 1, 0))
    )
    assert without.spots_on_marker == pytest.approx(
        -without.marker_area / (1 - without.marker_area)
    )
    assert with_it.spots_on_marker == pytest.approx(1)


def test_unmixing_gives_back_both_channels_when_each_leaks_into_the_other():
    own, other = np.random.default_rng(0).uniform(0, 100, (2, 5, 5))
    seen, leak = (own + 0.3 * other, other + 0.2 * own), Leak("other", 0.3, 0.2)
    assert np.allclose(leak.remove(*seen), own, atol=1e-3)
    assert np.allclose(leak.reverse("own").remove(*seen[::-1]), other, atol=1e-3)
