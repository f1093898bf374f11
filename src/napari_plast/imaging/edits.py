"""Corrections to outlines. Each gives new outlines and renumbers nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
import scipy
import skimage

from napari_plast.arrays import Image, Labels, Mask, Matrix
from napari_plast.errors import PlastError
from napari_plast.imaging.buds import resolve_links
from napari_plast.imaging.filters import blur, dilate, fill_holes, label_components
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.segmentation.network import segment_with_network

Point = tuple[int, int]
# In pure noise, the 90th percentile of the detail is about 5 times its 25th. A cell must give more.
_ABOVE_NOISE = 9


def merge_labels(labels: Labels, first: int, second: int) -> Labels:
    """Give the second object the first one's id, and close the seam between them."""
    _require_two(first, second)
    box = _find_box((labels == first) | (labels == second), 2)
    both = np.isin(labels[box], (first, second)).view(np.uint8)
    closed = cv2.morphologyEx(np.pad(both, 2), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    result = labels.copy()
    result[box][(both > 0) | ((closed[2:-2, 2:-2] > 0) & (labels[box] == 0))] = first
    return result


def split_labels(labels: Labels, line: Matrix, new_id: int) -> Labels:
    """Cut every object that a line of (y, x) points crosses. Its largest piece keeps its id."""
    cut = np.zeros(labels.shape, np.uint8)
    for start, end in pairwise(np.rint(line).astype(int)[:, ::-1].tolist()):
        cv2.line(cut, start, end, (1,))
    result = labels.copy()
    for label in np.setdiff1d(labels[cut > 0], [0]):
        box = _find_box(labels == label)
        own = labels[box] == label
        pieces = label_components(own & (cut[box] == 0), connectivity=4)
        areas = np.bincount(pieces.ravel())[1:]
        # The cut's own pixels, and crumbs beside it, go to the nearest piece.
        kept = [piece + 1 for piece in np.argsort(-areas, kind="stable") if areas[piece] > 3]
        pieces = skimage.segmentation.expand_labels(pieces * np.isin(pieces, kept), 3)
        for piece in kept[1:]:
            result[box][own & (pieces == piece)] = new_id
            new_id += 1
    if np.array_equal(result, labels):
        raise PlastError("The line cuts nothing in two; draw it right across an outline.")
    return result


def find_missed_body(
    labels: Labels, cell: Image | None, point: Point, diameter: float, others: Sequence[Image] = ()
) -> Mask:
    """Outline what lies at a point: as the network sees it on a second look, or else as a disc.

    This is refused where neither the cell channel nor any of the ``others`` shows anything.
    """
    if labels[point]:
        raise PlastError("There is an outline here already; click inside a cell that has none.")
    images = [image for image in (cell, *others) if image is not None]
    if images and not any(_stands_out(image, labels, point, diameter) for image in images):
        raise PlastError("Nothing stands out from the noise there; use the brush to draw a cell.")
    body = np.zeros(labels.shape, bool)
    for size in (1, 0.65, 1.5) if cell is not None else ():
        assert cell is not None
        reach = round(1.5 * size * diameter)
        window = tuple(slice(max(at - reach, 0), at + reach) for at in point)
        found = np.zeros_like(labels)
        found[window] = segment_with_network(cell[window], None, size * diameter).bodies
        body = (found == found[point]) & (found > 0)
        if body.any() and (labels[body] == 0).mean() > 0.7:
            break
    else:
        y, x = np.ogrid[: labels.shape[0], : labels.shape[1]]
        middle, radius = (
            (point, 0.45 * diameter) if cell is None else _fit_wall(cell, point, diameter)
        )
        body = np.hypot(y - middle[0], x - middle[1]) <= radius
    pieces = label_components(body & (labels == 0), connectivity=4)
    return np.asarray(pieces == pieces[point])


def fill_loop(labels: Labels, label: int) -> Labels:
    """Give an object the background that it encloses, as after a loop was drawn with a brush."""
    box = _find_box(labels == label)
    result = labels.copy()
    result[box][fill_holes(labels[box] == label) & (labels[box] == 0)] = label
    return result


def find_in_region(labels: Labels, corners: Matrix) -> list[int]:
    """List the objects that lie mostly inside a polygon of (y, x) points."""
    region = np.zeros(labels.shape, np.uint8)
    cv2.fillPoly(region, [np.rint(corners[:, ::-1]).astype(np.int32)], (1,))
    ids, inside = np.unique(labels[(region > 0) & (labels > 0)], return_counts=True)
    areas = np.unique(labels[np.isin(labels, ids)], return_counts=True)[1]
    return [int(label) for label in ids[2 * inside > areas]]


def delete_labels(labels: Labels, ids: Collection[int]) -> Labels:
    """Remove some objects."""
    if not any(ids):
        raise PlastError("There is no outline there to delete.")
    return np.where(np.isin(labels, list(ids)), np.int32(0), labels)


def merge_bodies(outlines: Outlines, first: int, second: int) -> Outlines:
    """Make two bodies one. If one is the other's bud, the mother's id stays."""
    if outlines.links.get(first) == second:
        first, second = second, first
    bodies = merge_labels(outlines.bodies, first, second)
    links = {
        bud: first if mother == second else mother
        for bud, mother in outlines.links.items()
        if bud != second
    }
    return replace(outlines, bodies=bodies, links=links)


def toggle_link(outlines: Outlines, first: int, second: int) -> Outlines:
    """Make the smaller body the larger one's bud; if it is that already, part them."""
    _require_two(first, second)
    bud, mother = sorted((first, second), key=lambda body: (outlines.bodies == body).sum())
    others = _without(outlines.links, {(bud, mother), (mother, bud)})
    is_linked = len(others) < len(outlines.links)
    return replace(outlines, links=others if is_linked else others | {bud: mother})


def find_cell(outlines: Outlines, body: int) -> int:
    """Give the id of the cell that a body belongs to."""
    if not body:
        raise PlastError("That is background; click inside a cell.")
    ids = np.unique(outlines.bodies[outlines.bodies > 0])
    return int(resolve_links(ids, outlines.links)[np.searchsorted(ids, body)])


def set_verdict(outlines: Outlines, cell: int, keep: bool) -> Outlines:
    """Keep or exclude a cell, whatever quality control says."""
    return replace(outlines, verdicts={**outlines.verdicts, cell: keep})


def find_free_id(outlines: Outlines) -> int:
    """Give an id that nothing has, and that no link or verdict remembers."""
    nuclei = 0 if outlines.nuclei is None else int(outlines.nuclei.max())
    remembered = [
        *outlines.links,
        *outlines.links.values(),
        *outlines.verdicts,
        *outlines.confidence,
    ]
    return 1 + max(int(outlines.bodies.max()), nuclei, *remembered)


def _find_box(mask: Mask, margin: int = 0) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return (
        slice(max(y - margin, 0), y + height + margin),
        slice(max(x - margin, 0), x + width + margin),
    )


def _fit_wall(cell: Image, point: Point, diameter: float) -> tuple[Point, float]:
    """Find the circle around a point that is darkest or brightest against its two sides.

    A cell's wall is such a line in transmitted light, however small the cell is.
    """
    step = max(diameter / 40, 1)
    radii = np.arange(0.1 * diameter, 0.6 * diameter, step)
    offsets = np.rint(step * np.arange(-4, 5)).astype(int)
    middles = np.add(point, np.stack(np.meshgrid(offsets, offsets), -1).reshape(-1, 2))
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    directions, smooth = np.array([np.sin(angles), np.cos(angles)]), blur(cell, step)

    def read(at: Matrix) -> Matrix:
        places = middles.T[:, :, None, None] + at[:, None] * directions[:, None, None, :]
        return np.asarray(scipy.ndimage.map_coordinates(smooth, places, order=1, mode="nearest"))

    depth = (read(radii - 3 * step) + read(radii + 3 * step)) / 2 - read(radii)
    # A neighbour's wall marks only part of a circle, and the point must lie well inside.
    score = np.quantile([depth, -depth], 0.3, axis=-1).max(axis=0)
    score[np.hypot(*(middles - point).T)[:, None] > 0.7 * radii] = -np.inf
    middle, radius = np.unravel_index(score.argmax(), score.shape)
    return (middles[middle, 0], middles[middle, 1]), float(radii[radius])


def _stands_out(image: Image, labels: Labels, point: Point, diameter: float) -> bool:
    """Whether the image has more cell-sized detail at a point than the background around it has."""
    reach = round(4 * diameter)
    window = tuple(slice(max(at - reach, 0), at + reach) for at in point)
    near = image[window]
    detail = np.abs(blur(near, max(diameter / 20, 1)) - blur(near, diameter / 4))
    is_free = ~dilate(labels[window] > 0, max(round(diameter / 5), 1))
    y, x = np.ogrid[: near.shape[0], : near.shape[1]]
    distance = np.hypot(y + window[0].start - point[0], x + window[1].start - point[1])
    here, around = (
        detail[is_free & (distance < 0.5 * diameter)],
        detail[is_free & (distance > diameter)],
    )
    # In a crowd there is no background to compare with, and a gap is most likely a cell.
    if min(here.size, around.size) < diameter:
        return True
    return bool(np.quantile(here, 0.9) > _ABOVE_NOISE * np.quantile(around, 0.25))


def _without(links: Mapping[int, int], pairs: set[tuple[int, int]]) -> dict[int, int]:
    return {bud: mother for bud, mother in links.items() if (bud, mother) not in pairs}


def _require_two(first: int, second: int) -> None:
    if not first or not second:
        raise PlastError("That is background; click inside an outline.")
    if first == second:
        raise PlastError("Both clicks are in the same outline; click two different ones.")
