"""What find would give at other thresholds, from one more pass over the data."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from limen.core.records import Array, Floats, Mask, Results
from limen.core.sample import EXAMPLE
from limen.data.run import Run
from limen.jobs.case import Case
from limen.jobs.deciding import Decider, Totals
from limen.maths.find.model import Finder


class Sweep(NamedTuple):
    """The summary at each threshold. A scene's `kept` map has the number, from 1, of the first that finds a pixel."""

    summaries: list[dict[str, Any]]
    kept: Any


Sweeper: TypeAlias = Callable[[Sequence[float]], Sweep]


def sweep(case: Case, run: Run, summarise: Callable[[Case], dict[str, Any]], thresholds: Sequence[float]) -> Sweep:
    """For descending thresholds, of a case that has been written, and without any minimum mapping unit."""
    finder: Any = case.saved.model
    ladder = _Ladder(finder.cut_at(thresholds[-1]), np.array(thresholds, np.float32))
    counted = case.source.count(_LadderDecider(ladder, {code: str(code) for code in ladder.labels.tolist()}), run)
    (everything, _, in_core, by_total, *reached), summaries = counted.totals.tally, []
    examples = np.zeros(len(ladder.labels), np.int64) + counted.totals.examples_found

    def split(sizes: Array, step: int) -> Array:
        found = sizes[1 : step + 2].sum()
        return np.array([sizes.sum() - found, found])

    for step, threshold in enumerate(thresholds):
        written = counted._replace(
            counts=split(counted.counts, step),
            totals=Totals(np.array([everything, reached[step], in_core, by_total]), split(examples, step)[1]),
            hectares=None if counted.hectares is None else split(counted.hectares, step),
        )
        saved = msgspec.structs.replace(case.saved, model=finder.cut_at(threshold))
        summaries.append(summarise(replace(case, saved=saved, written=written)))
    return Sweep(summaries, counted.kept)


@dataclass(frozen=True)
class _Ladder:
    """A model that decides which threshold first finds a row. So what a source knows to be 0 or 1 stays right."""

    finder: Finder
    thresholds: Floats

    @property
    def radius(self) -> int:
        return self.finder.radius

    @property
    def labels(self) -> Array:
        return np.arange(len(self.thresholds) + 1)

    def planes(self, rows: Array) -> Array:
        return self.finder.planes(rows)

    def finish(self, planes: Array, valid: Mask, origin: tuple[int, int]) -> Floats:
        return self.finder.finish(planes, valid, origin)

    def results(self, rows: Array, layers: Collection[str]) -> Results:
        return self.results_of(self.finder.score(rows), layers)

    def results_of(self, scores: Floats, layers: Collection[str]) -> Results:
        missed = np.zeros(len(scores), np.uint8)
        for threshold in self.thresholds:
            missed += scores < threshold
        return Results((missed + 1) * (missed < len(self.thresholds)), {}, scores)

    def tally(self, scores: Floats) -> Array:
        return np.r_[self.finder.tally(scores), [np.count_nonzero(scores >= cut) for cut in self.thresholds]]


class _LadderDecider(Decider):
    def decide(self, rows: Array, layers: Sequence[str], known: Array | None = None) -> tuple[Results, Totals]:
        """Examples are counted for each threshold."""
        results, totals = super().decide(rows, layers, known)
        if known is None:
            return results, totals
        counts: Any = np.bincount(results.decisions[known == EXAMPLE], minlength=len(self.legend))
        return results, totals._replace(examples_found=counts)
