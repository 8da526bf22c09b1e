"""The best estimate of each row's probabilities, however long its formula: a blend of a line and a grown formula.

A short rule that is fitted to these probabilities follows the labels' noise far less than one fitted to the labels.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from limen.core.records import Array, Doubles
from limen.core.threads import map_threads
from limen.maths.rule.problem import FEWEST_TO_SPLIT, Problem, split_rows
from limen.maths.rule.search.grow import TOLERANCE, Search
from limen.maths.rule.search.proposals import Proposer
from limen.maths.rule.solvers.logistic import Logistic, fit_logistic
from limen.maths.rule.solvers.newton import brier_scores
from limen.maths.rule.terms import Term

Propose: TypeAlias = Callable[[Problem], Proposer]

_PRICE = 2.0  # of a term, in log-likelihood, beyond its luck
_PATIENCE = 3  # ever smaller formulas that are tried beyond the best so far
_POLISHING = 2  # rounds
_SURE = 3  # standard errors beyond the luckiest noise, by when a term owes much less to luck
_SHARES = np.linspace(0, 1, 11)
_LARGEST_GROUP = 1.25  # the mean size of a row's group, up to which rows count as independent


class Reference(NamedTuple):
    """The log-odds of every row; and for the rows `judged`, what they would be had the row been `left_out`."""

    log_odds: Doubles
    left_out: Doubles
    judged: Array
    line: Logistic
    line_score: float  # the Brier score of the line on the rows judged
    terms: tuple[Term, ...]  # of the grown formula


def learn_reference(problem: Problem, proposer: Proposer, propose: Propose, most: int, budget: int) -> Reference:
    """For independent rows the effect of leaving one out is worked out. For groups the search is repeated in folds."""
    line, search = fit_logistic(proposer.line, problem.targets, TOLERANCE), _search(problem, proposer)
    sizes = np.ones(1) if problem.groups is None else np.bincount(problem.groups)
    if sizes @ sizes > _LARGEST_GROUP * sizes.sum() and len(problem) >= FEWEST_TO_SPLIT:
        splits = split_rows(problem.labels, problem.groups, budget, seed=0)
        judged = np.concatenate([held_out for _, held_out in splits])
        folds = map_threads(lambda split: _fold(problem.take(split[0]), problem.take(split[1]), propose, most), splits)
        left_line, *left = np.concatenate(folds, axis=-1)
        losses = [brier_scores(each, problem.targets[:, judged]).sum() for each in left]
        size = int(np.argmin(losses + _PRICE / 4 * np.arange(len(left))))
        grown, left_grown = next(search.descend(search.grow(size), size)), left[size]
    else:
        judged, grown = np.arange(len(problem)), search.polish(_likeliest(search, proposer, most), _POLISHING)
        left_line, left_grown = line.left_out(), left_out(grown, proposer)
    blends = [share * left_grown + (1 - share) * left_line for share in _SHARES]
    scores = [float(brier_scores(blend, problem.targets[:, judged]).sum()) for blend in blends]
    best = np.argmin(scores)
    log_odds = _SHARES[best] * grown.log_odds + (1 - _SHARES[best]) * line.log_odds
    return Reference(log_odds, blends[best], judged, line, scores[0], grown.design.terms)


def left_out(model: Logistic, proposer: Proposer) -> Doubles:
    """Each row's log-odds, roughly, had the terms been chosen and fitted without it.

    Noise that wins a search with a gain of g has fitted 2 g degrees of freedom, not one. A term that gains far more
    than the luckiest noise would have been chosen anyway.
    """
    terms, scores = model.design.terms, max(len(model.coefficients) - 1, 1)
    if not terms:
        return model.left_out()
    luck = proposer.luck(terms) + math.log(max(len(proposer.line.terms) / len(terms), 1))
    leads = np.sqrt(2 * model.strengths.max(axis=0)) - np.sqrt(2 * luck)  # in standard errors
    # The tail of chi-squared widens with its degrees of freedom (Laurent and Massart's bound).
    freedom = 2 * (luck + np.sqrt((scores - 1) * luck)) / scores
    return model.left_out(1 + np.mean(freedom * np.exp(-np.square(leads.clip(min=0) / _SURE) / 2)))


def _search(problem: Problem, proposer: Proposer) -> Search:
    """A term that serves several classes owes less of its gain to luck."""
    return Search(problem, proposer, problem.targets, caution=1 if len(problem.costs) == 2 else 0.5)


def _likeliest(search: Search, proposer: Proposer, most: int) -> Logistic:
    def criterion(model: Logistic) -> float:
        return model.slope.value + (proposer.luck(model.design.terms) + _PRICE).sum()

    models = search.descend(search.grow(most, _PRICE), most)
    best = next(models)
    for model in models:
        best = min(model, best, key=criterion)
        if len(model.design.terms) < len(best.design.terms) - _PATIENCE:
            break
    return best


def _fold(training: Problem, held_out: Problem, propose: Propose, most: int) -> Doubles:
    """The held-out log-odds of the line, and then of a grown formula of each size."""
    proposer = propose(training)
    search = _search(training, proposer)
    models = [
        *search.descend(search.grow(most, _PRICE), most),
        fit_logistic(proposer.line, training.targets, TOLERANCE),
    ]
    log_odds = [model.design.at(model.coefficients, held_out.columns) for model in reversed(models)]
    return np.array(log_odds + log_odds[-1:] * (most + 2 - len(models)))
