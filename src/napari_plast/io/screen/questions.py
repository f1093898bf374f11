"""The cases in which a run stops and asks, and the advice that it gives."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from napari_plast.io.names import list_some
from napari_plast.io.screen.advice import Advice, AdviceError
from napari_plast.io.screen.contents import NO_SIGNAL, Position
from napari_plast.io.screen.folders import PLAIN
from napari_plast.io.screen.naming import Meaning
from napari_plast.io.screen.patterns import NamePart, make_pattern
from napari_plast.io.screen.roles import ChannelName, guess_role, read_role
from napari_plast.io.screen.rule.parts import Kind, split_parts
from napari_plast.io.screen.survey import Survey
from napari_plast.model import Role
from napari_plast.settings.inputs import InputSettings, ReadSettings

_MOST_CHOICES = 6


def ask_questions(survey: Survey, settings: InputSettings, read: ReadSettings) -> None:
    """Raise `AdviceError` if a channel's role, a part of the names or the time point is open."""
    time = 1 if survey.found.times > 1 and read.time is None else None
    _ask_for_signal(survey, settings, time)
    if survey.found.layout == PLAIN and Role.SIGNAL not in settings.channels:
        _ask_about_parts(survey, time)
    if time:
        _ask_for_time(survey)


def _ask_for_signal(survey: Survey, settings: InputSettings, time: int | None) -> None:
    sound = sum(not position.fault for position in survey.positions)
    open_ = [p for p in survey.positions if p.is_undecided or p.fault == NO_SIGNAL]
    if not open_ or (sound and sound >= sum(position.is_undecided for position in open_)):
        return
    called = [channel.called for position in open_ for channel in position.channels]
    if not (names := list({str(name).casefold(): name for name in called}.values())):
        return
    listed = list_some(map(str, names), 8)
    asked = settings.channels.get(Role.SIGNAL)
    cause = (
        f"Cannot tell which channel ({listed}) is meant by the signal '{asked}'."
        if asked
        else f"Cannot tell which channel ({listed}) is the signal, which shows the tagged protein."
    )
    if not asked and all(guess_role(name) in (Role.CELL, Role.NUCLEUS) for name in names):
        cause = f"No channel ({listed}) is named as the signal, which shows the tagged protein."
    repeats = Counter(name.choice for name in names)
    choices = {
        name: str(name.number) if repeats[name.choice] > 1 and name.number else name.choice
        for name in names
    }
    ranked = sorted(names, key=lambda n: {Role.SIGNAL: 0, None: 1}.get(guess_role(n), 2))
    likely = [name for name in ranked if guess_role(name) in (Role.SIGNAL, None)] or ranked
    stains = [n for n in names if guess_role(n) == Role.NUCLEUS and not read_role(n)]
    advice = []
    for name in likely[:_MOST_CHOICES]:
        channels = {r: w for r, w in settings.channels.items() if w != choices[name]}
        channels[Role.SIGNAL] = choices[name]
        meaning = f"it is {name}"
        if len(stains) == 1 and name not in stains and Role.NUCLEUS not in channels:
            channels[Role.NUCLEUS] = choices[stains[0]]
            meaning += f" and {stains[0]} shows nuclei"
        advice.append(Advice(meaning, channels, time=time))
    raise AdviceError(cause, advice, list(survey.describe_examples(open_)))


def _ask_about_parts(survey: Survey, time: int | None) -> None:
    """Where nothing says that files are the signal, an unknown word may name another channel."""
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
        # Beside "control", an unknown word is a treatment.
        if len(doubts) > 1 and (Kind.CONDITION not in kinds or Kind.CHANNEL in kinds):
            words = [word for word in doubts if word]
            advice = [
                Advice(f"{word} is the signal's channel", {Role.SIGNAL: word}, time=time)
                for word in words[:_MOST_CHOICES]
            ]
            pattern = make_pattern(_split_example(survey, doubts[words[0]]))
            raise AdviceError(
                f"Cannot tell whether {list_some(words)} in the names of {beside} "
                "is a channel or tells samples apart.",
                [Advice("they are samples", pattern=pattern, time=time), *advice],
                list(survey.describe_examples(list(doubts.values()))),
            )


def _ask_for_time(survey: Survey) -> None:
    advice = [Advice("the first is the one to measure", time=1)]
    sound = [position for position in survey.positions if not position.fault]
    parts = _split_example(survey, sound[0]) if sound and survey.found.layout == PLAIN else ()
    if any(part.meaning == Meaning.TIME for part in parts):
        timed = [NamePart(t, Meaning.CONDITION if m == Meaning.TIME else m) for t, m in parts]
        advice.append(Advice("each is a condition", pattern=make_pattern(timed)))
    raise AdviceError(
        f"The images are a series of {survey.found.times} time points, of which a run takes one.",
        advice,
        list(survey.describe_examples(sound)),
    )


def _split_example(survey: Survey, position: Position) -> Sequence[NamePart]:
    name = (position.signal or position.channels[0]).name
    return survey.split_name(position, name) if name else ()
