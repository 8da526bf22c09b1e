"""Formulas as text, in the user's names and units. Every number is printed exactly."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate

import numpy as np
from msgspec.structs import replace

from limen.core.features import Feature, Features
from limen.core.records import Doubles, Label
from limen.maths.rule.terms import Factor, Term

_DAY_RANGE = 3_000_000  # days from 1970 that are still worth showing as a date


def number_text(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def label_text(label: Label) -> str:
    return json.dumps(label, ensure_ascii=False) if isinstance(label, str) else str(label)


def term_text(term: Term, features: Features) -> str:
    if len(term) == 2 and term[0] == term[1]:
        return f"{_factor_text(term[0], features)}^2"
    if [factor.kind for factor in term] == ["over", "up_to"] and term[0].feature == term[1].feature:
        feature = features[term[0].feature]
        return f"[{value_text(feature, term[0].knot)} < {_name(feature)} <= {value_text(feature, term[1].knot)}]"
    return " * ".join(_factor_text(factor, features) for factor in term)


def sum_lines(
    name: str, constant: float, coefficients: Doubles, terms: Sequence[Term], features: Features
) -> list[str]:
    """`name = constant`, then a line for each term that has a coefficient."""
    return [f"{name} = {number_text(constant)}"] + [
        f"    {'-' if coefficient < 0 else '+'} {number_text(abs(coefficient))} * {term_text(term, features)}"
        for coefficient, term in _in_ranges(coefficients, terms)
        if coefficient
    ]


def _in_ranges(coefficients: Doubles, terms: Sequence[Term]) -> list[tuple[float, Term]]:
    """The same sum, with the steps of one feature as ranges that do not overlap, in the place of the first."""
    lines: dict[object, list[tuple[float, Term]]] = {}
    for position, (coefficient, term) in enumerate(zip(coefficients.tolist(), terms, strict=True)):
        is_step = len(term) == 1 and term[0].kind == "over" and coefficient
        lines.setdefault((term[0].feature,) if is_step else position, []).append((coefficient, term))
    ranges = []
    for steps in lines.values():
        steps.sort(key=lambda step: step[1][0].knot)
        heights = accumulate(Decimal(repr(coefficient)) for coefficient, _ in steps)
        ends: list[Term] = [(replace(term[0], kind="up_to"),) for _, term in steps[1:]]
        ranges += [(float(h), term + end) for h, (_, term), end in zip(heights, steps, [*ends, ()], strict=True)]
    return ranges


def missing_value_lines(terms: Sequence[Term], features: Features) -> list[str]:
    """What the reader needs to know to work the terms out."""
    factors = [factor for term in terms for factor in term]
    fills = sorted({factor.feature: factor.fill for factor in factors if factor.is_numeric}.items())
    lines = []
    if any(factor.is_test for factor in factors):
        lines.append("[...] is 1 where it holds, and 0 elsewhere.")
    if any(features[feature].kind == "date" for feature, _ in fills):
        lines.append("Dates count in days since 1970-01-01.")
    if fills:
        values = (f"{_name(features[index])} = {value_text(features[index], fill)}" for index, fill in fills)
        lines.append(f"Where missing, {', '.join(values)}.")
    return lines


def _factor_text(factor: Factor, features: Features) -> str:
    feature = features[factor.feature]
    name, knot = _name(feature), value_text(feature, factor.knot)
    shifted = f"{name} + {knot[1:]}" if knot.startswith("-") else f"{name} - {knot}"
    levels = ", ".join(label_text(feature.levels[level]) for level in factor.levels)
    return {
        "value": f"({shifted})" if factor.knot else name,
        "excess": f"max({shifted if factor.knot else name}, 0)",
        "shortfall": f"max({knot} - {name}, 0)",
        "over": f"[{name} > {knot}]",
        "up_to": f"[{name} <= {knot}]",
        "among": f"[{name} = {levels}]" if len(factor.levels) == 1 else f"[{name} in {{{levels}}}]",
        "missing": f"[{name} is missing]",
    }[factor.kind]


def _name(feature: Feature) -> str:
    """Backquoted where it could be taken for a number or for arithmetic."""
    plain = re.fullmatch(r"[^\W\d][\w.]*", feature.name)
    return feature.name if plain else f"`{json.dumps(feature.name, ensure_ascii=False)[1:-1]}`"


def value_text(feature: Feature, value: float) -> str:
    if feature.kind == "date" and 16 * value == round(16 * value) and abs(value) < _DAY_RANGE:  # exact in minutes
        return f"date({str(np.datetime64(round(1440 * value), 'm')).removesuffix('T00:00')})"
    return number_text(value)
