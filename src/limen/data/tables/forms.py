"""Rows for someone to label, as a file for a spreadsheet."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from limen.core.records import Array, require
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.options import suffix_of
from limen.data.tables.sinks import open_sink
from limen.data.tables.table import Table

ROW = "sample_row"  # counted from 1


def check_form_name(path: Path) -> None:
    require(
        suffix_of(path) in (".csv", ".tsv", ".xlsx"),
        f"cannot write rows to label as {path.name}; end the name in .csv, .tsv or .xlsx",
    )


def write_form(
    path: Path | None, table: Table, numbers: Array, added: Mapping[str, Array], choices: Mapping[str, Sequence[str]]
) -> dict[str, str]:
    """These rows whole and in this order, with the `added` columns. Return the name that each of those has there."""
    blocks, lines = TableBlocks(table, ()), {}
    with open_sink(path, blocks, list(added), choices) as sink:
        for positions, block in blocks.at(numbers) if path else ():
            for at, position in enumerate(positions):
                own = {name: values[[position]] for name, values in added.items()}
                lines[position] = sink.encode(block.take(np.array([at])), own)
        for position in sorted(lines):
            sink.write(lines[position])
    return sink.names
