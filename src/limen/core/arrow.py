"""Arrow columns as the numbers and categories that models read, and as bytes of text."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limen.core.features import UNSEEN, Feature, Features
from limen.core.records import Array, Doubles
from limen.core.text import (
    NO_CODES,
    Missing,
    code_number,
    count_texts,
    fold,
    ignores_case,
    learn_levels,
    level_numbers,
    spellings_differ,
)
from limen.errors import InputError

Column: TypeAlias = pa.Array | pa.ChunkedArray

TICKS_A_DAY = {"s": 86_400, "ms": 86_400_000, "us": 86_400_000_000, "ns": 86_400_000_000_000}


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_date(kind: pa.DataType) -> bool:
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def is_number(kind: pa.DataType) -> bool:
    """Booleans count as 0 and 1, and durations as days."""
    tests = ("integer", "floating", "decimal", "boolean", "duration", "null")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def whole(column: Column) -> pa.Array:
    """The column in one piece."""
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_doubles(column: Column) -> Doubles:
    """Numbers as they are, dates as days since 1970-01-01 in UTC, and NaN where null."""
    column = whole(column)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        times = column.to_numpy(zero_copy_only=False)
        days, ticks = np.divmod(times.view(np.int64), TICKS_A_DAY[column.type.unit])
        return np.where(np.isnat(times), np.nan, days + ticks / TICKS_A_DAY[column.type.unit])
    # Through its digits a decimal rounds as the same number in a text file does.
    exact = column.cast(pa.string()) if pa.types.is_decimal(column.type) else column
    return exact.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def distinct_texts(column: Column) -> tuple[list[str], Array]:
    """The distinct values as trimmed text, and each row's position among them. The last is "", for missing."""
    column = whole(column)
    if not pa.types.is_dictionary(column.type):
        column = pc.dictionary_encode(column if is_text(column.type) else column.cast(pa.string()))
    texts = [(text or "").strip() for text in column.dictionary.cast(pa.string()).to_pylist()]
    if pa.types.is_floating(column.dictionary.type):
        texts = ["" if text == "nan" else text for text in texts]
    positions = column.indices.cast(pa.int32())
    return [*texts, ""], (positions.fill_null(len(texts)) if positions.null_count else positions).to_numpy()


def learn_feature(name: str, column: Column, outcomes: Array | None) -> Feature:
    """Describe a column by its type. Without `outcomes`, nothing shows that two spellings are one category."""
    if is_number(column.type):
        return Feature(name)
    if is_date(column.type):
        return Feature(name, "date")
    if not (is_text(column.type) or pa.types.is_dictionary(column.type)):
        raise InputError(f"column {name!r} holds {column.type}; give numbers, dates or categories, or leave it out")
    texts, positions = distinct_texts(column)
    counts = count_texts(texts, positions)
    levels = learn_levels(counts, apart=False)
    if counts.keys() - {"", *levels}:
        cells = np.array(texts, object)[positions]
        if outcomes is None or spellings_differ(cells, outcomes, np.zeros(len(cells), int)):
            levels = learn_levels(counts, apart=True)
    return Feature(name, "category", levels)


def level_positions(column: Column, levels: Sequence[str], missing: Missing) -> Doubles:
    """Each row's level: the one spelt the same, or else in another case, or else the same number, or else `UNSEEN`."""
    texts, positions = distinct_texts(column)
    known: dict[str, float] = {level: position for position, level in enumerate(levels)} | {"": np.nan}
    if others := set(texts) - known.keys():
        folded = {fold(level): position for position, level in enumerate(levels)} if ignores_case(levels) else {}
        numbers: dict[Any, int] = level_numbers(levels)
        known |= {text: folded.get(fold(text), numbers.get(code_number(text), UNSEEN)) for text in others}
    found = [np.nan if missing.texts and missing.holds(text) else known[text] for text in texts]
    return np.array(found, dtype=np.float64)[positions]


def encode_column(column: Column, feature: Feature, missing: Missing) -> Doubles:
    if feature.kind == "category":
        return level_positions(column, feature.levels, missing)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if missing.texts and is_text(column.type) and feature.kind == "number":  # a word among numbers makes them all text
        texts, positions = distinct_texts(column)
        numbers = [np.nan if not text or missing.holds(text) else code_number(text) for text in texts]
        if None not in numbers and all(map(str.isascii, texts)):  # folding would read a power as a digit
            return np.array(numbers)[positions]
    if is_text(column.type) and feature.kind == "date":
        with suppress(pa.ArrowInvalid):  # unless they are in ISO's form
            column = column.cast(pa.large_string()).cast(pa.timestamp("us"))
    if column.null_count == len(column):
        return np.full(len(column), np.nan)
    if not (is_date if feature.kind == "date" else is_number)(column.type):
        raise InputError(f"column {feature.name!r} holds {column.type}, but the model learned it as a {feature.kind}")
    return missing.blank(as_doubles(column), feature.kind)


def encode(columns: Sequence[Column], features: Features, missing: Missing = NO_CODES) -> Doubles:
    """The matrix of rows, given one column for each feature."""
    rows = np.empty((len(columns[0]), len(features)), order="F")
    for position, (column, feature) in enumerate(zip(columns, features, strict=True)):
        rows[:, position] = encode_column(column, feature, missing)
    return rows


def count_unseen(rows: Array, features: Features) -> dict[str, int]:
    """For each column that has any, the number of rows whose category the model never met."""
    categories = ((position, feature) for position, feature in enumerate(features) if feature.kind == "category")
    counts = {feature.name: int(np.count_nonzero(rows[:, position] == UNSEEN)) for position, feature in categories}
    return {name: count for name, count in counts.items() if count}


def text_bytes(texts: pa.Array) -> pa.Buffer:
    """All the texts of a string array, end to end."""
    _, offsets, data = texts.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return data[int(first) : int(last)] if last > first else pa.py_buffer(b"")


def holds_any(texts: pa.Array, marks: str) -> bool:
    """Whether any of these ASCII characters occurs anywhere in the array."""
    data = np.frombuffer(text_bytes(texts), np.uint8)
    return any((data == ord(mark)).any() for mark in marks)


def join_lines(columns: Sequence[pa.Array], delimiter: str, line_end: str) -> pa.Buffer:
    """One line of text per row, in which a null is an empty cell."""
    ended = pc.binary_join_element_wise(columns[-1], line_end, "", null_handling="replace")
    if len(columns) > 1:
        ended = pc.binary_join_element_wise(*columns[:-1], ended, delimiter, null_handling="replace")
    return text_bytes(ended)
