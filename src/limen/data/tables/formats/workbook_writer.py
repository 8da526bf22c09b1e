"""Results as an Excel workbook. Text is written as text, and never becomes a formula, a link or a number."""

import datetime
import decimal
import io
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter

from limen.core.records import Doubles
from limen.data.tables.blocks import TableBlock, TableBlocks
from limen.data.tables.cells import is_simple
from limen.data.tables.formats.results import Results, Writer, as_text, number_columns, own_columns, result_column
from limen.data.tables.formats.workbook import WorkbookFile
from limen.errors import InputError

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_575, 16_384, 32_767

_OTHER_FORMATS = "write .csv or .parquet"
_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


def _encode(
    names: Sequence[str], numbers: Mapping[str, int], added: Sequence[str], block: TableBlock, results: Results
) -> list[tuple[Any, ...]]:
    """A block as rows of Python values."""
    file = block.cells.file
    if isinstance(file, WorkbookFile):  # where a column may mix numbers and text
        rows = [file.rows_by_line[line] for line in block.cells.lines]
        columns = [[row[position] for row in rows] for position in map(file.position, names)]
    else:
        columns = [
            _numbers(block.rows[:, numbers[name]], column) if name in numbers else _values(column)
            for name, column in zip(names, own_columns(block, names), strict=True)
        ]
    columns += [_values(result_column(results[name])) for name in added]
    return list(zip(*columns, strict=True))


def _numbers(values: Doubles, texts: pa.Array) -> list[Any]:
    pairs = zip(values.tolist(), texts.to_pylist(), strict=True)
    return [text if math.isnan(number) else number for number, text in pairs]


class _Sheet:
    def __init__(self, book: xlsxwriter.Workbook, where: str) -> None:
        self._sheet = book.add_worksheet()
        self._sheet.freeze_panes(1, 0)
        self._formats = {kind: book.add_format({"num_format": code}) for kind, code in _FORMATS.items()}
        self._where = where
        self._row = 0

    def write(self, rows: Sequence[Sequence[Any]]) -> None:
        for row in rows:
            for column, value in enumerate(row):
                if value is not None and value != "":
                    self._write_cell(column, value)
            self._row += 1

    def _write_cell(self, column: int, value: Any) -> None:
        if isinstance(value, bool):
            self._sheet.write_boolean(self._row, column, value)
        elif _is_exact_number(value):
            self._sheet.write_number(self._row, column, float(value))
        elif type(value) in self._formats and _is_plain_time(value):
            self._sheet.set_column(column, column, 19)
            self._sheet.write_datetime(self._row, column, value, self._formats[type(value)])
        elif len(text := str(value)) <= MAX_CHARACTERS:
            self._sheet.write_string(self._row, column, text)
        else:
            raise InputError(
                f"{self._where}, row {self._row + 1}: a cell cannot hold {len(text):,} characters; {_OTHER_FORMATS}"
            )


@contextmanager
def open_writer(
    path: Path, source: TableBlocks, names: Mapping[str, str], choices: Mapping[str, Sequence[str]]
) -> Iterator[Writer]:
    table = source.table
    header = [*table.parts[0].schema.names, *names.values()]
    if len(header) > MAX_COLUMNS or any(chunk.first_row + chunk.rows > MAX_ROWS for chunk in table.chunks()):
        raise InputError(
            f"{table.name} does not fit a sheet of {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; {_OTHER_FORMATS}"
        )
    packed = io.BytesIO()  # on a full disk, a half-written zip file would complain again when it is collected
    with tempfile.TemporaryDirectory(dir=path.parent, ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        sheet = _Sheet(book, path.name)
        sheet.write([header])
        offer_choices(book, header, choices)
        yield partial(_encode, table.names, number_columns(source), tuple(names)), sheet.write
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError beneath it
    path.write_bytes(packed.getbuffer())


def offer_choices(book: xlsxwriter.Workbook, header: Sequence[str], choices: Mapping[str, Sequence[str]]) -> None:
    """Drop-down lists in columns of the first sheet. Each is on a hidden sheet, since one in line holds no commas."""
    for name, values in choices.items():
        column, hidden = header.index(name), book.add_worksheet()
        hidden.hide()
        for row, value in enumerate(values):
            hidden.write_string(row, 0, value)
        rule = {"validate": "list", "source": f"={hidden.name}!$A$1:$A${len(values)}", "show_error": False}
        book.worksheets()[0].data_validation(1, column, MAX_ROWS, column, rule)


def _values(column: pa.Array) -> list[Any]:
    if column.type == pa.float32():  # by its shortest digits, or 0.1 would show as 0.100000001
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    try:
        return (column if is_simple(column.type) else as_text(column)).to_pylist()
    except OverflowError:  # a date outside Python's years 1 to 9999
        return as_text(column).to_pylist()


def _is_exact_number(value: Any) -> bool:
    """Excel keeps 15 digits, so a longer whole number or decimal goes in as text."""
    if isinstance(value, decimal.Decimal):
        return len(value.normalize().as_tuple().digits) <= 15
    return abs(value) < 10**15 if isinstance(value, int) else isinstance(value, float) and math.isfinite(value)


def _is_plain_time(value: Any) -> bool:
    """Excel has no time zones and no dates before 1900, and would round the last instant of 9999 out of range."""
    if isinstance(value, datetime.datetime) and value.year == datetime.MAXYEAR and value.microsecond:
        return False
    return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
