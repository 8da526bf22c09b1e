"""A table's rows in blocks, for a model to score and a sink to copy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from limen.core.arrow import count_unseen
from limen.core.features import Features
from limen.core.kin import digests
from limen.core.records import Array, Doubles
from limen.core.sample import COUNTER_EXAMPLE
from limen.data.tables.cells import Cells
from limen.data.tables.formats.base import Chunk
from limen.data.tables.parse.labels import Marker
from limen.data.tables.table import Table
from limen.errors import InputError, listing


@dataclass(frozen=True)
class TableBlock:
    """Rows to score, what the marks say of each, and the cells that a sink copies."""

    rows: Doubles
    known: Array
    features: Features
    cells: Cells

    @property
    def unseen(self) -> dict[str, int]:
        """For each column that has any, the number of rows whose category the model never met."""
        return count_unseen(self.rows, self.features)

    def take(self, positions: Array) -> "TableBlock":
        return TableBlock(self.rows[positions], self.known[positions], self.features, self.cells.take(positions))


@dataclass(frozen=True)
class TableBlocks:
    """The model's features are matched to columns by name. Rows with an `excluded` digest are counter-examples."""

    table: Table
    features: Features
    marker: Marker | None = None
    excluded: Array | None = None

    def __post_init__(self) -> None:
        if absent := [feature.name for feature in self.features if not self.table.has(feature.name)]:
            raise InputError(
                f"{self.table.name} lacks the columns {listing(absent)}, which the model needs; "
                f"it has {listing(self.table.names)}"
            )
        matched: dict[str, str] = {}
        for feature in self.features:
            other = matched.setdefault(self.table.column(feature.name), feature.name)
            if other != feature.name:
                raise InputError(f"{self.table.name} has one column for {other!r} and {feature.name!r}; give both")

    def chunks(self) -> Iterator[Chunk]:
        return self.table.chunks(single_batches=True)

    def at(self, numbers: Array) -> Iterator[tuple[Array, TableBlock]]:
        """The rows with these numbers, some at a time, and their positions among the numbers."""
        for chunk in self.chunks():
            if chunk.first_row > numbers.max(initial=-1):
                break
            if len(here := np.flatnonzero((numbers >= chunk.first_row) & (numbers < chunk.first_row + chunk.rows))):
                yield here, self.read(chunk).take(numbers[here] - chunk.first_row)

    def read(self, chunk: Chunk) -> TableBlock:
        names = [feature.name for feature in self.features] + ([self.marker.column] if self.marker else [])
        [cells] = self.table.read(chunk, names)
        known = self.marker.of(*cells.texts(self.marker.column)) if self.marker else np.zeros(len(cells), np.uint8)
        rows = cells.matrix(self.features)
        if self.excluded is not None:
            known[np.isin(digests(rows), self.excluded)] = COUNTER_EXAMPLE
        return TableBlock(rows, known, self.features, cells)
