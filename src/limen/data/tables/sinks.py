"""Write a table again, every row and column as it was, with the results beside it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from limen.core.text import fold
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.options import check_output, format_of
from limen.data.tables.table import Table


class TableSink(NamedTuple):
    """`encode(block, results)` runs on the workers, and `write` takes what it returns, in order."""

    encode: Any
    write: Any
    names: dict[str, str]


@contextmanager
def open_sink(
    path: str | Path | None,
    source: TableBlocks,
    results: Sequence[str],
    choices: Mapping[str, Sequence[str]] | None = None,
) -> Iterator[TableSink]:
    """The format follows the name. `names` says under which name each of the results is written.

    A file with `choices`, which are those of any results that someone is to fill in, will be opened in a
    spreadsheet, so none of its text may pass for a formula. Without a path, nothing is written.
    """
    names = _result_names(source.table, results)
    if path is None:
        yield TableSink(_discard, _discard, names)
        return
    path = Path(path)
    check_output(path)
    match format_of(path):
        case "text":
            from limen.data.tables.formats import text_writer

            writer = text_writer.open_writer(path, source, names, choices is not None)
        case "parquet":
            from limen.data.tables.formats import parquet_writer

            writer = parquet_writer.open_writer(path, source, names)
        case _:
            from limen.data.tables.formats import workbook_writer

            offered = {names[name]: values for name, values in (choices or {}).items()}
            writer = workbook_writer.open_writer(path, source, names, offered)
    with writer as (encode, write):
        yield TableSink(encode, write, names)


def _discard(*_: Any) -> None:
    pass


def _result_names(table: Table, wanted: Sequence[str]) -> dict[str, str]:
    """If the table has any of the names already, all get the same number, so that they are seen to go together."""
    taken = set(map(fold, table.names))
    endings = ("" if number == 1 else f"_{number}" for number in count(1))
    ending = next(ending for ending in endings if taken.isdisjoint(fold(name) + ending for name in wanted))
    return {name: name + ending for name in wanted}
