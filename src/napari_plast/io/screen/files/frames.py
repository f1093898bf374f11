"""Movies: from one field for each position to one for each of its frames.

The signal sets the frames. A frame that it lacks is a gap, and the others keep their numbers.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from napari_plast.errors import PlastError, Remedy
from napari_plast.io import limits
from napari_plast.io.images.formats import naming_faults
from napari_plast.io.images.masks import count_mask_planes
from napari_plast.io.images.read import list_positions
from napari_plast.io.images.stack import MissingPlaneError, Stack
from napari_plast.io.screen.files.image_sets import FileSeries, FoundFiles
from napari_plast.model import Channel, Field, Role, Screen, Skipped, Source
from napari_plast.phrases import list_some
from napari_plast.settings.inputs import ReadSettings

_FRAME_IN_ID = re.compile(r"#frame\d{4,}$")


@dataclass(frozen=True)
class _Movie:
    """One channel of one position: where each frame that was taken lies, and when it was taken.

    ``length`` is that of its file's time axis; None where there is a file for each frame.
    """

    sources: Mapping[int, Source]
    read_time: Callable[[int], float | None] = lambda _: None
    length: int | None = None

    def list_times(self) -> dict[int, float]:
        """Give the seconds since frame 0; nothing unless they are all known and in order."""
        frames, times = sorted(self.sources), []
        with suppress(PlastError):
            for frame in frames:
                with naming_faults(self.sources[frame].path):
                    if (time := self.read_time(frame)) is None:
                        break
                times.append(time)
        if len(times) < max(2, len(frames)) or any(a >= b for a, b in pairwise(times)):
            return {}
        start = times[0] - frames[0] * (times[-1] - times[0]) / (frames[-1] - frames[0])
        return {frame: round(time - start, 3) for frame, time in zip(frames, times, strict=True)}


def name_position(field_id: str) -> str:
    """Take the frame off a field's id: ``SEC7_1#frame0003`` gives ``SEC7_1``."""
    return _FRAME_IN_ID.sub("", field_id)


def split_frames(screen: Screen, found: FoundFiles, read: ReadSettings) -> Screen:
    """Give a field for each frame of each movie, and leave still images as they are."""
    splitter = _Splitter(found, read)
    fields = tuple(frame for field in screen.fields for frame in splitter.split(field))
    notes = (*screen.notes, *_describe(fields), *dict.fromkeys(splitter.notes))
    return Screen(fields, (*screen.incomplete, *splitter.incomplete), screen.ignored, notes)


