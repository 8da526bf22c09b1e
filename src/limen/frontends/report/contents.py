"""What each report says and shows: the words of the job's own summary, and the displays."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from limen.core.phrases import Summary, counted, number, percent
from limen.core.records import Doubles
from limen.frontends.displays.check import AccuracyDisplay, AreaDisplay, ConfusionDisplay
from limen.frontends.displays.find import MOST_ROWS, ExampleDisplay, RelianceDisplay, ScoreDisplay
from limen.frontends.displays.fit import MOST_LEVELS, CostRatioDisplay, EffectDisplay, PathDisplay, ReliabilityDisplay
from limen.frontends.report.matrices import cost_matrix, count_matrix, spending_matrix
from limen.frontends.report.pictures import Picture, picture
from limen.frontends.report.slider import threshold_slider
from limen.jobs.result import Result
from limen.jobs.text import answers as answer_words
from limen.jobs.text import checks as check_words
from limen.jobs.text import decisions as words
from limen.jobs.text import rules as rule_words
from limen.maths.rule.inspection import Effect, feature_effects
from limen.maths.rule.model import Rule

_MOST_EFFECTS, _MOST_NAMED = 30, 30
_FEWEST_GROUPS = 3  # among which one can be unlike the others
_FIGURES = {
    "auc": "AUC",
    "ks": "KS",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision",
}


def _of_find(result: Result) -> dict[str, Any]:
    advice = answer_words.advice(result)
    shared = {
        "warnings": [text for text in words.warnings(result) if text != advice],
        "inputs": list(words.input_facts(result)),
        "answers": list(answer_words.answer_facts(result)),
        "advice": advice,
    }
    return shared | (_of_one(result) if "found" in result else _of_several(result))


def _of_several(result: Result) -> dict[str, Any]:
    sample = result.draw.sample
    classes = f"{sample.sought} classes" + " and the rest" * (not sample.closed)
    return {
        "headline": f"Divided {counted(result['decided'], result['unit'])} among {classes}.",
        "table": words.decision_table(result),
        "estimates": answer_words.estimate_table(result) if "estimates" in result else None,
        "map": _map(result),
    }


def _of_one(result: Result) -> dict[str, Any]:
    finder: Any = result.saved and result.saved.model
    slider, scored = threshold_slider(result), [each for each in result.answered if each.score is not None]
    surprises = [each for each in scored if finder.decide(np.float32(each.score)) != (each.word == "yes")]
    surprises.sort(key=lambda each: -abs(each.score - finder.threshold))
    return {
        "headline": words.found_sentence(result),
        "estimates": list(words.estimate_facts(result)),
        "formula": _blocks(result["formula"] or ""),
        "map": _map(result, slider.ladder),
        "slider": slider,
        "is_sieved": any(result.arguments[name] is not None for name in ("min_area", "min_pixels")),
        "scores": picture(ScoreDisplay.from_result, result),
        "reliance": picture(RelianceDisplay.from_result, result),
        "scored_count": len(scored),
        "surprises": surprises[:_MOST_NAMED],
        "surprise_count": len(surprises),
        "is_refined": finder.refinement is not None,
        **(_of_examples(result) if len(np.unique(finder.example_groups)) >= _FEWEST_GROUPS else {"examples": None}),
    }


def _of_examples(result: Result) -> dict[str, Any]:
    examples = picture(ExampleDisplay.from_result, result)
    groups = list(zip(examples.display.names, examples.display.groups, strict=True))
    missed = [name for name, group in groups if group.found < 0.5 and result["threshold_chosen"]]
    return {
        "examples": examples,
        "group_count": len(groups),
        "grouped": any(group.size > 1 for _, group in groups),
        "missed": missed[:_MOST_NAMED],
        "missed_count": len(missed),
        "unmissed": [name for name, group in groups[:MOST_ROWS] if name not in missed],
    }


def _of_fit(result: Result) -> dict[str, Any]:
    rule: Any = result.saved and result.saved.model
    effects, holdout = feature_effects(rule, result.draw.sample.rows), result["holdout"]
    reach = max((effect.reach for effect in effects), default=0)
    is_plain = not rule.costs_by_row and np.array_equal(rule.costs, 1 - np.eye(len(rule.classes)))
    return {
        "headline": _worth(result),
        "lead": " ".join(rule_words.saving_sentences(result)),
        "card": result["scorecard"] and rule_words.card_parts(result["scorecard"]),
        "warnings": [*rule.notes, *result["caveats"], *words.drift_sentences(result)],
        "inputs": list(words.input_facts(result)),
        "formula": _blocks(result["formula"].removesuffix("\n".join(["", *rule.notes]))),
        "prices": None if is_plain else cost_matrix(result["costs"], result["decisions"]),
        "has_gains": np.min(result["costs"]) < 0,
        "figures": _figure_table(result),
        "class_figures": _class_figures(result) if len(rule.classes) > 2 else None,
        "table": words.decision_table(result) if "counts" in result else None,
        "map": _map(result) if result.kept else None,
        "effects": [_effect(effect, result, rule, reach) for effect in effects[:_MOST_EFFECTS]],
        "more_effects": len(effects[_MOST_EFFECTS:]),
        "path": rule.path and picture(PathDisplay.from_result, result),
        "counts": count_matrix(result["confusion"], result["decisions"]),
        "costs": spending_matrix(_spent(result), result["decisions"]),
        "held_out": holdout and count_matrix(holdout["confusion"], result["decisions"]),
        "held_out_rows": holdout and rule_words.held_out_words(holdout),
        "reliability": picture(ReliabilityDisplay.from_result, result),
        # That chart decides by the probabilities and one matrix, as such a rule does not.
        "shifts": None if rule.costs_by_row or result["min_recall"] else picture(CostRatioDisplay.from_result, result),
    }


def _worth(result: Result) -> str:
    formula, each = rule_words.rule_phrase(result), f"a {result['unit']}"
    constant = f"always deciding {result['constant_decision']}" + ", within the polygons" * result["in_polygons"]
    cost, saved = result["cost"], result["constant_cost"] - result["cost"]
    if rule_words.breaks_recall(result):
        return f"{formula} catches {rule_words.recall_words(result)}, at a cost of {number(cost)} {each}."
    if saved <= 0:
        return f"{formula} does no better than {constant}."
    if cost < 0:
        return f"{formula} gains {number(-cost)} {each}, which is {number(saved)} better than {constant}."
    less = f"{number(saved)} {each}" if result["saving"] is None else percent(result["saving"])
    return f"{formula} costs {less} less than {constant}."


def _blocks(formula: str) -> list[list[str]]:
    """Its lines, each with its end. A sum and its indented terms are one block, and any other line is its own."""
    return [re.findall(r".+\n?|\n", block) for block in re.split(r"(?<=\n)(?=\S)", formula) if block]


def _figure_table(summary: Summary) -> list[list[str]]:
    positive = summary["positive_class"]
    what = "mean of the classes" if positive is None else f"finding {words.class_name(positive, summary['unit'])}"
    judged = {"cross-validation": summary, "held out": summary["holdout"]}
    rows = [[name, rule_words.cost_text(own), *_figure_texts(own)] for name, own in judged.items() if own]
    return [[what, f"cost a {summary['unit']}", *_FIGURES.values()], *rows]


def _class_figures(summary: Summary) -> list[list[str]]:
    rows = [[own["class"], *_figure_texts(own)] for own in summary["by_class"]]
    return [["class against the rest", *_FIGURES.values()], *rows]


def _figure_texts(figures: Summary) -> list[str]:
    return [rule_words.figure_text(key, figures[key]) for key in _FIGURES]


def _effect(effect: Effect, result: Result, rule: Rule, reach: float) -> Picture:
    """As high as its categories need."""
    is_one = len(rule.discriminant.constants) == 1
    bars = min(len(effect.values) + 1, MOST_LEVELS) * (effect.feature.kind == "category")
    size = (3.9, max(2.8, 0.7 + 0.19 * bars)) if is_one else (4.7, max(3.4, 1 + 0.28 * bars))
    return picture(EffectDisplay(effect, rule, reach).coloured_as(result).plot, size=size)


def _of_check(result: Result) -> dict[str, Any]:
    headline, *others = check_words.verdict(result)
    size, is_priced = (4.7, float(np.clip(1.2 + 0.36 * len(result["classes"]), 2.2, 8))), result["costs"] is not None
    # Decisions that are never true, such as "refer", are no classes of a table. They come last, and need no rows.
    is_true = np.any(result["confusion"], axis=1) | (result["unit"] != "row")
    order = np.argsort(~is_true, kind="stable")
    cells, decisions = np.ix_(order[: is_true.sum()], order), [result["classes"][at] for at in order]
    is_within = result.arguments["truth"] is None
    column = f"column '{result.arguments['label']}'" if result.arguments["label"] is not None else "own labels"
    return {
        "subject": f"the decisions in {result['result']} against {f'its {column}' if is_within else result['truth']}",
        "headline": headline,
        "lead": " ".join(others),
        "warnings": result["caveats"],
        "facts": list(check_words.check_facts(result)),
        "table": check_words.class_table(result),
        "map": _map(result),
        "areas": None if result["design"] == "chosen" else picture(AreaDisplay.from_result, result, size=size),
        "accuracies": picture(AccuracyDisplay.from_result, result, size=size),
        "counts": count_matrix(np.array(result["confusion"])[cells], decisions),
        "prices": cost_matrix(np.array(result["costs"])[cells], decisions) if is_priced else None,
        "costs": spending_matrix(_spent(result)[cells], decisions) if is_priced else None,
    }


def _spent(result: Result) -> Doubles:
    return ConfusionDisplay.of(result, in_costs=True).matrix


def _map(result: Result, ladder: Any = None) -> Any:
    if result["unit"] != "pixel":
        return None
    from limen.frontends.report.maps import page_map  # which needs GDAL

    return page_map(result, ladder)


CONTENTS: dict[str, Callable[[Result], dict[str, Any]]] = {"find": _of_find, "fit": _of_fit, "check": _of_check}
