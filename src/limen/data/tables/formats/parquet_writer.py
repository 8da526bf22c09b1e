"""Results as Parquet."""

import json
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from limen.data.tables.blocks import TableBlock, TableBlocks
from limen.data.tables.formats.results import Results, Writer, as_text, number_columns, own_columns, result_column
from limen.data.tables.table import Table
from limen.errors import InputError

_FLOATS = (pa.float32(), pa.float64())


def _encode(
    schema: pa.Schema, numbers: Mapping[str, int], names: Mapping[str, str], block: TableBlock, results: Results
) -> pa.RecordBatch:
    """`numbers` are the columns of text that are written as the model read them, each with its feature."""
    copied = [name for name in schema.names if name not in numbers]
    columns = dict(zip(copied, own_columns(block, copied), strict=True))
    columns |= {name: result_column(block.rows[:, feature]) for name, feature in numbers.items()}
    batch = pa.record_batch([_as_type(columns[field.name], field.type) for field in schema], schema=schema)
    for name, written in names.items():
        batch = batch.append_column(written, result_column(results[name]))
    return batch


@contextmanager
def open_writer(path: Path, source: TableBlocks, names: Mapping[str, str]) -> Iterator[Writer]:
    table = source.table
    numbers = number_columns(source)
    fields = [pa.field(name, pa.float64() if name in numbers else _common_type(table, name)) for name in table.names]
    schema = pa.schema(fields, common_metadata(table))
    file: pq.ParquetWriter | None = None
    writing: Future[None] | None = None

    def write(batch: pa.RecordBatch) -> None:
        """One batch behind the caller, who may have a large row group to read meanwhile."""
        nonlocal file, writing
        if writing is not None:
            writing.result()
        file = file or files.enter_context(_open(path, batch))  # only now are the types of the results known
        writing = thread.submit(file.write_batch, batch)

    with ExitStack() as files, ThreadPoolExecutor(1) as thread:
        yield partial(_encode, schema, numbers, names), write
        if writing is not None:
            writing.result()


def _open(path: Path, first: pa.RecordBatch) -> pq.ParquetWriter:
    """Arrow would try a dictionary and compression on every column. Measurements gain little by either, and would
    take five times as long to write, so they are stored plain. No choice here can change a value.
    """
    if any(pa.types.is_nested(field.type) for field in first.schema):  # their settings go by other names
        return pq.ParquetWriter(path, first.schema)
    head = dict(zip(first.schema.names, first[:4096].columns, strict=True))
    numeric = [name for name, column in head.items() if pa.types.is_integer(column.type) or column.type in _FLOATS]
    varied = {name for name in numeric if 4 * len(head[name].unique()) > len(head[name])}
    packed = [name for name, column in head.items() if name not in varied or column.type not in _FLOATS]
    return pq.ParquetWriter(
        path,
        first.schema,
        use_dictionary=[name for name in head if name not in varied],
        compression=dict.fromkeys(packed, "snappy"),
        write_statistics=packed,
        write_batch_size=1 << 14,
    )


def common_metadata(table: Table) -> dict[bytes, bytes]:
    """What is true of all the files together."""
    each = [dict(part.schema.metadata or {}) for part in table.parts]
    merged = _agreed(each)
    merged.pop(b"org.apache.spark.sql.parquet.row.metadata", None)  # Spark would see only the columns listed there
    if len(each) > 1:
        merged.pop(b"pandas", None)  # its index and types are those of one file
        if any(b"geo" in metadata for metadata in each):
            merged[b"geo"] = _merge_geo(table, [json.loads(metadata.get(b"geo", "{}")) for metadata in each])
    return merged


def _agreed(each: Sequence[dict[Any, Any]]) -> dict[Any, Any]:
    return {key: value for key, value in each[0].items() if all(key in one and one[key] == value for one in each)}


def _merge_geo(table: Table, each: Sequence[dict[str, Any]]) -> bytes:
    """GeoParquet's description of the geometry. A bounding box is optional, and stays only if all files have it."""
    from pyproj import CRS

    def meaning(column: dict[str, Any]) -> tuple[Any, ...]:
        crs = column.get("crs", "OGC:CRS84")
        crs = crs and CRS(crs)
        if crs and crs.equals("OGC:CRS84", ignore_axis_order=True):  # GeoParquet always puts the longitude first
            crs = CRS("OGC:CRS84")
        return column["encoding"], column.get("edges", "planar"), column.get("epoch"), crs

    meanings = [{name: meaning(column) for name, column in geo.get("columns", {}).items()} for geo in each]
    for file in (file for file, own in zip(table.files, meanings, strict=True) if own != meanings[0]):
        raise InputError(
            f"{table.files[0]} and {file} differ in the CRS or encoding of their geometry; convert one to match"
        )
    merged = {}
    for name, first in each[0]["columns"].items():
        columns = [geo["columns"][name] for geo in each]
        types = [column.get("geometry_types") for column in columns]  # none stands for any
        merged[name] = _agreed(columns) | {key: first[key] for key in {"crs"} & first.keys()}
        merged[name]["geometry_types"] = sorted(set().union(*types)) if all(types) else []
    return json.dumps(each[0] | {"columns": merged}).encode()


def _common_type(table: Table, name: str) -> pa.DataType:
    """The type that holds the column of every file."""
    schemas = [pa.schema([(name, part.schema[part.position(name)].type)]) for part in table.parts]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        return pa.string()


def _as_type(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if column.type == kind:
        return column
    try:
        return as_text(column) if kind == pa.string() else column.cast(kind)
    except pa.ArrowInvalid as error:
        raise InputError(f"the files give a column types that no one type holds ({error}); write .csv") from error
