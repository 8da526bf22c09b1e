"""From labelled rows and costs to a rule: choose the terms, solve for the boundary, add probabilities."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from limen.maths.drift import learn_profile
from limen.maths.features import Features
from limen.maths.records import Array, Doubles, Label, Mask, require
from limen.maths.rule.costs import check_costs
from limen.maths.rule.formula import Formula
from limen.maths.rule.problem import FEWEST_TO_SPLIT, Problem, affordable_rows, draw
from limen.maths.rule.rule import Path, Rule
from limen.maths.rule.selection import FULL_EFFORT, Effort, select_terms
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers import Solution, solve_as_published, solve_by_narrowing
from limen.maths.rule.wording import label_text

MAX_ROWS = 200_000  # more would not move a few dozen coefficients
_SEARCH_ROWS = 30_000  # for choosing the terms and the band
_MAX_PAPER_CLASSES = 20
_LARGEST_VALUE = 1e60  # the square of a product of two must not overflow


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
    *,
    effort: Effort = FULL_EFFORT,
) -> Rule:
    """Fit a rule. Labels are positions in `classes`; `row_costs`, of shape (rows, decisions), replace `costs`.

    Rows of one group, and copies of a row, are held out together when the size of the formula and the band are chosen.
    """
    check_costs(costs, len(classes))
    problem = _pose(rows, labels, features, costs, settings, weights, row_costs, groups)
    with threadpool_limits(1, "blas"):
        solution, path = _solve(problem, features, settings, effort)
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
        profile=learn_profile(rows, solution.formula.used, labels),
    )
    return _with_notes(rule, problem)


def learn_formula(
    rows: Array,
    positive: Mask,
    features: Features,
    weights: Doubles | None,
    settings: RuleSettings,
    groups: Array | None = None,
) -> Formula:
    """The formula of least weighted error, positive where it decides for the positive rows."""
    problem = _pose(rows, positive.astype(np.intp), features, 1 - np.eye(2), settings, weights, None, groups)
    with threadpool_limits(1, "blas"):
        return _solve(problem, features, settings, FULL_EFFORT)[0].formula


def _pose(
    rows: Array,
    labels: Array,
    features: Features,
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
    most = min(MAX_ROWS, affordable_rows(rows.shape[1]))
    if len(kept) > most and settings.solver != "paper":
        positions, factors = draw(labels[kept], most, settings.seed)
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
    return problem.merged(features) if len(problem) <= _SEARCH_ROWS else problem


def _solve(
    problem: Problem, features: Features, settings: RuleSettings, effort: Effort
) -> tuple[Solution, Path | None]:
    require(
        settings.solver != "paper" or len(problem.costs) <= _MAX_PAPER_CLASSES,
        f"the solver 'paper' fits every pair of classes and takes at most {_MAX_PAPER_CLASSES}; choose 'auto'",
    )
    for feature, size in zip(features, np.fmax.reduce(np.abs(problem.columns), axis=1), strict=True):
        require(
            not size > _LARGEST_VALUE, f"{feature.name!r} holds a value of size {size:g}; make it missing, or rescale"
        )
    sample = (
        problem if len(problem) <= _SEARCH_ROWS else problem.sample(_SEARCH_ROWS, settings.seed + 1).merged(features)
    )
    selection = select_terms(sample, features, settings, effort)
    if settings.solver == "paper":
        return solve_as_published(problem, selection, settings), selection.path
    problem = problem.sample(affordable_rows(len(selection.terms)), settings.seed + 2)
    return solve_by_narrowing(problem, selection), selection.path


def _mean_costs(problem: Problem) -> Doubles:
    members = problem.labels == np.arange(len(problem.costs))[:, None]
    totals = members @ problem.weights
    return members @ problem.spending.T / np.where(totals > 0, totals, 1)[:, None]


def _with_notes(rule: Rule, problem: Problem) -> Rule:
    counts = np.bincount(rule.decide(problem.columns.T), minlength=len(rule.classes))
    notes = [
        f"The rule decides {label_text(label)} for no training row: at these costs its region is empty, "
        "because another decision is always expected to cost less."
        for label, count in zip(rule.classes, counts, strict=True)
        if count == 0
    ]
    if len(problem) < FEWEST_TO_SPLIT:
        notes.append("Too few rows differ to hold any out, so the formula was chosen on its own training rows.")
    return replace(rule, notes=(*rule.notes, *notes))
