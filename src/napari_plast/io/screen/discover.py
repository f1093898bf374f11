"""Finding a screen: from a folder or a manifest to its list of fields."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from napari_plast.errors import PlastError
from napari_plast.io.screen.channels.markers import name_channel, name_markers
from napari_plast.io.screen.channels.roles import find_given, guess_role, keep_named
from napari_plast.io.screen.diagnosis.advice import Advice
from napari_plast.io.screen.diagnosis.questions import ask_questions, offer_times_as_conditions
from napari_plast.io.screen.files.contents import NO_SIGNAL, Position
from napari_plast.io.screen.files.frames import name_position, split_frames
from napari_plast.io.screen.files.image_sets import require_time
from napari_plast.io.screen.names.naming import spread
from napari_plast.io.screen.samples.assigning import assign_samples
from napari_plast.io.screen.samples.exclusions import exclude_fields
from napari_plast.io.screen.survey import ScreenSurvey, pause_collector, survey_screen
from napari_plast.model import Channel, Field, Role, Screen, Skipped
from napari_plast.settings.inputs import InputSettings, ReadSettings


@pause_collector()
def find_screen(source: Path, settings: InputSettings, read: ReadSettings) -> Screen:
    """Understand a folder of images, one image or a manifest.

    Pixels are read only where names and headers leave something open: whether a file is a mask,
    and at which frames of a movie a channel was taken.

    Raises
    ------
    AdviceError
        Where the files could be read in several ways. It carries the choices.
    """
    return settle_screen(survey_screen(source, settings, read), source, settings, read)


def settle_screen(
    survey: ScreenSurvey, source: Path, settings: InputSettings, read: ReadSettings
) -> Screen:
    """Turn a survey into the fields to run, or raise `AdviceError` if the user must choose."""
    require_time(survey.found.times, read)
    ask_questions(survey, settings)
    screen = _list_fields(survey, settings.marker_names)
    screen = assign_samples(screen, settings.plate_map, survey.found.names_plates)
    screen = exclude_fields(_rename(screen, settings.renamed), settings.exclude)
    screen = _require_same_channels(screen, settings)
    if survey.found.times > 1 and read.time is None:
        screen = split_frames(screen, survey.found, read)
    if not screen.fields:
        first = next(iter(screen.incomplete + screen.ignored), Skipped(source.name, "it is empty"))
        raise PlastError(f"{source} has no field to run. {first.name}: {first.reason.rstrip('.')}.")
    _require_markers(survey, settings)
    fields = tuple(sorted(screen.fields, key=lambda field: field.id))
    return replace(screen, fields=fields, notes=(*screen.notes, *_describe(survey, fields)))


def _list_fields(survey: ScreenSurvey, marker_names: Mapping[str, str]) -> Screen:
    found = survey.found
    fields, incomplete, ignored = [], list(found.incomplete), list(found.ignored)
    for position in survey.positions:
        is_stray = position.fault == NO_SIGNAL and not any(
            c.role or any(c.called) for c in position.channels
        )
        if position.fault and not is_stray:
            incomplete.append(Skipped(position.field.id, position.fault))
            continue
        ignored += _list_unused(position)
        if signal := position.signal:
            channels = (*_name_channels(position, marker_names), *position.field.channels)
            fields.append(replace(position.field, channels=channels, spacing=signal.spacing))
    return Screen(tuple(fields), tuple(incomplete), tuple(ignored), tuple(found.notes))


def _list_unused(position: Position) -> Iterator[Skipped]:
    for channel in (channel for channel in position.channels if not channel.role):
        called, is_inside = channel.called, channel.source.channel is not None
        name = channel.name.path if channel.name else position.field.id
        why = f"the channel {called} has no role"
        if not (called.word or is_inside):
            why = "it names no channel"
        elif guess_role(called) is not Role.CELL:
            advice = Advice("", {Role.MARKER: called.choice})
            why += f"; if it is a second colour, add {advice.options}"
        yield Skipped(f"{name} (channel {called.number})" if is_inside else name, why)


def _name_channels(position: Position, marker_names: Mapping[str, str]) -> Iterator[Channel]:
    for role in (Role.SIGNAL, Role.CELL, Role.NUCLEUS):
        for channel in position.channels:
            if channel.role is role:
                yield Channel(role, channel.source, name_channel(channel.called))
    markers = [channel for channel in position.channels if channel.role is Role.MARKER]
    names = name_markers([marker.called for marker in markers], marker_names) if markers else []
    for marker, name in zip(markers, names, strict=True):
        yield Channel(Role.MARKER, marker.source, name)


def _require_markers(survey: ScreenSurvey, settings: InputSettings) -> None:
    if not settings.markers:
        return
    channels = (channel for position in survey.positions for channel in position.channels)
    names = list({channel.called for channel in channels if channel.role is Role.MARKER})
    for word in settings.markers:
        if not find_given(names, word):
            raise PlastError(f"No field has the marker channel '{word}'; check the word.")


def _rename(screen: Screen, renamed: Mapping[str, tuple[str, str]]) -> Screen:
    # What is typed for one frame holds for its whole movie.
    renamed = {name_position(field_id): new for field_id, new in renamed.items()}
    fields = [
        replace(f, protein=new[0].strip() or f.protein, condition=new[1].strip())
        if (new := renamed.get(f.id))
        else f
        for f in screen.fields
    ]
    if not (count := sum(field.id in renamed for field in fields)):
        return screen
    notes = (*screen.notes, f"Fields whose protein or condition was typed in: {count:,}.")
    return assign_samples(replace(screen, fields=tuple(fields), notes=notes))


def _require_same_channels(screen: Screen, settings: InputSettings) -> Screen:
    """Keep the channels that at least half of the fields have, and the fields that have them."""
    fields, incomplete, notes = list(screen.fields), list(screen.incomplete), screen.notes
    for role in (Role.CELL, Role.NUCLEUS):
        having = [field for field in fields if field.has(role)]
        if fields and not having and role in keep_named(settings.words):
            raise PlastError(
                f"No field has the {role} channel '{settings.words[role]}'; check the word."
            )
        if 2 * len(having) >= len(fields):
            lacking = (field for field in fields if not field.has(role))
            incomplete += [Skipped(field.id, f"it has no {role} image") for field in lacking]
            fields = having
        elif having:
            notes += (f"Only {len(having):,} fields have a {role} image, so none is used.",)
            fields = [field.without([role]) for field in fields]
    markers = Counter(c.name for f in fields for c in f.channels if c.role is Role.MARKER)
    for name, count in markers.items():
        if count < len(fields):
            marker = f"marker {name}".strip()
            notes += (f"Fields that lack the {marker}: {len(fields) - count:,}.",)
    return Screen(tuple(fields), tuple(incomplete), screen.ignored, notes)


def _describe(survey: ScreenSurvey, fields: tuple[Field, ...]) -> Iterator[str]:
    """Name the layout and the channels, and show how some names were read."""
    by_id = {field.position or field.id: field for field in reversed(fields)}
    samples: dict[object, Position] = {}
    for position in survey.positions:
        if field := by_id.get(position.field.id):
            samples.setdefault(field.sample, position)
    shown = [p._replace(field=by_id[p.field.id]) for p in spread(list(samples.values()), 3)]
    first = shown[0]
    roles = [
        f"{c.role} {c.called}"
        for role in dict.fromkeys(channel.role for channel in first.field.channels)
        for c in first.channels
        if c.role == role and any(c.called)
    ]
    channels = f" Channels: {', '.join(roles)}." if roles else ""
    yield f"Layout: {survey.found.layout}.{channels}"
    if survey.found.series and (advice := offer_times_as_conditions(survey)):
        yield f"If each time point shows other cells, and is a condition, add: {advice.options}"
    yield from (f"Read {line}." for line in survey.describe_examples(shown))
