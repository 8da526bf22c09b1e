"""The examples and unlabelled rows of a table that find learns from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from limen.data.drawing import Map
from limen.data.tables.cells import Cells
from limen.data.tables.columns import Columns, candidates, choose_columns
from limen.data.tables.drawn import affordable_rows, groups_of, matrix_of
from limen.data.tables.labels import Marks, commonest_spellings, label_key, pick_class
from limen.data.tables.reservoir import Drawn, draw
from limen.data.tables.table import Table
from limen.errors import InputError, listing
from limen.estimators.spelling import fold
from limen.maths.find.sample import MAX_EXAMPLES, MAX_UNLABELLED, Sample
from limen.maths.records import Array

_EXAMPLE, _UNLABELLED = "example", "unlabelled"
_LABEL_NAMES = frozenset({"class", "label", "target"})


@dataclass(frozen=True)
class FindRows:
    """`example_count` is of all that exist; `example_places` and `group_names` are of those in the sample."""

    sample: Sample
    columns: Columns
    total_rows: int
    example_count: int
    target: str | None
    marks: Marks | None
    example_places: list[str]
    group_names: list[str] | None


@dataclass(frozen=True)
class _Marked:
    """Marked rows are examples. All other rows, which without marks is all, fall to `others`."""

    marks: Marks | None
    others: str | None
    width: int

    @property
    def column(self) -> str | None:
        return self.marks.column if self.marks else None

    def of(self, key: str) -> str | None:
        return _EXAMPLE if self.marks and self.marks.is_example(key) else self.others

    def quotas(self, counts: Mapping[str, int]) -> Mapping[str, int]:
        most = affordable_rows(self.width)
        quotas = {_EXAMPLE: min(MAX_EXAMPLES, most // 2), _UNLABELLED: min(MAX_UNLABELLED, most)}
        return {stratum: quotas[stratum] for stratum in counts}


def sample_for_find(
    table: Table,
    *,
    examples: Table | None = None,
    label: str | None = None,
    target: object = None,
    group: str | None = None,
    seed: int = 0,
    map_pieces: Map = map,
) -> FindRows:
    """Draw examples, from the rows marked in `label` or from a second table, and unlabelled rows."""
    home = examples or table
    if label is None and (examples is None or target is not None):
        raise InputError(f"name the column that marks the examples with --label; {home.name} has {listing(home.names)}")
    roles = {home.column(name): role for name, role in ((group, "the group"), (label, "the label")) if name}
    names, left_out = candidates(table, {table.column(name): role for name, role in roles.items() if table.has(name)})
    marks = Marks(home.column(label), None if target is None else label_key(target)) if label else None
    if examples is None:
        known = data = draw(table, [*names, *roles], _Marked(marks, _UNLABELLED, len(names)), seed, map_pieces)
        marks, typed = _confirm(marks, target, known, table)
        left_out |= _label_like(known, names, table)
        columns = choose_columns(table, data.cells, data.strata == _EXAMPLE, data.total_rows, left_out)
        sampled, strata = data.cells, data.strata
    else:
        left_out |= _absent_from(examples, names, table)
        names = [name for name in names if name not in left_out]
        others = None if marks else _EXAMPLE
        known = draw(examples, [*names, *roles], _Marked(marks, others, len(names)), seed, map_pieces)
        marks, typed = None, _confirm(marks, target, known, examples)[1]
        data = draw(table, names, _Marked(None, _UNLABELLED, len(names)), seed, map_pieces)
        left_out |= _label_like(known, names, table)
        outcomes = np.concatenate([data.strata, known.strata]) == _EXAMPLE
        columns = choose_columns(table, data.cells, outcomes, data.total_rows, left_out, known.cells)
        sampled, strata = known.cells + data.cells, np.concatenate([known.strata, data.strata])
    if not data.counts[_UNLABELLED]:
        raise InputError(f"every row of {table.name} is marked as an example, so there is nothing to search")
    chosen = np.flatnonzero(strata == _EXAMPLE)
    groups, group_names = groups_of(known.cells, home.column(group), chosen) if group else (None, None)
    sample = Sample(matrix_of(sampled, columns.features), chosen, np.flatnonzero(strata == _UNLABELLED), groups)
    places = _places(known.cells, chosen)
    return FindRows(sample, columns, data.total_rows, known.counts[_EXAMPLE], typed, marks, places, group_names)


def _confirm(marks: Marks | None, target: object, drawn: Drawn, home: Table) -> tuple[Marks | None, str | None]:
    """Now that the labels are known, the marks of exactly one class, and that class as typed."""
    if marks is None:
        return None, None
    key = marks.key
    if key is None or not drawn.counts[_EXAMPLE]:
        key = pick_class(target, drawn.spellings, f"column {marks.column!r} of {home.name}")
    return Marks(marks.column, key), commonest_spellings(drawn.spellings).get(key, str(target))


def _absent_from(examples: Table, names: Sequence[str], table: Table) -> dict[str, str]:
    absent = [name for name in names if not examples.has(name)]
    if absent and (table.options.features or len(names) - len(absent) < min(2, len(absent))):
        raise InputError(
            f"{examples.name} lacks the columns {listing(absent)} of {table.name}; it has {listing(examples.names)}. "
            "Give whole rows, or mark the examples in a column of the data and name it with --label"
        )
    return dict.fromkeys(absent, f"not in {examples.name}")


def _label_like(known: Drawn, names: Sequence[str], table: Table) -> dict[str, str]:
    """A column named as a label, in which all examples agree, would be all that the model learned."""
    suspects = [] if table.options.features else [name for name in names if fold(name) in _LABEL_NAMES]
    examples = np.flatnonzero(known.strata == _EXAMPLE)
    return {name: "a label" for name in suspects if len(groups_of(known.cells, name, examples)[1]) == 1}


def _places(sample: Sequence[Cells], chosen: Array) -> list[str]:
    rows = [(cells, row) for cells in sample for row in range(len(cells))]
    return [cells.place(row) for cells, row in map(rows.__getitem__, chosen)]
