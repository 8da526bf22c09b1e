"""The table that a result hands back: a frame of the kind that was given, or for files one of pandas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limen.core.records import Array
from limen.data.memory import Published, notebook_library
from limen.data.tables.cells import Cells, plain
from limen.data.tables.formats.results import as_text
from limen.data.tables.options import TableOptions, format_in
from limen.data.tables.table import Table, open_table

_CODE = r"^\s*0\d+\s*$|\d{16}\s*$"  # as a number, a whole one would lose its leading zeros or its last digits


@dataclass(frozen=True)
class KeptRows:
    """The user's `own` rows, as a frame, and the columns that a job `added` to them."""

    own: Any
    added: pa.Table
    is_read: bool

    @classmethod
    def of(cls, table: Table, added: pa.Table, numbers: Array | None = None) -> Self:
        """All rows, or those with these numbers."""
        if (frame := table.frame) is None:
            return cls(_read(table, numbers), added, True)
        if numbers is not None:
            frame = frame.take(numbers) if hasattr(frame, "take") else frame[numbers]
        return cls(frame, added, False)

    def table(self) -> Any:
        own, added = _to_pandas(self.own) if self.is_read else self.own, self.added
        if isinstance(own, pa.Table):
            return pa.table([*own.columns, *added.columns], own.schema.names + added.schema.names)
        if not hasattr(own, "iloc"):
            return own.hstack(type(own)(added))
        # Arrays have no index to align. A column that is yet to be filled in takes values of any type.
        columns = {
            name: np.full(len(own), None) if column.null_count == len(column) else column.to_numpy()
            for name, column in zip(added.column_names, added.columns, strict=True)
        }
        return own.assign(**columns)


@dataclass(frozen=True)
class KeptFile:
    """A table that was written from files, in their manner."""

    file: Published
    options: TableOptions

    def table(self) -> Any:
        options = replace(self.options, sheet=None, delimiter=None, header_line=1)
        return _to_pandas(_read(open_table([self.file.locate()], options)))


def _to_pandas(rows: pa.Table) -> Any:
    notebook_library("pandas")
    return rows.to_pandas()


def _read(table: Table, numbers: Array | None = None) -> pa.Table:
    blocks, start = [], 0
    for cells in table.cells(table.names):
        if numbers is None:
            blocks.append(cells)
        else:
            blocks.append(cells.take(np.sort(numbers[(numbers >= start) & (numbers < start + len(cells))]) - start))
        start += len(cells)
    is_typed = all(format_in(file) == "parquet" for file in table.files)
    rows = pa.table({name: _column(blocks, name, is_typed) for name in table.names})
    return rows if numbers is None else rows.take(np.argsort(np.argsort(numbers)))


def _column(blocks: Sequence[Cells], name: str, is_typed: bool) -> Any:
    """Text that is all numbers becomes numbers."""
    parts = [plain(cells.columns[name]) for cells in blocks]
    if len({part.type for part in parts}) > 1:
        parts, is_typed = list(map(as_text, parts)), False
    column = pa.chunked_array(parts)
    if is_typed or column.type != pa.string():
        return column
    numbers = np.concatenate([cells.attempt(name, "number") for cells in blocks])
    is_whole = bool((np.nan_to_num(numbers) % 1 == 0).all())
    if np.isinf(numbers).any() or np.isnan(numbers).all():
        return column
    if is_whole and pc.any(pc.match_substring_regex(column, _CODE)).as_py():
        return column
    is_exact = is_whole and np.abs(numbers).max() < 2**53  # which is false with a NaN
    return pa.array(numbers.astype(np.int64) if is_exact else numbers, from_pandas=True)
