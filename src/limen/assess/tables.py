"""Auditing a table: random rows to label, and pairing its decisions with a column, a sample or another table."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from limen.assess.accuracy import Observations
from limen.assess.allocation import StratifiedDraw
from limen.assess.classes import Matching
from limen.assess.pairs import STRATUM, STRATUM_SIZE, TRUTH, Classes, Pairs, number_strata
from limen.assess.ranking import Rankings
from limen.assess.scores import rankings
from limen.core.records import Array, Doubles, require
from limen.core.text import fold, label_key
from limen.data.memory import Published, as_input
from limen.data.opening import paths_of
from limen.data.options import options_of
from limen.data.run import Run
from limen.data.tables.costs import mean_costs, read_entries
from limen.data.tables.forms import ROW, check_form_name, write_form
from limen.data.tables.kept import KeptFile, KeptRows
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.labels import in_order
from limen.data.tables.parse.numbers import read_number
from limen.data.tables.source import open_tables
from limen.data.tables.table import Table
from limen.errors import InputError, listing

MOST_LABELS = 1_000


class LabelColumn:
    """Reads a column's labels as positions in `spellings`, which grows as they are met. An empty cell is -1."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, table.column(name)
        self.spellings: list[str] = []
        self._positions = {"": -1}

    def __iter__(self) -> Iterator[Array]:
        for cells in self.table.cells([self.name]):
            texts, positions = cells.texts(self.name)
            yield np.array([self.position(text) for text in texts])[positions]

    def position(self, text: str) -> int:
        key = label_key(text)
        if key not in self._positions:
            require(
                len(self.spellings) < MOST_LABELS,
                f"{self.table.name}: {self.name!r} has over {MOST_LABELS:,} different values; name a column of classes",
            )
            self._positions[key] = len(self.spellings)
            self.spellings.append(text)
        return self._positions[key]


def count_decisions(table: Table, name: str | None) -> tuple[LabelColumn, Classes]:
    """The column of decisions, which then reads as positions among the classes."""
    if name is None:
        # They have a number if the data had a column such as "score" already.
        runs = [each for each in table.names if re.fullmatch(r"predicted(_\d+)?", fold(each))]
        require(
            bool(runs),
            f"{table.name} has no column 'predicted'; give the output of find, fit or apply, or name the column of "
            f"decisions with `column`: {listing(table.names)}",
        )
        require(len(runs) == 1, f"{table.name} holds several runs' decisions; choose with `column`")
        [name] = runs
    first, counts = LabelColumn(table, name), np.zeros(MOST_LABELS + 1, np.int64)
    for positions in first:
        counts += np.bincount(positions + 1, minlength=len(counts))
    by_key = {label_key(text): (text, count) for text, count in zip(first.spellings, counts[1:], strict=False) if count}
    require(bool(by_key), f"{table.name}: {first.name!r} is empty")
    names, units = zip(*(by_key[key] for key in in_order(by_key)), strict=True)
    column = LabelColumn(table, first.name)
    for text in names:
        column.position(text)
    return column, Classes(names, np.array(units))


def write_sample(
    path: Path | None, decisions: LabelColumn, classes: Classes, counts: Array, seed: int
) -> tuple[Array, pa.Table]:
    """Write the drawn rows whole and in random order. Return their numbers and the added columns, the truth's last."""
    draw = StratifiedDraw(np.append(counts, 0), seed)  # an empty cell, -1, falls in the last
    for positions in decisions:
        draw.add(positions)
    numbers, strata = draw.drawn()
    added = {ROW: numbers + 1, STRATUM: strata + 1, STRATUM_SIZE: classes.units[strata]}
    names = write_form(path, decisions.table, numbers, added | {TRUTH: np.full(len(numbers), "")}, {})
    return numbers, pa.table([*added.values(), pa.nulls(len(numbers), pa.string())], list(names.values()))


MOST_KEYS = 2_000_000
_COMPARED_ROWS, _COMPARED_COLUMNS = 2_000, 12
_RESULTS = re.compile(
    rf"(predicted|score|probability(_.+)?|p_value|reason_\d+|{ROW}|{STRATUM}|{STRATUM_SIZE}|{TRUTH})(_\d+)?"
)


