"""The paper's fixed bases, and its screening of features by correlation."""

from itertools import combinations_with_replacement

import numpy as np
from msgspec.structs import replace

from limen.core.features import Features
from limen.core.records import Array, Doubles, require
from limen.maths.rule.formula import MAX_TERMS
from limen.maths.rule.problem import Problem
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import Factor, Term, evaluate

_MOST_LEVELS = 100  # of one feature that get a term of their own; the others share terms
_WILD, _MOST_WILD = 30, 0.1  # times as far from the median as any tame value; and the most such rows, as a share


def typical_values(columns: Doubles) -> Doubles:
    """What stands in for a missing value: the lower median, which is a value that really occurs."""
    fills = np.zeros(len(columns))
    for index, column in enumerate(columns):
        known = column[np.isfinite(column)]
        if len(known):
            fills[index] = np.partition(known, (len(known) - 1) // 2)[(len(known) - 1) // 2]
    return fills


def plain_factors(index: int, column: Doubles, is_category: bool, fill: float, classes: Doubles | None) -> list[Factor]:
    """A number about its median, or a category's levels; and whether it is missing. None is constant."""
    known = column[np.isfinite(column)]
    factors = []
    if is_category:
        counts = np.bincount(known[known >= 0].astype(np.intp))
        common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
        levels = sorted(int(level) for level in common if 0 < counts[level] < len(column))
        one_is_enough = len(levels) == 2 and counts.sum() == len(column)
        factors = [Factor(index, "among", levels=(level,)) for level in levels[int(one_is_enough) :]]
        if classes is not None and len(rare := np.setdiff1d(np.flatnonzero(counts), common)):
            factors += [Factor(index, "among", levels=pool) for pool in _pooled(rare, column, classes)]
    elif len(known) and known.min() < known.max():
        factors = [Factor(index, "value", float(fill), float(fill))]
    return [*factors, Factor(index, "missing")] if 0 < len(known) < len(column) else factors


def _pooled(levels: Array, column: Doubles, classes: Doubles) -> list[tuple[int, ...]]:
    """Levels in sets, by the class that each favours and by how many standard errors it does: 1, 2, 4 or more."""
    rows = np.flatnonzero(np.isin(column, levels))
    counts = np.array([np.bincount(np.searchsorted(levels, column[rows]), weights[rows]) for weights in classes])
    shares = (classes.sum(axis=1, keepdims=True) / classes.sum()).clip(1e-9, 1 - 1e-9)
    excess = (counts - shares * counts.sum(axis=0)) / np.sqrt(shares * (1 - shares) * counts.sum(axis=0) + 1e-9)
    pools = 4 * excess.argmax(axis=0) + np.searchsorted([1, 2, 4], excess.max(axis=0))
    return [tuple(levels[pools == pool].tolist()) for pool in np.unique(pools) if pool % 4]


def all_plain_factors(
    columns: Doubles, features: Features, fills: Doubles, searched: Array, classes: Doubles | None = None
) -> list[Factor]:
    """`classes` holds each row's weight in each class. Without it, the rarer levels of a category get no factor."""
    return [
        factor
        for index in searched.tolist()
        for factor in plain_factors(index, columns[index], features[index].kind == "category", fills[index], classes)
    ]


def tamed(factor: Factor, columns: Doubles, is_monotone: bool = False) -> Term:
    """A plain factor as a term. A number with a few wild values, such as 99999999, is capped where the others end.

    The only monotone term that is bounded on both sides is a step.
    """
    if factor.kind != "value":
        return (factor,)
    column = columns[factor.feature]
    distances = np.abs(column - factor.fill)
    distances = distances[(distances > 0) & (distances < np.inf)]
    if np.count_nonzero(distances > distances.max() / _WILD) > _MOST_WILD * len(distances):
        return (factor,)
    far = np.sort(distances)[-int(_MOST_WILD * len(distances)) - 1 :]
    if not len(jumps := np.flatnonzero(far[1:] > _WILD * far[:-1])):
        return (factor,)
    known = column[np.isfinite(column)]
    tame = known[np.abs(known - factor.fill) <= far[jumps[0]]]
    low, high = float(tame.min()), float(tame.max())
    if known.min() == low:
        return (replace(factor, kind="shortfall", knot=high),)
    rising = replace(factor, kind="excess", knot=low)
    if known.max() == high:
        return (rising,)
    if is_monotone:
        return (replace(factor, kind="over", knot=factor.fill if factor.fill < high else low),)
    return rising, replace(factor, kind="up_to", knot=2 * high - low)


def fixed_terms(factors: list[Factor], settings: RuleSettings) -> list[Term]:
    """The terms of a named basis. Categories enter each of them linearly."""
    numbers = [factor for factor in factors if factor.is_numeric]
    count = len(factors) + (len(numbers) * (len(numbers) + 1) // 2 if settings.basis == "quadratic" else 0)
    require(
        count <= MAX_TERMS,
        f"the basis {settings.basis!r} would have {count:,} terms, over the limit of {MAX_TERMS:,}; "
        "keep fewer features with screen, or choose the basis 'auto'",
    )
    tests: list[Term] = [(factor,) for factor in factors if not factor.is_numeric]
    if settings.basis == "squares" or settings.solver == "paper":  # both are defined about zero
        numbers = [Factor(factor.feature, fill=factor.fill) for factor in numbers]
    if settings.basis == "squares":
        return [*((factor, factor) for factor in numbers), *tests]
    products = combinations_with_replacement(numbers, 2) if settings.basis == "quadratic" else ()
    return [*((factor,) for factor in numbers), *products, *tests]


def screen_features(problem: Problem, features: Features, fills: Doubles, count: int | None) -> Array:
    """The positions of the features best correlated with the cost of some decision, against that of the others."""
    if count is None or count >= len(features):
        return np.arange(len(features))
    shares = problem.weights / problem.weights.sum()
    differences = _standardised((problem.spending - problem.spending.mean(axis=0)) / problem.weights, shares) * shares
    correlations = np.zeros(len(features))
    for index in range(len(features)):
        factors = all_plain_factors(problem.columns, features, fills, np.array([index]), problem.memberships)
        values = _standardised(
            evaluate([tamed(factor, problem.columns) for factor in factors], problem.columns), shares
        )
        correlations[index] = np.abs(values @ differences.T).max(initial=0)
    return np.sort(np.argsort(-correlations, kind="stable")[:count])


def _standardised(values: Doubles, shares: Doubles) -> Doubles:
    centred = values - (values @ shares)[:, None]
    return centred / np.maximum(np.sqrt(centred**2 @ shares), np.finfo(float).tiny)[:, None]
