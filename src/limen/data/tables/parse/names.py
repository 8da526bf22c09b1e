"""Find a column under the name that a user or a model has for it."""

import re
from collections import Counter
from collections.abc import Sequence

from limen.core.text import fold


class Names:
    """The distinct names of a table's columns, made from its headings."""

    def __init__(self, headings: Sequence[str]) -> None:
        self._positions: dict[str, int] = {}
        repeats: Counter[str] = Counter()
        for position, heading in enumerate(headings):
            name = stem = heading.strip() or f"column {position + 1}"
            while name in self._positions:
                repeats[stem] += 1
                name = f"{stem} ({repeats[stem] + 1})"
            self._positions[name] = position
        self.all = tuple(self._positions)
        self.unnamed = {name for name, heading in zip(self.all, headings, strict=True) if not heading.strip()}
        counts = Counter(map(_loose, self.all))
        self._loose = {
            _loose(name): position for name, position in self._positions.items() if counts[_loose(name)] == 1
        }

    def position(self, name: str) -> int | None:
        """The column spelt so, or else the only one that differs just in case or spacing."""
        return self._positions[name] if name in self._positions else self._loose.get(_loose(name))


def words(name: str) -> list[str]:
    """Of customer_id, CustomerID and the like."""
    return re.findall(r"[^\W_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _loose(name: str) -> str:
    # A wavenumber in a heading takes the decimal mark of the program that saved it.
    return " ".join(fold(name).replace(",", ".").split())
