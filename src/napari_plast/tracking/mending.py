"""Mending each frame's outlines from those of the frames around it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import cv2
import numpy as np
from scipy.ndimage import median_filter

from napari_plast.arrays import Indices, Labels, Matrix, Vector
from napari_plast.imaging.edits import merge_labels
from napari_plast.imaging.filters import dilate, label_components
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.scale import disc_area
from napari_plast.tracking.bodies import MovieBodies
from napari_plast.tracking.linking import LONGEST_GAP, are_steady
from napari_plast.tracking.mothers import Bud, find_buds

# A track of so few frames may be a piece of another body, or two bodies taken for one.
_BRIEF = 2
# A body's area is odd if it differs from its median over the frames around both by this ratio and
# by this share of a typical cell's area.
_ODD_RATIO, _ODD_AREA = 1.25, 0.1
# A body is redrawn only if there is room for `_LEAST_DRAWN` of its area, and may take pixels from a
# neighbour only if that keeps `_LEAST_LEFT` of its own.
_LEAST_DRAWN, _LEAST_LEFT = 0.5, 0.75
# A body is doubtful if the segmenter's confidence in it is this far below the movie's median.
_DOUBTFUL_BY = 0.1
# The segmenter misses a bud in its first frames, so it is drawn in up to so many earlier ones. The
# radii are in cell diameters.
_MOST_EARLY_FRAMES, _SMALLEST_BUD, _LARGEST_MISSED_BUD = 2, 0.08, 0.25


@dataclass(frozen=True, eq=False)
class _Copy:
    """The outline of the body in row ``source``, to be drawn in another frame at ``centre``."""

    source: int
    centre: Vector
    scale: float = 1.0


@dataclass(eq=False)
class _Plan:
    """What to mend in one frame: outlines to draw, and the rows of dirt and of brief tracks."""

    copies: list[_Copy] = field(default_factory=list)
    dirt: list[int] = field(default_factory=list)
    brief: list[int] = field(default_factory=list)


def mend_movie(
    frames: Sequence[Outlines], diameter: float, redraw: bool = True, has_buds: bool = True
) -> Iterator[Outlines]:
    """Give each frame's outlines in turn, mended. Only a few of ``frames`` are held at once.

    With ``redraw``, a body that vanishes, merges or splits for a few frames is drawn as it was
    around them, and flickering dirt is removed. With ``has_buds``, a bud keeps one mother.
    """
    movie = MovieBodies.survey(frames, diameter)
    # If there are only two frames and they disagree, nothing tells which is right.
    if len(frames) <= _BRIEF or not are_steady(movie.frame, movie.track, movie.centre, diameter):
        yield from frames
        return
    plans: dict[int, _Plan] = defaultdict(_Plan)
    lasting = _set_aside_doubtful(movie, plans, len(frames))
    buds = find_buds(movie, lasting) if has_buds else {}
    for track in lasting:
        copies = [*_bridge_faults(movie, track), *_draw_bud_earlier(movie, track, buds.get(track))]
        for frame, copy in copies:
            plans[frame].copies.append(copy)
    read = lru_cache(2 * LONGEST_GAP + 3)(frames.__getitem__)
    for frame in range(len(frames)):
        outlines = read(frame)
        bodies = {int(movie.track[row]): int(movie.body[row]) for row in movie.list_rows(frame)}
        if redraw and frame in plans:
            outlines, bodies = _redraw(movie, read, frame, plans[frame], bodies)
        yield replace(outlines, links=_link_buds(bodies, buds, frame)) if has_buds else outlines


def _set_aside_doubtful(movie: MovieBodies, plans: dict[int, _Plan], count: int) -> list[int]:
    """Put the brief tracks and the dirt into the plans, and give the others."""
    known = movie.confidence[np.isfinite(movie.confidence)]
    doubtful = np.median(known) - _DOUBTFUL_BY if len(known) else 0
    lasting = []
    for track, rows in movie.tracks.items():
        seen = movie.frame[rows]
        is_brief = len(rows) <= _BRIEF and seen[0] > 0 and seen[-1] < count - 1
        is_dirt = (
            (is_brief or np.ptp(seen) >= len(rows))
            and 2 * len(rows) < count
            and np.median(movie.confidence[rows]) < doubtful
            and not any(map(movie.contacts.of, rows))
        )
        if is_dirt or is_brief:
            for row, frame in zip(rows.tolist(), seen.tolist(), strict=True):
                (plans[frame].dirt if is_dirt else plans[frame].brief).append(row)
        else:
            lasting.append(track)
    return lasting


def _bridge_faults(movie: MovieBodies, track: int) -> Iterator[tuple[int, _Copy]]:
    """Copy a track's sound outlines into the frames between, where it has none or an odd one."""
    rows = movie.tracks[track]
    area = movie.area[rows]
    # A median follows growth and division, and passes over a frame or two that stand out.
    usual = median_filter(area, 2 * _BRIEF + 1, mode="nearest")
    is_odd = np.abs(np.log(area / usual)) > np.log(_ODD_RATIO)
    is_odd &= np.abs(area - usual) > _ODD_AREA * disc_area(movie.diameter)
    sound = rows[~is_odd | movie.at_edge[rows]]
    for at in (np.diff(movie.frame[sound]) > 1).nonzero()[0]:
        ends = sound[at : at + 2]
        (first, last), radii = movie.frame[ends], movie.radius[ends]
        if movie.at_edge[ends].any() or last - first > LONGEST_GAP + _BRIEF:
            continue
        places = movie.centre[ends] - movie.drift[[first, last]]
        for frame in range(first + 1, last):
            way = (frame - first) / (last - first)
            shares, source = np.array([1 - way, way]), int(ends[int(way > 0.5)])
            scale = float(shares @ radii / movie.radius[source])
            yield frame, _Copy(source, shares @ places + movie.drift[frame], scale)


