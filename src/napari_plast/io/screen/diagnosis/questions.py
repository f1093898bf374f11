"""The cases in which a run stops and asks, and the advice that it gives."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

from napari_plast.io.images.stack import MOST_CHANNELS
from napari_plast.io.screen.channels.roles import (
    EVERYDAY,
    TAGS,
    UNNAMED,
    ChannelName,
    find_given,
    guess_role,
    list_numbered,
    read_role,
)
from napari_plast.io.screen.diagnosis.advice import Advice, AdviceError
from napari_plast.io.screen.files.contents import NO_SIGNAL, Position
from napari_plast.io.screen.files.folders import PLAIN
from napari_plast.io.screen.names.file_patterns import NamePart, make_pattern
from napari_plast.io.screen.names.naming import Meaning
from napari_plast.io.screen.names.rule.parts import Kind, split_parts
from napari_plast.io.screen.survey import ScreenSurvey
from napari_plast.model import Role
from napari_plast.phrases import list_some
from napari_plast.settings.inputs import InputSettings

_MOST_CHOICES = 6


def ask_questions(survey: ScreenSurvey, settings: InputSettings) -> None:
    """Raise `AdviceError` if it is unclear which channel is the signal, or what a word means."""
    _ask_for_signal(survey, settings)
    _ask_about_order(survey, settings)
    # If no file shows the user's word for the signal, the names are as unclear as without it.
    is_settled = Role.SIGNAL in settings.words and (
        settings.words[Role.SIGNAL].casefold() == UNNAMED
        or any(p.signal and any(p.signal.called) for p in survey.positions)
    )
    if survey.found.layout == PLAIN and not is_settled:
        _ask_about_parts(survey)


def _ask_for_signal(survey: ScreenSurvey, settings: InputSettings) -> None:
    sound = sum(not position.fault for position in survey.positions)
    open_ = [p for p in survey.positions if p.is_undecided or p.fault == NO_SIGNAL]
    if not open_ or (sound and sound >= sum(position.is_undecided for position in open_)):
        return
    called = [channel.called for position in open_ for channel in position.channels]
    if not (names := list({str(name).casefold(): name for name in called}.values())):
        return
    listed = list_some(map(str, names), 8)
    asked = settings.words.get(Role.SIGNAL)
    cause = (
        f"Cannot tell which channel ({listed}) is meant by the signal '{asked}'."
        if asked
        else f"Cannot tell which channel ({listed}) is the signal, which shows the tagged protein."
    )
    if not asked and all(guess_role(name) in (Role.CELL, Role.NUCLEUS) for name in names):
        cause = f"No channel ({listed}) is named as the signal, which shows the tagged protein."
    # Files may hold their colours in different orders, so a name is safer than a number.
    counts = (Counter(c.called.choice for c in position.channels) for position in open_)
    twice = {choice for own in counts for choice, count in own.items() if count > 1}
    choices = {
        name: str(name if name.word else name.number) if name.choice in twice else name.choice
        for name in names
    }
    ranked = sorted(names, key=lambda n: {Role.SIGNAL: 0, None: 1}.get(guess_role(n), 2))
    marked = {names[at] for word in settings.markers or () for at in find_given(names, word)}
    ranked = [name for name in ranked if name not in marked] or ranked
    likely = [name for name in ranked if guess_role(name) in (Role.SIGNAL, None)] or ranked
    stains = [n for n in names if guess_role(n) == Role.NUCLEUS and not read_role(n)]
    advice = []
    for name in list({choices[name]: name for name in likely}.values())[:_MOST_CHOICES]:
        channels = {r: w for r, w in settings.channels.items() if w != choices[name]}
        channels[Role.SIGNAL] = choices[name]
        meaning = f"it is {name}"
        if len(stains) == 1 and name not in stains and Role.NUCLEUS not in channels:
            channels[Role.NUCLEUS] = choices[stains[0]]
            meaning += f" and {stains[0]} shows nuclei"
        advice.append(Advice(meaning, channels))
    if survey.found.layout == PLAIN and not asked:
        advice += _offer_conditions(survey, open_)
    raise AdviceError(cause, advice, list(survey.describe_examples(open_)))


def _ask_about_order(survey: ScreenSurvey, settings: InputSettings) -> None:
    """Stop if a channel's number means GFP in some files and mCherry in others."""
    if not (numbered := list_numbered(settings.channels)):
        return
    orders = {tuple(c.called for c in p.channels): p.field.id for p in survey.positions}
    for _, number in numbered:
        chosen = [(one, own) for own in orders for one in own if one.number == number and one.name]
        for (usual, first), (other, own) in product(chosen[:1], chosen):
            has_moved = usual.name != other.name and any(one.name == usual.name for one in own)
            # Spectra that merely overlap are not the same colours in another order.
            if has_moved and (read_role(other) or any(one.name == other.name for one in first)):
                raise AdviceError(
                    f"Channel {number} is {usual.name} in {orders[first]} but {other.name} in "
                    f"{orders[own]}; choose the channels by their names."
                )