def pair_table(
    decisions: LabelColumn, decided: Classes, truth: Table | None, label: str | None, key: str | None
) -> Pairs:
    """Rows are matched by `key` if there is one, by their numbers in a sample, and otherwise by their order."""
    table = decisions.table
    if truth is None:
        require(_sample_ending(table) is None, f"{table.name} is a sample; check the whole table, with this as `truth`")
        require(key is None, "`key` matches the rows of two tables; give `truth`, or leave it out")
        truth = table
    ending = _sample_ending(truth)
    if label is None and ending is None:
        raise InputError(f"name the column of {truth.name} that holds the truth with `label`: {listing(truth.names)}")
    labels = LabelColumn(truth, label or f"{TRUTH}{ending}")
    require(truth is not table or labels.name != decisions.name, f"{labels.name!r} holds the decisions, not the truth")
    if key is None and ending is None:
        if truth is not table:
            _require_same_rows(table, truth, np.arange(min(_COMPARED_ROWS, decided.units.sum())), labels.name)
        return _in_order(decisions, decided, labels)
    found = _by_row(decisions, truth, f"{ROW}{ending}", labels.name) if key is None else _by_key(decisions, truth, key)
    truths = np.concatenate(list(labels))
    kept = (truths >= 0) & (found >= 0)
    strata, sizes = found[kept], None
    if ending is not None:
        strata, sizes = number_strata(lambda name: truth.numbers(f"{name}{ending}")[kept], truth.name)
    seen = Observations(strata, truths[kept], found[kept], np.ones(len(strata), np.int64))
    left_out = {"unlabelled": int((truths < 0).sum()), "unmatched": int(((truths >= 0) & ~kept).sum())}
    return Pairs(decided, tuple(labels.spellings), seen, "row", sizes, left_out)


def _sample_ending(table: Table) -> str | None:
    """What follows the names of a sample's own columns: nothing, or a number if the table had such names already."""
    endings = [match[1] for name in table.names if (match := re.fullmatch(rf"{STRATUM_SIZE}(|_\d+)", name.lower()))]
    return endings[-1] if endings else None


def _in_order(decisions: LabelColumn, decided: Classes, labels: LabelColumn) -> Pairs:
    counts = np.zeros((MOST_LABELS + 1, len(decided.names) + 1), np.int64)  # the last row and column are for -1
    unequal = f"{decisions.table.name} and {labels.table.name} differ in length; name a column of both with `key`"
    for cells in _side_by_side(labels, decisions, unequal):
        np.add.at(counts, cells, 1)
    truths, found = np.nonzero(counts[:-1, :-1])
    left_out = {"unlabelled": int(counts[-1].sum()), "unmatched": int(counts[:-1, -1].sum())}
    seen = Observations(found, truths, found, counts[truths, found])
    return Pairs(decided, tuple(labels.spellings), seen, "row", None, left_out)


def _side_by_side(left: Iterable[Array], right: Iterable[Array], unequal: str) -> Iterator[tuple[Array, Array]]:
    """Stretches of equal length from two columns that come in blocks of any lengths."""
    blocks, waiting = iter(right), np.empty(0, np.int64)
    for block in left:
        while len(waiting) < len(block):
            more = next(blocks, None)
            if more is None:
                raise InputError(unequal)
            waiting = np.concatenate([waiting, more])
        yield block, waiting[: len(block)]
        waiting = waiting[len(block) :]
    require(not len(waiting) and not any(map(len, blocks)), unequal)


def _by_row(decisions: LabelColumn, truth: Table, column: str, label: str) -> Array:
    """The decision for each row of a sample."""
    numbers = truth.numbers(column) - 1
    require(
        (numbers >= 0).all() and len(np.unique(numbers)) == len(numbers),
        f"{truth.name}: {column} is empty or repeated in some rows; remove what was added to the sample",
    )
    numbers = numbers.clip(max=2**62).astype(np.int64)
    _require_same_rows(decisions.table, truth, numbers[:_COMPARED_ROWS], label)
    [texts] = decisions.table.texts_at([decisions.name], numbers)
    return np.array([decisions.position(text) for text in texts])


def _by_key(decisions: LabelColumn, truth: Table, key: str) -> Array:
    """The decision for each row of the truth, or -1."""
    require(
        sum(chunk.rows for chunk in truth.chunks()) <= MOST_KEYS,
        f"{truth.name} has over {MOST_KEYS:,} rows, too many for `key`; put both tables in the same order",
    )
    keys, table = truth.texts(key), decisions.table
    rows = {text: row for row, text in enumerate(keys) if text}
    for text in (text for row, text in enumerate(keys) if text and rows[text] != row):
        raise InputError(f"{truth.name}: {key} is {text!r} in several rows; `key` needs a column that tells rows apart")
    found, matches = np.full(len(keys), -1), np.zeros(len(keys), np.int64)
    for cells in table.cells([key, decisions.name]):
        (texts, positions), (names, classes) = cells.texts(key), cells.texts(decisions.name)
        matched = np.array([rows.get(text, -1) for text in texts])[positions]
        found[matched[matched >= 0]] = np.array([decisions.position(name) for name in names])[classes[matched >= 0]]
        np.add.at(matches, matched[matched >= 0], 1)
    for row in np.flatnonzero(matches > 1)[:1]:
        raise InputError(f"{table.name}: {key} is {keys[row]!r} in several rows; `key` needs one that tells rows apart")
    return found