def _draw_bud_earlier(
    movie: MovieBodies, track: int, bud: Bud | None
) -> Iterator[tuple[int, _Copy]]:
    """Copy a bud into the frames before it was first seen, shrunk by the pace at which it grows."""
    rows = movie.tracks[track][:6]
    row, born = int(rows[0]), int(movie.frame[rows[0]])
    radius = movie.radius[row]
    mother = movie.find_row(bud.mother, born) if bud else None
    if not bud or mother is None or len(rows) < 3 or radius > _LARGEST_MISSED_BUD * movie.diameter:
        return
    pace = np.polyfit(movie.frame[rows], movie.radius[rows], 1)[0]
    away = movie.centre[row] - movie.centre[mother]
    for back in range(1, min(_MOST_EARLY_FRAMES, born) + 1):
        then, lost = movie.find_row(bud.mother, born - back), back * pace
        if then is None or pace <= 0 or radius - lost < _SMALLEST_BUD * movie.diameter:
            return
        centre = movie.centre[then] + away * (1 - lost / np.hypot(*away))
        yield born - back, _Copy(row, centre, float(1 - lost / radius))


def _redraw(
    movie: MovieBodies,
    read: Callable[[int], Outlines],
    frame: int,
    plan: _Plan,
    bodies: dict[int, int],
) -> tuple[Outlines, dict[int, int]]:
    """Carry out a frame's plan. ``bodies`` maps tracks to ids, and is returned up to date."""
    outlines, rows = read(frame), movie.list_rows(frame)
    # A frame that has lost most of its cells is dark or out of focus, and shows nothing to measure.
    if len(plan.copies) > max(len(rows), 2):
        return outlines, bodies
    labels, bodies = outlines.bodies.copy(), dict(bodies)
    confidence, mended = dict(outlines.confidence), set()
    for row in plan.dirt:
        labels[labels == movie.body[row]] = 0
    odd = [bodies[track] for copy in plan.copies if (track := movie.track[copy.source]) in bodies]
    loose, free_id = [*odd, *movie.body[plan.brief]], int(movie.body[rows].max(initial=0)) + 1
    for copy in sorted(plan.copies, key=lambda copy: -movie.area[copy.source]):
        track, source = int(movie.track[copy.source]), read(movie.frame[copy.source])
        body = bodies.get(track, free_id)
        # A neighbour may give up what it has gained since the frame that is copied.
        least = {
            bodies[movie.track[other]]: _LEAST_LEFT * movie.area[other]
            for other in movie.contacts.of(copy.source)
            if movie.track[other] in bodies
        }
        window, shape = _move_shape(movie, source.bodies, copy)
        if _draw(labels[window], shape, body, [one for one in loose if one not in mended], least):
            bodies[track], free_id = body, free_id + (body == free_id)
            mended.add(body)
            if np.isfinite(movie.confidence[copy.source]):
                confidence.setdefault(body, float(movie.confidence[copy.source]))
    for row in plan.brief:
        mended |= _give_back_piece(movie, read, row, labels, bodies)
    ids, taken = np.unique(outlines.bodies[labels != outlines.bodies], return_counts=True)
    areas = dict(zip(movie.body[rows].tolist(), movie.area[rows], strict=True))
    lost = {body: part for body, part in zip(ids.tolist(), taken, strict=True) if body}
    gone = {body for body, part in lost.items() if part == areas[body]} - mended
    return (
        replace(
            outlines,
            bodies=labels,
            confidence={body: value for body, value in confidence.items() if body not in gone},
            mended=frozenset((mended | lost.keys()) - gone),
        ),
        {track: body for track, body in bodies.items() if body not in gone},
    )


