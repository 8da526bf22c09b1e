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
def open_sink(
    path: str | Path, source: TableSource, results: Sequence[str], to_label: bool = False
) -> Iterator[TableSink]:
    """The format follows the name. `names` says under which name each of the results is written.

    A file `to_label` will be opened in a spreadsheet, so none of its text may pass for a formula.
    """
    path = Path(path)
    check_output(path)
    names = result_names(source.table, results)
    match format_of(path):
        case "text":
            from limen.data.tables import text_sink

            writer = text_sink.open_writer(path, source, names, to_label)
        case "parquet":
            from limen.data.tables import parquet_sink

            writer = parquet_sink.open_writer(path, source, names)
        case _:
            from limen.data.tables import workbook_sink

            writer = workbook_sink.open_writer(path, source, names)
    with writer as (encode, write):
        yield TableSink(encode, write, names)
