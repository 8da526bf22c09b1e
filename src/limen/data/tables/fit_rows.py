"""The labelled rows of a table that fit learns from, with their weights and costs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from limen.data.drawing import Map, even_quota
from limen.data.tables.cells import Cells
from limen.data.tables.columns import Columns, candidates, choose_columns
from limen.data.tables.costs import cost_columns, read_costs, read_entries
from limen.data.tables.drawn import affordable_rows, groups_of, matrix_of
from limen.data.tables.labels import commonest_spellings, in_order
from limen.data.tables.numbers import MISSING
from limen.data.tables.options import DEFAULTS, TableOptions
from limen.data.tables.reservoir import Drawn, draw
from limen.data.tables.row_costs import costs_of_rows
from limen.data.tables.table import Table
from limen.errors import InputError
from limen.estimators.spelling import fold
from limen.maths.records import Array, Doubles, Label
from limen.maths.rule.costs import MAX_CLASSES


@dataclass(frozen=True)
class FitRows:
    """With `row_costs`, `costs` holds each class's mean. `class_counts` is of the whole table."""

    rows: Doubles
    labels: Array
    classes: tuple[Label, ...]
    costs: Doubles
    row_costs: Doubles | None
    weights: Doubles | None
    groups: Array | None
    columns: Columns
    total_rows: int
    class_counts: list[int]
    unlabelled_rows: int


@dataclass(frozen=True)
class _Classes:
    """Small classes are kept whole, and the others share the remaining rows equally."""

    column: str
    most: int
    where: str

    def of(self, key: str) -> str | None:
        return key or None

    def quotas(self, counts: Mapping[str, int]) -> Mapping[str, int]:
        if len(counts) > MAX_CLASSES:
            raise InputError(
                f"{self.where} holds over {MAX_CLASSES} classes; check that --label names the right column"
            )
        return dict.fromkeys(counts, even_quota(np.array(list(counts.values()), np.int64), self.most))


def sample_for_fit(
    table: Table,
    *,
    label: str,
    max_rows: int,
    costs: str | Path | None = None,
    cost_options: TableOptions = DEFAULTS,
    weight: str | None = None,
    group: str | None = None,
    seed: int = 0,
    map_pieces: Map = map,
) -> FitRows:
    """Draw labelled rows. Where a class is thinned, its rows are weighted to stand for the whole of it."""
    label = table.column(label)
    where = f"column {label!r} of {table.name}"
    priced = [name for name in cost_columns(costs) if table.has(name)]
    given = [*((name, "a cost") for name in priced), (weight, "the weight"), (group, "the group"), (label, "the label")]
    roles = {table.column(name): role for name, role in given if name}
    names, left_out = candidates(table, roles)
    strata = _Classes(label, min(max_rows, affordable_rows(len(names))), where)
    drawn = draw(table, [*names, *roles], strata, seed, map_pieces)
    keys = in_order(drawn.counts)
    classes = _classes(table, label, drawn, keys, where)
    positions = {key: position for position, key in enumerate(keys)}
    labels = np.array([positions[key] for key in drawn.strata], np.int32)
    counts = [drawn.counts[key] for key in keys]
    weights = _weights(drawn.cells, table.column(weight) if weight else None, labels, counts)
    if priced:
        entries = read_entries(costs, classes, cost_options)
        parts = zip(drawn.cells, np.split(labels, np.cumsum([len(cells) for cells in drawn.cells])[:-1]), strict=True)
        row_costs = np.concatenate([costs_of_rows(table, cells, entries, own, len(classes)) for cells, own in parts])
        matrix = np.array([row_costs[labels == truth].mean(axis=0) for truth in range(len(classes))])
    else:
        row_costs, matrix = None, read_costs(costs, classes, cost_options)
    columns = choose_columns(table, drawn.cells, labels, drawn.total_rows, left_out)
    rows = matrix_of(drawn.cells, columns.features)
    notes = (*columns.notes, *_fit_notes(classes, columns, costs), *_copies_of_the_label(rows, labels, columns))
    return FitRows(
        rows=rows,
        labels=labels,
        classes=classes,
        costs=matrix,
        row_costs=row_costs,
        weights=weights,
        groups=groups_of(drawn.cells, table.column(group), np.arange(len(labels)))[0] if group else None,
        columns=columns._replace(notes=notes),
        total_rows=drawn.total_rows,
        class_counts=counts,
        unlabelled_rows=drawn.total_rows - sum(counts),
    )


def _classes(table: Table, label: str, drawn: Drawn, keys: Sequence[str], where: str) -> tuple[Label, ...]:
    """As typed, and in the column's own type if that is whole numbers or booleans."""
    spellings = commonest_spellings(drawn.spellings)
    texts = [spellings.get(key, key) for key in keys]
    if len(texts) < 2:
        raise InputError(
            f"{where} holds {f'only {texts[0]!r}' if texts else 'no labels'}; fit needs two classes or more"
        )
    types = [part.schema[part.position(label)].type for part in table.parts]
    if all(map(pa.types.is_integer, types)):
        return tuple(map(int, texts))
    if all(map(pa.types.is_boolean, types)):
        return tuple(text == "true" for text in texts)
    return tuple(texts)


def _weights(sample: Sequence[Cells], name: str | None, labels: Array, counts: Sequence[int]) -> Doubles | None:
    thinning = (np.array(counts) / np.bincount(labels))[labels]
    if name is None:
        return thinning if sum(counts) > len(labels) else None
    for cells in sample:
        for row in np.flatnonzero(~(cells.numbers(name) >= 0))[:1]:
            raise cells.fault(name, row, "is no weight; give a number from 0 up")
    return thinning * np.concatenate([cells.numbers(name) for cells in sample])


def _fit_notes(classes: Sequence[Label], columns: Columns, costs: str | Path | None) -> tuple[str, ...]:
    notes = [
        f"{label!r} was taken to be a class; if it stands for no label, give --missing {label}."
        for label in classes
        if fold(str(label)) in MISSING - {"none"}
    ]
    unused = [name for name, reason in columns.left_out.items() if reason == "a cost"]
    if unused and costs is None:
        notes.append(f'The cost columns were not used; to use one, give --costs "TRUE CLASS as DECISION={unused[0]}".')
    return tuple(notes)


def _copies_of_the_label(rows: Doubles, labels: Array, columns: Columns) -> Iterator[str]:
    """A column with one value for each class is the label under another name, and makes the rule look perfect."""
    _, firsts = np.unique(labels, return_index=True)
    for feature, values in zip(columns.features, rows.T, strict=True):
        if len(np.unique(values[firsts])) == len(firsts) and np.array_equal(values, values[firsts][labels], True):
            yield f"{feature.name!r} has one value for each class; if it only restates the label, give it to --ignore."
