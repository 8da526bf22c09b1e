"""Which terms are worth a close look: the best factors on their own, and the best partners of a few promising ones."""

import math

import numpy as np
from msgspec.structs import replace

from limen.core.features import Features
from limen.core.records import Array, Doubles
from limen.maths.rule.search.bases import all_plain_factors
from limen.maths.rule.search.scan import Binned
from limen.maths.rule.solvers.logistic import Design, Logistic
from limen.maths.rule.terms import UP_TO, VALUE, Factor, Term, evaluate

_SCANNED_VALUES = 300_000
_FEATURE_RANGE = (150, 1_000)  # searched, the more the fewer the rows
_SINGLES = 20
_PARTNERS = 7  # for each parent
_RECENT_PARENTS = 3
_SCANNED_CLASSES = 4


class Proposer:
    """A product is found by scanning for partners of one factor, its parent. Few parents are scanned at each step
    (as in Friedman's Fast MARS); scanning a partner in its turn refines the parent's knot.
    """

    def __init__(self, constant: Logistic, columns: Doubles, features: Features, fills: Doubles, searched: Array):
        self._columns, self._binned = columns, Binned.of(columns, features, fills)
        self._partner_penalty = math.log(len(searched) + 1)
        most = int(np.clip(_SCANNED_VALUES // columns.shape[1], *_FEATURE_RANGE))
        if len(searched) > most:
            _, gradient, curvature = constant.slope
            gains = self._binned.scan(searched, np.ones(columns.shape[1]), gradient, curvature, 1.0).gains
            searched = np.sort(np.argsort(-gains.max(axis=1), kind="stable")[:most])
        self._searched = searched
        self._plain = all_plain_factors(columns, features, fills, searched)
        self._linear = [(factor,) for factor in self._plain if factor.kind != "among"]
        self._last_scanned: dict[Factor, int] = {}
        self._penalties: dict[Term, float] = {}
        self._step = 0

    def penalty(self, term: Term) -> float:
        """The gain in log-likelihood that the luckiest of the terms like it would show, beyond a linear term's."""
        if term not in self._penalties:
            self._penalties[term] = sum(map(self._binned.penalty, term)) + self._partner_penalty * (len(term) - 1)
        return self._penalties[term]

    def propose(self, model: Logistic, curvature: Doubles, runners_up: list[Term]) -> Design:
        """The linear terms, those that nearly won the last step, and fresh ones."""
        scanned = self._classes(model.slope.gradient)
        derivatives = model.slope.gradient[scanned], curvature[scanned], model.ridge
        singles = self._binned.scan(self._searched, np.ones(self._columns.shape[1]), *derivatives)
        singles.gains[:, [VALUE, UP_TO]] = 0  # the first is always on offer; the second mirrors a step up
        terms = [*self._linear, *runners_up, *((factor,) for factor in singles.best(_SINGLES))]
        parents = self._parents(model.design.terms, runners_up)
        for parent, values in zip(parents, evaluate([(parent,) for parent in parents], self._columns), strict=True):
            partners = self._binned.scan(self._searched, values, *derivatives).best(_PARTNERS)
            terms += [tuple(sorted((parent, partner), key=_reading_order)) for partner in partners]
        return Design.of(list(dict.fromkeys(terms)), self._columns)

    def sharpened(self, term: Term, gradient: Doubles) -> Term:
        """With each step moved off the edge of its bin to the best row, so that a sharp boundary needs one term."""
        factors = list(term)
        for position, factor in enumerate(term):
            if factor.kind in ("over", "up_to"):
                others = evaluate([(other,) for other in factors], self._columns)
                pull = (gradient @ others.prod(axis=0)) @ gradient  # positive where a row gains from a larger term
                gains = pull * np.delete(others, position, axis=0).prod(axis=0) * (1 if factor.kind == "over" else -1)
                knot = self._binned.best_step(factor, self._columns[factor.feature], gains)
                factors[position] = replace(factor, knot=knot)
        return tuple(factors)

    def _classes(self, gradient: Doubles) -> Array:
        """A few of many classes, drawn by how badly each is fitted. Proposals are still judged on all."""
        misfits = np.abs(gradient).sum(axis=1) / np.random.default_rng(self._step).exponential(size=len(gradient))
        return np.sort(np.argsort(-misfits)[:_SCANNED_CLASSES])

    def _parents(self, terms: tuple[Term, ...], runners_up: list[Term]) -> list[Factor]:
        """The factors of the newest term and the runners-up; then the model's, and a plain one, by longest wait."""
        self._step += 1
        recent = dict.fromkeys(factor for term in (*terms[-1:], *runners_up) for factor in term)
        parents = list(recent)[:_RECENT_PARENTS]
        for factors, count in (([factor for term in terms for factor in term], 2), (self._plain, 1)):
            waiting = [factor for factor in dict.fromkeys(factors) if factor not in parents]
            parents += sorted(waiting, key=lambda factor: self._last_scanned.get(factor, 0))[:count]
        self._last_scanned |= dict.fromkeys(parents, self._step)
        return parents


def _reading_order(factor: Factor) -> tuple:
    return factor.is_test, factor.feature, factor.kind, factor.knot, factor.levels
