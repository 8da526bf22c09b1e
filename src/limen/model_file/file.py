"""The model file: versioned JSON that holds only numbers and names. docs/model-format.md describes it."""

import codecs
import math
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Generic, TypeVar, get_args, get_origin, get_type_hints

import msgspec
import numpy as np

from limen.core.records import Array, Record, require
from limen.data.staging import PathLike
from limen.errors import InputError
from limen.model_file.schema import SCHEMA, VERSION, SavedModel, migrate
from limen.version import __version__

Number = TypeVar("Number", int, float)

_MAX_SIDE_OF_EMPTY = 2**16  # an array without values could otherwise claim any width for free


class _StoredArray(msgspec.Struct, Generic[Number], forbid_unknown_fields=True):
    dtype: str
    shape: Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(min_length=1, max_length=4)]
    values: list[Number]


def _stored(value: Any) -> Any:
    """Plain values under the schema's keys."""
    if isinstance(value, Record):
        keys, is_sparse = _keys(type(value)), value.__struct_config__.omit_defaults
        usual = {field.name: field.default for field in msgspec.structs.fields(value) if is_sparse}
        kept = {key: name for key, name in keys.items() if name not in usual or getattr(value, name) != usual[name]}
        return {key: name if key == "type" else _stored(getattr(value, name)) for key, name in kept.items()}
    return [_stored(item) for item in value] if isinstance(value, tuple | list) else value


def _restored(value: Any, hint: Any) -> Any:
    """The same under the names of the records' fields. Whatever does not fit is left for validation to refuse."""
    options = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    if isinstance(value, list) and (inner := [get_args(each)[0] for each in options if get_origin(each) is tuple]):
        return [_restored(item, inner[0]) for item in value]
    for kind in (kind for kind in options if isinstance(value, dict) and kind in SCHEMA):
        if (keys := _keys(kind)).get("type") == value.get("type"):
            for key in value.keys() - keys.keys():
                raise InputError(f"it holds the unknown key {key[:40]!r}")
            fields = {
                keys[key]: _restored(item, _hints(kind)[keys[key]]) for key, item in value.items() if key != "type"
            }
            return fields | ({"type": kind.__struct_config__.tag} if "type" in keys else {})
    return value


@cache
def _keys(kind: type) -> dict[str, str]:
    return {word.partition("=")[0]: word.rpartition("=")[2] for word in SCHEMA[kind].split()}


_hints = cache(get_type_hints)


def _decode(text: bytes) -> SavedModel:
    stored = msgspec.json.decode(text, type=dict[str, Any])
    migrate(stored, stored["version"])
    contents = {key: value for key, value in stored.items() if key not in ("format", "version", "written_by")}
    return msgspec.convert(_restored(contents, SavedModel), SavedModel, dec_hook=_restore)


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


MAX_BYTES = 128 * 2**20
_DAMAGE = (msgspec.MsgspecError, RecursionError, ValueError, LookupError, ArithmeticError, TypeError, AttributeError)


class _Heading(msgspec.Struct):
    """What every version of the format has."""

    format: str = ""
    version: int = 0


def write_model(saved: SavedModel, path: Path) -> None:
    """Write the file, having proved that it can be read back."""
    try:
        heading = {"format": "limen", "version": VERSION, "written_by": f"limen {__version__}"}
        text = msgspec.json.encode(heading | _stored(saved), enc_hook=_store)
        require(len(text) < MAX_BYTES, f"it would pass the limit of {MAX_BYTES >> 20} MB; use fewer columns")
        _decode(text)
    except _DAMAGE as error:
        raise InputError(f"the model cannot be saved as {path}: {error}") from error
    path.write_bytes(text + b"\n")


def read_model(path: PathLike) -> SavedModel:
    """Read and validate the file."""
    text = _read_text(Path(path))
    remedy = "restore it from a copy, or learn it again"
    try:
        heading = msgspec.json.decode(text, type=_Heading)
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged or no limen model ({error}); {remedy}") from error
    require(heading.format == "limen" and heading.version > 0, f"{path} is JSON but no limen model")
    require(
        heading.version <= VERSION,
        f"{path} has format version {heading.version}, and limen {__version__} reads up to {VERSION}; upgrade limen",
    )
    try:
        return _decode(text)
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged ({str(error)[:300]}); {remedy}") from error


def _read_text(path: Path) -> bytes:
    require(path.is_file(), f"there is no model file {path}; find and fit write one with `model`")
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(codecs.BOM_UTF8)
        require(
            start.lstrip().startswith(b"{"),
            f"{path} is no limen model; name the file written by `model`, before the data",
        )
        require(path.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES >> 20} MB for a model")
        return start + file.read()
