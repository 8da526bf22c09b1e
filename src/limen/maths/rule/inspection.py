"""What a fitted rule can show of itself: each feature's effect, its calibration, and its decisions at other costs."""

from typing import NamedTuple

import numpy as np

from limen.core.features import Feature
from limen.core.records import Array, Doubles
from limen.maths.rule.model import Rule
from limen.maths.rule.reasons import contributions, factor_means

_MOST_ROWS, _MOST_VALUES = 5_000, 10_000_000
_EFFECT_BINS, _PROBABILITY_BINS = 30, 10
_FEWEST_IN_A_BIN = 20
FACTORS = 2.0 ** np.linspace(-5, 5, 41)


class Effect(NamedTuple):
    """What a feature adds to each of the rule's sums, by its value.

    `spread` has shape (3, sums, values): the 10th percentile, mean and 90th percentile. They differ where the feature
    is multiplied by another. `missing` is the mean for rows without a value, and `strength` the standard deviation.
    """

    feature: Feature
    values: Doubles
    spread: Doubles
    missing: Doubles | None
    strength: float

    @property
    def reach(self) -> float:
        """The most that it adds or takes away."""
        return float(max(np.abs(part).max(initial=0) for part in (self.spread, self.missing) if part is not None))


def feature_effects(rule: Rule, rows: Array) -> list[Effect]:
    """Of the features that the formula reads, the strongest first."""
    used, sums = rule.discriminant.used, len(rule.discriminant.constants)
    count = min(_MOST_ROWS, max(_MOST_VALUES // max(len(used) * sums, 1), 50))
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:count]].astype(np.float64)
    added = contributions(rule.discriminant, factor_means(rule.discriminant, np.ascontiguousarray(rows.T)), rows)
    added -= added.mean(axis=2, keepdims=True)
    if sums > 1 and not rule.is_pairwise:  # only the differences between classes decide
        added = added - added.mean(axis=1, keepdims=True)
    effects = [_effect(rule, at, rows[:, at], amounts) for at, amounts in zip(used, added, strict=True)]
    return sorted(effects, key=lambda effect: -effect.strength)


def _effect(rule: Rule, position: int, column: Doubles, added: Doubles) -> Effect:
    feature = rule.features[position]
    known = np.isfinite(column) & ((column >= 0) | (feature.kind != "category"))
    terms = [term for term in rule.discriminant.terms if any(factor.feature == position for factor in term)]
    is_multiplied = any(factor.feature != position for term in terms for factor in term)
    if feature.kind == "category" or not known.any() or is_multiplied:
        values, spread = _binned(column[known], added[:, known], feature.kind == "category")
    else:
        values, spread = _exact(column[known], added[:, known], [factor.knot for term in terms for factor in term])
    missing = None if known.all() else added[:, ~known].mean(axis=1)
    return Effect(feature, values, spread, missing, float(added.std()))


def _exact(column: Doubles, added: Doubles, knots: list[float]) -> tuple[Doubles, Doubles]:
    """At rows that span all but the extremes, and at those on both sides of each knot, so that a step stays steep."""
    order = np.argsort(column)
    spanning = (np.linspace(0.005, 0.995, 2 * _EFFECT_BINS) * len(order)).astype(int)
    beyond = np.searchsorted(column[order], knots, "right")
    beyond = beyond[(beyond > 0) & (beyond < len(order))]
    candidates = order[np.r_[spanning, beyond - 1, beyond]]
    values, firsts = np.unique(column[candidates], return_index=True)
    return values, np.array([added[:, candidates[firsts]]] * 3)


def _binned(column: Doubles, added: Doubles, is_category: bool) -> tuple[Doubles, Doubles]:
    edges = np.unique(column)
    if not is_category and len(edges) > _EFFECT_BINS:
        edges = np.quantile(column, np.linspace(0, 1, _EFFECT_BINS + 1)[:-1])
    bins = np.searchsorted(edges, column, "right")
    members = [bins == number for number in np.unique(bins)]
    spread = np.zeros((3, len(added), len(members)))
    for place, inside in enumerate(members):
        spread[::2, :, place] = np.quantile(added[:, inside], [0.1, 0.9], axis=1)
        spread[1, :, place] = added[:, inside].mean(axis=1)
    return np.array([column[inside].mean() for inside in members]), spread


class Judged(NamedTuple):
    """Rows of known class, with a rule's probabilities (rows, classes) for them and their weights."""

    truths: Array
    probabilities: Doubles
    weights: Doubles


class Reliability(NamedTuple):
    """For each bin of probability: what was stated, how often that came true, and the bin's share of the rows."""

    stated: Doubles
    observed: Doubles
    shares: Doubles


def reliability(judged: Judged) -> Reliability:
    """Of the second class if there are two, and otherwise of each row's likeliest."""
    truths, probabilities, weights = judged
    classes = np.ones_like(truths) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(truths)), classes]
    bins = (stated * _PROBABILITY_BINS).astype(int).clip(0, _PROBABILITY_BINS - 1)
    bins = _joined(np.bincount(bins))[bins]
    totals, said, right = (np.bincount(bins, weights * values) for values in (1, stated, truths == classes))
    filled = totals > 0
    return Reliability(said[filled] / totals[filled], right[filled] / totals[filled], totals[filled] / totals.sum())


def _joined(counts: Array) -> Array:
    """New numbers for the bins, each joined to the next until it has rows enough to show a frequency."""
    numbers, held = np.zeros(len(counts), int), counts[0]
    for place in range(1, len(counts)):
        closes = min(held, counts[place:].sum()) >= _FEWEST_IN_A_BIN
        numbers[place], held = numbers[place - 1] + closes, counts[place] + (0 if closes else held)
    return numbers


class Shift(NamedTuple):
    """At each of `FACTORS`: the fractions of all rows decided for a class, of its own missed, and of others taken."""

    decided: Doubles
    missed: Doubles
    false_alarms: Doubles


def cost_shift(judged: Judged, costs: Doubles, position: int) -> Shift:
    """Decide by least expected cost, with every mistake on one true class made cheaper or dearer."""
    truths, probabilities, weights = judged
    regrets = costs - costs.diagonal()[:, None]
    usual, own = probabilities @ regrets, np.outer(probabilities[:, position], regrets[position])
    taken = np.array([(usual + (factor - 1) * own).argmin(axis=1) == position for factor in FACTORS])
    inside, outside = weights * (truths == position), weights * (truths != position)
    fractions = (taken, weights), (~taken, inside), (taken, outside)
    return Shift(*(cases @ among / max(among.sum(), 1e-300) for cases, among in fractions))
