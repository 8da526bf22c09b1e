"""One SQL expression, in what SQLite, DuckDB and PostgreSQL have in common.

Nested scalar subqueries name each column's value once. Columns are read through their text, which is the only
conversion that all three allow for numbers, booleans and dates alike.
"""

import string
from functools import partial

from limen.frontends.exports.decision import Decision, ignores_case, level_keys, shifted
from limen.maths.features import Feature
from limen.maths.records import Label, require
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def write_sql(decision: Decision) -> str:
    # An alias that is also a column's name would hide that column from DuckDB.
    prefix = "x"
    while any(feature.name.lower().startswith(prefix) for feature in decision.features):
        prefix += "_"
    names = {index: f"{prefix}{index}" for index in decision.used}
    sums = decision.sums(partial(_factor, decision, names), "\n    ")
    layers = [
        [f"{_text(decision.features[index])} AS {name}_text" for index, name in names.items()],
        [
            f"{_value(decision, decision.features[index], f'{name}_text')} AS {name}_known"
            for index, name in names.items()
        ],
        [column for index, name in names.items() for column in _filled(decision, index, name)],
        [f"{total} AS {prefix}sum{index}" for index, total in enumerate(sums)],
    ]
    if len(decision.labels) == 2:
        conditions = {1: f"{prefix}sum0 > {number_text(decision.threshold)}", 0: ""}
    else:
        standings = [f"{prefix}class{position}" for position in range(len(decision.labels))]
        layers.append([f"{_standing(decision, prefix, place)} AS {name}" for place, name in enumerate(standings)])
        conditions = dict(enumerate(_beats_the_rest(standings, ">=")))
    source = ""
    for depth, layer in enumerate(filter(None, layers)):
        source = "\nFROM (SELECT\n  " + ",\n  ".join(layer) + f"{source}) AS step{depth}"
    labels = [_label(decision.labels[position]) for position in conditions]
    return f"(SELECT {_case(list(conditions.values()), labels)}{source})"


def _text(feature: Feature) -> str:
    text = f"trim(CAST({_quoted(feature.name, chr(34))} AS TEXT))"
    return f"lower({text})" if ignores_case(feature) else text


def _value(decision: Decision, feature: Feature, text: str) -> str:
    """NULL where it is missing. So is a number or date that neither starts nor ends with a digit, such as NaN."""
    codes = [f"lower({text}) IN ({', '.join(map(_quoted, decision.missing))})"] if decision.missing else []
    if feature.kind == "category":
        return _case([" OR ".join([f"{text} = ''", *codes]), ""], ["NULL", text])
    missing = " OR ".join([f"trim({text}, '0123456789') = {text}", *codes])
    if feature.kind == "date":
        return _case([missing, ""], ["NULL", _days(text)])
    number = f"CAST({text} AS DOUBLE PRECISION)"
    for code in decision.missing_numbers:
        number = f"NULLIF({number}, {code})"
    return _case([f"{text} = 'true'", f"{text} = 'false'", missing, ""], ["1", "0", "NULL", number])


def _days(text: str) -> str:
    """Days since 1970 from ISO 8601 text, counting years from March so that a leap day comes last."""

    def part(start: int | str, length: int = 2) -> str:
        return f"CAST('0' || substr({text}, {start}, {length}) AS INTEGER)"

    year = f"({part(1, 4)} - CASE WHEN {part(6)} < 3 THEN 1 ELSE 0 END)"
    leaps = [f"({year} - {year} % {period}) / {period}" for period in (4, 100, 400)]
    month = f"(153 * (({part(6)} + 9) % 12) + 2)"
    days = f"365 * {year} + {leaps[0]} - {leaps[1]} + {leaps[2]} + ({month} - {month} % 5) / 5 + {part(9)} - 719469"
    hours, minutes = part(f"length({text}) - 4"), part(f"length({text}) - 1")
    zones = {"+__": f"3600 * {minutes}", "+__:__": f"3600 * {hours} + 60 * {minutes}"}
    zones |= {f"-{pattern[1:]}": f"-({offset})" for pattern, offset in zones.items()}
    zone = _case([*(f"{text} LIKE '%:%{pattern}'" for pattern in zones), ""], [*zones.values(), "0"])
    second = f"CASE WHEN substr({text}, 17, 1) = ':' THEN {part(18)} ELSE 0 END"
    return f"{days} + CAST(3600 * {part(12)} + 60 * {part(15)} + {second} - {zone} AS DOUBLE PRECISION) / 86400"


def _filled(decision: Decision, index: int, name: str) -> list[str]:
    fill = decision.fill(index)
    value = f"{name}_known" if fill is None else f"COALESCE({name}_known, {number_text(fill)})"
    return [f"{value} AS {name}", *([f"{name}_known"] if decision.is_tested_for_missing(index) else [])]


def _factor(decision: Decision, names: dict[int, str], factor: Factor) -> str:
    name, knot = names[factor.feature], number_text(factor.knot)
    if factor.kind == "value":
        return f"({shifted(name, factor.knot)})" if factor.knot else name
    condition, value = {
        "excess": (f"{name} > {knot}", shifted(name, factor.knot)),
        "shortfall": (f"{name} < {knot}", f"{knot} - {name}"),
        "over": (f"{name} > {knot}", "1"),
        "up_to": (f"{name} <= {knot}", "1"),
        "among": (f"{name} IN ({', '.join(_spellings(decision.features[factor.feature], factor))})", "1"),
        "missing": (f"{name}_known IS NULL", "1"),
    }[factor.kind]
    return _case([condition, ""], [value, "0"])


def _spellings(feature: Feature, factor: Factor) -> list[str]:
    """SQLite's lower() changes only A to Z, so other alphabets are listed in each of their usual cases."""
    keys = level_keys(feature, factor)
    if ignores_case(feature):
        levels = [feature.levels[level] for level in factor.levels]
        cases = [
            (level, case) for level in levels for case in (level, level.upper(), level.title(), level.capitalize())
        ]
        keys += [case.translate(_ASCII_LOWER) for level, case in cases if case.lower() == level.lower()]
    return [_quoted(key) for key in dict.fromkeys(keys)]


def _standing(decision: Decision, prefix: str, position: int) -> str:
    leads = [f"{'-' if sign < 0 else ''}{prefix}sum{index}" for index, sign in decision.leads(position)]
    return _case(_beats_the_rest(leads, "<="), leads) + decision.handicap(position)


def _beats_the_rest(values: list[str], comparison: str) -> list[str]:
    """For each value, the condition that no later one is better. The first that holds marks the best."""
    return [
        " AND ".join(f"{value} {comparison} {other}" for other in values[position + 1 :])
        for position, value in enumerate(values)
    ]


def _case(conditions: list[str], results: list[str]) -> str:
    """The last result is the default, and needs no condition."""
    whens = "".join(f"WHEN {when} THEN {then} " for when, then in zip(conditions[:-1], results[:-1], strict=True))
    return f"CASE {whens}ELSE {results[-1]} END" if whens else results[-1]


def _label(label: Label) -> str:
    return _quoted(label) if isinstance(label, str) else str(label).upper()


def _quoted(text: str, mark: str = "'") -> str:
    require("\0" not in text, f"{text!r} holds a null character, which SQL cannot; remove it and fit again")
    return mark + text.replace(mark, 2 * mark) + mark
