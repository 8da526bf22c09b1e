"""Arrow arrays made straight from buffers, because `pyarrow.array` and `pyarrow.scalar` import pandas if they can."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limen.maths.records import Array


def from_numpy(values: Array, present: Array | None = None) -> pa.Array:
    """Numbers or booleans, null where `present` is false."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    buffers = [_validity(present), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    present = np.array([text is not None for text in texts], dtype=bool)
    buffers = [_validity(present), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def text_scalar(text: str | None) -> pa.Scalar:
    return from_texts([text])[0]


def take(values: Any, positions: Array) -> Any:
    """Those rows of an array or table."""
    return values.take(from_numpy(positions))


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
    ended = pc.binary_join_element_wise(columns[-1], text_scalar(line_end), text_scalar(""), null_handling="replace")
    if len(columns) > 1:
        ended = pc.binary_join_element_wise(*columns[:-1], ended, text_scalar(delimiter), null_handling="replace")
    return text_bytes(ended)


def _validity(present: Array | None) -> pa.Buffer | None:
    return None if present is None or present.all() else pa.py_buffer(np.packbits(present, bitorder="little"))
