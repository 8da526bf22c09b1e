"""What a card is fitted to: a loss that attends to the boundary, and a straight line for its risks.

Targets have shape (2, rows): each row's weight for deciding the first class, and for deciding the second.
"""

from typing import NamedTuple

import numpy as np

from limen.core.records import Doubles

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
    """Reweighted so that these log-odds become even. Unequal weights are less evidence (Kish's effective size)."""
    targets, tilts = doubted(targets, _DOUBTED_ROWS), np.exp([[log_odds / 2], [-log_odds / 2]])
    return targets * tilts * ((targets * tilts).sum() / ((targets * tilts**2).sum() or 1))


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
    weights = targets.sum(axis=0)
    centre = np.average(scores, weights=weights)
    design = np.array([np.ones(len(scores)), scores - centre])
    line, free = np.array([np.log(targets[1].sum() / targets[0].sum()), slope or 0]), design[: 1 if slope else 2]
    for _ in range(_MOST_STEPS):
        risks = 0.5 + np.tanh(line @ design / 2) / 2
        curvature = free * (weights * risks * (1 - risks)) @ free.T + 1e-6 * np.eye(len(free))
        step = np.linalg.solve(curvature, free @ (targets[1] - weights * risks))
        if (reach := np.abs(step @ free).max()) < 1e-6:
            break
        line[: len(free)] += step * np.log1p(reach) / reach  # so damped, Newton's step always goes downhill
    return float(line[0] - line[1] * centre), float(line[1])
