"""Zenkov's iteration as published."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from limen.core.records import Array, Doubles
from limen.maths.rule.costs import choose, class_pairs, pair_standings
from limen.maths.rule.problem import Problem
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.logistic import Design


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
    unit = np.abs(targets).max() or 1
    steps: list[Doubles] = []
    history: list[float] = []

    def take_step(weights: Iterable[Doubles]) -> int:
        fits = [least_squares(matrix, target / unit, each) for target, each in zip(targets, weights, strict=True)]
        steps.append(np.array([coefficients for coefficients, _ in fits]))
        sums = steps[-1] @ matrix
        history.append(problem.mean_cost(choose(sums if class_count == 2 else pair_standings(sums, class_count))))
        return fits[0][1]

    rank = take_step([problem.weights] * len(targets))
    for sharpness in settings.schedule or _rising(history):
        lengths = np.linalg.norm(design.in_units(steps[-1]), axis=1, keepdims=True)
        distances = np.abs((steps[-1] / np.where(lengths > 0, lengths, 1)) @ matrix) ** power
        # Measuring from the nearest row changes no ratio of weights, and keeps them from all underflowing.
        take_step(problem.weights * np.exp(-sharpness * (distances - distances.min(axis=1, keepdims=True))))
    return Iteration(steps[np.argmin(history)], np.array(history), rank == len(matrix))


def _rising(history: list[float]) -> Iterator[float]:
    """The paper's four steps at each of W = 2, 4, 6 and 8; then, as it does by hand, on while the cost falls."""
    for sharpness in (2, 4, 6, 8, 12, 16, 24, 32):
        if sharpness > 8 and np.argmin(history) < len(history) - 4:
            return
        yield from [sharpness] * 4
