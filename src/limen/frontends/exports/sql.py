"""One SQL expression for columns of any type, in what SQLite, DuckDB and PostgreSQL have in common.

Nested subqueries name each value once. Columns are read through their text, which is the only conversion that all three
allow for numbers, booleans and dates alike. A cell that cannot be read is NULL, and makes the result NULL.
"""

import math
import string
from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from limen.core.features import Feature
from limen.core.records import Label, require
from limen.core.text import fold, ignores_case, level_numbers
from limen.data.tables.parse.numbers import read_number
from limen.frontends.exports.decision import WIDE_SPACES, Choice, Decision, numeric_factor
from limen.frontends.exports.outcome import Language, outcome
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_DIGITS = f"'{string.digits}'"
_SPACES = " \t\r\n\N{NO-BREAK SPACE}"
TEST = "CASE WHEN {} THEN 1 ELSE 0 END"


class Steps:
    """Nested subqueries, each of which adds some named values to those of the one within."""

    def __init__(self, decision: Decision) -> None:
        # An alias that is also a column's name would hide that column from DuckDB.
        self.prefix = "x"
        while any(feature.name.lower().startswith(self.prefix) for feature in decision.features):
            self.prefix += "_"
        self.layers: list[list[str]] = []

    def name(self, values: list[str]) -> list[str]:
        names = [f"{self.prefix}step{len(self.layers)}_{place}" for place in range(len(values))]
        self.layers.append([f"{value} AS {name}" for value, name in zip(values, names, strict=True)])
        return names

    def select(self, result: str) -> str:
        source = ""
        for depth, layer in enumerate(self.layers):
            columns = ",\n  ".join(["*"] * bool(depth) + layer)
            # Without the limit, SQLite and PostgreSQL would work each value out again wherever it is used.
            source = f"\nFROM (SELECT\n  {columns}{source} LIMIT 1) AS step{depth}"
        return f"(SELECT {result}{source})" if source else result


class _Common(Language):
    """SQLite has no GREATEST, and PostgreSQL no MAX of several values."""

    def extreme(self, values: Sequence[str], is_greatest: bool) -> str:
        return self.case(_beats_the_rest(values, ">=" if is_greatest else "<="), values)

    def clipped(self, value: str, bound: int) -> str:
        return self.case([f"{value} > {bound}", f"{value} < {-bound}"], [str(bound), str(-bound), value])

    def of_highest(self, standings: Sequence[str], results: Sequence[str]) -> str:
        return self.case(_beats_the_rest(standings, ">="), results)


def write_sql(decision: Decision) -> str:
    steps = Steps(decision)
    names = {index: f"{steps.prefix}{index}" for index in decision.used}
    readings = [_reading(decision, index, name, steps.prefix) for index, name in names.items()]
    steps.layers += [[column for step in own for column in step] for own in zip_longest(*readings, fillvalue=[])]
    sums = decision.sums(decision.terms(partial(_factor, decision, names)), "\n    ")
    result = outcome(decision, sums, _Common(literals(decision.labels), steps.name))
    if names:
        blanks = quoted("|".join(["", *decision.blanks, ""]))
        steps.layers[0].append(f"{blanks} AS {steps.prefix}blanks")
        result = f"CASE WHEN {' AND '.join(f'{name} IS NOT NULL' for name in names.values())} THEN {result} END"
    return steps.select(result)


def _reading(decision: Decision, index: int, name: str, prefix: str) -> list[list[str]]:
    """The steps from a column to `name`, and to `name_missing` if the formula needs that."""
    feature, text = decision.features[index], f"{name}_text"
    column = quoted(feature.name, '"')
    # A rarer space makes a number unreadable, which shows, but would make a category unseen, which does not.
    cell = f"trim(CAST({column} AS TEXT), '{_SPACES}{WIDE_SPACES * (feature.kind == 'category')}')"
    if feature.kind == "category":
        cell = f"replace({cell}, '\N{NO-BREAK SPACE}', ' ')" if " " in fold("".join(feature.levels)) else cell
    steps = [[f"COALESCE({f'lower({cell})' if ignores_case(feature.levels) else cell}, '') AS {text}"]]
    doubts = _is_no_column(feature, column, decision)
    if feature.kind == "category":
        value, missing = text, _is_among(f"lower({text})", f"{name}_number", decision.no_category)
        doubts += _is_in_unlisted_case(decision, index, text)
        if level_numbers(feature.levels) or decision.missing.numbers:
            steps.append([f"{_number(f'lower({text})')} AS {name}_number"])
    else:
        if feature.kind == "date":
            steps += _date(column, name)
        else:
            steps.append([f"{_number(text)} AS {name}_number"])
        blank = f"{name}_number IS NULL AND replace({prefix}blanks, '|' || {text} || '|', '') <> {prefix}blanks"
        codes = ", ".join(map(number_text, decision.codes(index)))
        missing = f"{name}_number IN ({codes}) OR {blank}" if codes else blank
        fill = number_text(decision.fill(index) or 0)
        value = f"CASE WHEN {missing} THEN {fill} WHEN abs({name}_number) < 1e308 THEN {name}_number END"
    steps.append([f"{Language(()).case(doubts, [*['NULL'] * len(doubts), value])} AS {name}"])
    if decision.is_tested_for_missing(index):
        steps[-1].append(f"{TEST.format(missing)} AS {name}_missing")
    return steps


