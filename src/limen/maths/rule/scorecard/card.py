"""A formula of whole points as the card that people read: a line for each range, the cut-offs, a table of risks."""

from collections.abc import Iterator
from itertools import count, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from limen.core.features import Feature
from limen.core.phrases import Summary, percent
from limen.core.records import Record, require
from limen.maths.rule.formula import Formula
from limen.maths.rule.scorecard.ranges import LAST_DAY
from limen.maths.rule.terms import Factor
from limen.maths.rule.wording import label_text, number_text

if TYPE_CHECKING:
    from limen.maths.rule.model import Rule

_MOST_RISKS = 16
_MOST_POINTS = 1e9
_WIDEST_LINE = 50


class Card(Record, frozen=True):
    """`risky` is the position of the class whose chance the table gives.

    The score is the discriminant, unless the card is scaled. Then it is `base` where no term holds, and each term
    counts against the risk. The discriminant's constant, and so the cut-off, can move without changing that score.
    """

    risky: int
    base: int | None = None

    def __post_init__(self) -> None:
        require(self.risky in (0, 1) and abs(self.base or 0) < _MOST_POINTS, "the card does not suit two classes")

    @property
    def sign(self) -> int:
        """Of the score in the discriminant."""
        return 1 if self.base is None else 1 - 2 * self.risky

    def score(self, discriminant: Formula) -> Formula:
        if self.base is None:
            return discriminant
        return Formula(discriminant.terms, np.array([self.base], float), self.sign * discriminant.coefficients)

    def check(self, rule: "Rule") -> None:
        formula, line = rule.discriminant, rule.posterior.formula
        points = np.append(formula.coefficients, formula.constants)
        require(
            len(formula.constants) == len(line.constants) == 1
            and line.terms == formula.terms
            and all(len(term) == 1 and term[0].kind in ("over", "among", "missing") for term in formula.terms)
            and bool((points % 1 == 0).all() and formula.coefficients.all() and np.abs(points).max() < _MOST_POINTS),
            "the formula is not that of a scorecard",
        )


def point_worth(rule: "Rule") -> float:
    """The log-odds of the second class for each point of the discriminant. A card without lines may have any."""
    points = rule.discriminant.coefficients
    return float(rule.posterior.formula.coefficients[0, 0] / points[0, 0]) if points.size else 1.0


def describe(rule: "Rule") -> dict[str, Any]:
    """The card as plain data. Each feature's lowest line has no points, and `base_points` makes up for that."""
    card, line = rule.card, rule.posterior.formula
    assert card is not None
    score = card.score(rule.discriminant)
    by_feature: dict[int, dict[Factor, int]] = {}
    for (factor,), points in zip(score.terms, score.coefficients[0], strict=True):
        by_feature.setdefault(factor.feature, {})[factor] = int(points)
    base, features, reach = int(score.constants[0]), [], 0
    flags = rule.profile.columns[np.isin(rule.profile.edges, (0, 1)).all(axis=1)] if rule.profile else ()
    for position, factors in by_feature.items():
        lines = list(_lines(rule.features[position], factors, position in flags))
        least, most = min(each["points"] for each in lines), max(each["points"] for each in lines)
        lines = [each | {"points": each["points"] - least} for each in lines]
        features.append({"feature": rule.features[position].name, "lines": lines})
        base, reach = base + least, reach + most - least
    slope = card.sign * point_worth(rule) if features else 0.0
    level, towards = line.constants[0] - slope * score.constants[0], 2 * card.risky - 1
    bands = _bands(rule, int(score.constants[0] - card.sign * rule.discriminant.constants[0]), base, base + reach)
    stride = next(n for power in count() for n in np.multiply([1, 2, 5], 10**power) if reach <= n * _MOST_RISKS)
    scores = {
        *range(base + -base % stride, base + reach, stride),
        *(each[end] for each in bands for end in ("from", "to")),
    }
    risks = [
        {
            "score": each,
            "risk": float(np.exp(-np.logaddexp(0, -towards * (level + slope * each)))),
            "decision": next(band["decision"] for band in bands if each <= band["to"]),
        }
        for each in sorted(scores)
    ]
    return {
        "base_points": base,
        "features": features,
        "bands": bands,
        "never_decided": [each for each in rule.decisions if all(each != band["decision"] for band in bands)],
        "risk_of": rule.classes[card.risky],
        "log_odds": {"at_zero": float(towards * level), "per_point": float(towards * slope)},
        "risks": risks,
    }


