"""Occam's razor: the shortest formula that copies the reference model well where the classes meet."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Doubles
from limen.maths.rule.model import Path
from limen.maths.rule.problem import FEWEST_TO_SPLIT, FOLDS, Problem, affordable_rows, split_rows
from limen.maths.rule.search.bases import all_plain_factors, fixed_terms, screen_features, tamed, typical_values
from limen.maths.rule.search.grow import TOLERANCE, Search, prune
from limen.maths.rule.search.proposals import Proposer
from limen.maths.rule.search.reference import Reference, learn_reference, left_out
from limen.maths.rule.settings import USUAL_MAX_TERMS, RuleSettings
from limen.maths.rule.solvers.logistic import Design, Logistic, fit_logistic
from limen.maths.rule.solvers.newton import brier_scores, class_probabilities, log_loss
from limen.maths.rule.solvers.rounding import round_knots
from limen.maths.rule.terms import Term

FULL_BUDGET = 10_000  # rows that are enough to hold out
_POLISHING = 3  # rounds
_WORTH = 0.008  # the share of the loss that a coefficient must remove
_PRICE = 0.25  # and the log-likelihood
_MANY_ROWS = 2_500  # beyond which smaller gains are sure enough to be worth a term
_CAUTION = 0.1  # the share of their luck that terms still pay, where they are fitted to probabilities
_LUCK_A_TERM = 15  # or more, so that this much luck is priced as one more term: knots and products must be read too
_LABEL_SHARE = 0.2  # of each row's probabilities, so that the rule can mend what the reference has wrong
_RIVAL = 1.08  # times the reference's Brier score; a line that is worse is no rival
_FAR = 0.15  # of the line's Brier score
_NEGLIGIBLE = 0.1  # of the Brier score, summed over the rows; one sure mistake adds 2
_LONG_LINE = (
    "This is a line on all features, because each tells a little and no short formula comes near. "
    "For a short one all the same, give `max_terms`."
)


class Fold(NamedTuple):
    """A split of the rows, and the terms to fit."""

    training: Problem
    held_out: Problem
    terms: tuple[Term, ...]


class Selection(NamedTuple):
    """Coefficients are judged on the `folds`, or else on the `lesson`: the rows with the reference's probabilities."""

    terms: list[Term]
    folds: list[Fold]
    lesson: Problem | None = None
    path: Path | None = None
    line: Logistic | None = None  # fitted already, if the terms are its own
    is_long: bool = False  # a line with more terms than a grown formula may have

    @property
    def notes(self) -> tuple[str, ...]:
        return (_LONG_LINE,) * self.is_long


def select_terms(problem: Problem, features: Features, settings: RuleSettings, budget: int) -> Selection:
    fills = typical_values(problem.columns)
    if not settings.is_grown:
        searched = screen_features(problem, features, fills, settings.screen)
        terms = round_knots(_fixed(problem, features, fills, searched, settings), problem.columns)
        most, folds = affordable_rows(len(terms) * FOLDS), []
        for part, held_out in _parts(problem, settings, budget):
            own = _fixed(part, features, fills, searched, settings)
            folds.append(Fold(part.sample(most, settings.seed + 2), held_out, own))
        return Selection(terms, folds)

    def propose(part: Problem) -> Proposer:
        searched = screen_features(part, features, fills, settings.screen)
        return Proposer(part, features, fills, searched, products=settings.basis == "auto")

    proposer = propose(problem)
    reference = learn_reference(problem, proposer, propose, max(settings.most_grown, USUAL_MAX_TERMS), budget)
    selection = _shortest_copy(problem, proposer, reference, settings)
    if settings.solver == "paper" or _has_split_targets(problem):
        folds = [Fold(*parts, tuple(selection.terms)) for parts in _parts(problem, settings, budget)]
        return selection._replace(folds=folds, lesson=None)
    return selection


def _has_split_targets(problem: Problem) -> bool:
    """Whether several decisions save something on one row. Most of the loss is then beyond any formula's reach, and
    the reference is a poor judge of the boundary.
    """
    return problem.row_costs is not None and len(problem.costs) > 2


def _parts(problem: Problem, settings: RuleSettings, budget: int) -> list[tuple[Problem, Problem]]:
    if len(problem) < FEWEST_TO_SPLIT:
        return [(problem, problem)]
    splits = split_rows(problem.labels, problem.groups, budget, settings.seed)
    return [(problem.take(training), problem.take(held_out)) for training, held_out in splits]


