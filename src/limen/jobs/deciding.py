"""What a worker does with a block of rows or pixels, on a thread and on a cluster alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from limen.core.records import UNDECIDED, Array, Mask, Results, require, settle
from limen.core.sample import COUNTER_EXAMPLE, EXAMPLE
from limen.maths.applicability import FOREIGN, Applicability
from limen.maths.drift import Profile, Seen, look_at
from limen.maths.find.several.model import MultiFinder
from limen.maths.rule.model import Rule

_VALID, _FOREIGN = 1, 2
_MOST_REASONS = 50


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
    """Rows are compared with a `profile`, and those beyond a `guard` stay undecided, if there is one.

    In a table, a rule also gives each class's probability, and so many `reasons`.
    """

    model: Any
    legend: dict[int, str]
    profile: Profile | None = None
    guard: Applicability | None = None
    is_table: bool = False
    reasons: int = 0

    def __post_init__(self) -> None:
        if self.reasons:
            require(isinstance(self.model, Rule), "only a rule from fit gives `reasons`; leave it out")
            require(
                isinstance(self.reasons, int | np.integer) and 1 <= self.reasons <= _MOST_REASONS,
                f"`reasons` is {self.reasons!r}; give a whole number from 1 to {_MOST_REASONS}",
            )

    @property
    def probability_names(self) -> Sequence[str]:
        if self.is_table and isinstance(self.model, Rule):
            return list(map(str, self.model.classes))
        return list(self.legend.values()) if isinstance(self.model, MultiFinder) else ()

    def explain(self, rows: Array) -> list[tuple[Array, Sequence[Any]]]:
        if not self.reasons:
            return []
        positions, texts = self.model.reasons(rows, self.reasons)
        return [(each, texts) for each in positions]

    def decide(self, rows: Array, layers: Sequence[str], known: Array | None = None) -> tuple[Results, Totals]:
        results, foreign = self.model.results(rows, layers), self._foreign(rows)
        apart = foreign if known is None else known > 0
        tally = self.model.tally(results.scores if apart is None or results.scores is None else results.scores[~apart])
        totals = Totals(tally, seen=look_at(self.profile, rows) if self.profile else None)
        if foreign is not None:
            return _blanked(results, foreign), totals._replace(undecided=int(foreign.sum()))
        if known is not None and known.any():
            results.decisions[known == COUNTER_EXAMPLE] = 0
            settle(results.layers, known == COUNTER_EXAMPLE)
            totals = totals._replace(examples_found=int(np.count_nonzero(results.decisions[known == EXAMPLE])))
        return results, totals

    def planes(self, rows: Array) -> Array:
        """The last of the model's is spare, and tells pixels to decide from foreign ones."""
        planes, foreign = self.model.planes(rows), self._foreign(rows)
        planes[-1] = _VALID
        if foreign is not None:
            planes[:, foreign], planes[-1, foreign] = 0, _FOREIGN
        return planes

    def finish(
        self, planes: Array, origin: tuple[int, int], own: tuple[slice, slice], layers: Sequence[str]
    ) -> tuple[Results, Totals]:
        valid = planes[-1] == _VALID
        scores = self.model.finish(planes, valid, origin)[(..., *own)]
        scores, nodata = scores.reshape(*scores.shape[:-2], -1), ~valid[own].ravel()
        results = self.model.results_of(scores, layers)
        if not nodata.any():
            return results, Totals(self.model.tally(scores))
        tally = self.model.tally(scores.compress(~nodata, axis=-1))
        return _blanked(results, nodata), Totals(tally, 0, int(np.count_nonzero(planes[-1][own] == _FOREIGN)))

    def _foreign(self, rows: Array) -> Mask | None:
        return None if self.guard is None else self.guard.distances(rows, FOREIGN) > FOREIGN


def _blanked(results: Results, where: Mask) -> Results:
    results.decisions[where] = UNDECIDED
    for values in results.layers.values():
        values[..., where] = np.nan
    return results