def _require_same_rows(table: Table, truth: Table, numbers: Array, label: str) -> None:
    """Hold the truth's first rows to these rows of the table, in the other columns that the two share.

    A spreadsheet rewrites dates and long numbers, so half of the columns may differ.
    """
    shared = [name for name in truth.names if table.has(name) and name != label and not _RESULTS.fullmatch(name)]
    if shared := shared[:_COMPARED_COLUMNS]:
        ours, theirs = table.texts_at(shared, numbers), truth.texts_at(shared, np.arange(len(numbers)))
        differing = [name for name, *texts in zip(shared, ours, theirs, strict=True) if _disagreement(*texts) > 0.02]
        require(
            2 * len(differing) <= len(shared),
            f"the rows of {truth.name} are not those in the same places of {table.name}: they differ in "
            f"{listing(differing)}; name a column that identifies rows in both with `key`",
        )


def _disagreement(ours: Array, theirs: Array) -> float:
    def agree(one: str, other: str) -> bool:
        numbers = [read_number(text.replace(",", "."), "point") for text in (one, other)]
        return label_key(one) == label_key(other) or (all(map(math.isfinite, numbers)) and _close(*numbers))

    return 1 - sum(map(agree, ours, theirs)) / len(ours)


def _close(one: float, other: float) -> bool:
    """Whole numbers may be identifiers, which differ in their last digit."""
    return one == other if one.is_integer() and other.is_integer() else math.isclose(one, other, rel_tol=1e-5)


def _aligned(truth: Any, result: Any) -> Any:
    """pandas pairs rows by their index, so the same labels in another order are put into the result's."""
    if not (hasattr(truth, "iloc") and hasattr(result, "iloc")) or len(truth) != len(result):
        return truth
    is_sample = any(str(name).startswith(STRATUM_SIZE) for name in getattr(truth, "columns", ()))
    if is_sample or truth.index.equals(result.index):
        return truth
    if truth.index.is_unique and result.index.is_unique and result.index.isin(truth.index).all():
        return truth.loc[result.index]
    require(
        any(np.array_equal(each.index, np.arange(len(each))) for each in (truth, result)),
        "the truth has another index than the result; match their rows with `key`, or reset it to pair them in order",
    )
    return truth


class DecidedTable:
    def __init__(self, arguments: Mapping[str, Any], run: Run) -> None:
        if arguments.get("output") is not None:
            check_form_name(Path(arguments["output"]))
        self._arguments, self._run, result = arguments, run, arguments["result"]
        self._label, self._key, column = (
            None if arguments.get(name) is None else str(arguments[name]) for name in ("label", "key", "column")
        )
        truth = arguments.get("truth") if self._key else _aligned(arguments.get("truth"), result)
        options, truth = options_of(TableOptions, arguments), as_input(truth, "truth")
        table, self._truth = open_tables(run, paths_of(result, "result"), options, truth, arguments.get("layer"))
        if self._label is None and self._truth and self._truth.frame is not None and self._truth.frame.shape[1] == 1:
            self._label = self._truth.names[-1]  # a series
        self._column, self.classes = count_decisions(table, column)

    def write_sample(self, counts: Array, seed: int) -> tuple[str, KeptFile | KeptRows]:
        output, table = self._arguments["output"], self._column.table
        path = output and self._run.staging.path(output)
        numbers, added = write_sample(path, self._column, self.classes, counts, seed)
        if path and table.frame is None:
            return added.column_names[-1], KeptFile(Published.of(path, output), table.options)
        return added.column_names[-1], KeptRows.of(table, added, numbers)

    def pair(self) -> Pairs:
        return pair_table(self._column, self.classes, self._truth, self._label, self._key)

    def rankings(self, pairs: Pairs, matching: Matching) -> Rankings:
        table, label, key = self._column.table, self._label, self._key
        truth = self._truth or table
        return rankings(table, self._column.name, truth, label, key, _sample_ending(truth), pairs, matching)

    def mean_costs(self, costs: str, pairs: Pairs, matching: Matching) -> Doubles:
        table, columns = self._column.table, (str(self._label), self._column.name)
        sides = zip(columns, (pairs.labels, pairs.decided.names), (matching.truths, matching.decisions), strict=True)
        classes = {name: dict(zip(map(label_key, labels), places, strict=True)) for name, labels, places in sides}
        return mean_costs(table, read_entries(costs, matching.classes, table.options), classes, len(matching.classes))
