"""Cost matrices, laid out as [true class, decision]."""

import math

import numpy as np

from limen.maths.records import Doubles, require

MAX_CLASSES = 100


def check_costs(costs: Doubles, class_count: int) -> None:
    require(class_count >= 2, "the labels hold only one class; a rule needs rows of at least two")
    require(
        class_count <= MAX_CLASSES,
        f"the labels hold {class_count:,} classes, over the limit of {MAX_CLASSES}; is this the right column?",
    )
    require(
        costs.shape == (class_count, class_count),
        f"the costs have shape {costs.shape}; {class_count} classes need a row for each true class "
        "and a column for each decision",
    )
    require(np.isfinite(costs).all(), "the costs hold a missing or infinite value; give a number for every pair")
    require(np.ptp(costs, axis=1).any(), "every decision costs the same; make some mistake cost more")
    require(
        (costs.diagonal() < costs.max(axis=1)).any(),
        "every right decision is the dearest in its row of the costs; if they are gains, change their sign",
    )


def boundary_log_odds(costs: Doubles) -> float:
    """The log-odds of the second of two classes above which deciding for it pays (Zenkov's equation 5)."""
    false_alarm, miss = costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]
    if miss <= 0 or false_alarm <= 0:
        return math.inf if miss <= 0 else -math.inf
    return math.log(false_alarm / miss)


def costs_at(log_odds: float) -> Doubles:
    """The costs of two classes whose boundary lies at these log-odds."""
    return np.array([[0, math.exp(log_odds)], [1, 0]])
