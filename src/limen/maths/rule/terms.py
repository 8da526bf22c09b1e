"""The pieces of a formula, and the one routine that evaluates them for learning and for scoring."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from limen.core.features import MAX_FEATURES, MAX_LEVELS
from limen.core.kernels import kernel
from limen.core.records import Array, Doubles, Record, require

Kind = Literal["value", "excess", "shortfall", "over", "up_to", "among", "missing"]
KINDS: tuple[Kind, ...] = get_args(Kind)
VALUE, EXCESS, SHORTFALL, OVER, UP_TO, AMONG, MISSING = range(len(KINDS))
_ABSENT = -1  # the second factor of a term that has one


class Factor(Record, frozen=True, eq=True, omit_defaults=True):
    """A function of one feature `x`, which counts as `fill` where it is missing.

    value: x - knot; excess: max(x - knot, 0); shortfall: max(knot - x, 0); over: [x > knot]; up_to: [x <= knot];
    among: [x is one of `levels`]; missing: [x is missing].
    """

    feature: int
    kind: Kind = "value"
    knot: float = 0.0
    fill: float = 0.0
    levels: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        require(0 <= self.feature < MAX_FEATURES, "a term names a feature that does not exist")
        require(math.isfinite(self.knot) and math.isfinite(self.fill), "a term holds a number that is not finite")
        require((self.kind == "among") == bool(self.levels), "a term has categories only if it tests for them")
        require(all(0 <= level < MAX_LEVELS for level in self.levels), "a term names a category that does not exist")

    @property
    def is_numeric(self) -> bool:
        return self.kind not in ("among", "missing")

    @property
    def is_test(self) -> bool:
        """Whether it is only ever 0 or 1."""
        return self.kind not in ("value", "excess", "shortfall")


Term: TypeAlias = tuple[Factor, ...]  # a product of one or two


def monotone_sign(term: Term, directions: Mapping[int, int]) -> int | None:
    """The sign that a coefficient needs for the term to follow each feature's direction, whatever the other features.

    0 if either will do, and None if neither. A factor that is never negative cannot turn its partner round.
    """
    signs = set()
    for position, factor in enumerate(term):
        if factor.is_numeric and factor.feature in directions:
            if len(term) == 2 and term[1 - position].kind == "value":
                return None
            signs.add(directions[factor.feature] * (-1 if factor.kind in ("shortfall", "up_to") else 1))
    return sum(signs) if len(signs) < 2 else None


class Program(NamedTuple):
    """Terms as arrays, indexed by term and factor."""

    codes: Array  # the feature, the kind, and the start and length of its part of `members`
    numbers: Doubles  # the knot and the fill
    members: Doubles  # 1 for each level that a factor accepts, else 0


def compile_terms(terms: Sequence[Term]) -> Program:
    codes: list[int] = []
    numbers: list[float] = []
    members: list[float] = []
    for term in terms:
        for factor in term:
            table = np.bincount(factor.levels).clip(max=1).tolist() if factor.levels else ()
            codes += factor.feature, KINDS.index(factor.kind), len(members), len(table)
            numbers += factor.knot, factor.fill
            members += table
        if len(term) == 1:
            codes += term[0].feature, _ABSENT, 0, 0
            numbers += 0.0, 0.0
    return Program(
        np.array(codes, np.int64).reshape(-1, 2, 4),
        np.array(numbers, np.float64).reshape(-1, 2, 2),
        np.array(members, np.float64),
    )


def evaluate(terms: Sequence[Term], columns: Doubles, out: Doubles | None = None) -> Doubles:
    """Return a row of values for each term. `columns` is contiguous and has a row for each feature."""
    values = np.empty((len(terms), columns.shape[1])) if out is None else out
    _evaluate_all(*compile_terms(terms), columns, values)
    return values


@kernel
def _evaluate_all(codes: Array, numbers: Doubles, members: Doubles, columns: Doubles, values: Doubles) -> None:
    for term in range(len(codes)):
        evaluate_term(codes[term], numbers[term], members, columns, np.int64(0), values[term])


@kernel
def evaluate_term(codes: Array, numbers: Doubles, members: Doubles, columns: Doubles, start: int, out: Doubles) -> None:
    """Write one term's values for the rows from `start` on. An infinity counts as missing."""
    count = len(out)
    for row in range(count):
        out[row] = 1.0
    for factor in range(2):
        kind, knot, fill = codes[factor, 1], numbers[factor, 0], numbers[factor, 1]
        x = columns[codes[factor, 0]][start : start + count]
        if kind == AMONG:
            first, length = codes[factor, 2], codes[factor, 3]
            for row in range(count):
                out[row] *= members[first + int(x[row])] if 0 <= x[row] < length else 0.0
        elif kind == MISSING:
            for row in range(count):
                out[row] *= 0.0 if abs(x[row]) < np.inf else 1.0
        elif kind >= OVER:
            high = 1.0 if kind == OVER else 0.0
            for row in range(count):
                out[row] *= high if (x[row] if abs(x[row]) < np.inf else fill) > knot else 1.0 - high
        elif kind >= VALUE:
            sign = -1.0 if kind == SHORTFALL else 1.0
            floor = -np.inf if kind == VALUE else 0.0
            for row in range(count):
                distance = sign * ((x[row] if abs(x[row]) < np.inf else fill) - knot)
                out[row] *= distance if distance > floor else floor
