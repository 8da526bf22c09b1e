"""What each report says and shows: the words of the job's own summary, and the displays."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from limen.core.costs import mistake_costs
from limen.core.phrases import counted, number, percent
from limen.frontends.displays.check import AccuracyDisplay, AreaDisplay, ConfusionDisplay
from limen.frontends.displays.find import ExampleDisplay, RelianceDisplay, ScoreDisplay, TradeOffDisplay
from limen.frontends.displays.fit import CostRatioDisplay, EffectDisplay, PathDisplay, ReliabilityDisplay
from limen.frontends.report.pictures import Picture, picture
from limen.jobs.result import Result
from limen.jobs.text import checks as check_words
from limen.jobs.text import decisions as words
from limen.jobs.text import rules as rule_words
from limen.maths.find.assessment import Assessment
from limen.maths.rule.inspection import FACTORS, feature_effects
from limen.maths.rule.model import Rule

_MOST_EFFECTS, _MOST_NAMED = 30, 30


class Slider(NamedTuple):
    """For each step, a place across the picture and a text for each name. The page only shows them."""

    names: Sequence[str]
    places: list[float]
    texts: list[list[str]]
    chosen: int


def _of_several(result: Result) -> dict[str, Any]:
    sample = result.draw.sample
    classes = f"{sample.sought} classes" + " and the rest" * (not sample.closed)
    return {
        "headline": f"Divided {counted(result['decided'], result['unit'])} among {classes}.",
        "warnings": words.warnings(result),
        "table": words.decision_table(result),
        "maps": _maps(result),
    }


def _of_find(result: Result) -> dict[str, Any]:
    if "found" not in result:
        return _of_several(result)
    trade_off, examples = picture(TradeOffDisplay.from_result, result), picture(ExampleDisplay.from_result, result)
    groups = list(zip(examples.display.names, examples.display.groups, strict=True))
    missed = [name for name, group in groups if group.found < 0.5]
    return {
        "headline": words.found_sentence(result),
        "estimates": list(words.estimate_facts(result)),
        "warnings": words.warnings(result),
        "maps": _maps(result),
        "scores": picture(ScoreDisplay.from_result, result),
        "trade_off": trade_off,
        "slider": _threshold_slider(result, trade_off),
        "examples": examples,
        "group_count": len(groups),
        "grouped": any(group.size > 1 for _, group in groups),
        "missed": missed[:_MOST_NAMED],
        "missed_count": len(missed),
        "reliance": picture(RelianceDisplay.from_result, result),
    }


def _threshold_slider(result: Result, drawn: Picture) -> Slider:
    found, assessments, chosen = drawn.display.steps
    texts = [
        [
            words.amount(result, fraction),
            *(_rate(figures, key) for key in ("miss_rate", "false_alarm_rate", "precision")),
        ]
        for fraction, figures in zip(found, assessments, strict=True)
    ]
    return Slider(
        ("Found", "Miss rate", "False-alarm rate", "Precision"), list(map(drawn.across, found)), texts, chosen
    )


def _rate(figures: Assessment, key: str) -> str:
    return words.rate(getattr(figures, key), getattr(figures, f"{key}_range")) or "unknown"


def _of_fit(result: Result) -> dict[str, Any]:
    rule: Any = result.saved and result.saved.model
    effects, shifts = feature_effects(rule, result.draw.sample.rows), picture(CostRatioDisplay.from_result, result)
    effect_size = (3.9, 2.8) if len(rule.classes) == 2 else (4.7, 3.4)
    reach = max((effect.reach for effect in effects), default=0)
    return {
        "headline": _worth(result),
        "lead": " ".join(rule_words.saving_sentences(result)),
        "maps": _maps(result) if result.kept else None,
        "effects": [
            picture(EffectDisplay(effect, rule, reach).plot, size=effect_size) for effect in effects[:_MOST_EFFECTS]
        ],
        "more_effects": len(effects[_MOST_EFFECTS:]),
        "path": rule.path and picture(PathDisplay.from_result, result),
        "counts": _confusion(result, False),
        "costs": _confusion(result, True),
        "reliability": picture(ReliabilityDisplay.from_result, result),
        "shifts": shifts,
        "slider": _cost_slider(shifts, rule) if len(rule.classes) == 2 else None,
    }


def _worth(result: Result) -> str:
    formula = f"A formula of {counted(result['size']['terms'], 'term')}"
    constant = f"always deciding {result['constant_decision']}" + ", within the polygons" * result["in_polygons"]
    if result["cost"] >= result["constant_cost"]:
        return f"{formula} does no better than {constant}."
    saved = "" if result["saving"] is None else f"{percent(result['saving'])} "
    return f"{formula} costs {saved}less than {constant}."


def _cost_slider(drawn: Picture, rule: Rule) -> Slider:
    [(name, shift)] = drawn.display.shifts.items()
    position, regrets = rule.classes.index(name), mistake_costs(rule.costs)
    texts = [
        [f"{number(factor * regrets[position], 2)} to {number(regrets[1 - position], 2)}", *map(percent, rates)]
        for factor, *rates in zip(FACTORS, *shift, strict=True)
    ]
    names = ("Cost of a miss to a false alarm", f"Decided {name}", "Miss rate", "False-alarm rate")
    return Slider(names, list(map(drawn.across, FACTORS)), texts, len(FACTORS) // 2)


def _of_check(result: Result) -> dict[str, Any]:
    headline, *others = check_words.verdict(result)
    size = (4.7, float(np.clip(1.2 + 0.36 * len(result["classes"]), 2.2, 8)))
    return {
        "headline": headline,
        "lead": " ".join(others),
        "warnings": result["caveats"],
        "table": check_words.class_table(result),
        "maps": _maps(result),
        "areas": None if result["design"] == "chosen" else picture(AreaDisplay.from_result, result, size=size),
        "accuracies": picture(AccuracyDisplay.from_result, result, size=size),
        "counts": _confusion(result, False),
        "costs": None if result["costs"] is None else _confusion(result, True),
    }


def _confusion(result: Result, in_costs: bool) -> Picture:
    size = (4.7, 2.6 if len(result["classes"]) < 4 else 3.8)
    return picture(ConfusionDisplay.from_result, result, in_costs=in_costs, size=size)


def _maps(result: Result) -> list[Picture] | None:
    """The map; and before it the bare image, where there is one."""
    if result["unit"] != "pixel":
        return None
    from limen.frontends.displays.maps import MapDisplay  # which needs GDAL

    display = MapDisplay.of(result)
    bare = [] if display.image is None else [MapDisplay(display.codes, {}, display.image, display.marks)]
    top, bottom, left, right = display.extent
    height = float(np.clip(4.6 * (bottom - top) / (right - left), 1.5, 6))
    rows = -(-(min(len(display.legend), 12) + len(display.marks)) // 3)
    return [picture(each.plot, size=(4.7, height + 0.1 + 0.22 * rows)) for each in (*bare, display)]


CONTENTS: dict[str, Callable[[Result], dict[str, Any]]] = {"find": _of_find, "fit": _of_fit, "check": _of_check}
