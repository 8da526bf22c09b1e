"""Occam's razor: the terms of the simplest formula that held-out rows cannot tell from the best."""

from typing import NamedTuple

import numpy as np

from limen.core.features import Features
from limen.core.records import Array, Doubles
from limen.core.threads import map_threads
from limen.maths.rule.model import Path
from limen.maths.rule.problem import FEWEST_TO_SPLIT, Problem, affordable_rows, split_rows
from limen.maths.rule.search.bases import all_plain_factors, fixed_terms, screen_features, typical_values
from limen.maths.rule.search.grow import Candidate, grow, prune
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.logistic import Design
from limen.maths.rule.solvers.newton import class_probabilities
from limen.maths.rule.solvers.rounding import round_knots
from limen.maths.rule.terms import Term, evaluate

_SLACK = 0.5  # standard errors; a whole one leaves small tables with too few terms
_WIDEST_LINE = 4  # times max_terms; pruning a wider one loses too much
_NEGLIGIBLE = 0.1  # of the Brier score, summed over the rows; one sure mistake adds 2


class Budget(NamedTuple):
    """How many rows are enough to hold out, and from how many the first fold's search stands for that of the whole."""

    held_out: int
    searched: int


FULL_BUDGET = Budget(10_000, 20_000)


class Fold(NamedTuple):
    """A split of the rows, and terms grown without sight of the held-out ones."""

    training: Problem
    held_out: Problem
    terms: tuple[Term, ...]


class Selection(NamedTuple):
    terms: list[Term]
    folds: list[Fold]
    path: Path | None


def select_terms(problem: Problem, features: Features, settings: RuleSettings, budget: Budget) -> Selection:
    fills = typical_values(problem.columns)
    positions = split_rows(problem.labels, problem.groups, budget.held_out, settings.seed)
    if len(problem) < FEWEST_TO_SPLIT:
        positions = [(np.arange(len(problem)),) * 2]
    parts, held_out = ([problem.take(split[side]) for split in positions] for side in (0, 1))
    path = None
    if settings.basis == "auto":
        choices, path = _grow_and_choose([problem, *parts], held_out, features, fills, settings, budget)
    else:
        searched = screen_features(problem, features, fills, settings.screen)
        choices = [_fixed(part, features, fills, searched, settings) for part in (problem, *parts)]
        parts = [part.sample(affordable_rows(len(choices[0]) * len(parts)), settings.seed + 2) for part in parts]
    return Selection(round_knots(choices[0], problem.columns), list(map(Fold, parts, held_out, choices[1:])), path)


def first_as_good(losses: Doubles, slack: float, margin: float = _NEGLIGIBLE) -> int:
    """The first row whose sum is within `slack` standard errors and a `margin` of the least. Columns are paired."""
    excess = losses - losses[losses.sum(axis=1).argmin()]
    return int(np.argmax(excess.sum(axis=1) <= slack * excess.std(axis=1) * np.sqrt(losses.shape[1]) + margin))


def brier_scores(log_odds: Doubles, targets: Doubles) -> Doubles:
    """Each row's squared error of probability, which tells two models apart with far fewer rows than their costs do."""
    probabilities = class_probabilities(log_odds)
    return (targets * (1 + np.square(probabilities).sum(axis=0) - 2 * probabilities)).sum(axis=0)


def sums_at(candidate: Candidate, problem: Problem) -> Doubles:
    return candidate.coefficients[:, :1] + candidate.coefficients[:, 1:] @ evaluate(candidate.terms, problem.columns)


def _fixed(
    part: Problem, features: Features, fills: Doubles, searched: Array, settings: RuleSettings
) -> tuple[Term, ...]:
    """The terms of a named basis, without the weakest if there are more than the user allows."""
    terms = fixed_terms(all_plain_factors(part.columns, features, fills, searched, part.memberships), settings)
    if settings.max_terms is None or len(terms) <= settings.max_terms:
        return tuple(terms)
    part = part.sample(affordable_rows(len(terms)), settings.seed + 2)
    return prune(Design.of(terms, part.columns), part.targets, settings.max_terms)[-1].terms


def _grow_and_choose(
    parts: list[Problem],
    held_out: list[Problem],
    features: Features,
    fills: Doubles,
    settings: RuleSettings,
    budget: Budget,
) -> tuple[list[tuple[Term, ...]], Path]:
    """Return the chosen terms for each part: first the whole, then the training rows of each fold."""
    is_large = len(parts[1]) > budget.searched
    searches = map_threads(lambda part: _candidates(part, features, fills, settings), parts[1:] if is_large else parts)
    whole, folds = searches[0], searches[-len(held_out) :]
    judged = [[_judge(pair, rows) for pair in fold] for fold, rows in zip(folds, held_out, strict=True)]
    results = np.concatenate(judged, axis=-1)  # size, cost or Brier score, candidate, row
    winners = [first_as_good(losses, slack=1) for losses in results[:, 1]]
    # The path ends where the search ran out of terms.
    del winners[next((at for at, winner in enumerate(winners) if len(whole[at][winner].terms) < at), len(winners)) :]
    costs, losses = results[np.arange(len(winners)), :, winners].swapaxes(0, 1)
    costs /= np.concatenate([rows.weights for rows in held_out]).mean()
    size = first_as_good(losses, _SLACK) if settings.terms is None else min(settings.terms, len(winners) - 1)
    path = Path(costs.mean(axis=1), costs.std(axis=1) / np.sqrt(costs.shape[1]), size)
    return [found[size][winners[size]].terms for found in (whole, *folds)], path


def _candidates(part: Problem, features: Features, fills: Doubles, settings: RuleSettings) -> list[list[Candidate]]:
    """For each size a plain line, which owes less to luck where many features help a little, and a grown formula."""
    searched = screen_features(part, features, fills, settings.screen)
    grown = grow(part.columns, part.targets, features, fills, searched, settings.most_grown)
    grown += grown[-1:] * (settings.most_grown + 1 - len(grown))
    plain = [(factor,) for factor in all_plain_factors(part.columns, features, fills, searched)]
    is_narrow = len(plain) <= _WIDEST_LINE * settings.most_grown
    lines = prune(Design.of(plain, part.columns), part.targets, settings.most_grown) if is_narrow else []
    return [list(pair) for pair in zip(lines + grown[len(lines) :], grown, strict=True)]


def _judge(candidates: list[Candidate], held_out: Problem) -> Doubles:
    """Each candidate's cost, and then its Brier score, on each row."""
    log_odds = [sums_at(candidate, held_out) for candidate in candidates]
    costs = [held_out.spent((held_out.stakes.T @ class_probabilities(odds)).argmin(axis=0)) for odds in log_odds]
    return np.array([costs, [brier_scores(odds, held_out.targets) for odds in log_odds]])
