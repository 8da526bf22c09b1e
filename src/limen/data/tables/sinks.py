"""Write a table again, every row and column as it was, with the results beside it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from limen.data.tables.blocks import TableBlocks
from limen.data.tables.formats.results import result_names
from limen.data.tables.options import check_output, format_of


class TableSink(NamedTuple):
    """`encode(block, results)` runs on the workers, and `write` takes what it returns, in order."""

    encode: Any
    write: Any
    names: dict[str, str]


@contextmanager
def open_sink(
    path: str | Path, source: TableBlocks, results: Sequence[str], to_label: bool = False
) -> Iterator[TableSink]:
    """The format follows the name. `names` says under which name each of the results is written.

    A file `to_label` will be opened in a spreadsheet, so none of its text may pass for a formula.
    """
    path = Path(path)
    check_output(path)
    names = result_names(source.table, results)
    match format_of(path):
        case "text":
            from limen.data.tables.formats import text_writer as text_sink

            writer = text_sink.open_writer(path, source, names, to_label)
        case "parquet":
            from limen.data.tables.formats import parquet_writer as parquet_sink

            writer = parquet_sink.open_writer(path, source, names)
        case _:
            from limen.data.tables.formats import workbook_writer as workbook_sink

            writer = workbook_sink.open_writer(path, source, names)
    with writer as (encode, write):
        yield TableSink(encode, write, names)
