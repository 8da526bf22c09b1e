"""A Python function that needs only the standard library."""

from functools import partial

from limen.frontends.exports.decision import MISSING_NUMBERS, Decision, ignores_case, level_keys, shifted
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import number_text

_HEAD = '''\
def decide(row):
    """Return the decision for one row: a mapping from column names to values, or to their text."""
'''
_MISSING = f"""
    def is_missing(value):
        return str(value).strip().lower() in {MISSING_NUMBERS!r}
"""
_READERS = {
    "number": """
    def number(value):
        truth = {"true": 1.0, "false": 0.0}.get(str(value).strip().lower())
        return None if is_missing(value) else float(value) if truth is None else truth
""",
    "date": """
    def date(value):
        from datetime import datetime, timezone

        if is_missing(value):
            return None
        moment = datetime.fromisoformat(str(value).strip())
        return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() / 86400
""",
    "category": """
    def category(value):
        text = str(value).strip()
        if isinstance(value, str):
            return text
        return "" if is_missing(value) else text.lower() if text in ("True", "False") else text.removesuffix(".0")
""",
}


def write_python(decision: Decision) -> str:
    kinds = {decision.features[index].kind for index in decision.used}
    readers = [_MISSING, *(source for kind, source in _READERS.items() if kind in kinds)] if kinds else []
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
    lines = [
        f"{name} = {feature.kind}(row[{feature.name!r}]){'.lower()' if is_category and ignores_case(feature) else ''}"
    ]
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
