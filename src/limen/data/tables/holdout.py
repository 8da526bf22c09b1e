"""Labelled rows that a rule is judged on and never learns from: a second table, or a later period of the first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from limen.core.records import Array, Doubles, Mask, require
from limen.core.sample import Sample
from limen.core.text import label_key
from limen.data.options import LabelOptions
from limen.data.source import Draw
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.cells import Cells
from limen.data.tables.costs import costs_of_rows, read_entries
from limen.data.tables.options import TableOptions, format_of, is_table
from limen.data.tables.parse.numbers import read_number
from limen.data.tables.table import Table, open_table
from limen.errors import InputError, listing, quoted


@dataclass(frozen=True)
class Period:
    """The rows from `start` on, in a column of dates or numbers."""

    column: str
    kind: str
    start: float

    @classmethod
    def of(cls, table: Table, text: str) -> "Period":
        column, _, start = (part.strip() for part in text.rpartition("="))
        example = 'as in "issued=2024-01-01" or "year=2024"'
        require(bool(column and start), f"`holdout_from`: cannot read {quoted(text)}; give COLUMN=START, {example}")
        column = table.column(column if table.has(column) else column.removesuffix(">").strip())
        if np.isfinite(number := read_number(start, "point")):
            return cls(column, "number", number)
        try:
            return cls(column, "date", float((np.datetime64(start) - np.datetime64(0, "s")) / np.timedelta64(1, "D")))
        except ValueError:
            raise InputError(f"`holdout_from`: {quoted(start)} is no number or date; write it {example}") from None

    def holds(self, cells: Cells, labelled: Mask | bool = True) -> Mask:
        values = cells.attempt(self.column, self.kind)
        for row in np.flatnonzero(~np.isfinite(values) & labelled)[:1]:
            raise cells.fault(
                self.column,
                row,
                f"is no {self.kind}, so `holdout_from` cannot place it; fill it in, or give the start as the column "
                "has it: a date as 2024-01-01",
            )
        return values >= self.start


@dataclass(frozen=True)
class Holdout:
    """Its rows are read in the terms of the `sample` that is learned from, whose `groups` have these keys."""

    table: Table
    period: Period | None
    options: LabelOptions
    sample: Sample
    groups: frozenset[str]

    @property
    def absent(self) -> list[int]:
        """The positions of the features that the table lacks."""
        return [at for at, feature in enumerate(self.sample.features) if not self.table.has(feature.name)]

    def blocks(self, used: Array) -> Iterator[tuple[Sample, int]]:
        """All labelled rows, and how many of a block are in those groups. Only the `used` columns must be there."""
        table, options, sample = self.table, self.options, self.sample
        read = sorted({*range(len(sample.features))} - {*self.absent} | {*used.tolist()})
        features = tuple(sample.features[at] for at in read)
        TableBlocks(table, features)  # which names any columns that are absent
        group = table.column(options.group) if options.group and table.has(options.group) else None
        entries = read_entries(options.costs, sample.classes, TableOptions(sheet=options.costs_sheet))
        priced = [table.column(cost) for cost in entries.values() if isinstance(cost, str)]
        label, weight = (name and table.column(name) for name in (options.label, options.weight))
        assert label
        roles = [label, *priced, *filter(None, [weight, group, self.period.column if self.period else None])]
        known = {label_key(name): position for position, name in enumerate(sample.classes)} | {"": -1}
        for cells in table.cells([*(feature.name for feature in features), *roles]):
            texts, places = cells.texts(label)
            labels = np.array([known.get(label_key(text), -2) for text in texts])[places]
            for row in np.flatnonzero(labels == -2)[:1]:
                raise cells.fault(label, row, f"is none of the classes that were learned, {listing(sample.classes)}")
            kept = (labels >= 0) & (self.period.holds(cells, labels >= 0) if self.period else True)
            if kept.any():
                cells, labels = cells.take(np.flatnonzero(kept)), labels[kept]
                rows = np.full((len(labels), len(sample.features)), np.nan)
                rows[:, read] = cells.matrix(features)
                names, places = cells.texts(group) if group else ([], np.empty(0, int))
                familiar = np.array([label_key(name) in self.groups for name in names], bool)[places]
                block = Sample(
                    rows,
                    sample.features,
                    labels,
                    sample.classes,
                    weights=row_weights(cells, weight) if weight else None,
                    row_costs=costs_of_rows(table, cells, entries, labels, len(sample.classes)) if priced else None,
                )
                yield block, int(familiar.sum())


def row_weights(cells: Cells, name: str) -> Doubles:
    weights = cells.numbers(name)
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise cells.fault(name, row, "is no weight; give a number from 0 up")
    return weights


def period_of(table: Table, options: LabelOptions) -> Period | None:
    require(
        options.holdout is None or options.holdout_from is None,
        "`holdout` and `holdout_from` each name the rows to hold out; give only one",
    )
    return None if options.holdout_from is None else Period.of(table, str(options.holdout_from))


def with_holdout(draw: Draw, table: Table, cells: Sequence[Cells], options: LabelOptions) -> Draw:
    """The draw, whose rows are these cells, without any of a later period."""
    sample, is_later = draw.sample, np.zeros(len(draw.sample.rows), bool)
    learned = [part.texts(table.column(options.group)) for part in cells] if options.group else []
    if period := period_of(table, options):
        is_later = np.concatenate([period.holds(part) for part in cells])
        for side, rows in (("before", ~is_later), ("from", is_later)):
            require(
                rows.any(), f"`holdout_from`: no labelled row lies {side} {options.holdout_from}; choose another start"
            )
        sample = sample.take(np.flatnonzero(~is_later))
        draw = replace(draw, sample=sample, account={**draw.account, "drawn": len(sample.rows)})
    elif options.holdout is None:
        return draw
    else:
        require(
            is_table(options.holdout), f"`holdout`: {options.holdout} is no table; give rows like those of {table.name}"
        )
        sheet = table.options.sheet if format_of(Path(str(options.holdout))) == "workbook" else None
        table = open_table([options.holdout], replace(table.options, sheet=sheet))
    names = compress((texts[place] for texts, places in learned for place in places), ~is_later)
    groups = frozenset(map(label_key, set(names))) - {""}
    return replace(draw, holdout=Holdout(table, period, options, sample, groups))
