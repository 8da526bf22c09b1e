"""Weighted sums of terms: what a person reads, and what is computed."""

from functools import cached_property

import numpy as np

from limen.core.features import Features
from limen.core.kernels import kernel
from limen.core.records import Array, Doubles, Record, require
from limen.core.threads import over_rows
from limen.maths.rule.terms import Factor, Program, Term, compile_terms, evaluate_term
from limen.maths.rule.wording import missing_value_lines, sum_lines

MAX_TERMS = 2_000
_CHUNK_VALUES = 1 << 16  # copied at a time, to stay in the core's own cache
_TILE = 512


class Formula(Record, frozen=True, tag="formula", dict=True):
    """One or more sums over the same terms: `constants[s] + coefficients[s] @ terms` for each sum `s`."""

    terms: tuple[Term, ...]
    constants: Doubles
    coefficients: Doubles

    def __post_init__(self) -> None:
        require(len(self.terms) <= MAX_TERMS, f"a formula has over {MAX_TERMS:,} terms")
        require(all(1 <= len(term) <= 2 for term in self.terms), "a term must be a product of one or two factors")
        require(self.constants.ndim == 1 and len(self.constants) > 0, "a formula needs a constant for each sum")
        require(
            self.coefficients.shape == (len(self.constants), len(self.terms)),
            "a formula needs a coefficient for each sum and term",
        )
        fills = {(factor.feature, factor.fill) for factor in self.factors if factor.is_numeric}
        require(len(fills) == len(dict(fills)), "a formula replaces a missing value in two different ways")

    @property
    def factors(self) -> list[Factor]:
        return [factor for term in self.terms for factor in term]

    @cached_property
    def used(self) -> Array:
        """The positions of the features that it reads."""
        return np.array(sorted({factor.feature for factor in self.factors}), np.intp)

    def check(self, features: Features) -> None:
        """Raise `InputError` unless the formula is one of these features."""
        for factor in self.factors:
            require(factor.feature < len(features), "a term names a feature that does not exist")
            feature = features[factor.feature]
            require(
                feature.kind != "category"
                if factor.is_numeric
                else max(factor.levels, default=-1) < len(feature.levels),
                f"a term does not suit the feature {feature.name!r}",
            )

    def score(self, rows: Array) -> Doubles:
        """The first sum, for each row."""
        return self.sums(rows)[0]

    def sums(self, rows: Array) -> Doubles:
        """Every sum, with shape (sums, rows). Terms are added in their order, in double precision."""
        sums = np.empty((len(self.constants), len(rows)))
        used, arguments = self.used, self._arguments
        step = max(_CHUNK_VALUES // max(len(used), 1), _TILE)

        def work(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                columns = np.ascontiguousarray(rows[first : min(first + step, stop)].T[used], np.float64)
                _add_terms(*arguments, columns, first, sums)

        over_rows(work, len(rows))
        return sums

    def text(self, features: Features) -> str:
        """The first sum, in the user's names."""
        lines = sum_lines("score", self.constants[0], self.coefficients[0], self.terms, features)
        return "\n".join(lines + missing_value_lines(self.terms, features))

    @cached_property
    def _arguments(self) -> tuple[Array, ...]:
        program: Program = compile_terms(self.terms)
        program.codes[:, :, 0] = np.searchsorted(self.used, program.codes[:, :, 0])
        return (*program, np.array(self.constants, np.float64), np.array(self.coefficients, np.float64, order="C"))


@kernel
def _add_terms(
    codes: Array,
    numbers: Doubles,
    members: Doubles,
    constants: Doubles,
    coefficients: Doubles,
    columns: Doubles,
    first: int,
    sums: Doubles,
) -> None:
    buffer = np.empty(_TILE)
    for start in range(0, columns.shape[1], _TILE):
        count = min(_TILE, columns.shape[1] - start)
        values = buffer[:count]
        for index in range(len(constants)):
            total = sums[index][first + start : first + start + count]
            for row in range(count):
                total[row] = constants[index]
        for term in range(len(codes)):
            evaluate_term(codes[term], numbers[term], members, columns, start, values)
            for index in range(len(constants)):
                coefficient, total = coefficients[index, term], sums[index][first + start : first + start + count]
                if coefficient != 0:
                    for row in range(count):
                        total[row] += coefficient * values[row]
