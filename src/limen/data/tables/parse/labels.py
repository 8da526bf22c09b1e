"""Labels stay as typed, and are compared by a key that ignores how they were typed."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, Mask
from limen.core.text import commonest_by_key, fold
from limen.errors import InputError, listing

_UNMARKED = frozenset({"", "0", "false", "no", "n", "na", "nan", "n/a", "null"})


class Marker(NamedTuple):
    """Examples are the rows with this key in the column or, without a key, with anything but 0, no or false."""

    column: str
    key: str | None

    def is_example(self, key: str) -> bool:
        return key not in _UNMARKED if self.key is None else key == self.key

    def of(self, texts: list[str], positions: Array) -> Mask:
        """For each row, given the column's distinct texts and the row's position among them."""
        return np.array([self.is_example(label_key(text)) for text in texts])[positions]


def label_key(label: object) -> str:
    """Case and stray spaces do not count, nor a closing full stop, nor the .0 that pandas adds to whole numbers."""
    return re.sub(r"^(-?\d+)[.,]0$|(?<=\w)\.$", r"\1", fold(str(label)))


commonest_spellings = partial(commonest_by_key, key=label_key)


def in_order(keys: Iterable[str]) -> list[str]:
    """Whole numbers by size, and then words by the alphabet."""
    return sorted(keys, key=lambda key: (0, float(key), key) if re.fullmatch(r"-?\d+", key) else (1, 0, key))


def pick_class(wanted: object, spellings: Iterable[str], where: str) -> str:
    """The key of the wanted class or, if none is named, of the only one that is marked."""
    known = commonest_spellings(Counter(spellings))
    if not known:
        raise InputError(f"{where} is empty, so no row is an example")
    marked = [key for key in known if Marker("", None if wanted is None else label_key(wanted)).is_example(key)]
    if len(marked) == 1:
        return marked[0]
    classes = listing(known[key] for key in in_order(known))
    if wanted is None:
        raise InputError(f"{where} holds {classes}; choose one with `class_`")
    raise InputError(f"{where} has no class {str(wanted)!r}; it holds {classes}")
