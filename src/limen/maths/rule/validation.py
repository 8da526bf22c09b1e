"""How a rule does on rows that it has not seen. Every choice is made anew within each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from limen.core.costs import check_costs
from limen.core.features import Features
from limen.core.kin import kin_groups
from limen.core.records import Array, Doubles, require
from limen.core.sample import Sample
from limen.core.threads import map_threads, one_blas_thread
from limen.maths.rule.learn import learn_rule
from limen.maths.rule.problem import classes_in_one_group, split_rows
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import Term
from limen.maths.rule.wording import label_text, term_text

_ENOUGH_HELD_OUT = 20_000
_BUDGET_IN_A_FOLD = 400  # rows that a fold holds out for its own choices; the final rule has more, and so errs less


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
    folds: int = 0
    copies: int = 0  # rows that were held out with another which they repeat
    caveats: tuple[str, ...] = ()
    fold_terms: tuple[tuple[Term, ...], ...] = ()  # of each fold's rule

    @property
    def saving(self) -> float | None:
        """The share of the best constant decision's cost that the rule saves, unless some costs are gains."""
        is_share = self.constant_cost > 0 and (self.confusion_costs >= 0).all()
        return 1 - self.cost / self.constant_cost if is_share else None

    def times_chosen(self, terms: Sequence[Term], features: Features) -> dict[str, int]:
        """For each term, the number of folds whose rule has a term on the same features, whatever its knots."""
        chosen = [set(map(_features_of, own)) for own in self.fold_terms]
        return {term_text(term, features): sum(_features_of(term) in each for each in chosen) for term in terms}


def _features_of(term: Term) -> frozenset[int]:
    return frozenset(factor.feature for factor in term)


def cross_validate(sample: Sample, costs: Doubles, settings: RuleSettings) -> Validation:
    """Takes the arguments of `learn_rule`. The rows of a group, and copies of a row, are held out together."""
    rows, labels, classes, count = sample.rows, sample.labels, sample.classes, len(sample.classes)
    check_costs(costs, count, len(sample.further))
    for label, size in zip(classes, np.bincount(labels, minlength=count), strict=True):
        require(size >= 2, f"the class {label_text(label)} has {size} row; label more, or leave the class out")
    given = len(rows) if sample.groups is None else len(np.unique(sample.groups))
    groups = kin_groups(rows, labels, sample.features, sample.groups)

    def judge(split: tuple[Array, Array]) -> tuple[tuple[Term, ...], Array, Array, Doubles]:
        training, held_out = split
        rule = learn_rule(replace(sample, groups=groups).take(training), costs, settings, _BUDGET_IN_A_FOLD)
        return rule.discriminant.terms, held_out, rule.decide(rows[held_out]), rule.probabilities(rows[held_out])

    splits = split_rows(labels, groups, _ENOUGH_HELD_OUT, settings.seed)
    with one_blas_thread():  # out here too, since the folds' own limits would restore each other's
        fold_terms, *results = zip(*map_threads(judge, splits), strict=True)
    positions, decisions, probabilities = map(np.concatenate, results)
    order = positions.argsort()
    return replace(
        tally(replace(sample, groups=groups), costs, positions[order], decisions[order], probabilities[order]),
        folds=len(splits),
        fold_terms=fold_terms,
        copies=given - int(groups.max()) - 1,
        caveats=tuple(
            f"All rows of {label_text(classes[label])} lie in one polygon or group, so its figures are too good."
            for label in classes_in_one_group(labels, groups)
        ),
    )


def tally(sample: Sample, costs: Doubles, positions: Array, decisions: Array, probabilities: Doubles) -> Validation:
    """The results of these decisions for these rows of the sample."""
    truth = sample.labels[positions].astype(np.intp)
    weights = np.ones(len(positions)) if sample.weights is None else sample.weights[positions]
    shares = weights / weights.sum()
    options = (costs[truth] if sample.row_costs is None else sample.row_costs[positions]) * shares[:, None]
    spent, cells = options[np.arange(len(positions)), decisions], truth * costs.shape[1] + decisions
    units = positions if sample.groups is None else sample.groups[positions]
    return Validation(
        positions=positions,
        decisions=decisions,
        probabilities=probabilities,
        confusion=np.bincount(cells, minlength=costs.size).reshape(costs.shape),
        confusion_costs=np.bincount(cells, spent, costs.size).reshape(costs.shape),
        cost=float(spent.sum()),
        cost_error=float(np.linalg.norm(np.bincount(units, spent - shares * spent.sum()))),
        constant_decision=int(options.sum(axis=0).argmin()),
        constant_cost=float(options.sum(axis=0).min()),
    )
