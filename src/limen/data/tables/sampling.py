"""The sample that a model learns from, drawn from a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from limen.core.costs import MAX_CLASSES
from limen.core.features import Features
from limen.core.records import Array, Doubles, Label, require
from limen.core.sample import UNLABELLED, Map, Quota, Sample
from limen.core.text import fold, label_key
from limen.data.options import LabelOptions
from limen.data.source import Draw, Schema
from limen.data.tables.cells import Cells
from limen.data.tables.columns import candidates, choose_columns
from limen.data.tables.costs import (
    cost_columns,
    costs_of_rows,
    further_decisions,
    read_costs,
    read_entries,
    stakes_to_learn_from,
)
from limen.data.tables.holdout import period_of, row_weights, with_holdout
from limen.data.tables.options import TableOptions
from limen.data.tables.parse.labels import NOUGHTS, Marker, commonest_spellings, in_order, pick_roles
from limen.data.tables.parse.numbers import MISSING
from limen.data.tables.reservoir import Drawn, draw
from limen.data.tables.table import Table
from limen.errors import InputError, listing

MAX_SAMPLE_CELLS = 8_000_000
_EXAMPLE, _UNLABELLED = "\0example", "\0unlabelled"  # strata that no label can spell
_LABEL_NAMES = frozenset({"class", "label", "target"})


@dataclass(frozen=True)
class _Strata:
    """Rows by their label in the `column`. With a `marker`, rows that it does not mark fall to `others`."""

    quota: Quota
    column: str | None = None
    marker: Marker | None = None
    others: str | None = None

    def of(self, key: str) -> str | None:
        if self.marker is None:
            return key or self.others
        return key if self.marker.role(key) else self.others

    def quotas(self, counts: Mapping[str, int]) -> Mapping[str, int]:
        if len(counts) > MAX_CLASSES:
            raise InputError(f"column {self.column!r} holds over {MAX_CLASSES} classes; check that `label` names it")
        most = self.quota.per_class(np.array([count for key, count in counts.items() if key != _UNLABELLED], np.int64))
        return {key: self.quota.unlabelled if key == _UNLABELLED else most for key in counts}


def sample_table(
    table: Table, examples: Table | None, options: LabelOptions, quota: Quota, seed: int = 0, map_chunks: Map = map
) -> tuple[Draw, Marker | None]:
    """Labelled rows, from the table or a second one, and the marker that tells the examples among them.

    If the quota has unlabelled rows, only marked rows are labelled, and if it has no labelled ones none need be.
    Otherwise thinned classes are weighted up.
    """
    home, finding = examples or table, quota.unlabelled > 0
    table = table if finding else home
    require(
        not options.no_counter_examples,
        "a table has counter-examples only with `not_`; leave out `no_counter_examples`",
    )
    is_blank = finding and not quota.labelled
    if options.label is None and not is_blank and not (finding and examples and not options.named + options.not_):
        what = "marks the examples" if finding else "holds the classes"
        raise InputError(f"name the column that {what} with `label`; {home.name} has {listing(home.names)}")
    priced = [name for name in cost_columns(options.costs) if home.has(name)]
    period = period_of(home, options)
    given = {
        period and period.column: "the period",
        options.weight: "the weight",
        options.group: "the group",
        options.label: "the label",
    }
    roles = {home.column(name): role for name, role in (dict.fromkeys(priced, "a cost") | given).items() if name}
    names, left_out = candidates(table, {table.column(name): role for name, role in roles.items() if table.has(name)})
    for name in stakes_to_learn_from(table, priced, options.learn_from_costs):
        if roles[name] == "a cost":
            names.append(name)
            del left_out[name]
    left_out |= {} if home is table else _absent_from(home, names, table)
    names = [name for name in names if name not in left_out]
    quota = quota.within(max(MAX_SAMPLE_CELLS // max(len(names), 1), 1_000))
    label = home.column(options.label) if options.label else None
    roles_named = (tuple(map(label_key, given)) for given in (options.named, options.not_))
    marker = Marker(label, *roles_named) if finding and label else None
    others = None if not finding else _UNLABELLED if home is table else None if label else _EXAMPLE
    known = draw(home, [*names, *roles], _Strata(quota, label, marker, others), seed, map_chunks)
    if marker and (every := _with_noughts(marker, known, home is table)):
        marker = every
        known = draw(home, [*names, *roles], _Strata(quota, label, marker, others), seed, map_chunks)
    data = known
    if home is not table:
        data = draw(table, names, _Strata(quota, others=_UNLABELLED), seed, map_chunks)
    apart = [] if home is table else [known]
    keys = in_order(known.counts) if not finding else [_EXAMPLE]
    if marker:
        where = f"column {label!r} of {home.name}"
        held = [*known.spellings, *(known.counts.keys() - {_UNLABELLED})]
        marker = pick_roles(options.named or marker.keys, options.not_, held, where)
        marker = marker._replace(column=str(label))
        keys = [*marker.keys, *marker.against]
    sought = len(marker.keys) if marker else 1
    if finding:
        require(data.counts[_UNLABELLED] > 0, f"every row of {table.name} has a label, so there is nothing to search")
        left_out |= _label_like(known, keys[0], names, table)
    classes: tuple = (None,) if label is None else _classes(home, label, known, keys, not finding or sought > 1)
    positions = {key: position for position, key in enumerate(keys)} | {_UNLABELLED: UNLABELLED}
    labels = np.array([positions[key] for part in (data, *apart) for key in part.strata], np.int32)
    columns = choose_columns(table, data.cells, labels, data.total_rows, left_out, known.cells if apart else ())
    cells = [each for part in (data, *apart) for each in part.cells]
    sample = Sample(matrix_of(cells, columns.features), columns.features, labels, classes, sought=sought)
    is_closed = sought > 1 and not options.named + options.not_
    sample = replace(sample, selection=options.selection or "random", closed=is_closed)
    if finding:
        sample = replace(sample, ids=np.r_[data.numbers, np.full(len(labels) - len(data.numbers), -1)])
    counts = [known.counts[key] for key in (keys[:sought] if finding else keys)]
    places = _places(cells, sample.examples) if finding else []
    if options.group:
        groups, places = groups_of(known.cells, home.column(options.group), np.arange(len(known.strata)))
        sample = replace(sample, groups=np.r_[len(places) + np.arange(len(labels) - len(groups)), groups])
    account = {"used": sum(counts), "drawn": len(sample.examples if finding else sample.labelled)}
    account |= {"counter_examples": sum(known.counts[key] for key in keys[sought:])} if options.not_ else {}
    account |= {"outside": 0, "on_nodata": 0} if finding else {"unlabelled": known.total_rows - sum(counts)}
    drawn = Draw(
        sample, Schema(columns.features, table.options.missing), account, places, None, columns.left_out, columns.notes
    )
    if is_closed and marker and (unmarked := NOUGHTS.intersection(map(label_key, known.spellings)) - {*marker.keys}):
        note = f"Rows with {listing(sorted(unmarked))} in {label!r} were read as unlabelled, and given a class."
        drawn = replace(drawn, notes=(*drawn.notes, note))
    if not finding:
        return with_holdout(_priced(drawn, table, cells, options, counts), table, cells, options), None
    drawn = replace(drawn, population=data.counts[_UNLABELLED])
    return drawn if apart or is_blank else replace(drawn, marked_among=data.total_rows, marked=tuple(counts)), marker


def _with_noughts(marker: Marker, known: Drawn, is_searched: bool) -> Marker | None:
    """Among several classes, 0 or "no" is one more, unless it fills most of the unmarked rows."""
    keys, held = known.counts.keys() - {_UNLABELLED}, set(map(label_key, known.spellings))
    if marker.keys or marker.against or len(keys) < 2 or held.isdisjoint(NOUGHTS):
        return None
    noughts = sum(count for text, count in known.spellings.items() if label_key(text) in NOUGHTS)
    if is_searched and 2 * noughts >= known.counts[_UNLABELLED]:
        return None
    return marker._replace(keys=tuple(in_order(keys | held & NOUGHTS)))


def _priced(drawn: Draw, table: Table, cells: Sequence[Cells], options: LabelOptions, counts: Sequence[int]) -> Draw:
    """With the weights and the costs. Where those are by row, the matrix holds each class's mean."""
    sample, reading, row_costs = drawn.sample, TableOptions(sheet=options.costs_sheet), None
    labels, count = sample.labels, len(sample.classes)
    if any(map(table.has, cost_columns(options.costs))):
        entries = read_entries(options.costs, sample.classes, reading)
        parts = zip(cells, np.split(labels, np.cumsum([len(part) for part in cells])[:-1]), strict=True)
        row_costs = np.concatenate([costs_of_rows(table, part, entries, own, count) for part, own in parts])
        matrix = np.array([row_costs[labels == truth].mean(axis=0) for truth in range(count)])
    else:
        matrix = read_costs(options.costs, sample.classes, reading)
    weights = _weights(cells, table.column(options.weight) if options.weight else None, labels, counts)
    notes = (*drawn.notes, *_fit_notes(sample.classes, drawn.left_out, options.costs), *_copies_of_the_label(sample))
    sample = replace(sample, further=further_decisions(options.costs, sample.classes, options.costs_sheet))
    return replace(drawn, sample=replace(sample, weights=weights, row_costs=row_costs), costs=matrix, notes=notes)


