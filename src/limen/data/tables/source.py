"""A table as a source: its rows are sampled in one pass, and written again with the decisions beside them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa

from limen.core.kin import digests
from limen.core.records import Array, require, settle
from limen.core.sample import COUNTER_EXAMPLE, EXAMPLE, Quota
from limen.data.memory import Input, Published, as_input
from limen.data.options import LabelOptions, Outputs, options_of
from limen.data.run import Run
from limen.data.source import Decider, Draw, Schema, Settled, Source, Written
from limen.data.tables.blocks import TableBlocks
from limen.data.tables.formats.results import Categorical, result_column
from limen.data.tables.kept import KeptFile, KeptRows
from limen.data.tables.options import TableOptions, check_output, format_in, is_table
from limen.data.tables.sinks import open_sink
from limen.data.tables.table import Table, open_table


class TableSource(Source):
    unit = "row"

    def __init__(self, data: Any, arguments: Mapping[str, Any], run: Run, schema: Schema | None) -> None:
        options = options_of(TableOptions, arguments)
        if schema is not None:
            options = replace(options, missing=(*schema.missing, *options.missing))
        second = as_input(arguments.get("examples"), "examples"), arguments.get("examples_sheet")
        self.data, self._examples = open_tables(run, data, options, *second)
        self._blocks = TableBlocks(self.data, schema.features if schema else ())

    @staticmethod
    def check_outputs(outputs: Outputs) -> None:
        if outputs.output is not None:
            check_output(outputs.output)

    def draw(self, labels: LabelOptions, quota: Quota, seed: int, run: Run) -> Draw:
        from limen.data.tables.sampling import sample_table

        draw, marker = sample_table(self.data, self._examples, labels, quota, seed, run.mapper("Sampling"))
        features, excluded = draw.schema.features, None
        if self._examples and marker and marker.against:
            excluded = _counter_examples(TableBlocks(self._examples, features, marker), run)
        self._blocks = TableBlocks(self.data, features, None if self._examples else marker, excluded)
        return draw

    def write(self, decider: Decider, outputs: Outputs, run: Run) -> Written:
        """Workers read, score and encode while this thread writes."""
        _require_rows(decider)
        layers: tuple[str, ...] = ("score", "probability", *["p_value"] * outputs.p_values)
        counts, totals, unseen = np.zeros(len(decider.model.labels), np.int64), None, Counter[str]()
        names = ["predicted", *layers, *(f"probability_{name}" for name in decider.probability_names)]
        require(len(set(names)) == len(names), "'none of these' is what rows of no class are called; rename that class")
        names += [f"reason_{place + 1}" for place in range(decider.reasons)]
        layers += ("probabilities",) * bool(decider.probability_names)
        path = outputs.output and run.staging.path(outputs.output)
        keeps, added = path is None or self.data.frame is not None, []
        with open_sink(path, self._blocks, names) as sink:
            encode = partial(_encode, sink.encode, sink.names if keeps else {})
            work = partial(_decide, self._blocks, self.settled, decider, layers, names, encode)
            for (encoded, columns), decided, more, new in run.mapper("Deciding")(work, self._blocks.chunks()):
                sink.write(encoded)
                added += [columns] * keeps
                if path:
                    run.staging.write_behind(outputs.output)
                counts, totals = counts + decided, more if totals is None else totals.joined(more)
                unseen.update(new)
        if keeps:
            kept: Any = KeptRows.of(self.data, pa.Table.from_batches(added))
        else:
            kept = KeptFile(Published.of(path, outputs.output), self.data.options)
        return Written(counts, totals, _notes(unseen, sink.names), kept)

    def count(self, decider: Decider, run: Run) -> Written:
        work = partial(_decide, self._blocks, self.settled, decider, (), ["predicted"], _unwritten)
        _, counts, totals, _ = zip(*run.mapper("Counting")(work, self._blocks.chunks()), strict=True)
        return Written(np.sum(counts, axis=0), reduce(lambda one, other: one.joined(other), totals))

    def scores(self, decider: Decider, run: Run) -> Iterator[Array]:
        _require_rows(decider)
        return run.mapper("Ranking")(partial(_score, self._blocks, self.settled, decider), self._blocks.chunks())


def _require_rows(decider: Decider) -> None:
    require(
        decider.model.radius == 0,
        "this model lets neighbouring pixels help decide, and rows of a table have none; "
        "learn it again with `no_neighbours`",
    )


def _counter_examples(examples: TableBlocks, run: Run) -> Array:
    """The digests of them all, since the sample may hold only some; but for those that are the same as an example."""
    parts = run.mapper("Sampling")(partial(_digests, examples), examples.chunks())
    rows, known = map(np.concatenate, zip(*parts, strict=True))
    return np.setdiff1d(rows[known == COUNTER_EXAMPLE], rows[known == EXAMPLE])


def _digests(blocks: TableBlocks, chunk: Any) -> tuple[Array, Array]:
    block = blocks.read(chunk)
    return digests(block.rows), block.known


def _score(blocks: TableBlocks, settled: Settled | None, decider: Decider, chunk: Any) -> Array:
    block = blocks.read(chunk)
    is_open = block.known == 0
    if settled:
        is_open[_settled_in(chunk, settled).ids] = False
    return decider.decide(block.rows, ["score"])[0].layers["score"][is_open]


def _settled_in(chunk: Any, settled: Settled) -> Settled:
    own = settled.between(chunk.first_row, chunk.first_row + chunk.rows)
    return own._replace(ids=own.ids - chunk.first_row)


def _decide(
    blocks: TableBlocks,
    settled: Settled | None,
    decider: Decider,
    layers: Sequence[str],
    names: Sequence[str],
    encode: Any,
    chunk: Any,
) -> tuple:
    block, labels = blocks.read(chunk), decider.model.labels
    results, totals = decider.decide(block.rows, layers, block.known)
    if settled:
        rows, decisions = (
            each[block.known[_settled_in(chunk, settled).ids] == 0] for each in _settled_in(chunk, settled)
        )
        results.decisions[rows] = decisions
        settle(results.layers, rows, decisions)
    columns = [column for layer in layers for column in np.atleast_2d(results.layers[layer])]
    reasons = [Categorical(*reason) for reason in decider.explain(block.rows)]
    encoded = encode(block, dict(zip(names, [Categorical(results.decisions, labels), *columns, *reasons], strict=True)))
    return encoded, np.bincount(results.decisions, minlength=len(labels)), totals, block.unseen


def _encode(encode: Any, kept: Mapping[str, str], block: Any, results: Mapping[str, Any]) -> tuple[Any, pa.RecordBatch]:
    """What the sink writes, and the results that are kept, under the names that they are written with."""
    return encode(block, results), pa.record_batch({new: result_column(results[name]) for name, new in kept.items()})


def _unwritten(block: Any, results: Mapping[str, Any]) -> None:
    pass


def _notes(unseen: Counter[str], names: Mapping[str, str]) -> tuple[str, ...]:
    notes = []
    if unseen:
        listed = ", ".join(f"{count:,} in {column}" for column, count in unseen.most_common())
        notes.append(f"Some categories are new to the model ({listed}); each counts as none of the known ones.")
    if any(asked != written for asked, written in names.items()):
        notes.append(f"The table has columns of the usual names, so the results are in {', '.join(names.values())}.")
    return tuple(notes)


def open_tables(
    run: Run, paths: Sequence[Input], options: TableOptions, second: Input | None, sheet: str | None
) -> tuple[Table, Table | None]:
    """The data, and the examples or truth if there are any. They share their options, each of which must serve one."""
    require(second is not None or sheet is None, f"the sheet {sheet!r} is of a file that was not given; use `sheet`")
    require(second is None or is_table(second), f"{second} is no table; the labels for a table are rows like its own")
    table = open_table(paths, options)
    other = None if second is None else open_table([second], replace(options, sheet=sheet))
    files = (*table.files, *(other.files if other else ()))
    run.staging.protect(files)
    formats = set(map(format_in, files))
    applies = {"delimiter": "text" in formats, "encoding": "text" in formats, "header_line": formats - {"parquet"}}
    for name in (name for name in applies if getattr(options, name) is not None):
        require(bool(applies[name]), f"`{name}` does not apply to the format of {table.name}; leave it out")
    return table, other
