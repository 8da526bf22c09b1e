"""The best formula of each size, by adding terms and dropping those that later ones make redundant.

A term must earn its price: the logarithm of the number of terms like it. So a few rows give a line, and only many rows
give hinges and products.
"""

import math
import os
from collections import deque
from typing import NamedTuple

import numpy as np

from limen.maths.features import Features
from limen.maths.records import Array, Doubles
from limen.maths.rule.bases import all_plain_factors
from limen.maths.rule.logistic import Design, Logistic, fit_logistic, refit
from limen.maths.rule.scan import Binned
from limen.maths.rule.terms import Factor, Term, evaluate

E = lambda k, d: float(os.environ.get(k, d))
_MOST_FEATURES = 150
_PROPOSALS = int(E("PROP", 60))
_KEPT_PROPOSALS = int(E("KEPT", 20))
_FRESH_PARENTS = int(E("FRESH", 3))
_OLD_PARENTS = int(E("OLD", 3))
_PRICE = E("PRICE", 1)
_EXTRA = int(E("EXTRA", 4))
_ROUNDS = E("ROUNDS", 2)
_LARGEST_STEP = E("CLIP", 4)
_TOLERANCE = E("TOL", 0.05)


class Candidate(NamedTuple):
    """A formula on the path, with coefficients in the terms' units and the constant first."""

    terms: tuple[Term, ...]
    coefficients: Doubles
    objective: float


def grow(
    columns: Doubles, targets: Doubles, features: Features, fills: Doubles, searched: Array, max_terms: int
) -> list[Candidate]:
    """Return a formula for each number of terms from zero, up to `max_terms` or until no term is left to add."""
    search = _Search(columns, targets, features, fills, searched)
    model = search.constant
    best = {0: search.candidate(model)}

    def improves(model: Logistic) -> bool:
        size, candidate = len(model.design.terms), search.candidate(model)
        if size in best and candidate.objective > best[size].objective - _TOLERANCE:
            return False
        best[size] = candidate
        return True

    for _ in range(int(_ROUNDS * max_terms) + _EXTRA):
        larger = search.add(model)
        if larger is None:
            break
        improves(model := larger)
        while (
            len(model.design.terms) > 1
            and (smaller := search.drop(model, best[len(model.design.terms) - 1].objective))
            and improves(smaller)
        ):
            model = smaller
        if len(model.design.terms) >= max_terms + _EXTRA:
            break
    while len(model.design.terms) > 1:
        model = search.drop(model, np.inf)
        if not improves(model) and len(model.design.terms) < max_terms - 3:
            break
    return [best[size] for size in range(min(len(best), max_terms + 1))]


