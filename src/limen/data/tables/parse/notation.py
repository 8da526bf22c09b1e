"""Read a column of text as numbers or dates, once its decimal mark or order of day and month is settled.

A cell such as 1,234 or 01/02/2024 has two readings. The first cell of its column that has only one settles the
matter, wherever in the file it stands, and every other cell must then agree.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from limen.core.arrow import distinct_texts, holds_any
from limen.core.records import Doubles
from limen.core.text import BOOLEANS, Missing, fold
from limen.data.tables.formats.base import TableFile
from limen.data.tables.options import DATE_ORDERS, DECIMALS
from limen.data.tables.parse.dates import cast_dates, read_date, read_known_date
from limen.data.tables.parse.numbers import UNREADABLE, cast_numbers, is_infinity, read_number


class Notation(NamedTuple):
    kind: str
    option: str
    choices: tuple[str, str]
    read: Callable[[str, str], float]

    def readings(self, text: str) -> tuple[float, float]:
        return self.read(text, self.choices[0]), self.read(text, self.choices[1])

    def clue(self, texts: Iterable[str]) -> str | None:
        """The choice made by the first text that reads under only one."""
        for first, second in map(self.readings, texts):
            if math.isfinite(first) != math.isfinite(second):
                return self.choices[math.isfinite(second)]
        return None


NUMBERS = Notation("number", "`decimal`", DECIMALS, read_number)
DATES = Notation("date", "`date_order`", DATE_ORDERS, read_known_date)


@cache
def read_missing(codes: tuple[str, ...]) -> Missing:
    """What the spellings given to `missing` stand for. A number is read with a decimal point if it can be."""
    texts = tuple(map(fold, codes))
    readings = (next(filter(math.isfinite, NUMBERS.readings(text)), None) for text in texts if text not in BOOLEANS)
    numbers = [number for number in readings if number is not None]
    numbers += [-math.inf if text[0] == "-" else math.inf for text in texts if is_infinity(text)]
    days = [set(filter(math.isfinite, (read_date(text, order) for order in DATE_ORDERS))) for text in texts]
    return Missing(texts, tuple(numbers), tuple(day.pop() for day in days if len(day) == 1))


def read_numbers(file: TableFile, position: int, texts: pa.Array) -> Doubles:
    decimal = (file.options.decimal or _from_head(file, position, NUMBERS)) if holds_any(texts, ".,") else "point"
    if decimal is None and not holds_any(texts, ","):
        decimal = file.usual_decimal
    values = cast_numbers(texts, decimal) if decimal else None
    return _read_each(file, position, texts, NUMBERS, decimal) if values is None else values


def read_dates(file: TableFile, position: int, texts: pa.Array) -> Doubles:
    values = cast_dates(texts)
    if values is None:
        return _read_each(file, position, texts, DATES, file.options.date_order or _from_head(file, position, DATES))
    return values


def complaint(text: str, notation: Notation) -> str:
    """Why a cell was unreadable, and what to do."""
    if is_infinity(text):
        return f"is infinite; replace it, or read it as missing with `missing`={text}"
    readable = [choice for choice in notation.choices if math.isfinite(notation.read(text, choice))]
    if len(readable) == 2:
        return f"can be read in two ways; give {notation.option} {readable[0]} or {notation.option} {readable[1]}"
    if readable:
        other = notation.choices[readable[0] == notation.choices[0]]
        return (
            f"needs {notation.option} {readable[0]}, but the column is read with {other}; write all its cells one way"
        )
    return f"is not a {notation.kind}; mend it, or name it with `missing` if it stands for no value"


def _read_each(file: TableFile, position: int, column: pa.Array, notation: Notation, choice: str | None) -> Doubles:
    texts, positions = distinct_texts(column)
    if choice is None:
        first, second = np.array([notation.readings(text) for text in texts]).T
        agreed = (first == second) | np.isnan(first)
        choice = None if agreed.all() else _from_elsewhere(file, position, notation)
        if choice is None:
            return np.where(agreed, first, UNREADABLE)[positions]
    return np.array([notation.read(text, choice) for text in texts])[positions]


def _from_head(file: TableFile, position: int, notation: Notation) -> str | None:
    key = (notation.kind, position, "head")
    if key not in file.notations:
        file.notations[key] = notation.clue(dict.fromkeys(file.head(position)))
    return file.notations[key]


def _from_elsewhere(file: TableFile, position: int, notation: Notation) -> str | None:
    """What the heads of the other columns agree on, or else the first clue further down."""
    key = (notation.kind, position, "file")
    if key not in file.notations:
        others = {_from_head(file, other, notation) for other in range(len(file.schema))} - {None}
        file.notations[key] = others.pop() if len(others) == 1 else notation.clue(_all_texts(file, position))
    return file.notations[key]


def _all_texts(file: TableFile, position: int) -> Iterator[str]:
    for chunk in file.chunks():
        for batch in file.read(chunk, [position]):
            yield from distinct_texts(batch.columns[0])[0]


def decimal_in_use(file: TableFile) -> str | None:
    """The decimal mark for further numbers in the same file."""
    if file.options.decimal or file.usual_decimal:
        return file.options.decimal or file.usual_decimal
    return next(filter(None, (_from_head(file, position, NUMBERS) for position in range(len(file.schema)))), None)
