"""Zenkov's iteration as published."""

from typing import NamedTuple

import numpy as np

from limen.maths.records import Array, Doubles
from limen.maths.rule.choice import choose, class_pairs, pair_standings
from limen.maths.rule.logistic import Design
from limen.maths.rule.problem import Problem
from limen.maths.rule.settings import RuleSettings


class Iteration(NamedTuple):
    coefficients: Doubles  # of the best step, a row for each pair of classes
    costs: Doubles  # on the training rows, at each step
    has_full_rank: bool


def least_squares(matrix: Doubles, target: Doubles, weights: Doubles) -> tuple[Array, int]:
    """Return the shortest coefficients that minimise the weighted squared error, and the rank of the matrix.

    The normal equations would square the condition number, which polynomial terms cannot afford.
    """
    roots = np.sqrt(weights)
    coefficients, _, rank, _ = np.linalg.lstsq((matrix * roots).T, target * roots)
    return coefficients, int(rank)


def iterate(design: Design, problem: Problem, settings: RuleSettings) -> Iteration:
    """Regress each pair's difference of costs on the terms, then reweight by equation 7 for each W of the schedule."""
    class_count, matrix = len(problem.costs), design.matrix
    costs = problem.spending / problem.weights
    targets = [costs[earlier] - costs[later] for earlier, later in class_pairs(class_count)]
    power = 1 if settings.weighting == "absolute" else 2
    first = [least_squares(matrix, target, problem.weights) for target in targets]
    steps = [np.array([coefficients for coefficients, _ in first])]
    for sharpness in settings.schedule:
        lengths = np.linalg.norm(design.in_units(steps[-1]), axis=1, keepdims=True)
        distances = np.abs((steps[-1] / np.where(lengths > 0, lengths, 1)) @ matrix) ** power
        # Measuring from the nearest row changes no ratio of weights, and keeps them from all underflowing.
        weights = problem.weights * np.exp(-sharpness * (distances - distances.min(axis=1, keepdims=True)))
        steps.append(np.array([least_squares(matrix, *pair)[0] for pair in zip(targets, weights, strict=True)]))

    def cost(sums: Doubles) -> float:
        return problem.mean_cost(choose(sums if class_count == 2 else pair_standings(sums, class_count)))

    unit = np.abs(targets).max() or 1
    history = np.array([cost(step @ matrix / unit) for step in steps])
    return Iteration(steps[history.argmin()] / unit, history, first[0][1] == len(matrix))
