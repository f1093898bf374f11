"""Stopping where names could mean two things, with the options that would settle it."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from napari_plast.errors import PlastError, Remedy


@dataclass(frozen=True)
class Advice:
    """One way to go on: what it would mean, and the settings to add for it."""

    meaning: str
    channels: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict)
    pattern: str | None = None

    @property
    def options(self) -> str:
        """The settings as remedies, quoted so that they can be pasted into a command."""
        words = [Remedy.PATTERN.set_to(_quote(self.pattern))] if self.pattern else []
        for role, given in self.channels.items():
            own = [given] if isinstance(given, str) else given
            words += [Remedy.CHANNEL.set_to(_quote(f"{role}={word}")) for word in own]
        return " ".join(words)


class AdviceError(PlastError):
    """The files can be read in several ways, and the user must choose.

    Attributes
    ----------
    cause
        One sentence that names no option of the command line.
    examples
        How a few names were read.
    advice
        The choices, likeliest first.
    """

    def __init__(
        self, cause: str, advice: Sequence[Advice] = (), examples: Sequence[str] = ()
    ) -> None:
        super().__init__(cause)
        self.cause, self.advice, self.examples = cause, tuple(advice), tuple(examples)

    @property
    def lines(self) -> tuple[str, ...]:
        """The cause, the examples, and a line with the options of each choice."""
        choices = (f"If {choice.meaning}, add: {choice.options}" for choice in self.advice)
        return self.cause, *(f"  {example}" for example in self.examples), *choices

    def __str__(self) -> str:
        return "\n".join(self.lines)


def _quote(text: str) -> str:
    return f'"{text}"' if os.name == "nt" else shlex.quote(text)
