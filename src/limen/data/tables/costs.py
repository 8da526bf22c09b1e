"""What each mistake costs, from a line of text, a labelled file or the columns of a table."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from limen.core.costs import check_costs
from limen.core.records import Array, Doubles, Label, require
from limen.core.text import label_key
from limen.data.memory import Input, as_path
from limen.data.tables.options import DEFAULTS, TableOptions, is_table
from limen.data.tables.parse.names import words
from limen.data.tables.parse.numbers import looks_like_number, read_number
from limen.errors import InputError, listing, quoted

if TYPE_CHECKING:  # a scene with costs on the command line needs no Arrow
    from limen.data.tables.cells import Cells
    from limen.data.tables.table import Table

Entries: TypeAlias = dict[tuple[int, int], float | str]

_TRUTH_WORDS = frozenset({"true", "truth", "actual", "observed", "reference", "real"})
_DECISION_WORDS = frozenset({"decision", "decisions", "decided", "predicted", "prediction", "predictions", "action"})


class _Prices(NamedTuple):
    """The decisions are the classes, and then the `further` ones."""

    entries: Entries
    further: tuple[str, ...]


def read_costs(
    costs: Input | None,
    classes: Sequence[Label],
    options: TableOptions = DEFAULTS,
    notes: list[str] | None = None,
    never_true: Collection[Label] = (),
) -> Doubles:
    """The matrix `[true class, decision]`, with a column too for each of `further_decisions`.

    With `notes`, the decisions are made already: costs for any other are dropped and noted there, and `classes` that
    are `never_true`, such as "refer", need no row in a file.
    """
    entries, further = _read(costs, classes, options, notes, never_true)
    if columns := [cost for cost in entries.values() if isinstance(cost, str)]:
        raise InputError(f"`costs`: {quoted(columns[0])} is neither a number nor a column of the table")
    count, matrix = len(classes), _fixed_costs(entries, len(classes))
    for truth, decision in np.argwhere(matrix[:, :count] < matrix.diagonal()[:, None])[:1]:
        raise InputError(
            f"`costs`: for a true {str(classes[truth])!r} the right decision costs more than deciding "
            f"{str(classes[decision])!r}; give costs, and write any gain as a negative cost"
        )
    check_costs(matrix, count, len(further))
    if notes is not None and further:
        notes.append(f"The costs for {listing(further)} play no part, as that is never decided.")
    return matrix if notes is None else matrix[:, :count]


def further_decisions(costs: Input | None, classes: Sequence[Label], sheet: str | None) -> tuple[Label, ...]:
    """Those that the costs name beyond the classes. They are whole numbers if they look so and the classes are."""
    further = _read(costs, classes, TableOptions(sheet=sheet)).further
    keys = [label_key(label) for label in further]
    is_numbered = all(type(label) is int for label in classes) and all(re.fullmatch(r"-?[0-9]+", key) for key in keys)
    return tuple(map(int, keys)) if is_numbered else further


def stakes_to_learn_from(table: "Table", priced: Sequence[str], wants_all: bool) -> list[str]:
    """The columns of costs that are features too: those that `features` names outright, or all that are not ignored."""

    def named(patterns: Sequence[str]) -> set[str]:
        names = (name.strip() for pattern in patterns for name in (pattern, *pattern.split(",")))
        return {table.column(name) for name in names if table.has(name)}

    require(bool(priced) or not wants_all, "`learn_from_costs` needs `costs` to name a column; leave it out")
    columns, chosen = dict.fromkeys(map(table.column, priced)), named(table.options.features)
    return [name for name in columns if (wants_all or name in chosen) and name not in named(table.options.ignore)]


def cost_columns(costs: Input | None) -> list[str]:
    """What may be names of columns in a line of costs. They are needed before the classes are known."""
    values = re.findall(r"=\s*([^,;=]+?)\s*(?:[,;]|$)", str(costs or ""))
    return [value for value in values if not math.isfinite(read_number(value, "point"))]


def _fixed_costs(entries: Entries, class_count: int) -> Doubles:
    """The entries that are numbers. Where none is given, a mistake costs 1 and a right decision 0."""
    matrix = 1 - np.eye(class_count, max([class_count, *(decision + 1 for _, decision in entries)]))
    for pair, cost in entries.items():
        if not isinstance(cost, str):
            matrix[pair] = cost
    return matrix


def read_entries(costs: Input | None, classes: Sequence[Label], options: TableOptions) -> Entries:
    """For each true class and decision that has one, its cost or the name of the column that holds it."""
    return _read(costs, classes, options).entries


def _read(
    costs: Input | None,
    classes: Sequence[Label],
    options: TableOptions,
    notes: list[str] | None = None,
    never_true: Collection[Label] = (),
) -> _Prices:
    if costs is None:
        return _Prices({}, ())
    if (isinstance(costs, Path) and "=" not in str(costs)) or is_table(costs):
        return _read_file(as_path(costs), classes, options, notes, never_true)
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


def _read_line(line: str, classes: Sequence[Label]) -> _Prices:
    """A class may hold commas or signs, as in `>50K as <=50K=5`, so an entry is cut at the classes it starts with."""
    known = "|".join(re.escape(str(label)) for label in sorted(classes, key=lambda label: -len(str(label))))
    entry = re.compile(
        rf"\s*({known}|[^,;=]+?)\s+as\s+({known}|[^,;=]+?)\s*=\s*([^,;=]+?)\s*(?:[,;]\s*|$)", re.IGNORECASE
    )
    entries: Entries = {}
    start, decisions = 0, list(classes)
    while start < len(line) or not entries:
        match = entry.match(line, start)
        if match is None:
            raise InputError(
                f"`costs`: cannot read {quoted(line[start:])}; give a file, or TRUE CLASS as DECISION=COST, "
                f'as in "{classes[0]} as {classes[-1]}=5, {classes[-1]} as {classes[0]}=1"'
            )
        if label_key(match[2]) not in map(label_key, decisions):
            decisions.append(match[2])
        pair = (_position(match[1], classes), _position(match[2], decisions))
        if pair in entries:
            raise InputError(f"`costs`: '{match[1]} as {match[2]}' is given twice; give it once")
        cost = read_number(match[3], "point")
        entries[pair] = cost if math.isfinite(cost) else match[3]
        start = match.end()
    further = tuple(map(str, decisions[len(classes) :]))
    for decision, label in enumerate(further, len(classes)):  # so that a misspelt class is not taken for a decision
        for truth in (truth for position, truth in enumerate(classes) if (position, decision) not in entries):
            raise InputError(
                f"`costs`: there is no class {quoted(label)}; the classes are {listing(classes)}. If it is a further "
                f'decision, give its cost for every class, also "{truth} as {label}=COST"'
            )
    return _Prices(entries, further)


def _position(label: str, classes: Sequence[Label]) -> int:
    keys = [label_key(known) for known in classes]
    if label_key(label) not in keys:
        raise InputError(f"`costs`: there is no class {quoted(label)}; the classes are {listing(classes)}")
    return keys.index(label_key(label))


def _read_file(
    path: Any, classes: Sequence[Label], options: TableOptions, notes: list[str] | None, never_true: Collection[Label]
) -> _Prices:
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
    names = [name for at, name in enumerate(table.names) if at != corner]
    labels = [table.texts(table.names[corner]), [text for at, text in enumerate(headings) if at != corner]]
    axes = ["row", "column"]
    # Remarks beside or below the costs hold no numbers.
    priced = np.array([list(map(looks_like_number, table.texts(name))) for name in names]).reshape(len(names), -1).T
    if is_turned := _says(headings[corner]) != "true":
        labels, axes, priced = labels[::-1], axes[::-1], priced.T
    true_classes = [
        label for label in classes if label not in never_true or label_key(label) in map(label_key, labels[0])
    ]
    truths = _lookup(labels[0], true_classes, path.name, axes[0])
    own = _lookup(labels[1], classes, path.name, axes[1])
    absent = _further(labels[0], priced[:, own].any(axis=1), keys)
    others = _further(labels[1], priced[truths].any(axis=0), keys)
    for label in (label for key, label in absent.items() if notes is None or key not in others):
        raise InputError(
            f"{path.name} has a {axes[0]} for {quoted(label)}, but the classes are {listing(classes)}; "
            f"delete that {axes[0]}. A further decision has only a {axes[1]}"
        )
    if notes is not None and absent:
        notes.append(f"The costs for {listing(absent.values())} play no part, as no such class occurs.")
    further = tuple(label for key, label in others.items() if key not in absent)
    decisions = [*classes, *further]
    places = _lookup(labels[1], decisions, path.name, axes[1])
    rows, columns = (places, truths) if is_turned else (truths, places)
    matrix = np.column_stack([table.numbers(names[column])[rows] for column in columns])
    entries: Entries = {}
    for (row, decision), cost in np.ndenumerate(matrix.T if is_turned else matrix):
        truth = classes.index(true_classes[row])
        require(
            truth == decision or not np.isnan(cost),
            f"{path.name}: {axes[0]} {str(classes[truth])!r}, {axes[1]} {str(decisions[decision])!r} has no cost; "
            "fill it in",
        )
        entries[truth, decision] = float(np.nan_to_num(cost))
    return _Prices(entries, further)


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
