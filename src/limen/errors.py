"""The one error that limen raises for something a user can mend, and how its message shows their names."""

from collections.abc import Iterable

_LISTED = 30


class InputError(ValueError):
    """Unusable data, labels, options or model. The message names the place, the value and the remedy."""


def listing(names: Iterable[object]) -> str:
    """Names for a one-line message."""
    shown = [quoted(str(name)) for name in names]
    return ", ".join(shown[:_LISTED]) + (f" and {len(shown) - _LISTED:,} more" if len(shown) > _LISTED else "")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
