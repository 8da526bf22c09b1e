"""Whole points and their cut-off, searched together for the least loss at the boundary."""

import numpy as np

from limen.core.records import Doubles
from limen.maths.rule.scorecard.loss import RIDGE, Fit, boundary_loss, ridges

_TOPS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30)  # the points of the largest step
_WASTE = 0.01  # the share of a draft's gain that small points may cost


def whole_points(design: Doubles, targets: Doubles, fit: Fit, unit: float | None) -> tuple[Doubles, float]:
    """The constant and each step's points, deciding the second class above zero; and the draft's score for a point.

    Unless that `unit` is given, the points are the smallest that do nearly as well as the draft. Each keeps its sign.
    """
    draft = fit.coefficients
    if len(draft) == 1:
        return np.zeros(1), 1.0
    curvature = design * fit.curves @ design.T + np.diag(ridges(len(design)))
    means = curvature[0, 1:] / curvature[0, 0]
    spread = curvature[1:, 1:] - np.outer(means, curvature[0, 1:])  # with the constant making up for what it can
    if unit is None:
        for top in _TOPS:
            unit = np.abs(draft[1:]).max() / top
            points = _nearest(draft[1:] / unit, spread)
            unit = float(points @ spread @ draft[1:] / (points @ spread @ points))
            errors = unit * points - draft[1:]
            if errors @ spread @ errors < _WASTE * (draft[1:] @ spread @ draft[1:]):
                break
    else:
        points = _nearest(draft[1:] / unit, spread)
    assert unit is not None
    constant = np.round(draft[0] / unit + means @ (draft[1:] / unit - points) + 0.5)
    return _descend(np.r_[constant, points], design, targets, unit), unit


def _nearest(ideal: Doubles, spread: Doubles) -> Doubles:
    """Whole numbers other than zero, each making up for the errors of those before it (Babai's nearest plane)."""
    root, points = np.linalg.cholesky(spread), ideal.copy()
    for at in reversed(range(len(ideal))):
        wanted = ideal[at] - root[at:, at] @ (points - ideal)[at:] / root[at, at]
        sign = np.copysign(1, ideal[at])
        points[at] = sign * max(round(sign * wanted), 1)
    return points


def _descend(points: Doubles, design: Doubles, targets: Doubles, unit: float) -> Doubles:
    """Move a step's points by one, or the cut-off, or both, for as long as the loss falls.

    No move changes a row's total by more than two, so the losses at five totals price them all.
    """
    signs, shifts = np.sign(points), np.arange(-2, 3)
    steps, changes, moves = (part.ravel() for part in np.mgrid[: len(points), -1:2, -1:2])
    is_move = np.where(steps == 0, changes == 0, changes != 0)
    steps, changes, moves = steps[is_move], changes[is_move], moves[is_move]
    while True:
        losses = boundary_loss(unit * (points @ design - 0.5 + shifts[:, None]), targets)[0]
        inside, totals = losses @ design.T, losses.sum(axis=1)
        values = totals[moves + 2] + inside[moves + changes + 2, steps] - inside[moves + 2, steps]
        values += RIDGE * unit**2 * changes * (points[steps] + changes / 2)
        values[(changes != 0) & (signs[steps] * (points[steps] + changes) < 1)] = np.inf
        if not values[best := values.argmin()] < totals[2] - 1e-6:
            return points
        points[0] += moves[best]
        points[steps[best]] += changes[best]
