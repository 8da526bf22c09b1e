"""Random rows for each decision in a table, and the file in which someone labels them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from limen.data.pairs import ROW, STRATUM, STRATUM_SIZE, TRUTH, Classes
from limen.data.tables.labels import in_order, label_key
from limen.data.tables.options import suffix_of
from limen.data.tables.sinks import open_sink
from limen.data.tables.source import TableSource
from limen.data.tables.table import Table
from limen.errors import listing
from limen.maths.records import Array, require
from limen.maths.sample_design import StratifiedDraw

MOST_LABELS = 1_000


class LabelColumn:
    """Reads a column's labels as positions in `spellings`, which grows as they are met. An empty cell is -1."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, table.column(name)
        self.spellings: list[str] = []
        self._positions = {"": -1}

    def __iter__(self) -> Iterator[Array]:
        for cells in self.table.cells([self.name]):
            texts, positions = cells.texts(self.name)
            yield np.array([self.position(text) for text in texts])[positions]

    def position(self, text: str) -> int:
        key = label_key(text)
        if key not in self._positions:
            require(
                len(self.spellings) < MOST_LABELS,
                f"{self.table.name}: {self.name!r} has over {MOST_LABELS:,} different values; name a column of classes",
            )
            self._positions[key] = len(self.spellings)
            self.spellings.append(text)
        return self._positions[key]


def count_decisions(table: Table, name: str | None) -> tuple[LabelColumn, Classes]:
    """The column of decisions, which then reads as positions among the classes."""
    if name is None:
        require(
            table.has("predicted"),
            f"{table.name} has no column 'predicted'; give the output of find, fit or apply, or name the column of "
            f"decisions with --column: {listing(table.names)}",
        )
        require(not table.has("predicted_2"), f"{table.name} holds several runs' decisions; choose with --column")
    first, counts = LabelColumn(table, name or "predicted"), np.zeros(MOST_LABELS + 1, np.int64)
    for positions in first:
        counts += np.bincount(positions + 1, minlength=len(counts))
    by_key = {label_key(text): (text, count) for text, count in zip(first.spellings, counts[1:], strict=False) if count}
    require(bool(by_key), f"{table.name}: {first.name!r} is empty")
    names, units = zip(*(by_key[key] for key in in_order(by_key)), strict=True)
    column = LabelColumn(table, first.name)
    for text in names:
        column.position(text)
    return column, Classes(names, np.array(units))


def check_rows_name(path: Path) -> None:
    require(
        suffix_of(path) in (".csv", ".tsv", ".xlsx"),
        f"cannot write rows to label as {path.name}; end the name in .csv, .tsv or .xlsx",
    )


def write_sample(path: Path, decisions: LabelColumn, classes: Classes, counts: Array, seed: int) -> str:
    """Write the drawn rows whole and in random order, and return the name of the column for the truth."""
    draw = StratifiedDraw(np.append(counts, 0), seed)  # an empty cell, -1, falls in the last
    for positions in decisions:
        draw.add(positions)
    numbers, strata = draw.drawn()
    source, lines = TableSource(decisions.table, ()), {}
    with open_sink(path, source, [ROW, STRATUM, STRATUM_SIZE, TRUTH], to_label=True) as sink:
        for piece in source.pieces():
            here = np.flatnonzero((numbers >= piece.first_row) & (numbers < piece.first_row + piece.rows))
            if not len(here):
                continue
            block = source.read(piece)
            for place in here[:, None]:
                added = {
                    ROW: numbers[place] + 1,
                    STRATUM: strata[place] + 1,
                    STRATUM_SIZE: classes.units[strata[place]],
                }
                row = block.take(numbers[place] - piece.first_row)
                lines[int(place[0])] = sink.encode(row, added | {TRUTH: np.array([""])})
        for place in sorted(lines):
            sink.write(lines[place])
    return sink.names[TRUTH]
