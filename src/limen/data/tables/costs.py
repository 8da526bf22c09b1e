"""What each mistake costs, from a line of text, a labelled file or the columns of a table."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from limen.core.costs import check_costs
from limen.core.records import Array, Doubles, Label
from limen.data.memory import Input, as_path
from limen.data.tables.options import DEFAULTS, TableOptions, is_table
from limen.data.tables.parse.labels import label_key
from limen.data.tables.parse.names import words
from limen.data.tables.parse.numbers import looks_like_number, read_number
from limen.errors import InputError, listing, quoted

if TYPE_CHECKING:  # a scene with costs on the command line needs no Arrow
    from limen.data.tables.cells import Cells
    from limen.data.tables.table import Table

Entries: TypeAlias = dict[tuple[int, int], float | str]

_TRUTH_WORDS = frozenset({"true", "truth", "actual", "observed", "reference", "real"})
_DECISION_WORDS = frozenset({"decision", "decisions", "decided", "predicted", "prediction", "predictions", "action"})


def read_costs(
    costs: Input | None, classes: Sequence[Label], options: TableOptions = DEFAULTS, notes: list[str] | None = None
) -> Doubles:
    """The matrix `[true class, decision]`.

    With `notes`, the decisions are made already, so a file may have further classes, which are noted there.
    """
    entries = read_entries(costs, classes, options, notes)
    if columns := [cost for cost in entries.values() if isinstance(cost, str)]:
        raise InputError(f"`costs`: {quoted(columns[0])} is neither a number nor a column of the table")
    matrix = _fixed_costs(entries, len(classes))
    for truth, decision in np.argwhere(matrix < matrix.diagonal()[:, None])[:1]:
        raise InputError(
            f"`costs`: for a true {str(classes[truth])!r} the right decision costs more than deciding "
            f"{str(classes[decision])!r}; give costs, and write any gain as a negative cost"
        )
    check_costs(matrix, len(classes))
    return matrix


def cost_columns(costs: Input | None) -> list[str]:
    """What may be names of columns in a line of costs. They are needed before the classes are known."""
    values = re.findall(r"=\s*([^,;=]+?)\s*(?:[,;]|$)", str(costs or ""))
    return [value for value in values if not math.isfinite(read_number(value, "point"))]


def _fixed_costs(entries: Entries, class_count: int) -> Doubles:
    """The entries that are numbers. Where none is given, a mistake costs 1 and a right decision 0."""
    matrix = 1 - np.eye(class_count)
    for pair, cost in entries.items():
        if not isinstance(cost, str):
            matrix[pair] = cost
    return matrix


def read_entries(
    costs: Input | None, classes: Sequence[Label], options: TableOptions, notes: list[str] | None = None
) -> Entries:
    """For each true class and decision that has one, its cost or the name of the column that holds it."""
    if costs is None:
        return {}
    if (isinstance(costs, Path) and "=" not in str(costs)) or is_table(costs):
        return _read_file(as_path(costs), classes, options, notes)
    return _read_line(str(costs), classes)


def costs_of_rows(table: "Table", cells: "Cells", entries: Entries, truths: Array, class_count: int) -> Doubles:
    """For each row, the cost of each decision."""
    costs = _fixed_costs(entries, class_count)[truths]
    for (truth, decision), name in entries.items():
        if isinstance(name, str):
            values, of_class = cells.numbers(table.column(name)), truths == truth
            for row in np.flatnonzero(of_class & np.isnan(values))[:1]:
                raise cells.fault(table.column(name), row, "is no cost; fill it in")
            costs[of_class, decision] = values[of_class]
    return costs


def mean_costs(table: "Table", entries: Entries, columns: Mapping[str, Mapping[str, int]], class_count: int) -> Doubles:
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


def _classes(cells: "Cells", name: str, positions: Mapping[str, int]) -> Array:
    texts, places = cells.texts(name)
    return np.array([positions.get(label_key(text), -1) for text in texts])[places]


def _read_line(line: str, classes: Sequence[Label]) -> Entries:
    """A class may hold commas or signs, as in `>50K as <=50K=5`, so an entry is cut at the classes it starts with."""
    known = "|".join(re.escape(str(label)) for label in sorted(classes, key=lambda label: -len(str(label))))
    entry = re.compile(
        rf"\s*({known}|[^,;=]+?)\s+as\s+({known}|[^,;=]+?)\s*=\s*([^,;=]+?)\s*(?:[,;]\s*|$)", re.IGNORECASE
    )
    entries: Entries = {}
    start = 0
    while start < len(line) or not entries:
        match = entry.match(line, start)
        if match is None:
            raise InputError(
                f"`costs`: cannot read {quoted(line[start:])}; give a file, or TRUE CLASS as DECISION=COST, "
                f'as in "{classes[0]} as {classes[-1]}=5, {classes[-1]} as {classes[0]}=1"'
            )
        pair = (_position(match[1], classes), _position(match[2], classes))
        if pair in entries:
            raise InputError(f"`costs`: '{match[1]} as {match[2]}' is given twice; give it once")
        cost = read_number(match[3], "point")
        entries[pair] = cost if math.isfinite(cost) else match[3]
        start = match.end()
    return entries


def _position(label: str, classes: Sequence[Label]) -> int:
    keys = [label_key(known) for known in classes]
    if label_key(label) not in keys:
        raise InputError(f"`costs`: there is no class {quoted(label)}; the classes are {listing(classes)}")
    return keys.index(label_key(label))


def _read_file(path: Any, classes: Sequence[Label], options: TableOptions, notes: list[str] | None) -> Entries:
    from limen.data.tables.table import open_table

    table = open_table([path], options)
    headings = table.parts[0].schema.names
    keys = set(map(label_key, classes))
    corners = [at for at, text in enumerate(headings) if _says(text) and (at == 0 or label_key(text) not in keys)]
    if len(corners) != 1:
        raise InputError(
            f"{path.name}: the corner cell does not say what the rows are; write 'true' there if each row is a "
            "true class, or 'decision' if each row is a decision"
        )
    [corner] = corners
    rows_are_true = _says(headings[corner]) == "true"
    row_labels = table.texts(table.names[corner])
    column_labels = [text * (at != corner) for at, text in enumerate(headings)]
    rows, columns = _lookup(row_labels, classes, path.name, "row"), _lookup(column_labels, classes, path.name, "column")
    # Remarks beside or below the costs hold no numbers.
    priced = np.array([list(map(looks_like_number, table.texts(name))) for name in table.names])
    further_rows = _further(row_labels, priced[columns].any(axis=0), keys)
    further_columns = _further(column_labels, priced[:, rows].any(axis=1), keys)
    for axis, own, other in (("column", further_columns, further_rows), ("row", further_rows, further_columns)):
        if stray := [label for key, label in own.items() if notes is None or key not in other]:
            raise InputError(
                f"{path.name} has a {axis} for {quoted(stray[0])}, but the classes, which are also the only decisions, "
                f"are {listing(classes)}; delete that {axis}"
            )
    if notes is not None and further_rows:
        notes.append(f"The costs for {listing(further_rows.values())} play no part, as no such class occurs.")
    matrix = np.column_stack([table.numbers(table.names[column])[rows] for column in columns])
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    for row, column in np.argwhere(np.isnan(matrix))[:1]:
        raise InputError(
            f"{path.name}: row {str(classes[row])!r}, column {str(classes[column])!r} has no cost; fill it in"
        )
    return {
        (truth, decision): float(cost)
        for (truth, decision), cost in np.ndenumerate(matrix if rows_are_true else matrix.T)
    }


def _further(labels: Sequence[str], priced: Any, keys: set[str]) -> dict[str, str]:
    """The labels that have costs but are no class, under their keys."""
    return {label_key(label): label for label in compress(labels, priced) if label_key(label) not in {"", *keys}}


def _says(corner: str) -> str | None:
    """What a corner cell calls the rows. In `true \\ decision`, that is the word below the diagonal."""
    said = set(words(corner.partition("\\")[0]))
    if bool(said & _TRUTH_WORDS) == bool(said & _DECISION_WORDS):
        return None
    return "true" if said & _TRUTH_WORDS else "decision"


def _lookup(labels: Sequence[str], classes: Sequence[Label], where: str, axis: str) -> list[int]:
    """Where each class stands among the labels of the rows or columns."""
    keys = [label_key(label) for label in labels]
    for label in classes:
        if (count := keys.count(label_key(label))) != 1:
            many = "more than one" if count else "no"
            raise InputError(f"{where} has {many} {axis} for the class {str(label)!r}; it has {listing(labels)}")
    return [keys.index(label_key(label)) for label in classes]
