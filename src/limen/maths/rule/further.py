"""Decisions beyond the classes, such as referring a case to a person."""

from collections.abc import Callable
from dataclasses import replace

import msgspec
import numpy as np

from limen.core.records import Doubles, require
from limen.core.sample import Quota, Sample
from limen.maths.rule.costs import cheapest_in_turn
from limen.maths.rule.formula import Formula
from limen.maths.rule.model import Bands, Rule
from limen.maths.rule.posterior import Posterior
from limen.maths.rule.reasons import factor_means
from limen.maths.rule.scorecard.cutoffs import learn_with_cutoffs
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.solvers.rounding import shortest

_TOLERANCE = 1e-3  # how far rounding may move a cut-off, in log-odds
_STRAIGHT = 0.02  # the mean distance from a line, in log-odds, that rounding explains
_ENOUGH = Quota(20_000)


def learn_further(
    sample: Sample, costs: Doubles, settings: RuleSettings, learn: Callable[[Sample, Doubles], Rule]
) -> Rule:
    """`learn` fits a rule whose decisions are its classes.

    Of two classes under one matrix, the cheapest decision depends on the risk alone, so one score with cut-offs serves,
    unless the risk took a series of rules because its boundaries are not parallel. Otherwise each decision needs a
    score, and the further ones are posed as classes that have no rows.
    """
    require(settings.solver != "paper", "the solver 'paper' decides only among the classes; choose 'auto'")
    if settings.basis == "scorecard":
        return learn_with_cutoffs(sample, costs, learn)
    count, plain = len(sample.classes), replace(sample, further=())
    if count == 2 and sample.row_costs is None:
        rule = learn(plain, costs[:, :2])
        if len(levels := rule.posterior.levels) and settings.monotonic_cst:  # only one score has a direction
            middle = int(np.abs(levels).argmin())
            line = _mapped(rule.posterior.formula, np.eye(len(levels))[[middle]], levels[middle])
            rule = msgspec.structs.replace(rule, posterior=Posterior(line, np.empty(0)))
        if not len(rule.posterior.levels):
            return _with_bands(rule, sample, costs)
    square = np.vstack([costs, np.ptp(costs) * (1 - np.eye(costs.shape[1])[count:])])
    rule = learn(replace(plain, classes=(*sample.classes, *sample.further)), square)
    odds, kept = rule.posterior.formula, np.eye(count, len(square))
    kept = np.diff(kept, axis=0) if count == 2 else kept
    posterior = Posterior(_mapped(odds, kept), np.empty(0))
    return msgspec.structs.replace(
        rule, classes=sample.classes, further=sample.further, costs=rule.costs[:count], posterior=posterior
    )


def _with_bands(rule: Rule, sample: Sample, costs: Doubles) -> Rule:
    """The score is kept if the log-odds are a straight function of it.

    Otherwise it was narrowed to one boundary and is poor at the others, so the log-odds take its place.
    """
    decisions, levels = cheapest_in_turn(costs)
    positions, factors = _ENOUGH.draw(sample.labels, 0)
    rows, formula = np.asarray(sample.rows[positions], np.float64), rule.discriminant
    line = rule.posterior.formula
    scores, odds = formula.score(rows), line.score(rows)
    slope = float(odds.std() / scores.std()) if min(np.ptp(scores), np.ptp(odds)) > 0 else 0.0
    slope = shortest(slope, slope * _TOLERANCE)
    shift = shortest(float(np.median(odds - slope * scores)), _TOLERANCE)
    if slope and np.mean(np.abs(slope * scores + shift - odds)) < _STRAIGHT:
        line = _mapped(formula, np.array([[slope]]), shift)
    else:
        weights = factors * (1 if sample.weights is None else np.asarray(sample.weights)[positions])
        means = factor_means(line, np.ascontiguousarray(rows.T), weights if weights.any() else None)
        rule, slope, shift = msgspec.structs.replace(rule, discriminant=line, factor_means=means), 1.0, 0.0
    cutoffs = tuple(sorted(shortest((level - shift) / slope, _TOLERANCE / slope) for level in levels))
    return msgspec.structs.replace(
        rule,
        further=sample.further,
        costs=costs,
        bands=Bands(decisions, cutoffs),
        posterior=Posterior(line, np.empty(0)),
    )


def _mapped(formula: Formula, weights: Doubles, shift: float = 0.0) -> Formula:
    """Weighted sums of its sums, in short decimals still."""
    short = np.vectorize(lambda value: float(f"{value:.12g}"), otypes=[float])
    return Formula(formula.terms, short(weights @ formula.constants + shift), short(weights @ formula.coefficients))
