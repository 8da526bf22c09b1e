"""What each feature adds to a formula's sums, against the average training row, and which features drove a decision.

These are Shapley values. Of a product `a b` whose factors have the means `A` and `B`, `a` gets `(a - A)(b + B) / 2`
and `b` the mirror of that, which together make `a b - A B`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from limen.core.features import Feature, Features
from limen.core.records import Array, Doubles, Mask
from limen.maths.rule.formula import Formula
from limen.maths.rule.terms import Factor, evaluate
from limen.maths.rule.wording import value_text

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
    for term, factor, _, share, _ in _shares(formula, means, rows):
        for index in np.flatnonzero(formula.coefficients[:, term]):
            added[np.searchsorted(formula.used, factor.feature), index] += formula.coefficients[index, term] * share
    return added


def strongest(
    formula: Formula, features: Features, means: Sequence[float], rows: Array, leads: Doubles, pairs: Array, count: int
) -> Reasons:
    """The features that add most to each row's lead, whose coefficients are the row of `leads` that `pairs` names."""
    used = formula.used
    texts: list[str | None] = [None]
    pushes, hardest = np.zeros((len(used), len(rows))), np.full((len(used), len(rows)), -np.inf)
    states, counts = np.zeros(pushes.shape, np.int32), np.zeros(pushes.shape, bool)
    for term, factor, excess, share, is_idle in _shares(formula, means, rows):
        at, push = int(np.searchsorted(used, factor.feature)), leads[pairs, term] * share
        pushes[at] += push
        counts[at] |= ~is_idle
        # Where both ends of a column are bad, the factor that pushes hardest tells which it is.
        feature, values = features[factor.feature], rows[:, factor.feature]
        words, state = _described(factor, feature, values, excess)
        np.copyto(states[at], len(texts) + np.where(np.isfinite(values), state + 1, 0), "unsafe", push > hardest[at])
        np.maximum(hardest[at], push, out=hardest[at])
        texts += [f"{feature.name} is {word}" for word in ("missing", *words)]
    pushes *= counts
    order = np.argsort(-pushes, axis=0, kind="stable")[:count]
    positions = np.zeros((count, len(rows)), np.int32)
    positions[: len(order)] = np.take_along_axis(states * (pushes > _NOISE), order, axis=0)
    return Reasons(positions, texts)


def _described(factor: Factor, feature: Feature, values: Array, excess: Doubles) -> tuple[tuple[str, ...], Array]:
    """What a row with a value may be said to be, and which of those each row is."""
    if feature.kind == "category":
        return ("a new category", *feature.levels), np.nan_to_num(values) + 1
    if factor.kind == "missing":
        return ("given",), np.zeros(len(values))
    is_high, is_date = (excess > 0) == (factor.kind not in ("shortfall", "up_to")), feature.kind == "date"
    # Under a knot that lies far out, a value need not be low at all. The fill is a typical one.
    is_odd = np.where(is_high, values < factor.fill, values > factor.fill) & (is_high == (values > factor.knot))
    knot = value_text(feature, factor.knot).removeprefix("date(").removesuffix(")")
    low, high, over = ("early", "late", "after") if is_date else ("low", "high", "over")
    return (low, high, f"up to {knot}", f"{over} {knot}"), is_high + 2 * (is_odd & (factor.kind != "value"))


def _shares(
    formula: Formula, means: Sequence[float], rows: Array
) -> Iterator[tuple[int, Factor, Doubles, Doubles, Mask]]:
    """For each factor: its term's position, itself, its excess over its mean, its share of the term, and where no
    other value of it would matter, because its partner alone is 0.
    """
    columns, remaining = np.ascontiguousarray(rows.T, np.float64), iter(means)
    for position, term in enumerate(formula.terms):
        centres = [next(remaining) for _ in term]
        if formula.coefficients[:, position].any():
            values = evaluate([(factor,) for factor in term], columns)
            for own, factor in enumerate(term):
                excess, partner = values[own] - centres[own], (values[-1 - own] + centres[-1 - own]) / 2
                is_idle = (values[-1 - own] == 0) & (values[own] != 0)
                yield position, factor, excess, excess * partner if len(term) == 2 else excess, is_idle
