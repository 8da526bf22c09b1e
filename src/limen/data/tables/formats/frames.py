"""A pandas, GeoPandas, polars or Arrow frame as a part of a table. Its numbers are not copied."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from limen.core.arrow import is_text, whole
from limen.data.memory import InMemory, libraries_of
from limen.data.tables.formats.base import Batch, Chunk, TableFile
from limen.data.tables.formats.header import HEAD_ROWS
from limen.data.tables.formats.parquet import BATCH_BYTES
from limen.data.tables.options import TableOptions
from limen.errors import InputError


class Frame(TableFile):
    """Geometries become WKB, described as in GeoParquet. A pandas index that says something becomes columns."""

    def __init__(self, given: InMemory, options: TableOptions) -> None:
        self.frame = _as_frame(given)
        self._rows = _from_pandas(self.frame) if hasattr(self.frame, "iloc") else _from_others(self.frame)
        super().__init__(given, options, self._rows.schema)
        self.index_names = self.names.all[: self._rows.num_columns - self.frame.shape[1]]
        kinds = self.frame.dtypes if hasattr(self.frame, "iloc") else self.schema.types
        self.categories = tuple(
            name
            for name, kind in zip(self.names.all[len(self.index_names) :], kinds, strict=True)
            if str(kind).startswith(("category", "dictionary"))
        )

    @property
    def size(self) -> int:
        return len(self._rows)

    def place(self, line: int) -> str:
        """A row goes by what selects it: its label in pandas, and otherwise its position from 0."""
        return f"{self.path.name}, row {self.frame.index[line] if hasattr(self.frame, 'iloc') else line}"

    def head(self, position: int) -> Sequence[str]:
        column = self._rows.column(position)[:HEAD_ROWS]
        return [cell or "" for cell in column.to_pylist()] if is_text(column.type) else []

    def chunks(self, single_batches: bool = False) -> Iterator[Chunk]:
        step = max(BATCH_BYTES // max(self._rows.nbytes // max(self.size, 1), 8 * len(self.schema), 64), 1)
        for start in range(0, self.size, step):
            rows = min(step, self.size - start)
            yield Chunk(rows, rows / self.size, start)

    def read(self, chunk: Chunk, positions: Sequence[int]) -> Iterator[Batch]:
        rows = self._rows.slice(chunk.address, chunk.rows)
        batch = pa.record_batch(list(map(whole, rows.columns)), schema=self.schema)
        yield Batch(self.columns_of(batch, positions), chunk.address + np.arange(chunk.rows), batch)


def _as_frame(given: InMemory) -> Any:
    """Later changes to the columns of the user's frame leave this one as it is."""
    value = given.value
    if hasattr(value, "wkb"):  # one shapely geometry
        return pa.table({"geometry": [value.wkb]}, metadata=_geo({"geometry": None}, "geometry"))
    if "polars" in libraries_of(value):
        return (value if hasattr(value, "lazy") else value.to_frame()).lazy().collect()
    if hasattr(value, "iloc"):
        return (value.to_frame() if value.ndim == 1 else value).copy(deep=False)
    if isinstance(value, pa.Table | pa.RecordBatch):
        return pa.table(value)
    raise InputError(f"{given} is a {type(value).__name__}, which has no columns; put it in a frame")


def _from_others(frame: Any) -> pa.Table:
    if not isinstance(frame, pa.Table):  # Arrow has no whole numbers of 128 bits
        import polars

        frame = frame.cast({name: polars.String for name, kind in frame.schema.items() if str(kind).endswith("Int128")})
    rows = frame if isinstance(frame, pa.Table) else frame.to_arrow()
    return pa.table(list(map(_plain, rows.columns)), rows.column_names, metadata=rows.schema.metadata)


def _from_pandas(frame: Any) -> pa.Table:
    levels = (frame.index.get_level_values(level) for level in range(frame.index.nlevels))
    index = [
        (f"index_{number}".removesuffix("_0") if level.name is None else level.name, level.to_series())
        for number, level in enumerate(levels)
        if level.name not in frame.columns and (level.name is not None or level.dtype.kind not in "iu")
    ]
    columns = [(str(name), values) for name, values in (*index, *frame.items())]
    systems = {name: values.array.crs for name, values in columns if values.dtype.name == "geometry"}
    active = getattr(frame, "active_geometry_name", None)
    metadata = _geo(systems, next(iter(systems)) if active is None else str(active)) if systems else None
    return pa.table([_plain(_column(values)) for _, values in columns], [name for name, _ in columns], None, metadata)


def _column(values: Any) -> pa.Array:
    if values.dtype.name == "geometry":
        import shapely

        return pa.array(shapely.to_wkb(np.asarray(values)), pa.binary())
    try:
        column = pa.array(values.sparse.to_dense() if hasattr(values, "sparse") else values, from_pandas=True)
        if not isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType):
            return column
    except (pa.ArrowException, OverflowError):
        pass  # numbers among text, and whatever else Arrow has no type for, are read as they print
    return pa.array([str(value) for value in values], pa.string(), mask=values.isna().to_numpy())


def _plain(column: Any) -> Any:
    """With the one type for text that the readers of files give."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.cast(pa.string()) if is_text(column.type) else column


def _geo(systems: dict[str, Any], primary: str) -> dict[str, str]:
    columns = {
        name: {"encoding": "WKB", "geometry_types": [], "crs": crs and crs.to_json_dict()}
        for name, crs in systems.items()
    }
    return {"geo": json.dumps({"version": "1.0.0", "primary_column": primary, "columns": columns})}
