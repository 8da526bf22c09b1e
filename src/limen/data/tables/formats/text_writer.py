"""Results as delimited text. Rows that came from such text are copied as typed, which is also the fastest way."""

import bz2
import gzip
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from limen.core.arrow import holds_any, join_lines
from limen.data.tables.blocks import TableBlock, TableBlocks
from limen.data.tables.formats import records
from limen.data.tables.formats.results import Results, Writer, as_text, own_columns, result_column
from limen.data.tables.formats.text import DelimitedFile
from limen.data.tables.options import compression_of, suffix_of
from limen.data.tables.parse.notation import decimal_in_use
from limen.errors import InputError

_COMPRESSORS: dict[str, Callable[..., bytes]] = {
    "gzip": partial(gzip.compress, compresslevel=3, mtime=0),
    "bz2": bz2.compress,
    "zstd": partial(pa.compress, codec="zstd", asbytes=True),
}


@dataclass(frozen=True)
class _Lines:
    """Turns a block into the bytes of the file. Compressed streams may simply follow one another."""

    names: tuple[str, ...]
    results: tuple[str, ...]
    compression: str | None
    delimiter: str
    to_label: bool
    line_end: str = "\n"
    encoding: str = "utf-8"
    decimal_comma: bool = False

    def __call__(self, block: TableBlock, results: Results) -> bytes | pa.Buffer:
        file = block.cells.file
        if isinstance(file, DelimitedFile) and file.delimiter == self.delimiter and file.names.all == self.names:
            columns = [block.cells.original]
        else:
            columns = [self._cells(column) for column in own_columns(block, self.names)]
        columns += [self._cells(result_column(results[name])) for name in self.results]
        if self.to_label:
            rows = pc.binary_join_element_wise(*columns, self.delimiter, null_handling="replace")
            columns = [pa.array([self.record(records.split(row, self.delimiter)) for row in rows.to_pylist()])]
        return self.to_bytes(join_lines(columns, self.delimiter, self.line_end))

    def record(self, cells: list[str]) -> str:
        return records.join(list(map(records.escape, cells)) if self.to_label else cells, self.delimiter)

    def to_bytes(self, utf8: bytes | pa.Buffer) -> bytes | pa.Buffer:
        data = utf8
        if self.encoding != "utf-8":
            try:
                data = str(utf8, "utf-8").encode(self.encoding)
            except UnicodeEncodeError as error:
                letters = error.object[error.start : error.end]
                raise InputError(
                    f"{letters!r} cannot be written in the table's encoding, {self.encoding}; save the table as UTF-8"
                ) from None
        return _COMPRESSORS[self.compression](data) if self.compression else data

    def _cells(self, column: pa.Array) -> pa.Array:
        texts = as_text(column)
        if self.decimal_comma and pa.types.is_floating(column.type):
            texts = pc.replace_substring(texts, ".", ",")
        if not holds_any(texts, '"\r\n' + self.delimiter):
            return texts
        special = pc.match_substring_regex(texts, rf'["\r\n\x{ord(self.delimiter):02x}]')
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
        return pc.if_else(special, quoted, texts)


@contextmanager
def open_writer(path: Path, source: TableBlocks, names: Mapping[str, str], to_label: bool) -> Iterator[Writer]:
    table, first = source.table, source.table.parts[0]
    delimiter = "\t" if suffix_of(path) == ".tsv" else ","
    lines = _Lines(table.names, tuple(names), compression_of(path), delimiter, to_label)
    mark = ""
    if isinstance(first, DelimitedFile):
        lines = _in_the_manner_of(first, lines, path)
        if any(getattr(part, "encoding", "utf-8") != first.encoding for part in table.parts):
            lines = replace(lines, encoding="utf-8")
        if lines.encoding in ("utf-16", "utf-32"):  # under these names every block would start with a byte-order mark
            lines, mark = replace(lines, encoding=lines.encoding + "-le"), "\ufeff"
        elif first.has_mark:
            mark = "\ufeff"
    header = lines.record([*first.schema.names, *names.values()])
    with path.open("wb") as file:
        file.write(lines.to_bytes((mark + header + lines.line_end).encode()))
        yield lines, file.write


def _in_the_manner_of(file: DelimitedFile, lines: _Lines, path: Path) -> _Lines:
    """The user's program wrote the table so, and will read the result so. Only .csv against .tsv says otherwise."""
    converted = suffix_of(path) != ".txt" and (suffix_of(file.path) == ".tsv") != (suffix_of(path) == ".tsv")
    return replace(
        lines,
        delimiter=lines.delimiter if converted else file.delimiter,
        line_end=file.line_end,
        encoding=file.encoding,
        decimal_comma=decimal_in_use(file) == "comma",
    )
