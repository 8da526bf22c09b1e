"""A Python function that needs only the standard library."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal

from limen.core.text import PLAIN_NUMBER, ignores_case
from limen.frontends.exports.decision import Choice, Decision, numeric_factor
from limen.frontends.exports.outcome import Language, outcome
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_HEAD = '''\
def {}(row):
    """Return the {} for one row: a mapping from column names to values, or to their text."""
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


class _Python(Language):
    def case(self, conditions: Sequence[str], results: Sequence[str]) -> str:
        branches = "".join(f"{then} if {when} else " for when, then in zip(conditions, results[:-1], strict=True))
        return f"({branches}{results[-1]})"

    def extreme(self, values: Sequence[str], is_greatest: bool) -> str:
        return f"{'max' if is_greatest else 'min'}({', '.join(values)})"

    def call(self, function: Literal["EXP", "LN"], value: str) -> str:
        return f"{'exp' if function == 'EXP' else 'log'}({value})"

    def of_highest(self, standings: Sequence[str], results: Sequence[str]) -> str:
        return f"max(zip([{', '.join(standings)}], [{', '.join(results)}]), key=lambda pair: pair[0])[1]"


def write_python(decision: Decision) -> str:
    kinds = {decision.features[index].kind for index in decision.used}
    codes = {kind: list(filter(math.isfinite, decision.missing.values(kind))) for kind in ("number", "date")}
    readers = [_HELPERS, f"\n    blanks = {decision.blanks!r}\n    codes = {codes!r}\n"] if kinds else []
    readers += [source for kind, source in _READERS.items() if kind in kinds]
    lines = [line for index in decision.used for line in _reading(decision, index)]
    sums = decision.sums(decision.terms(partial(_factor, decision)), "\n        ")

    def name(values: list[str]) -> list[str]:
        names = [f"step{len(lines) + place}" for place in range(len(values))]
        lines.extend(f"{name} = (\n        {value}\n    )" for name, value in zip(names, values, strict=True))
        return names

    result = outcome(decision, sums, _Python(list(map(repr, decision.labels)), name))
    lines.append(f"return (\n        {result}\n    )")
    head = _HEAD.format("decide" if decision.value == "decision" else decision.value, decision.value)
    head += "\n    from math import exp, log" * (decision.value == "probability")
    return head + "".join(readers) + "".join(f"\n    {line}" for line in lines) + "\n"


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
