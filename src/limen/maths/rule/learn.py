"""From labelled rows and costs to a rule: choose the terms, solve for the boundary, add probabilities."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from limen.maths.features import Features
from limen.maths.records import Array, Doubles, Label, Mask, require
from limen.maths.rule import paper
from limen.maths.rule.choice import choose
from limen.maths.rule.costs import boundary_log_odds, check_costs
from limen.maths.rule.formula import Formula
from limen.maths.rule.logistic import Design, Logistic, fit_logistic
from limen.maths.rule.narrow import narrowing
from limen.maths.rule.posterior import Posterior, learn_series
from limen.maths.rule.problem import Problem, draw
from limen.maths.rule.rounding import rounded_formula
from limen.maths.rule.rule import History, Path, Rule
from limen.maths.rule.selection import Fold, select_terms, simplest_of_the_best
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import evaluate
from limen.maths.rule.wording import label_text
from limen.maths.threads import map_threads

MAX_ROWS = 200_000  # more would not move a few dozen coefficients
_SEARCH_ROWS = 30_000  # for choosing the terms and the band, and for the series of rules
_MAX_PAPER_CLASSES = 20


class _Solution(NamedTuple):
    formula: Formula
    history: History
    notes: tuple[str, ...]
    posterior: Callable[[], Posterior]


def learn_rule(
    rows: Array,
    labels: Array,
    features: Features,
    classes: Sequence[Label],
    costs: Doubles,
    settings: RuleSettings,
    weights: Doubles | None = None,
    row_costs: Doubles | None = None,
    groups: Array | None = None,
) -> Rule:
    """Fit a rule. Labels are positions in `classes`; `row_costs`, of shape (rows, decisions), replace `costs`.

    Rows of one group are held out together when the size of the formula and the band are chosen.
    """
    check_costs(costs, len(classes))
    problem = _pose(rows, labels, costs, settings, weights, row_costs, groups)
    with threadpool_limits(1, "blas"):
        solution, path = _solve(problem, features, settings)
        posterior = solution.posterior()
    rule = Rule(
        features=features,
        classes=tuple(classes),
        costs=problem.costs if row_costs is None else _mean_costs(problem),
        costs_by_row=row_costs is not None,
        settings=settings,
        discriminant=solution.formula,
        posterior=posterior,
        history=solution.history,
        path=path,
        notes=solution.notes,
    )
    return _with_empty_regions(rule, problem)


def learn_formula(
    rows: Array,
    positive: Mask,
    features: Features,
    weights: Doubles | None,
    settings: RuleSettings,
    groups: Array | None = None,
) -> Formula:
    """The formula of least weighted error, positive where it decides for the positive rows."""
    problem = _pose(rows, positive.astype(np.intp), 1 - np.eye(2), settings, weights, None, groups)
    with threadpool_limits(1, "blas"):
        return _solve(problem, features, settings)[0].formula


def _pose(
    rows: Array,
    labels: Array,
    costs: Doubles,
    settings: RuleSettings,
    weights: Doubles | None,
    row_costs: Doubles | None,
    groups: Array | None,
) -> Problem:
    """Check the weights and costs, and copy the rows that will be learned from."""
    weights = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)
    require(weights.shape == (len(rows),), f"the weights have shape {weights.shape}; give one for each row")
    require(np.isfinite(weights).all() and weights.min() >= 0, "the weights must be numbers from zero up")
    require(weights.any(), "every weight is zero; give some rows a positive weight")
    if row_costs is not None:
        shape = (len(rows), len(costs))
        require(row_costs.shape == shape, f"the costs by row have shape {row_costs.shape}, not {shape}")
        require(np.isfinite(row_costs).all(), "the costs by row hold a missing or infinite value")
    kept = np.flatnonzero(weights)
    weights = weights[kept]
    if len(kept) > MAX_ROWS and settings.solver != "paper":
        positions, factors = draw(labels[kept], MAX_ROWS, settings.seed)
        kept, weights = kept[positions], weights[positions] * factors
    require(np.ptp(labels[kept]) > 0, "the rows that have weight hold only one class; a rule needs at least two")
    problem = Problem(
        np.ascontiguousarray(rows[kept].T, np.float64),
        labels[kept].astype(np.intp),
        weights,
        np.asarray(costs, np.float64),
        None if row_costs is None else np.ascontiguousarray(row_costs[kept].T, np.float64),
        None if groups is None else np.unique(groups[kept], return_inverse=True)[1],
    )
    return problem.merged() if len(problem) <= _SEARCH_ROWS else problem


def _solve(problem: Problem, features: Features, settings: RuleSettings) -> tuple[_Solution, Path | None]:
    require(
        settings.solver != "paper" or len(problem.costs) <= _MAX_PAPER_CLASSES,
        f"the solver 'paper' fits every pair of classes and takes at most {_MAX_PAPER_CLASSES}; choose 'auto'",
    )
    sample = problem if len(problem) <= _SEARCH_ROWS else problem.sample(_SEARCH_ROWS, settings.seed + 1).merged()
    terms, folds, path = select_terms(sample, features, settings)
    design = Design.of(terms, problem.columns)
    if settings.solver == "paper":
        return _solve_as_published(design, problem, sample, settings), path
    return _solve_by_narrowing(design, problem, sample, folds), path


def _solve_as_published(design: Design, problem: Problem, sample: Problem, settings: RuleSettings) -> _Solution:
    def posterior() -> Posterior:
        small = Design.of(design.terms, sample.columns)
        return learn_series(small, sample, lambda task: paper.iterate(small, task, settings)[0], _own_level(problem))

    coefficients, costs, has_full_rank = paper.iterate(design, problem, settings)
    formula = rounded_formula(design, coefficients, unit=np.median(np.abs(coefficients @ design.matrix)) / 10)
    notes = () if has_full_rank else ("The terms are rank-deficient: other coefficients would give the same scores.",)
    return _Solution(formula, History(costs, np.empty(0), int(costs.argmin())), notes, posterior)


def _solve_by_narrowing(design: Design, problem: Problem, sample: Problem, folds: list[Fold]) -> _Solution:
    held_out = np.hstack(map_threads(_held_out_costs, folds))
    chosen = _choose_step(held_out)
    model = fit_logistic(design, problem.targets)
    steps = list(islice(narrowing(model, problem), chosen + 1))
    costs = np.array([problem.mean_cost(choose(step @ design.matrix)) for step in steps])
    held_out_costs = held_out[: chosen + 1].sum(axis=1) / sum(fold.held_out.weights.sum() for fold in folds)

    def posterior() -> Posterior:
        if chosen == 0 or len(problem.costs) > 2 or problem.row_costs is not None:
            classes = model if problem.row_costs is None else fit_logistic(design, problem.memberships)
            return Posterior(_readable(design, classes.coefficients), np.empty(0))
        start = fit_logistic(Design.of(design.terms, sample.columns), sample.targets)
        return learn_series(start.design, sample, lambda task: _step(start, task, chosen), _own_level(problem))

    return _Solution(_readable(design, steps[-1]), History(costs, held_out_costs, chosen), (), posterior)


def _choose_step(held_out: Doubles) -> int:
    best = int(held_out.sum(axis=1).argmin())
    return best * simplest_of_the_best(held_out[[0, best]], float(os.environ.get("SE2", 1)))


def _held_out_costs(fold: Fold) -> Doubles:
    """Shape (steps, held-out rows)."""
    model = fit_logistic(Design.of(fold.terms, fold.training.columns), fold.training.targets)
    values = evaluate(fold.terms, fold.held_out.columns)
    steps = map(model.design.in_units, narrowing(model, fold.training))
    return np.array([fold.held_out.spent(choose(step[:, :1] + step[:, 1:] @ values)) for step in steps])


def _step(model: Logistic, problem: Problem, number: int) -> Doubles:
    return next(islice(narrowing(model, problem), number, None))


def _readable(design: Design, coefficients: Doubles) -> Formula:
    """Only differences between classes matter, so each term is measured from the middle class's coefficient."""
    if len(coefficients) > 1:
        coefficients = coefficients - np.sort(coefficients, axis=0)[len(coefficients) // 2]
    return rounded_formula(design, coefficients)


def _own_level(problem: Problem) -> float:
    return boundary_log_odds(problem.costs) if len(problem.costs) == 2 and problem.row_costs is None else np.inf


def _mean_costs(problem: Problem) -> Doubles:
    members = problem.labels == np.arange(len(problem.costs))[:, None]
    totals = members @ problem.weights
    return members @ problem.spending.T / np.where(totals > 0, totals, 1)[:, None]


def _with_empty_regions(rule: Rule, problem: Problem) -> Rule:
    from msgspec.structs import replace

    counts = np.bincount(rule.decide(problem.columns.T), minlength=len(rule.classes))
    notes = [
        f"The rule decides {label_text(label)} for no training row: at these costs its region is empty, "
        "because another decision is always expected to cost less."
        for label, count in zip(rule.classes, counts, strict=True)
        if count == 0
    ]
    return replace(rule, notes=(*rule.notes, *notes))
