"""What a project keeps of its movies: mended outlines, each frame's bodies, and tracks."""

import io
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from napari_plast.project.store.database import AMONG, Database, put_rows
from napari_plast.project.store.fields import FieldRecord
from napari_plast.project.store.results import BODY, read_class_reasons

FIRST_FRAMES = (
    "So that each cell counts once, a movie is represented by its first frame. Only traces, and "
    "tests such as of their peaks, use every frame."
)


def group_movies(records: Iterable[FieldRecord]) -> dict[str, list[FieldRecord]]:
    """Give each position's frames in the order of time. Still images are left out."""
    movies = defaultdict(list)
    for record in sorted((r for r in records if r.position), key=lambda r: (r.position, r.frame)):
        movies[record.position].append(record)
    return dict(movies)


class MovieStore:
    """A project's movies. As with results, each thing's key says what it was made from."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def notes(self) -> tuple[str, ...]:
        """What an analysis of the first frames alone must say, if any field is a movie's."""
        with self._database.reading() as db:
            found = db.execute("SELECT 1 FROM fields WHERE position != ''").fetchone()
        return (FIRST_FRAMES,) if found else ()

    def read_found(self, keys: Sequence[str]) -> list[bytes]:
        """Give the encoded outlines under some keys, all of which are stored."""
        with self._database.reading() as db:
            query = f"SELECT key, data FROM outlines WHERE key {AMONG}"
            found = dict(db.execute(query, [json.dumps(keys)]))
        return [found[key] for key in keys]

    def read_mended(self, movie_key: str, found: Collection[str]) -> dict[str, str]:
        """Give the key of the mended outlines for each key of those that were ``found``."""
        with self._database.reading() as db:
            query = f"SELECT found, key FROM mended WHERE movie = ? AND found {AMONG}"
            return dict(db.execute(query, [movie_key, json.dumps(list(found))]))

    def write_mended(self, movie_key: str, frames: Mapping[str, tuple[str, bytes]]) -> None:
        """Store a movie's mended outlines and their keys, by the keys of those that were found."""
        with self._database.writing() as db:
            for found, (key, data) in frames.items():
                copy = "REPLACE INTO outlines SELECT ?, pixels, ? FROM outlines WHERE key = ?"
                db.execute(copy, [key, data, found])
                put_rows(db, "mended", [{"found": found, "movie": movie_key, "key": key}])

    def read_bodies(self, records: Sequence[FieldRecord]) -> pd.DataFrame:
        """Give a row for each body in some frames: its ``frame``, and the columns of `BODY`."""
        keys = json.dumps([record.result for record in records])
        with self._database.reading() as db:
            data = dict(db.execute(f"SELECT result, data FROM bodies WHERE result {AMONG}", [keys]))
        parts = [np.frombuffer(data.get(record.result, b""), BODY) for record in records]
        table = pd.DataFrame(np.concatenate([np.zeros(0, BODY), *parts]))
        return table.assign(frame=np.repeat([r.frame for r in records], list(map(len, parts))))

    def read_dropped(self, records: Sequence[FieldRecord]) -> dict[tuple[int, int], str]:
        """Give the reason why each dropped cell of some frames was, by frame and cell."""
        frames = {record.result: record.frame for record in records}
        keys = json.dumps(list(frames))
        query = f"SELECT result, cell, reason FROM cells WHERE reason != '' AND result {AMONG}"
        with self._database.reading() as db:
            reasons = {(frames[key], cell): why for key, cell, why in db.execute(query, [keys])}
            for key, classed in read_class_reasons(db, keys).items():
                reasons |= {(frames[key], cell): why for cell, why in classed.items()}
        return reasons

    def read_tracks(self, position: str, key: str) -> pd.DataFrame | None:
        """Give ``track`` and ``mother`` for the rows of `read_bodies`, if they still hold."""
        with self._database.reading() as db:
            query = "SELECT data FROM tracks WHERE position = ? AND key = ?"
            row = db.execute(query, [position, key]).fetchone()
        return pd.DataFrame(np.load(io.BytesIO(row["data"]))) if row else None

    def write_tracks(self, position: str, key: str, tracks: pd.DataFrame) -> None:
        """Store each body's track and mother, in the place of the position's earlier ones."""
        np.save(data := io.BytesIO(), tracks[["track", "mother"]].to_records(index=False))
        with self._database.writing() as db:
            put_rows(db, "tracks", [{"position": position, "key": key, "data": data.getvalue()}])
