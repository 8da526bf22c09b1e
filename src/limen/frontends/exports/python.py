"""A Python function that needs only the standard library."""

import math
from functools import partial

from limen.core.text import PLAIN_NUMBER, ignores_case
from limen.frontends.exports.decision import Choice, Decision, numeric_factor
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_HEAD = '''\
def decide(row):
    """Return the decision for one row: a mapping from column names to values, or to their text."""
'''
_HELPERS = f"""
    import re
    from datetime import datetime, timezone
    from unicodedata import normalize

    def fold(value):
        return normalize("NFKC", str(value)).strip().lower()

    def plain(text):
        return float(text) if re.fullmatch(r"{PLAIN_NUMBER}", text) else None
"""
_READERS = {
    "number": """
    def number(value):
        if fold(value) in blanks:
            return None
        known = {"true": 1, "false": 0}.get(fold(value), plain(str(value).strip().lower()))
        if known is None or abs(known) == float("inf"):
            raise ValueError(f"{value!r} is not a plain, finite number")
        return None if known in codes["number"] else known if isinstance(value, str) else float(value)
""",
    "date": """
    def date(value):
        if fold(value) in blanks or plain(fold(value)) in codes["number"]:
            return None
        moment = datetime.fromisoformat(str(value).strip())
        days, seconds = divmod(moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp(), 86400)
        return None if days + seconds / 86400 in codes["date"] else days + seconds / 86400
""",
    "category": """
    def category(value):
        return value.strip() if isinstance(value, str) else "" if fold(value) in blanks else fold(value)
""",
}


def write_python(decision: Decision) -> str:
    kinds = {decision.features[index].kind for index in decision.used}
    codes = {kind: list(filter(math.isfinite, decision.missing.values(kind))) for kind in ("number", "date")}
    readers = [_HELPERS, f"\n    blanks = {decision.blanks!r}\n    codes = {codes!r}\n"] if kinds else []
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
    lines = [f"{name} = fold({value})" if is_category and ignores_case(feature.levels) else f"{name} = {value}"]
    if decision.is_tested_for_missing(index):
        test = _is_among(f"fold({name})", decision.no_category) if is_category else f"{name} is None"
        lines.append(f"{name}_missing = {test}")
    if (fill := decision.fill(index)) is not None:
        lines.append(f"{name} = {number_text(fill)} if {name} is None else {name}")
    return lines


def _factor(decision: Decision, factor: Factor) -> str:
    name = f"x{factor.feature}"
    if factor.is_numeric:
        return numeric_factor(factor, name, "max({}, 0)")
    return _is_among(name, decision.choice(factor)) if factor.levels else f"{name}_missing"


def _is_among(text: str, choice: Choice) -> str:
    by_number = f" or plain(fold({text})) in [{', '.join(choice.numbers)}]" if choice.numbers else ""
    return f"({text} in {choice.texts!r}{by_number})"


def _standing(decision: Decision, position: int) -> str:
    leads = [f"{'-' if sign < 0 else ''}sum{index}" for index, sign in decision.leads(position)]
    return (f"min({', '.join(leads)})" if decision.is_pairwise else leads[0]) + decision.handicap(position)
