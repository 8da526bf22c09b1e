"""What the writers of all formats share: the result columns, and the user's own columns in the table's order."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from limen.core.records import Array, Label
from limen.core.text import BOOLEANS, fold
from limen.data.tables.blocks import TableBlock, TableBlocks
from limen.data.tables.cells import is_simple
from limen.data.tables.options import format_of


class Categorical(NamedTuple):
    """A column of class labels."""

    positions: Array
    classes: Sequence[Label]


Results: TypeAlias = Mapping[str, Array | Categorical]
Writer: TypeAlias = tuple[Callable[[TableBlock, Results], Any], Callable[[Any], object]]


def result_column(values: Array | Categorical) -> pa.Array:
    if isinstance(values, Categorical):
        return result_column(np.asarray(values.classes)).take(values.positions)
    if values.dtype.kind in "UO":
        return pa.array([None if value is None else str(value) for value in values.tolist()], pa.string())
    return pa.array(values, from_pandas=True)  # which makes NaN null


def own_columns(block: TableBlock, names: Sequence[str]) -> list[pa.Array]:
    file = block.cells.file
    return file.columns_of(block.cells.original, [file.position(name) for name in names])


def as_text(column: pa.Array) -> pa.Array:
    """Lists and records become JSON, and bytes hexadecimal."""
    if is_simple(column.type) and not pa.types.is_duration(column.type):
        return column.cast(pa.string())
    return pa.array([None if value is None else _describe(value) for value in column.to_pylist()], pa.string())


def _describe(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=_describe)
    return value.hex() if isinstance(value, bytes) else str(value)


def number_columns(source: TableBlocks) -> dict[str, int]:
    """The columns of a text file that the model reads as numbers, each with the position of its feature.

    In a typed format these are written as numbers. Any other column stays text, so 007 and true stay as they are.
    """
    table = source.table
    if table.frame is not None or not all(format_of(path) == "text" for path in table.files):
        return {}
    first = table.parts[0]
    return {
        table.column(feature.name): position
        for position, feature in enumerate(source.features)
        if feature.kind == "number"
        and BOOLEANS.keys().isdisjoint(map(fold, set(first.head(first.position(feature.name)))))
    }
