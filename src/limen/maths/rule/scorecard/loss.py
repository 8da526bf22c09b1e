"""What a card is fitted to: a loss that attends to the boundary, and a straight line for its risks.

Targets have shape (2, rows): each row's weight for deciding the first class, and for deciding the second.
"""

from typing import NamedTuple

import numpy as np

from limen.core.records import Doubles
from limen.maths.rule.solvers.newton import log_loss, minimise

RIDGE = 0.7
_DOUBTED_ROWS = 4
_MOST_STEPS = 30
_TOLERANCE = 0.02
_STRIDE = 1.5  # the weights overstate the curvature, so a longer step is nearer the mark


class Fit(NamedTuple):
    """The loss with its ridge; and for each row its slope downhill, and its weight in a least-squares step."""

    coefficients: Doubles
    value: float
    slopes: Doubles
    curves: Doubles


def doubted(targets: Doubles, rows: float) -> Doubles:
    """As if a few rows of each class had the wrong label, so that parting a small table cleanly is no proof."""
    moved = targets * rows / (targets.sum(axis=1, keepdims=True) + 2 * rows)
    return targets - moved + moved[::-1]


def at_boundary(targets: Doubles, log_odds: float) -> Doubles:
    """Reweighted so that these log-odds become even, with the same total."""
    tilted = doubted(targets, _DOUBTED_ROWS) * np.exp([[log_odds / 2], [-log_odds / 2]])
    return tilted * (targets.sum() / (tilted.sum() or 1))


def boundary_loss(scores: Doubles, targets: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """For each row, `2 (1 - sqrt(p))`, where the score gives its class the probability `p`; its slope; its weight.

    That is half way from the log-loss to the smoothed cost, and like both it is least with the right decision. A row's
    weight falls exponentially on either side of the boundary, as in Zenkov's equation 7, so that rows which no card
    could win do not bend this one.
    """
    odds = np.exp(scores.clip(-40, 40))
    low = 1 / (1 + odds)
    high = odds * low
    first, second = targets[0] * np.sqrt(low), targets[1] * np.sqrt(high)
    both = first + second
    return 2 * (targets[0] + targets[1] - both), second * low - first * high, both * low * high


def ridges(size: int) -> Doubles:
    return np.array([1e-6] + [RIDGE] * (size - 1))


def fit_boundary(design: Doubles, targets: Doubles, start: Doubles) -> Fit:
    """Reweighted least squares. The first row of the design is the constant."""
    penalty = ridges(len(design))

    def at(coefficients: Doubles) -> Fit:
        losses, slopes, curves = boundary_loss(coefficients @ design, targets)
        return Fit(coefficients, float(losses.sum() + penalty @ coefficients**2 / 2), slopes, curves)

    best = at(start)
    for count in range(_MOST_STEPS):
        if count % 4 == 0:
            inverse = np.linalg.inv(design * best.curves @ design.T + np.diag(penalty))
        pull = design @ best.slopes - penalty * best.coefficients
        step = inverse @ pull
        if step @ pull < _TOLERANCE:
            break
        trials = (at(best.coefficients + step * _STRIDE / 3**shortening) for shortening in range(5))
        if (better := next((trial for trial in trials if trial.value < best.value), None)) is None:
            break
        best = better
    return best


def fit_line(scores: Doubles, memberships: Doubles, slope: float | None = None) -> tuple[float, float]:
    """The likeliest log-odds at a score of zero, and their slope unless that is given (Platt's scaling)."""
    targets = doubted(memberships, 1)
    centre = np.average(scores, weights=targets.sum(axis=0))
    design = np.array([np.ones(len(scores)), scores - centre][: 1 if slope else 2])
    penalty = np.diag([1e-9, 1e-3][: len(design)])
    start = np.eye(1, len(design)) * np.log(targets[1].sum() / targets[0].sum())
    loss, fixed = log_loss(targets), (slope or 0) * (scores - centre)
    level, *found = minimise(lambda odds: loss(odds + fixed), design, start, penalty)[0][0]
    slope = slope or float(found[0])
    return float(level - slope * centre), slope