class _Search:
    def __init__(self, columns: Doubles, targets: Doubles, features: Features, fills: Doubles, searched: Array) -> None:
        self.columns, self.targets = columns, targets
        self.binned = Binned.of(columns, features, fills)
        self.constant = fit_logistic(Design.of([], columns), targets)
        self.feature_price = math.log(len(searched) + 1)
        if len(searched) > _MOST_FEATURES:
            slope = self.constant.slope
            scan = self.binned.scan(searched, np.ones(columns.shape[1]), slope.gradient.T, slope.curvature.T, 1.0)
            searched = np.sort(np.argsort(-scan.gains.max(axis=1), kind="stable")[:_MOST_FEATURES])
        self.searched = searched
        plain = all_plain_factors(columns, features, fills, searched)
        self.plain = Design.of([(factor,) for factor in plain if factor.kind != "among"], columns)
        self.waiting = deque(plain)  # parents, the longest unscanned first
        self.runners_up: list[Term] = []
        self.prices: dict[Term, float] = {}

    def price(self, term: Term) -> float:
        if term not in self.prices:
            knots = sum(self.binned.price(factor) for factor in term)
            self.prices[term] = _PRICE * (knots + (self.feature_price if len(term) == 2 else 0)) + E("BASE", 0)
        return self.prices[term]

    def candidate(self, model: Logistic) -> Candidate:
        terms = model.design.terms
        objective = model.slope.value + sum(map(self.price, terms))
        return Candidate(terms, model.design.in_units(model.coefficients), objective)

    def add(self, model: Logistic) -> Logistic | None:
        gradient = model.slope.gradient
        curvature = np.maximum(model.slope.curvature, np.abs(gradient) / _LARGEST_STEP)
        proposed = dict.fromkeys(self.runners_up + self._propose(model, gradient.T.copy(), curvature.T.copy()))
        pool = Design.of([term for term in proposed if term not in self.plain.terms], self.columns).joined(self.plain)
        gains = _gains(model, curvature, pool.matrix[1:])
        gains[[term in model.design.terms for term in pool.terms]] = 0
        if gains.max(initial=0) < _TOLERANCE:
            return None
        worth = np.where(gains < _TOLERANCE, -np.inf, gains - [self.price(term) for term in pool.terms])
        order = np.argsort(-worth.round(6), kind="stable")
        self.runners_up = [pool.terms[position] for position in order[1 : _KEPT_PROPOSALS + 1]]
        start = np.column_stack([model.coefficients, np.zeros(len(gradient))])
        ridge = model.likeliest_ridge() if model.design.terms else 1.0
        return refit(
            model.design.joined(pool.keeping(order[:1])), self.targets, start, ridge * E("RIDGE", 1), _TOLERANCE
        )

    def drop(self, model: Logistic, to_beat: float) -> Logistic | None:
        """Without the term that is least worth its price, by Wald's test."""
        covariances, coefficients, terms = model.covariances, model.coefficients, model.design.terms
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        worth = (coefficients**2 / variances).sum(axis=0)[1:] / 2 - [self.price(term) for term in terms]
        weakest = int(worth.argmin())
        if to_beat < np.inf and (
            weakest == len(terms) - 1 or self.candidate(model).objective + worth[weakest] / 2 > to_beat + 1
        ):
            return None
        shift = (coefficients / variances)[:, weakest + 1, None] * covariances[:, weakest + 1]
        start = np.delete(coefficients - shift, weakest + 1, axis=1)
        design = model.design.keeping([position for position in range(len(terms)) if position != weakest])
        return refit(design, self.targets, start, model.ridge, _TOLERANCE)

    def _parents(self, model: Logistic) -> list[Factor]:
        """The factors of the newest term and of those that nearly won, then others in turn."""
        recent = [factor for term in (*model.design.terms[-1:], *self.runners_up) for factor in term]
        parents = list(dict.fromkeys(recent))[:_FRESH_PARENTS]
        self.waiting.extendleft(
            factor for term in model.design.terms[-1:] for factor in term if factor not in self.waiting
        )
        for factor in parents:
            if factor in self.waiting:
                self.waiting.remove(factor)
                self.waiting.append(factor)
        inside = {factor for term in model.design.terms for factor in term}
        old = [factor for factor in self.waiting if factor in inside][: _OLD_PARENTS - 1]
        old += [factor for factor in self.waiting if factor not in inside][: _OLD_PARENTS - len(old)]
        for factor in old:
            self.waiting.remove(factor)
            self.waiting.append(factor)
        return list(dict.fromkeys(parents + old))

    def _propose(self, model: Logistic, gradient: Doubles, curvature: Doubles) -> list[Term]:
        parents: list[Term] = [(), *((factor,) for factor in self._parents(model))]
        values = [np.ones(len(gradient)), *evaluate(parents[1:], self.columns)]
        proposals = []
        for parent, value in zip(parents, values, strict=True):
            scan = self.binned.scan(self.searched, value, gradient, curvature, model.ridge)
            if not parent:
                scan.gains[:, [0, 4]] = 0
            count = _PROPOSALS // 3 if not parent else 2 * _PROPOSALS // 3 // (len(parents) - 1)
            for position in np.argsort(-scan.gains.round(6), axis=None, kind="stable")[:count].tolist():
                feature, kind = divmod(position, scan.gains.shape[1])
                if scan.gains[feature, kind] > 0:
                    proposals.append(tuple(sorted((*parent, scan.factor(feature, kind)), key=_order)))
        return proposals


def _order(factor: Factor) -> tuple:
    return factor.is_test, factor.feature, factor.kind, factor.knot, factor.levels


def _gains(model: Logistic, curvature: Doubles, proposals: Doubles) -> Doubles:
    """The gain in log-likelihood that each proposal promises beyond the terms in the model (Rao's score test)."""
    from limen.maths.rule.logistic import ridge_matrix

    design, squares = model.design.matrix, np.square(proposals)
    gains = np.zeros(len(proposals))
    for gradient, weights in zip(model.slope.gradient, curvature, strict=True):
        weighted = design * weights
        overlap = weighted @ proposals.T
        explained = np.linalg.solve(weighted @ design.T + ridge_matrix(model.ridge, len(design)), overlap)
        variances = squares @ weights - np.einsum("ij,ij->j", overlap, explained) + model.ridge
        gains += (proposals @ gradient) ** 2 / (2 * variances)
    return gains
