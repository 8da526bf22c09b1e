"""One table, in one file or several."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from limen.core.records import Array, Doubles
from limen.data.memory import InMemory
from limen.data.tables.cells import Cells
from limen.data.tables.formats.base import Chunk, Partition, TableFile
from limen.data.tables.formats.folders import files_in
from limen.data.tables.formats.records import unescape
from limen.data.tables.options import DEFAULTS, FORMATS, TableOptions, format_in, format_of
from limen.errors import InputError, listing


@dataclass(frozen=True)
class Table:
    """The rows of its parts, one after another. All have the same columns, in any order."""

    name: str
    parts: tuple[TableFile, ...]
    options: TableOptions

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(part.path for part in self.parts if part.frame is None)

    @property
    def frame(self) -> Any:
        """The user's, if the table is one."""
        return self.parts[0].frame

    @property
    def names(self) -> tuple[str, ...]:
        return self.parts[0].names.all

    @property
    def notes(self) -> list[str]:
        """Sentences on how the files were read, where that is open to doubt."""
        return [note for part in self.parts for note in part.notes]

    def has(self, name: str) -> bool:
        return self.parts[0].names.position(name) is not None

    def column(self, name: str) -> str:
        """The table's own spelling of a name."""
        return self.names[self.parts[0].position(name)]

    def chunks(self, single_batches: bool = False) -> Iterator[Chunk]:
        sizes = [part.size for part in self.parts]
        total, first_row = sum(sizes), 0
        for index, part in enumerate(self.parts):
            for chunk in part.chunks(single_batches):
                yield replace(chunk, file=index, first_row=first_row, share=chunk.share * sizes[index] / total)
                first_row += chunk.rows
        if not first_row:
            raise InputError(f"{self.name} has no rows")

    def read(self, chunk: Chunk, names: Sequence[str]) -> Iterator[Cells]:
        part = self.parts[chunk.file]
        positions = {name: part.position(name) for name in names}
        wanted = sorted(set(positions.values()))
        for batch in part.read(chunk, wanted):
            columns = dict(
                zip(wanted, map(_unescaped, batch.columns) if part.is_sample else batch.columns, strict=True)
            )
            yield Cells(part, {name: columns[at] for name, at in positions.items()}, batch.lines, batch.original)

    def cells(self, names: Sequence[str]) -> Iterator[Cells]:
        """These columns, from top to bottom."""
        return (cells for chunk in self.chunks() for cells in self.read(chunk, names))

    def texts(self, name: str) -> list[str]:
        """One whole column, trimmed, with "" where it is empty."""
        blocks = (cells.texts(name) for cells in self.cells([name]))
        return [texts[position] for texts, positions in blocks for position in positions.tolist()]

    def texts_at(self, names: Sequence[str], numbers: Array) -> Array:
        """Shape (names, numbers): the texts in those rows, and "" beyond the table's end."""
        found, start = np.full((len(names), len(numbers)), "", object), 0
        for cells in self.cells(names):
            here = np.flatnonzero((numbers >= start) & (numbers < start + len(cells)))
            for place, name in enumerate(names if len(here) else ()):
                texts, positions = cells.take(numbers[here] - start).texts(name)
                found[place, here] = np.array(texts, object)[positions]
            start += len(cells)
            if start > numbers.max():
                break
        return found

    def numbers(self, name: str) -> Doubles:
        """One whole column, with NaN where it is missing."""
        return np.concatenate([cells.numbers(name) for cells in self.cells([name])])


def open_table(paths: Sequence[Any], options: TableOptions = DEFAULTS) -> Table:
    """Open files, or folders of them, or a frame as one table."""
    for frame in (path for path in paths if isinstance(path, InMemory)):
        from limen.data.tables.formats.frames import Frame

        if options.sheet is not None:
            raise InputError(f"{frame} has no sheet or layer {options.sheet!r}; leave that option out")
        return Table(frame.name, (Frame(frame, options),), options)
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100  (resolving a link could change the suffix)
    if not given:
        raise InputError("no table was given")
    parts = [_open_file(file, partition, options) for path in given for file, partition in files_in(path)]
    if options.sheet is not None and not any(format_of(part.path) == "workbook" for part in parts):
        raise InputError(f"{given[0].name} is no workbook, so it has no sheet {options.sheet!r}; leave that option out")
    if len({part.path.resolve() for part in parts}) < len(parts):
        raise InputError("a file is given twice, so its rows would count double; give each once")
    for part in parts[1:]:
        for one, other in ((parts[0], part), (part, parts[0])):
            if absent := [name for name in one.names.all if other.names.position(name) is None]:
                raise InputError(
                    f"{other.path} lacks the columns {listing(absent)} of {one.path}; the files of a table must agree"
                )
    return Table(given[0].name + (" and the other files" if len(given) > 1 else ""), tuple(parts), options)


def _unescaped(column: pa.Array) -> pa.Array:
    if column.type != pa.string():
        return column
    return pa.array([text and unescape(text) for text in column.to_pylist()], pa.string())


def _open_file(path: Path, partition: Partition, options: TableOptions) -> TableFile:
    # Each format's libraries take a noticeable part of a small job to import.
    match format_in(path):
        case "text":
            from limen.data.tables.formats.text import DelimitedFile

            return DelimitedFile(path, options, partition)
        case "parquet":
            from limen.data.tables.formats.parquet import ParquetFile

            return ParquetFile(path, options, partition)
        case "workbook":
            from limen.data.tables.formats.workbook import WorkbookFile

            return WorkbookFile(path, options, partition)
    raise InputError(f"{path.name} is not a table that limen reads; its name should end in {', '.join(FORMATS)}")
