"""Deciding which bodies are buds, and whose."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Image, Indices, Labels, Mask
from napari_plast.imaging.objects import Measures, Objects
from napari_plast.imaging.scale import disc_area, scale_steps

# Limits on a mother and bud. ``_PAIR`` and ``_BUD`` are areas, in typical cell areas. A ``_SHARE``
# is the bud's area or DNA divided by its mother's.
_LARGEST_PAIR = 3.5
_LARGEST_BUD_BY_DNA = 0.85
_LARGEST_SHARE_BY_DNA = 0.8
_LARGEST_DNA_SHARE = 0.25
_LARGEST_BUD_BY_SIZE = 0.6
_LARGEST_SHARE_BY_SIZE = 0.5
# The neck must be at least this share of the bud's width.
_NARROWEST_NECK = 0.3


def link_buds_by_size(bodies: Labels, diameter: float) -> dict[int, int]:
    """Give each small body to the much larger one with which it shares the widest neck."""
    objects = Objects(bodies)
    bud, mother, neck = _find_candidates(objects, diameter)
    area = objects.area
    is_bud = (
        (area[bud] <= _LARGEST_SHARE_BY_SIZE * area[mother])
        & (area[bud] <= _LARGEST_BUD_BY_SIZE * disc_area(diameter))
        & (neck >= _NARROWEST_NECK)
    )
    return _match(objects, bud[is_bud], mother[is_bud], neck[is_bud])


def link_buds_by_dna(bodies: Labels, nuclei: Labels, dna: Image, diameter: float) -> dict[int, int]:
    """Give each body poor in nuclear DNA to a larger neighbour that has a nucleus.

    A body that shares a dividing nucleus with a larger one is a bud too. All three images are
    aligned.
    """
    objects = Objects(bodies)
    bud, mother, neck = _find_candidates(objects, diameter)
    area = objects.area
    nucleus = objects.pick(nuclei)
    content = objects.total(objects.pick(dna) * (nucleus > 0))
    main_nucleus = _find_main_nucleus(objects, nucleus)
    shares_nucleus = (main_nucleus[bud] == main_nucleus[mother]) & (main_nucleus[bud] > 0)
    is_bud = (
        (area[bud] <= _LARGEST_SHARE_BY_DNA * area[mother])
        & (area[bud] <= _LARGEST_BUD_BY_DNA * disc_area(diameter))
        & (shares_nucleus | (content[bud] < _LARGEST_DNA_SHARE * content[mother]))
    )
    return _match(objects, bud[is_bud], mother[is_bud], (neck + shares_nucleus)[is_bud])


def resolve_links(ids: NDArray[np.int32], links: Mapping[int, int]) -> NDArray[np.int32]:
    """The id of each body's cell.

    Links to or from a body that is gone are ignored, a bud's bud goes to the first mother, and
    bodies linked in a circle go by their lowest id.
    """
    place = {id_: at for at, id_ in enumerate(ids.tolist())}
    parent = np.array([place.get(links.get(id_), at) for id_, at in place.items()], np.intp)
    lowest = parent
    for _ in range(len(links).bit_length()):
        lowest, parent = np.minimum(lowest, lowest[parent]), parent[parent]
    return ids[lowest[parent]]


def _find_candidates(objects: Objects, diameter: float) -> tuple[Indices, Indices, Measures]:
    """List touching pairs as (bud, mother, neck). The neck is a share of the bud's width."""
    bud, mother, contact = objects.find_contacts(scale_steps(1, diameter))
    # A grown cell that the image's edge cuts looks just like a bud.
    is_whole: Mask = ~objects.touch_edge()
    area = objects.area
    possible = is_whole[bud] & (area[bud] + area[mother] <= _LARGEST_PAIR * disc_area(diameter))
    neck = contact / np.sqrt(area[bud] / disc_area(1))
    return bud[possible], mother[possible], neck[possible]


def _find_main_nucleus(objects: Objects, nucleus: NDArray[np.int32]) -> NDArray[np.int64]:
    """The id of the nucleus that covers most of each body; 0 where there is none."""
    nuclear = nucleus > 0
    span = int(nucleus.max(initial=0)) + 1
    pairs, overlap = np.unique(objects.owner[nuclear] * span + nucleus[nuclear], return_counts=True)
    pairs = pairs[np.argsort(-overlap, kind="stable")]
    body, largest = np.unique(pairs // span, return_index=True)
    main = np.zeros(len(objects), np.int64)
    main[body] = pairs[largest] % span
    return main


def _match(objects: Objects, bud: Indices, mother: Indices, score: Measures) -> dict[int, int]:
    """Pair bodies, best score first, each at most once: a mother has one bud, and a bud none."""
    order = np.argsort(-score, kind="stable")
    links: dict[int, int] = {}
    taken: set[int] = set()
    for pair in objects.ids[np.column_stack([bud, mother])[order]].tolist():
        if taken.isdisjoint(pair):
            links[pair[0]] = pair[1]
            taken.update(pair)
    return links
