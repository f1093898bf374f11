"""The documented methods that give what was measured: as tables, pictures and files."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from napari_plast.errors import PlastError
from napari_plast.io.outputs import protecting
from napari_plast.project.arguments import AnyPath
from napari_plast.project.outputs import export
from napari_plast.project.view import ProjectView

if TYPE_CHECKING:
    from napari_plast.project.movies.group import Movies
    from napari_plast.project.outputs.pictures import CellPicture, CellPlace


class Tables(ProjectView):
    """The part of `Project` that lists and exports its fields, cells and samples."""

    def summary(self) -> list[str]:
        """Say what the project holds, and what failed or was left out, a sentence to a line."""
        from napari_plast.project.outputs.summary import summarise_project

        # Reading the notes brings pending corrections into the results, so it comes first.
        notes = self.notes
        return [*summarise_project(self.store), *notes]

    @property
    def movies(self) -> "Movies":
        """The ``tracks`` of cells in movies, their ``traces``, and the edits of tracks."""
        from napari_plast.project.movies.group import Movies

        return Movies(self)

    def profiles(self) -> pd.DataFrame:
        """Give each sample's profile, a vector of length 1.

        Returns
        -------
        ``protein``, any other columns of the manifest or plate map, and a column per feature.
        """
        table = export.tabulate_profiles(self.queries())
        return export.add_sample_metadata(table, self.store.read_records())

    def means(self) -> pd.DataFrame:
        """Give each sample's raw mean of the features that enter profiles.

        Returns
        -------
        ``protein``, any other columns of the manifest or plate map, and a column per feature.
        """
        table = export.tabulate_means(self.store, self._choose_samples()).reset_index()
        table = table if self.conditions else table.drop(columns="condition")
        return export.add_sample_metadata(table, self.store.read_records())

    def proteins(self) -> pd.DataFrame:
        """Say how far each sample can be trusted, and where its protein is.

        Returns
        -------
        A row per sample: ``protein``; its number of ``cells``; their median ``brightness``; the
        ``agreement`` of its replicates, from 0 by chance to 1; ``dim``, if it is no brighter than
        the control or the background; ``signal_to_noise``, and ``faint`` if that is under 6; and
        the ``compartment`` that is assigned or called, with its ``compartment_source``.

        Examples
        --------
        >>> "UNTAGGED" in plate.proteins().query("dim")["protein"].tolist()
        True
        """
        queries = self.queries()
        table = queries.fit.split_names(queries.add_compartments(queries.fit.trust))
        return export.add_sample_metadata(table, self.store.read_records())

    def fields(self) -> pd.DataFrame:
        """Say what became of each field.

        Returns
        -------
        A row per field: ``field``, ``protein``, ``plate``, ``well``, ``replicate``; in movies its
        ``position``, ``frame`` and ``time`` in seconds; ``done``, the
        numbers of kept ``cells`` and of ``dropped`` ones, the segmenter's ``confidence``,
        ``corrected``, the ``error`` if it failed, and ``notes``. Where any field has them, also an
        estimate of the cells ``missed``, the ``doubt`` in its outlines, and ``checked``. Last comes
        how it was taken: the cell ``diameter`` in pixels, the ``pixel_size`` in µm that its file
        states, the ``shifts`` of its channels (down, right), the ``planes`` of its Z-stacks that
        were used, and the share of it that is ``no_data``.

        Examples
        --------
        >>> project.fields().loc[0, "field"]
        'SIM001_ver00-A-2000ms'
        """
        self._apply_pending_corrections()
        return export.tabulate_fields(self.store, self.condition)

    def cells(self, *proteins: str) -> pd.DataFrame:
        """Give the cells of some proteins or samples, or of all, with their features.

        Returns
        -------
        A row per cell: ``protein``, ``field``, ``plate``, ``well``, ``replicate``; its number as
        ``cell``; its centre ``y``, ``x`` and its ``area``, in pixels; ``bud_share``; the
        segmenter's ``confidence``; ``brightness``, ``peak`` and ``noise``, in the camera's units;
        the ``plane`` of a Z-stack, from 1; the ``reason`` if it was dropped; and for a kept cell,
        a column per feature.

        Examples
        --------
        >>> kept = project.cells("SIM001").query("reason == ''")
        >>> ratios = kept.groupby("condition")["nuclear_ratio"].median()
        """
        chunks = export.stream_exported_cells(self.store, self._choose_samples(*proteins))
        return pd.concat(chunks, ignore_index=True)

    def rank_cells(self, protein: str) -> "list[CellPlace]":
        """List a sample's kept cells, the most typical first; none if it has no profile."""
        from napari_plast.project.outputs.pictures import rank_cells

        return rank_cells(self, protein)

    def typical_cells(self, protein: str, count: int) -> "list[CellPicture]":
        """Give pictures of a sample's typical cells, in the signal and from few of its fields."""
        from napari_plast.project.outputs.pictures import keep_to_few_fields, picture_cells

        places = keep_to_few_fields(self.rank_cells(protein), count)
        return picture_cells(self.store, places, every_channel=False)

    def picture_cells(
        self, places: "Sequence[CellPlace]", outlines: bool = False, spots: bool | str = False
    ) -> "list[CellPicture]":
        """Give pictures of some of `rank_cells`, in every channel; see `Figures.cells`."""
        from napari_plast.project.markers.spot_tables import find_channel, require_spots
        from napari_plast.project.outputs.pictures import picture_cells

        recipe, key = self.store.require_recipe(), None
        if spots:
            require_spots(recipe)
            key = find_channel(recipe, None if spots is True else spots)
        return picture_cells(
            self.store, places, every_channel=True, outlines=outlines, spots_in=key
        )

    def list_inputs(self) -> Iterator[Path]:
        """List every file that the project was made from."""
        return export.list_inputs(self.store)

    def protecting_inputs(self) -> AbstractContextManager[None]:
        """Refuse, while this lasts, to write an output over anything the project was made from."""
        return protecting(self.list_inputs())

    def export(
        self,
        part: str,
        out: AnyPath,
        *,
        metadata_prefix: bool = False,
        overwrite: bool = False,
        marker: str | None = None,
    ) -> None:
        """Write a table, or a folder of outlines.

        Parameters
        ----------
        part
            The table of `cells`, `profiles`, `means`, `proteins` or `fields`, by that name; that
            of ``spots`` or ``tracks``; or ``masks`` or ``rois``.
        out
            A folder for outlines, or a file ending in .csv, .tsv, .parquet or .xlsx.
        metadata_prefix
            Write ``Metadata_protein``, ``Cells_…`` and only the kept cells, for pycytominer.
        overwrite
            Take the names of masks that plast did not write. Those are kept beside the new ones.
        marker
            Write this marker's spots, and not the protein's.

        Examples
        --------
        >>> project.export("proteins", "proteins.xlsx")
        """
        from napari_plast.io.tables.write import write_profiles, write_table

        chosen, store, path = self._choose_samples(), self.store, Path(out)
        with self.protecting_inputs():
            if part in ("masks", "rois"):
                records = store.read_records(chosen)
                export.export_masks(store, records, path, part == "rois", overwrite)
            elif part == "cells":
                export.export_cells(store, chosen, path, metadata_prefix)
            elif part == "spots":
                from napari_plast.project.markers.spot_tables import find_channel, tabulate_spots

                key = find_channel(store.require_recipe(), marker)
                write_table(tabulate_spots(store, chosen, key), path)
            elif part == "tracks":
                write_table(self.movies.stream_tracks(), path)
            elif part in ("profiles", "means"):
                write_profiles(getattr(self, part)(), path, metadata_prefix)
            elif part in ("proteins", "fields"):
                store.require_recipe()
                write_table(getattr(self, part)(), path)
            else:
                raise PlastError(f"There is no {part} to export; see help(Project.export).")
