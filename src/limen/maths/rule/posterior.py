"""Class probabilities, read off a series of rules for a range of cost ratios (Zenkov's equation 5)."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from limen.core.records import Array, Doubles, Record, require
from limen.core.threads import map_threads
from limen.maths.rule.costs import boundary_log_odds, costs_at, expected_costs
from limen.maths.rule.formula import Formula
from limen.maths.rule.problem import Problem
from limen.maths.rule.solvers.logistic import Design
from limen.maths.rule.solvers.newton import Slope, log_loss, minimise
from limen.maths.rule.solvers.rounding import rounded_formula

_LEVELS = np.array([-4, -3, -2, -1.25, -0.6, 0, 0.6, 1.25, 2, 3, 4.0])  # log-odds: p* from 0.02 to 0.98
_HAIR = 1e-6  # past a tie


class Posterior(Record, frozen=True):
    """Without levels, the sums of the formula are log-odds.

    With levels, each class (the second, of two) has a sum for each level: the rule whose boundary lies at those
    log-odds, scaled to estimate by how much a row exceeds them.
    """

    formula: Formula
    levels: Doubles

    def __post_init__(self) -> None:
        require(self.levels.ndim == 1 and (np.diff(self.levels) > 0).all(), "the posterior's levels must increase")

    def check(self, class_count: int) -> None:
        sums = (1 if class_count == 2 else class_count) * max(len(self.levels), 1)
        require(len(self.formula.constants) == sums, "the posterior does not suit the number of classes")

    def log_odds(self, rows: Array) -> Doubles:
        """Scores for `class_probabilities`."""
        sums = self.formula.sums(rows)
        if not len(self.levels):
            return sums
        odds = np.array([_crossing(series, self.levels) for series in np.split(sums, len(sums) // len(self.levels))])
        return odds if len(odds) == 1 else -np.logaddexp(0, -odds)


def learn_series(design: Design, problem: Problem, solve: Callable[[Problem], Doubles]) -> Posterior:
    """Fit a rule for each level, and for the problem's own. With over two classes, each stands against the rest."""
    own = boundary_log_odds(problem.costs) if len(problem.costs) == 2 else np.inf
    levels = np.sort(np.r_[_LEVELS[np.abs(_LEVELS - own) > 0.3], own]) if np.isfinite(own) else _LEVELS

    def fit(task: tuple[int, float]) -> Doubles:
        wanted, level = task
        against_rest = replace(problem, labels=(problem.labels == wanted) * 1, costs=costs_at(level), row_costs=None)
        rule = solve(against_rest)
        return rule[0] * _steepness(rule @ design.matrix, level, against_rest.targets)

    classes = [1] if len(problem.costs) == 2 else range(len(problem.costs))
    return Posterior(rounded_formula(design, np.array(map_threads(fit, product(classes, levels)))), levels)


def reconciled(probabilities: Doubles, decisions: Array, costs: Doubles) -> Doubles:
    """Where probabilities, shaped (classes, rows), favour another decision, move them just enough to the decided class.

    The rule was fitted at its boundary and they were fitted everywhere, so the rule is the better witness.
    """
    expected = expected_costs(probabilities, costs)
    rows = np.flatnonzero(expected.argmin(axis=0) != decisions)
    decided = decisions[rows]
    excess = (expected[decided, rows] - expected[:, rows]).clip(min=0)
    pull = (costs - costs.diagonal()[:, None])[decided].T
    shares = np.divide(excess, excess + pull, out=np.zeros_like(excess), where=pull > 0).max(axis=0)
    kept = (1 - shares) * (1 - _HAIR)
    probabilities[:, rows] *= kept
    probabilities[decided, rows] += 1 - kept
    return probabilities


def _steepness(scores: Doubles, level: float, targets: Doubles) -> float:
    """The factor that makes a rule's scores the likeliest distances from its level."""
    loss, scale = log_loss(targets), np.abs(scores).mean() or 1

    def from_level(distances: Doubles) -> Slope:
        return loss(level + distances)

    factor = minimise(from_level, scores / scale, np.ones((1, 1)), np.full((1, 1), 1e-3), tolerance=0.01)[0]
    return max(factor.item(), 0.1) / scale


def _crossing(series: Doubles, levels: Doubles) -> Doubles:
    """The level at which each row's scores pass through zero. Sorting them makes the rules nested where they cross."""
    falling = -np.sort(-series, axis=0)
    passed, rows = (falling > 0).sum(axis=0), np.arange(series.shape[1])
    low, high = np.maximum(passed - 1, 0), np.minimum(passed, len(levels) - 1)
    above, below = falling[low, rows], falling[high, rows]
    is_between = low < high
    slope = np.where(is_between, levels[high] - levels[low], 1) / np.where(is_between, above - below, 1)
    return levels[low] + above * slope
