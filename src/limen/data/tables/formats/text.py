"""CSV and its relatives. Every cell is read as text, so that nothing depends on a guess of its type."""

import codecs
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from limen.core.arrow import join_lines, whole
from limen.data.tables.formats import records
from limen.data.tables.formats.base import Batch, Chunk, Partition, TableFile, beyond
from limen.data.tables.formats.header import HEAD_ROWS, Row, find_layout, refuse_totals
from limen.data.tables.options import TableOptions, compression_of
from limen.errors import InputError

CHUNK_BYTES = 4 << 20
MAX_RECORD_BYTES = 16 << 20

_HEAD_BYTES = 256 << 10
# Numbers and a few names are too little text to tell one code page from another, so others are named by the user.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class _Span(NamedTuple):
    """Whole records. A compressed or recoded file cannot be entered midway, so its spans carry their data."""

    offset: int
    length: int
    line: int
    data: bytes | None
    verdicts: Mapping[int, int]  # on quotes, by their record's start; they may rest on lines beyond the span


class DelimitedFile(TableFile):
    row_word = "line"

    def __init__(self, path: Path, options: TableOptions, partition: Partition) -> None:
        self.path = path
        self.encoding = "utf-8"  # which leaves the bytes as they are
        self.encoding = codecs.lookup(options.encoding or self._detect_encoding()).name.removesuffix("-sig")
        head, complete = self._read_head()
        self.has_mark = head.startswith(codecs.BOM_UTF8)
        self._start = len(codecs.BOM_UTF8) if self.has_mark else 0
        head = head[self._start :]
        self.delimiter = options.delimiter_mark or records.find_delimiter(head, complete)
        self.line_end = "\r\n" if b"\r\n" in head[: head.find(b"\n") + 1] else "\n"
        self._quoting = records.Quoting(head, self.delimiter)
        self._read_layout(head, complete, options.header_line)
        headings = self._layout.header.cells
        partition = beyond(headings, partition)
        self._added = [value or "" for value in partition.values()]
        super().__init__(path, options, pa.schema([(heading, pa.string()) for heading in (*headings, *partition)]))
        self.usual_decimal = "point" if self.delimiter == "," else None
        if self.encoding == "cp1252" and options.encoding is None:
            self.notes.append(f"{path.name} was read as Western European text; if letters look wrong, give `encoding`.")

    def head(self, position: int) -> Sequence[str]:
        added = position - len(self._layout.header.cells)
        return [row.cells[position] for row in self._layout.body] if added < 0 else [self._added[added]]

    def chunks(self, single_batches: bool = False) -> Iterator[Chunk]:
        size = self.path.stat().st_size
        seekable = self.encoding == "utf-8" and not compression_of(self.path)
        chunk_bytes = CHUNK_BYTES * min(1 + len(self.schema) // 500, 4)  # each column has a fixed cost in each chunk
        offset, line, done, rest = self._start, self._first_line, 0, b""
        with self._open() as (stream, raw):
            stream.read(self._start)
            while True:
                fresh = stream.read(max(chunk_bytes, len(rest)))
                data, complete = rest + fresh, not fresh or (seekable and raw.tell() == size)
                found = self._quoting.scan(data, complete)
                rest = data[found.bytes_read :]
                if len(rest) > MAX_RECORD_BYTES:
                    raise self._overlong(line + found.lines_read)
                if len(found.starts):
                    last = self._row(data, found, -1, line)
                    judged = found.flaws >= records.DOUBTFUL_QUOTE
                    verdicts = dict(zip(found.starts[judged].tolist(), found.flaws[judged].tolist(), strict=True))
                    carried = None if seekable else data[: found.bytes_read]
                    span = _Span(offset, found.bytes_read, line, carried, verdicts)
                    share, done = (raw.tell() - done) / size, raw.tell()
                    yield Chunk(len(found.starts), share, span)
                offset, line = offset + found.bytes_read, line + found.lines_read
                if complete:
                    return refuse_totals(last, self._layout.body, f"{self.path.name}, line")

    def read(self, chunk: Chunk, positions: Sequence[int]) -> Iterator[Batch]:
        span: _Span = chunk.address
        data = span.data
        if data is None:
            with self._open() as (_, raw):
                data = raw.read_at(span.length, span.offset)
        found = records.scan(
            data,
            self.delimiter,
            len(self._layout.header.cells),
            usual_fields=self._quoting.fields if span.verdicts else 0,
            judge=lambda data, start, end, fields, flaw: span.verdicts.get(start, flaw),
        )
        if len(found.starts) != chunk.rows:
            raise InputError(f"{self.path.name} changed while it was being read; run the command again")
        self._check(found, span.line)
        texts = self._record_texts(data, found, span.line)
        if self._added:
            texts = pc.binary_join_element_wise(texts, records.join(self._added, self.delimiter), self.delimiter)
        yield Batch(self.columns_of(texts, positions), found.lines.astype(np.int64) + span.line, texts)

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        """The text as a stream of UTF-8, and the file beneath it."""
        try:
            with pa.OSFile(str(self.path)) as raw:
                stream = pa.input_stream(raw, compression=compression_of(self.path))
                yield pa.transcoding_input_stream(stream, self.encoding, "utf-8"), raw
        except UnicodeError as error:
            raise self._undecodable(self.path.name) from error
        except OSError as error:
            raise InputError(f"{self.path.name} is cut short or cannot be read: {error}") from error

    def _detect_encoding(self) -> str:
        with self._open() as (stream, _):
            head = stream.read(_HEAD_BYTES)
        if head.isascii():  # which tells the detector nothing, and is UTF-8
            return "utf-8"
        import chardet

        encoding = chardet.detect(head, include_encodings=_ENCODINGS, max_bytes=len(head))["encoding"]
        if encoding is None:
            raise self._undecodable(self.path.name)
        return encoding

    def _read_head(self) -> tuple[bytes, bool]:
        """Enough lines to see the layout, and whether that is the whole file."""
        with self._open() as (stream, _):
            head = stream.read(_HEAD_BYTES)
            while len(head) <= MAX_RECORD_BYTES and len(records.scan(head, ",").starts) < 30:
                if not (more := stream.read(len(head) + 1)):
                    break
                head += more
            complete = not stream.read(1)
        if 4 * head.count(0) > len(head):
            raise self._undecodable(self.path.name)
        return head, complete

    def _read_layout(self, head: bytes, complete: bool, header_line: int | None) -> None:
        found = self._quoting.scan(head, complete)
        if not complete and len(found.starts) < 2:
            raise self._overlong(found.lines_read + 1)
        rows = [self._row(head, found, index, 1) for index in range(min(len(found.starts), HEAD_ROWS))]
        self._check_quotes(found.flaws[: len(rows)], found.lines + 1)
        self._layout = find_layout(rows, header_line, self.path.name)
        first = len(rows) - len(self._layout.body)
        self._start += int(found.starts[first])
        self._first_line = rows[first].line
        # If the last column can be empty, one more empty field may be a row shifted by a stray delimiter.
        self._usual_fields = Counter(len(row.cells) for row in rows[first:]).most_common(1)[0][0]
        self._last_can_be_empty = any(not row.cells[-1].strip() for row in self._layout.body)

    def _row(self, data: bytes, found: records.Records, index: int, first_line: int) -> Row:
        line = first_line + int(found.lines[index])
        try:
            text = data[found.starts[index] : found.ends[index]].decode()
            return Row(line, records.split(text, self.delimiter, found.flaws[index]))
        except UnicodeError as error:
            raise self._undecodable(self.place(line)) from error

    def _check_quotes(self, flaws: np.ndarray, lines: np.ndarray) -> None:
        for index in np.flatnonzero(flaws == records.UNCLOSED_QUOTE)[:1]:
            raise InputError(
                f"{self.place(lines[index])}: a quote is never closed; mend it, or check that the file is whole"
            )
        for index in np.flatnonzero(flaws == records.DOUBTFUL_QUOTE)[:1]:
            raise InputError(
                f"{self.place(lines[index])}: a quote takes the lines below into one cell, but they look like rows; "
                "delete it if it is stray, or else save the table as Parquet or a workbook"
            )

    def _check(self, found: records.Records, first_line: int) -> None:
        lines, width = found.lines.astype(np.int64) + first_line, len(self._layout.header.cells)
        self._check_quotes(found.flaws, lines)
        ragged = found.kept_fields != width
        if self._last_can_be_empty:
            ragged |= found.fields > max(width, self._usual_fields)
        for index in np.flatnonzero(ragged)[:1]:
            count = found.fields[index]
            remedy = f"put quotes round any cell that holds {self.delimiter!r}"
            if count < width:
                remedy = "mend the row, or check that the file is whole"
            raise InputError(
                f"{self.place(lines[index])}: the header has {width} cells but this row has {count}; {remedy}"
            )

    def _record_texts(self, data: bytes, found: records.Records, first_line: int) -> pa.Array:
        """Each record as typed, without its line end."""
        edges = np.column_stack([found.starts, found.ends]).ravel()
        with_gaps = pa.Array.from_buffers(pa.string(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(data)])
        texts = with_gaps.take(np.arange(0, len(edges), 2))
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            line = first_line + int(found.lines[np.searchsorted(found.ends, error.start)])
            raise self._undecodable(self.place(line)) from error
        if not found.flaws.any():
            return texts
        # Arrow would take a quote after a space for part of the cell, and any reader a stray one for an opening.
        pairs = zip(texts.to_pylist(), found.flaws, strict=True)
        mark = self.delimiter
        return pa.array([records.join(records.split(text, mark, flaw), mark) if flaw else text for text, flaw in pairs])

    def columns_of(self, original: pa.Array, positions: Sequence[int]) -> list[pa.Array]:
        if not positions or not len(original):
            return [pa.array([], pa.string()) for _ in positions]
        # Below a line that is skipped, Arrow cannot take a cell's first character for a byte-order mark.
        data = join_lines([pa.concat_arrays([pa.array([""]), original])], self.delimiter, "\n")
        wanted = [str(position) for position in positions]
        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(
                column_names=[str(position) for position in range(len(self.schema))],
                skip_rows=1,
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        return [whole(column) for column in table.columns]

    def _undecodable(self, where: str) -> InputError:
        return InputError(f"{where}: this is not {self.encoding} text; name the encoding, as in `encoding` cp1252")

    def _overlong(self, line: int) -> InputError:
        limit = f"{MAX_RECORD_BYTES >> 20} MiB"
        return InputError(
            f"{self.place(line)}: this row runs on for over {limit}; look for a quote that is never closed"
        )
