"""From chosen terms to the coefficients of a rule and of its posterior, by either solver."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from limen.core.records import Doubles
from limen.core.threads import map_threads
from limen.maths.rule.costs import choose
from limen.maths.rule.formula import Formula
from limen.maths.rule.model import History
from limen.maths.rule.posterior import Posterior, learn_series
from limen.maths.rule.problem import Problem
from limen.maths.rule.search.selection import Fold, Selection
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers import paper
from limen.maths.rule.solvers.logistic import Design, Logistic, fit_logistic, refit
from limen.maths.rule.solvers.narrow import narrowing, sparse_rule
from limen.maths.rule.solvers.newton import brier_scores, log_loss
from limen.maths.rule.solvers.rounding import rounded_formula
from limen.maths.rule.terms import Term

# Terms chosen for looking strong make the likeliest ridge too weak, so held-out rows may ask for a multiple of it.
_RIDGE_FACTORS = (1, 2, 4, 8)
_NEGLIGIBLE = 0.1  # of the Brier score, summed over the rows; one sure mistake adds 2
_LESSON_RIDGE = 0.2  # of the likeliest; the reference's probabilities are shrunk already
_CLEAR = 0.02  # of the expected cost
_SERIES_ROWS = 12_000
_ENOUGH_TO_JUDGE_A_SERIES = 1_000


class Solution(NamedTuple):
    formula: Formula
    history: History
    notes: tuple[str, ...]
    posterior: Callable[[], Posterior]  # not every caller needs one


def solve_as_published(problem: Problem, selection: Selection, settings: RuleSettings) -> Solution:
    design = _design(selection.terms, problem)
    coefficients, costs, has_full_rank = paper.iterate(design, problem, settings)
    formula = rounded_formula(design, coefficients, unit=np.median(np.abs(coefficients @ design.matrix)) / 10)
    notes = () if has_full_rank else ("The terms are rank-deficient: other coefficients would give the same scores.",)

    def series(terms: tuple, part: Problem) -> Posterior:
        small = _design(terms, part)
        return learn_series(small, part, lambda task: paper.iterate(small, task, settings).coefficients)

    def posterior() -> Posterior:
        return _better_posterior(series, fit_logistic(design, problem.memberships), problem, selection, 1)

    return Solution(formula, History(costs, np.empty(0), int(costs.argmin())), (*selection.notes, *notes), posterior)


def solve_by_narrowing(problem: Problem, selection: Selection) -> Solution:
    """Held-out rows choose the ridge, then how far to narrow the band. Narrowing must win clearly to be kept."""
    folds = selection.folds
    ridge_factor, models = _choose_ridge_factor(folds)
    held_out = np.hstack(map_threads(lambda at: _held_out_costs(models[at], folds[at]), range(len(folds))))
    best = int(held_out.sum(axis=1).argmin())
    two_mistakes = 2 * np.ptp(folds[0].training.spending, axis=0).mean()
    chosen = best if _first_as_good(held_out[[0, best]], slack=1, margin=two_mistakes) else 0

    model = _ridge_logistic(_design(selection.terms, problem), problem.targets, ridge_factor)
    steps = list(islice(narrowing(model, problem), chosen + 1))
    costs = np.array([problem.mean_cost(choose(step @ model.design.matrix)) for step in steps])
    history = History(costs, held_out[: chosen + 1].sum(axis=1) / sum(f.held_out.weights.sum() for f in folds), chosen)

    def series(terms: tuple, part: Problem) -> Posterior:
        start = _ridge_logistic(_design(terms, part), part.memberships, ridge_factor)
        return learn_series(start.design, part, lambda task: next(islice(narrowing(start, task), chosen, None)))

    def posterior() -> Posterior:
        logistic = model
        if problem.row_costs is not None:  # then the model's targets are savings, not classes
            logistic = _ridge_logistic(model.design, problem.memberships, ridge_factor)
        if chosen == 0 or len(problem.costs) > 2:  # without narrowing, the series of rules is the logistic model
            return _logistic_posterior(logistic)
        return _better_posterior(series, logistic, problem, selection, ridge_factor)

    return Solution(_readable(model.design, steps[-1]), history, selection.notes, posterior)


def solve_from_lesson(problem: Problem, selection: Selection) -> Solution:
    """Fit the reference's probabilities, and narrow the band if they expect that to pay clearly.

    Where the rows are more than the lesson holds, their own labels are the better guide to two classes' boundary.
    """
    lesson = selection.lesson
    assert lesson is not None
    if selection.line is None:
        model = _near_the_boundary(selection.terms, lesson, _LESSON_RIDGE)
    else:  # rounding has moved the terms' origins, which standardising undoes
        model = replace(selection.line, design=_design(selection.terms, lesson))
    if len(lesson.costs) > 2 and not selection.is_long:
        steps = [sparse_rule(model, lesson)]
        formula = rounded_formula(model.design, steps[0])
    else:
        steps = list(islice(narrowing(model, lesson), 1 if selection.line else None))
        regrets = [lesson.regret(choose(step @ model.design.matrix)) for step in steps]
        best = int(np.argmin(regrets))
        del steps[1 + best * lesson.is_clearly_less(regrets[best], regrets[0], _CLEAR) :]
        if len(problem) > 2 * len(lesson) and len(lesson.costs) == 2:
            model = _near_the_boundary(selection.terms, problem)
            steps = list(islice(narrowing(model, problem), len(steps)))
        formula = _readable(model.design, steps[-1])
    costs = np.array([problem.mean_cost(choose(model.design.at(step, problem.columns))) for step in steps])

    def posterior() -> Posterior:
        if problem.row_costs is None:
            return _logistic_posterior(model)
        return _logistic_posterior(fit_logistic(_design(selection.terms, problem), problem.memberships))

    return Solution(formula, History(costs, np.empty(0), len(steps) - 1), selection.notes, posterior)


def _near_the_boundary(terms: Sequence[Term], problem: Problem, ridge_factor: float = 1) -> Logistic:
    model = _ridge_logistic(_design(terms, problem), problem.tilted_targets, ridge_factor)
    model.coefficients[:, :1] -= problem.tilt
    return model


def _design(terms: Sequence[Term], problem: Problem) -> Design:
    return Design.of(terms, problem.columns, problem.directions)


def _first_as_good(losses: Doubles, slack: float, margin: float = _NEGLIGIBLE) -> int:
    """The first row whose sum is within `slack` standard errors and a `margin` of the least. Columns are paired."""
    excess = losses - losses[losses.sum(axis=1).argmin()]
    return int(np.argmax(excess.sum(axis=1) <= slack * excess.std(axis=1) * np.sqrt(losses.shape[1]) + margin))


def _choose_ridge_factor(folds: list[Fold]) -> tuple[int, list[Logistic]]:
    """Return the best multiple of the likeliest ridge, and each fold's model with it."""

    def fit(fold: Fold) -> list[Logistic]:
        model = fit_logistic(_design(fold.terms, fold.training), fold.training.targets)
        return [_with_more_ridge(model, fold.training.targets, ridge_factor) for ridge_factor in _RIDGE_FACTORS]

    fitted = map_threads(fit, folds)
    losses = [
        [
            brier_scores(model.design.at(model.coefficients, fold.held_out.columns), fold.held_out.targets).sum()
            for model in models
        ]
        for fold, models in zip(folds, fitted, strict=True)
    ]
    best = int(np.sum(losses, axis=0).argmin())
    return _RIDGE_FACTORS[best], [models[best] for models in fitted]


