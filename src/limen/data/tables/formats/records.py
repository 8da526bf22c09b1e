"""Find where the records of delimited text begin and end, so that a file can be cut up and its rows copied as typed."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array
from limen.data.tables.formats.header import HEAD_ROWS, Row, numeric_columns, words_over_numbers
from limen.data.tables.parse.numbers import looks_like_number

SPACE_BEFORE_QUOTE, UNCLOSED_QUOTE, DOUBTFUL_QUOTE, STRAY_QUOTE = 1, 2, 3, 4

_TAB, _LINE_FEED, _RETURN, _SPACE, _QUOTE = b'\t\n\r "'
_DELIMITERS = "\t;|,"  # the comma comes last and loses ties, as it also occurs inside numbers
_JUDGED_LINES = 20  # of a quoted cell; a stray quote may be followed by gigabytes without another
_TELLING_NUMBERS = 8  # so many do not fall into the columns of numbers by chance

# Text that looks escaped already gets a further apostrophe, so that taking one off always restores it.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@])")
_NUMBER = re.compile(r" *[-+][$€£]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)? ?[%$€£]? *")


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


def scan(
    data: bytes,
    delimiter: str,
    width: int = 2**30,
    complete: bool = True,
    usual_fields: int = 0,
    judge: Callable[[bytes, int, int, int, int], int] | None = None,
) -> Records:
    """Unless the data is `complete`, its last record may be cut short and is left unread.

    Where quotes enclose what may be rows of `usual_fields`, `judge(data, start, end, fields, flaw)` names the flaw.
    """
    view = np.frombuffer(data, np.uint8)
    found = np.empty((_most_records(view), 6), np.int32)
    count, start, line, verdict = 0, 0, 0, -1
    while True:
        count, start, line, end, fields, flaw = _scan(
            view, ord(delimiter), width, complete, usual_fields, found, count, start, line, verdict
        )
        if end < 0 or judge is None:
            starts, ends, lines, all_fields, kept_fields, flaws = found[:count].T
            return Records(starts, ends, lines, all_fields, kept_fields, flaws, start, line)
        verdict = judge(data, start, end, fields, flaw)


class Quoting:
    """Tells a quote that opens a cell from one that is mere text, by what the head of the file is like."""

    def __init__(self, head: bytes, delimiter: str) -> None:
        found = scan(head, delimiter)
        counts = Counter(found.fields[found.fields > 1].tolist())
        self.delimiter = delimiter
        self.fields: int = max(counts, key=lambda fields: (counts[fields], fields), default=0)
        self._is_gbif = delimiter == "\t" and head.startswith(b"gbifID\t")  # which never quotes, nor breaks a line
        unclosed = found.flaws == UNCLOSED_QUOTE
        usual = np.flatnonzero((found.fields == self.fields) | unclosed)[:HEAD_ROWS]
        texts = [head[found.starts[at] : found.ends[at]].decode(errors="replace") for at in usual]
        texts = [_first_line(text) if unclosed[at] else text for at, text in zip(usual, texts, strict=True)]
        self._lower = texts[len(texts) // 2 :][:8]
        # Names in quotes, or a line that is a row only thanks to quotes, show a writer that doubles a quote in text.
        self._is_quoted = any(text.startswith('"') for text in texts[:1]) or any(
            _first_line(text).count(delimiter) != self.fields - 1 for text in texts
        )

    @cached_property
    def _numeric(self) -> list[int]:
        return numeric_columns([Row(0, split(text, self.delimiter)[: self.fields]) for text in self._lower])

    def scan(self, data: bytes, complete: bool) -> Records:
        return scan(data, self.delimiter, complete=complete, usual_fields=self.fields, judge=self._judge)

    def _judge(self, data: bytes, start: int, end: int, fields: int, flaw: int) -> int:
        """A quote is stray if each line that it would swallow is a row, and that can be no coincidence."""
        lines = data[start:end].splitlines()
        cells = [line.decode(errors="replace").split(self.delimiter) for line in lines if line.strip()]
        if self._is_gbif and all(len(row) == self.fields for row in cells):
            return STRAY_QUOTE
        rows = [row for row in cells if self._is_row(row)]
        numbers = [sum(looks_like_number(row[at]) for at in self._numeric) for row in rows]
        is_sound = flaw != UNCLOSED_QUOTE and fields == self.fields and len(lines) < _JUDGED_LINES
        if 2 * len(rows) <= len(cells) or (is_sound and self._is_quoted and not all(numbers)):
            return flaw
        # Cells seldom hold tabs, and many programs never quote what they separate by tabs.
        has_tabs = self.delimiter == "\t" and (not is_sound or (len(rows) - 1) * (self.fields - 1) > 1)
        if len(rows) == len(cells) and not self._is_quoted and (has_tabs or sum(numbers[1:]) >= _TELLING_NUMBERS):
            return STRAY_QUOTE
        return DOUBTFUL_QUOTE if flaw != UNCLOSED_QUOTE and len(lines) > 1 else flaw

    def _is_row(self, cells: list[str]) -> bool:
        words = words_over_numbers(Row(0, cells), self._numeric)
        return len(cells) == self.fields and 3 * len(words) <= len(self._numeric)


def _first_line(text: str) -> str:
    return re.split("[\r\n]", text, maxsplit=1)[0]


def find_delimiter(data: bytes, complete: bool) -> str:
    """The delimiter under which most of the text lies in records with the same number of fields, and more than one.

    Records count by their length, since a wrong delimiter breaks quoted line ends into many short ones.
    """
    scores = {}
    for delimiter in _DELIMITERS:
        found = Quoting(data, delimiter).scan(data, complete)
        fields, lengths = found.fields, found.ends - found.starts + 1
        counts = Counter(fields[fields > 1].tolist())
        if 2 * counts.total() > len(fields):
            agrees = fields == counts.most_common(1)[0][0]
            # Lines above the first that agrees may be titles, and do not count against it.
            scores[delimiter] = (lengths * np.where(agrees, 1, -2))[agrees.argmax() :].sum()
    return max(scores, key=scores.__getitem__, default=",")


def split(record: str, delimiter: str, flaw: int = 0) -> list[str]:
    """The cells of one record."""
    if '"' not in record or flaw == STRAY_QUOTE:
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
def _most_records(data: Array) -> int:
    most = 1
    for at in range(len(data)):
        most += (data[at] == _LINE_FEED) | (data[at] == _RETURN)
    return most


@kernel
def _scan(
    data: Array,
    delimiter: int,
    width: int,
    complete: bool,
    usual_fields: int,
    found: Array,
    count: int,
    start: int,
    line: int,
    verdict: int,
) -> tuple[int, int, int, int, int, int]:
    """Fills `found` up to a record that needs a verdict, of which it also returns the judged end, fields and flaw."""
    size = len(data)
    while start < size:
        end, fields, inner_lines, flaw = _scan_record(data, start, delimiter, verdict != STRAY_QUOTE)
        if verdict >= 0:
            flaw, verdict = verdict, -1
        elif usual_fields and (inner_lines or flaw == UNCLOSED_QUOTE or fields < usual_fields):
            judged_end = _end_of_rows(data, start, end, delimiter, usual_fields)
            if judged_end >= 0 and (complete or judged_end < size - 1):
                return count, start, line, judged_end, fields, flaw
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
    return count, min(start, size), line, -1, 0, 0


@kernel
def _end_of_rows(data: Array, start: int, end: int, delimiter: int, usual_fields: int) -> int:
    """Where a record's first lines end, if most have the fields of a row when quotes are mere text; else -1."""
    lines = votes = 0
    stop = start
    while start < end and lines < _JUDGED_LINES:
        stop, fields, _, _ = _scan_record(data, start, delimiter, False)
        if not _is_empty(data, start, stop, delimiter):
            lines += 1
            votes += 1 if fields == usual_fields else -1
        start = stop + 1
    return stop if votes > 0 else -1


