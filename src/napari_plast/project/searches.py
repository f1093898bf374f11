"""The documented questions that profiles answer: what is like what."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from napari_plast.annotations.catalog import Aspect
from napari_plast.profiles.trust import count_cell_shares
from napari_plast.project.arguments import AnyPath, CatalogSource
from napari_plast.project.search import reviewing, scoring
from napari_plast.project.store.predictions import read_predictions
from napari_plast.project.view import ProjectView
from napari_plast.settings import InputSettings, MapSettings

if TYPE_CHECKING:
    from napari_plast.analysis.exemplars import Clustering
    from napari_plast.analysis.pairs import PairStudy


class Searches(ProjectView):
    """The part of `Project` that searches, maps and clusters profiles."""

    def search(self, *proteins: str, top: int | None = None) -> pd.DataFrame:
        """Rank the other samples by their mean dissimilarity to these, and keep the ``top``.

        Returns
        -------
        A row per sample, nearest first: ``rank``, ``protein``, ``dissimilarity`` (0 is the same
        pattern, and about 1 unrelated), its ``gene`` if names are known, and the columns of
        `proteins`.

        Examples
        --------
        >>> plate.search("SIM003", top=3)["compartment"].tolist()
        ['mitochondrion', 'mitochondrion', 'mitochondrion']
        """
        return self.queries().search(proteins, top)

    def search_compartment(self, compartment: str, top: int | None = None) -> pd.DataFrame:
        """Rank the samples by how like the catalog's proteins of one compartment they are.

        Returns
        -------
        The columns of `search`, and the ``z`` that they are ranked by, as in `map`.

        Examples
        --------
        >>> plate.search_compartment("bud neck", top=1)["compartment"].item()
        'bud neck'
        """
        return self.queries().search_compartment(compartment, top)

    def map(
        self, catalog: CatalogSource | None = None, settings: MapSettings | None = None
    ) -> pd.DataFrame:
        """Score every sample against every compartment of the project's catalog, or of another.

        Returns
        -------
        A row per sample and compartment: ``protein``, ``compartment``, the mean ``dissimilarity``
        to its proteins, ``z`` (negative is closer than chance), ``p_adjusted`` (Bonferroni), and
        whether it is ``assigned``.

        Examples
        --------
        >>> plate.map().query("assigned and protein == 'SIM003'")["compartment"].tolist()
        ['mitochondrion']
        """
        queries = self.queries(catalog, settings)
        return queries.fit.split_names(queries.all_scores.copy())

    def map_protein(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score one protein against every compartment, best first.

        Returns
        -------
        The columns of `map`, and ``cell_share``: the share of its cells that fit there best.

        Examples
        --------
        >>> plate.map_protein("SIM003").loc[0, "compartment"]
        'mitochondrion'
        """
        return scoring.score_protein(self.store, self.queries(catalog, settings), protein)

    def search_images(
        self, images: AnyPath, inputs: InputSettings | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """Rank the project's samples for each sample in a folder of images that it does not hold.

        Parameters
        ----------
        inputs
            How the new files are named, if that is not recognised.

        Returns
        -------
        The columns of `search`, and the new sample as ``query``.
        """
        from napari_plast.project.search.new_images import search_folder

        return search_folder(self.queries(), Path(images), inputs or InputSettings(), top)

    def map_images(
        self,
        images: AnyPath,
        inputs: InputSettings | None = None,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score the samples in a folder of new images against every compartment.

        Returns
        -------
        The columns of `map`.
        """
        from napari_plast.project.search.new_images import map_folder

        return map_folder(self.queries(catalog, settings), Path(images), inputs or InputSettings())

    def score_cells(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Score each kept cell of a sample against every compartment.

        Returns
        -------
        A row per cell and compartment: the scores of `map`, the ``field``, the ``cell`` in it, and
        ``row``, which counts the sample's cells from 0.
        """
        return scoring.score_cells(self.store, self.queries(catalog, settings), protein)

    def cell_shares(
        self,
        protein: str,
        catalog: CatalogSource | None = None,
        settings: MapSettings | None = None,
    ) -> pd.DataFrame:
        """Count a sample's cells by the compartment of the catalog that each fits best.

        Returns
        -------
        ``compartment``, the number of ``cells`` and their ``share``, largest first.

        Examples
        --------
        >>> plate.cell_shares("SIM003").loc[0, "compartment"]
        'mitochondrion'
        """
        return count_cell_shares(self.score_cells(protein, catalog, settings))

    def clusters(
        self,
        count: int = 20,
        *,
        method: Literal["affinity", "ward"] = "affinity",
        catalog: CatalogSource | None = None,
    ) -> "Clustering":
        """Divide the samples into about ``count`` clusters, named after their compartments.

        Parameters
        ----------
        method
            ``affinity`` or ``ward``.
        catalog
            Another to name them by.

        Examples
        --------
        >>> "mitochondrion" in plate.clusters(12).clusters["name"].tolist()
        True
        """
        from napari_plast.project.studies import find_clusters

        return find_clusters(self, count, method, catalog)

    def enrich(
        self,
        terms: AnyPath,
        clusters: int | None = None,
        *,
        aspect: Aspect = "process",
        catalog: CatalogSource | None = None,
        threshold: float | None = None,
    ) -> pd.DataFrame:
        """Test the compartments, or about that many ``clusters``, for GO terms or other categories.

        Parameters
        ----------
        terms
            A catalog, such as go_slim_mapping.tab.
        aspect
            Of GO: ``process``, ``function`` or ``component``.
        catalog, threshold
            Another catalog of compartments, and the adjusted P at which a protein is assigned.

        Returns
        -------
        A row per ``group`` and ``term``: ``overlap``, ``group_size``, ``term_size``, ``fold``,
        ``p``, ``p_adjusted`` (Benjamini–Hochberg) and the ``proteins``. For compartments, also
        whether the ``members`` are known or new, and whether the term is ``shared`` by both.
        """
        from napari_plast.project.studies import enrich

        return enrich(self, terms, clusters, aspect, catalog, threshold)

    def pairs(
        self,
        *files: AnyPath,
        catalog: CatalogSource | None = None,
        abundance: AnyPath | None = None,
        group: str | None = None,
        covariates: Sequence[str] = (),
        percentile: float = 10,
        seed: int = 0,
    ) -> "PairStudy":
        """Compare the pairs of proteins in some files with random pairs.

        Parameters
        ----------
        abundance
            A table of the proteins' amounts, for the regressions.
        group, covariates
            Columns of the files: one that divides the pairs, and those for the regressions.
        percentile
            A pair is similar if it is nearer than this percentile of random pairs.
        """
        from napari_plast.project.studies import study_pairs

        return study_pairs(
            self, files, catalog, abundance, group, covariates, percentile=percentile, seed=seed
        )

    def complexes(
        self,
        catalog: AnyPath,
        *,
        baselines: Sequence[AnyPath] = (),
        largest_query: int = 10,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Measure how well a few subunits of each complex in a catalog find the rest.

        Parameters
        ----------
        baselines
            Annotations to set the profiles against; by default the project's catalog.
        largest_query
            The most subunits to search by.

        Returns
        -------
        ``complex``, its number of ``subunits``, ``query_size``, ``method``, and the mean
        ``precision``, ``recall`` and ``f1`` of the searches.
        """
        from napari_plast.project.studies import search_complexes

        return search_complexes([self], catalog, baselines, largest_query=largest_query, seed=seed)

    def count_compartments(self, catalog: CatalogSource | None = None) -> pd.DataFrame:
        """Count the compartments of each protein that the catalog lists.

        Returns
        -------
        ``protein``, and how many are ``assigned`` to it and ``annotated`` in the catalog.
        """
        from napari_plast.project.studies import count_compartments

        return count_compartments(self, catalog)

    def predictions(self) -> pd.DataFrame:
        """Give the last classification; no rows if its profiles or labels have changed since.

        Returns
        -------
        ``protein``, ``label``, ``predicted``, ``confidence`` and ``held_out``: see
        `Classification`.
        """
        return read_predictions(self.store.database, self.store.annotations)

    def add_predictions(self, ranking: pd.DataFrame) -> pd.DataFrame:
        """Add each sample's ``predicted`` class and ``confidence``, if it has been classified."""
        return reviewing.add_predictions(self.store, ranking)

    def unreviewed(self) -> pd.DataFrame:
        """List the labels that the classifier contradicts, and on which you have not decided.

        Returns
        -------
        ``protein``, its ``label``, the ``predicted`` class and the ``confidence``, surest first.
        """
        return reviewing.list_unreviewed(self.store)
