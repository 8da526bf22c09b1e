"""Parquet files, alone or as parts of a partitioned folder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from limen.core.arrow import is_text
from limen.data.tables.formats.base import Batch, Chunk, Partition, TableFile, beyond
from limen.data.tables.formats.header import HEAD_ROWS, MAX_COLUMNS
from limen.data.tables.options import TableOptions
from limen.errors import InputError

BATCH_BYTES = 16 << 20


class _Run(NamedTuple):
    """Row groups, or else one batch that was cut from a row group too large to hold."""

    groups: list[int]
    first_row: int
    whole: bool
    batch: pa.RecordBatch | None = None


class ParquetFile(TableFile):
    def __init__(self, path: Path, options: TableOptions, partition: Partition) -> None:
        self.path = path
        with self._open(None, "us") as file:
            self._metadata = file.metadata
        self._int96_unit, is_rounded = self._choose_int96_unit()
        with self._open(self._metadata, self._int96_unit) as file:
            schema = file.schema_arrow
        if len(schema) > MAX_COLUMNS:
            raise InputError(f"{path.name} has over {MAX_COLUMNS:,} columns; keep fewer")
        schema = pa.schema([field.with_type(_plain_type(field.type)) for field in schema], schema.metadata)
        self._stored = len(schema)
        self._partition = beyond(schema.names, partition)
        for name in self._partition:
            schema = schema.append(pa.field(name, pa.string()))
        super().__init__(path, options, schema)
        if is_rounded:
            self.notes.append(
                f"{path.name} has dates too far off to hold in nanoseconds; they are cut to microseconds."
            )
        groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        self._group_rows = [group.num_rows for group in groups]
        row_bytes = sum(group.total_byte_size for group in groups) // max(self._metadata.num_rows, 1)
        self._batch_rows = max(BATCH_BYTES // max(row_bytes, 8 * len(schema), 64), 1)

    def head(self, position: int) -> Sequence[str]:
        if not is_text(self.schema[position].type):
            return []
        run = _Run(list(range(len(self._group_rows))), 0, whole=False)
        batch = next(self._batches(run, [position], HEAD_ROWS), None)
        return [cell or "" for cell in batch.column(0).to_pylist()] if batch else []

    def chunks(self, single_batches: bool = False) -> Iterator[Chunk]:
        first_row, total = 0, self._metadata.num_rows
        for groups in self._runs_of_groups():
            rows = sum(self._group_rows[group] for group in groups)
            run = _Run(groups, first_row, single_batches)
            if single_batches and rows > 2 * self._batch_rows:
                for batch in self._batches(run, range(len(self.schema)), self._batch_rows):
                    yield Chunk(len(batch), len(batch) / total, _Run([], first_row, True, batch))
                    first_row += len(batch)
            else:
                yield Chunk(rows, rows / total, run)
                first_row += rows

    def read(self, chunk: Chunk, positions: Sequence[int]) -> Iterator[Batch]:
        run: _Run = chunk.address
        if run.whole:
            batch = run.batch or pa.concat_batches(self._batches(run, range(len(self.schema)), chunk.rows))
            yield Batch([batch.column(at) for at in positions], run.first_row + 1 + np.arange(len(batch)), batch)
            return
        line = run.first_row + 1
        for batch in self._batches(run, positions, self._batch_rows):
            yield Batch(batch.columns, line + np.arange(len(batch)), None)
            line += len(batch)

    def _choose_int96_unit(self) -> tuple[str, bool]:
        """The unit for the timestamps of Spark, Hive and Impala, and whether it loses digits.

        Arrow's nanoseconds wrap round outside the years 1677 to 2262, so they serve only where a value needs them.
        """
        names = [column.path for column in self._metadata.schema if column.physical_type == "INT96"]
        if not names or b"org.apache.spark.version" in (self._metadata.metadata or {}):  # Spark has no nanoseconds
            return "us", False
        is_far = is_fine = False
        with self._open(self._metadata, "us") as coarse, self._open(self._metadata, "ns") as fine:
            for batches in zip(coarse.iter_batches(columns=names), fine.iter_batches(columns=names), strict=True):
                for columns in zip(*(batch.columns for batch in batches), strict=True):
                    if pa.types.is_timestamp(columns[0].type):
                        micro, nano = (column.drop_null().cast(pa.int64()).to_numpy() for column in columns)
                        is_far |= bool((np.abs(micro) >= 2**63 // 1000).any())
                        is_fine |= bool((micro * 1000 != nano).any())  # both wrap alike
        return "ns" if is_fine and not is_far else "us", is_fine and is_far

    def _runs_of_groups(self) -> Iterator[list[int]]:
        """Small row groups go together, up to the size of a batch."""
        run: list[int] = []
        rows = 0
        for group, count in enumerate(self._group_rows):
            if rows and rows + count > self._batch_rows:
                yield run
                run, rows = [], 0
            run.append(group)
            rows += count
        if rows:
            yield run

    def _batches(self, run: _Run, positions: Sequence[int], rows: int) -> Iterator[pa.RecordBatch]:
        headings = self.schema.names
        stored = [headings[position] for position in positions if position < self._stored]
        schema = pa.schema([self.schema[position] for position in positions])
        by_name = len(set(headings)) == len(headings) and len(stored) < self._stored
        with self._open(self._metadata, self._int96_unit) as file:
            for batch in file.iter_batches(rows, run.groups, stored if by_name else None, use_threads=False):
                columns = [
                    batch.column(headings[position] if by_name else position)
                    if position < self._stored
                    else pa.repeat(pa.scalar(self._partition[headings[position]], pa.string()), len(batch))
                    for position in positions
                ]
                # Given a schema, Arrow casts the columns to it.
                yield pa.RecordBatch.from_arrays(columns, schema=schema)

    @contextmanager
    def _open(self, metadata: pq.FileMetaData | None, int96_unit: str) -> Iterator[pq.ParquetFile]:
        try:
            # Without a buffer size, and with pre-buffering, Arrow holds whole column chunks in memory.
            with pq.ParquetFile(
                self.path,
                metadata=metadata,
                buffer_size=1 << 16,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit=int96_unit,
            ) as file:
                yield file
        except (OSError, pa.ArrowException, UnicodeError) as error:
            cause = " ".join(str(error).split())
            raise InputError(f"{self.path.name} is cut short, damaged or not Parquet: {cause}") from error


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Arrow cannot pick rows from views, and Parquet stores them just as it does plain text and bytes."""
    return pa.string() if pa.types.is_string_view(kind) else pa.binary() if pa.types.is_binary_view(kind) else kind
