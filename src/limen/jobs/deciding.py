"""What a worker does with a block of rows or pixels, on a thread and on a cluster alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from limen.core.records import UNDECIDED, Array, Mask, Results
from limen.maths.applicability import FOREIGN, Applicability
from limen.maths.drift import Profile, Seen, look_at


class Totals(NamedTuple):
    """The model's tally, the examples that it accepts, the pixels that it knows nothing of, and the columns' values."""

    tally: Array
    examples_found: int = 0
    undecided: int = 0
    seen: Seen | None = None

    def joined(self, other: "Totals") -> "Totals":
        seen = self.seen and other.seen and self.seen.joined(other.seen)
        return Totals(*(own + more for own, more in zip(self[:3], other[:3], strict=True)), seen)  # type: ignore[operator, call-arg]


@dataclass(frozen=True)
class Decider:
    """Rows are compared with a `profile`, and those beyond a `guard` stay undecided, if there is one."""

    model: Any
    legend: dict[int, str]
    profile: Profile | None = None
    guard: Applicability | None = None

    def decide(self, rows: Array, layers: Sequence[str], known: Mask | None = None) -> tuple[Results, Totals]:
        results, foreign = self.model.results(rows, layers), self._foreign(rows)
        apart = known if foreign is None else foreign
        tally = self.model.tally(results.scores if apart is None or results.scores is None else results.scores[~apart])
        totals = Totals(tally, seen=look_at(self.profile, rows) if self.profile else None)
        if foreign is not None:
            return _blanked(results, foreign), totals._replace(undecided=int(foreign.sum()))
        return results, totals._replace(examples_found=0 if known is None else int(results.decisions[known].sum()))

    def score(self, rows: Array) -> Array:
        scores, foreign = self.model.score(rows), self._foreign(rows)
        return scores if foreign is None else np.where(foreign, np.float32(np.inf), scores)  # so they can be counted

    def finish(self, scores: Array, own: tuple[slice, slice], layers: Sequence[str]) -> tuple[Results, Totals]:
        undecided = 0
        if self.guard is not None:
            undecided, scores = int(np.count_nonzero(scores[own] == np.inf)), np.where(scores == np.inf, np.nan, scores)
        flat = self.model.smooth(scores)[own].ravel()
        return _blanked(self.model.results_of(flat, layers), np.isnan(flat)), Totals(
            self.model.tally(flat), 0, undecided
        )

    def _foreign(self, rows: Array) -> Mask | None:
        return None if self.guard is None else self.guard.distances(rows, FOREIGN) > FOREIGN


def _blanked(results: Results, where: Mask) -> Results:
    results.decisions[where] = UNDECIDED
    for values in results.layers.values():
        values[where] = np.nan
    return results