def matrix_of(sample: Sequence[Cells], features: Features) -> Doubles:
    matrices = [cells.matrix(features) for cells in sample]
    return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)


def groups_of(sample: Sequence[Cells], name: str, chosen: Array) -> tuple[Array, list[str]]:
    """The group of each chosen row, and the name of each group. A row without one is a group of its own."""
    blocks = (cells.texts(name) for cells in sample)
    cells = np.concatenate([np.array(texts, object)[positions] for texts, positions in blocks])[chosen]
    keys = {text: label_key(text) for text in set(cells)}
    found: dict[str | int, tuple[int, str]] = {}
    groups = [found.setdefault(keys[text] or row, (len(found), text))[0] for row, text in enumerate(cells)]
    return np.array(groups, np.int32), [text for _, text in found.values()]


def _absent_from(examples: Table, names: Sequence[str], table: Table) -> dict[str, str]:
    absent = [name for name in names if not examples.has(name)]
    if absent and (table.options.features or len(names) - len(absent) < min(2, len(absent))):
        raise InputError(
            f"{examples.name} lacks the columns {listing(absent)} of {table.name}; it has {listing(examples.names)}. "
            "Give whole rows, or mark the examples in a column of the data and name it with `label`"
        )
    return dict.fromkeys(absent, f"not in {examples.name}")


