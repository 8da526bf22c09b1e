"""The default solver: from logistic regression, narrow a band about the boundary and minimise the cost within it."""

from collections.abc import Iterator

import numpy as np

from limen.core.records import Doubles
from limen.maths.rule.costs import boundary_log_odds, choose
from limen.maths.rule.problem import Problem
from limen.maths.rule.solvers.logistic import Logistic, ridges
from limen.maths.rule.solvers.newton import Loss, class_probabilities, log_loss, minimise, smoothed_cost

# Shares of the logistic ridge. The weaker the ridge, the steeper the score and the narrower the band that has weight.
_RIDGES = (1, 1 / 4, 1 / 16, 1 / 64, 1 / 256)
_TOLERANCE, _ROUGH = 0.01, 0.3  # of log-likelihood
_PRICES = (0.001, 0.003, 0.008, 0.015, 0.03)  # of a term for all classes, as shares of the expected cost
_RISE = 0.06  # of the expected cost, for which coefficients are given up
_SMALLEST = 0.02  # coefficient of a standardised term
_HELD = 1e12  # the ridge that holds a coefficient at zero


def narrowing(model: Logistic, problem: Problem) -> Iterator[Doubles]:
    """Yield the coefficients of the Bayes rule of the logistic model, then those for each narrower band."""
    coefficients = _bayes_rule(model, problem)
    yield coefficients
    start = coefficients
    loss, matrix = smoothed_cost(_regrets(problem.spending, model, problem)), model.design.matrix
    for share in _RIDGES:
        penalty = ridges(share * model.ridge, len(matrix))
        # A wide band may hold only a constant rule, from which there is no slope to follow.
        stuck = np.abs(coefficients[:, 1:]).sum() < np.abs(start[:, 1:]).sum() / 4
        coefficients = minimise(
            loss, matrix, start if stuck else coefficients, penalty, 0, _TOLERANCE, model.design.bounds
        )[0]
        yield coefficients


def _regrets(spending: Doubles, model: Logistic, problem: Problem) -> Doubles:
    """What each decision costs beyond the best, in units that suit the model's ridge."""
    regrets = spending - spending.min(axis=0)
    return regrets * (problem.targets.sum() / (regrets.max(axis=0).sum() or 1))


def _bayes_rule(model: Logistic, problem: Problem) -> Doubles:
    """Scores whose highest is the decision of least expected cost under the model."""
    stakes, matrix = problem.stakes, model.design.matrix
    if len(stakes) == 2:
        threshold, constant = boundary_log_odds(stakes), np.eye(1, len(matrix))
        return model.coefficients - threshold * constant if np.isfinite(threshold) else -np.sign(threshold) * constant
    if _are_even(stakes):
        return model.coefficients
    loss, regrets = _copying(stakes.T @ class_probabilities(model.log_odds) * problem.weights, problem.targets.sum())
    start, penalty = model.coefficients, ridges(model.ridge, len(matrix))
    copy = minimise(loss, matrix, start, penalty, start, _TOLERANCE)[0]
    return minimise(smoothed_cost(regrets), matrix, copy, penalty / 10, copy, _TOLERANCE)[0]


def _are_even(stakes: Doubles) -> bool:
    return bool(np.ptp((stakes - stakes.diagonal()[:, None])[~np.eye(len(stakes), dtype=bool)]) == 0)


def _copying(expected: Doubles, evidence: float) -> tuple[Loss, Doubles]:
    """Expected costs are sums of exponentials. Plain sums stay readable, and by this loss learn their decisions."""
    regrets = expected - expected.min(axis=0)
    margins = np.partition(regrets, 1, axis=0)[1]
    scale = evidence / (margins.sum() or 1)
    return log_loss((regrets == 0) * margins * scale), regrets * scale


def sparse_rule(model: Logistic, lesson: Problem) -> Doubles:
    """Scores for several classes, each with only the terms that it needs.

    A ridge that is inverse to a coefficient's square is a price for having it at all (Frommlet and Nuel, 2016).
    The price rises for as long as the expected cost hardly does.
    """
    matrix, dense, is_even = model.design.matrix, model.coefficients, _are_even(lesson.stakes)
    penalty, is_term = ridges(model.ridge, len(matrix)), np.arange(len(matrix)) > 0
    loss, regrets = _copying(lesson.spending, lesson.targets.sum())
    if is_even:  # then the likeliest class is the cheapest
        loss = log_loss(lesson.targets)
    else:
        dense = minimise(loss, matrix, dense, penalty, dense, _TOLERANCE)[0]
    # The least expected cost, in rows' worth of the margin between the best decision and the next.
    margins = np.partition(lesson.spending, 1, axis=0)[1] - lesson.spending.min(axis=0)
    cost = max(lesson.regret(choose(-regrets)), 0) * lesson.targets.sum() / (margins.sum() or 1)
    limit = (1 + _RISE) * lesson.regret(choose(dense @ matrix))
    best = trial = dense - np.median(dense, axis=0)
    for price in _PRICES:
        for _ in range(2):
            adapted = is_term * (price / len(dense) * cost + _TOLERANCE) / (np.square(trial) + 1e-6)
            trial = minimise(loss, matrix, trial, penalty / 10 + adapted, tolerance=_ROUGH)[0]
        if lesson.regret(choose(trial @ matrix)) > limit:
            break
        best = trial
    kept = ~is_term | (np.abs(best) > _SMALLEST)
    penalty = np.where(kept, penalty / 10, _HELD)
    best = minimise(loss, matrix, best * kept, penalty, tolerance=_ROUGH)[0] * kept
    return best if is_even else minimise(smoothed_cost(regrets), matrix, best, penalty, best, _TOLERANCE)[0] * kept
