"""What each feature adds to a formula's sums, against the average training row, and which features drove a decision.

These are Shapley values. Of a product `a b` whose factors have the means `A` and `B`, `a` gets `(a - A)(b + B) / 2`
and `b` the mirror of that, which together make `a b - A B`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from limen.core.features import Feature, Features
from limen.core.records import Array, Doubles
from limen.maths.rule.formula import Formula
from limen.maths.rule.terms import Factor, evaluate

_NOISE = 1e-9  # a push that is no larger is a rounding error


class Reasons(NamedTuple):
    """`positions`, shaped (reasons, rows), point into `texts`, whose first is None for no further reason."""

    positions: Array
    texts: list[str | None]


def factor_means(formula: Formula, columns: Doubles, weights: Doubles | None = None) -> tuple[float, ...]:
    """The mean of each of `formula.factors`. `columns` is contiguous and has a row for each feature."""
    means = {
        factor: float(np.average(evaluate([(factor,)], columns)[0], weights=weights)) for factor in set(formula.factors)
    }
    return tuple(means[factor] for factor in formula.factors)


def baseline(formula: Formula, means: Sequence[float]) -> Doubles:
    """What each sum is before any feature has added to it."""
    remaining = iter(means)
    products = [np.prod([next(remaining) for _ in term]) for term in formula.terms]
    return formula.constants + formula.coefficients @ np.array(products)


def contributions(formula: Formula, means: Sequence[float], rows: Array) -> Doubles:
    """Shape (features, sums, rows), for the features in `formula.used`."""
    added = np.zeros((len(formula.used), len(formula.constants), len(rows)))
    for term, factor, _, share in _shares(formula, means, rows):
        for index in np.flatnonzero(formula.coefficients[:, term]):
            added[np.searchsorted(formula.used, factor.feature), index] += formula.coefficients[index, term] * share
    return added


def strongest(
    formula: Formula, features: Features, means: Sequence[float], rows: Array, leads: Doubles, pairs: Array, count: int
) -> Reasons:
    """The features that add most to each row's lead, whose coefficients are the row of `leads` that `pairs` names."""
    used = formula.used
    pushes, is_high = np.zeros((len(used), len(rows))), np.zeros((len(used), len(rows)), bool)
    hardest = np.full(pushes.shape, -np.inf)
    for term, factor, excess, share in _shares(formula, means, rows):
        at, push = int(np.searchsorted(used, factor.feature)), leads[pairs, term] * share
        pushes[at] += push
        if factor.is_numeric:  # where both ends of a column are bad, the factor that pushes hardest tells which it is
            rises = factor.kind not in ("shortfall", "up_to")
            np.copyto(is_high[at], (excess > 0) == rises, where=push > hardest[at])
            np.maximum(hardest[at], push, out=hardest[at])
    texts: list[str | None] = [None]
    states = np.zeros(pushes.shape, np.int32)
    for at, index in enumerate(used):
        feature, values = features[index], rows[:, index]
        state = np.nan_to_num(values) + 1 if feature.kind == "category" else is_high[at]
        states[at] = len(texts) + np.where(np.isfinite(values), state + 1, 0)
        texts += [f"{feature.name} is {word}" for word in ("missing", *_words(feature))]
    order = np.argsort(-pushes, axis=0, kind="stable")[:count]
    positions = np.zeros((count, len(rows)), np.int32)
    positions[: len(order)] = np.take_along_axis(states * (pushes > _NOISE), order, axis=0)
    return Reasons(positions, texts)


def _words(feature: Feature) -> tuple[str, ...]:
    if feature.kind == "category":
        return ("a new category", *feature.levels)
    return ("early", "late") if feature.kind == "date" else ("low", "high")


def _shares(formula: Formula, means: Sequence[float], rows: Array) -> Iterator[tuple[int, Factor, Doubles, Doubles]]:
    """For each factor: its term's position, itself, its excess over its mean, and its share of the term."""
    columns, remaining = np.ascontiguousarray(rows.T, np.float64), iter(means)
    for position, term in enumerate(formula.terms):
        centres = [next(remaining) for _ in term]
        if formula.coefficients[:, position].any():
            values = evaluate([(factor,) for factor in term], columns)
            for own, factor in enumerate(term):
                excess, partner = values[own] - centres[own], (values[-1 - own] + centres[-1 - own]) / 2
                yield position, factor, excess, excess * partner if len(term) == 2 else excess
