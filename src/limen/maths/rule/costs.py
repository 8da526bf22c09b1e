"""From costs to a boundary, and from the sums of a formula, shaped (sums, rows), to a decision."""

import math
from functools import reduce
from itertools import combinations

import numpy as np

from limen.core.records import Array, Doubles

# Coefficients are short decimals, so sums can tie exactly. The earlier class wins a tie, whatever the rounding errors.
TIE = 1e-9


def boundary_log_odds(costs: Doubles) -> float:
    """The log-odds of the second of two classes above which deciding for it pays (Zenkov's equation 5)."""
    false_alarm, miss = costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]
    if miss <= 0 or false_alarm <= 0:
        return math.inf if miss <= 0 else -math.inf
    return math.log(false_alarm / miss)


def costs_at(log_odds: float) -> Doubles:
    """The costs of two classes whose boundary lies at these log-odds."""
    return np.array([[0, math.exp(log_odds)], [1, 0]])


def class_pairs(class_count: int) -> list[tuple[int, int]]:
    return list(combinations(range(class_count), 2))


def pair_standings(sums: Doubles, class_count: int) -> Doubles:
    """Each class's worst result against another, where a pair's sum is what its later class saves over the earlier.

    The highest standing is the decision of least greatest regret. A class that wins all its pairs always has it.
    """
    standings = np.full((class_count, sums.shape[1]), np.inf)
    for saving, (earlier, later) in zip(sums, class_pairs(class_count), strict=True):
        np.minimum(standings[earlier], -saving, out=standings[earlier])
        np.minimum(standings[later], saving, out=standings[later])
    return standings


def expected_costs(probabilities: Array, costs: Array) -> Array:
    """Of each decision, shaped (decisions, rows), from (classes, rows). BLAS's sums would depend on the batch."""
    return reduce(np.add, map(np.outer, costs, probabilities))


def decided_probabilities(probabilities: Array, decisions: Array) -> Array:
    """Of the class that was decided, from (classes, rows); NaN where the decision is no class."""
    own = probabilities[decisions.clip(max=len(probabilities) - 1), np.arange(len(decisions))].astype("f4", copy=False)
    own[decisions >= len(probabilities)] = np.nan
    return own


def choose(standings: Doubles) -> Array:
    """The class that stands highest. One row of standings is the second of two classes against the first."""
    if len(standings) == 1:
        return (standings[0] > TIE).astype(np.intp)
    return (standings - TIE * np.arange(len(standings))[:, None]).argmax(axis=0)


def cheapest_in_turn(costs: Doubles) -> tuple[tuple[int, ...], list[float]]:
    """The cheapest decisions as the second class grows likelier, and the log-odds at which each yields to the next."""
    decisions, levels = [int(np.lexsort(costs[::-1])[0])], []
    while len(rivals := np.flatnonzero(costs[1] < costs[1, decisions[-1]])):
        losses, gains = costs[0, rivals] - costs[0, decisions[-1]], costs[1, decisions[-1]] - costs[1, rivals]
        first = np.lexsort((-gains, losses / gains))[0]
        decisions.append(int(rivals[first]))
        levels.append(float(np.log(losses[first] / gains[first])))
    return tuple(decisions), levels
