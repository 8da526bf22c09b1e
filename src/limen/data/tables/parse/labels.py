"""Labels stay as typed, and are compared by a key that ignores how they were typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, require
from limen.core.sample import COUNTER_EXAMPLE, EXAMPLE
from limen.core.text import commonest_by_key, label_key
from limen.errors import InputError, listing

MOST_SOUGHT = 40  # classes; each is held for a row of a scene's blocks
NOUGHTS = frozenset({"0", "false", "no", "n"})
_UNMARKED = NOUGHTS | {"", "na", "nan", "n/a", "null"}


class Marker(NamedTuple):
    """Examples are the rows with one of the `keys` in the column or, without keys, with anything but 0, no or false.

    Those with a key in `against` are counter-examples.
    """

    column: str
    keys: tuple[str, ...] = ()
    against: tuple[str, ...] = ()

    def role(self, key: str) -> int:
        if key in self.against:
            return COUNTER_EXAMPLE
        return EXAMPLE * (key in self.keys if self.keys else key not in _UNMARKED)

    def of(self, texts: list[str], positions: Array) -> Array:
        """Each row's role, given the column's distinct texts and the row's position among them."""
        return np.array([self.role(label_key(text)) for text in texts], np.uint8)[positions]


commonest_spellings = partial(commonest_by_key, key=label_key)


def in_order(keys: Iterable[str]) -> list[str]:
    """Whole numbers by size, and then words by the alphabet."""
    return sorted(keys, key=lambda key: (0, float(key), key) if re.fullmatch(r"-?\d+", key) else (1, 0, key))


def pick_class(wanted: object, spellings: Iterable[str], where: str) -> str:
    """The key of the wanted class."""
    known = commonest_spellings(Counter(spellings))
    require(bool(known), f"{where} is empty, so no row is an example")
    if (key := label_key(wanted)) not in known:
        raise InputError(f"{where} has no class {str(wanted)!r}; it holds {listing(map(known.get, in_order(known)))}")
    return key


def pick_roles(sought: Sequence[object], against: Sequence[object], spellings: Iterable[str], where: str) -> Marker:
    """The classes to find, which are all that are marked unless some are named, and those of counter-examples."""
    known = commonest_spellings(Counter(spellings))
    require(bool(known), f"{where} is empty, so no row is an example")
    keys, others = (
        tuple(dict.fromkeys(pick_class(name, known.values(), where) for name in names)) for names in (sought, against)
    )
    for key in set(keys) & set(others):
        raise InputError(f"{known[key]!r} is in both `class_` and `not_`; take it out of one")
    keys = keys or tuple(key for key in in_order(known) if Marker("", (), others).role(key) == EXAMPLE)
    require(bool(keys), f"{where} holds {listing(map(known.get, in_order(known)))}; choose one with `class_`")
    require(
        len(keys) <= MOST_SOUGHT,
        f"{where} holds {len(keys):,} classes, and find takes {MOST_SOUGHT}; name some with `class_`, or merge some",
    )
    return Marker("", keys, others)
