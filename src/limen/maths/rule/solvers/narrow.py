"""The default solver: from logistic regression, narrow a band about the boundary and minimise the cost within it."""

from collections.abc import Iterator

import numpy as np

from limen.core.records import Doubles
from limen.maths.rule.costs import boundary_log_odds
from limen.maths.rule.problem import Problem
from limen.maths.rule.solvers.logistic import Logistic, ridge_matrix
from limen.maths.rule.solvers.newton import class_probabilities, log_loss, minimise, smoothed_cost

# Shares of the logistic ridge. The weaker the ridge, the steeper the score and the narrower the band that has weight.
_RIDGES = (1, 1 / 4, 1 / 16, 1 / 64, 1 / 256)
_TOLERANCE = 0.01


def narrowing(model: Logistic, problem: Problem) -> Iterator[Doubles]:
    """Yield the coefficients of the Bayes rule of the logistic model, then those for each narrower band."""
    coefficients = _bayes_rule(model, problem)
    yield coefficients
    start = coefficients
    loss, matrix = smoothed_cost(_regrets(problem.spending, model, problem)), model.design.matrix
    for share in _RIDGES:
        penalty = ridge_matrix(share * model.ridge, len(matrix))
        # A wide band may hold only a constant rule, from which there is no slope to follow.
        stuck = np.abs(coefficients[:, 1:]).sum() < np.abs(start[:, 1:]).sum() / 4
        coefficients = minimise(loss, matrix, start if stuck else coefficients, penalty, tolerance=_TOLERANCE)[0]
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
    errors = (stakes - stakes.diagonal()[:, None])[~np.eye(len(stakes), dtype=bool)]
    if np.ptp(errors) == 0:
        return model.coefficients
    # Expected costs are sums of exponentials. Plain sums learn to copy their decisions, and so stay readable.
    expected = stakes.T @ class_probabilities(model.coefficients @ matrix) * problem.weights
    regrets = expected - expected.min(axis=0)
    margins = np.sort(regrets, axis=0)[1]
    scale = problem.targets.sum() / (margins.sum() or 1)
    start, penalty = model.coefficients, ridge_matrix(model.ridge, len(matrix))
    copy = minimise(log_loss((regrets == 0) * margins * scale), matrix, start, penalty, start, _TOLERANCE)[0]
    return minimise(smoothed_cost(regrets * scale), matrix, copy, penalty / 10, copy, _TOLERANCE)[0]
