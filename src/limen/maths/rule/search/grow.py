"""The best formula of each size, by rounds that add terms and exchange those that others would better.

A term must gain more than its penalty, which grows with the number of terms like it. So a few rows give a line, and
only many rows give hinges and products.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from limen.core.records import Doubles
from limen.maths.rule.problem import Problem
from limen.maths.rule.search.exchange import Choice, Pool
from limen.maths.rule.search.proposals import Proposer
from limen.maths.rule.solvers.logistic import Design, Logistic, fit_logistic, refit
from limen.maths.rule.solvers.newton import Loss, log_loss
from limen.maths.rule.terms import Term

_LARGEST_STEP = 4  # in log-odds that one badly missed row may ask for, as in LogitBoost
TOLERANCE = 0.05  # of log-likelihood
_IDLE_ROUNDS = 2  # whose terms do not pay, before growth ends
_SWAPS = 10  # in a round
_OVERSHOOT = 2  # terms beyond the limit, so that pruning has a choice


class Search:
    """`caution` is the share of its luck that a term pays."""

    def __init__(self, problem: Problem, proposer: Proposer, targets: Doubles, caution: float) -> None:
        self._problem, self._proposer, self._targets, self._caution = problem, proposer, targets, caution
        self._loss = log_loss(targets)
        self._runners_up: list[Term] = []

    def objective(self, model: Logistic, price: float = 0.0, worth: float = 0.0) -> float:
        """The loss, where each term also pays a `price` in log-likelihood and a share `worth` of the loss."""
        size = len(model.design.terms)
        return model.slope.value * (1 + worth) ** size + self._penalties(model.design.terms).sum() + price * size

    def grow(
        self, most: int, price: float | None = None, worth: float = 0.0, start: Sequence[Term] = ()
    ) -> dict[int, Logistic]:
        """The model after each round, by its size, until there are `most` terms or terms have ceased to pay."""
        model = self._fit(start)
        found, idle, limit = {0: self._fit(()), len(start): model}, int(bool(start)), most + _OVERSHOOT * bool(most)
        while (size := len(model.design.terms)) < limit and idle < _IDLE_ROUNDS:
            larger = self._round(model, min(size + 1 + size // 3, limit))
            if len(larger.design.terms) <= size:
                break
            pays = price is None or self.objective(larger, price, worth) < self.objective(model, price, worth)
            found[len(larger.design.terms)], model, idle = larger, larger, 0 if pays else idle + 1
        return found

    def descend(self, found: dict[int, Logistic], most: int) -> Iterator[Logistic]:
        """The best model of each size, from the largest that is allowed down to the constant."""
        model = found[max(found)]
        for size in range(max(found), -1, -1):
            if size < len(model.design.terms):
                model = without_weakest(model, self._loss, self._penalties(model.design.terms)) if size else found[0]
                model = min(model, found.get(size, model), key=self.objective)
            if size <= most:
                yield model

    def _fit(self, terms: Sequence[Term]) -> Logistic:
        return fit_logistic(Design.of(terms, self._problem.columns, self._problem.directions), self._targets, TOLERANCE)

    def polish(self, model: Logistic, rounds: int) -> Logistic:
        """Exchange terms for as long as that helps."""
        size = len(model.design.terms)
        for _ in range(rounds * bool(size)):
            other = self._round(model, size)
            if len(other.design.terms) < size or self.objective(other) > self.objective(model) - TOLERANCE:
                break
            model = other
        return model

    def _penalties(self, terms: Sequence[Term]) -> Doubles:
        return self._caution * self._proposer.luck(terms)

    def _round(self, model: Logistic, size: int) -> Logistic:
        """The quadratic loss can mislead, so where its choice disappoints, fewer terms are exchanged."""
        curvature = np.maximum(model.slope.curvature, np.abs(model.slope.gradient) / _LARGEST_STEP)
        terms = self._proposer.propose(model, curvature, self._runners_up, self._caution)
        design = Design.of(terms, self._problem.columns, self._problem.directions)
        pool = Pool(model, design, curvature, self._penalties(terms))
        best, tried = model, np.arange(len(model.design.terms))
        for swaps in (_SWAPS, 1, 0):
            choice = pool.choose(size, swaps)
            self._runners_up = [terms[position] for position in choice.runners_up]
            if not np.array_equal(tried, choice.positions):
                best, tried = self._refit(model, design, choice), choice.positions
                if self.objective(best) < self.objective(model):
                    break
        return best

    def _refit(self, model: Logistic, pool: Design, choice: Choice) -> Logistic:
        design, present, gradient = pool.keeping(choice.positions), set(model.design.terms), model.slope.gradient
        terms = tuple(term if term in present else self._proposer.sharpened(term, gradient) for term in design.terms)
        if terms != design.terms:
            design = Design.of(terms, self._problem.columns, self._problem.directions)
        return refit(design, self._loss, choice.coefficients, model.likeliest_ridge() if present else 1.0, TOLERANCE)


def without_weakest(model: Logistic, loss: Loss, penalties: Doubles | float = 0.0, count: int = 1) -> Logistic:
    """Drop the terms that gain least beyond their penalties, by Wald's test."""
    covariances, coefficients = model.covariances.copy(), model.coefficients.copy()
    kept = np.ones(coefficients.shape[1], bool)
    for _ in range(count):
        variances = np.where(kept, np.diagonal(covariances, axis1=1, axis2=2), 1)
        gains = (coefficients**2 / variances).sum(axis=0)[1:] / 2 - penalties
        weakest = 1 + np.where(kept[1:], gains, np.inf).argmin()
        linked = covariances[:, weakest] / variances[:, [weakest]]  # how the other coefficients make up for it
        coefficients -= linked * coefficients[:, [weakest]]
        covariances -= linked[:, :, None] * covariances[:, [weakest]]
        kept[weakest] = False
    return refit(
        model.design.keeping(np.flatnonzero(kept[1:])),
        loss,
        coefficients[:, kept],
        model.ridge,
        TOLERANCE,
        covariances[:, kept][:, :, kept],
    )


def prune(model: Logistic, loss: Loss, size: int) -> Logistic:
    """Drop the weakest terms, under the whole model's ridge."""
    while (extra := len(model.design.terms) - size) > 0:
        model = without_weakest(model, loss, count=1 + extra // 2)
    return model