def _lines(feature: Feature, factors: dict[Factor, int], is_flag: bool) -> Iterator[dict[str, Any]]:
    """Every value falls on exactly one."""
    missing = sum(points for factor, points in factors.items() if factor.kind == "missing")
    steps = sorted((factor for factor in factors if factor.kind == "over"), key=lambda factor: factor.knot)
    groups = sorted((factor for factor in factors if factor.kind == "among"), key=factors.__getitem__)
    if steps:
        ends, totals = [None, *(step.knot for step in steps), None], np.cumsum([0, *map(factors.__getitem__, steps)])
        for (low, high), points in zip(pairwise(ends), totals.tolist(), strict=True):
            text = _range_text(feature, low, high) + (" (false)" if low is None else " (true)") * (
                is_flag and ends[1:] == [0, None]
            )
            yield {"text": text, "over": low, "up_to": high, "points": points}
        missing += sum(factors[step] for step in steps if step.fill > step.knot)
    for group in groups:
        levels = [feature.levels[level] for level in group.levels]
        yield {"text": ", ".join(map(label_text, levels)), "categories": levels, "points": factors[group]}
    if not steps:
        named = {level for group in groups for level in group.levels}
        rest = [label_text(level) for at, level in enumerate(feature.levels) if at not in named]
        shown = f"{', '.join(rest)} or " * (0 < len(", ".join(rest)) <= _WIDEST_LINE)
        yield {"text": f"{shown}any other" if groups else "any value", "other": True, "points": 0}
    yield {"text": "missing", "missing": True, "points": missing}


def _range_text(feature: Feature, low: float | None, high: float | None) -> str:
    def end(value: float) -> str:
        if feature.kind == "date" and abs(value) < LAST_DAY:
            return str(np.datetime64(round(86_400 * value), "s")).removesuffix(":00").removesuffix("T00:00")
        return number_text(value)

    over = "after" if feature.kind == "date" else "over"
    return ", ".join(f"{word} {end(value)}" for word, value in ((over, low), ("up to", high)) if value is not None)


def _bands(rule: "Rule", origin: int, lowest: int, highest: int) -> list[dict[str, Any]]:
    """The scores that can occur, by decision. The discriminant is zero at the score `origin`."""
    assert rule.card is not None
    decisions, cutoffs = (rule.bands.decisions, rule.bands.cutoffs) if rule.bands else ((0, 1), (0,))
    bands = []
    for decision, (low, high) in zip(decisions, pairwise([-np.inf, *np.floor(cutoffs), np.inf]), strict=True):
        first, last = (origin + rule.card.sign * end for end in (low + 1, high)[:: rule.card.sign])
        if (first := max(first, lowest)) <= (last := min(last, highest)):
            bands.append({"from": int(first), "to": int(last), "decision": rule.decisions[decision]})
    return bands[:: rule.card.sign]


def cutoff_sentence(card: Summary) -> str:
    *others, last = card["bands"][::-1]
    tests = [f"{label_text(band['decision'])} at a score of {band['from']} or more" for band in others]
    if not others:
        return f"Always decide {label_text(last['decision'])}."
    text, never = f"Decide {', otherwise '.join([*tests, label_text(last['decision'])])}.", card["never_decided"]
    return f"{text} At no score does it pay to decide {' or '.join(map(label_text, never))}." if never else text


def doubling_sentence(card: Summary) -> str:
    if not (slope := card["log_odds"]["per_point"]):
        return ""
    points = number_text(float(f"{np.log(2) / abs(slope):.3g}"))
    return f"The odds of {label_text(card['risk_of'])} {'double' if slope > 0 else 'halve'} with every {points} points."


def card_lines(card: Summary) -> list[str]:
    """As text. A long list of categories runs on over several lines."""
    rows = [("", "", "points"), ("Start from", "", str(card["base_points"]))]
    for each in card["features"]:
        for position, line in enumerate(each["lines"]):
            *firsts, last = _wrapped(line["text"], line.get("categories", ()))
            name = label_text(each["feature"])[1:-1] * (position == 0)
            rows += [(name * (at == 0), text, "") for at, text in enumerate(firsts)]
            rows.append((name * (not firsts), "  " * bool(firsts) + last, str(line["points"])))
    risks = [(str(each["score"]), percent(each["risk"]), label_text(each["decision"])) for each in card["risks"]]
    return [
        cutoff_sentence(card),
        "The score is the start plus the points of one line of each feature.",
        "",
        *_aligned(rows, "<<>"),
        "",
        *_aligned([("score", f"risk of {label_text(card['risk_of'])}", "decision"), *risks], ">><"),
        *filter(None, [doubling_sentence(card)]),
    ]


def _wrapped(text: str, categories: list[str]) -> list[str]:
    """Broken only between categories."""
    lines = [""]
    for word in map(label_text, categories):
        if lines[-1] and len(lines[-1] + word) > _WIDEST_LINE:
            lines.append("  ")
        lines[-1] += f"{word}, "
    return [*(line.rstrip() for line in lines[:-1]), lines[-1].lstrip()[:-2] or text]


def _aligned(rows: list[tuple[str, str, str]], sides: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = ([f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)] for row in rows)
    return ["  ".join(["", *row]).rstrip() for row in cells]
