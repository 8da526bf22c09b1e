"""Decide every row of a table, and write the table with the decisions beside it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from limen.data.tables.results import Labels
from limen.data.tables.sinks import open_sink
from limen.data.tables.source import TableBlock, TableSource
from limen.jobs.drift import of_table
from limen.jobs.job import Job
from limen.jobs.outputs import Decided, Outputs
from limen.maths.drift import Profile, Seen, look_at
from limen.maths.find.finder import Finder
from limen.maths.records import Array
from limen.maths.rule.rule import Rule


class _Finished(NamedTuple):
    encoded: Any
    counts: Array
    unseen: Mapping[str, int]
    seen: Seen | None
    tally: Array | None = None
    examples_found: int = 0


def decide_table(
    job: Job, model: Finder | Rule, source: TableSource, outputs: Outputs, is_new: bool = False, force: bool = False
) -> Decided:
    """Stream the table through the model. Workers read, score and encode while this thread writes.

    A table that `is_new` to the model is held against its profile. That takes all rows, since they may be sorted.
    """
    columns = ["predicted", "score", "probability", *(["p_value"] if outputs.p_values else [])]
    counts, examples_found = np.zeros(len(model.classes), np.int64), 0
    total: Any = None
    seen: Seen | None = None
    unseen: Counter[str] = Counter()
    with open_sink(job.staging.path(outputs.output), source, columns) as sink:
        work = _Decide(source, model, sink.encode, outputs.p_values, model.profile if is_new else None)
        for finished in job.mapper("Deciding")(work, source.pieces()):
            sink.write(finished.encoded)
            job.staging.write_behind(outputs.output)
            counts += finished.counts
            unseen.update(finished.unseen)
            seen = finished.seen if seen is None else seen.joined(finished.seen)
            examples_found += finished.examples_found
            total = finished.tally if total is None else total + finished.tally
    drift = seen and of_table(model, seen, source.table.name, force)
    return Decided(counts, total, examples_found=examples_found, notes=_notes(unseen, sink.names), drift=drift)


def _notes(unseen: Counter[str], names: Mapping[str, str]) -> tuple[str, ...]:
    notes = []
    if +unseen:
        listed = ", ".join(f"{count:,} in {column}" for column, count in (+unseen).most_common())
        notes.append(f"Some categories are new to the model ({listed}); each counts as none of the known ones.")
    if any(asked != written for asked, written in names.items()):
        notes.append(f"The table has columns of the usual names, so the results are in {', '.join(names.values())}.")
    return tuple(notes)


@dataclass(frozen=True)
class _Decide:
    source: TableSource
    model: Finder | Rule
    encode: Callable[[TableBlock, Mapping[str, Any]], Any]
    p_values: bool
    profile: Profile | None

    def __call__(self, piece: Any) -> _Finished:
        block = self.source.read(piece)
        return self._find(block, self.model) if isinstance(self.model, Finder) else self._classify(block, self.model)

    def _find(self, block: TableBlock, finder: Finder) -> _Finished:
        scores = finder.score(block.rows)
        found = finder.decide(scores)
        results = {"predicted": found.view(np.int8), "score": scores, "probability": finder.probability(scores)}
        if self.p_values:
            results["p_value"] = finder.p_values(scores)
        return _Finished(
            self.encode(block, results),
            np.bincount(found, minlength=2),
            block.unseen,
            look_at(self.profile, block.rows) if self.profile else None,
            finder.tally(scores[~block.examples]),
            int(np.count_nonzero(found & block.examples)),
        )

    def _classify(self, block: TableBlock, rule: Rule) -> _Finished:
        decisions, scores, probabilities = rule.results(block.rows)
        results: dict[str, Any] = {
            "predicted": Labels(decisions, rule.classes),
            "score": scores,
            "probability": probabilities.astype(np.float32),
        }
        counts = np.bincount(decisions, minlength=len(rule.classes))
        return _Finished(
            self.encode(block, results),
            counts,
            block.unseen,
            look_at(self.profile, block.rows) if self.profile else None,
        )