def _fixed(
    part: Problem, features: Features, fills: Doubles, searched: Array, settings: RuleSettings
) -> tuple[Term, ...]:
    """The terms of a named basis, without the weakest if there are more than the user allows."""
    terms = fixed_terms(all_plain_factors(part.columns, features, fills, searched, part.memberships), settings)
    if (settings.basis, settings.solver) == ("linear", "auto"):
        terms = [tamed(term[0], part.columns, term[0].feature in part.directions) for term in terms]
    if settings.max_terms is None or len(terms) <= settings.max_terms:
        return tuple(terms)
    part = part.sample(affordable_rows(len(terms)), settings.seed + 2)
    model = fit_logistic(Design.of(terms, part.columns, part.directions), part.targets)
    return prune(model, log_loss(part.targets), settings.max_terms).design.terms


def _shortest_copy(problem: Problem, proposer: Proposer, reference: Reference, settings: RuleSettings) -> Selection:
    labels = problem.targets / np.maximum(problem.targets.sum(axis=0), 1e-300)
    share = _LABEL_SHARE if len(problem) >= FEWEST_TO_SPLIT else 1
    lesson = replace(problem, beliefs=(1 - share) * class_probabilities(reference.log_odds) + share * labels)
    most, worth = settings.most_grown, _WORTH * min(_MANY_ROWS / len(problem), 1) ** 0.5 / (len(problem.costs) - 1)
    worth *= not _has_split_targets(problem)
    loss = log_loss(lesson.targets)(reference.log_odds).value
    caution = float(np.clip(worth * loss / _LUCK_A_TERM, _CAUTION, 1))
    search = Search(problem, proposer, lesson.tilted_targets, caution)
    # Pruning the reference's terms is quick. Where few may stay, growing afresh finds better ones.
    start = reference.terms if settings.terms is None and most >= USUAL_MAX_TERMS else ()
    found = search.grow(most, _PRICE if settings.terms is None else None, worth, start)
    models = list(search.descend(found, most))[::-1]
    if settings.terms is not None:
        size = min(settings.terms, len(models) - 1)
    elif len(problem) < FEWEST_TO_SPLIT:  # no term could earn its price
        size = int(np.argmin([lesson.regret(lesson.cheapest(model.log_odds - lesson.tilt)) for model in models]))
    else:
        size = int(np.argmin([search.objective(model, _PRICE, worth) for model in models]))
    models[size] = search.polish(models[size], _POLISHING)
    decisions = [lesson.cheapest(model.log_odds - lesson.tilt) for model in models]
    terms, line = models[size].design.terms, None
    if settings.terms is None and _needs_line(problem, proposer, reference, terms, settings.max_terms):
        terms, line = reference.line.design.terms, reference.line
        if len(terms) <= most:
            size = len(terms)
            decisions += decisions[-1:] * (size + 1 - len(decisions))
            decisions[size] = lesson.cheapest(line.log_odds)
    path = _path(problem, lesson, reference, decisions, size)
    return Selection(round_knots(terms, problem.columns), [], lesson, path, line, len(terms) > most)


def _needs_line(
    problem: Problem, proposer: Proposer, reference: Reference, terms: tuple[Term, ...], most: int | None
) -> bool:
    """Whether the line's further terms are worth having. However many they are, they are if the loss is far less."""
    width, judged = len(reference.line.design.terms), reference.judged
    if width > (most or width) or set(terms) == set(reference.line.design.terms):
        return False
    targets, margin = problem.targets[:, judged], 1 + min(_WORTH * (width - len(terms)), _FAR)
    rivalry = _RIVAL if width > len(terms) else 1 + _WORTH
    if reference.line_score > rivalry * brier_scores(reference.left_out, targets).sum():
        return False
    short = fit_logistic(Design.of(terms, problem.columns, problem.directions), problem.targets, TOLERANCE)
    score = brier_scores(left_out(short, proposer)[:, judged], targets).sum()
    return bool(score > margin * reference.line_score + _NEGLIGIBLE)


def _path(problem: Problem, lesson: Problem, reference: Reference, decisions: list[Array], chosen: int) -> Path:
    """Each formula's cost on new rows: that on the training rows, and a share of the reference's optimism.

    The share is that of the reference's saving which the formula keeps.
    """
    own, judged = lesson.cheapest(reference.log_odds), reference.judged
    rise = problem.spending[lesson.cheapest(reference.left_out), judged] - problem.spent(own)[judged]
    savings = lesson.regret(decisions[0]) - np.array([lesson.regret(each) for each in (*decisions, own)])
    shares = (savings[:-1] / (savings[-1] or 1)).clip(0, 1)
    spent = np.array([problem.spent(each) for each in decisions]) / problem.weights.sum()
    costs = spent.sum(axis=1) + shares * rise.sum() / problem.weights[judged].sum()
    spent -= np.outer(spent.sum(axis=1), problem.weights / problem.weights.sum())
    units = np.arange(len(problem)) if problem.groups is None else problem.groups
    return Path(costs, np.array([np.linalg.norm(np.bincount(units, each)) for each in spent]), chosen)
