"""The figures of a rule on rows that it has not seen: those of its cross-validation, and those held out for good."""

from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np

from limen.assess.ranking import auc_and_ks, class_rates, headline, ranking_keys
from limen.core.costs import positive_class
from limen.core.kin import digests
from limen.core.phrases import percent
from limen.core.records import require
from limen.core.sample import Sample
from limen.data.source import Draw
from limen.maths.drift import Seen, gross_changes, look_at
from limen.maths.rule.model import Rule
from limen.maths.rule.validation import Validation, tally


def figures(validation: Validation, sample: Sample, rule: Rule, learned: Sample) -> dict[str, Any]:
    """Of the rows of `sample` that were held out. The rows that were `learned` from say which class is positive."""
    truths = sample.labels[validation.positions]
    weights = None if sample.weights is None else sample.weights[validation.positions]
    cells = np.bincount(truths * len(rule.decisions) + validation.decisions, weights, rule.costs.size)
    by_class = [
        {
            "class": label,
            **ranking_keys(auc_and_ks(validation.probabilities[:, position], truths == position, weights)),
            **class_rates(cells.reshape(rule.costs.shape), position),
        }
        for position, label in enumerate(rule.classes)
    ]
    sizes = np.bincount(learned.labels, learned.weights)
    return {
        "cost": validation.cost,
        "cost_standard_error": validation.cost_error,
        "confusion": validation.confusion,
        "constant_decision": rule.decisions[validation.constant_decision],
        "constant_cost": validation.constant_cost,
        "saving": validation.saving,
        **headline(by_class, positive_class(rule.classes, rule.costs, sizes) if len(by_class) == 2 else None),
        "by_class": by_class,
    }


def holdout_figures(draw: Draw, rule: Rule) -> dict[str, Any]:
    """All its rows count, however many. Only their results are kept."""
    holdout, rows = draw.holdout, draw.sample.rows.astype(np.float64)
    rows[:, holdout.absent] = np.nan
    learned = digests(rows)
    blocks, copies, familiar, seen = [], 0, 0, []
    assert rule.profile is not None
    for block, in_known_groups in holdout.blocks(np.union1d(rule.discriminant.used, rule.posterior.formula.used)):
        familiar += in_known_groups
        seen.append(look_at(rule.profile, block.rows))
        copies += int(np.isin(digests(block.rows), learned).sum())
        blocks.append(
            (block.labels, block.weights, block.row_costs, rule.decide(block.rows), rule.probabilities(block.rows))
        )
    require(bool(blocks), f"`holdout`: {holdout.table.name} has no labelled row")
    labels, weights, row_costs, decisions, probabilities = (
        None if parts[0] is None else np.concatenate(parts) for parts in zip(*blocks, strict=True)
    )
    assert labels is not None and decisions is not None and probabilities is not None
    require(weights is None or weights.any(), "every held-out row has a weight of zero; give some a positive weight")
    sample = replace(block, rows=np.empty((len(labels), 0)), labels=labels, weights=weights, row_costs=row_costs)
    validation = tally(sample, rule.costs, np.arange(len(labels)), decisions, probabilities)
    # Few columns with few values repeat by themselves, as much within the training rows as outside.
    is_copy = copies / len(labels) > 0.2 + 1 - len(np.unique(learned)) / len(learned)
    changes = gross_changes(rule.profile, reduce(Seen.joined, seen), rule.features)
    caveats = [f"The held-out rows are unlike those learned from: {change}." for change in islice(changes, 3)]
    if is_copy:
        part = percent(copies / len(labels))
        caveats.append(f"{part} of the held-out rows repeat a training row, so their figures are too good.")
    elif familiar:
        part = percent(familiar / len(labels))
        caveats.append(f"{part} of the held-out rows share a `group` with training rows; new groups may fare worse.")
    return {
        "data": holdout.table.name,
        "from": holdout.options.holdout_from,
        "rows": len(labels),
        **figures(validation, sample, rule, draw.sample),
        "caveats": caveats,
    }
