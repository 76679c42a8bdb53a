"""The error for mistakes that a user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input or options. The message names the file, the place, the cause and the remedy."""


def some_of(names: Iterable[object], most: int = 3) -> str:
    """Quote the first few of `names` for a message: "'a', 'b', 'c' and 4 more"."""
    texts = [str(name) for name in names]
    shown = ", ".join(repr(text[:80]) for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"
