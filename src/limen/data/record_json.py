"""Records as JSON. Only the annotated types are ever built, so the text cannot make anything run."""

import math
from typing import Annotated, Any, Generic, TypeVar, get_args

import msgspec
import numpy as np

from limen.errors import InputError
from limen.maths.records import Array, require

Kind = TypeVar("Kind")
Number = TypeVar("Number", int, float)

_MAX_SIDE_OF_EMPTY = 2**16  # an array without values could otherwise claim any width for free


class _StoredArray(msgspec.Struct, Generic[Number], forbid_unknown_fields=True):
    dtype: str
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(min_length=1, max_length=4)]
    values: list[Number]


def encode_record(record: msgspec.Struct) -> bytes:
    return msgspec.json.encode(record, enc_hook=_store)


def decode_record(text: bytes, kind: type[Kind]) -> Kind:
    """Build a record of that kind, or raise `InputError` saying what is wrong and where."""
    try:
        return msgspec.json.decode(text, type=kind, dec_hook=_restore)
    except (msgspec.MsgspecError, RecursionError, UnicodeError, LookupError, ArithmeticError) as error:
        raise InputError(str(error)) from error


def _store(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _StoredArray(value.dtype.name, list(value.shape), value.ravel().tolist())
    if isinstance(value, np.generic):
        return value.item()
    raise InputError(
        f"it contains a {type(value).__name__}, which is code, and a model file holds only numbers; "
        "use one of limen's own statistics or bases, or keep this model with pickle"
    )


def _restore(annotation: Any, value: Any) -> Array:
    require(len(get_args(annotation)) == 2, "a model file cannot hold such an object")
    dtype = np.dtype(get_args(get_args(annotation)[1])[0])  # of ndarray[shape, dtype[scalar]]
    stored: Any = msgspec.convert(value, _StoredArray[float] if dtype.kind == "f" else _StoredArray[int])
    require(stored.dtype == dtype.name, f"the array is of {stored.dtype[:20]!r} instead of {dtype.name}")
    require(
        math.prod(stored.shape) == len(stored.values)
        and max(stored.shape) <= max(len(stored.values), _MAX_SIDE_OF_EMPTY),
        f"an array of shape {stored.shape} has {len(stored.values)} values",
    )
    with np.errstate(over="ignore"):
        array = np.array(stored.values, dtype).reshape(stored.shape)
    require(np.isfinite(array).all(), f"the array holds a number too large for {dtype.name}")
    return array
