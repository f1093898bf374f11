"""A movie's bodies as one table, so that its outlines need not all be in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_plast.arrays import Indices, Mask, Matrix, Vector
from napari_plast.imaging.objects import Objects
from napari_plast.imaging.outlines import Outlines
from napari_plast.imaging.scale import scale_steps
from napari_plast.tracking.linking import link_bodies, number_tracks


@dataclass(frozen=True, eq=False)
class Contacts:
    """Pairs of bodies that touch, as rows, with the length of their contact in pixels.

    Each pair is listed both ways round, and the list is sorted by ``first``.
    """

    first: Indices
    second: Indices
    length: Vector

    def of(self, row: int) -> dict[int, float]:
        """Give the rows that touch this one, each with the length of the contact."""
        own = slice(*self.first.searchsorted([row, row + 1]))
        return dict(zip(self.second[own].tolist(), self.length[own].tolist(), strict=True))


@dataclass(frozen=True, eq=False)
class MovieBodies:
    """A row for each body in each frame, by frame and then by id.

    Attributes
    ----------
    frame
        The place of its frame in the movie, from 0.
    elongation
        A complex number. Its magnitude is 0 for a disc and 1 for a line, and its angle is twice
        that of the body's long axis.
    mother_in_frame
        The row of its mother, as judged from that frame alone; -1 for none.
    drift
        For each frame, as in `Matches`.
    """

    diameter: float
    frame: Indices
    body: Indices
    centre: Matrix
    area: Vector
    elongation: NDArray[np.complex128]
    confidence: Vector
    at_edge: Mask
    mother_in_frame: Indices
    contacts: Contacts
    track: Indices
    drift: Matrix

    @classmethod
    def survey(cls, frames: Iterable[Outlines], diameter: float) -> "MovieBodies":
        """Measure and link the bodies of some frames."""
        tables, touching, start = [], [], 0
        for frame, outlines in enumerate(frames):
            objects = Objects(outlines.bodies)
            tables.append(_measure_frame(frame, outlines, objects, start))
            one, other, length = objects.find_contacts(scale_steps(1, diameter))
            touching.append((one + start, other + start, length))
            start += len(objects)
        columns = {name: np.concatenate([one[name] for one in tables]) for name in tables[0]}
        matches = link_bodies(columns["frame"], columns["centre"], columns["area"], diameter)
        return cls(
            diameter,
            **columns,
            contacts=Contacts(*map(np.concatenate, zip(*touching, strict=True))),
            track=number_tracks(matches.previous),
            drift=matches.drift,
        )

    @cached_property
    def tracks(self) -> dict[int, Indices]:
        """The rows of each track, in the order of time."""
        order = np.argsort(self.track, kind="stable")
        numbers, starts = np.unique(self.track[order], return_index=True)
        return dict(zip(numbers.tolist(), np.split(order, starts)[1:], strict=True))

    @cached_property
    def radius(self) -> Vector:
        """The radius of a disc with each body's area."""
        return np.asarray(np.sqrt(self.area / np.pi))

    def list_rows(self, frame: int) -> range:
        """Give the rows of one frame."""
        return range(*np.searchsorted(self.frame, [frame, frame + 1]).tolist())

    def find_row(self, track: int, frame: int) -> int | None:
        """Give a track's row in a frame, if it was seen there."""
        rows = self.tracks[track]
        row = int(rows[min(int(rows.searchsorted(self.list_rows(frame).start)), len(rows) - 1)])
        return row if self.frame[row] == frame else None


def _measure_frame(
    frame: int, outlines: Outlines, objects: Objects, start: int
) -> dict[str, np.ndarray]:
    ids = objects.ids.tolist()
    rows = {body: start + at for at, body in enumerate(ids)}
    centre = np.column_stack(objects.sum_coordinates()) / objects.area[:, None]
    owner, y, first, last = objects.runs
    length, down, across = last - first + 1, y - centre[owner, 0], (first + last) / 2
    across = across - centre[owner, 1]
    sums = (down**2, across**2 + (length**2 - 1) / 12, down * across)
    yy, xx, xy = (np.bincount(owner, length * one, len(ids)) for one in sums)
    return {
        "frame": np.full(len(ids), frame),
        "body": objects.ids,
        "centre": centre,
        "area": objects.area.astype(float),
        "elongation": (xx - yy + 2j * xy) / np.maximum(xx + yy, 1),
        "confidence": np.array([outlines.confidence.get(body, np.nan) for body in ids]),
        "at_edge": objects.touch_edge(),
        "mother_in_frame": np.array(
            [rows.get(outlines.links.get(body, 0), -1) for body in ids], np.intp
        ),
    }
