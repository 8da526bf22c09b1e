"""The cheapest rule that still catches a given share of a class, in new rows too (Neyman and Pearson's problem).

Missing the class is made dearer until the share is reached, so that the rule is fitted where its boundary will lie.
Its constant is then set by an order statistic of held-out scores (Tong, Feng and Li, 2018).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from limen.core.kin import kin_groups
from limen.core.records import Array, Doubles, require
from limen.core.sample import Sample
from limen.core.threads import map_threads
from limen.errors import InputError
from limen.maths.rule.model import Bands, History, Rule
from limen.maths.rule.problem import split_rows
from limen.maths.rule.scorecard.card import point_worth
from limen.maths.rule.settings import RuleSettings
from limen.maths.rule.wording import label_text

_RISK = 0.1  # that the recall on new rows falls short
_DIGITS = 3  # of a constant's rise
_ROUNDS = 200
_DEAREST = 1_000  # times the dearest mistake
_DEAREST_ON_A_CARD = 5  # times a false alarm; beyond it few steps pay, and whole points leave no cut-off to choose


class Demand(NamedTuple):
    """A class, its rows, and the share of their weight that may be missed for `recall` to hold with `confidence`."""

    position: int
    recall: float
    rows: Array
    weights: Doubles
    missable: float
    confidence: float

    def enough(self, needs: Doubles) -> float:
        """The least amount that meets the needs of all its rows but those that may be missed."""
        order = np.argsort(-needs)
        return float(needs[order[np.argmax(self.weights[order].cumsum() > self.missable * (1 + 1e-9))]])


def learn_with_recall(
    sample: Sample, costs: Doubles, settings: RuleSettings, learn: Callable[[Sample, Doubles], Rule], is_final: bool
) -> Rule:
    """`learn` fits the cheapest rule. A fold of a validation is not final, and does what its fewer rows allow."""
    plain = rule = learn(sample, costs)
    sample = replace(sample, groups=kin_groups(sample.rows, sample.labels, sample.features, sample.groups))
    demands = [_demand(sample, label, recall, is_final) for label, recall in (settings.min_recall or {}).items()]
    demands = [demand for demand in demands if len(demand.rows)]
    if (surcharges := _surcharges(plain, sample, demands)).any():
        costs = costs + surcharges
        if sample.row_costs is not None:
            sample = replace(sample, row_costs=sample.row_costs + surcharges[sample.labels])
        rule = learn(sample, costs)

    held_out = np.empty((len(rule.decisions), len(sample.rows)))

    def judge(split: tuple[Array, Array]) -> None:
        held_out[:, split[1]] = _standings(learn(sample.take(split[0]), costs), sample.rows[split[1]])

    map_threads(judge, split_rows(sample.labels, sample.groups, len(sample.rows), seed=0))
    rises = _rises([held_out, _standings(rule, sample.rows)], demands, sample, is_final)
    notes = tuple(
        f"It is set to catch at least {100 * demand.recall:g}% of {label_text(sample.classes[demand.position])} "
        f"in new rows, with {demand.confidence:.0%} confidence."
        for demand in demands
    )
    kept = msgspec.structs.replace(_raised(rule, rises), costs=plain.costs, notes=(*rule.notes, *notes))
    if not (surcharges.any() or rises.any()):
        return kept
    # The path and the history were of other costs, or of another cut-off.
    spent = plain.costs[sample.labels] if sample.row_costs is None else sample.row_costs - surcharges[sample.labels]
    cost = np.average(spent[np.arange(len(spent)), kept.decide(sample.rows)], weights=sample.weights)
    return msgspec.structs.replace(kept, path=None, history=History(np.array([cost]), np.empty(0), 0))


def _demand(sample: Sample, label: str, recall: float, is_final: bool) -> Demand:
    """Rows of one group count as one, and unequal weights as fewer rows (Kish's effective size)."""
    from scipy.special import betainc

    assert sample.groups is not None
    position = [str(each) for each in sample.classes].index(label)
    weights = np.ones(len(sample.rows)) if sample.weights is None else np.asarray(sample.weights, np.float64)
    rows = np.flatnonzero((sample.labels == position) & (weights > 0))
    shares = weights[rows] / weights[rows].sum()
    count = 1 / np.square(np.bincount(sample.groups[rows], shares)).sum() if len(rows) else 0.0
    fewest = int(np.ceil(recall / (1 - recall) - 1e-9))  # the lowest of n scores keeps n / (n + 1) on average
    require(
        count > fewest - 1e-6 or not is_final,
        f"a `min_recall` of {recall:g} for {label!r} needs {fewest:,} independent rows of that class to vouch for it, "
        f"and they amount to {count:,.0f}; label more, or ask for less",
    )
    misses = np.arange(int(count * (1 - recall)) + 1)
    risks = betainc(
        np.maximum(count - misses, 1e-9), misses + 1, recall
    )  # of so few misses, were the recall just short
    most = max(int(np.count_nonzero(risks <= _RISK)) - 1, 0)
    return Demand(position, recall, rows, shares, most / max(count, 1), 1 - max(risks[most], _RISK))


def _surcharges(rule: Rule, sample: Sample, demands: list[Demand]) -> Doubles:
    """What to add to the costs of missing each class, for the rule's probabilities to catch enough of it."""
    surcharges, misses = np.zeros(rule.costs.shape), 1 - np.eye(*rule.costs.shape)
    by_class = [rule.probabilities(sample.rows[demand.rows]) for demand in demands]
    for demand, probabilities in [*zip(demands, by_class, strict=True)] * len(demands):
        own, surcharges[demand.position] = demand.position, 0
        expected = probabilities @ (rule.costs + surcharges)
        needs = (expected[:, own] - np.delete(expected, own, axis=1).min(axis=1)) / (probabilities[:, own] + 1e-300)
        most = _DEAREST * float(np.ptp(rule.costs))
        if rule.card:
            most = max(_DEAREST_ON_A_CARD * np.ptp(rule.costs[1 - own]) - np.ptp(rule.costs[own]), 0)
        surcharges[own] = misses[own] * np.clip(demand.enough(needs), 0, most)
    return surcharges


def _standings(rule: Rule, rows: Array) -> Doubles:
    """Shape (decisions, rows). With bands, a class stands as high as the score lies within its own."""
    standings = rule.standings(rows)
    if len(standings) > 1:
        return standings
    unit, low, high = _ends(rule)
    below, above = (low - standings) * unit, (standings - high) * unit
    return np.vstack([below, above, *[0 * above] * len(rule.further)] if rule.bands else [0 * above, above])


def _ends(rule: Rule) -> tuple[float, float, float]:
    """The unit of a lone score, where the first class ends on it, and where the second begins.

    Each fold's card has points of its own size, so they are compared as log-odds, from between two whole scores.
    """
    bands = rule.bands or Bands((0, 1), (0,))
    require(
        (bands.decisions[0], bands.decisions[-1]) == (0, 1),
        "`min_recall` needs each class to be the cheapest decision for its own rows; price the further ones higher",
    )
    unit, half = (point_worth(rule), 0.5) if rule.card else (1, 0)
    return unit, bands.cutoffs[0] + half, bands.cutoffs[-1] + half


def _raised(rule: Rule, rises: Doubles) -> Rule:
    """The rule whose `_standings` are higher by so much."""
    if rule.bands:
        unit, low, high = _ends(rule)
        low, high = low + rises[0] / unit, high - rises[1] / unit
        decisions, cutoffs = rule.bands.decisions, np.clip([low, *rule.bands.cutoffs[1:-1], high], low, high)
        if low >= high:
            decisions, cutoffs = (0, 1), np.array([(low + high) / 2])
        cutoffs = np.floor(cutoffs) if rule.card else cutoffs.round(12)
        return msgspec.structs.replace(rule, bands=Bands(decisions, tuple(cutoffs.tolist())))
    moves = np.diff(rises) if len(rises) == 2 else rises
    constants = rule.discriminant.constants + (-np.floor(0.5 - moves / point_worth(rule)) if rule.card else moves)
    formula = msgspec.structs.replace(rule.discriminant, constants=constants.round(12))
    return msgspec.structs.replace(rule, discriminant=formula)


def _rises(tables: list[Doubles], demands: list[Demand], sample: Sample, is_final: bool) -> Doubles:
    """The least that each class's score must rise by, in all these standings. One's rise may call for another's."""
    rises = np.zeros(len(tables[0]))
    for _ in range(_ROUNDS):
        before = rises.copy()
        for demand in demands:
            for table in tables:
                standings, own = table[:, demand.rows] + rises[:, None], demand.position
                need = demand.enough(np.delete(standings, own, axis=0).max(axis=0) - standings[own])
                rises[own] += max(round(need + 10.0**-_DIGITS, _DIGITS), 0) * (need > -1e-6)
        if np.array_equal(rises, before):
            return rises
    if is_final:
        names = " and ".join(label_text(sample.classes[demand.position]) for demand in demands)
        raise InputError(f"no rule found keeps the `min_recall` of {names} together; ask for less of one")
    return rises
