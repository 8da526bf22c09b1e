"""Which terms are worth a close look: the best factors on their own, partners for some, and better ones for each."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from limen.core.features import Features
from limen.core.lanes import LANES
from limen.core.records import Array, Doubles
from limen.maths.rule.problem import Problem
from limen.maths.rule.search.bases import all_plain_factors, tamed
from limen.maths.rule.search.scan import Binned, Questions, Scan
from limen.maths.rule.solvers.logistic import Design, Logistic, ridges
from limen.maths.rule.terms import UP_TO, Factor, Term, evaluate, monotone_sign

Item = TypeVar("Item", bound=Hashable)

_LINE_VALUES = 20_000_000  # in the line's design, and in its classes' covariances
_WIDEST_LINE = 2_000
_TWIN, _TWIN_GAP = 0.998, 0.07  # a correlation, and the difference that it leaves as a share of the spread
_TELLING = 10  # chi-squared
_SCANNED_VALUES = 1_000_000
_FEATURE_RANGE = (150, 1_000)  # scanned, the more the fewer the rows
_LINEAR, _SINGLES, _RUNNERS_UP = 20, 16, 10  # proposed in each round
_PARTNERS, _REPLACEMENTS = 3, 2  # for each parent, and for each factor that is taken out
_PARENTS, _RECENT_PARENTS, _PLAIN_PARENTS = LANES - 1, 4, 2


class _Question(NamedTuple):
    parent: Term  # of one factor or none
    score: int
    wanted: int
    without: int | None = None  # the position of a term to take out first


class Proposer:
    """A product is found by scanning for partners of one factor, its parent. Few parents are scanned in each round
    (as in Friedman's Fast MARS). A term is improved by taking it out, and scanning for a partner of either factor.

    `line` holds the linear terms. Where features are too many, those that tell most on their own are kept.
    """

    def __init__(self, problem: Problem, features: Features, fills: Doubles, searched: Array, products: bool) -> None:
        self._problem, self._products, columns = problem, products, problem.columns
        self._partner_luck = math.log(len(searched) + 1)
        shares = problem.targets.sum(axis=1, keepdims=True) / (problem.targets.sum() or 1)
        scored = slice(int(len(shares) == 2), None)
        expected = (shares * problem.targets.sum(axis=0))[scored]
        gradient, curvature = expected - problem.targets[scored], expected * (1 - shares[scored])

        self._plain = all_plain_factors(columns, features, fills, searched)
        terms = [term for factor in self._plain if self._allows(term := tamed(factor, columns))]
        widest = min(_WIDEST_LINE, _LINE_VALUES // len(problem), math.isqrt(_LINE_VALUES // len(gradient)))
        if len(terms) > widest:
            parts = (Design.of(terms[at : at + widest], columns).matrix[1:] for at in range(0, len(terms), widest))
            pulls = np.concatenate([np.square(gradient @ part.T).sum(axis=0) for part in parts])
            terms = [terms[position] for position in _largest(pulls, widest)]
        self.line = Design.of(terms, columns, problem.directions)
        if twins := _twins(self.line, gradient, curvature):
            self.line = self.line.keeping(np.delete(np.arange(len(terms)), twins))
            left_out = {terms[position][0].feature for position in twins}
            self._plain = [each for each in self._plain if not (each.is_numeric and each.feature in left_out)]
            searched = searched[~np.isin(searched, list(left_out))]

        self._binned = Binned(columns, features, fills, searched)
        most = int(np.clip(_SCANNED_VALUES // len(problem), *_FEATURE_RANGE))
        if len(searched) > most:
            scores = np.arange(len(gradient))
            questions = Questions(0 * scores, scores, scores, scores >= 0)
            gains = self._binned.scan(np.ones((1, len(problem))), gradient, curvature, questions).gains
            self._binned.scan_only(_largest(gains.max(axis=(0, 2)), most))
        self._last_asked: dict[Hashable, int] = {}
        self._luck = {term: 0.0 for term in self.line.terms if term[0].kind != "among"}
        self._round = 0

    def luck(self, terms: Sequence[Term]) -> Doubles:
        """The gain in log-likelihood that the luckiest of the terms like each would show, beyond a linear term's."""
        for term in terms:
            if term not in self._luck:
                self._luck[term] = sum(map(self._binned.luck, term)) + self._partner_luck * (len(term) - 1)
        return np.array([self._luck[term] for term in terms])

    def propose(self, model: Logistic, curvature: Doubles, runners_up: Sequence[Term], caution: float) -> list[Term]:
        """The model's terms; then linear ones, those that nearly won the last round, and fresh ones."""
        self._round += 1
        questions = self._questions(model, runners_up)
        scan = self._scan(model, curvature, questions, caution)
        scan.gains[[not question.parent for question in questions], :, UP_TO] = -np.inf  # it mirrors a step up
        fresh = [
            _product(*question.parent, factor)
            for question, factors in zip(questions, self._binned.best(scan, [q.wanted for q in questions]), strict=True)
            for factor in factors
        ]
        terms = [*model.design.terms, *self._linear(model), *runners_up[:_RUNNERS_UP], *filter(self._allows, fresh)]
        return list(dict.fromkeys(terms))

    def sharpened(self, term: Term, gradient: Doubles) -> Term:
        """With each step moved off the edge of its bin to the best row, so that a sharp boundary needs one term."""
        factors, columns = list(term), self._problem.columns
        for position, factor in enumerate(term):
            if factor.kind in ("over", "up_to"):
                values = evaluate([(other,) for other in factors], columns)
                pull = (gradient @ values.prod(axis=0)) @ gradient  # positive where a row gains from a larger term
                gains = pull * (values[1 - position] if len(term) == 2 else 1) * (1 if factor.kind == "over" else -1)
                factors[position] = replace(factor, knot=self._binned.best_step(factor, columns[factor.feature], gains))
        return tuple(factors)

    def _allows(self, term: Term) -> bool:
        directions = self._problem.directions
        return (self._products or len(term) == 1) and (not directions or monotone_sign(term, directions) is not None)

    def _linear(self, model: Logistic) -> list[Term]:
        """Those of the best score test, as if all rows weighed the same. The scan misses one that is like a member."""
        line, design = self.line.matrix[1:], model.design.matrix
        if len(line) <= _LINEAR:
            return list(self.line.terms)
        step = max(design.shape[1] // 1_000, 1)
        some, others = np.ascontiguousarray(design[:, ::step]), line[:, ::step]
        ridge = model.ridge / (model.slope.curvature.sum() / len(model.coefficients) + 1e-12)
        overlap = some @ others.T / some.shape[1]
        gram = some @ some.T / some.shape[1] + np.diag(ridges(ridge + 1e-9, len(some)))
        left = np.square(others).mean(axis=1) - (overlap * np.linalg.solve(gram, overlap)).sum(axis=0)
        gains = np.square(model.slope.gradient @ line.T).sum(axis=0) / (left + ridge + 0.01)
        return [self.line.terms[position] for position in _largest(gains, _LINEAR)]

    def _questions(self, model: Logistic, runners_up: Sequence[Term]) -> list[_Question]:
        """Each is about one class. Those that are fitted worst are asked about most."""
        present, misfits = model.design.terms, np.abs(model.slope.gradient).sum(axis=1)
        scores = np.argsort(-misfits / np.random.default_rng(self._round).exponential(size=len(misfits))).tolist()
        questions = [_Question((), score, max(_SINGLES // len(scores), 2)) for score in scores[:LANES]]
        if self._products:
            parents = list(dict.fromkeys(factor for term in runners_up for factor in term))[:_RECENT_PARENTS]
            members = [factor for term in present for factor in term]
            for factors, until in ((members, _PARENTS - _PLAIN_PARENTS), (self._plain, _PARENTS)):
                parents += self._longest_waiting((f for f in factors if f not in parents), until - len(parents))
            questions += [_Question((each,), scores[at % len(scores)], _PARTNERS) for at, each in enumerate(parents)]
        halves = [(term, term[:at] + term[at + 1 :]) for term in present for at in range(len(term))]
        owners = model.strengths.argmax(axis=0).tolist()
        for term, half in self._longest_waiting(halves, LANES):
            position = present.index(term)
            questions.append(_Question(half, owners[position], _REPLACEMENTS, position))
        return questions

    def _scan(self, model: Logistic, curvature: Doubles, questions: list[_Question], caution: float) -> Scan:
        parents = list(dict.fromkeys([(), *(question.parent for question in questions)]))
        values = np.empty((len(parents), curvature.shape[1]))
        values[0], others = 1, evaluate(parents[1:], self._problem.columns, out=values[1:])
        others *= (np.einsum("ij,ij->i", others, others)[:, None] / curvature.shape[1] + 1e-300) ** -0.5
        scores, alone = np.array([q.score for q in questions]), np.array([q.without is not None for q in questions])
        # The gradient as it would be without a term, once the others have made up for it.
        own, places = scores[alone], np.array([q.without + 1 for q in questions if q.without is not None], np.intp)
        shares = model.coefficients[own, places] / model.covariances[own, places, places]
        changes = (model.covariances[own, places] * shares[:, None]) @ model.design.matrix
        for change, score in zip(changes, own, strict=True):
            np.subtract(model.slope.gradient[score], change * model.slope.curvature[score], out=change)
        gradients = np.where(alone, len(curvature) + alone.cumsum() - 1, scores)
        asked = Questions(np.array([parents.index(q.parent) for q in questions]), gradients, scores, alone)
        weights = curvature + model.ridge / curvature.shape[1]
        return self._binned.scan(values, np.vstack([model.slope.gradient, changes]), weights, asked, caution)

    def _longest_waiting(self, items: Iterable[Item], count: int) -> list[Item]:
        chosen = sorted(dict.fromkeys(items), key=lambda item: self._last_asked.get(item, 0))[:count]
        self._last_asked |= dict.fromkeys(chosen, self._round)
        return chosen


def _twins(line: Design, gradient: Doubles, curvature: Doubles) -> list[int]:
    """The positions of numbers that repeat an earlier one, as a charge does the minutes, with no sign that their
    difference tells anything. Terms on both would cancel each other to no purpose.
    """
    numbers = [position for position, term in enumerate(line.terms) if term[0].is_numeric]
    values, twins = line.matrix[1:], []
    some = values[numbers, :: max(values.shape[1] // 1_000, 1)]
    some -= some.mean(axis=1, keepdims=True)
    some /= np.linalg.norm(some, axis=1, keepdims=True) + 1e-300
    for later, earlier in np.argwhere(np.tril(np.abs(some @ some.T) > _TWIN, -1)).tolist():
        if numbers[later] not in twins and numbers[earlier] not in twins:
            own, other = values[numbers[later]], values[numbers[earlier]]
            difference = own - (own @ other / len(own)) * other
            is_close = np.abs(difference).mean() < _TWIN_GAP * np.abs(own - np.median(own)).mean()  # not only far rows
            tests = np.square(gradient @ difference) / (curvature @ np.square(difference) + 1e-9)
            if is_close and tests.max() < _TELLING:
                is_bound = line.signs[numbers[later]] and not line.signs[numbers[earlier]]  # then the user named it
                twins.append(numbers[earlier if is_bound else later])
    return twins


def _largest(values: Doubles, count: int) -> Array:
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _product(*factors: Factor) -> Term:
    return factors if len(factors) == 1 else tuple(sorted(factors, key=_reading_order))


def _reading_order(factor: Factor) -> tuple:
    return factor.is_test, factor.feature, factor.kind, factor.knot, factor.levels
