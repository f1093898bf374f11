"""Tables as the window and the report both show them."""

from collections.abc import Callable, Sequence

import pandas as pd

from napari_plast.analysis.comparison import Comparison, is_adjusted
from napari_plast.analysis.exemplars import Clustering


def drop_empty(table: pd.DataFrame) -> pd.DataFrame:
    """Leave out the columns that hold nothing."""
    return table.loc[:, (table.notna() & (table != "")).any()]


def name_p(table: pd.DataFrame) -> str:
    """Say what a comparison's ``p_adjusted`` is: one test alone needs no adjusting."""
    return "adjusted P" if is_adjusted(table) else "P"


def word_comparison(comparison: Comparison, columns: Sequence[str]) -> pd.DataFrame:
    """Give some columns of a comparison's table, under headings that say what they hold."""
    table, kind = comparison.table, comparison.measure.kind
    headings = {
        "average": "mean of replicates" if table["replicates"].max() > 1 else "value",
        "reference_average": "reference's",
        "effect": "fold" if kind == "amount" else "difference",
        "low": "95% CI from",
        "high": "to",
        "p_adjusted": name_p(table),
    }
    return drop_empty(table[list(columns)]).rename(columns=headings)


def word_clusters(clustering: Clustering, display: Callable[[str], str]) -> pd.DataFrame:
    """Give each ``cluster`` with its ``exemplar`` and count of ``members``, by exemplar."""
    clusters = clustering.clusters.set_index("exemplar", drop=False).rename_axis(None)
    shown = {"cluster": clusters["name"], "exemplar": clusters["exemplar"].map(display)}
    return pd.DataFrame(shown).assign(members=clusters["size"])
