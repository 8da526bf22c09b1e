"""What check reports, as plain values that JSON holds. A figure that is withheld or does not apply is None."""

from typing import Any

import numpy as np

from limen.assess.accuracy import Figure, class_figures
from limen.assess.classes import Matching
from limen.assess.design import Standing
from limen.assess.pairs import Pairs
from limen.assess.ranking import Rankings, class_rates, headline, ranking_keys
from limen.core.costs import positive_class
from limen.core.records import Array, Doubles


def of_check(
    pairs: Pairs,
    matching: Matching,
    standing: Standing,
    costs: Doubles | None,
    result: str,
    truth: str,
    rankings: Rankings,
) -> dict[str, Any]:
    decided, seen, sample, count = pairs.decided, pairs.seen, standing.sample, len(matching.classes)
    matched = seen._replace(truths=matching.truths[seen.truths], decisions=matching.decisions[seen.decisions])
    confusion = matched.confusion(count)
    by_class = [_of_class(pairs, matching, standing, confusion, position) for position in range(count)]
    costs_used = 1 - np.eye(count) if costs is None else costs
    of_table = {}
    if decided.unit == "row":
        of_table = _of_table(by_class, matching, sample.proportions, costs_used, rankings)
    return {
        "command": "check",
        "result": result,
        "truth": truth,
        "unit": decided.unit,
        "decided": int(decided.units.sum()),
        "area_ha": None if decided.hectares is None else float(decided.hectares.sum()),
        "design": standing.kind,
        "labels": {"unit": pairs.unit, "used": int(confusion.sum()), **pairs.left_out},
        "classes": list(matching.classes),
        "confusion": confusion.tolist(),
        "proportions": sample.proportions.tolist(),
        **_keys("overall_accuracy", sample.mean(np.eye(count))),
        "costs": None if costs is None else costs.tolist(),
        **_keys("cost", sample.mean(costs_used)),
        "by_class": by_class,
        **(by_class[1] | _rates(by_class) if matching.one_class else {}),
        **of_table,
        "caveats": list(standing.caveats),
        "notes": [*matching.notes, *pairs.notes],
    }


def _of_class(pairs: Pairs, matching: Matching, standing: Standing, confusion: Array, position: int) -> dict[str, Any]:
    decided, here = pairs.decided, matching.decisions == position
    share, users, producers = class_figures(standing.sample, position)
    size = None if standing.kind == "chosen" else share
    area = None if decided.hectares is None or size is None else size.times(float(decided.hectares.sum()))
    return {
        "class": matching.classes[position],
        "mapped_count": int(decided.units[here].sum()),
        "mapped_area_ha": None if decided.hectares is None else float(decided.hectares[here].sum()),
        **_keys("share", size),
        **_keys("estimated_count", size and size.times(int(decided.units.sum()))),
        **_keys("estimated_area", area, "_ha"),
        **_keys("users_accuracy", users if confusion[:, position].any() else None),
        **_keys("producers_accuracy", producers if confusion[position].any() else None),
    }


def _of_table(
    by_class: list[dict[str, Any]], matching: Matching, proportions: Doubles, costs: Doubles, rankings: Rankings
) -> dict[str, Any]:
    """Add to each class its figures under their usual names, and return the foremost.

    A decision that is never true, such as "refer", is no class that could be positive or be part of a mean.
    """
    true = np.flatnonzero(proportions.any(axis=1))
    for position, figures in enumerate(by_class):
        figures |= class_rates(proportions, position) | ranking_keys(rankings.get(position))
        figures |= {"sensitivity": figures["producers_accuracy"], "precision": figures["users_accuracy"]}
    if matching.one_class:
        return headline(by_class, 1)
    classes, stakes = [matching.classes[position] for position in true], costs[np.ix_(true, true)]
    positive = positive_class(classes, stakes, proportions.sum(axis=1)[true]) if len(true) == 2 else None
    return headline([by_class[position] for position in true], positive)


def _rates(by_class: list[dict[str, Any]]) -> dict[str, float | None]:
    """Under the names by which find foretold them."""
    rest, found = (figures["producers_accuracy"] for figures in by_class)
    return {
        "miss_rate": None if found is None else 1 - found,
        "false_alarm_rate": None if rest is None else 1 - rest,
        "precision": by_class[1]["users_accuracy"],
    }


def _keys(name: str, figure: Figure | None, unit: str = "") -> dict[str, Any]:
    value, margin, interval = figure or (None, None, None)
    return {name + unit: value, f"{name}_margin{unit}": margin, f"{name}_interval{unit}": interval and list(interval)}
