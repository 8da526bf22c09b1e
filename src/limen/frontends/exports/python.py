"""A Python function that needs only the standard library."""

from functools import partial

from limen.data.tables.numbers import MISSING
from limen.frontends.exports.decision import Decision, ignores_case, level_keys, shifted
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_HEAD = '''\
def decide(row):
    """Return the decision for one row: a mapping from column names to values, or to their text."""
'''
_NO_VALUE = ("inf", "-inf", "infinity", "-infinity", *sorted(MISSING))
_HELPERS = """
    from datetime import datetime, timezone
    from unicodedata import normalize

    def fold(value):
        return normalize("NFKC", str(value)).strip().lower()
"""
_READERS = {
    "number": """
    def number(value):
        if fold(value) in blanks or fold(value) in codes:
            return None
        value = float({"true": 1, "false": 0}.get(fold(value), value))
        return None if value in codes else value
""",
    "date": """
    def date(value):
        if fold(value) in blanks or fold(value) in codes:
            return None
        moment = datetime.fromisoformat(str(value).strip())
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400
""",
    "category": """
    def category(value):
        if not isinstance(value, str):
            value = "" if fold(value) in blanks else fold(value).removesuffix(".0")
        return "" if fold(value) in codes else value.strip()
""",
}


def write_python(decision: Decision) -> str:
    kinds = {decision.features[index].kind for index in decision.used}
    codes = [*decision.missing, *map(float, decision.missing_numbers)]
    readers = [_HELPERS, f"\n    blanks = {_NO_VALUE!r}\n    codes = {codes!r}\n"] if kinds else []
    readers += [source for kind, source in _READERS.items() if kind in kinds]
    lines = [line for index in decision.used for line in _reading(decision, index)]
    sums = decision.sums(partial(_factor, decision), "\n        ")
    lines += [f"sum{index} = (\n        {total}\n    )" for index, total in enumerate(sums)]
    labels = decision.labels
    if len(labels) == 2:
        lines.append(f"return {labels[1]!r} if sum0 > {number_text(decision.threshold)} else {labels[0]!r}")
    else:
        lines.append(f"standings = [{', '.join(_standing(decision, position) for position in range(len(labels)))}]")
        lines.append(f"return {labels!r}[standings.index(max(standings))]")
    return _HEAD + "".join(readers) + "".join(f"\n    {line}" for line in lines) + "\n"


def _reading(decision: Decision, index: int) -> list[str]:
    feature, name = decision.features[index], f"x{index}"
    is_category = feature.kind == "category"
    value = f"{feature.kind}(row[{feature.name!r}])"
    lines = [f"{name} = fold({value})" if is_category and ignores_case(feature) else f"{name} = {value}"]
    if decision.is_tested_for_missing(index):
        lines.append(f"{name}_missing = {f'not {name}' if is_category else f'{name} is None'}")
    if (fill := decision.fill(index)) is not None:
        lines.append(f"{name} = {number_text(fill)} if {name} is None else {name}")
    return lines


def _factor(decision: Decision, factor: Factor) -> str:
    name, knot = f"x{factor.feature}", number_text(factor.knot)
    return {
        "value": f"({shifted(name, factor.knot)})" if factor.knot else name,
        "excess": f"max({shifted(name, factor.knot)}, 0)",
        "shortfall": f"max({knot} - {name}, 0)",
        "over": f"({name} > {knot})",
        "up_to": f"({name} <= {knot})",
        "among": f"({name} in {tuple(level_keys(decision.features[factor.feature], factor))!r})",
        "missing": f"{name}_missing",
    }[factor.kind]


def _standing(decision: Decision, position: int) -> str:
    leads = [f"{'-' if sign < 0 else ''}sum{index}" for index, sign in decision.leads(position)]
    return (f"min({', '.join(leads)})" if decision.is_pairwise else leads[0]) + decision.handicap(position)