def _with_more_ridge(model: Logistic, targets: Doubles, ridge_factor: float) -> Logistic:
    return (
        model
        if ridge_factor == 1
        else refit(model.design, log_loss(targets), model.coefficients, model.ridge * ridge_factor)
    )


def _ridge_logistic(design: Design, targets: Doubles, ridge_factor: float) -> Logistic:
    return _with_more_ridge(fit_logistic(design, targets), targets, ridge_factor)


def _held_out_costs(model: Logistic, fold: Fold) -> Doubles:
    """Shape (steps, held-out rows)."""
    steps = narrowing(model, fold.training)
    return np.array([fold.held_out.spent(choose(model.design.at(step, fold.held_out.columns))) for step in steps])


def _better_posterior(
    series: Callable[[tuple, Problem], Posterior],
    logistic: Logistic,
    problem: Problem,
    selection: Selection,
    ridge_factor: float,
) -> Posterior:
    """The series of rules, unless logistic regression on the same terms gives held-out rows as good probabilities."""

    def judge(fold: Fold) -> Doubles:
        training, held_out = fold.training.sample(_SERIES_ROWS // 2, 0), fold.held_out
        simple = _ridge_logistic(_design(fold.terms, training), training.memberships, ridge_factor)
        posteriors = _logistic_posterior(simple), series(fold.terms, training)
        return np.array([brier_scores(each.log_odds(held_out.columns.T), held_out.memberships) for each in posteriors])

    count = np.searchsorted(np.cumsum([len(fold.held_out) for fold in selection.folds]), _ENOUGH_TO_JUDGE_A_SERIES) + 1
    if _first_as_good(np.hstack(map_threads(judge, selection.folds[:count])), slack=1):
        return series(logistic.design.terms, problem.sample(_SERIES_ROWS, 0))
    return _logistic_posterior(logistic)


def _logistic_posterior(model: Logistic) -> Posterior:
    return Posterior(_readable(model.design, model.coefficients), np.empty(0))


def _readable(design: Design, coefficients: Doubles) -> Formula:
    """Only differences between classes matter, so each term is measured from the middle class's coefficient."""
    if len(coefficients) > 1:
        coefficients = coefficients - np.sort(coefficients, axis=0)[len(coefficients) // 2]
    return rounded_formula(design, coefficients)