def _label_like(known: Drawn, key: str, names: Sequence[str], table: Table) -> dict[str, str]:
    """A column named as a label, in which all examples agree, would be all that the model learned."""
    suspects = [] if table.options.features else [name for name in names if fold(name) in _LABEL_NAMES]
    examples = np.flatnonzero(known.strata == key)
    return {name: "a label" for name in suspects if len(groups_of(known.cells, name, examples)[1]) == 1}


def _places(sample: Sequence[Cells], chosen: Array) -> list[str]:
    rows = [(cells, row) for cells in sample for row in range(len(cells))]
    return [cells.place(row) for cells, row in map(rows.__getitem__, chosen)]


def _classes(table: Table, label: str, drawn: Drawn, keys: Sequence[str], are_decided: bool) -> tuple[Label, ...]:
    """As typed. Those that are written as decisions take the column's type if that is whole numbers or booleans."""
    spellings = commonest_spellings(drawn.spellings)
    texts = [spellings.get(key, key) for key in keys]
    if not are_decided:
        return tuple(texts)
    if len(texts) < 2:
        held = f"only {texts[0]!r}" if texts else "no labels"
        raise InputError(f"column {label!r} of {table.name} holds {held}; fit needs two classes or more")
    types = [part.schema[part.position(label)].type for part in table.parts]
    is_whole = table.frame is not None and pa.types.is_floating(types[0])  # as pandas holds whole numbers with gaps
    if all(map(pa.types.is_integer, types)) or (is_whole and all(text.lstrip("-").isdigit() for text in texts)):
        return tuple(map(int, texts))
    if all(map(pa.types.is_boolean, types)):
        return tuple(text == "true" for text in texts)
    return tuple(texts)


def _weights(sample: Sequence[Cells], name: str | None, labels: Array, counts: Sequence[int]) -> Doubles | None:
    thinning = (np.array(counts) / np.bincount(labels))[labels]
    if name is None:
        return thinning if sum(counts) > len(labels) else None
    return thinning * np.concatenate([row_weights(cells, name) for cells in sample])


def _fit_notes(classes: Sequence[Label], left_out: Mapping[str, str], costs: Any) -> tuple[str, ...]:
    notes = [
        f"{label!r} was taken to be a class; if it stands for no label, give `missing` {label}."
        for label in classes
        if fold(str(label)) in MISSING - {"none"}
    ]
    unused = [name for name, reason in left_out.items() if reason == "a cost"]
    if unused and costs is None:
        notes.append(f'The cost columns were not used; to use one, give `costs` "TRUE CLASS as DECISION={unused[0]}".')
    elif stakes := [name for name in unused if fold(name) in map(fold, cost_columns(costs))]:
        notes.append(f"`learn_from_costs` lets the rule weigh {listing(stakes)}, if known before deciding.")
    return tuple(notes)


def _copies_of_the_label(sample: Sample) -> Iterator[str]:
    """A column with one value for each class is the label under another name, and makes the rule look perfect."""
    labels = sample.labels
    _, firsts = np.unique(labels, return_index=True)
    for feature, values in zip(sample.features, sample.rows.T, strict=True):
        if len(np.unique(values[firsts])) == len(firsts) and np.array_equal(values, values[firsts][labels], True):
            yield f"{feature.name!r} has one value for each class; if it only restates the label, give it to `ignore`."