def _is_no_column(feature: Feature, column: str, decision: Decision) -> list[str]:
    """SQLite, whose LIKE alone ignores case, takes a quoted name that matches no column for that text."""
    name = feature.name
    is_readable = (
        feature.kind != "number" or not math.isinf(read_number(name, "point")) or fold(name) in decision.blanks
    )
    test = f"'a' LIKE 'A' AND CAST({column} AS TEXT) = {quoted(name)}"
    if name[:1].isdigit() and feature.kind != "date":  # in SQLite a real number is less than any text
        return [f"{test} AND COALESCE({column}, NULL) >= '0'"]
    return [test] if is_readable and fold(name) not in map(fold, feature.levels) else []


def _is_in_unlisted_case(decision: Decision, index: int, text: str) -> list[str]:
    """Where lower() changes only A to Z, other letters in a mixture of cases can be noticed but not matched."""
    levels = decision.features[index].levels
    tested = {levels[at] for factor in decision.formula.factors if factor.feature == index for at in factor.levels}
    alike = [
        f"length({text}) = {len(level)} AND trim({text}, {quoted(level.lower() + level.upper())}) = ''"
        for level in sorted(tested)
        if level.lower().translate(_ASCII_LOWER) != level.upper().translate(_ASCII_LOWER)
    ]
    if not alike or not ignores_case(levels):
        return []
    known = ", ".join(map(quoted, in_usual_cases(list(levels))))
    return [f"{text} NOT IN ({known}) AND ({' OR '.join(alike)})"]


def _number(text: str) -> str:
    """NULL unless it is plain: SQLite would read 67.4% as 67.4, and 1,243.56 as 1."""
    middle = f"trim(ltrim({text}, '+-'), {_DIGITS})"
    return (
        f"CASE WHEN ltrim({text}, '.+-') = '' OR substr({text}, 2, 1) IN ('+', '-') THEN NULL "
        f"WHEN {middle} IN ('', '.') OR ltrim({middle}, '.{string.digits}') IN ('e', 'e-', 'e+') "
        f"AND trim({text}, 'e.+-') = ltrim({text}, '.+-') THEN CAST({text} AS DOUBLE PRECISION) "
        f"WHEN {text} = 'true' THEN 1 WHEN {text} = 'false' THEN 0 END"
    )


