"""Numbers and lists as messages write them."""

from collections.abc import Iterable


def count(number: int, thing: str) -> str:
    """Write ``1 field`` or ``1,200 fields``."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def join_words(words: Iterable[str]) -> str:
    """Write ``a, b and c``."""
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def list_some(names: Iterable[str], most: int = 5) -> str:
    """Join the first few names, and count the rest."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def word_range(numbers: Iterable[float]) -> str:
    """Write ``30`` or ``28 to 35``, in whole numbers."""
    whole = [round(number) for number in numbers]
    return " to ".join(f"{end:,}" for end in sorted({min(whole), max(whole)}))
