"""What the reader of each format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from limen.core.records import Array
from limen.data.options import QUESTION_KEY, STRATUM_SIZE
from limen.data.tables.formats.records import unescape
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.names import Names
from limen.errors import InputError, listing

Partition: TypeAlias = Mapping[str, str | None]
"""The columns that a file's place in a folder stands for, each with its one value."""


@dataclass(frozen=True)
class Chunk:
    """A run of rows. `Table` fills in which file it is from, and how many rows of the table come before it."""

    rows: int
    share: float
    address: Any
    file: int = 0
    first_row: int = 0


class Batch(NamedTuple):
    """The columns that were asked for, each row's number for messages, and all cells in the file's own form."""

    columns: list[pa.Array]
    lines: Array
    original: Any


class TableFile(ABC):
    """One file, of which only the head has been read, or a frame. It pickles, and many threads may read it at once."""

    row_word = "row"
    usual_decimal: str | None = "point"
    path: Any  # for a frame, what stands in for one
    frame: Any = None
    index_names: tuple[str, ...] = ()  # the columns that label a frame's rows
    categories: tuple[str, ...] = ()  # and those that it declares to be categories

    def __init__(self, path: Any, options: TableOptions, schema: pa.Schema) -> None:
        self.path = path
        self.options = options
        self.schema = schema
        self.is_sample = any(name.lower().startswith((STRATUM_SIZE, QUESTION_KEY)) for name in schema.names)
        self.names = Names(list(map(unescape, schema.names)) if self.is_sample else schema.names)
        self.notes: list[str] = []
        self.notations: dict[Any, str | None] = {}  # what `notation` has found out so far

    @property
    def size(self) -> int:
        """To compare it with the other parts of its table."""
        return int(self.path.stat().st_size)

    def place(self, line: int) -> str:
        return f"{self.path.name}, {self.row_word} {line}"

    def position(self, name: str) -> int:
        position = self.names.position(name)
        if position is None:
            raise InputError(f"{self.path.name} has no column {name!r}; it has {listing(self.names.all)}")
        return position

    @abstractmethod
    def head(self, position: int) -> Sequence[str]:
        """The first cells of a column, if it is text."""

    @abstractmethod
    def chunks(self, single_batches: bool = False) -> Iterator[Chunk]:
        """With `single_batches`, every chunk reads as one batch of bounded size, complete with its original."""

    @abstractmethod
    def read(self, chunk: Chunk, positions: Sequence[int]) -> Iterator[Batch]: ...

    def columns_of(self, original: Any, positions: Sequence[int]) -> list[pa.Array]:
        """Further columns, from the original of a batch."""
        return [original.column(position) for position in positions]


def beyond(headings: Sequence[str], partition: Partition) -> Partition:
    """Some writers store the columns of the partition in the file as well."""
    return {name: value for name, value in partition.items() if Names(headings).position(name) is None}
