import pandas as pd
import pytest

from napari_plast.analysis.markers import Answer, answer_overlap


@pytest.mark.parametrize(
    ("overlaps", "enrichment", "answer"),
    [
        ([0.85] * 6, 1, Answer.ON),
        ([0.5] * 6, 1, Answer.PARTLY),
        ([0.25] * 6, 2, Answer.PARTLY),
        ([0.25] * 6, 1, Answer.PERHAPS),
        ([0, 0, 0, 0, 0.9, 0.9], 2, Answer.PERHAPS),
        ([0, 0, 0, 0, 0, 0.9], 2, Answer.NOT),
        ([0.9, 0.9], 2, Answer.NONE),
    ],
)
def test_the_answer_follows_the_cells(overlaps, enrichment, answer):
    cells = pd.DataFrame({"colocalization": overlaps, "marker_enrichment": enrichment})
    assert answer_overlap(cells.assign(marker_slope=1.0, signal=1.0)) == answer
