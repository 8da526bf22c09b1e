"""Some rows of one file, and their columns read as text, numbers, dates or features."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limen.core.arrow import as_doubles, distinct_texts, is_date, is_number, is_text, level_positions
from limen.core.features import Feature, Features
from limen.core.records import Array, Doubles
from limen.core.text import NO_CODES, Missing
from limen.data.tables.formats.base import TableFile
from limen.data.tables.parse import notation
from limen.data.tables.parse.numbers import UNREADABLE
from limen.errors import InputError, quoted


@dataclass(frozen=True)
class Cells:
    """Columns under the names by which they were asked for, with each row's line in the file."""

    file: TableFile
    columns: Mapping[str, pa.Array]
    lines: Array
    original: Any = None

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, positions: Array) -> "Cells":
        columns = {name: plain(column).take(positions) for name, column in self.columns.items()}
        original = None if self.original is None else self.original.take(positions)
        return Cells(self.file, columns, self.lines[positions], original)

    def place(self, row: int) -> str:
        return self.file.place(self.lines[row])

    def fault(self, name: str, row: int, what: str) -> InputError:
        value = self.columns[name][int(row)].as_py()
        shown = "an empty cell" if value is None else quoted(str(value))
        return InputError(f"{self.place(row)}, column {name!r}: {shown} {what}")

    def texts(self, name: str) -> tuple[list[str], Array]:
        """Distinct trimmed texts, "" where missing, and each row's position among them."""
        return distinct_texts(self._column(name))

    def numbers(self, name: str) -> Doubles:
        return self.values(Feature(name))

    def values(self, feature: Feature) -> Doubles:
        """One column of the matrix. Every cell must be readable."""
        if feature.kind == "category":
            return level_positions(self._column(feature.name), feature.levels, NO_CODES)
        values = self.attempt(feature.name, feature.kind)
        unreadable = np.isinf(values)
        if unreadable.any():
            row = int(unreadable.argmax())
            text = str(self.columns[feature.name][row].as_py()).strip()
            style = notation.NUMBERS if feature.kind == "number" else notation.DATES
            raise self.fault(feature.name, row, notation.complaint(text, style))
        return values

    def attempt(self, name: str, kind: str) -> Doubles:
        """A column as numbers or dates, with an infinity for each cell that is none."""
        column = plain(self._column(name, by_value=kind == "date"))  # a number is known only once it is read
        if kind == "date" and is_number(column.type):
            column = column.cast(pa.string())
        if is_text(column.type):
            read = notation.read_numbers if kind == "number" else notation.read_dates
            values = read(self.file, self.file.position(name), column)
        elif (is_number if kind == "number" else is_date)(column.type):
            values = as_doubles(column)
        else:
            return np.where(as_doubles(column.is_null()), np.nan, UNREADABLE)
        # An infinity here marks an unreadable cell, whatever the codes are.
        return np.where(np.isinf(values), values, self._missing.blank(values, kind)) if self._missing.texts else values

    def matrix(self, features: Features) -> Doubles:
        rows = np.empty((len(self), len(features)), order="F")
        for position, feature in enumerate(features):
            rows[:, position] = self.values(feature)
        return rows

    @property
    def _missing(self) -> Missing:
        return notation.read_missing(tuple(self.file.options.missing))

    def _column(self, name: str, by_value: bool = True) -> pa.Array:
        """With the cells that the user calls missing made null: those spelt as a code, or `by_value` equal to one."""
        column, missing = self.columns[name], self._missing
        if not is_simple(column.type) and column.null_count < len(column):
            raise InputError(f"{self.file.path.name}: column {name!r} holds {column.type}, which limen cannot read")
        if not missing.texts:
            return column
        if not by_value:
            missing = missing._replace(numbers=tuple(filter(math.isinf, missing.numbers)))
        texts, positions = distinct_texts(column)
        present = np.array([not missing.holds(text) for text in texts])[positions]
        return column if present.all() else pc.if_else(present, plain(column), None)


def is_simple(kind: pa.DataType) -> bool:
    """Whether a type holds numbers, dates or text, and not lists, geometries and the like."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return is_text(kind) or is_number(kind) or is_date(kind) or pa.types.is_time(kind)


def plain(column: pa.Array) -> pa.Array:
    """Without dictionary encoding, and with one type for all text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    other_text = pa.types.is_large_string(column.type) or pa.types.is_time(column.type)
    return column.cast(pa.string()) if other_text else column
