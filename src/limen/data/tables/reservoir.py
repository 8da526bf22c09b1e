"""A stratified sample of a table, drawn in one pass and bounded memory.

Each stratum keeps its rows with the lowest random keys, so the draw is the same however the table is stored.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from limen.core.arrow import is_text
from limen.core.records import Array
from limen.core.sample import Map, random_keys
from limen.core.text import label_key
from limen.data.tables.cells import Cells, plain
from limen.data.tables.formats.base import Chunk
from limen.data.tables.table import Table

LONGEST_TEXT = 256  # characters kept of a cell; anything as long is free text
_MAX_SPELLINGS = 2_000
_NO_LIMIT = 2**64 - 1


class Strata(Protocol):
    """How rows are divided, and how many of each kind are wanted."""

    @property
    def column(self) -> str | None:
        """That of the labels. Without one, every row has the empty key."""

    def of(self, key: str) -> str | None:
        """The stratum of the rows with this label key, or None to pass them over."""

    def quotas(self, counts: Mapping[str, int]) -> Mapping[str, int]:
        """How many rows each stratum may keep. A quota must never grow with the counts."""


class Drawn(NamedTuple):
    """The sample in the table's order, as one `Cells` for each file that has rows in it."""

    cells: list[Cells]
    strata: Array
    counts: Counter[str]  # of each stratum, in the whole table
    spellings: Counter[str]  # of the labels, in the whole table
    total_rows: int
    numbers: Array  # of the rows, in the whole table


class _Task(NamedTuple):
    chunk: Chunk
    limits: dict[str, int]

    @property
    def share(self) -> float:
        """Of the whole table, for a progress bar."""
        return self.chunk.share


class _Rows(NamedTuple):
    file: int
    columns: pa.RecordBatch
    places: Array  # for each row, its position in the table and its line in the file
    keys: Array

    def up_to(self, limit: int) -> "_Rows":
        kept = np.flatnonzero(self.keys <= limit)
        if len(kept) == len(self.keys):
            return self
        return _Rows(self.file, self.columns.take(kept), self.places[kept], self.keys[kept])


@dataclass
class _Reservoir:
    strata: Strata
    limits: dict[str, int] = field(default_factory=dict)  # a larger key than this can no longer be in the sample
    held: dict[str, list[_Rows]] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)
    spellings: Counter[str] = field(default_factory=Counter)
    total_rows: int = 0

    def merge(self, other: "_Reservoir") -> None:
        self.total_rows += other.total_rows
        self.counts.update(other.counts)
        for text, count in other.spellings.items():
            if text in self.spellings or len(self.spellings) < _MAX_SPELLINGS:
                self.spellings[text] += count
        for stratum, runs in other.held.items():
            self.held.setdefault(stratum, []).extend(runs)
        self.trim(slack=1.1)

    def trim(self, slack: float) -> None:
        """Drop the rows beyond each quota. Some slack saves copying the sample for every chunk."""
        for stratum, quota in self.strata.quotas(self.counts).items():
            runs = self.held.get(stratum, [])
            if sum(len(run.keys) for run in runs) > slack * quota:
                keys = np.concatenate([run.keys for run in runs])
                limit = self.limits[stratum] = int(np.partition(keys, quota - 1)[quota - 1])
                for index, run in enumerate(runs):
                    runs[index] = run.up_to(limit)
            if len(runs) > 16 and len(runs) > 2 * len({run.file for run in runs}):
                runs[:] = list(_one_for_each_file(runs))


def _draw_chunk(table: Table, names: Sequence[str], strata: Strata, seed: int, task: _Task) -> _Reservoir:
    """What a worker returns is a sample, never the chunk."""
    chunk, limits = task
    reservoir = _Reservoir(strata, limits)
    for cells in table.read(chunk, names):
        first_row = chunk.first_row + reservoir.total_rows
        reservoir.merge(_candidates(cells, strata, seed, chunk.file, first_row, reservoir.limits))
    return reservoir


def _candidates(
    cells: Cells, strata: Strata, seed: int, file: int, first_row: int, limits: Mapping[str, int]
) -> _Reservoir:
    found = _Reservoir(strata, total_rows=len(cells))
    label = strata.column
    texts, positions = cells.texts(label) if label else ([""], np.zeros(len(cells), np.int32))
    members: dict[str | None, list[int]] = {}
    for position, (text, count) in enumerate(zip(texts, np.bincount(positions).tolist(), strict=False)):
        if count:
            found.spellings[text] += count
            members.setdefault(stratum := strata.of(label_key(text)), []).append(position)
            if stratum is not None:
                found.counts[stratum] += count
    row_numbers = first_row + np.arange(len(cells))
    keys = random_keys(row_numbers, seed)
    batch = pa.record_batch(dict(cells.columns))
    for stratum in strata.quotas(found.counts):
        wanted = np.isin(positions, members[stratum]) & (keys <= limits.get(stratum, _NO_LIMIT))
        if len(chosen := np.flatnonzero(wanted)):
            columns = _compact(batch.take(chosen))
            places = np.column_stack([row_numbers[chosen], cells.lines[chosen]])
            found.held[stratum] = [_Rows(file, columns, places, keys[chosen])]
    return found


def draw(table: Table, names: Sequence[str], strata: Strata, seed: int, map_chunks: Map) -> Drawn:
    """Sample the named columns, among which is the label if there is one."""
    reservoir = _Reservoir(strata)
    # Each task learns the limits so far. However stale, they only spare it rows that would be dropped anyway.
    tasks = (_Task(chunk, dict(reservoir.limits)) for chunk in table.chunks())
    for part in map_chunks(partial(_draw_chunk, table, names, strata, seed), tasks):
        reservoir.merge(part)
    reservoir.trim(slack=1)
    of_row = np.repeat(
        np.array(list(reservoir.held), object), [sum(len(run.keys) for run in held) for held in reservoir.held.values()]
    )
    runs = [run for stratum in list(reservoir.held) for run in reservoir.held.pop(stratum)]
    numbers = np.concatenate([np.empty(0, np.int64), *(run.places[:, 0] for run in runs)])
    order = np.argsort(numbers)
    cells = [_in_order(run, table) for run in _one_for_each_file(runs)]
    return Drawn(cells, of_row[order], reservoir.counts, reservoir.spellings, reservoir.total_rows, numbers[order])


def _one_for_each_file(runs: list[_Rows]) -> Iterator[_Rows]:
    """Join the runs. The list is emptied on the way, which frees their memory."""
    runs.sort(key=lambda run: -run.file)
    while runs:
        file, own = runs[-1].file, []
        while runs and runs[-1].file == file:
            own.append(runs.pop())
        places, keys = np.concatenate([run.places for run in own]), np.concatenate([run.keys for run in own])
        columns = pa.concat_batches([own.pop(0).columns for _ in range(len(own))])
        if len(keys):
            yield _Rows(file, columns, places, keys)


def _in_order(run: _Rows, table: Table) -> Cells:
    order = np.argsort(run.places[:, 0])
    columns = dict(zip(run.columns.schema.names, run.columns.take(order).columns, strict=True))
    return Cells(table.parts[run.file], columns, run.places[order, 1])


def _compact(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without the dictionaries of the whole chunk, and without the tails of long texts."""
    columns = [plain(column) for column in batch.columns]
    for position, column in enumerate(columns):
        if is_text(column.type) and column.get_total_buffer_size() > LONGEST_TEXT * len(column) + 256:
            columns[position] = pc.utf8_slice_codeunits(column, 0, LONGEST_TEXT)
    return pa.record_batch(columns, names=batch.schema.names)
