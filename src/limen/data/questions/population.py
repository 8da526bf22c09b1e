"""The rows or pixels that can be asked about."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from limen.core.records import Array, Doubles
from limen.core.sample import Sample
from limen.data.memory import Input
from limen.data.options import QUESTION_KEY
from limen.data.questions.ticket import digest, marks_of, telling_columns
from limen.data.run import Run
from limen.data.source import Draw, Source

NUMBER, KEY = "question", QUESTION_KEY  # with `ANSWER`, the fields of a file of questions


class Spot(NamedTuple):
    """The ids of one row or pixel, or of those under a `shape` in the scene's CRS."""

    ids: Array
    shape: Any = None


class Line(NamedTuple):
    """A record of a file of questions, as text. It has no `spot` if it lies nowhere in the data.

    `notes` are what it has in any fields that a user added.
    """

    number: str
    answer: str
    key: str
    spot: Spot | None
    place: str = ""
    notes: Mapping[str, str] = MappingProxyType({})


class Population(ABC):
    """The `pool` is a uniform draw of the `count` rows, kept in memory, with each row's size as its weight.

    `hectares` is the area of them all, if they have one, and `grid` a digest of what their ids refer to.
    """

    pool: Sample
    count: int
    hectares: float | None = None
    grid: int = 0

    @cached_property
    def sizes(self) -> Doubles:
        """Of the pool's rows, as fractions of it."""
        return np.asarray(self.pool.weights) / np.asarray(self.pool.weights).sum()

    @cached_property
    def pool_digest(self) -> int:
        return digest(np.asarray(self.pool.ids, "<i8"))

    def positions(self, ids: Array) -> Array:
        """In the pool, whose ids ascend; or -1."""
        held = np.asarray(self.pool.ids)
        positions = np.searchsorted(held, ids).clip(max=len(held) - 1)
        return np.where(held[positions] == ids, positions, -1)

    @abstractmethod
    def pick(self, ids: Array, run: Run) -> Sample:
        """Those of the ascending ids that have data, without labels."""

    @abstractmethod
    def spots(self, where: Any) -> list[Spot]:
        """Of whatever a user gives to say where examples are."""

    @cached_property
    def _telling(self) -> Array:
        return telling_columns(self.pool.rows[:, : self._stored])

    @property
    def _stored(self) -> int:
        """How many of the first features are values as the data holds them."""
        return len(self.pool.features)

    def marks(self, row: Array) -> tuple[int, ...]:
        """A few digests by which a row is known again."""
        return marks_of(row, self.pool.features, self._telling)

    def all_marks(self, row: Array) -> set[int]:
        return set(marks_of(row, self.pool.features, range(len(row))))

    def around(self, id: int) -> Array:
        """The id, and those of its neighbours if it has any."""
        return np.array([id])

    def outline(self, spot: Spot) -> Any:
        """Its shape in pixels, with the column as x; None for a row."""
        return None

    @abstractmethod
    def locate(self, id: int) -> dict[str, Any]:
        """Its `row`, and a pixel's `column`, `x` and `y`."""

    @abstractmethod
    def check_name(self, path: Path) -> None:
        """Refuse a format that cannot hold questions."""

    @abstractmethod
    def write(self, path: Path, lines: Sequence[Line], choices: Sequence[str]) -> str:
        """Return the name of the field for the answers."""

    @abstractmethod
    def read(self, file: Input) -> list[Line]: ...


def open_population(source: Source, draw: Draw, seed: int, run: Run) -> Population:
    if source.unit == "row":
        from limen.data.questions.rows import Rows

        return Rows(source.data, draw)
    from limen.data.questions.pixels import Pixels

    return Pixels(source.data, draw, seed, run.mapper("Sampling"))


def notes_in(columns: Mapping[str, Sequence[Any]], count: int) -> list[dict[str, str]]:
    """For each record, what these columns hold."""
    return [{name: text for name, cells in columns.items() if (text := as_text(cells[at]))} for at in range(count)]


def columns_of(lines: Sequence[Line]) -> dict[str, list[str]]:
    """Their notes as columns again."""
    names = dict.fromkeys(name for line in lines for name in line.notes)
    return {name: [line.notes.get(name, "") for line in lines] for name in names}


def as_text(value: Any) -> str:
    """A cell of any type. A GIS or a spreadsheet may have made a number or a boolean of an answer."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