class _Splitter:
    def __init__(self, found: FoundFiles, read: ReadSettings) -> None:
        self._found, self._read = found, read
        self.notes: list[str] = []
        self.incomplete: list[Skipped] = []

    def split(self, field: Field) -> Iterator[Field]:
        """Give a position's frames."""
        in_file = self._count_frames(field.signal)
        length = max(in_file, len(self._found.series.get(field.signal.path, ())))
        if length > limits.MAX_FRAMES:
            why = (
                f"it has {length:,} frames, past the limit of {limits.MAX_FRAMES:,}; save it in "
                f"parts, or choose one with {Remedy.TIME}"
            )
            self.incomplete.append(Skipped(field.id, why))
            return
        signal = self._open(field.signal)
        if signal is None:
            yield field
            return
        if not signal.sources or (signal.length is None and in_file > 1):
            why = (
                "each of its time points' files holds several" if signal.sources else "it is blank"
            )
            self.incomplete.append(Skipped(field.id, why))
            return
        times = signal.list_times()
        placed = [(c, self._place(c, signal, times)) for c in field.channels]
        if self._read.interval:
            times = {frame: frame * self._read.interval for frame in signal.sources}
        for frame in sorted(signal.sources):
            yield replace(
                field,
                id=f"{field.id}#frame{frame:04}",
                channels=tuple(replace(c, source=own[frame]) for c, own in placed if frame in own),
                position=field.id,
                frame=frame,
                seconds=times.get(frame),
            )

    def _place(
        self, channel: Channel, signal: _Movie, times: Mapping[int, float]
    ) -> Mapping[int, Source]:
        """Give a channel's image for each of the signal's frames that gets one."""
        if channel.role is Role.SIGNAL:
            return signal.sources
        is_mask = channel.role is Role.MASK
        movie = self._open_mask(channel.source) if is_mask else self._open(channel.source)
        if movie is None or not (movie.sources or channel.role is Role.MARKER):
            return dict.fromkeys(signal.sources, channel.source)
        sources = movie.sources
        if movie.length and signal.length and movie.length != signal.length and not is_mask:
            sources = self._resample(channel, movie, signal.length, times)
        if channel.role in (Role.MARKER, Role.MASK):
            # Another moment's marker or outlines would be taken for this one's.
            return sources
        if not sources.keys() >= signal.sources.keys():
            self.notes.append(f"Frames with no {channel.role} image take the nearest one.")
        taken = sorted(sources)
        return {frame: sources[_find_nearest(taken, frame)] for frame in signal.sources}

    def _resample(
        self, channel: Channel, movie: _Movie, length: int, times: Mapping[int, float]
    ) -> dict[int, Source]:
        """Match a channel that has more or fewer frames than the signal to the signal's frames."""
        assert movie.length
        if times and (own := movie.list_times()):
            interval = max(times.values()) / max(times)
            places = {frame: seconds / interval for frame, seconds in own.items()}
        else:
            # A channel of 4 frames beside 10 was taken at every third. If no whole step fits, one
            # file was cut short, and the nearest step is used.
            few, many = sorted((movie.length, length))
            step = math.ceil(many / few)
            step = step if math.ceil(many / step) == few else max(1, round((many - 1) / (few - 1)))
            places = {f: f * step if movie.length < length else f / step for f in movie.sources}
            ratio = f"1 to {step}" if movie.length < length else f"{step} to 1"
            self.notes.append(
                f"The {channel.key} has {movie.length:,} frames and the signal {length:,}. With no "
                f"times in the files, they are matched {ratio} from the first."
            )
        closest_last = sorted(places, key=lambda f: -abs(places[f] - round(places[f])))
        return {round(places[frame]): movie.sources[frame] for frame in closest_last}

    def _open(self, source: Source) -> _Movie | None:
        """Give None for a still image, and for a file that cannot be read, which fails when run."""
        if series := self._found.series.get(source.path):
            return self._join_files(source, series)
        stack = self._open_stack(source)
        if stack is None or stack.count("T") == 1:
            return None
        frames = range(stack.count("T"))
        read_time = stack.read_time
        if interval := self._found.intervals.get(source.path):
            read_time = interval.__mul__
        taken = _list_taken(stack, source, frames)
        return _Movie({t: replace(source, frame=t) for t in taken}, read_time, len(frames))

    def _join_files(self, source: Source, series: FileSeries) -> _Movie:
        def read_time(frame: int) -> float | None:
            own, seconds = series[frame]
            if seconds is None and (stack := self._open_stack(sources[frame])):
                seconds = stack.clock
            interval = self._found.intervals.get(own.path)
            return frame * interval if seconds is None and interval else seconds

        sources = {
            frame: replace(source, path=own.path, more_planes=own.more_planes, planes=own.planes)
            for frame, (own, _) in series.items()
        }
        return _Movie(sources, read_time)

    def _open_mask(self, source: Source) -> _Movie | None:
        if series := self._found.series.get(source.path):
            return self._join_files(source, series)
        if (count := count_mask_planes(source.path)) == 1:
            return None
        return _Movie({frame: replace(source, frame=frame) for frame in range(count)})

    def _open_stack(self, source: Source) -> Stack | None:
        with suppress(PlastError):
            stacks = list_positions(source.path, self._read)
            return stacks.get(source.position) or next(iter(stacks.values()), None)
        return None

    def _count_frames(self, source: Source) -> int:
        return stack.count("T") if (stack := self._open_stack(source)) else 1


def _list_taken(stack: Stack, source: Source, frames: Sequence[int]) -> Sequence[int]:
    """Give the frames at which a channel was taken.

    A file with no index fills the others with zeros. Reading every frame is slow, so that is done
    only if one of the first two frames or the last is blank, as when a channel was taken less often
    or the acquisition was stopped.
    """
    channel = (source.channel or 0) if stack.count("C") > 1 else 0
    if stack.taken is not None:
        return [frame for frame in frames if (frame, channel) in stack.taken]

    def has_pixels(frame: int, z: int) -> bool:
        try:
            with naming_faults(source.path):
                return bool(stack.take({"T": frame, "C": channel, "Z": z}).any())
        except PlastError as error:
            # A damaged frame is kept, so that it fails with its reason.
            return not isinstance(error, MissingPlaneError)

    def is_taken(frame: int) -> bool:
        return any(has_pixels(frame, z) for z in range(stack.count("Z")))

    if all(map(is_taken, (*frames[:2], frames[-1]))):
        return frames
    return list(filter(is_taken, frames))


def _find_nearest(frames: Sequence[int], frame: int) -> int:
    at = bisect_left(frames, frame)
    return min(frames[max(0, at - 1) : at + 1], key=lambda other: abs(other - frame))


def _describe(fields: Sequence[Field]) -> Iterator[str]:
    movies: dict[str, list[Field]] = {}
    for field in fields:
        if field.position:
            movies.setdefault(field.position, []).append(field)
    if not movies:
        return
    yield f"Movies: {len(movies):,}, of up to {max(map(len, movies.values())):,} frames."
    if gaps := [name for name, own in movies.items() if own[-1].frame >= len(own)]:
        yield f"Some frames have no signal image, and are gaps: {list_some(gaps, 3)}."
    if any(len(own) > 1 and own[0].seconds is None for own in movies.values()):
        yield (
            "The files do not say when their frames were taken; give the seconds with "
            f"{Remedy.INTERVAL}."
        )