def _offer_conditions(survey: ScreenSurvey, positions: list[Position]) -> list[Advice]:
    """Offer to read the supposed channels as conditions, as for SEC7_nuclear and SEC7_cell."""
    named = {c.called.word.casefold(): (p, c.name) for p in positions for c in p.channels}
    words = [word for word in named if word]
    if not words or (EVERYDAY.isdisjoint(words) and not all(map(TAGS.fullmatch, words))):
        return []
    position, name = named[words[0]]
    if not (name and position.label):
        return []
    pattern = _make_condition(survey.split_name(position, name), Meaning.CHANNEL)
    return [Advice("every file is a signal image", pattern=pattern)]


def _make_condition(parts: Sequence[NamePart], meaning: Meaning) -> str:
    return make_pattern(NamePart(t, Meaning.CONDITION if m == meaning else m) for t, m in parts)


def _ask_about_parts(survey: ScreenSurvey) -> None:
    """Ask whether words such as those of SEC7_Quad and SEC7_Tri are channels or conditions."""
    groups: dict[str, list[Position]] = defaultdict(list)
    for position in survey.positions:
        if position.label and len(position.channels) == 1 and not position.fault:
            inside = read_role(ChannelName(name=position.channels[0].called.name))
            said = survey.readings[position.label]
            beside = said.condition if said.doubt == said.protein else said.protein
            groups[beside] += [] if inside else [position]
    for beside, group in groups.items():
        readings = [survey.readings[p.label] for p in group if p.label]
        doubts = {r.doubt: p for r, p in zip(readings, group, strict=True)}
        kinds = {part.kind for r in readings for part in split_parts(r.doubt or r.condition)}
        is_count = all(len(word) == 1 and word.isdecimal() for word in doubts)
        if is_count and len(doubts) > MOST_CHANNELS:
            continue
        # Beside SEC7_control, the unknown word of SEC7_dry is a treatment and no channel.
        if len(doubts) > 1 and (Kind.CONDITION not in kinds or Kind.CHANNEL in kinds):
            words = [word for word in doubts if word]
            advice = [
                Advice(f"{word} is the signal's channel", {Role.SIGNAL: word})
                for word in words[:_MOST_CHOICES]
            ]
            pattern = make_pattern(_split_example(survey, doubts[words[0]]))
            other = "fields" if is_count else "samples"
            raise AdviceError(
                f"Cannot tell whether {list_some(words)} in the names of {beside} "
                f"is a channel or tells {other} apart.",
                [Advice(f"they are {other}", pattern=pattern), *advice],
                list(survey.describe_examples(list(doubts.values()))),
            )


def offer_times_as_conditions(survey: ScreenSurvey) -> Advice | None:
    """Typed names such as t0 and t30 may be samples of a time course, and no movie."""
    sound = next((position for position in survey.positions if not position.fault), None)
    parts = _split_example(survey, sound) if sound and survey.found.layout == PLAIN else ()
    if all(part.meaning != Meaning.TIME for part in parts):
        return None
    return Advice("each is a condition", pattern=_make_condition(parts, Meaning.TIME))


def _split_example(survey: ScreenSurvey, position: Position) -> Sequence[NamePart]:
    name = (position.signal or position.channels[0]).name
    return survey.split_name(position, name) if name else ()
