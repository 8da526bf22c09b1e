"""What a question carries with it, so that its answer can enter an estimate with no other state.

It is written as one word that shows nothing of the model's guess, and that survives a spreadsheet.
"""

import base64
import binascii
import zlib
from collections.abc import Iterable

import msgspec
import numpy as np

from limen.core.features import Features
from limen.core.records import Array

PREFIX = "k1"  # a letter keeps it text; the digit is the version
# In place of a key, what was picked by hand has this and the answer again, which tells a class from a later correction.
PICKED = "example:"
MARKS = 6


class Ticket(msgspec.Struct, frozen=True, array_like=True):
    """A row's or pixel's `id`, and how it was drawn.

    `grid` and `pool` are digests of the scene's grid and of the rows that could be asked about, which stand for
    `population` rows. `round` is a digest of the questions drawn together, among which this one has its `order`.
    `classes` are the names of those that it was about, and `marks` digests of some of the row's values.
    Where a table's examples are `marked` in it, so many of each class, it has more `rows` than the population.
    """

    id: int
    grid: int
    pool: int
    population: int
    round: int
    order: int
    classes: tuple[str | None, ...]
    marks: tuple[int, ...]
    figures: bytes
    rows: int = 0
    marked: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        figures = self._figures
        if len(figures) != 2 + 2 * len(self.classes) or not np.isfinite(figures).all() or min(figures[:2]) <= 0:
            raise ValueError("the figures do not suit the classes")
        if len(self.marked) not in (0, len(self.classes)):
            raise ValueError("the counts do not suit the classes")

    @staticmethod
    def packed(weight: float, trust: float, means: Array, guesses: Array) -> bytes:
        return np.r_[weight, trust, means, guesses].astype("<f4").tobytes()

    @property
    def size(self) -> int:
        """Of the data that was asked about."""
        return self.rows or self.population

    def drawn(self, position: int, size: int, population: int, marked: int) -> tuple[float, float, float, float]:
        """The weight, the trust, and one class's mean and guess: see `assess.sequential.Answers`.

        They are for the data as it is now. A member that has been marked since is one fewer among the other rows.
        """
        weight, trust, *rest = self._figures.tolist()
        growth = (self.population + size - self.size) / population
        since = marked - (self.marked[position] if self.marked else 0)
        return weight * growth, trust, rest[position] * growth - since / population, rest[len(self.classes) + position]

    @property
    def _figures(self) -> Array:
        return np.frombuffer(self.figures, "<f4")

    @property
    def text(self) -> str:
        body = msgspec.msgpack.encode(self)
        return PREFIX + base64.b32encode(zlib.crc32(body).to_bytes(4) + body).decode().rstrip("=").lower()


def read_ticket(text: str) -> Ticket | None:
    """None if it is damaged."""
    letters = text.strip().lower().removeprefix(PREFIX)
    try:
        stored = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)
        is_whole = zlib.crc32(stored[4:]).to_bytes(4) == stored[:4]
        return msgspec.msgpack.decode(stored[4:], type=Ticket) if is_whole else None
    except (binascii.Error, ValueError, msgspec.MsgspecError):
        return None


def digest(*parts: object) -> int:
    return zlib.crc32(
        b"".join(each.tobytes() if isinstance(each, np.ndarray) else str(each).encode() for each in parts)
    )


def telling_columns(rows: Array) -> Array:
    """Those with the most different values, which best tell one row from another."""
    variety = [len(np.unique(column)) for column in rows[:2_000].T]
    return np.argsort(-np.array(variety), kind="stable")[:MARKS]


def marks_of(row: Array, features: Features, columns: Iterable[int]) -> tuple[int, ...]:
    """Of the values alone and to five digits, so that they outlast new names, more columns and a spreadsheet."""

    def spelt(column: int) -> str:
        value, levels = float(row[column]), features[column].levels
        return str(levels[int(value)]) if 0 <= value < len(levels) else f"{value:.5g}"

    return tuple(digest(spelt(column)) & 0xFFFF for column in columns)


def is_same_row(ticket: Ticket, present: set[int]) -> bool:
    return 2 * sum(mark in present for mark in ticket.marks) >= len(ticket.marks)