def _move_shape(
    movie: MovieBodies, labels: Labels, copy: _Copy
) -> tuple[tuple[slice, slice], Matrix]:
    """Give a window around a copy's place, wide enough for its neighbours, and its shape there."""
    reach = 2 * movie.radius[copy.source] + 1.5 * movie.diameter
    window, there = (
        _find_window(centre, reach, labels.shape)
        for centre in (copy.centre, movie.centre[copy.source])
    )
    own = (labels[there] == movie.body[copy.source]).astype(np.float32)
    start = movie.centre[copy.source] - [side.start for side in there]
    down, right = copy.centre - [side.start for side in window] - copy.scale * start
    onto = np.array([[copy.scale, 0, right], [0, copy.scale, down]])
    return window, np.asarray(cv2.warpAffine(own, onto, labels[window].shape[::-1]), np.float32)


def _find_window(centre: Vector, reach: float, shape: tuple[int, ...]) -> tuple[slice, slice]:
    top, left = np.clip(centre - reach, 0, np.subtract(shape, 1)).astype(int)
    bottom, right = np.maximum(centre + reach + 1, 1).astype(int)
    return np.s_[top:bottom, left:right]


def _draw(
    labels: Labels, shape: Matrix, body: int, loose: Sequence[int], least: dict[int, float]
) -> bool:
    """Draw a body over the background, the ``loose`` bodies, and those with area to spare."""
    wanted = shape > 0.5
    taken = wanted & ((labels == 0) | (labels == body))
    under = set(np.unique(labels[wanted]).tolist()) - {0, body}
    for other in under:
        own = labels == other
        spares = other in least and (own & ~wanted).sum() >= least[other]
        # A neighbour gives up pixels only if it covers over a quarter of this body, as when the two
        # were outlined as one.
        if other in loose or (spares and 4 * (own & wanted).sum() > wanted.sum()):
            taken |= own & wanted
    taken = _keep_largest(taken)
    if not wanted.any() or taken.sum() < _LEAST_DRAWN * wanted.sum():
        return False
    labels[labels == body] = 0
    labels[taken] = body
    for other in under:
        # Drawing over a body can leave a thin rim of it, which is erased.
        own = (labels == other).view(np.uint8)
        core = cv2.morphologyEx(own, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
        labels[(own > 0) & ~_keep_largest(core)] = 0
    return True


def _keep_largest(mask: np.ndarray) -> np.ndarray:
    pieces = label_components(mask, connectivity=4)
    return np.asarray(mask & (pieces == np.bincount(pieces[mask], minlength=1).argmax()))


def _give_back_piece(
    movie: MovieBodies,
    read: Callable[[int], Outlines],
    row: int,
    labels: Labels,
    bodies: dict[int, int],
) -> set[int]:
    """Merge a brief body into the one that covers its place before and after; give that id."""
    window = _find_window(movie.centre[row], 3 * movie.radius[row] + 3, labels.shape)
    frame, own = movie.frame[row], labels[window] == movie.body[row]
    seen, owners = movie.frame[movie.tracks[movie.track[row]]], set()
    if not (pixels := np.argwhere(own) + [side.start for side in window]).size:
        return set()
    for other in (seen[0] - 1, seen[-1] + 1):
        shift = movie.drift[min(other, len(movie.drift) - 1)] - movie.drift[frame]
        there = np.clip(np.rint(pixels + shift), 0, np.subtract(labels.shape, 1)).astype(np.intp)
        ids, counts = np.unique(read(other).bodies[tuple(there.T)], return_counts=True)
        rows: Indices = np.asarray(movie.list_rows(other), np.intp)
        tracks = movie.track[rows[movie.body[rows] == ids[counts.argmax()]]]
        owners.add(bodies.get(tracks[0], 0) if len(tracks) and 2 * counts.max() > len(there) else 0)
    if len(owners) > 1 or not (owner := owners.pop()):
        return set()
    if not dilate(own, 2)[labels[window] == owner].any():
        return set()
    labels[window] = merge_labels(labels[window], owner, int(movie.body[row]))
    return {owner}


def _link_buds(bodies: dict[int, int], buds: dict[int, Bud], frame: int) -> dict[int, int]:
    """Give one frame's links from bud to mother. A mother with several buds keeps the youngest."""
    held = {
        bodies[bud.mother]: body
        for track, body in sorted(bodies.items())
        if (bud := buds.get(track)) and frame <= bud.last_frame and bud.mother in bodies
    }
    return {bud: mother for mother, bud in held.items()}
