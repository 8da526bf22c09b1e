"""Write a table again, every row and column as it was, with the results beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from limen.data.tables.options import check_output, format_of
from limen.data.tables.results import result_names
from limen.data.tables.source import TableSource


class TableSink(NamedTuple):
    """`encode(block, results)` runs on the workers, and `write` takes what it returns, in order."""

    encode: Any
    write: Any
    names: dict[str, str]


@contextmanager
def open_sink(path: str | Path, source: TableSource, results: Sequence[str]) -> Iterator[TableSink]:
    """The format follows the name. `names` says under which name each of the results is written."""
    path = Path(path)
    check_output(path)
    names = result_names(source.table, results)
    match format_of(path):
        case "text":
            from limen.data.tables.text_sink import open_writer
        case "parquet":
            from limen.data.tables.parquet_sink import open_writer
        case _:
            from limen.data.tables.workbook_sink import open_writer
    with open_writer(path, source, names) as (encode, write):
        yield TableSink(encode, write, names)
