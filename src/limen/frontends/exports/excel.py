"""One spreadsheet formula for row 2, under a header row, in functions that Excel and LibreOffice share."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import partial

from xlsxwriter.utility import xl_col_to_name

from limen.core.records import Label, require
from limen.core.text import fold, ignores_case
from limen.frontends.exports.decision import WIDE_SPACES, Choice, Decision, numeric_factor
from limen.frontends.exports.outcome import Language, outcome
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_LONGEST_FORMULA = 8_192
_LONGEST_TEXT = 255
_MOST_NAMES = 126
_MOST_COLUMNS = 16_384
_NO_BREAK = "\N{NO-BREAK SPACE}"
_LAST_DAY = 2_958_465  # 9999-12-31


class _Spreadsheet(Language):
    def case(self, conditions: Sequence[str], results: Sequence[str]) -> str:
        branches = "".join(f"IF({when},{then}," for when, then in zip(conditions, results[:-1], strict=True))
        return branches + results[-1] + ")" * len(conditions)

    def extreme(self, values: Sequence[str], is_greatest: bool) -> str:
        return f"{'MAX' if is_greatest else 'MIN'}({','.join(values)})"

    def of_highest(self, standings: Sequence[str], results: Sequence[str]) -> str:
        [top] = self.let([self.extreme(standings, True)])
        return self.case([f"{standing}>={top}" for standing in standings[:-1]], results)


def write_excel(decision: Decision, columns: Sequence[str] | None) -> str:
    """`columns` names the sheet's columns from A; by default they are the model's features."""
    places = _places(decision, columns)
    letters = {index: xl_col_to_name(place) for index, place in places.items()}
    terms, labels = decision.terms(partial(_factor, decision, letters), "*"), list(map(_label, decision.labels))
    if decision.value == "decision" and not decision.bands:  # arrays write each term once for all the classes
        standings = _standings(decision, terms)
        choice = f"INDEX({_array(labels)},MATCH(MAX({standings}),{standings},0))"
    else:
        choice = "" if decision.is_long else outcome(decision, decision.sums(terms, " "), _Spreadsheet(labels))
    # Cells are read by position, so a sheet in another order must not get an answer.
    headers = "*".join(_is_header(letter, decision.features[index].name) for index, letter in letters.items())
    start = f'=IF({headers},IF({_unreadable(decision, places)},"a cell holds text that this formula cannot read",'
    start, end = (start, '),"the headers are not where this formula expects them")') if letters else ("=", "")
    if decision.is_long or (decision.value == "probability" and len(start + choice + end) > _LONGEST_FORMULA):
        choice = _with_names(decision, terms, labels)
    formula = start + choice + end
    require(
        len(formula) <= _LONGEST_FORMULA,
        f"the formula has {len(formula):,} characters and a spreadsheet takes {_LONGEST_FORMULA:,}; "
        "fit again with fewer terms, or export to sql or python",
    )
    return formula


def _with_names(decision: Decision, terms: list[str], labels: list[str]) -> str:
    """Written out at each use, its steps would not fit in a cell. LET came with Excel 2021."""
    steps: list[str] = []

    def name(values: list[str]) -> list[str]:
        names = [f"v_{len(steps) + place}" for place in range(len(values))]
        steps.extend(f"{name},{value}" for name, value in zip(names, values, strict=True))
        return names

    result = outcome(decision, decision.sums(name(terms), " "), _Spreadsheet(labels, name))
    require(len(steps) <= _MOST_NAMES, "the formula has too many steps for a spreadsheet; export to sql or python")
    return f"LET({','.join(steps)},{result})" if steps else result


def _places(decision: Decision, columns: Sequence[str] | None) -> dict[int, int]:
    names = [feature.name for feature in decision.features] if columns is None else list(columns)
    places = {}
    for index in decision.used:
        name = decision.features[index].name
        found = (
            [names.index(name)]
            if name in names
            else [at for at, other in enumerate(names) if fold(other) == fold(name)]
        )
        require(len(found) == 1, f"the model reads the column {name!r}, which is not among the sheet's columns")
        require(found[0] < _MOST_COLUMNS, f"the column {name!r} lies beyond the last column of a sheet")
        places[index] = found[0]
    return places


def _is_header(letter: str, name: str) -> str:
    test = f"TRIM(${letter}$1)={_text(_trimmed(name))}"
    return f"OR({test},${letter}$1={name})" if re.fullmatch(r"-?[0-9]+\.[0-9]+", name) else f"({test})"


def _unreadable(decision: Decision, places: dict[int, int]) -> str:
    """How many cells a sheet would read in its own way, or not at all. One test serves all the columns of a kind."""
    counts, spaces = [], list(map(_text, WIDE_SPACES + ("" if _learned_no_break(decision) else _NO_BREAK)))
    for kind in dict.fromkeys(decision.features[index].kind for index in places):
        own = {place for index, place in places.items() if decision.features[index].kind == kind}
        cells, span = f"${xl_col_to_name(min(own))}2:${xl_col_to_name(max(own))}2", range(min(own), max(own) + 1)
        if len(own) < len(span):
            columns = f"ISNUMBER(MATCH(COLUMN({cells})-COLUMN($A2),{_array(map(str, sorted(own)))},0))*"
        else:
            columns = "1*"
        blanks = _text("|".join(["", *decision.blanks, ""]))
        filled = f'ISTEXT({cells})*ISERROR(FIND("|"&LOWER(TRIM({cells}))&"|",{blanks}))'
        test = {
            "number": f"{filled}*ISERROR({_plain(cells)}+{cells})",
            "date": f'({filled}*ISERROR({cells}/(FIND("-",TRIM({cells}))=5))'
            f"+ISNUMBER({cells})*ISNUMBER(1/({cells}>{_LAST_DAY})))",
            "category": f"(ISNUMBER(FIND({_array(spaces).replace(',', ';')},{cells}))"
            f"+ISNUMBER(1/(LEN({cells})-LEN(CLEAN({cells})))))",
        }[kind]
        counts.append(f"SUMPRODUCT({columns}{test})")
    return "+".join(counts)


def _plain(text: str) -> str:
    """Only a plain number can take an exponent: no percentage, date or time. A comma could be read in two ways."""
    return f'(SUBSTITUTE(TRIM({text}),",","x")&"e0")'


def _learned_no_break(decision: Decision) -> bool:
    """Only then is a no-break space worth replacing in every term of a formula whose length is limited."""
    return any(_NO_BREAK in level for index in decision.used for level in decision.features[index].levels)


def _factor(decision: Decision, letters: dict[int, str], factor: Factor) -> str:
    feature, cell = decision.features[factor.feature], f"${letters[factor.feature]}2"
    if feature.kind == "category" and _learned_no_break(decision):
        cell = f'SUBSTITUTE({cell},"{_NO_BREAK}"," ")'
    if factor.levels:
        return _is_among(cell, decision.choice(factor), ignores_case(feature.levels), on_error=0)
    if feature.kind == "category":
        return _is_among(cell, decision.no_category, lowered=True, on_error=1)
    codes = list(map(number_text, decision.codes(factor.feature)))
    if feature.kind == "date":
        days = (date(1970, 1, 1) + timedelta(code) for code in decision.codes(factor.feature))
        codes = [*(f"DATE({day.year},{day.month},{day.day})" for day in days), *decision.no_category.numbers]
    # The division fails for an empty cell and for a code of no value, as it does for a word such as NA.
    known = f'{cell}/({cell}<>"")' + "".join(f"/({cell}+0<>{code})" for code in codes)
    known += "-DATE(1970,1,1)" if feature.kind == "date" else ""
    if not factor.is_numeric:
        return f"ISERROR({known})"
    return numeric_factor(factor, f"IFERROR({known},{number_text(factor.fill)})", "MAX({},0)").replace(" ", "")


def _is_among(cell: str, choice: Choice, lowered: bool, on_error: int) -> str:
    """EXACT, unlike MATCH and COUNTIF, knows no wildcards."""
    text = f"LOWER({cell})" if lowered else cell
    keys = list(dict.fromkeys(key.replace(_NO_BREAK, " ") for key in choice.texts))
    test = f"EXACT(TRIM({text}),{_array(map(_text, map(_trimmed, keys)))})"
    if any(" " in key for key in keys):  # TRIM also closes up inner spaces, which tell categories apart
        test += f"*ISNUMBER(FIND({_array(map(_text, keys))},{text}))"
    count = f"SUMPRODUCT(1*{test})"
    if choice.numbers:
        number = f'IF(ISTEXT({cell}),{_plain(cell)},{cell}&"")+0'
        count += f"+IFERROR(SUMPRODUCT(1*({number}={_array(choice.numbers)})),0)"
    return f"IFERROR(SIGN({count}),{on_error})"


def _standings(decision: Decision, terms: list[str]) -> str:
    """An array with an element for each class."""
    formula, positions = decision.formula, range(len(decision.labels))

    def sums(leads: list[tuple[int, int]]) -> str:
        constants, *columns = (
            [number_text(sign * numbers[index]) for index, sign in leads]
            for numbers in (formula.constants, *formula.coefficients.T)
        )
        return "+".join(
            [_array(constants)]
            + [f"{_array(column)}*{term}" for column, term in zip(columns, terms, strict=True) if {*column} != {"0"}]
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
