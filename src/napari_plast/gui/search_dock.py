"""What is like it?"""

from typing import TYPE_CHECKING

from napari_plast.gui.dock import Dock
from napari_plast.gui.panels.catalog import CatalogPanel
from napari_plast.gui.panels.classes import ClassesPanel
from napari_plast.gui.panels.ranking import RankingPanel
from napari_plast.gui.panels.review import ReviewPanel

if TYPE_CHECKING:
    import napari

_FEWEST_TO_RANK = 3


class SearchDock(Dock):
    """Samples that look alike, and the proteins whose compartments are known."""

    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__(napari_viewer)
        bench = self.bench
        self.ranking, self.catalog = RankingPanel(bench), CatalogPanel(bench)
        self.review, self.classes = ReviewPanel(bench), ClassesPanel(bench)
        self.add_tab(
            "What is like it?",
            self.ranking,
            "Rank the samples by their likeness to a protein, a compartment or an image.",
            can=lambda: bench.queries,
            leads=lambda: bench.protein_count >= _FEWEST_TO_RANK,
        )
        self.add_tab(
            "Sort cells",
            self.classes,
            "Teach it a phenotype of your own from a few cells, and count it in every strain.",
            can=lambda: bench.has_images,
            leads=lambda: bench.project and bench.project.lesson.is_begun,
        )
        self.add_tab(
            "Known proteins",
            self.catalog,
            "Say where some proteins are, and the others are named by their likeness to those.",
            can=lambda: bench.protein_count > 1,
            leads=lambda: bench.has_many_proteins,
        )
        self.add_tab(
            "Review",
            self.review,
            "Known proteins that do not look like the others of their compartment.",
            can=lambda: bench.queries and bench.queries.can_score,
            leads=lambda: bench.has_many_proteins,
        )