def _date(column: str, name: str) -> list[list[str]]:
    """The steps from a date, or ISO 8601 text, to days since 1970 in `name_number`."""
    text, iso, zone, style = (f"{name}_{part}" for part in ("text", "iso", "zone", "style"))
    year, month, day = (f"{name}_{part}" for part in "ymd")

    def part(source: str, start: int | str, length: int = 2) -> str:
        return f"CAST('0' || substr({source}, {start}, {length}) AS INTEGER)"

    # PostgreSQL writes dates in its DateStyle, which a known date in the column's type shows.
    probe = f"CAST(COALESCE(NULLIF({column}, {column}), '2001-04-07') AS TEXT)"
    # The other styles abbreviate the zone, and IST may be India or Israel.
    zoned = f"' ' || CAST(CAST(CAST({column} AS TIMESTAMPTZ) AS TIMETZ) AS TEXT)"
    reordered = (
        f"substr({text}, 7, 4) || '-' || substr({text}, CASE WHEN {style} LIKE '04%' THEN 1 ELSE 4 END, 2) || '-' || "
        f"substr({text}, CASE WHEN {style} LIKE '04%' THEN 4 ELSE 1 END, 2) || "
        f"CASE WHEN length({style}) > 19 THEN {zoned} ELSE substr({text}, 11) END"
    )
    shape = f"({text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%')"
    plain = f"{shape} AND trim({text}, '{string.digits}-+:. tzuc') = ''"
    typed = f"{style} LIKE '0_____2001%' AND {text} LIKE '_______%' AND {text} NOT LIKE '%bc' AND {text} NOT LIKE '%y'"
    time = f"substr({iso}, 18)"
    figures = f"substr({time}, 1, length({time}) - length(ltrim({time}, '.{string.digits}')))"
    seconds = f"CASE WHEN substr({iso}, 17, 1) = ':' THEN CAST('0' || {figures} AS DOUBLE PRECISION) ELSE 0 END"
    offset = f"CASE WHEN {zone} LIKE '-%' THEN -60 ELSE 60 END * (60 * {part(zone, 2)} + {part(zone, 4)})"
    clock = f"3600 * {part(iso, 12)} + 60 * {part(iso, 15)} + {seconds}"
    march = f"({year} - {TEST.format(f'{month} < 3')})"  # years counted from March have their leap day last
    leaps = [f"({march} - {march} % {period}) / {period}" for period in (4, 100, 400)]
    before = part("'000031059090120151181212243273304334'", f"3 * {month} - 2", 3)
    days = f"365 * {year} + {leaps[0]} - {leaps[1]} + {leaps[2]} + {before} + {day} - 719528"
    length = f"28 + {part(quoted('303232332323'), month, 1)} + {TEST.format(f'{month} = 2 AND {year} % 4 = 0')}"
    valid = (
        f"{month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {length} AND {part(iso, 12)} < 24 AND {part(iso, 15)} < 60 "
        f"AND rtrim({zone}, {_DIGITS}) IN ('', '+', '-') AND length({zone}) IN (0, 3, 5)"
    )
    return [
        [f"{probe} AS {style}"],
        [f"CASE WHEN {plain} THEN {text} WHEN {typed} THEN {reordered} END AS {iso}"],
        [
            f"{part(iso, 1, 4)} AS {year}, {part(iso, 6)} AS {month}, {part(iso, 9)} AS {day}",
            f"replace(trim(ltrim(substr({iso}, 17), ':.{string.digits}'), ' zutc'), ':', '') AS {zone}",
        ],
        [f"CASE WHEN {valid} THEN {days} + ({clock} - {offset}) / 86400.0 END AS {name}_number"],
    ]


def _factor(decision: Decision, names: dict[int, str], factor: Factor) -> str:
    name, levels = names[factor.feature], decision.features[factor.feature].levels
    if factor.is_numeric:
        return numeric_factor(factor, name, "CASE WHEN {0} > 0 THEN {0} ELSE 0 END", TEST)
    if not factor.levels:
        return f"{name}_missing"
    texts, numbers = decision.choice(factor)
    if ignores_case(levels):
        texts += in_usual_cases([levels[level] for level in factor.levels])
    return TEST.format(_is_among(name, f"{name}_number", Choice(texts, numbers)))


def _is_among(text: str, number: str, choice: Choice) -> str:
    keys = dict.fromkeys(form for key in choice.texts for form in (key, key.replace("\N{NO-BREAK SPACE}", " ")))
    by_number = f" OR {number} IN ({', '.join(choice.numbers)})" if choice.numbers else ""
    return f"{text} IN ({', '.join(map(quoted, keys))}){by_number}"


def in_usual_cases(levels: list[str]) -> list[str]:
    """SQLite's lower() changes only A to Z, so other alphabets are listed in each of their usual cases."""
    cases = (
        case
        for level in levels
        for case in (level, level.lower(), level.upper(), level.title(), level.capitalize())
        if case.lower() == level.lower()
    )
    return list(dict.fromkeys(case.translate(_ASCII_LOWER) for case in cases))


def _beats_the_rest(values: Sequence[str], comparison: str) -> list[str]:
    """For each value but the last, the condition that no later one is better. The first that holds marks the best."""
    return [
        " AND ".join(f"{value} {comparison} {other}" for other in values[position + 1 :])
        for position, value in enumerate(values[:-1])
    ]


def literals(labels: Sequence[Label]) -> list[str]:
    """A column has one type, so numbered classes are text where a further decision is."""
    is_text = any(isinstance(label, str) for label in labels)
    return [quoted(str(label)) if is_text else str(label).upper() for label in labels]


def quoted(text: str, mark: str = "'") -> str:
    require("\0" not in text, f"{text!r} holds a null character, which SQL cannot; remove it and fit again")
    return mark + text.replace(mark, 2 * mark) + mark
