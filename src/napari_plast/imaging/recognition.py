"""What a few fields show of a screen: which organism it is, and how wide its cells are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_plast.arrays import Image, Labels
from napari_plast.errors import Remedy
from napari_plast.imaging.background import is_stain
from napari_plast.imaging.buds import link_buds_by_size
from napari_plast.imaging.defects import clean_field
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.scale import PAPER_DIAMETER, disc_area, measure_typical_width
from napari_plast.imaging.segmentation.animal import CELL_WIDTH_IN_NUCLEI, segment_with_animal
from napari_plast.imaging.segmentation.interface import Segmentation
from napari_plast.imaging.segmentation.network import Network, outline_bodies
from napari_plast.imaging.segmentation.nuclei import estimate_diameter_from_nuclei
from napari_plast.imaging.segmentation.registry import choose_segmenter
from napari_plast.imaging.segmentation.survey import Survey, survey_images
from napari_plast.model import FieldImages
from napari_plast.settings import Settings
from napari_plast.settings.imaging import Organism

# Shares of the network's votes for an organism: from the first it is sure, the second overrules the
# default of budding yeast, and below the third the organism is not considered.
_SURE_VOTE, _ENOUGH_VOTE, _DOUBTFUL_VOTE = 0.8, 0.6, 0.15
_CERTAIN_VOTE = 0.95
_FEWEST_BODIES, _ONE_SURE_BODY = 2, 0.6
# A yeast nucleus is about a third as wide as its cell.
_WIDEST_YEAST_NUCLEUS = 0.55
_SHORTEST_ROD, _LEAST_ROD_SOLIDITY, _SHARE_OF_RODS = 1.7, 0.9, 0.6
_SHARE_OF_BUDS = 0.08
_LEAST_ANIMAL_VOTE, _LEAST_YEAST_SOLIDITY = 0.4, 0.975
_SURE_BODY = 0.8
_FIELDS_TO_OUTLINE = 4
_WIDE_NUCLEUS = 320.0


@dataclass(frozen=True)
class Specimen:
    """A screen's organism, its cell diameter in pixels, and notes for the user.

    With ``around_nuclei``, no channel shows the cells' edges, and they get discs or rings. With
    ``is_diameter_open``, no cells were seen, and the diameter is only where the search begins.
    """

    organism: Organism
    diameter: float
    notes: tuple[str, ...] = ()
    around_nuclei: bool = False
    is_diameter_open: bool = False


def recognise(fields: Sequence[FieldImages], settings: Settings) -> Specimen:
    """Find what the settings leave open. Budding yeast is assumed unless the images say otherwise.

    The diameter comes from the masks, the cell channel or the nuclei, in that order. A segmenter
    that cannot run is refused here, once, and not in every field.
    """
    options, evidence = settings.segmentation, _Evidence([*map(clean_field, fields)], settings)
    organism = evidence.choose_organism() if options.organism == "auto" else options.organism
    notes = []
    if organism == "animal" and evidence.unmasked and not evidence.has_nuclei:
        notes.append(
            "With no nucleus channel, what the image shows is outlined as it is, be it nuclei or "
            "cells; animal cells are parted far better with both."
        )
    if evidence.from_signal:
        notes.append(
            "The outlines come from the signal, so they depend on its pattern. The cells are "
            "taken to be budding yeast."
        )
    seen = options.diameter or evidence.measure_diameter(organism)
    diameter = options.diameter or round(seen or PAPER_DIAMETER, 1)
    if around_nuclei := evidence.lacks_edges(organism, diameter):
        notes.append(
            "No channel shows the edges of the cells, so each is taken as the area around its "
            "nucleus."
        )
    if seen is None and (evidence.masks or evidence.unmasked):
        notes.append(
            "No cells were seen in the fields sampled, so any other field is measured at the size "
            f"of its own cells; if cells were missed, give {Remedy.DIAMETER}."
        )
    return Specimen(organism, diameter, tuple(notes), around_nuclei, seen is None)


class _Evidence:
    """What some sampled fields show. Each network is run only when a decision needs it."""

    def __init__(self, fields: Sequence[FieldImages], settings: Settings) -> None:
        self._settings = settings
        name = settings.segmentation.segmenter
        self.masks = [images.mask for images in fields if images.mask is not None]
        self.unmasked = [
            images
            for images in fields
            if images.mask is None
            and (images.cell is not None or images.nucleus is not None or name == "signal")
        ]
        self._segmenters = {
            choose_segmenter(name, images.cell is not None, images.nucleus is not None).name
            for images in self.unmasked
        }
        self.from_signal = "signal" in self._segmenters
        self._dna = [images.nucleus for images in fields if images.nucleus is not None]
        self.has_nuclei = bool(self._dna)

    @cached_property
    def _cells(self) -> Survey | None:
        diameter = self._settings.segmentation.diameter
        if self.from_signal:
            return survey_images([i.signal for i in self.unmasked], diameter, Network.SIGNAL)
        if "nuclei" in self._segmenters:
            return None
        return survey_images([i.cell for i in self.unmasked if i.cell is not None], diameter)

    @cached_property
    def _nuclei(self) -> Survey | None:
        usual = survey_images(self._dna, None, Network.NUCLEI)
        if usual is not None and usual.is_clear:
            return usual
        # At high magnification the usual sizes find only blobs of chromatin, so a far wider one is
        # tried.
        large = [dna for dna in self._dna if min(dna.shape) > _WIDE_NUCLEUS]
        wide = survey_images(large, _WIDE_NUCLEUS, Network.NUCLEI)
        return wide if wide is not None and _leaves_no_doubt(wide) else usual

    def choose_organism(self) -> Organism:
        if "animal" in self._segmenters:
            return "animal"
        if "rods" in self._segmenters:
            return "fission-yeast"
        if self.from_signal:
            return "budding-yeast"
        if self.masks and not self.unmasked:
            if self._has_animal_nuclei(measure_typical_width(self.masks)):
                return "animal"
            return "fission-yeast" if _are_rods(self.masks) else "budding-yeast"
        cells = self._cells
        if cells is None or cells.count < _FEWEST_BODIES:
            return "animal" if self._has_animal_nuclei(None) else "budding-yeast"
        if self.has_nuclei:
            if not self._is_surely_yeast(cells) and self._has_animal_nuclei(
                cells.diameter if cells.is_clear else None
            ):
                return "animal"
        elif self._is_animal_stain(cells):
            return "animal"
        return "fission-yeast" if self._has_rods(cells) else "budding-yeast"

    def measure_diameter(self, organism: Organism) -> float | None:
        if (diameter := measure_typical_width(self.masks)) or not self.unmasked:
            return diameter
        if organism == "animal" and self.has_nuclei and not self.from_signal:
            return self._measure_animal_cells()
        if "nuclei" in self._segmenters:
            return estimate_diameter_from_nuclei(self._dna)
        cells = self._cells
        if organism == "fission-yeast" and not self.from_signal:
            # The general network merges pressed rods, and so takes them for larger.
            images = [i.cell for i in self.unmasked if i.cell is not None]
            cells = survey_images(images, cells.diameter if cells else None, Network.RODS)
        return cells.diameter if cells else None

    def lacks_edges(self, organism: Organism, diameter: float) -> bool:
        """Whether cells are only drawn around their nuclei."""
        if "nuclei" in self._segmenters:
            return True
        is_grown = self._settings.segmentation.segmenter in ("auto", "animal")
        if not (organism == "animal" and is_grown and self.has_nuclei and self.unmasked):
            return False
        return not any(
            images.cell is not None and shows_stain(images.cell, self._settings, diameter)
            for images in self.unmasked[:_FIELDS_TO_OUTLINE]
        )

    def _has_rods(self, cells: Survey) -> bool:
        """Whether the cells are rods. The network's vote is unreliable, so their shapes decide."""
        if cells.votes["fission-yeast"] < _DOUBTFUL_VOTE or self._has_buds(cells.diameter):
            return False
        return _are_rods([*map(_keep_sure, self._outline(Network.RODS))])

    def _is_surely_yeast(self, cells: Survey) -> bool:
        """Whether the cells are clearly yeast.

        On a whole-cell stain the network's vote is often split. Smooth outlines then decide,
        together with buds or small nuclei.
        """
        if not cells.is_clear:
            return False
        if 1 - cells.votes["animal"] > _SURE_VOTE:
            return True
        if self._is_ragged:
            return False
        if cells.votes["animal"] <= _ENOUGH_VOTE and self._has_buds(cells.diameter):
            return True
        return self._nuclei is not None and self._would_fit_yeast(self._nuclei, cells.diameter)

    @staticmethod
    def _would_fit_yeast(nuclei: Survey, diameter: float) -> bool:
        return nuclei.diameter < _WIDEST_YEAST_NUCLEUS * diameter

    @cached_property
    def _is_ragged(self) -> bool:
        solidity = [Objects(found.bodies).measure_solidity() for found in self._outlined]
        return bool(np.median(np.concatenate([[1.0], *solidity])) < _LEAST_YEAST_SOLIDITY)

    def _is_animal_stain(self, cells: Survey) -> bool:
        """Whether a lone cell channel shows animal cells or nuclei: ragged, or with no buds."""
        if cells.votes["animal"] < _LEAST_ANIMAL_VOTE:
            return False
        if self._is_ragged:
            return True
        return cells.votes["animal"] > _SURE_VOTE and not self._has_buds(cells.diameter)

    def _has_buds(self, diameter: float) -> bool:
        buds = sum(len(link_buds_by_size(bodies, diameter)) for bodies in self._sure_bodies)
        return bool(buds > max(_SHARE_OF_BUDS * sum(map(np.max, self._sure_bodies)), 1))

    def _outline(self, network: Network) -> list[Segmentation]:
        assert self._cells is not None
        images = [i.cell for i in self.unmasked[:_FIELDS_TO_OUTLINE] if i.cell is not None]
        return [outline_bodies(image, self._cells.diameter, network) for image in images]

    @cached_property
    def _outlined(self) -> list[Segmentation]:
        return self._outline(Network.CELLS)

    @cached_property
    def _sure_bodies(self) -> list[Labels]:
        return [*map(_keep_sure, self._outlined)]

    def _has_animal_nuclei(self, diameter: float | None) -> bool:
        """Whether the nuclei are an animal's. ``diameter`` is that of any cells clearly seen."""
        nuclei = self._nuclei
        if nuclei is None:
            return False
        if nuclei.count < _FEWEST_BODIES:
            return diameter is None and _leaves_no_doubt(nuclei)
        would_fit_yeast = diameter and self._would_fit_yeast(nuclei, diameter)
        return nuclei.votes["animal"] > (_SURE_VOTE if would_fit_yeast else _ENOUGH_VOTE)

    def _measure_animal_cells(self) -> float | None:
        if self._nuclei is None:
            return None
        guess = CELL_WIDTH_IN_NUCLEI * self._nuclei.diameter
        grown = [
            segment_with_animal(images.cell, images.nucleus, guess).bodies
            for images in self.unmasked[:_FIELDS_TO_OUTLINE]
            if images.cell is not None and "nuclei" not in self._segmenters
            if shows_stain(images.cell, self._settings, guess)
        ]
        widths = sorted(filter(None, (measure_typical_width([cells]) for cells in grown)))
        return widths[len(widths) // 2] if widths else guess


def shows_stain(cell: Image, settings: Settings, diameter: float) -> bool:
    """Whether a cell channel is fluorescence: by the settings, or else by its look."""
    kind = settings.background.cell_channel
    if kind == "auto":
        return settings.segmentation.segmenter == "stain" or is_stain(cell, diameter)
    return kind == "stain"


def _leaves_no_doubt(nuclei: Survey) -> bool:
    """Whether one or two nuclei, as at high magnification, are beyond doubt an animal's."""
    is_seen = nuclei.is_clear and nuclei.count > _ONE_SURE_BODY
    return is_seen and nuclei.votes["animal"] > _CERTAIN_VOTE


def _keep_sure(found: Segmentation) -> Labels:
    return Objects(found.bodies).keep(np.array(list(found.confidence.values())) > _SURE_BODY)


def _are_rods(masks: Sequence[Labels]) -> bool:
    """Whether most whole bodies are long and convex, which a mother with her bud is not."""
    verdicts = []
    for objects in map(Objects, masks):
        spread = np.add(*objects.measure_spreads())
        # For an ellipse or a rod, this ratio is about half the sum of its aspect and the inverse.
        stretch = spread / (objects.area / disc_area(1) / 8)
        is_long = stretch > (_SHORTEST_ROD + 1 / _SHORTEST_ROD) / 2
        is_rod = is_long & (objects.measure_solidity() > _LEAST_ROD_SOLIDITY)
        verdicts += is_rod[~objects.touch_edge()].tolist()
    return len(verdicts) >= 4 and float(np.mean(verdicts)) > _SHARE_OF_RODS
