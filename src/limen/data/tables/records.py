"""Find where the records of delimited text begin and end, so that a file can be cut up and its rows copied as typed."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from limen.maths.compiled import kernel
from limen.maths.records import Array

SPACE_BEFORE_QUOTE, UNCLOSED_QUOTE = 1, 2

_TAB, _LINE_FEED, _RETURN, _SPACE, _QUOTE = b'\t\n\r "'
_DELIMITERS = "\t;|,"  # the comma comes last and loses ties, as it also occurs inside numbers


class Records(NamedTuple):
    """An entry for each record that is not empty. Lines count from 0."""

    starts: Array
    ends: Array  # before the line end, and before empty fields beyond the table's width
    lines: Array
    fields: Array
    kept_fields: Array
    flaws: Array
    bytes_read: int
    lines_read: int


def scan(data: bytes, delimiter: str, width: int = 2**30, complete: bool = True) -> Records:
    """Unless the data is `complete`, its last record may be cut short and is left unread."""
    found, bytes_read, lines_read = _scan(np.frombuffer(data, np.uint8), ord(delimiter), width, complete)
    starts, ends, lines, fields, kept_fields, flaws = found.T
    return Records(starts, ends, lines, fields, kept_fields, flaws, bytes_read, lines_read)


def find_delimiter(data: bytes, complete: bool) -> str:
    """The delimiter under which most of the text lies in records with the same number of fields, and more than one.

    Records count by their length, since a wrong delimiter breaks quoted line ends into many short ones.
    """
    scores = {}
    for delimiter in _DELIMITERS:
        found = scan(data, delimiter, complete=complete)
        fields, lengths = found.fields, found.ends - found.starts + 1
        counts = Counter(fields[fields > 1].tolist())
        if 2 * counts.total() > len(fields):
            agrees = fields == counts.most_common(1)[0][0]
            # Lines above the first that agrees may be titles, and do not count against it.
            scores[delimiter] = (lengths * np.where(agrees, 1, -2))[agrees.argmax() :].sum()
    return max(scores, key=scores.__getitem__, default=",")


def split(record: str, delimiter: str) -> list[str]:
    """The cells of one record."""
    if '"' not in record:
        return record.split(delimiter)
    mark = re.escape(delimiter)
    padding = "" if delimiter == " " else " *+"
    cells = re.findall(rf'(?:{padding}"((?:[^"]++|"")*+)")?([^{mark}]*+){mark}', record + delimiter)
    return [inside.replace('""', '"') + outside for inside, outside in cells]


def join(cells: list[str], delimiter: str) -> str:
    """The record that holds these cells."""
    special = re.compile(f'["\r\n{re.escape(delimiter)}]')
    return delimiter.join('"' + cell.replace('"', '""') + '"' if special.search(cell) else cell for cell in cells)


@kernel
def _scan(data: Array, delimiter: int, width: int, complete: bool) -> tuple[Array, int, int]:
    size = len(data)
    most = 1
    for at in range(size):
        most += (data[at] == _LINE_FEED) | (data[at] == _RETURN)
    found = np.empty((most, 6), np.int32)
    count = start = line = 0
    while start < size:
        end, fields, inner_lines, flaw = _scan_record(data, start, delimiter)
        if not complete and end >= size - 1:  # a carriage return at the very end may have its line feed still to come
            break
        if not _is_empty(data, start, end, delimiter):
            kept_end, kept = end, fields
            while kept > width and kept_end > start and data[kept_end - 1] in (delimiter, _SPACE):
                kept_end -= 1
                kept -= data[kept_end] == delimiter
            for column, value in enumerate((start, kept_end, line, fields, kept, flaw)):
                found[count, column] = value
            count += 1
        line += 1 + inner_lines
        start = end + (2 if end + 1 < size and data[end] == _RETURN and data[end + 1] == _LINE_FEED else 1)
    return found[:count], min(start, size), line


@kernel(inline="always")
def _scan_record(data: Array, start: int, delimiter: int) -> tuple[int, int, int, int]:
    """Its end, its fields, the line ends inside its quotes, and its flaw."""
    at, fields, inner_lines, flaw = start, 1, 0, 0
    while at < len(data):
        byte = data[np.uint64(at)]
        fields += byte == delimiter
        if byte <= _QUOTE:
            if byte in (_LINE_FEED, _RETURN):
                break
            if byte == _QUOTE:
                before = at
                while before > start and data[before - 1] == _SPACE and delimiter != _SPACE:
                    before -= 1
                if before == start or data[before - 1] == delimiter:  # elsewhere it is an inch mark or the like
                    flaw = max(flaw, SPACE_BEFORE_QUOTE if before < at else 0)
                    at, lines = _closing_quote(data, at)
                    inner_lines += lines
                    # A stray quote seems to close at the next one, lines later and in the middle of a cell.
                    in_cell = at + 1 < len(data) and data[at + 1] > _SPACE and data[at + 1] != delimiter
                    if at == len(data) or (lines > 0 and in_cell):
                        flaw = UNCLOSED_QUOTE
        at += 1
    return min(at, len(data)), fields, inner_lines, flaw


@kernel(inline="always")
def _closing_quote(data: Array, opening: int) -> tuple[int, int]:
    at, lines = opening + 1, 0
    while at < len(data):
        if data[at] == _QUOTE:
            if at + 1 == len(data) or data[at + 1] != _QUOTE:
                break
            at += 1
        lines += data[at] == _RETURN or (data[at] == _LINE_FEED and data[at - 1] != _RETURN)
        at += 1
    return at, lines


@kernel(inline="always")
def _is_empty(data: Array, start: int, end: int, delimiter: int) -> bool:
    while start < end and data[start] in (delimiter, _SPACE, _TAB, _QUOTE):
        start += 1
    return start == end