@kernel(inline="always")
def _scan_record(data: Array, start: int, delimiter: int, quoting: bool) -> tuple[int, int, int, int]:
    """Its end, its fields, the line ends inside its quotes, and its flaw."""
    at, fields, inner_lines, flaw = start, 1, 0, 0
    while at < len(data):
        byte = data[np.uint64(at)]
        fields += byte == delimiter
        if byte <= _QUOTE:
            if byte in (_LINE_FEED, _RETURN):
                break
            if byte == _QUOTE and quoting:
                before = at
                while before > start and data[before - 1] == _SPACE and delimiter != _SPACE:
                    before -= 1
                if before == start or data[before - 1] == delimiter:  # elsewhere it is an inch mark or the like
                    flaw = max(flaw, SPACE_BEFORE_QUOTE if before < at else 0)
                    at, lines = _closing_quote(data, at)
                    inner_lines += lines
                    # A stray quote seems to close at the next one, lines later and in the middle of a cell.
                    after = at + 1
                    while after < len(data) and data[after] == _SPACE and delimiter != _SPACE:
                        after += 1
                    in_cell = after < len(data) and data[after] > _SPACE and data[after] != delimiter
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


def escape(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescape(text: str) -> str:
    return text.removeprefix("'") if _FORMULA.match(text) else text
