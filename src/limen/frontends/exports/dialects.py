"""SQL for one database, whose columns have the right types: the formula as a person would write it.

What databases spell differently, which is names, texts, types and dates, goes through SQLGlot. The arithmetic around
that is the same in all.
"""

from dataclasses import dataclass

import numpy as np
import sqlglot

from limen.core.text import code_number, ignores_case
from limen.frontends.exports.decision import Choice, Decision, numeric_factor
from limen.frontends.exports.outcome import Language, outcome
from limen.frontends.exports.sql import Steps, in_usual_cases, literals, quoted
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_NAN_DIFFERS_FROM_ITSELF = ("athena", "bigquery", "clickhouse", "trino")  # these also take no text for a number
_SHORT_CAST = ("duckdb", "postgres", "redshift", "snowflake")
# Seconds since 1970, where SQLGlot's would go by the session's time zone, or in ClickHouse not reach before 1970.
_SECONDS = {
    "postgres": "DATE_PART('epoch', {})",
    "duckdb": "EPOCH({})",
    "clickhouse": "toFloat64(toDateTime64({}, 3, 'UTC'))",
}
_INFINITY = "CAST('Infinity' AS DOUBLE)"
_MOST_LISTED = 30  # other categories that are spelt out, which spares their rows the search for other spellings


def write_dialect(decision: Decision, dialect: str) -> str:
    reader, steps = _Reader(decision, dialect), Steps(decision)
    labels = list(map(reader.spelt, literals(decision.labels)))
    sums = decision.sums(decision.terms(reader.factor), "\n    ")
    if decision.value == "decision" and len(decision.bands) == 2:
        # The test for infinities below would add a fifth to the time. Here, where two of them cancel, no sign results.
        low, high = (labels[position] for position in decision.bands)
        return f"CASE SIGN({sums[0]}\n    - ({decision.cutoffs[0]}))\nWHEN 1 THEN {high} WHEN -1 THEN {low} END"
    # PostgreSQL works a repeated expression out each time.
    has_steps = decision.is_long or (dialect == "postgres" and decision.deciding_sums > 1)
    result = steps.select(outcome(decision, sums, Language(labels, steps.name if has_steps else None)))
    numbers = [at for at in decision.used if decision.features[at].kind == "number" and at not in decision.flags]
    if not numbers:
        return f"({result})"
    sizes = ", ".join(f"ABS({reader.double(index)})" for index in numbers)
    return f"CASE WHEN {reader.spelt(_INFINITY)} IN ({sizes}) THEN NULL ELSE\n{result}\nEND"


@dataclass(frozen=True)
class _Reader:
    decision: Decision
    dialect: str

    def spelt(self, sql: str) -> str:
        """In the dialect, what is given in DuckDB's, whose quoting is the standard's."""
        return sqlglot.transpile(sql, "duckdb", self.dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)[0]

    def column(self, index: int, within: str = "{}") -> str:
        return self.spelt(within.format(quoted(self.decision.features[index].name, '"')))

    def factor(self, factor: Factor) -> str:
        if self.decision.features[factor.feature].kind == "category":
            return self._category(factor)
        known, test = self._known(factor.feature), f"CASE WHEN {{}} THEN {self._one} ELSE 0 END"
        if not factor.is_numeric:
            return test.format(f"{known} IS NULL")
        return numeric_factor(factor, f"COALESCE({known}, {number_text(factor.fill)})", "GREATEST({}, 0)", test)

    def double(self, index: int) -> str:
        """A column of noughts and ones may be boolean, which only its text turns into a number in every database."""
        if index in self.decision.flags:
            whens = "WHEN '0' THEN 0 WHEN '1' THEN 1 WHEN 'false' THEN 0 WHEN 'true' THEN 1"
            return self.column(index, f"CASE CAST({{0}} AS TEXT) {whens} ELSE CAST(CAST({{0}} AS TEXT) AS DOUBLE) END")
        if self.dialect in _SHORT_CAST:
            return f"{self.column(index)}::float8"
        return self.column(index, "CAST({} AS DOUBLE)")

    @property
    def _one(self) -> str:
        """A whole number would be multiplied in decimals, which is slow and may overflow."""
        return "1::float8" if self.dialect in _SHORT_CAST else "1e0"

    def _known(self, index: int) -> str:
        """The column's number or days, and NULL for each way of having none."""
        codes = self.decision.codes(index)
        if self.decision.features[index].kind == "number":
            value = self.double(index)
            is_ieee = self.dialect in _NAN_DIFFERS_FROM_ITSELF
            value = f"CASE WHEN {value} = {value} THEN {value} END" if is_ieee else f"NULLIF({value}, 'NaN')"
            codes += [float(np.float32(code)) for code in codes if code % 1 or 1e19 < abs(code) <= 3.4028235e38]
        elif self.dialect in _SECONDS:
            value = f"{_SECONDS[self.dialect].format(self.column(index))} / 86400"
        else:
            seconds = "DATE_DIFF('SECOND', TIMESTAMP '1970-01-01 00:00:00', CAST({} AS TIMESTAMP))"
            value = self.column(index, f"CAST({seconds} AS DOUBLE) / 86400")
        for code in dict.fromkeys(codes):
            value = f"NULLIF({value}, {number_text(code)})"
        return value

    def _category(self, factor: Factor) -> str:
        """Changing the case of every row is slow, so the spellings that were learned are tried first."""
        levels = self.decision.features[factor.feature].levels
        is_numbered = any(code_number(level) is not None for level in levels)
        text = self.column(factor.feature, "CAST({} AS TEXT)" if is_numbered else "{}")
        tested = [levels[at] for at in factor.levels]
        others = sorted({*levels} - {*tested})
        tests = {self._is_among(text, tested) if tested else f"{text} IS NULL": self._one}
        if 0 < len(others) <= _MOST_LISTED:
            tests[self._is_among(text, others)] = "0"
        spellings = _spellings(self.decision.choice(factor) if tested else self.decision.no_category)
        if tested and not ignores_case(levels):
            tests[self._is_among(f"TRIM({text})", spellings)] = "1"
        else:
            spellings += in_usual_cases(tested) + ["nan"] * (is_numbered and not tested)
            tests[self._is_among(f"LOWER(TRIM({text}))", spellings)] = "1"
        return Language(()).case(list(tests), [*tests.values(), "0"])

    def _is_among(self, value: str, texts: list[str]) -> str:
        listed = [self.spelt(quoted(text)) for text in dict.fromkeys(texts)]
        return f"{value} = {listed[0]}" if len(listed) == 1 else f"{value} IN ({', '.join(listed)})"


def _spellings(choice: Choice) -> list[str]:
    """With the texts that its numbers have in columns of whole numbers, floats and decimals."""
    padded = [f"{float(number):.{digits}f}" for number in choice.numbers for digits in range(1, 10)]
    return [*choice.texts, *choice.numbers, *(text for text in padded if number_text(float(text)) in choice.numbers)]
