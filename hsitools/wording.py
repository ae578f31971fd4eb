"""Lists and counts in messages."""

from collections.abc import Sequence


def some(items: Sequence[object], most: int = 6) -> str:
    """The start of a list, for a message."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
