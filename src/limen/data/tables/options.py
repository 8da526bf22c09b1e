"""What a user can say about a table, and which format a file name stands for."""

import codecs
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from limen.data.memory import InMemory, Input
from limen.errors import InputError

Format: TypeAlias = Literal["text", "parquet", "workbook"]

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), "text"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
}
DECIMALS = ("point", "comma")
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class TableOptions:
    """Each option settles something that limen otherwise works out or refuses to guess; see docs/tables.md."""

    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value, choices in (("decimal", self.decimal, DECIMALS), ("date_order", self.date_order, DATE_ORDERS)):
            if value not in (None, *choices):
                raise InputError(f"`{name}` is {value!r}; choose {' or '.join(choices)}")
        mark = self.delimiter_mark
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            raise InputError(f"`delimiter` is {self.delimiter!r}; give one punctuation mark, or the word tab")
        if self.header_line is not None and self.header_line < 0:
            raise InputError(f"`header_line` is {self.header_line}; give a line number, or 0 for no header")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise InputError(f"`encoding` is {self.encoding!r}; give a name such as utf-8 or cp1251") from None

    @property
    def delimiter_mark(self) -> str | None:
        return "\t" if self.delimiter in ("tab", "\\t") else self.delimiter


DEFAULTS = TableOptions()


def compression_of(path: Path) -> str | None:
    """Arrow's name for the compression."""
    return _COMPRESSIONS.get(path.suffix.lower())


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `Data.CSV.gz`."""
    return (path.with_suffix("") if compression_of(path) else path).suffix.lower()


def format_of(path: Path) -> Format | None:
    found = FORMATS.get(suffix_of(path))
    return None if compression_of(path) and found != "text" else found


def format_in(file: Path) -> Format | None:
    """The format of an input. Hive and Trino give their Parquet files no suffix, so those go by their first bytes."""
    if format_of(file) or not (os.access(file, os.R_OK) and file.is_file()):
        return format_of(file)
    with file.open("rb") as stream:
        return "parquet" if stream.read(4) == b"PAR1" else None


def is_table(path: Input) -> bool:
    """A folder is a table in parts."""
    if isinstance(path, InMemory):
        return path.is_frame
    return format_in(Path(path)) is not None or Path(path).is_dir()


def check_output(path: str | Path) -> None:
    """Refuse a name whose format limen does not write."""
    path = Path(path)
    if format_of(path) is None or (format_of(path) == "workbook" and suffix_of(path) != ".xlsx"):
        raise InputError(f"cannot write a table as {path.name}; end the name in .csv, .tsv, .csv.gz, .parquet or .xlsx")
