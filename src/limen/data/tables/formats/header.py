"""Find the header among the first rows of a text file or sheet."""

import math
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np

from limen.core.text import fold
from limen.data.tables.parse.numbers import MISSING, looks_like_number, read_number
from limen.errors import InputError, quoted

HEAD_ROWS = 200
MAX_COLUMNS = 50_000

_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"})


class Row(NamedTuple):
    """A row that is not empty, with the number of its line."""

    line: int
    cells: list[str]


class Layout(NamedTuple):
    """The header, on line 0 if there is none, and the first rows below it. All are as wide as the table."""

    header: Row
    body: list[Row]


def find_layout(rows: Sequence[Row], header_line: int | None, where: str) -> Layout:
    """Raise `InputError`, which names `where`, unless one row is clearly the header."""
    if not rows:
        raise InputError(f"{where} is empty")
    if max(len(row.cells) for row in rows) > MAX_COLUMNS:
        raise InputError(f"{where} has over {MAX_COLUMNS:,} columns; keep fewer, or check `delimiter`")
    if header_line is None:
        header = _find_header(rows, where)
    elif header_line == 0:
        header = Row(0, [f"column {position + 1}" for position in range(len(rows[0].cells))])
    elif (given := next((row for row in rows if row.line == header_line), None)) is not None:
        header = given
    else:
        raise InputError(f"{where}: line {header_line} is empty or too far down to be the header; check `header_line`")
    body = [row for row in rows if row.line > header.line]
    if not body:
        raise InputError(f"{where} has a header but no rows")
    width = max(_used(row.cells[: len(header.cells)])[-1:] or [0] for row in (header, *body))[0] + 1
    header, *body = (Row(row.line, (row.cells + [""] * width)[:width]) for row in (header, *body))
    return Layout(header, body)


def refuse_totals(last: Row, body: Sequence[Row], where: str) -> None:
    """A closing row of sums would be learned from and scored like any other."""
    for position in _used(last.cells)[:1]:
        word = fold(last.cells[position]).rstrip(":")
        above = (cell for row in body if row.line != last.line for cell in row.cells[position : position + 1])
        if word in _TOTALS and word not in map(fold, above):
            raise InputError(f"{where} {last.line}: {quoted(last.cells[position])} starts a row of totals; delete it")


def _used(cells: Sequence[str]) -> list[int]:
    return [position for position, cell in enumerate(cells) if cell.strip()]


def _find_header(rows: Sequence[Row], where: str) -> Row:
    """Titles fill few columns, and a header has words where the rows below have numbers."""
    lower = rows[len(rows) // 2 :]
    lower = lower[:: len(lower) // 8 + 1]
    full = _full_rows(rows, lower)
    numeric = numeric_columns(lower)
    if not numeric or len(full) == 1:
        return full[0]
    if words_over_numbers(full[0], numeric):  # however few, as where each spans a group of columns
        wordy = takewhile(lambda row: 2 * len(words_over_numbers(row, numeric)) > len(numeric), full[1:])
        return _choose_among([full[0], *wordy], where)
    if _names_an_axis(full[0], full[1:], numeric):
        return full[0]
    for row in rows[: rows.index(full[0])][-1:]:  # a header that leaves several columns unnamed
        if len(_used(row.cells)) > 1 and len(row.cells) >= len(full[0].cells) and words_over_numbers(row, numeric):
            return row
    raise InputError(
        f"{where}, line {full[0].line}: this looks like data, not column names; "
        f"give `header_line` {full[0].line} if it is the header, or `header_line` 0 if there is none"
    )


def _full_rows(rows: Sequence[Row], lower: Sequence[Row]) -> list[Row]:
    """The rows that fill most columns. A header may leave its corner empty."""
    columns = {position for row in lower for position in _used(row.cells)}
    least = max(len(columns) / 2, min(2, len(columns) - 1))
    full = [row for row in rows if len({min(columns, default=0), *_used(row.cells)}) > least]
    return full or list(rows)


def numeric_columns(rows: Sequence[Row]) -> list[int]:
    votes = [0] * max(len(row.cells) for row in rows)
    for row in rows:
        for position, cell in enumerate(row.cells):
            if fold(cell) not in MISSING:
                votes[position] += 1 if looks_like_number(cell) else -1
    return [position for position, vote in enumerate(votes) if vote > 0]


def words_over_numbers(row: Row, numeric: Sequence[int]) -> list[str]:
    cells = (row.cells[position] for position in numeric if position < len(row.cells))
    return [cell for cell in cells if fold(cell) not in MISSING and not looks_like_number(cell)]


def _choose_among(rows: Sequence[Row], where: str) -> Row:
    """Of several rows of words the last is the header, if a gap sets it apart or it names the most columns."""
    *others, last = rows
    if not others or others[-1].line < last.line - 1:
        return last
    if all(len(set(row.cells) - {""}) < len(set(last.cells) - {""}) for row in others):
        return last
    raise InputError(
        f"{where}: lines {others[-1].line} and {last.line} both look like a header; "
        f"delete the one that is not, or give `header_line` {last.line} if that one is"
    )


def _names_an_axis(row: Row, below: Sequence[Row], numeric: Sequence[int]) -> bool:
    """Wavelengths, years and column numbers run one way: for long, in equal steps, or away from the values below."""

    def numbers(of: Row) -> list[float]:
        cells = of.cells + [""] * (numeric[-1] + 1 - len(of.cells))
        return [min(read_number(cells[at], "point"), read_number(cells[at], "comma")) for at in numeric]

    named = [position for position, value in enumerate(numbers(row)) if math.isfinite(value)]
    axis = np.array(numbers(row))[named]
    steps = [after - before for before, after in pairwise(axis)]
    if not steps or not (min(steps) > 0 or max(steps) < 0):
        return False
    if len(axis) >= 8 or set(steps) == {1} or (len(steps) > 1 and len(set(steps)) == 1):
        return True
    values = np.array([numbers(other) for other in below])[:, named]
    return len(below) >= 10 and not ((values <= axis).any(axis=0) & (values >= axis).any(axis=0)).any()
