"""Mending a movie's outlines from each other, between outlining its frames and measuring them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from napari_plast.errors import PlastError
from napari_plast.imaging.outlines import Outlines
from napari_plast.model import Role
from napari_plast.parallel.threads import one_thread
from napari_plast.parallel.workers import Workers
from napari_plast.project.digests import digest, digest_bytes
from napari_plast.project.pipeline.finding import FoundFields
from napari_plast.project.recipe import Recipe
from napari_plast.project.store.movies import group_movies
from napari_plast.project.store.outline_files import decode_outlines, encode_outlines
from napari_plast.project.store.store import Store

# Raise it when `tracking` gives other outlines or tracks.
VERSION = 3


@dataclass(frozen=True, eq=False)
class _Movie:
    """A movie to mend: its frames' outlines as found (``encoded``), and their ``keys``."""

    key: str
    keys: Sequence[str]
    diameter: float
    redraw: bool
    has_buds: bool
    encoded: Sequence[bytes] = ()


@dataclass(frozen=True)
class _Decoded(Sequence[Outlines]):
    """Decodes a frame when it is asked for, since a long movie fits in memory only compressed."""

    encoded: Sequence[bytes]

    def __len__(self) -> int:
        return len(self.encoded)

    def __getitem__(self, at: int) -> Outlines:  # type: ignore[override]  # Mending takes no slice.
        return decode_outlines(self.encoded[at])


def mend_movies(
    store: Store,
    found: FoundFields,
    recipe: Recipe,
    keys: Mapping[str, str],
    workers: Workers,
    progress: Callable[[int, int], None],
) -> dict[str, str]:
    """Take the key of each frame's outlines as they were found, and give that of the mended ones.

    The new key follows what the outlines hold, so a frame that mending leaves as it was is not
    measured again when its movie has grown.
    """
    movies, mended = list(_list_movies(found, recipe, keys)), dict[str, str]()
    for movie in movies:
        mended |= store.movies.read_mended(movie.key, movie.keys)
    waiting = [movie for movie in movies if not mended.keys() >= set(movie.keys)]
    loaded = (replace(movie, encoded=store.movies.read_found(movie.keys)) for movie in waiting)
    for done, ((movie_key, frames),) in enumerate(
        workers.map(_mend_each, loaded, len(waiting), _give_up, batch=1), 1
    ):
        store.movies.write_mended(movie_key, frames)
        mended |= {old: new for old, (new, _) in frames.items()}
        progress(done, len(waiting))
    return {name: mended[key] for name, key in keys.items()}


def _list_movies(found: FoundFields, recipe: Recipe, keys: Mapping[str, str]) -> Iterator[_Movie]:
    masked = {field.id for field in found.fields if field.has(Role.MASK)}
    for frames in group_movies(found.records[name] for name in keys).values():
        folder, own = recipe.folders[frames[0].folder], [keys[record.id] for record in frames]
        has_buds = (
            recipe.shows_yeast
            and recipe.has_true_outlines
            and folder.settings.segmentation.bud_links != "none"
        )
        # Masks from another tool are never redrawn, since the user has chosen them.
        redraw = all(record.id not in masked for record in frames)
        diameter = folder.calibration.get_diameter(frames[0].spacing.pixel_size)
        yield _Movie(digest(own, has_buds, VERSION), own, diameter, redraw, has_buds)


def _mend_each(movies: list[_Movie]) -> list[tuple[str, dict[str, tuple[str, bytes]]]]:
    return [(movie.key, dict(_mend(movie))) for movie in movies]


def _mend(movie: _Movie) -> Iterator[tuple[str, tuple[str, bytes]]]:
    from napari_plast.tracking.mending import mend_movie

    frames = _Decoded(movie.encoded)
    # Cells that were sought in the signal bring their own size.
    diameter = frames[0].diameter or movie.diameter
    with one_thread():
        mended = mend_movie(frames, diameter, movie.redraw, movie.has_buds)
        for key, data in zip(movie.keys, map(encode_outlines, mended), strict=True):
            yield key, (digest(key, digest_bytes(data)), data)


def _give_up(movie: _Movie) -> tuple[str, dict[str, tuple[str, bytes]]]:
    raise PlastError("Following the cells of a movie killed every worker; use fewer workers.")
