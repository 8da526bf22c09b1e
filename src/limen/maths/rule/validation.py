"""How a rule does on rows that it has not seen. Every choice is made anew within each fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from limen.maths.features import Features
from limen.maths.kin import kin_groups
from limen.maths.records import Array, Doubles, Label, require
from limen.maths.rule.costs import check_costs
from limen.maths.rule.learn import learn_rule
from limen.maths.rule.problem import classes_in_one_group, split_rows
from limen.maths.rule.selection import Effort
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.wording import label_text
from limen.maths.threads import map_threads

_ENOUGH_HELD_OUT = 20_000
# A fold's rule makes its choices on fewer of its rows than the final rule does, so the stated cost leans high.
_EFFORT_IN_A_FOLD = Effort(held_out=400, searched=1_500)


@dataclass(frozen=True)
class Validation:
    """Results for the held-out rows, which are all rows unless there are very many. Costs are means by weight."""

    positions: Array  # of the held-out rows, ascending
    decisions: Array
    probabilities: Doubles
    confusion: Array  # counts of [true class, decision]
    confusion_costs: Array  # what each cell adds to `cost`
    cost: float
    cost_error: float  # the standard error, taking a group as one observation
    constant_decision: int
    constant_cost: float
    folds: int
    copies: int  # rows that were held out with another which they repeat
    caveats: tuple[str, ...]

    @property
    def saving(self) -> float | None:
        """The share of the best constant decision's cost that the rule saves, where that cost is positive."""
        return 1 - self.cost / self.constant_cost if self.constant_cost > 0 else None


def cross_validate(
    rows: Array,
    labels: Array,
    features: Features,
    classes: Sequence[Label],
    costs: Doubles,
    settings: RuleSettings,
    weights: Doubles | None = None,
    row_costs: Doubles | None = None,
    groups: Array | None = None,
) -> Validation:
    """Takes the arguments of `learn_rule`. The rows of a group, and copies of a row, are held out together."""
    count = len(classes)
    check_costs(costs, count)
    for label, size in zip(classes, np.bincount(labels, minlength=count), strict=True):
        require(size >= 2, f"the class {label_text(label)} has {size} row; label more, or leave the class out")
    weights = np.ones(len(rows)) if weights is None else weights
    given = len(rows) if groups is None else len(np.unique(groups))
    groups = kin_groups(rows, labels, features, groups)

    def judge(split: tuple[Array, Array]) -> tuple[Array, Array, Doubles]:
        training, held_out = split
        by_row = (None if values is None else values[training] for values in (weights, row_costs, groups))
        known = rows[training], labels[training], features, classes, costs, settings
        rule = learn_rule(*known, *by_row, effort=_EFFORT_IN_A_FOLD)
        return held_out, rule.decide(rows[held_out]), rule.probabilities(rows[held_out])

    splits = split_rows(labels, groups, _ENOUGH_HELD_OUT, settings.seed)
    with threadpool_limits(1, "blas"):  # out here too, since the folds' own limits would restore each other's
        positions, decisions, probabilities = map(np.concatenate, zip(*map_threads(judge, splits), strict=True))
    order = positions.argsort()
    positions, decisions, truth = positions[order], decisions[order], labels[positions[order]].astype(np.intp)
    shares = weights[positions] / weights[positions].sum()
    options = (costs[truth] if row_costs is None else row_costs[positions]) * shares[:, None]
    spent, cells = options[np.arange(len(positions)), decisions], truth * count + decisions
    units = groups[positions]
    return Validation(
        positions=positions,
        decisions=decisions,
        probabilities=probabilities[order],
        confusion=np.bincount(cells, minlength=count**2).reshape(count, count),
        confusion_costs=np.bincount(cells, spent, count**2).reshape(count, count),
        cost=float(spent.sum()),
        cost_error=float(np.linalg.norm(np.bincount(units, spent - shares * spent.sum()))),
        constant_decision=int(options.sum(axis=0).argmin()),
        constant_cost=float(options.sum(axis=0).min()),
        folds=len(splits),
        copies=given - int(groups.max()) - 1,
        caveats=tuple(
            f"All rows of {label_text(classes[label])} lie in one polygon or group, so its figures are too good."
            for label in classes_in_one_group(labels, groups)
        ),
    )
