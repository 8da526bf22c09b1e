"""Costs that columns of a table give row by row."""

from collections.abc import Mapping

import numpy as np

from limen.core.records import Array, Doubles
from limen.data.tables.cells import Cells
from limen.data.tables.costs import Entries, fixed_costs
from limen.data.tables.parse.labels import label_key
from limen.data.tables.table import Table


def costs_of_rows(table: Table, cells: Cells, entries: Entries, truths: Array, class_count: int) -> Doubles:
    """For each row, the cost of each decision."""
    costs = fixed_costs(entries, class_count)[truths]
    for (truth, decision), name in entries.items():
        if isinstance(name, str):
            values, of_class = cells.numbers(table.column(name)), truths == truth
            for row in np.flatnonzero(of_class & np.isnan(values))[:1]:
                raise cells.fault(table.column(name), row, "is no cost; fill it in")
            costs[of_class, decision] = values[of_class]
    return costs


def mean_costs(table: Table, entries: Entries, columns: Mapping[str, Mapping[str, int]], class_count: int) -> Doubles:
    """The mean cost of the rows in each cell `[true class, decision]`.

    `columns` names those of the truth and of the decisions, each with the class of each of its labels' keys.
    """
    totals, counts = np.zeros((2, class_count, class_count))
    priced = [table.column(name) for name in entries.values() if isinstance(name, str)]
    for cells in table.cells([*columns, *priced]):
        truths, decisions = (_classes(cells, name, positions) for name, positions in columns.items())
        kept = np.flatnonzero((truths >= 0) & (decisions >= 0))
        spent = costs_of_rows(table, cells, entries, truths, class_count)[kept, decisions[kept]]
        np.add.at(totals, (truths[kept], decisions[kept]), spent)
        np.add.at(counts, (truths[kept], decisions[kept]), 1)
    return totals / counts.clip(1)


def _classes(cells: Cells, name: str, positions: Mapping[str, int]) -> Array:
    texts, places = cells.texts(name)
    return np.array([positions.get(label_key(text), -1) for text in texts])[places]
