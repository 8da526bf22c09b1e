"""One sheet of an Excel or OpenDocument workbook. Unlike the other formats it is held in memory."""

import datetime
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from limen.core.arrow import is_text
from limen.data.tables.formats.base import Batch, Chunk, Partition, TableFile, beyond
from limen.data.tables.formats.header import HEAD_ROWS, Row, find_layout, refuse_totals
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.names import Names
from limen.errors import InputError, listing

MAX_UNPACKED_BYTES = 256 << 20
MAX_CELLS = 10_000_000

_CHUNK_CELLS = 200_000


class WorkbookFile(TableFile):
    def __init__(self, path: Path, options: TableOptions, partition: Partition) -> None:
        self.rows_by_line = _read_rows(path, options.sheet)
        head = [Row(line, list(map(_text, row))) for line, row in islice(self.rows_by_line.items(), HEAD_ROWS)]
        header, body = find_layout(head, options.header_line, path.name)
        self._lines = np.array([line for line in self.rows_by_line if line > header.line])
        rows = [self.rows_by_line[line] for line in self._lines]
        refuse_totals(Row(self._lines[-1], list(map(_text, rows[-1]))), body, f"{path.name}, row")
        columns = [_column(cells, options.decimal) for cells in zip(*rows, strict=True)]
        while len(columns) > len(header.cells) and columns[-1].null_count == len(rows):
            columns.pop()
        headings = header.cells + [""] * (len(columns) - len(header.cells))
        partition = beyond(headings, partition)
        for row in rows:
            row[len(columns) :] = partition.values()
        columns += [pa.array([value] * len(rows), pa.string()) for value in partition.values()]
        self._cells = pa.RecordBatch.from_arrays(columns, names=[*headings, *partition])
        super().__init__(path, options, self._cells.schema)

    def head(self, position: int) -> Sequence[str]:
        column = self._cells.column(position)
        return [cell or "" for cell in column[:HEAD_ROWS].to_pylist()] if is_text(column.type) else []

    def chunks(self, single_batches: bool = False) -> Iterator[Chunk]:
        total, step = len(self._cells), _CHUNK_CELLS // len(self.schema)
        for start in range(0, total, step):
            rows = min(step, total - start)
            yield Chunk(rows, rows / total, start)

    def read(self, chunk: Chunk, positions: Sequence[int]) -> Iterator[Batch]:
        cells = self._cells.slice(chunk.address, chunk.rows)
        yield Batch([cells.column(at) for at in positions], self._lines[chunk.address :][: chunk.rows], cells)


def _read_rows(path: Path, wanted: str | None) -> dict[int, list[Any]]:
    """The rows that are not empty, under their numbers."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            sheet = _choose_sheet(book, wanted, path.name)
            if sheet.height * sheet.width > MAX_CELLS:
                raise InputError(
                    f"{path.name} spans over {MAX_CELLS:,} cells; clear any far-off cells, or save it as CSV"
                )
            rows = sheet.to_python()
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} cannot be read as a workbook: {error}") from error
    top, left = sheet.start or (0, 0)
    if path.suffix.lower() != ".ods":
        # A label merged down a column belongs to each of its rows, but only the first one stores it.
        for (first, column), (last, _) in sheet.merged_cell_ranges:
            if top <= first < top + len(rows) and left <= column < left + sheet.width:
                for row in rows[first - top + 1 : last - top + 1]:
                    row[column - left] = rows[first - top][column - left]
    return {line: row for line, row in enumerate(rows, top + 1) if any(_text(cell).strip() for cell in row)}


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{path.name} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB; save the sheet as CSV")


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, where: str) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        return book.get_sheet_by_name(name, load_merged_cells=not where.lower().endswith(".ods"))

    if wanted is not None:
        position = Names(book.sheet_names).position(wanted)
        if position is None:
            raise InputError(f"{where} has no sheet {wanted!r}; it has {listing(book.sheet_names)}")
        return load(book.sheet_names[position])
    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    sheets = (load(about.name) for about in book.sheets_metadata if (about.typ, about.visible) == shown)
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise InputError(f"{where} is empty")
    filled = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled  # notes are no table
    if len(filled) > 1:
        raise InputError(f"{where} has the sheets {listing(sheet.name for sheet in filled)}; choose one with `sheet`")
    return filled[0]


def _text(cell: Any, decimal: str | None = None) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", "," if decimal == "comma" else ".")
    return str(cell)


def _column(cells: Sequence[Any], decimal: str | None) -> pa.Array:
    """Typed if all cells are of one type, and otherwise text."""
    empty = np.array([cell == "" for cell in cells])
    types = {type(cell) for cell in cells if cell != ""}
    if types == {bool}:
        return pa.array([cell is True for cell in cells], mask=empty)
    if types <= {int, float}:
        values = np.array([cell or 0 for cell in cells], np.float64)
        whole_numbers = (values == np.round(values)).all() and np.abs(values).max() < 2**53
        return pa.array(values.astype(np.int64) if whole_numbers else values, mask=empty)
    if types <= {datetime.date, datetime.datetime}:
        stamps = pa.array(np.array([cell or None for cell in cells], "datetime64[us]"), mask=empty)
        return stamps if datetime.datetime in types else stamps.cast(pa.date32())
    return pa.array([_text(cell, decimal) or None for cell in cells], pa.string())
