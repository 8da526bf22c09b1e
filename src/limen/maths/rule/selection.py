"""Occam's razor: the terms of the simplest formula that held-out rows cannot tell from the best."""

import os
from typing import NamedTuple

import numpy as np

from limen.maths.features import Features
from limen.maths.records import Array, Doubles
from limen.maths.rule.bases import all_plain_factors, fixed_terms, screen_features, typical_values
from limen.maths.rule.grow import Candidate, grow
from limen.maths.rule.newton import class_probabilities
from limen.maths.rule.problem import Problem, split_rows
from limen.maths.rule.rounding import round_knots
from limen.maths.rule.rule import Path
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.terms import Term, evaluate
from limen.maths.threads import map_threads

_ENOUGH_HELD_OUT = 10_000
E = lambda k, d: float(os.environ.get(k, d))


class Fold(NamedTuple):
    """A split of the rows, and terms chosen without sight of the held-out ones."""

    training: Problem
    held_out: Problem
    terms: list[Term]


class Selection(NamedTuple):
    terms: list[Term]
    folds: list[Fold]
    path: Path | None


def select_terms(problem: Problem, features: Features, settings: RuleSettings) -> Selection:
    fills = typical_values(problem.columns)
    splits = [
        (problem.take(training), problem.take(held_out))
        for training, held_out in split_rows(problem.labels, problem.groups, _ENOUGH_HELD_OUT, settings.seed)
    ]
    if settings.basis != "auto":
        searched = screen_features(problem, features, fills, settings.screen)
        terms = fixed_terms(all_plain_factors(problem.columns, features, fills, searched), settings)
        return Selection(round_knots(terms, problem.columns), [Fold(*split, terms) for split in splits], None)

    def grow_on(part: Problem) -> list[Candidate]:
        searched = screen_features(part, features, fills, settings.screen)
        return grow(part.columns, part.targets, features, fills, searched, settings.max_terms)

    whole, *grown = map_threads(grow_on, [problem, *(training for training, _ in splits)])
    grown = [[path[min(size, len(path) - 1)] for size in range(len(whole))] for path in grown]
    judged = [_judge(path, held_out) for path, (_, held_out) in zip(grown, splits, strict=True)]
    costs, losses = np.concatenate(judged, axis=2)
    size = simplest_of_the_best(losses, E("SE", 1)) if settings.terms is None else min(settings.terms, len(whole) - 1)
    costs /= np.concatenate([held_out.weights for _, held_out in splits]).mean()
    folds = [Fold(*split, list(path[size].terms)) for split, path in zip(splits, grown, strict=True)]
    path = Path(costs.mean(axis=1), costs.std(axis=1) / np.sqrt(costs.shape[1]), size)
    return Selection(round_knots(whole[size].terms, problem.columns), folds, path)


def simplest_of_the_best(losses: Doubles, errors: float) -> int:
    """The first row whose mean is within so many standard errors of the least. Columns are paired observations."""
    excess = losses - losses[losses.mean(axis=1).argmin()]
    return int(np.argmax(excess.mean(axis=1) <= errors * excess.std(axis=1) / np.sqrt(losses.shape[1])))


def _judge(path: list[Candidate], held_out: Problem) -> Array:
    """Each candidate's cost and Brier score on each row. The score tells formulas apart with far fewer rows."""
    costs, losses = [], []
    weights = held_out.targets.sum(axis=0)
    for terms, coefficients, _ in path:
        probabilities = class_probabilities(
            coefficients[:, :1] + coefficients[:, 1:] @ evaluate(terms, held_out.columns)
        )
        costs.append(held_out.spent((held_out.stakes.T @ probabilities).argmin(axis=0)))
        losses.append(
            weights * (1 + np.square(probabilities).sum(axis=0)) - 2 * (held_out.targets * probabilities).sum(axis=0)
        )
    return np.array([costs, losses])
