"""Short decimals for knots and coefficients. The model itself is rounded, so that the printed formula is the model."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from limen.core.records import Doubles
from limen.maths.rule.formula import Formula
from limen.maths.rule.solvers.logistic import Design
from limen.maths.rule.terms import Factor, Term

_KNOT_TOLERANCE = 0.01  # how far a hinge may move, as a share of the rows' typical distance from it
_FAR_FROM_ZERO = 50  # in typical distances; beyond it a linear term keeps its origin, or it would need many digits
_SCORE_TOLERANCE = 1e-3  # how far rounding one coefficient may move the score of a typical row


def shortest(value: float, tolerance: float) -> float:
    """The number with the fewest digits that lies within `tolerance` of the value."""
    if abs(value) <= tolerance:
        return 0.0
    first = -math.floor(math.log10(abs(value)))
    rounded = (round(float(value), digits) for digits in range(first, first + 17))
    return next((number for number in rounded if abs(number - value) <= tolerance), float(value))


def round_knots(terms: Sequence[Term], columns: Doubles) -> list[Term]:
    """No row changes sides of a step."""
    numeric = [factor for term in terms for factor in term if factor.is_numeric]
    values = {index: columns[index][np.isfinite(columns[index])] for index in {factor.feature for factor in numeric}}
    fills = {}
    for index, fill in {factor.feature: factor.fill for factor in numeric}.items():
        steps = [abs(fill - factor.knot) / 2 for factor in numeric if factor.feature == index and factor.is_test]
        fills[index] = shortest(fill, min([_KNOT_TOLERANCE * _typical_distance(values[index], fill), *steps]))

    def rounded(factor: Factor, is_alone: bool) -> Factor:
        if not factor.is_numeric:
            return factor
        known = values[factor.feature]
        tolerance = np.abs(known - factor.knot).min() / 2 if factor.is_test else _typical_distance(known, factor.knot)
        if is_alone and factor.kind == "value":  # the constant makes up for any origin
            tolerance *= _FAR_FROM_ZERO if abs(factor.knot) < _FAR_FROM_ZERO * tolerance else 1
        elif not factor.is_test:
            tolerance *= _KNOT_TOLERANCE
        return replace(factor, knot=shortest(factor.knot, tolerance), fill=fills[factor.feature])

    return [tuple(rounded(factor, len(term) == 1) for factor in term) for term in terms]


def rounded_formula(design: Design, coefficients: Doubles, unit: float = 1.0) -> Formula:
    """The sums `coefficients @ design.matrix`, to a thousandth of the unit. Terms that round away are left out."""
    exact = design.in_units(coefficients)
    tolerances = unit * _SCORE_TOLERANCE / design.scales
    slopes = np.array([list(map(shortest, row, tolerances)) for row in exact[:, 1:]])
    constants = [shortest(value, unit * _SCORE_TOLERANCE) for value in coefficients[:, 0] - slopes @ design.means]
    kept = np.flatnonzero(slopes.any(axis=0))
    return Formula(tuple(design.terms[position] for position in kept), np.array(constants), slopes[:, kept])


def _typical_distance(values: Doubles, point: float) -> float:
    distances = np.abs(values[values != point] - point)
    return float(np.median(distances)) if len(distances) else 0.0
