"""A table as a source of blocks for a model to score."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limen.data.tables.cells import Cells
from limen.data.tables.files import Piece
from limen.data.tables.labels import Marks
from limen.data.tables.table import Table
from limen.errors import InputError, listing
from limen.estimators.encoding import count_unseen
from limen.maths.features import Features
from limen.maths.records import Array, Doubles, Mask


@dataclass(frozen=True)
class TableBlock:
    """Rows to score, which of them are marked as examples, and the cells that a sink copies."""

    rows: Doubles
    examples: Mask
    first_row: int
    features: Features
    cells: Cells

    @property
    def unseen(self) -> dict[str, int]:
        """For each column that has any, the number of rows whose category the model never met."""
        return count_unseen(self.rows, self.features)

    def take(self, positions: Array) -> "TableBlock":
        cells = self.cells.take(np.asarray(positions, np.int64))
        return TableBlock(self.rows[positions], self.examples[positions], self.first_row, self.features, cells)


@dataclass(frozen=True)
class TableSource:
    """The model's features are matched to columns by name."""

    table: Table
    features: Features
    marks: Marks | None = None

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

    @property
    def files(self) -> tuple[Path, ...]:
        return self.table.files

    def pieces(self) -> Iterator[Piece]:
        return self.table.pieces(single_batches=True)

    def read(self, piece: Piece) -> TableBlock:
        names = [feature.name for feature in self.features] + ([self.marks.column] if self.marks else [])
        [cells] = self.table.read(piece, names)
        examples = self.marks.of(*cells.texts(self.marks.column)) if self.marks else np.zeros(len(cells), bool)
        return TableBlock(cells.matrix(self.features), examples, piece.first_row, self.features, cells)
