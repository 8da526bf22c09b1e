"""The best formula of each size, by adding terms and dropping those that later ones make redundant.

A term must gain more than its penalty, which grows with the number of terms like it. So a few rows give a line, and
only many rows give hinges and products.
"""

from typing import NamedTuple

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Doubles
from limen.maths.rule.search.proposals import Proposer
from limen.maths.rule.solvers.logistic import Design, Logistic, fit_logistic, refit, ridge_matrix
from limen.maths.rule.terms import Term

_RUNNERS_UP = 20
_OVERSHOOT = 4  # terms beyond the limit, so that pruning has a choice
_LARGEST_STEP = 4  # in log-odds that one badly missed row may ask for, as in LogitBoost
_TOLERANCE = 0.05  # of log-likelihood


class Candidate(NamedTuple):
    """Log-odds with coefficients in the terms' own units, the constant first."""

    terms: tuple[Term, ...]
    coefficients: Doubles

    @classmethod
    def of(cls, model: Logistic) -> "Candidate":
        return cls(model.design.terms, model.design.in_units(model.coefficients))


def grow(
    columns: Doubles, targets: Doubles, features: Features, fills: Doubles, searched: Array, max_terms: int
) -> list[Candidate]:
    """Return a formula for each number of terms from zero, up to `max_terms` or until no term is left to add.

    This is sequential floating selection (Pudil, Novovicova and Kittler), ending with a backward pass.
    """
    model = fit_logistic(Design.of([], columns), targets)
    search = _Search(Proposer(model, columns, features, fills, searched), columns, targets)
    search.record(model)
    swaps_left = max_terms
    while len(model.design.terms) < max_terms + _OVERSHOOT and (larger := search.add(model)):
        search.record(model := larger)
        while swaps_left and (smaller := search.drop(model, only_if_promising=True)) and search.record(smaller):
            model, swaps_left = smaller, swaps_left - 1
    while (smaller := search.drop(model)) and (
        search.record(smaller) or len(smaller.design.terms) > max_terms - _OVERSHOOT
    ):
        model = smaller
    return search.best[: max_terms + 1]


def prune(design: Design, targets: Doubles, max_terms: int) -> list[Candidate]:
    """Return a formula for each number of terms from zero, by dropping the weakest under the whole model's ridge."""
    model, path = fit_logistic(design, targets), []
    while True:
        count = len(model.design.terms)
        if count <= max_terms:
            path.append(Candidate.of(model))
        if count == 0:
            return path[::-1]
        kept = np.sort(np.argsort(-_losses(model), kind="stable")[: count - 1 - max(count - max_terms, 0) // 5])
        start = model.coefficients[:, np.r_[0, kept + 1]]
        model = refit(model.design.keeping(kept.tolist()), targets, start, model.ridge, _TOLERANCE)


class _Search:
    def __init__(self, proposer: Proposer, columns: Doubles, targets: Doubles) -> None:
        self.best: list[Candidate] = []
        self._objectives: list[float] = []
        self._proposer, self._columns, self._targets = proposer, columns, targets
        self._runners_up: list[Term] = []

    def record(self, model: Logistic) -> bool:
        """Keep the model, and return True, if it is the best of its size so far."""
        size, objective = len(model.design.terms), self._objective(model)
        if size < len(self.best) and objective > self._objectives[size] - _TOLERANCE:
            return False
        self.best[size : size + 1], self._objectives[size : size + 1] = [Candidate.of(model)], [objective]
        return True

    def add(self, model: Logistic) -> Logistic | None:
        """With the proposal that gains most beyond its penalty."""
        curvature = np.maximum(model.slope.curvature, np.abs(model.slope.gradient) / _LARGEST_STEP)
        pool = self._proposer.propose(model, curvature, self._runners_up)
        gains = _gains(model, curvature, pool.matrix[1:])
        net_gains = (gains - self._penalties(pool)).round(6)  # so that equivalent terms tie, whatever the units
        present = set(model.design.terms)
        order = [
            at
            for at in np.argsort(-net_gains, kind="stable")
            if gains[at] > _TOLERANCE and pool.terms[at] not in present
        ]
        while order and not _is_new(pool.matrix[order[0] + 1], model.design.matrix):
            del order[0]
        if not order:
            return None
        self._runners_up = [pool.terms[position] for position in order[1 : _RUNNERS_UP + 1]]
        start = np.column_stack([model.coefficients, np.zeros(len(curvature))])
        ridge = model.likeliest_ridge() if model.design.terms else 1.0
        term = self._proposer.sharpened(pool.terms[order[0]], model.slope.gradient)
        return refit(model.design.joined(Design.of([term], self._columns)), self._targets, start, ridge, _TOLERANCE)

    def drop(self, model: Logistic, only_if_promising: bool = False) -> Logistic | None:
        """Without the term that gains least beyond its penalty."""
        covariances, coefficients, size = model.covariances, model.coefficients, len(model.design.terms)
        if size < 2:
            return None
        net_gains = _losses(model) - self._penalties(model.design)
        weakest = int(net_gains.argmin())
        bound = self._objective(model) + min(net_gains[weakest], net_gains[weakest] / 2) - 1  # Wald's test is rough
        if only_if_promising and (weakest == size - 1 or bound > self._objectives[size - 1]):
            return None
        linked = covariances[:, weakest + 1]  # how the other coefficients make up for it
        start = np.delete(
            coefficients - linked * (coefficients / linked[:, [weakest + 1]])[:, [weakest + 1]], weakest + 1, axis=1
        )
        design = model.design.keeping([position for position in range(size) if position != weakest])
        return refit(design, self._targets, start, model.ridge, _TOLERANCE)

    def _penalties(self, design: Design) -> Doubles:
        return np.array([self._proposer.penalty(term) for term in design.terms])

    def _objective(self, model: Logistic) -> float:
        return model.slope.value + self._penalties(model.design).sum()


def _losses(model: Logistic) -> Doubles:
    """The log-likelihood that dropping each term would lose (Wald's test)."""
    return (model.coefficients**2 / np.diagonal(model.covariances, axis1=1, axis2=2)).sum(axis=0)[1:] / 2


def _gains(model: Logistic, curvature: Doubles, proposals: Doubles) -> Doubles:
    """The gain in log-likelihood that each proposal promises beyond the terms in the model (Rao's score test)."""
    design, squares = model.design.matrix, np.square(proposals)
    gains = np.zeros(len(proposals))
    for gradient, weights in zip(model.slope.gradient, curvature, strict=True):
        weighted = design * weights
        overlap = weighted @ proposals.T
        explained = np.linalg.solve(weighted @ design.T + ridge_matrix(model.ridge, len(design)), overlap)
        variances = squares @ weights - np.einsum("ij,ij->j", overlap, explained) + model.ridge
        gains += (proposals @ gradient) ** 2 / (2 * variances)
    return gains


def _is_new(proposal: Doubles, design: Doubles) -> bool:
    """Whether the model's terms fail to span it. A copy would seem to gain, by escaping part of the ridge."""
    overlap = design @ proposal
    spanned = overlap @ np.linalg.solve(design @ design.T + 1e-9 * np.eye(len(design)), overlap)
    return bool(spanned < (1 - 1e-7) * len(proposal))
