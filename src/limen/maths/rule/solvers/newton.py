"""The two losses that rules are fitted to, and the damped reweighted least squares that minimises either.

Scores have a row for each class. With two classes the first one's score is held at zero and left out.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from limen.core.kernels import kernel
from limen.core.records import Array, Doubles

_MAX_STEPS = 60
_STEPS_PER_CURVATURE = 6
_MAX_HALVINGS = 20
_LIGHT = 0.5  # of the mean weight
_FEW_ROWS = 20  # for each term; so few are not thinned


class Slope(NamedTuple):
    """A loss, and its derivatives by each score."""

    value: float
    gradient: Doubles
    curvature: Doubles  # never negative: the rows' weights in the least-squares step


Loss: TypeAlias = Callable[[Doubles], Slope]


def softmax(scores: Doubles) -> tuple[Doubles, Doubles]:
    """Return a probability for each score, and the logarithm of each row's normaliser."""
    if len(scores) == 1:
        small = np.exp(-np.abs(scores))
        total = 1 + small
        return np.maximum(small, scores > 0) / total, (np.maximum(scores, 0) + np.log(total))[0]
    top = scores.max(axis=0)
    odds = np.exp(scores - top)
    total = reduce(np.add, odds)  # class by class, so that a row's result does not depend on the batch
    return odds / total, top + np.log(total)


def class_probabilities(scores: Doubles) -> Doubles:
    """A row for every class, also where there are two."""
    return softmax(np.vstack([-scores, scores]) / 2 if len(scores) == 1 else scores)[0]


def brier_scores(log_odds: Doubles, targets: Doubles) -> Doubles:
    """Each row's squared error of probability, which tells two models apart with far fewer rows than their costs do."""
    weights = targets.sum(axis=0)
    return np.square(weights * class_probabilities(log_odds) - targets).sum(axis=0) / np.maximum(weights, 1e-300)


def log_loss(targets: Doubles) -> Loss:
    """Minus the log-likelihood, where `targets[k]` is each row's weight as a member of class `k`."""
    weights = targets.sum(axis=0)
    scored = targets[1:] if len(targets) == 2 else targets

    def loss(scores: Doubles) -> Slope:
        probabilities, normalisers = softmax(scores)
        expected = weights * probabilities
        value = weights @ normalisers - np.vdot(scored, scores)
        return Slope(float(value), expected - scored, expected * (1 - probabilities))

    return loss


def smoothed_cost(regrets: Doubles) -> Loss:
    """The cost of deciding at random by the softmax of the scores, which tends to the rule's cost as they grow.

    Its weights fall off exponentially with the distance from the boundary, as those of Zenkov's equation 7 do.
    """
    scored = regrets[1:] - regrets[0] if len(regrets) == 2 else regrets

    def loss(scores: Doubles) -> Slope:
        probabilities = softmax(scores)[0]
        costs = (probabilities * scored).sum(axis=0)
        gradient = probabilities * (scored - costs)
        return Slope(float(costs.sum()), gradient, np.abs(gradient) / 2)

    return loss


def curvatures(design: Doubles, weights: Doubles) -> Doubles:
    """`design @ diag(w) @ design.T` for each row `w` of the weights, nearly: light rows are thinned out."""
    grams, room = np.empty((len(weights), len(design), len(design))), np.empty(design.size)
    for gram, weight in zip(grams, weights, strict=True):
        rooted = _rooted(design, weight, room)
        np.matmul(rooted, rooted.T, out=gram)
    return grams


@kernel
def _rooted(design: Doubles, weights: Doubles, room: Doubles) -> Doubles:
    """The rows times the roots of their weights. Of the light ones, an evenly spread few stand for all."""
    rows, roots = np.empty(len(weights), np.uint32), np.empty(len(weights))
    least, count = _LIGHT * weights.sum() / len(weights) * (len(weights) > _FEW_ROWS * len(design)), 0
    for row in range(len(weights)):
        rows[count], roots[count] = row, max(weights[row], least)
        count += weights[row] > least * ((row * 40503 & 65535) / 65536)  # 40503 / 65536 is the golden ratio
    for place in range(count):
        roots[place] = math.sqrt(roots[place])
    rooted = room[: len(design) * count].reshape(len(design), count)
    for term in range(len(design)):
        values, out = design[term], rooted[term]
        for place in range(count):
            out[place] = values[rows[place]] * roots[place]
    return rooted


def minimise(
    loss: Loss,
    design: Doubles,
    start: Doubles,
    penalty: Doubles,
    anchor: Doubles | float = 0.0,
    tolerance: float = 1e-3,
    signs: Doubles | None = None,
    inverses: Array | None = None,
) -> tuple[Doubles, Slope]:
    """Minimise `loss(c @ design) + sum(penalty * (c - anchor)^2) / 2` over the coefficients `c`.

    Each score takes its own weighted least-squares step. L-BFGS corrects the steps for the scores' effects on each
    other, and for the change of the weights since they were last formed. Halving keeps every step downhill.

    A coefficient whose entry of `signs` is 1 or -1 keeps that sign or is zero (Bertsekas's projected Newton method).
    `inverses` of the curvatures at the start save working them out.
    """

    def assess(coefficients: Doubles) -> tuple[Slope, float, Doubles]:
        slope, pull = loss(coefficients @ design), (coefficients - anchor) * penalty
        return slope, slope.value + float(np.vdot(pull, coefficients - anchor)) / 2, slope.gradient @ design.T + pull

    def allowed(coefficients: Doubles) -> Doubles:
        return coefficients if signs is None else np.where(coefficients * signs < 0, 0, coefficients)

    coefficients, diagonal = allowed(start), np.arange(len(design))
    slope, value, gradient = assess(coefficients)
    memory: list[tuple[Doubles, Doubles]] = []
    held = np.zeros(start.shape, bool)
    for count in range(_MAX_STEPS):
        is_stale = count % max(_STEPS_PER_CURVATURE, len(design) // 10) == 0  # inverting is dear for a wide design
        is_stale &= count > 0 or inverses is None or signs is not None
        if is_stale:
            hessians = curvatures(design, slope.curvature)
            hessians[:, diagonal, diagonal] += penalty
        if signs is not None:
            before, held = held, (coefficients == 0) & (gradient * signs > 0)
            is_stale |= not np.array_equal(before, held)
        if is_stale:
            apart = (
                np.where(held[:, None] | held[:, :, None], np.eye(len(design)), hessians) if held.any() else hessians
            )
            inverses, memory = np.linalg.inv(apart), []
        assert inverses is not None
        step = -_corrected(gradient * ~held, inverses, memory)
        promised = -np.vdot(step, gradient)
        if promised < tolerance:
            break
        for _ in range(_MAX_HALVINGS):
            moved = allowed(coefficients + step)
            new_slope, new_value, new_gradient = assess(moved)
            if new_value < value - 1e-4 * promised:
                break
            step, promised = step / 2, promised / 2
        else:
            break
        step, change = moved - coefficients, (new_gradient - gradient) * ~held
        if np.vdot(step, change) > 0:
            memory.append((step, change))
        coefficients, slope, value, gradient = moved, new_slope, new_value, new_gradient
    return coefficients, slope


def _corrected(gradient: Doubles, inverses: Array, memory: list[tuple[Doubles, Doubles]]) -> Doubles:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    shares = []
    for step, change in reversed(memory):
        shares.append(np.vdot(step, gradient) / np.vdot(step, change))
        gradient = gradient - shares[-1] * change
    direction = (inverses @ gradient[:, :, None])[:, :, 0]
    for (step, change), share in zip(memory, reversed(shares), strict=True):
        direction = direction + (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
