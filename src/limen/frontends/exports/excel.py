"""One spreadsheet formula for row 2, under a header row, in functions that Excel 2007 and LibreOffice share."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from xlsxwriter.utility import xl_col_to_name

from limen.estimators.spelling import fold
from limen.frontends.exports.decision import Decision, ignores_case, level_keys, shifted
from limen.maths.records import Label, require
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_LONGEST_FORMULA = 8_192
_LONGEST_TEXT = 255
_MOST_COLUMNS = 16_384


def write_excel(decision: Decision, columns: Sequence[str] | None) -> str:
    """`columns` names the sheet's columns from A; by default they are the model's features."""
    letters = _letters(decision, columns)
    write = partial(_factor, decision, letters)
    labels = list(map(_label, decision.labels))
    if len(labels) == 2:
        choice = f"IF({decision.sums(write, ' ')[0]}>{number_text(decision.threshold)},{labels[1]},{labels[0]})"
    else:
        standings = _standings(decision, decision.terms(write, "*"))
        choice = f"INDEX({_array(labels)},MATCH(MAX({standings}),{standings},0))"
    # Cells are read by position, so a sheet in another order must not get an answer.
    headers = "*".join(_is_header(letter, decision.features[index].name) for index, letter in letters.items())
    formula = (
        f'=IF({headers},{choice},"the headers are not where this formula expects them")' if letters else f"={choice}"
    )
    require(
        len(formula) <= _LONGEST_FORMULA,
        f"the formula has {len(formula):,} characters and a spreadsheet takes {_LONGEST_FORMULA:,}; "
        "fit again with fewer terms, or export to sql or python",
    )
    return formula


def _letters(decision: Decision, columns: Sequence[str] | None) -> dict[int, str]:
    names = [feature.name for feature in decision.features] if columns is None else list(columns)
    letters = {}
    for index in decision.used:
        name = decision.features[index].name
        found = (
            [names.index(name)]
            if name in names
            else [at for at, other in enumerate(names) if fold(other) == fold(name)]
        )
        require(len(found) == 1, f"the model reads the column {name!r}, which is not among the sheet's columns")
        require(found[0] < _MOST_COLUMNS, f"the column {name!r} lies beyond the last column of a sheet")
        letters[index] = xl_col_to_name(found[0])
    return letters


def _is_header(letter: str, name: str) -> str:
    test = f"TRIM(${letter}$1)={_text(_trimmed(name))}"
    return f"OR({test},${letter}$1={name})" if re.fullmatch(r"-?[0-9]+\.[0-9]+", name) else f"({test})"


def _factor(decision: Decision, letters: dict[int, str], factor: Factor) -> str:
    feature, cell = decision.features[factor.feature], f"${letters[factor.feature]}2"
    if feature.kind == "category":
        return (
            _is_among(decision, cell, factor)
            if factor.levels
            else _is_one_of(f"LOWER(TRIM({cell}))", ["", *decision.missing], 1)
        )
    # The division fails for an empty cell and for a code of no value, as it does for text that is no number.
    days = [
        f"DATE({code.replace('-', ',')})"
        for code in decision.missing
        if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", code)
    ]
    codes = ['""', *(days if feature.kind == "date" else decision.missing_numbers)]
    known = (
        cell + "".join(f"/({cell}<>{code})" for code in codes) + ("-DATE(1970,1,1)" if feature.kind == "date" else "")
    )
    value, knot = f"IFERROR({known},{number_text(factor.fill)})", number_text(factor.knot)
    return {
        "value": f"({shifted(value, factor.knot)})" if factor.knot else value,
        "excess": f"MAX({shifted(value, factor.knot)},0)",
        "shortfall": f"MAX({knot}-{value},0)",
        "over": f"({value}>{knot})",
        "up_to": f"({value}<={knot})",
        "missing": f"ISERROR({known})",
    }[factor.kind]


def _is_among(decision: Decision, cell: str, factor: Factor) -> str:
    """TRIM also closes up inner spaces, so it is left out where those tell levels apart."""
    feature = decision.features[factor.feature]
    keys, levels = level_keys(feature, factor), set(map(fold, feature.levels))
    if len(set(map(_trimmed, levels))) == len(levels):
        cell, keys = f"TRIM({cell})", list(map(_trimmed, keys))
    return _is_one_of(f"LOWER({cell})" if ignores_case(feature) else cell, keys, 0)


def _is_one_of(text: str, keys: list[str], on_error: int) -> str:
    """EXACT, unlike MATCH and COUNTIF, knows no wildcards."""
    return f"IFERROR(SIGN(SUMPRODUCT(1*EXACT({text},{_array(map(_text, keys))}))),{on_error})"


def _standings(decision: Decision, terms: list[str]) -> str:
    """An array with an element for each class."""
    formula, positions = decision.formula, range(len(decision.labels))

    def sums(leads: list[tuple[int, int]]) -> str:
        constants, *columns = (
            [number_text(sign * numbers[index]) for index, sign in leads]
            for numbers in (formula.constants, *formula.coefficients.T)
        )
        return "+".join(
            [_array(constants), *(f"{_array(column)}*{term}" for column, term in zip(columns, terms, strict=True))]
        )

    handicaps = _array(decision.handicap(position).replace(" ", "") or "0" for position in positions)
    if not decision.is_pairwise:
        return f"{sums([(position, 1) for position in positions])}+{handicaps}"
    places = [_array(str(int(other == position)) for other in positions) for position in positions]
    return "+".join([*(f"{places[at]}*MIN({sums(decision.leads(at))})" for at in positions), handicaps])


def _array(items: Iterable[str]) -> str:
    return "{" + ",".join(items) + "}"


def _trimmed(text: str) -> str:
    return re.sub(" +", " ", text).strip(" ")


def _label(label: Label) -> str:
    return _text(label) if isinstance(label, str) else str(label).upper()


def _text(text: str) -> str:
    require(
        len(text) <= _LONGEST_TEXT, f"{text[:40]!r}... is too long for a spreadsheet formula; shorten it and fit again"
    )
    # Pasted into a sheet, whatever followed a tab or a line break would land in another cell as a formula of its own.
    require(
        not re.search(r"[\x00-\x1f\x85\u2028\u2029]", text),
        f"{text!r} holds a tab, line break or control character, which a spreadsheet formula cannot; "
        "remove it and fit again, or export to sql or python",
    )
    return '"' + text.replace('"', '""') + '"'
