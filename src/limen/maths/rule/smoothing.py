"""A rule's map: its probabilities are smoothed up to the edges in the image, and the cheapest class is decided."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from limen.core.records import Array, Floats, Mask, Results, require
from limen.core.sample import Sample
from limen.maths.context import SMOOTHING_RADIUS, Neighbourhood, Surroundings
from limen.maths.rule.costs import decided_probabilities, expected_costs
from limen.maths.rule.model import Rule

MOST_CLASSES = 40  # each is held for a row of a scene's blocks


@dataclass(frozen=True)
class SmoothedRule:
    rule: Rule
    neighbourhood: Neighbourhood

    radius: ClassVar[int] = SMOOTHING_RADIUS
    background: ClassVar[None] = None

    def score(self, rows: Array) -> Array:
        return self.rule.probabilities(rows).T

    def planes(self, rows: Array) -> Array:
        return self.neighbourhood.planes(rows, self.score(rows), with_context=False)

    def finish(self, planes: Array, valid: Mask, origin: tuple[int, int]) -> Floats:
        return self.neighbourhood.finish(planes, valid, origin)

    def results_of(self, probabilities: Floats, layers: Collection[str]) -> Results:
        """The score is the expected cost that the decision saves; of two decisions, that the second saves."""
        require("p_value" not in layers, "only a model from find gives `p_values`; leave it out")
        expected = expected_costs(probabilities, self.rule.costs.astype("f4"))
        decisions, made = np.argmin(expected, axis=0).astype(np.uint8), {}
        if "score" in layers:
            ordered = expected if len(expected) == 2 else np.sort(expected, axis=0)[1::-1]
            made["score"] = ordered[0] - ordered[1]
        if "probability" in layers:
            made["probability"] = decided_probabilities(probabilities, decisions)
        return Results(decisions, made)

    def tally(self, scores: Array | None) -> Array:
        return np.zeros(0)


def learn_smoothing(rule: Any, sample: Sample) -> Neighbourhood | None:
    """None if it would cost more on the labelled pixels, as where things are as small as a pixel."""
    assert sample.canvas is not None
    if len(rule.decisions) > MOST_CLASSES or rule.settings.min_recall:
        return None
    shown, around = sample.take(np.flatnonzero(sample.canvas.positions >= 0)), Surroundings(sample.canvas)
    smoothed = SmoothedRule(rule, around.neighbourhood)
    assert shown.canvas is not None
    decisions = smoothed.results_of(around.scores_at(shown.canvas.positions, smoothed), ()).decisions
    losses = rule.costs[shown.labels, decisions] - rule.costs[shown.labels, rule.decide(shown.rows)]
    return None if losses.mean() > 2 * losses.std() / len(losses) ** 0.5 else around.neighbourhood
