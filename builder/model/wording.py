"""Names and numbers in sentences."""

from collections.abc import Sequence


def listing(names: Sequence[object], most: int = 8) -> str:
    """Names in backticks, cut short when there are many."""
    shown = ", ".join(f"`{name}`" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
