"""Further decisions, such as referring a case, as cut-offs on a card's points."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from limen.core.records import Array, Doubles, require
from limen.core.sample import Sample
from limen.maths.rule.costs import cheapest_in_turn
from limen.maths.rule.model import Bands, Rule
from limen.maths.rule.scorecard.card import point_worth


def learn_with_cutoffs(sample: Sample, costs: Doubles, learn: Callable[[Sample, Doubles], Rule]) -> Rule:
    """`learn` fits the card of the two classes, whose boundary lies among the cut-offs.

    Under one matrix they are where the risks break even. With costs by row they are those that cost the rows least.
    """
    count, row_costs = len(sample.classes), sample.row_costs
    rule = learn(
        replace(sample, further=(), row_costs=None if row_costs is None else row_costs[:, :count]), costs[:, :count]
    )
    formula, line = rule.discriminant, rule.posterior.formula
    if row_costs is not None:
        require(np.isfinite(row_costs).all(), "the costs by row hold a missing or infinite value")
        members = (sample.labels == np.arange(2)[:, None]) * (
            1.0 if sample.weights is None else np.asarray(sample.weights)
        )
        costs = members @ row_costs / members.sum(axis=1, keepdims=True)
    decisions, levels = cheapest_in_turn(costs)
    if row_costs is not None:
        cutoffs = _cheapest_cutoffs(formula.score(sample.rows), row_costs.T[list(decisions)] * members.sum(axis=0))
    else:
        cutoffs = np.floor((np.array(levels) - line.constants[0]) / point_worth(rule)) + formula.constants[0]
    return msgspec.structs.replace(
        rule, further=sample.further, costs=costs, bands=Bands(decisions, tuple(cutoffs.tolist()))
    )


def _cheapest_cutoffs(scores: Doubles, spending: Doubles) -> Array:
    """For decisions that are taken in this order as the score rises, by dynamic programming."""
    values, places = np.unique(scores, return_inverse=True)
    # What each would cost on the lowest 0, 1, 2... of the values.
    sums = np.array([np.r_[0, np.cumsum(np.bincount(places, spent))] for spent in spending])
    best, leads = sums[0], []
    for own in sums[1:]:
        leads.append(best - own)
        best = np.minimum.accumulate(leads[-1]) + own
    ends = [len(values)]
    for lead in reversed(leads):
        ends.append(int(lead[: ends[-1] + 1].argmin()))
    return np.r_[values[0] - 1, values][ends[:0:-1]]
