"""What a window shows of a folder before it is run, even if a run would stop and ask."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.images.read import list_positions, read_plane
from napari_plast.io.screen.channels.roles import COLOURS
from napari_plast.io.screen.discover import settle_screen
from napari_plast.io.screen.names.file_patterns import NamePart
from napari_plast.io.screen.survey import ScreenSurvey, survey_screen
from napari_plast.model import Role, Screen, Source
from napari_plast.settings.inputs import InputSettings, ReadSettings

_MOST_LISTED = 24


@dataclass(frozen=True)
class FoundChannel:
    """A channel, or a kind of mask, with one image of it.

    Attributes
    ----------
    title
        What to call it, such as ``w2 FITC``.
    word
        What to put in ``InputSettings.channels`` to give it a role.
    role
        The one that it has now, if any.
    """

    title: str
    word: str
    role: Role | None
    source: Source


@dataclass(frozen=True)
class Preview:
    """How a folder, an image or a manifest is understood.

    Attributes
    ----------
    example
        One file's path in its parts, which `make_pattern` takes. Empty for a manifest.
    channels
        Their images are of one field, as far as it has them all.
    times
        How many time points there are.
    screen, stop
        What would be run; or else the error that a run would raise, often an `AdviceError`.
    """

    layout: str
    example: tuple[NamePart, ...]
    channels: tuple[FoundChannel, ...]
    times: int
    screen: Screen | None
    stop: PlastError | None


def preview_screen(source: Path, settings: InputSettings, read: ReadSettings) -> Preview:
    """Look at a screen's names and headers. Raises `PlastError` only if no image is found."""
    survey = survey_screen(source, settings, read)
    screen, stop = None, None
    try:
        screen = settle_screen(survey, source, settings, read)
    except PlastError as error:
        stop = error
    ranked = sorted(survey.positions, key=lambda p: (bool(p.fault), -len(p.channels)))
    example: tuple[NamePart, ...] = ()
    # The name that says most of its condition shows best how the others are read.
    sound = [position for position in ranked if not position.fault] or ranked
    fullest = max(sound, key=lambda p: len(p.field.condition.split()), default=None)
    if fullest and (name := (fullest.signal or fullest.channels[0]).name):
        example = survey.split_name(fullest, name)
    channels: dict[str, FoundChannel] = {}
    for channel in (channel for position in ranked for channel in position.channels):
        called = channel.called
        title = str(called if any(called) else channel.role or called)
        if (key := (called.word or called.name or title).casefold()) not in channels:
            channels[key] = FoundChannel(title, called.choice, channel.role, channel.source)
    listed = list(channels.values())[:_MOST_LISTED]
    if len(listed) == 1 and listed[0].source.channel is None:
        listed = _look_inside(listed[0].source, read) or listed
    shown = (*listed, *_list_masks(survey))
    return Preview(survey.found.layout, example, shown, survey.found.times, screen, stop)


def _look_inside(source: Source, read: ReadSettings) -> list[FoundChannel]:
    """Offer the colours or the unlabelled planes of an image that cannot be read as one channel."""
    try:
        stack = list_positions(source.path, read)[source.position]
    except (PlastError, KeyError):
        return []
    try:
        read_plane(source, read.model_copy(update={"time": read.time or 1}), [])
    except PlastError:
        numbers = [str(n + 1) for n in range(stack.count("Q"))]
        words = numbers if len(numbers) > 1 else COLOURS if stack.count("S") > 1 else ()
        return [FoundChannel(w, w, None, replace(source, channel=n)) for n, w in enumerate(words)]
    return []


def _list_masks(survey: ScreenSurvey) -> list[FoundChannel]:
    return [
        FoundChannel(word, word, Role.MASK if is_used else None, source)
        for word, (source, is_used) in survey.found.masks.items()
    ]
